"""A trained network as a model, with error bars and a held-out test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from linkfit.identify import engine
from linkfit.identify.engine import noise_of
from linkfit.identify.misfit import quiet_misfit, stays_large
from linkfit.identify.modes.result import pole_parameters
from linkfit.identify.normal_modes.network import Mode, NormalModes
from linkfit.identify.oscillator.choices import POLYNOMIAL
from linkfit.identify.oscillator.fit import FINAL_PHASE
from linkfit.identify.oscillator.parameters import UNSEEN_SHARE, described, least_swing
from linkfit.identify.signals import Signals
from linkfit.parameter import Parameter
from linkfit.vibration.modes import FrequencyResponse, Kind, Modes
from linkfit.vibration.oscillator import ABSENT, MEASURED, Oscillator, natural_rate

LACKING = 1.5  # Times the noise. A network that leaves more lacks something.
MATTERS = 0.02  # Of the response. A smaller error is not worth another search.
#: Of the most that any mode's frequency drifts: what one may do to another's decay and frequency.
_DOUBT = (0.05, 0.2)
_MOST_DAMPING = 0.9
_FURTHER = 4.0  # Times the least swing.
_SHOWN = 3.0  # Times the noise. A smaller swing says little of the friction there.


@dataclass(frozen=True, eq=False)
class Trained:
    """The errors are shares of the outputs' RMS, of a network that never saw the held-out rows."""

    network: NormalModes
    training_error: float
    held_out_error: float

    @classmethod
    def of(cls, network: NormalModes) -> "Trained":
        network, rig = _final(network), network.modes[0].rig
        judged = cls.as_it_is(network.reweighed().trained(rig.training, 10))
        return replace(judged, network=judged.network.trained(rig.usable, 6))

    @classmethod
    def as_it_is(cls, network: NormalModes) -> "Trained":
        network, rig = _final(network), network.modes[0].rig
        return cls(network, error(network, rig.training), error(network, rig.held_out))


def _final(network: NormalModes) -> NormalModes:
    """With its modes in order, and with the fine steps of a saved model."""
    modes = [replace(mode, rig=replace(mode.rig, phase=FINAL_PHASE)) for mode in network.modes]
    return network.with_modes(sorted(modes, key=lambda mode: mode.hertz))


def error(network: NormalModes, rows: Sequence[np.ndarray]) -> float:
    """On these `rows`, over the RMS of all. Each output counts alike, whatever its unit."""
    sizes = np.concatenate([one.cleaned(one.outputs) for one in network.records]).std(axis=0)
    sizes = np.where(sizes > sizes.max() / 10, sizes.max(), 10 * sizes)
    whole = np.concatenate([one.cleaned(one.outputs) for one in network.records]) / sizes
    left = np.concatenate([own[mask] for own, mask in zip(network.residuals, rows, strict=True)])
    return engine.rms(left / sizes) / engine.rms(whole)


def poles_of(network: NormalModes, like: Modes) -> tuple[np.ndarray, tuple[Parameter, ...]]:
    """At small swings, and their frequencies and damping ratios with errors."""
    _, poles, covariances = _described(network, like)
    return poles, pole_parameters(poles, covariances)


def _described(
    network: NormalModes, like: Modes
) -> tuple[list[Oscillator], np.ndarray, np.ndarray]:
    """Each mode as an oscillator, its pole at small swings, and that one's covariance (2, 2)."""
    spread = engine.uncertainty(network.blocks(network.modes[0].rig.usable, network.splits))
    oscillators, poles, covariances, first = [], [], [], 0
    for mode in network.modes:
        own = slice(first, first + len(mode.candidate.names))
        first = own.stop + 2 * len(network.records) + len(network.weights)
        oscillator = _oscillator(network, mode, like)
        part = engine.Uncertainty(
            spread.covariance[own, own], spread.unseen[own], spread.sizes[own]
        )
        parameters = described(mode.rig, mode.candidate, oscillator, part)
        pole, slopes = _small_swing(oscillator, mode.candidate.names)
        oscillators.append(replace(oscillator, parameters=parameters))
        poles.append(pole)
        covariances.append(slopes @ part.covariance @ slopes.T + _unseen(mode, oscillator, pole))
        covariances[-1] += _of_decay(pole, _doubt_of_rate(network, mode, -pole.real))
    if may_interact(network):
        drift = max(_drift(one) for one in oscillators)
        doubts = np.outer(drift * np.abs(poles), _DOUBT) ** 2
        covariances = [own + np.diag(more) for own, more in zip(covariances, doubts, strict=True)]
    return oscillators, np.array(poles), np.array(covariances)


def _of_decay(pole: complex, error: float) -> np.ndarray:
    """The covariance of a `pole` whose decay rate has this `error`, at one natural frequency."""
    around = error * np.array([1.0, pole.real / pole.imag])
    return np.outer(around, around)


def _unseen(mode: Mode, oscillator: Oscillator, pole: complex) -> np.ndarray:
    """The covariance that a decay's `pole` gains from the swings that are too small to be in it."""
    if mode.is_linear or mode.rig.forced:
        return np.zeros((2, 2))
    if -pole.real > (_MOST_DAMPING - 1e-6) * abs(pole):  # It sticks, and does not swing there.
        return _of_decay(pole, abs(pole))
    least = max(least_swing(oscillator, mode.runs, mode.rig.interval), oscillator.smallest)
    # Drag beside friction that levels off may stand for any curve, such as a slipping joint's.
    is_any = "drag" in oscillator.terms and not {"dry", "sigmoid"}.isdisjoint(oscillator.terms)
    further = min(_FURTHER * least, oscillator.amplitude[0]) if is_any else least
    hertz, damping = oscillator.at_amplitude([further, least])
    changes = 2 * np.pi * hertz * np.array([damping[0], 1.0]) - [-pole.real, abs(pole)]
    changes[1] *= not set(POLYNOMIAL).isdisjoint(oscillator.terms)  # A sine holds at any swing.
    return np.diag((UNSEEN_SHARE * changes) ** 2)


