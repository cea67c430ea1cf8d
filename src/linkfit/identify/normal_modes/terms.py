"""Each mode picks its own terms, as a lone oscillator does, on what the others leave to it.

The strongest goes first, since its sidebands and harmonics may have passed for weaker modes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.identify.modes.steering import Steering
from linkfit.identify.normal_modes import starts
from linkfit.identify.normal_modes.network import Mode, NormalModes
from linkfit.identify.oscillator import guess, selection
from linkfit.identify.oscillator.candidate import Candidate, Rig
from linkfit.identify.oscillator.choices import FRICTION, POLYNOMIAL, Choices, as_an_angle
from linkfit.vibration.oscillator import HOLDS, natural_rate

_TRIED_RECORDS = 3  # The search runs on the records that swing most, least and in between.
_BENDS = {
    "signed_square": 0.0,
    "drag": 0.0,
}  # With these, a first fit can follow most peaks' drift.
_CLUSTER = 0.25  # Of a mode's frequency. A swing that dies away may sweep over so much.
#: One oscillator replaces linear modes if it loses less than this of their cost, and of their size.
_AS_GOOD = 0.3
_STEPS, _FEWEST_SEARCHED = 600_000, 3  # In one run of all the modes whose terms are searched.
_FADED = 0.1  # Of its energy. A mode with less, once the stronger ones are trained, was theirs.


def with_terms(
    network: NormalModes, steering: Steering, advance: Callable[[float], None]
) -> tuple[NormalModes, list[float]]:
    """The network with each mode's terms chosen, and the frequencies of those that were dropped."""
    keep_all, chosen_of = bool(steering.wanted), partial(_chosen, sine=steering.may_be_angles)
    waiting, dropped = sorted(network.modes, key=network.energy, reverse=True), list[float]()
    done, count, searched = list[Mode](), len(waiting), most_searched(network)
    while waiting:
        mode, before = waiting.pop(0), len(waiting) + 1
        if len(done) >= searched:
            done.append(mode)
            continue
        whole = network.with_modes([*done, *waiting, mode])
        near = [one for one in waiting if one.is_beside(mode, _CLUSTER)]
        chosen = None
        if near and not keep_all:
            rest = [one for one in waiting if one not in near]
            alone = chosen_of(network.with_modes([*done, *rest, mode]), mode, thorough=False)
            lost = network.with_modes([*done, *rest, alone]).cost - whole.cost
            if lost < _AS_GOOD * min(whole.cost, sum(map(network.energy, near))):
                waiting, dropped = rest, dropped + [one.hertz for one in near]
                chosen = chosen_of(network.with_modes([*done, *rest, alone]), alone)
        done.append(chosen or chosen_of(whole, mode))
        if waiting and not done[-1].is_linear and not mode.rig.forced:
            waiting, faded = _still_ringing(network.with_modes(done), waiting, keep_all)
            dropped += [one.hertz for one in faded]
        advance(0.6 * (before - len(waiting)) / count)
    network = network.with_modes(done)
    # The first were chosen beside the misfit of those that came later, and of the sensor's offset.
    is_lopsided = any("quadratic" in mode.candidate.names for mode in done)
    if is_lopsided or (count > 1 and not all(mode.is_linear for mode in done)):
        network = chosen_again(network, steering, lambda share: advance(0.4 * share))
    return network, dropped


def chosen_again(
    network: NormalModes, steering: Steering, advance: Callable[[float], None] = lambda share: None
) -> NormalModes:
    """With all modes trained together, and then with each one's terms reviewed."""
    network = network.trained(network.modes[0].rig.training, 6).reweighed()
    for k in range(min(len(network.modes), most_searched(network))):
        modes = list(network.modes)
        modes[k] = _chosen(network, modes[k], sine=steering.may_be_angles, fresh=False)
        network = network.with_modes(modes)
        advance(1 / len(modes))
    return network


def _still_ringing(
    network: NormalModes, linear: Sequence[Mode], keep_all: bool
) -> tuple[list[Mode], list[Mode]]:
    """Some `linear` modes, fitted to what the `network` leaves: those that ring, and the rest."""
    again = starts.ringing(network, np.array([*map(_pole, linear)]))
    pairs = zip(again, linear, strict=True)
    kept = [
        new for new, old in pairs if keep_all or network.energy(new) >= _FADED * network.energy(old)
    ]
    return kept, [mode for mode in again if mode not in kept]


def most_searched(network: NormalModes) -> int:
    """How many of the strongest modes pick terms. The others stay linear."""
    rows = sorted(len(record.time) for record in network.records)[-_TRIED_RECORDS:]
    strongest = sorted(network.modes, key=network.energy, reverse=True)
    steps = np.cumsum([sum(rows) * mode.rig.split(mode.candidate) for mode in strongest])
    return max(int(np.count_nonzero(steps <= _STEPS)), _FEWEST_SEARCHED)


