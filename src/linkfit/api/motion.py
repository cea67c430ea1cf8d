"""Motions and files: the waypoints that go in, and the trajectory that comes out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from linkfit.errors import LinkfitError, say_read, some, warn
from linkfit.files.columns.joints import JointTable, joint_columns, read_joints
from linkfit.files.columns.labels import counted
from linkfit.files.columns.makers import evident_maker, maker_named
from linkfit.files.columns.moves import find_move_columns, without_columns
from linkfit.files.columns.pose_columns import find_pose_columns
from linkfit.files.columns.poses import PoseTable, read_pose_table, read_poses
from linkfit.files.joint_trajectory import is_joint_trajectory, write_joint_trajectory
from linkfit.files.table import Table
from linkfit.files.table.headers import name_key
from linkfit.files.table.writing import write_table
from linkfit.motion.cycle.waypoint import Waypoint
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike

if TYPE_CHECKING:
    from linkfit.motion.trajectory import Trajectory

_SIGNALS = ("position", "velocity", "acceleration", "effort")
_NAMES = ("name", "label", "point", "waypoint", "id")
_EARLY = 1e-9  # Seconds, by which rounding may put a row before an arrival that falls on it.


def trajectory_columns(
    trajectory: "Trajectory", release_time: float | None = None
) -> dict[str, np.ndarray]:
    """`time`, then `<joint>/position`, `/velocity`, `/acceleration` and `/effort`, in SI units.

    With a `release_time`, the column `released` is 1 from the row at which the gripper opens. A
    cycle has `waypoint`: the number of the last one reached, where the start is 0.
    """
    columns = {"time": trajectory.time}
    for signal in _SIGNALS:
        if (values := getattr(trajectory, signal)) is not None:
            names = (f"{joint}/{signal}" for joint in trajectory.joint_names)
            columns |= dict(zip(names, values.T, strict=True))
    if release_time is not None:
        release = np.abs(trajectory.time - release_time).argmin()
        columns["released"] = (np.arange(len(trajectory.time)) >= release).astype(int)
    if trajectory.departures is not None:
        columns["waypoint"] = trajectory.arrivals[1:].searchsorted(
            trajectory.time + _EARLY, "right"
        )
    return columns


def write_trajectory(
    path: PathLike, trajectory: "Trajectory", release_time: float | None = None
) -> None:
    """Write `trajectory_columns` as CSV, or a ROS 2 JointTrajectory if `path` ends in .yaml."""
    if not is_joint_trajectory(path):
        write_table(path, trajectory_columns(trajectory, release_time))
        return
    # The message has no field for these.
    remarks = []
    if release_time is not None:
        remarks.append(f"The gripper opens at {release_time:.9g} s.")
    elif len(trajectory.arrivals) > 2 or trajectory.departures is not None:
        arrivals, departures = trajectory.arrivals, trajectory.departures
        for k in range(1, len(arrivals)):
            remarks.append(f"Waypoint {k} is reached at {arrivals[k]:.9g} s.")
            if departures is not None and departures[k] > arrivals[k]:
                remarks[-1] += f" It is left at {departures[k]:.9g} s."
    states = trajectory.position, trajectory.velocity, trajectory.acceleration
    write_joint_trajectory(path, trajectory.joint_names, trajectory.time, states, remarks)


def read_waypoints(
    robot: Robot,
    path: PathLike,
    *,
    length_unit: str | None = None,
    angle_unit: str | None = None,
    columns: Sequence[str] | None = None,
    maker: str | None = None,
) -> list[np.ndarray] | list[Waypoint]:
    """A table's rows, as joint values (joints,) or else as poses (4, 4), in radians and metres.

    If it has a column `move`, `speed`, `blend` or `wait`, each is within a `Waypoint`.

    The units are those of the input where its header has none, and `columns` renames its columns.
    `maker` reads it as that maker's controller shows it. Poses come back in the robot's base.
    """
    made_by = maker_named(maker)
    table, from_pendant = read_pose_table(path, robot.joint_names, columns, made_by)
    moves = find_move_columns(table)
    table, joints, poses = without_columns(table, moves.columns.values()), None, None
    if holds_joints(table, robot):
        joints = read_joints(
            table, robot, length_unit=length_unit, angle_unit=angle_unit, maker=maker
        )
        table = without_columns(table, joints.columns)
    if joints is None or (np.isnan(joints.q).all(axis=1).any() and _holds_poses(table)):
        poses = read_poses(
            table,
            robot,
            length_unit=length_unit,
            angle_unit=angle_unit,
            maker=made_by,
            from_pendant=from_pendant,
            position_only=None,
        )
    points, reads = _points(table, joints, poses), [read for read in (joints, poses) if read]
    facts = [counted(len(points), "waypoint"), *(fact for read in reads for fact in read.facts)]
    notes, unused = [note for read in reads for note in read.notes], list(reads[-1].labels)
    if moves.columns:
        sizes = [
            *(joints.sizes[robot.prismatic] if joints else ()),
            *(poses.metres if poses else ()),
        ]
        settings, said = moves.read(length_unit, all(size == 1 for size in sizes))
        facts += said
        title = next((header for header in unused if name_key(header) in _NAMES), None)
        if poses is None:  # A misspelt speed or wait must not pass unnoticed. Poses have a note.
            unused += [column.header for column in table.columns if table.is_numeric(column)]
        unused = [header for header in dict.fromkeys(unused) if header != title]
    say_read(path, facts)
    for note in notes:
        warn(note)
    if unused:
        listed = some(map(repr, unused))
        warn(f"{path}: the rows are passed in order. These columns were not used: {listed}.")
    if not moves.columns:
        return points
    names = reads[-1].labels[title].tolist() if title else [None] * len(points)
    lines = reads[-1].lines.tolist() if table.is_text else [None] * len(points)
    return [
        Waypoint(point, **own, name=name or None, file=table.path, line=line)
        for point, own, name, line in zip(points, settings, names, lines, strict=True)
    ]


def _points(table: Table, joints: JointTable | None, poses: PoseTable | None) -> list[np.ndarray]:
    """Each row's joint values, or its pose where all of those are empty."""
    if poses and poses.targets.ndim == 2:
        raise table.error(
            "there is no whole orientation, and a waypoint needs one. Add qx,qy,qz,qw or "
            "roll,pitch,yaw, or first solve the table as a path with inverse kinematics."
        )
    points = list(poses.targets) if poses else []
    if joints and poses:
        points = [T if np.isnan(q).all() else q for q, T in zip(joints.q, points, strict=True)]
    elif joints:
        points = list(joints.q)
    for row, point in enumerate(points):
        if np.isnan(point).any():
            raise table.error(
                "the waypoint has a gap, or an orientation that is no rotation. Complete the row "
                "or remove it.",
                row=row,
            )
    return points


def _holds_poses(table: Table) -> bool:
    try:
        find_pose_columns(table, position_only=True)
    except LinkfitError:
        return False
    return True


def holds_joints(table: Table, robot: Robot) -> bool:
    if not table.named:
        raise table.error(
            "there is no header, so the rows could be joint values or poses. Name the columns in a "
            f"header or with `columns=`: {','.join(robot.joint_names)}, or x,y,z,roll,pitch,yaw."
        )
    try:
        joint_columns(table, robot.joint_names)
    except LinkfitError as no_joints:
        try:
            find_pose_columns(table, position_only=True)
        except LinkfitError:
            if evident_maker(table):
                raise
            no_joints.args = (f"{no_joints} For poses, it needs x, y and z.",)
            raise no_joints from None
        return False
    return True
