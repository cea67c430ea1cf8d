"""From the power of a response to its modes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.identify.ambient.pairs import with_pairs_apart
from linkfit.identify.ambient.periodogram import Powers
from linkfit.identify.ambient.whittle import Peaks
from linkfit.identify.engine import held_out_rows, rms
from linkfit.identify.hum import hum_among
from linkfit.identify.modes import result
from linkfit.identify.modes.result import ModesFit, NotModes
from linkfit.identify.modes.steering import NEAR, Steering, matched
from linkfit.vibration.modes import FrequencyResponse, Modes

MAX_PEAKS = 40  # Each trial's time grows as the square of their number.
_PATIENCE = 3  # Bumps tried before the search ends: the best match need not gain the most.
_PROMINENT = 1.0  # A mode at least doubles the power, in some channel.
_OWN_SHARE = 0.5  # What a peak must change the logarithm of the power by, if others take its place.
_WANDER = 0.01  # A machine keeps its speed to this share. Sharp peaks so near its tone are that.
_ON = 1.1  # Half-widths, within which a peak lies on another.
_TONE = 0.45  # Lines. A record shows a steady tone as narrower than this, and no mode's damping.
#: A filter's edge: a ratio of power, and times a frequency between which it is taken.
_CLIFF, _NEAR_SIDE, _FAR_SIDE = 300.0, (1.08, 1.3), (1.3, 1.6)
_CLEAR = 3.0  # Times all else, for a peak that is narrower than a spectrum's lines.
_WIDENED = 0.25  # A Hann window adds so many squared lines over the half-width.
_AVERAGED = 25  # Values in a mean by which the error is judged. Chance then gives 10%.


def fit_powers(
    powers: Powers, like: Modes, steering: Steering, advance: Callable[[float], None]
) -> ModesFit:
    """A model `like` this one, which has the names and units and no modes."""
    steering.check_near(powers.band)
    peaks = _pruned(_grown(Peaks.none(powers), advance), steering.faint > 0)
    peaks = _steered(with_pairs_apart(peaks), steering).fitted(30, 0.01)
    powers = peaks.powers
    listed, not_modes = _listed(peaks, steering)
    order = np.flatnonzero(listed)[np.argsort(peaks.hertz[listed])]
    hertz, seen = peaks.hertz[order], peaks.half_widths[order]
    widths = np.maximum(seen - powers.broadening, 1e-3 * seen)
    poles = 2 * np.pi * (1j * np.sqrt(hertz**2 - widths**2) - widths)
    slopes = 2 * np.pi * np.einsum("ij,mj->mij", [[0, 1], [1, 0]], np.c_[hertz, seen])
    covariances = slopes @ peaks.covariances()[order] @ slopes.mT
    least = powers.spacing / 3
    if powers.cross is None:  # An unknown window has widened the peaks, by about a line's worth.
        least = powers.spacing
        covariances[widths < least, 1, 1] += (2 * np.pi * least / 3) ** 2
        covariances[:, 0, 0] += (2 * np.pi * _WIDENED * powers.spacing**2 / widths) ** 2
    covariances[widths < least, 0, 0] = (2 * np.pi * least) ** 2  # A window decides such a width.
    model = replace(
        like,
        poles=poles,
        residues=_shapes(peaks)[:, order] / (2j * poles.imag),
        count=len(poles),
        band=powers.band,
        parameters=result.pole_parameters(poles, covariances),
    )
    held = held_out_rows(len(powers.hertz), len(powers.hertz))
    unseen = replace(peaks, powers=powers.counting(~held)).fitted(6)
    errors = _error(peaks, peaks, np.ones_like(held)), _error(peaks, unseen, held)
    failure = None
    if len(peaks) >= MAX_PEAKS:
        failure = f"There may be more than {MAX_PEAKS} peaks. Fit one `band=` at a time."
    success = (
        f"On held-out lines, {result.modes_miss(model.count)} {100 * errors[1]:.3g}% of the "
        "averaged spectrum. With no force measured, a peak of the force itself would pass for a "
        "mode."
    )
    if powers.cross is None and len(like.outputs) > 1:
        success += " With no phase, the shapes have sizes but no signs, so the MAC is too high."
    if (narrow := widths < least).any():
        at = result.listed(hertz[narrow].tolist())
        success += f" The lines are too far apart to show the damping at {at} Hz."
    return ModesFit(
        **result.judged(model, failure, success, not_modes),
        training_error=errors[0],
        held_out_error=errors[1],
        excitation="ambient",
        curves=partial(_curves, peaks, like),
    )


def _grown(peaks: Peaks, advance: Callable[[float], None]) -> Peaks:
    while len(peaks) < MAX_PEAKS:
        (gains, hertz, widths), chance = peaks.bumps(), peaks.chance()
        for _ in range(_PATIENCE):
            k = gains.argmax()
            if gains[k] < chance / 3:
                return peaks
            trial = peaks.with_peak(hertz[k], widths[k]).fitted(25, chance / 50)
            if peaks.cost - trial.cost > trial.chance():
                peaks = trial
                break
            gains[np.abs(hertz - hertz[k]) < 2 * (widths + widths[k])] = 0
        else:
            break
        advance(0.8 / MAX_PEAKS)
    return peaks


def _pruned(peaks: Peaks, strict: bool) -> Peaks:
    """Without those that later ones have made needless, or if `strict` that only dress another."""
    prominence = peaks.prominence()
    for hertz in peaks.hertz[np.argsort(prominence)]:
        k = int(np.abs(peaks.hertz - hertz).argmin())
        reach = 3 * (peaks.half_widths + peaks.half_widths[k])
        is_alone = np.count_nonzero(np.abs(peaks.hertz - hertz) < reach) == 1
        if is_alone and peaks.prominence()[k] > 10 * _PROMINENT:
            continue
        trial = peaks.without(k).fitted(25, peaks.chance() / 50)
        near = peaks.shapes[0][k] > peaks.shapes[0][k].max() / 2
        change = np.abs(np.log(peaks.spectrum / trial.spectrum))[:, near].max()
        on_another = np.count_nonzero(np.abs(peaks.hertz - hertz) < _ON * peaks.half_widths) > 1
        is_slight = change < _OWN_SHARE and (on_another or peaks.prominence()[k] < _PROMINENT)
        if trial.cost - peaks.cost < peaks.chance() or (strict and is_slight):
            peaks = trial
    return peaks


def _steered(peaks: Peaks, steering: Steering) -> Peaks:
    """With a peak near each frequency that was named, and as many as were asked for."""
    named = matched(steering.near, peaks.hertz, peaks.prominence())
    bands = [(f * (1 - NEAR / 2), f * (1 + NEAR / 2)) for f in np.array(steering.near)[named < 0]]
    bands += [peaks.powers.band] * ((steering.count or 0) - len(peaks) - len(bands))
    for low, high in bands:
        gains, hertz, widths = peaks.bumps()
        k = np.where((low <= hertz) & (hertz <= high), gains, -np.abs(hertz - low)).argmax()
        peaks = peaks.with_peak(hertz[k], widths[k]).fitted(15)
    return peaks


def _listed(peaks: Peaks, steering: Steering) -> tuple[np.ndarray, NotModes]:
    powers, hertz, widths = peaks.powers, peaks.hertz, peaks.half_widths
    spacing = np.maximum(np.interp(hertz, powers.hertz, np.gradient(powers.hertz)), powers.spacing)
    spared = np.isin(np.arange(len(peaks)), matched(steering.near, hertz, peaks.prominence()))
    # A window or a bin spreads a tone over a line or two.
    hum = hum_among(hertz, widths, 2.5 * spacing) & ~spared
    tones = (widths < _TONE * powers.spacing) & ~hum & ~spared & (powers.cross is not None)
    wandered = np.isclose(hertz[:, None], hertz[tones], _WANDER).any(axis=1)
    tones |= wandered & (widths < _WANDER * hertz / 2) & ~spared & ~hum
    named = NotModes(hum=tuple(hertz[hum].tolist()), tones=result.rounded(hertz[tones]))
    listed = ~hum & ~tones
    if steering.wanted:
        listed[listed] = steering.chosen(hertz[listed], peaks.prominence()[listed])
        return listed, named
    inside = (hertz - 2 * widths > powers.band[0]) & (hertz + 2 * widths < powers.band[1])
    listed &= inside & (widths < 0.2 * hertz) & (peaks.prominence() > _PROMINENT)
    if powers.cross is None:  # A stray line, or a window's skirt, is as narrow as that.
        stray = listed & (widths < powers.spacing / 2) & (peaks.prominence() < _CLEAR)
        if steering.faint:
            listed, named = listed & ~stray, replace(named, faint=result.rounded(hertz[stray]))
    edges = listed & np.array([_is_band_edge(peaks, one) for one in hertz], bool)
    return listed & ~edges, replace(named, band_edges=result.rounded(hertz[edges]))


def _is_band_edge(peaks: Peaks, hertz: float) -> bool:
    """Whether the power falls off a cliff there, and the peak is only its brink."""
    powers, ratio = peaks.powers, peaks.powers.hertz / hertz
    near, far = (
        [(start < x) & (x < end) for x in (ratio, 1 / ratio)]
        for start, end in (_NEAR_SIDE, _FAR_SIDE)
    )
    if not all(map(np.any, near)):
        return False
    levels = [np.median(powers.power[0, side]) for side in near + far if side.any()]
    low, high = min(levels), max(levels[:2])
    top = np.interp(hertz, powers.hertz, peaks.spectrum[0])
    return bool(high > _CLIFF * low and top < 6 * high)


def _shapes(peaks: Peaks) -> np.ndarray:
    """(outputs, peaks). Each peak's part of the cross-spectrum has its shape as its first axis.

    With no phase, they are sizes with no sign.
    """
    powers, shapes = peaks.powers, peaks.shapes[0]
    found = np.empty((len(powers.outputs), len(peaks)))
    for k, own in enumerate(shapes):
        weights = np.sqrt(powers.counts * (own > own.max() / 30)) / (own + 0.2 * own.max())
        beside = [j for j, other in enumerate(shapes) if j != k and weights[other.argmax()]]
        columns = np.c_[own, shapes[beside].T, np.ones(len(own))] * weights[:, None]
        part = np.linalg.pinv(columns)[0] * weights
        sizes = np.sqrt((powers.outputs @ part).clip(1e-6 * powers.outputs @ np.abs(part)))
        found[:, k] = sizes
        if powers.cross is not None:
            scale = np.sqrt(powers.outputs @ own) + 1e-150
            cross = np.tensordot(part, powers.cross, 1) / np.outer(scale, scale)
            found[:, k] = np.linalg.eigh(cross)[1][:, -1] * scale
    return found


def _groups(powers: Powers) -> np.ndarray:
    """The first bin of each group that has enough values for a mean."""
    return np.flatnonzero(
        np.diff((np.cumsum(powers.counts) - powers.counts) // _AVERAGED, prepend=-1)
    )


def _error(whole: Peaks, fit: Peaks, mask: np.ndarray) -> float:
    """The RMS share by which a `fit` misses the root of the power, in groups of a `mask`'s bins."""
    powers = whole.powers.counting(mask)
    starts = _groups(powers)
    counted = powers.counts * (powers.shares > 0.01)
    sums = np.add.reduceat(counted * powers.power / fit.spectrum, starts, axis=1)
    counts = np.add.reduceat(counted, starts, axis=1)
    return rms(np.sqrt(sums[counts > 0] / counts[counts > 0]) - 1)


def _curves(peaks: Peaks, like: Modes) -> list[tuple[FrequencyResponse, FrequencyResponse]]:
    """The root of each channel's power, averaged a little, and the model's."""
    powers, found = peaks.powers, []
    window = np.hanning(7 if np.median(powers.counts) < 4 else 3)
    for k, both in enumerate(zip(powers.power, peaks.spectrum, strict=True)):
        name, scale = f"mix {k + 1} of the outputs", 1.0
        alike = [np.ptp(np.log(both[0] / (own + 1e-300))) < 1e-3 for own in powers.outputs]
        if any(alike):
            j = alike.index(True)
            name, scale = like.outputs[j], powers.outputs[j].sum() / both[0].sum()
        smooth = np.convolve(both[0], window, "same") / np.convolve(
            np.ones(len(both[0])), window, "same"
        )
        sizes = np.sqrt(scale * np.array([smooth, both[1]]))
        measured, fitted = (FrequencyResponse(powers.hertz, one, name) for one in sizes)
        found.append((measured, fitted))
    return found
