"""Proving, once for an arm, that two of its parts stay apart while one joint is in some range.

Most postures then need no look at most pairs. A joint's range is cut into slabs, and each slab of
postures into ever smaller boxes, until each box is proved or the slab is given up.
"""

from dataclasses import replace

import numpy as np

from linkfit.collision.arm import CoveredArm
from linkfit.collision.measure import measured
from linkfit.collision.world import SAFE_RANGES, TOUCH, World

_GAP = 0.0051  # Metres: just over the usual margin, which would otherwise not gain from the proof.
_SLABS = 48
_SAMPLES = 4000  # They show which joints to try, and rule out most hopeless slabs.
_MOST_BOXES = 400  # In one slab at a time. More would cost seconds, for a sliver of range.
_MOST_ROUNDS = 40
_MOST_PAIRS = 60  # With more, each gets fewer boxes.
_LEAST_SLABS = 4  # A narrower range would not repay its test.


def with_safe_ranges(arm: CoveredArm) -> CoveredArm:
    pairs = arm.pairs.copy()
    own = np.flatnonzero(~pairs["in_scene"])
    most_boxes = _MOST_BOXES * min(1, _MOST_PAIRS / max(len(own), 1))
    linkage = arm.linkage
    q = np.random.default_rng(1).uniform(
        linkage.lower, linkage.upper, (_SAMPLES, len(linkage.lower))
    )
    slabs = ((q - linkage.lower) / _widths(arm) * _SLABS).astype(int).clip(0, _SLABS - 1)
    for index in own:
        pair, world = pairs[index], arm.world(arm.pairs[index : index + 1])
        pair["safe_gap"] = gap = max(min(_GAP, pair["most_margin"]), 2 * TOUCH)
        levers = arm.levers[pair["levers"]]
        near = slabs[measured(arm, world, q, 2 * gap)[0] < 2 * gap]
        hopeful = {
            j: ~np.isin(np.arange(_SLABS), near[:, j]) for j in np.flatnonzero(levers).tolist()
        }
        joints = sorted(hopeful, key=lambda j: -_longest_run(hopeful[j], linkage.endless[j])[1])
        for k, joint in enumerate(joints[:SAFE_RANGES]):
            if _longest_run(hopeful[joint], linkage.endless[joint])[1] < _LEAST_SLABS:
                break
            safe = _proved_slabs(arm, world, gap, joint, hopeful[joint], most_boxes)
            first, count = _longest_run(safe, linkage.endless[joint])
            if count < _LEAST_SLABS:
                continue
            width = _widths(arm)[joint] / _SLABS
            middle = linkage.lower[joint] + (first + count / 2) % _SLABS * width
            pair["safe_joint"][k], pair["safe_middle"][k] = joint, middle
            pair["safe_half"][k] = count * width / 2 if count < _SLABS else np.inf
            pair["safe_turn"][k] = 2 * np.pi if linkage.endless[joint] else np.inf
            if count == _SLABS:
                break
    return replace(arm, pairs=pairs)


def _widths(arm: CoveredArm) -> np.ndarray:
    return np.maximum(arm.linkage.upper - arm.linkage.lower, 1e-9)


def _longest_run(safe: np.ndarray, circular: bool) -> tuple[int, int]:
    """The first slab and the length of the longest run of safe ones."""
    if safe.all():
        return 0, len(safe)
    walls = np.flatnonzero(np.r_[True, ~(np.tile(safe, 2) if circular else safe), True])
    longest = np.diff(walls).argmax()
    return int(walls[longest]), int(walls[longest + 1] - walls[longest] - 1)


def _proved_slabs(
    arm: CoveredArm, world: World, gap: float, joint: int, hopeful: np.ndarray, most_boxes: float
) -> np.ndarray:
    """Which of the `hopeful` slabs of a joint keep the world's one pair `gap` apart."""
    lower, widths = arm.linkage.lower, _widths(arm)
    levers, safe = arm.levers[world.pairs[0]["levers"]], hopeful.copy()
    # A deflection lets every joint move the pair a little.
    levers = levers + arm.linkage.slope * levers.sum()
    slab = np.flatnonzero(safe)
    middles, half = np.tile(lower + widths / 2, (len(slab), 1)), widths / 2
    middles[:, joint] = lower[joint] + (slab + 0.5) * widths[joint] / _SLABS
    half[joint] /= _SLABS
    for _ in range(_MOST_ROUNDS):
        needed = gap + levers @ half + TOUCH
        distances = measured(arm, world, middles, needed)[0]
        open_boxes = ~(distances >= needed)
        safe[slab[distances <= gap]] = False
        safe &= np.bincount(slab[open_boxes], minlength=_SLABS) <= most_boxes
        kept = open_boxes & safe[slab]
        if not kept.any():
            return safe
        widest = (levers * half).argmax()
        half[widest] /= 2
        step = np.eye(len(half))[widest] * half
        middles, slab = (
            np.vstack([middles[kept] - step, middles[kept] + step]),
            np.tile(slab[kept], 2),
        )
    safe[slab] = False
    return safe
