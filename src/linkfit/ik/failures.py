"""Targets that the search gave up on: one more try, and then what can be said of them."""

import numpy as np

from linkfit.ik.engine import Engine, Found
from linkfit.ik.status import Status
from linkfit.robot.workspace import sampling_box

_STARTS, _STEPS = 16, 200
_ROWS = 2048  # At a time, which bounds the memory.


def _descend(engine: Engine, targets: np.ndarray, q: np.ndarray, weight: float) -> np.ndarray:
    """Where `q` (..., starts, joints) comes to rest for each target."""
    return engine.descent.iterate(
        q=q,
        damping=1e-2,
        target=targets[:, None],
        weight=weight,
        max_steps=_STEPS,
        threads=engine.threads,
    )["next_q"]


def rescue(engine: Engine, targets: np.ndarray, near: np.ndarray | None) -> Found:
    """A slower search that also finds answers which are inexact, but within the tolerances."""
    arm, (metres, radians) = engine.problem.arm, engine.tolerance
    weight = float(np.clip(metres / arm.length / radians, 1e-2, 1e2))
    anchors = np.broadcast_to(arm.home if near is None else near, (len(targets), arm.joints))
    # What the search misses lies mostly in corners of the limits, so crowd the starts there.
    lower, upper = sampling_box(arm.chain)
    starts = np.clip(2 * engine.starts[: 3 * _STARTS] - (lower + upper) / 2, lower, upper)
    starts = np.where(arm.free, engine.starts[: 3 * _STARTS], starts)
    q = np.empty(anchors.shape)
    for first in range(0, len(targets), _ROWS):
        rows = slice(first, first + _ROWS)
        tried = _descend(engine, targets[rows], starts, weight)
        misses = np.max(engine.errors(tried, targets[rows, None]) / engine.tolerance, axis=-1)
        apart = np.linalg.norm(
            arm.nearest_turns(tried, anchors[rows, None]) - anchors[rows, None], axis=-1
        )
        best = np.where(misses <= 1, apart, np.inf).argmin(axis=1)
        q[rows] = tried[np.arange(len(tried)), best]
    return engine.checked(arm.nearest_turns(q, anchors), targets)


def closest(engine: Engine, targets: np.ndarray) -> np.ndarray:
    """The configuration within limits that is nearest in position, and then in orientation."""
    result = np.empty((len(targets), engine.problem.arm.joints))
    for first in range(0, len(targets), _ROWS):
        rows, q = targets[first : first + _ROWS], engine.starts[:_STARTS]
        for weight in (0.3, 0.02, 0.0):
            q = _descend(engine, rows, q, weight)
        distance, angle = np.moveaxis(engine.errors(q, rows[:, None]), -1, 0)
        as_near = np.maximum(distance.min(axis=1, keepdims=True) * 1.0001, engine.tolerance[0])
        best = np.where(distance <= as_near, angle, np.inf).argmin(axis=1)
        result[first : first + _ROWS] = q[np.arange(len(q)), best]
    return result


def explain(engine: Engine, targets: np.ndarray, codes: np.ndarray) -> Found:
    """The closest configurations, their errors, and the most that is known of each cause."""
    q = np.full((len(targets), engine.problem.arm.joints), np.nan)
    errors, codes = np.full((len(targets), 2), np.nan), codes.copy()
    sound = codes != Status.BAD_INPUT.code
    if sound.any():
        q[sound] = closest(engine, targets[sound])
        errors[sound] = engine.errors(q[sound], targets[sound])
    open_rows = np.flatnonzero(codes == Status.NOT_FOUND.code)
    placed = errors[open_rows, 0] <= engine.tolerance[0]
    codes[open_rows[placed]] = Status.ORIENTATION_NOT_REACHED.code
    if len(open_rows) and not engine.problem.arm.free.all():
        beyond = engine.unlimited.first(targets[open_rows])
        codes[open_rows[beyond.codes == Status.SOLVED.code]] = Status.OUTSIDE_LIMITS.code
    return Found(q, errors, codes, len(targets))
