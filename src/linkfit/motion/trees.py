"""One try at a short path of straight edges, each of which is proved free.

Two trees grow toward each other, from the start and from the goals (RRT-Connect). The smaller one
grows next. A node that is blocked tries backing its hand out, and from then on draws only samples
that are near it (a dynamic domain).
"""

from typing import NamedTuple

import numpy as np

from linkfit.collision import proof
from linkfit.collision.world import Work, World
from linkfit.motion.retreat import retreat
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

# The steps, domains and cuts were chosen on the MotionBenchMaker problems of two arms.
#: Radians or metres: the longest edge from a node, and from one that has been blocked.
_STEP, _CAUTIOUS_STEP = 1.0, 0.75
#: Samples lie at first so far beyond the ends, which keeps paths short, and then ever further.
_FIRST_BEYOND, _MORE_BEYOND = 0.7, 0.025
_RETREAT = 0.15  # Metres: about the depth of a grasp, or of a shelf's lip.
_FIRST_DOMAIN, _LEAST_DOMAIN, _DOMAIN_CHANGE = 3.6, 1.0, 1e-4
_MOST_POINTS = 256
_CUTS = (0.5, 0.2)  # Shares of a corner's two edges to cut off, tried in turn.
_WORTH_CUTTING = 0.002  # Of the path's length.


class _Search(NamedTuple):
    """`edge` is the spans of one edge, and `mode` that of `proof.contact`."""

    world: World
    work: Work
    edge: np.ndarray
    mode: int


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


@inlined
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
def _backed_out(search: _Search, q: np.ndarray, box: np.ndarray, spare: np.ndarray) -> bool:
    """Whether the way to a posture with the hand drawn back, which goes in `spare[1]`, is free."""
    step, new = spare[0], spare[1]
    retreat(search.world, search.work, q, _RETREAT, spare[2:], step)
    for j in range(len(q)):
        step[j] = min(max(q[j] + step[j], box[0, j]), box[1, j])
    _between(q, step, _STEP / _distance(q, step), new)
    return _free(search, q, new)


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
    for drawn in range(samples):
        tree = 0 if trees.sizes[0] < trees.sizes[1] else 1
        if trees.sizes[0] == trees.sizes[1] and uniform(state) < 0.5:
            tree = 0
        if trees.sizes[0] == room or trees.sizes[1] == room:
            break
        beyond = min(_FIRST_BEYOND + _MORE_BEYOND * drawn, np.pi)
        for j in range(len(sample)):
            low, high = max(box[0, j], box[2, j] - beyond), min(box[1, j], box[3, j] + beyond)
            sample[j] = low + uniform(state) * (high - low)
        node = _nearest(trees, tree, sample)
        distance, domain = _distance(trees.nodes[tree, node], sample), trees.domains[tree, node]
        if distance > domain:
            continue
        step = _STEP if domain == np.inf else _CAUTIOUS_STEP
        _between(trees.nodes[tree, node], sample, step / distance, new)
        if not _free(search, trees.nodes[tree, node], new):
            shrunk = max(domain * (1 - _DOMAIN_CHANGE), _LEAST_DOMAIN)
            trees.domains[tree, node] = _FIRST_DOMAIN if domain == np.inf else shrunk
            # The first time that a node is blocked, its hand tries backing out.
            if domain != np.inf or not _backed_out(search, trees.nodes[tree, node], box, spare):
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
def one_try(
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

    box = np.empty((4, joints))  # The range, and the least that holds the ends.
    for j in range(joints):
        low = high = ends[0, j]
        for end in ends:
            low, high = min(low, end[j]), max(high, end[j])
        box[0, j], box[1, j] = min(low, joint_range[0, j]), max(high, joint_range[1, j])
        box[2, j], box[3, j] = low, high
    blocks = (samples // 8 + len(ends)) // LANES + 1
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
    return spare[: _cut_corners(search, path, count, spare)]
