"""Keeping to one branch of the inverse kinematics, which only a singularity could change."""

from functools import cache
from itertools import combinations

import casadi as ca

from linkfit.ik.problem import IKProblem
from linkfit.network.algebra import choose

ROOM = 0.03  # Radians that are kept from a singularity. An elbow loses 0.1 mm of reach.
_NEAREST = 0.6 * ROOM  # No way to stop ends nearer, unless it starts so.
#: Of the usual squared volume. Below it the arm stands in a singularity, and may leave either way.
_SINGULAR = 1e-8
#: The share of its volume that an arm may lose in moving along a singularity: anyhow, and for each
#: radian. The volume also holds the distances from all the others.
_DRIFT, SLOPE = 0.01, 2.0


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

    def holds(self, q: ca.SX, travel: ca.SX) -> ca.SX:
        """Whether another posture is on this side of every singularity, and clear of them.

        An arm that is very near one already may `travel` so many radians along it.
        """
        along = choose(self.room < 1.1 * _NEAREST, ca.fmin(1.5 * SLOPE * travel, 0.5), 0)
        share = ca.fmin(1 - _DRIFT - along, _NEAREST / self.room)
        overlap = ca.dot(self._minors(q), self._here)
        return ca.logic_or(self.singular, overlap >= share * self._squared)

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
