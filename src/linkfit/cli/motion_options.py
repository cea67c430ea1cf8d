"""What `plan`, `throw` and `excite` share: limits, typed points, and the account of a motion."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from cyclopts import Parameter, validators

from linkfit.api.motion import trajectory_columns, write_trajectory
from linkfit.cli.options import Numbers, values
from linkfit.cli.outcome import Outcome
from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError, warn
from linkfit.files import options
from linkfit.files.columns.poses import farthest
from linkfit.motion.limits import UNITS, Limits, StatedLimits
from linkfit.robot import plausible
from linkfit.robot.frames import pose_from_xyz_rpy
from linkfit.robot.robot import Robot

if TYPE_CHECKING:
    from linkfit.motion.check import Check
    from linkfit.motion.throw import PlannedThrow
    from linkfit.motion.trajectory import Trajectory

SearchSeed = Annotated[
    int, Parameter(help="Seed of the search.", validator=validators.Number(gte=0, lt=2**32))
]
DEFAULT_RATE = 1000.0
_FAR_WALL = 15  # Times the arm's reach. A wall further off is in centimetres or millimetres.


@Parameter(name="*", group="Limits")
@dataclass(frozen=True, kw_only=True)
class LimitOptions:
    """What the motion must stay within.

    Attributes
    ----------
    limits:
        The joint_limits.yaml of MoveIt or ros2_control. The other options come before it.
    max_velocity:
        In rad/s or m/s. One number caps every joint; one for each joint replaces the robot's.
    max_effort:
        In N·m or N. One number caps every joint; one for each joint replaces the robot's.
    max_acceleration:
        In rad/s² or m/s²: one number, or one for each joint. If nothing states it, full speed is
        reached in 0.5 s. inf lifts it.
    max_jerk:
        In rad/s³ or m/s³: one number, or one for each joint. If nothing states it, full
        acceleration is reached in 0.05 s. inf lifts it.
    floor:
        The z in the base frame, in m, that the arm stays above. With no floor or box, it stays
        above its mounting plane, unless the scene reaches below that; --floor=-inf lifts it.
    box:
        XMIN,YMIN,ZMIN,XMAX,YMAX,ZMAX in m, that it stays inside. inf leaves a side open.
    """

    limits: Path | None = None
    max_velocity: Numbers = None
    max_effort: Numbers = None
    max_acceleration: Numbers = None
    max_jerk: Numbers = None
    floor: Numbers = None
    box: Numbers = None

    def on(self, robot: Robot) -> Limits:
        wall = _FAR_WALL * farthest(robot)
        box, floor = values(self.box, "box"), self.floor
        stated = StatedLimits()
        if self.limits:
            from linkfit.api.limits import load_limits

            stated = load_limits(self.limits, robot).stated
        return Limits(
            stated=stated,
            velocity=_rating(robot, "velocity", self.max_velocity, stated),
            effort=_rating(robot, "effort", self.max_effort, stated),
            acceleration=_rating(robot, "acceleration", self.max_acceleration, stated),
            jerk=_rating(robot, "jerk", self.max_jerk, stated),
            floor=None if floor is None else options.bounded([floor], "m", wall, "floor")[0],
            box=None if box is None else options.bounded(box, "m", wall, "box").tolist(),
        )


ROBOT_LIMITS = LimitOptions()


def _rates(robot: Robot, option: str, text: str | None) -> tuple[list[float] | None, np.ndarray]:
    """A limit's numbers in SI, and those again with zero where a unit was stated."""
    given = values(text, option)
    if given is None:
        return None, np.zeros(1)
    turning, sliding = UNITS[option]
    slides = robot.prismatic
    if len(given) != len(slides):
        if slides.any() and not slides.all() and any(isinstance(one, str) for one in given):
            raise LinkfitError(
                f"`{option}=`: one unit cannot suit both sliding and turning joints. "
                "Give a value for each joint."
            )
        slides = np.full(len(given), slides.all())
    si, bare = options.in_si(given, [sliding if one else turning for one in slides], option)
    return si.tolist(), bare


def _rating(
    robot: Robot, option: str, text: str | None, stated: StatedLimits
) -> list[float] | None:
    """The numbers, after saying where they differ from what the user may expect."""
    given, bare = _rates(robot, option, text)
    ratings = zip(robot.joint_names, getattr(robot, f"{option}_limit"), strict=True)
    own = np.array([getattr(stated, option).get(*rating) for rating in ratings])
    if given is None or len(given) not in (1, len(own)):
        return given
    if option == "velocity" and (plausible.odd_speeds(bare, own) & ~robot.prismatic).any():
        raise options.question(option, bare[np.isfinite(bare)].max(), "rad/s")
    exceeded = np.array(robot.joint_names)[np.array(given) > own]
    in_file = [joint in getattr(stated, option) for joint in exceeded]
    above, whose = ", ".join(exceeded), f"robot's own {option} limit"
    if any(in_file):
        whose = f"{option} limit in {stated.source}" + ("" if all(in_file) else ", or the robot's,")
    lifts = given == [np.inf] and option != "velocity"
    if above and len(given) < len(own) and not lifts:
        warn(
            f"The {whose} is lower than `{option}=`, and holds, for {above}. "
            "To raise a limit, give one number for each joint."
        )
    elif above:
        warn(f"`{option}=` is above the {whose} for {above}.")
    return given


