"""The branches and whole turns that make a cycle shortest, were there nothing in between.

It is dynamic programming over the runs of lines, so its time is linear in their number.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from linkfit.ik.problem import TURN
from linkfit.motion.cycle.lines import NO_LENGTH, Way, ways_along
from linkfit.motion.cycle.points import Cell, Point, first_posture
from linkfit.motion.cycle.waypoint import LINE
from linkfit.motion.following.allowed import turns_within
from linkfit.motion.following.tool_path import line
from linkfit.motion.limits import NOTABLE_DEPTH, ImpossibleMotion
from linkfit.motion.stops import IDLE_WEIGHT, START_WEIGHT, move_costs
from linkfit.motion.timing.blends import finite_rates, least_times

_BEAM = 64  # The quickest options of a run, from which the next is reached.
_MOST_TURNED = 64  # Choices of whole turns for one way: two for each of six joints.
#: A move is like one that failed if the joints that carry the hand go within so many radians of as
#: far. It then counts for so many more seconds, which any other way beats.
_ARM_JOINTS, _ALIKE, _AVOIDED = 3, 1.0, 1e3

#: By a point's index: the steps (joints,) of the free moves to it for which no path was found.
Failed = Mapping[int, Sequence[np.ndarray]]


@dataclass(frozen=True, eq=False)
class _Options:
    """For one run. Each is one of the `ways`, by `index`, with whole turns: `shifts`."""

    ways: list[Way]
    index: np.ndarray
    shifts: np.ndarray

    def postures(self, point: int) -> np.ndarray:
        return np.array([way.postures[point] for way in self.ways])[self.index] + self.shifts

    def way(self, option: int) -> Way:
        return self.ways[self.index[option]].turned(self.shifts[option])


def is_closed(points: Sequence[Point]) -> bool:
    """Whether a cycle comes back to its first pose, and one of its ends may be chosen."""
    first, last = points[0], points[-1]
    is_given = first.q is not None and last.q is not None
    return not is_given and len(points) > 2 and line(first.pose, last.pose).length < NO_LENGTH


def chosen_ways(cell: Cell, points: Sequence[Point], failed: Failed) -> list[Way]:
    """One for each run. If it can, a closed cycle ends in its first posture."""
    if not is_closed(points):
        return _shortest(cell, points, failed)[1]
    first, last, ways = points[0], points[-1], None
    homes = [q for q in (first.q, last.q) if q is not None]
    if not homes:
        ways = _shortest(cell, points, failed)[1]
        homes = [ways[0].postures[0], ways[-1].postures[-1]]
        if np.abs(homes[1] - homes[0]).max() < _ALIKE:
            homes.pop()
    closed = []
    for home in homes:
        pinned = [replace(first, q=home), *points[1:-1], replace(last, q=home)]
        with suppress(ImpossibleMotion):
            closed.append(_shortest(cell, pinned, failed))
    if closed:
        return min(closed, key=lambda found: found[0])[1]
    return ways or _shortest(cell, points, failed)[1]


def _shortest(cell: Cell, points: Sequence[Point], failed: Failed) -> tuple[float, list[Way]]:
    """The seconds that the ways count for, and those."""
    rates = finite_rates(cell.stated.bounds)
    firsts = [k for k, point in enumerate(points) if not k or point.waypoint.move != LINE]
    ends, elapsed = first_posture(points, cell.stated)[None], np.zeros(1)
    stages: list[tuple[_Options, np.ndarray]] = []
    # A run that comes again has the same ways, so a redundant arm does not drift from lap to lap.
    known: dict[bytes, list[Way]] = {}
    for first, last in pairwise([*firsts, len(points)]):
        run, near = points[first:last], ends[elapsed.argmin()]
        key = b"".join((point.pose if point.q is None else point.q).tobytes() for point in run)
        if key not in known:
            known[key] = _preferred(cell, ways_along(cell, run, near))
        options = _turned(cell, run, known[key], near)
        beam = elapsed.argsort(kind="stable")[:_BEAM]
        steps = options.postures(0)[:, None] - ends[beam]
        moves = move_costs(steps, rates)
        for step in failed.get(first, ()):
            moves[np.abs(steps - step)[..., :_ARM_JOINTS].max(axis=2) < _ALIKE] += _AVOIDED
        totals = elapsed[beam] + (moves if stages else START_WEIGHT * moves)
        stages.append((options, beam[totals.argmin(axis=1)]))
        along = np.array([_seconds(way, run, rates) for way in options.ways])
        ends, elapsed = options.postures(-1), totals.min(axis=1) + along[options.index]
    ways, option = [], int(elapsed.argmin())
    for options, came_from in reversed(stages):
        ways.append(options.way(option))
        option = came_from[option]
    return float(elapsed.min()), ways[::-1]


def _preferred(cell: Cell, ways: list[Way]) -> list[Way]:
    """Those that keep best above the mounting plane, within the soft limits and to the margin.

    The plane may have given way for the hand's sake, and a posture within the margin may have no
    way out.
    """
    robot, limits, soft = cell.stated.robot, cell.stated.limits, cell.stated.soft
    plane = -NOTABLE_DEPTH if limits.floor is None and limits.box is None else -np.inf

    def faults(way: Way) -> tuple[int, bool, int, int]:
        q = way.postures
        below = np.count_nonzero(robot.skeleton(q)[..., 2] < plane)
        cramped = np.count_nonzero(cell.is_cramped(q))
        return int(below), bool((q != q.clip(*soft)).any()), way.widened, int(cramped)

    if len(ways) == 1:
        return ways
    found = [faults(way) for way in ways]
    return [way for way, own in zip(ways, found, strict=True) if own == min(found)]


def _turned(cell: Cell, run: Sequence[Point], ways: list[Way], near: np.ndarray) -> _Options:
    """Each way, with each joint on either of the two turns that lie around `near`."""
    if any(point.q is not None for point in run):
        return _Options(ways, np.zeros(1, int), np.zeros((1, len(near))))
    index, shifts = [], []
    for k, way in enumerate(ways):
        fewest, most = turns_within(way.extremes, cell.stated.soft, cell.stated.robot)
        below = np.floor((near - way.postures[0]) / TURN)
        turns = np.where(fewest <= most, np.clip([below, below + 1], fewest, most), 0)
        own = TURN * np.array(list(product(*map(np.unique, turns.T))))
        own = own[np.abs(way.postures[0] + own - near).sum(axis=1).argsort()[:_MOST_TURNED]]
        index += [k] * len(own)
        shifts.append(own)
    return _Options(ways, np.array(index), np.vstack(shifts))


def _seconds(way: Way, run: Sequence[Point], rates: np.ndarray) -> float:
    """About how long its lines take. One that passes near a singularity takes longer."""
    total = 0.0
    for path, (before, point) in zip(way.paths, pairwise(run), strict=True):
        if path is None:
            continue
        steps = np.abs(path.spans[:, 1:].sum(axis=1))
        distance = np.linalg.norm(point.pose[:3, 3] - before.pose[:3, 3])
        at_speed = path.widths / path.duration * distance / (point.waypoint.speed or np.inf)
        steady = np.maximum((steps / rates[0]).max(axis=1), at_speed).sum()
        each = least_times(steps.sum(axis=0), rates)
        total += max(steady, each.max()) + IDLE_WEIGHT * each.sum()
    return total
