"""Where in a record the free decays lie: after a pretrigger, a blow or a hold, and before the next.

Each such thing would be fitted as friction or stiffness.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import ndimage

from linkfit.identify.disturbances import (
    FIRST_JUDGED,
    after_early_bounce,
    after_first_blows,
    undisturbed,
)
from linkfit.identify.engine import noise_of
from linkfit.identify.envelope import braked_from, only_beats, released_at
from linkfit.identify.overload import less_any_bend
from linkfit.identify.touch import untouched
from linkfit.identify.turns import early_turn

_FEWEST_CYCLES = 2.5  # A record with fewer is a step's answer, all of which counts.
#: A blow raises the swing to so many times that of the cycles before, and to this share of the
#: most.
_JUMP, _CYCLES_BEFORE, _LOUD = 3.0, 3, 0.15
_STILL, _STILL_NOISES = (
    0.01,
    4.0,
)  # Of the swing, or of the noise: a change that is as good as none.
_TOO_LONG = 1.5  # Times as long as a free swing stays at a level.
#: A decay ends this many times smaller than it began, or that many if each block is less than the
#: last.
_FADE, _SLOW_FADE, _BLOCKS = 2.0, 1.05, 8
_FLAT_CREST, _SURELY_HELD = "its first crest, to be clear of any hold", 0.2  # Of a cycle.
_RISE = "its first rise, to be clear of any force"
_PRETRIGGER = 0.1  # Of a cycle. A sensor far from a released mass stays still nearly so long.
_FIRST_CREST = 0.3  # Of the largest.
_FEWEST_STEPS = 2.5  # Of a converter. It shows a smaller swing too small, and then as stuck.
_DISTURBED, _FEWEST_FREE = "a further force, such as a hammer's bounce", 4  # And cycles.
_DRIVEN = "a driven swing, as a shaker keeps up"
_LET_GO = "a further loss that ends there, as a hand's does"
_GROWN = 1.2  # From one cycle to a later one.
_CLIPPED_START = 0.75  # Of a decay. Rows that are missing later were lost, and not clipped.
_BOUNCING = 3  # Cycles after a blow.
_HELD = 0.55  # Of a cycle. A free swing is beyond half of its peak for a third.


@dataclass(frozen=True)
class Stretch:
    """The `rows` of one decay, and the `cause` for which those before it are left out, or ''.

    If it `is_cut`, a force ended it. If it `is_caught` too, that was a hand in its first cycles.
    """

    rows: slice
    cause: str = ""
    is_cut: bool = False
    is_caught: bool = False

    @property
    def is_sure(self) -> bool:
        return self.cause != _FLAT_CREST

    @property
    def adjoins_a_force(self) -> bool:
        return self.is_caught or self.cause == _DRIVEN


def liveliness(values: np.ndarray) -> float:
    """How far a signal's swing stands above its roughness. NaN was not measured."""
    spread = np.nanstd(values)
    return float(spread / (np.nanmean(np.abs(np.diff(values, 2))) + 1e-12 * spread + 1e-300))


def main_period(values: np.ndarray) -> float:
    """In rows: that of the line in the middle of the power."""
    power = np.abs(np.fft.rfft(values - values.mean())) ** 2
    power = (power - 3 * np.median(power)).clip(0)  # Noise would pull the middle up.
    return len(values) / max(int(np.searchsorted(power.cumsum(), power.sum() / 2)), 1)


