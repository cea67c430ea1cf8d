"""The search for a short path of straight edges, each of which is proved free.

Two trees grow toward each other, from the start and from the goals (RRT-Connect). The smaller one
grows next, and a node that was blocked draws only samples that are near it (a dynamic domain).
"""

import time
from typing import NamedTuple

import numpy as np

from linkfit.collision import proof
from linkfit.collision.space import FreeSpace
from linkfit.collision.world import Work, World
from linkfit.errors import LinkfitError
from linkfit.motion.limits import ImpossibleMotion
from linkfit.network.backends.simd.lanes import (
    LANES,
    first_lane,
    lane,
    largest,
    load,
    splat,
    where,
)
from linkfit.network.backends.simd.loops import compiled, helper, inlined

TIMEOUT = 10.0  # Seconds.
_STEP = 1.0  # Radians or metres: the longest edge of a tree.
_FIRST_DOMAIN, _LEAST_DOMAIN, _DOMAIN_CHANGE = 4.0, 1.0, 1e-4
#: The samples of the first try. Each later one starts afresh, with more, up to the most.
_FIRST_SAMPLES, _MORE_SAMPLES, _MOST_SAMPLES = 3000, 1.5, 200_000
_QUICK_TRIES = 4  # After so many, every other try lets the true geometry decide everywhere.
_MOST_POINTS = 256
_CUTS = (0.5, 0.2)  # Shares of a corner's two edges to cut off, tried in turn.
_ROUNDS = 2
_WORTH_CUTTING = 0.002  # Of the path's length.


class _Search(NamedTuple):
    """`edge` is the spans of one edge, and `mode` that of `proof.contact`."""

    world: World
    work: Work
    edge: np.ndarray
    mode: int


def shortest_path(
    space: FreeSpace,
    start: np.ndarray,
    goals: np.ndarray,
    joint_range: np.ndarray,
    seed: int = 0,
    timeout: float = TIMEOUT,
    tries: int | None = None,
) -> np.ndarray:
    """(points, joints) from a free `start` to one of the free `goals` (count, joints).

    It keeps to `joint_range` (2, joints), as far as its ends do. The result depends on the `seed`
    alone. It raises after `timeout` seconds, or after so many `tries`. One is mostly enough.
    """
    ends = np.concatenate([start[None], goals])
    work, samples, tried = space.work(), _FIRST_SAMPLES, 0
    deadline = time.monotonic() + timeout
    while True:
        mode = proof.EXACT if tried >= _QUICK_TRIES and tried % 2 == 0 else proof.QUICK
        path = _one_try(space.world, work, ends, joint_range, int(seed), tried, samples, mode, True)
        if len(path):
            return path
        samples, tried = min(int(samples * _MORE_SAMPLES), _MOST_SAMPLES), tried + 1
        space.widen_ends()
        if tried == tries or time.monotonic() > deadline:
            raise ImpossibleMotion(
                f"The search ran out of time after {timeout:g} s. Both ends are free, but there "
                "may be no way between them. Give a longer `timeout=`, a smaller `margin=`, or a "
                "waypoint."
            )


def first_try(
    world: World, work: Work, ends: np.ndarray, joint_range: np.ndarray, seed: int
) -> np.ndarray:
    """That of `shortest_path`; or no points, also if an end is out of range or is cramped."""
    return _one_try(
        world, work, ends, joint_range, int(seed), 0, _FIRST_SAMPLES, proof.QUICK, False
    )


