"""A continuous joint path through a row of targets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linkfit.ik.drivers.batch import BatchDriver
from linkfit.ik.problem import TURN, Arm, IKProblem
from linkfit.ik.redundancy import rest_at
from linkfit.ik.schedule import NEAR
from linkfit.ik.steps import LIMIT_SLACK

_RESEEDS = 4  # Rows, after the first, from which to seek a way through. Each costs a whole pass.
_STANDING = 1e-9  # A step below the answers' own precision is a pause, and not the usual pace.
#: A leap is a step over this many times the usual one, unless it is small enough to be harmless.
_LEAP_FACTOR, HARMLESS_STEP = 10, 0.1
_CALMER, _GAINS = 4.0, 0.99  # Factors on the largest step: one to try, and one that counts.
_NUDGE = 0.1  # Of a step.
_ROUNDED_PAST = 0.01  # The most that a target's rounding moves a joint.
_EXACT = 1e-9  # Metres and radians.
_AT_NEAR = 1e-2  # A path that starts this close to `near` cannot be bettered by another branch.


@dataclass(frozen=True, eq=False)
class Followed:
    """The rows `q` of a path as far as it goes.

    If a contact ends it, `between` has the two names, and `blocked` is the row not reached.
    """

    q: np.ndarray
    between: tuple[str, str] | None = None
    blocked: np.ndarray | None = None


def steps_of(arm: Arm, q: np.ndarray) -> np.ndarray:
    return np.abs(np.diff(q, axis=0) / arm.units).max(axis=1)


def largest_step(arm: Arm, q: np.ndarray) -> float:
    """Several times as quick as the most of `steps_of`."""
    moves = np.diff(q, axis=0)
    moves /= arm.units
    return max(moves.max(initial=0.0), -moves.min(initial=0.0))


def least_leap(arm: Arm, q: np.ndarray) -> float:
    """The step that is out of all proportion to the path's usual one."""
    moving = (sizes := steps_of(arm, q))[sizes > _STANDING]
    return max(HARMLESS_STEP, _LEAP_FACTOR * float(np.median(moving)) if len(moving) else 0.0)


def leap(arm: Arm, q: np.ndarray) -> int | None:
    """The row of the largest step, if that is a leap."""
    if (most := largest_step(arm, q)) <= HARMLESS_STEP or most <= least_leap(arm, q):
        return None
    return int(steps_of(arm, q).argmax()) + 1


def _within_limits(
    driver: BatchDriver, targets: np.ndarray, q: np.ndarray, near: np.ndarray
) -> np.ndarray:
    """`_fit_turns`. Rows that rounding has put past a limit are met on it, if tolerances allow."""
    chain, turned = driver.arm.chain, _fit_turns(driver.arm, q, near, _ROUNDED_PAST)
    clipped = turned.clip(chain.lower, chain.upper)
    if len(past := np.unique((np.abs(turned - clipped) > LIMIT_SLACK).nonzero()[0])):
        clipped[past] = driver.unguarded.descents.settled_near(
            targets[past], clipped[past], NEAR / 10
        )
    if np.isnan(clipped).any():
        return _fit_turns(driver.arm, q, near, LIMIT_SLACK).clip(chain.lower, chain.upper)
    return clipped


def _fit_turns(arm: Arm, q: np.ndarray, near: np.ndarray, slack: float) -> np.ndarray:
    """The longest start of a path that whole turns bring within the limits, nearest to `near`."""
    lower, upper = arm.chain.lower - slack, arm.chain.upper + slack
    # The turns that keep each joint within its limits up to each row.
    fewest = np.ceil((lower - np.minimum.accumulate(q)) / TURN)
    most = np.floor((upper - np.maximum.accumulate(q)) / TURN)
    rows = np.count_nonzero((fewest <= most).all(axis=1))
    if not rows:
        return q[:0]
    turns = np.clip(np.rint((near - q[0]) / TURN), fewest[rows - 1], most[rows - 1])
    return q[:rows] + np.where(arm.free, TURN * turns, 0)


def _while_free(driver: BatchDriver, q: np.ndarray) -> Followed:
    contact = driver.guard.first_contact(q) if driver.guard and len(q) else None
    if contact is None:
        return Followed(q)
    row, between = contact
    return Followed(q[:row], between, q[row])


def answers_near(driver: BatchDriver, target: np.ndarray, near: np.ndarray) -> np.ndarray:
    """(count, joints): for one target (1, width), the nearest answer and then every branch.

    Each branch comes first with a free roll at `near`, and then with the roll it was found with.
    """
    found, count = driver.every(target, near[None])
    branches = found.q[0, : count[0]]
    answers = [driver.nearest(target, near[None]).q, branches]
    if driver.engine.problem.has_roll:
        rolled = branches.copy()
        rolled[:, -1] = near[-1]
        answers.insert(1, driver.polished(target.repeat(len(rolled), axis=0), rolled, NEAR))
    q = np.concatenate(answers)
    return q[np.isfinite(q[:, 0])]


def usual_anchor(problem: IKProblem) -> np.ndarray:
    """What stands for `near` where none is given."""
    arm = problem.arm
    return np.r_[arm.home[:-1], arm.middle[-1]] if problem.has_roll else arm.home


