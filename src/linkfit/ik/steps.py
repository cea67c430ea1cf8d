"""One lane's Newton steps, as networks from a state to the next state and its `Ending`.

A state is the joints, then the values named in `STATE`.
"""

from math import prod

import casadi as ca
import numpy as np

from linkfit.ik.problem import TURN, Arm, IKProblem, Task
from linkfit.ik.schedule import Ending, Roll, Rule
from linkfit.network import Network
from linkfit.network.algebra import Cholesky, choose, clip
from linkfit.robot.kinematics import Pose, fixed_placements, path_poses

#: Steps taken; det JᵀJ over its median; then the errors in metres and radians.
STATE = AGE, DETERMINANT, POSITION_ERROR, ROTATION_ERROR = range(4)
RULE = (len(Rule._fields),)  # The shape of a `rule` input.

POLISHED = 1e-10  # Tighter than the promised 1e-9, so that a double root is found within 1e-4 rad.
#: These keep JᵀJ from being singular, a little above the rounding of single and double precision.
_LEAST_ROUGH_DAMPING, LEAST_DAMPING = 1e-6, 1e-14
_DAMPING = 0.04  # Times the squared residual: short steps far away, and Newton's pace at the end.
_ROUGH_STEPS = 14  # After this many, a fresh start is the better bet.
_POLISH_STEPS = 40  # At a double root each step only halves the distance.
_STILL = 1e-3  # After a rough step this short, one polishing step is nearly always enough.
_ROUGH_RESIDUAL = 1e-2  # Rough steps that end farther off than this are in a local minimum.
_ROUGH_SLACK = 0.02  # Beside a singularity, a polish may yet bring a joint this far back in limits.
_SOFT_INSET = 1e-3  # Rough steps stop this short of a soft limit, so that a polish stays within it.
LIMIT_SLACK = 1e-7  # A joint this far past a limit is on it, and does not take another turn.
_ON_LIMIT = 1e-6  # A joint this near a limit is on it, in single precision too.
_LONG_STEP = 1e-2  # Radians. Only a singularity asks for more from within the tolerances.


def as_rule(rule: ca.SX) -> Rule:
    return Rule(*ca.vertsplit(rule))


def twist_to(task: Task, T: Pose, goal: Pose, length: float) -> ca.SX:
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


def errors(problem: IKProblem, q: ca.SX, goal: Pose) -> tuple[ca.SX, ca.SX]:
    """The tool's distance (m) and angle (rad) from the goal, on the exact geometry."""
    chain = problem.arm.chain
    return errors_at(problem.task, path_poses(chain, fixed_placements(chain), q)[-1], goal)


def errors_at(task: Task, T: Pose, goal: Pose) -> tuple[ca.SX, ca.SX]:
    R = T.R.T @ goal.R
    angle = {
        Task.POSITION: ca.SX(0),
        Task.DIRECTION: ca.atan2(ca.norm_2(R[:2, 2]), R[2, 2]),
        Task.POSE: ca.atan2(ca.norm_2(_axis_sine(R)), ca.trace(R) - 1),
    }
    return ca.norm_2(goal.p - T.p), angle[task]


def _damped_step(jacobian: ca.SX, twist: ca.SX, damping: ca.SX) -> tuple[ca.SX, ca.SX]:
    """The damped least-squares step, and the determinant of the smaller normal matrix."""
    rows, columns = jacobian.shape
    if columns <= rows:
        factors = Cholesky(jacobian.T @ jacobian + damping * ca.SX.eye(columns))
        return factors.solve(jacobian.T @ twist), prod(factors.pivots)
    factors = Cholesky(jacobian @ jacobian.T + damping * ca.SX.eye(rows))
    return jacobian.T @ factors.solve(twist), prod(factors.pivots)


