"""A section of a cycle: its moves from one stop to the next, joined and timed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from linkfit.motion.cubics import Cubics, graded
from linkfit.motion.cycle.corners import Blend, blend_between
from linkfit.motion.cycle.points import Point
from linkfit.motion.following.allowed import check_allowed
from linkfit.motion.following.tracing import CannotFollow
from linkfit.motion.room import Room
from linkfit.motion.timing.blends import finite_rates
from linkfit.motion.timing.legs import Legs
from linkfit.motion.timing.retiming import retimed
from linkfit.motion.timing.rounding import Leg, rounded
from linkfit.motion.timing.route import Route, route_through, within_limits
from linkfit.motion.usage import AIMED

_FINEST = 4e-3  # Seconds. Finer pieces than this hold a speed no better.


@dataclass(frozen=True, eq=False)
class Move:
    """The `leg` to a `point`, and the metres of the corner there that may be cut."""

    point: Point
    leg: Leg
    is_line: bool
    blend: float

    @property
    def speed(self) -> float:
        return self.point.waypoint.speed or np.inf


def timed_section(legs: Legs, moves: Sequence[Move], rate: float) -> tuple[Route, list[Point]]:
    """The motion from rest to rest, and the points at which it stops for want of a blend."""
    stops = [moves[0].leg.start, *(move.leg.goal for move in moves)]
    if not any(move.is_line or move.blend or move.speed < np.inf for move in moves):
        return route_through(legs, stops, None, rate), []

    constraints, paths = legs.room.constraints, _rounded(legs, moves)
    blends: list[Blend | None] = [None] * len(stops)
    for k, move in enumerate(moves[:-1]):
        if move.blend:
            blends[k + 1] = _blend(legs.room, paths[k], paths[k + 1], move.blend)
    paths = [_cut(path, *blends[k : k + 2]) for k, path in enumerate(paths)]

    path, passed = Cubics.joined(paths), np.cumsum([0, *(path.duration for path in paths)])
    speeds = np.array([move.speed for move in moves])
    if np.isfinite(speeds).any():
        # A long piece beside a short one would spread that one's change of pace along a line.
        path = path.split(graded(path.times, _FINEST))
    own = passed.searchsorted(path.times[:-1] + path.widths / 2) - 1
    motion = retimed(path, constraints, AIMED * finite_rates(constraints.bounds), speeds[own])
    arrivals = motion.reaching(passed)
    unblended = [move.point for k, move in enumerate(moves, 1) if move.blend and not blends[k]]
    return within_limits(constraints, Route(motion, stops, arrivals)), unblended


def _rounded(legs: Legs, moves: Sequence[Move]) -> list[Cubics]:
    """A path for each move. Points between free moves that have no blend are passed exactly."""
    halts = [k for k in range(1, len(moves)) if moves[k - 1].blend]
    paths = []
    for first, last in pairwise([0, *halts, len(moves)]):
        paths += _passed(legs, [move.leg for move in moves[first:last]])
    return paths


def _passed(legs: Legs, each: list[Leg]) -> list[Cubics]:
    smooth = rounded(each, legs.rates, lambda k, path: legs.fault(each[k], path))
    return smooth or [leg.motion for leg in each]


def _blend(room: Room, first: Cubics, second: Cubics, metres: float) -> Blend | None:
    def allowed(curve: Cubics) -> bool:
        try:
            check_allowed(room, curve)
        except CannotFollow:
            return False
        return True

    return blend_between(room.constraints.robot, first, second, metres, allowed)


def _cut(path: Cubics, opening: Blend | None, closing: Blend | None) -> Cubics:
    """A move from where its first corner is passed nearest to where its second is."""
    if opening is None and closing is None:
        return path
    begin = opening.after if opening else 0.0
    end = path.duration - (closing.before if closing else 0.0)
    parts = [opening.leaving] if opening else []
    parts.append(path.between(begin, end))
    return Cubics.joined([*parts, closing.arriving] if closing else parts)
