"""What a step is asked for, as an error and a twist of the tool."""

from types import SimpleNamespace
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkfit.ik import steps
from linkfit.ik.decisions import well_formed
from linkfit.ik.problem import Arm, IKProblem
from linkfit.motion.servo.records import STREAM, TARGET, TWIST
from linkfit.motion.servo.stream import SLOWEST, followed, is_sparse
from linkfit.motion.servo.velocity import Request, gain_at
from linkfit.network.algebra import choose
from linkfit.robot.kinematics import Pose

_FARTHEST = 1e6  # No target or twist is larger, and no square of one overflows.
_HALF_TURN = 3.141  # Radians. An exact half turn has no way round, until it is given one.
_CATCHING_UP = 1.1  # Of a sparse stream's speed.
_TINY = 1e-30


class Call(NamedTuple):
    """`asked` says which of the other two were given."""

    asked: ca.SX
    target: ca.SX
    twist: ca.SX


def read_call(
    problem: IKProblem,
    call: Call,
    T: Pose,
    stream: ca.SX,
    given: SimpleNamespace,
    now: SimpleNamespace,
) -> tuple[Request, ca.SX, ca.SX]:
    """For a tool at `T`: the request, whether the call is sound, and the next row of `STREAM`."""
    arm, task, rows = problem.arm, problem.task, problem.task.equations
    goal, both = task.goal(call.target), call.asked == TARGET + TWIST
    has_target, has_twist = (ca.logic_or(call.asked == one, both) for one in (TARGET, TWIST))
    is_target = ca.logic_and(well_formed(task, call.target), ca.sumsqr(goal.p) < _FARTHEST**2)
    is_twist = choose(has_twist, ca.sumsqr(call.twist) < _FARTHEST**2, 1)
    sound = ca.logic_and(choose(has_target, is_target, has_twist), is_twist)
    next_stream = followed(task, stream, goal, ca.logic_and(sound, has_target), given.period)
    motion = STREAM.read(next_stream)

    # A target that has stopped coming is not run ahead of, whatever its twist.
    stale = ca.logic_and(has_target, motion.age * given.period > SLOWEST)
    twist = _in_tool(arm, T, choose(has_twist, choose(stale, 0, call.twist), motion.smooth))[:rows]
    error = steps.twist_to(task, T, goal, arm.length) + _in_tool(arm, T, motion.calm)[:rows]
    half_turn = steps.errors_at(task, T, goal)[1] > _HALF_TURN
    error += choose(half_turn, ca.DM([0, 0, 0, 1, 0, 0][:rows]), 0)
    # The target of this step is to be met after it, by an output that lags.
    error += twist * (motion.age - 1 + (given.averaged - 1) / 2) * given.period

    # Between a sparse stream's targets the arm keeps their pace, and does not rush and wait.
    pace = _CATCHING_UP * ca.norm_2(_in_tool(arm, T, motion.agreed)[:rows])
    gain = ca.fmax(pace / (ca.norm_2(error) + _TINY), 0.5 / (motion.interval * given.period))
    paced = ca.logic_and(is_sparse(motion), ca.logic_not(has_twist))
    request = Request(
        error=choose(has_target, error, 0),
        twist=twist,
        jogs=call.asked == TWIST,
        to_posture=(1 - now.wary) * (given.posture - now.q) / ca.DM(arm.units),
        most_gain=ca.fmin(gain_at(given.period), choose(paced, gain, np.inf)),
    )
    return request, sound, next_stream


def _in_tool(arm: Arm, T: Pose, twist: ca.SX) -> ca.SX:
    """A twist in the base's axes, as the arm's Jacobian measures it."""
    return ca.vertcat(T.R.T @ twist[:3] / arm.length, T.R.T @ twist[3:])
