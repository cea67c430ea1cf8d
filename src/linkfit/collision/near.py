"""The first look at a pair: which solids its outermost ball meets, and any deep contact."""

import numpy as np

from linkfit.collision.boxes import squared_distance, within
from linkfit.collision.frames import body_pose, pair_pose, three
from linkfit.collision.geometry import (
    Point,
    Pose,
    dot,
    minus,
    placed,
    point,
    relative,
    rotation,
    transposed,
    turned,
)
from linkfit.collision.solids import BOUND_ROWS, BOX
from linkfit.collision.world import NEAR_COUNT, PROBES, Work, World
from linkfit.network.backends.simd.lanes import (
    LANES,
    Lanes,
    absolute,
    first_lane,
    lane,
    largest,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    where,
)
from linkfit.network.backends.simd.loops import inlined

_FEW_SOLIDS = 3  # Up to so many are quicker to test one by one than all at once.


@inlined
def _nearby(bounds: np.ndarray, block: int, place: Point, reach: float) -> int:
    """Which of sixteen solids lie within `reach` of one point. Here the lanes are the solids."""
    row = block * BOUND_ROWS
    axes = three(bounds, row + 3), three(bounds, row + 6), three(bounds, row + 9)
    x, y, z = turned(axes, minus(place, three(bounds, row)))
    x, y, z = minus((absolute(x), absolute(y), absolute(z)), three(bounds, row + 12))
    beyond = maximum(x, 0.0), maximum(y, 0.0), maximum(z, 0.0)
    padded = load(bounds, row + 15) + reach
    return dot(beyond, beyond) <= padded * padded


@inlined
def list_near(
    world: World, work: Work, index: int, active: int, limit: Lanes, smooth: bool
) -> None:
    """Add a row to `work.near` for each solid that a pair's root comes within `limit` of."""
    pair = world.pairs[index]
    solids, root = world.scene if pair["in_scene"] else world.own, world.balls[pair["root"]]
    centre = placed(body_pose(work.lanes, pair["body"]), point(root["centre"]))
    if pair["other"] >= 0:
        R, origin = body_pose(work.lanes, pair["other"])
        centre = turned(transposed(R), minus(centre, origin))
    reach = limit + (root["outer"] if smooth else root["radius"])

    start, stop = pair["solids"][0], pair["solids"][1]
    middle = lane(centre[0], LANES // 2), lane(centre[1], LANES // 2), lane(centre[2], LANES // 2)
    around = np.float32(0)
    if stop > start + _FEW_SOLIDS:
        # One ball about all the lanes' roots rules out most solids at once.
        spread = minus(centre, middle)
        around = largest(where(active, sqrt(dot(spread, spread)) + maximum(reach, 0.0), 0.0))
    for block in range(start // LANES, (stop + LANES - 1) // LANES):
        candidates = (1 << min(stop - block * LANES, LANES)) - (1 << max(start - block * LANES, 0))
        if stop > start + _FEW_SOLIDS:
            candidates &= _nearby(solids.bounds, block, middle, around)
        while candidates:
            solid = block * LANES + first_lane(candidates)
            candidates &= candidates - 1
            each, row = solids.each[solid], work.counters[NEAR_COUNT]
            met = active & within(solids.nodes[each["root"]], centre, reach + each["padding"])
            work.near[row, 0], work.near[row, 1], work.near[row, 2] = index, solid, met
            work.counters[NEAR_COUNT] += met != 0  # No `if`: the processor could not predict it.


@inlined
def _cores_meet(balls: np.ndarray, pair: np.void, T: Pose) -> int:
    """The lanes in which the cores of the two sides' probes overlap."""
    least = splat(np.inf)
    for i in range(pair["probes"][0], pair["probes"][0] + PROBES):
        place = placed(T, point(balls[i]["centre"]))
        for j in range(pair["probes"][1], pair["probes"][1] + PROBES):
            offset = minus(place, point(balls[j]["centre"]))
            both = max(balls[i]["core"] + balls[j]["core"], np.float32(0))
            least = minimum(dot(offset, offset) - both * both, least)
    return least < 0.0


@inlined
def _probes_meet(balls: np.ndarray, pair: np.void, T: Pose, node: np.void, fatal: Lanes) -> int:
    """The lanes in which a probe's core meets a primitive, or its ball comes within `fatal`."""
    T_node_body = relative((transposed(rotation(node["axes"])), point(node["centre"])), T)
    least = splat(np.inf)
    for k in range(PROBES):
        probe = balls[pair["probes"][0] + k]
        reach = maximum(fatal + probe["radius"], max(probe["core"], np.float32(0)))
        squared = squared_distance(node, placed(T_node_body, point(probe["centre"])))
        least = minimum(squared - reach * reach, least)
    return least < 0.0


@inlined
def deep_contact(world: World, work: Work, row: int, fatal: Lanes) -> int:
    """For a row of `work.near`, the lanes that a few large balls show to be blocked.

    Most contacts are deep, and then need no walk.
    """
    pair = world.pairs[work.near[row, 0]]
    if len(world.allowed):
        return 0
    if pair["in_scene"]:
        node = world.scene.nodes[world.scene.each[work.near[row, 1]]["root"]]
        if node["kind"] < BOX:
            return 0
        return _probes_meet(world.balls, pair, body_pose(work.lanes, pair["body"]), node, fatal)
    if row and work.near[row - 1, 0] == work.near[row, 0]:
        return 0  # The other side's probes stand for all of its solids.
    return _cores_meet(world.balls, pair, pair_pose(work.lanes, pair))
