"""The report of a planned motion or a throw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkfit.collision.scene import Scene
from linkfit.motion.throw import PlannedThrow
from linkfit.motion.trajectory import Trajectory
from linkfit.report.flags import as_flags
from linkfit.report.page import Page, literal, new_figure
from linkfit.report.robot import BLUE, GREY, MOST_POINTS, ORANGE, robot_facts
from linkfit.report.views import FLASHES, FRAMES, MOST_NUMBERED, MotionViews
from linkfit.robot.robot import Robot

_FRAME_RATE = 20
_MEASURED_ROWS = 1000  # One for each pixel across. A distance to a large cloud is slow to measure.
_MOST_LISTED = 200  # Waypoints. The trajectory's own file has them all.
_UNITS = {
    "position": ("rad", "m"),
    "velocity": ("rad/s", "m/s"),
    "acceleration": ("rad/s²", "m/s²"),
    "effort": ("N·m", "N"),
}


def motion_page(
    robot: Robot,
    motion: Trajectory,
    account: Sequence[str],
    thrown: PlannedThrow | None = None,
    scene: Scene | None = None,
    names: Sequence[str] = (),
) -> Page:
    """`account` is what the command said of the motion, and `scene` what it was planned in.

    `names` are those of the start, each waypoint and the goal.
    """
    page = Page(f"A {'throw' if thrown else 'motion'} of {robot.name}")
    for line in account:
        page.paragraph(as_flags(line))
    page.heading("The motion")
    waypoints = _waypoint_times(motion, thrown)
    views = MotionViews(robot, motion, thrown, scene, waypoints)
    caption = (
        f"The arm every {views.end / (FLASHES - 1):.3g} s, solid at the end, and the path of "
        f"{'the ball' if thrown else 'the tool'}."
    )
    if np.isfinite(motion.bounds["box"]).any():
        caption += " Dashes mark a floor or a box."
    if scene:
        caption += " Obstacles are grey and drawn as glass."
    if scene and scene.has_attached:
        caption += " What the tool holds is orange."
    if not robot.has_shapes:
        caption += " Thin rods stand for the shapes that are not known."
    page.figure(views.strobe_figure(), caption)
    speed = views.end / (FRAMES - 1) * _FRAME_RATE
    page.animation(*views.animation(), FRAMES, f"The same, at {speed:.2g} times its real speed.")

    page.heading("The tool")
    caption = "The speed and acceleration of the tool's origin, and how fast the tool turns."
    if len(waypoints):
        caption += " Grey lines are waypoints."
    if thrown:
        caption += " The dotted line is the release."
    page.figure(tool_figure(robot, motion, thrown), caption)
    if motion.clearance and motion.clearance.between:
        page.heading("Clearance")
        caption = "The distance between the two things that are nearest. A dot marks its least."
        page.figure(clearance_figure(robot, motion, scene, thrown), caption)

    page.heading("Against the limits")
    caption = "Dashed lines are limits."
    if thrown:
        caption += " The dotted line is the release."
    page.figure(limits_figure(robot, motion, thrown), caption)
    page.table(_usage_rows(motion))
    if len(waypoints):
        page.heading("Waypoints")
        page.table(_waypoint_rows(robot, motion, names))
    if len(motion.arrivals) > _MOST_LISTED:
        page.paragraph(f"These are the first {_MOST_LISTED} of {len(motion.arrivals):,} points.")
    page.heading("The arm")
    page.table(robot_facts(robot), header=False)
    return page


def _waypoint_times(motion: Trajectory, thrown: PlannedThrow | None) -> np.ndarray:
    """A throw's only one is its release, which has marks of its own."""
    return np.empty(0) if thrown else motion.arrivals[1:-1]


def _waypoint_rows(robot: Robot, motion: Trajectory, names: Sequence[str]) -> list[list[str]]:
    """The start is point 0, and the goal the last."""
    times = motion.arrivals[:_MOST_LISTED]
    q, v = (
        np.column_stack([np.interp(times, motion.time, joint) for joint in signal.T])
        for signal in (motion.position, motion.velocity)
    )
    places = robot.forward_kinematics(q)[:, :3, 3].round(4) + 0.0
    speeds = np.linalg.norm(_twists(robot, q, v)[:, :3], axis=1)
    columns = {"Waypoint": [str(number) for number in range(len(times))]}
    if any(names):
        columns["Name"] = list(names)
    columns["Reached (s)"] = [f"{time:.3f}" for time in times]
    if motion.departures is not None:
        columns["Left (s)"] = [f"{time:.3f}" for time in motion.departures]
    for axis, values in zip("xyz", places.T, strict=True):
        columns[f"{axis} (m)"] = [f"{value:.4f}" for value in values]
    columns["Tool speed (m/s)"] = [f"{speed:.3f}" for speed in speeds]
    return [list(columns), *map(list, zip(*columns.values(), strict=False))]


def _usage_rows(motion: Trajectory) -> list[list[str]]:
    rows = [["Peak, and share of the limit", *(rating.capitalize() for rating in motion.peaks)]]
    for j, joint in enumerate(motion.joint_names):
        cells = []
        for rating, peaks in motion.peaks.items():
            bound = motion.bounds[rating][j]
            share = f"{peaks[j] / bound:.1%}" if bound < np.inf else "no limit"
            cells.append(f"{peaks[j]:.3g} ({share})")
        rows.append([joint, *cells])
    return rows


