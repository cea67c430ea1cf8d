"""A cycle's points before their branches are chosen, and the room that it has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError
from linkfit.ik.targets import read_targets
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.position import resting_posture
from linkfit.motion.cycle.waypoint import Waypoint
from linkfit.motion.following.tool_path import TOLERANCE
from linkfit.motion.room import Room
from linkfit.motion.stops import (
    SAME_POINT,
    allowed_branches,
    is_pose,
    point_names,
    tell_long_ways_round,
)

RoomAround = Callable[[Mapping[str, np.ndarray]], Room]


@dataclass(frozen=True, eq=False)
class Point:
    """A `waypoint`, its `name` in messages, the tool's `pose` (4, 4), and `q` if that is given."""

    waypoint: Waypoint
    name: str
    pose: np.ndarray
    q: np.ndarray | None

    @property
    def place(self) -> str:
        """For a note, which has no file and line of its own."""
        file, line = self.waypoint.file, self.waypoint.line
        return self.name if file is None or line is None else f"{self.name} ({file}, line {line})"


@dataclass(frozen=True, eq=False)
class Cell:
    """What a cycle keeps to. The `stated` constraints lack the mounting plane.

    The plane of `ground` has given way as far as the points demand, and gives way no further: a
    branch is never chosen that needs the arm to go through what it stands on.
    """

    stated: Constraints
    ground: Room
    scene: Scene | None
    margin: float

    def around(self, postures: np.ndarray) -> Room:
        """The room whose margin shrinks around those of the `postures` that have less."""
        if self.ground.space is None:
            return self.ground
        from linkfit.collision.space import free_space

        space = free_space(self.ground.space.checker, self.margin, np.unique(postures, axis=0))
        return replace(self.ground, space=space)

    def branches(self, point: Point, near: np.ndarray) -> np.ndarray:
        """(count, joints): a point's postures. The nearest that keep the margin come first."""
        if point.q is not None:
            return point.q[None]
        with point.waypoint.blamed():
            q = allowed_branches(self.stated, self.ground, point.name, point.pose, near, self.scene)
        return q[np.argsort(self.is_cramped(q), kind="stable")]

    def is_cramped(self, q: np.ndarray) -> np.ndarray:
        """(count,): whether postures (count, joints) have less room than the margin."""
        space = self.around(q[:0]).space
        return ~space.allows(q) if space else np.zeros(len(q), bool)


def points_in_cell(
    constraints: Constraints,
    waypoints: Sequence[Waypoint],
    room_around: RoomAround,
    scene: Scene | None,
    margin: float,
) -> tuple[list[Point], Cell]:
    """It raises for the first point that cannot be reached, or is in contact."""
    points = _points(constraints, waypoints)
    given = {point.name: point.q for point in points if point.q is not None}
    tell_long_ways_round(constraints.robot, [point.name for point in points], given)
    cell = Cell(constraints, _room(points, given, room_around), scene, margin)
    near, some = first_posture(points, constraints), {}
    for point in points:
        some[point.name] = near = cell.branches(point, near)[0]
    ground = _room(points, some, room_around)
    floor = ground.constraints.limits.floor
    if floor is not None and constraints.limits.floor is None:
        # The plane has given way to the lowest point, and a line at that height is not exact.
        ground = replace(ground, constraints=constraints.above(floor - TOLERANCE[0]))
    return points, replace(cell, ground=ground)


def first_posture(points: Sequence[Point], constraints: Constraints) -> np.ndarray:
    """What a start that is a pose should be near: the first joint values, if there are any."""
    given = (point.q for point in points if point.q is not None)
    return next(given, resting_posture(constraints.robot))


def _points(constraints: Constraints, waypoints: Sequence[Waypoint]) -> list[Point]:
    points: list[Point] = []
    for name, waypoint in zip(point_names(len(waypoints)), waypoints, strict=True):
        with waypoint.blamed():
            if waypoint.speed == 0 and points:
                raise LinkfitError(f"The speed to the {name} is 0. For no limit, leave it out.")
            if is_pose(waypoint.point):
                targets = read_targets(waypoint.point)
                if targets.batch:
                    raise LinkfitError(f"The {name} must be one pose, and not several.")
                points.append(Point(waypoint, name, targets.rows.reshape(4, 4), None))
                continue
            q = constraints.checked_posture(name, waypoint.point)
        before = points[-1].q if points and name != "goal" else None
        if before is not None and np.abs(q - before).max() <= SAME_POINT:
            q = before
        points.append(Point(waypoint, name, constraints.robot.forward_kinematics(q), q))
    return points


def _room(points: Sequence[Point], named: dict[str, np.ndarray], room_around: RoomAround) -> Room:
    """The room around the `named` postures. An error is given the place of the one at fault."""
    room_around({})  # What is wrong with the request is no point's fault.
    try:
        return room_around(named)
    except LinkfitError:
        for point in points:
            if point.name in named:
                with point.waypoint.blamed():
                    room_around({point.name: named[point.name]})
        raise
