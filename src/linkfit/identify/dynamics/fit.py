"""From an arm's logs to its inertias and friction, by either method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from linkfit.errors import LinkfitError, unknown_name
from linkfit.identify.dynamics.inverse import fit_by_inverse_dynamics
from linkfit.identify.dynamics.result import DynamicsFit
from linkfit.identify.dynamics.task import DynamicsTask, log_error
from linkfit.identify.engine import rms
from linkfit.identify.log import Log, true_step
from linkfit.robot.drive import why_forces_unknown
from linkfit.robot.records import DynamicsRecord

Method = Literal["inverse", "simulation"]
MAX_JOINTS, MAX_ROWS = 12, 20_000_000  # Memory grows with the rows, and with the joints squared.
_LEAST_CUTOFF = 0.5  # Hz. Any arm moves faster, and filter design counts in shares of the rate.


def fit_task(task: DynamicsTask, method: Method, cutoff: float | None) -> DynamicsFit:
    """The fit, whose model remembers what it saw and how the first log was read."""
    _check(task, method)
    simulated = method == "simulation" or all(log.effort is None for log in task.logs)
    if cutoff is not None:
        _check_cutoff(cutoff, task.logs, simulated)
    if simulated and task.loaded:
        raise LinkfitError("Gains need a fit on the efforts' error. Leave out `loaded=`.")
    if simulated:
        from linkfit.identify.dynamics.rollout import fit_by_simulation

        fit = fit_by_simulation(task)
    else:
        fit = fit_by_inverse_dynamics(task, cutoff)
    if fit.failure:
        return fit
    record, log_format = _record(fit, task.logs), task.logs[0].format or task.robot.log_format
    if fit.gain and (form := task.logs[0].format):
        gain = np.array([one.value for one in fit.gain])
        efforts = rms(np.concatenate([trace.measured for trace in fit.traces]))
        log_format = replace(form, gain=gain, effort_size=(form.effort_size[0], efforts))
    return replace(fit, model=replace(fit.model, dynamics_fit=record, log_format=log_format))


def _check(task: DynamicsTask, method: Method) -> None:
    robot, logs, n = (
        task.robot,
        [*task.logs, *task.tests, *task.loaded],
        len(task.robot.joint_names),
    )
    if method not in get_args(Method):
        raise unknown_name("method", method, get_args(Method), option="method")
    if not task.logs:
        raise LinkfitError("There is nothing to fit. Give at least one log.")
    if n > MAX_JOINTS or not 0 < sum(len(log.time) for log in logs) <= MAX_ROWS:
        raise LinkfitError(f"A fit takes up to {MAX_JOINTS} joints, and 1 to {MAX_ROWS:,} rows.")
    for log in logs:
        if log.position.shape[1] != n:
            raise log_error(log, f"has {log.position.shape[1]} joints, and the robot {n}.")
    if task.payload and not robot.has_inertias:
        raise LinkfitError(
            f"{robot.name} has no inertias to add a payload to. Fit the bare arm first, without "
            "`payload=True`."
        )
    if cause := why_forces_unknown(robot.chain, robot.mechanism.mjcf):
        raise LinkfitError(cause)
    _ = task.coupling  # Making it checks it, which should come before the work.


def _check_cutoff(cutoff: float, logs: Sequence[Log], simulated: bool) -> None:
    if simulated:
        raise LinkfitError("A fit on simulation error filters no efforts. Leave out `cutoff=`.")
    steps = [true_step(times) for log in logs if len(times := np.unique(log.time)) > 1]
    if steps and not _LEAST_CUTOFF <= cutoff <= 0.5 / min(steps):
        raise LinkfitError(
            f"`cutoff=` is in Hz, from {_LEAST_CUTOFF:g} to half of the logs' {1 / min(steps):.4g} "
            f"samples a second, so it cannot be {cutoff:g}."
        )


def _record(fit: DynamicsFit, logs: Sequence[Log]) -> DynamicsRecord:
    q = np.concatenate([log.position for log in logs])
    q = q[np.isfinite(q).all(axis=1)]
    speed = np.abs(np.concatenate([trace.velocity for trace in fit.traces]))
    load = fit.model.mean_gravity_load(q[:: 1 + len(q) // 500])
    names = tuple(fit.model.joint_names)
    return DynamicsRecord(
        joint_names=names,
        verdict=fit.verdict,
        speed=np.nanpercentile(speed, 99, axis=0),
        load=load,
        lag=fit.lag.value if fit.lag else 0.0,
        lag_joints=fit.lag_joints,
        unknown_gains=_unknown_gains(fit),
    )


def _unknown_gains(fit: DynamicsFit) -> tuple[str, ...]:
    """A later fit without a load reads its logs by the same gains, so the doubt stays."""
    if fit.gain:
        gains = zip(fit.model.joint_names, fit.gain, strict=True)
        return tuple(name for name, gain in gains if not gain.determined)
    return fit.model.dynamics_fit.unknown_gains if fit.model.dynamics_fit else ()
