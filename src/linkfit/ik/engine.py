"""One problem's compiled kernels, and the searches that run on them. All arrays here are rows."""

from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from linkfit.ik import steps
from linkfit.ik.plan import (
    BRANCHES,
    FIXED_STARTS,
    PLAN,
    SPREAD,
    UNLEARNED,
    UNLEARNED_SPREAD,
    Effort,
    schedule_for_all,
    schedule_for_one,
)
from linkfit.ik.problem import TURN, Arm, Problem
from linkfit.ik.proposer import Encoding, Proposer
from linkfit.ik.screen import HEADER, SWIVEL, VERDICT, screen
from linkfit.ik.status import Status
from linkfit.network import Network
from linkfit.network.backends.simd import batches, dense
from linkfit.network.backends.simd.jit import Kernel
from linkfit.robot.workspace import sampling_box


@cache
def _loops() -> ModuleType:
    """Numba takes half a second to import, which only a search should cost."""
    from linkfit.ik import search

    return search


BLOCK = 8192  # Targets a thread takes at a time for one answer each.


class Found(NamedTuple):
    """`q` is NaN where there is no answer. `errors` (rows, 2) is in metres and radians."""

    q: np.ndarray
    errors: np.ndarray
    codes: np.ndarray
    failures: int

    def updated(self, rows: np.ndarray, other: "Found") -> "Found":
        """With `other` written over some rows, in place."""
        self.q[rows], self.errors[rows], self.codes[rows] = other[:3]
        return self._replace(failures=int(np.count_nonzero(self.codes)))


