"""Each decision of the search, as a Network that every driver calls."""

import casadi as ca
import numpy as np

from linkfit.ik import steps
from linkfit.ik.bounds import beyond_reach
from linkfit.ik.problem import Arm, IKProblem, Task
from linkfit.ik.proposer import Encoding
from linkfit.ik.schedule import BEST_HEADS, Risk, Rule
from linkfit.ik.status import Status
from linkfit.network import Network
from linkfit.network.algebra import Cholesky, choose

#: What a screened row starts with. The rough steps' aim follows, and then the nets' input.
HEADER = STATUS, SWIVEL = range(2)
#: What `judge` says of a polish: whether it is an answer, its Risk, and whether to seek its twin.
VERDICT = ACCEPTED, RISK, SEEK_TWIN = range(3)
#: What a slider holds after its joints: their distance from `near`, the share of the way there to
#: try next, and the joints at that point.
SLIDER = DISTANCE, PULL, START = range(3)
NO_HEAD = -1

_ROUNDING = 4e-3  # What a rotation written to three decimals is off by.
# Two branches meet at a singularity, so beside one they are close and one start finds only one.
# These are shares of the median det JᵀJ, below which to seek the twin and to try more starts.
_TWIN_DETERMINANT, _RISKY_DETERMINANT = 0.1, 3e-4
_TWIN_REACH = 1.5  # Radians. The parabola that places a twin means little farther away.
_TWIN_SHARE = 0.4  # Under 1/√6, so that six joints' answer is never taken for its own twin.
#: Of the tolerances. Both errors at their limits have a norm of √2.
_BOTH_MAY_FIT, _LEAST_SHARE = 1.5, 1e-3
_FIRST_PULL = 0.5  # Halfway to `near` is still likely to polish back onto the same family.


def _all(*conditions: ca.SX) -> ca.SX:
    return ca.logic_all(ca.vertcat(*conditions))


def well_formed(task: Task, target: ca.SX) -> ca.SX:
    finite = ca.sumsqr(target) < np.inf
    if task is Task.POSITION:
        return finite
    if task is Task.DIRECTION:
        return _all(finite, ca.sumsqr(target[3:]) > 1e-18)
    x, y, z = ca.horzsplit(task.goal(target).R)
    lengths = (ca.sumsqr(x) - 1, ca.sumsqr(y) - 1)
    flaws = ca.vertcat(*lengths, ca.dot(x, y), ca.cross(x, y) - z, target[12:15], target[15] - 1)
    return _all(finite, ca.sumsqr(flaws) < _ROUNDING**2)


def screen(problem: IKProblem, encoding: Encoding | None) -> Network:
    """The first look at a target. Its row's STATUS is NOT_FOUND if it is worth a search.

    ORIENTATION_NOT_REACHED is proved of the pose, and `cause` must still judge its position.
    """
    task, ball = problem.task, problem.arm.ball

    def formula(target: ca.SX, near: ca.SX, tolerance: ca.SX) -> dict[str, ca.SX]:
        goal = task.goal(target)
        status = ca.SX(Status.NOT_FOUND.code)
        if task is Task.POSE:
            hopeless = beyond_reach(problem.arm.chain, goal, tolerance[0], tolerance[1] + _ROUNDING)
            status = choose(hopeless, Status.ORIENTATION_NOT_REACHED.code, status)
        far = ca.norm_2(goal.p - ball.centre) > ball.radius + tolerance[0]
        status = choose(far, Status.OUT_OF_REACH.code, status)
        sound = _all(well_formed(task, target), ca.sumsqr(near) < np.inf)
        status = choose(sound, status, Status.BAD_INPUT.code)
        features, swivel = encoding.features(goal) if encoding else (ca.SX(0, 1), 0)
        return {"row": ca.vertcat(status, swivel, steps.aim_of(problem, goal), features)}

    inputs = {"target": (task.width,), "near": (problem.arm.joints,), "tolerance": (2,)}
    return Network("screen", formula, inputs)


def best_heads(heads: int) -> Network:
    """The heads to try for one answer: the BEST_HEADS that score highest, best first."""

    def formula(scores: ca.SX) -> dict[str, ca.SX]:
        order, numbers = [], ca.DM(range(heads))
        for _ in range(BEST_HEADS):
            best, top = ca.SX(0), scores[0]
            for head in range(1, heads):
                higher = scores[head] > top
                best, top = choose(higher, head, best), choose(higher, scores[head], top)
            order.append(best)
            scores = choose(numbers == best, -np.inf, scores)
        return {"order": ca.vertcat(*order)}

    return Network("best_heads", formula, {"scores": (heads,)})


