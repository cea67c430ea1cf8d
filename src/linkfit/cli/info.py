"""`linkfit info`."""

from linkfit.cli import options
from linkfit.cli.outcome import Outcome, aligned
from linkfit.report.robot import joint_rows, robot_facts


def info(
    robot: options.Source,
    /,
    *,
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    json: options.Json = False,
) -> Outcome:
    """Describe a robot or a model: its base, tip, joints and limits."""
    arm = setup.load(robot)
    summary = {
        "name": arm.name,
        "base": arm.base,
        "tip": arm.tip,
        "joint_names": arm.joint_names,
        "prismatic": arm.prismatic,
        "lower": arm.lower,
        "upper": arm.upper,
        "velocity_limit": arm.velocity_limit,
        "effort_limit": arm.effort_limit,
        "reach": arm.reach,
        "gravity": arm.gravity,
        "has_inertias": arm.has_inertias,
    }
    return Outcome([*aligned(robot_facts(arm)), "", *aligned(joint_rows(arm))], summary)
