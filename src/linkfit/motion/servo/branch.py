"""Keeping to one branch of the inverse kinematics, which only a singularity could change."""

from functools import cache
from itertools import combinations

import casadi as ca

from linkfit.ik.problem import IKProblem

#: Of the usual squared volume. Below the first the arm stands in a singularity, and may leave it on
#: either side. It stops no nearer to one than the second, or than it already is.
_SINGULAR, _NEAREST = 1e-8, 1e-6
_DRIFT = 0.99  # Of the volume. Moving along a singularity loses a little, by its curvature.


class Branch:
    """Of the posture `q`. The Jacobian's volume falls to zero at a singularity.

    `away` is the unit way in which it grows fastest, and `room` the distance to zero at that rate.
    """

    def __init__(self, problem: IKProblem, q: ca.SX) -> None:
        self._problem, symbols = problem, ca.SX.sym("q", q.numel())
        minors = self._minors(symbols)
        fixed = ca.SX.sym("minors", minors.numel())
        slope = ca.gradient(ca.dot(minors, fixed), symbols)
        (self._here,) = ca.substitute([minors], [symbols], [q])
        (slope,) = ca.substitute([slope], [symbols, fixed], [q, self._here])
        slope *= ca.DM(problem.arm.units)
        self._squared = ca.sumsqr(self._here)
        self.singular = self._squared < _SINGULAR * problem.typical_determinant
        length = ca.norm_2(slope) + 1e-300
        self.away, self.room = slope / length, ca.fmin(self._squared / length, 1e6)

    def holds(self, q: ca.SX) -> ca.SX:
        """Whether another posture is on this side of every singularity, and clear of them."""
        nearest = ca.sqrt(self._squared * _NEAREST * self._problem.typical_determinant)
        overlap = ca.dot(self._minors(q), self._here)
        return ca.logic_or(self.singular, overlap >= ca.fmin(_DRIFT * self._squared, nearest))

    def _minors(self, q: ca.SX) -> ca.SX:
        """All the Jacobian's largest minors. Together they change sign across a singularity."""
        problem = self._problem
        jacobian = problem.arm.linearised(q)[1][: problem.task.equations, :]

        @cache
        def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> ca.SX:
            if not rows:
                return ca.SX(1)
            terms = (
                (-1) ** k * jacobian[rows[0], j] * minor(rows[1:], columns[:k] + columns[k + 1 :])
                for k, j in enumerate(columns)
            )
            return sum(terms)

        rows, columns = (list(combinations(range(size), problem.rank)) for size in jacobian.shape)
        return ca.vertcat(*(minor(some, others) for some in rows for others in columns))
