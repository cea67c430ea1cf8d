"""Whether a scene says what the arm stands on. If it does not, the mounting plane holds."""

from functools import lru_cache

import numpy as np

from linkfit.collision import proof
from linkfit.collision.scene import FLOOR, Scene
from linkfit.collision.walls import Walls
from linkfit.collision.world import World
from linkfit.errors import warn
from linkfit.motion.limits import ABOVE_THE_PLANE, NOTABLE_DEPTH
from linkfit.robot.robot import Robot

#: Metres. What ends on the mounting plane, or about there, stands on it, and so speaks for a table.
_STANDING = 0.01
_MOST_POSTURES = 200  # Of a motion's rows, that are measured for that note.


def goes_below_the_plane(robot: Robot, scene: Scene | None) -> bool:
    """Whether a fixed obstacle reaches clearly below z = 0 of the base."""
    return scene is not None and robot.checkers.in_base(scene).lowest < -_STANDING


def is_above_the_plane(robot: Robot, scene: Scene, path: np.ndarray) -> bool:
    """Whether the straight edges of a path (points, joints) are quickly proved to be."""
    walls = _walls(robot, scene)
    world = _plane_alone(walls)
    spans = np.zeros((len(path) - 1, 4, path.shape[1]), np.float32)
    spans[:, 0], spans[:, 1] = path[:-1], path[1:] - path[:-1]
    work = walls.around(ABOVE_THE_PLANE, walls.sunk).arm.work(world)
    return proof.contact(world, work, spans, proof.QUICK) == proof.FREE


def tell_if_under_the_plane(robot: Robot, scene: Scene, given: np.ndarray, q: np.ndarray) -> None:
    """For a motion (rows, joints) that only its scene holds up, through the `given` postures."""
    walls, q = _walls(robot, scene), q[:: len(q) // _MOST_POSTURES + 1]
    under = q[walls.around(ABOVE_THE_PLANE, walls.sunk).collides(q, 1)]
    if not len(under):
        return
    lowest, row, part = walls.extreme(FLOOR, np.vstack([given, under]), walls.sunk)
    if (
        row >= len(given)
        and lowest < min(walls.extreme(FLOOR, given, walls.sunk)[0], 0) - NOTABLE_DEPTH
    ):
        warn(
            f"The motion takes {part} {-lowest:.3g} m below the mounting plane, where the scene "
            "has nothing in its way. If the arm stands on a table or a floor, give `floor=0`."
        )


def _walls(robot: Robot, scene: Scene) -> Walls:
    """For the arm and what it holds. Those of an empty hand serve every scene."""
    return robot.checkers.walls(scene if scene.has_attached else None)


@lru_cache(maxsize=4)
def _plane_alone(walls: Walls) -> World:
    world = walls.around(ABOVE_THE_PLANE, walls.sunk).world
    return world._replace(pairs=world.pairs[world.pairs["in_scene"]])
