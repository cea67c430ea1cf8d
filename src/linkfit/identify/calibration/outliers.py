"""Whether a row misses by more than its own uncertainty explains.

A fit is least sure of the rows that are least like the others, and those teach it most. So a miss
is weighed against the noise, the fit's uncertainty there, and the errors that no geometry removes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from linkfit.identify.engine import Block

FEWEST_FOR_OUTLIERS = 8  # With fewer rows, the others cannot outvote one.
LEAST_KEPT = 0.7  # If more rows disagree with the model, the model is at fault.
_OUTLIER = 3.5  # Times the median residual, which is 5.4 standard deviations of normal noise.
_MEDIAN = {3: 1.538, 6: 2.313}  # Of the length of so many standard normal values.
_LEAST_OUTLIER = 1e-5  # m or rad. Less is no mistake, however exact the other rows are.
_EVIDENT = 3.0  # The gain in log likelihood that noise alone gives in one fit of fifty.
#: Model error is not normal: backlash flips, and sag grows where no row was. It is given this many
#: times the room that its standard deviation would get.
_HEAVY_TAIL = 2.5
_ENOUGH_ROWS = 200  # These tell the sizes of the errors to a twentieth.
_WIDEST = 8.0  # In the logarithm of a variance, either way from the fit's noise.


def _limit(rows: int) -> float:
    """In median residuals. The fewer rows there are, the less sure their median is."""
    return _OUTLIER * (1 + 4 / rows)


def outlier_scores(residuals: np.ndarray, leverages: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Each row's studentised residual, over the size that would make it an outlier.

    `residuals` are (rows, 3), and `leverages` (rows, 3, 3) the fit's variance over the noise's.
    """
    # A fit shrinks the residuals of its own rows, and adds its error to those of the others.
    sign = np.where(kept, -1.0, 1.0)[:, None, None]
    variances, axes = np.linalg.eigh(np.eye(3) + sign * leverages)
    along = np.einsum("rij,ri->rj", axes, residuals)
    size = np.sqrt(np.sum(along**2 / variances.clip(1e-4), axis=1))
    return size / max(_limit(len(size)) * float(np.median(size)), _LEAST_OUTLIER)


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """A linearised fit whose joints also have errors: some from row to row, and some periodic.

    `residuals` (rows, width) and their Jacobians by the `unknowns` and by the `joints`' `angles`
    (rows, joints) are in units of the fit's noise. `prior` is all else that holds the unknowns.
    Variances are those of the joints' two errors, and then of the noise in each three residuals.
    """

    residuals: np.ndarray
    unknowns: np.ndarray
    joints: np.ndarray
    angles: np.ndarray
    prior: Block
    #: Touches have no instrument to be noisy, so all their scatter is error of the model.
    touches: bool

    def explains(self, kept: np.ndarray) -> np.ndarray:
        """(rows,): the rows left out whose miss is no surprise, if the others show model error."""
        found, some = np.zeros(len(kept), bool), np.flatnonzero(kept)
        variances = self._likeliest(some[:: len(some) // _ENOUGH_ROWS + 1])
        if variances is None:
            return found
        variances[: None if self.touches else 2] *= _HEAVY_TAIL**2
        step, normal, _ = self._fit(some, variances)
        design, own = self._design(~kept, variances), self._own_variance(~kept, variances)
        miss = self.residuals[~kept] + design @ step
        predicted = own + design @ np.linalg.solve(normal, np.eye(len(normal))) @ design.mT
        size = np.sqrt(np.sum(miss * np.linalg.solve(predicted, miss[..., None])[..., 0], axis=1))
        found[~kept] = size < _limit(len(kept)) * _MEDIAN[miss.shape[1]]
        return found

    def _likeliest(self, rows: np.ndarray) -> np.ndarray | None:
        """The variances, or None if noise alone explains the rows about as well."""
        noises = self.residuals.shape[1] // 3

        def cost(logarithms: np.ndarray) -> float:
            return self._fit(rows, np.exp(logarithms))[2]

        def least(joints: tuple[float, float], start: float) -> optimize.OptimizeResult:
            bounds = [joints] * 2 + [(-_WIDEST, _WIDEST)] * noises
            guess = np.r_[start, start, np.zeros(noises)]
            return optimize.minimize(cost, guess, method="L-BFGS-B", bounds=bounds, tol=1e-4)

        both = least((-_WIDEST, _WIDEST), -1.0)
        if self.touches or both.fun < least((-_WIDEST, -_WIDEST), -_WIDEST).fun - _EVIDENT:
            return np.exp(both.x)
        return None

    def _by_joint(self, rows: np.ndarray) -> np.ndarray:
        """Scaled so that a variance of one is as large as the noise."""
        return self.joints[rows] / np.sqrt(np.mean(np.sum(self.joints**2, axis=2)))

    def _own_variance(self, rows: np.ndarray, variances: np.ndarray) -> np.ndarray:
        by_joint = self._by_joint(rows)
        return variances[0] * by_joint @ by_joint.mT + np.diag(np.repeat(variances[2:], 3))

    def _design(self, rows: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """By the unknowns, and then by each joint's first two harmonics, in standard deviations."""
        by_joint, angles = self._by_joint(rows), self.angles[rows, None]
        waves = [wave(k * angles) * by_joint for k in (1, 2) for wave in (np.sin, np.cos)]
        return np.dstack([self.unknowns[rows], np.sqrt(variances[1] / 2) * np.dstack(waves)])

    def _fit(self, rows: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The best step, its normal matrix, and the negative log likelihood of the `variances`."""
        root = np.linalg.cholesky(self._own_variance(rows, variances))
        both = np.dstack([self._design(rows, variances), self.residuals[rows]])
        both = (np.linalg.inv(root) @ both).reshape(-1, both.shape[2])
        products, count = both.T @ both, self.unknowns.shape[2]
        held, own = np.column_stack(self.prior[::-1]), np.r_[:count, -1]
        products[np.ix_(own, own)] += held.T @ held
        normal, gradient = products[:-1, :-1], products[:-1, -1]
        normal[count:, count:] += np.eye(len(normal) - count)
        step = -np.linalg.solve(normal, gradient)
        volume = np.linalg.slogdet(normal)[1] / 2 + np.log(root.diagonal(0, 1, 2)).sum()
        return step, normal, float((products[-1, -1] + gradient @ step) / 2 + volume)
