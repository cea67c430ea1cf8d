"""A light touch on a decay: from one time to another, it loses more than its friction takes.

The loss to friction is a smooth function of the swing, which never grows as the swing shrinks.
"""

from itertools import combinations, product

import numpy as np
from scipy import optimize, signal

from linkfit.identify.engine import noise_of
from linkfit.identify.envelope import CYCLES, as_beats, envelope_of

_CLEAR = 5.0  # Times its noise: the least size that is judged.
_MOST_OFF = 0.4  # Lines. A swing that drifts further slips out of its window.
#: A joint that slips also lowers the frequency, by over this share of the loss that it adds.
#: Friction must then leave so many times the squares that a touch does.
_SLIP, _NO_SLIP = 0.3, 5.0
_FEWEST_FREE, _ENOUGH = 8, 60  # Cycles, and windows that show their own noise.
_PLACES, _MOST_SIZES = 16, 400  # That are first tried for each end of a touch, and that count.
_FELT = 0.25  # Of the swing's mean loss without it.
#: Other accounts do worse by so many standard errors, and by this multiple of the squares that a
#: touch leaves beyond so many times the noise's.
_SURE, _BETTER, _NOISY = 4.0, 10.0, 1.3
_MOST_LEFT = 3.0  # Times the noise's squares. A swing that wanders more can look like anything.
_FADED = 0.8  # Of the largest size. An overload keeps the loss low until then, too.
_KNEES = np.geomspace(0.02, 0.8, 8)  # Of the largest size.


class _Losses:
    """Mixes of friction's losses, with any touch, that may explain the `sizes` of a swing.

    Each size is the mean over so many as make a `window`.
    """

    def __init__(self, sizes: np.ndarray, window: float) -> None:
        self.sizes, self._window = sizes / sizes.max(), window
        self._rows = slice(None, None, 1 + len(sizes) // _MOST_SIZES)
        share = self.sizes[:, None]
        # Those that level off, and those that set in as a slip does.
        slips = (share - _KNEES).clip(0)
        losses = np.c_[share ** np.arange(4), np.tanh(share / _KNEES), slips]
        losses = np.c_[losses, share - share**3]  # As an overloaded sensor shows it.
        self._friction = np.c_[np.ones(len(sizes)), losses / 2 - losses.cumsum(axis=0)][self._rows]

    def fitted(self, first: int, last: int) -> tuple[float, float]:
        """The mean square that is left with a touch between two sizes, and that one's rate."""
        along = np.arange(len(self.sizes))
        begun, ended = (((along - k) / self._window + 0.5).clip(0, 1) for k in (first, last))
        begun, ended = (x - np.sin(2 * np.pi * x) / (2 * np.pi) for x in (begun, ended))
        loss = self.sizes * (begun - ended)
        columns = np.c_[self._friction, (loss / 2 - loss.cumsum())[self._rows]]
        scales = np.linalg.norm(columns, axis=0) + 1e-300
        mix, left = optimize.nnls(columns / scales, self.sizes[self._rows], maxiter=10_000)
        return left**2 / len(columns), mix[-1] / scales[-1]

    def best_touch(self, chance: float) -> tuple[int, int]:
        """One of its ends lies beyond the sizes, unless two within them gain more than `chance`."""
        count, step = len(self.sizes), len(self.sizes) // _PLACES + 1
        before, after = -int(self._window), count + int(self._window)
        places = range(step // 2, count, step)
        one = self._refined([*product([before], places), *product(places, [after])], step)
        two = self._refined([*combinations(places, 2)], step)
        return two if self.fitted(*two)[0] < self.fitted(*one)[0] - chance else one

    def _refined(self, trials: list[tuple[int, int]], step: int) -> tuple[int, int]:
        while step:
            best, step = min(trials, key=lambda ends: self.fitted(*ends)[0]), step // 2
            firsts, lasts = (
                [k - step, k, k + step] if 0 <= k < len(self.sizes) else [k] for k in best
            )
            trials = list(product(firsts, lasts))
        return best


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
    losses, variance, count = _Losses(sizes, window), (noise / sizes.max()) ** 2, len(sizes)
    # The windows overlap, so half of one counts as a row.
    chance, plain = window / 2 * _SURE**2 * variance / count, losses.fitted(0, 0)[0]
    if plain < chance + variance / 2:
        return None
    first, last = losses.best_touch(chance)
    if first >= last or (last >= count and losses.sizes[max(first, 0)] > _FADED):
        return None
    left, rate = losses.fitted(first, last)
    least = left + chance + _BETTER * max(left - _NOISY * variance, 0.0)
    if 0 < last < count:
        touched = np.median(turns[max(first, 0) : last])
        if np.median(turns[last : 2 * last]) - touched > _SLIP * rate:
            least = max(least, _NO_SLIP * left)
    usual = (-np.log(losses.sizes[-1]) - rate * (min(last, count) - max(first, 0))) / count
    if plain < least or rate < _FELT * usual or left > _MOST_LEFT * variance:
        return None
    missed = ((np.abs(one) - np.abs(phasors)) / sizes.max() for one in as_beats(phasors))
    return (first, last) if min(np.mean(one**2) for one in missed) > least else None
