"""From lines to the linear modes in them: search, screen, polish, and put the sections together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from linkfit.identify.engine import held_out_rows
from linkfit.identify.hum import hum_among
from linkfit.identify.modes import polish
from linkfit.identify.modes.lines import Lines
from linkfit.identify.modes.poles import PoleFit, Poles, refine
from linkfit.identify.modes.prominence import at_band_edge, faint_ones
from linkfit.identify.modes.result import NotModes, rounded
from linkfit.identify.modes.screening import peaked, screened, worst_misfit
from linkfit.identify.modes.search import Search
from linkfit.identify.modes.sections import COARSE, Section, searched
from linkfit.identify.modes.steering import NEAR, Steering, matched, with_one_more

#: The shifts that a search allows from output to output: of a decay rate, and of a frequency.
_SHIFTS = 0.05 + 0.007j
_FINE = 0.03  # Lines are merged while they differ by this share, which errs by 0.03%.
_AFFORDABLE = 3e7  # Lines times columns squared, in one solve of the last fit.
_THOROUGH, _BRIEF = 15, 4  # Evaluations in the last fit of one section, and of each of many.
_GROUND = 2  # Broad poles in each octave, which follow what the sections' own residual terms did.


@dataclass(frozen=True, eq=False)
class LinearModes:
    """A `fit` of all lines, and the `covariances` (poles, 2, 2) of each decay rate and frequency.

    `held_out` is a fit without the lines of that mask. One pole does not wholly fit the peaks
    that are `skewed` (Hz), and `misfit` is the most that it misses of any, beyond the noise.
    The `plain` fit lacks the further poles that take up those skews.
    """

    fit: PoleFit
    plain: PoleFit
    covariances: np.ndarray
    held_out: tuple[PoleFit, np.ndarray]
    not_modes: NotModes
    skewed: tuple[float, ...]
    misfit: float


def linear_modes(
    lines: Lines, steering: Steering, may_shift: bool, advance: Callable[[float], None]
) -> LinearModes:
    """If they `may_shift`, the outputs were not measured at once. `advance` is told of progress."""
    steering.check_near(lines.band)
    spread = _SHIFTS if may_shift and lines.outputs > 1 else 0j
    search = Search(lines, max(steering.faint, 1e-4), spread)
    sections, hum = searched(search, steering.near, lambda share: advance(0.4 * share))
    lines, found, skewed, dressing = lines.without_tones(hum), [], [], []
    for section in sections:
        judged = screened(section.search, section.fit, steering.faint, section.core)
        found.append(judged.poles)
        skewed += judged.skewed
        dressing.append(judged.replaced)
        advance(0.3 / len(sections))
    if steering.wanted:
        found = _steered(sections, found, steering)
    lines = _affordable(lines, len(sections), max(map(len, found)))
    parts = _polished(lines, sections, found, steering, advance)
    owned = [s.owns(p.fit.poles) | p.fit.poles.listed for s, p in zip(sections, parts, strict=True)]
    poles = reduce(add, (part.fit.poles[own] for part, own in zip(parts, owned, strict=True)))
    covariances = np.concatenate([_by_pole(p)[own] for p, own in zip(parts, owned, strict=True)])
    fit, held = parts[0].fit, held_out_rows(len(lines), len(lines))
    if len(parts) > 1:
        count = int(_GROUND * np.log2(lines.band[1] / lines.band[0])) + 2
        ground = Poles.at(2 * np.pi * (1j - 0.3) * np.geomspace(*lines.band, count), lines.outputs)
        fit = PoleFit.of(lines, polish.even_weights(lines), poles + ground, slopes=False)
        covariances = np.r_[covariances, np.zeros((count, 2, 2))]
    # Longer stretches than single lines would hide whole peaks.
    unseen = PoleFit.of(
        lines, fit.weights * np.where(held, 1e-5, 1.0), fit.poles, slopes=len(parts) == 1
    )
    unseen = refine(unseen, _BRIEF if len(parts) == 1 else 0, 0.1)
    listed, not_modes = _listed(fit, covariances, steering, hum)
    fit = replace(fit, poles=replace(fit.poles, listed=listed))
    plain, misfit = fit, worst_misfit(fit)
    if skewed:
        near = np.abs(np.log(fit.poles.hertz / np.array(skewed)[:, None])).argmin(axis=1)
        further = reduce(add, dressing) + fit.poles[np.unique(near)]
        fit, unseen = _dressed(fit, further), _dressed(unseen, further)
    return LinearModes(
        fit=fit,
        plain=plain,
        covariances=covariances,
        held_out=(unseen, held),
        not_modes=not_modes,
        skewed=tuple(skewed),
        misfit=misfit,
    )


def _dressed(fit: PoleFit, further: Poles) -> PoleFit:
    """With `further` poles, which are no modes, fitted to what is left. They take up the skews."""
    none = np.zeros(len(further), bool)
    further = replace(further, listed=none, real=none)
    left = replace(fit.lines, output=fit.lines.output - fit.linear.fitted)
    old, new = fit.linear, PoleFit.of(left, fit.weights, further, slopes=False).linear
    linear = replace(
        old,
        residues=np.c_[old.residues, new.residues],
        evidence=np.c_[old.evidence, new.evidence],
        residual_terms=old.residual_terms + new.residual_terms,
        fitted=old.fitted + new.fitted,
        transients=old.transients + new.transients,
    )
    return replace(fit, poles=fit.poles + further, linear=linear)


def _affordable(lines: Lines, sections: int, poles: int) -> Lines:
    """As they were measured, or merged as little as the work allows."""
    most = _AFFORDABLE / (len(lines.owner) * (2 * poles + 6) ** 2)
    if len(lines) * sections <= most:
        return lines
    fine = lines.merged(_FINE)
    return fine if len(fine) <= most or sections == 1 else lines.merged(COARSE)


def _polished(
    lines: Lines,
    sections: Sequence[Section],
    found: Sequence[Poles],
    steering: Steering,
    advance: Callable[[float], None],
) -> list[polish.Polished]:
    """Each section's last fit. The shapes are real in all, or complex in all."""
    evaluations, parts = _THOROUGH if len(sections) == 1 else _BRIEF, []
    for section, poles in zip(sections, found, strict=True):
        own = lines if len(sections) == 1 else lines.within(*section.search.lines.band)
        floor = section.search.floor
        part = polish.polished(own, poles, floor, evaluations)
        parts.append(part if steering.wanted else polish.without_twins(part, floor, evaluations))
        advance(0.3 / len(sections))
    if steering.shapes == "complex":
        return parts
    real = []
    for part, section in zip(parts, sections, strict=True):
        fit, as_good = polish.with_real_shapes(part, evaluations, section.core)
        if not as_good and steering.shapes == "auto":
            return parts
        real.append(polish.with_errors(fit))
    return real


