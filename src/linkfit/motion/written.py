"""A trajectory as it was written down: its rows, and how far rounding may have moved them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from linkfit.motion.cubics import hermite_terms, subdivided

#: A coarser last digit is taken as exact, since people type 0.5 or 1.57 and mean just that. In a
#: table too long to be typed, that of a time or a rate may be ten times as coarse. In SI units.
_COARSEST_DIGIT, _TYPED_ROWS = 2e-3, 50
_FEW_VALUES = 4  # So few in each column may be round by choice, and show nothing of the digits.
_MOST_DIGITS = 13  # More cannot be told from the rounding of a double.
_ARITHMETIC = 8  # Units in the last place that a planner's own arithmetic leaves.
_LARGEST = 1e30  # A larger number would overflow single precision.
_ROWS_AT_ONCE = 4096
_ON_QUINTIC = 1e-6  # rad or m, within which cubics follow a quintic: far less than a contact's gap.
_MOST_CUBICS = 128  # For one quintic. That is enough for a hundred turns between two rows.


@dataclass(frozen=True, eq=False)
class Written:
    """`values` (rows, ...) in SI units, each of which is within its `error` of what was meant."""

    values: np.ndarray
    error: np.ndarray

    @classmethod
    def of(cls, numbers: np.ndarray, sizes: np.ndarray | float = 1.0) -> "Written":
        """From positions (rows, joints) as the file has them, in units of these `sizes`."""
        return cls(numbers * sizes, _rounding(numbers, _COARSEST_DIGIT / sizes) * sizes)

    @classmethod
    def of_rates(cls, numbers: np.ndarray, sizes: np.ndarray | float = 1.0) -> "Written":
        """Likewise from velocities or accelerations."""
        return cls(numbers * sizes, _rounding(numbers, _coarsest(len(numbers)) / sizes) * sizes)

    @classmethod
    def of_times(cls, seconds: np.ndarray) -> "Written":
        """Even steps are exact, however few their digits. The last step may be shorter."""
        error = np.full(len(seconds), np.spacing(np.abs(seconds).max()))
        steps = np.diff(seconds)[:-1]
        if len(steps) and np.ptp(steps) > _ARITHMETIC * error[0]:
            error = _rounding(seconds[:, None], _coarsest(len(seconds)))[:, 0]
        return cls(seconds, error)


def _coarsest(rows: int) -> float:
    return _COARSEST_DIGIT * (10 if rows > _TYPED_ROWS else 1)


def _rounding(numbers: np.ndarray, coarsest: np.ndarray | float) -> np.ndarray:
    """(rows, columns): half the last digit, whether decimals or significant digits were counted.

    One program wrote all columns, so the finest shows the digits: a joint that holds -0.2 beside
    one that moves by millionths is known to millionths. A column that never changes has no error.
    """
    moves = np.ptp(numbers, axis=0) > 0
    sizes = np.abs(numbers).clip(max=_LARGEST)
    error = np.tile(_ARITHMETIC * np.spacing(sizes.max(axis=0)), (len(numbers), 1))
    if all(len(np.unique(column)) <= _FEW_VALUES for column in numbers.T):
        return error
    sizes[sizes < 10.0**-_MOST_DIGITS] = 0.0  # What arithmetic leaves of a zero shows no digits.
    leading = 10.0 ** np.floor(np.log10(sizes.clip(min=10.0**-_MOST_DIGITS)))
    decimal = _last_digit(sizes[:, moves], np.ones(1))
    significant = leading * _last_digit(sizes[:, moves], leading[:, moves])
    digits = np.maximum(decimal, np.where(significant <= coarsest, significant, 0.0))
    error += np.where(moves & (decimal <= coarsest), digits / 2, 0.0)
    single = sizes.astype(np.float32)
    step = np.spacing(single.max(axis=0))
    is_single = (np.abs(single - sizes) <= digits).all(axis=0) & (step <= coarsest)
    return error + np.where(moves & is_single, step, 0.0)


def _last_digit(sizes: np.ndarray, first: np.ndarray) -> float:
    """The largest of 1, 0.1 and so on, times `first`, that all `sizes` are whole numbers of."""
    for count in range(_MOST_DIGITS):
        scaled = sizes / first * 10.0**count
        if (np.abs(scaled - np.rint(scaled)) <= _ARITHMETIC * np.spacing(scaled)).all():
            return 10.0**-count
    return 0.0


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

    @property
    def motion(self) -> Literal["straight", "cubic", "quintic"]:
        """What a controller makes of the rows: the lowest degree that has all that they state."""
        if not (self.time and self.velocity):
            return "straight"
        return "quintic" if self.acceleration else "cubic"

    def terms(self, rows: np.ndarray) -> np.ndarray:
        """(degree + 1, count, joints): the `motion` from these rows to the next.

        The terms are those of the powers of a phase from 0 to 1.
        """
        q = self.position.values
        after = np.minimum(rows + 1, len(q) - 1)
        rise = q[after] - q[rows]
        if not (self.time and self.velocity):
            return np.array([q[rows], rise])
        widths = (self.time.values[after] - self.time.values[rows])[:, None]
        v0, v1 = self.velocity.values[[rows, after]] * widths
        if not self.acceleration:
            return np.array(hermite_terms(q[rows], rise, v0, v1))
        a0, a1 = self.acceleration.values[[rows, after]] * widths**2 / 2
        c3 = 10 * rise - 6 * v0 - 4 * v1 - 3 * a0 + a1
        c4 = -15 * rise + 8 * v0 + 7 * v1 + 3 * a0 - 2 * a1
        c5 = 6 * rise - 3 * v0 - 3 * v1 - a0 + a1
        return np.array([q[rows], v0, a0, c3, c4, c5])

    def pieces(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The `motion` as cubic spans (count, 4, joints), after the places (count + 1,) they join.

        A place is a row's index, and the share of the way from there to the next.
        """
        count = max(len(self) - 1, 1)
        for first in range(0, count, _ROWS_AT_ONCE):
            rows = np.arange(first, min(first + _ROWS_AT_ONCE, count))
            terms = self.terms(rows)
            if self.motion == "quintic":
                places, spans = _as_cubics(terms)
                yield first + places, spans
                continue
            spans = np.pad(terms, ((0, 4 - len(terms)), (0, 0), (0, 0))).transpose(1, 0, 2)
            yield first + np.arange(len(rows) + 1.0), spans

    def time_at(self, place: float) -> float | None:
        """The time at a `place` among the rows: 2.5 is halfway from the third to the fourth."""
        if self.time is None:
            return None
        return float(np.interp(place, np.arange(len(self)), self.time.values))


def _as_cubics(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places and spans that follow the quintics with these `terms` (6, count, joints)."""
    # A cubic that shares a curve's ends and slopes strays by 1/384 of its fourth derivative.
    fourth = (24 * np.abs(terms[4]) + 120 * np.abs(terms[5])).max(axis=1)
    counts = np.ceil((fourth / (384 * _ON_QUINTIC)) ** 0.25).clip(1, _MOST_CUBICS)
    places = subdivided(np.arange(len(fourth) + 1.0), counts)
    rows = np.minimum(places.astype(int), len(fourth) - 1)
    phases, own = (places - rows)[:, None], terms[:, rows]
    q, slopes = (polyval(phases, polyder(own, order), tensor=False) for order in (0, 1))
    # Slopes are by the phase, so each span takes both of its own from one quintic.
    ends = places[1:, None] - rows[:-1, None]
    last = polyval(ends, polyder(own[:, :-1]), tensor=False)
    widths, rise = np.diff(places)[:, None], np.diff(q, axis=0)
    cubics = hermite_terms(q[:-1], rise, slopes[:-1] * widths, last * widths)
    return places, np.stack(cubics, axis=1)
