"""Motions as cubic pieces, and a path that is run by a clock of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import factorial

import numpy as np

_SAME_TIME = 1e-5  # Seconds. In a shorter piece, rounding would swamp the jerk.
_STEEPEST_GRADE = 2.5  # Over two, or halving one interval would call for halving the next.
#: Position, velocity, acceleration and jerk, each (times, joints).
Derivatives = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def hermite_terms(
    start: np.ndarray, rise: np.ndarray, first: np.ndarray, last: np.ndarray
) -> list[np.ndarray]:
    """Of the cubic in a phase from 0 to 1, whose slopes at its ends are `first` and `last`."""
    return [start, first, 3 * rise - 2 * first - last, first + last - 2 * rise]


@dataclass(frozen=True, eq=False)
class Cubics:
    """Pieces that meet at `times` (count + 1,), of which the first is 0.

    `spans` (count, 4, joints) has each one's c0 + c1 s + c2 s² + c3 s³, for s from 0 to 1.
    """

    times: np.ndarray
    spans: np.ndarray

    @classmethod
    def from_states(cls, times: np.ndarray, q: np.ndarray, v: np.ndarray) -> "Cubics":
        """With these positions and velocities (count + 1, joints) where the pieces meet."""
        widths, rise = np.diff(times)[:, None], np.diff(q, axis=0)
        terms = hermite_terms(q[:-1], rise, v[:-1] * widths, v[1:] * widths)
        return cls(times - times[0], np.stack(terms, axis=1))

    @classmethod
    def from_spline(
        cls, times: np.ndarray, spline: Callable[[np.ndarray, int], np.ndarray]
    ) -> "Cubics":
        """From one of SciPy's cubic splines, whose breaks are the `times`."""
        widths = np.diff(times)[:, None]
        terms = [spline(times[:-1], k) * widths**k / factorial(k) for k in range(4)]
        return cls(times - times[0], np.stack(terms, axis=1))

    @classmethod
    def joined(cls, parts: Sequence["Cubics"]) -> "Cubics":
        """One after another."""
        widths = np.concatenate([[0.0], *(part.widths for part in parts)])
        return cls(np.cumsum(widths), np.concatenate([part.spans for part in parts]))

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    @cached_property
    def widths(self) -> np.ndarray:
        return np.diff(self.times)

    def at(self, time: np.ndarray) -> Derivatives:
        """At a time between two pieces, the jerk is the later one's."""
        piece = np.searchsorted(self.times[1:-1], time, side="right")
        t = (time - self.times[piece])[:, None]
        c0, c1, c2, c3 = self._by_time.take(piece, axis=1)
        rising = c3 * t
        half = 3 * rising + c2
        return ((rising + c2) * t + c1) * t + c0, (half + c2) * t + c1, 2 * half, 6 * c3

    @cached_property
    def _by_time(self) -> np.ndarray:
        """(4, count, joints): the coefficients of the powers of the time into each piece."""
        return self.spans.transpose(1, 0, 2) / self.widths[:, None] ** np.arange(4)[:, None, None]

    def split(self, times: np.ndarray) -> "Cubics":
        """The motion from the least of `times` to the greatest. They hold every break between."""
        times = np.sort(times)
        apart = (np.diff(times[:-1]) > _SAME_TIME) & (times[1:-1] < times[-1] - _SAME_TIME)
        times = times[np.r_[True, apart, True]]
        # From each piece's middle, which is surely within it, back to its start.
        h = np.diff(times)[:, None]
        q, v, a, jerk = self.at((times[:-1] + times[1:]) / 2)
        c3 = jerk * h**3 / 6
        c2 = a * h**2 / 2 - 1.5 * c3
        c1 = v * h - c2 - 0.75 * c3
        spans = np.stack([q - c1 / 2 - c2 / 4 - c3 / 8, c1, c2, c3], axis=1)
        if times[0] == 0:
            spans[0, 0] = self.spans[0, 0]
        return Cubics(times - times[0], spans)

    def between(self, begin: float, end: float) -> "Cubics":
        inside = self.times[(begin < self.times) & (self.times < end)]
        return self.split(np.r_[begin, inside, end])

    def lasting(self, duration: float) -> "Cubics":
        """The same path, evenly slowed or hastened."""
        return replace(self, times=self.times / self.duration * duration)

    def joining(self, start: np.ndarray, goal: np.ndarray) -> "Cubics":
        """The same, shifted onto these ends by an amount that changes evenly along it."""
        first, last = start - self.spans[0, 0], goal - self.spans[-1].sum(axis=0)
        shifts = first + self.times[:, None] / self.duration * (last - first)
        spans = self.spans.copy()
        spans[:, 0] += shifts[:-1]
        spans[:, 1] += np.diff(shifts, axis=0)
        return replace(self, spans=spans)

    def extremes(self) -> np.ndarray:
        """(2, count, joints): the least and the greatest value in each piece."""
        c0, c1, c2, c3 = self.spans.transpose(1, 0, 2)
        # The roots of the slope, in the form that stays accurate when c3 is small.
        pivot = -(c2 + np.copysign(np.sqrt(np.maximum(c2**2 - 3 * c3 * c1, 0)), c2))
        with np.errstate(all="ignore"):
            s = np.array([pivot / (3 * c3), c1 / pivot, np.zeros_like(c0), np.ones_like(c0)])
        s = np.where(s > 0, np.minimum(s, 1), 0)
        values = ((c3 * s + c2) * s + c1) * s + c0
        return np.array([values.min(axis=0), values.max(axis=0)])


