"""An analyser's exponential window, exp(-t/τ), which turns a response H(s) into H(s + 1/τ).

So each pole decays faster by 1/τ, and nothing in the lines tells that from damping.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.identify.modes import result
from linkfit.identify.modes.spectra import Spectrum
from linkfit.vibration.modes import KINDS, Kind, Modes

_LEAST_LEFT = 1e-3  # Of a pole's decay, so that it stays stable.
_SLACK, _SIGMAS = 0.05, 4  # A mode may decay so much slower than the window alone, by chance.
#: In lines' spacings, the decay rates of windows that end a record at 37% and at 0.1%.
_WEAKEST, _STRONGEST = 1.0, 7.0
_NO_WINDOW = 0.05  # One that ends at 95% is a number of milliseconds.
_MATTERS = 0.25  # Of a mode's decay.


def rate_of(time_constant: float) -> float:
    if not time_constant > 0:
        raise LinkfitError(
            "`exponential_window=` is the time in seconds in which the window falls to 37%, or "
            f"inf for no window, not {time_constant}."
        )
    return 1 / time_constant


def check_rate(rate: float, spectra: Sequence[Spectrum]) -> None:
    if rate < _NO_WINDOW * (spacing := _spacing(spectra)):
        raise LinkfitError(
            f"`exponential_window=` is {1 / rate:g} s, but the lines are those of a record of "
            f"{1 / spacing:.3g} s. Give it in seconds, or as in 400ms."
        )


def _spacing(spectra: Sequence[Spectrum]) -> float:
    return float(np.median(np.diff(spectra[0].frequencies)))


def as_modes(spectrum: Spectrum, kind: Kind, rate: float) -> Spectrum:
    """A windowed response as one of modes that differ from the true ones in their decay alone."""
    s = 2j * np.pi * spectrum.frequencies
    return replace(spectrum, output=spectrum.output * (s / (s + rate)) ** KINDS.index(kind))


def without_window(poles: np.ndarray, covariances: np.ndarray, rate: float) -> np.ndarray:
    """The structure's own poles. The first ones are the modes, and have `covariances`."""
    modes = poles[: len(covariances)]
    most = -modes.real + _SIGMAS * np.sqrt(covariances[:, 0, 0])
    if (slower := most < (1 - _SLACK) * rate).any():
        raise LinkfitError(
            f"The peaks at {result.listed((modes[slower].imag / (2 * np.pi)).tolist())} Hz die "
            "away more slowly than the window alone would make them. Check `exponential_window=`: "
            f"it is at least {-1 / modes.real.max():.3g} s."
        )
    return np.minimum(poles.real + rate, _LEAST_LEFT * poles.real) + 1j * poles.imag


def doubt(model: Modes, spectra: Sequence[Spectrum]) -> str:
    """A sentence if an unstated window could be much of some modes' damping, or ''."""
    if not model.count or any(one.interval for one in spectra):
        return ""
    decays = -model.poles[: model.count].real / _spacing(spectra)
    touched = min(decays.min(), _STRONGEST) > _MATTERS * decays
    if decays.min() < _WEAKEST or not touched.any():
        return ""
    return (
        " If the analyser applied an exponential window, that may be much of the damping at "
        f"{result.listed(result.rounded(model.frequencies[touched]))} Hz: give "
        "`exponential_window=`."
    )
