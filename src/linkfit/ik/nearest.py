"""The answer nearest to a given configuration."""

import numpy as np

from linkfit.ik.engine import Engine, Found
from linkfit.ik.plan import NEAR
from linkfit.ik.status import Status

_ROWS = 8192  # At a time, which bounds the memory.
_PULLS = 12


def solve_near(engine: Engine, targets: np.ndarray, near: np.ndarray) -> Found:
    """Polish from `near`. Where that ends too far from it, take the nearest of all branches."""
    found = engine.refine(targets, near, near, NEAR)
    if not found.failures:
        return found
    left = np.flatnonzero(found.codes == Status.NOT_FOUND.code)
    for first in range(0, len(left), _ROWS):
        rows = left[first : first + _ROWS]
        q = _nearest_branch(engine, targets[rows], near[rows])
        found = found.updated(rows, engine.checked(q, targets[rows]))
    return found


def _nearest_branch(engine: Engine, targets: np.ndarray, near: np.ndarray) -> np.ndarray:
    arm = engine.problem.arm

    def distance(q: np.ndarray) -> np.ndarray:
        """(rows, K) for `q` (rows, K, joints)."""
        squares = (((q - near[:, None]) / arm.units) ** 2).sum(axis=-1)
        return np.nan_to_num(squares, nan=np.inf)

    direct = engine.refine(targets, near, near).q
    q = np.concatenate([engine.every(targets, near)[0].q, direct[:, None]], axis=1)
    if engine.problem.redundant:
        # Each branch is a whole family. Slide the nearest few along theirs, toward `near`.
        q = np.take_along_axis(q, distance(q).argsort(axis=1)[:, :4, None], axis=1)
        goals, anchors = targets.repeat(4, axis=0), near.repeat(4, axis=0)
        pull = np.full((*q.shape[:2], 1), 0.5)
        for _ in range(_PULLS):
            starts = (q + pull * (near[:, None] - q)).reshape(anchors.shape)
            slid = engine.refine(goals, starts, anchors).q.reshape(q.shape)
            better = (distance(slid) < distance(q))[..., None]
            q, pull = np.where(better, slid, q), np.where(better, pull, pull / 2)
    return q[np.arange(len(q)), distance(q).argmin(axis=1)]
