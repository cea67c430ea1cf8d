"""What loggers and instruments write in place of a measurement: markers, rails and copies."""

import numpy as np

from linkfit.errors import warn
from linkfit.files.table import Table
from linkfit.robot.plausible import OVERLOAD
from linkfit.runs import runs_of

# With either sign, and far from a column's true values.
_MARKERS = (999, 999.25, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999)
_LARGEST_INTEGERS = (2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1)
_ROUND_MARKERS = 10.0 ** np.arange(6, 13)  # Among zeros, one of these is an ideal impulse.
# A smooth peak has at most two equal samples. Three may meet by chance, but not in a row.
_FEWEST_IN_A_RUN, _FEWEST_APART = 3, 5
_NEXT_LEVELS = 4  # Below a rounded peak, these hold about as many samples as the peak does.
_MANY_LEVELS = 20  # Enough for two of them to be neighbours on the converter's scale.
_FLOAT_ROUNDING = 1e-6  # Of the gaps between levels. Less parts two spellings of one level.
# From a standstill, a signal's second stride is at least twice its first, and from a corner less.
_CORNER = 1.8
_LEAST_LOSS = 0.005  # Of the range. An encoder's counts flatten less, even when resampled.
#: Standard deviations of the noise that a flat top spans, and such spans that it must have lost.
_NOISE_BAND, _ABOVE_BAND = 7.0, 3.0
_MID_SLOPE = 8  # Levels that a signal passes in one step, where it is plainly on the move.
_MOSTLY_HELD = 0.25  # Of the rows. With more copies, a slow sensor is read at the logger's rate.


def are_markers(values: np.ndarray) -> np.ndarray:
    """A mask of the numbers in `values` (rows, ...) that stand for a lost sample or an overload."""
    sizes = np.where(np.isfinite(values), np.abs(values), 0)
    overloaded, is_round = sizes >= OVERLOAD, np.isin(sizes, _ROUND_MARKERS)
    marked = is_round | np.isin(sizes, _MARKERS + _LARGEST_INTEGERS)
    if marked.any():
        largest = np.where(marked | overloaded, 0, sizes).max(axis=0)
        marked &= (sizes > 2 * largest) & (~is_round | (largest > 0))
    return marked | overloaded


def without_markers(table: Table, values: np.ndarray, where: str) -> np.ndarray:
    """`values` (rows, ...) with NaN for each marker, and a note that says `where` they are."""
    if not (marked := are_markers(values)).any():
        return values
    warn(f"{table.path}: {values[marked][0].real:g} in {where} is taken to mark a lost sample.")
    return np.where(marked, np.nan, values)


def at_rail(values: np.ndarray, noisy: bool = False) -> np.ndarray:
    """(rows,) a mask of the samples at which a signal is cut off flat, at its top or its bottom.

    Such a level has far more samples than those next to it, and the signal runs into it and out of
    it in mid-motion. That is not so for steps, square waves, rounded peaks or a state of rest.
    If it may be `noisy`, as when a sensor saturates before its amplifier, the level is a band.
    """
    found = np.zeros(len(values), bool)
    known = np.isfinite(values)
    for signal in (values[known], -values[known]):
        if _has_top_rail(signal) or _has_cut_spikes(signal):
            found[known] |= signal == signal.max()
        elif noisy:
            found[known] |= _at_noisy_top(signal)
    return found


