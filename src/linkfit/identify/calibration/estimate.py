"""Least squares with a prior about the start, whose strength the measurements decide.

The noise, and the size of each group of changes, are those that make the measurements likeliest
(MacKay's evidence rule). So many measurements move everything, and a few move only what they must.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from linkfit.identify.calibration.geometry import ARM, Geometry
from linkfit.identify.calibration.measurements import Measurements
from linkfit.identify.calibration.outliers import (
    FEWEST_FOR_OUTLIERS,
    LEAST_KEPT,
    ErrorModel,
    outlier_scores,
)
from linkfit.identify.engine import Block, minimise

Distances = Mapping[tuple[str, str], float]

_USUAL_NOISE = np.array([1e-4, 5e-4])  # m and rad: what stands in while rows are too few to tell.
_ENOUGH_FREEDOM = 20  # Degrees of freedom that tell the noise to a sixth, with no stand-in.
_LEAST_NOISE = 1e-8  # Simulated rows can be exact, which would give them infinite weight.
_GAUGE_ERROR = 1e-5  # m, of a known distance: that of a machined block.

#: The first prior, in usual sizes. A zero's is looser, or the links would bend to copy its effect.
_LOOSE, _LOOSE_ZERO = 3.0, 20.0
_NEAR_WORST = 0.6  # Of the worst residual. A smaller one may be that outlier's doing, and waits.
_APPEALS = 3  # A row that is taken back may vouch for its neighbours in the next round.


@dataclass(frozen=True, eq=False)
class GeometryEstimate:
    """`x` holds all changes, then any touched points. `kept` (rows,) marks the rows that count.

    `prior` is the standard deviation that each free change is expected to have, and `noise` that of
    one measured coordinate, in m and in rad. `covariance` is of the free changes and the points.
    """

    x: np.ndarray
    kept: np.ndarray
    prior: np.ndarray
    noise: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True, eq=False)
class CalibrationProblem:
    """`free` indexes the changes to fit. `firmness` divides how far they are expected to go."""

    geometry: Geometry
    data: Measurements
    free: np.ndarray
    distances: Distances
    firmness: float = 1.0

    @cached_property
    def _points(self) -> tuple[list[str], np.ndarray]:
        """The touched points' labels, and each row's index into those."""
        if self.data.kind != "points":
            return [], np.empty(0, int)
        labels, which = np.unique(self.data.seen, return_inverse=True)
        return labels.tolist(), which

    @cached_property
    def _unknowns(self) -> np.ndarray:
        """The elements of `x` that are fitted: the free changes, then the points."""
        return np.r_[self.free, len(self.geometry.changes) + np.arange(3 * len(self._points[0]))]

    @cached_property
    def _usual(self) -> tuple[np.ndarray, np.ndarray]:
        """Each free change's usual size, and its group."""
        changes = [self.geometry.changes[k] for k in self.free]
        groups = np.unique([change.group for change in changes], return_inverse=True)[1]
        return np.array([change.scale for change in changes]) / self.firmness, groups

    def linearised(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals (rows, width), and their Jacobian (rows, width, unknowns)."""
        # A fit ends where its reweighing starts, and that is where the next fit starts.
        last = self._last.get(key := x.tobytes())
        if last is None:
            self._last.clear()
            last = self._last[key] = self._linearised(x)
        return last

    @cached_property
    def _last(self) -> dict[bytes, tuple[np.ndarray, np.ndarray]]:
        return {}

    def _linearised(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        poses, twists = self.geometry.at(self.data.q, x)
        by_change = twists[:, : self.data.width, self.free]
        if self.data.kind != "points":
            return self.data.residuals(poses), by_change
        labels, which = self._points
        points = x[len(self.geometry.changes) :].reshape(-1, 3)
        by_point = -np.eye(3 * len(labels)).reshape(len(labels), 3, -1)[which]
        return poses[:, :3, 3] - points[which], np.dstack([by_change, by_point])

    def _gauge(self, x: np.ndarray) -> Block:
        """What fixes the arm's size when it only touches points. Shrinking would close any gap."""
        labels, count = self._points[0], len(self.geometry.changes)
        jacobian, gaps = np.zeros((len(self.distances), len(x))), []
        for row, (pair, metres) in zip(jacobian, self.distances.items(), strict=True):
            a, b = (count + 3 * labels.index(label) + np.arange(3) for label in pair)
            apart = np.linalg.norm(x[a] - x[b]) + 1e-12
            row[a], row[b] = (x[a] - x[b]) / apart, (x[b] - x[a]) / apart
            gaps.append(apart - metres)
        if labels and not self.distances:
            jacobian = self._growth[None]
            gaps.append(self._growth @ x)
        return np.array(gaps) / _GAUGE_ERROR, jacobian[:, self._unknowns] / _GAUGE_ERROR

    @cached_property
    def _growth(self) -> np.ndarray:
        """The unit change of `x`, in the links' free lengths, that is most like a larger arm."""
        geometry, unknowns = self.geometry, self._unknowns
        growth = np.zeros(len(geometry.changes) + 3 * len(self._points[0]))
        is_length = np.ones(len(unknowns), bool)
        is_length[: len(self.free)] = [geometry.changes[k].unit == "m" for k in self.free]
        is_length &= unknowns >= ARM
        jacobian = self.linearised(growth)[1].reshape(-1, len(unknowns))[:, is_length]
        outward = geometry.outward(geometry.at(self.data.q, growth)[0])
        growth[unknowns[is_length]] = np.linalg.lstsq(jacobian, outward.ravel(), 1e-3)[0]
        growth[geometry.tool :] = 0
        return growth / max(float(np.linalg.norm(growth)), 1e-9)

    def start(self, x: np.ndarray, kept: np.ndarray) -> GeometryEstimate:
        """A first estimate at the changes `x`, with a loose prior."""
        labels, which = self._points
        p = self.geometry.at(self.data.q, x)[0][:, :3, 3]
        points = [np.median(p[which == k], axis=0) for k in range(len(labels))]
        is_zero = np.isin(
            self.free, list(map(self.geometry.offset, range(self.geometry.chain.depth)))
        )
        prior = np.maximum(
            np.where(is_zero, _LOOSE_ZERO, _LOOSE) * self._usual[0], np.abs(x[self.free])
        )
        x = np.concatenate([x[: len(self.geometry.changes)], *points])
        return GeometryEstimate(x, kept, prior, _USUAL_NOISE, np.empty((0, 0)))

    def _prior(self, now: GeometryEstimate) -> tuple[np.ndarray, np.ndarray]:
        """The unknowns' means and standard deviations.

        A point is held, loosely, only so that one without rows stays where it is.
        """
        points = now.x[len(self.geometry.changes) :]
        return np.r_[np.zeros(len(self.free)), points], np.r_[now.prior, np.ones(len(points))]

    def _blocks(self, now: GeometryEstimate, values: np.ndarray) -> list[Block]:
        x = now.x.copy()
        x[self._unknowns] = values
        residuals, jacobian = (part[now.kept] for part in self.linearised(x))
        noise = np.repeat(now.noise, 3)[: self.data.width]
        mean, deviation = self._prior(now)
        return [
            ((residuals / noise).ravel(), (jacobian / noise[:, None]).reshape(-1, len(values))),
            self._gauge(x),
            ((values - mean) / deviation, np.diag(1 / deviation)),
        ]

    def _reweighed(self, now: GeometryEstimate) -> GeometryEstimate:
        """With the likeliest noise and prior, on the problem linearised at `now`."""
        residuals, jacobian = (part[now.kept] for part in self.linearised(now.x))
        # Positions and rotations each have their own noise.
        parts = [
            (residuals[:, k : k + 3].ravel(), jacobian[:, k : k + 3].reshape(-1, jacobian.shape[2]))
            for k in range(0, self.data.width, 3)
        ]
        normals, gradients = [J.T @ J for _, J in parts], [J.T @ r for r, J in parts]
        gaps, gauge = self._gauge(now.x)
        usual, groups = self._usual
        mean, deviation = self._prior(now)
        values, free, noise = now.x[self._unknowns] - mean, len(self.free), now.noise.copy()
        for number in range(14):
            normal = gauge.T @ gauge + sum(n / noise[k] ** 2 for k, n in enumerate(normals))
            gradient = gauge.T @ gaps + sum(g / noise[k] ** 2 for k, g in enumerate(gradients))
            covariance = _inverse(normal + np.diag(deviation**-2.0))
            step = -covariance @ (gradient + values / deviation**2)
            for k, (r, J) in enumerate(parts):
                freedom = max(len(r) - np.sum(covariance * normals[k]) / noise[k] ** 2, 0.0)
                stand_ins = 2 * max(1 - freedom / _ENOUGH_FREEDOM, 0.0)
                squares = np.sum((r + J @ step) ** 2) + stand_ins * _USUAL_NOISE[k] ** 2
                noise[k] = max(np.sqrt(squares / (freedom + stand_ins)), _LEAST_NOISE)
            if number < 2:  # Until the noise is known, the prior would be fitted to it.
                continue
            # Each group counts one imagined change of the usual size, beside those that were seen.
            seen = np.bincount(groups, (1 - np.diag(covariance) / deviation**2)[:free].clip(0))
            moved = np.bincount(groups, ((values + step)[:free] / usual) ** 2)
            deviation[:free] = usual * np.sqrt((moved + 1) / (seen + 1))[groups]
        return replace(now, prior=deviation[:free], noise=noise, covariance=covariance)

    def solve(self, now: GeometryEstimate, rounds: int = 3) -> GeometryEstimate:
        """Choose the noise and prior, and then the changes, in turn."""
        for _ in range(rounds):
            now = self._reweighed(now)
            x, model = now.x.copy(), partial(self._blocks, now)
            x[self._unknowns] = minimise(model, x[self._unknowns], evaluations=8, tolerance=1e-4).x
            now = replace(now, x=x)
        return now

    def without_outliers(self, now: GeometryEstimate) -> GeometryEstimate:
        """Solve without the rows that neither noise nor the arm's other errors explain."""
        now = self._without_suspects(now)
        for _ in range(_APPEALS):
            if now.kept.all() or not (back := self._error_model(now).explains(now.kept)).any():
                break
            now = self.solve(replace(now, kept=now.kept | back))
        return now

    def _without_suspects(self, now: GeometryEstimate) -> GeometryEstimate:
        """Solve, and leave out the rows that the others contradict, the worst first."""
        rows = len(self.data)
        for _ in range(12):
            now = self.solve(now)
            scores = self._outlier_scores(now)
            kept = (scores <= 1) | (now.kept & (scores < _NEAR_WORST * scores[now.kept].max()))
            too_few = rows < FEWEST_FOR_OUTLIERS or kept.sum() < LEAST_KEPT * rows
            if too_few or (kept == now.kept).all():
                return now
            now = replace(now, kept=kept)
        return self.solve(now)

    def _outlier_scores(self, now: GeometryEstimate) -> np.ndarray:
        """(rows,): the greater of each row's scores, in position and in rotation."""
        residuals, jacobian = self.linearised(now.x)
        scores = []
        for k, noise in zip(range(0, self.data.width, 3), now.noise, strict=False):
            r, J = residuals[:, k : k + 3], jacobian[:, k : k + 3] / noise
            scores.append(outlier_scores(r, J @ now.covariance @ J.mT, now.kept))
        return np.max(scores, axis=0)

    def _error_model(self, now: GeometryEstimate) -> ErrorModel:
        geometry, data = self.geometry, self.data
        residuals, jacobian = self.linearised(now.x)
        noise = np.repeat(now.noise, 3)[: data.width, None]
        sizes = np.where(geometry.chain.prismatic, geometry.length, 1.0)
        by_joint = geometry.at(data.q, now.x)[1][:, : data.width, len(geometry.changes) :] * sizes
        gaps, rows = zip(*self._blocks(now, now.x[self._unknowns])[1:], strict=True)
        prior = np.concatenate(gaps), np.vstack(rows)
        return ErrorModel(
            residuals / noise.T,
            jacobian / noise,
            by_joint / noise,
            data.q / sizes,
            prior,
            data.kind == "points",
        )


def _inverse(normal: np.ndarray) -> np.ndarray:
    """Scaled to a unit diagonal first, as the unknowns' units differ by many orders."""
    sizes = np.diag(normal) ** -0.5
    scale = np.outer(sizes, sizes)
    return np.linalg.inv(normal * scale + 1e-13 * np.eye(len(scale))) * scale
