"""The room that a followed path has."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linkfit.collision.scene import FACES, FLOOR, Scene
from linkfit.collision.space import free_space
from linkfit.motion.constraints import Constraints
from linkfit.motion.cubics import Cubics
from linkfit.motion.following.allowed import close_places
from linkfit.motion.room import Room, above_the_mounting_plane, room_for


@dataclass(frozen=True, eq=False)
class Rooms:
    """A path may take the arm down to `deepest`, a z in metres, if only the plane forbids it."""

    constraints: Constraints
    scene: Scene | None
    margin: float
    collisions: bool
    deepest: float = 0.0

    @cached_property
    def strict(self) -> Room:
        """With the mounting plane where it is, and the whole margin."""
        return self._for({})

    @property
    def has_plane(self) -> bool:
        limits, space = self.constraints.limits, self.strict.space
        if limits.floor is not None or limits.box is not None:
            return False
        return space is None or FACES[FLOOR] in space.checker.obstacles

    @cached_property
    def widest(self) -> Room:
        """That in which any allowed path lies."""
        if self.deepest == 0 or not self.has_plane:
            return self.strict
        return replace(self, constraints=self.constraints.above(self.deepest)).strict

    def around(self, path: Cubics) -> Room:
        """The plane gives way to the path's lowest point, and the margin around its two ends."""
        room = self.strict
        if self.deepest < 0 and self.has_plane:
            q = path.at(close_places(path))[0]
            height, row = self.lowest(q)
            if self.deepest <= height < 0 and not (room.checker and room.checker.collides(q[row])):
                room = self._for({"lowest point": q[row]})
            elif height < self.deepest:
                room = self.widest
        if room.space is None:
            return room
        ends = path.at(path.times[[0, -1]])[0]
        return replace(room, space=free_space(room.space.checker, self.margin, ends))

    def lowest(self, q: np.ndarray) -> tuple[float, int]:
        """The least z of the arm in the postures `q`, if that is below 0, and in which of them."""
        robot, space = self.constraints.robot, self.strict.space
        if space is None:
            heights = robot.skeleton(q)[..., 2].min(axis=1)
            return min(float(heights.min()), 0.0), int(heights.argmin())
        rows = np.flatnonzero(space.checker.collides(q))
        if not len(rows):
            return 0.0, 0
        walls = robot.checkers.walls(self.scene)
        height, row, _ = walls.extreme(FLOOR, q[rows], walls.sunk)
        return min(height, 0.0), int(rows[row])

    def _for(self, postures: dict[str, np.ndarray]) -> Room:
        room = room_for(
            self.constraints,
            postures,
            scene=self.scene,
            margin=self.margin,
            collisions=self.collisions,
        )
        if room.blind:  # A given path never strays, so the plane can hold the arm's skeleton.
            return Room(above_the_mounting_plane(self.constraints, list(postures.values())))
        return room