def _frozen(arm: Arm, q: ca.SX, jacobian: ca.SX, twist: ca.SX, stays: ca.SX | None = None) -> ca.SX:
    """The Jacobian without the joints that the goal presses against a limit.

    One that could take another turn counts only if it `stays` on its own.
    """
    columns = ca.horzsplit(jacobian)
    limited = ~arm.free if stays is None else arm.span < np.inf
    for j in np.flatnonzero(limited[: len(columns)]).tolist():
        pull = ca.dot(columns[j], twist)
        at_upper = q[j] >= arm.chain.upper[j] - _ON_LIMIT
        at_lower = q[j] <= arm.chain.lower[j] + _ON_LIMIT
        pressed = choose(pull > 0, at_upper, at_lower)
        if arm.free[j]:
            pressed = ca.logic_and(pressed, stays)
        # A mask, since CasADi spreads a choice into every product, and slows the step a tenth.
        columns[j] = columns[j] * ca.logic_not(pressed)
    return ca.horzcat(*columns)


def nearest_turn(angle: ca.SX, near: ca.SX | float) -> ca.SX:
    return angle + TURN * ca.floor((near - angle) / TURN + 0.5)


def _within_limits(arm: Arm, j: int, value: ca.SX, near: ca.SX | float) -> ca.SX:
    """Joint j within its limits, on the turn nearest to `near` that they allow."""
    lower, upper = float(arm.chain.lower[j]), float(arm.chain.upper[j])
    if arm.free[j]:
        value = nearest_turn(value, clip(near, lower, upper))
        if upper < np.inf:
            value -= choose(value > upper + LIMIT_SLACK, TURN, 0)
        if lower > -np.inf:
            value += choose(value < lower - LIMIT_SLACK, TURN, 0)
    elif arm.periodic[j]:
        value = nearest_turn(value, (lower + upper) / 2)
    return clip(value, lower, upper)


def all_within_limits(arm: Arm, q: ca.SX, near: ca.SX | np.ndarray) -> ca.SX:
    return ca.vertcat(*(_within_limits(arm, j, q[j], near[j]) for j in range(arm.joints)))


def _beyond_limits(arm: Arm, q: ca.SX) -> ca.SX:
    beyond = ca.SX(0)
    for j in np.flatnonzero(~arm.free).tolist():
        off = _within_limits(arm, j, q[j], 0) - q[j]
        gap = ca.fabs(nearest_turn(off, 0) if arm.periodic[j] else off)
        beyond = ca.fmax(beyond, gap / arm.units[j])
    return beyond


def aim_of(problem: IKProblem, goal: Pose) -> ca.SX:
    """What `rough_step` takes for a goal: a point, then a z axis, then an x axis."""
    aim = problem.aim(goal)
    return ca.vertcat(aim.p, aim.R[:, 2], aim.R[:, 0])[: aim_width(problem)]


def aim_width(problem: IKProblem) -> int:
    return {Task.POSITION: 3, Task.DIRECTION: 6, Task.POSE: 9}[problem.task]


def _last_joint(arm: Arm, T_base_hub: Pose, x: ca.SX, rolled: ca.SX | float = 0) -> ca.SX:
    """The last joint's value that turns the hub's x axis to `x`, once it has `rolled` further."""
    last = arm.chain.bodies[arm.chain.depth - 1]
    roll = ca.atan2(ca.dot(T_base_hub.R[:, 1], x), ca.dot(T_base_hub.R[:, 0], x)) - rolled
    return (roll - last.offset) * last.multiplier


def with_roll(problem: IKProblem, q: ca.SX, target: ca.SX) -> ca.SX:
    """A proposal that leaves out the last joint, completed from the target."""
    T, _ = problem.arm.linearised(q, problem.rough_chain)
    x = problem.aim(problem.task.goal(target)).R[:, 0]
    return ca.vertcat(q, _last_joint(problem.arm, T, x))


