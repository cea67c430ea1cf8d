"""The ways in which the arm can follow a run of points that are joined by lines.

The posture at one point of a run settles those at the others, so a run is chosen whole. A point
with no line to or from it is a run by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from linkfit.collision.scene import FACES, FLOOR
from linkfit.motion.cubics import Cubics
from linkfit.motion.cycle.points import Cell, Point
from linkfit.motion.following.allowed import check_allowed, nearest_turns
from linkfit.motion.following.tool_path import TOLERANCE, ToolPath, line
from linkfit.motion.following.tracing import CannotFollow, refined, traced, unlimited_solver
from linkfit.motion.limits import ABOUT_THE_FLOOR, ImpossibleMotion
from linkfit.motion.room import Room
from linkfit.motion.stops import SAME_POINT
from linkfit.robot.robot import Robot

#: Of a tool path's parameter. A shorter line is within a fifth of the tolerance, and is no move.
NO_LENGTH = 1e-5
_MOST_WAYS = 8  # Every branch of six joints. More of a redundant arm's would only cost time.
_SAME_END = 1e-6  # Radians or metres, by which a line may simply be shifted onto its given end.
_STEERED = 0.5  # Radians: how far from its guess a posture is sought, on the way to a given end.
_STEERING_STEP = 0.05  # Radians between those guesses.


@dataclass(frozen=True, eq=False)
class Way:
    """The `postures` (points, joints) of a run, and the `paths` that join them.

    Each path is over its line's parameter, or is None for a line of no length. The margin around
    the postures had to be `widened` so many times.
    """

    postures: np.ndarray
    paths: list[Cubics | None]
    widened: int = 0

    @property
    def extremes(self) -> np.ndarray:
        """(2, joints): the least and the greatest value of each joint."""
        values = np.vstack([self.postures, *(x for p in self.paths if p for x in p.extremes())])
        return np.array([values.min(axis=0), values.max(axis=0)])

    def turned(self, shift: np.ndarray) -> "Way":
        """The same, with whole turns (joints,) added."""
        terms = np.outer([1, 0, 0, 0], shift)
        paths = [path and replace(path, spans=path.spans + terms) for path in self.paths]
        return replace(self, postures=self.postures + shift, paths=paths)


class _Blocked(Exception):
    """The line to the run's point `index`, of this `length`, has the `fault`."""

    def __init__(self, index: int, length: float, fault: CannotFollow) -> None:
        self.index, self.length, self.fault = index, length, fault


def ways_along(cell: Cell, run: Sequence[Point], near: np.ndarray) -> list[Way]:
    """Those that keep the limits and are proved free, each on one choice of whole turns."""
    seeds = cell.branches(run[0], near)
    if len(run) == 1:
        return [Way(q[None], []) for q in seeds]
    lines = [line(before.pose, point.pose) for before, point in pairwise(run)]
    is_given = any(point.q is not None for point in run)
    ways, faults = [], []
    for seed in seeds[:1] if is_given else seeds:
        try:
            way = _traced_way(cell, run, lines, seed)
            ways.append(_checked(cell, way if is_given else _centred(cell, way), lines))
        except _Blocked as blocked:
            faults.append(blocked)
        if len(ways) == _MOST_WAYS:
            break
    if not ways:
        farthest = max(faults, key=lambda blocked: (blocked.index, blocked.fault.place))
        with run[farthest.index].waypoint.blamed():
            raise _impossible(run, farthest, len(faults))
    return ways


def _traced_way(cell: Cell, run: Sequence[Point], lines: list[ToolPath], seed: np.ndarray) -> Way:
    """From the `seed`, unless one of the points has joint values of its own."""
    for k, point in enumerate(run):
        if point.q is not None:
            seed = _led_back(cell, run[: k + 1], point.q)
            break
    postures: list[np.ndarray] = [seed]
    paths: list[Cubics | None] = []
    for k, own in enumerate(lines, 1):
        start, goal = postures[-1], run[k].q
        try:
            paths.append(_joined(cell, own, start, goal))
        except CannotFollow as fault:
            raise _Blocked(k, own.length, fault) from None
        if goal is None:
            goal = start if paths[-1] is None else _end(paths[-1])
        postures.append(goal)
    return Way(np.array(postures), paths)


