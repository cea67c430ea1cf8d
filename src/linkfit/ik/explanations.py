"""Why an answer lies far from `near`, or a path breaks."""

from functools import cache
from itertools import pairwise

import numpy as np

from linkfit.errors import warn
from linkfit.ik import path
from linkfit.ik.drivers.batch import BatchDriver
from linkfit.ik.results import Answers, miss_in_words, near_miss
from linkfit.ik.schedule import NEAR
from linkfit.ik.status import Status

_A_HAIR = 4e-3  # Radians. A pendant's digits miss by less, and few targets do so by chance.
_NEARER = 0.4  # Of the answer's step. A miss further on is only a descent that has not ended.
_IF_ROUNDED = "If the poses are rounded, first set the tolerances to their last digit."
_ROOM = 4.0  # A descent slides along a singularity, so even steps miss by up to this factor more.
#: A step stands out if it differs from one beside it by this share, or is so many times the usual.
_SUDDEN, _UNUSUAL = 0.3, 4.0
_MAGNIFIED = 2.5  # A joint's step over the target's, in radians. Few ordinary postures exceed it.
_LEAPS_TRIED = 64  # One is enough for a warning.


def warn_of_rounded_leaps(
    driver: BatchDriver, targets: np.ndarray, near: np.ndarray, q: np.ndarray
) -> None:
    """Of answers `q` that are far from `near` only because its own branch misses by a hair."""
    steps = np.abs(q - near)
    far = np.flatnonzero((steps > NEAR * driver.arm.units).any(axis=1))[:_LEAPS_TRIED]
    if not len(far):
        return
    misses, places = driver.descents.misses_near(targets[far], near[far], NEAR)
    own, whole = ((x / driver.arm.units).max(axis=1) for x in (abs(places - near[far]), steps[far]))
    if (rounded := (misses < _A_HAIR) & (own < _NEARER * whole)).any():
        warn(
            f"An answer moves a joint by {steps[far[rounded]].max():.3g}, since the branch of "
            f"`near=` just misses. {near_miss(driver.engine.problem, misses[rounded])} To have "
            "such answers refused, give `max_step=`."
        )


def warn_of_leaps_along(
    driver: BatchDriver,
    targets: np.ndarray,
    near: np.ndarray | None,
    q: np.ndarray,
    max_step: float,
) -> None:
    """If a path `q` through the first `targets` does not start at `near`, or has a leap."""
    arm = driver.arm

    @cache
    def rounding() -> str:
        for step in sorted({min(path.least_leap(arm, q) / 2, max_step), max_step}):
            if len(misses := _misses_along(driver, targets, start, step)):
                return _if_close_enough(driver, misses)
        return ""

    start = q[0] if near is None else near
    away = np.abs(q[0] - start) / arm.units
    if (most := max(away.max(), path.largest_step(arm, q))) <= path.HARMLESS_STEP:
        return
    if is_far := away.max() > NEAR:
        joint, missed = away.argmax(), rounding()
        warn(
            "The branch that follows the path best starts far from `near=`: "
            f"{arm.chain.joint_names[joint]} goes from {start[joint]:.3g} to {q[0, joint]:.3g}. "
            "Plan a move to the first row before following the path. "
            + (f"Steps from `near=` itself just miss. {missed}" if missed else _IF_ROUNDED)
        )
    if (row := path.leap(arm, q)) is not None:
        missed = rounding()
        cause = f"The path has a gap there, or passes close to a singularity. {_IF_ROUNDED}"
        warn(
            f"A joint moves {np.abs(q[row] - q[row - 1]).max():.3g} into row {row + 1} "
            "(counting from 1), over ten times the path's usual step. "
            + (f"Even steps just miss. {missed}" if missed else cause)
        )
    elif not is_far:
        # Along a singularity every row may swing, so that none stands out.
        misses = _misses_along(driver, targets, start, most / _ROOM)
        if len(misses):
            warn(
                f"A joint moves up to {most:.3g} a row, since far smaller steps just miss. "
                + _if_close_enough(driver, misses)
            )
        elif (row := _jolt(driver, targets, q)) is not None:
            warn(
                f"A joint moves {np.abs(q[row] - q[row - 1]).max():.3g} into row "
                f"{row + 1} (counting from 1), far more than the target does. The path passes "
                f"close to a singularity there. {_IF_ROUNDED}"
            )


