"""A planned motion or a throw in pictures."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkfit.collision.scene import Scene
from linkfit.motion.throw import PlannedThrow
from linkfit.motion.trajectory import Trajectory
from linkfit.report.flags import as_flags
from linkfit.report.outlines import outlines
from linkfit.report.page import Page, literal, new_figure
from linkfit.report.robot import BLUE, GREY, MOST_POINTS, ORANGE, robot_facts
from linkfit.robot.robot import Robot

_FLASHES, _FRAMES, _FRAME_RATE = 14, 50, 20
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
) -> Page:
    """`account` is what the command said of the motion, and `scene` what it was planned in."""
    page = Page(f"A {'throw' if thrown else 'motion'} of {robot.name}")
    for line in account:
        page.paragraph(as_flags(line))
    page.heading("The motion")
    views = MotionViews(robot, motion, thrown, scene)
    page.figure(
        views.strobe_figure(),
        f"The arm every {views.end / (_FLASHES - 1):.3g} s, from pale to dark, and the path of "
        f"{'the ball' if thrown else 'the tool'}. Dashes mark a floor or a box."
        + (" Obstacles are grey, with any hollows filled in." if scene else ""),
    )
    speed = views.end / (_FRAMES - 1) * _FRAME_RATE
    page.animation(*views.animation(), _FRAMES, f"The same, at {speed:.2g} times its real speed.")
    page.heading("Against the limits")
    caption = "Dashed lines are limits."
    if thrown:
        caption += " The dotted line is the release."
    page.figure(limits_figure(robot, motion, thrown), caption)
    page.table(_usage_rows(motion))
    if motion.clearance and motion.clearance.between:
        page.heading("Clearance")
        page.figure(
            clearance_figure(robot, motion, scene),
            "The distance between the two things that are nearest. The dot is the least of all, "
            "and a square the least to the scene.",
        )
    page.heading("The arm")
    page.table(robot_facts(robot), header=False)
    return page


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


def clearance_figure(robot: Robot, motion: Trajectory, scene: Scene | None) -> Figure:
    """The least distance over time."""
    figure = new_figure(2.6)
    axes, rows = figure.subplots(), slice(None, None, len(motion.time) // MOST_POINTS + 1)
    distance = robot.clearance(motion.position[rows], scene).distance
    axes.plot(motion.time[rows], 1e3 * distance, color=BLUE)
    for least, marker in ((motion.clearance, "o"), (motion.scene_clearance, "s")):
        if least and least.between and (marker == "o" or least is not motion.clearance):
            names = literal(" and ".join(least.between))
            axes.plot(least.time, 1e3 * least.distance, marker, color=ORANGE, label=names)
    axes.legend(frameon=False, ncols=2)
    axes.set(xlabel="time (s)", ylabel="clearance (mm)", ylim=(0, 1.3 * axes.get_ylim()[1]))
    return figure


class MotionViews:
    """Arm and ball, seen from above and from the side, until both have arrived."""

    def __init__(
        self,
        robot: Robot,
        motion: Trajectory,
        thrown: PlannedThrow | None,
        scene: Scene | None = None,
    ) -> None:
        self._robot, self._motion, self._thrown = robot, motion, thrown
        obstacles = robot.checkers.in_base(scene).obstacles if scene else ()
        self._fixed = [one.shape for one in obstacles if not one.attached]
        self._held = [one.shape for one in obstacles if one.attached]
        self.end = max(motion.duration, thrown.release_time + thrown.flight_time if thrown else 0)
        self._arms, self._path = self.at(np.linspace(0, self.end, 1500))
        # The side view looks along the horizontal axis on which there is less to see.
        self._across = int(np.ptp(self._path[:, :2], axis=0).argmax())

    def at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The skeleton (times, points, 3), and the ball or else the tool (times, 3)."""
        thrown, arms = self._thrown, self._robot.skeleton(self._postures(times))
        if thrown is None:
            return arms, arms[:, -1]
        t = (times[:, None] - thrown.release_time).clip(max=thrown.flight_time)
        fall = self._robot.gravity * t**2 / 2
        flight = thrown.release_position + thrown.release_velocity * t + fall
        return arms, np.where(t > 0, flight, arms[:, -1])

    def _postures(self, times: np.ndarray) -> np.ndarray:
        time, position = self._motion.time, self._motion.position
        return np.column_stack([np.interp(times, time, joint) for joint in position.T])

    def _views(self, figure: Figure) -> list[tuple[Any, list[int]]]:
        """Each view's axes with all that stands still, and the two coordinates that it shows."""
        views = list(zip(figure.subplots(1, 2), ([0, 1], [self._across, 2]), strict=True))
        for (axes, shown), title in zip(views, ("From above", "From the side"), strict=True):
            across, up = shown
            axes.set(title=title, xlabel=f"{'xyz'[across]} (m)", ylabel=f"{'xyz'[up]} (m)")
            axes.update_datalim(self._arms[..., shown].reshape(-1, 2))
            axes.plot(*self._path[:, shown].T, color=ORANGE, linewidth=0.8, alpha=0.7)
            # A whole room must not shrink the motion, so obstacles do not widen the view.
            fixed = outlines(self._fixed, shown, GREY)
            axes.add_collection(fixed, autolim=False)
            axes.plot(0, 0, "s", color="black", zorder=3)
            for face, wall in enumerate(self._motion.bounds["box"]):
                if np.isfinite(wall) and face % 3 in shown:
                    line = axes.axvline if face % 3 == across else axes.axhline
                    line(wall, color=GREY, linestyle="--")
            if self._thrown:
                release, target = self._thrown.release_position, self._thrown.target
                axes.plot(*release[shown], "k^", fillstyle="none", label="release", zorder=4)
                axes.plot(*target[shown], "k+", markersize=14, label="target", zorder=4)
            axes.set_aspect("equal", adjustable="datalim")
        if self._thrown:
            views[1][0].legend(frameon=False)
        return views

    def strobe_figure(self) -> Figure:
        figure = new_figure(4.8)
        times = np.linspace(0, self.end, _FLASHES)
        arms, balls = self.at(times)
        tools = self._robot.forward_kinematics(self._postures(times))
        held = [shape.moved(T_base_tool) for T_base_tool in tools for shape in self._held]
        for axes, shown in self._views(figure):
            axes.add_collection(outlines(held, shown, ORANGE))
            for arm, ball, shade in zip(arms, balls, np.linspace(0.15, 1, _FLASHES), strict=True):
                axes.plot(*arm[:, shown].T, "o-", color=BLUE, markersize=3, alpha=shade)
                axes.plot(*ball[shown], "o", color=ORANGE, alpha=shade, zorder=3)
        return figure

    def animation(self) -> tuple[Figure, Callable[[int], None]]:
        """A figure, and the function that moves it to a frame."""
        figure, times = new_figure(4.4), np.linspace(0, self.end, _FRAMES)
        (arms, balls), clock = self.at(times), figure.suptitle("")
        moving = [
            (
                shown,
                axes.plot([], [], "o-", color=BLUE, linewidth=3, markerfacecolor="white")[0],
                axes.plot([], [], "o", color=ORANGE, markersize=8)[0],
            )
            for axes, shown in self._views(figure)
        ]

        def draw(frame: int) -> None:
            clock.set_text(f"{times[frame]:.2f} s")
            for shown, arm, ball in moving:
                arm.set_data(*arms[frame][:, shown].T)
                ball.set_data(*balls[frame][shown, None])

        return figure, draw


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