def _led_back(cell: Cell, run: Sequence[Point], q: np.ndarray) -> np.ndarray:
    """The posture at the run's first point that leads to `q` at its last."""
    for k in range(len(run) - 1, 0, -1):
        back = line(run[k].pose, run[k - 1].pose)
        try:
            q = q if back.length < NO_LENGTH else _end(_traced(cell, back, q))
        except CannotFollow as fault:
            fault.place = back.length - fault.place
            raise _Blocked(k, back.length, fault) from None
    return q


def _traced(cell: Cell, tool: ToolPath, start: np.ndarray) -> Cubics:
    return traced(cell.stated.robot, tool, start, limits=cell.stated.soft)


def _end(path: Cubics) -> np.ndarray:
    return path.spans[-1].sum(axis=0)


def _joined(
    cell: Cell, tool: ToolPath, start: np.ndarray, goal: np.ndarray | None
) -> Cubics | None:
    """The joints along a line from the posture `start`, and to the `goal` if one is given."""
    robot = cell.stated.robot
    if tool.length < NO_LENGTH:
        if goal is None or np.abs(goal - start).max() <= SAME_POINT:
            return None
        raise _elsewhere(robot, tool, start, goal)
    path = _traced(cell, tool, start)
    if goal is None:
        return path
    miss = goal - _end(path)
    if np.abs(miss).max() <= _SAME_END:
        return path.joining(start, goal)
    # Spare joints can be steered to it. If there are none, the postures will not join up.
    solver = unlimited_solver(robot, tool.task, TOLERANCE)
    steps = max(len(path.widths), int(np.abs(miss).max() / _STEERING_STEP))
    places = np.linspace(0, tool.length, steps + 1)
    q = solver.polished(tool.targets(places), path.joining(start, goal).at(places)[0], _STEERED)
    q[0], q[-1] = start, goal
    try:
        if np.isfinite(q).all():
            return refined(solver, tool, places, q)
    except CannotFollow:
        pass
    raise _elsewhere(robot, tool, _end(path), goal)


def _elsewhere(robot: Robot, tool: ToolPath, end: np.ndarray, goal: np.ndarray) -> CannotFollow:
    j = int(np.abs(goal - end).argmax())
    joint = robot.joint_names[j]
    cause = f"{joint} is at {end[j]:.4g}, and not at {goal[j]:.4g}, which is another branch or turn"
    return CannotFollow(tool.length, cause, joint)


def _centred(cell: Cell, way: Way) -> Way:
    """On the nearest turns that keep the whole of it within the joints' limits, if any do."""
    return way.turned(nearest_turns(way.extremes, cell.stated.soft, cell.stated.robot))


def _checked(cell: Cell, way: Way, lines: list[ToolPath]) -> Way:
    """As for a free move, the margin grows back more slowly if an end lies in a narrow place."""
    room = cell.around(way.postures)
    while blocked := _first_blocked(room, way, lines):
        if room.space is None or not room.space.widen_ends(way.postures):
            raise blocked
        way = replace(way, widened=way.widened + 1)
    return way


def _first_blocked(room: Room, way: Way, lines: list[ToolPath]) -> _Blocked | None:
    for k, path in enumerate(way.paths):
        try:
            if path is not None:
                check_allowed(room, path)
        except CannotFollow as fault:
            return _Blocked(k + 1, lines[k].length, fault)
    return None


def _impossible(run: Sequence[Point], blocked: _Blocked, tried: int) -> ImpossibleMotion:
    fault, name = blocked.fault, run[blocked.index].name
    share = fault.place / blocked.length if blocked.length >= NO_LENGTH else 1.0
    where = "at its end" if share > 0.995 else f"{share:.0%} of the way along"
    message = f"The line to the {name} cannot be followed: {where}, {fault.cause}."
    if tried > 1:
        message += f" None of the other {tried - 1} branches gets further."
    message += " Move one of its ends, add a waypoint, or make the move free."
    if FACES[FLOOR] in fault.cause:
        message += ABOUT_THE_FLOOR
    return ImpossibleMotion(message, joint=fault.joint)
