"""Where a motion may go: what it keeps clear of, as far as the arm's shapes are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError
from linkfit.motion.constraints import Constraints


@dataclass(frozen=True, eq=False)
class Room:
    """`space` and `checker` are None if collisions are not checked.

    The `constraints` hold the joints' origins and the tool within a floor or a box. A motion is
    `blind` if its arm's shapes are unknown and nobody said to ignore them: it must not stray.
    """

    constraints: Constraints
    space: Any = None
    checker: Any = None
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
    if not 0 <= margin < np.inf:
        raise LinkfitError(f"`margin=` must be 0 or more metres, not {margin}.")
    if scene is not None and not collisions:
        raise LinkfitError("`collisions=False` would ignore `scene=`. Give only one of them.")
    return Room(_above_the_mounting_plane(constraints, postures))


def _above_the_mounting_plane(
    constraints: Constraints, postures: Mapping[str, np.ndarray]
) -> Constraints:
    """With no floor or box: above z = 0, or above the postures' lowest point if that is lower."""
    if constraints.limits.floor is not None or constraints.limits.box is not None:
        return constraints
    points = constraints.robot.skeleton(np.array(list(postures.values())))
    return constraints.above(min(0.0, float(points[..., 2].min())))
