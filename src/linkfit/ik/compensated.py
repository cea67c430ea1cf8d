"""Approximate inverse kinematics of one branch, by the compensated network of Jack et al.

A main net estimates the joints, and each further net estimates what those before it left over.
Errors are of the order of a degree. For answers that a machine can be sent to, use `learn_ik`.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.errors import LinkfitError
from linkfit.ik.problem import Task
from linkfit.ik.targets import read_targets
from linkfit.network.arrays import as_floats
from linkfit.network.backprop import SigmoidNet, backpropagate, random_net
from linkfit.robot import workspace
from linkfit.robot.robot import Robot

# A sigmoid never reaches 0 or 1, so targets are kept within this of one half.
_SWING = 0.4
# Each net's output scale is at most this share of the last one's.
_SHRINK = 0.9
_PATH_CHECKS = 16  # Points on the way to a sample at which a singularity is looked for.
_DRAWS = 50  # Batches of samples before giving up: under 2% then stay on the branch.
_RANK_TOLERANCE = 1e-6  # A singular value below this is rounding, or as good as singular.
# Larger values are slips, which would only exhaust the memory.
_MAX_HIDDEN, _MAX_COMPENSATIONS, _MAX_SAMPLES = 4096, 100, 1_000_000


@dataclass(frozen=True)
class Recipe:
    """How to train. The rate and momentum are the paper's.

    With `centred` inputs each spans -1 to 1. Otherwise positions are in reaches from the base.
    """

    hidden: int = 20
    compensations: int = 5
    epochs: int = 2000
    rate: float = 0.9
    momentum: float = 0.8
    hidden_bias: bool = True
    output_bias: bool = True
    centred: bool = True

    def __post_init__(self) -> None:
        _check_count("hidden", self.hidden, 1, _MAX_HIDDEN)
        _check_count("compensations", self.compensations, 0, _MAX_COMPENSATIONS)
        _check_count("epochs", self.epochs, 1, 10**7)
        if not (0 < self.rate < np.inf and 0 <= self.momentum < 1):
            raise LinkfitError("`rate=` must be positive, and `momentum=` from 0 to below 1.")


@dataclass(frozen=True, eq=False)
class Approximation:
    """Approximate joints `q` (..., joints), and by how much forward kinematics says they miss.

    The errors are in m and rad; a position target has no rotation error. Limits are not enforced.
    """

    q: np.ndarray
    position_error: np.ndarray
    rotation_error: np.ndarray
    within_limits: np.ndarray


@dataclass(frozen=True, eq=False)
class CompensatedIK:
    """An approximate map from targets to one branch. Make one with `CompensatedIK.train`.

    The main net is first in `nets`. `scales` (nets, joints) is the most that each was asked to
    add to `middle`, in rad or m. Inputs are (features - `offset`) / `spread`.
    """

    robot: Robot
    task: Task
    offset: np.ndarray
    spread: np.ndarray
    middle: np.ndarray
    nets: tuple[SigmoidNet, ...]
    scales: np.ndarray

    def __repr__(self) -> str:
        return f"CompensatedIK({self.robot!r}, approximate, {len(self.nets)} nets)"

    @classmethod
    def train(
        cls,
        robot: Robot,
        q: ArrayLike,
        recipe: Recipe | None = None,
        *,
        orientation: bool | None = None,
        seed: int = 0,
    ) -> "CompensatedIK":
        """Learn the branch that the configurations `q` (samples, joints) lie on.

        They must all be of one branch, with no jumps of a whole turn: `sample_branch` gives such.
        Targets are poses if `orientation`, as by default with over three joints, or else positions.
        """
        recipe, wanted = recipe or Recipe(), as_floats("q", q, robot.joint_names)
        joints, task = len(robot.joint_names), _task(robot, orientation)
        if wanted.shape[1:] != (joints,) or len(wanted) < 2 or not np.isfinite(wanted).all():
            raise LinkfitError(f"`q=` must be two or more finite rows of {joints} joint values.")
        poses = robot.forward_kinematics(wanted)
        features = _features(poses if task is Task.POSE else poses[:, :3, 3], task)
        offset, spread = _input_scaling(features, robot.reach, recipe.centred)
        x, middle = (features - offset) / spread, (wanted.max(axis=0) + wanted.min(axis=0)) / 2
        rng, biases = np.random.default_rng(seed), (recipe.hidden_bias, recipe.output_bias)
        left, scale = wanted - middle, np.full(joints, np.inf)
        nets, scales = [], []
        for _ in range(1 + recipe.compensations):
            scale = np.minimum(np.abs(left).max(axis=0), _SHRINK * scale)
            y = 0.5 + _SWING * np.clip(left / np.where(scale > 0, scale, 1), -1, 1)
            net = random_net((x.shape[1], recipe.hidden, joints), rng, biases)
            net = backpropagate(net, x, y, recipe.epochs, recipe.rate, recipe.momentum, rng, biases)
            left = left - _share(net, scale, x)
            nets.append(net)
            scales.append(scale)
        return cls(robot, task, offset, spread, middle, tuple(nets), np.array(scales))

    def estimate(self, targets: Any) -> Approximation:
        """Approximate joints for poses (..., 4, 4) or positions (..., 3), as it was trained.

        Read the errors: outside the trained region, or out of reach, `q` means nothing.
        """
        asked = read_targets(targets)
        if asked.task is not self.task:
            kind = "poses (..., 4, 4)" if self.task is Task.POSE else "positions (..., 3)"
            raise LinkfitError(f"This network was trained on {kind}. Pass those.")
        is_pose = self.task is Task.POSE
        rows = np.where(np.isfinite(asked.rows).all(axis=1, keepdims=True), asked.rows, np.nan)
        goals = rows.reshape(asked.batch + ((4, 4) if is_pose else (3,)))
        features = _features(goals, self.task)
        x = (features - self.offset) / self.spread
        q = self.middle + sum(_share(n, s, x) for n, s in zip(self.nets, self.scales, strict=True))
        reached = self.robot.forward_kinematics(q)
        miss = np.linalg.norm(reached[..., :3, 3] - features[..., :3], axis=-1)
        turn = 0 * miss  # NaN where the target is.
        if is_pose:
            chord = np.linalg.norm((reached - goals)[..., :3, :3], axis=(-2, -1))
            turn = 2 * np.arcsin(np.minimum(chord / np.sqrt(8), 1))
        inside = ((self.robot.lower <= q) & (q <= self.robot.upper)).all(axis=-1)
        return Approximation(q, miss, turn, inside)

    def truncated(self, compensations: int) -> "CompensatedIK":
        """The main net with only the first so many compensation nets."""
        _check_count("compensations", compensations, 0, len(self.nets) - 1)
        kept = slice(1 + compensations)
        return replace(self, nets=self.nets[kept], scales=self.scales[kept])

    def damaged(self, neurons: ArrayLike, net: int = 0) -> "CompensatedIK":
        """A copy in which these hidden neurons of one net, by default the main one, are silent."""
        _check_count("net", net, 0, len(self.nets) - 1)
        lost = np.ravel(neurons)
        for neuron in lost:
            _check_count("neurons", neuron, 0, self.nets[net].hidden.shape[1] - 1)
        nets = list(self.nets)
        nets[net] = nets[net].without(lost.astype(int))
        return replace(self, nets=tuple(nets))


def sample_branch(
    robot: Robot,
    centre: ArrayLike,
    spread: ArrayLike = 0.5,
    count: int = 1000,
    *,
    orientation: bool | None = None,
    seed: int = 0,
) -> np.ndarray:
    """(count, joints) on the branch of `centre`: within `spread` (rad or m) of it and the limits.

    A sample is dropped if a singularity is found on the straight way to it. A redundant arm's
    samples have no part along its self-motion at `centre`, so that each target has one answer.
    """
    joints, middle = len(robot.joint_names), as_floats("centre", centre, robot.joint_names)
    width = as_floats("spread", spread, robot.joint_names)
    _check_count("count", count, 1, _MAX_SAMPLES)
    if middle.shape != (joints,) or not ((robot.lower <= middle) & (middle <= robot.upper)).all():
        raise LinkfitError(f"`centre=` must be {joints} joint values within the limits.")
    if width.shape not in ((), (joints,)) or not ((width > 0) & (width < np.inf)).all():
        raise LinkfitError("`spread=` must be a positive number, or one for each joint.")
    if (np.where(robot.prismatic, 0, width) >= np.pi).any():
        raise LinkfitError("`spread=` must be below π, or a target has two answers a turn apart.")
    rows = 6 if _task(robot, orientation) is Task.POSE else 3
    anywhere = robot.jacobian(workspace.random_configurations(robot.chain, 8, 0))[:, :rows]
    rank = np.linalg.matrix_rank(anywhere, _RANK_TOLERANCE).max()
    at_centre = robot.jacobian(middle)[:rows]
    if not np.isfinite(at_centre).all() or np.linalg.matrix_rank(at_centre, _RANK_TOLERANCE) < rank:
        raise LinkfitError("`centre=` is singular, where branches meet. Choose one in a branch.")
    moving = np.linalg.svd(at_centre)[2][:rank].T
    rng, kept = np.random.default_rng(seed), np.empty((0, joints))
    for _ in range(_DRAWS):
        steps = rng.uniform(-width, width, (max(count, 100), joints)) @ moving @ moving.T
        q, before = middle + steps, at_centre @ moving
        good = ((robot.lower <= q) & (q <= robot.upper) & (np.abs(steps) <= width)).all(axis=1)
        for share in np.linspace(0, 1, _PATH_CHECKS + 1)[1:]:
            # Crossing a singularity turns the Jacobian's columns from right- to left-handed.
            after = robot.jacobian(middle + share * steps)[:, :rows] @ moving
            good &= np.linalg.det(after.swapaxes(-1, -2) @ before) > 0
            before = after
        kept = np.vstack([kept, q[good]])
        if len(kept) >= count:
            return kept[:count]
    raise LinkfitError("Too few samples stay on the branch and within limits. Lower `spread=`.")


def _task(robot: Robot, orientation: bool | None) -> Task:
    wanted = len(robot.joint_names) > 3 if orientation is None else orientation
    return Task.POSE if wanted else Task.POSITION


def _features(targets: np.ndarray, task: Task) -> np.ndarray:
    """The position, and for a pose its x and z axes, which never jump as angles do."""
    if task is Task.POSITION:
        return targets
    return np.concatenate([targets[..., :3, column] for column in (3, 0, 2)], axis=-1)


def _input_scaling(features: np.ndarray, reach: float, centred: bool) -> tuple[np.ndarray, ...]:
    whole = np.where(np.arange(features.shape[1]) < 3, reach or 1.0, 1.0)
    if not centred:
        return np.zeros_like(whole), whole
    low, high = features.min(axis=0), features.max(axis=0)
    return (low + high) / 2, np.where(high - low > 1e-9 * whole, (high - low) / 2, whole)


def _share(net: SigmoidNet, scale: np.ndarray, x: np.ndarray) -> np.ndarray:
    return (net(x) - 0.5) * (scale / _SWING)


def _check_count(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise LinkfitError(f"`{name}=` takes whole numbers from {least} to {most}, not {value}.")
