"""What the solver returns. Whatever a caller may not need is worked out when first read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.ik.problem import IKProblem, Task
from linkfit.ik.status import Status
from linkfit.network.arrays import Shape

# Shared strings take a tenth of the memory of fixed-width ones.
_NAMES = np.array([status.value for status in Status], object)
_SOLVED = Status.SOLVED.code
ROUNDING = 0.01  # Radians. Three decimals of a small arm's poses make it miss by less.


@dataclass(slots=True)
class Answers:
    """What a driver gives, a row for each target. `q` is NaN where there is no answer.

    `errors` (rows, 2) is in metres and radians, and `codes` are those of `Status`. Only an
    explanation has `between`, and `misses` (rows,): the least of both errors together, in radians.
    `unpolished` has any rows for which a polish from `near` gave no answer.
    """

    q: np.ndarray
    errors: np.ndarray
    codes: np.ndarray
    failures: int
    between: np.ndarray | None = None
    misses: np.ndarray | None = None
    unpolished: np.ndarray | None = None

    @property
    def solved(self) -> np.ndarray:
        return self.codes == _SOLVED

    def update(self, rows: np.ndarray, other: "Answers") -> None:
        """Write `other` over some rows."""
        self.q[rows], self.errors[rows], self.codes[rows] = other.q, other.errors, other.codes
        self.failures = int(np.count_nonzero(self.codes))
        if other.between is not None:
            if self.between is None:
                self.between = no_pairs(len(self.codes))
            self.between[rows] = other.between
        if other.misses is not None:
            if self.misses is None:
                self.misses = np.full(len(self.codes), np.inf)
            self.misses[rows] = other.misses


def no_pairs(rows: int) -> np.ndarray:
    """(rows, 2): room for the names of two things that touch."""
    return np.full((rows, 2), None, object)


def _rounded_up(value: float) -> float:
    """To one digit."""
    digit = 10.0 ** np.floor(np.log10(value))
    return float((np.floor(value / digit) + 1) * digit)


def miss_in_words(problem: IKProblem, misses: np.ndarray) -> tuple[str, str]:
    """The most of these `misses` in radians, and the tolerances that would allow it."""
    most = max(misses.max(), 1e-12)
    metres = most * problem.arm.length
    within, given = f"{1e3 * metres:.2g} mm", f"`position_tolerance={_rounded_up(metres):g}`"
    if problem.task is not Task.POSITION:
        within += f" and {np.degrees(most):.2g}°"
        given += f" `rotation_tolerance={_rounded_up(most):g}`"
    return within, given


def near_miss(problem: IKProblem, misses: np.ndarray) -> str:
    """In words, that targets were missed by so many radians, and the tolerances that would do."""
    (within, given), count = miss_in_words(problem, misses), len(misses)
    where = "just past the arm's reach, a limit or a singularity"
    if problem.rank < problem.task.equations:
        where = f"just off what {problem.arm.joints} joints can meet"
    subject = "A target lies" if count == 1 else f"{count:,} targets lie"
    return (
        f"{subject} {where}, by at most {within}. If rounding did that, write more digits. "
        f"If it is close enough, give {given}."
    )


class Solution:
    """One answer for each target. Leading axes are the targets'.

    - `q` (..., joints): the answer, NaN where not solved.
    - `solved`, and `status`, a value of `Status`.
    - `closest` (..., joints): the answer, or else the configuration within limits that came
      nearest in position and then in orientation. It is NaN for bad input.
    - `between` (..., 2): for `in_collision`, the two things that touch at `closest`. Else None.
    - `position_error` (m) and `rotation_error` (rad): those of `closest`.
    - `singularity`: the smallest singular value of the target's Jacobian at `q`, with lengths in
      units of half the reach. Zero is singular, and below about 0.02 joints must move fast.
    - `limit_margin`: how far the nearest joint is from its limit, in radians or metres.
    """

    def __init__(
        self,
        problem: IKProblem,
        batch: Shape,
        found: Answers,
        explain: Callable[[], Answers] | None,
        threads: int | None,
    ) -> None:
        """`explain` gives the rows that are not solved. Nobody else may hold `found`'s arrays."""
        # Not a copy, which would slow a batch by up to a fifth.
        self.q: np.ndarray = found.q.reshape(batch + found.q.shape[1:])
        self._problem, self._batch, self._found, self._explain = problem, batch, found, explain
        self._threads = threads

    def __repr__(self) -> str:
        solved = f"{np.count_nonzero(self.solved)} of {np.size(self.solved)} solved"
        return f"{type(self).__name__}({solved}, q of shape {self.q.shape})"

    def __bool__(self) -> bool:
        """Whether all are solved, so that `if ik.solve(pose):` means what it seems to."""
        return bool(self.solved.all())

    @cached_property
    def solved(self) -> np.ndarray:
        return self._found.solved.reshape(self._batch)[()]

    @cached_property
    def _unsolved(self) -> Answers | None:
        return self._explain() if self._explain else None

    def _with_unsolved(self, field: str, values: np.ndarray) -> np.ndarray:
        """A copy of `values`, with that field of the explanation in the rows that failed."""
        values = values.copy()
        if self._unsolved:
            values[self._found.codes != _SOLVED] = getattr(self._unsolved, field)
        return values.reshape(self._batch + values.shape[1:])

    @cached_property
    def status(self) -> np.ndarray:
        return _NAMES[self._with_unsolved("codes", self._found.codes)]

    def why(self, index: int | tuple[int, ...] = ()) -> str:
        """One target's status, any pair that touches, and the remedy."""
        name = np.asarray(self.status)[index]
        if not isinstance(name, str):
            raise LinkfitError(
                f"why takes the index of one of the targets, of shape {self._batch}."
            )
        status = Status(name)
        if status is Status.IN_COLLISION:
            return f"{status}: {' touches '.join(self.between[index])}. {status.remedy}"
        if self._is_rounded[index]:
            return f"{status}. {self.why_rounded()}"
        return f"{status}. {status.remedy}"

    @cached_property
    def _misses(self) -> np.ndarray:
        """Radians, with lengths as the solver weighs them."""
        unknown = np.full(len(self._found.codes), np.inf)
        if self._unsolved and self._unsolved.misses is not None:
            return self._with_unsolved("misses", unknown)
        return unknown.reshape(self._batch)

    @cached_property
    def _is_rounded(self) -> np.ndarray:
        return self._misses < ROUNDING

    def why_rounded(self) -> str | None:
        """If targets were missed by as little as rounding does: that, and tolerances that do."""
        if not self._is_rounded.any():
            return None
        return near_miss(self._problem, np.asarray(self._misses)[self._is_rounded])

    @cached_property
    def between(self) -> np.ndarray:
        none = no_pairs(len(self._found.codes))
        if self._unsolved and self._unsolved.between is not None:
            return self._with_unsolved("between", none)
        return none.reshape(*self._batch, 2)

    @cached_property
    def closest(self) -> np.ndarray:
        q = self._found.q
        return self._with_unsolved("q", q if q.ndim == 2 else q[:, 0])

    @property
    def position_error(self) -> np.ndarray:
        return self._errors[..., 0][()]

    @property
    def rotation_error(self) -> np.ndarray:
        return self._errors[..., 1][()]

    @cached_property
    def _errors(self) -> np.ndarray:
        return self._with_unsolved("errors", self._found.errors)

    @cached_property
    def _margins(self) -> dict[str, np.ndarray]:
        return self._problem.margins(q=self.q, threads=self._threads)

    @property
    def singularity(self) -> np.ndarray:
        return self._margins["singularity"][()]

    @property
    def limit_margin(self) -> np.ndarray:
        return self._margins["limit_margin"][()]


