"""Where a motion may pass: clear of the arm itself and the scene, and within a floor or a box."""

from collections.abc import Mapping

import numpy as np

from linkfit.collision import proof, space
from linkfit.collision.checker import Checker
from linkfit.collision.scene import FACES, FLOOR, Scene
from linkfit.errors import LinkfitError
from linkfit.motion.constraints.workspace import WorkspaceLimit
from linkfit.motion.ground import goes_below_the_plane
from linkfit.motion.limits import ImpossibleMotion, Limits
from linkfit.robot.robot import Robot
from linkfit.robot.shapes import swept_links

#: Metres. A wall that a posture rests on gives way so far, so that leaving can be proved.
GIVE = 5e-4
_ON_THE_WALL = 1e-4  # Metres: as well as a posture's place is measured.
_WIDEST_MARGIN = 1.0  # Metres. A larger one is in another unit.


def free_space(
    robot: Robot,
    scene: Scene | None,
    limits: Limits,
    margin: float,
    postures: Mapping[str, np.ndarray],
    *,
    keep_the_plane: bool = False,
) -> space.FreeSpace:
    """For a motion through the named `postures`. It raises if one of them is in contact.

    Unless it must `keep_the_plane`, a scene that reaches below the mounting plane replaces that.
    """
    check_margin(margin)
    q = np.array(list(postures.values()), float).reshape(-1, len(robot.chain.joint_names))
    checker = robot.checker(scene)
    stated = limits.floor is not None or limits.box is not None
    if stated or keep_the_plane or not goes_below_the_plane(robot, scene):
        checker = _walled(robot, scene, limits, list(postures), q)
    touching = ~space.free_space(checker).allows(q)
    if touching.any():
        row = int(touching.argmax())
        name, gap = list(postures)[row], checker.clearance(q[row])
        one, other = gap.between
        if not checker.collides(q[row], 1):
            raise ImpossibleMotion(
                f"At the {name}, {one} has only {1e3 * gap.distance:.3g} mm of room from {other}, "
                f"and a motion needs {1e3 * proof.LEAST_ROOM:g} mm there. Move it a little away."
            )
        remedy = "Choose another, or if they are meant to touch, `allow` that pair in the scene."
        if other in robot.mechanism.links:
            remedy = "Choose another, or if they are meant to touch, say so with `srdf=`."
        swept = swept_links(robot.mechanism, robot.setup)
        if joints := swept.get(one) or swept.get(other):
            remedy = f"{', '.join(joints)} may be anywhere in its travel, unless `lock=` holds it."
        raise ImpossibleMotion(f"At the {name}, {one} is in contact with {other}. {remedy}")
    return space.free_space(checker, margin, q)


def check_margin(margin: float) -> None:
    if not 0 <= margin <= _WIDEST_MARGIN:
        raise LinkfitError(f"`margin=` must be from 0 to {_WIDEST_MARGIN:g} m, not {margin}.")


def _walled(
    robot: Robot, scene: Scene | None, limits: Limits, names: list[str], q: np.ndarray
) -> Checker:
    """With the stated floor or box, or else the mounting plane, which yields to a lower posture."""
    walls, box = robot.checkers.walls(scene), WorkspaceLimit(robot, limits).bound
    mounting = limits.floor is None and limits.box is None
    exempt = walls.sunk if mounting else frozenset()
    if mounting:
        box[FLOOR] = 0.0
    outward = np.repeat([-1, 1], 3)
    if len(q) and walls.around(tuple(box - outward * GIVE), exempt).collides(q, 1).any():
        for face in np.flatnonzero(np.isfinite(box)).tolist():
            place, row, part = walls.extreme(face, q, exempt)
            beyond = outward[face] * (place - box[face])
            if beyond > _ON_THE_WALL and not mounting:
                option = "floor" if face == FLOOR and limits.floor == box[face] else "box"
                raise ImpossibleMotion(
                    f"At the {names[row]}, {part} is {beyond:.3g} m beyond {FACES[face]}. "
                    f"Relax `{option}=`, or choose another {names[row]}."
                )
            if beyond > -GIVE:
                box[face] = place + outward[face] * GIVE
    return walls.around(tuple(box), exempt)
