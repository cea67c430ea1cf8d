"""What the compiled search is told: a plan of sizes and kernels, and a schedule of stages."""

from typing import NamedTuple

import numpy as np

MAX_JOINTS = 10
BRANCHES = 16  # The most that six revolute joints can have.
MERGE = 1e-4  # Answers this close in every joint are one branch.
ROOM = 40  # Answers held for one target, before the best spread of them is chosen.
FOLDED, FRAIL = 0.1, 3e-4  # Volumes below which to look for a twin, and to doubt the net.
#: A twin is tried if it is this near, unless an answer lies within this share of the way from it.
TWIN_REACH, TWIN_SHARE = 1.5, 0.4
NEAR = 0.5  # How far from `near` a polished answer may end.

#: Where starts come from: one of the two nets, or an even spread over the limits.
QUICK, THOROUGH, FIXED = range(3)
#: Why a target may have more branches: none; an answer that is nearly singular, or an odd number
#: of answers where they come in pairs; a find that the net missed; no answer yet.
SURE, HINT, SURPRISE, EMPTY = range(4)

PLAN = np.dtype(
    [(kernel, "i8") for kernel in ("screen", "decode", "rough", "polish", "twin", "dense")]
    + [(size, "i8") for size in ("joints", "proposed", "aim", "features", "widest", "paired")]
    + [("weights", "i8", 2), ("layers", "i8", 2), ("heads", "i8", 2), ("widths", "i8", (2, 8))]
    + [("tolerance", "f8", 2), ("no_tolerance", "f8", 2)]
    + [(per_joint, "f8", MAX_JOINTS) for per_joint in ("period", "units", "home")]
)

#: A stage takes `count` starts from `source`, passing over the `first` best and any head that
#: scores `lag` below the best. Targets enter it if they have at least `doubt`. If it is `exact`, it
#: keeps only fully polished answers.
STAGE = np.dtype(
    [(name, "i8") for name in ("source", "first", "count", "doubt", "exact")] + [("lag", "f8")]
)
HEADS = 32  # Of the thorough net.
MAX_STARTS = 64  # In one stage.
FIXED_STARTS = 512


class Effort(NamedTuple):
    """What every target gets when all branches are wanted: heads within `lag`, and fixed starts."""

    lag: float
    starts: int


#: From cheap to thorough. Training takes the first that finds enough of an arm's branches.
EFFORTS = [Effort(*pair) for pair in ((4, 0), (6, 0), (9, 0), (9, 12), (9, 32), (9, 96), (9, 256))]
SPREAD, UNLEARNED, UNLEARNED_SPREAD = Effort(6, 16), Effort(0, 192), Effort(0, 48)


def _fixed(first: int, stop: int, doubt: int) -> list[tuple[float, ...]]:
    starts = range(first, stop, MAX_STARTS)
    return [(FIXED, k, min(MAX_STARTS, stop - k), doubt, False, 0) for k in starts]


def schedule_for_one(learned: bool, exact: bool) -> np.ndarray:
    """Cheap starts first, and more of them at a time as fewer targets are left.

    `exact` says that targets can be met exactly, so a start that stalls is worth replacing.
    """
    early = [(QUICK, 0, 1), (QUICK, 1, 1), (QUICK, 2, 2), (THOROUGH, 0, 4)]
    if not learned:
        early = [(FIXED, 0, 1), (FIXED, 1, 1), (FIXED, 2, 2), (FIXED, 4, 4)]
    stages = [(*starts, EMPTY, exact, np.inf) for starts in [*early, (FIXED, 8, 16)]]
    return np.array([*stages, *_fixed(24, FIXED_STARTS, EMPTY)], STAGE)


def schedule_for_all(effort: Effort, redundant: bool) -> np.ndarray:
    """The effort for all targets, then more for those in doubt."""
    lag, used = effort
    stages = [(THOROUGH, 0, HEADS, SURE, False, lag)] if lag else []
    fixed = _fixed(0, used, SURE)
    for more, doubt in () if redundant else ((16, HINT), (48, SURPRISE)):
        fixed += _fixed(used, used + more, doubt)
        used += more
    return np.array([*stages, *fixed, *_fixed(used, FIXED_STARTS, EMPTY)], STAGE)
