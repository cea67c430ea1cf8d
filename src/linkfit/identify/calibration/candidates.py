"""The models that calibration tries, and how each does on rows that it was not fitted to."""

from dataclasses import dataclass, replace

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.identify import regions
from linkfit.identify.calibration.estimate import CalibrationProblem, GeometryEstimate
from linkfit.identify.calibration.geometry import ARM
from linkfit.identify.calibration.measurements import Measurements, centred
from linkfit.identify.calibration.verdict import held_out_residuals, improves
from linkfit.identify.compensation import compensate
from linkfit.network.compensation import Compensation
from linkfit.robot import workspace

#: The share of its effect that a change must have to itself: in any poses, pass by pass, and then
#: in those that were measured. One with less would have to be huge to explain anything.
_OWN_EFFECT, _OWN_EFFECT_IN_DATA = (0.3, 0.1, 0.03, 5e-3), 1e-3
_ROWS_PER_CHANGE = 1.5  # With fewer residuals than this for each, all changes look alike.
_FEW_ROWS = 12  # These are held out one by one, since they could not spare a fifth.
_SAME_POSE = 0.02  # rad or m. Readings that differ by less are repeats of one pose.
_LOADED = 0.02  # Of the largest gravity torque. Under less, a joint's sag would not show.


@dataclass(frozen=True, eq=False)
class ValidatedModel:
    """`held_out` (kept rows, width) holds each row's residuals by a fit without its fold."""

    problem: CalibrationProblem
    estimate: GeometryEstimate
    held_out: np.ndarray
    nets: Compensation | None = None