def likely_heads(heads: int, lag: float) -> Network:
    """The heads to try for all answers, with NO_HEAD for each that is `lag` below the best."""

    def formula(scores: ca.SX) -> dict[str, ca.SX]:
        return {"order": choose(scores > ca.mmax(scores) - lag, ca.DM(range(heads)), NO_HEAD)}

    return Network("likely_heads", formula, {"scores": (heads,)})


def _is_answer(arm: Arm, q: ca.SX, errors: ca.SX, near: ca.SX, rule: Rule) -> ca.SX:
    """The test that every answer passes, however it was found. `q` is within the limits."""
    return _all(
        errors[0] <= rule.position_tolerance,
        errors[1] <= rule.rotation_tolerance,
        ca.fabs(q - near) <= rule.reach * ca.DM(arm.units),
    )


def judge(arm: Arm, soft_limits: np.ndarray | None) -> Network:
    """The VERDICT on a polish that has ended. `soft_limits` are (2, joints)."""
    n = arm.joints

    def formula(state: ca.SX, done: ca.SX, near: ca.SX, rule: ca.SX) -> dict[str, ca.SX]:
        asked, determinant = steps.as_rule(rule), state[n + steps.DETERMINANT]
        answer = _is_answer(arm, state[:n], state[n + steps.POSITION_ERROR :], near, asked)
        accepted = _all(answer, done <= asked.worst_ending)
        if soft_limits is not None:
            within = _all(state[:n] >= soft_limits[0], state[:n] <= soft_limits[1])
            accepted = _all(accepted, choose(asked.soft, within, True))
        risk = choose(determinant < _RISKY_DETERMINANT, Risk.MEDIUM, Risk.LOW)
        risk = choose(asked.risk > risk, asked.risk, risk)
        return {"verdict": ca.vertcat(accepted, risk, determinant < _TWIN_DETERMINANT)}

    inputs = {"state": (n + len(steps.STATE),), "done": (), "near": (n,), "rule": steps.RULE}
    return Network("judge", formula, inputs)


def separation(arm: Arm) -> Network:
    """What tells branches apart: the largest difference in any joint, whole turns aside."""

    def formula(q: ca.SX, other: ca.SX) -> dict[str, ca.SX]:
        largest = ca.SX(0)
        for gap, periodic in zip(ca.vertsplit(q - other), arm.periodic, strict=True):
            size = ca.fabs(steps.nearest_turn(gap, 0) if periodic else gap)
            largest = choose(size > largest, size, largest)
        return {"separation": largest}

    return Network("separation", formula, {"q": (arm.joints,), "other": (arm.joints,)})


def twin(problem: IKProblem) -> Network:
    """Where an answer's twin lies, across the nearest singularity, and then a radius.

    Along the Jacobian's weakest direction the residual is a parabola, and the twin is its other
    root. The guess is tried if its radius is positive, and no known answer lies within that.
    """
    arm, n = problem.arm, problem.arm.joints

    def formula(q: ca.SX) -> dict[str, ca.SX]:
        jacobian = arm.linearised(q)[1][: problem.task.equations, :]
        factors = Cholesky(jacobian.T @ jacobian + steps.LEAST_DAMPING * ca.SX.eye(n))
        # Inverse iteration, from a vector that lines up with nothing in an arm.
        weakest = ca.SX(np.cos(np.arange(n) * 2.0 + 0.5))
        for _ in range(3):
            weakest = factors.solve(weakest)
        weakest /= ca.norm_2(weakest)
        direction = ca.SX.sym("direction", n)
        curve = ca.jtimes(jacobian @ direction, q, direction * arm.units)
        curve = ca.substitute(curve, direction, weakest)
        slope = jacobian @ weakest
        root = -2 * ca.sumsqr(slope) / ca.dot(slope, curve)
        radius = choose(ca.fabs(root) < _TWIN_REACH, _TWIN_SHARE * ca.fabs(root), 0)
        return {"guess": ca.vertcat(q + root * weakest * arm.units, radius)}

    return Network("twin", formula, {"q": (n,)})


def _distance(arm: Arm, q: ca.SX, near: ca.SX) -> ca.SX:
    """What "nearest" makes least: a sum of squares, counting whole turns. NaN is infinitely far."""
    squares = ca.sumsqr((q - near) * (1 / arm.units))
    return choose(squares < np.inf, squares, np.inf)


