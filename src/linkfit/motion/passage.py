"""Where a written trajectory takes the arm, between its rows as well as at them.

A place is a row's index, and the share of the way from there to the next row.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.motion.cubics import Cubics
from linkfit.motion.trajectory import LeastClearance
from linkfit.motion.written import Rows

if TYPE_CHECKING:
    from linkfit.collision.checker import Checker
    from linkfit.collision.space import FreeSpace

_STEP = 5e-3  # rad or m, between the postures at which distances are measured.
_MOST_POSTURES = 20_000  # Of those, for some thousands of rows.
_FARTHEST = 1e4  # rad or m. Beyond it, single precision proves nothing.
_HALVINGS = 30


class Departure(NamedTuple):
    """Where a `joint` leaves its range, whether at the `upper` end, and the `value` it reaches."""

    place: float
    joint: int
    upper: bool
    value: float


def first_departure(rows: Rows, lower: np.ndarray, upper: np.ndarray) -> Departure | None:
    """From the range `lower` to `upper`, both (joints,)."""
    for places, spans in rows.pieces():
        if not np.abs(spans).max() < _FARTHEST:
            raise LinkfitError(
                f"The motion goes beyond {_FARTHEST:,.0f} rad or m. Check the units of its "
                "positions, velocities and times."
            )
        outside = (_beyond(spans, lower, upper) > 0).any(axis=(0, 2))
        if not outside.any():
            continue
        span = int(outside.argmax())
        inside, out = 0.0, 1.0
        for _ in range(_HALVINGS):
            middle = (inside + out) / 2
            if (_beyond(_until(spans[span], middle), lower, upper) > 0).any():
                out = middle
            else:
                inside = middle
        beyond = _beyond(_until(spans[span], out), lower, upper)[:, 0]
        end, joint = divmod(int(beyond.argmax()), len(lower))
        value = _extremes(spans[span : span + 1])[end, 0, joint]
        place = places[span] + inside * (places[span + 1] - places[span])
        return Departure(float(place), joint, bool(end), float(value))
    return None


def _extremes(spans: np.ndarray) -> np.ndarray:
    return Cubics(np.arange(len(spans) + 1.0), spans).extremes()


def _beyond(spans: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """(2, count, joints): how far each span goes below the range, and above it."""
    least, most = _extremes(spans)
    return np.array([lower - least, most - upper])


def _until(span: np.ndarray, phase: float) -> np.ndarray:
    """(1, 4, joints): the start of a span, as one of its own."""
    return (span * phase ** np.arange(4)[:, None])[None]


@dataclass(frozen=True, eq=False)
class Passage:
    """The motion of `rows`, up to the place `end`."""

    rows: Rows
    end: float = np.inf

    def _pieces(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The places (count + 1,) at which spans meet, and the spans (count, 4, joints)."""
        for places, spans in self.rows.pieces():
            if places[-1] <= self.end:
                yield places, spans
            elif places[0] < self.end:
                last = int(np.searchsorted(places, self.end, side="right")) - 1
                phase = (self.end - places[last]) / (places[last + 1] - places[last])
                cut = _until(spans[last], phase)
                yield np.append(places[: last + 1], self.end), np.concatenate([spans[:last], cut])

    def first_contact(self, space: "FreeSpace") -> tuple[float, tuple[str, str]] | None:
        """The place and the two names; or None if the whole motion is proved to keep to `space`."""
        for places, spans in self._pieces():
            if found := space.first_contact(spans):
                start, end = places[found.span : found.span + 2]
                return float(start + found.phase * (end - start)), found.between
        return None

    def postures(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Places (count,) close together along the motion, and its postures (count, joints)."""
        for places, spans in self._pieces():
            lengths = np.cumsum(np.r_[0, np.abs(spans[:, 1:]).sum(axis=1).max(axis=1)])
            count = min(int(lengths[-1] / _STEP) + 2, _MOST_POSTURES)
            breaks = np.arange(len(places), dtype=float)
            along = np.interp(np.linspace(0, lengths[-1], count), lengths, breaks)
            along = np.union1d(along, breaks)
            yield np.interp(along, breaks, places), Cubics(breaks, spans).at(along)[0]

    def least_clearance(self, checker: "Checker") -> LeastClearance:
        """Among the `postures`. Its time is NaN if the rows have none."""
        found = []
        for places, q in self.postures():
            gaps = checker.clearance(q)
            k = int(gaps.distance.argmin())
            found.append((float(gaps.distance[k]), places[k], gaps.between[k]))
        distance, place, (one, other) = min(found, key=lambda least: least[0])
        time = self.rows.time_at(place)
        between = None if one is None else (one, other)
        return LeastClearance(distance, between, np.nan if time is None else time)
