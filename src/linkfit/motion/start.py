"""Where a throw or an excitation starts, and the room that it has."""

import numpy as np
from numpy.typing import ArrayLike

from linkfit.collision.scene import Scene
from linkfit.errors import warn
from linkfit.motion.clearance import SLACK, wanted_distances, with_smooth_plane
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.position import resting_posture
from linkfit.motion.room import Room, room_for
from linkfit.robot import workspace

_CANDIDATES = 4000
_DECIMALS = 1  # Of radians, so that the posture is easy to type. A slide gets one more.
_OFF_LIMITS = 0.05  # Of a joint's range, which it keeps from both ends.
_OFF_WALLS = 0.05  # Metres, for the joints' origins, so that links of unknown shape have room too.
_SPARE_EFFORT = 0.8  # The share of an effort limit that holding it may take.


def starting_room(
    constraints: Constraints,
    start: ArrayLike | None,
    *,
    scene: Scene | None,
    margin: float,
    collisions: bool,
    job: str,
) -> tuple[np.ndarray, Room]:
    """The checked start of a `job`, such as "A throw", and the room that it has from there."""

    def room_with(postures: dict[str, np.ndarray]) -> Room:
        room = room_for(
            constraints, postures, scene=scene, margin=margin, collisions=collisions, straying=job
        )
        return with_smooth_plane(room, list(postures.values()))

    if start is None:
        start = _default_start(room_with({}))
    first = constraints.checked_posture("start", start)
    return first, room_with({"start": first})


def _default_start(room: Room) -> np.ndarray:
    """The resting posture; or, with a note, the nearest with room to move if that has none."""
    constraints = room.constraints
    robot = constraints.robot
    rest = resting_posture(robot).clip(*constraints.soft)
    inside = constraints.distance_outside(rest) == 0
    if inside and (room.space is None or room.space.allows(rest)):
        return rest
    q = _around(room, rest)
    q = q[constraints.distance_outside(q) == 0]
    if robot.has_inertias:
        holding = robot.inverse_dynamics(q, 0 * rest, 0 * rest)
        q = q[(np.abs(holding) < _SPARE_EFFORT * constraints.bounds["effort"]).all(axis=1)]
    if room.space is None:
        points, box = robot.skeleton(q)[:, 1:], constraints.bounds["box"]
        gaps = np.minimum(points - box[:3], box[3:] - points).reshape(len(q), points.shape[1] * 3)
        # A point that never has that much, such as the first joint's, is asked for half its most.
        lack = np.minimum(_OFF_WALLS, gaps.max(axis=0, initial=0) / 2) - gaps
    else:
        q = q[room.space.allows(q)]
        wanted = wanted_distances(robot, room.space, 2 * SLACK)
        lack = wanted - room.space.checker.distances(q, wanted.max(initial=0))
    if not len(q):
        return rest  # The checks that follow say what is wrong with it.
    best = q[np.lexsort((np.abs(q - rest).sum(axis=1), lack.max(axis=1, initial=0)))[0]]
    warn(
        "The usual start is not clear, so the motion starts at "
        f"{','.join(f'{value + 0.0:g}' for value in best)}. Bring the arm there, or give `start=`."
    )
    return best


def _around(room: Room, rest: np.ndarray) -> np.ndarray:
    """Round postures that differ from `rest` in some of the joints. They are always the same."""
    robot, rng = room.constraints.robot, np.random.default_rng(0)
    anywhere = workspace.random_configurations(robot.chain, _CANDIDATES, rng)
    lower, upper = room.constraints.soft.clip(anywhere.min(axis=0), anywhere.max(axis=0))
    edge = _OFF_LIMITS * (upper - lower)
    shares = np.linspace(0.1, 1, _CANDIDATES)[:, None]
    moved = (rest + (anywhere - rest) * shares).clip(lower + edge, upper - edge)
    q = np.where(rng.random(moved.shape) < np.maximum(shares, 0.3), moved, rest)
    q = np.where(robot.prismatic, q.round(_DECIMALS + 1), q.round(_DECIMALS))
    return q.clip(*room.constraints.soft)
