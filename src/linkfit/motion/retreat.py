"""The way out that is mostly open to a hand in a tight place: straight back, without turning."""

import numpy as np

from linkfit.collision.frames import body_pose, in_lane
from linkfit.collision.geometry import dot, point, turned
from linkfit.collision.world import BODY_ROWS, FRAMES, SPEED, Work, World
from linkfit.network.backends.simd.lanes import LANES, splat, store, where
from linkfit.network.backends.simd.loops import helper, run

_DAMPING = 1e-3  # Keeps the step short along what the joints can hardly do.


@helper
def retreat(
    world: World, work: Work, q: np.ndarray, distance: float, rows: np.ndarray, step: np.ndarray
) -> None:
    """Set `step` (joints,) to draw the last body back by `distance`. `rows` is scratch."""
    joints, hand = min(work.joints, LANES), world.pairs[0]
    # Each lane moves one joint, so that the frames' speeds are the columns of the Jacobian.
    for j in range(work.joints):
        store(work.lanes, work.inputs + j, splat(q[j]))
        store(work.lanes, work.inputs + work.joints + j, where(1 << min(j, LANES), 1.0, 0.0))
    run(world.frames, work.ports, LANES)
    R, _ = body_pose(work.lanes, hand["body"])
    ahead = in_lane(turned(R, point(world.balls[hand["root"]]["centre"])), 0)
    scale = -distance / (np.sqrt(dot(ahead, ahead)) + 1e-9)

    # The least joint motion that gives the twist, by Gram and Schmidt on the Jacobian's rows.
    for j in range(work.joints):
        step[j] = 0.0
    for k in range(6):
        first = (FRAMES + hand["body"] * BODY_ROWS + SPEED + k) * LANES
        wanted = ahead[k] * scale if k < 3 else 0.0
        for j in range(joints):
            rows[k, j] = work.lanes[first + j]
            wanted -= rows[k, j] * step[j]
        for earlier in range(k):
            shared = _dot(rows[k], rows[earlier], joints) / (
                _dot(rows[earlier], rows[earlier], joints) + _DAMPING
            )
            for j in range(joints):
                rows[k, j] -= shared * rows[earlier, j]
        amount = wanted / (_dot(rows[k], rows[k], joints) + _DAMPING)
        for j in range(joints):
            step[j] += amount * rows[k, j]


@helper
def _dot(a: np.ndarray, b: np.ndarray, count: int) -> float:
    total = 0.0
    for j in range(count):
        total += a[j] * b[j]
    return total