def check_search(seed: int, timeout: float) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise LinkfitError(f"`seed=` must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
    if not timeout > 0:
        raise LinkfitError(f"`timeout=` must be a positive number of seconds, not {timeout}.")


@helper
def _roomy(search: _Search, ends: np.ndarray, joint_range: np.ndarray) -> bool:
    """Whether the ends are in range, and the covers alone show that they keep the margin."""
    for end in ends:
        for j in range(len(end)):
            if not joint_range[0, j] <= end[j] <= joint_range[1, j]:
                return False
            search.edge[0, 0, j] = end[j]
        if proof.contact(search.world, search.work, search.edge, proof.STANDING) != proof.FREE:
            return False
    return True


@helper
def _free(search: _Search, a: np.ndarray, b: np.ndarray) -> bool:
    for j in range(len(a)):
        search.edge[0, 0, j], search.edge[0, 1, j] = a[j], b[j] - a[j]
    return proof.contact(search.world, search.work, search.edge, search.mode) == proof.FREE


@inlined
def uniform(state: np.ndarray) -> float:
    """From 0 to 1, by a linear congruence with Knuth's constants."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(11)) * 2.0**-53


@inlined
def _distance(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += (a[j] - b[j]) ** 2
    return np.sqrt(total)


@inlined
def _between(a: np.ndarray, b: np.ndarray, share: float, out: np.ndarray) -> None:
    for j in range(len(a)):
        out[j] = b[j] if share >= 1 else a[j] + share * (b[j] - a[j])


@inlined
def _copy(q: np.ndarray, out: np.ndarray) -> None:
    _between(q, q, 1.0, out)


class _Trees(NamedTuple):
    """Two of them. `lanes` has the `nodes` (2, room, joints) again, to find the nearest in."""

    nodes: np.ndarray
    lanes: np.ndarray
    parents: np.ndarray
    domains: np.ndarray
    sizes: np.ndarray


@inlined
def _add(trees: _Trees, tree: int, q: np.ndarray, parent: int) -> int:
    node = trees.sizes[tree]
    for j in range(len(q)):
        trees.nodes[tree, node, j] = trees.lanes[tree, node // LANES, j, node % LANES] = q[j]
    trees.parents[tree, node], trees.domains[tree, node] = parent, np.inf
    trees.sizes[tree] += 1
    return node


@helper
def _nearest(trees: _Trees, tree: int, q: np.ndarray) -> int:
    size, lanes = trees.sizes[tree], trees.lanes[tree]
    best, blocks = splat(-np.inf), splat(0.0)
    for block in range((size + LANES - 1) // LANES):
        closeness = splat(0.0)
        for j in range(len(q)):
            offset = load(lanes, block * len(q) + j) - q[j]
            closeness -= offset * offset
        better = (closeness > best) & (1 << min(size - block * LANES, LANES)) - 1
        best, blocks = where(better, closeness, best), where(better, block, blocks)
    k = first_lane(best >= largest(best))
    return int(lane(blocks, k)) * LANES + k


@helper
def _grow(
    search: _Search,
    trees: _Trees,
    box: np.ndarray,
    state: np.ndarray,
    samples: int,
    spare: np.ndarray,
) -> tuple[int, int]:
    """The nodes at which the start's tree and the goals' meet, or -1."""
    sample, new, room = spare[0], spare[1], trees.nodes.shape[1]
    for _ in range(samples):
        tree = 0 if trees.sizes[0] < trees.sizes[1] else 1
        if trees.sizes[0] == trees.sizes[1] and uniform(state) < 0.5:
            tree = 0
        if trees.sizes[0] == room or trees.sizes[1] == room:
            break
        for j in range(len(sample)):
            sample[j] = box[0, j] + uniform(state) * (box[1, j] - box[0, j])
        node = _nearest(trees, tree, sample)
        distance, domain = _distance(trees.nodes[tree, node], sample), trees.domains[tree, node]
        if distance > domain:
            continue
        _between(trees.nodes[tree, node], sample, _STEP / distance, new)
        if not _free(search, trees.nodes[tree, node], new):
            shrunk = max(domain * (1 - _DOMAIN_CHANGE), _LEAST_DOMAIN)
            trees.domains[tree, node] = _FIRST_DOMAIN if domain == np.inf else shrunk
            continue
        trees.domains[tree, node] *= 1 + _DOMAIN_CHANGE
        grown, other = _add(trees, tree, new, node), 1 - tree
        node = _nearest(trees, other, new)
        while trees.sizes[other] < room:
            share = _STEP / _distance(trees.nodes[other, node], new)
            _between(trees.nodes[other, node], new, share, sample)
            if not _free(search, trees.nodes[other, node], sample):
                break
            if share >= 1:
                return (grown, node) if tree == 0 else (node, grown)
            node = _add(trees, other, sample, node)
    return -1, -1


@helper
def _skip_points(search: _Search, path: np.ndarray, count: int) -> int:
    """Join each point to the furthest that it can see. Returns how many remain."""
    kept, at = 1, 0
    while at < count - 1:
        reached = count - 1
        while reached > at + 1 and not _free(search, path[kept - 1], path[reached]):
            reached -= 1
        _copy(path[reached], path[kept])
        kept, at = kept + 1, reached
    return kept


@helper
def _cut_corners(search: _Search, path: np.ndarray, count: int, cut: np.ndarray) -> int:
    """Write the path to `cut`, with two points for each corner that gives way. Returns how many."""
    length = 0.0
    for k in range(1, count):
        length += _distance(path[k - 1], path[k])
    _copy(path[0], cut[0])
    size = 1
    for k in range(1, count):
        points = 1
        for share in _CUTS if k < count - 1 else (0.0, 0.0):
            if not share or size + 2 + count - k > len(cut):
                break
            first, second = cut[size], cut[size + 1]
            _between(path[k], cut[size - 1], share, first)
            _between(path[k], path[k + 1], share, second)
            saved = (
                _distance(first, path[k]) + _distance(path[k], second) - _distance(first, second)
            )
            if saved < _WORTH_CUTTING * length:
                break
            if _free(search, first, second):
                points = 2
                break
        if points == 1:
            _copy(path[k], cut[size])
        size += points
    return size


@compiled
def _one_try(
    world: World,
    work: Work,
    ends: np.ndarray,
    joint_range: np.ndarray,
    seed: int,
    tried: int,
    samples: int,
    mode: int,
    checked: bool,
) -> np.ndarray:
    """From the first of `ends` to one of the others; or no points, if these samples find no way."""
    joints = ends.shape[1]
    search = _Search(world, work, np.zeros((1, 4, joints), np.float32), mode)
    path, spare = np.empty((_MOST_POINTS, joints)), np.empty((_MOST_POINTS, joints))
    if not checked and not _roomy(search, ends, joint_range):
        return path[:0]
    _copy(ends[0], path[0])
    for goal in range(1, len(ends)):
        if _free(search, ends[0], ends[goal]):
            _copy(ends[goal], path[1])
            return path[:2]

    # Half a turn beyond the ends is room enough for a joint that turns many times.
    box = np.empty((2, joints))
    for j in range(joints):
        low = high = ends[0, j]
        for end in ends:
            low, high = min(low, end[j]), max(high, end[j])
        box[0, j] = min(low, max(joint_range[0, j], low - np.pi))
        box[1, j] = max(high, min(joint_range[1, j], high + np.pi))
    blocks = (samples // 2 + len(ends)) // LANES + 1
    trees = _Trees(
        np.empty((2, blocks * LANES, joints)),
        np.empty((2, blocks, joints, LANES), np.float32),
        np.empty((2, blocks * LANES), np.int64),
        np.empty((2, blocks * LANES)),
        np.zeros(2, np.int64),
    )
    for k in range(len(ends)):
        _add(trees, min(k, 1), ends[k], -1)
    state = np.empty(1, np.uint64)
    state[0] = np.uint64(seed + (tried << 32)) * np.uint64(0x9E3779B97F4A7C15)
    meeting = _grow(search, trees, box, state, samples, spare)
    if meeting[0] < 0:
        return path[:0]

    count = 0
    for tree in range(2):
        node, first = meeting[tree], count
        while node >= 0:
            if count == _MOST_POINTS:
                return path[:0]
            _copy(trees.nodes[tree, node], spare[count])
            node, count = trees.parents[tree, node], count + 1
        for k in range(first, count):
            source = count - 1 - k if tree == 0 else k
            _copy(spare[source], path[k])
    count = _skip_points(search, path, count)
    for _ in range(_ROUNDS):
        count = _cut_corners(search, path, count, spare)
        path, spare = spare, path
        count = _skip_points(search, path, count)
    return path[:count]
