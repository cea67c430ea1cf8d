"""A chain as collisions see it: where each body is, and how far it can move within an interval."""

import casadi as ca
import numpy as np

from linkfit.collision.linkage import Linkage, Mount
from linkfit.network import Network
from linkfit.robot import frames, workspace
from linkfit.robot.description import Body, Chain
from linkfit.robot.kinematics import Pose, fixed_placements, joint_motion

_TURN = 2 * np.pi
#: Of a joint's value: what single precision may lose of it, also in reducing it to one turn.
_ROUNDING = 3e-7
_LONGEST_SLIDE = 100.0  # Metres to either side, for a slide with no limit.
_LEAST_TRAVEL = 1e-3  # Metres.
_SLOPE_SAMPLES = 2000
_PAST_LIMITS = 0.005  # Of a joint's range.


def make_linkage(chain: Chain) -> Linkage:
    lower, upper = workspace.sampling_box(chain)
    endless = workspace.periodic_joints(chain) & (upper - lower >= _TURN - 1e-3)
    for body in chain.bodies[chain.depth :]:
        endless[body.variable] &= not body.prismatic and float(body.multiplier).is_integer()
    lower, upper = np.where(endless, -np.pi, lower), np.where(endless, np.pi, upper)
    mounts = []
    for body in chain.bodies:
        T_parent_body, travel = body.T_parent_body, 0.0
        if body.prismatic:
            middle, travel = _stroke(chain, body)
            T_parent_body = T_parent_body @ frames.joint_motion(body.axis, True, middle)
        mount = Mount(
            parent=body.parent,
            joint=body.variable,
            gain=abs(body.multiplier),
            slides=body.prismatic,
            axis=body.axis,
            T_parent_body=T_parent_body,
            travel=travel,
        )
        mounts.append(mount)
    # A motion along a limit strays past it in its intervals, so what is proved reaches further.
    beyond = np.where(endless, 0, _PAST_LIMITS * (upper - lower))
    lower, upper, slope = lower - beyond, upper + beyond, _deflection_slope(chain)
    network = _frames_network(chain, (lower, upper), endless, slope)
    return Linkage(network, tuple(mounts), lower, upper, endless, slope)


def _stroke(chain: Chain, body: Body) -> tuple[float, float]:
    """The middle of a slide, and its travel to either side."""
    ends = np.array([chain.lower, chain.upper])[:, body.variable]
    ends = body.multiplier * ends.clip(-_LONGEST_SLIDE, _LONGEST_SLIDE) + body.offset
    return float(ends.mean()), max(float(np.ptp(ends)) * (0.5 + _PAST_LIMITS), _LEAST_TRAVEL)


def _stretch(chain: Chain, q: ca.SX, sway: ca.SX) -> ca.SX:
    """The factor by which levers may fall short, where a slide that turns is beyond its travel.

    Each lever across such a slide is at least as long as that travel.
    """
    stretch, turns = ca.SX(1), {-1: False}
    for k, body in enumerate(chain.bodies):
        turns[k] = turns[body.parent] or not body.prismatic
        if body.prismatic and turns[k]:
            (middle, travel), j = _stroke(chain, body), body.variable
            out = ca.fabs(body.multiplier * q[j] + body.offset - middle)
            stretch = ca.fmax(stretch, (out + abs(body.multiplier) * sway[j]) / travel)
    return stretch


def _deflection_slope(chain: Chain) -> float:
    """How much any joint's deflection changes with any reading: twice what samples show."""
    if chain.deflection is None:
        return 0.0
    q = workspace.random_configurations(chain, _SLOPE_SAMPLES, 0)
    return 2 * float(np.abs(chain.deflection(q=q)["d_deflected_d_q"] - np.eye(q.shape[1])).max())


def _frames_network(
    chain: Chain, box: tuple[np.ndarray, np.ndarray], endless: np.ndarray, slope: float
) -> Network:
    """For the postures `q + s change + r`, where |s| ≤ 1 and |r| ≤ `rest`."""
    joints, (lower, upper) = len(endless), box

    def formula(interval: ca.SX) -> dict[str, ca.SX]:
        q, change, rest = ca.vertsplit(interval, joints)
        sway = ca.fabs(change) + rest + _ROUNDING * ca.fabs(q)
        wrapped = q - ca.DM(endless * _TURN) * ca.floor(q / _TURN + 0.5)
        known = ca.SX(1)
        for j in np.flatnonzero(~endless).tolist():
            known *= (
                ca.fabs(q[j] - (lower[j] + upper[j]) / 2) + sway[j] <= (upper[j] - lower[j]) / 2
            )
        if chain.deflection:
            q, sway = chain.deflection.apply(q=q)["deflected"], sway + slope * ca.sum1(sway)
        sway *= _stretch(chain, q, sway)

        still = ca.SX.zeros(3)
        states, rows = {-1: (Pose.of(np.eye(4)), still, still, ca.SX(0))}, []
        for k, (body, placement) in enumerate(
            zip(chain.bodies, fixed_placements(chain), strict=False)
        ):
            T_parent, speed, spin, turning = states[body.parent]
            T = T_parent @ placement @ joint_motion(body, q)
            along = T.R @ ca.SX(body.axis) * (body.multiplier * change[body.variable])
            speed = speed + ca.cross(spin, T.p - T_parent.p)
            if body.prismatic:
                speed += along
            else:
                spin = spin + along
                turning = turning + abs(body.multiplier) * ca.fabs(change[body.variable])
            states[k] = T, speed, spin, turning
            rows += [ca.vec(T.R.T), T.p, speed, spin, turning]
        return {"frames": ca.vertcat(*rows, wrapped, sway, known)}

    return Network("frames", formula, {"interval": (3 * joints,)})
