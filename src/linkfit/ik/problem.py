"""What an arm is asked to reach, and what its geometry makes of that."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import casadi as ca
import numpy as np

from linkfit.network import Network
from linkfit.network.algebra import choose
from linkfit.network.singular_values import singular_value
from linkfit.robot import frames, workspace
from linkfit.robot.description import Chain
from linkfit.robot.kinematics import Pose, basis_about, fixed_placements, tool_jacobian

TURN = 2 * np.pi
MAX_JOINTS = 10  # Kernels grow with the joints, and `spread_starts` has a prime for each.
_ROUGH_NOISE = 5e-7  # Single precision could hardly tell this from an exact zero or one.
_RANK_TOLERANCE = 1e-7  # Far above the rounding of double precision, and below any real motion.
#: A joint is a roll if the tool point is within this share of `Arm.length` of its axis, as one
#: finger of a gripper is, and the tool's z within this angle of it, as after calibration.
_ROLL_LEVER, _ROLL_TILT = 0.1, 0.02


class Task(StrEnum):
    """The kinds of target. A direction target is a position and the tool's z axis."""

    POSITION = "position"
    DIRECTION = "direction"
    POSE = "pose"

    @property
    def equations(self) -> int:
        return {Task.POSITION: 3, Task.DIRECTION: 5, Task.POSE: 6}[self]

    @property
    def width(self) -> int:
        """The numbers in one target."""
        return {Task.POSITION: 3, Task.DIRECTION: 6, Task.POSE: 16}[self]

    def targets_at(self, poses: np.ndarray) -> np.ndarray:
        """The targets (rows, width) that the tool meets at `poses` (rows, 4, 4)."""
        if self is Task.POSE:
            return poses.reshape(-1, 16)
        return np.concatenate([poses[:, :3, 3], poses[:, :3, 2]], axis=1)[:, : self.width].copy()

    def goal(self, target: ca.SX) -> Pose:
        """A target as a pose. What the target leaves free is zero."""
        if self is Task.POSE:
            return Pose.of(ca.reshape(target, 4, 4).T)
        R = ca.SX.zeros(3, 3)
        if self is Task.DIRECTION:
            R[:, 2] = target[3:] / ca.norm_2(target[3:])
        return Pose(R, target[:3])


@dataclass(frozen=True, eq=False)
class Arm:
    """A chain, with the measures that the solver works in."""

    chain: Chain

    @property
    def joints(self) -> int:
        return len(self.chain.lower)

    @cached_property
    def ball(self) -> workspace.Ball:
        return workspace.bounding_ball(self.chain)

    @cached_property
    def periodic(self) -> np.ndarray:
        return workspace.periodic_joints(self.chain)

    @cached_property
    def span(self) -> np.ndarray:
        return self.chain.upper - self.chain.lower

    @cached_property
    def free(self) -> np.ndarray:
        """The joints whose limits exclude no angle."""
        return self.periodic & (self.span >= TURN - 1e-9)

    @cached_property
    def length(self) -> float:
        """The metres that weigh as much as one radian: half the arm's reach."""
        radius = self.within(*workspace.sampling_box(self.chain)).ball.radius
        return radius / 2 if radius > 1e-6 else 1.0

    @cached_property
    def units(self) -> np.ndarray:
        """For each joint, the motion that counts as one radian."""
        return np.where(self.chain.prismatic, self.length, 1.0)

    @cached_property
    def home(self) -> np.ndarray:
        """The configuration whose whole turns an answer takes when no other is asked for."""
        return np.clip(0.0, self.chain.lower, self.chain.upper)

    @cached_property
    def middle(self) -> np.ndarray:
        """Of each joint's range, or `home` if that has no end."""
        bounded = np.isfinite(self.span)
        limits = np.where(bounded, [self.chain.lower, self.chain.upper], self.home)
        return limits.mean(axis=0)

    @cached_property
    def twist_scale(self) -> np.ndarray:
        return np.r_[np.full(3, 1 / self.length), np.ones(3)]

    def within(self, lower: np.ndarray, upper: np.ndarray) -> "Arm":
        """The same arm with other limits."""
        return Arm(replace(self.chain, lower=lower, upper=upper))

    def linearised(self, q: ca.SX, chain: Chain | None = None) -> tuple[Pose, ca.SX]:
        """The tool's pose, and its Jacobian in its own axes, free of units."""
        chain = chain or self.chain
        T, jacobian = tool_jacobian(chain, fixed_placements(chain), q)
        return T, jacobian * np.outer(self.twist_scale, self.units[: q.numel()])

    @cached_property
    def jacobian(self) -> Network:
        shape = (self.joints,)
        return Network(
            "jacobian",
            lambda q: {"J": self.linearised(q)[1]},
            {"q": shape},
            shapes={"J": (6, *shape)},
        )

    @cached_property
    def sample_jacobians(self) -> np.ndarray:
        return self.jacobian(q=workspace.random_configurations(self.chain, 64, 0))["J"]

    def is_lone_turn(self, body: int) -> bool:
        """Whether a body is all that its variable moves, and turns one to one with it."""
        path = self.chain.bodies[: self.chain.depth]
        alone = [other.variable for other in path].count(path[body].variable) == 1
        return alone and not path[body].prismatic and abs(path[body].multiplier) == 1

    def spread_starts(self, count: int) -> np.ndarray:
        """(count, joints), of which every leading part covers the limits evenly."""
        strides = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29])[: self.joints]
        fractions = (0.5 + np.arange(1, count + 1)[:, None] * strides) % 1
        lower, upper = workspace.sampling_box(self.chain)
        return lower + fractions * np.where(self.free, TURN, upper - lower)


