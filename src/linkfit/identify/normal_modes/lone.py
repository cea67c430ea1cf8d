"""A decay that never beats, as one oscillator that is found from the record alone.

A swing whose frequency drifts far, as a pendulum's does from near its top, has no peak. The poles
of its spectrum are then no start for it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from linkfit.identify.engine import noise_of
from linkfit.identify.modes.spectra import Band
from linkfit.identify.modes.steering import Steering
from linkfit.identify.normal_modes import model, starts
from linkfit.identify.normal_modes.harmonics import less_overtones
from linkfit.identify.normal_modes.network import Mode, NormalModes
from linkfit.identify.normal_modes.sweeps import main_shape, never_beats
from linkfit.identify.normal_modes.terms import with_damping
from linkfit.identify.onset import main_period
from linkfit.identify.oscillator import guess, selection
from linkfit.identify.oscillator.candidate import Rig
from linkfit.identify.oscillator.choices import Request, choices_for
from linkfit.identify.signals import Signals

PoleSearch = Callable[[list[np.ndarray]], np.ndarray]  # In outputs like the records'.
_FEW_ROWS, _MOST_ROWS = 500, 200_000
_POOR = 0.15  # Of the response: what linear modes miss of such a swing.
_SWEEP = 1.5  # Its frequency may lie so many times below its usual one.
_FAST, _SHARP = 2.0, 0.02  # Another mode's: times that frequency, and the most damping.
_CLEAR, _FEWEST_CYCLES = 10.0, 8  # Its RMS over the noise, and its length, to be sure of one.
_AS_WELL = 1.1  # Networks whose squares differ by a smaller factor do equally well.
_APART = 0.5  # Of the swing's frequency. A nearer mode would have beaten with it.
_SHOWS = 0.02  # Of the squares that are left: the least energy of a mode.
_OUTWEIGHS = 2.0  # Times the overtones' energy: what no overtone can have.


def may_be_one(network: NormalModes, has_tones: bool) -> bool:
    """Whether it has missed such a swing, or has made several modes or steady tones of it."""
    if all(mode.is_linear for mode in network.modes):
        return _misses(network, _POOR)
    return has_tones or len(network.modes) > 1 or _misses(network, model.MATTERS)


def _misses(network: NormalModes, share: float) -> bool:
    """Whether it leaves more than this `share` of the response, and more than noise."""
    error = model.error(network, network.modes[0].rig.usable)
    return error > share and model.above_noise(network) > model.LACKING


def instead_of(
    network: NormalModes,
    blank: NormalModes,
    poles: np.ndarray,
    steering: Steering,
    poles_in: PoleSearch,
) -> NormalModes | None:
    """The `blank` network with one swing, if that does as well as the modes of the other.

    Those came from the `poles`, and may have strayed far from them.
    """
    blank = replace(blank, weights=network.weights)
    hertz = _main_hertz(blank)
    tries = [blank]
    is_fast = (poles.imag > 2 * np.pi * _FAST * hertz) & (-poles.real < _SHARP * poles.imag)
    if is_fast.any() and _misses(network, _POOR):  # A fast mode misleads the search for the swing.
        tries.append(blank.with_modes(starts.ringing(blank, poles[is_fast])))
    for start in tries:
        alone = _as_one_swing(start, hertz, steering)
        # A linear swing has a peak, which the poles have not missed.
        if not alone or alone.modes[0].is_linear:
            continue
        whole = _with_other_modes(alone, poles_in)
        asked = _AS_WELL if len(whole.modes) < len(network.modes) else 1 / _AS_WELL
        if whole.cost < asked * network.cost and not _misses(whole, _POOR):
            return whole
    return None


def with_no_pole(blank: NormalModes, band: Band, steering: Steering) -> model.Trained | None:
    """A clear swing in the `band`, whose spectrum has too few lines for a peak, or is smeared."""
    record = blank.records[0]
    if len(record.time) > _FEW_ROWS and not any(map(is_one_clear_swing, record.outputs.T)):
        return None
    if not (alone := _as_one_swing(blank, _main_hertz(blank), steering)):
        return None
    trained, (mode,) = model.Trained.of(alone), alone.modes
    is_mode = band[0] < mode.hertz < band[1] and not mode.is_dead
    is_clear = trained.held_out_error < _POOR and not _misses(trained.network, model.MATTERS)
    return trained if is_mode and is_clear else None


def is_one_clear_swing(values: np.ndarray) -> bool:
    """Whether it is far above its noise, and only ever shrinks. No random force leaves it so."""
    period, swing = _SWEEP * main_period(values), values - values.mean()
    is_clear = values.std() > _CLEAR * noise_of(values) and len(values) > _FEWEST_CYCLES * period
    return bool(is_clear) and never_beats(swing, period)


def _main_hertz(network: NormalModes) -> float:
    """That in the middle of the power of its loudest record and output."""
    record = max(network.records, key=lambda one: np.ptp(one.outputs * network.weights))
    values = max((record.outputs * network.weights).T, key=np.std)
    return float(len(values) / (main_period(values) * np.ptp(record.time)))


def _as_one_swing(blank: NormalModes, hertz: float, steering: Steering) -> NormalModes | None:
    """With that one mode, at about so many `hertz`, as found in what a `blank` network leaves."""
    weighed = [left * blank.weights for left in blank.residuals]
    if sum(map(len, weighed)) > _MOST_ROWS or (mix := main_shape(np.concatenate(weighed))) is None:
        return None
    shape = mix / blank.weights
    largest = shape[np.abs(shape).argmax()]
    pairs = zip(blank.records, weighed, strict=True)
    records = [Signals(one.time, largest * own @ mix, None, one.name) for one, own in pairs]
    if not all(never_beats(one.output, _SWEEP / (hertz * one.interval)) for one in records):
        return None
    rig = Rig(records, blank.measured, {}, guess.scales(records, blank.measured))
    without = ["bias", *([] if steering.may_be_angles else ["sine"])]
    with np.errstate(over="ignore", invalid="ignore"):
        found = selection.select(rig, choices_for(rig, Request(None, without, None, 2, None)))
    if not found.all_weights["spring"] + found.all_weights["sine"] > 0:
        return None
    mode = Mode(rig, with_damping(rig, found).changed("offset"), shape / largest)
    network = blank.with_modes([mode])
    return network.trained(rig.training, 6) if network.cost < np.inf else None


def _with_other_modes(alone: NormalModes, poles_in: PoleSearch) -> NormalModes:
    """With the modes in what it leaves that are no part of its one swing."""
    rests = less_overtones(alone)
    # One that explains little, or less than the overtones, may only follow the swing's misfit.
    overtones = alone.cost - sum(np.sum((rest * alone.weights) ** 2) for rest in rests)
    little = _SHOWS * alone.cost
    others = _modes_beside(alone, poles_in(rests), max(little, overtones))
    if not others and little < overtones < alone.cost / _OUTWEIGHS:
        # An overtone that sweeps through a mode takes the top of its peak.
        others = _modes_beside(alone, poles_in(alone.residuals), _OUTWEIGHS * overtones)
    return alone.with_modes([*alone.modes, *others]) if others else alone


def _modes_beside(alone: NormalModes, poles: np.ndarray, least: float) -> list[Mode]:
    """Those of the `poles` that lie apart from its swing, and have at `least` so much energy."""
    apart = poles[np.abs(np.abs(poles) / (2 * np.pi * alone.modes[0].hertz) - 1) > _APART]
    found = starts.ringing(alone, apart) if len(apart) else []
    return [mode for mode in found if alone.energy(mode) > least and not mode.is_dead]
