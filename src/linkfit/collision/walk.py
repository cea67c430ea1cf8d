"""One pair at sixteen postures: a tree of balls against trees of boxes, then the true geometry."""

import numpy as np

from linkfit.collision import exact
from linkfit.collision.geometry import (
    Point,
    Pose,
    dot,
    inverse,
    minus,
    nearest_on_triangle,
    placed,
    point,
    relative,
    rotation,
    turned,
    wide,
)
from linkfit.collision.solids import BOUND_ROWS, BOX, BRANCH, CYLINDER, POINTS, Solids
from linkfit.collision.world import (
    BODY_ROWS,
    FRAMES,
    NAMES,
    NEAR_COUNT,
    POSITION,
    ROTATION,
    Work,
    World,
)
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
    store,
    where,
)
from linkfit.network.backends.simd.loops import helper, inlined


@inlined
def three(lanes: np.ndarray, row: int) -> Point:
    return load(lanes, row), load(lanes, row + 1), load(lanes, row + 2)


@inlined
def body_pose(lanes: np.ndarray, body: int) -> Pose:
    row = FRAMES + body * BODY_ROWS + ROTATION
    R = three(lanes, row), three(lanes, row + 3), three(lanes, row + 6)
    return R, three(lanes, FRAMES + body * BODY_ROWS + POSITION)


@inlined
def _pair_pose(lanes: np.ndarray, pair: np.void) -> Pose:
    """The pose of a pair's balls, in the frame of its other side."""
    T_base_body = body_pose(lanes, pair["body"])
    if pair["other"] < 0:
        return T_base_body
    return relative(body_pose(lanes, pair["other"]), T_base_body)


@inlined
def _one(a: Point, k: int) -> Point:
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
        if joint >= 0:
            wrapped = load(work.lanes, work.inputs - 1 - 2 * work.joints + joint)
            away = absolute(wrapped - pair["safe_middle"][k])
            away = minimum(away, pair["safe_turn"][k] - away)
            safe |= away + sway(work, joint) < pair["safe_half"][k]
    return safe & (gap <= pair["safe_gap"]) & (load(work.lanes, work.inputs - 1) > 0.0)


@inlined
def _may_touch(world: World, pair: np.void, own: int, other: int) -> bool:
    if not len(world.allowed):
        return False
    return world.allowed[own, other + len(world.allowed) if pair["in_scene"] else other]


@inlined
def _excess(node: np.void, place: Point) -> Point:
    """How far a point is beyond each pair of a box's faces, or a cylinder's side and ends."""
    x, y, z = turned(rotation(node["axes"]), minus(place, point(node["centre"])))
    half = node["half"]
    if node["kind"] == CYLINDER:
        return sqrt(x * x + y * y) - half[0], splat(-np.inf), absolute(z) - half[2]
    return absolute(x) - half[0], absolute(y) - half[1], absolute(z) - half[2]


@inlined
def _outside(excess: Point) -> Lanes:
    """The squared distance to a solid, from the `_excess`."""
    beyond = maximum(excess[0], 0.0), maximum(excess[1], 0.0), maximum(excess[2], 0.0)
    return dot(beyond, beyond)


@inlined
def _within(node: np.void, place: Point, reach: Lanes) -> int:
    positive = maximum(reach, 0.0)
    return _outside(_excess(node, place)) <= positive * positive


@inlined
def leaf_distance(node: np.void, corners: np.ndarray, place: Point) -> Lanes:
    """To what a leaf holds. It is negative inside a primitive."""
    if node["kind"] >= BOX:
        x, y, z = _excess(node, place)
        return sqrt(_outside((x, y, z))) + minimum(maximum(maximum(x, y), z), 0.0)
    least = splat(np.inf)
    for k in range(node["first"], node["first"] + node["count"]):
        first = point(corners[k, 0])
        nearest = minus(first, place)
        if node["kind"] != POINTS:
            ab = minus(wide(point(corners[k, 1])), first)
            nearest = nearest_on_triangle(nearest, ab, minus(wide(point(corners[k, 2])), first))
        least = minimum(least, dot(nearest, nearest))
    return sqrt(least)


