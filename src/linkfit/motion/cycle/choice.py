"""The postures of a cycle, chosen again where obstacles leave no way between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from linkfit.errors import warn
from linkfit.motion.cubics import Cubics
from linkfit.motion.cycle.branches import chosen_ways, is_closed
from linkfit.motion.cycle.lines import Way
from linkfit.motion.cycle.points import Cell, Point
from linkfit.motion.limits import ImpossibleMotion
from linkfit.motion.room import Room
from linkfit.motion.stops import SAME_POINT
from linkfit.motion.timing.legs import OPTIONAL_TRIES, Legs, NoSlowPath
from linkfit.motion.timing.route import shaping_rates

#: Radians or metres. Two answers for one pose differ by less, and there is no move between them.
_SAME_POSTURE = 1e-5
_CHOICES = 5  # Both elbows and both shoulders may be blocked, before the long way round is tried.


@dataclass(frozen=True, eq=False)
class Corner:
    """A posture `q`, the `points` in a row that have it, and the joints' path of any line to it."""

    q: np.ndarray
    points: list[Point]
    line: Cubics | None

    @property
    def is_waited(self) -> bool:
        return any(point.waypoint.wait is not None for point in self.points)

    @property
    def blend(self) -> float:
        return min(point.waypoint.blend or 0.0 for point in self.points)


def chosen_corners(
    cell: Cell, points: Sequence[Point], seed: int, timeout: float
) -> tuple[list[Corner], Legs]:
    """The shortest choice whose free moves a short search finds, or else the shortest of all."""
    failed: dict[int, list[np.ndarray]] = {}
    choices: list[tuple[list[Way], list[Corner], Legs]] = []
    blocked: list[tuple[int, np.ndarray]] = []
    for _ in range(_CHOICES):
        ways = chosen_ways(cell, points, failed)
        corners, room = _corners(points, ways), _room(cell, ways)
        postures = np.array([corner.q for corner in corners])
        if any(np.array_equal(postures, [own.q for own in old[1]]) for old in choices):
            break
        legs = Legs(room, shaping_rates(room.constraints, postures), seed, timeout, room.blind)
        choices.append((ways, corners, legs))
        blocked = [] if all(p.q is not None for p in points) else list(_blocked(corners, legs))
        if not blocked:
            break
        for index, step in blocked:
            failed.setdefault(index, []).append(step)
    ways, corners, legs = choices[0] if blocked else choices[-1]
    if any(way.widened for way in ways):
        warn("A line ends in a narrow place, so the margin is smaller for some way from there.")
    if is_closed(points) and np.abs(corners[0].q - corners[-1].q).max() > SAME_POINT:
        warn(
            "The cycle ends at its first pose, but its lines lead to other joint values. To repeat "
            "it, end it with a free move."
        )
    return corners, legs


def _blocked(corners: list[Corner], legs: Legs) -> Iterator[tuple[int, np.ndarray]]:
    """The point's index and the step of each free move that is not found. `legs` keeps the rest."""
    index = 0
    for before, corner in pairwise(corners):
        index += len(before.points)
        try:
            if corner.line is None:
                legs.between(before.q, corner.q, OPTIONAL_TRIES)
        except (ImpossibleMotion, NoSlowPath):
            yield index, corner.q - before.q


def _corners(points: Sequence[Point], ways: Sequence[Way]) -> list[Corner]:
    postures = np.vstack([way.postures for way in ways])
    lines = [path for way in ways for path in (None, *way.paths)]
    corners = [Corner(postures[0], [points[0]], None)]
    for point, q, line in zip(points[1:], postures[1:], lines[1:], strict=True):
        before = corners[-1]
        # The last row is exactly a goal that is joint values, however short the move to it.
        is_exact = point is points[-1] and point.q is not None
        if line is None and np.abs(q - before.q).max() <= (0 if is_exact else _SAME_POSTURE):
            before.points.append(point)
        else:
            corners.append(Corner(q, [point], line and line.joining(before.q, q)))
    return corners


def _room(cell: Cell, ways: Sequence[Way]) -> Room:
    room = cell.around(np.vstack([way.postures for way in ways]))
    for way in ways:
        for _ in range(way.widened):
            assert room.space is not None
            room.space.widen_ends(way.postures)
    return room
