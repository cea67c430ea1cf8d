"""What the view asks of an arm: where to start, a target's branches, a plan and a verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkfit.api.learning import known_net
from linkfit.collision.scene import Scene
from linkfit.ik import learning
from linkfit.ik.solver import InverseKinematics
from linkfit.ik.status import Status
from linkfit.motion.check import Check, judge_rows
from linkfit.motion.constraints.position import resting_posture
from linkfit.motion.limits import MARGIN, ROBOT_LIMITS, Limits
from linkfit.motion.plan import plan
from linkfit.motion.trajectory import Trajectory
from linkfit.motion.written import Rows
from linkfit.robot.frames import pose_from_xyz_rpy
from linkfit.robot.robot import Robot

POSE_JOINTS = 6  # An arm with fewer reaches hardly any pose that is dragged to.
_BELOW = -1e-3  # Metres. A joint that is lower is under the mounting plane, and not on it.
#: The places that are tried for a start, from the first joint and in shares of the reach.
_HOMES = [(0.5, 0, 0.15), (0, 0.5, 0.15), (0, -0.5, 0.15), (-0.5, 0, 0.15), (0.3, 0, 0.5)]
#: In place of those that speak of tables and keywords.
_REMEDIES = {
    Status.OUT_OF_REACH: "The target is farther than the links can stretch.",
    Status.ORIENTATION_NOT_REACHED: "Turn the target, or untick Orientation.",
    Status.NOT_FOUND: "No solution was found.",
}


@dataclass(frozen=True, eq=False)
class Branch:
    """`contact` names two things that touch at `q` (joints,)."""

    q: np.ndarray
    contact: tuple[str, str] | None
    is_checked: bool
    is_below_base: bool

    @property
    def remark(self) -> str:
        if self.contact:
            return " touches ".join(self.contact)
        verdict = "free" if self.is_checked else "not checked"
        return f"{verdict}, below the base" if self.is_below_base else verdict


@dataclass(frozen=True, eq=False)
class Session:
    """With no `margin`, plans and verdicts each keep the default of their own command."""

    robot: Robot
    scene: Scene | None = None
    limits: Limits = ROBOT_LIMITS
    margin: float | None = None
    collisions: bool = True

    @property
    def why_unchecked(self) -> str | None:
        if not self.collisions:
            return "Collisions are not checked."
        if not self.robot.has_shapes:
            return f"Collisions are not checked. {self.robot.why_no_shapes}"
        return None

    @cached_property
    def _geometric(self) -> InverseKinematics:
        return self._solver(collisions=False)

    @cached_property
    def _guarded(self) -> InverseKinematics:
        return self._solver(collisions=True)

    def _solver(self, collisions: bool) -> InverseKinematics:
        encoding = learning.encoding_of(self.robot)
        net = known_net(self.robot, encoding)
        return learning.make_solver(self.robot, encoding, net, threads=1, collisions=collisions)

    def home(self) -> np.ndarray:
        """A free posture with the tool down and the elbow up, or else the resting one."""
        robot, rest = self.robot, resting_posture(self.robot)
        if not learning.can_solve(robot) or np.isinf(robot.reach):
            return rest
        for place in robot.chain.bodies[0].T_parent_body[:3, 3] + robot.reach * np.array(_HOMES):
            pose = pose_from_xyz_rpy(place, (np.pi, 0, 0))
            branches = self.branches(pose if len(rest) >= POSE_JOINTS else place, rest)
            q = np.array([one.q for one in branches if not (one.contact or one.is_below_base)])
            q = q[(q == q.clip(*robot.soft_limits)).all(axis=1)] if len(q) else q
            if len(q):
                heights = robot.skeleton(q)[..., 2].mean(axis=1)
                return q[np.argmax(heights > np.median(heights))]
        return rest

    def branches(self, target: np.ndarray, near: np.ndarray) -> list[Branch]:
        """Those of a pose (4, 4) or a position (3,): the free first, and then the nearest."""
        found = self._judged(self._geometric.branches_near(target, near))
        is_redundant = len(near) > (POSE_JOINTS if target.ndim == 2 else 3)
        if is_redundant and any(one.contact for one in found):
            # These are a sample of a continuum, which may have missed all that is free.
            free = self._guarded.branches_near(target, near, scene=self.scene)
            found = self._judged(free) + [one for one in found if one.contact]
        return sorted(found, key=lambda one: (one.contact is not None, one.is_below_base))

    def _judged(self, q: np.ndarray) -> list[Branch]:
        if not len(q):
            return []
        contacts: list = [None] * len(q)
        if not self.why_unchecked:
            touching = np.flatnonzero(self.robot.collides(q, self.scene))
            pairs = self.robot.clearance(q[touching], self.scene).between
            for k, pair in zip(touching, pairs, strict=True):
                contacts[k] = tuple(pair)
        branches = []
        for own, contact, points in zip(q, contacts, self.robot.skeleton(q), strict=True):
            # A tool that is asked to be low takes its wrist with it, in every branch.
            is_below = bool(points[:, 2].min() < min(0, points[-1, 2]) + _BELOW)
            branches.append(Branch(own, contact, not self.why_unchecked, is_below))
        return branches

    def why_no_branch(self, target: np.ndarray, near: np.ndarray) -> str:
        answer = self._geometric.solve(target, near=near)
        status = Status(str(answer.status))
        why = f"{status}. {_REMEDIES[status]}" if status in _REMEDIES else answer.why()
        if not np.isfinite(answer.position_error):
            return why
        turn = f" and {np.degrees(answer.rotation_error):.1f}°" if target.ndim == 2 else ""
        return f"{why} The closest posture found is {1e3 * answer.position_error:.1f} mm{turn} off."

    def nearest(self, q: np.ndarray) -> tuple[bool, list[str]]:
        """Whether anything touches at `q`, and the clearances to the scene and within the arm."""
        if self.why_unchecked:
            return False, []
        checker, is_touching, lines = self.robot.checker(self.scene), False, []
        in_scene = checker.world.pairs["in_scene"]
        for pairs in filter(np.any, (in_scene, ~in_scene)):
            found = checker.among(pairs).clearance(q, threads=1)
            if found.distance <= 0:
                is_touching = True
                lines.append(f"Contact: {' touches '.join(found.between)}.")
            elif found.between[0] is not None:
                names = " to ".join(found.between)
                lines.append(f"The blue arm has {1e3 * found.distance:.1f} mm from {names}.")
        return is_touching, lines

    def plan(self, start: np.ndarray, goal: np.ndarray) -> Trajectory:
        return plan(
            self.robot,
            start,
            goal,
            scene=self.scene,
            margin=MARGIN if self.margin is None else self.margin,
            collisions=self.collisions,
            limits=self.limits,
        )

    def check(self, rows: Rows) -> Check:
        if self.why_unchecked:
            return judge_rows(self.robot, rows, self.limits, None, 0.0, collisions=False)
        margin = self.margin or 0.0
        return judge_rows(self.robot, rows, self.limits, self.scene, margin, collisions=True)
