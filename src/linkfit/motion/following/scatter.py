"""How much a path's rows scatter about a smooth curve, by rounding or noise.

Shares are of the tolerance, as `Coordinates.apart` gives them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d, median_filter

from linkfit.motion.following.coordinates import Coordinates, ToolCoordinates, lengths
from linkfit.motion.written import Written
from linkfit.network.backends.simd.loops import inner

#: The shares by which a curve may miss a row: if the rows are exact; if a few are rough; and if
#: they are all noisy. Four decimals of a quaternion are off by more than the usual tolerance.
EXACT, ROUGH, NOISY = 0.05, 0.8, 2.0
_STENCIL = 7  # Rows, of which the middle one's miss of the others shows their scatter.
_NEIGHBOURS = 61  # Rows that share a scatter. Rounding may show only at a few of them.
_FEWEST_NOISY = 30  # Among fewer, a few corners could pass for noise.
_ROUGHEST = 0.7  # A share. A larger miss, or typical miss, is the path's own shape.
_OF_LARGEST = 2.0  # Times the largest miss: a step of the last digit shows as a third of itself.
_OF_TYPICAL = 4.0  # Times the median miss, which noise passes once in ten thousand rows.
_OF_ROUNDING = 1.3  # Times the most that the last digit hides: the curve is a little off too.
_APART = 20.0  # Tolerances between rows whose rounding errors are surely independent.
_SHAPE = 10.0  # What shows this much less among close rows is a weave or corners, and no noise.
_HARMLESS = 2.0  # Times `EXACT`. So small a miss is taken for noise without that test.
_WHITE = 5.0  # Noise is missed by a line not much more than by a quintic, and a curve far more.


@dataclass(frozen=True, eq=False)
class Scatter:
    """For each row: the share by which a curve may miss it, and the largest noise as a length."""

    slack: np.ndarray
    length: np.ndarray


def scatter_of(space: Coordinates, points: np.ndarray) -> Scatter:
    """For `points` (rows, size) of which no two neighbours are equal."""
    count = len(points)
    if count < 2 * _STENCIL:
        return Scatter(np.full(count, EXACT), np.zeros(count))
    misses = _misses(space, points, _STENCIL)
    largest, length = maximum_filter1d(np.where(misses[0] < _ROUGHEST, misses, 0), _NEIGHBOURS)
    slack = np.clip(_OF_LARGEST * largest, EXACT, ROUGH)

    if count >= _FEWEST_NOISY and isinstance(space, ToolCoordinates):
        # A shallow slope of rounded positions is a stair, whose flats look exact.
        rounding = lengths(Written.of(points[:, :3]).error).max()
        if rounding < space.tolerance[0]:
            slack = np.maximum(slack, _OF_ROUNDING * rounding / space.tolerance[0])
            length = np.maximum(length, rounding)

    # Close rows are rounded alike, so their scatter shows in full only among a few of them.
    rows = spaced(points, np.full(count, _APART * space.tolerance[0]))
    if len(rows) >= _FEWEST_NOISY:
        few = np.vstack([_misses(space, points[rows], _STENCIL), _misses(space, points[rows], 3)])
        # SciPy's filter is far quicker in one dimension.
        medians = np.array([median_filter(own, min(_NEIGHBOURS, len(rows))) for own in few])
        typical, by_line = medians[[0, 2]]
        is_noise = (typical < _ROUGHEST) & (by_line < _WHITE * np.maximum(typical, EXACT))
        close = median_filter(misses[0], min(_NEIGHBOURS, count))[rows]
        is_noise &= typical < np.maximum(_SHAPE * close, EXACT * _HARMLESS)
        noise = _OF_TYPICAL * maximum_filter1d(medians[:2] * is_noise, _NEIGHBOURS)
        share, its_length = (np.interp(np.arange(count), rows, own) for own in noise)
        slack = np.maximum(slack, np.minimum(share, NOISY))
        length = np.maximum(length, its_length / _OF_LARGEST)
    return Scatter(slack, length)


def _misses(space: Coordinates, points: np.ndarray, size: int) -> np.ndarray:
    """(2, rows), as shares and as lengths: the noise that would put each row off its neighbours."""
    found, weights = differences(points, size)
    misses, middles = found / lengths(weights)[:, None], points[size // 2 : -(size // 2)]
    both = [space.apart(middles, middles + misses), lengths(misses)]
    return np.pad(both, ((0, 0), (size // 2, size // 2)), "reflect")


def chords(points: np.ndarray) -> np.ndarray:
    """(rows,): the way from the first point to each, along straight lines."""
    return np.r_[0, np.cumsum(lengths(np.diff(points, axis=0)))]


def difference_weights(nodes: np.ndarray) -> np.ndarray:
    """(count, size): those that give the highest divided difference of values at the `nodes`."""
    products = np.ones_like(nodes)
    for k in range(nodes.shape[1]):
        gaps = nodes - nodes[:, [k]]
        gaps[:, k] = 1
        products *= gaps
    return 1 / products


def differences(points: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The highest divided difference over the `chords` of each `size` points, and its weights."""
    weights = difference_weights(sliding_window_view(chords(points), size))
    runs = sliding_window_view(points, size, axis=0)
    return np.einsum("kij,kj->ki", runs - runs[:, :, :1], weights), weights


def spaced(points: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The indices of both ends, and of each row that is its `spacing` from the last one."""
    chosen = np.zeros(len(points), bool)
    _choose_spaced(np.ascontiguousarray(points), spacing, chosen)
    return np.flatnonzero(chosen)


@inner
def _choose_spaced(points: np.ndarray, spacing: np.ndarray, chosen: np.ndarray) -> None:
    last = 0
    for row in range(1, len(points)):
        squares = 0.0
        for j in range(points.shape[1]):
            squares += (points[row, j] - points[last, j]) ** 2
        if squares >= spacing[row] ** 2:
            chosen[row], last = True, row
    chosen[last] = False
    chosen[0] = chosen[len(points) - 1] = True
