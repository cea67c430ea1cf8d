"""Each joint's range. It bounds the spline's control points, so it holds at every instant."""

import numpy as np

from linkfit.errors import LinkfitError, warn
from linkfit.motion.constraints.constraint import Constraint, JointState
from linkfit.motion.constraints.rates import ROBOT
from linkfit.motion.limits import ImpossibleMotion, Limits
from linkfit.robot.robot import Robot

# A joint rests at zero if it has this much room on both sides: a share of its range, or rad or m.
_ROOM_SHARE, _AMPLE_ROOM = 0.1, 0.3
_ENDLESS = 1e3  # Stands in for an infinite limit, so that a range has a middle.
#: Radians or metres. An arm that rests on a limit may read this far past it, and a typed one may be
#: rounded as far.
HAIR = 1e-3


class PositionLimit(Constraint):
    """`bound` is (2, joints): the lower and upper limits. Motions keep to the narrower `soft`."""

    name = "position"
    sources: list[str]

    def __init__(self, robot: Robot, limits: Limits) -> None:
        self.joints = robot.joint_names
        stated, own = limits.stated, np.array([robot.lower, robot.upper])
        lower = [stated.lower.get(joint, -np.inf) for joint in self.joints]
        upper = [stated.upper.get(joint, np.inf) for joint in self.joints]
        self.bound = np.array([np.maximum(own[0], lower), np.minimum(own[1], upper)])
        self.soft = robot.soft_limits.clip(*self.bound)
        self._narrowed = (self.bound != own).any(axis=0)
        self.sources = [stated.source if narrowed else ROBOT for narrowed in self._narrowed]
        for joint, least, most in zip(self.joints, *self.bound, strict=True):
            if least > most:
                raise LinkfitError(
                    f"its range for {joint} is outside the robot's. Give it in radians or metres.",
                    file=stated.source,
                    joint=joint,
                )

    def admitted(self, q: np.ndarray, name: str) -> np.ndarray:
        """The posture `name`, moved onto any limit that it is a hair past.

        A start stays where it is, since that is where the arm stands.
        """
        inside = q.clip(*self.bound)
        past = np.abs(q - inside)
        if not 0 < past.max() <= HAIR:
            return q
        joints = ", ".join(f"{self.joints[j]} by {past[j]:.2g}" for j in np.flatnonzero(past))
        outcome = "The motion goes no further out" if name == "start" else "The limit is taken"
        warn(f"The {name} is just past the position limit of {joints}. {outcome}.")
        return q if name == "start" else inside

    def check_posture(self, state: JointState, name: str) -> None:
        for j, (q, lower, upper) in enumerate(zip(state.position, *self.bound, strict=True)):
            if not lower - HAIR <= q <= upper + HAIR:
                joint = self.joints[j]
                where = f"range in {self.sources[j]}"
                if not self._narrowed[j]:
                    where = "robot's range with `limit=`"
                raise ImpossibleMotion(
                    f"The {name} breaks the position limit of {joint}: {q:.6g} is not within "
                    f"{lower:.6g} to {upper:.6g}. Values are in radians and metres. Widen the "
                    f"{where} if the machine allows it.",
                    joint=joint,
                )


def resting_posture(robot: Robot) -> np.ndarray:
    """Zero, or the middle of its range for a joint whose limits leave no room about zero."""
    lower, upper = robot.soft_limits.clip(-_ENDLESS, _ENDLESS)
    room = np.minimum(_ROOM_SHARE * (upper - lower), _AMPLE_ROOM)
    middle = np.clip((lower + upper) / 2, upper - np.pi, lower + np.pi).clip(lower, upper)
    return np.where((lower + room <= 0) & (upper - room >= 0), 0.0, middle)
