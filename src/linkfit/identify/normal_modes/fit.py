"""From free decays, or forced records that are not linear, to modes that are oscillators."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.errors import LinkfitError, warn
from linkfit.identify.drift import DRIFT_CYCLES, DRIFT_NOTE, SETTLES
from linkfit.identify.misfit import tell_flat_crests
from linkfit.identify.modes import result
from linkfit.identify.modes.fit import linear_model, with_normalised_shapes
from linkfit.identify.modes.linear import LinearModes, linear_modes
from linkfit.identify.modes.lines import Lines, lines_of
from linkfit.identify.modes.predict import background_response, without_drift
from linkfit.identify.modes.references import Pair
from linkfit.identify.modes.result import ModesFit, NotModes
from linkfit.identify.modes.search import overlaps
from linkfit.identify.modes.spectra import drift_degree, spectra_of
from linkfit.identify.modes.steering import Steering
from linkfit.identify.normal_modes import exact, lone, model, starts, sweeps, tones, verdict
from linkfit.identify.normal_modes.harmonics import (
    harmonics_among,
    is_named,
    locked_modes,
    sizes_of,
)
from linkfit.identify.normal_modes.model import Trained
from linkfit.identify.normal_modes.network import Mode, NormalModes, Record
from linkfit.identify.normal_modes.terms import chosen_again, with_terms
from linkfit.identify.onset import liveliness
from linkfit.identify.overload import highest_peaks, unbent, widened
from linkfit.identify.signals import Signals
from linkfit.vibration.modes import KINDS, Modes
from linkfit.vibration.oscillator import MEASURED

Tests = Sequence[Sequence[Signals]]  # For each test, its outputs.
MAX_WORK, MAX_STATES = 20_000_000, 600  # Modes times rows, and modes times records.
_SEARCHED = 16  # The liveliest spectra, in which the poles are sought.
_MISFIT = 0.08  # Of a peak. A linear mode that misses more is tried as an oscillator.
_WORTH_IT = 0.6  # Of the linear modes' held-out error.
_MOST_HIDDEN = 2  # Modes.
_PLAIN = 4  # Weights. An oscillator with more is no simpler than two linear modes.
_BENT = 0.03  # Of a peak: what one linear mode misses.
#: Modes times rows. Beyond, a forced test tries oscillators only if linear modes miss this much.
_QUICK, _POOR = 200_000, 0.15
_HARMONIC_SIZE = 0.2  # Of the strongest mode.
_SIDEBAND, _SIDEBAND_SIZE = 0.12, 0.08  # Of the frequency and size of a mode that is not linear.


def fit_decays(
    tests: Tests, like: Modes, steering: Steering, advance: Callable[[float], None]
) -> ModesFit:
    """A model `like` this one, which has the names and units and no modes."""
    network, poles, like, not_modes = _found(tests, like, steering, advance)
    if not len(poles) or not (mended := _with_linear_sensors(tests, network, poles, not_modes)):
        return _fit_found(tests, steering, advance, network, poles, like, not_modes)
    found = _found(mended, like, steering, lambda share: None)
    fit = _fit_found(mended, steering, advance, *found)
    modes = replace(fit.model, parameters=widened(fit.model.parameters))
    return replace(fit, model=modes, parameters={one.name: one for one in modes.parameters})


def _fit_found(
    tests: Tests,
    steering: Steering,
    advance: Callable[[float], None],
    network: NormalModes,
    poles: np.ndarray,
    like: Modes,
    not_modes: NotModes,
) -> ModesFit:
    if not len(poles):
        if swing := lone.with_no_pole(network, like.band, steering):
            return _fit(swing, model.modes_of(swing.network, like), not_modes)
        failed = result.judged(like, None, "", not_modes)
        return ModesFit(
            **failed, training_error=1.0, held_out_error=1.0, excitation="decay", curves=tuple
        )
    if flaw := _too_much(network, len(poles)):
        raise LinkfitError(flaw)
    own = poles if steering.wanted else sweeps.merged(network, poles)
    network, others = _with_terms(
        _ringing(network, own), steering, not_modes, lambda share: advance(0.7 * share)
    )
    if not steering.wanted and lone.may_be_one(network, bool(others.tones)):
        blank = _network(tests, like, others.hum, [one.output for x in tests for one in x], 0)
        search = partial(_poles_in, tests, steering)
        if alone := lone.instead_of(network, blank, poles, steering, search):
            network, own, others = alone, poles, replace(others, tones=(), sidebands=())
    trained = Trained.of(network)
    left = model.above_noise(trained.network)
    lacks = left > model.LACKING and trained.held_out_error > model.MATTERS
    is_involved = any(len(mode.candidate.names) > _PLAIN for mode in network.modes)
    if lacks or is_involved or (len(own) < len(poles) and left > exact.EXACT):
        for rivals in _rival_poles(tests, like, steering, poles):
            rivals = rivals[[not is_named(abs(p) / (2 * np.pi), others.harmonics) for p in rivals]]
            if not _too_much(network, len(rivals) * len(like.outputs)) and (
                free := exact.with_free_phases(network, rivals)
            ):
                real, modes = exact.with_real_shapes(network, free, like)
                not_modes = replace(not_modes, harmonics=others.harmonics)
                return _fit(real, modes, not_modes, free.held_out_error)
    fit = _fit(trained, model.modes_of(trained.network, like), others)
    if not all(mode.is_linear for mode in network.modes):
        pairs = zip(fit.records, fit.simulated, strict=True)
        loudest, run = max(pairs, key=lambda pair: np.ptp(pair[1]))
        tell_flat_crests(loudest.name, run, loudest.output - run)
    return fit


def _poles_in(tests: Tests, steering: Steering, outputs: list[np.ndarray]) -> np.ndarray:
    """Those of other `outputs` (rows, outputs) at the times of the `tests`."""
    rests = [
        [replace(one, output=own) for one, own in zip(test, left.T, strict=True)]
        for test, left in zip(tests, outputs, strict=True)
    ]
    lines = _liveliest_lines(rests, steering)
    found = linear_modes(lines, steering, len(tests) > 1, lambda share: None).fit.poles
    return found.values[found.listed]


def _rival_poles(
    tests: Tests, like: Modes, steering: Steering, poles: np.ndarray
) -> Iterator[np.ndarray]:
    """Those that were found, and then with any few more that were taken for skews of them."""
    yield poles
    if steering.faint and not steering.wanted:
        every = _found(tests, like, replace(steering, faint=0.0), lambda share: None)[1]
        if len(poles) < len(every) <= len(poles) + _MOST_HIDDEN:
            yield every


def _found(
    tests: Tests, like: Modes, steering: Steering, advance: Callable[[float], None]
) -> tuple[NormalModes, np.ndarray, Modes, NotModes]:
    """A network with no modes yet, their poles, the model with its band, and the other peaks."""
    lines = _liveliest_lines(tests, steering)
    found = linear_modes(lines, steering, len(tests) > 1, lambda share: advance(0.1 * share))
    poles, not_modes = found.fit.poles.values[found.fit.poles.listed], found.not_modes
    like = replace(like, band=lines.band)
    outputs = [one.output for test in tests for one in test]
    network = _network(tests, like, not_modes.hum, outputs, 0)
    if not_modes.hum and not steering.wanted:
        poles, hum = tones.hum_or_modes(network, poles, not_modes.hum)
        network, not_modes = _network(tests, like, hum, outputs, 0), replace(not_modes, hum=hum)
    if len(poles) and not steering.wanted:
        is_harmonic = harmonics_among(network, poles, bool(found.skewed) or found.misfit > _BENT)
        harmonics = result.rounded(np.abs(poles[is_harmonic]) / (2 * np.pi))
        not_modes, poles = replace(not_modes, harmonics=harmonics), poles[~is_harmonic]
        is_tone = tones.steady(network, poles)
        for group in sweeps.sweeps_among(network, poles):
            is_tone[group] = False
        if is_tone.any():
            hertz = (poles[is_tone].imag / (2 * np.pi)).tolist()
            not_modes, poles = replace(not_modes, tones=result.rounded(hertz)), poles[~is_tone]
            network = _network(tests, like, [*not_modes.hum, *hertz], outputs, 0)
    return network, poles, like, not_modes


def _with_linear_sensors(
    tests: Tests, network: NormalModes, poles: np.ndarray, not_modes: NotModes
) -> Tests | None:
    """The `tests` with what any overloaded sensor lost, or None if none was."""
    poles = sweeps.merged(network, poles)  # With many, a drifting swing would pass for linear.
    poles = poles[np.argsort(-sizes_of(network, poles))]

    def linear(one: Signals) -> Signals:
        found = unbent(one, poles)
        if not found and not_modes.harmonics:  # The overload may have misled the search for poles.
            found = unbent(one, highest_peaks(one))
        return found or one

    mended = [[*map(linear, test)] for test in tests]
    return None if mended == [*map(list, tests)] else mended


def _liveliest_lines(tests: Tests, steering: Steering) -> Lines:
    flat = [
        replace(one, name=f"{one.name} in decay {k}")
        for k, test in enumerate(tests, 1)
        for one in test
    ]
    liveliest = np.argsort([-liveliness(one.output) for one in flat])
    if len(tests) == 1:
        flat = list(tests[0])
    spectra = spectra_of([flat[k] for k in liveliest[:_SEARCHED]], steering.band)
    return lines_of(spectra, np.arange(len(spectra)), 1)


def _ringing(network: NormalModes, poles: np.ndarray) -> NormalModes:
    """With a linear mode for each pole, and with the sensors' drift if they have one."""
    network = network.with_modes(starts.ringing(network, poles)).reweighed()
    slowest = 2 * np.pi / np.abs(poles).min()
    if min(np.ptp(one.time) for one in network.records) <= DRIFT_CYCLES * slowest:
        return network
    settling = replace(network, records=[one.settling(slowest) for one in network.records])
    if not settling.cost < SETTLES * network.cost:
        return network
    warn(DRIFT_NOTE)
    network = replace(settling, modes=[])
    return network.with_modes(starts.ringing(network, poles)).reweighed()


