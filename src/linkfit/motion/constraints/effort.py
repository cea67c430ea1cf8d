"""Each joint's torque or force, through the robot's model."""

import numpy as np

from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.constraints.rates import JointRating
from linkfit.motion.limits import ImpossibleMotion, Limits
from linkfit.robot.robot import Robot


class EffortLimit(JointRating):
    name = "effort"

    def __init__(self, robot: Robot, limits: Limits) -> None:
        super().__init__(robot, limits, robot.effort_limit)

    def check_posture(self, state: JointState, name: str) -> None:
        if state.effort is None:
            return
        for joint, holding, bound in zip(
            self.joints, np.abs(state.effort), self.bound, strict=True
        ):
            if holding > bound:
                raise ImpossibleMotion(
                    f"Just holding the {name} breaks the effort limit of {joint}: it takes "
                    f"{holding:.4g}, and the limit is {bound:.4g}. Relax `effort=` in `Limits` "
                    f"if the machine allows it, carry less, or choose another {name}.",
                    joint=joint,
                )
