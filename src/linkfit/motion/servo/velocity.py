"""The joint velocity that serves a target best, within the speeds from which the arm can brake.

Joints are in the arm's own units here, so that a slide and a turn can be compared.
"""

from dataclasses import dataclass

import casadi as ca

from linkfit.motion.servo.branch import Branch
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
_SINGULAR_ROOM = 0.03  # Radians that are kept from a singularity. An elbow loses 0.1 mm of reach.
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


@dataclass(frozen=True)
class Wanted:
    """`sliding` follows the limits that are in the way, and `straight` slows down for them."""

    sliding: ca.SX
    straight: ca.SX
    #: The joint motion that would remove the error.
    way: ca.SX
    too_fast: ca.SX
    at_limit: ca.SX
    at_singularity: ca.SX


def gain_at(period: ca.SX) -> ca.SX:
    return ca.fmin(_GAIN, 1 / (_STEPS_TO_CLOSE * period))


def largest_share(values: ca.SX, limits: ca.SX) -> ca.SX:
    return ca.mmax(ca.fabs(values) / limits)


def wanted(
    jacobian: ca.SX,
    branch: Branch,
    bounds: Bounds,
    *,
    error: ca.SX,
    twist: ca.SX,
    to_posture: ca.SX,
    period: ca.SX,
) -> Wanted:
    """To remove an `error` of the tool, while its target moves by `twist`."""
    size = ca.norm_2(error)
    error, size = error * ca.fmin(1, _LONGEST / (size + _TINY)), ca.fmin(size, _LONGEST)
    damping = _LEAST_DAMPING + _DAMPING * size * ca.fmin(1, size / _SMALL)
    normal = jacobian.T @ jacobian + damping * ca.SX.eye(jacobian.shape[1])
    factors = Cholesky(normal)
    way, spare = factors.solve(jacobian.T @ error), factors.solve(damping * to_posture)
    gain = ca.fmin(gain_at(period), _braking_gain(way, _BRAKING * bounds.acceleration))
    spare_gain = ca.fmin(
        ca.fmin(_POSTURE_GAIN, gain_at(period)),
        _braking_gain(spare, _POSTURE_SHARE * bounds.acceleration),
    )
    spare *= ca.fmin(spare_gain, _POSTURE_SHARE / (largest_share(spare, bounds.velocity) + _TINY))
    v = factors.solve(jacobian.T @ twist) + gain * way + spare
    excess = ca.fmax(largest_share(v, bounds.velocity), 1)
    v /= excess

    least, most = -bounds.below / bounds.horizon, bounds.above / bounds.horizon
    nearing = choose(branch.singular, 1e6, (branch.room - _SINGULAR_ROOM) / bounds.horizon)
    share = ca.mmin(choose(v > 0, most, least) / choose(v == 0, -_TINY, v) + (v == 0))
    approach = -ca.dot(branch.away, v)
    share = ca.fmin(share, choose(approach > 0, ca.fmax(nearing, 0) / approach, 1))
    sliding, at_limit, at_singularity = _held(normal, v, (least, most), branch.away, nearing)
    sliding /= ca.fmax(largest_share(sliding, bounds.velocity), 1)
    return Wanted(sliding, v * ca.fmin(share, 1), way, excess > 1, at_limit, at_singularity)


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
