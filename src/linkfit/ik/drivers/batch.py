"""The driver for batches on the CPU. All arrays here are rows, one for each target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from linkfit.ik import decisions, schedule, steps
from linkfit.ik.drivers.descents import Descents
from linkfit.ik.drivers.tables import Tables
from linkfit.ik.engine import Engine
from linkfit.ik.guard import Guard
from linkfit.ik.problem import Task
from linkfit.ik.results import Answers, no_pairs
from linkfit.ik.status import Status
from linkfit.network import Network
from linkfit.network.backends.simd import batches

_Arrays = tuple[np.ndarray, ...]

_BLOCK = 8192  # Targets that a thread takes at a time for one answer each.
_ROWS = 2048  # Targets at a time where each has many candidates, which bounds the memory.
_LONG_BATCH = 2048  # Enough answers to repay sorting them, so that like ones are tested together.
_CODE, _COUNT = np.dtype(np.uint8), np.dtype(np.int64)
_NOT_FOUND, _NOT_AS_TURNED = Status.NOT_FOUND.code, Status.ORIENTATION_NOT_REACHED.code
_NO_GUARD = np.zeros(2, np.int64)


def _parts(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[first : first + _ROWS] for first in range(0, len(rows), _ROWS))


class BatchDriver:
    """Runs an engine on the vector back end. The C templates have the same steps by name.

    With a `guard`, a configuration that touches anything is no answer, and the search goes on.
    """

    def __init__(self, engine: Engine, guard: Guard | None = None) -> None:
        self.engine, self.guard, self.arm = engine, guard, engine.problem.arm
        self._near_rule, self._any_rule = engine.rule(schedule.NEAR), engine.rule()
        self.descents = Descents(engine, guard)
        self._no_near = np.empty((0, self.arm.joints))

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing to another process."""
        return type(self), (self.engine, self.guard)

    def guarded(self, guard: Guard) -> "BatchDriver":
        """This driver with a guard. The two share all that takes time to make."""
        driver = type(self)(self.engine, guard)
        driver.unguarded = self
        return driver

    def solve(self, targets: np.ndarray, near: np.ndarray | None = None) -> Answers:
        """One answer for each target: the nearest to `near` (rows, joints), if that is given."""
        found = self.first(targets) if near is None else self.nearest(targets, near)
        if found.failures:
            self.retry(found, targets, near)
        return found

    def solve_all(self, targets: np.ndarray) -> tuple[Answers, np.ndarray]:
        """As `every`, but a target that it misses may get one answer from a retry."""
        found, counts = self.every(targets)
        if found.failures:
            first = replace(found, q=found.q[:, 0])
            self.retry(first, targets, None)
            counts[(counts == 0) & first.solved] = 1
            found.failures = first.failures
        return found, counts

    @cached_property
    def first_of_one(self) -> Callable[[np.ndarray], Any]:
        """The short way from one target to `q` and its errors, which are NaN if it takes more."""
        plan, stages, starts = self._single.for_one
        cheap = stages[: np.count_nonzero(np.cumsum(stages["starts"]) <= schedule.MAX_STARTS)]
        target, q, errors = self._room_for_one()
        out = q[None, None], errors[None], np.empty(1, _CODE), np.empty(1, _COUNT)
        rest = target.reshape(1, -1), self._no_near, out
        return self._direct(
            self._loop("search"), (plan, cheap, starts), rest, [target], [q, errors]
        )

    @cached_property
    def every_of_one(self) -> Callable[[np.ndarray], Any]:
        """The same for all answers, and then their count as the bits of a double."""
        target, one, errors = self._room_for_one()
        q, count = np.empty((schedule.BRANCHES, len(one))), np.empty(1, _COUNT)
        out = q[None], errors[None], np.empty(1, _CODE), count
        rest = target.reshape(1, -1), self._no_near, out
        how = self._tables.for_all
        return self._direct(self._loop("search"), how, rest, [target], [q, errors, count])

    @cached_property
    def near_one(self) -> Callable[[np.ndarray, Any], Any]:
        """As `first_of_one`, by a polish from `near`."""
        (target, q, errors), near = self._room_for_one(), np.empty(self.arm.joints)
        out = q[None], errors[None], np.empty(1, _CODE)
        how = self._single.plan, self._near_rule
        rest = target.reshape(1, -1), near[None], near[None], out
        return self._direct(self._loop("refine"), how, rest, [target, near], [q, errors])

    def _room_for_one(self) -> _Arrays:
        task = self.engine.problem.task
        target = np.empty((4, 4) if task is Task.POSE else task.width)
        return target, np.empty(self.arm.joints), np.empty(2)

    def _loop(self, name: str) -> Any:
        from linkfit.ik.drivers import loops  # Numba takes half a second to import.

        return getattr(loops, name)

    def _direct(
        self, loop: Any, how: _Arrays, rest: tuple[Any, ...], *ports: Sequence[np.ndarray]
    ) -> Callable[..., Any]:
        from linkfit.network.backends.simd.held import direct_loop

        contact = self.guard.new_kernel() if self.guard else None
        work = self._single.new_work(how[0], 1)
        arguments = (*how, work, contact.ports if contact else _NO_GUARD, *rest)
        return direct_loop(loop, arguments, ports[0], ports[1], owner=(self, contact))

    def first(self, targets: np.ndarray) -> Answers:
        """The first answer that the stages find for each target."""
        if len(targets) >= _LONG_BATCH and self.guard and self.guard.gains_by_covers:
            return self._first_by_covers(self.guard, targets)
        return self._one(self._tables.for_one, targets, self._no_near)

    def _first_by_covers(self, guard: Guard, targets: np.ndarray) -> Answers:
        """Try the early starts one at a time, and test each one's answers together, by the covers.

        The targets that are left get the whole search and the exact test, so that none is lost.
        """
        plan, stages, starts = self._tables.for_one
        early = schedule.early_starts(self.engine.for_one.stages)
        first, *others = ((plan, np.array([stage], stages.dtype), starts) for stage in early)
        found = self.unguarded._one(first, targets, self._no_near)
        rows = np.flatnonzero(guard.covers_touch(found.q))
        for how in others:
            again = self.unguarded._one(how, targets[rows], self._no_near)
            found.update(rows, again)
            rows = rows[guard.covers_touch(again.q)]
        found.update(rows, self._one(self._tables.for_one, targets[rows], self._no_near))
        return found

    def every(
        self, targets: np.ndarray, near: np.ndarray | None = None
    ) -> tuple[Answers, np.ndarray]:
        """All answers (rows, BRANCHES, joints), on the turns nearest `near`, and their count."""
        near = self._no_near if near is None else near
        out, failures = self._search(self._tables.for_all, targets, near, schedule.BRANCHES)
        q, errors, codes, counts = out
        return Answers(q, errors, codes, failures), counts

    def nearest(self, targets: np.ndarray, near: np.ndarray) -> Answers:
        """Polish from `near`. Where that ends too far from it, take the nearest of all branches."""
        found = self._refine(targets, near, near, self._near_rule)
        if found.failures:
            found.unpolished = np.flatnonzero(found.codes == _NOT_FOUND)
            for rows in _parts(found.unpolished):
                found.update(rows, self._nearest_branch(targets[rows], near[rows]))
        return found

    def _nearest_branch(self, targets: np.ndarray, near: np.ndarray) -> Answers:
        n, (count, slides) = self.arm.joints, self.engine.sliding
        direct = self._refine(targets, near, near, self._any_rule).q
        q = np.concatenate([self.every(targets, near)[0].q, direct[:, None]], axis=1)
        anchors = near.repeat(q.shape[1], axis=0)
        (sliders,) = self._run(self.engine.slider, q.reshape(-1, n), anchors)
        sliders = _least(sliders, sliders[:, n + decisions.DISTANCE], len(targets), count)
        if slides:
            goals, anchors = targets.repeat(count, axis=0), near.repeat(count, axis=0)
            for _ in range(slides):
                starts = sliders[:, n + decisions.START :].copy()
                slid = self._refine(goals, starts, anchors, self._any_rule).q
                (sliders,) = self._run(self.engine.slide, sliders, slid, anchors)
            sliders = _least(sliders, sliders[:, n + decisions.DISTANCE], len(targets), 1)
        q = sliders[:, :n].copy()
        far = np.flatnonzero(~(np.abs(q - near) <= schedule.NEAR * self.arm.units).all(axis=1))
        if len(far):
            settled = self.descents.settled_near(targets[far], near[far], schedule.NEAR)
            q[far] = np.where(np.isnan(settled), q[far], settled)
        return self.verified(q, targets, near)

    def follow(
        self, targets: np.ndarray, start: np.ndarray, reach: float, rest: np.ndarray | None
    ) -> np.ndarray:
        """Answers for as many leading targets as can be met in steps of at most `reach`.

        Spare joints are drawn toward `rest`, from `redundancy.rest_at`, and a roll is held. With
        None, each step is the least. It tests no contact, which is a matter of the whole motion.
        """
        engine, q = self.engine, np.empty((len(targets) + 1, len(start)))
        q[0] = start
        if rest is None:
            how = engine.rule(reach, schedule.Roll.ANYWHERE), 0, np.empty(0)
        else:
            how = (
                engine.rule(reach),
                engine.pull.kernel(lanes=1).address if engine.pull else 0,
                rest,
            )
        plan = self._single.plan
        return q[1 : 1 + self._loop("follow")(plan, *how, self._single.work(plan), targets, q)]

    def polished(self, targets: np.ndarray, starts: np.ndarray, reach: float) -> np.ndarray:
        """The answer within `reach` of each of the `starts`, or NaN."""
        return self._refine(targets, starts, starts, self.engine.rule(reach)).q

    def verified(self, q: np.ndarray, targets: np.ndarray, near: np.ndarray) -> Answers:
        """The rows of `q` that meet their targets, on the turns nearest `near`."""
        rules = np.broadcast_to(self._any_rule, (len(q), *steps.RULE))
        answers, errors, _, status = self._run(self.engine.verify, q, targets, near, rules)
        codes = status[:, 0].astype(_CODE)
        return Answers(answers, errors, codes, int(np.count_nonzero(codes)))

    def retry(self, found: Answers, targets: np.ndarray, near: np.ndarray | None) -> None:
        """Mend the misses of `found` by a slower search, which also finds inexact answers."""
        engine = self.engine
        anchors = np.broadcast_to(self.arm.home if near is None else near, found.q.shape)
        for rows in _parts(np.flatnonzero(found.codes == _NOT_FOUND)):
            best = self.descents.settled(
                targets[rows], engine.retry_starts, anchors[rows], self._any_rule
            )
            found.update(rows, self.verified(best, targets[rows], anchors[rows]))
        spare_joints = self.arm.joints - engine.problem.rank
        if found.failures and self.guard and self.guard.scene and spare_joints > 1:
            rows = np.flatnonzero(found.codes == _NOT_FOUND)
            found.update(rows, self._one(self._tables.in_clutter, targets[rows], anchors[rows]))

    def explained(self, targets: np.ndarray, codes: np.ndarray) -> Answers:
        """For targets with no answer: the closest configurations, their errors, and the causes."""
        if self.guard:
            return self._explained_by_contact(self.guard, targets, codes)
        return self._explained_by_geometry(targets, codes)

    def _explained_by_geometry(self, targets: np.ndarray, codes: np.ndarray) -> Answers:
        q, errors = (np.full((len(targets), size), np.nan) for size in (self.arm.joints, 2))
        (least, misses), codes = np.full((2, len(targets)), np.inf), codes.copy()
        for rows in _parts(np.flatnonzero(codes != Status.BAD_INPUT.code)):
            q[rows], errors[rows], least[rows], misses[rows] = self.descents.closest(targets[rows])
        rows = np.flatnonzero((codes == _NOT_FOUND) | (codes == _NOT_AS_TURNED))
        if len(rows):
            unlimited = codes[rows]
            if limitless := self.unguarded._unlimited:
                unlimited = limitless.first(targets[rows]).codes
            codes[rows] = self.engine.cause(
                unlimited=unlimited, position_error=least[rows], rule=self._any_rule
            )["status"]
        return Answers(q, errors, codes, len(targets), misses=misses)

    def _explained_by_contact(
        self, guard: Guard, targets: np.ndarray, codes: np.ndarray
    ) -> Answers:
        """A target that geometry alone can meet is in collision."""
        q, errors = (np.full((len(targets), size), np.nan) for size in (self.arm.joints, 2))
        why = Answers(q, errors, codes.copy(), len(targets), no_pairs(len(targets)))
        for rows in _parts(np.flatnonzero(codes == _NOT_FOUND)):
            one = self.unguarded.solve(targets[rows])
            blocked = rows[one.solved]
            every = self.unguarded.every(targets[blocked])[0]
            branches = np.concatenate([one.q[one.solved, None], every.q], axis=1)
            typical, between = guard.commonest_contact(branches)
            found = self.verified(typical, targets[blocked], typical)
            found.codes[:], found.between = Status.IN_COLLISION.code, between
            why.update(blocked, found)
        rest = np.flatnonzero(why.codes != Status.IN_COLLISION.code)
        why.update(rest, self._explained_by_geometry(targets[rest], codes[rest]))
        return why

    def _run(self, network: Network, *inputs: np.ndarray) -> list[np.ndarray]:
        """A network's outputs as rows. It skips the checks of a call, which one pose would feel."""
        sizes = map(network.function.nnz_out, range(len(network.outputs)))
        outputs = [np.empty((len(inputs[0]), size)) for size in sizes]
        batches.evaluate(network.kernel(), [*inputs, *outputs], network.size, self.engine.threads)
        return outputs

    def _one(self, how: _Arrays, targets: np.ndarray, near: np.ndarray) -> Answers:
        (q, errors, codes, _), failures = self._search(how, targets, near, 1)
        return Answers(q[:, 0], errors, codes, failures)

    def _search(
        self, how: _Arrays, targets: np.ndarray, near: np.ndarray, wanted: int
    ) -> tuple[_Arrays, int]:
        rows, n = len(targets), self._no_near.shape[1]
        codes, counts = np.empty(rows, _CODE), np.empty(rows, _COUNT)
        out = np.empty((rows, wanted, n)), np.empty((rows, 2)), codes, counts
        block = _BLOCK if wanted == 1 else _BLOCK // 8
        if rows <= block:
            return out, self._loop("search")(*how, *self._own(how[0]), targets, near, out)
        # Long blocks for a long batch, so that threads seldom meet in the allocator or in one page.
        block = min(max(block, rows // 16), 8 * block)
        return out, self._in_blocks(self._loop("search"), how, (targets, near), out, block)

    def _refine(
        self, targets: np.ndarray, starts: np.ndarray, near: np.ndarray, rule: np.ndarray
    ) -> Answers:
        rows, refine, how = len(targets), self._loop("refine"), (self._tables.plan, rule)
        out = np.empty(starts.shape), np.empty((rows, 2)), np.empty(rows, _CODE)
        if rows <= _BLOCK:
            return Answers(*out, refine(*how, *self._own(how[0]), targets, starts, near, out))
        return Answers(*out, self._in_blocks(refine, how, (targets, starts, near), out, _BLOCK))

    def _own(self, plan: np.ndarray) -> tuple[Any, ...]:
        """This thread's workspace and guard."""
        return self._tables.work(plan), self.guard.ports() if self.guard else _NO_GUARD

    def _in_blocks(
        self,
        loop: Callable[..., int],
        how: tuple[Any, ...],
        inputs: _Arrays,
        out: _Arrays,
        block: int,
    ) -> int:
        """Share a loop's rows among the threads. Returns the number of failures."""
        failures = []

        def work(start: int, stop: int) -> None:
            part = tuple(array[start:stop] for array in out)
            rows = (array[start:stop] for array in inputs)
            failures.append(loop(*how, *self._own(how[0]), *rows, part))

        batches.in_blocks(work, len(out[0]), block, self.engine.threads)
        return sum(failures)

    @cached_property
    def unguarded(self) -> "BatchDriver":
        return type(self)(self.engine) if self.guard else self

    @cached_property
    def winding(self) -> "BatchDriver":
        """Geometry alone, where a joint that can make a whole turn may make any number."""
        if self.guard:
            return self.unguarded.winding
        if (self.arm.free & (self.arm.span < np.inf)).any():
            return type(self)(self.engine.without_limits(self.arm.free))
        return self

    @cached_property
    def _unlimited(self) -> "BatchDriver | None":
        return type(self)(self.engine.unlimited) if self.engine.unlimited else None

    @cached_property
    def _tables(self) -> Tables:
        return self.unguarded._tables if self.guard else Tables(self.engine)

    @cached_property
    def _single(self) -> Tables:
        """For one target, which would only wait for other lanes to be filled."""
        return self.unguarded._single if self.guard else Tables(self.engine, lanes=1)


def _least(rows: np.ndarray, distances: np.ndarray, targets: int, count: int) -> np.ndarray:
    """Of each target's equal share of `rows`, the `count` that are nearest, in order."""
    order = distances.reshape(targets, -1).argsort(axis=1, kind="stable")
    return rows[(order[:, :count] + order.shape[1] * np.arange(targets)[:, None]).ravel()]
