"""A motion along a given path, in the least time or at a steady speed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.collision.scene import FACES, FLOOR, Scene
from linkfit.errors import LinkfitError, warn
from linkfit.ik.learning import encoding_of, make_solver
from linkfit.ik.problem import Arm, Task
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.position import HAIR
from linkfit.motion.cubics import Cubics, Motion
from linkfit.motion.following.allowed import check_allowed
from linkfit.motion.following.branches import Branches
from linkfit.motion.following.coordinates import ToolCoordinates
from linkfit.motion.following.easing import from_rest, interpolated
from linkfit.motion.following.given import GivenPath, UnfollowablePath, check_length, given_path
from linkfit.motion.following.rooms import Rooms
from linkfit.motion.following.steady import TooFast, steadily
from linkfit.motion.following.tool_path import TOLERANCE
from linkfit.motion.following.tracing import CannotFollow
from linkfit.motion.limits import ABOUT_THE_FLOOR, MARGIN, NOTABLE_DEPTH, ROBOT_LIMITS, Limits
from linkfit.motion.room import Room, tell_if_unsupported
from linkfit.motion.rows import check_rows
from linkfit.motion.timing.blends import finite_rates
from linkfit.motion.timing.legs import NoSlowPath
from linkfit.motion.timing.retiming import retimed
from linkfit.motion.timing.route import Route, within_limits
from linkfit.motion.trajectory import Trajectory, check_timing, trajectory_of
from linkfit.motion.usage import AIMED, impossible
from linkfit.network.arrays import as_floats
from linkfit.robot.robot import Robot

_TIGHTEST = 1e-5, 2e-5  # Metres and radians. The joints' own splines are no more exact.
_MOST_PATHS = 8  # That are tried for a steady speed: every branch of six joints.
_AT_NEAR = 0.01  # Radians. A start that is further from `near` needs a move of its own.
_TELLING = 0.02  # Of the tolerance. Rows that are rounded by more can lower the steady speed.
#: Metres by which the arm may reach lower than the tool point: hardly, by a hand, and by a wrist.
_BELOW = NOTABLE_DEPTH, 0.05, 0.15


def follow(
    robot: Robot,
    path: Any,
    *,
    direction: ArrayLike | None = None,
    joints: bool | None = None,
    speed: float | None = None,
    near: ArrayLike | None = None,
    position_tolerance: float = TOLERANCE[0],
    rotation_tolerance: float = TOLERANCE[1],
    scene: Scene | None = None,
    margin: float = MARGIN,
    collisions: bool = True,
    limits: Limits | None = ROBOT_LIMITS,
    rate: float = 1000.0,
) -> Trajectory:
    """A motion from rest to rest that keeps the tool within the tolerances (m, rad) of a path.

    The `path` is poses (rows, 4, 4); positions (rows, 3), with the `direction` of the tool's z axis
    if that matters; or joint values (rows, joints). For three joints, `joints` says which.

    It takes the least time, or holds the tool point's `speed` in m/s. It starts in the posture that
    is nearest to `near`, or else on the branch that suits the path best. It is proved to keep
    `margin` metres clear of the `scene` and of the arm itself. If there is no such motion,
    `UnfollowablePath` names the row and the cause, and any speed that can be held.
    """
    check_timing(rate, None)
    tolerance = float(position_tolerance), float(rotation_tolerance)
    for kind, value, least in zip(("position", "rotation"), tolerance, _TIGHTEST, strict=True):
        if not least <= value < np.inf:
            raise LinkfitError(
                f"`{kind}_tolerance=` must be finite and at least {least:g}, not {value}."
            )
    if speed is not None and not 0 < speed < np.inf:
        raise LinkfitError(f"`speed=` must be a positive number of m/s, not {speed}.")
    rooms = Rooms(Constraints(robot, limits or ROBOT_LIMITS), scene, margin, collisions)
    given = given_path(robot, path, direction, joints, tolerance)
    job = _Job(rooms, given, speed, rate)
    if isinstance(given.space, ToolCoordinates):
        motion, room = _along_tool_path(job, given.space, _checked_near(robot, near))
    elif near is not None:
        raise LinkfitError(
            "`near=` chooses a branch, and joint values have their own. Leave it out."
        )
    else:
        motion, room = _along_joint_path(job)

    check_length(motion.duration, rate)
    found = trajectory_of(motion, robot, room.constraints, rate, checker=room.checker)
    check_rows(found, room, rate)
    ends = [found.position[0], found.position[-1]]
    _tell_if_beyond_soft_limits(robot, found.position)
    _tell_if_lap_is_open(robot, given, *ends)
    tell_if_unsupported(room, scene, ends, found.position)
    _tell_if_rows_cut(robot, found, rate, tolerance[0])
    return found


@dataclass(frozen=True, eq=False)
class _Job:
    """`faults` gathers why each joint path that was tried has failed."""

    rooms: Rooms
    given: GivenPath
    speed: float | None
    rate: float
    faults: list[CannotFollow] = field(default_factory=list)

    def first_motion(self, paths: Iterator[tuple[Cubics, Room]]) -> tuple[Motion, Room] | None:
        for path, room in islice(paths, _MOST_PATHS):
            try:
                if self.speed is None:
                    return _quickest(room.constraints, path, self.rate), room
                return steadily(room.constraints, path, self.speed, self.rate), room
            except CannotFollow as fault:
                self.faults.append(fault)
        return None

    def failure(self, remedy: str = "") -> UnfollowablePath:
        """For the joint path that holds the highest speed, or else that gets furthest."""
        fault = max(self.faults, key=lambda own: (getattr(own, "speed", 0), own.place))
        where, held = self.given.where(fault.place), None
        if isinstance(fault, TooFast):
            held = fault.speed
            message = (
                f"The tool cannot hold {self.speed:g} m/s: {where}, {fault.cause}. It can hold "
                f"`speed={held:g}` over the whole path."
            )
            if self.given.course.cuts(fault.place):
                message += (
                    " That is a corner, which a larger `position_tolerance=` and "
                    "`rotation_tolerance=` would round more widely."
                )
            if (rounding := self.given.rounding) > _TELLING * self.given.space.tolerance[0]:
                message += (
                    f" The rows are rounded to {2e3 * rounding:.2g} mm, which may itself bend the "
                    "path: write more decimals, or give a larger `position_tolerance=`."
                )
        else:
            message = f"The path cannot be followed: {where}, {fault.cause}."
        if _is_of_the_floor(fault) and self.rooms.has_plane:
            message += ABOUT_THE_FLOOR
        return UnfollowablePath(message + remedy, self.given.row_at(fault.place), held, fault.joint)


def _is_of_the_floor(fault: CannotFollow) -> bool:
    return FACES[FLOOR].removeprefix("the ") in fault.cause


def _quickest(constraints: Constraints, path: Cubics, rate: float) -> Motion:
    rates = AIMED * finite_rates(constraints.bounds)
    motion = retimed(from_rest(path, rates)[0], constraints, rates, closely=True)
    try:
        return within_limits(constraints, Route(motion, [], np.empty(0)), None, rate).motion
    except NoSlowPath as error:
        raise impossible(
            error.peaks, "Even at a crawl, the path breaks {limits}. Relax {option}."
        ) from None


def _along_joint_path(job: _Job) -> tuple[Motion, Room]:
    given, constraints = job.given, job.rooms.constraints
    lower, upper = constraints.bounds["position"]
    radians = given.space.tolerance[1] / 2
    beyond = np.maximum(lower - given.rows, given.rows - upper) > radians
    if beyond.any():
        row, j = np.argwhere(beyond)[0]
        joint = constraints.robot.joint_names[j]
        cause = f"{joint} is at {given.rows[row, j]:.6g}, outside {lower[j]:.6g} to {upper[j]:.6g}"
        job.faults.append(CannotFollow(given.course.places[row], cause, joint))
        raise job.failure(" Values are in radians and metres.")
    path = _squeezed(interpolated(given.at, given.course.breaks), lower, upper, radians)
    room = replace(job.rooms, deepest=-np.inf).around(path)
    try:
        check_allowed(room, path, soft=False)
    except CannotFollow as fault:
        job.faults.append(fault)
    else:
        if found := job.first_motion(iter([(path, room)])):
            return found
    raise job.failure()


def _squeezed(path: Cubics, lower: np.ndarray, upper: np.ndarray, most: float) -> Cubics:
    """A curve through rows that rest on a limit passes it a little. Up to `most` is taken back."""
    extremes = path.extremes()
    ends = np.array([extremes[0].min(axis=0), extremes[1].max(axis=0)])
    shifts = ends.clip(lower, upper) - ends
    shifts[np.abs(shifts) > most] = 0
    slope = (shifts[1] - shifts[0]) / np.maximum(ends[1] - ends[0], np.finfo(float).tiny)
    spans = path.spans * (1 + slope)
    spans[:, 0] += shifts[0] - slope * ends[0]
    return replace(path, spans=spans)


def _checked_near(robot: Robot, near: ArrayLike | None) -> np.ndarray | None:
    if near is None:
        return None
    q = as_floats("near", near, robot.joint_names)
    if q.shape != (len(robot.joint_names),) or not np.isfinite(q).all():
        raise LinkfitError(f"`near=` must be {len(robot.joint_names)} finite joint values.")
    return q


def _along_tool_path(
    job: _Job, space: ToolCoordinates, near: np.ndarray | None
) -> tuple[Motion, Room]:
    robot, given = job.rooms.constraints.robot, job.given
    encoding = encoding_of(robot)  # It refuses an arm with too few or too many joints.
    starts = Branches(job.rooms, given, space, job.faults).starts(near)
    if not len(starts):
        ik = make_solver(robot, encoding, None, space.tolerance, collisions=False)
        first = given.rows[0]
        target = first.reshape(4, 4) if space.task is Task.POSE else first[:3]
        why = ik.solve(target, direction=first[3:] if space.task is Task.DIRECTION else None).why()
        raise UnfollowablePath(f"The path's first row has the status {why}")
    if near is None:
        if found := _from_starts(job, space, starts, turned=True):
            return found
        others = f" No other of {len(starts)} starting postures does better."
        raise job.failure(others if len(starts) > 1 else "")

    if found := _from_starts(job, space, starts[:1], turned=False, given=near):
        _tell_if_away(robot, starts[0], near)
        return found
    remedy = ""
    if other := _from_starts(replace(job, faults=[]), space, starts, turned=True, quietly=True):
        start = (other[0].at(np.zeros(1))[0][0].round(4) + 0.0).tolist()
        remedy = f" From another posture it can be done: `near={start}`."
    raise job.failure(remedy)


def _from_starts(
    job: _Job,
    space: ToolCoordinates,
    starts: np.ndarray,
    turned: bool,
    given: np.ndarray | None = None,
    quietly: bool = False,
) -> tuple[Motion, Room] | None:
    """Above the mounting plane. If nothing else will do, as far below as the rows ask.

    That is a hand's breadth below the tool, or as low as the arm is in a `given` posture.
    """
    rooms, tool = job.rooms, float(job.given.course.at(job.given.course.places)[:, 2].min())
    own = 0.0
    if given is not None and rooms.has_plane and np.abs(starts[0] - given).max() < _AT_NEAR:
        own = rooms.lowest(starts[:1])[0]
    depths = {min(0.0, tool - below, own - NOTABLE_DEPTH if own else 0.0) for below in _BELOW}
    for deepest in sorted({0.0, *depths}, reverse=True):
        job.faults.clear()
        branches = Branches(replace(rooms, deepest=deepest), job.given, space, job.faults)
        found = job.first_motion(branches.allowed(starts, turned))
        if found or not rooms.has_plane or not any(map(_is_of_the_floor, job.faults)):
            break
        if any(isinstance(fault, TooFast) for fault in job.faults):
            break
    if found and deepest < 0 and not quietly:
        lowest = rooms.lowest(found[0].at(found[0].times)[0])[0]
        if lowest < min(tool, own, 0) - 2 * NOTABLE_DEPTH:
            warn(
                f"The path takes the arm {-lowest:.3g} m below the mounting plane, which is lower "
                "than the tool goes. If the arm stands on a table or a floor, give `floor=0`."
            )
    return found


def _tell_if_away(robot: Robot, start: np.ndarray, near: np.ndarray) -> None:
    away = np.abs(start - near) / Arm(robot.chain).units
    if away.max() > _AT_NEAR:
        j = away.argmax()
        warn(
            f"The motion does not start at `near=`: {robot.joint_names[j]} is at {start[j]:.4g}, "
            f"and not {near[j]:.4g}. Plan a move to its start first."
        )


def _tell_if_lap_is_open(
    robot: Robot, given: GivenPath, start: np.ndarray, end: np.ndarray
) -> None:
    away = np.abs(end - start) / Arm(robot.chain).units
    if away.max() > _AT_NEAR and given.is_closed:
        j = away.argmax()
        warn(
            f"The path ends where it began, but {robot.joint_names[j]} ends at {end[j]:.4g}, and "
            f"not {start[j]:.4g}. To run it again, plan a move back to its start first."
        )


def _tell_if_beyond_soft_limits(robot: Robot, q: np.ndarray) -> None:
    beyond = (np.abs(q - q.clip(*robot.soft_limits)) > HAIR).any(axis=0)
    if beyond.any():
        joints = ", ".join(np.array(robot.joint_names)[beyond])
        warn(f"The path goes beyond the soft limits of {joints}.")


def _tell_if_rows_cut(robot: Robot, motion: Trajectory, rate: float, tolerance: float) -> None:
    """A controller may join the rows by straight lines of the joints."""
    # A chord is an eighth of the acceleration times its duration squared off its arc.
    aside = np.einsum("kij,kj->ki", robot.jacobian(motion.position)[:, :3], motion.acceleration)
    most = np.linalg.norm(aside, axis=1).max() / 8
    if most / rate**2 > tolerance:
        warn(
            f"At {rate:g} Hz the rows are so far apart that straight lines between them may stray "
            f"by {1e3 * most / rate**2:.2g} mm. Give a `rate=` of "
            f"{10 * np.ceil(np.sqrt(most / tolerance) / 10):.0f} Hz or more."
        )
