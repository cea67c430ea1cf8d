"""A path that passes waypoints exactly without stopping, made from the legs that stop at them.

The middle of each long leg is kept. From there a cubic spline runs through the waypoint to the
middle of the next, and through all the short legs between. Where that is not allowed, less is cut
from the legs on each side of the waypoint, and at last nothing: the motion stops there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline

from linkfit.motion.cubics import Cubics

#: How much is cut from a leg's end, in the time that the leg takes to gain or lose its speed.
_CUTS = (1.5, 0.9, 0.5, 0.25, 0.0)
_STOP = len(_CUTS) - 1
_WIDEST_CUT = 0.45  # Of a leg's duration, so that its middle stays.
_ROUNDS = 40  # A stop can spoil the next waypoint, and that the next. This bounds the chain.
_FROM_REST = 1.25  # An edge from rest takes this much longer, as its acceleration must rise first.


@dataclass(frozen=True, eq=False)
class Leg:
    """A motion that is allowed, from rest at `start` to rest at `goal`.

    `ramp` is the time in which it gains or loses its speed. It is `direct` if nothing is in the
    way, and `paced` if it keeps the limits on speed, acceleration and jerk as it is.
    """

    start: np.ndarray
    goal: np.ndarray
    motion: Cubics
    ramp: float
    direct: bool
    paced: bool


#: Given a leg's index and a path in its place: the share of the way at which it is not allowed.
Fault = Callable[[int, Cubics], float | None]


def rounded(legs: Sequence[Leg], rates: np.ndarray, fault: Fault) -> list[Cubics] | None:
    """A path for each leg, which join smoothly; or None if the motion must stop everywhere.

    They are timed only roughly.
    """
    levels = np.zeros(len(legs) + 1, int)
    levels[[0, -1]] = _STOP
    for _ in range(_ROUNDS):
        if (levels == _STOP).all():
            break
        paths, culprits = _paths(legs, levels, rates), set()
        for k, path in enumerate(paths):
            passed = [end for end in (k, k + 1) if levels[end] < _STOP]
            if passed and (share := fault(k, path)) is not None:
                culprits.add(passed[0] if share < 0.5 else passed[-1])
        if not culprits:
            return paths
        levels[list(culprits)] += 1
    return None


def _kept(leg: Leg, levels: np.ndarray) -> tuple[float, float] | None:
    """The times between which a leg stays as it is, if any, given the levels at its two ends."""
    duration = leg.motion.duration
    first, last = (_CUTS[level] * leg.ramp for level in levels)
    is_short = duration < 2 * _CUTS[0] * leg.ramp
    if leg.direct and is_short and levels.min() == 0 and set(levels) <= {0, _STOP}:
        return None
    return min(first, _WIDEST_CUT * duration), duration - min(last, _WIDEST_CUT * duration)


def _paths(legs: Sequence[Leg], levels: np.ndarray, rates: np.ndarray) -> list[Cubics]:
    parts: list[list[Cubics]] = [[] for _ in legs]
    # The spline that is under way: its first state, its points, and the leg of each of its edges.
    opening = np.empty(0)
    points: list[np.ndarray] = []
    owners: list[int] = []

    def reach(k: int, time: float) -> None:
        closing = _state(legs[k], time)
        edges = _spline(np.array([*points, closing[0]]), opening, closing, rates)
        for owner, edge in zip([*owners, k], edges, strict=True):
            parts[owner].append(edge)

    for k, leg in enumerate(legs):
        kept, duration = _kept(leg, levels[k : k + 2]), leg.motion.duration
        if kept and levels[k] < _STOP:
            reach(k, kept[0])
        if kept:
            parts[k].append(leg.motion.between(*kept))
        if kept or levels[k] == _STOP:
            opening = _state(leg, kept[1] if kept else 0.0)
            points, owners = [opening[0]], []
        if levels[k + 1] < _STOP:
            points.append(leg.goal)
            owners.append(k)
        elif not kept:
            reach(k, duration)
    return [Cubics.joined(own) for own in parts]


def _state(leg: Leg, time: float) -> np.ndarray:
    """Position, velocity and acceleration (3, joints)."""
    if time == leg.motion.duration:
        return np.array([leg.goal, 0 * leg.goal, 0 * leg.goal])
    return np.concatenate(leg.motion.at(np.array([time]))[:3])


def _spline(
    points: np.ndarray, opening: np.ndarray, closing: np.ndarray, rates: np.ndarray
) -> list[Cubics]:
    """Each edge of the spline through three or more points, from one state to another."""
    times = np.r_[0, np.cumsum(_edge_times(points, opening[1], closing[1], rates))]
    # A further break in the first and the last edge lets it meet the accelerations too.
    breaks = np.insert(times, [1, -1], [times[1] / 2, times[-2:].mean()])
    knots = np.r_[[0] * 3, breaks, [times[-1]] * 3]
    ends = [[(1, state[1]), (2, state[2])] for state in (opening, closing)]
    spline = make_interp_spline(times, points, 3, knots, ends)
    widths = np.diff(breaks)[:, None]
    terms = [spline(breaks[:-1], k) * widths**k / scale for k, scale in enumerate((1, 1, 2, 6))]
    spans, at = np.stack(terms, axis=1), np.flatnonzero(np.isin(breaks, times))
    spans[at[:-1], 0] = points[:-1]
    return [
        Cubics(breaks[first : last + 1] - breaks[first], spans[first:last])
        for first, last in zip(at[:-1], at[1:], strict=True)
    ]


def _edge_times(
    points: np.ndarray, first: np.ndarray, last: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """About how long a quick motion takes on each edge, from one velocity to another.

    They set the spline's shape: smooth along a dense curve, and tight at a sharp corner. Lengths
    are in seconds at full speed, and speeds are shares of it.
    """
    speed, acceleration, _ = rates
    moves = np.diff(points, axis=0)
    lengths = (np.abs(moves) / speed).max(axis=1).clip(min=np.finfo(float).eps)
    directions = moves / lengths[:, None]
    turns = (np.abs(np.diff(directions, axis=0)) / acceleration).max(axis=1)
    room = (lengths[:-1] + lengths[1:]) / 2
    ends = (np.abs([first, last]) / speed).max(axis=1)
    squares = np.r_[ends[0] ** 2, room / np.maximum(turns, room), ends[1] ** 2]
    gains = 2 * lengths / (np.maximum(np.abs(directions), 1e-9) / acceleration).max(axis=1)
    for k in range(1, len(lengths)):
        squares[k] = min(squares[k], squares[k - 1] + gains[k - 1])
    for k in range(len(lengths) - 1, 0, -1):
        squares[k] = min(squares[k], squares[k + 1] + gains[k])
    speeds = np.sqrt(squares)
    times = 2 * lengths / (speeds[:-1] + speeds[1:])
    times[[0, -1]] *= np.where(ends == 0, _FROM_REST, 1.0)
    return times
