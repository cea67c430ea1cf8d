"""A trajectory as it was written down: its rows, and how far rounding may have moved them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linkfit.motion.cubics import Cubics

#: A coarser last digit is taken as exact, since people type 0.5 or 1.57 and mean just that. In a
#: table too long to be typed, it may be ten times as coarse. In radians, metres or seconds.
_COARSEST_DIGIT, _TYPED_ROWS = 2e-3, 50
_MOST_DIGITS = 13  # More cannot be told from the rounding of a double.
_ARITHMETIC = 8  # Units in the last place that a planner's own arithmetic leaves.
_LARGEST = 1e30  # A larger number would overflow single precision.
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Written:
    """`values` (rows, ...) in SI units, each of which is within its `error` of what was meant."""

    values: np.ndarray
    error: np.ndarray

    @classmethod
    def of(cls, numbers: np.ndarray, sizes: np.ndarray | float = 1.0) -> "Written":
        """From `numbers` (rows, joints) as the file has them, in units of these `sizes`."""
        sizes = np.broadcast_to(sizes, numbers.shape[1:])
        errors = [_rounding(*column) for column in zip(numbers.T, sizes, strict=True)]
        return cls(numbers * sizes, np.column_stack(errors))

    @classmethod
    def of_times(cls, seconds: np.ndarray) -> "Written":
        """Even steps are exact, however few their digits. The last step may be shorter."""
        error = np.full(len(seconds), np.spacing(np.abs(seconds).max()))
        steps = np.diff(seconds)[:-1]
        if len(steps) and np.ptp(steps) > _ARITHMETIC * error[0]:
            error = _rounding(seconds, 1.0)
        return cls(seconds, error)


def _rounding(numbers: np.ndarray, size: float) -> np.ndarray:
    """(rows,) in SI: half the last digit, whether decimals or significant digits were counted."""
    sizes = np.abs(numbers).clip(max=_LARGEST)
    error = np.full(len(numbers), _ARITHMETIC * np.spacing(sizes.max()))
    coarsest = _COARSEST_DIGIT * (10 if len(numbers) > _TYPED_ROWS else 1) / size
    leading = 10.0 ** np.floor(np.log10(sizes.clip(min=10.0**-_MOST_DIGITS)))
    decimal, significant = _last_digit(sizes, np.ones(1)), _last_digit(sizes, leading)
    digits = np.maximum(decimal, np.where(significant <= coarsest, significant, 0.0))
    if decimal <= coarsest:
        error += digits / 2
    single = sizes.astype(np.float32)
    if (np.abs(single - sizes) <= digits).all() and np.spacing(single.max()) <= coarsest:
        error += np.spacing(single.max())
    return error * size


def _last_digit(sizes: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The largest tenths, hundredths and so on of `first` that all `sizes` are whole numbers of."""
    for count in range(_MOST_DIGITS):
        scaled = sizes / first * 10.0**count
        if (np.abs(scaled - np.rint(scaled)) <= _ARITHMETIC * np.spacing(scaled)).all():
            return first / 10.0**count
    return np.zeros(1)


@dataclass(frozen=True, eq=False)
class Rows:
    """`time` (rows,) rises. The others are (rows, joints). `lines` are the rows' in a text file."""

    position: Written
    time: Written | None = None
    velocity: Written | None = None
    acceleration: Written | None = None
    lines: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.position.values)

    def pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        """The motion from row to row: spans (count, 4, joints), with the row at which they start.

        They are straight, or else the cubics that have the rows' velocities.
        """
        for first in range(0, max(len(self) - 1, 1), _ROWS_AT_ONCE):
            some = slice(first, first + _ROWS_AT_ONCE + 1)
            q = self.position.values[some]
            if self.time and self.velocity:
                time, v = self.time.values[some], self.velocity.values[some]
                yield first, Cubics.from_states(time, q, v).spans
                continue
            spans = np.zeros((max(len(q) - 1, 1), 4, q.shape[1]))
            spans[:, 0] = q[: len(spans)]
            spans[:, 1] = q[-len(spans) :] - spans[:, 0]
            yield first, spans

    def time_at(self, place: float) -> float | None:
        """The time at a `place` among the rows: 2.5 is halfway from the third to the fourth."""
        if self.time is None:
            return None
        return float(np.interp(place, np.arange(len(self)), self.time.values))
