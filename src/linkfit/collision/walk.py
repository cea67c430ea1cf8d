"""One pair at sixteen postures: a tree of balls against trees of boxes."""

import numpy as np

from linkfit.collision.frames import body_pose, may_touch, pair_pose, three
from linkfit.collision.geometry import (
    Point,
    Pose,
    dot,
    minus,
    nearest_on_triangle,
    placed,
    point,
    rotation,
    transposed,
    turned,
    wide,
)
from linkfit.collision.solids import BOUND_ROWS, BOX, BRANCH, CYLINDER, POINTS
from linkfit.collision.world import NAMES, NEAR_COUNT, PROBES, Work, World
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
from linkfit.network.backends.simd.loops import inlined

#: What a walk is for: the least of the balls' own gaps, which is continuous in the posture; the
#: tightest gap, and the names that it is between; each lane's contact; the first in any lane; or
#: just those that the probes show, with no walk.
SMOOTH, NEAREST, EACH_CONTACT, ANY_CONTACT, DEEP_CONTACT = range(5)
_FEW_SOLIDS = 3  # Up to so many are quicker to test one by one than all at once.
_HAS_DIRECTION = 1e-4  # Metres. A shorter offset's direction is too poorly rounded to use.


@inlined
def _beyond(node: np.void, place: Point) -> Point:
    """In a box's own axes, the way to a point from the nearest one of that box, or cylinder."""
    x, y, z = turned(rotation(node["axes"]), minus(place, point(node["centre"])))
    half = node["half"]
    z = z - minimum(maximum(z, -half[2]), half[2])
    if node["kind"] == CYLINDER:
        outside = maximum(1.0 - half[0] / sqrt(x * x + y * y), 0.0)
        return x * outside, y * outside, z
    x = x - minimum(maximum(x, -half[0]), half[0])
    return x, y - minimum(maximum(y, -half[1]), half[1]), z


@inlined
def within(node: np.void, place: Point, reach: Lanes) -> int:
    """The lanes in which a point is within `reach` of a box or a cylinder."""
    beyond, positive = _beyond(node, place), maximum(reach, 0.0)
    return dot(beyond, beyond) <= positive * positive


@inlined
def _depth(node: np.void, place: Point) -> Lanes:
    """How far a point is inside a primitive."""
    x, y, z = turned(rotation(node["axes"]), minus(place, point(node["centre"])))
    half = node["half"]
    across = minimum(half[0] - absolute(x), half[1] - absolute(y))
    if node["kind"] == CYLINDER:
        across = half[0] - sqrt(x * x + y * y)
    return maximum(minimum(across, half[2] - absolute(z)), 0.0)


@inlined
def _to_element(node: np.void, corners: np.ndarray, element: int, place: Point) -> Point:
    """From a point to the nearest one of a primitive, or of one triangle or point of a leaf."""
    if node["kind"] >= BOX:
        x, y, z = _beyond(node, place)
        return turned(transposed(rotation(node["axes"])), (0.0 - x, 0.0 - y, 0.0 - z))
    first = point(corners[element, 0])
    if node["kind"] == POINTS:
        return minus(first, place)
    ab, ac = wide(point(corners[element, 1])), wide(point(corners[element, 2]))
    return nearest_on_triangle(minus(first, place), minus(ab, first), minus(ac, first))


@inlined
def _reach_along(marks: np.ndarray, ball: np.void, direction: Point) -> Lanes:
    """How far the surface that a leaf covers gets from its centre, along a unit direction."""
    furthest = splat(-np.inf)
    for k in range(ball["first"], ball["first"] + ball["marks"]):
        x, y, z = point(marks[k])
        furthest = maximum(
            direction[0] * x + marks[k, 3] + direction[1] * y + direction[2] * z, furthest
        )
    return furthest - dot(direction, point(ball["centre"]))


@inlined
def _nearby(bounds: np.ndarray, block: int, place: Point, reach: float) -> int:
    """Which of sixteen solids lie within `reach` of one point. Here the lanes are the solids."""
    row = block * BOUND_ROWS
    axes = three(bounds, row + 3), three(bounds, row + 6), three(bounds, row + 9)
    x, y, z = turned(axes, minus(place, three(bounds, row)))
    x, y, z = minus((absolute(x), absolute(y), absolute(z)), three(bounds, row + 12))
    beyond, padded = (
        (maximum(x, 0.0), maximum(y, 0.0), maximum(z, 0.0)),
        load(bounds, row + 15) + reach,
    )
    return dot(beyond, beyond) <= padded * padded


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
    least = splat(np.inf)
    for i in range(pair["probes"][0], pair["probes"][0] + PROBES):
        beyond = _beyond(node, placed(T, point(balls[i]["centre"])))
        reach = maximum(fatal + balls[i]["radius"], max(balls[i]["core"], np.float32(0)))
        least = minimum(dot(beyond, beyond) - reach * reach, least)
    return least < 0.0