def rough_step(problem: IKProblem, soft_limits: np.ndarray | None = None) -> Network:
    """A step of the search, cheap enough for single precision. Its state has no errors.

    With isolated solutions it ignores the limits until it has arrived: they would only trap it.
    `soft_limits` (2, joints) take the place of the arm's.
    """
    arm, n, unknowns = problem.arm, problem.arm.joints, problem.rough_joints
    task = Task.DIRECTION if unknowns < n else problem.task
    name, limited = "rough_step", arm
    if soft_limits is not None:
        inset = np.minimum(_SOFT_INSET * arm.units, (soft_limits[1] - soft_limits[0]) / 4)
        name, limited = "soft_step", arm.within(soft_limits[0] + inset, soft_limits[1] - inset)

    def formula(state: ca.SX, aim: ca.SX) -> dict[str, ca.SX]:
        q, age = state[:unknowns], state[n + AGE]
        point, z, x = ca.vertsplit(ca.vertcat(aim, ca.SX.zeros(9))[:9], 3)
        T, full = arm.linearised(q, problem.rough_chain)
        twist = twist_to(task, T, Pose(ca.horzcat(x, ca.cross(z, x), z), point), arm.length)
        jacobian = full[: task.equations, :]
        if problem.redundant:
            jacobian = _frozen(limited, q, jacobian, twist)
        squares = ca.sumsqr(twist)
        step, determinant = _damped_step(jacobian, twist, _DAMPING * squares + _LEAST_ROUGH_DAMPING)
        q = q + step * arm.units[:unknowns]
        if problem.redundant:
            for j in np.flatnonzero(~limited.free[:unknowns]).tolist():
                q[j] = _within_limits(limited, j, q[j], 0)
        if unknowns < n:
            q = ca.vertcat(q, _last_joint(arm, T, x, full[5, :] @ step))
        still = ca.sumsqr(step) < _STILL**2
        over = ca.logic_or(still, age >= _ROUGH_STEPS - 1)
        if arm.chain.deflection:
            # These steps find the deflected values; the polish starts from their readings.
            q = choose(over, 2 * q - arm.chain.deflection.apply(q=q)["deflected"], q)
        ending = choose(squares < _ROUGH_RESIDUAL**2, Ending.ARRIVED, Ending.GAVE_UP)
        if not problem.redundant:
            # A step that has not settled may yet end within the limits.
            outside = ca.logic_and(still, _beyond_limits(limited, q) > _ROUGH_SLACK)
            ending = choose(outside, Ending.GAVE_UP, ending)
        return {
            "next_state": ca.vertcat(q, age + 1, determinant),
            "done": choose(over, ending, Ending.RUNNING),
        }

    return Network(name, formula, {"state": (n + 2,), "aim": (aim_width(problem),)})


def _holds_roll(problem: IKProblem, goal: Pose, rule: Rule) -> ca.SX:
    """Whether the last joint is free at this goal, and is to be held.

    Five joints have none to spare, but for a direction along the first axis: that joint then makes
    up for the roll. Only a file's rounded angles tell the answers apart.
    """
    asked = rule.roll != Roll.ANYWHERE
    if problem.redundant:
        return asked
    first = problem.arm.chain.bodies[0]
    across = ca.cross(goal.R[:, 2], ca.SX(first.T_parent_body[:3, :3] @ first.axis))
    return ca.logic_and(asked, ca.sumsqr(across) < rule.rotation_tolerance**2)


