"""Where covers touch, the true geometry decides: surfaces meet, or one solid holds another."""

import numpy as np

from linkfit.collision import exact
from linkfit.collision.boxes import within
from linkfit.collision.frames import in_lane, may_touch, pair_pose
from linkfit.collision.geometry import Pose, inverse, placed, point
from linkfit.collision.solids import BOX, BRANCH, Solids
from linkfit.collision.world import CLOSE_COUNT, GAP_ROWS, LEAF, OWN, Work, World
from linkfit.network.backends.simd.lanes import LANES, first_lane, splat
from linkfit.network.backends.simd.loops import helper


@helper
def _pose_in_lane(work: Work, pair: np.void, k: int) -> Pose:
    R, p = pair_pose(work.lanes, pair)
    return (in_lane(R[0], k), in_lane(R[1], k), in_lane(R[2], k)), in_lane(p, k)


@helper
def touching_solid(world: World, work: Work, row: int, k: int, limit: float) -> int:
    """In lane `k`: an own solid within `limit` of a leaf that `Work.close` has for the row, or -1.

    The covers follow long, thin triangles far better than boxes do, so few leaves are left.
    """
    pair, solid = world.pairs[work.near[row, 0]], work.near[row, 1]
    solids, T = world.scene if pair["in_scene"] else world.own, _pose_in_lane(work, pair, k)
    likeliest = int(work.gaps[(GAP_ROWS * row + LEAF) * LANES + k])
    for first in (True, False):
        for n in range(work.counters[CLOSE_COUNT]):
            own, leaf = work.close[n, 1], work.close[n, 2]
            if (
                work.close[n, 0] != row
                or not work.close[n, 3] >> k & 1
                or (leaf == likeliest) != first
            ):
                continue
            if (
                exact.distance(solids, solid, leaf, world.own, own, T, limit, limit, work.stack)
                < limit
            ):
                return own
    return -1


@helper
def true_gap(
    world: World, work: Work, row: int, k: int, limit: float, enough: float
) -> tuple[float, int]:
    """In lane `k`, for a row of `Work.near`: the distance or `limit`, and the nearest own solid."""
    pair, solid = world.pairs[work.near[row, 0]], work.near[row, 1]
    solids = world.scene if pair["in_scene"] else world.own
    T = _pose_in_lane(work, pair, k)
    # Where the covers came nearest, a contact is likeliest and is soonest found.
    likeliest = int(work.gaps[(GAP_ROWS * row + OWN) * LANES + k])
    leaf = int(work.gaps[(GAP_ROWS * row + LEAF) * LANES + k])
    members, nearest = world.members[pair["members"][0] : pair["members"][1]], -1
    for n in range(-2, len(members)):
        member = likeliest if n < 0 else members[n]
        if may_touch(world, pair, member, solid) or (n >= 0 and member == likeliest):
            continue
        node = leaf if n == -2 else np.int64(solids.each[solid]["root"])
        found = exact.distance(solids, solid, node, world.own, member, T, limit, enough, work.stack)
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
        if not (node["seeded"] and active & within(outer, centre, splat(node["size"] + padding))):
            continue
        for n in range(node["first"], node["first"] + max(node["count"], 1)):
            if node["kind"] == BRANCH:
                stack[top, 0] = n
                top += 1
            elif node["kind"] >= BOX or guests.seeds[n]:
                seed = centre if node["kind"] >= BOX else placed(T, point(guests.corners[n, 0]))
                lanes = active & within(outer, seed, splat(padding))
                while lanes:
                    k = first_lane(lanes)
                    lanes &= lanes - 1
                    if outer["kind"] >= BOX or exact.encloses(
                        hosts, host, in_lane(seed, k), 0, work.stack
                    ):
                        inside |= 1 << k
                active &= ~inside
    return inside


@helper
def swallowed(world: World, work: Work, row: int, active: int) -> tuple[int, int]:
    """For a row of `Work.near`: lanes where one side holds the other, and the own solid."""
    pair, solid = world.pairs[work.near[row, 0]], work.near[row, 1]
    solids = world.scene if pair["in_scene"] else world.own
    T = pair_pose(work.lanes, pair)
    back, found, culprit = inverse(T), 0, -1
    for member in world.members[pair["members"][0] : pair["members"][1]]:
        if may_touch(world, pair, member, solid):
            continue
        inside = _swallows(world.own, member, solids, solid, back, active, work)
        inside |= _swallows(solids, solid, world.own, member, T, active, work)
        if inside:
            found, culprit = found | inside, member
            active &= ~inside
    return found, culprit