def posture(robot: Robot, text: str, option: str) -> np.ndarray:
    """The joint values (joints,) in an option."""
    return options.posture(robot, values(text, option), option)


def pose(robot: Robot, text: str, option: str) -> np.ndarray:
    """The pose (4, 4) in an option."""
    given = values(text, option) or []
    wrong = LinkfitError(f"`{option}=` takes X,Y,Z,ROLL,PITCH,YAW in m and rad, not {text!r}.")
    if len(given) != 6:
        raise wrong
    si = options.xyz_rpy(given, _FAR_WALL * farthest(robot), option)
    if not np.isfinite(si).all():
        raise wrong
    return pose_from_xyz_rpy(si[:3], si[3:])


def listed(q: np.ndarray) -> str:
    """Numbers as an option takes them."""
    return ",".join(f"{value + 0.0:.6g}" for value in q.round(9))


def delivered(
    robot: Robot,
    motion: "Trajectory",
    text: list[str],
    summary: dict[str, Any],
    *,
    output: Path | None,
    report: Path | None,
    thrown: "PlannedThrow | None" = None,
    scene: Scene | None = None,
    timetable: Sequence[str] = (),
    names: Sequence[str] = (),
) -> Outcome:
    """Write the motion and its report, and add what is said of every motion to `text`.

    A `timetable` is only printed. The report has its own, with the `names` of all the points.
    """
    release, opening = None if thrown is None else thrown.release_time, text
    text = [f"It starts at {listed(motion.position[0])}."]
    text += [f"It ends at {listed(motion.position[-1])}.", *usage_lines(robot, motion)]
    if motion.effort is None:
        text.append("The arm has no inertias, so its efforts are neither checked nor written.")
    else:
        text.append(f"The effort, the integral of the squared torques, is {motion.cost:.6g}.")
    text.append(_clearance(robot, motion))
    if report:
        from linkfit.report.motion import motion_page

        motion_page(robot, motion, [*opening, *text], thrown, scene, names).write(report)
    if output:
        write_trajectory(output, motion, release)
    summary = summary | {
        "duration": motion.duration,
        "rows": len(motion.time),
        "effort": None if motion.effort is None else motion.cost,
        "start": motion.position[0],
        "end": motion.position[-1],
        "joints": motion.joint_names,
        "usage": motion.usage,
        "peaks": motion.peaks,
        "limits": {name: motion.bounds[name] for name in motion.sources},
        "limit_sources": motion.sources,
        "collisions_checked": motion.clearance is not None,
        "clearance": motion.clearance,
        "scene_clearance": motion.scene_clearance,
    }
    printed = None if output or thrown else trajectory_columns(motion)
    text = [*opening, *timetable, *text]
    return Outcome(text, summary, table=printed, files={"output": output, "report": report})


def usage_lines(robot: Robot, motion: "Trajectory | Check") -> list[str]:
    """A line for each rating: its peak, the joint nearest to its limit, and the limits' sources."""
    lines, joints = [], motion.joint_names
    for name, peaks in motion.peaks.items():
        bounds, sources = motion.bounds[name], motion.sources[name]
        units = [UNITS[name][int(slides)] for slides in robot.prismatic]
        top, nearest = int(peaks.argmax()), int((peaks / bounds).argmax())
        line = f"Peak {name}: {peaks[top]:.4g} {units[top]} at {joints[top]}."
        if np.isinf(bounds).all():
            lines.append(f"{line} It has no limit.")
            continue
        line += (
            f" It uses up to {peaks[nearest] / bounds[nearest]:.1%} of the {name} limit of "
            f"{joints[nearest]}, {bounds[nearest]:.4g} {units[nearest]}, from {sources[nearest]}."
        )
        for source in dict.fromkeys(sources):
            if source != sources[nearest]:
                named = ", ".join(joint for k, joint in enumerate(joints) if sources[k] == source)
                line += f" For {named} it is from {source}."
        lines.append(line)
    return lines


def _clearance(robot: Robot, motion: "Trajectory") -> str:
    least = motion.clearance
    if least is None:
        unchecked = "Collisions are not checked, not even of the arm with itself."
        return unchecked if robot.has_shapes else f"{unchecked} {robot.why_no_shapes}"
    if least.between is None:
        return "It is proved free of collision. No two parts can come near each other."
    text = f"It is proved free of collision. The least clearance is {_gap(least)}."
    if motion.scene_clearance not in (None, least):
        text += f" To the scene it is {_gap(motion.scene_clearance)}."
    return text


def _gap(least: Any) -> str:
    names = " and ".join(least.between)
    return f"{1e3 * least.distance:.1f} mm, between {names}, at {least.time:.3f} s"
