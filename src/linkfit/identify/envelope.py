"""What the size of a swing shows: where a shaker lets go of it, or a hand starts to brake it.

Friction that grows with speed, or stays the same, takes less from each swing than from the one
before. A swing that suddenly loses more, and never regains it, was acted on.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, signal

from linkfit.identify.beats import are_only_beats, as_beats

CYCLES, _STEPS = 3, 4  # Over which a size is taken, and sizes in a cycle.
_FEWEST_BEFORE = 6  # Cycles.
_SPANS = (2, 4, 8, 16, 32)  # Cycles over which the loss after a place is taken.
#: The loss grows by this factor. What it adds is this share of the size, and so many scatters.
_STEEPER, _FELT, _SURE = 1.7, 0.2, 8.0
_FADED, _RIPPLE = 1.1, 0.03  # Before a hand: the least that a swing fades, and the most it rises.
#: Of the largest size. A swing is held if it stays at the top so many times longer than its fall
#: explains, and then regains less than this.
_TOP, _FALLEN, _HELD, _REGAINS = 0.97, 0.7, 12.0, 0.05
_NO_BEAT = 0.3  # Close modes miss a hand by this share of what it adds.
_EVEN = 1.15  # Before it, the loss is at most this many times its mean. A slow beat's grows more.


class Envelope(NamedTuple):
    """The `phasors` of a swing's lasting line, `step` rows apart, each over the rows that follow.

    So many make a `cycle`, and white noise passes into each with this `gain`.
    """

    phasors: np.ndarray
    step: int
    cycle: float
    gain: float


def envelope_of(swing: np.ndarray) -> Envelope | None:
    period = lasting_period(swing)
    if period < 3 or len(swing) < (_FEWEST_BEFORE + 2 * CYCLES) * period:
        return None
    window = np.hanning(int(CYCLES * period) + 2)[1:-1]
    wave = window * np.exp(2j * np.pi * np.arange(len(window)) / period)
    wave -= window * wave.sum() / window.sum()  # So that no offset passes.
    step = max(int(period / _STEPS), 1)
    phasors = signal.oaconvolve(swing, wave, "valid")[::step]
    return Envelope(phasors, step, period / step, float(np.linalg.norm(wave)) / 2)


def only_beats(swing: np.ndarray, noise: float) -> bool:
    """Whether free modes explain all that its lasting line does, so that nothing acts on it."""
    found = envelope_of(swing)
    return found is not None and are_only_beats(found.phasors, np.sqrt(2) * noise * found.gain)


def released_at(swing: np.ndarray) -> int:
    """The first row after a steady swing that then dies away, as when a shaker stops; or 0."""
    if not (found := envelope_of(swing)):
        return 0
    sizes = np.abs(found.phasors) / (np.abs(found.phasors).max() + 1e-300)
    last, fallen = (int(np.flatnonzero(sizes > level).max(initial=0)) for level in (_TOP, _FALLEN))
    steady = int(np.argmin(np.r_[sizes[last::-1] > _TOP, False]))
    # A free swing would have lost as much in this many.
    usual = (fallen - last) * np.log(_TOP) / np.log(_FALLEN / _TOP)
    is_held = steady > max(_HELD * usual, CYCLES * found.cycle) and fallen < len(sizes) - 1
    if not is_held or _regained(sizes[last:])[-1] > _REGAINS:
        return 0
    return int((last + CYCLES * found.cycle) * found.step)


def _regained(sizes: np.ndarray) -> np.ndarray:
    """Up to each, the most that they have risen."""
    return np.maximum.accumulate(sizes - np.minimum.accumulate(sizes))


def braked_from(swing: np.ndarray, noise: float) -> int | None:
    """The last row of a decay on which nothing acts yet, or None if nothing does."""
    if not (found := envelope_of(swing)):
        return None
    before, spans = round(_FEWEST_BEFORE * found.cycle), (round(n * found.cycle) for n in _SPANS)
    kinks = (_kink(found.phasors, span, before, noise * found.gain) for span in spans)
    return min((place * found.step for place in kinks if place is not None), default=None)


def lasting_period(swing: np.ndarray) -> float:
    """In rows: that of the highest line in all but the first tenth, or 0 for too few rows.

    It is sought in the steps from row to row, which have little drift.
    """
    lowest = 4 * (_FEWEST_BEFORE + CYCLES)
    if len(swing) < lowest:
        return 0.0
    steps = np.diff(swing[len(swing) // 10 :])
    length = fft.next_fast_len(4 * len(steps), real=True)
    sizes = np.abs(fft.rfft(steps * signal.windows.tukey(len(steps), 0.1), length))
    lines = np.arange(lowest, len(sizes))
    return length / lines[(sizes[lowest:] / lines).argmax()]


def _kink(phasors: np.ndarray, span: int, least_before: int, noise: float) -> int | None:
    """The place from which the `phasors` shrink faster, over the next `span` of them."""
    sizes, back = np.abs(phasors), max(2 * span, least_before)
    places = np.arange(back, len(sizes) - span)
    if not len(places):
        return None
    here, later = sizes[places], sizes[places + span]
    before = np.maximum(sizes[places - back] - here, 0) / back
    added = here - later - before * span
    highest_after = np.maximum.accumulate(sizes[::-1])[::-1][places + span]
    likely = here - later > _STEEPER * before * span
    likely &= added > np.maximum(_FELT * here, _SURE * noise)
    likely &= before < _EVEN * (sizes[0] - here) / places
    # A force that ends, such as a shaker's, makes a kink too. Until then the swing did not fade.
    regained = _regained(sizes)[places]
    likely &= (sizes[0] > _FADED * here) & (regained < _RIPPLE * sizes[0] + _SURE * noise)
    likely &= highest_after < later + added / 4
    if not likely.any():
        return None
    place, most = int(places[likely][added[likely].argmax()]), added[likely].max()
    past = sizes[place - back : place + 1]
    along = np.arange(len(past))
    if most <= _SURE * np.std(past - np.polyval(np.polyfit(along, past, 2), along)):
        return None
    around = slice(place - span, place + 2 * span)
    missed = min(np.abs(phasors - one)[around].max() for one in as_beats(phasors))
    return place if missed > _NO_BEAT * most else None