@dataclass(frozen=True, eq=False)
class IKProblem:
    """An arm and a kind of target."""

    arm: Arm
    task: Task

    @cached_property
    def _singular_values(self) -> np.ndarray:
        return np.linalg.svd(self.arm.sample_jacobians[:, : self.task.equations], compute_uv=False)

    @cached_property
    def rank(self) -> int:
        """How many independent ways the joints can move the target, away from singularities."""
        return int((self._singular_values > _RANK_TOLERANCE).sum(axis=1).max())

    @property
    def redundant(self) -> bool:
        return self.rank < self.arm.joints

    @cached_property
    def has_roll(self) -> bool:
        """Whether the last joint only spins the tool about an axis that targets leave free."""
        arm, chain = self.arm, self.arm.chain
        last = chain.bodies[chain.depth - 1]
        if self.task is Task.POSE or not arm.is_lone_turn(-1) or last.variable != arm.joints - 1:
            return False
        lever, tilt = np.linalg.norm(np.cross(last.axis, chain.T_last_tool[:3, [3, 2]].T), axis=1)
        if self.task is Task.POSITION:
            return bool(lever < _ROLL_LEVER * arm.length) and self.redundant
        return bool(lever < _ROLL_LEVER * arm.length and tilt < _ROLL_TILT)

    @property
    def steering_joints(self) -> int:
        """How many of the first joints move to meet a target, while a roll is held."""
        return self.arm.joints - 1 if self.has_roll else self.arm.joints

    @property
    def paired(self) -> bool:
        """Whether answers come in even numbers, as they do for square problems with no limits."""
        arm = self.arm
        # Files often stop a whole turn a degree or so short.
        hardly_limited = (arm.periodic & (arm.span > 0.995 * TURN)).all()
        return bool(hardly_limited) and self.rank == arm.joints == self.task.equations

    @cached_property
    def typical_determinant(self) -> float:
        """The median of det JᵀJ, against which a solution counts as near a singularity."""
        return float(np.median(np.prod(self._singular_values[:, : self.rank] ** 2, axis=1)))

    @cached_property
    def margins(self) -> Network:
        """From `q` to a `Solution`'s `singularity` and `limit_margin`, which are NaN if it is."""
        arm, chain = self.arm, self.arm.chain

        def formula(q: ca.SX) -> dict[str, ca.SX]:
            jacobian = arm.jacobian.apply(q=q)["J"][: self.task.equations, :]
            least = singular_value(jacobian, self.rank)  # The smallest that is not always zero.
            room = ca.mmin(ca.fmin(q - chain.lower, chain.upper - q))
            sound = ca.sumsqr(q) < np.inf
            results = {"singularity": least, "limit_margin": room}
            return {name: choose(sound, value, np.nan) for name, value in results.items()}

        return Network("margins", formula, {"q": (arm.joints,)})

    @cached_property
    def T_tool_hub(self) -> np.ndarray | None:
        """The hub: a frame on the last axis, with z along it. None if it is of no use.

        A full pose fixes the hub's origin and z axis whatever the last joint does. So the others
        can be found first, as a smaller problem, and the last joint is the roll that is left.
        """
        arm, chain = self.arm, self.arm.chain
        last = chain.bodies[chain.depth - 1]
        # A redundant arm must steer by its last joint's limits, unless those hardly bind.
        cramped = self.redundant and arm.span[-1] < 0.75 * TURN
        if self.task is not Task.POSE or arm.joints < 2 or cramped:
            return None
        if not arm.is_lone_turn(-1) or last.variable != arm.joints - 1:
            return None
        # Where the axis before comes closest, the fewest joints move the hub's origin. If the two
        # are within 13° of parallel, that point is far off or nowhere.
        T_last_before = frames.invert(last.T_parent_body)
        before = T_last_before[:3, :3] @ chain.bodies[chain.depth - 2].axis
        across = last.axis - (last.axis @ before) * before
        along = across @ T_last_before[:3, 3] / (across @ across) if across @ across > 0.05 else 0.0
        T_last_hub = frames.pose(basis_about(last.axis), along * last.axis)
        return frames.invert(chain.T_last_tool) @ T_last_hub

    def aim(self, goal: Pose) -> Pose:
        """The pose that the rough search aims at: the hub's if there is one."""
        if self.T_tool_hub is None:
            return goal
        return goal @ Pose.of(frames.snap(self.T_tool_hub, _ROUGH_NOISE))

    @cached_property
    def rough_chain(self) -> Chain:
        """The chain that meets the aim, with a file's rounding of right angles undone."""
        chain = self.arm.chain
        path, T_last_aim = chain.bodies[: chain.depth], chain.T_last_tool
        if self.T_tool_hub is not None:
            path, T_last_aim = path[:-1], path[-1].T_parent_body @ T_last_aim @ self.T_tool_hub
        bodies = tuple(
            replace(body, T_parent_body=frames.snap(body.T_parent_body, _ROUGH_NOISE))
            for body in path
        )
        tool = frames.snap(T_last_aim, _ROUGH_NOISE)
        return replace(chain, bodies=bodies, depth=len(path), T_last_tool=tool, deflection=None)

    @property
    def rough_joints(self) -> int:
        return self.arm.joints if self.T_tool_hub is None else self.arm.joints - 1