@inlined
def cover_gap(
    world: World,
    work: Work,
    index: int,
    active: int,
    limit: Lanes,
    enough: Lanes,
    fatal: Lanes,
    aim: int,
) -> tuple[Lanes, int]:
    """A lower bound on a pair's distance where that is below `limit`, and infinity elsewhere.

    Once a lane is below `limit`, only gaps below `enough` are sought in it, so the bound is sure
    only if that is infinite. Also returns the lanes that are blocked: where a ball's core proves a
    contact, or a gap is below `fatal`.
    """
    smooth, hurried = aim == SMOOTH, aim == ANY_CONTACT
    pair, balls, stack = world.pairs[index], world.balls, work.stack
    solids = world.scene if pair["in_scene"] else world.own
    root = balls[pair["root"]]
    centre = placed(body_pose(work.lanes, pair["body"]), point(root["centre"]))
    if pair["other"] >= 0:
        R, origin = body_pose(work.lanes, pair["other"])
        centre = turned(transposed(R), minus(centre, origin))
    root_radius = root["outer"] if smooth else root["radius"]
    least, blocked, first_limit = splat(np.inf), 0, limit
    unprobed = aim >= ANY_CONTACT and not len(world.allowed)

    start, stop = pair["solids"][0], pair["solids"][1]
    middle = lane(centre[0], LANES // 2), lane(centre[1], LANES // 2), lane(centre[2], LANES // 2)
    around = np.float32(0)
    if stop - start > _FEW_SOLIDS:
        # One ball about all the lanes' roots rules out most solids at once.
        spread = minus(centre, middle)
        around = largest(where(active, sqrt(dot(spread, spread)) + maximum(limit, 0.0), 0.0))
    for block in range(start // LANES, (stop + LANES - 1) // LANES):
        candidates = (1 << min(stop - block * LANES, LANES)) - (1 << max(start - block * LANES, 0))
        if stop - start > _FEW_SOLIDS:
            candidates &= _nearby(solids.bounds, block, middle, around + root_radius)
        while candidates:
            solid = block * LANES + first_lane(candidates)
            candidates &= candidates - 1
            padding, top_node = solids.each[solid]["padding"], solids.each[solid]["root"]
            reach = first_limit + (root_radius + padding)
            met = active & within(solids.nodes[top_node], centre, reach)
            if not met:
                continue
            row = work.counters[NEAR_COUNT]
            work.near[row, 0], work.near[row, 1], work.near[row, 2] = index, solid, met
            work.counters[NEAR_COUNT] = row + 1

            # Most contacts are deep, and a few large balls find those without any walk.
            T = pair_pose(work.lanes, pair)
            if unprobed and not pair["in_scene"]:
                unprobed, blocked = False, met & _cores_meet(balls, pair, T)
            elif unprobed and solids.nodes[top_node]["kind"] >= BOX:
                blocked |= met & _probes_meet(balls, pair, T, solids.nodes[top_node], fatal)
            if blocked and hurried:
                return least, blocked
            active &= ~blocked
            if aim == DEEP_CONTACT:
                continue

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
                        met = mask & within(node, placed(T, point(child["centre"])), limit + radius)
                        stack[top, 0], stack[top, 1], stack[top, 2] = k, j, met
                        top += met != 0  # No `if`: the processor could not predict it.
                    continue
                place = placed(T, point(ball["centre"]))
                radius = (ball["outer"] if smooth else ball["radius"]) + padding
                if node["kind"] == BRANCH:
                    for k in range(node["first"], node["first"] + 2):
                        met = mask & within(solids.nodes[k], place, limit + radius)
                        stack[top, 0], stack[top, 1], stack[top, 2] = i, k, met
                        top += met != 0
                    continue
                if may_touch(world, pair, ball["solid"], solid):
                    continue
                for element in range(node["first"], node["first"] + max(node["count"], 1)):
                    offset = _to_element(node, solids.corners, element, place)
                    distance = sqrt(dot(offset, offset))
                    gap = distance - radius
                    if smooth and node["kind"] >= BOX:
                        gap -= _depth(node, place)
                    nearer = mask & (gap < limit)
                    if not nearer:
                        continue
                    if not smooth:
                        at_most = distance - (ball["core"] + padding)
                        blocked |= nearer & (at_most < 0.0)
                        if pair["in_scene"]:
                            blocked |= nearer & (gap < fatal)
                        # The element lies beyond a plane, which the ball's own piece of surface
                        # may not reach. That is worth knowing only if it could change the outcome.
                        open_lanes = nearer & ~blocked & ((at_most >= limit) | (gap < enough))
                        open_lanes &= distance > _HAS_DIRECTION
                        if open_lanes and not (blocked and hurried):
                            x, y, z = turned(transposed(T[0]), offset)
                            unit = x / distance, y / distance, z / distance
                            tighter = distance - padding - _reach_along(world.marks, ball, unit)
                            gap = where(open_lanes, maximum(tighter, gap), gap)
                            nearer &= gap < limit
                        blocked |= nearer & (gap < fatal)
                    least = where(nearer, gap, least)
                    limit = where(nearer, minimum(gap, enough), limit)
                    store(work.lanes, NAMES, where(nearer, ball["solid"], load(work.lanes, NAMES)))
                    store(work.lanes, NAMES + 1, where(nearer, solid, load(work.lanes, NAMES + 1)))
                    if blocked and hurried:
                        return least, blocked
                    active, mask = active & ~blocked, mask & ~blocked
    return least, blocked
