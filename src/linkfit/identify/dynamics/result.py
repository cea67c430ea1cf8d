"""What a dynamics fit returns, and its verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from linkfit.identify.dynamics.evidence import Evidence, joint_rms
from linkfit.identify.dynamics.noise import Leftover
from linkfit.identify.dynamics.rivals.findings import Finding
from linkfit.identify.dynamics.task import DynamicsTask
from linkfit.identify.engine import rms
from linkfit.identify.result import Fit
from linkfit.parameter import Parameter
from linkfit.robot.changes import with_inertias
from linkfit.robot.drive import Drive
from linkfit.robot.robot import Robot

_GAIN = 0.03  # Of the held-out error. Less is not worth a new model, or a further term.
#: Of the logs' standard deviation. A model that gives only their mean leaves all of it, and still
#: beats a wrong URDF. This one leaves half of the variance.
_MOST_UNEXPLAINED = 0.7


@dataclass(frozen=True, eq=False, kw_only=True)
class Trace:
    """One stretch of a log as the fit saw it. `time` and `held_out` are (rows,), the rest (rows,
    joints). `before` and `after` are what the old and the new model make of `measured`, and
    `friction` is what the rigid bodies, rotors and springs leave of it.
    """

    time: np.ndarray
    measured: np.ndarray
    before: np.ndarray
    after: np.ndarray
    held_out: np.ndarray
    velocity: np.ndarray
    friction: np.ndarray | None = None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class DynamicsFit(Fit[Robot]):
    """`model` is the fitted robot, or after a `failure` the one that was given. Errors are RMS.

    `before` and `after` (joints,) split the old and the new model's held-out error by joint, and
    `training` the new one's training error. `advice` tells of the excitation, and `needs_more`
    names the joints that lack it.

    `noise` (joints,) is the logs' own, on the scale of those errors, and `structure` says what the
    residuals follow at each joint where they are more than that. `findings` are the assumptions
    that the logs contradict, and `unchecked` those that they cannot test. A fit that a finding
    stopped before it began has no `traces`, and its errors are NaN. If only some joints' efforts
    have the `lag`, those are the `lag_joints`.
    """

    before: np.ndarray
    after: np.ndarray
    training: np.ndarray
    terms: tuple[str, ...]
    compensation_nets: int
    advice: tuple[str, ...]
    needs_more: tuple[str, ...]
    traces: tuple[Trace, ...]
    noise: np.ndarray | None = None
    structure: Mapping[str, str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Finding, ...] = ()
    lag_joints: tuple[str, ...] = ()

    @property
    def lag(self) -> Parameter | None:
        """How many seconds after their positions the logs have their efforts, if they show any."""
        return self.parameters.get("lag")

    @property
    def gravity(self) -> list[Parameter] | None:
        """Its x, y and z in the base frame, if the logs show that the base is tilted."""
        return self._named(f"gravity/{axis}" for axis in "xyz") or None

    @property
    def gain(self) -> list[Parameter]:
        """Each joint's, if there were loaded logs. One that they do not show is not determined."""
        return self._named(f"{name}/gain" for name in self.model.joint_names)

    @property
    def payload(self) -> list[Parameter]:
        """A fitted payload's mass, and its centre in the tool's frame."""
        centre = self._named(f"payload/centre_{axis}" for axis in "xyz")
        unknown = Parameter("payload/mass", np.nan, np.inf, "kg")
        return [self.parameters.get(unknown.name, unknown), *centre] if centre else []

    def _named(self, names: Iterable[str]) -> list[Parameter]:
        return [self.parameters[name] for name in names if name in self.parameters]

    def failed(self, robot: Robot, failure: str, findings: Sequence[Finding] = ()) -> "DynamicsFit":
        """This fit, after all with a `failure`, so that its model is the `robot` that was given."""
        return replace(self, model=robot, failure=failure, verdict=failure, findings=(*findings,))

    @property
    def better(self) -> bool:
        return self.failure is None

    def summary(self) -> dict[str, Any]:
        """For JSON output, in which the errors are lists by joint."""
        names = ("better", "terms", "compensation_nets", "advice", "needs_more")
        return {
            **super().summary(),
            **{name: getattr(self, name) for name in names},
            "joint_names": self.model.joint_names,
            "held_out_error_before": self.before.tolist(),
            "held_out_error": self.after.tolist(),
            "training_error": self.training.tolist(),
            "noise": None if self.noise is None else self.noise.tolist(),
            "structure": dict(self.structure),
            "findings": [asdict(finding) for finding in self.findings],
            "unchecked": _joints_by_cause(self.unchecked),
            "lag": self.lag.value if self.lag else None,
            "lag_joints": self.lag_joints,
            "gravity": _values(self.gravity or [], "value"),
            "gain": _values(self.gain, "value"),
            "gain_error": _values(self.gain, "error"),
            "payload": self._payload_summary(),
        }

    def _payload_summary(self) -> dict[str, Any] | None:
        values, errors = (_values(self.payload, key) for key in ("value", "error"))
        if not values or not errors:
            return None
        summary = {"mass": values[0], "centre": values[1:]}
        return summary | {"mass_error": errors[0], "centre_error": errors[1:]}