class Solved(Solution):
    """One target that has an answer. It is made in a tenth of the time."""

    solved: Any = np.True_
    _batch, _explain, _threads, _kind = (), None, 1, "Solution"

    def __init__(self, problem: IKProblem, found: tuple[np.ndarray, np.ndarray]) -> None:
        self._problem, (self.q, self._errors) = problem, found

    def __repr__(self) -> str:
        return f"{self._kind}(1 of 1 solved, q of shape {self.q.shape})"

    @cached_property
    def _found(self) -> Answers:  # type: ignore[override]
        return Answers(self.q[None], self._errors[None], np.array([_SOLVED], np.uint8), 0)


class Branches(Solution):
    """All answers for each target: `q` is (..., K, joints), NaN past each target's `count`.

    `singularity` and `limit_margin` are (..., K). `closest` and the errors are the first answer's.
    """

    count: np.ndarray


class SolvedBranches(Solved, Branches):
    """One target that has answers. Their count comes as the bits of a double."""

    _kind = "Branches"

    def __init__(self, problem: IKProblem, found: tuple[np.ndarray, ...]) -> None:
        self._problem, (self.q, self._errors, self._count) = problem, found

    @cached_property
    def count(self) -> Any:  # type: ignore[override]
        return self._count.view(np.int64)[0]


class JointPath(Solution):
    """One answer for each row of a path. From the first row that breaks, none is solved.

    `first_break` is that row or None, and `largest_step` the largest move of a joint between rows.
    For a batch of paths both are arrays. If a contact ends the path, at that row or on the way to
    it, the row is `in_collision`.
    """

    first_break: int | np.ndarray | None
    largest_step: float | np.ndarray


@dataclass(frozen=True, eq=False)
class Proposals:
    """The net's raw output, best score first: `q` is (..., heads, joints), the rest (..., heads).

    `score` is the net's belief that a head is a branch, summing to one. The errors (m, rad) are
    what forward kinematics makes of `q`, and are the confidence to trust. Limits are not applied.
    """

    q: np.ndarray
    score: np.ndarray
    position_error: np.ndarray
    rotation_error: np.ndarray
