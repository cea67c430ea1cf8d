"""Three ways to learn an arm's efforts from one log: specialised, dense, and classical."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from time import process_time

import numpy as np
from scipy import signal

from linkfit.api.dynamics import fit_dynamics
from linkfit.errors import LinkfitWarning
from linkfit.identify.engine import held_out_rows, rms
from linkfit.identify.log import Log
from linkfit.network.regression import Settings, regress
from linkfit.robot.drive import LINEAR, SHAPES
from linkfit.robot.dynamics import inverse_dynamics_network
from linkfit.robot.robot import Robot

SPECIALISED, DENSE, CLASSICAL = "specialised network", "dense network", "classical least squares"
#: What is tried for the dense net, one choice at a time; and the same with slower nets too.
CHOICES: Mapping[str, Sequence] = {
    "features": ("plain", "friction", "angles"),
    "rate": (3e-3, 1e-2, 3e-2, 0.1),
    "decay": (0.01, 0.1, 0.3, 1.0),
    "activation": ("silu", "tanh", "relu"),
    "depth": (1, 2, 3),
    "width": (32, 64, 128),
    "steps": (1000, 3000, 9000),
}
WIDER_CHOICES = {
    **{name: CHOICES[name] for name in ("features", "rate", "decay", "activation")},
    "steps": (1000, 3000, 9000, 27000),  # A larger net pays only if it trains for long enough.
    "depth": CHOICES["depth"],
    "width": (32, 64, 128, 256),
}
_RETUNED = ("rate", "decay")  # For a shorter log. Any other choice would be compiled anew.
_WORTHWHILE = 0.97  # Of the held-out error. Seeds differ by more, so a smaller gain is chance.
_SETTLING = 1.5  # Periods of the cutoff, in which a filter is unsettled at each end.
_CREEP = 0.03  # rad/s, over which the dense net's hint of friction changes sign.


@dataclass(frozen=True, eq=False)
class Samples:
    """(rows, joints) each, on an even clock and without what lies above a cutoff."""

    q: np.ndarray
    v: np.ndarray
    a: np.ndarray
    effort: np.ndarray

    @classmethod
    def of(cls, log: Log, cutoff: float) -> "Samples":
        time = np.linspace(log.time[0], log.time[-1], len(log.time))
        step = time[1] - time[0]
        low_pass = signal.butter(4, cutoff, fs=1 / step, output="sos")
        assert log.effort is not None
        both = np.hstack([log.position, log.effort])
        even = np.column_stack([np.interp(time, log.time, column) for column in both.T])
        q, effort = np.hsplit(signal.sosfiltfilt(low_pass, even, axis=0), 2)
        v = np.gradient(q, step, axis=0)
        ends = round(_SETTLING / cutoff / step)
        return cls(*(x[ends:-ends] for x in (q, v, np.gradient(v, step, axis=0), effort)))

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        return Samples(self.q[rows], self.v[rows], self.a[rows], self.effort[rows])


@dataclass(frozen=True)
class DenseSettings(Settings):
    """The `features` add to q, v and a: "friction" the sign of v, and "angles" sines as well."""

    features: str = "angles"


@dataclass(frozen=True)
class Score:
    """What a learner made of the first `seconds` of a log. `errors` are RMS, for each test.

    `training` is the processor seconds that it took, without the `tuning` of its `settings`.
    """

    learner: str
    seconds: float
    weights: int
    training: float
    errors: Mapping[str, float]
    tuning: float = 0.0
    settings: DenseSettings | None = None


#: A model of the efforts, and the number of its weights.
Learned = tuple[Callable[[Samples], np.ndarray], int]


def specialised(robot: Robot, log: Log) -> Learned:
    """`fit_dynamics` with its defaults, which chooses its own terms. A failed fit is the file's."""
    # Its notes are about a made-up log, and would stand at the head of the papers' report.
    with warnings.catch_warnings(action="ignore", category=LinkfitWarning):
        model = fit_dynamics(robot, log).model
    count = 10 * len(model.chain.bodies)
    if drive := model.drive:
        count += sum(int(np.count_nonzero(drive.weights[name])) for name in LINEAR)
        count += sum(drive.weights[name].size for name in SHAPES)
        if nets := drive.compensation:
            count += nets.hidden.size + nets.output.size
    return lambda at: model.inverse_dynamics(at.q, at.v, at.a), count