def visible(
    problem: CalibrationProblem, x: np.ndarray, frame: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Of the free changes, those that these measurements can tell apart, and those they cannot.

    One that only repeats what others do, in any measurement, is in neither.
    """
    geometry, data = problem.geometry, problem.data
    anywhere = geometry.at(workspace.random_configurations(geometry.chain, 100, 0), x)[1]
    order = real = geometry.distinct(anywhere, problem.free[problem.free >= ARM], *_OWN_EFFECT)
    # Touching points shows as little of the base as measuring from an unknown frame does.
    if frame or data.kind == "points":
        order = np.r_[np.arange(ARM), real]
    order = geometry.distinct(anywhere[:, : data.width], order, *_OWN_EFFECT)
    poses, twists = geometry.at(data.q, x)
    twists = twists[:, : data.width]
    if data.kind == "points":
        # Touches do not show the arm's size, but a distance or the gauge does: one more row.
        outward = geometry.outward(poses)
        growth = np.tensordot(outward, twists, 2) / np.linalg.norm(outward)
        twists = centred(twists, data.seen, np.ones(len(data)))
        twists, order = np.vstack([twists, np.tile(growth, (1, 3, 1))]), order[order >= ARM]
    if data.width * len(np.unique(data.q, axis=0)) >= _ROWS_PER_CHANGE * len(order):
        order = geometry.distinct(twists, order, _OWN_EFFECT_IN_DATA)
    else:  # The prior must share the error out among all that have any effect.
        order = order[np.abs(twists[:, :, order]).max(axis=(0, 1)) > 1e-6]
    return order, np.setdiff1d(real, order)


def best_model(
    problem: CalibrationProblem, start: GeometryEstimate, seed: int
) -> tuple[ValidatedModel, np.ndarray]:
    """Geometry, then compliance, then nets, each if it helps on held-out rows; and the folds."""
    rigid, length = problem.without_outliers(start), problem.geometry.length
    compliant = _with_compliance(problem, rigid)
    if compliant:  # A row that only sags is no outlier.
        compliant = compliant[0], compliant[0].without_outliers(compliant[1])
        rigid = problem.solve(replace(rigid, kept=compliant[1].kept))
    folds = _folds(problem, rigid.kept, seed)
    if folds.max() < 1:
        raise LinkfitError("The rows are all of nearly one pose. Measure in different poses.")
    best = _cross_validated(problem, rigid, folds)
    if compliant:
        other = _cross_validated(*compliant, folds)
        if improves(best.held_out, other.held_out, length):
            best = other
    if nets := _trained_nets(best.problem, best.estimate, seed):
        other = _cross_validated(best.problem, best.estimate, folds, nets)
        if improves(best.held_out, other.held_out, length):
            best = other
    return best, folds


def least_noise(problem: CalibrationProblem, start: GeometryEstimate) -> float:
    """The metres of noise that the geometry leaves, with compliance if that leaves less."""
    rigid = problem.solve(start)
    compliant = _with_compliance(problem, rigid)
    return float(min(rigid.noise[0], compliant[1].noise[0] if compliant else np.inf))


def _folds(problem: CalibrationProblem, rows: np.ndarray, seed: int) -> np.ndarray:
    """Each row's fold, or -1 outside `rows`. Repeats of a pose, and its neighbours, share one."""
    features = problem.geometry.loads(q=problem.data.q[rows])["features"]
    if len(features) < 500:  # Among more, the regions are wide enough to join the repeats.
        repeats = np.abs(features[:, None] - features).max(axis=2) < _SAME_POSE
        features = features[repeats.argmax(axis=1)]
    count = regions.FOLDS if len(features) > _FEW_ROWS else len(features)
    folds = np.full(len(rows), -1)
    folds[rows] = regions.folds(features, count, np.random.default_rng(seed))
    return folds


def _cross_validated(
    problem: CalibrationProblem,
    estimate: GeometryEstimate,
    folds: np.ndarray,
    nets: Compensation | None = None,
) -> ValidatedModel:
    """Each fold is fitted afresh, with its own prior, and with its own nets if there are any."""
    data, geometry = problem.data, problem.geometry

    def refit(training: np.ndarray) -> tuple[np.ndarray, Measurements]:
        own = problem.solve(problem.start(estimate.x, training), rounds=2)
        extra = np.zeros(data.q.shape)
        if nets and (trained := _trained_nets(problem, own, 0)):
            extra[:, ~geometry.chain.prismatic] = trained(geometry.loads(q=data.q)["features"])
        return geometry.at(data.q, own.x, extra)[0], data

    return ValidatedModel(problem, estimate, held_out_residuals(refit, folds, data.width), nets)


def _with_compliance(
    problem: CalibrationProblem, estimate: GeometryEstimate
) -> tuple[CalibrationProblem, GeometryEstimate] | None:
    """The fit with compliance in each joint that gravity loads and that yields to it."""
    geometry, loads = problem.geometry, problem.geometry.typical_loads
    joints = np.flatnonzero(loads > max(_LOADED * loads.max(), 1e-6))
    while len(joints):
        changes = geometry.compliance + joints
        wider = replace(problem, free=np.r_[problem.free, changes])
        found = wider.solve(wider.start(estimate.x, estimate.kept))
        possible = geometry.deflection.compliance[joints] + found.x[changes] >= 0
        if possible.all():
            return wider, found
        joints = joints[possible]
    return None


def _trained_nets(
    problem: CalibrationProblem, estimate: GeometryEstimate, seed: int
) -> Compensation | None:
    """Compensation for what the estimate leaves over, as small turns of the joints."""
    geometry, data, kept = problem.geometry, problem.data, estimate.kept
    turning = np.flatnonzero(~geometry.chain.prismatic)
    # Touches say nothing of the way between the points, where a net could do anything.
    if data.kind == "points" or geometry.deflection.compensation or not len(turning):
        return None
    q, residuals = data.q[kept], problem.linearised(estimate.x)[0][kept]
    noise = np.repeat(estimate.noise, 3)[: data.width]
    effect = geometry.at(q, estimate.x)[1][:, : data.width, len(geometry.changes) + turning]
    held = _folds(problem, kept, seed)[kept] == 0
    features = geometry.loads(q=q)["features"]
    return compensate(features, -residuals / noise, held, effect / noise[:, None], seed)