def followed_from(
    driver: BatchDriver,
    targets: np.ndarray,
    start: np.ndarray,
    step: float,
    rest: np.ndarray | None,
) -> np.ndarray:
    """`driver.follow`, on past the rows that rounding has left with only an inexact answer."""
    parts, done = [start[None]], 0
    while True:
        q = driver.follow(targets[done:], parts[-1][-1], step, rest)
        if len(q):
            parts.append(q.copy())  # A view would keep room for all the rows that were left.
        done += len(q)
        if done == len(targets):
            break
        settled = driver.descents.settled_near(targets[done : done + 1], parts[-1][-1:], step)
        # An exact answer that the polish missed lies across a singularity.
        if not driver.engine.errors(settled, targets[done]).sum() > _EXACT:
            break
        parts.append(settled)
        done += 1
    return np.concatenate(parts)[1:]


def _paths_through(
    driver: BatchDriver,
    targets: np.ndarray,
    row: int,
    near: np.ndarray,
    max_step: float,
    anchored: bool,
) -> Iterator[Followed]:
    """For each answer at `row` that leads back to the start, the path as far as it goes."""
    winding = driver.winding
    limits = np.array([winding.arm.chain.lower, winding.arm.chain.upper])
    backwards = np.ascontiguousarray(targets[:row][::-1])
    for seed in answers_near(driver, targets[row : row + 1], near):
        rest = rest_at(driver.arm, seed, limits) if anchored else None
        before = followed_from(winding, backwards, seed, max_step, rest)
        if len(before) == row:
            q = np.concatenate(
                [before[::-1], followed_from(winding, targets[row:], seed, max_step, rest)]
            )
            yield _while_free(driver, _within_limits(driver, targets, q, near))


def _calmed(
    driver: BatchDriver, targets: np.ndarray, whole: Followed, near: np.ndarray | None
) -> Followed:
    """With smaller steps, as long as either way to them leads through all `targets`."""
    start = whole.q[0] if near is None else near

    def in_small_steps(q: np.ndarray, most: float) -> np.ndarray:
        """Along a singularity exact answers magnify rounding, where these may do."""
        return followed_from(driver.winding, targets, start, most / _CALMER, None)

    for way in (lambda q, most: _spread(driver.winding, targets, q), in_small_steps):
        while (most := largest_step(driver.arm, whole.q)) > HARMLESS_STEP:
            if len(q := way(whole.q, most)) < len(targets):
                break
            calmer = _while_free(driver, _within_limits(driver, targets, q, start))
            if len(calmer.q) < len(targets) or largest_step(driver.arm, calmer.q) > _GAINS * most:
                break
            whole = calmer
    return whole


def _spread(driver: BatchDriver, targets: np.ndarray, q: np.ndarray) -> np.ndarray:
    """`q` with its largest step spread over the rows before it that allow that, or no rows.

    On a singularity, joints can move while the tool stays. Only where the path leaves it does it
    show where they must be.
    """
    row = int(steps_of(driver.arm, q).argmax()) + 1
    moves = np.diff(q[max(row - 2, 0) : row + 1], axis=0)
    excess = moves[-1] - moves[:-1].sum(axis=0)
    nudged = driver.polished(targets[:row], q[:row] + _NUDGE * excess, NEAR) - q[:row]
    stays = nudged @ excess > _NUDGE / 2 * (excess @ excess)
    first = int(np.flatnonzero(~stays).max(initial=-1)) + 1
    if row - first < 2:
        return q[:0]
    ramp = np.linspace(0, 1, row - first)[:, None] * excess
    spread = np.r_[
        q[:first], driver.polished(targets[first:row], q[first:row] + ramp, NEAR), q[row:]
    ]
    return spread if np.isfinite(spread).all() else q[:0]


def follow(
    driver: BatchDriver, targets: np.ndarray, near: np.ndarray | None, max_step: float
) -> Followed:
    """The path that goes farthest, and of those starts nearest to `near`.

    Branches are followed from the first row. Where they all break, the answers at the breaking row
    are followed both ways: that finds the way out of a singular start, and the posture that a
    redundant arm needs for the hardest part. Spare joints keep near where they start. They are let
    drift only if that follows the path further, or from `near` where nothing else does.
    """
    arm, problem = driver.arm, driver.engine.problem
    anchor = usual_anchor(problem) if near is None else near

    def at_hand(path: Followed) -> bool:
        return near is not None and bool((np.abs(path.q[:1] - near) <= _AT_NEAR * arm.units).all())

    def merit(path: Followed) -> tuple[int, bool, float]:
        q = path.q
        smooth = near is not None or leap(arm, q) is None
        return len(q), smooth, -float(np.linalg.norm((q[:1] - anchor) / arm.units))

    def best_path(anchored: bool) -> Followed:
        best = Followed(np.empty((0, arm.joints)))
        tried: set[int] = set()
        row = 0
        while len(best.q) < len(targets) and row not in tried and len(tried) <= _RESEEDS:
            tried.add(row)
            for path in _paths_through(driver, targets, row, anchor, max_step, anchored):
                best = max(best, path, key=merit)
                if len(best.q) == len(targets) and at_hand(best):
                    return best
            row = len(best.q) if len(best.q) not in tried else len(targets) - 1
        return best

    best = best_path(anchored=True)
    settled = len(best.q) == len(targets) and (near is None or at_hand(best))
    if not (problem.redundant or problem.has_roll):
        if near is not None and not settled:  # Rounding may take exact answers far past a limit.
            along = _while_free(driver, followed_from(driver, targets, near, max_step, None))
            best = max(best, along, key=merit)
        return _calmed(driver, targets, best, near) if 1 < len(best.q) == len(targets) else best
    if settled:
        return best
    loose = best_path(anchored=False)
    return max(best, loose, key=lambda path: (len(path.q), at_hand(path)))
