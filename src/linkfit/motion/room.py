"""Where a motion may go: what it keeps clear of, as far as the arm's shapes are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from linkfit.collision.scene import FACES, FLOOR, Scene
from linkfit.errors import LinkfitError, needs_collisions, warn
from linkfit.motion.constraints import Constraints
from linkfit.motion.limits import NOTABLE_DEPTH

if TYPE_CHECKING:
    from linkfit.collision.checker import Checker
    from linkfit.collision.space import FreeSpace


@dataclass(frozen=True, eq=False)
class Room:
    """`space` and `checker` are None if collisions are not checked.

    The `constraints` hold the joints' origins and the tool within a floor or a box. A motion is
    `blind` if its arm's shapes are unknown and nobody said to ignore them: it must not stray.
    """

    constraints: Constraints
    space: "FreeSpace | None" = None
    checker: "Checker | None" = None
    blind: bool = False


def room_for(
    constraints: Constraints,
    postures: Mapping[str, np.ndarray],
    *,
    scene: Scene | None,
    margin: float,
    collisions: bool,
    straying: str | None = None,
) -> Room:
    """For a motion through the named `postures`. It raises if one of them is in contact.

    `straying` names a job that cannot keep to the straight path, such as "A throw".
    """
    robot = constraints.robot
    if not collisions:
        if scene is not None:
            raise needs_collisions("scene")
        return Room(above_the_mounting_plane(constraints, list(postures.values())))
    if robot.has_shapes:
        from linkfit.motion.space import free_space

        space = free_space(robot, scene, constraints.limits, margin, postures)
        return Room(constraints, space, robot.checker(scene))
    if job := "A scene" if scene is not None else straying:
        raise LinkfitError(
            f"{job} needs the arm's shapes. {robot.why_no_shapes} Or check nothing, with "
            "`collisions=False`."
        )
    return Room(constraints, blind=True)


def tell_if_unsupported(
    room: Room, scene: Scene | None, given: Sequence[np.ndarray], q: np.ndarray
) -> None:
    """A note if rows `q` with no floor go under the mounting plane, and the `given` postures."""
    robot, limits = room.constraints.robot, room.constraints.limits
    if scene is None or room.space is None or limits.floor is not None:
        return
    if FACES[FLOOR] not in room.space.checker.obstacles:
        from linkfit.motion.ground import tell_if_under_the_plane

        tell_if_under_the_plane(robot, scene, np.array(given), q)


def tell_if_below_the_plane(
    constraints: Constraints, stops: Sequence[np.ndarray], q: np.ndarray
) -> None:
    """For a motion (rows, joints) that was not allowed to bend for the mounting plane."""
    above = above_the_mounting_plane(constraints, stops)
    if above is not constraints and (depth := above.distance_outside(q).max()) > NOTABLE_DEPTH:
        warn(
            f"The straight path dips {depth:.3g} m below the mounting plane, or below its own "
            "ends. To bend it clear, give `floor=` in `Limits`."
        )


def above_the_mounting_plane(
    constraints: Constraints, postures: Sequence[np.ndarray]
) -> Constraints:
    """With no floor or box: above z = 0, or above the postures' lowest point if that is lower."""
    if constraints.limits.floor is not None or constraints.limits.box is not None:
        return constraints
    points = constraints.robot.skeleton(np.reshape(postures, (-1, constraints.soft.shape[1])))
    return constraints.above(float(points[..., 2].min(initial=0.0)))
