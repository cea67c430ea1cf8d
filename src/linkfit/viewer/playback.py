"""A trajectory's posture at any moment, as `check` takes it to move between its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval

from linkfit.motion.written import Rows

_UNTIMED_SPEED = 1.0  # rad/s or m/s: the mean at which rows with no times are played.
_LEAST_TRAVEL = 1.0  # rad or m. Less would be over before it was seen.


@dataclass(frozen=True, eq=False)
class Playback:
    """A moment is a time in seconds; or where there are none, a row's number from 1."""

    rows: Rows

    @cached_property
    def moments(self) -> np.ndarray:
        """(rows,)."""
        return self.rows.time.values if self.rows.time else np.arange(1.0, len(self.rows) + 1)

    @property
    def first(self) -> float:
        return float(self.moments[0])

    @property
    def last(self) -> float:
        return float(self.moments[-1])

    @cached_property
    def pace(self) -> float:
        """How far the moment advances in a second."""
        if self.rows.time:
            return 1.0
        travel = np.abs(np.diff(self.rows.position.values, axis=0)).max(axis=1).sum()
        return float(_UNTIMED_SPEED * (self.last - self.first) / max(travel, _LEAST_TRAVEL))

    def at(self, moments: np.ndarray | float) -> np.ndarray:
        """(..., joints). Before the first row and after the last, the arm stands."""
        places = np.interp(np.ravel(moments), self.moments, np.arange(len(self.rows)))
        rows = places.astype(int)
        q = polyval((places - rows)[:, None], self.rows.terms(rows), tensor=False)
        return q.reshape(*np.shape(moments), -1)
