"""One problem's search, as the Networks and tables that every driver runs."""

from dataclasses import dataclass
from functools import cached_property

import casadi as ca
import numpy as np

from linkfit.ik import decisions, redundancy, schedule, steps
from linkfit.ik.problem import IKProblem
from linkfit.ik.proposer import Encoding, Proposer
from linkfit.ik.schedule import Effort, Roll, Rule, Source, Stage
from linkfit.ik.status import Status
from linkfit.network import Network
from linkfit.network.dense import Dense
from linkfit.robot.workspace import sampling_box

_WEIGHTS = (1e-2, 1e2)  # Beyond these, a descent would all but ignore position or orientation.


@dataclass(frozen=True, eq=False)
class Search:
    """A search for one answer or for all: its stages, and each net's order of heads to try.

    Only a search for all tells answers apart by their `separation`, and may guess their `twin`.
    """

    stages: list[Stage]
    orders: dict[Source, Network]
    separation: Network | None = None
    twin: Network | None = None


@dataclass(frozen=True, eq=False)
class Engine:
    """`tolerance` is in metres and radians. `effort` replaces the usual one for all branches.

    `soft_limits` (2, joints) are given only if they are narrower than the arm's. `hold_still` is
    that of the `rule`. Each part is built when it is first needed.
    """

    problem: IKProblem
    tolerance: tuple[float, float]
    threads: int | None = None
    encoding: Encoding | None = None
    proposer: Proposer | None = None
    effort: Effort | None = None
    soft_limits: np.ndarray | None = None
    hold_still: bool = True

    def without_limits(self, joints: np.ndarray) -> "Engine":
        """The search from fixed starts, with no limits on the joints of a mask."""
        chain = self.problem.arm.chain
        lower, upper = np.where(joints, -np.inf, chain.lower), np.where(joints, np.inf, chain.upper)
        arm = self.problem.arm.within(lower, upper)
        return Engine(IKProblem(arm, self.problem.task), self.tolerance, self.threads)

    @cached_property
    def unlimited(self) -> "Engine | None":
        """The search that shows whether the limits are to blame. None if they exclude nothing."""
        return None if self.problem.arm.free.all() else self.without_limits(np.array(True))

    @cached_property
    def screen(self) -> Network:
        return decisions.screen(self.problem, self.encoding)

    @cached_property
    def rough(self) -> Network:
        return steps.rough_step(self.problem)

    @cached_property
    def soft_rough(self) -> Network | None:
        """The rough step of the stages whose rule is `soft`."""
        if self.soft_limits is None:
            return None
        return steps.rough_step(self.problem, self.soft_limits)

    @cached_property
    def polish(self) -> Network:
        return steps.polish_step(self.problem)

    @cached_property
    def descent(self) -> Network:
        return steps.descent_step(self.problem)

    @cached_property
    def check(self) -> Network:
        return steps.check(self.problem)

    @cached_property
    def judge(self) -> Network:
        return decisions.judge(self.problem.arm, self.soft_limits)

    @cached_property
    def slider(self) -> Network:
        return decisions.slider(self.problem.arm)

    @cached_property
    def slide(self) -> Network:
        return decisions.slide(self.problem.arm)

    @cached_property
    def pull(self) -> Network | None:
        """None if the joints have no motion to spare, but for a roll."""
        spare = self.problem.rank < self.problem.steering_joints
        return redundancy.pull(self.problem) if spare else None

    @cached_property
    def verify(self) -> Network:
        return decisions.verify(self.problem)

    @cached_property
    def balance(self) -> Network:
        return decisions.balance(self.retry_weight)

    @cached_property
    def cause(self) -> Network:
        return decisions.cause()

    @cached_property
    def nets(self) -> dict[Source, Dense]:
        if not self.proposer:
            return {}
        return {Source.QUICK: self.proposer.quick, Source.THOROUGH: self.proposer.thorough}

    @cached_property
    def for_one(self) -> Search:
        stages = schedule.stages_for_one(
            self.tolerance,
            learned=bool(self.proposer),
            exact=self.problem.rank == self.problem.task.equations,
            soft=self.soft_limits is not None,
        )
        orders = {}
        if self.encoding:
            for source, net in self.nets.items():
                orders[source] = decisions.best_heads(self.encoding.heads(net))
        return Search(stages, orders)

    @cached_property
    def for_all(self) -> Search:
        redundant, orders = self.problem.redundant, {}
        if self.encoding and self.proposer:
            effort = self.effort or (schedule.SPREAD if redundant else self.proposer.effort)
            orders[Source.THOROUGH] = decisions.likely_heads(schedule.HEADS, effort.lag)
        else:
            effort = self.effort or (schedule.UNLEARNED_SPREAD if redundant else schedule.UNLEARNED)
        stages = schedule.stages_for_all(self.tolerance, effort, redundant)
        twin = None if redundant else decisions.twin(self.problem)
        return Search(stages, orders, decisions.separation(self.problem.arm), twin)

    def rule(self, reach: float = np.inf, roll: Roll = Roll.NEAR) -> np.ndarray:
        """The Rule for an answer that comes from a given configuration, and not from a stage."""
        return np.array(
            Rule(*self.tolerance, reach=reach, hold_still=self.hold_still, roll=roll), float
        )

    @property
    def sliding(self) -> tuple[int, int]:
        """How many of the nearest answers slide toward `near`, and how many times."""
        if self.problem.redundant or self.problem.has_roll:
            return schedule.SLIDERS, schedule.SLIDES
        return 1, 0

    @cached_property
    def starts(self) -> np.ndarray:
        return self.problem.arm.spread_starts(schedule.FIXED_STARTS)

    @cached_property
    def retry_starts(self) -> np.ndarray:
        """What the search misses lies mostly in corners of the limits, so these crowd there."""
        arm, starts = self.problem.arm, self.starts[: schedule.RETRY_STARTS]
        lower, upper = sampling_box(arm.chain)
        return np.where(arm.free, starts, np.clip(2 * starts - (lower + upper) / 2, lower, upper))

    @property
    def retry_weight(self) -> float:
        """The orientation's weight at which the two tolerances cost the same."""
        metres, radians = self.tolerance
        return float(np.clip(metres / self.problem.arm.length / radians, *_WEIGHTS))

    def errors(self, q: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(..., 2) in metres and radians."""
        return self.check(q=q, target=targets, threads=self.threads)["errors"]

    @cached_property
    def proposal(self) -> Network:
        """From a head, as the decoder takes it, to all joints on their most central turns."""
        assert self.encoding
        problem, arm, decoder = self.problem, self.problem.arm, self.encoding.decoder
        middle = np.where(arm.free, arm.home, np.mean(sampling_box(arm.chain), axis=0))

        def formula(head: ca.SX, target: ca.SX) -> dict[str, ca.SX]:
            q = decoder.apply(head=head)["q"]
            if q.numel() < arm.joints:
                q = steps.with_roll(problem, q, target)
            for j in np.flatnonzero(arm.periodic).tolist():
                q[j] = steps.nearest_turn(q[j], middle[j])
            return {"q": q}

        return Network("proposal", formula, decoder.inputs | {"target": (problem.task.width,)})

    def proposals(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The thorough net's heads (rows, heads, joints), best first, and scores that sum to 1."""
        assert self.encoding and self.proposer
        home, threads, heads = self.problem.arm.home, self.threads, schedule.HEADS
        screened = self.screen(target=targets, near=home, tolerance=self.tolerance, threads=threads)
        seen = screened["row"]
        seen[seen[:, decisions.STATUS] == Status.BAD_INPUT.code] = np.nan
        features = seen[:, len(decisions.HEADER) + steps.aim_width(self.problem) :]
        outputs = self.proposer.thorough(features, threads)
        pairs = outputs[:, heads:].reshape(len(targets), heads, 2 * self.encoding.joints)
        swivels = seen[:, None, [decisions.SWIVEL]].repeat(heads, axis=1)
        head = np.concatenate([pairs, swivels], axis=2)
        q = self.proposal(head=head, target=targets[:, None], threads=threads)["q"]
        order = np.arange(len(targets))[:, None], np.argsort(-outputs[:, :heads], axis=1)
        scores = outputs[order].astype(float)
        odds = np.exp(scores - scores[:, :1])
        return q[order], odds / odds.sum(axis=1, keepdims=True)
