"""What the frames' kernel says of a pair, at sixteen postures or intervals."""

import numpy as np

from linkfit.collision.geometry import Point, Pose, relative, wide
from linkfit.collision.world import BODY_ROWS, FRAMES, POSITION, ROTATION, Work, World
from linkfit.network.backends.simd.lanes import Lanes, absolute, lane, load, minimum
from linkfit.network.backends.simd.loops import inlined


@inlined
def three(lanes: np.ndarray, row: int) -> Point:
    return load(lanes, row), load(lanes, row + 1), load(lanes, row + 2)


@inlined
def body_pose(lanes: np.ndarray, body: int) -> Pose:
    row = FRAMES + body * BODY_ROWS + ROTATION
    R = three(lanes, row), three(lanes, row + 3), three(lanes, row + 6)
    return R, three(lanes, FRAMES + body * BODY_ROWS + POSITION)


@inlined
def pair_pose(lanes: np.ndarray, pair: np.void) -> Pose:
    """The pose of a pair's balls, in the frame of its other side."""
    T_base_body = body_pose(lanes, pair["body"])
    if pair["other"] < 0:
        return T_base_body
    return relative(body_pose(lanes, pair["other"]), T_base_body)


@inlined
def in_lane(a: Point, k: int) -> Point:
    return wide((lane(a[0], k), lane(a[1], k), lane(a[2], k)))


@inlined
def sway(work: Work, joint: int) -> Lanes:
    """How far a joint strays from its middle value in each lane's interval."""
    return load(work.lanes, work.inputs - 1 - work.joints + joint)


@inlined
def proved_apart(work: Work, pair: np.void, gap: Lanes) -> int:
    """The lanes that lie wholly in a range where the pair is known to keep `gap`."""
    safe = 0
    for k in range(len(pair["safe_joint"])):
        joint = pair["safe_joint"][k]
        if joint < 0:
            break
        wrapped = load(work.lanes, work.inputs - 1 - 2 * work.joints + joint)
        away = absolute(wrapped - pair["safe_middle"][k])
        away = minimum(away, pair["safe_turn"][k] - away)
        safe |= away + sway(work, joint) < pair["safe_half"][k]
    return safe & (gap <= pair["safe_gap"]) & (load(work.lanes, work.inputs - 1) > 0.0)


@inlined
def may_touch(world: World, pair: np.void, own: int, other: int) -> bool:
    if not len(world.allowed):
        return False
    return world.allowed[own, other + len(world.allowed) if pair["in_scene"] else other]
