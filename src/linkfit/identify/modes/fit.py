"""From responses to a measured force to linear modes, with error bars and a held-out test."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage, special

from linkfit.errors import some, warn
from linkfit.identify.modes import result, window
from linkfit.identify.modes.linear import LinearModes, linear_modes
from linkfit.identify.modes.lines import lines_of
from linkfit.identify.modes.poles import PoleFit
from linkfit.identify.modes.references import Pair, mass_normalised, split_root
from linkfit.identify.modes.result import ModesFit
from linkfit.identify.modes.scatter import circling
from linkfit.identify.modes.search import overlaps
from linkfit.identify.modes.spectra import Measurement, Spectrum, spectra_of
from linkfit.identify.modes.steering import MAX_MODES, Steering
from linkfit.vibration.modes import KINDS, FrequencyResponse, Kind, Modes

_ONE_WAY = 0.4  # Of a response's turning. Noise turns as much each way, and a delay turns little.
_RAGGED = 0.2  # A hammer's power changes by far less from line to line, and noise's by far more.
_DROWNED = 0.1  # Of the highest peak. Lines with more noise, and no signal, are no test of a model.


def fit_responses(
    measurements: Sequence[Measurement],
    like: Modes,
    steering: Steering,
    *,
    pairs: dict[str, Pair],
    may_shift: bool,
    window_rate: float | None,
    advance: Callable[[float], None],
) -> tuple[ModesFit, LinearModes]:
    """A model `like` this one, which has the names and units and no modes.

    `pairs` has the points of those outputs whose points are known. `window_rate` (1/s) is that
    of an exponential window on frequency responses, if it is known.
    """
    names, kind = like.outputs, like.kind
    order = np.argsort([names.index(one.name) for one in measurements], kind="stable")
    spectra = _causal(spectra_of([measurements[k] for k in order], steering.band), kind)
    if window_rate:
        window.check_rate(window_rate, spectra)
        spectra = [window.as_modes(one, kind, window_rate) for one in spectra]
    owner = np.array([names.index(one.name) for one in spectra])
    found = linear_modes(lines_of(spectra, owner, KINDS.index(kind)), steering, may_shift, advance)
    ends = [pairs.get(name, ("", "")) for name in names]
    like = replace(like, band=_band(spectra))
    as_measured = linear_model(found.fit, found.covariances, like, ends)
    model = as_measured
    if window_rate:
        model = linear_model(found.fit, found.covariances, like, ends, window_rate)
    model = with_normalised_shapes(model, ends)
    unseen, held = found.held_out
    training, held_out = _error(found.fit, found.fit), _error(unseen, found.fit, held)
    failure = None
    if model.count > MAX_MODES:
        failure = f"There are more than {MAX_MODES} modes. Fit one `band=` at a time."
    elif not max(training, held_out) < result.WORST_ERROR:
        failure = (
            "The modes explain less than half of the response. Check the columns and the phase's "
            "unit, or leave out noisy lines with `band=`."
        )
    share = f"{100 * held_out:.3g}% of the response's RMS"
    success = f"On held-out lines, {result.modes_miss(model.count)} {share}."
    if skewed := _skewed(model, found.skewed):
        success += (
            f" The peaks at {result.listed(skewed)} Hz are skewed, as when damping or stiffness "
            "changes with amplitude. Each is given as one mode."
        )
    if window_rate is None:
        success += window.doubt(model, spectra)
    fit = ModesFit(
        **result.judged(model, failure, success, found.not_modes),
        training_error=training,
        held_out_error=held_out,
        excitation="force",
        curves=partial(
            map, partial(_responses, spectra, found.fit, as_measured, pairs), np.argsort(order)
        ),
    )
    return fit, found


def _causal(spectra: list[Spectrum], kind: Kind) -> list[Spectrum]:
    """With the phase turned round in the frequency responses that have the other convention."""
    turns = np.zeros((len(spectra), 2))
    for turn, one in zip(turns, spectra, strict=True):
        if not one.interval:
            turn[:] = circling(
                one.frequencies, one.output * one.frequencies ** (1 - KINDS.index(kind))
            )
    shares = turns[:, 0] / (turns[:, 1] + 1e-300)
    # One that does not show its own way has the others'.
    reverse = np.where(np.abs(shares) > 2 * _ONE_WAY, shares > 0, shares.mean() > _ONE_WAY)
    if not reverse.any():
        return spectra
    which = "" if reverse.all() else f" of {some(np.array([s.name for s in spectra])[reverse])}"
    warn(f"The phase{which} rises through each resonance, so its sign was reversed.")
    pairs = zip(spectra, reverse, strict=True)
    return [replace(one, output=one.output.conj()) if flip else one for one, flip in pairs]


def _band(spectra: Sequence[Spectrum]) -> tuple[float, float]:
    ends = np.array([one.frequencies[[0, -1]] for one in spectra])
    return float(ends.min()), float(ends.max())


def _rescaled(fit: PoleFit, band: tuple[float, float]) -> np.ndarray:
    """The residual terms as a model has them: of its own kind, and by its own band's top."""
    top, powers = 2 * np.pi * band[1], np.arange(-2, 3)
    return (
        fit.linear.residual_terms * top**fit.lines.order * (band[1] / fit.lines.band[1]) ** powers
    )


