"""The distances at single postures, sixteen at a time."""

from collections.abc import Callable, Sequence
from math import hypot
from typing import Any

import numpy as np

from linkfit.collision.arm import CoveredArm
from linkfit.collision.frames import proved_apart
from linkfit.collision.near import deep_contact, list_near
from linkfit.collision.verdict import swallowed, touching_solid, true_gap
from linkfit.collision.walk import EACH_LANE, EACH_LEAF, SMOOTH, cover_gap
from linkfit.collision.world import (
    CLOSE_COUNT,
    GAP,
    GAP_ROWS,
    HUGE,
    NEAR_COUNT,
    OWN,
    TOUCH,
    Work,
    World,
)
from linkfit.network.backends.simd.batches import in_blocks
from linkfit.network.backends.simd.held import direct_loop
from linkfit.network.backends.simd.lanes import (
    LANES,
    Lanes,
    first_lane,
    lane,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from linkfit.network.backends.simd.loops import helper, inlined, inner, run

_ROWS_A_THREAD = 2048  # About a millisecond of work.
_MANY_TURNS = 20.0  # Radians. Single precision would lose micrometres of a larger angle.


def measured(
    arm: CoveredArm,
    world: World,
    q: np.ndarray,
    within: float | np.ndarray,
    threads: int | None = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and names that `measure` gives for the postures `q` (rows, joints)."""
    q, limits = _unwound(arm, q), np.full(len(q), within, float)
    distances, names = np.empty(len(q)), np.zeros((len(q), 3), np.int32)

    def work(start: int, stop: int) -> None:
        rows = slice(start, stop)
        measure(world, arm.work(world), q[rows], limits[rows], False, distances[rows], names[rows])

    in_blocks(work, len(q), _ROWS_A_THREAD, threads)
    return distances, names


def measured_apart(
    arm: CoveredArm, worlds: Sequence[World], q: np.ndarray, within: np.ndarray
) -> np.ndarray:
    """(rows, worlds): the covers' distances in each world, and infinity where none is wanted.

    Each world is measured as far as the most of its column of `within` (rows, worlds), in the rows
    where that is not minus infinity.
    """
    q, names = _unwound(arm, q), np.zeros((len(q), 3), np.int32)
    found, wanted = np.full((len(worlds), len(q)), np.inf), within > -np.inf
    limits = within.max(axis=0, initial=-np.inf).repeat(len(q)).reshape(found.shape)
    for k, count in enumerate(wanted.sum(axis=0).tolist()):
        world = worlds[k]
        if count == len(q):
            measure(world, arm.work(world), q, limits[k], True, found[k], names)
        elif count:
            rows, some = wanted[:, k], np.empty(count)
            measure(world, arm.work(world), q[rows], limits[k, :count], True, some, names[:count])
            found[k, rows] = some
    return found.T


def _unwound(arm: CoveredArm, q: np.ndarray) -> np.ndarray:
    """As the loops take it, with any endless joint's many turns taken off."""
    q = np.require(q, float, ["C", "W"])
    if max(q.max(initial=0), -q.min(initial=0)) <= _MANY_TURNS:
        return q
    wound = (np.abs(q) > _MANY_TURNS) & (np.abs(q) < HUGE) & arm.linkage.endless
    return np.fmod(q, 2 * np.pi, out=q.copy(), where=wound)


def one_posture(arm: CoveredArm, world: World, within: float) -> Callable[[np.ndarray], Any]:
    """The short way from one posture to its distance. It gives None if that takes `measured`."""
    work = arm.new_work(world)
    q, distance, names = np.empty((1, work.joints)), np.empty(1), np.empty((1, 3), np.int32)
    arguments = world, work, q, np.full(1, within), False, distance, names
    direct = direct_loop(measure, arguments, [q[0]], [distance])

    def distance_of(q: np.ndarray) -> Any:
        found = direct(q)
        return None if found is None or not hypot(*q.tolist()) <= _MANY_TURNS else found[0]

    return distance_of


@helper
def _place(world: World, work: Work, q: np.ndarray) -> int:
    """Put the bodies at up to sixteen rows of `q`, and return the lanes whose values are usable."""
    finite = 0
    for k in range(LANES):
        row, sound = min(k, len(q) - 1), k < len(q)
        for j in range(work.joints):
            usable = abs(q[row, j]) < HUGE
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

    A contact gives 0, and a posture that is not finite gives NaN. If `smooth`, they are the covers'
    own, and are negative where those overlap. Where one is below `within`, `names` (rows, 3) gets
    the pair and its two solids, unless only contacts are sought, within `TOUCH`.
    """
    for first in range(0, len(q), LANES):
        rows = slice(first, first + LANES)
        finite, asked = _place(world, work, q[rows]), splat(0.0)
        for k in range(len(q[rows])):
            asked = where(1 << k, within[first + k], asked)
        limit, apart = _by_covers(world, work, finite, asked, smooth, names[rows])
        lowered = limit < asked
        for k in range(len(q[rows])):
            distances[first + k] = lane(limit, k) if lowered >> k & 1 else within[first + k]
            if not apart >> k & 1:
                distances[first + k] = 0.0 if finite >> k & 1 else np.nan
        if not smooth:
            _by_geometry(world, work, apart, limit, distances[rows], names[rows])


@inlined
def _by_covers(
    world: World, work: Work, apart: int, limit: Lanes, smooth: bool, names: np.ndarray
) -> tuple[Lanes, int]:
    """A bound for the pairs that the covers settle, and the lanes with no sure contact."""
    fatal, enough, least = splat(-np.inf), splat(np.inf), limit
    if not world.refined and not smooth:
        fatal, enough = limit, splat(-np.inf)
    aim = SMOOTH if smooth else EACH_LANE if limit > TOUCH else EACH_LEAF
    work.counters[NEAR_COUNT] = 0
    work.counters[CLOSE_COUNT] = 0 if aim == EACH_LEAF else len(work.close)
    for index in range(len(world.pairs)):
        lanes, first = apart, work.counters[NEAR_COUNT]
        if not smooth:
            lanes &= ~proved_apart(work, world.pairs[index], limit)
        if lanes:
            list_near(world, work, index, lanes, limit, smooth)
        if aim == EACH_LEAF:
            for row in range(first, work.counters[NEAR_COUNT]):
                apart &= ~deep_contact(world, work, row, fatal)

    for row in range(work.counters[NEAR_COUNT]):
        gap, blocked = cover_gap(world, work, row, apart, limit, enough, fatal, aim)
        store(work.gaps, GAP_ROWS * row + GAP, gap)
        nearer = (gap < least) | blocked
        least, apart = minimum(gap, least), apart & ~blocked
        limit = least if smooth else minimum(limit, maximum(gap, world.refined))
        while nearer:
            k = first_lane(nearer)
            nearer &= nearer - 1
            _name(names[k], work, row, int(work.gaps[(GAP_ROWS * row + OWN) * LANES + k]))
    return limit, apart


@inlined
def _by_geometry(
    world: World, work: Work, apart: int, limit: Lanes, distances: np.ndarray, names: np.ndarray
) -> None:
    """Settle the pairs whose covers come too near, and any solid that is wholly inside another."""
    for row in range(work.counters[NEAR_COUNT]):
        lanes = apart & (load(work.gaps, GAP_ROWS * row + GAP) < minimum(limit, world.refined))
        while lanes:
            k = first_lane(lanes)
            lanes &= lanes - 1
            if work.counters[CLOSE_COUNT] < len(work.close):
                found, own = 0.0, touching_solid(world, work, row, k, distances[k])
            else:
                found, own = true_gap(world, work, row, k, distances[k], TOUCH)
            if own >= 0:
                distances[k] = found if found >= TOUCH else 0.0
                _name(names[k], work, row, own)
                if found < TOUCH:
                    apart &= ~(1 << k)
    for row in range(work.counters[NEAR_COUNT]):
        if apart & work.near[row, 2]:
            lanes, own = swallowed(world, work, row, apart & work.near[row, 2])
            apart &= ~lanes
            while lanes:
                k = first_lane(lanes)
                lanes &= lanes - 1
                distances[k] = 0.0
                _name(names[k], work, row, own)


@inlined
def _name(names: np.ndarray, work: Work, row: int, own: int) -> None:
    names[0], names[1], names[2] = work.near[row, 0], own, work.near[row, 1]