def with_oscillators(
    fit: ModesFit, found: LinearModes, tests: Tests, steering: Steering, pairs: dict[str, Pair]
) -> ModesFit:
    """The linear `fit` of forced `tests`, or one with oscillators if a peak needs that."""
    linear, poles = fit.model, found.fit.poles
    is_doubled = overlaps(poles[poles.listed], 1.5).any() and not linear.real
    if not linear.count or not (found.misfit > _MISFIT or is_doubled):
        return fit
    rows = sum(len(test[0].time) for test in tests)
    if linear.count * rows > _QUICK and fit.training_error < _POOR:
        return fit
    like = linear_model(found.plain, found.covariances, linear)
    outputs = []
    for test in tests:
        ground = background_response(like, test[0].time, np.asarray(test[0].input))
        outputs += [one.output - own for one, own in zip(test, ground.T, strict=True)]
    network = _network(tests, like, fit.not_modes.hum, outputs, drift_degree(len(outputs[0])))
    if _too_much(network, linear.count):
        return fit
    network = network.with_modes(starts.driven(network.records, like))
    if network.cost == np.inf:
        return fit
    rig = network.modes[0].rig
    network = network.trained(rig.training, 8).reweighed()
    before = model.error(network, rig.held_out)
    network, not_modes = _with_terms(network, steering, fit.not_modes, lambda share: None)
    if all(mode.is_linear for mode in network.modes):
        return fit
    trained = Trained.of(network)
    if not trained.held_out_error < min(_WORTH_IT * before, fit.held_out_error + 0.02):
        return fit
    modes = model.modes_of(trained.network, like)
    modes = with_normalised_shapes(modes, [pairs.get(name, ("", "")) for name in like.outputs])
    return replace(_fit(trained, modes, not_modes), curves=fit.curves)


