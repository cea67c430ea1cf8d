"""Training an arm on simulation error: for free swings, and logs with no usable accelerations."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.identify import engine
from linkfit.identify.dynamics import result
from linkfit.identify.dynamics.motion import Stretch, stretches
from linkfit.identify.dynamics.result import DynamicsFit, Trace
from linkfit.identify.dynamics.rollout_evidence import evidence
from linkfit.identify.dynamics.shooting import Shooter
from linkfit.identify.dynamics.unknowns import (
    FRICTION,
    Chart,
    Unknowns,
    arm_unknowns,
    payload_unknowns,
)
from linkfit.identify.dynamics.windows import FINE, Windows, cut, window_length
from linkfit.identify.log import Log
from linkfit.robot.robot import Robot
from linkfit.robot.simulation import simulate

# Seconds. A driven arm is often unstable without its controller, so its windows are shorter.
_LONGEST_FREE, _LONGEST_DRIVEN = 1.0, 0.5
_FOLDS, _FEWEST_WINDOWS = 5, 10
_ROUNDS, _SETTLED = 8, 0.9
_WORTH = 4  # Independent samples in one joint's errors over a window, to weigh the prior against.
_UNEXPLAINED = 0.25  # Of the motion within windows.


def fit_by_simulation(
    robot: Robot,
    logs: Sequence[Log],
    *,
    test: Sequence[Log] | None = None,
    coupling: np.ndarray | None = None,
    payload: bool = False,
    seed: int = 0,
) -> DynamicsFit:
    """Train inertias and friction so that short simulations follow the logs' positions.

    The arguments are `fit_dynamics`'s. A log with no efforts is a free swing. The verdict compares
    free runs from the measured state, on `test` or else on windows that are held out.
    """
    driven, parts = any(map(_is_driven, logs)), _stretches(logs)
    length = window_length(parts, _LONGEST_DRIVEN if driven else _LONGEST_FREE)
    windows = cut(parts, length, logs[0].name, _FEWEST_WINDOWS)
    fold = windows.folds(_FOLDS, seed)
    if len(np.unique(fold)) < 3:
        raise LinkfitError(f"{logs[0].name} repeats one short motion. Record a more varied one.")
    seen = np.ones(len(windows), bool) if test else fold != 0
    unseen = cut(_stretches(test), length, test[0].name, 1) if test else windows[~seen]

    gearing = np.eye(len(robot.joint_names)) if coupling is None else np.asarray(coupling, float)
    unknowns = (
        payload_unknowns(robot) if payload else arm_unknowns(robot, windows[seen], gearing, driven)
    )
    shooter = Shooter(robot.chain, unknowns.drive, unknowns.names)
    trainer = _Trainer(robot, unknowns, shooter, weighed=driven or payload)
    x, terms = trainer.select(windows[seen & (fold != 1)], windows[fold == 1])
    x = trainer.improve(x, terms, windows[seen])

    fitted = trainer.realise(x)
    old = robot if robot.has_inertias else trainer.realise(unknowns.start)
    traces = (*_traces(old, fitted, windows[seen], False), *_traces(old, fitted, unseen, True))
    before, after = (result.errors(traces, model, True) for model in ("before", "after"))
    remarks = _remarks(trainer, unseen, after, driven, (test or logs)[0].name)
    if not test:
        x = trainer.improve(x, terms, windows)
    parameters, lacking = evidence(
        robot.chain, unknowns, shooter, trainer.weights(x), terms, windows, trainer.weighed
    )
    advice = [f"{name} needs more motion: {why}." for name, why in lacking.items()]
    return DynamicsFit(
        robot=trainer.realise(x) if result.is_accepted(traces) else robot,
        before=before,
        after=after,
        training_error=result.errors(traces, "after", False),
        unit="rad or m" if robot.prismatic.any() else "rad",
        terms=tuple(name for name in ("rotor", "offset") if name in unknowns.scales) + terms,
        compensation_nets=0,
        parameters=parameters,
        advice=(*(advice or ["The motion excited every joint enough."]), *remarks),
        needs_more=tuple(lacking),
        traces=traces,
    )


def _is_driven(log: Log) -> bool:
    return log.effort is not None and bool(np.nan_to_num(log.effort).any())


def _stretches(logs: Sequence[Log]) -> list[Stretch]:
    parts = []
    for log in logs:
        if log.effort is None and any(map(_is_driven, logs)):
            raise LinkfitError(
                f"{log.name} has no efforts, though other logs do. If it is a free swing, give it "
                "efforts of zero."
            )
        with_effort = _is_driven(log)
        if not (usable := [part for part in stretches(log, with_effort) if len(part.time) >= 30]):
            raise LinkfitError(f"{log.name} is too short: it needs 30 complete rows in a run.")
        parts += usable
    return parts


@dataclass(frozen=True, eq=False)
class _Trainer:
    """`weighed` tells whether anything, an effort or a known arm, sets the scale of the masses."""

    robot: Robot
    unknowns: Unknowns
    shooter: Shooter
    weighed: bool

    def select(self, train: Windows, check: Windows) -> tuple[np.ndarray, tuple[str, ...]]:
        """A fit on `train`, with the friction terms without which `check` is clearly worse."""
        x, terms = self.unknowns.start, tuple(t for t in FRICTION if t in self.unknowns.scales)
        # Over a short window, even a poor model's error is nearly linear in the weights.
        for parts in (8, 3, 1):
            x = self.improve(x, terms, train.split(parts))
        error = self.error(x, check)
        for term in reversed(terms):
            fewer = tuple(other for other in terms if other != term)
            trial = self.improve(x, fewer, train)
            if not result.is_better(without := self.error(trial, check), error):
                x, terms, error = trial, fewer, without
        return x, terms

    def error(self, x: np.ndarray, windows: Windows) -> np.ndarray:
        misses, _ = self.shooter.misses(self.unknowns.at(x)[0], windows, windows.starts)
        return np.nan_to_num(np.sqrt(np.mean(misses[..., 0] ** 2, axis=(0, 1))), nan=np.inf)

    def improve(self, x: np.ndarray, terms: Collection[str], windows: Windows) -> np.ndarray:
        """Rounds of least squares until the error settles. Each renews the start states."""
        free, starts, last = self.unknowns.free(terms), windows.starts, np.inf
        x = x * free
        for _ in range(_ROUNDS):
            misses, starts = self.shooter.misses(self.unknowns.at(x)[0], windows, starts)
            if not (error := engine.rms(misses[..., 0])) < _SETTLED * last:
                break
            weight = np.sqrt(_WORTH / len(windows.time)) / max(error, 1e-9)
            chart = Chart.about(self.unknowns, x, weight * misses[..., 1:])
            x, last = self._round(chart, free, windows, starts, weight), error
        return x

    def _round(
        self, chart: Chart, free: np.ndarray, windows: Windows, starts: np.ndarray, weight: float
    ) -> np.ndarray:
        unknowns, embed = self.unknowns, np.eye(len(free))[:, free]

        def model(values: np.ndarray) -> Iterator[engine.Block]:
            x, turn = chart.at(embed @ values)
            yield unknowns.pull * x, unknowns.pull[:, None] * turn @ embed
            if np.isfinite(x).all():
                weights, slopes = unknowns.at(x)
                table = weight * self.shooter.misses(weights, windows, starts)[0]
                table = table.reshape(-1, table.shape[-1])
                yield table[:, 0], table[:, 1:] @ (slopes @ turn @ embed)

        lower, upper = (bound[free] for bound in unknowns.bounds)
        found = engine.minimise(model, chart.origin[free], lower, upper, 15, 5e-3)
        return chart.at(embed @ found.x)[0]

    def weights(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """A free swing is the same at any scale of mass and friction, so it keeps the prior's."""
        weights = self.unknowns.at(x)[0]
        if self.weighed or self.unknowns.drive is None:
            return weights
        prior = self.unknowns.at(self.unknowns.start)[0]["inertias"]
        scale = prior[:, 0].sum() / weights["inertias"][:, 0].sum()
        weights["rotor"] = self.unknowns.drive.weights["rotor"]
        return {k: value * (1 if k == "sharpness" else scale) for k, value in weights.items()}

    def realise(self, x: np.ndarray) -> Robot:
        weights, drive = self.weights(x), self.unknowns.drive
        inertias = weights.pop("inertias")
        new = replace(drive, weights={**drive.weights, **weights}) if drive and weights else None
        return result.fitted_robot(self.robot, inertias, new)


