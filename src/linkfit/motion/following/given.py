"""A path as the user gives it: its rows, checked, and the curve that they stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.errors import LinkfitError, warn
from linkfit.ik.problem import Task
from linkfit.ik.targets import read_targets
from linkfit.motion.following.coordinates import (
    Coordinates,
    JointCoordinates,
    ToolCoordinates,
    lengths,
)
from linkfit.motion.following.course import Course, course_through
from linkfit.motion.limits import ImpossibleMotion
from linkfit.motion.trajectory import MAX_ROWS
from linkfit.motion.written import Written
from linkfit.network.arrays import as_floats
from linkfit.robot.frames import nearest_rotations
from linkfit.robot.robot import Robot

#: Each of these takes up to half a minute, and one or two gigabytes. The length is in metres.
MAX_PATH_ROWS, MAX_CORNERS, MAX_LENGTH = 500_000, 5000, 500.0
_REPEAT = 1e-10  # Metres. A row so near the one before has no direction from it.
_HALF_TURN = np.radians(179.9)  # Between two rows. Either way round is then as likely.
_MANY_CORNERS, _OF_THE_ROWS = 50, 0.3  # So many are seldom meant,
_CLOSE_CORNERS = 0.02  # if most are within these metres of the next.


class UnfollowablePath(ImpossibleMotion):
    """`row` is the index of the path's row at which it fails.

    If only the speed is at fault, `speed` is one in m/s that can be held. Otherwise it is None.
    """

    def __init__(
        self, message: str, row: int = 0, speed: float | None = None, joint: str | None = None
    ) -> None:
        super().__init__(message, joint=joint)
        self.row, self.speed = row, speed


@dataclass(frozen=True, eq=False)
class GivenPath:
    """`rows` (count, width) are targets or joint values, and `kept` their indices among all."""

    space: Coordinates
    rows: np.ndarray
    kept: np.ndarray
    course: Course

    def at(self, places: np.ndarray) -> np.ndarray:
        return self.space.rows(self.course.at(places))

    @property
    def is_closed(self) -> bool:
        ends = self.space.points(self.rows[[0, -1]])
        return bool(self.space.apart(ends[:1], ends[1:])[0] < 1)

    @property
    def rounding(self) -> float:
        """Half of the positions' last digit, in metres. It is 0 for joint values."""
        if isinstance(self.space, JointCoordinates):
            return 0.0
        return float(Written.of(self.space.points(self.rows)[:, :3]).error.max())

    def row_at(self, place: float) -> int:
        """The index of the nearest row."""
        return int(self.kept[np.abs(self.course.places - place).argmin()])

    def where(self, place: float) -> str:
        """In words, with rows counted from 1."""
        places = self.course.places
        k = np.abs(places - place).argmin()
        other = np.clip(k + 1 if place > places[k] else k - 1, 0, len(places) - 1)
        if abs(place - places[k]) <= max(abs(places[other] - places[k]) / 10, 1e-3):
            return f"at row {self.kept[k] + 1:,}"
        after = self.kept[max(k, other)]
        return f"between rows {after:,} and {after + 1:,}"


def given_path(
    robot: Robot,
    path: Any,
    direction: ArrayLike | None,
    joints: bool | None,
    tolerance: tuple[float, float],
) -> GivenPath:
    space, rows = _read(robot, path, direction, joints, tolerance)
    points = space.points(rows)
    moves = lengths(np.diff(points, axis=0))
    if moves.sum() > MAX_LENGTH:
        raise LinkfitError(
            f"The path is {moves.sum():,.0f} m long, with turns counted in, and the most is "
            f"{MAX_LENGTH:g} m. Check its unit, or split it."
        )
    if (flips := space.turns(points[:-1], points[1:]) > _HALF_TURN).any():
        raise LinkfitError(
            f"The tool makes half a turn into row {flips.argmax() + 2:,}, which it could do either "
            "way round. Add a row between."
        )
    kept = np.flatnonzero(np.r_[True, moves > _REPEAT])
    course = course_through(space, points[kept], MAX_CORNERS) if len(kept) > 1 else None
    if course is None:
        raise LinkfitError("The path's rows are all the same point, so there is nothing to follow.")
    _tell_shape(space, points[kept], course)
    if isinstance(space, JointCoordinates):
        _tell_wrapped(robot, rows)
    return GivenPath(space, rows[kept], kept, course)