def polish_step(problem: IKProblem) -> Network:
    """A step on the exact geometry, then limits and wrapping, then the check of what results.

    Near a singularity, the rule's `hold_still` keeps a moving arm from swinging a joint round just
    to match the last digits of a rounded target.
    """
    arm, task, n = problem.arm, problem.task, problem.arm.joints

    def formula(state: ca.SX, target: ca.SX, near: ca.SX, rule: ca.SX) -> dict[str, ca.SX]:
        q, age, goal, asked = state[:n], state[n + AGE], task.goal(target), as_rule(rule)
        if problem.has_roll:
            held = _holds_roll(problem, goal, asked)
            rest = clip(near[-1], arm.chain.lower[-1], arm.chain.upper[-1])
            q[-1] = choose(held, choose(asked.roll == Roll.NEAR, rest, arm.middle[-1]), q[-1])
        T, jacobian = arm.linearised(q)
        if problem.has_roll:
            jacobian[:, -1] *= ca.logic_not(held)
        twist = twist_to(task, T, goal, arm.length)
        jacobian = _frozen(arm, q, jacobian[: task.equations, :], twist)
        squares = ca.sumsqr(twist)
        step, determinant = _damped_step(jacobian, twist, _DAMPING * squares + LEAST_DAMPING)
        placed = ca.sumsqr(twist[:3]) < (asked.position_tolerance / arm.length) ** 2
        turned = squares - ca.sumsqr(twist[:3]) < asked.rotation_tolerance**2
        # At a fold, a step's own square is its error, and must not undo what is already met.
        harmless = ca.fmin(_LONG_STEP**2, asked.position_tolerance * (0.25 / arm.length))
        needless = ca.logic_and(ca.logic_and(placed, turned), ca.sumsqr(step) > harmless)
        step = choose(ca.logic_and(asked.hold_still, needless), 0, step)
        q = all_within_limits(arm, q + step * arm.units, near)
        distance, angle = errors(problem, q, goal)
        # Beside a fold with no root it wanders for ever. Slow progress is borne only when close.
        error, before = distance + angle, state[n + POSITION_ERROR] + state[n + ROTATION_ERROR]
        late = ca.logic_and(age >= 4, error * (age + 1) ** 6 > 100)
        hopeless = ca.logic_or(ca.logic_and(late, error > 0.8 * before), age >= _POLISH_STEPS - 1)
        # The step is lost in rounding, or is nothing beside the residual that is left.
        stalled = ca.sumsqr(step) < 1e-11**2 + 1e-8 * squares
        ending = choose(stalled, Ending.STALLED, choose(hopeless, Ending.GAVE_UP, Ending.RUNNING))
        if problem.has_roll and not problem.redundant:
            ending = choose(ca.logic_and(held, stalled), Ending.ARRIVED, ending)
        determinant /= problem.typical_determinant
        return {
            "next_state": ca.vertcat(q, age + 1, determinant, distance, angle),
            "done": choose(error < POLISHED, Ending.ARRIVED, ending),
        }

    inputs = {"state": (n + len(STATE),), "target": (task.width,), "near": (n,), "rule": RULE}
    return Network("polish_step", formula, inputs)


def descent_step(problem: IKProblem) -> Network:
    """A Levenberg-Marquardt step, which never makes things worse: for targets with no solution.

    `weight` scales the orientation's part in the cost. At zero only the position counts. If it
    `stays`, a joint stops at its limit, and takes no other turn.
    """
    arm, task, n = problem.arm, problem.task, problem.arm.joints

    def formula(
        q: ca.SX, damping: ca.SX, target: ca.SX, weight: ca.SX, stays: ca.SX
    ) -> dict[str, ca.SX]:
        def cost(distance: ca.SX, angle: ca.SX) -> ca.SX:
            return (distance / arm.length) ** 2 + (2 * weight * ca.sin(angle / 2)) ** 2

        goal = task.goal(target)
        T, jacobian = arm.linearised(q)
        rows = ca.vertcat(1, 1, 1, weight, weight, weight)[: task.equations]
        twist = rows * twist_to(task, T, goal, arm.length)
        jacobian = _frozen(arm, q, ca.diag(rows) @ jacobian[: task.equations, :], twist, stays)
        step, _ = _damped_step(jacobian, twist, damping)
        trial = q + step * arm.units
        stopped = ca.fmin(ca.fmax(trial, arm.chain.lower), arm.chain.upper)
        trial = choose(stays, stopped, all_within_limits(arm, trial, arm.home))
        before, after = cost(*errors(problem, q, goal)), cost(*errors(problem, trial, goal))
        better = after < before
        # It ends when a step gains next to nothing, none gains at all, or only rounding is left.
        flat = ca.logic_and(better, after > before * (1 - 1e-7))
        done = ca.logic_or(flat, ca.logic_or(damping > 1e4, before < 1e-24))
        return {
            "next_q": choose(better, trial, q),
            "next_damping": ca.fmax(damping * choose(better, 0.3, 6), LEAST_DAMPING),
            "done": done,
        }

    inputs = {"q": (n,), "damping": (), "target": (task.width,), "weight": (), "stays": ()}
    return Network("descent_step", formula, inputs, shapes={"next_q": (n,)})


def check(problem: IKProblem) -> Network:
    """The errors of any configuration."""

    def formula(q: ca.SX, target: ca.SX) -> dict[str, ca.SX]:
        return {"errors": ca.vertcat(*errors(problem, q, problem.task.goal(target)))}

    return Network("check", formula, {"q": (problem.arm.joints,), "target": (problem.task.width,)})