def _network(
    tests: Tests, like: Modes, steady: Sequence[float], outputs: Sequence[np.ndarray], degree: int
) -> NormalModes:
    """With no modes yet. `outputs` stand for the tests', one after another."""
    records, count = [], len(like.outputs)
    for k, test in enumerate(tests):
        own = np.transpose(outputs[k * count : (k + 1) * count])
        force = None if test[0].input is None else without_drift(test[0].input)
        records.append(Record.of(f"record {k + 1}", test[0].time, own, force, steady, degree))
    return NormalModes(records, MEASURED[KINDS.index(like.kind)], [], np.ones(count)).reweighed()


def _too_much(network: NormalModes, count: int) -> str | None:
    rows = sum(len(record.time) for record in network.records)
    if count * rows <= MAX_WORK and count * len(network.records) <= MAX_STATES:
        return None
    return (
        f"{count} modes in {len(network.records)} decays of {rows:,} rows in all are too many to "
        "train. Give fewer records, or use `stop=`, `band=` or `modes=`."
    )


def _with_terms(
    network: NormalModes, steering: Steering, not_modes: NotModes, advance: Callable[[float], None]
) -> tuple[NormalModes, NotModes]:
    """With each mode's terms, and without the peaks that those modes make themselves."""
    network, dropped = with_terms(network, steering, advance)
    bent = [mode for mode in network.modes if not mode.is_linear and not steering.wanted]

    def is_sideband(mode: Mode) -> bool:
        least = network.energy(mode) / _SIDEBAND_SIZE**2
        return any(mode.is_beside(one, _SIDEBAND) and network.energy(one) > least for one in bent)

    def is_harmonic(mode: Mode) -> bool:
        least = network.energy(mode) / _HARMONIC_SIZE**2
        is_weak = any(network.energy(one) > least for one in network.modes)
        return is_weak and is_named(mode.hertz, not_modes.harmonics)

    locked = [] if steering.wanted else locked_modes(network)
    spurious = [mode for mode in network.modes if is_sideband(mode) or mode in locked]
    dropped += [mode.hertz for mode in spurious]
    spurious += [mode for mode in network.modes if is_harmonic(mode) or (bent and mode.is_dead)]
    network = network.with_modes([mode for mode in network.modes if mode not in spurious])
    if spurious and bent:  # Their terms were chosen beside those.
        network = chosen_again(network, steering)
    hertz = np.array([mode.hertz for mode in network.modes])
    beside = [one for one in dropped if np.abs(one / hertz - 1).min() < 0.4]
    others = [*not_modes.harmonics, *(one for one in dropped if one not in beside)]
    return network, replace(
        not_modes, sidebands=result.rounded(beside), harmonics=result.rounded(others)
    )


def _fit(
    trained: Trained, modes: Modes, not_modes: NotModes, with_phases: float = np.inf
) -> ModesFit:
    """Complex shapes have the held-out error `with_phases`, if they were tried."""
    failure = None
    if not max(trained.training_error, trained.held_out_error) < result.WORST_ERROR:
        failure = (
            "The modes explain less than half of the record. If something still drove the "
            "structure, trim that off with `start=`, or give `excitation='ambient'`. If most of it "
            "is noise, end it with `stop=`."
        )
    success = " ".join(verdict.sentences(trained, modes, not_modes, with_phases))
    records, simulated = model.runs(trained.network, modes.outputs)
    return ModesFit(
        **result.judged(modes, failure, success, not_modes),
        training_error=trained.training_error,
        held_out_error=trained.held_out_error,
        excitation="force" if modes.input else "decay",
        curves=partial(
            map, partial(model.decay_curves, modes.kind, modes.band), records, simulated
        ),
        records=records,
        simulated=simulated,
    )
