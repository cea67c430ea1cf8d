"""What the compiled search is told: a plan of sizes and kernels, and a schedule of stages."""

import numpy as np

MAX_JOINTS = 10
BRANCHES = 16  # The most that six revolute joints can have.
MERGE = 1e-4  # Answers this close in every joint are one branch.
NEAR = 0.5  # How far from `near` a polished answer may end.

#: Where starts come from: one of the two nets, or an even spread over the limits.
QUICK, THOROUGH, FIXED = range(3)
#: Why a target may have more branches: none; an answer that is nearly singular, or a head that
#: came to nothing; a find that the net missed; no answer yet.
SURE, HINT, SURPRISE, EMPTY = range(4)

PLAN = np.dtype(
    [(kernel, "i8") for kernel in ("screen", "decode", "rough", "polish", "twin", "dense")]
    + [(size, "i8") for size in ("joints", "proposed", "aim", "features", "widest")]
    + [("weights", "i8", 2), ("layers", "i8", 2), ("heads", "i8", 2), ("widths", "i8", (2, 8))]
    + [("tolerance", "f8", 2), ("no_tolerance", "f8", 2)]
    + [(per_joint, "f8", MAX_JOINTS) for per_joint in ("period", "units", "home")]
)

#: A stage takes `count` starts from `source`, passing over the `first` best and any head that scores
#: `lag` below the best. Targets enter it if they have at least `doubt`.
STAGE = np.dtype(
    [("source", "i8"), ("first", "i8"), ("count", "i8"), ("lag", "f8"), ("doubt", "i8")]
)
MAX_STARTS = 64  # In one stage.
FIXED_STARTS = 512


def _fixed(first: int, stop: int, doubt: int) -> list[tuple[int, int, int, float, int]]:
    return [(FIXED, k, min(MAX_STARTS, stop - k), 0, doubt) for k in range(first, stop, MAX_STARTS)]


def schedule_for_one(learned: bool) -> np.ndarray:
    """Cheap starts first, and more of them at a time as fewer targets are left."""
    early = [(QUICK, 0, 1), (QUICK, 1, 1), (QUICK, 2, 2), (THOROUGH, 0, 4)]
    if not learned:
        early = [(FIXED, 0, 1), (FIXED, 1, 1), (FIXED, 2, 2), (FIXED, 4, 4)]
    stages = [(*starts, np.inf, EMPTY) for starts in early]
    return np.array(stages + _fixed(8, 24, EMPTY) + _fixed(24, FIXED_STARTS, EMPTY), STAGE)


def schedule_for_all(learned: bool, redundant: bool, starts: int | None = None) -> np.ndarray:
    """`starts` is how many fixed starts every target gets when there is no net."""
    if learned:
        stages = [(THOROUGH, 0, 32, 3.5, SURE), *_fixed(0, 24, SURE if redundant else HINT)]
        used = 24
    else:
        used = starts or (48 if redundant else 96)
        stages = _fixed(0, used, SURE)
    more = [] if redundant else _fixed(used, used + 48, SURPRISE if learned else HINT)
    return np.array(stages + more + _fixed(used + 48 * len(more), FIXED_STARTS, EMPTY), STAGE)
