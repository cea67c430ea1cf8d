"""What a motion must keep to. To add a kind, write its module and name it in `KINDS`."""

from copy import copy
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.errors import LinkfitError
from linkfit.motion.constraints.constraint import Constraint, JointState
from linkfit.motion.constraints.workspace import WorkspaceLimit
from linkfit.motion.limits import Limits
from linkfit.network.arrays import as_floats
from linkfit.robot.robot import Robot

KINDS = [
    "linkfit.motion.constraints.position:PositionLimit",
    "linkfit.motion.constraints.rates:VelocityLimit",
    "linkfit.motion.constraints.rates:AccelerationLimit",
    "linkfit.motion.constraints.rates:JerkLimit",
    "linkfit.motion.constraints.effort:EffortLimit",
    "linkfit.motion.constraints.workspace:WorkspaceLimit",
]


#: Seconds in which a joint with no such limit reaches its full speed, and its full acceleration.
TO_FULL_SPEED, TO_FULL_ACCELERATION = 0.5, 0.05


class Constraints:
    """`each` kind of constraint for one request.

    `bounds` has their values by name, and `sources` where each joint's came from. A motion keeps
    to the range `soft` (2, joints).
    """

    def __init__(
        self, robot: Robot, limits: Limits, *, defaults: bool = True, speed_share: float = 1.0
    ) -> None:
        """With no `defaults`, a limit that nobody states is infinite, and is not asked for.

        `speed_share` is the share to use of the speed limits, unless `limits.velocity` gives them.
        """
        self.robot, self.limits = robot, limits
        self.each: list[Constraint] = [resolve_name(kind)(robot, limits) for kind in KINDS]
        named: dict[str, Any] = {constraint.name: constraint for constraint in self.each}
        speed, acceleration = named["velocity"], named["acceleration"]
        self._position = named["position"]
        if defaults:
            speed.require()
            if robot.has_inertias:
                named["effort"].require()
            acceleration.default_to(speed.bound / TO_FULL_SPEED)
            named["jerk"].default_to(acceleration.bound / TO_FULL_ACCELERATION)
        if limits.velocity is None and speed_share != 1:
            speed.bound = speed.bound * speed_share
            speed.sources = [f"{speed_share:.0%} of that of {source}" for source in speed.sources]
        self.soft: np.ndarray = self._position.soft
        self.bounds = {constraint.name: constraint.bound for constraint in self.each}
        self.sources = {own.name: own.sources for own in self.each if own.sources}

    def above(self, floor: float) -> "Constraints":
        """These, with a floor."""
        other = copy(self)
        other.limits = replace(self.limits, floor=floor)
        walls = WorkspaceLimit(self.robot, other.limits)
        other.each = [walls if own.name == walls.name else own for own in self.each]
        other.bounds = self.bounds | {walls.name: walls.bound}
        return other

    def checked_posture(self, name: str, values: ArrayLike, at_rest: bool = True) -> np.ndarray:
        """Joint values (joints,) that the motion must pass, once every constraint accepts them."""
        joints = self.robot.joint_names
        q = as_floats(name, values, joints)
        if q.shape != (len(joints),) or not np.isfinite(q).all():
            raise LinkfitError(
                f"The {name} must be {len(joints)} finite joint values: {', '.join(joints)}."
            )
        q = self._position.admitted(q, name)
        still = np.zeros_like(q)
        state = JointState.of(self.robot, q, still, still) if at_rest else JointState(q)
        for constraint in self.each:
            constraint.check_posture(state, name)
        return q

    def distance_outside(self, q: np.ndarray) -> np.ndarray:
        """The most metres (...,) by which postures (..., joints) break any constraint."""
        return np.max([constraint.distance_outside(q) for constraint in self.each], axis=0)