def _slider(q: ca.SX, distance: ca.SX, pull: ca.SX | float, near: ca.SX) -> ca.SX:
    return ca.vertcat(q, distance, pull, q + pull * (near - q))


def slider(arm: Arm) -> Network:
    """An answer as a candidate for the nearest: its joints, then the values named in SLIDER."""

    def formula(q: ca.SX, near: ca.SX) -> dict[str, ca.SX]:
        return {"slider": _slider(q, _distance(arm, q, near), _FIRST_PULL, near)}

    return Network("slider", formula, {"q": (arm.joints,), "near": (arm.joints,)})


def slide(arm: Arm) -> Network:
    """One move of a redundant arm's answer along its family, toward `near`.

    `q` is the answer polished from the slider's START, or NaN. The slider moves there if that is
    nearer, and otherwise pulls half as far next time.
    """
    n = arm.joints

    def formula(slider: ca.SX, q: ca.SX, near: ca.SX) -> dict[str, ca.SX]:
        before, after, pull = slider[n + DISTANCE], _distance(arm, q, near), slider[n + PULL]
        moved, stayed = _slider(q, after, pull, near), _slider(slider[:n], before, pull / 2, near)
        return {"next_slider": choose(after < before, moved, stayed)}

    return Network("slide", formula, {"slider": (n + START + n,), "q": (n,), "near": (n,)})


def verify(problem: IKProblem) -> Network:
    """Any `q`, put on the turns nearest `near` and checked afresh by forward kinematics.

    It gives the `answer` or NaN, the `errors` (m, rad) either way, the `distance` from `near`,
    which is infinite for no answer, and the `status`.
    """
    arm, n = problem.arm, problem.arm.joints

    def formula(q: ca.SX, target: ca.SX, near: ca.SX, rule: ca.SX) -> dict[str, ca.SX]:
        finite = ca.sumsqr(q) < np.inf  # Clipping to the limits would hide a NaN.
        q = steps.all_within_limits(arm, q, near)
        errors = ca.vertcat(*steps.errors(problem, q, problem.task.goal(target)))
        accepted = _all(finite, _is_answer(arm, q, errors, near, steps.as_rule(rule)))
        answer = choose(accepted, q, np.nan)
        return {
            "answer": answer,
            "errors": errors,
            "distance": _distance(arm, answer, near),
            "status": choose(accepted, Status.SOLVED.code, Status.NOT_FOUND.code),
        }

    inputs = {"q": (n,), "target": (problem.task.width,), "near": (n,), "rule": steps.RULE}
    return Network("verify", formula, inputs)


def balance(weight: float) -> Network:
    """The `weight` for a second descent, after one with this weight has left `errors`; or 0.

    At a limit or a stretched elbow, least squares can put one error just beyond its tolerance,
    where both would fit. Their ratio goes as the square of the weight.
    """

    def formula(errors: ca.SX, rule: ca.SX) -> dict[str, ca.SX]:
        asked = steps.as_rule(rule)
        shares = errors / ca.vertcat(asked.position_tolerance, asked.rotation_tolerance)
        close = _all(ca.mmax(shares) > 1, ca.norm_2(shares) < _BOTH_MAY_FIT)
        position, rotation = ca.vertsplit(ca.fmax(shares, _LEAST_SHARE))
        return {"weight": choose(close, weight * ca.sqrt(rotation / position), 0)}

    return Network("balance", formula, {"errors": (2,), "rule": steps.RULE})


def cause() -> Network:
    """Why a target within the bounding ball has no answer.

    `unlimited` is the status of a search without limits, and `position_error` the least found.
    """

    def formula(unlimited: ca.SX, position_error: ca.SX, rule: ca.SX) -> dict[str, ca.SX]:
        placed = position_error <= steps.as_rule(rule).position_tolerance
        proved = unlimited == Status.ORIENTATION_NOT_REACHED.code
        status = choose(proved, Status.OUT_OF_REACH.code, Status.NOT_FOUND.code)
        status = choose(placed, Status.ORIENTATION_NOT_REACHED.code, status)
        beyond_limits = unlimited == Status.SOLVED.code
        return {"status": choose(beyond_limits, Status.OUTSIDE_LIMITS.code, status)}

    return Network("cause", formula, {"unlimited": (), "position_error": (), "rule": steps.RULE})
