"""What friction can make of a swing's size and phase, and what a touch adds to that.

Friction's loss follows the swing's size, with no leap. A joint that slips also softens, by as much
as its loss implies, so the phase tells how much it can have taken.
"""

from functools import cache
from itertools import combinations, product

import numpy as np
from scipy import optimize

_MOST_SIZES = 400  # That count.
_PLACES = 24, 10  # That are first tried for a touch's one end, and for each of two.
#: Of the largest size: where a joint slips, a damper's gap closes, and friction levels off.
_KNEES, _GAPS = np.geomspace(0.02, 0.95, 48), np.geomspace(0.05, 0.95, 24)
_LEVELS = np.geomspace(0.02, 0.8, 6)


class Losses:
    """Mixes of friction's losses, with any touch, that may explain a swing's `sizes` and `phases`.

    Each is the mean over so many as make a `window`. The largest size is 1, and the noise on
    each has this `variance`.
    """

    def __init__(
        self, sizes: np.ndarray, phases: np.ndarray, window: float, variance: float
    ) -> None:
        self._sizes, self._window = sizes, window
        self._rows = rows = slice(None, None, 1 + len(sizes) // _MOST_SIZES)
        size = sizes[:, None]
        losses, softening = _frictions(size)
        shrunk = np.c_[np.ones(len(sizes)), -_summed(losses)][rows]
        # A spring that is not linear turns the phase too, either way.
        springs = size * np.c_[np.ones(len(sizes)), _summed(size ** np.arange(4))]
        springs = np.linalg.qr(springs[rows])[0]
        turned = (size * np.c_[np.zeros(len(sizes)), -_summed(softening), phases])[rows]
        turned -= springs @ (springs.T @ turned)
        # A phase that wanders for other causes counts for little.
        wander = _left(turned[:, :-1] / _lengths(turned[:, :-1]), turned[:, -1])[0] / len(turned)
        trust = min(variance / (wander + 1e-300), 1.0)
        self._least = trust**2 * wander
        columns = np.r_[shrunk, trust * turned[:, :-1]]
        self._basis, self._friction = np.linalg.qr(columns / _lengths(columns))
        self._wanted = self._split(np.r_[sizes[rows], trust * turned[:, -1]])
        self._lost_from = cache(self._lost)

    def untouched(self) -> float:
        """The mean square that friction leaves."""
        inside, outside = self._wanted
        return self._mean(_left(self._friction, inside)[0] + outside @ outside)

    def touched(self, first: int, last: int) -> tuple[float, float]:
        """The mean square that is left with a touch between two sizes, and that one's rate.

        Friction that grows as the swing slows would blur where a touch comes, so it is left out.
        """
        lost = self._lost_from(last) - self._lost_from(first)
        size = np.linalg.norm(lost) + 1e-300
        inside, outside = self._split(lost / size)
        # The touch adds one direction to friction's basis.
        length, rest = np.linalg.norm(outside), self._wanted[1]
        shared = outside @ rest / (length + 1e-300)
        columns = np.zeros((len(inside) + 1, self._friction.shape[1] - len(_LEVELS) + 1))
        columns[:-1, :-1] = self._friction[:, : -len(_LEVELS)]
        columns[:, -1] = np.append(inside, length)
        left, mix = _left(columns, np.append(self._wanted[0], shared))
        return self._mean(left + rest @ rest - shared**2), mix[-1] / size

    def best_touch(self, chance: float) -> tuple[int, int]:
        """One of its ends lies beyond the sizes, unless two within them gain more than `chance`."""
        count = len(self._sizes)
        before, after = -int(self._window), count + int(self._window)
        fine, coarse = (range(count // (2 * n), count, count // n + 1) for n in _PLACES)
        one = self._refined([*product([before], fine), *product(fine, [after])], fine.step)
        two = self._refined([*combinations(coarse, 2)], coarse.step)
        return two if self.touched(*two)[0] < self.touched(*one)[0] - chance else one

    def _refined(self, trials: list[tuple[int, int]], step: int) -> tuple[int, int]:
        while step:
            best, step = min(trials, key=lambda ends: self.touched(*ends)[0]), step // 2
            firsts, lasts = (
                [k - step, k, k + step] if 0 <= k < len(self._sizes) else [k] for k in best
            )
            trials = list(product(firsts, lasts))
        return best

    def _lost(self, first: int) -> np.ndarray:
        """What a touch that stays from the `first` size on takes, as the window blurs it."""
        along = ((np.arange(len(self._sizes)) - first) / self._window + 0.5).clip(0, 1)
        lost = _summed(self._sizes * (along - np.sin(2 * np.pi * along) / (2 * np.pi)))[self._rows]
        return np.r_[lost, np.zeros(len(lost))]

    def _split(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Into its part in friction's basis, and the rest."""
        inside = column @ self._basis
        return inside, column - self._basis @ inside

    def _mean(self, squares: float) -> float:
        """For each size that counts, without what no account can explain of the phases."""
        return 2 * squares / len(self._basis) - self._least


def _frictions(size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each kind, (sizes, kinds): what it takes from the `size` (sizes, 1), and from the phase.

    They are describing functions. The last grow as the swing slows, as Stribeck's friction does.
    """
    slip = np.arccos(1 - 2 * (_KNEES / size).clip(max=1))
    gap = np.arccos((_GAPS / size).clip(max=1))
    losses = np.c_[
        size * np.sin(slip) ** 2,  # A spring in line with a slider.
        size * (gap - np.sin(2 * gap) / 2),
        size ** np.arange(4),
        np.tanh(size / _LEVELS),
        size - size**3,  # As an overloaded sensor shows it.
        1 / (1 + (size / _LEVELS) ** 2),
    ]
    softening = np.pi - slip + np.sin(2 * slip) / 2
    return losses, np.pad(softening, [(0, 0), (0, losses.shape[1] - len(_KNEES))])


def _summed(rates: np.ndarray) -> np.ndarray:
    return rates.cumsum(axis=0) - rates / 2


def _lengths(columns: np.ndarray) -> np.ndarray:
    return np.linalg.norm(columns, axis=0) + 1e-300


def _left(columns: np.ndarray, wanted: np.ndarray) -> tuple[float, np.ndarray]:
    """The sum of squares that the best mix with no negative share leaves, and that mix."""
    mix, left = optimize.nnls(columns, wanted, maxiter=10_000)
    return left**2, mix
