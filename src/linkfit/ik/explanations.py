"""Why an answer lies far from `near`, or a path breaks."""

import numpy as np

from linkfit.errors import warn
from linkfit.ik import path
from linkfit.ik.drivers.batch import BatchDriver
from linkfit.ik.results import Answers, near_miss
from linkfit.ik.schedule import NEAR
from linkfit.ik.status import Status

_A_HAIR = 2.5e-3  # Radians. A pendant's digits miss by less, and few targets do so by chance.
_LEAPS_TRIED = 64  # One is enough for a warning.


def warn_of_rounded_leaps(
    driver: BatchDriver, targets: np.ndarray, near: np.ndarray, q: np.ndarray
) -> None:
    """Of answers `q` that are far from `near` only because its own branch misses by a hair."""
    steps = np.abs(q - near)
    far = np.flatnonzero((steps > NEAR * driver.arm.units).any(axis=1))[:_LEAPS_TRIED]
    if not len(far):
        return
    misses = driver.descents.misses_near(targets[far], near[far], NEAR)
    if (rounded := misses < _A_HAIR).any():
        warn(
            f"An answer moves a joint by {steps[far[rounded]].max():.3g}, since the branch of "
            f"`near=` just misses. {near_miss(driver.engine.problem, misses[rounded])} To have "
            "such answers refused, give `max_step=`."
        )


def explain_steps(
    driver: BatchDriver, targets: np.ndarray, near: np.ndarray, max_step: float, why: Answers
) -> Answers:
    """A row that is too far has its answer as the closest, and may be a near miss on the branch of
    `near`. The others still need a cause.
    """
    far = why.codes == Status.TOO_FAR.code
    why.misses = np.full(len(far), np.inf)
    why.misses[far] = driver.descents.misses_near(targets[far], near[far], max_step)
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
    breaks = np.flatnonzero(np.isfinite(before[:, 0]) & (found.codes == Status.PATH_BREAK.code))
    if found.misses is None:
        found.misses = np.full(len(targets), np.inf)
    misses = driver.descents.misses_near(targets[breaks], before[breaks], max_step)
    found.misses[breaks] = np.where(misses < _A_HAIR, misses, np.inf)
    for row, followed in enumerate(ended):
        if followed and followed.blocked is not None:
            q = followed.blocked[None]
            contact = driver.verified(q, targets[row : row + 1], q)
            contact.codes[:] = Status.IN_COLLISION.code
            contact.between = np.array([followed.between], object)
            found.update(np.array([row]), contact)
    return found
