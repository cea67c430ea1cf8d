"""An arm in its scene, standing or moving, seen from several sides."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkfit.collision.scene import Scene
from linkfit.motion.throw import PlannedThrow
from linkfit.motion.trajectory import Trajectory
from linkfit.report.camera import Camera, Picture
from linkfit.report.drawing import Drawing
from linkfit.report.page import new_figure
from linkfit.report.robot import GREY, MOST_POINTS, ORANGE
from linkfit.robot.robot import Robot

FLASHES, FRAMES = 7, 50
MOST_NUMBERED = 30  # Waypoints. The numbers of more would hide the path.
_ARM, _HELD, _SCENE = "#4f9fe6", "#ffa640", "#b4becc"
_ABOVE, _ELEVATION = (-np.pi / 2, np.pi / 2), np.radians(25)
#: Cells are square to the base, and a box seen square on looks flat.
_AZIMUTHS = np.radians([35, 125, 215, 305])
_ASIDE = np.radians(100)  # From where the arm reaches, so that neither hides the other.
_NEAR = 0.3  # Of the motion's extent. Obstacles further off do not widen a view.
_GHOST = 0.3


def posture_figure(robot: Robot, q: np.ndarray) -> Figure:
    """The arm's shapes at `q` (joints,), from two sides."""
    figure, (arm, _) = new_figure(3.6), (drawing := Drawing(robot)).at(q)
    for axes, azimuth in zip(figure.subplots(1, 2), np.radians([-60, 120]), strict=True):
        camera = Camera.framing(arm.vertices, azimuth, _ELEVATION, (900, 640))
        picture = Picture(camera, drawing.fixed, _SCENE)
        picture.add([(arm, _ARM)])
        axes.imshow(picture.pixels, origin="lower", extent=camera.extent)
        _draw_base_axes(axes, camera)
    return figure


def _draw_base_axes(axes: Any, camera: Camera) -> None:
    """In a corner, in place of scales that a slanted view cannot have."""
    axes.set_axis_off()
    left, right, bottom, _ = camera.extent
    length = 0.06 * (right - left)
    origin = np.array([left, bottom]) + 1.4 * length
    for name, step in zip("xyz", length * camera.seen(np.eye(3)).T, strict=True):
        axes.plot(*np.c_[origin, origin + step], color=GREY, linewidth=1)
        axes.text(*(origin + 1.25 * step), name, color="#566070", ha="center", va="center")