def classical(robot: Robot, data: Samples) -> Learned:
    """Weighted least squares on the base parameters, rotors, two frictions and an offset."""
    regressor = inverse_dynamics_network(robot.chain).derivative("tau", "inertias").bind()

    def rows(at: Samples) -> np.ndarray:
        rigid = regressor(q=at.q, v=at.v, a=at.a)["d_tau_d_inertias"].reshape(*at.q.shape, -1)
        motors = (at.a, at.v, np.sign(at.v), np.ones_like(at.v))
        return np.dstack([rigid, *(term[..., None] * np.eye(at.q.shape[1]) for term in motors)])

    design, weights = rows(data), np.ones(data.q.shape[1])
    for _ in range(2):
        table = (design * weights[:, None]).reshape(data.effort.size, -1)
        values, _, rank, _ = np.linalg.lstsq(table, (data.effort * weights).ravel(), 1e-8)
        weights = 1 / (design @ values - data.effort).std(axis=0)
    return lambda at: rows(at) @ values, int(rank)


def dense(data: Samples, settings: DenseSettings, seed: int) -> Learned:
    def features(at: Samples) -> np.ndarray:
        parts = [np.sin(at.q), np.cos(at.q)] if settings.features == "angles" else [at.q]
        if settings.features != "plain":
            parts.append(np.tanh(at.v / _CREEP))
        return np.hstack([*parts, at.v, at.a])

    net = regress(features(data), data.effort, settings, seed)
    return lambda at: net(features(at)), net.weights


def tuned(data: Samples, start: DenseSettings, choices: Mapping[str, Sequence]) -> DenseSettings:
    """The settings that do best on stretches of the training log that are held out."""
    held, best = held_out_rows(len(data.q)), start

    @cache
    def error(settings: DenseSettings) -> float:
        model = dense(data[~held], settings, 0)[0]
        return float(np.nan_to_num(rms(model(data[held]) - data.effort[held]), nan=np.inf))

    for name, values in choices.items():
        trial = min((replace(best, **{name: value}) for value in values), key=error)
        if error(trial) < _WORTHWHILE * error(best):
            best = trial
    return best


@dataclass(frozen=True, eq=False)
class Contest:
    """Each learner gets the `training` log's first seconds. `tests` play no part in any choice.

    The dense net is tuned over `choices`, and then trained from each of `seeds`.
    """

    robot: Robot
    training: Log
    tests: Mapping[str, Log]
    cutoff: float
    seeds: Sequence[int]
    choices: Mapping[str, Sequence]

    def scores(self, durations: Sequence[float]) -> list[Score]:
        """The longest comes first, and shorter ones tune only the dense net's decay and rate."""
        tests = {name: Samples.of(log, self.cutoff) for name, log in self.tests.items()}
        found, settings, choices = [], DenseSettings(), self.choices

        def score(learner: str, seconds: float, learn: Callable, *given: object) -> Score:
            began = process_time()
            model, weights = learn(*given)
            spent = process_time() - began
            errors = {name: rms(model(test) - test.effort) for name, test in tests.items()}
            return Score(learner, seconds, weights, spent, errors)

        for seconds in sorted(durations, reverse=True):
            log = self.training.part(stop=self.training.time[0] + seconds)
            data = Samples.of(log, self.cutoff)
            found.append(score(SPECIALISED, seconds, specialised, self.robot, log))
            found.append(score(CLASSICAL, seconds, classical, self.robot, data))
            began = process_time()
            settings = tuned(data, settings, choices)
            tuning = process_time() - began
            for seed in self.seeds:
                own = score(DENSE, seconds, dense, data, settings, seed)
                found.append(replace(own, tuning=tuning, settings=settings))
            choices = {name: choices[name] for name in _RETUNED if name in choices}
        return found


def medians(scores: Sequence[Score]) -> list[Score]:
    """One score for each learner and duration, over the seeds."""
    found = []
    for key in dict.fromkeys((one.learner, one.seconds) for one in scores):
        own = [one for one in scores if (one.learner, one.seconds) == key]
        errors = {k: float(np.median([one.errors[k] for one in own])) for k in own[0].errors}
        training = float(np.median([one.training for one in own]))
        found.append(replace(own[0], errors=errors, training=training))
    return found


def seconds_needed(scores: Sequence[Score], learner: str, test: str, error: float) -> float:
    """The shortest log from which on a learner's error is at most this, or else infinity."""
    own = sorted((one for one in scores if one.learner == learner), key=lambda one: -one.seconds)
    needed = np.inf
    for one in own:
        if one.errors[test] > error:
            break
        needed = one.seconds
    return needed


def in_words(settings: DenseSettings) -> str:
    return ", ".join(f"{field.name} {getattr(settings, field.name)}" for field in fields(settings))
