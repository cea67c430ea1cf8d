"""The slow descents, for targets that the search misses: inexact answers, and near misses."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linkfit.ik import schedule
from linkfit.ik.engine import Engine
from linkfit.ik.guard import Guard
from linkfit.ik.problem import Arm
from linkfit.ik.results import ROUNDING

_Arrays = tuple[np.ndarray, ...]
_AS_CLOSE = 1.0001  # Descents that stop at the same place differ by less than this factor.


class _Descent(NamedTuple):
    """It takes up to so many `steps`. If it `stays`, no joint takes another turn at a limit."""

    steps: int
    stays: bool


_ANYWHERE = _Descent(schedule.DESCENT_STEPS, stays=False)
_FROM_NEAR = [
    _Descent(steps, stays=True)
    for steps in (schedule.BRIEF_STEPS, schedule.HALFWAY_STEPS, schedule.DESCENT_STEPS)
]


@dataclass(frozen=True, eq=False)
class Descents:
    """Those of an `engine`. With a `guard`, what touches anything is no answer."""

    engine: Engine
    guard: Guard | None

    @property
    def arm(self) -> Arm:
        return self.engine.problem.arm

    def settled_near(self, targets: np.ndarray, near: np.ndarray, reach: float) -> np.ndarray:
        """The answer within `reach` that a descent from each `near` finds, or NaN.

        Rounding may put a target just past a limit or a stretched elbow. A polish then finds no
        answer on this branch, though one is within the tolerances.
        """
        starts = near.clip(self.arm.chain.lower, self.arm.chain.upper)[:, None]
        q, rule = np.full(near.shape, np.nan), self.engine.rule(reach)
        for how in _FROM_NEAR:
            if len(left := np.flatnonzero(np.isnan(q[:, 0]))):
                q[left] = self.settled(targets[left], starts[left], near[left], rule, how)
        return q

    def settled(
        self,
        targets: np.ndarray,
        starts: np.ndarray,
        near: np.ndarray,
        rule: np.ndarray,
        how: _Descent = _ANYWHERE,
    ) -> np.ndarray:
        """The nearest free answer that a descent from `starts` (..., starts, joints) finds."""
        q = self._descend(targets, starts, self.engine.retry_weight, how)
        checked = self._verify_each(q, targets, near[:, None], rule)
        weights = self.engine.balance(errors=checked["errors"], rule=rule)["weight"]
        if (close := weights > 0).any():
            goals = targets[close.nonzero()[0]]
            q[close] = self._descend(goals, q[close, None], weights[close, None], how)[:, 0]
            checked = self._verify_each(q, targets, near[:, None], rule)
        answers, distances = checked["answer"], checked["distance"]
        if self.guard:
            touching = distances < np.inf
            touching[touching] = self.guard.collides(answers[touching])
            answers[touching], distances[touching] = np.nan, np.inf
        return answers[np.arange(len(q)), distances.argmin(axis=1)]

    def misses_near(self, targets: np.ndarray, near: np.ndarray, reach: float) -> _Arrays:
        """(rows,): by how many radians the branch of `near` misses, if it does within `reach`.
        With it, (rows, joints): where.
        """
        starts = near.clip(self.arm.chain.lower, self.arm.chain.upper)[:, None]
        found, places = np.full(len(near), np.inf), near.copy()
        for how in _FROM_NEAR:
            q, misses = (x[:, 0] for x in self._approached(targets, starts, how))
            # Along a singularity a miss keeps shrinking, and other tolerances may slide further.
            allowed = np.where(found < ROUNDING, reach / 2, reach)[:, None] * self.arm.units
            better = (np.abs(q - near) <= allowed).all(axis=1) & (misses < found)
            found[better], places[better] = misses[better], q[better]
        metres, radians = self.engine.tolerance  # What is within these was not missed by rounding.
        return np.where(found > min(metres / self.arm.length, radians), found, np.inf), places

    def _approached(self, targets: np.ndarray, q: np.ndarray, how: _Descent = _ANYWHERE) -> _Arrays:
        """Where `q` (..., starts, joints) comes to rest, and both errors as one, in radians.

        A near miss that touches something is infinitely far, since no tolerance would help.
        """
        q = self._descend(targets, q, schedule.CLOSEST_WEIGHTS[0], how)
        errors = self._verify_each(q, targets, q, self.engine.rule())["errors"]
        misses = np.hypot(errors[..., 0] / self.arm.length, errors[..., 1])
        if self.guard and (close := misses < ROUNDING).any():
            misses[close] = np.where(self.guard.collides(q[close]), np.inf, misses[close])
        return q, misses

    def closest(self, targets: np.ndarray) -> _Arrays:
        """What is nearest in position and then orientation, its errors, the least distance, and
        the least miss of both together.
        """
        q, misses = self._approached(targets, self.engine.starts[: schedule.CLOSEST_STARTS])
        for weight in schedule.CLOSEST_WEIGHTS[1:]:
            q = self._descend(targets, q, weight)
        errors = self._verify_each(q, targets, q, self.engine.rule())["errors"]
        distance, angle = errors[..., 0], errors[..., 1]
        least = distance.min(axis=1)
        as_close = distance <= np.maximum(_AS_CLOSE * least, self.engine.tolerance[0])[:, None]
        best = np.arange(len(q)), np.where(as_close, angle, np.inf).argmin(axis=1)
        return q[best], errors[best], least, misses.min(axis=1)

    def _descend(
        self, targets: np.ndarray, q: np.ndarray, weight: ArrayLike, how: _Descent = _ANYWHERE
    ) -> np.ndarray:
        """Where `q` (..., starts, joints) comes to rest for each target."""
        return self.engine.descent.iterate(
            q=q,
            damping=schedule.DESCENT_DAMPING,
            target=targets[:, None],
            weight=weight,
            stays=float(how.stays),
            max_steps=how.steps,
            threads=self.engine.threads,
        )["next_q"]

    def _verify_each(
        self, q: np.ndarray, targets: np.ndarray, near: np.ndarray, rule: np.ndarray
    ) -> dict[str, Any]:
        """`q` is (rows, starts, joints)."""
        verify, threads = self.engine.verify, self.engine.threads
        return verify(q=q, target=targets[:, None], near=near, rule=rule, threads=threads)
