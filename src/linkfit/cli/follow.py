"""`linkfit follow`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from linkfit.api.paths import read_path
from linkfit.cli import motion_options as motion, options, scene_options
from linkfit.cli.outcome import Outcome
from linkfit.cli.outputs import check_outputs
from linkfit.errors import LinkfitError
from linkfit.files.options import positive
from linkfit.motion.limits import MARGIN
from linkfit.robot import plausible

_HELD = 0.999  # Of the speed.


def follow(
    robot: options.Source,
    path: Path,
    /,
    *,
    speed: str | None = None,
    near: options.Numbers = None,
    position_only: Annotated[bool, Parameter(negative=())] = False,
    free_spin: Annotated[bool, Parameter(negative=())] = False,
    position_tolerance: str = "0.1mm",
    rotation_tolerance: str = "0.01deg",
    rate: float = motion.DEFAULT_RATE,
    output: options.TrajectoryOutput = None,
    limits: motion.LimitOptions = motion.ROBOT_LIMITS,
    clear: scene_options.MarginOptions = scene_options.USUAL_MARGIN,
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    table: options.TableOptions = options.PLAIN_TABLE,
    report: options.Report = None,
    json: options.Json = False,
) -> Outcome:
    """Time a given path, clear of collisions and within the arm's limits.

    Parameters
    ----------
    path:
        A table of poses, of positions with or without a direction, or of joint values.
    speed:
        Hold the tool at this speed, in m/s or with a unit, as in 50mm/s. Without it or a
        column of speeds, take the least time.
    near:
        Q1,Q2,... in rad and m: start in the posture nearest to this.
    position_only:
        Ignore the table's orientations.
    free_spin:
        Keep only the direction of the tool's z axis, and let the tool spin about it.
    position_tolerance:
        How far the tool may be from the path, as it is at corners. In m, or with a unit.
    rotation_tolerance:
        How far it may be turned from the path's orientation. In rad, or with a unit.
    rate:
        Rows a second.
    """
    check_outputs([robot, path], trajectory=output, report=report)
    arm = setup.load(robot)
    steady = None if speed is None else positive(speed, "m/s", plausible.FASTEST_TOOL, "speed")
    metres = positive(position_tolerance, "m", plausible.LOOSEST_POSITION, "position_tolerance")
    radians = positive(rotation_tolerance, "rad", plausible.LOOSEST_ROTATION, "rotation_tolerance")
    start = None if near is None else motion.posture(arm, near, "near")
    read = read_path(
        arm, path, position_only=position_only, free_spin=free_spin, **table.keywords()
    )
    if steady is None and read.speeds:
        steady = _one_speed(read.speeds, path)
    scene = clear.load()

    from linkfit.motion.following.follow import follow as followed
    from linkfit.motion.following.given import UnfollowablePath
    from linkfit.motion.timing.retiming import tool_speed

    try:
        found = followed(
            arm,
            read.path,
            direction=read.direction,
            joints=read.joints,
            speed=steady,
            near=start,
            position_tolerance=metres,
            rotation_tolerance=radians,
            scene=scene,
            margin=clear.metres(MARGIN),
            collisions=clear.collisions,
            limits=limits.on(arm),
            rate=rate,
        )
    except UnfollowablePath as error:
        line = None if read.lines is None else read.lines[error.row]
        LinkfitError.__init__(error, str(error), file=path, line=line, joint=error.joint)
        raise
    speeds = tool_speed(arm, found.position, found.velocity)
    text = [f"Followed the path in {found.duration:.6g} s, in {len(found.time):,} rows."]
    summary: dict[str, Any] = {"minimised": None if steady else "time", "steady": None}
    if steady and len(held := found.time[speeds >= _HELD * steady]):
        text.append(f"The tool holds {steady:g} m/s from {held[0]:.3f} s to {held[-1]:.3f} s.")
        summary["steady"] = held[[0, -1]]
    elif not steady:
        text.append(f"That is the least time. The tool reaches {np.max(speeds):.3g} m/s.")
    return motion.delivered(arm, found, text, summary, output=output, report=report, scene=scene)


def _one_speed(speeds: list[float], path: Path) -> float:
    if len(speeds) > 1 or not speeds[0] > 0:
        raise LinkfitError(
            f"its speeds are from {speeds[0]:g} to {speeds[-1]:g} m/s, and a followed path has "
            "one. Give that as `speed=`, or remove the column for the least time. A cycle of "
            "linkfit plan takes a speed for each move.",
            file=path,
        )
    return speeds[0]