def _joints_by_cause(findings: Sequence[Finding]) -> dict[str, list[str]]:
    joints: dict[str, list[str]] = {}
    for finding in findings:
        known = joints.setdefault(finding.cause, [])
        known += [name for name in finding.joints if name not in known]
    return joints


def _values(parameters: Sequence[Parameter], key: str) -> list[object] | None:
    return [parameter.summary()[key] for parameter in parameters] or None


def refused(robot: Robot, failure: str, findings: Sequence[Finding], unit: str) -> DynamicsFit:
    """The result of a fit that `findings` stopped before it began."""
    unknown = np.full(len(robot.joint_names), np.nan)
    return DynamicsFit(
        model=robot,
        failure=failure,
        verdict=failure,
        parameters={},
        training_error=np.nan,
        held_out_error=np.nan,
        unit=unit,
        before=unknown,
        after=unknown,
        training=unknown,
        terms=(),
        compensation_nets=0,
        advice=(),
        needs_more=(),
        traces=(),
        findings=tuple(findings),
    )


def judged(
    task: DynamicsTask,
    fitted: Robot,
    traces: Sequence[Trace],
    evidence: Evidence,
    unit: str,
    *,
    leftover: Leftover | None = None,
    further: Sequence[Parameter] = (),
) -> DynamicsFit:
    """The result, whose model is `fitted` if the held-out rows of `traces` bear that out.

    `further` parameters are those that the `evidence` does not hold.
    """
    measured, old, new, held_out = (
        np.concatenate([getattr(trace, name) for trace in traces])
        for name in ("measured", "before", "after", "held_out")
    )
    before, after = (joint_rms((model - measured)[held_out]) for model in (old, new))
    training = joint_rms((new - measured)[~held_out])
    unexplained = rms(after) / (rms(measured.std(axis=0)) + 1e-300)
    change = f"held-out error went from {rms(before):.4g} to {rms(after):.4g} {unit}"
    failure = None
    if not is_better(before, after):
        failure = f"The fit is no better: {change}. The old values are kept."
        if task.payload:
            failure += " A payload is only added, to a model of the bare arm: fit that one first."
    elif not unexplained < _MOST_UNEXPLAINED:
        failure = (
            f"The fit failed: {change}, but that is still {unexplained:.0%} of what varies in the "
            "logs. Check that their columns belong to these joints and to the same instants. The "
            "old values are kept."
        )
    lacking = evidence.shortcomings(task.coupling, task.payload)
    advice = tuple(f"{name} needs more motion: {why}." for name, why in lacking.items())
    nets = fitted.drive.compensation if fitted.drive and not task.payload else None
    against_noise = f" {leftover.sentence(rms(after), rms(training), unit)}" if leftover else ""
    return DynamicsFit(
        model=task.robot if failure else fitted,
        failure=failure,
        verdict=failure or f"The fit is better: {change}.{against_noise}",
        parameters={one.name: one for one in (*further, *evidence.parameters())},
        training_error=rms(training),
        held_out_error=rms(after),
        unit=unit,
        before=before,
        after=after,
        training=training,
        terms=evidence.terms,
        compensation_nets=len(nets.scales) if nets else 0,
        advice=advice or ("The motion excited every joint enough.",),
        needs_more=tuple(lacking),
        traces=tuple(traces),
        noise=leftover.noise if leftover else None,
        structure=leftover.structure if leftover else {},
    )


def is_better(before: np.ndarray, after: np.ndarray) -> bool:
    return rms(after) < (1 - _GAIN) * rms(before)


def fitted_robot(robot: Robot, inertias: np.ndarray, drive: Drive | None) -> Robot:
    """The robot with new inertias (bodies, 10), and a new drive unless that is None."""
    robot = with_inertias(robot, inertias)
    return robot if drive is None else replace(robot, fitted_drive=drive)
