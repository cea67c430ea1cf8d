"""From measurements to modes, with error bars and a held-out test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from linkfit.errors import LinkfitError, unknown_name
from linkfit.identify.engine import Uncertainty, held_out_rows
from linkfit.identify.modes.noise import Noise, even_weights, measure_noise, pole_uncertainty
from linkfit.identify.modes.projection import Lines, Problem, Solution, errors, refine
from linkfit.identify.modes.search import MAX_POLES, drop_faint, find_poles, peaked
from linkfit.identify.modes.spectra import Spectrum, averaged, record_spectrum, response_spectrum
from linkfit.identify.signals import Signals
from linkfit.parameter import Parameter
from linkfit.vibration.modes import KINDS, FrequencyResponse, Kind, Modes

Shapes = Literal["auto", "real", "complex"]
MAX_LINES = 2_000_000
FAINT = 0.02
_WORST_ERROR = 0.7  # The model must explain half of the power on lines that it has not seen.


@dataclass(frozen=True, eq=False)
class ModesFit:
    """A model, and how well it does. `failure` says why it is not to be used, or is empty.

    Errors are RMS, as a share of the measurement's. `training_error` is the model's on all lines.
    `held_out_error` is on a quarter of the lines, of the same modes fitted again without them.
    `left_out` holds the frequencies of faint peaks, in Hz.
    `measured` and `fitted` hold each measurement as a frequency response.
    """

    model: Modes
    training_error: float
    held_out_error: float
    failure: str
    left_out: tuple[float, ...]
    measured: tuple[FrequencyResponse, ...]
    fitted: tuple[FrequencyResponse, ...]


def fit_modes(
    measurements: Sequence[FrequencyResponse | Signals],
    kind: Kind = "accelerance",
    *,
    band: tuple[float, float] | None = None,
    shapes: Shapes = "auto",
    faint: float = FAINT,
    input: str = "force",
) -> ModesFit:
    """Find the modes in frequency responses, or in records of force and response.

    Each measurement's `name` is its output's; those of one name are repeats. `band` is in Hz.
    Peaks below the share `faint` of the strongest are left out, unless they stand well clear of
    their surroundings. Zero keeps all that are not noise.
    """
    if kind not in KINDS:
        raise unknown_name("kind of response", kind, KINDS)
    if shapes not in ("auto", "real", "complex"):
        raise unknown_name("kind of shape", shapes, ("auto", "real", "complex"))
    if not 0 <= faint < 0.1:
        raise LinkfitError(
            f"faint is a share of the strongest peak, from 0 to below 0.1, not {faint}."
        )
    problem = Problem(_spectra(measurements, band or (0.0, np.inf)), KINDS.index(kind))
    solution, noise, left_out = drop_faint(problem, *find_poles(problem), faint)
    solution, weights = _final(problem, solution, noise)
    are_modes = peaked(problem, solution.poles)
    if shapes != "complex" and are_modes.any():
        real = refine(problem, solution.poles, are_modes, weights)
        if shapes == "real" or _as_good(problem, real, noise):
            solution = real
    spread = pole_uncertainty(solution, weights, measure_noise(problem, solution))
    order = np.lexsort([np.abs(solution.poles), ~are_modes])
    count = int(are_modes.sum())
    model = Modes(
        solution.poles[order],
        solution.residues[:, order],
        solution.residual_terms,
        count,
        problem.band,
        kind,
        input,
        tuple(problem.outputs),
        _parameters(solution.poles, order[:count], spread),
    )
    training = _relative_error(problem, solution)
    held_out = _held_out_error(problem, solution, weights)
    measured, fitted = (
        tuple(
            FrequencyResponse(s.frequencies, averaged(s, output - transient), s.name, kind)
            for s, output, transient in zip(problem.spectra, side, solution.transients, strict=True)
        )
        for side in ([s.output for s in problem.spectra], solution.fitted)
    )
    failure = _failure(model, training, held_out)
    return ModesFit(model, training, held_out, failure, tuple(left_out), measured, fitted)


def _spectra(
    measurements: Sequence[FrequencyResponse | Signals], band: tuple[float, float]
) -> list[Spectrum]:
    if len(band) != 2 or not 0 <= band[0] < band[1]:
        raise LinkfitError("The band must be LOW,HIGH in Hz, with LOW below HIGH.")
    spectra = [
        record_spectrum(m, band) if isinstance(m, Signals) else response_spectrum(m, band)
        for m in measurements
    ]
    if not spectra:
        raise LinkfitError("There is nothing to fit. Give at least one response.")
    if (lines := sum(len(spectrum.output) for spectrum in spectra)) > MAX_LINES:
        raise LinkfitError(
            f"The responses have {lines:,} frequency lines in all, and the limit is {MAX_LINES:,}. "
            "Narrow the band with --band, or give fewer responses."
        )
    return spectra


def _final(problem: Problem, solution: Solution, noise: Noise) -> tuple[Solution, Lines]:
    """The last fit and its weights. Each pole that makes a peak in it is a mode."""
    poles, spread = solution.poles, pole_uncertainty(solution, noise.weights, noise)
    known = [p.determined for p in _parameters(poles, np.arange(len(poles)), spread)[::2]]
    are_modes = np.array(known, bool) & peaked(problem, poles)
    while True:
        kept = are_modes | ~peaked(problem, poles)
        solution, weights = _polished(problem, poles[kept], noise)
        poles, are_modes = solution.poles, are_modes[kept]
        # A pole that stood for the background may have strayed on to a peak.
        if not (peaked(problem, poles) & ~are_modes).any():
            return solution, weights


def _polished(problem: Problem, poles: np.ndarray, noise: Noise) -> tuple[Solution, Lines]:
    """A fit with the noise's own weights, unless they give up much at the peaks."""
    flat, real = even_weights(problem, noise), np.zeros(len(poles), bool)
    sharp, even = (refine(problem, poles, real, weights) for weights in (noise.weights, flat))
    if _relative_error(problem, sharp) < 1.25 * _relative_error(problem, even):
        return sharp, noise.weights
    return even, flat


