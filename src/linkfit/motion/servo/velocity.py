"""The joint velocity that serves a target best, within the speeds from which the arm can brake.

Joints are in the arm's own units here, so that a slide and a turn can be compared.
"""

from dataclasses import dataclass

import casadi as ca

from linkfit.motion.servo.branch import ROOM, SLOPE, Branch
from linkfit.network.algebra import Cholesky, choose

#: Per second: how fast a small error dies away, and how fast spare joints near the posture.
_GAIN, _POSTURE_GAIN = 60.0, 10.0
_STEPS_TO_CLOSE = 3  # At a low rate the gain is lower, so that a step never overshoots.
_BRAKING = 0.7  # Of the acceleration, in nearing a target. The rest is for the way's curvature.
_POSTURE_SHARE = 0.25  # Of the speed and the acceleration, which the posture may take.
_LONGEST = 0.5  # A larger error only gives the way to go, since the Jacobian says no more.
#: An error that stays, as that of a target out of reach does, bends the problem in proportion. So
#: much damping keeps the arm still there. It fades below `_SMALL`, so that tracking stays exact.
_DAMPING, _SMALL, _LEAST_DAMPING = 0.25, 0.05, 1e-6
_STIFF = 1e4  # The weight of a limit, against that of the target.
_PASSES = 2  # Each holds the joints that the last one took past their limits.
#: A twist that needs joints so many times as fast as itself is near a singularity. It is slowed,
#: and stops if it nears that, or if it needs twice as much and hardly `_LEAVES`, as a wrist's spin.
_AMPLIFIED, _LEAVES = 20.0, 0.3
_VEERS = 0.02  # Of a twist. To follow a limit, it may not change its direction by more.
_STALLED = 0.01  # Of a lasting error. An arm that would gain less in a second stands still.
_TINY = 1e-30


@dataclass(frozen=True)
class Bounds:
    """Each joint's `velocity` and `acceleration`, and its room `below` and `above`.

    A way to a limit is closed at no more than its length over `horizon` seconds.
    """

    velocity: ca.SX
    acceleration: ca.SX
    below: ca.SX
    above: ca.SX
    horizon: ca.SX
    tool_speed: ca.SX


@dataclass(frozen=True)
class Request:
    """To remove an `error` of the tool, while its target moves by `twist`; or only to jog by that.

    The error dies away by at most `most_gain` a second.
    """

    error: ca.SX
    twist: ca.SX
    jogs: ca.SX
    to_posture: ca.SX
    most_gain: ca.SX


@dataclass(frozen=True)
class Wanted:
    """The velocity `v`, and the joint motion `way` that would remove the error."""

    v: ca.SX
    way: ca.SX
    too_fast: ca.SX
    at_limit: ca.SX
    at_singularity: ca.SX
    stalled: ca.SX


def gain_at(period: ca.SX) -> ca.SX:
    return ca.fmin(_GAIN, 1 / (_STEPS_TO_CLOSE * period))


def largest_share(values: ca.SX, limits: ca.SX) -> ca.SX:
    return ca.mmax(ca.fabs(values) / limits)


def wanted(jacobian: ca.SX, branch: Branch, bounds: Bounds, request: Request) -> Wanted:
    """Toward a target, the other joints make up for one at a limit. A jog slows on its line."""
    size = ca.norm_2(request.error)
    error, size = request.error * ca.fmin(1, _LONGEST / (size + _TINY)), ca.fmin(size, _LONGEST)
    damping = _LEAST_DAMPING + _DAMPING * size * ca.fmin(1, size / _SMALL)
    normal = jacobian.T @ jacobian + damping * ca.SX.eye(jacobian.shape[1])
    factors = Cholesky(normal)
    way, along = (factors.solve(jacobian.T @ part) for part in (error, request.twist))
    gain = ca.fmin(request.most_gain, _braking_gain(way, _BRAKING * bounds.acceleration))
    spare = _toward_posture(factors.solve(damping * request.to_posture), bounds, request)
    jog_share = choose(request.jogs, _jog_share(along, request.twist, branch), 1)
    v = jog_share * along + gain * way + spare
    excess = _excess(jacobian, v, bounds)
    v /= excess

    box = -bounds.below / bounds.horizon, bounds.above / bounds.horizon
    nearing = choose(branch.singular, 1e6, (branch.room - ROOM) / bounds.horizon)
    alongside = SLOPE * branch.room * ca.norm_2(v)
    nearing = choose(request.jogs, ca.fmax(nearing, alongside), nearing)
    sliding, at_limit, at_singularity = _held(normal, v, box, branch.away, nearing)
    sliding /= _excess(jacobian, sliding, bounds)
    straight = v * _share_within(v, box, branch.away, nearing)
    v = choose(
        ca.logic_and(request.jogs, _veers(jacobian @ v, jacobian @ sliding)), straight, sliding
    )

    # Where no motion gains much, as with a target out of reach, the arm does not creep on for ever.
    stalled = ca.logic_and(size > _SMALL / 10, ca.dot(error, jacobian @ v) < _STALLED * size**2)
    stalled = ca.logic_and(stalled, ca.dot(branch.away, v) <= _LEAVES * ca.norm_2(v))
    stalled = ca.logic_and(stalled, ca.sumsqr(request.twist) == 0)
    at_singularity = ca.logic_or(at_singularity, jog_share < 1)
    return Wanted(choose(stalled, 0, v), way, excess > 1, at_limit, at_singularity, stalled)