def _free_runs(robot: Robot, windows: Windows) -> np.ndarray:
    efforts, start = windows.effort[:, :: FINE // 8], (windows.q[:, 0], windows.v[:, 0])
    time = np.linspace(0, windows.time[-1], efforts.shape[1])
    return simulate(robot, time, *start, efforts=efforts, tolerance=1e-2).q[:, ::8]


def _traces(old: Robot, new: Robot, windows: Windows, held_out: bool) -> Iterator[Trace]:
    after = _free_runs(new, windows)
    try:
        before = _free_runs(old, windows)
    except LinkfitError:  # A massless link, or a runaway: the fit must then beat standing still.
        before = np.broadcast_to(windows.q[:, :1], after.shape)
    flags = np.full(len(windows.time), held_out)
    for k, begin in enumerate(windows.begins):
        yield Trace(begin + windows.time, windows.q[k], before[k], after[k], flags, windows.v[k])


def _remarks(
    trainer: _Trainer, unseen: Windows, error: np.ndarray, driven: bool, name: str
) -> list[str]:
    share = engine.rms(error) / engine.rms(unseen.q.std(axis=1))
    if share > _UNEXPLAINED and not driven:
        raise LinkfitError(
            f"{name} has no efforts, but is no free swing of this arm: the best model misses "
            f"{share:.0%} of its motion. If motors drove the arm, log their efforts. Otherwise "
            "check the joints' zeros and directions, and gravity."
        )
    remarks = [f"Errors are those of free runs of {unseen.time[-1]:.2g} s from the measured state."]
    if share > _UNEXPLAINED:
        remarks.append(f"The model still misses {share:.0%} of the motion: do not rely on it.")
    if not trainer.weighed:
        mass = trainer.weights(trainer.unknowns.start)["inertias"][:, 0].sum()
        source = "the robot's own" if trainer.robot.has_inertias else "a mere guess"
        remarks.append(
            f"With no efforts, the absolute mass cannot be known. The moving mass is kept at "
            f"{mass:.4g} kg, {source}; inertias, friction and efforts all scale with it."
        )
    return remarks
