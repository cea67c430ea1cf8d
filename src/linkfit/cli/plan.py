"""`linkfit plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from cyclopts import Parameter

from linkfit.api.motion import read_waypoints
from linkfit.cli import motion_options as motion, options, scene_options
from linkfit.cli.outcome import Outcome, aligned
from linkfit.cli.outputs import check_outputs
from linkfit.errors import LinkfitError, some
from linkfit.motion.cycle.waypoint import Waypoint
from linkfit.motion.limits import MARGIN
from linkfit.robot.robot import Robot

if TYPE_CHECKING:
    from linkfit.motion.trajectory import Trajectory

_MOST_LISTED = 40  # Waypoints. A longer list would bury the rest.


def plan(
    robot: options.Source,
    /,
    *,
    start: options.Numbers = None,
    goal: options.Numbers = None,
    start_pose: options.Numbers = None,
    goal_pose: options.Numbers = None,
    via: Annotated[options.Repeated, Parameter(allow_leading_hyphen=True)] = None,
    waypoints: Path | None = None,
    duration: float | None = None,
    least_effort: Annotated[bool, Parameter(negative=())] = False,
    rate: float = motion.DEFAULT_RATE,
    output: options.TrajectoryOutput = None,
    limits: motion.LimitOptions = motion.ROBOT_LIMITS,
    clear: scene_options.MarginOptions = scene_options.USUAL_MARGIN,
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    table: options.TableOptions = options.PLAIN_TABLE,
    seed: motion.SearchSeed = 0,
    timeout: float = 10.0,
    report: options.Report = None,
    json: options.Json = False,
) -> Outcome:
    """Plan a motion from rest to rest, clear of collisions and within the arm's limits.

    Parameters
    ----------
    start:
        Q1,Q2,... in rad and m.
    goal:
        Q1,Q2,... in rad and m.
    start_pose:
        The tool's X,Y,Z,ROLL,PITCH,YAW in m and rad, in place of --start.
    goal_pose:
        The same in place of --goal. It is reached on the free branch that is quickest.
    via:
        Q1,Q2,... to pass on the way. May be repeated.
    waypoints:
        A table of joint values or poses to pass. Its first and last rows stand in for a start or a
        goal that is not given. Its columns move (free or line), speed, blend and wait make a cycle.
    duration:
        Take this many seconds, on the smooth, direct path. Without it, take the least time.
    least_effort:
        Spend the --duration on the path that takes the least effort.
    timeout:
        The seconds after which a search for a path gives up.
    rate:
        Rows a second.
    """
    if via and waypoints:
        raise LinkfitError("--via and --waypoints both give the points between. Give only one.")
    if table != options.PLAIN_TABLE and not waypoints:
        raise LinkfitError(
            "--length-unit, --angle-unit, --columns and --maker describe the table of --waypoints. "
            "Values in options are in metres and radians, or state their unit, as in 90deg."
        )
    check_outputs([robot, *([waypoints] if waypoints else [])], trajectory=output, report=report)
    arm = setup.load(robot)
    between: list[Any] = [motion.posture(arm, text, "via") for text in via or []]
    if waypoints:
        between = list(read_waypoints(arm, waypoints, **table.keywords()))
    first, last = _end(arm, "start", start, start_pose), _end(arm, "goal", goal, goal_pose)
    if first is None and waypoints and between:
        first = between.pop(0)
    if last is None and waypoints and between:
        last = between.pop()
    if first is None or last is None:
        name = "start" if first is None else "goal"
        raise LinkfitError(
            f"Give the {name}: --{name}=Q1,Q2,... or --{name}-pose=X,Y,Z,ROLL,PITCH,YAW."
        )

    scene = clear.load()

    from linkfit.motion.plan import plan as planned

    try:
        found = planned(
            arm,
            first,
            last,
            waypoints=between,
            duration=duration,
            least_effort=least_effort,
            scene=scene,
            margin=clear.metres(MARGIN),
            collisions=clear.collisions,
            limits=limits.on(arm),
            rate=rate,
            seed=seed,
            timeout=timeout,
        )
    except LinkfitError as error:
        # The library has one keyword for each end, whichever option or row gave it.
        typed = {
            "start": "start_pose" if start_pose else "start" if start else "waypoints",
            "goal": "goal_pose" if goal_pose else "goal" if goal else "waypoints",
        }
        if error.option in typed:
            error.args = (str(error).replace(f"`{error.option}=", f"`{typed[error.option]}="),)
            error.option = typed[error.option]
        raise
    aim = "effort" if least_effort and arm.has_inertias else "time" if duration is None else None
    words = f"for the least {aim}" if aim else "in the time given"
    text = [f"Planned {found.duration:.6g} s in {len(found.time):,} rows, {words}."]
    summary: dict[str, Any] = {"minimised": aim, "arrivals": found.arrivals}
    if found.departures is not None:
        summary["departures"] = found.departures
    points, has_times = [first, *between, last], between or found.departures is not None
    return motion.delivered(
        arm,
        found,
        text,
        summary,
        output=output,
        report=report,
        scene=scene,
        timetable=_timetable(found, points) if has_times else (),
        names=[getattr(point, "name", None) or "" for point in points],
    )


def _timetable(found: "Trajectory", points: list[Any]) -> list[str]:
    """When each point is reached, and in a cycle when it is left."""
    if found.departures is None:
        times = some(f"{time:.3f}" for time in found.arrivals[1:-1])
        return [f"It reaches the waypoints at {times} s."]
    rows = [["Waypoint", "Line", "Name", "Reached [s]", "Left [s]"]]
    for k, point in enumerate(points[:_MOST_LISTED]):
        line, name = (point.line, point.name) if isinstance(point, Waypoint) else (None, None)
        reached, left = found.arrivals[k], found.departures[k]
        rows.append([str(k), str(line or ""), name or "", f"{reached:.3f}", f"{left:.3f}"])
    filled = [column for column in zip(*rows, strict=True) if any(column[1:])]
    text = aligned(list(zip(*filled, strict=True)))
    if len(points) > _MOST_LISTED:
        text.append(f"--json has the times of the other {len(points) - _MOST_LISTED:,}.")
    return text


def _end(arm: Robot, name: str, joints: str | None, pose: str | None) -> np.ndarray | None:
    """The start or the goal, if an option gives it."""
    if joints is not None and pose is not None:
        raise LinkfitError(f"`{name}=` and `{name}_pose=` both give the {name}. Give only one.")
    if joints is not None:
        return motion.posture(arm, joints, name)
    if pose is not None:
        return motion.pose(arm, pose, f"{name}_pose")
    return None