def _toward_posture(spare: ca.SX, bounds: Bounds, request: Request) -> ca.SX:
    """The velocity along a `spare` motion, which leaves the tool where it is."""
    gain = ca.fmin(_POSTURE_GAIN, request.most_gain)
    gain = ca.fmin(gain, _braking_gain(spare, _POSTURE_SHARE * bounds.acceleration))
    return spare * ca.fmin(gain, _POSTURE_SHARE / (largest_share(spare, bounds.velocity) + _TINY))


def _jog_share(v: ca.SX, twist: ca.SX, branch: Branch) -> ca.SX:
    """The share of a twist, which needs `v`, that a singularity leaves."""
    speed = ca.norm_2(v)
    excess, leaving = speed / (_AMPLIFIED * ca.norm_2(twist) + _TINY), ca.dot(branch.away, v)
    leaves = ca.logic_or(branch.singular, leaving > choose(excess > 2, _LEAVES * speed, 0))
    return choose(excess > 1, choose(leaves, 1 / excess, 0), 1)


def _excess(jacobian: ca.SX, v: ca.SX, bounds: Bounds) -> ca.SX:
    """The factor by which a velocity is too fast, or 1."""
    tool = ca.norm_2(jacobian[:3, :] @ v) / bounds.tool_speed
    return ca.fmax(ca.fmax(largest_share(v, bounds.velocity), tool), 1)


def _share_within(v: ca.SX, box: tuple[ca.SX, ca.SX], away: ca.SX, nearing: ca.SX) -> ca.SX:
    """The most of `v` that keeps the bounds of `_held`."""
    shares = choose(v == 0, 1, choose(v > 0, box[1], box[0]) / v)
    approach = -ca.dot(away, v)
    return ca.mmin(ca.vertcat(1, shares, choose(approach > 0, ca.fmax(nearing, 0) / approach, 1)))


def _veers(meant: ca.SX, twist: ca.SX) -> ca.SX:
    across = twist - meant * ca.fmax(ca.dot(meant, twist), 0) / (ca.sumsqr(meant) + _TINY)
    return ca.norm_2(across) > _VEERS * ca.norm_2(twist)


def _braking_gain(way: ca.SX, acceleration: ca.SX) -> ca.SX:
    """The speed from which the joints can just stop in a `way`, over its length."""
    return ca.sqrt(2 / (largest_share(way, acceleration) + _TINY))


def _held(
    normal: ca.SX, v: ca.SX, box: tuple[ca.SX, ca.SX], away: ca.SX, nearing: ca.SX
) -> tuple[ca.SX, ca.SX, ca.SX]:
    """The velocity within the `box` that moves the tool most like `v`, and which limits bind.

    It nears a singularity at no more than `nearing`. Where that is negative, it backs off as fast
    as `v` presses in.
    """
    least, most = box
    right, joints = normal @ v, v.numel()
    held, values, blocked, retreat = ca.SX.zeros(joints), ca.SX.zeros(joints), ca.SX(0), ca.SX(0)
    for _ in range(_PASSES):
        inside, approach = ca.fmin(ca.fmax(v, least), most), -ca.dot(away, v)
        values = choose(held, values, inside)
        held = ca.logic_or(held, inside != v)
        retreat = choose(blocked, retreat, ca.fmin(-nearing, approach))
        blocked = ca.logic_or(blocked, approach > ca.fmax(nearing, 0))
        weights, pull = _STIFF * held, _STIFF * blocked * away
        factors = Cholesky(normal + ca.diag(weights) + pull @ away.T)
        change = factors.solve(right + weights * values + pull * retreat)
        v = choose(ca.logic_or(ca.mmax(held), blocked), change, v)
    return ca.fmin(ca.fmax(v, least), most), ca.mmax(held), blocked
