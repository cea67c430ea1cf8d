"""The shape of a motion: cubic B-splines, so that acceleration and effort are continuous."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import BSpline

from linkfit.motion.cubics import Cubics

AT_REST = 3  # So many equal control points at an end mean no speed and no acceleration there.
_QUINTIC_PEAKS = (1.9, 5.8, 60)  # Speed, acceleration and jerk, for a unit move in a unit time.


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """Splines over a phase from 0 to 1, with pieces that meet at `breaks`."""

    breaks: np.ndarray

    @classmethod
    def crowded(cls, pieces: int) -> "SplineBasis":
        """With short pieces at both ends, where a quick motion changes its effort most abruptly."""
        return cls((1 - np.cos(np.linspace(0, np.pi, pieces + 1))) / 2)

    @property
    def size(self) -> int:
        """The number of control points."""
        return len(self.breaks) + 2

    def spline(self, points: np.ndarray) -> BSpline:
        """The spline of control points (size, ...)."""
        return BSpline(np.r_[0, 0, 0, self.breaks, 1, 1, 1], points, 3)

    @cached_property
    def _unit(self) -> BSpline:
        return self.spline(np.eye(self.size))

    def at(self, phases: np.ndarray, derivative: int = 0) -> np.ndarray:
        """The matrix (phases, size) from control points to values."""
        return self._unit(phases, derivative)

    def hull(self, derivative: int) -> np.ndarray:
        """The matrix to a derivative's own control points, between which it always stays."""
        return self._unit.derivative(derivative).c[: self.size - derivative]

    def phases(self, each: int) -> np.ndarray:
        """`each` evenly spaced phases in every piece, and the end."""
        pieces = np.linspace(self.breaks[:-1], self.breaks[1:], each, endpoint=False)
        return np.r_[pieces.T.ravel(), 1.0]

    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """Simpson's phases and weights."""
        widths, weights = np.diff(self.breaks) / 6, np.zeros(2 * len(self.breaks) - 1)
        weights[1::2] = 4 * widths
        weights[:-1:2] += widths
        weights[2::2] += widths
        return self.phases(2), weights

    def through(self, shape: np.ndarray) -> np.ndarray:
        """The control points (size, joints) nearest to values at `phases(2)`."""
        return np.linalg.lstsq(self.at(self.phases(2)), shape)[0]

    def along(self, corners: np.ndarray) -> np.ndarray:
        """The control points of a smooth step along the path through `corners` (count, joints)."""
        return self.through(on_path(corners, smooth_step(self.phases(2))))


@dataclass(frozen=True, eq=False)
class Curve:
    """Legs one after another, each with its control `points` (size, joints) and duration."""

    basis: SplineBasis
    points: Sequence[np.ndarray]
    durations: np.ndarray

    def on_leg(
        self, leg: int, phases: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Position, velocity, acceleration and jerk, each (phases, joints)."""
        spline = self.basis.spline(self.points[leg])
        q, v, a, jerk = (spline(phases, k) / self.durations[leg] ** k for k in range(4))
        return q, v, a, jerk

    def leg_cubics(self, leg: int) -> Cubics:
        q, v, _, _ = self.on_leg(leg, self.basis.breaks)
        q[[0, -1]] = self.points[leg][[0, -1]]  # Rounding alone keeps the ends from being exact.
        return Cubics.from_states(self.basis.breaks * self.durations[leg], q, v)

    def cubics(self) -> Cubics:
        return Cubics.joined([self.leg_cubics(leg) for leg in range(len(self.durations))])

    def lasting(self, duration: float) -> "Curve":
        """The same path, evenly slowed or hastened."""
        return replace(self, durations=self.durations * (duration / self.durations.sum()))

    def locate(self, time: np.ndarray) -> list[np.ndarray]:
        """Each leg's phases, for sorted times. A time between two legs goes to the earlier."""
        ends = np.cumsum(self.durations)
        parts = np.split(time, np.searchsorted(time, ends[:-1] + 1e-9))
        return [
            (1 - (end - part) / length).clip(0, 1)
            for part, end, length in zip(parts, ends, self.durations, strict=True)
        ]


def smooth_step(phases: np.ndarray) -> np.ndarray:
    """The quintic from 0 to 1, at rest at both ends."""
    return phases**3 * (10 - 15 * phases + 6 * phases**2)


def on_path(corners: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The points (shares, joints) at these shares of the length of the path through `corners`."""
    lengths = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    return np.column_stack([np.interp(shares * lengths[-1], lengths, own) for own in corners.T])


def quintic_time(moves: np.ndarray, bounds: Mapping[str, np.ndarray]) -> np.ndarray:
    """The seconds that a `smooth_step` needs for each of `moves` (..., joints), efforts aside."""
    speed, acceleration, jerk = (peak * np.abs(moves) for peak in _QUINTIC_PEAKS)
    needed = (
        speed / bounds["velocity"],
        np.sqrt(acceleration / bounds["acceleration"]),
        np.cbrt(jerk / bounds["jerk"]),
    )
    return np.max(needed, axis=0)
