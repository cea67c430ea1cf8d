"""What the user asks of a modal fit, and bending a search's poles to that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, get_args

import numpy as np
from scipy.optimize import linear_sum_assignment

from linkfit.errors import LinkfitError, unknown_name
from linkfit.identify.modes.poles import Poles
from linkfit.identify.modes.search import Search
from linkfit.identify.modes.spectra import Band

Shapes = Literal["auto", "real", "complex"]
FAINT = 0.02  # A real structure is linear, and the same from hit to hit, to a few percent.
MAX_MODES = 200  # The last solve's time grows as the square of their number.
NEAR = 0.1  # Of a frequency that the user names: a peak within this is the one that is meant.


@dataclass(frozen=True)
class Steering:
    """The keywords of `linkfit.fit_modes` that steer the search, and what the units tell it."""

    band: Band = (0.0, np.inf)
    shapes: Shapes = "auto"
    faint: float = FAINT
    count: int | None = None
    near: Sequence[float] = ()
    may_be_angles: bool = True

    def __post_init__(self) -> None:
        if self.shapes not in get_args(Shapes):
            raise unknown_name("kind of shape", self.shapes, get_args(Shapes), option="shapes")
        if not 0 <= self.faint < 0.1:
            raise LinkfitError(
                f"`faint=` is a share of the strongest peak, from 0 to below 0.1, not {self.faint}."
            )
        if len(self.band) != 2 or not 0 <= self.band[0] < self.band[1]:
            raise LinkfitError("`band=` takes two frequencies in Hz, the lower one first.")
        least = max(len(self.near), 1)
        if self.count is not None and not (
            isinstance(self.count, Integral) and least <= self.count <= MAX_MODES
        ):
            raise LinkfitError(
                f"`modes=` must be a whole number from {least} to {MAX_MODES}, not {self.count}."
            )

    def check_near(self, band: Band) -> None:
        for hertz in self.near:
            if not band[0] < hertz < band[1]:
                raise LinkfitError(
                    f"`near=` has {hertz:g} Hz, but the fit's band is {band[0]:.4g} to "
                    f"{band[1]:.4g} Hz."
                )

    @property
    def wanted(self) -> int | None:
        """How many modes are to be listed, if the user has said."""
        return self.count or len(self.near) or None

    def chosen(self, hertz: np.ndarray, merits: np.ndarray) -> np.ndarray:
        """A mask of the peaks that are `near`, and then of those with most merit, as `wanted`."""
        merits = merits.astype(float)
        named = matched(self.near, hertz, merits)
        merits[named[named >= 0]] = np.inf
        count = self.count or np.count_nonzero(named >= 0)
        return np.isin(np.arange(len(hertz)), np.argsort(-merits, kind="stable")[:count])


def matched(wanted: Sequence[float], hertz: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """For each frequency that is `wanted`, the index of a peak of its own, or -1.

    Of two that are about as near, that with far more merit is meant.
    """
    apart = np.abs(np.log(hertz / np.array(wanted)[:, None])) / NEAR
    costs = apart - 0.02 * np.log(merits.clip(1e-300) / merits.max(initial=1e-300))
    rows, columns = linear_sum_assignment(np.where(apart < 1, costs, 1e6))
    found = np.full(len(wanted), -1)
    found[rows] = np.where(apart[rows, columns] < 1, columns, -1)
    return found


def with_one_more(search: Search, poles: Poles, band: Band) -> tuple[Poles, float]:
    """With one more mode within `band` (Hz), and what that gains.

    It is at the best peak of the errors, or is the half of a mode that is split.
    """
    fit, peaks = search.refined(poles, 0), search.peaks
    gains, hertz = peaks.gains(fit), peaks.poles.imag / (2 * np.pi)
    allowed = (band[0] <= hertz) & (hertz <= band[1]) & (-peaks.poles.real < 0.1 * peaks.poles.imag)
    if not allowed.any():
        return poles, -np.inf
    one = peaks.placed(int(np.where(allowed, gains.sum(axis=0), -1).argmax()), gains, search.spread)
    starts = [poles + replace(one, listed=np.ones(1, bool))]
    inside = poles.listed & (band[0] <= poles.hertz) & (poles.hertz <= band[1])
    starts += [_split(poles, k) for k in np.flatnonzero(inside).tolist()]
    trial = min((search.refined(start, 12) for start in starts), key=lambda trial: trial.cost)
    return trial.poles, fit.cost - trial.cost


def _split(poles: Poles, k: int) -> Poles:
    both = poles[np.r_[np.arange(len(poles)), k]]
    both.values[[k, -1]] += np.array([-0.3j, 0.3j]) * poles.decay[k]
    return both
