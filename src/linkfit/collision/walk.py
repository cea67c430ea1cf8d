"""One pair at sixteen postures: a tree of balls against a tree of boxes."""

import numpy as np

from linkfit.collision.boxes import depth, to_element, within
from linkfit.collision.frames import may_touch, pair_pose
from linkfit.collision.geometry import (
    Point,
    Pose,
    dot,
    placed,
    point,
    transposed,
    turned,
)
from linkfit.collision.solids import BOX, BRANCH
from linkfit.collision.world import CLOSE_COUNT, GAP_ROWS, LABOUR, LEAF, OWN, Work, World
from linkfit.network.backends.simd.lanes import (
    Lanes,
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
#: tightest gap in each lane; the first blocked lane; or every leaf that may be in contact.
SMOOTH, EACH_LANE, ANY_LANE, EACH_LEAF = range(4)
_OF_LENGTH = 0.2  # A ball that is smaller beside a flat box may pass through a gap in it.
_HAS_DIRECTION = 1e-4  # Metres. A shorter offset's direction is too poorly rounded to use.


@inlined
def _surface_gap(
    marks: np.ndarray, ball: np.void, T: Pose, offset: Point, distance: Lanes
) -> Lanes:
    """From a leaf's own piece of surface to the plane that faces its centre at `offset`."""
    x, y, z = turned(transposed(T[0]), offset)
    x, y, z = x / distance, y / distance, z / distance
    furthest = splat(-np.inf)
    for k in range(ball["first"], ball["first"] + ball["marks"]):
        mark = marks[k]
        furthest = maximum(x * mark[0] + mark[3] + y * mark[1] + z * mark[2], furthest)
    return distance - furthest + dot((x, y, z), point(ball["centre"]))


@inlined
def _list_close(work: Work, row: int, own: int, leaf: int, lanes: int) -> None:
    """Add to `work.close`. A count that reaches its length says that some are missing."""
    close, count = work.close, work.counters[CLOSE_COUNT]
    if not lanes or count == len(close):
        return
    for n in range(count - 1, -1, -1):
        if close[n, 0] != row:
            break
        if close[n, 2] == leaf and close[n, 1] == own:
            close[n, 3] |= lanes
            return
    close[count, 0], close[count, 1], close[count, 2], close[count, 3] = row, own, leaf, lanes
    work.counters[CLOSE_COUNT] += 1


@inlined
def cover_gap(
    world: World,
    work: Work,
    row: int,
    active: int,
    limit: Lanes,
    enough: Lanes,
    fatal: Lanes,
    aim: int,
) -> tuple[Lanes, int]:
    """For a row of `work.near`: a lower bound on the distance where that is below `limit`, or inf.

    Once a lane is below `limit`, only gaps below `enough` are sought in it, so the bound is sure
    only if that is infinite. Also returns the lanes that are blocked: where a ball's core proves a
    contact, or a gap is below `fatal`. `work.gaps` gets what the bound is between.
    """
    pair, solid, balls, stack = (
        world.pairs[work.near[row, 0]],
        work.near[row, 1],
        world.balls,
        work.stack,
    )
    solids = world.scene if pair["in_scene"] else world.own
    T, padding = pair_pose(work.lanes, pair), solids.each[solid]["padding"]
    least, blocked = splat(np.inf), 0
    stack[0, 0], stack[0, 1], stack[0, 2] = (
        pair["root"],
        solids.each[solid]["root"],
        work.near[row, 2],
    )
    top = 1
    while top:
        top -= 1
        work.counters[LABOUR] += 1
        i, j = np.uint32(stack[top, 0]), np.uint32(stack[top, 1])
        mask = stack[top, 2] & active & ~blocked
        if not mask:
            continue
        ball, node = balls[i], solids.nodes[j]
        size = node["size"]
        if pair["in_scene"]:  # A scene is mostly flat, and a thin box is as good as its contents.
            size = np.float32(_OF_LENGTH) * size + 2 * node["half"][2]
        if ball["count"] and (node["kind"] != BRANCH or ball["radius"] > size):
            for k in range(ball["first"], ball["first"] + ball["count"]):
                child = balls[k]
                radius = (child["outer"] if aim == SMOOTH else child["radius"]) + padding
                met = mask & within(node, placed(T, point(child["centre"])), limit + radius)
                stack[top, 0], stack[top, 1], stack[top, 2] = k, j, met
                top += met != 0  # No `if`: the processor could not predict it.
            continue
        place = placed(T, point(ball["centre"]))
        radius = (ball["outer"] if aim == SMOOTH else ball["radius"]) + padding
        if node["kind"] == BRANCH:
            for k in range(node["first"], node["first"] + 2):
                met = mask & within(solids.nodes[k], place, limit + radius)
                stack[top, 0], stack[top, 1], stack[top, 2] = i, k, met
                top += met != 0
            continue
        if may_touch(world, pair, ball["solid"], solid):
            continue

        for element in range(node["first"], node["first"] + max(node["count"], 1)):
            offset = to_element(node, solids.corners, element, place)
            distance = sqrt(dot(offset, offset))
            gap = distance - radius
            if aim == SMOOTH and node["kind"] >= BOX:
                gap -= depth(node, place)
            nearer = mask & ~blocked & (gap < limit)
            if not nearer:
                continue
            if aim != SMOOTH:
                at_most = distance - (ball["core"] + padding)
                blocked |= nearer & (at_most < 0.0)
                if pair["in_scene"]:
                    blocked |= nearer & (gap < fatal)
                # The ball's own piece of surface tells more, where that could change the outcome.
                unsure = nearer & ~blocked & ((at_most >= limit) | (gap < enough))
                unsure &= distance > _HAS_DIRECTION
                if unsure and not (blocked and aim == ANY_LANE):
                    tighter = _surface_gap(world.marks, ball, T, offset, distance) - padding
                    gap = where(unsure, maximum(tighter, gap), gap)
                    nearer &= gap < limit
                blocked |= nearer & (gap < fatal)
            if aim == EACH_LEAF:
                _list_close(work, row, ball["solid"], j, nearer & ~blocked)
                nearer &= gap < least
            else:
                limit = where(nearer, minimum(gap, enough), limit)
            least = where(nearer, gap, least)
            own, leaf = GAP_ROWS * row + OWN, GAP_ROWS * row + LEAF
            store(work.gaps, own, where(nearer, ball["solid"], load(work.gaps, own)))
            store(work.gaps, leaf, where(nearer, j, load(work.gaps, leaf)))
            if blocked and aim == ANY_LANE:
                return least, blocked
    return least, blocked