def _around_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row before each run of a mask, and the row after it."""
    first, after = runs_of(mask).T
    return first - 1, after


def _at_noisy_top(signal: np.ndarray) -> np.ndarray:
    """A mask of a flat top with noise on it, which two crests or more run into at full speed."""
    nowhere = np.zeros(len(signal), bool)
    if len(signal) < _MANY_LEVELS:
        return nowhere
    # Second differences of white noise have six times its variance, and those of a crest more.
    bends = np.abs(np.diff(signal, 2))[signal[1:-1] >= np.sort(signal)[-_MANY_LEVELS]]
    band = _NOISE_BAND * min(np.median(bends), np.median(np.abs(np.diff(signal, 2)))) / 1.65
    is_top = signal > signal.max() - band
    before, after = _around_runs(is_top)
    stride = ((after - before) // 4).clip(1)
    inside = (before >= 2 * stride) & (after + 2 * stride < len(signal))
    inside &= after - before > _FEWEST_IN_A_RUN
    before, after, stride = before[inside], after[inside], stride[inside]
    # A parabola with the slopes at a run's ends would have risen by so much.
    slope = np.minimum(
        signal[before] - signal[before - stride], signal[after] - signal[after + stride]
    )
    lost = slope / stride * (after - before - 1) / 4
    cut = lost > max(_ABOVE_BAND * band, 4 * _LEAST_LOSS * np.ptp(signal))
    if cut.sum() < 2 or not cut[0]:
        return nowhere
    return is_top


def _has_cut_spikes(signal: np.ndarray) -> bool:
    """Whether many crests, each too brief to show a flat top, end on just one level."""
    levels, counts = np.unique(signal, return_counts=True)
    if len(levels) < 2 * _MANY_LEVELS or levels[-1] == 0:
        return False
    crests = np.count_nonzero(np.diff((signal == levels[-1]).astype(int)) > 0)
    usual = counts[-_MANY_LEVELS:-1].max()
    # Other crests come close below it, as they do not below a train of equal pulses.
    is_crowded = levels[-1] - levels[-1 - _NEXT_LEVELS] < 0.1 * np.ptp(levels)
    return bool(crests >= _FEWEST_APART * usual and counts[-1] < 3 * crests and is_crowded)


def _has_top_rail(signal: np.ndarray) -> bool:
    top = signal.max(initial=-np.inf)
    is_top = signal == top
    if top == 0 or is_top.sum() < _FEWEST_IN_A_RUN:  # Zero is where pulses start from.
        return False
    before, after = _around_runs(is_top)
    lengths = after - before - 1
    stride = np.clip(lengths // 4, 1, 3)
    inside = (before >= 2 * stride) & (after + 2 * stride < len(signal))
    before, after, lengths, stride = (one[inside] for one in (before, after, lengths, stride))
    if lengths.max(initial=0) < _FEWEST_IN_A_RUN and lengths.sum() < _FEWEST_APART:
        return False

    levels, counts = np.unique(signal, return_counts=True)
    usual = counts[:-1][2 * levels[:-1] >= top + levels[0]][-_NEXT_LEVELS:].max(initial=0)
    # A periodic signal repeats its peak, but also each level below it.
    if not usual or counts[-1] <= (usual if len(lengths) == 1 else 2 * usual):
        return False
    gaps = np.diff(levels[-_MANY_LEVELS:])
    resolution = gaps[gaps > _FLOAT_ROUNDING * gaps.max()].min()
    if len(levels) < _MANY_LEVELS and len(lengths) == 1:  # A pulse with no noise shows none.
        resolution = 0.0
    # How far a parabola has fallen a stride beyond the run, if rounding alone made its top flat.
    half = np.maximum(lengths - 1, 1) / 2
    rounded_fall = resolution * ((half + 1 + stride) / half) ** 2
    cut, slope = np.ones(len(lengths), bool), np.full(len(lengths), np.inf)
    for edge, outward in ((before, -stride), (after, stride)):
        near, middle, far = (signal[edge + k * outward] for k in range(3))
        cut &= (near > middle) & (top - middle > 2 * rounded_fall)
        cut &= (stride == 1) | (middle - far < _CORNER * (near - middle))
        slope = np.minimum(slope, (near - middle) / stride)
    lost = (slope * lengths / 4).max()  # The height of a parabola with these slopes at its ends.
    return bool(2 * lengths[cut].sum() > lengths.sum() and lost > _LEAST_LOSS * np.ptp(signal))


def doubled_rows(output: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """The rows that repeat the row before in every channel, if chance cannot explain them.

    By chance, a moving `output` (rows,) would step to a neighbouring level more often than stay.
    """
    steps = np.diff(np.unique(output, return_inverse=True)[1])
    before, own, after = steps[:-2], steps[1:-1], steps[2:]
    moving = (before * after > 0) & (np.minimum(abs(before), abs(after)) >= _MID_SLOPE)
    copied = np.all([np.diff(values) == 0 for values in (output, *others)], axis=0)
    near_misses = np.count_nonzero(moving & (own != 0) & (abs(own) <= 2))
    is_proved = np.count_nonzero(moving & copied[1:-1]) > _FEWEST_APART + near_misses
    if not is_proved or copied.mean() > _MOSTLY_HELD:
        return np.empty(0, int)
    return np.flatnonzero(copied) + 1