@dataclass(frozen=True, eq=False)
class TimedPath:
    """A `path` run by a `clock`, which has one joint: the path's own time, at each true time."""

    path: Cubics
    clock: Cubics

    @property
    def times(self) -> np.ndarray:
        """Between these the motion is smooth."""
        return self.clock.times

    @property
    def duration(self) -> float:
        return self.clock.duration

    def at(self, time: np.ndarray) -> Derivatives:
        own, rate, change, bend = self.clock.at(time)
        q, v, a, jerk = self.path.at(own[:, 0])
        return (
            q,
            v * rate,
            a * rate**2 + v * change,
            jerk * rate**3 + 3 * a * rate * change + v * bend,
        )

    def reaching(self, breaks: np.ndarray) -> np.ndarray:
        """The true times at which it is at these of the path's `times`."""
        return np.interp(breaks, np.r_[self.clock.spans[:, 0, 0], self.path.duration], self.times)

    def lasting(self, duration: float) -> "TimedPath":
        """The same path, evenly slowed or hastened."""
        return replace(self, clock=self.clock.lasting(duration))


Motion = Cubics | TimedPath


def in_turn(motions: Sequence[Motion]) -> Motion:
    """Motions from rest to rest, one after another."""
    if all(isinstance(motion, Cubics) for motion in motions):
        return Cubics.joined([motion for motion in motions if isinstance(motion, Cubics)])
    paths, clocks, elapsed = [], [], 0.0
    for motion in motions:
        if isinstance(motion, Cubics):
            times = motion.times[:, None]
            motion = TimedPath(motion, Cubics.from_states(motion.times, times, np.ones_like(times)))
        paths.append(motion.path)
        clocks.append(replace(motion.clock, spans=motion.clock.spans + [[elapsed], [0], [0], [0]]))
        elapsed += motion.path.duration
    return TimedPath(Cubics.joined(paths), Cubics.joined(clocks))


def subdivided(times: np.ndarray, counts: np.ndarray | int, inset: float = 0.0) -> np.ndarray:
    """`counts` even steps across each interval of `times`, from just inside each of its ends.

    `inset` is that share of the interval. With none, each of `times` comes once.
    """
    counts = np.full(len(times) - 1, counts, dtype=int)
    points = counts + 1 if inset else counts
    piece = np.repeat(np.arange(len(counts)), points)
    steps = np.arange(len(piece)) - (np.cumsum(points) - points)[piece]
    shares = (steps / counts[piece]).clip(inset, 1 - inset)
    inside = times[piece] + shares * np.diff(times)[piece]
    return inside if inset else np.append(inside, times[-1])


def graded(times: np.ndarray, finest: float = 0.0) -> np.ndarray:
    """`times`, with intervals halved until none is much over twice as long as a neighbour.

    A neighbour counts as at least `finest` long.
    """
    while True:
        widths = np.diff(times)
        beside = np.minimum(np.r_[np.inf, widths[:-1]], np.r_[widths[1:], np.inf])
        wide = widths > _STEEPEST_GRADE * beside.clip(min=finest)
        if not wide.any():
            return times
        times = subdivided(times, 1 + wide)
