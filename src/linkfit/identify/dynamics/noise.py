"""A log's own noise, and whether what a model leaves of it is more than that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import signal

from linkfit.identify.dynamics.evidence import joint_rms
from linkfit.identify.dynamics.motion import Stretch
from linkfit.identify.engine import rms

_BAND = (1.5, 6.0)  # Of the cutoff: above the motion, and below most sensors' own filters.
_MOST_ROWS = 30_000  # Of a stretch. Its spectrum is known well enough by then.
#: The integrals of the filter's squared gain, and of that times frequency⁴, for a cutoff of one.
_PASSED, _PASSED_ACCELERATION = 0.898, 0.159
_ABOVE_NOISE = 1.5  # A ratio that chance, and the error of the estimate, do not reach.
_BINS, _FOLLOWS = 12, 0.15  # A quantity's bins must explain this share of the residuals' variance.
_NO_NOISE = 100  # Times the noise. No raw log is so much quieter than a fit is wrong.


def _density(
    parts: Sequence[Stretch], series: Callable[[Stretch], np.ndarray], cutoff: float, order: int
) -> np.ndarray:
    """(joints,): the power density just above the cutoff, from differences of an `order`.

    Medians over short segments leave out friction's edges, and lines such as gears make.
    """
    part = max(parts, key=lambda part: len(part.time))
    values, rate = np.diff(series(part)[:_MOST_ROWS], order, axis=0), part.rate
    length = min(max(int(2 * rate / cutoff), 16), len(values))
    f, power = signal.welch(values, rate, nperseg=length, axis=0, average="median")
    low, high = np.minimum(np.multiply(_BAND, cutoff), [0.25 * rate, 0.45 * rate])
    band = (low <= f) & (f <= high)
    return np.median(power[band] / (2 * np.sin(np.pi * f[band, None] / rate)) ** (2 * order), 0)


def effort_noise(parts: Sequence[Stretch], cutoff: float) -> np.ndarray:
    """(joints,): the RMS of the efforts' noise that passes the filter."""
    return np.sqrt(_density(parts, lambda part: part.effort, cutoff, 1) * _PASSED * cutoff)


def acceleration_noise(parts: Sequence[Stretch], cutoff: float) -> np.ndarray:
    """(joints,): the same for the accelerations that the positions give."""
    density = _density(parts, lambda part: part.q, cutoff, 3)
    return np.sqrt(density * _PASSED_ACCELERATION * (2 * np.pi) ** 4 * cutoff**5)


class Noise(NamedTuple):
    """Each (joints,), as it passes the filter."""

    effort: np.ndarray
    acceleration: np.ndarray


@dataclass(frozen=True, eq=False)
class Leftover:
    """A model's residuals beside the log's `noise` (joints,).

    `structure` says, for each joint that has more than noise left, what that follows.
    """

    noise: np.ndarray
    structure: dict[str, str]

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        noise: np.ndarray,
        residuals: np.ndarray,
        *,
        q: np.ndarray,
        v: np.ndarray,
    ) -> "Leftover":
        """For `residuals` (rows, joints) in order of time, at these positions and velocities."""
        structure, sizes = {}, joint_rms(residuals)
        for j in np.argsort(noise**2 - sizes**2):
            if sizes[j] > _ABOVE_NOISE * noise[j]:
                causes = {"its position": q[:, j], "its speed": v[:, j], "time": np.arange(len(q))}
                shares = {name: _explained(residuals[:, j], x) for name, x in causes.items()}
                cause = max(shares, key=shares.__getitem__)
                structure[names[j]] = cause if shares[cause] > _FOLLOWS else "no one quantity"
        return cls(noise, structure)

    def sentence(self, error: float, training_error: float, unit: str) -> str:
        """On a held-out `error`."""
        noise = rms(self.noise) + 1e-12
        ratio = f"{error / noise:.1f}" if error < 10 * noise else f"{error / noise:,.0f}"
        level = f"That is {ratio} times the log's own noise of {noise:.2g} {unit}"
        if training_error > _NO_NOISE * noise:
            level += ", which is so low that the log may have been smoothed"
        if not self.structure:
            return f"{level}, and what is left has no structure."
        joint, cause = next(iter(self.structure.items()))
        return f"{level}. What is left has structure: most at {joint}, where it follows {cause}."


def _explained(residuals: np.ndarray, quantity: np.ndarray) -> float:
    bins = np.array_split(residuals[np.argsort(quantity, kind="stable")], _BINS)
    return float(np.var([part.mean() for part in bins]) / (residuals.var() + 1e-300))