def _as_good(problem: Problem, real: Solution, noise: Noise) -> bool:
    """Whether real shapes fit as well as the complex ones that left `noise`, but for chance."""
    costs = []
    for marks in (real.real, np.zeros_like(real.real)):
        misses = errors(problem, refine(problem, real.poles, marks, noise.weights))
        costs.append(
            sum(np.sum(np.abs(e * w) ** 2) for e, w in zip(misses, noise.weights, strict=True))
        )
    chance = special.chdtri(real.real.sum() * len(problem.outputs), 1e-3)
    return bool(costs[0] - costs[1] < chance * noise.correlation)


def _parameters(poles: np.ndarray, modes: np.ndarray, spread: Uncertainty) -> tuple[Parameter, ...]:
    found = []
    for number, k in enumerate(modes, 1):
        size = abs(poles[k])
        ratio, sine = -poles[k].real / size, poles[k].imag / size
        by_decay, by_turning = np.eye(2 * len(poles))[[k, len(poles) + k]]
        along = (ratio * by_decay + sine * by_turning) / (2 * np.pi)
        across = sine * (sine * by_decay - ratio * by_turning) / size
        found.append(spread.parameter(f"frequency {number}", size / (2 * np.pi), "Hz", along))
        found.append(spread.parameter(f"damping {number}", ratio, "", across))
    return tuple(found)


def _relative_error(problem: Problem, solution: Solution, masks: Lines = ()) -> float:
    masks = masks or [np.ones(len(spectrum.output), bool) for spectrum in problem.spectra]
    parts = zip(problem.spectra, errors(problem, solution), solution.transients, masks, strict=True)
    powers = [
        (np.sum(np.abs(error[mask]) ** 2), np.sum(np.abs((s.output - transient)[mask]) ** 2))
        for s, error, transient, mask in parts
    ]
    missed, whole = np.sum(powers, axis=0)
    return float(np.sqrt(missed / whole))


def _held_out_error(problem: Problem, solution: Solution, weights: Lines) -> float:
    # Longer stretches than single lines would hide whole peaks.
    masks = [held_out_rows(len(weight), len(weight)) for weight in weights]
    kept = [weight * ~mask for weight, mask in zip(weights, masks, strict=True)]
    return _relative_error(problem, refine(problem, solution.poles, solution.real, kept), masks)


def _failure(model: Modes, training: float, held_out: float) -> str:
    if not model.count:
        return "no mode stands out from the noise. Check the columns and the band."
    if len(model.poles) >= MAX_POLES:
        return f"there may be more than {MAX_POLES} modes. Fit one --band at a time."
    if not max(training, held_out) < _WORST_ERROR:
        return (
            "the modes explain less than half of the response. Check the columns and the phase's "
            "sign and unit, or leave out noisy lines with --band."
        )
    return ""
