"""One lane's Newton steps, as networks from a state to the next state and a verdict.

A state is the joints, then the values named in `STATE`.
"""

from math import prod

import casadi as ca
import numpy as np

from linkfit.ik.problem import TURN, Arm, Problem, Task
from linkfit.network import Network
from linkfit.network.algebra import Cholesky, choose, clip
from linkfit.robot.kinematics import Pose, fixed_placements, path_poses

#: Steps taken; det JᵀJ over its median; then the errors in metres and radians.
STATE = AGE, VOLUME, POSITION_ERROR, ROTATION_ERROR = range(4)
#: Values of `done`. Only a step that lands within limits and on target says ARRIVED.
ARRIVED, GAVE_UP, OUTSIDE, STALLED = 1, 2, 3, 4

POLISHED = 1e-10  # Tighter than the promised 1e-9, so that a double root is found within 1e-4 rad.
_DAMPING = 0.04  # Times the squared error: long steps far away, and Newton's pace at the end.
_ROUGH_STEPS, _POLISH_STEPS = 14, 40
_STILL = 1e-3  # After a rough step this short, one polishing step is nearly always enough.
_SLACK = 1e-7  # A joint this far past a limit is on it, and does not take another turn.


def _twist_to(task: Task, T: Pose, goal: Pose, length: float) -> ca.SX:
    """The way from `T` to the goal, in T's axes. A turn by θ has length 2 sin(θ/2)."""
    shift = T.R.T @ (goal.p - T.p) / length
    R = T.R.T @ goal.R
    if task is Task.POSITION:
        return shift
    if task is Task.DIRECTION:
        stretch = ca.sqrt(2 / ca.fmax(1 + R[2, 2], 1e-6))
        return ca.vertcat(shift, -R[1, 2] * stretch, R[0, 2] * stretch)
    return ca.vertcat(shift, _axis_sine(R) / ca.sqrt(ca.fmax(1 + ca.trace(R), 1e-6)))


def _axis_sine(R: ca.SX) -> ca.SX:
    """A rotation's axis times twice the sine of its angle."""
    return ca.vertcat(R[2, 1] - R[1, 2], R[0, 2] - R[2, 0], R[1, 0] - R[0, 1])


def errors(problem: Problem, q: ca.SX, goal: Pose) -> tuple[ca.SX, ca.SX]:
    """The tool's distance (m) and angle (rad) from the goal, on the exact geometry."""
    chain = problem.arm.chain
    T = path_poses(chain, fixed_placements(chain), q)[-1]
    R = T.R.T @ goal.R
    angle = {
        Task.POSITION: ca.SX(0),
        Task.DIRECTION: ca.atan2(ca.norm_2(R[:2, 2]), R[2, 2]),
        Task.POSE: ca.atan2(ca.norm_2(_axis_sine(R)), ca.trace(R) - 1),
    }
    return ca.norm_2(goal.p - T.p), angle[problem.task]


def damped_step(jacobian: ca.SX, twist: ca.SX, damping: ca.SX) -> tuple[ca.SX, ca.SX]:
    """The damped least-squares step, and the determinant of the smaller normal matrix."""
    rows, columns = jacobian.shape
    if columns <= rows:
        factors = Cholesky(jacobian.T @ jacobian + damping * ca.SX.eye(columns))
        return factors.solve(jacobian.T @ twist), prod(factors.pivots)
    factors = Cholesky(jacobian @ jacobian.T + damping * ca.SX.eye(rows))
    return jacobian.T @ factors.solve(twist), prod(factors.pivots)


def _frozen(arm: Arm, q: ca.SX, jacobian: ca.SX, twist: ca.SX) -> ca.SX:
    """The Jacobian without the joints that the goal presses against a limit."""
    columns = ca.horzsplit(jacobian)
    for j in np.flatnonzero(~arm.free[: len(columns)]).tolist():
        pull = ca.dot(columns[j], twist)
        pressed = choose(
            pull > 0, q[j] >= arm.chain.upper[j] - 1e-6, q[j] <= arm.chain.lower[j] + 1e-6
        )
        columns[j] = columns[j] * ca.logic_not(pressed)
    return ca.horzcat(*columns)


def _nearest_turn(angle: ca.SX, near: ca.SX | float) -> ca.SX:
    return angle + TURN * ca.floor((near - angle) / TURN + 0.5)


def within_limits(arm: Arm, j: int, value: ca.SX, near: ca.SX | float) -> ca.SX:
    """Joint j within its limits, on the turn nearest to `near` that they allow."""
    lower, upper = float(arm.chain.lower[j]), float(arm.chain.upper[j])
    if arm.free[j]:
        value = _nearest_turn(value, clip(near, lower, upper))
        if upper < np.inf:
            value -= TURN * (value > upper + _SLACK)
        if lower > -np.inf:
            value += TURN * (value < lower - _SLACK)
    elif arm.periodic[j]:
        value = _nearest_turn(value, (lower + upper) / 2)
    return clip(value, lower, upper)