def linear_model(
    fit: PoleFit,
    covariances: np.ndarray,
    like: Modes,
    pairs: Sequence[Pair] = (),
    window_rate: float = 0.0,
) -> Modes:
    """The modes in order of frequency, a repeated root once for each, and then the other poles."""
    poles = fit.poles
    is_lone = ~(overlaps(poles, 1.0) & poles.listed).any(axis=1)
    chance = special.chdtri(2 * len(like.outputs), 1e-6)
    index, columns = list[int](), list[np.ndarray]()
    for k in np.lexsort([poles.hertz, ~poles.listed]):
        parts = [own := fit.linear.residues[:, k]]
        if poles.listed[k] and is_lone[k] and pairs and all(point for point, _ in pairs):
            doubt = np.linalg.norm(own) * np.sqrt(chance / fit.evidence[k])
            parts = split_root(own, pairs, doubt)
        index, columns = index + [k] * len(parts), columns + parts
    residues = np.reshape(columns, (len(index), len(like.outputs))).T
    count, values = int(poles.listed[index].sum()), poles.values[index]
    if window_rate:
        values = window.without_window(values, covariances[index[:count]], window_rate)
    return replace(
        like,
        poles=values,
        residues=residues,
        residual_terms=_rescaled(fit, like.band),
        count=count,
        parameters=result.pole_parameters(values[:count], covariances[index[:count]]),
        shifts=poles.shifts[:, index] if poles.shifts.any() else None,
    )


def with_normalised_shapes(model: Modes, pairs: Sequence[Pair]) -> Modes:
    poles, residues = model.poles[: model.count], model.residues[:, : model.count]
    if not model.count or not (scaled := mass_normalised(poles, residues, pairs)):
        return model
    points, shapes, opposed = scaled
    driven = residues[[bool(point) and point == reference for point, reference in pairs]]
    if np.median(np.abs(driven.real) > np.abs(driven.imag)) == 1:
        warn(
            f"The driving point's phase is a quarter turn from that of {model.kind}, so there is "
            "no modal mass. Check `kind=`."
        )
        return model
    if opposed:
        warn("The driving point moves against its force. One of the two is taken to be reversed.")
    if (lacking := np.isnan(shapes).all(axis=0)).any():
        warn(
            f"At {result.listed(model.frequencies[lacking].tolist())} Hz the driving point moves "
            "against its force, so those modes get no modal mass. Check that it is one."
        )
    return replace(model, points=points, normalised_shapes=shapes.real if model.real else shapes)


def _skewed(model: Modes, hertz: Sequence[float]) -> tuple[float, ...]:
    if not model.count:
        return ()
    return result.rounded(
        [model.frequencies[np.abs(model.frequencies - f).argmin()] for f in hertz]
    )


def _error(fit: PoleFit, whole: PoleFit, mask: np.ndarray | bool = True) -> float:
    """Of a `fit` on the lines of a `mask`, but for those that the `whole` fit finds drowned."""
    lines, own = whole.lines, whole.linear.fitted - whole.linear.transients
    each = np.sqrt(np.gradient(lines.centres) / lines.spacing)  # A bin counts all of its lines.
    at_modes = np.searchsorted(lines.centres, whole.poles.hertz[whole.poles.listed])
    sizes = np.abs(own) * lines.noise / each
    peaks = sizes[:, at_modes.clip(0, len(lines) - 1)].max(axis=1, keepdims=True, initial=0.0)
    drowned = (lines.noise > _DROWNED * peaks) & (np.abs(own) < 5 * each)
    drowned &= lines.noise > 3 * np.median(lines.noise, axis=1, keepdims=True)
    weights = lines.noise * lines.used * ~drowned * mask
    missed = np.linalg.norm((fit.linear.fitted - lines.output) * weights)
    return float(
        missed / (np.linalg.norm((lines.output - whole.linear.transients) * weights) + 1e-300)
    )


def _responses(
    spectra: Sequence[Spectrum], fit: PoleFit, model: Modes, pairs: dict[str, Pair], k: int
) -> tuple[FrequencyResponse, FrequencyResponse]:
    """Spectrum `k` as a frequency response, and the model's. A record's is the H1 estimate."""
    lines, spectrum, hertz = fit.lines, spectra[k], spectra[k].frequencies
    if not spectrum.interval:
        both = spectrum.output, model.of_output(lines.owner[k]).response(hertz)[:, 0]
    else:
        used = lines.used[k]
        hertz, force = lines.hertz[k, used], lines.force[k, used]
        outputs = np.array([lines.output[k], fit.linear.fitted[k]]) - fit.linear.transients[k]
        cross, power = outputs[:, used] * force.conj(), np.abs(force) ** 2
        if np.median(np.abs(np.diff(power))) > _RAGGED * np.median(power):
            cross, power = (ndimage.convolve1d(x, np.ones(5)) for x in (cross, power))
        both = cross / (power + 1e-300) * (2j * np.pi * hertz) ** (lines.order - 1)
    point, reference = pairs.get(spectrum.name, ("", ""))
    measured, fitted = (
        FrequencyResponse(hertz, one, spectrum.name, model.kind, point=point, reference=reference)
        for one in both
    )
    return measured, fitted
