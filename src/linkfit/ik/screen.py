"""The first look at a target: is it well formed, can it be in reach, and what do the nets see?"""

import casadi as ca
import numpy as np

from linkfit.ik import steps
from linkfit.ik.problem import Problem, Task
from linkfit.ik.proposer import Encoding
from linkfit.ik.status import Status
from linkfit.network import Network
from linkfit.network.algebra import choose

#: What a screened row starts with. The rough search's aim follows, and then the nets' input.
HEADER = VERDICT, SWIVEL = range(2)
_ROUNDING = 4e-3  # What a rotation written to three decimals is off by.


def _well_formed(task: Task, target: ca.SX) -> ca.SX:
    finite = ca.sumsqr(target) < np.inf
    if task is Task.POSITION:
        return finite
    if task is Task.DIRECTION:
        return ca.logic_and(finite, ca.sumsqr(target[3:]) > 1e-18)
    x, y, z = ca.horzsplit(task.goal(target).R)
    lengths = (ca.sumsqr(x) - 1, ca.sumsqr(y) - 1)
    flaws = ca.vertcat(*lengths, ca.dot(x, y), ca.cross(x, y) - z, target[12:15], target[15] - 1)
    return ca.logic_and(finite, ca.sumsqr(flaws) < _ROUNDING**2)


def screen(problem: Problem, encoding: Encoding | None) -> Network:
    """Gives one `row`. Its verdict is a status: NOT_FOUND for a target worth a search."""
    task, ball = problem.task, problem.arm.ball

    def formula(target: ca.SX, tolerance: ca.SX) -> dict[str, ca.SX]:
        goal = task.goal(target)
        far = ca.norm_2(goal.p - ball.centre) > ball.radius + tolerance
        verdict = choose(far, Status.OUT_OF_REACH.code, Status.NOT_FOUND.code)
        verdict = choose(_well_formed(task, target), verdict, Status.BAD_INPUT.code)
        features, swivel = encoding.features(goal) if encoding else (ca.SX(0, 1), 0)
        return {"row": ca.vertcat(verdict, swivel, steps.aim_of(problem, goal), features)}

    return Network("screen", formula, {"target": (task.width,), "tolerance": ()})
