"""A continuous joint path through a row of targets."""

from collections.abc import Iterator

import numpy as np

from linkfit.ik.engine import Engine
from linkfit.ik.nearest import solve_near
from linkfit.ik.problem import TURN, Arm

_RESEEDS = 4


def step_sizes(arm: Arm, q: np.ndarray) -> np.ndarray:
    """The largest move of any joint into each row after the first."""
    return np.abs(np.diff(q, axis=0) / arm.units).max(axis=1)


def lurch(arm: Arm, q: np.ndarray) -> int | None:
    """The row of the largest step, if it is out of all proportion to the path's usual one."""
    steps = step_sizes(arm, q)
    moving = steps[steps > 1e-9]
    if len(moving) and moving.max() > max(0.1, 10 * np.median(moving)):
        return int(steps.argmax()) + 1
    return None


def _fit_turns(arm: Arm, q: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The longest start of a path that whole turns bring within the limits, nearest to `near`."""
    lower, upper = arm.chain.lower - 1e-7, arm.chain.upper + 1e-7
    # The turns that keep each joint within its limits up to each row.
    fewest = np.ceil((lower - np.minimum.accumulate(q)) / TURN)
    most = np.floor((upper - np.maximum.accumulate(q)) / TURN)
    rows = np.count_nonzero((fewest <= most).all(axis=1))
    if not rows:
        return q[:0]
    turns = np.clip(np.rint((near - q[0]) / TURN), fewest[rows - 1], most[rows - 1]) * arm.free
    return np.clip(q[:rows] + TURN * turns, arm.chain.lower, arm.chain.upper)


def _paths_through(
    engine: Engine, targets: np.ndarray, row: int, near: np.ndarray, max_step: float
) -> Iterator[np.ndarray]:
    """For each answer at `row` that leads back to the start, the path as far as it goes."""
    target, winding = targets[row : row + 1], engine.winding
    found, count = engine.every(target, near[None])
    nearest = solve_near(engine, target, near[None])
    seeds = [*nearest.q[: 1 - nearest.failures], *found.q[0, : count[0]]]
    backwards = np.ascontiguousarray(targets[:row][::-1])
    for seed in seeds:
        before = winding.follow(backwards, seed, max_step)
        if len(before) == row:
            q = np.concatenate([before[::-1], winding.follow(targets[row:], seed, max_step)])
            yield _fit_turns(engine.problem.arm, q, near)


def follow(
    engine: Engine, targets: np.ndarray, near: np.ndarray | None, max_step: float
) -> np.ndarray:
    """The path (rows followed, joints) that goes farthest, and of those starts nearest to `near`.

    Branches are followed from the first row. Where they all break, the answers at the breaking row
    are followed both ways: that finds the way out of a singular start, and the posture that a
    redundant arm needs for the hardest part.
    """
    arm = engine.problem.arm
    anchor = arm.home if near is None else near

    def merit(q: np.ndarray) -> tuple[int, bool, float]:
        smooth = near is not None or lurch(arm, q) is None
        return len(q), smooth, -float(np.linalg.norm((q[:1] - anchor) / arm.units))

    best = np.empty((0, arm.joints))
    tried: set[int] = set()
    row = 0
    while len(best) < len(targets) and row not in tried and len(tried) <= _RESEEDS:
        tried.add(row)
        for q in _paths_through(engine, targets, row, anchor, max_step):
            best = max(best, q, key=merit)
            at_hand = near is not None and (np.abs(best[:1] - near) <= 1e-2 * arm.units).all()
            if len(best) == len(targets) and at_hand:
                return best
        row = len(best) if len(best) not in tried else len(targets) - 1
    return best
