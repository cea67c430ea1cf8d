"""A table as a path to follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.api.motion import holds_joints
from linkfit.errors import say_read, some, warn
from linkfit.files.columns.joints import JointTable, read_joints
from linkfit.files.columns.labels import counted
from linkfit.files.columns.makers import maker_named
from linkfit.files.columns.moves import MoveColumns, find_move_columns, without_columns
from linkfit.files.columns.poses import PoseTable, read_pose_table, read_poses
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike


@dataclass(frozen=True, eq=False)
class PathTable:
    """The `path`, `direction` and `joints` that `follow` takes, and any `lines` of the rows.

    `speeds` are the distinct ones, in m/s, that a column of the table gives.
    """

    path: np.ndarray
    direction: np.ndarray | None
    joints: bool
    lines: np.ndarray | None
    speeds: list[float]


def read_path(
    robot: Robot,
    file: PathLike,
    *,
    position_only: bool = False,
    free_spin: bool = False,
    length_unit: str | None = None,
    angle_unit: str | None = None,
    columns: Sequence[str] | None = None,
    maker: str | None = None,
) -> PathTable:
    """A table of poses, of positions with or without a direction, or of joint values.

    `position_only` ignores its orientations, and `free_spin` all of them but the tool's z axis. The
    other keywords are those of `ik_table`.
    """
    made_by = maker_named(maker)
    table, from_pendant = read_pose_table(file, robot.joint_names, columns, made_by)
    paced = find_move_columns(table).columns.get("speed")
    whole, table = table, without_columns(table, [paced] if paced else [])
    read: JointTable | PoseTable
    direction = None
    if joints := holds_joints(table, robot):
        if position_only or free_spin:
            option = "position_only" if position_only else "free_spin"
            raise table.error(f"it holds joint values, which leave nothing free. Drop `{option}=`.")
        read = read_joints(
            table, robot, length_unit=length_unit, angle_unit=angle_unit, maker=maker
        )
        path = read.q
    else:
        read = read_poses(
            table,
            robot,
            length_unit=length_unit,
            angle_unit=angle_unit,
            maker=made_by,
            from_pendant=from_pendant,
            position_only=position_only,
        )
        path, direction = read.targets, read.direction
        if free_spin and path.ndim == 3:
            path, direction = path[:, :3, 3], path[:, :3, 2]
    gaps = np.isnan(path).reshape(len(path), -1).any(axis=1)
    if gaps.any():
        raise table.error(
            "the row has a gap, or an orientation that is no rotation. Complete it or remove it.",
            row=int(gaps.argmax()),
        )
    facts, speeds = [counted(len(path), "row"), *read.facts], []
    if paced:
        sizes = read.metres if isinstance(read, PoseTable) else read.sizes[robot.prismatic]
        in_metres = all(size == 1 for size in sizes)
        rows, said = MoveColumns(whole, {"speed": paced}).read(length_unit, in_metres)
        facts, speeds = facts + said, sorted({row["speed"] for row in rows if row})
    say_read(file, facts)
    for note in read.notes:
        warn(note)
    if read.labels:
        unused = some(map(repr, read.labels))
        warn(f"{file}: the rows are timed anew, in order. These columns were not used: {unused}.")
    return PathTable(path, direction, joints, read.lines if table.is_text else None, speeds)
