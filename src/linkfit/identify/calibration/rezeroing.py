"""An arm whose zeros were far out. Its joint values stay the controller's readings."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from linkfit.robot import frames
from linkfit.robot.changes import changed, zero_change
from linkfit.robot.description import Joint
from linkfit.robot.robot import Robot

#: A reading further past a limit than this, in rad and in m, shows that the limit is not there.
_PAST_TURN, _PAST_SLIDE = np.radians(2), 0.005


def with_zeros(robot: Robot, zeros: np.ndarray) -> Robot:
    """The robot that stands at `q` as this one does at `q + zeros`, with its shapes and masses."""
    placements = {}
    for body in robot.chain.bodies:
        if zero := body.multiplier * zeros[body.variable]:
            joint = robot.mechanism.joints[body.joint]
            motion = frames.joint_motion(joint.axis, body.prismatic, zero)
            placements[joint.name] = frames.snap(joint.T_parent_child @ motion)
    if not placements:
        return robot
    deflection = robot.deflection.with_zeros(zeros) if robot.deflection else None
    return replace(changed(robot, placements, {}), deflection=deflection)


def with_safe_limits(robot: Robot, joints: Collection[str], reached: np.ndarray) -> Robot:
    """The robot whose `joints` keep clear of their stops. It has `reached` (rows, joints)."""
    mechanism, new = robot.mechanism, {}
    moved = {body.variable for body in robot.chain.bodies if body.joint in joints}
    for body in robot.chain.bodies:
        if body.variable in moved:
            values = body.multiplier * reached[:, body.variable] + body.offset
            nominal = (robot.nominal or mechanism).joints[body.joint]
            new[body.joint] = _limited(mechanism.joints[body.joint], nominal, values)
    return replace(robot, mechanism=replace(mechanism, joints={**mechanism.joints, **new}))


def _limited(joint: Joint, nominal: Joint, values: np.ndarray) -> Joint:
    """A file's limits are the controller's, which stay, or the stops', which move with the zero.

    The joint keeps to both, unless the `values` that it has reached rule one out.
    """
    stated, slides = np.array([nominal.lower, nominal.upper]), joint.kind == "prismatic"
    if not np.isfinite(stated).all():
        return joint

    def excess(ends: np.ndarray) -> float:
        return float(max(ends[0] - values.min(), values.max() - ends[1], 0))

    turns = [0.0] if slides else [0.0, -2 * np.pi, 2 * np.pi]
    stops = min((stated - zero_change(nominal, joint) + turn for turn in turns), key=excess)
    slack = _PAST_SLIDE if slides else _PAST_TURN
    possible = [ends for ends in (stated, stops) if excess(ends) <= slack] or [stated]
    lower, upper = np.max(possible, axis=0)[0], np.min(possible, axis=0)[1]
    if not lower < upper:
        return joint
    return replace(
        joint,
        lower=float(lower),
        upper=float(upper),
        soft_lower=float(nominal.soft_lower + lower - nominal.lower),
        soft_upper=float(nominal.soft_upper + upper - nominal.upper),
    )


def limit_notes(old: Robot, new: Robot) -> list[str]:
    notes = []
    for k in np.flatnonzero((old.lower != new.lower) | (old.upper != new.upper)):
        scale, unit = (1e3, " mm") if new.prismatic[k] else (180 / np.pi, "°")
        was, now = (
            f"{arm.lower[k] * scale:.1f} to {arm.upper[k] * scale:.1f}{unit}" for arm in (old, new)
        )
        notes.append(
            f"The range of {new.joint_names[k]} is now {now}, not {was}: in its readings, its "
            "stops may have moved with its zero. If you know better, state the range with `limit=`."
        )
    return notes
