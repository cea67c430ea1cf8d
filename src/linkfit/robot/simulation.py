"""An arm's motion under given efforts or under PD control.

The steps are explicit Runge-Kutta steps, which chatter when they are too long for sharp friction or
stiff gains. So each step also reports the fastest rate that its pose could have, and its own error.
A run in which either is too large is thrown away and repeated with shorter steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from linkfit.errors import LinkfitError
from linkfit.network import Network
from linkfit.network.algebra import Cholesky, merged, runge_kutta
from linkfit.network.arrays import as_floats, batch_axes, common_batch
from linkfit.robot.drive import memory_after
from linkfit.robot.dynamics import Dynamics, dynamics_weights
from linkfit.robot.lumping import lumped_inertias
from linkfit.robot.robot import Robot

#: The largest step times rate. The method is stable up to 2.6 in any direction of decay.
STABLE = 2.0
#: The first step that is tried, in seconds: a hundredth of an arm's swing.
_LONGEST_STEP = 1e-2
#: Past these, a run would take minutes, and its model is far likelier wrong than stiff.
_SHORTEST_STEP, _MOST_STEPS = 1e-7, 50_000_000
#: Steps times runs in one call of the kernel, which holds its arrays to tens of megabytes.
_STEPS_IN_MEMORY = 50_000
#: A new step is shorter than just enough by these factors, so that the next run is the last.
_STABLE_SAFETY, _ERROR_SAFETY = 1.25, 1.3

Command = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Simulation:
    """`time` (samples,) in seconds. The rest are (..., samples, joints), in SI units."""

    time: np.ndarray
    q: np.ndarray
    v: np.ndarray
    effort: np.ndarray


def fastest_rate(
    arm: Dynamics, q: ca.SX, kp: Any = 0.0, kd: Any = 0.0, remembering: bool = False
) -> ca.SX:
    """A bound, in 1/s, on how fast friction and gains act at this pose: steepest at standstill."""
    n = q.numel()
    rest, v = ca.SX.zeros(n), ca.SX.sym("v", n)
    damping, stiffness = ca.diag(rest + kd), ca.diag(rest + kp)
    if arm.drive is not None:
        memory = ca.SX.sym("memory", len(arm.drive.joint_names))
        efforts = arm.efforts(q, v, rest, memory if remembering else None)
        damping += ca.substitute(ca.jacobian(efforts, v), v, rest)
        # Memory is steepest just after a reversal, when it has 2 to go.
        springs = ca.diag(2 / arm.weights["presliding"]) @ ca.DM(arm.drive.gearing)
        stiffness += ca.jacobian(efforts, memory) @ springs
    mass = Cholesky(arm.mass_matrix(q))

    def largest_eigenvalue(matrix: ca.SX) -> ca.SX:
        ratio = ca.horzcat(*(mass.solve(column) for column in ca.horzsplit(ca.densify(matrix))))
        return ca.sqrt(ca.fabs(ca.dot(ratio, ratio.T)))

    return ca.fmax(largest_eigenvalue(damping), ca.sqrt(largest_eigenvalue(stiffness)))


def step_network(robot: Robot) -> Network:
    """One step of `h` seconds under the effort `command` - kp q - kd v, kept within ±`limit`.

    `command` (3, joints) is for the step's start, middle and end. `state` is positions, then
    velocities. `error` estimates the step's error in velocity, and `rate` is `fastest_rate`.
    """
    robot.network("forward_dynamics")  # It refuses an arm whose accelerations are undefined.
    chain, drive, n = robot.chain, robot.drive, len(robot.joint_names)
    remembering = drive is not None and drive.has_memory
    gearing = ca.DM(drive.gearing if drive else np.eye(n))
    weights = {k: ca.SX(ca.DM(w.value)) for k, w in dynamics_weights(chain, drive).items()}
    weights["inertias"] = ca.SX(ca.DM(lumped_inertias(chain)))

    def formula(
        state: ca.SX, memory: ca.SX, h: ca.SX, command: ca.SX, kp: ca.SX, kd: ca.SX, limit: ca.SX
    ) -> dict[str, ca.SX]:
        arm, slopes = Dynamics.of(chain, drive, weights), []

        def memory_at(x: ca.SX) -> ca.SX:
            if not remembering:
                return memory
            return memory_after(memory, gearing @ (x[:n] - state[:n]), weights["presliding"])

        def slope(x: ca.SX, t: ca.SX) -> ca.SX:
            s = t / h
            parabola = ca.vertcat((1 - s) * (1 - 2 * s), 4 * s * (1 - s), s * (2 * s - 1))
            effort = ca.fmin(ca.fmax(command.T @ parabola - kp * x[:n] - kd * x[n:], -limit), limit)
            slopes.append(arm.accelerations(x[:n], x[n:], effort, memory_at(x)))
            return ca.vertcat(x[n:], slopes[-1])

        after = runge_kutta(slope, state, h)
        slope(after, h)  # In place of the last stage, this gives a third-order step to compare.
        error = h / 6 * ca.norm_inf(slopes[-1] - slopes[-2])
        rate = fastest_rate(arm, state[:n], kp, kd, remembering=True)
        results = {"next_state": after, "next_memory": memory_at(after)}
        return merged(results | {"error": error, "rate": rate})

    motors = (gearing.shape[0],)
    inputs = {"state": (2 * n,), "memory": motors, "h": (), "command": (3, n)}
    inputs |= dict.fromkeys(("kp", "kd", "limit"), (n,))
    return Network("simulation_step", formula, inputs, shapes={"next_memory": motors})


_STEPS: WeakKeyDictionary[Robot, Network] = WeakKeyDictionary()


def simulate(
    robot: Robot,
    time: ArrayLike,
    q0: ArrayLike,
    v0: ArrayLike | None = None,
    *,
    efforts: ArrayLike | None = None,
    reference: ArrayLike | None = None,
    reference_velocity: ArrayLike | None = None,
    kp: ArrayLike | None = None,
    kd: ArrayLike | None = None,
    tolerance: float = 1e-4,
    threads: int | None = None,
    device: str = "cpu",
) -> Simulation:
    """The motion at `time` (samples,) from `q0` and `v0` (..., joints), for any leading axes.

    `efforts` (..., samples, joints) change linearly between samples; without them the arm swings
    freely. With a `reference` of that shape and gains `kp` and `kd` (..., joints), a continuous PD
    controller tracks it: `efforts` are then its feed-forward, and the sum is kept within the
    effort limits. A record of shape (joints,) is constant. Position limits stop nothing.

    `tolerance` bounds the steps' estimated errors in velocity, summed over a second.
    """
    times, n = _checked_time(time), len(robot.joint_names)
    tracking = any(value is not None for value in (reference, reference_velocity, kp, kd))
    if tracking and any(value is None for value in (reference, kp, kd)):
        raise LinkfitError("PD tracking needs all of `reference=`, `kp=` and `kd=`.")
    if not 0 < tolerance < np.inf:
        raise LinkfitError(f"`tolerance=` must be a positive number, not {tolerance}.")
    given = {"q0": q0, "v0": v0, "kp": kp, "kd": kd}
    records = {"efforts": efforts, "reference": reference, "reference_velocity": reference_velocity}
    shapes = dict.fromkeys(given, (n,)) | dict.fromkeys(records, (len(times), n))
    values = {
        k: _checked(k, value, shapes[k], robot.joint_names)
        for k, value in (given | records).items()
    }
    if (values["kp"] < 0).any() or (values["kd"] < 0).any():
        raise LinkfitError("`kp=` and `kd=` must not be negative.")
    batch = common_batch({k: batch_axes(k, values[k], shapes[k]) for k in values})
    command = _command(times, values, tracking, reference_velocity is not None)
    start = np.concatenate([np.broadcast_to(values[k], (*batch, n)) for k in ("q0", "v0")], -1)
    limit = robot.effort_limit if tracking else np.full(n, np.inf)
    fixed: dict[str, Any] = {"kp": values["kp"], "kd": values["kd"], "limit": limit}
    fixed |= {"threads": threads, "device": device}
    states = _trusted_run(robot, _Scenario(times, start, command, fixed, tolerance))
    q, v = states[..., :n], states[..., n:]
    effort = command(times) - values["kp"][..., None, :] * q - values["kd"][..., None, :] * v
    return Simulation(times, q, v, effort.clip(-limit, limit))


def _checked_time(time: ArrayLike) -> np.ndarray:
    times = as_floats("`time=`", time)
    if times.ndim != 1 or len(times) < 2 or not np.isfinite(times).all():
        raise LinkfitError("`time=` must be a list of at least two finite times, in seconds.")
    if (stuck := np.diff(times) <= 0).any():
        raise LinkfitError(f"`time=` must increase, but does not at sample {stuck.argmax() + 2}.")
    return times


def _checked(
    name: str, value: ArrayLike | None, shape: tuple[int, ...], joints: list[str]
) -> np.ndarray:
    """(..., *shape). None is zero, and one number, or one for each joint, is repeated."""
    array = as_floats(f"`{name}=`", 0.0 if value is None else value, joints)
    if not np.isfinite(array).all():
        raise LinkfitError(f"`{name}=` holds a value that is not finite. Fill it in or omit it.")
    return np.broadcast_to(array, shape) if array.shape in ((), shape[-1:]) else array


def _command(
    times: np.ndarray, values: dict[str, np.ndarray], tracking: bool, has_velocity: bool
) -> Command:
    """The part of the effort that does not depend on the state, (..., len(t), joints) at `t`."""
    from scipy.interpolate import CubicHermiteSpline, PchipInterpolator, make_interp_spline

    forward = make_interp_spline(times, values["efforts"], k=1, axis=-2)
    if not tracking:
        return forward
    if has_velocity:
        positions, rates = np.broadcast_arrays(values["reference"], values["reference_velocity"])
        path = CubicHermiteSpline(times, positions, rates, axis=-2)
        speed = make_interp_spline(times, rates, k=1, axis=-2)
    else:
        path = PchipInterpolator(times, values["reference"], axis=-2)
        speed = path.derivative()
    kp, kd = values["kp"][..., None, :], values["kd"][..., None, :]
    return lambda t: forward(t) + kp * path(t) + kd * speed(t)


@dataclass(frozen=True, eq=False)
class _Scenario:
    """`start` is (..., 2 joints), and `fixed` has the step's arguments that never change."""

    times: np.ndarray
    start: np.ndarray
    command: Command
    fixed: dict[str, Any]
    tolerance: float


