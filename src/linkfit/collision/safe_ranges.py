"""Proving, once for an arm, that two of its parts stay apart while one joint is in some range.

Most postures then need no look at most pairs. A joint's range is cut into slabs, and each slab of
postures into ever smaller boxes, until each box is proved or the slab is given up.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linkfit.collision.arm import CoveredArm
from linkfit.collision.measure import measured
from linkfit.collision.solids import corner_marks
from linkfit.collision.world import CLOSING, PAIR, SAFE_RANGES, TOUCH
from linkfit.network.backends.simd.batches import thread_count
from linkfit.runs import runs_of

_GAP = 0.0051  # Metres: just over the usual margin, which would otherwise not gain from the proof.
_SLABS = 48
_SAMPLES = 4000  # They show which joints to try, and rule out most hopeless slabs.
_MOST_BOXES = 400  # In one slab at a time. More would cost seconds, for a sliver of range.
_MOST_ROUNDS = 40
_MOST_PAIRS = 60  # With more, each gets fewer boxes.
_LEAST_SLABS = 3  # A narrower range would not repay its test.
_LEAST_SPARE = 3e-3  # Metres beyond the gap. To prove less would take too many boxes.
_JOINTS_TRIED = 2
_CROWDED, _DEEPEST_BRANCH = 16, 2  # With more boxes in a slab, branches are proved one by one.


class _Boxes(NamedTuple):
    """Their `middles` (count, joints), the `half` widths (joints,) that they share, and slabs."""

    middles: np.ndarray
    half: np.ndarray
    slab: np.ndarray


def with_safe_ranges(arm: CoveredArm) -> CoveredArm:
    pairs = arm.pairs.copy()
    own = np.flatnonzero(~pairs["in_scene"])
    most_boxes = _MOST_BOXES * min(1, _MOST_PAIRS / max(len(own), 1))
    with ThreadPoolExecutor(thread_count(None)) as pool:
        list(pool.map(lambda k: _find_ranges(arm, pairs[k], most_boxes), own))
    return replace(arm, pairs=pairs)


def _find_ranges(arm: CoveredArm, pair: np.void, most_boxes: float) -> None:
    """Fill in a pair's widest safe ranges."""
    linkage, joints = arm.linkage, len(arm.linkage.lower)
    widths = np.maximum(linkage.upper - linkage.lower, 1e-9)
    pair["safe_gap"] = max(min(_GAP, pair["most_margin"]), 2 * TOUCH)
    shares = np.random.default_rng(1).random((_SAMPLES, joints))
    roomy = _keeps(arm, pair, linkage.lower + shares * widths, pair["safe_gap"] + _LEAST_SPARE)
    slabs = (shares[~roomy] * _SLABS).astype(int)
    hopeful = {}
    for joint in np.flatnonzero(arm.moved_by(pair)).tolist():
        hopeful[joint] = np.zeros(_SLABS, bool)
        unseen = ~np.isin(np.arange(_SLABS), slabs[:, joint])
        for first, count in _runs(unseen, linkage.endless[joint]):
            hopeful[joint][np.arange(first, first + count) % _SLABS] = True

    found = []
    for joint in sorted(hopeful, key=lambda j: -hopeful[j].sum())[:_JOINTS_TRIED]:
        safe, slab = hopeful[joint], np.flatnonzero(hopeful[joint])
        middles, half = np.tile(linkage.lower + widths / 2, (len(slab), 1)), widths / 2
        middles[:, joint] = linkage.lower[joint] + (slab + 0.5) * widths[joint] / _SLABS
        half[joint] /= _SLABS
        _prove(arm, pair, _Boxes(middles, half, slab), safe, most_boxes, _DEEPEST_BRANCH)
        found += [(count, first, joint) for first, count in _runs(safe, linkage.endless[joint])]
        if safe.all():
            break
    for k, (count, first, joint) in enumerate(sorted(found, reverse=True)[:SAFE_RANGES]):
        width = widths[joint] / _SLABS
        pair["safe_joint"][k] = joint
        pair["safe_middle"][k] = linkage.lower[joint] + (first + count / 2) % _SLABS * width
        pair["safe_half"][k] = count * width / 2 if count < _SLABS else np.inf
        pair["safe_turn"][k] = 2 * np.pi if linkage.endless[joint] else np.inf


def _keeps(arm: CoveredArm, pair: np.void, q: np.ndarray, gap: float) -> np.ndarray:
    """(rows,): whether the covers show that a pair is so far apart."""
    world = arm.world(np.array([pair]).view(PAIR))._replace(refined=0.0)
    return measured(arm, world, q, gap)[0] > 0


def _runs(safe: np.ndarray, circular: bool) -> list[tuple[int, int]]:
    """The first slab and the length of each run of safe ones that is worth keeping."""
    if safe.all():
        return [(0, _SLABS)]
    start = int(safe.argmin()) if circular else 0
    edges = runs_of(np.roll(safe, -start))
    return [((a + start) % _SLABS, b - a) for a, b in edges.tolist() if b - a >= _LEAST_SLABS]


def _prove(
    arm: CoveredArm, pair: np.void, boxes: _Boxes, safe: np.ndarray, most_boxes: float, depth: int
) -> None:
    """Clear `safe` (slabs,) wherever the boxes cannot be proved to keep the pair's gap."""
    (middles, half, slab), gap = boxes, float(pair["safe_gap"])
    levers, root = _levers(arm, pair), arm.balls[pair["root"]]
    for _ in range(_MOST_ROUNDS):
        closing = levers @ half
        kept = ~_keeps(arm, pair, middles, gap + closing + TOUCH)
        if closing < _LEAST_SPARE:
            safe[slab[kept]] = False
        kept &= safe[slab]
        crowds = np.bincount(slab[kept], minlength=_SLABS)
        if depth and root["count"] and crowds.max() > _CROWDED:
            # The branches that come close mostly lie near the axes, and so move far less.
            for child in range(root["first"], root["first"] + root["count"]):
                branch = np.array([pair])[0]
                branch["root"], kept = child, kept & safe[slab]
                rest = _Boxes(middles[kept], half.copy(), slab[kept])
                _prove(arm, branch, rest, safe, most_boxes, depth - 1)
            return
        safe &= crowds <= most_boxes
        kept &= safe[slab]
        if not kept.any():
            return
        widest = (levers * half).argmax()
        half[widest] /= 2
        step = np.eye(len(half))[widest] * half
        # A box's halves stay side by side, since neighbouring lanes share most of their walks.
        middles = (middles[kept, None] + [-step, step]).reshape(-1, len(half))
        slab = slab[kept].repeat(2)
    safe[slab] = False


def _levers(arm: CoveredArm, pair: np.void) -> np.ndarray:
    """Those of a pair whose root may be a branch of its tree."""
    linkage, leaves = arm.linkage, arm.leaves(pair)
    marks = np.column_stack([leaves["centre"], leaves["radius"]])
    corners = corner_marks(arm.solids, range(*pair["solids"]))
    levers = linkage.pair_levers(pair["body"], marks, pair["other"], corners)[CLOSING]
    # A deflection lets every joint move the pair a little.
    return levers + linkage.slope * levers.sum()
