"""The servo's decisions: `start` it, `propose` a step, and `advance` by that step or by braking.

Between the last two, a driver proves that the proposal is free of contact.
"""

from types import SimpleNamespace

import casadi as ca
import numpy as np

from linkfit.ik import steps
from linkfit.ik.problem import Arm, IKProblem
from linkfit.motion.servo import records
from linkfit.motion.servo.branch import Branch
from linkfit.motion.servo.records import MOST_AVERAGED, NOTHING, STREAM, first_true
from linkfit.motion.servo.request import Call, read_call
from linkfit.motion.servo.status import ServoStatus
from linkfit.motion.servo.velocity import Bounds, gain_at, largest_share, wanted
from linkfit.network import Network
from linkfit.network.algebra import choose, merged
from linkfit.robot.kinematics import Pose

#: Metres and radians. A tool that is so near to its target is `tracking` it.
TRACKED = 1e-3, 1e-2
_USED = 1 - 1e-6  # Of each limit, so that differences of rounded positions keep it too.
#: Metres by which averaging may cut a corner, if every joint had the arm's whole reach as its
#: lever. A proof has more than that to spare.
_CUT = 1e-4
#: Of the time to stop, in which a limit is neared. Braking needs a half, and the rest absorbs a
#: change of way. A jog must keep to its line meanwhile.
_HORIZON, _JOG_HORIZON = 0.6, 1.2
#: Radians. An arm that a contact holds back looks so far ahead in turn, for a way that leads clear.
_PROBES = (0.02, 0.05, 0.15, 0.4)
#: Seconds after a contact was in the way, in which the posture counts for less; and the share of
#: them in which steps need a probe, so that the arm brakes once and does not stutter.
_WARY, _PROBING = 1.0, 0.1
_OFF_LINE, _OFF_LINE_SHARE = 1e-3, 0.01  # Metres, and of its way, by which a jog may stop astray.
_STANDING = 1e-6  # Radians a second. An arm that would be slower comes to rest.
_ON_TWIST, _STILL = 0.02, 1e-4  # A twist is met within this share of it, and so much.
_TINY = 1e-30


def start(arm: Arm, reach: float) -> Network:
    """The `settings` and the `state` of an arm at rest at `q`. An infinite `jerk` is no limit."""
    n = arm.joints

    def formula(q: ca.SX, rate: ca.SX, jerk: ca.SX, **given: ca.SX) -> dict[str, ca.SX]:
        period, velocity = 1 / rate, _USED * given["velocity"]
        most = _USED * ca.fmin(given["acceleration"], 2 * velocity * rate)
        # The mean of so many steps changes its acceleration by at most twice that, in all of them.
        averaged, acceleration = ca.SX(0), ca.SX.zeros(n)
        for count in range(1, MOST_AVERAGED + 1):
            own = ca.fmin(most, _USED * jerk * count * period / 2)
            cut = max(reach, 1.0) * ca.sum1(own) * (count**2 - 1) * period**2 / 24
            better = ca.logic_and(cut <= _CUT, ca.mmax(own > acceleration))
            averaged, acceleration = (
                choose(better, count, averaged),
                choose(better, own, acceleration),
            )
        settings = records.settings(n).row(
            period=period,
            averaged=averaged,
            tool_speed=np.inf,
            lower=ca.fmin(given["lower"], q),
            upper=ca.fmax(given["upper"], q),
            velocity=velocity,
            acceleration=acceleration,
            posture=given["posture"],
        )
        earlier, status = ca.repmat(q, MOST_AVERAGED - 1), ServoStatus.NO_TARGET.code
        state = records.state(n).row(
            status=status, output=q, q=q, v=0, wary=0, probe=0, earlier=earlier
        )
        return {"settings": settings, "state": state, "stream": ca.SX.zeros(*STREAM.shape)}

    runs = ("q", "lower", "upper", "velocity", "acceleration", "jerk", "posture")
    return Network("servo_start", formula, {"rate": ()} | dict.fromkeys(runs, (n,)))