def _trusted_run(robot: Robot, scenario: _Scenario) -> np.ndarray:
    """The states (..., samples, 2 joints) of the first run that is both stable and accurate."""
    if robot not in _STEPS:
        _STEPS[robot] = step_network(robot)
    n, duration = len(robot.joint_names), scenario.times[-1] - scenario.times[0]
    # An arm that starts on the move has been sliding.
    memory = np.sign(
        scenario.start[..., n:] @ (robot.drive.gearing if robot.drive else np.eye(n)).T
    )
    h = min(_LONGEST_STEP, float(np.diff(scenario.times).max()))
    while h >= max(_SHORTEST_STEP, duration / _MOST_STEPS):
        states, shorten = _run(_STEPS[robot], scenario, h, memory)
        if states is not None:
            return states
        h /= shorten
    raise LinkfitError(
        f"{robot.name} cannot be simulated reliably: {duration:g} s would need steps of {h:.1g} s "
        "or less. Its motion runs away, or its gains or friction are too stiff for its inertia. "
        "Check the efforts and inertias, lower the gains, or simulate a shorter time."
    )


def _run(
    step: Network, scenario: _Scenario, h: float, memory: np.ndarray
) -> tuple[np.ndarray | None, float]:
    """The states at `times` by steps of at most `h`; or None, and how much shorter to make them."""
    times, state = scenario.times, scenario.start
    counts = np.ceil(np.diff(times) / h * (1 - 1e-9)).astype(int)  # Rounding must not add a step.
    marks = np.r_[0, counts.cumsum()]
    chunk = max(_STEPS_IN_MEMORY // max(prod(state.shape[:-1]), 1), 8)
    kept, error = [state[..., None, :]], np.zeros(state.shape[:-1])
    for first in range(0, marks[-1], chunk):
        last = min(first + chunk, marks[-1])
        t = np.interp(np.arange(2 * first, 2 * last + 1) / 2, marks, times)
        u, lengths = scenario.command(t), np.diff(t[::2])
        commands = np.stack([u[..., :-1:2, :], u[..., 1::2, :], u[..., 2::2, :]], axis=-2)
        out = step.scan(
            {"h": lengths, "command": commands}, state=state, memory=memory, **scenario.fixed
        )
        stiff = np.fmax.reduce(out["rate"] * lengths, axis=None, initial=0.0) / STABLE
        if stiff > 1:
            return None, _STABLE_SAFETY * min(stiff, 100.0)  # An unstable run overstates its rate.
        error += out["error"].sum(-1)
        excess = error.max(initial=0.0) / (scenario.tolerance * (times[-1] - times[0]))
        if not (excess <= 1 and np.isfinite(out["next_state"]).all()):
            # The estimate is of third order. Like any step control, it is trusted only so far.
            shorten = _ERROR_SAFETY * np.nan_to_num(excess, nan=np.inf) ** (1 / 3)
            return None, float(np.clip(shorten, 2, 8))
        state, memory = out["next_state"][..., -1, :], out["next_memory"][..., -1, :]
        kept.append(out["next_state"][..., marks[(first < marks) & (marks <= last)] - first - 1, :])
    return np.concatenate(kept, axis=-2), 1.0
