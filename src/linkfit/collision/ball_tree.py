"""Trees over covers. A branch bounds the surface below it, which is tighter than its balls are."""

from collections.abc import Sequence

import numpy as np

from linkfit.collision.cover import Cover
from linkfit.collision.world import BALL, PROBES

_CHILDREN = 4
_DEEPEST_CLUSTERING = 8  # Deeper, a branch's leaves are just dealt out, which bounds the depth.
_CLUSTER_STEPS, _CENTRING_STEPS = 6, 40
_DIRECTIONS = np.random.default_rng(0).normal(size=(3, 64))


def ball_tree(covers: Sequence[Cover], solids: Sequence[int], first: int) -> np.ndarray:
    """The nodes, root first, for covers in one frame. They are to stand at `first` in an array.

    A leaf's run of marks is counted from the start of its own cover's.
    """
    leaves = np.vstack([cover.balls for cover in covers])
    counts = [len(cover.balls) for cover in covers]
    solid_of = np.repeat(solids, counts)
    marks = np.vstack([cover.marks for cover in covers])
    starts = np.cumsum([0, *counts])
    owners = np.concatenate([c.owners + start for c, start in zip(covers, starts, strict=False)])
    sums = np.column_stack([np.bincount(owners, column) for column in marks.T[:3]])
    patches = sums / np.bincount(owners)[:, None]
    runs = np.bincount(owners)
    firsts = np.concatenate([np.searchsorted(c.owners, np.arange(len(c.balls))) for c in covers])

    nodes, waiting = [], [(np.arange(len(leaves)), marks, owners, 0)]
    group_of = np.zeros(len(leaves), int)
    for own, own_marks, own_owners, depth in waiting:
        if len(own) == 1:
            (k,), (*centre, radius, core) = own, leaves[own[0]]
            nodes.append((centre, radius, radius, core, firsts[k], 0, solid_of[k], runs[k]))
            continue
        centre = _centre(own_marks, min(_CENTRING_STEPS, 3 * len(own)))
        radius, outer = _reach(own_marks, centre), _reach(leaves[own], centre)
        groups = _groups((patches[own] + leaves[own, :3]) / 2, depth)
        nodes.append((centre, radius, outer, 0, first + len(waiting), groups.max() + 1, 0, 0))
        group_of[own] = groups
        for group in range(groups.max() + 1):
            kept = group_of[own_owners] == group
            waiting.append((own[groups == group], own_marks[kept], own_owners[kept], depth + 1))
    return np.array(nodes, BALL)


def probes(covers: Sequence[Cover]) -> np.ndarray:
    """The leaves whose cores fill most of the shapes. Each adds most to those before it."""
    leaves = np.vstack([cover.balls for cover in covers])
    centres, cores = leaves[:, :3], leaves[:, 4].clip(0)
    worth, nodes = cores + 1, np.zeros(PROBES, BALL)
    for node in nodes:
        k = worth.argmax()
        node["centre"], node["radius"], node["core"] = centres[k], leaves[k, 3], leaves[k, 4]
        sticking_out = np.linalg.norm(centres - centres[k], axis=1) + cores - cores[k]
        worth = np.minimum(worth, np.sqrt(cores * sticking_out.clip(0)))
    return nodes


def _reach(balls: np.ndarray, centre: np.ndarray) -> float:
    return float((np.linalg.norm(balls[:, :3] - centre, axis=1) + balls[:, 3]).max())


def _centre(marks: np.ndarray, steps: int) -> np.ndarray:
    """Nearly that of the least ball around the marks: each step moves toward the farthest."""
    outer = marks[np.unique((marks[:, :3] @ _DIRECTIONS + marks[:, 3:]).argmax(axis=0))]
    places, radii = outer[:, :3], outer[:, 3]
    centre = (places.min(axis=0) + places.max(axis=0)) / 2
    for step in range(steps):
        offsets = places - centre
        farthest = (np.sqrt((offsets * offsets).sum(axis=1)) + radii).argmax()
        centre = centre + offsets[farthest] / (step + 8)
    return centre


def _groups(places: np.ndarray, depth: int) -> np.ndarray:
    """Each place's group, from 0: by k-means, started from places far apart."""
    dealt = np.arange(len(places)) * min(_CHILDREN, len(places)) // len(places)
    if len(places) <= _CHILDREN or depth >= _DEEPEST_CLUSTERING:
        return dealt

    def squared(means: np.ndarray) -> np.ndarray:
        return ((places[:, None] - means) ** 2).sum(axis=2)

    means = places[squared(places.mean(axis=0)[None]).argmax(axis=0)]
    while len(means) < _CHILDREN:
        means = np.vstack([means, places[squared(means).min(axis=1).argmax()]])
    for _ in range(_CLUSTER_STEPS):
        groups = np.unique(squared(means).argmin(axis=1), return_inverse=True)[1]
        members = groups == np.arange(groups.max() + 1)[:, None]
        means = members @ places / members.sum(axis=1, keepdims=True)
    return groups if groups.any() else dealt