@inlined
def _nearby(bounds: np.ndarray, block: int, place: Point, reach: float) -> int:
    """Which of sixteen solids lie within `reach` of one point. Here the lanes are the solids."""
    row = block * BOUND_ROWS
    axes = three(bounds, row + 3), three(bounds, row + 6), three(bounds, row + 9)
    x, y, z = turned(axes, minus(place, three(bounds, row)))
    excess = minus((absolute(x), absolute(y), absolute(z)), three(bounds, row + 12))
    padded = load(bounds, row + 15) + reach
    return _outside(excess) <= padded * padded


@helper
def cover_gap(
    world: World,
    work: Work,
    index: int,
    active: int,
    limit: Lanes,
    enough: Lanes,
    fatal: Lanes,
    smooth: bool,
) -> tuple[Lanes, int]:
    """A lower bound on a pair's distance where that is below `limit`, and infinity elsewhere.

    Once a lane is below `limit`, only gaps below `enough` are sought in it, so the bound is sure
    only if that is infinite. Also returns the lanes in which a ball's core proves a contact. It
    returns at once, with just those lanes, if a gap is below `fatal`.
    If `smooth`, the bound is the least over all leaves, and so is continuous in the posture.
    """
    pair, balls, stack = world.pairs[index], world.balls, work.stack
    solids = world.scene if pair["in_scene"] else world.own
    T, root = _pair_pose(work.lanes, pair), balls[pair["root"]]
    centre = placed(T, point(root["centre"]))
    root_radius = root["outer"] if smooth else root["radius"]
    least, blocked, first_limit = splat(np.inf), 0, limit

    # One ball about all the lanes' roots rules out most solids at once.
    middle = lane(centre[0], LANES // 2), lane(centre[1], LANES // 2), lane(centre[2], LANES // 2)
    spread = minus(centre, middle)
    around = largest(where(active, sqrt(dot(spread, spread)) + maximum(limit, 0.0), 0.0))
    start, stop = pair["solids"][0], pair["solids"][1]
    for block in range(start // LANES, (stop + LANES - 1) // LANES):
        candidates = _nearby(solids.bounds, block, middle, around + root_radius)
        candidates &= (1 << min(stop - block * LANES, LANES)) - (1 << max(start - block * LANES, 0))
        while candidates:
            solid = block * LANES + first_lane(candidates)
            candidates &= candidates - 1
            padding, top_node = solids.each[solid]["padding"], solids.each[solid]["root"]
            reach = first_limit + (root_radius + padding)
            met = active & _within(solids.nodes[top_node], centre, reach)
            if not met:
                continue
            row = work.counters[NEAR_COUNT]
            work.near[row, 0], work.near[row, 1], work.near[row, 2] = index, solid, met
            work.counters[NEAR_COUNT] = row + 1
            stack[0, 0], stack[0, 1], stack[0, 2] = pair["root"], top_node, met
            top = 1
            while top:
                top -= 1
                i, j, mask = stack[top, 0], stack[top, 1], stack[top, 2] & active
                if not mask:
                    continue
                ball, node = balls[i], solids.nodes[j]
                if ball["count"] and (node["kind"] != BRANCH or ball["radius"] > node["size"]):
                    for k in range(ball["first"], ball["first"] + ball["count"]):
                        child = balls[k]
                        radius = (child["outer"] if smooth else child["radius"]) + padding
                        met = mask & _within(
                            node, placed(T, point(child["centre"])), limit + radius
                        )
                        stack[top, 0], stack[top, 1], stack[top, 2] = k, j, met
                        top += met != 0  # No `if`: the processor could not predict it.
                    continue
                place = placed(T, point(ball["centre"]))
                radius = (ball["outer"] if smooth else ball["radius"]) + padding
                if node["kind"] == BRANCH:
                    for k in range(node["first"], node["first"] + 2):
                        met = mask & _within(solids.nodes[k], place, limit + radius)
                        stack[top, 0], stack[top, 1], stack[top, 2] = i, k, met
                        top += met != 0
                    continue
                if _may_touch(world, pair, ball["solid"], solid):
                    continue
                distance = leaf_distance(node, solids.corners, place)
                gap = distance - radius
                nearer = mask & (gap < limit)
                if not nearer:
                    continue
                least = where(nearer, gap, least)
                limit = where(nearer, minimum(gap, enough), limit)
                store(work.lanes, NAMES, where(nearer, ball["solid"], load(work.lanes, NAMES)))
                store(work.lanes, NAMES + 1, where(nearer, solid, load(work.lanes, NAMES + 1)))
                if nearer & (gap < fatal):
                    return least, nearer & (gap < fatal)
                if not smooth:
                    blocked |= nearer & (distance < ball["core"] + padding)
                    active &= ~blocked
    return least, blocked


@helper
def true_gap(
    world: World, work: Work, row: int, k: int, limit: float, enough: float
) -> tuple[float, int]:
    """In lane `k`, for a row of `Work.near`: the distance or `limit`, and the nearest own solid."""
    pair, solid = world.pairs[work.near[row, 0]], work.near[row, 1]
    solids = world.scene if pair["in_scene"] else world.own
    R, p = _pair_pose(work.lanes, pair)
    T = (_one(R[0], k), _one(R[1], k), _one(R[2], k)), _one(p, k)
    nearest = -1
    for member in world.members[pair["members"][0] : pair["members"][1]]:
        if _may_touch(world, pair, member, solid):
            continue
        found = exact.distance(solids, solid, world.own, member, T, limit, enough, work.stack)
        if found < limit:
            limit, nearest = found, member
            if found < enough:
                break
    return limit, nearest


@helper
def _swallows(
    hosts: Solids, host: int, guests: Solids, guest: int, T: Pose, active: int, work: Work
) -> int:
    """The lanes in which a filled solid holds a seed of another, which `T` places."""
    outer, inside = hosts.nodes[hosts.each[host]["root"]], 0
    padding, stack = hosts.each[host]["padding"], work.stack[len(work.stack) // 2 :]
    if not hosts.each[host]["filled"] or guests.each[guest]["smallest"] > outer["size"] + padding:
        return 0
    stack[0, 0], top = guests.each[guest]["root"], 1
    while top:
        top -= 1
        node = guests.nodes[stack[top, 0]]
        centre = placed(T, point(node["centre"]))
        if not (node["seeded"] and active & _within(outer, centre, splat(node["size"] + padding))):
            continue
        for n in range(node["first"], node["first"] + max(node["count"], 1)):
            if node["kind"] == BRANCH:
                stack[top, 0] = n
                top += 1
            elif node["kind"] >= BOX or guests.seeds[n]:
                seed = centre if node["kind"] >= BOX else placed(T, point(guests.corners[n, 0]))
                lanes = active & _within(outer, seed, splat(padding))
                while lanes:
                    k = first_lane(lanes)
                    lanes &= lanes - 1
                    if outer["kind"] >= BOX or exact.encloses(
                        hosts, host, _one(seed, k), work.stack
                    ):
                        inside |= 1 << k
                active &= ~inside
    return inside


@helper
def swallowed(world: World, work: Work, row: int, active: int) -> tuple[int, int]:
    """For a row of `Work.near`: lanes where one side holds the other, and the own solid."""
    pair, solid = world.pairs[work.near[row, 0]], work.near[row, 1]
    solids = world.scene if pair["in_scene"] else world.own
    T = _pair_pose(work.lanes, pair)
    back, found, culprit = inverse(T), 0, -1
    for member in world.members[pair["members"][0] : pair["members"][1]]:
        if _may_touch(world, pair, member, solid):
            continue
        inside = _swallows(world.own, member, solids, solid, back, active, work)
        inside |= _swallows(solids, solid, world.own, member, T, active, work)
        if inside:
            found, culprit = found | inside, member
            active &= ~inside
    return found, culprit
