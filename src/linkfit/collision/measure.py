"""The distances at single postures, sixteen at a time."""

import numpy as np

from linkfit.collision.arm import CoveredArm
from linkfit.collision.frames import proved_apart
from linkfit.collision.verdict import swallowed, true_gap
from linkfit.collision.walk import DEEP_CONTACT, EACH_CONTACT, NEAREST, SMOOTH, cover_gap
from linkfit.collision.world import NAMES, NEAR_COUNT, TOUCH, Work, World
from linkfit.network.backends.simd.batches import in_blocks
from linkfit.network.backends.simd.lanes import (
    LANES,
    first_lane,
    lane,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from linkfit.network.backends.simd.loops import helper, inner, run

_ROWS_A_THREAD = 2048  # About a millisecond of work.


def measured(
    arm: CoveredArm,
    world: World,
    q: np.ndarray,
    within: float | np.ndarray,
    smooth: bool = False,
    threads: int | None = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and names that `measure` gives for the postures `q` (rows, joints)."""
    q, limits = np.array(q, float, order="C"), np.full(len(q), within, float)
    distances, names = np.empty(len(q)), np.zeros((len(q), 3), np.int32)

    def work(start: int, stop: int) -> None:
        rows = slice(start, stop)
        measure(world, arm.work(world), q[rows], limits[rows], smooth, distances[rows], names[rows])

    in_blocks(work, len(q), _ROWS_A_THREAD, threads)
    return distances, names


@helper
def place(world: World, work: Work, q: np.ndarray, first: int) -> int:
    """Put the bodies at up to sixteen rows of `q`, and return the lanes whose values are finite."""
    finite = 0
    for k in range(LANES):
        row, sound = min(first + k, len(q) - 1), first + k < len(q)
        for j in range(work.joints):
            usable = abs(q[row, j]) < 1e30
            work.lanes[(work.inputs + j) * LANES + k] = q[row, j] if usable else 0.0
            sound &= usable
        finite |= sound << k
    for row in range(work.inputs + work.joints, work.inputs + 3 * work.joints):
        store(work.lanes, row, splat(0.0))
    run(world.frames, work.ports, LANES)
    return finite


@inner
def measure(
    world: World,
    work: Work,
    q: np.ndarray,
    within: np.ndarray,
    smooth: bool,
    distances: np.ndarray,
    names: np.ndarray,
) -> None:
    """Lower bounds (rows,) on the least distance of the world's pairs, up to `within` (rows,).

    A contact gives 0, and a posture that is not finite gives NaN.
    If `smooth`, they are the covers' own, and are negative where those overlap.
    Where one is below `within`, `names` (rows, 3) gets the pair and its two solids, unless only
    contacts are sought, within `TOUCH`.
    """
    work.counters[NEAR_COUNT] = 0
    for first in range(0, len(q), LANES):
        finite = active = place(world, work, q, first)
        count, limit = min(LANES, len(q) - first), splat(0.0)
        for k in range(count):
            limit = where(1 << k, within[first + k], limit)
        least = asked = limit
        aim = NEAREST if limit > TOUCH else EACH_CONTACT
        fatal, enough = splat(-np.inf), splat(np.inf)
        if smooth:
            aim = SMOOTH
        elif not world.refined:
            fatal, enough = asked, splat(-np.inf)
        # A first round finds the deep contacts, whose lanes then need no walk at all.
        for turn in range(-len(world.pairs) if aim == EACH_CONTACT else 0, len(world.pairs)):
            index, lanes = turn + len(world.pairs) if turn < 0 else turn, active
            if turn <= 0:
                work.counters[NEAR_COUNT] = 0
            if not smooth:
                lanes &= ~proved_apart(work, world.pairs[index], limit)
            if not lanes:
                continue
            gap, blocked = cover_gap(
                world,
                work,
                index,
                lanes,
                limit,
                enough,
                fatal,
                DEEP_CONTACT if turn < 0 else aim,
            )
            store(work.gaps, index, gap)
            nearer = (gap < least) | blocked
            least, active = minimum(gap, least), active & ~blocked
            limit = least if smooth else minimum(limit, maximum(gap, world.refined))
            while nearer:
                k = first_lane(nearer)
                nearer &= nearer - 1
                own, other = work.lanes[NAMES * LANES + k], work.lanes[(NAMES + 1) * LANES + k]
                _name(names[first + k], index, int(own), int(other))

        lowered = limit < asked
        for k in range(count):
            distances[first + k] = lane(limit, k) if lowered >> k & 1 else within[first + k]
            if not active >> k & 1:
                distances[first + k] = 0.0
            if not finite >> k & 1:
                distances[first + k] = np.nan
        for row in range(0 if smooth else work.counters[NEAR_COUNT]):
            index, solid, met = work.near[row, 0], work.near[row, 1], work.near[row, 2] & active
            lanes = met & (load(work.gaps, index) < minimum(limit, world.refined))
            while lanes:
                k = first_lane(lanes)
                lanes &= lanes - 1
                found, own = true_gap(
                    world, work, row, k, distances[first + k], TOUCH, names[first + k, 1]
                )
                if own >= 0:
                    distances[first + k] = found if found >= TOUCH else 0.0
                    _name(names[first + k], index, own, solid)
                    if found < TOUCH:
                        active &= ~(1 << k)
            if met & active:
                lanes, own = swallowed(world, work, row, met & active)
                active &= ~lanes
                while lanes:
                    k = first_lane(lanes)
                    lanes &= lanes - 1
                    distances[first + k] = 0.0
                    _name(names[first + k], index, own, solid)


@helper
def _name(names: np.ndarray, pair: int, own: int, other: int) -> None:
    names[0], names[1], names[2] = pair, own, other