def propose(problem: IKProblem) -> Network:
    """For a `target` of the problem's task, a `twist`, both or nothing, as `asked` says."""
    arm, task, n = problem.arm, problem.task, problem.arm.joints
    units = ca.DM(arm.units)

    def formula(
        asked: ca.SX, target: ca.SX, twist: ca.SX, settings: ca.SX, state: ca.SX, stream: ca.SX
    ) -> dict[str, ca.SX]:
        given, now = records.settings(n).read(settings), records.state(n).read(state)
        T, jacobian = arm.linearised(now.q)
        jacobian = jacobian[: task.equations, :]
        call = Call(asked, target, twist)
        request, sound, next_stream = read_call(problem, call, T, stream, given, now)

        branch = Branch(problem, now.q)
        best = wanted(jacobian, branch, _bounds(arm, given, now, request.jogs), request)
        v = best.v * units
        bent = choose(request.jogs, _bend(problem, now.q, T, jacobian, _way_to_stop(v, given)), 0)
        v = choose(ca.norm_inf(v) < _STANDING, 0, v / ca.fmax(bent, 1) ** 0.25)
        strain = largest_share(v - now.v, given.acceleration * given.period)
        v = now.v + (v - now.v) / ca.fmax(strain, 1)

        to_stop = _way_to_stop(v, given)
        stop = now.q + to_stop
        within = ca.logic_all(ca.vertcat(stop >= given.lower, stop <= given.upper))
        on_branch = branch.holds(stop, request.jogs * ca.norm_2(to_stop / units))
        missed = ca.norm_2(jacobian @ (v / units) - request.twist)
        on_twist = missed <= _ON_TWIST * ca.norm_2(request.twist) + _STILL
        shift, turn = ca.norm_2(request.error[:3]), ca.norm_2(ca.vertcat(0, request.error[3:]))
        on_target = ca.logic_and(shift * arm.length <= TRACKED[0], turn <= TRACKED[1])
        unmet = ca.logic_or(ca.logic_and(request.jogs, bent <= 1), ca.norm_inf(v) == 0)
        status = first_true(
            ServoStatus.ACCELERATION.code,
            (asked == NOTHING, ServoStatus.NO_TARGET.code),
            (ca.logic_not(sound), ServoStatus.BAD_INPUT.code),
            (ca.logic_not(within), ServoStatus.POSITION_LIMIT.code),
            (ca.logic_not(on_branch), ServoStatus.SINGULARITY.code),
            (choose(request.jogs, on_twist, on_target), ServoStatus.TRACKING.code),
            (best.at_limit, ServoStatus.POSITION_LIMIT.code),
            (best.at_singularity, ServoStatus.SINGULARITY.code),
            (best.too_fast, ServoStatus.VELOCITY.code),
            (
                ca.logic_or(best.stalled, ca.logic_and(unmet, strain <= 1)),
                ServoStatus.OUT_OF_REACH.code,
            ),
        )
        to_target = choose(request.jogs, np.inf, ca.norm_2(best.way))
        probe = _probe(to_stop / units, now, to_target) * units
        proposal = records.proposal(n).row(
            allowed=ca.logic_all(ca.vertcat(sound, within, on_branch)),
            trusting=now.wary <= 1 - _PROBING,
            to_stop=ca.vertcat(now.q, to_stop),
            probe=ca.vertcat(now.q, probe),
            probe_end=ca.vertcat(now.q + probe, ca.SX.zeros(n)),
            status=status,
            v=v,
        )
        return merged({"proposal": proposal, "next_stream": next_stream})

    inputs = {"asked": (), "target": (task.width,), "twist": (6,)}
    inputs |= {"settings": records.settings(n).shape, "state": records.state(n).shape}
    return Network(f"servo_{task}", formula, inputs | {"stream": STREAM.shape})


def _way_to_stop(v: ca.SX, given: SimpleNamespace) -> ca.SX:
    """One step at `v`, and then braking."""
    return v * (given.period + largest_share(v, given.acceleration) / 2)


def _bend(problem: IKProblem, q: ca.SX, T: Pose, jacobian: ca.SX, way: ca.SX) -> ca.SX:
    """How far a straight way in the joints takes the tool off its line, over what a jog may be.

    That grows with the fourth power of the speed at which the way begins.
    """
    arm = problem.arm
    moved = steps.twist_to(problem.task, T, arm.linearised(q + way)[0], arm.length)
    line = jacobian @ (way / ca.DM(arm.units))
    across = moved - line * ca.dot(line, moved) / (ca.sumsqr(line) + _TINY)
    return ca.norm_2(across) / (_OFF_LINE / arm.length + _OFF_LINE_SHARE * ca.norm_2(line))


def _bounds(arm: Arm, given: SimpleNamespace, now: SimpleNamespace, jogs: ca.SX) -> Bounds:
    units, to_stop = ca.DM(arm.units), largest_share(now.v, given.acceleration)
    return Bounds(
        velocity=given.velocity / units,
        acceleration=given.acceleration / units,
        below=(now.q - given.lower) / units,
        above=(given.upper - now.q) / units,
        horizon=choose(jogs, _JOG_HORIZON, _HORIZON) * to_stop + 2 / gain_at(given.period),
        tool_speed=given.tool_speed / arm.length,
    )


def _probe(to_stop: ca.SX, now: SimpleNamespace, to_target: ca.SX) -> ca.SX:
    """A way in the same direction, and at least twice as long."""
    lengths = [ca.fmin(_PROBES[0], to_target), *_PROBES[1:]]
    length = first_true(0, *((now.probe == k, own) for k, own in enumerate(lengths)))
    return to_stop * ca.fmax(2, length / (ca.norm_2(to_stop) + _TINY))


def advance(joints: int) -> Network:
    """By the `proposal` if it is allowed and `free` of contact, and otherwise by braking."""

    def formula(free: ca.SX, proposal: ca.SX, settings: ca.SX, state: ca.SX) -> dict[str, ca.SX]:
        given, now = records.settings(joints).read(settings), records.state(joints).read(state)
        step = records.proposal(joints).read(proposal)
        to_stop = largest_share(now.v, given.acceleration)
        braking = choose(to_stop > given.period, now.v * (1 - given.period / to_stop), 0)
        v = choose(ca.logic_and(step.allowed, free), step.v, braking)
        q = now.q + v * given.period
        earlier = ca.vertcat(now.q, now.earlier[:-joints])
        lag = sum(
            choose(given.averaged > k, before - q, 0)
            for k, before in enumerate(ca.vertsplit(earlier, joints), 1)
        )
        blocked = ca.logic_and(step.allowed, ca.logic_not(free))
        next_state = records.state(joints).row(
            status=choose(blocked, ServoStatus.CONTACT.code, step.status),
            output=ca.fmin(ca.fmax(q + lag / given.averaged, given.lower), given.upper),
            q=q,
            v=v,
            wary=choose(blocked, 1, ca.fmax(now.wary - given.period / _WARY, 0)),
            probe=choose(
                blocked, choose(now.probe + 1 < len(_PROBES), now.probe + 1, 0), now.probe
            ),
            earlier=earlier,
        )
        return {"next_state": next_state}

    inputs = {"free": (), "proposal": records.proposal(joints).shape}
    inputs |= {"settings": records.settings(joints).shape, "state": records.state(joints).shape}
    return Network("servo_advance", formula, inputs)