@dataclass(frozen=True, eq=False)
class Engine:
    problem: Problem
    tolerance: tuple[float, float]
    threads: int | None = None
    encoding: Encoding | None = None
    proposer: Proposer | None = None
    effort: Effort | None = None  # For all branches, if not the usual.

    def __getstate__(self) -> dict[str, Any]:
        """Addresses mean nothing to another process."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _without_limits(self, joints: np.ndarray) -> "Engine":
        chain = self.problem.arm.chain
        lower, upper = np.where(joints, -np.inf, chain.lower), np.where(joints, np.inf, chain.upper)
        arm = Arm(replace(chain, lower=lower, upper=upper))
        return Engine(Problem(arm, self.problem.task), self.tolerance, self.threads)

    @cached_property
    def unlimited(self) -> "Engine":
        return self._without_limits(np.array(True))

    @cached_property
    def winding(self) -> "Engine":
        """The same, but a joint that can make a whole turn may make any number."""
        arm = self.problem.arm
        return self._without_limits(arm.free) if (arm.free & (arm.span < np.inf)).any() else self

    @cached_property
    def screen(self) -> Network:
        return screen(self.problem, self.encoding)

    @cached_property
    def rough(self) -> Network:
        return steps.rough_step(self.problem)

    @cached_property
    def polish(self) -> Network:
        return steps.polish_step(self.problem)

    @cached_property
    def twin(self) -> Network:
        return steps.twin_guess(self.problem)

    @cached_property
    def descent(self) -> Network:
        return steps.descent_step(self.problem)

    @cached_property
    def check(self) -> Network:
        return steps.check(self.problem)

    @cached_property
    def starts(self) -> np.ndarray:
        return self.problem.arm.spread_starts(FIXED_STARTS)

    def _held(self, thing: Kernel | np.ndarray) -> int:
        """The address of something that now lives as long as this engine, whichever thread asks."""
        self.__dict__.setdefault("_alive", []).append(thing)
        return thing.address if isinstance(thing, Kernel) else thing.ctypes.data

    @cached_property
    def _plan(self) -> np.ndarray:
        arm, plans = self.problem.arm, np.zeros(1, PLAN)
        plan = plans[0]
        plan["screen"], plan["polish"] = (
            self._held(self.screen.kernel()),
            self._held(self.polish.kernel()),
        )
        plan["rough"] = self._held(self.rough.kernel(bits=32))
        plan["joints"], plan["aim"] = arm.joints, steps.aim_width(self.problem)
        plan["features"] = self.screen.outputs["row"][0] - len(HEADER) - plan["aim"]
        plan["tolerance"] = self.tolerance
        for name, values in (
            ("period", TURN * arm.periodic),
            ("units", arm.units),
            ("home", arm.home),
        ):
            plan[name][: arm.joints] = values
        if self.encoding and self.proposer:
            plan["proposed"], plan["dense"] = self.encoding.joints, self._held(dense.kernel())
            plan["decode"] = self._held(self.encoding.decoder.kernel(bits=32))
            for k, net in enumerate((self.proposer.quick, self.proposer.thorough)):
                weights, widths = dense.pack(net.layers)
                plan["weights"][k], plan["layers"][k] = self._held(weights), len(net.layers)
                plan["widths"][k, : len(widths)] = widths
                plan["widest"] = max(plan["widest"], widths.max())
                plan["heads"][k] = net.widths[-1] // (1 + 2 * self.encoding.joints)
        return plans

    @property
    def schedule_for_one(self) -> np.ndarray:
        exact = self.problem.rank == self.problem.task.equations
        return schedule_for_one(bool(self.proposer), exact)

    @property
    def schedule_for_all(self) -> np.ndarray:
        if self.problem.redundant:
            usual = SPREAD if self.proposer else UNLEARNED_SPREAD
        else:
            usual = self.proposer.effort if self.proposer else UNLEARNED
        return schedule_for_all(self.effort or usual, self.problem.redundant)

    @cached_property
    def _for_one(self) -> tuple[np.ndarray, np.ndarray]:
        return self._plan, self.schedule_for_one

    @cached_property
    def _for_all(self) -> tuple[np.ndarray, np.ndarray]:
        plans = self._plan.copy()
        if not self.problem.redundant:
            plans["paired"] = self.problem.paired
            plans["twin"] = self._held(self.twin.kernel())
        return plans, self.schedule_for_all

    @cached_property
    def _no_near(self) -> np.ndarray:
        return np.empty((0, self.problem.arm.joints))

    def first(self, targets: np.ndarray) -> Found:
        """Some answer for each target, (rows, joints)."""
        q, errors, codes, _, failures = self._search(self._for_one, targets, self._no_near, 1)
        return Found(q[:, 0], errors, codes, failures)

    def every(
        self, targets: np.ndarray, near: np.ndarray | None = None
    ) -> tuple[Found, np.ndarray]:
        """All answers (rows, BRANCHES, joints), on the turns nearest `near`, and their count."""
        near = self._no_near if near is None else near
        q, errors, codes, counts, failures = self._search(self._for_all, targets, near, BRANCHES)
        return Found(q, errors, codes, failures), counts

    def _search(
        self, how: tuple[np.ndarray, np.ndarray], targets: np.ndarray, near: np.ndarray, wanted: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
        rows, starts = len(targets), self.starts
        q, errors = np.empty((rows, wanted, starts.shape[1])), np.empty((rows, 2))
        codes, counts = np.empty(rows, np.uint8), np.empty(rows, np.int64)
        arrays = (targets, near, q, errors, codes, counts)
        block = BLOCK if wanted == 1 else BLOCK // 8
        if rows <= block:
            return q, errors, codes, counts, _loops().search(*how, starts, *arrays)

        def work(start: int, stop: int) -> None:
            _loops().search(*how, starts, *(array[start:stop] for array in arrays))

        # Long blocks for a long batch, so that threads seldom meet in the allocator or in one page.
        batches.in_blocks(work, rows, min(max(block, rows // 16), 8 * block), self.threads)
        return q, errors, codes, counts, rows - int(np.count_nonzero(counts))

    def refine(
        self, targets: np.ndarray, starts: np.ndarray, near: np.ndarray, reach: float = np.inf
    ) -> Found:
        """Polish from `starts`, and accept the answers within `reach` of `near`."""
        rows, plan = len(targets), self._plan
        q, errors, codes = np.empty(starts.shape), np.empty((rows, 2)), np.empty(rows, np.uint8)
        if rows <= BLOCK:
            failures = _loops().refine(plan, targets, starts, near, reach, False, q, errors, codes)
            return Found(q, errors, codes, failures)

        def work(start: int, stop: int) -> None:
            s = slice(start, stop)
            _loops().refine(
                plan, targets[s], starts[s], near[s], reach, False, q[s], errors[s], codes[s]
            )

        batches.in_blocks(work, rows, BLOCK, self.threads)
        return Found(q, errors, codes, int(np.count_nonzero(codes)))

    def errors(self, q: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(..., 2) in metres and radians."""
        return self.check(q=q, target=targets, threads=self.threads)["errors"]

    def checked(self, q: np.ndarray, targets: np.ndarray) -> Found:
        """The rows of `q` that are within the limits and the tolerances."""
        chain, errors = self.problem.arm.chain, self.errors(q, targets)
        good = (errors <= self.tolerance).all(axis=1) & (
            (chain.lower <= q) & (q <= chain.upper)
        ).all(axis=1)
        good &= (
            self.screen(target=targets, tolerance=np.inf)["row"][:, VERDICT]
            != Status.BAD_INPUT.code
        )
        codes = np.where(good, Status.SOLVED.code, Status.NOT_FOUND.code).astype(np.uint8)
        return Found(
            np.where(good[:, None], q, np.nan), errors, codes, int(np.count_nonzero(codes))
        )

    def proposals(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The thorough net's heads (rows, heads, joints) and their scores, best first."""
        assert self.encoding and self.proposer
        seen = self.screen(target=targets, tolerance=np.inf, threads=self.threads)["row"]
        seen[seen[:, VERDICT] == Status.BAD_INPUT.code] = np.nan
        features = seen[:, len(HEADER) + steps.aim_width(self.problem) :]
        q, scores = self.encoding.decode(
            self.proposer.thorough(features, self.threads), seen[:, SWIVEL]
        )
        arm = self.problem.arm
        if q.shape[-1] < arm.joints:
            q = steps.roll_from_pose(self.problem)(q=q, target=targets[:, None])["q_all"]
        order = np.argsort(-scores, axis=1)
        q = np.take_along_axis(q, order[..., None], axis=1)
        middle = np.where(arm.free, arm.home, np.mean(sampling_box(arm.chain), axis=0))
        q += TURN * arm.periodic * np.rint((middle - q) / TURN)
        return q, np.take_along_axis(scores, order, axis=1)

    def follow(self, targets: np.ndarray, start: np.ndarray, reach: float) -> np.ndarray:
        """Answers for as many leading targets as can be met in steps of at most `reach`."""
        rows, before = len(targets), np.array([start])
        arrays = np.empty((rows, len(start))), np.empty((rows, 2)), np.empty(rows, np.uint8)
        left = _loops().refine(self._plan, targets, before, before, reach, True, *arrays)
        return arrays[0][: rows - left]