def _doubt_of_rate(network: NormalModes, mode: Mode, rate: float) -> float:
    """In 1/s, as this decay `rate` of small swings is, from what a decay shows of them."""
    if mode.rig.forced:
        return 0.0
    each = zip(network.records, mode.runs, network.residuals, strict=True)
    lens, rate = network.lens(mode), 0.0 if mode.is_linear else rate
    misfit = np.median([quiet_misfit(one.time, run, left @ lens, rate) for one, run, left in each])
    return float(max(misfit, UNSEEN_SHARE * rate * stays_large(mode.runs)))


def modes_of(network: NormalModes, like: Modes) -> Modes:
    """The model, which has the names, the band and the poles that are no modes of one `like` it."""
    oscillators, poles, covariances = _described(network, like)
    gains = [one.weights.get("gain", 1.0) for one in oscillators]
    shapes = np.transpose([mode.shape for mode in network.modes])
    left = [one.outputs - network.simulated(k) for k, one in enumerate(network.records)]
    return replace(
        like,
        poles=np.r_[poles, like.poles[like.count :]],
        residues=np.c_[shapes * gains / (2j * np.imag(poles)), like.residues[:, like.count :]],
        count=len(poles),
        parameters=pole_parameters(poles, covariances),
        shifts=None,
        oscillators=tuple(oscillators),
        offsets=None if like.input else np.concatenate(left).mean(axis=0),
    )


def may_interact(network: NormalModes) -> bool:
    """Whether some of several modes are not linear, and they leave more than noise."""
    if len(network.modes) < 2 or all(mode.is_linear for mode in network.modes):
        return False
    return above_noise(network) > LACKING


def above_noise(network: NormalModes) -> float:
    """What it leaves of the output that it follows worst, over that one's noise."""
    outputs = (own for left in network.residuals for own in left.T)
    return max(engine.rms(own) / (noise_of(own) + 1e-300) for own in outputs)


def _drift(oscillator: Oscillator) -> float:
    """The share by which its frequency changes over the swings that were seen."""
    hertz, _ = oscillator.at_amplitude([oscillator.smallest, oscillator.amplitude[0]])
    return float(abs(hertz[1] / hertz[0] - 1))


def _oscillator(network: NormalModes, mode: Mode, like: Modes) -> Oscillator:
    one, k = mode.candidate, int(np.abs(mode.shape).argmax())
    turning = 2 * np.pi * mode.hertz
    to_x = turning ** -MEASURED.index(network.measured)
    largest = max(np.abs(run).max() for run in mode.runs) * to_x
    noise = np.median([noise_of(left[:, k]) for left in network.residuals])
    found = Oscillator(
        order=2,
        weights={name: float(one.weights[name]) for name in ABSENT if name in one.weights},
        step=mode.rig.interval / mode.rig.split(one),
        measured=network.measured,
        hold=one.hold,
        input=like.input,
        output=like.outputs[k],
        input_unit=like.input_unit,
        output_unit=like.output_units[k] if like.output_units else "",
        amplitude=(float(largest), float(largest * turning)),
    )
    smallest = max(least_swing(found, mode.runs, mode.rig.interval), _SHOWN * noise * to_x)
    return replace(found, smallest=float(np.clip(smallest, largest / 1000, largest / 3)))


def _small_swing(oscillator: Oscillator, names: Sequence[str]) -> tuple[complex, np.ndarray]:
    """The pole at small amplitude, and the slopes (2, names) of its decay rate and frequency.

    Friction that has no limit at zero counts as it does at the smallest swing that was seen.
    """

    def pole(weights: dict[str, float]) -> np.ndarray:
        if weights.get("viscous", 0.0) > 0:
            weights = weights | {"drag": 0.0}
        hertz, damping = replace(oscillator, weights=weights).at_amplitude(oscillator.smallest)
        natural = natural_rate(weights)
        decay = min(2 * np.pi * hertz[0] * damping[0], _MOST_DAMPING * natural)
        return np.array([decay, np.sqrt(natural**2 - decay**2)])

    own = dict(oscillator.weights)
    nudges = {name: 1e-6 * abs(own[name]) or 1e-9 for name in names}
    slopes = [(pole(own | {name: own[name] + h}) - pole(own)) / h for name, h in nudges.items()]
    decay, turning = pole(own)
    return complex(-max(decay, 1e-9 * turning), turning), np.transpose(slopes)


def runs(
    network: NormalModes, names: Sequence[str]
) -> tuple[tuple[Signals, ...], tuple[np.ndarray, ...]]:
    """Each output of each record, and the network's run of it, with the sensor's nuisances."""
    records, simulated = [], []
    for record, left in zip(network.records, network.residuals, strict=True):
        for name, measured, missed in zip(names, record.outputs.T, left.T, strict=True):
            label = name if len(network.records) == 1 else f"{name} in {record.name}"
            records.append(Signals(record.time, measured, record.force, label))
            simulated.append(measured - missed)
    return tuple(records), tuple(simulated)


def decay_curves(
    kind: Kind, band: tuple[float, float], record: Signals, run: np.ndarray
) -> tuple[FrequencyResponse, FrequencyResponse]:
    """The transforms of a decay and of its run."""
    hertz = fft.rfftfreq(len(run), record.interval)
    inside = (band[0] <= hertz) & (hertz <= band[1])
    both = fft.rfft([record.output, run])[:, inside] * record.interval
    measured, fitted = (FrequencyResponse(hertz[inside], one, record.name, kind) for one in both)
    return measured, fitted
