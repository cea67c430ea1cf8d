"""What a model leaves of a free decay, where that bears on the damping that it gives."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, signal

from linkfit.errors import warn

_QUIET, _FAINT = 1 / 3, (1 / 8, 1 / 20)  # Of the largest swing.
_MOST_FAINT = 0.3  # Of the decay rate. A faint swing also wanders with any breeze.
_KEPT = 0.5  # Of the largest swing.
ONLY_LARGE = (
    "The swing keeps over half of its size, so the damping is that of such swings. Only a longer "
    "free swing shows that of small ones."
)
_CHANCE = 3.0  # Standard errors.
_FEWEST_ROWS = 30
#: Of the largest swing, and of the mean square that is left: crests flatter by this are named.
_FLATTER, _SHOWN = 0.05, 0.1


def analytic(run: np.ndarray) -> np.ndarray:
    return signal.hilbert(run - run.mean(), fft.next_fast_len(2 * len(run)))[: len(run)]


def quiet_misfit(time: np.ndarray, run: np.ndarray, left: np.ndarray, rate: float = 0.0) -> float:
    """In 1/s: how far, beyond chance, the small swings' decay rate is from that of a model's `run`.

    The large swings decide a fit, so friction that suits them may be wrong for the rest. With
    the `rate` that a model which is not linear gives them, the faintest are judged apart too.
    """
    size, wave = np.abs(run - np.median(run)), analytic(run)

    def below(share: float, latest: int = len(run)) -> float:
        first = min(np.flatnonzero(size >= share * size.max())[-1], latest)
        return _misfit(time[first:], wave[first:], left[first:])

    faint = min(max(map(below, _FAINT)), _MOST_FAINT * rate) if rate else 0.0
    return max(below(_QUIET, len(run) // 2), faint)


def stays_large(runs: Sequence[np.ndarray]) -> bool:
    """Whether no decay gets to small swings. Any kind of friction could then be the whole."""
    return min(np.ptp(run[-len(run) // 8 :]) for run in runs) > _KEPT * max(map(np.ptp, runs))


def _misfit(time: np.ndarray, wave: np.ndarray, left: np.ndarray) -> float:
    if len(wave) < _FEWEST_ROWS:
        return 0.0
    columns = np.c_[wave, (time - time.mean()) * wave].view(float)
    inverse = np.linalg.pinv(columns.T @ columns, hermitian=True)
    mix = inverse @ (left @ columns)
    chance = _CHANCE**2 * inverse[2, 2] * np.var(left - columns @ mix)
    return float(np.sqrt(max(mix[2] ** 2 - chance, 0.0)))


def tell_flat_crests(name: str, run: np.ndarray, left: np.ndarray) -> None:
    """Friction can mimic what an overload takes from a swing, but not the overtones that it adds.

    `left` is the measurement less the model's `run`.
    """
    wave = analytic(run)
    overtone = (wave**3).real / 4  # Of the swing's cube.
    cubic = (overtone @ left) / (overtone @ overtone + 1e-300)
    share = -cubic * np.abs(wave.real).max() ** 2
    if share > _FLATTER and cubic * (overtone @ left) > _SHOWN * (left @ left):
        warn(
            f"{name}: its highest crests are flatter than the model's, as from an overloaded "
            "sensor. The damping may then be wrong, most of all at large swings. Check the "
            "sensor's range, or leave those swings out with `start=`."
        )
