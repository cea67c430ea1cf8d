"""Where an unmeasured force acts: there, a record's past stops predicting it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from linkfit.runs import block_means

_ORDER, _MOST_FITTED = 24, 20_000
_ROWS_A_CYCLE = 16  # Finer rows would predict each other whatever the force.
#: A force raises the errors to so many times their least before, and to this share of the swing.
#: It has ended when they are below the second multiple.
_RISE, _CALM, _FELT = 6.0, 2.5, 0.03
_EARLY = 2.5  # Cycles.
_FIRST_ROWS, _BLOW_ROWS = 2 * _ORDER + 8, 4
FIRST_JUDGED = 40 * _ORDER  # Rows, which tell whether there is a blow among those.
_BLOCK = 100  # Rows, whose power chance changes by a seventh.


def surprises(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """(rows,): each value less its linear prediction from those before. The first ones are zero.

    Unlike Burg's method in `engine.autoregression`, least squares takes `weights` for the rows, and
    is exact for a decay.
    """
    table = sliding_window_view(values - values.mean(), _ORDER + 1)
    table = np.c_[np.ones(len(table)), table]
    fitted = table if weights is None else table * weights[_ORDER:, None]
    fitted = fitted[:: 1 + len(table) // _MOST_FITTED]
    taps = np.linalg.lstsq(fitted[:, :-1], fitted[:, -1], 1e-9)[0]
    return np.pad(table[:, -1] - table[:, :-1] @ taps, (_ORDER, 0))


def burstiness(values: np.ndarray) -> float:
    """How many times more a spectrum's means scatter, since the force comes in bursts."""
    if len(values) < 10 * _BLOCK:
        return 1.0
    powers = ndimage.uniform_filter1d(surprises(values)[_ORDER:] ** 2, _BLOCK)
    return float(np.mean(powers**2) / (np.mean(powers) ** 2 + 1e-300))


def after_early_bounce(swing: np.ndarray, period: float) -> int:
    """The row after a second blow within the first cycles, which `undisturbed` cannot see; or 0.

    It is one brief surprise. Those of dry friction come again in each cycle.
    """
    early, cycles = int(_EARLY * period), int(2 * period) + _ORDER
    if len(swing) < max(2 * (early + cycles), 10 * _ORDER) or early < 2 * _ORDER:
        return 0
    errors = np.abs(surprises(swing[: max(6 * early, 40 * _ORDER)]))
    row = int(errors[:early].argmax())
    before, after = errors[_ORDER : max(row - _ORDER // 2, 0)], errors[row + _ORDER :][:cycles]
    usual = max(before.max(initial=0.0), after.max())
    is_blow = errors[row] > max(_CALM * usual, _FELT / 3 * np.abs(swing).max())
    return row + _ORDER // 2 if len(before) and is_blow else 0


def after_first_blows(swing: np.ndarray) -> int:
    """The row after a blow in the first rows, which have no past to predict them; or 0.

    So they are predicted from those that follow. A mode that dies fast is a surprise too, but one
    that grows from row to row.
    """
    if len(swing) < 10 * _ORDER:
        return 0
    backward, first = swing[:FIRST_JUDGED][::-1], _FIRST_ROWS
    weights = (np.arange(len(backward)) < len(backward) - first).astype(float)
    errors = np.abs(surprises(backward, weights))[::-1]
    later = np.maximum.accumulate(errors[::-1])[::-1]
    least = np.maximum(_CALM * later[_BLOW_ROWS:][:first], _FELT / 3 * np.abs(swing).max())
    return int(np.flatnonzero(errors[:first] > least).max(initial=-_BLOW_ROWS)) + _BLOW_ROWS


def undisturbed(swing: np.ndarray, period: float) -> list[slice]:
    """The parts of a decay between any further forces: a hammer's bounce, or a hand."""
    step = max(int(period / _ROWS_A_CYCLE), 1)
    values = block_means(swing, step)
    cycle = max(int(period / step), _ROWS_A_CYCLE // 2)
    if len(values) < 6 * _ORDER:
        return [slice(0, len(swing))]
    level = np.ones(len(values))
    for _ in range(3):  # Where a force acts, the rows must not teach the prediction.
        errors = np.abs(surprises(values, 1 / (level + 1e-4 * values.std() + 1e-300)))
        level = ndimage.maximum_filter1d(errors, 2 * cycle + 1)
    # Up to each row, over a cycle.
    past = ndimage.maximum_filter1d(errors, cycle, origin=(cycle - 1) // 2)
    felt, parts, start = _FELT * np.abs(values - np.median(values)).max(), [], 0
    first = _ORDER + cycle // 2
    while first < len(values):
        least = np.maximum(np.minimum.accumulate(past[first:]), np.median(past))
        forced = np.flatnonzero((past[first:] > _RISE * least) & (past[first:] > felt))
        if not len(forced):
            break
        row, calm = first + int(forced[0]), _CALM * least[forced[0]]
        begins = row - int(np.argmax(past[first : row + 1][::-1] < calm))
        parts.append(slice(start * step, max(begins - cycle // 2, start) * step))
        ended = np.flatnonzero(past[row:] < calm)
        if not len(ended):
            return parts
        # The prediction still has the force in its past, and the level has it for a cycle more.
        first = row + int(ended[0])
        start = max(first - cycle, row + 1)
    return [*parts, slice(start * step, len(swing))]
