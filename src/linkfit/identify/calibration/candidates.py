"""The models that calibration tries, and how each does on rows that it was not fitted to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from linkfit.identify.calibration.alignment import centred
from linkfit.identify.calibration.estimate import Estimate, Problem
from linkfit.identify.calibration.verdict import improves, residuals, sizes
from linkfit.identify.compensation import compensate
from linkfit.identify.regions import folds
from linkfit.network.compensation import Compensation
from linkfit.robot import workspace

_FOLDS = 5
_SAME_EFFECT, _SAME_IN_DATA = (0.3, 0.1, 0.03, 5e-3), 1e-3


@dataclass(frozen=True, eq=False)
class Candidate:
    """`held_out` (kept rows, 3 or 6) holds each row's miss by a fit without its fold."""

    problem: Problem
    estimate: Estimate
    held_out: np.ndarray
    nets: Compensation | None = None

    def beats(self, other: "Candidate") -> bool:
        length = self.problem.geometry.length
        return improves(sizes(other.held_out, length), sizes(self.held_out, length))


def visible(problem: Problem, x: np.ndarray, frame: bool) -> tuple[np.ndarray, np.ndarray]:
    """Of the free changes, those that these measurements can tell apart, and those they cannot.

    One that only repeats what others do, in any measurement, is in neither.
    """
    geometry, data = problem.geometry, problem.data
    anywhere = geometry.at(workspace.random_configurations(geometry.chain, 100, 0), x)[1]
    order = problem.free[problem.free >= 6]
    real = geometry.distinct(anywhere, order, *_SAME_EFFECT)
    width = 6 if data.kind == "poses" else 3
    # Touching points shows as little of the base as measuring from an unknown frame does.
    order = np.r_[np.arange(6 if frame or data.kind == "points" else 0), real]
    order = geometry.distinct(anywhere[:, :width], order, *_SAME_EFFECT)
    poses, twists = geometry.at(data.q, x)
    twists = twists[:, :width]
    if data.kind == "points":
        # Touches do not show the arm's size, but a distance or the gauge does: one more row.
        outward = poses[:, :3, 3] - geometry.chain.bodies[0].T_parent_body[:3, 3]
        growth = np.tensordot(outward, twists, 2) / np.linalg.norm(outward)
        twists = centred(twists, data.seen, np.ones(len(data)))
        twists, order = np.vstack([twists, np.tile(growth, (1, 3, 1))]), order[order >= 6]
    if width * len(np.unique(data.q, axis=0)) >= 1.5 * len(order):
        order = geometry.distinct(twists, order, _SAME_IN_DATA)
    else:  # With so few rows all changes look alike, and the pull must share the miss out.
        order = order[np.abs(twists[:, :, order]).max(axis=(0, 1)) > 1e-6]
    return order, np.setdiff1d(real, order)


def fold_numbers(problem: Problem, rows: np.ndarray, seed: int) -> np.ndarray:
    """Each row's fold, or -1 outside `rows`. Repeats of a pose, and its neighbours, share one."""
    features = problem.geometry.loads(q=problem.data.q[rows])["features"]
    numbers = np.full(len(rows), -1)
    count = _FOLDS if rows.sum() > 12 else int(rows.sum())
    # Rounding joins repeats even when there are too few rows for regions to do it.
    joined = _first_within(features, 0.02) if len(features) < 500 else features
    numbers[rows] = folds(joined, count, np.random.default_rng(seed))
    return numbers


def _first_within(points: np.ndarray, gap: float) -> np.ndarray:
    return points[(np.abs(points[:, None] - points).max(axis=2) < gap).argmax(axis=1)]


def splits(numbers: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Masks of the rows to fit and the rows to hold out."""
    for fold in np.unique(numbers[numbers >= 0]):
        yield (numbers >= 0) & (numbers != fold), numbers == fold


def cross_validated(
    problem: Problem, estimate: Estimate, numbers: np.ndarray, nets: Compensation | None = None
) -> Candidate:
    """Each fold is fitted afresh, with its own pull, and with its own nets if there are any."""
    data, geometry = problem.data, problem.geometry
    held_out = np.zeros((len(data), 6 if data.kind == "poses" else 3))
    for training, held in splits(numbers):
        own = problem.solve(problem.start(estimate.x, training), rounds=2)
        extra = np.zeros(data.q.shape)
        if nets and (trained := trained_nets(problem, own, 0)):
            extra[:, ~geometry.chain.prismatic] = trained(geometry.loads(q=data.q)["features"])
        rows, poses = numbers >= 0, geometry.at(data.q, own.x, extra)[0]
        held_out[held] = residuals(poses[rows], data[rows], training[rows])[held[rows]]
    return Candidate(problem, estimate, held_out[numbers >= 0], nets)


def with_compliance(problem: Problem, estimate: Estimate) -> tuple[Problem, Estimate] | None:
    """The fit with compliance in each joint that gravity loads and that yields to it."""
    geometry = problem.geometry
    loads, first = geometry.typical_loads, geometry.tool + 6
    joints = np.flatnonzero(loads > max(0.02 * loads.max(), 1e-6))
    while len(joints):
        wider = replace(problem, free=np.r_[problem.free, first + joints])
        found = wider.solve(wider.start(estimate.x, estimate.kept))
        possible = geometry.bend.compliance[joints] + found.x[first + joints] >= 0
        if possible.all():
            return wider, found
        joints = joints[possible]
    return None


def trained_nets(problem: Problem, estimate: Estimate, seed: int) -> Compensation | None:
    """Compensation for what the estimate leaves over, as small turns of the joints."""
    geometry, kept = problem.geometry, estimate.kept
    turning = np.flatnonzero(~geometry.chain.prismatic)
    # Touches say nothing of the way between the points, where a net could do anything.
    if problem.data.kind == "points" or geometry.bend.compensation or not len(turning):
        return None
    q, miss = problem.data.q[kept], problem.linearised(estimate.x)[0][kept]
    noise = np.repeat(estimate.noise, 3)[: miss.shape[1]]
    effect = geometry.at(q, estimate.x)[1][:, : len(noise), len(geometry.changes) + turning]
    held = fold_numbers(problem, kept, seed)[kept] == 0
    features = geometry.loads(q=q)["features"]
    return compensate(features, -miss / noise, held, effect / noise[:, None], seed)
