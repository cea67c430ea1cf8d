"""A turn in the first cycles of a swing: a shaker that stops, or a hand that starts to brake.

A free swing loses no more in any cycle than in the one before, so its size bends only one way. The
window over which a size is taken blurs a turn so early. So models of the swing go through the same
window: one that turns, and two close modes, whose beat bends the other way too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from linkfit.runs import block_means

_WINDOW = 2  # Cycles over which a size is taken.
_ROWS_A_CYCLE = 12
#: Cycles. A turn is sought up to the latest after the swing was last at the top of its size.
_EARLIEST, _LATEST, _AFTER, _TOP = 1.25, 14, 10, 0.95
_SURE, _LEAST_BULGE = 6.0, 0.004  # Standard deviations, and a share of the size.
_STEEPER = 3.0  # The loss in a cycle grows by at least this factor.
_BETTER = 0.5  # A turn leaves at most this share of what a beat does.
_DEAD = 2.0  # A swing that loses so much in a cycle was caught, and does not ring down.
_LEAST_FADE = 0.003  # In a cycle. A swing that lost less before its turn was being driven.


class Turn(NamedTuple):
    """A swing is free after this `row` if it `was_driven`, and otherwise only before it."""

    row: int
    was_driven: bool


@dataclass(frozen=True, eq=False)
class _Blurred:
    """A line's `phasors`, each the mean by a `window` over the rows at some of these `cycles`."""

    phasors: np.ndarray
    window: np.ndarray
    cycles: np.ndarray

    @classmethod
    def of(cls, swing: np.ndarray, period: float) -> "_Blurred":
        window, cycles = np.hanning(round(_WINDOW * period) + 1), np.arange(len(swing)) / period
        still = 2 * (swing - swing.mean()) * np.exp(-2j * np.pi * cycles)
        window /= window.sum()
        return cls(np.convolve(still, window, "valid"), window, cycles)

    def fitted(self, shapes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The best mix of these `shapes` over the cycles, and its real residuals."""
        columns = np.transpose([np.convolve(shape, self.window, "valid") for shape in shapes])
        mix = np.linalg.lstsq(columns, self.phasors)[0]
        return mix, (columns @ mix - self.phasors).view(float)

    def turning(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A parabola up to the cycle `x[0]`, and from there a decay with the pole `x[1:]`."""
        before, after = np.minimum(self.cycles - x[0], 0), np.maximum(self.cycles - x[0], 0)
        turning = np.exp(1j * x[2] * self.cycles)
        shapes = [np.exp(min(x[1], 0.0) * after), before, before**2]
        return self.fitted([turning * shape for shape in shapes])

    def beating(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.fitted([_wave(x[:2], self.cycles), _wave(x[2:], self.cycles)])

    def bulge(self) -> float:
        """The most that a size stands above the mean of two that are equally far from it."""
        s, gaps = np.abs(self.phasors), 2 ** np.arange(2, int(np.log2(len(self.phasors))))
        return max(np.max(s[k:-k] - (s[: -2 * k] + s[2 * k :]) / 2, initial=0.0) for k in gaps)

    def pole_after(self, cycle: float) -> list[float]:
        """The mean one, for each cycle, of the phasors whose windows are centred after it."""
        first = np.searchsorted(self.cycles, cycle - _WINDOW / 2)
        later = self.phasors[min(first, len(self.phasors) - 2) :]
        ratio = np.vdot(later[:-1], later[1:]) / (np.vdot(later[:-1], later[:-1]) + 1e-300)
        pole = np.log(ratio + 1e-300) / self.cycles[1]
        return [pole.real, pole.imag]


def _wave(pole: np.ndarray, cycles: np.ndarray) -> np.ndarray:
    return np.exp((min(pole[0], 0.0) + 1j * pole[1]) * cycles)


def early_turn(swing: np.ndarray, period: float, noise: float) -> Turn | None:
    """In a `swing` with about this `period` in rows, and this white `noise`."""
    top = int(np.flatnonzero(np.abs(swing) >= _TOP * np.abs(swing).max())[-1])
    first, step = max(top - int(_LATEST * period), 0), max(int(period / _ROWS_A_CYCLE), 1)
    swing = swing[first : top + int((_LATEST + _AFTER) * period)]
    if len(swing) < 3 * _WINDOW * period:
        return None
    line = _Blurred.of(block_means(swing, step), period / step)
    noise *= 2 * np.linalg.norm(line.window) / np.sqrt(step)
    if line.bulge() <= max(_SURE * noise, _LEAST_BULGE * np.abs(line.phasors).max()):
        return None
    latest = min((top - first) / period + _LATEST, line.cycles[-1] - _WINDOW)
    starts = [np.r_[at, line.pole_after(at + 1)] for at in np.arange(_EARLIEST, latest, 0.5)]
    left, x = _best(line.turning, [min(starts, key=lambda x: np.sum(line.turning(x)[1] ** 2))])
    cycle, loss, (size, slope, bend) = x[0], -x[1], line.turning(x)[0]
    fade = -((slope - bend * cycle) / size).real  # The mean over the cycles before.
    if not _EARLIEST < cycle < latest or loss < _STEEPER * max(fade, -(slope / size).real, 0):
        return None
    pole = line.pole_after(0.0)
    beats = [np.r_[pole, -0.3, pole[1] + apart] for apart in (-0.3, 0.0, 0.3)]
    if left > _BETTER * _best(line.beating, beats)[0]:
        return None
    was_free = fade > _LEAST_FADE and fade * cycle * abs(size) > _SURE * noise
    return Turn(first + int(cycle * period), not was_free and loss < _DEAD)


def _best(
    model: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], starts: list[np.ndarray]
) -> tuple[float, np.ndarray]:
    """The least sum of squares that a `model` leaves, and its arguments for that."""
    found = [optimize.least_squares(lambda x: model(x)[1], x, max_nfev=20) for x in starts]
    best = min(found, key=lambda one: one.cost)
    return 2 * best.cost, best.x