def _pole(mode: Mode) -> complex:
    decay = mode.candidate.weights["viscous"] / 2
    return complex(-decay, np.sqrt(max(mode.candidate.weights["spring"] - decay**2, 1e-300)))


def _choices(rig: Rig, candidate: Candidate) -> Choices:
    """A mode keeps its spring, or its sine and that one's offset."""
    required = frozenset({"spring", "sine", "offset"} & {*candidate.names})
    allowed = required | {*POLYNOMIAL, *FRICTION, *(["delay"] if rig.forced else [])}
    return Choices(allowed, required, (2,), HOLDS[:1], candidate.all_weights["radian"])


def _or_pendulum(rig: Rig, best: selection.Scored) -> Candidate:
    """A sine in place of a spring that softens, if it does as well. It holds at any swing."""
    own, rig = best.candidate, replace(rig, motion=guess.scales(rig.records, rig.measured))
    radian, may_be_pendulum = as_an_angle(rig.motion[0])
    if not may_be_pendulum:
        return own
    # The sensor's offset was taken out to suit the spring, so it is fitted again.
    choices = _choices(rig, own.changed("spring", sine=0.0, offset=0.0, radian=radian))
    names = ["sine", "viscous", "offset", *(["gain"] if rig.forced else [])]
    sketches = [guess.Sketch.of(record) for record in rig.records]
    other = selection.improve(rig, choices, guess.first_fit(rig, sketches, 2, choices, names))
    return other.candidate.changed("offset") if other.beats(best) else own


def with_damping(rig: Rig, candidate: Candidate, earlier: float = 0.0) -> Candidate:
    """Drag fades with the swing. The rest may be too slight to prove, but needs an error bar.

    So slight a weight trains slowly, and starts from any `earlier` value.
    """
    if set(candidate.names) & set(FRICTION) - {"drag"}:
        return candidate
    viscous = earlier or 2e-5 * natural_rate(candidate.weights)
    return rig.train(candidate.changed(viscous=viscous), rig.training)[0]


def _chosen(
    network: NormalModes, mode: Mode, *, sine: bool, thorough: bool = True, fresh: bool = True
) -> Mode:
    """One of the network's modes, with the terms that its part of the records supports.

    A `fresh` one may be far from its best fit. Unless it is `thorough`, no terms are swapped.
    With `sine`, it may be a pendulum.
    """
    every = range(len(network.records))
    by_swing = np.argsort([np.abs(run).max() for run in mode.runs])
    some = np.unique(by_swing[np.linspace(0, len(every) - 1, _TRIED_RECORDS).round().astype(int)])
    rig = network.rig_for(mode, some.tolist())
    best = replace(mode.candidate, starts=mode.candidate.starts[some])
    if fresh and mode.is_linear:
        trials = [
            selection.score(rig, _grown(rig, one, mode)) for one in (best, best.changed(**_BENDS))
        ]
        best = trials[1].candidate if trials[1].beats(trials[0]) else trials[0].candidate
    best = selection.improve(rig, _choices(rig, best), best, swaps=False).candidate
    if thorough and not replace(mode, candidate=best).is_linear:
        scored = selection.improve(rig, _choices(rig, best), best)
        best = _or_pendulum(rig, scored) if sine and scored.softens else scored.candidate
    best = with_damping(rig, best, mode.candidate.all_weights["viscous"])
    if len(some) < len(every):
        rig, states = network.rig_for(mode, every), mode.candidate.starts.copy()
        states[some] = best.starts
        best = replace(best, starts=states)
        if fresh:
            best = _grown(rig, best, mode, names=[])
            best = rig.train(best, rig.training, evaluations=8, tolerance=1e-3)[0]
        else:
            best = selection.improve(rig, _choices(rig, best), best, swaps=False).candidate
    found = replace(mode, candidate=best)
    return found if all(np.isfinite(run).all() for run in found.runs) else mode


def _grown(
    rig: Rig, candidate: Candidate, mode: Mode, names: Sequence[str] | None = None
) -> Candidate:
    """Trained on its first cycles, and then on more. With `names`, only those and the starts."""
    periods = np.array([1 / (mode.hertz * record.interval) for record in rig.records])
    onsets = np.array(
        [np.argmax(np.abs(r.output) > 0.3 * np.abs(r.output).max()) for r in rig.records]
    )
    first = guess.first_rows(rig, onsets + 8 * periods)
    candidate = rig.train(candidate, first, names=[], evaluations=4)[0]
    return candidate if names is not None else guess.grown(rig, candidate, onsets, periods)