def _if_close_enough(driver: BatchDriver, misses: np.ndarray) -> str:
    """The path has met these targets in another way, so they may be exact, and within reach."""
    within, given = miss_in_words(driver.engine.problem, misses)
    return (
        f"That is by at most {within}, near a singularity or a limit. If it is close enough, as "
        f"for poses that are rounded as much, give {given}."
    )


def _jolt(driver: BatchDriver, targets: np.ndarray, q: np.ndarray) -> int | None:
    """The row of the largest step that is unlike the others, and far larger than the target's."""
    if len(q) < 3:
        return None
    arm, moves = driver.arm, np.diff(q, axis=0)
    steps, changes = path.steps_of(arm, q), np.r_[0, path.steps_of(arm, moves), 0]
    is_sudden = np.maximum(changes[:-1], changes[1:]) > _SUDDEN * steps
    stands_out = is_sudden | (steps > _UNUSUAL * np.median(steps))
    if not len(rows := np.flatnonzero((steps > path.HARMLESS_STEP) & stands_out)):
        return None
    metres, radians = driver.engine.errors(q[:-1], targets[1 : len(q)]).T
    gains = steps / (np.hypot(metres / (2 * arm.length), radians) + 1e-12)
    usual = np.median(gains[steps > steps.max() / 100])
    rows = rows[gains[rows] > min(_MAGNIFIED, _UNUSUAL * usual)]
    return int(rows[steps[rows].argmax()]) + 1 if len(rows) else None


def _misses_along(
    driver: BatchDriver, targets: np.ndarray, q: np.ndarray, max_step: float
) -> np.ndarray:
    """Bounds, in radians, on what a path from `q` misses by a hair. None if it misses by more."""
    misses, done = list[float](), 0
    for _ in range(_LEAPS_TRIED):
        if len(followed := path.followed_from(driver, targets[done:], q, max_step, None)):
            q, done = followed[-1], done + len(followed)
        if done == len(targets):
            break
        target, done = targets[done : done + 1], done + 1
        (miss,), places = driver.descents.misses_near(target, q[None], max_step)
        if miss < _A_HAIR:
            misses.append(miss)
        elif not driver.verified(places, target, places).solved[0]:
            return np.empty(0)
        q = places[0]
    return np.minimum(_ROOM * np.array(misses), 2 * _A_HAIR)


def explain_steps(
    driver: BatchDriver, targets: np.ndarray, near: np.ndarray, max_step: float, why: Answers
) -> Answers:
    """A row that is too far has its answer as the closest, and may be a near miss on the branch of
    `near`. The others still need a cause.
    """
    far = why.codes == Status.TOO_FAR.code
    why.misses = np.full(len(far), np.inf)
    why.misses[far] = driver.descents.misses_near(targets[far], near[far], max_step)[0]
    rows = np.flatnonzero(~far)
    why.update(rows, driver.explained(targets[rows], why.codes[rows]))
    return why


def explain_break(
    driver: BatchDriver,
    targets: np.ndarray,
    ended: list[path.Followed | None],
    before: np.ndarray,
    max_step: float,
) -> Answers:
    """Rows from a break on: why each has no answer by itself, or else that the path broke.

    `ended` has, for a row that a contact keeps the path from, that path. From the answer `before`
    it, the row that breaks may be a near miss.
    """
    found = driver.solve(targets)
    unsolved = np.flatnonzero(~found.solved)
    found.codes[found.solved] = Status.PATH_BREAK.code
    found.update(unsolved, driver.explained(targets[unsolved], found.codes[unsolved]))
    starts = np.flatnonzero(np.isfinite(before[:, 0]))
    breaks = starts[found.codes[starts] == Status.PATH_BREAK.code]
    if found.misses is None:
        found.misses = np.full(len(targets), np.inf)
    misses = driver.descents.misses_near(targets[breaks], before[breaks], max_step)[0]
    found.misses[breaks] = np.where(misses < _A_HAIR, misses, np.inf)
    for first, last in pairwise([*starts, len(targets)]):  # Later rows may miss by more.
        if len(later := _misses_along(driver, targets[first:last], before[first], max_step)):
            found.misses[first] = later.max()
    for row, followed in enumerate(ended):
        if followed and followed.blocked is not None:
            q = followed.blocked[None]
            contact = driver.verified(q, targets[row : row + 1], q)
            contact.codes[:] = Status.IN_COLLISION.code
            contact.between = np.array([followed.between], object)
            found.update(np.array([row]), contact)
    return found
