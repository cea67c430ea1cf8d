"""A light touch on a decay: at one time, it changes from one steady rate of loss to another.

The loss to friction is a smooth function of the swing, which never grows as the swing shrinks.
"""

import numpy as np
from scipy import optimize

from linkfit.identify.envelope import CYCLES, as_a_beat, envelope_of

_CLEAR = 5.0  # Times its noise: the least size that is judged.
_CHANGING, _SIDE = 1.5, 1.5  # Cycles: for the touch to come or go, and the least on each side.
_FEWEST_FREE = 8  # Cycles.
_OTHER_RATE = 1.25  # A factor.
#: Other accounts do worse by so many standard errors, and by this multiple of the squares that two
#: rates leave beyond noise.
_SURE, _BETTER = 4.5, 10.0
_KNEES = np.geomspace(0.02, 0.8, 8)  # Of the largest size.


def untouched(swing: np.ndarray, noise: float) -> slice | None:
    """The rows before a touch comes or after it goes, or None if there is none."""
    if not (found := envelope_of(swing)):
        return None
    noise *= found.gain
    phasors = found.phasors[: np.argmin(np.r_[np.abs(found.phasors) > _CLEAR * noise, False])]
    sizes = np.abs(phasors)
    gap, side = round((CYCLES + _CHANGING) * found.cycle), round(_SIDE * found.cycle)
    ends = np.arange(side, len(sizes) - gap - side)
    if not len(ends):
        return None
    (before, early), (after, late) = _lines(sizes), _lines(sizes[::-1])
    rest = len(sizes) - ends - gap
    best = int(np.argmin(before[ends] + after[rest]))
    end, left = ends[best], before[ends[best]] + after[rest[best]]
    slower, faster = sorted([-early[end], late[rest[best]]])
    if not 0 < _OTHER_RATE * slower < faster:
        return None
    rows = np.r_[:end, end + gap : len(sizes)]
    # The windows overlap, so half of one counts as a row.
    least = left + CYCLES * found.cycle / 2 * (_SURE * noise) ** 2
    least += _BETTER * max(left - 2 * len(rows) * noise**2, 0.0)
    if np.sum(_missed_by_friction(sizes, rows) ** 2) < least:
        return None
    if np.sum((np.abs(as_a_beat(phasors)) - sizes)[rows] ** 2) < least:
        return None
    if slower == -early[end]:
        free = slice(0, int((end + CYCLES / 2 * found.cycle) * found.step))
    else:
        free = slice((end + gap) * found.step, len(swing))
    return free if free.stop - free.start > _FEWEST_FREE * found.cycle * found.step else None


def _lines(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each count of the first `sizes`: the squares that an exponential leaves, and its rate."""
    x, y = np.arange(len(sizes), dtype=float), np.log(sizes / sizes[0])
    terms = sizes**2 * np.array([x**0, x, y, x * x, x * y, y * y])
    n, sx, sy, xx, xy, yy = np.pad(terms.cumsum(axis=1), ((0, 0), (1, 0)))[:, 2:]
    xx, xy, yy = xx - sx * sx / n, xy - sx * sy / n, yy - sy * sy / n
    return np.pad(yy - xy**2 / xx, (2, 0)), np.pad(xy / xx, (2, 0))


def _missed_by_friction(sizes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """At these `rows`, by the best mix of losses that level off, or that set in as a slip does."""
    share = sizes[:, None] / sizes.max()
    losses = np.c_[share ** np.arange(4), np.tanh(share / _KNEES), (share - _KNEES).clip(0)]
    columns = np.c_[np.ones(len(sizes)), losses / 2 - losses.cumsum(axis=0)][rows]
    columns /= np.linalg.norm(columns, axis=0) + 1e-300
    mix = optimize.lsq_linear(columns, sizes[rows] / sizes.max(), (0, np.inf), "bvls").x
    return sizes.max() * columns @ mix - sizes[rows]