def check_length(duration: float, rate: float) -> None:
    if duration * rate > MAX_ROWS:
        raise LinkfitError(
            f"The motion takes {duration:,.0f} s, and may have at most {MAX_ROWS:,} rows. Give a "
            "lower `rate=`, or split the path."
        )


def _read(
    robot: Robot,
    path: Any,
    direction: ArrayLike | None,
    joints: bool | None,
    tolerance: tuple[float, float],
) -> tuple[Coordinates, np.ndarray]:
    names, space = robot.joint_names, None
    if joints is None:
        joints = _holds_joints(path, direction, len(names))
    if joints:
        if direction is not None:
            raise LinkfitError("`direction=` goes with positions, and not with joint values.")
        rows, space = as_floats("path", path, names), JointCoordinates(robot, tolerance)
        batch = rows.shape[:-1] if rows.shape[-1:] == (len(names),) else ()
    else:
        asked = read_targets(path, direction)
        rows, batch = asked.rows.copy(), asked.batch
    if len(batch) != 1 or len(rows) < 2:
        raise LinkfitError(
            "A path is two or more rows: poses (rows, 4, 4), positions (rows, 3), or joint values "
            f"(rows, {len(names)})."
        )
    if len(rows) > MAX_PATH_ROWS:
        raise LinkfitError(f"A path has up to {MAX_PATH_ROWS:,} rows, not {len(rows):,}. Split it.")
    sound = np.isfinite(rows).all(axis=1)
    if space is None and asked.task is Task.POSE:
        poses = rows.reshape(-1, 4, 4)
        poses[~sound] = 0
        poses[:, :3, :3] = nearest_rotations(poses[:, :3, :3])
        sound &= np.isfinite(poses[:, 0, 0]) & np.isclose(poses[:, 3], [0, 0, 0, 1]).all(axis=1)
    elif space is None and asked.task is Task.DIRECTION:
        sound &= rows[:, 3:].any(axis=1)
    if not sound.all():
        raise LinkfitError(
            f"Row {sound.argmin() + 1:,} of the path has a gap, or an orientation that is none. "
            "Complete it or remove it."
        )
    return space or ToolCoordinates(asked.task, tolerance), rows


def _holds_joints(path: Any, direction: ArrayLike | None, count: int) -> bool:
    if hasattr(path, "as_matrix") or direction is not None:
        return False
    shape = np.shape(path) if hasattr(path, "shape") else as_floats("path", path).shape
    if len(shape) == 2 and shape[1] == count == 3:
        raise LinkfitError(
            "The path could be positions or joint values, as the arm has three joints. Say which "
            "with `joints=True` or `joints=False`."
        )
    return len(shape) == 2 and shape[1] != 3


def _tell_shape(space: Coordinates, points: np.ndarray, course: Course) -> None:
    rows, tolerance = len(points), space.tolerance
    within = f"{1e3 * tolerance[0]:.3g} mm and {np.degrees(tolerance[1]):.3g}°"
    if (missed := space.apart(points, course.at(course.places)).max()) > 1:
        warn(
            "The rows are rounded or noisy. The smooth curve through them is followed, and they "
            f"scatter about it by up to {missed:.1f} times the tolerance of {within}."
        )
    if course.bow > 1:
        warn(
            "The rows lie on a smooth curve, which is followed. Between rows it bows from the "
            f"straight lines by up to {course.bow:.2g} times the tolerance of {within}."
        )
    are_many = len(course.corners) > max(_MANY_CORNERS, _OF_THE_ROWS * rows)
    if are_many and np.percentile(np.diff(course.corners), 75) < _CLOSE_CORNERS:
        warn(
            f"{len(course.corners):,} of the {rows:,} rows are corners, which the tool must slow "
            f"for to stay within {within}. If they are noise or a coarse curve, give a larger "
            "`position_tolerance=` and `rotation_tolerance=`."
        )


def _tell_wrapped(robot: Robot, q: np.ndarray) -> None:
    leaps = (np.abs(np.diff(q, axis=0)) > np.pi) & ~robot.prismatic
    if leaps.any():
        row, j = np.argwhere(leaps)[0]
        warn(
            f"{robot.joint_names[j]} turns by {abs(q[row + 1, j] - q[row, j]):.4g} rad into row "
            f"{row + 2:,}, and is taken the long way round. If its values are wrapped, unwrap them."
        )
