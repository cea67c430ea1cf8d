"""Loading the limits that a motion keeps to."""

from linkfit.files.joint_limits import read_joint_limits
from linkfit.motion.limits import Limits
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike, spare_inputs


def load_limits(path: PathLike, robot: Robot) -> Limits:
    """The limits in the joint_limits.yaml of MoveIt or ros2_control, for any `limits=`.

    Its ratings replace the robot's, and its ranges narrow the robot's. To add others, write
    `Limits(floor=0.1, stated=load_limits(path, robot).stated)`.
    """
    spare_inputs([path])
    return Limits(stated=read_joint_limits(path, robot))
