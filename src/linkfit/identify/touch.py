"""A light touch on a decay: from one time to another, it loses more than its friction takes."""

import numpy as np
from scipy import signal

from linkfit.identify.beats import as_beats
from linkfit.identify.engine import noise_of
from linkfit.identify.envelope import CYCLES, envelope_of
from linkfit.identify.losses import Losses

_CLEAR = 5.0  # Times its noise: the least size that is judged.
_MOST_OFF = 0.4  # Lines. A swing that drifts further slips out of its window.
_FEWEST_FREE, _ENOUGH = 8, 60  # Cycles, and windows that show their own noise.
_FELT = 0.25  # Of the swing's mean loss without it.
#: Other accounts do worse by so many standard errors, and by this multiple of the squares that a
#: touch leaves beyond so many times the noise's, or so many of their scatters in a short record.
_SURE, _BETTER, _NOISY, _SCATTERS = 4.0, 10.0, 1.3, 3.0
#: Times the noise's squares. A swing that wanders more, as a liquid's does, can look like anything.
#: Other accounts must then leave so many times the squares that a touch does.
_WANDERS, _FAR_BETTER = 3.0, 30.0
_ROUGH = 5e-4  # Of the largest size: what the describing functions of friction may miss.
_FADED = 0.8  # Of the largest size. An overload keeps the loss low until then, too.


def untouched(swing: np.ndarray, noise: float) -> slice | None:
    """The longer run of rows before a touch comes or after it goes, or None if there is none."""
    if not (found := envelope_of(swing)):
        return None
    noise *= np.sqrt(2) * found.gain
    phasors = found.phasors[: np.argmin(np.r_[np.abs(found.phasors) > _CLEAR * noise, False])]
    if len(phasors) < _FEWEST_FREE * found.cycle:
        return None
    window = CYCLES * found.cycle
    if not (ends := _touch_in(phasors, window, noise)):
        return None
    # A size stands for the middle of its window, and half a window is spared.
    before, after = ends[0] * found.step, int((ends[1] + window) * found.step)
    comes_late = before + after > len(phasors) * found.step
    free = slice(0, before) if comes_late else slice(after, len(swing))
    return free if free.stop - free.start > _FEWEST_FREE * found.cycle * found.step else None


def _touch_in(phasors: np.ndarray, window: float, noise: float) -> tuple[int, int] | None:
    """Its first and last phasor, if no friction and no beat does nearly as well."""
    steps = phasors[1:] * phasors[:-1].conj()
    turns = np.angle(signal.convolve(np.r_[steps, 0], np.hanning(round(4 * window)), "same"))
    off = turns * window / (2 * np.pi) - CYCLES  # From the middle of the window's spectrum.
    if np.abs(off).max() > _MOST_OFF:
        return None
    sizes = np.abs(phasors) * (1 - off**2) / np.sinc(off)
    if len(apart := sizes[:: round(window)]) > _ENOUGH:  # A fast swing makes its rows seem noisy.
        noise = min(noise, _NOISY * noise_of(apart))
    largest, count = sizes.max(), len(sizes)
    sizes, variance = sizes / largest, (noise / largest) ** 2
    losses = Losses(sizes, np.unwrap(np.angle(phasors)), window, variance)
    # The windows overlap, so half of one counts as a row.
    chance, plain = window / 2 * _SURE**2 * variance / count, losses.untouched()
    chance += _ROUGH**2
    if plain < chance + variance / 2:
        return None
    first, last = losses.best_touch(chance)
    if first >= min(last, count) or (last >= count and sizes[max(first, 0)] > _FADED):
        return None
    left, rate = losses.touched(first, last)
    noisy = max(_NOISY, 1 + _SCATTERS * np.sqrt(window / count))
    least = left + chance + _BETTER * max(left - noisy * variance, 0.0)
    if left > _WANDERS * variance:
        least = max(least, _FAR_BETTER * left)
    usual = (-np.log(sizes[-1]) - rate * (min(last, count) - max(first, 0))) / count
    if plain < least or rate < _FELT * usual:
        return None
    missed = ((np.abs(one) - np.abs(phasors)) / largest for one in as_beats(phasors))
    return (first, last) if min(np.mean(one**2) for one in missed) > least else None
