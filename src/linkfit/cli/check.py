"""`linkfit check`."""

from dataclasses import asdict
from pathlib import Path

from linkfit.api.check import check as checked
from linkfit.cli import motion_options as motion, options, scene_options
from linkfit.cli.outcome import Outcome
from linkfit.motion.check import Check
from linkfit.report.flags import as_flags

_BETWEEN = {
    "straight": "Between rows, the joints were taken to move in straight lines.",
    "cubic": "Between rows, the joints were taken to follow the cubics that have their velocities.",
    "quintic": "Between rows, the joints were taken to follow the quintics that have their "
    "velocities and accelerations.",
}


def check(
    robot: options.Source,
    trajectory: Path,
    /,
    *,
    clear: scene_options.MarginOptions = scene_options.USUAL_MARGIN,
    limits: motion.LimitOptions = motion.ROBOT_LIMITS,
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    table: options.TrajectoryOptions = options.PLAIN_TRAJECTORY,
    json: options.Json = False,
) -> Outcome:
    """Prove that a trajectory touches nothing and keeps its limits, or find where it does not.

    The exit status is 1 if there is a fault. No margin is kept unless one is given.

    Parameters
    ----------
    trajectory:
        A table or a ROS bag with a column for each joint, and perhaps times and velocities; or a
        ROS 2 JointTrajectory in a .yaml file.
    """
    arm = setup.load(robot)
    found = checked(
        arm,
        trajectory,
        scene=clear.load(),
        limits=limits.on(arm),
        margin=clear.metres(default=0.0),
        collisions=clear.collisions,
        **table.keywords(),
    )
    if found.ok:
        text = [_verdict(found), *motion.usage_lines(arm, found), *_clearance(found)]
    else:
        text = [f"Fault: {found.faults[0].message}"]
        text += [f"Also: {fault.message}" for fault in found.faults[1:]]
    if found.rows > 1:
        text.append(_BETWEEN[found.motion])
    text += found.unchecked
    summary = {
        "ok": found.ok,
        "faults": [asdict(fault) | {"message": as_flags(fault.message)} for fault in found.faults],
        "motion": found.motion,
        "rows": found.rows,
        "duration": found.duration,
        "joints": found.joint_names,
        "peaks": found.peaks,
        "limits": {name: found.bounds[name] for name in found.sources},
        "limit_sources": found.sources,
        "collisions_checked": found.collisions_checked,
        "clearance": found.clearance,
        "unchecked": found.unchecked,
    }
    return Outcome(text, summary, met=found.ok)


def _verdict(found: Check) -> str:
    if not found.collisions_checked:
        return "It keeps its limits, but nothing is proved of collisions."
    return "No fault. It is proved free of collision, and keeps the limits that are known."


def _clearance(found: Check) -> list[str]:
    least = found.clearance
    if least is None or least.between is None:
        return []
    when = "" if found.duration is None else f", at {least.time:.3f} s"
    between = " and ".join(least.between)
    return [
        f"The least clearance is {1e3 * least.distance:.1f} mm or more, between {between}{when}."
    ]
