"""The speeds, accelerations, jerks and efforts that a trajectory's rows show.

The k-th divided difference of positions, times k!, is a value that the k-th derivative of any
motion through them takes. So it proves that a limit is broken, whatever the file says of itself.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from linkfit.motion.written import Rows, Written
from linkfit.robot.robot import Robot

ORDERS = {"velocity": 1, "acceleration": 2, "jerk": 3}
#: Seconds. Rows that lie closer show the motion itself. Between others, a controller makes it up.
DENSE = 0.05 + 1e-9
ON_POLYNOMIAL = "on the {} between the rows"
_NEGLIGIBLE = 1e-4  # Of a peak. Once rounding counts for less, rows further apart tell no more.
_EFFORT_SLACK = 0.01  # Of a limit: room for an effort to be estimated from differences.
#: Where a stated acceleration changes between two rows, their quintic rings. For each order, this
#: much of the larger of the two is allowed for, times the step to the power of 2 - order.
_RINGING = {1: 0.15, 2: 1.0, 3: 30.0}
_MOST_OVERSPEED = 0.1  # Of a quintic's peak speed. More is no ringing, but its own motion.
_SHORT_STEP = 0.02  # rad or m. Over less, gravity's load hardly changes.
#: For each order: by how much errors in a piece's rise and slopes can move a cubic or a quintic.
_GAINS: dict[str, dict[int, float]] = {
    "cubic": {1: 1.5, 2: 6, 3: 12},
    "quintic": {1: 2, 2: 6, 3: 60},
}
_FINE_ACCELERATION = 0.02  # rad/s² or m/s². Rounding that leaves less hardly moves an effort.
_PHASES = np.linspace(0, 1, 33)  # At which the motion between two rows is judged.
#: A filtered or estimated rate is this near to the true one: a share of its peak, and an amount.
#: An acceleration may come and go between two rows, so only a wrong sign or unit shows in it.
_HONEST = {"velocity": (0.05, 0.01), "acceleration": (0.5, 0.2)}


class LeastSizes(NamedTuple):
    """`sizes` (count, joints) that a signal reaches at least, at `places` (count,) among the rows.

    They are the `written` sizes, less an `allowance` for rounding or for rows far apart. `basis`
    ends the sentence that says so. A limit may be passed by the share `slack`.
    """

    written: np.ndarray
    allowance: np.ndarray | float
    places: np.ndarray
    basis: str
    slack: float = 0.0

    @property
    def sizes(self) -> np.ndarray:
        return self.written - self.allowance


@dataclass(frozen=True, eq=False)
class Differences:
    """Of `rows` that have times."""

    rows: Rows
    time: Written

    def evidence(self, name: str) -> Iterator[LeastSizes]:
        """For one of `ORDERS`."""
        order = ORDERS[name]
        yield from self._by_differences(self.rows.position, order, "by its positions")
        for own, column in ((1, self.rows.velocity), (2, self.rows.acceleration)):
            if column and own == order:
                places, basis = np.arange(len(self.rows)), f"by its {name} column"
                yield LeastSizes(np.abs(column.values), column.error, places, basis)
        if self.rows.velocity and order > 1:
            yield from self._by_differences(self.rows.velocity, order - 1, "by its velocities")
        if self.rows.velocity and len(self._long):
            yield self._between_rows(order)
        if self.rows.acceleration and len(self._long) and order > 1:
            yield self._of_any_motion(order)
        if self.rows.velocity and order == 2:
            # Close rows may have estimated velocities, so this can only be told of.
            rows, widths = np.arange(len(self.rows) - 1), np.diff(self.time.values)[:, None]
            yield LeastSizes(self._least(order, rows) / widths**2, np.inf, rows + 0.5, "")

    def _by_differences(self, signal: Written, order: int, basis: str) -> Iterator[LeastSizes]:
        """Of neighbouring rows, and then of rows ever further apart, which rounding hides less."""
        stride = 1
        while order * stride < len(self.rows):
            found = self.derivative(signal, order, stride)
            sizes = np.abs(found.values)
            yield LeastSizes(sizes, found.error, np.arange(len(sizes)) + order * stride / 2, basis)
            if found.error.max() <= _NEGLIGIBLE * sizes.max():
                return
            stride *= 2

    def derivative(self, signal: Written, order: int, stride: int = 1) -> Written:
        """(rows - order x stride, joints), each from `order` + 1 rows that lie `stride` apart."""
        time, values = self.time.values[:, None], signal.values
        # An error in a row's time is one in its value, by as much as the signal moves meanwhile.
        slopes = np.abs(np.diff(values, axis=0)) / np.diff(time, axis=0)
        slopes = np.pad(slopes, ((1, 1), (0, 0)))
        error = signal.error + np.maximum(slopes[:-1], slopes[1:]) * self.time.error[:, None]
        for k in range(1, order + 1):
            widths = (time[k * stride :] - time[: -k * stride]) / k
            values = (values[stride:] - values[:-stride]) / widths
            error = (error[stride:] + error[:-stride]) / widths
        return Written(values, error)

    @cached_property
    def _long(self) -> np.ndarray:
        """The rows after which a controller makes the motion up."""
        return np.flatnonzero((np.diff(self.time.values) > DENSE) | (len(self.rows) == 2))

    @cached_property
    def _widths(self) -> np.ndarray:
        return np.diff(self.time.values)[self._long, None]

    @cached_property
    def _moved(self) -> np.ndarray:
        """(long, joints): the sum of the errors in each long piece's rise and slopes."""
        long, moved = self._long, self.derivative(self.rows.position, 1).error[self._long]
        for power, column in enumerate((self.rows.velocity, self.rows.acceleration)):
            if column:
                moved = moved + (column.error[long] + column.error[long + 1]) * self._widths**power
        return moved * self._widths

    def _allowance(self, order: int, most_ringing: np.ndarray | float = np.inf) -> np.ndarray:
        """(long, joints): for a derivative on the long pieces."""
        allowance = _GAINS[self.rows.motion][order] * self._moved / self._widths**order
        if self.rows.acceleration:
            stated = np.abs(self.rows.acceleration.values[[self._long, self._long + 1]]).max(axis=0)
            ringing = _RINGING[order] * stated * self._widths ** (2 - order)
            allowance += np.minimum(ringing, most_ringing)
        return allowance

    def _between_rows(self, order: int) -> LeastSizes:
        terms = polyder(self.rows.terms(self._long), order)
        sizes = np.abs(polyval(_PHASES, terms))  # (long, joints, phases)
        places = self._long + _PHASES[sizes.max(axis=1).argmax(axis=1)]
        basis = ON_POLYNOMIAL.format(self.rows.motion)
        peaks = sizes.max(axis=2) / self._widths**order
        allowance = self._allowance(order, _MOST_OVERSPEED * peaks if order == 1 else np.inf)
        return LeastSizes(peaks, allowance, places, basis)

    def _least(self, order: int, rows: np.ndarray) -> np.ndarray:
        """The least acceleration or jerk, by the phase, that joins positions and velocities."""
        _, _, c2, c3 = replace(self.rows, acceleration=None).terms(rows)
        # The gentlest way accelerates evenly one way and then the other. Every way has, at some
        # time, the jerk of the cubic.
        return np.abs(c3) + np.hypot(c3, 2 * c2 + 3 * c3) if order == 2 else 6 * np.abs(c3)

    def _of_any_motion(self, order: int) -> LeastSizes:
        scale, basis = self._widths**order, "on any way between the rows"
        allowance = _GAINS["cubic"][order] * self._moved / scale
        return LeastSizes(
            self._least(order, self._long) / scale, allowance, self._long + 0.5, basis
        )

    def efforts(self, robot: Robot) -> Iterator[LeastSizes]:
        rows, q = self.rows, self.rows.position.values
        inertia = np.abs(robot.mass_matrix(q[:: len(q) // 100 + 1])).max(axis=0)

        def needed(state: Iterable, error: np.ndarray, places: np.ndarray) -> LeastSizes:
            """For positions, velocities and accelerations, of which the last have this `error`."""
            sizes, basis = np.abs(robot.inverse_dynamics(*state)), "by the robot's model"
            return LeastSizes(sizes, error @ inertia, places, basis, _EFFORT_SLACK)

        step = np.median(np.diff(self.time.values))
        if rows.velocity and rows.acceleration:
            state = q, rows.velocity.values, rows.acceleration.values
            yield needed(state, rows.acceleration.error, np.arange(len(q)))
        if len(q) < 3:
            yield holding(robot, q, np.arange(len(q)))
        elif not rows.acceleration or step <= DENSE:
            stride, a = 1, self.derivative(rows.position, 2)
            while a.error.max() > _FINE_ACCELERATION and 4 * stride < min(len(q), 2 * DENSE / step):
                stride *= 2
                a = self.derivative(rows.position, 2, stride)
            v, middle = self.derivative(rows.position, 1, 2 * stride), q[stride:-stride]
            yield needed((middle, v.values, a.values), a.error, np.arange(len(middle)) + stride)
        if len(self._long):
            terms = rows.terms(self._long)
            error = self._allowance(2) if rows.velocity else np.zeros_like(terms[0])
            for phase in _PHASES:
                along = (polyval(phase, polyder(terms, k)) / self._widths**k for k in range(3))
                yield needed(along, error, self._long + phase)

    def false_rate(self, name: str) -> tuple[int, int, float, float] | None:
        """The first row and joint whose velocity, or acceleration, is not the rate that it should
        be; and the stated and the true value.

        Between rows that lie far apart, any rates make a polynomial, so none is false.
        """
        rows, (share, amount) = self.rows, _HONEST[name]
        signal, stated = rows.position, rows.velocity
        if name == "acceleration" and stated:
            signal, stated = stated, rows.acceleration
        if stated is None or len(rows) < 3:
            return None
        # Summed, the rates give the signal. The two are compared over ever more rows.
        steps = (stated.values[1:] + stated.values[:-1]) / 2 * np.diff(self.time.values)[:, None]
        summed = Written(np.cumsum(np.vstack([0 * steps[0], steps]), axis=0), 0 * stated.error)
        stride, top = 1, np.abs(stated.values).max(axis=0)
        while 2 * stride < len(self.rows):
            spans = self.time.values[stride:] - self.time.values[:-stride]
            if spans.min() > DENSE:
                break
            true = self.derivative(signal, 1, stride)
            said = self.derivative(summed, 1, stride)
            # A rate may be that of the step before its row or after it.
            changes = np.pad(np.abs(np.diff(true.values, axis=0)), ((1, 1), (0, 0)), "edge")
            room = true.error + said.error + stated.error.max(axis=0) + changes[:-1] + changes[1:]
            wrong = np.abs(true.values - said.values) > room + share * top + amount
            wrong[spans > DENSE] = False
            if wrong.any():
                row, joint = divmod(int(wrong.argmax()), len(top))
                return row + stride // 2, joint, said.values[row, joint], true.values[row, joint]
            stride *= 2
        return None


def holding(robot: Robot, q: np.ndarray, places: np.ndarray) -> LeastSizes:
    """The efforts that hold the arm still in postures (count, joints)."""
    efforts = robot.inverse_dynamics(q, np.zeros_like(q), np.zeros_like(q))
    return LeastSizes(np.abs(efforts), 0.0, places, "just to stand still")


def holding_all_the_way(robot: Robot, rows: Rows) -> Iterator[LeastSizes]:
    """In rows that have no times, and on the lines between them."""
    q = rows.position.values
    yield holding(robot, q, np.arange(len(q)))
    far = np.flatnonzero(np.abs(np.diff(q, axis=0)).max(axis=1) > _SHORT_STEP)
    for phase in _PHASES[1:-1] if len(far) else ():
        yield holding(robot, q[far] + phase * (q[far + 1] - q[far]), far + phase)