def _moved(arm: Arm, q: ca.SX, step: ca.SX, near: ca.SX | np.ndarray) -> ca.SX:
    moved = q + step * arm.units
    return ca.vertcat(*(within_limits(arm, j, moved[j], near[j]) for j in range(arm.joints)))


def _outside(arm: Arm, q: ca.SX, margin: float) -> ca.SX:
    beyond = ca.SX(0)
    for j in np.flatnonzero(~arm.free).tolist():
        off = within_limits(arm, j, q[j], 0) - q[j]
        gap = ca.fabs(_nearest_turn(off, 0) if arm.periodic[j] else off)
        beyond = ca.fmax(beyond, gap / arm.units[j])
    return beyond > margin


def aim_of(problem: Problem, goal: Pose) -> ca.SX:
    """What `rough_step` takes for a goal: a point, then a z axis, then an x axis."""
    aim = problem.aim(goal)
    return ca.vertcat(aim.p, aim.R[:, 2], aim.R[:, 0])[: aim_width(problem)]


def aim_width(problem: Problem) -> int:
    return {Task.POSITION: 3, Task.DIRECTION: 6, Task.POSE: 9}[problem.task]


def _last_joint(arm: Arm, T_base_hub: Pose, x: ca.SX, rolled: ca.SX | float = 0) -> ca.SX:
    """The last joint's value that turns the hub's x axis to `x`, once it has `rolled` further."""
    last = arm.chain.bodies[arm.chain.depth - 1]
    roll = ca.atan2(ca.dot(T_base_hub.R[:, 1], x), ca.dot(T_base_hub.R[:, 0], x)) - rolled
    return (roll - last.offset) * last.multiplier


def roll_from_pose(problem: Problem) -> Network:
    """Completes a proposal that leaves out the last joint."""

    def formula(q: ca.SX, target: ca.SX) -> dict[str, ca.SX]:
        T, _ = problem.arm.linearised(q, problem.rough_chain)
        x = problem.aim(problem.task.goal(target)).R[:, 0]
        return {"q_all": ca.vertcat(q, _last_joint(problem.arm, T, x))}

    return Network("roll", formula, {"q": (problem.rough_joints,), "target": (problem.task.width,)})


def rough_step(problem: Problem) -> Network:
    """A step of the search, cheap enough for single precision. It needs only AGE and VOLUME.

    With isolated solutions it ignores the limits until it has arrived: they would only trap it.
    """
    arm, n, unknowns = problem.arm, problem.arm.joints, problem.rough_joints
    task = Task.DIRECTION if unknowns < n else problem.task

    def formula(state: ca.SX, aim: ca.SX) -> dict[str, ca.SX]:
        q, age = state[:unknowns], state[n + AGE]
        point, z, x = ca.vertsplit(ca.vertcat(aim, ca.SX.zeros(9))[:9], 3)
        T, full = arm.linearised(q, problem.rough_chain)
        twist = _twist_to(task, T, Pose(ca.horzcat(x, ca.cross(z, x), z), point), arm.length)
        jacobian = full[: task.equations, :]
        if problem.redundant:
            jacobian = _frozen(arm, q, jacobian, twist)
        miss = ca.sumsqr(twist)
        step, volume = damped_step(jacobian, twist, _DAMPING * miss + 1e-6)
        q = q + step * arm.units[:unknowns]
        if problem.redundant:
            q = ca.vertcat(
                *(q[j] if arm.free[j] else within_limits(arm, j, q[j], 0) for j in range(unknowns))
            )
        if unknowns < n:
            q = ca.vertcat(q, _last_joint(arm, T, x, full[5, :] @ step))
        still = ca.sumsqr(step) < _STILL**2
        over = ca.logic_or(still, age >= _ROUGH_STEPS - 1)
        if arm.chain.bend:
            # These steps find the bent values, and the polish starts from their readings.
            q = choose(over, 2 * q - arm.chain.bend.apply(q=q)["bent"], q)
        # A step that has not settled may yet end within the limits.
        outside = 0 if problem.redundant else ca.logic_and(still, _outside(arm, q, 0.02))
        verdict = choose(miss < 1e-2**2, choose(outside, OUTSIDE, ARRIVED), GAVE_UP)
        return {"next_state": ca.vertcat(q, age + 1, volume), "done": over * verdict}

    return Network("rough_step", formula, {"state": (n + 2,), "aim": (aim_width(problem),)})


