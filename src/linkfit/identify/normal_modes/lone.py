"""A decay that never beats, as one oscillator that is found from the record alone.

A swing whose frequency drifts far, as a pendulum's does from near its top, has no peak. The poles
of its spectrum are then no start for it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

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
_SWEEP = 1.5  # Its frequency may lie so many times below its mode's.
_AS_WELL = 1.1  # Networks whose squares differ by a smaller factor do equally well.
_APART = 0.5  # Of the swing's frequency. A nearer mode would have beaten with it.
_SHOWS = 0.02  # Of the squares that are left: the least energy of a mode.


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
    network: NormalModes, blank: NormalModes, steering: Steering, poles_in: PoleSearch
) -> NormalModes | None:
    """The `blank` network with one swing, if that does as well as the modes of the other."""
    lowest = max(network.modes, key=network.energy).hertz / _SWEEP
    alone = _as_one_swing(replace(blank, weights=network.weights), lowest, steering)
    # A linear swing has a peak, which the poles have not missed.
    if not alone or alone.modes[0].is_linear or not alone.cost < _AS_WELL * network.cost:
        return None
    whole = _with_other_modes(alone, poles_in)
    is_better = len(whole.modes) < len(network.modes) or _AS_WELL * whole.cost < network.cost
    return whole if is_better and not _misses(whole, _POOR) else None


def in_few_rows(blank: NormalModes, band: Band, steering: Steering) -> model.Trained | None:
    """A clear swing in the `band`, in a record whose spectrum has too few lines to show it."""
    record = blank.records[0]
    if len(record.time) > _FEW_ROWS:
        return None
    cycle = main_period(record.outputs[:, 0]) * np.ptp(record.time) / len(record.time)
    if not (alone := _as_one_swing(blank, 1 / (_SWEEP * cycle), steering)):
        return None
    trained, (mode,) = model.Trained.of(alone), alone.modes
    is_mode = band[0] < mode.hertz < band[1] and not mode.is_dead
    is_clear = trained.held_out_error < _POOR and not _misses(trained.network, model.MATTERS)
    return trained if is_mode and is_clear else None


def _as_one_swing(blank: NormalModes, lowest: float, steering: Steering) -> NormalModes | None:
    """A `blank` network with that mode, which swings at no less than about the `lowest` Hz."""
    weighed = [left * blank.weights for left in blank.residuals]
    if sum(map(len, weighed)) > _MOST_ROWS or (mix := main_shape(np.concatenate(weighed))) is None:
        return None
    shape = mix / blank.weights
    largest = shape[np.abs(shape).argmax()]
    pairs = zip(blank.records, weighed, strict=True)
    records = [Signals(one.time, largest * own @ mix, None, one.name) for one, own in pairs]
    if not all(never_beats(one.output, 1 / (lowest * one.interval)) for one in records):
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
    (swing,), rests = alone.modes, less_overtones(alone)
    poles = poles_in(rests)
    apart = poles[np.abs(np.abs(poles) / (2 * np.pi * swing.hertz) - 1) > _APART]
    if not len(apart):
        return alone
    # One that explains little, or less than the overtones, may only follow the swing's misfit.
    overtones = alone.cost - sum(np.sum((rest * alone.weights) ** 2) for rest in rests)
    least, found = max(_SHOWS * alone.cost, overtones), starts.ringing(alone, apart)
    kept = [mode for mode in found if alone.energy(mode) > least and not mode.is_dead]
    return alone.with_modes([swing, *kept])
