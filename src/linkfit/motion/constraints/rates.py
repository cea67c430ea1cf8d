"""Each joint's speed, acceleration and jerk."""

from collections.abc import Iterator

import casadi as ca
import numpy as np

from linkfit.errors import LinkfitError
from linkfit.motion.constraints.constraint import Constraint, JointState, LimitName
from linkfit.motion.limits import Limits
from linkfit.network.arrays import as_floats
from linkfit.robot.robot import Robot

#: Where a limit may come from, beside an option or a file.
ROBOT, DEFAULT, NOWHERE = "the robot", "the default", "nowhere"


class JointRating(Constraint):
    """A cap (joints,) on the size of the signal `name` of a `JointState`, from that of `Limits`.

    `sources` says for each joint where it came from.
    """

    #: Whether `inf` lifts it.
    liftable = True
    sources: list[str]

    def __init__(self, robot: Robot, limits: Limits, own: np.ndarray) -> None:
        """`own` is the robot's rating."""
        self.joints = robot.joint_names
        stated = getattr(limits.stated, self.name)
        self.bound = np.array([stated.get(*pair) for pair in zip(self.joints, own, strict=True)])
        self.sources = [
            limits.stated.source if joint in stated else ROBOT if value < np.inf else NOWHERE
            for joint, value in zip(self.joints, own, strict=True)
        ]
        if (given := getattr(limits, self.name)) is not None:
            self._take(as_floats(f"`{self.name}=`", given, self.joints))

    def require(self) -> None:
        """Ask for it where nobody states it."""
        unknown = [
            joint
            for joint, bound, source in zip(self.joints, self.bound, self.sources, strict=True)
            if source == NOWHERE or (bound == np.inf and not self.liftable)
        ]
        if unknown:
            raise LinkfitError(
                f"The {self.name} limit of {', '.join(unknown)} is not known. "
                f"State it with `{self.name}=` in `Limits`.",
                joint=unknown[0],
            )

    def _take(self, values: np.ndarray) -> None:
        count = len(self.joints)
        if values.shape not in ((), (1,), (count,)) or not (values > 0).all():
            raise LinkfitError(f"`{self.name}=` must be one positive number, or {count} of them.")
        taken = np.full(count, True)
        if values.size < count and not (self.liftable and values == np.inf):
            # One number never raises a limit: what suits the shoulder would overload the wrist.
            taken = values <= self.bound
        self._set(taken, values, f"`{self.name}=`")

    def default_to(self, values: np.ndarray) -> None:
        """Take these for the joints whose limit nobody states."""
        self._set((np.array(self.sources) == NOWHERE) & (values < np.inf), values, DEFAULT)

    def _set(self, joints: np.ndarray, values: np.ndarray, source: str) -> None:
        self.bound = np.where(joints, values, self.bound)
        for j in np.flatnonzero(joints):
            self.sources[j] = source

    def shares(self, state: JointState) -> ca.SX:
        signal = getattr(state, self.name)
        return ca.SX(0, 1) if signal is None else signal / self.bound

    def usage(self, state: JointState) -> Iterator[tuple[LimitName, np.ndarray]]:
        signal = getattr(state, self.name)
        if signal is None:
            return
        for joint, values, bound in zip(self.joints, signal.T, self.bound, strict=True):
            if bound < np.inf:
                limit = LimitName(f"{self.name} limit of {joint}", self.name, joint)
                yield limit, np.abs(values) / bound


class VelocityLimit(JointRating):
    name, derivative, liftable = "velocity", 1, False

    def __init__(self, robot: Robot, limits: Limits) -> None:
        super().__init__(robot, limits, robot.velocity_limit)


class AccelerationLimit(JointRating):
    name, derivative = "acceleration", 2

    def __init__(self, robot: Robot, limits: Limits) -> None:
        super().__init__(robot, limits, robot.acceleration_limit)


class JerkLimit(JointRating):
    name, derivative = "jerk", 3

    def __init__(self, robot: Robot, limits: Limits) -> None:
        super().__init__(robot, limits, robot.jerk_limit)