def polish_step(problem: Problem) -> Network:
    """A step on the exact geometry, then limits and wrapping, then the check of what results.

    Within `settle` (m, rad) it takes no long step. Near a singularity that keeps a moving arm from
    swinging a joint round just to match the last digits of a rounded target.
    """
    arm, task, n = problem.arm, problem.task, problem.arm.joints

    def formula(state: ca.SX, target: ca.SX, near: ca.SX, settle: ca.SX) -> dict[str, ca.SX]:
        q, age, goal = state[:n], state[n + AGE], task.goal(target)
        T, jacobian = arm.linearised(q)
        twist = _twist_to(task, T, goal, arm.length)
        jacobian = _frozen(arm, q, jacobian[: task.equations, :], twist)
        miss = ca.sumsqr(twist)
        step, volume = damped_step(jacobian, twist, _DAMPING * miss + 1e-14)
        placed = ca.sumsqr(twist[:3]) < (settle[0] / arm.length) ** 2
        close = ca.logic_and(placed, miss - ca.sumsqr(twist[:3]) < settle[1] ** 2)
        step *= ca.logic_not(ca.logic_and(close, ca.sumsqr(step) > 1e-2**2))
        q = _moved(arm, q, step, near)
        distance, angle = errors(problem, q, goal)
        # Beside a fold with no root it wanders for ever. Slow progress is borne only when close.
        error, before = distance + angle, state[n + POSITION_ERROR] + state[n + ROTATION_ERROR]
        late = ca.logic_and(age >= 4, error * (age + 1) ** 6 > 100)
        hopeless = ca.logic_or(ca.logic_and(late, error > 0.8 * before), age >= _POLISH_STEPS - 1)
        ended = choose(ca.sumsqr(step) < 1e-11**2 + 1e-8 * miss, STALLED, GAVE_UP * hopeless)
        return {
            "next_state": ca.vertcat(q, age + 1, volume / problem.typical_volume, distance, angle),
            "done": choose(error < POLISHED, ARRIVED, ended),
        }

    inputs = {"state": (n + len(STATE),), "target": (task.width,), "near": (n,), "settle": (2,)}
    return Network("polish_step", formula, inputs)


def descent_step(problem: Problem) -> Network:
    """A step that never makes things worse, for targets that may have no solution.

    `weight` scales the orientation's part in the cost. At zero only the position counts.
    """
    arm, task, n = problem.arm, problem.task, problem.arm.joints

    def formula(q: ca.SX, damping: ca.SX, target: ca.SX, weight: ca.SX) -> dict[str, ca.SX]:
        def cost(distance: ca.SX, angle: ca.SX) -> ca.SX:
            return (distance / arm.length) ** 2 + (2 * weight * ca.sin(angle / 2)) ** 2

        goal = task.goal(target)
        T, jacobian = arm.linearised(q)
        rows = ca.vertcat(1, 1, 1, weight, weight, weight)[: task.equations]
        twist = rows * _twist_to(task, T, goal, arm.length)
        jacobian = _frozen(arm, q, ca.diag(rows) @ jacobian[: task.equations, :], twist)
        step, _ = damped_step(jacobian, twist, damping)
        trial = _moved(arm, q, step, arm.home)
        before, after = cost(*errors(problem, q, goal)), cost(*errors(problem, trial, goal))
        better = after < before
        flat = ca.logic_and(better, after > before * (1 - 1e-7))
        return {
            "next_q": choose(better, trial, q),
            "next_damping": ca.fmax(damping * choose(better, 0.3, 6), 1e-14),
            "cost": ca.fmin(before, after),
            "done": flat + (damping > 1e4) + (before < 1e-24),
        }

    inputs = {"q": (n,), "damping": (), "target": (task.width,), "weight": ()}
    return Network("descent_step", formula, inputs, shapes={"next_q": (n,)})


def twin_guess(problem: Problem) -> Network:
    """Where a solution's twin lies, across the nearest singularity.

    Along the Jacobian's weakest direction the miss is a parabola, and the twin is its other root.
    """
    arm, n = problem.arm, problem.arm.joints

    def formula(q: ca.SX) -> dict[str, ca.SX]:
        jacobian = arm.linearised(q)[1][: problem.task.equations, :]
        factors = Cholesky(jacobian.T @ jacobian + 1e-14 * ca.SX.eye(n))
        weakest = ca.SX(np.cos(np.arange(n) * 2.0 + 0.5))
        for _ in range(3):
            weakest = factors.solve(weakest)
        weakest /= ca.norm_2(weakest)
        direction = ca.SX.sym("direction", n)
        curve = ca.jtimes(jacobian @ direction, q, direction * arm.units)
        curve = ca.substitute(curve, direction, weakest)
        slope = jacobian @ weakest
        distance = -2 * ca.sumsqr(slope) / ca.dot(slope, curve)
        return {"twin": ca.vertcat(q + distance * weakest * arm.units, ca.fabs(distance))}

    return Network("twin_guess", formula, {"q": (n,)})


def check(problem: Problem) -> Network:
    """The errors of any configuration."""

    def formula(q: ca.SX, target: ca.SX) -> dict[str, ca.SX]:
        return {"errors": ca.vertcat(*errors(problem, q, problem.task.goal(target)))}

    return Network("check", formula, {"q": (problem.arm.joints,), "target": (problem.task.width,)})