def _twists(robot: Robot, q: np.ndarray, v: np.ndarray) -> np.ndarray:
    return np.einsum("rij,rj->ri", robot.jacobian(q), v)


def tool_figure(robot: Robot, motion: Trajectory, thrown: PlannedThrow | None = None) -> Figure:
    """The tool's speed, acceleration and rate of turning over time."""
    rows = slice(None, None, len(motion.time) // MOST_POINTS + 1)
    q, v, a = motion.position[rows], motion.velocity[rows], motion.acceleration[rows]
    twists, step = _twists(robot, q, v), 1e-5  # Seconds, so that it does not depend on the rate.
    before, after = (_twists(robot, q + dt * v, v + dt * a) for dt in (-step, step))
    signals = {
        "speed (m/s)": twists[:, :3],
        "acceleration (m/s²)": (after - before)[:, :3] / (2 * step),
        "turning (rad/s)": twists[:, 3:],
    }
    figure = new_figure(5.0)
    column = figure.subplots(len(signals), sharex=True)
    for axes, (label, vectors) in zip(column, signals.items(), strict=True):
        sizes = np.linalg.norm(vectors, axis=1)
        axes.plot(motion.time[rows], sizes, color=BLUE)
        # A tool that keeps its orientation must not have its rounding drawn as a signal.
        axes.set(ylabel=label, ylim=(0, max(1.1 * sizes.max(), 0.01)))
        _mark_times(axes, motion, thrown, numbered=axes is column[0])
    column[-1].set_xlabel("time (s)")
    return figure


def _mark_times(axes: Any, motion: Trajectory, thrown: PlannedThrow | None, numbered: bool) -> None:
    """The waypoints, or the release."""
    if thrown:
        axes.axvline(thrown.release_time, color="black", linestyle=":", linewidth=1)
    times, across = _waypoint_times(motion, thrown), axes.get_xaxis_transform()
    if len(times) > MOST_NUMBERED:
        axes.vlines(times, 0, 0.05, transform=across, color=GREY, linewidth=0.5)
        return
    axes.vlines(times, 0, 1, transform=across, color=GREY, linewidth=0.8, zorder=1)
    for number, time in enumerate(times if numbered else [], 1):
        axes.text(time, 1.02, str(number), transform=across, ha="center", fontsize="small")


def clearance_figure(
    robot: Robot, motion: Trajectory, scene: Scene | None, thrown: PlannedThrow | None = None
) -> Figure:
    """The least distance over time: within the arm, and to the scene, which that often hides."""
    leasts = [least for least in dict.fromkeys([motion.scene_clearance, motion.clearance]) if least]
    evenly = np.linspace(0, motion.duration, _MEASURED_ROWS)
    rows = np.unique(np.searchsorted(motion.time, [*evenly, *(least.time for least in leasts)]))
    rows = rows[rows < len(motion.time)]
    figure, checker = new_figure(3.0), robot.checker(scene)
    axes, pairs = figure.subplots(), checker.world.pairs
    kinds = {
        "to the scene": (pairs["in_scene"], ORANGE),
        "within the arm": (~pairs["in_scene"], BLUE),
    }
    for label, (chosen, colour) in kinds.items():
        if chosen.any():
            distance = checker.among(chosen).clearance(motion.position[rows]).distance
            axes.plot(motion.time[rows], 1e3 * distance, color=colour, label=label)
    for least in leasts:
        if least.between:
            colour = ORANGE if least == motion.scene_clearance else BLUE
            names = f"{literal(' and '.join(least.between))}: {1e3 * least.distance:.1f} mm"
            axes.plot(least.time, 1e3 * least.distance, "o", color=colour, label=names)
    _mark_times(axes, motion, thrown, numbered=True)
    figure.legend(loc="outside lower center", frameon=False, ncols=2)
    axes.set(xlabel="time (s)", ylabel="clearance (mm)", ylim=(0, 1.1 * axes.get_ylim()[1]))
    return figure


def limits_figure(robot: Robot, motion: Trajectory, thrown: PlannedThrow | None = None) -> Figure:
    """A row of plots for each joint: its position, rates and effort, against their limits."""
    signals = ["position", "velocity", "acceleration"]
    if motion.effort is not None:
        signals.append("effort")
    figure = new_figure(0.6 + 1.3 * len(motion.joint_names))
    grid = figure.subplots(len(motion.joint_names), len(signals), sharex=True, squeeze=False)
    rows = slice(None, None, len(motion.time) // MOST_POINTS + 1)
    for column, signal in zip(grid.T, signals, strict=True):
        bound = motion.bounds[signal]
        lower, upper = bound if signal == "position" else (-bound, bound)
        angular, linear = _UNITS[signal]
        for j, axes in enumerate(column):
            axes.plot(motion.time[rows], getattr(motion, signal)[rows, j], color=BLUE)
            for limit in filter(np.isfinite, (lower[j], upper[j])):
                axes.axhline(limit, color=ORANGE, linestyle="--", linewidth=1)
            if thrown:
                axes.axvline(thrown.release_time, color="black", linestyle=":", linewidth=1)
            axes.set_title(f"{literal(motion.joint_names[j])}: {signal}", fontsize="small")
            axes.set_ylabel(linear if robot.prismatic[j] else angular)
        column[-1].set_xlabel("time (s)")
    return figure