def free_stretches(values: np.ndarray) -> list[Stretch]:
    """The decays in `values` (rows,), in which NaN was not measured."""
    known = np.isfinite(values)
    whole = [Stretch(slice(0, len(values)))]
    if known.sum() < 24:
        return whole
    values = np.interp(np.arange(len(values)), np.flatnonzero(known), values[known])
    swing = values - np.median(values[len(values) // 2 :])
    noise, period = noise_of(values), _period(swing)
    if not 3 < period < len(values) / _FEWEST_CYCLES:
        return whole
    blows = _blows(np.abs(swing), period, noise)
    if not blows or blows[0] > period and _is_lively(swing[: blows[0]], swing):
        blows.insert(0, 0)
    found = []
    for first, last in pairwise([*blows, len(values)]):
        own = swing[first:last]
        start, cause = _start(own, period, noise, is_struck=first > 0, known=known[first:last])
        clipped = np.flatnonzero(~known[first:last])
        if first and len(clipped) and clipped[-1] < start + _BOUNCING * period:
            start = max(start, int(clipped[-1] + period / 2))  # A bounce could hide among them.
        released = known[first:last].all() and released_at(own[start:])
        if released and not only_beats(own[start:], noise):
            start, cause = start + released, _DRIVEN
        stop = last if last == len(values) else last - int(period / 2)
        stop = min(stop, first + _resolved(own, period))
        if first + start < stop:
            decay = Stretch(slice(first + start, stop), cause)
            if known[decay.rows].all():
                decay = _after_any_turn(swing, period, noise, decay)
            parts = _free_parts(swing, known, period, decay)
            found += [
                part if part.is_cut else _unbraked(swing, known, noise, part) for part in parts
            ]
    # What follows the last decay may be handling, which is loud and does not fade.
    fading = [k for k, one in enumerate(found) if _fades(swing[one.rows])]
    if fading and fading[-1] < len(found) - 1:
        found = [*found[: fading[-1]], replace(found[fading[-1]], is_cut=True)]
    return found or whole


def _after_any_turn(swing: np.ndarray, period: float, noise: float, decay: Stretch) -> Stretch:
    """From where a shaker stops early, or up to where a hand starts. Half a cycle is spared."""
    turn = early_turn(swing[decay.rows], period, noise)
    if not turn or only_beats(swing[decay.rows], noise):
        return decay
    row, spare = decay.rows.start + turn.row, int(period / 2)
    if turn.was_driven:
        return Stretch(slice(row + spare, decay.rows.stop), _DRIVEN)
    return replace(decay, rows=slice(decay.rows.start, row - spare), is_cut=True, is_caught=True)


def _free_parts(
    swing: np.ndarray, known: np.ndarray, period: float, decay: Stretch
) -> list[Stretch]:
    """Of a decay's rows, those on which nothing acts, and which still swing.

    Clipped crests are surprises too, so a force is sought only after them.
    """
    first, stop, cause = decay.rows.start, decay.rows.stop, decay.cause
    loud = slice(first, first + int(_CLIPPED_START * (stop - first)))
    clipped = int(np.flatnonzero(~known[loud]).max(initial=0))
    if not clipped and (blow := after_early_bounce(swing[first:stop], period)):
        first, cause = first + blow, _DISTURBED
    elif not clipped and (blow := _after_blows(swing[first:stop])):
        first, cause = first + blow, "the blow, or its bounce"
    clear = first + clipped
    parts = [
        slice(clear + part.start if part.start else first, clear + part.stop)
        for part in undisturbed(swing[clear:stop], period)
    ]
    least = _LOUD * np.ptp(swing[first:stop])
    found = [
        replace(
            decay,
            rows=rows,
            cause=_DISTURBED if rows.start > first else cause,
            is_cut=decay.is_cut or rows.stop < stop,
        )
        for rows in parts
        if rows.stop - rows.start > _FEWEST_FREE * period and np.ptp(swing[rows]) > least
    ]
    if len(found) > 1 and not clipped and _is_driven(swing[found[0].rows], period):
        found = [replace(found[1], cause=_DRIVEN), *found[2:]]
    return found or [replace(decay, rows=slice(first, stop), cause=cause)]


def _after_blows(swing: np.ndarray) -> int:
    """The first crests of an overloaded sensor are surprises too, and show its bend best."""
    return after_first_blows(swing) and after_first_blows(less_any_bend(swing[:FIRST_JUDGED]))


def _is_driven(swing: np.ndarray, period: float) -> bool:
    """Whether a swing that some force ends had grown at any time, or had never faded.

    A free beat grows too, but its modes still show in what follows.
    """
    sizes = np.array([np.ptp(one) for one in np.array_split(swing, int(len(swing) / period))])
    return bool((sizes > _GROWN * np.minimum.accumulate(sizes)).any() or sizes[-1] > sizes[0])


def _unbraked(swing: np.ndarray, known: np.ndarray, noise: float, stretch: Stretch) -> Stretch:
    """Clipped crests hide what a swing loses, so only the rows after them tell."""
    start, stop = stretch.rows.start, stretch.rows.stop
    first = start + int(np.flatnonzero(~known[start : (start + stop) // 2]).max(initial=0))
    last = braked_from(swing[first:stop], noise)
    if last is not None and not only_beats(swing[first:stop], noise):
        return replace(stretch, rows=slice(start, first + last), is_cut=True)
    if not (free := untouched(swing[first:stop], noise)):
        return stretch
    if free.start:
        return replace(stretch, rows=slice(first + free.start, stop), cause=_LET_GO)
    return replace(stretch, rows=slice(start, first + free.stop), is_cut=True)


def dies_away(values: np.ndarray) -> bool:
    """Whether `values` are of free decays, and not of a motion that something keeps up."""
    stretches = free_stretches(values)
    parts = [values[one.rows] for one in stretches]
    if stretches[-1].is_caught:  # What the hand leaves may be too short to show that it fades.
        parts.append(values[stretches[-1].rows.start :])
    if stretches[0].cause == _LET_GO:  # Or too faint.
        parts.append(values[: stretches[0].rows.stop])
    return any(_fades(part) or _is_one_fading_line(part) for part in map(_unclipped, parts))


def _unclipped(values: np.ndarray) -> np.ndarray:
    """Without the rows that are NaN, and without a loud start in which they keep coming."""
    last = np.flatnonzero(np.isnan(values)).max(initial=-1)
    return values[last + 1 :] if last < _CLIPPED_START * len(values) else values[~np.isnan(values)]


def _fades(values: np.ndarray) -> bool:
    if len(values) < 2 * _BLOCKS:
        return False
    # The steps from row to row, since a drift would hide a fast swing's decay.
    lag = int(np.clip(main_period(values) / 4, 1, len(values) // (2 * _BLOCKS)))
    sizes = np.array([np.std(x) for x in np.array_split(values[lag:] - values[:-lag], _BLOCKS)])
    falls = (np.diff(sizes) < 0).all() and sizes[0] > _SLOW_FADE * sizes[-1]
    return bool(falls or (sizes[0] > _FADE * sizes[-2:].max() and sizes[:2].max() == sizes.max()))


def _is_one_fading_line(values: np.ndarray) -> bool:
    """A light swing may lose little in a record. No random force keeps one so sharp and steady."""
    if len(values) < 2 * _BLOCKS:
        return False
    power = np.abs(np.fft.rfft(values - values.mean())) ** 2
    line = int(power.argmax())
    if line < _FEWEST_FREE or power[line - 2 : line + 3].sum() < 0.6 * power.sum():
        return False
    sizes = np.array([np.std(part) for part in np.array_split(values, 4)])
    return bool((np.diff(sizes) < 0).all() and sizes[0] > 1.2 * sizes[-1])


def _resolved(swing: np.ndarray, period: float) -> int:
    """How many rows there are before a decay sinks into one step of a converter with no noise."""
    tail, step = swing[-int(period) - 1 :], np.diff(np.unique(swing)).min(initial=np.inf)
    clear = np.flatnonzero(np.abs(swing - np.median(tail)) > _FEWEST_STEPS * step)
    if np.mean(tail == np.median(tail)) < 0.7 or np.ptp(swing) > 1000 * step or not len(clear):
        return len(swing)
    return int(clear[-1]) + 1 if clear[-1] > 4 * period else len(swing)


def _period(swing: np.ndarray) -> float:
    """From where the signal turns to and fro, so that a long hold has no say."""
    loud = np.abs(swing) > 0.5 * np.abs(swing).max()
    first = int(loud.argmax())
    crossed = first + int((swing[first:] * swing[first] < 0).argmax())
    return main_period(swing[crossed:])


def _is_lively(before: np.ndarray, whole: np.ndarray) -> bool:
    return bool(np.std(before[: len(before) // 2 + 1]) > _LOUD * np.abs(whole).max() / 2)


def _blows(size: np.ndarray, period: float, noise: float) -> list[int]:
    """The rows at which the swing leaps, after a cycle or more."""
    cycle, before = int(np.ceil(period)), int(np.ceil(_CYCLES_BEFORE * period))
    past = ndimage.maximum_filter1d(size, before, origin=(before - 1) // 2, mode="constant")
    rows = np.arange(2 * cycle, len(size) - 2 * cycle)
    least = np.maximum(_JUMP * np.maximum(past, 3 * noise), _LOUD * size.max())
    leaps = rows[size[rows] > least[rows - cycle]]
    earliest = leaps[np.diff(leaps, prepend=-len(size)) > before] - cycle
    return [row + int((size[row:] > least[row]).argmax()) for row in earliest.tolist()]


def _start(
    swing: np.ndarray, period: float, noise: float, is_struck: bool, known: np.ndarray
) -> tuple[int, str]:
    """The first row of free motion, and what came before it."""
    peak = np.abs(swing).max()
    loud = int((np.abs(swing) > 0.6 * peak).argmax())
    own = swing * np.sign(swing[loud])
    back = loud + int((own[loud:] < 0.5 * own[loud : loud + int(period)].max()).argmax())
    crest = loud + int(own[loud : max(back, loud + 1)].argmax())
    band = max(_STILL * peak, _STILL_NOISES * noise)
    still = int((np.abs(swing - np.median(swing[:2])) > band).argmax())
    level = abs(swing[0]) / peak
    dwell = min(band / peak / np.sqrt(max(1 - level**2, 1e-9)), 2 * np.sqrt(2 * band / peak))
    waits = still - 1 > _TOO_LONG * dwell * period / (2 * np.pi) and known[:still].all()
    if back - loud > _HELD * period or (waits and level > 0.6):
        top = np.median(own[loud:back][own[loud:back] > 0.8 * own[crest]])
        held = np.flatnonzero(own[loud:back] >= top - 2 * band)
        cause = "a hold" if len(held) > _SURELY_HELD * period else _FLAT_CREST
        return loud + int(held[-1]) + 1, cause
    if not (is_struck or waits or loud > period):
        return 0, ""
    # A blow lasts as long after its peak as before, and a mass's answer to it peaks later still.
    # The first crest counts, since a fast mode may have died before a slow one has its own.
    first = int((np.abs(swing) > max(_FIRST_CREST * peak, 2 * band)).argmax())
    own = swing * np.sign(swing[first])
    fallen = np.maximum.accumulate(own[first:]) - own[first:] > max(0.1 * peak, 2 * band)
    crest = first + int(own[first : first + fallen.argmax() + 1].argmax())
    rise = crest - int(np.flatnonzero(np.r_[True, own[: crest + 1] < 0.2 * own[crest]])[-1])
    is_sudden = first - still < period and still > _PRETRIGGER * period
    cause = "a pretrigger and the blow" if is_struck or is_sudden else _RISE
    return crest + min(rise + 2, int(period / 4) + 1), cause