class MotionViews:
    """The arm and any ball, until both have arrived. `waypoints` are the times to mark."""

    def __init__(
        self,
        robot: Robot,
        motion: Trajectory,
        thrown: PlannedThrow | None,
        scene: Scene | None,
        waypoints: np.ndarray,
    ) -> None:
        self._robot, self._motion, self._thrown = robot, motion, thrown
        self._drawing = Drawing(robot, scene)
        self.end = max(motion.duration, thrown.release_time + thrown.flight_time if thrown else 0)
        self._path = self._points(np.union1d(np.linspace(0, self.end, MOST_POINTS), waypoints))
        self._waypoints = self._points(waypoints)
        self._in_view = self._to_be_seen()
        # The side view looks along the horizontal axis on which there is less to see.
        self._across = int(np.ptp(self._path[:, :2], axis=0).argmax())
        x, y, _ = self._path.mean(axis=0)
        self._azimuth = _AZIMUTHS[np.cos(_AZIMUTHS - np.arctan2(y, x) + _ASIDE).argmax()]

    def _postures(self, times: np.ndarray) -> np.ndarray:
        time, position = self._motion.time, self._motion.position
        return np.column_stack([np.interp(times, time, joint) for joint in position.T])

    def _points(self, times: np.ndarray) -> np.ndarray:
        """(times, 3): the ball, or else the tool."""
        thrown, tool = self._thrown, self._robot.forward_kinematics(self._postures(times))[:, :3, 3]
        if thrown is None:
            return tool
        t = (times[:, None] - thrown.release_time).clip(max=thrown.flight_time)
        fall = self._robot.gravity * t**2 / 2
        return np.where(t > 0, thrown.release_position + thrown.release_velocity * t + fall, tool)

    def _solids(self, time: float) -> list:
        arm, held = self._drawing.at(self._postures(np.array([time]))[0])
        return [(arm, _ARM), (held, _HELD)]

    def _to_be_seen(self) -> np.ndarray:
        """(count, 3): points of all that moves, and of what is near. A room must not shrink it."""
        moving = [self._path]
        for time in np.linspace(0, self.end, FRAMES):
            moving += [m.vertices[:: len(m.vertices) // 2000 + 1] for m, _ in self._solids(time)]
        points, fixed = np.vstack(moving), self._drawing.fixed.vertices
        room = _NEAR * np.ptp(points, axis=0).max()
        low, high = points.min(axis=0) - room, points.max(axis=0) + room
        return np.vstack([points, fixed[((low < fixed) & (fixed < high)).all(axis=1)]])

    def _view(self, axes: Any, kind: str, size: tuple[int, int]) -> tuple[Camera, Picture, Any]:
        """Draw all that stands still. The last of the three is Matplotlib's image."""
        side = (-np.pi / 2, 0.0)[self._across], 0.0
        angles = {"slanted": (self._azimuth, _ELEVATION), "above": _ABOVE, "side": side}[kind]
        camera = Camera.framing(self._in_view, *angles, size)
        picture = Picture(camera, self._drawing.fixed, _SCENE)
        image = axes.imshow(picture.pixels, origin="lower", extent=camera.extent)
        axes.set_autoscale_on(False)
        axes.plot(*camera.seen(self._path), color=ORANGE, linewidth=1.2)
        if kind == "slanted":
            _draw_base_axes(axes, camera)
        else:
            self._draw_scales(axes, *((0, 1) if kind == "above" else (self._across, 2)))
        is_few = len(self._waypoints) <= MOST_NUMBERED
        places = camera.seen(self._waypoints)
        axes.plot(*places, "D", color="black", markersize=4 if is_few else 1.5)
        for number, place in enumerate(places.T if is_few else [], 1):
            axes.annotate(str(number), place, (4, 4), textcoords="offset points", fontsize="small")
        if self._thrown:
            release, target = map(camera.seen, (self._thrown.release_position, self._thrown.target))
            axes.plot(*release, "k^", fillstyle="none", label="release")
            axes.plot(*target, "k+", markersize=14, label="target")
            if kind == "slanted":
                axes.legend(frameon=False, loc="lower right")
        return camera, picture, image

    def _draw_scales(self, axes: Any, across: int, up: int) -> None:
        axes.set(xlabel=f"{'xyz'[across]} (m)", ylabel=f"{'xyz'[up]} (m)")
        axes.set_title("From the side" if up == 2 else "From above", fontsize="medium")
        for face, wall in enumerate(self._motion.bounds["box"]):
            if np.isfinite(wall) and face % 3 in (across, up):
                line = axes.axvline if face % 3 == across else axes.axhline
                line(wall, color=GREY, linestyle="--")

    def strobe_figure(self) -> Figure:
        figure, times = new_figure(6.2), np.linspace(0, self.end, FLASHES)
        grid = figure.subplot_mosaic(
            [["slanted", "above"], ["slanted", "side"]], width_ratios=[1.7, 1]
        )
        flashes = [self._solids(time) for time in times]
        for kind, axes in grid.items():
            size = (1200, 1100) if kind == "slanted" else (760, 500)
            _, picture, image = self._view(axes, kind, size)
            for solids in flashes[:-1]:
                picture.add(solids, _GHOST)
            picture.add(flashes[-1])
            image.set_data(picture.pixels)
        return figure

    def animation(self) -> tuple[Figure, Callable[[int], None]]:
        """A figure, and the function that moves it to a frame."""
        figure, times = new_figure(5.0, 7.0), np.linspace(0, self.end, FRAMES)
        axes, points, clock = figure.subplots(), self._points(times), figure.suptitle("0.00 s")
        camera, picture, image = self._view(axes, "slanted", (560, 380))
        image.set_interpolation("nearest")
        (dot,) = axes.plot([], [], "o", color=ORANGE, markersize=7)

        def draw(frame: int) -> None:
            clock.set_text(f"{times[frame]:.2f} s")
            picture.clear()
            picture.add(self._solids(times[frame]))
            image.set_data((255 * picture.pixels).astype(np.uint8))
            dot.set_data(*camera.seen(points[frame, None]))

        return figure, draw