def _by_pole(part: polish.Polished) -> np.ndarray:
    pairs = np.arange(len(part.covariance)).reshape(2, -1).T
    return part.covariance[pairs[:, :, None], pairs[:, None, :]]


def _steered(sections: Sequence[Section], found: list[Poles], steering: Steering) -> list[Poles]:
    """With a mode near each frequency that was named, and as many in all as were asked for."""
    found = list(found)
    for k, section in enumerate(sections):
        near = [hertz for hertz in steering.near if section.core[0] <= hertz < section.core[1]]
        fit = section.search.refined(found[k], 0)
        able = np.flatnonzero(found[k].listed | (peaked(fit) & (found[k].damping < 0.1)))
        named = matched(near, found[k].hertz[able], fit.evidence[able])
        found[k].listed[able[named[named >= 0]]] = True
        for hertz in np.array(near)[named < 0]:
            band = hertz * (1 - NEAR / 2), hertz * (1 + NEAR / 2)
            found[k] = with_one_more(section.search, found[k], band)[0]
    for _ in range((steering.count or 0) - sum(poles.listed.sum() for poles in found)):
        trials = [with_one_more(s.search, p, s.core) for s, p in zip(sections, found, strict=True)]
        best = int(np.argmax([gain for _, gain in trials]))
        found[best] = trials[best][0]
    return found


def _listed(
    fit: PoleFit, covariances: np.ndarray, steering: Steering, hum: list[float]
) -> tuple[np.ndarray, NotModes]:
    """Which poles are modes, once all can be compared."""
    poles = fit.poles
    listed = poles.listed & peaked(fit)
    if steering.wanted:
        listed[listed] = steering.chosen(poles.hertz[listed], fit.evidence[listed])
        return listed, NotModes(hum=tuple(hum))
    listed &= covariances[:, 1, 1] < (poles.values.imag / 10) ** 2
    # A weak harmonic may have shown only once the other tones were gone.
    hertz, widths = np.r_[hum, fit.clearest], np.r_[np.zeros(len(hum)), poles.decay / (2 * np.pi)]
    spacing = fit.lines.line_width(2j * np.pi * hertz) / (2 * np.pi)
    tones = listed & hum_among(hertz, widths, spacing)[len(hum) :]
    listed, hum = listed & ~tones, sorted([*hum, *poles.hertz[tones].tolist()])
    faint = faint_ones(fit, listed, steering.faint)
    edges = listed & at_band_edge(fit, faint)
    named = NotModes(rounded(poles.hertz[faint & ~edges]), tuple(hum), rounded(poles.hertz[edges]))
    return listed & ~faint & ~edges, named
