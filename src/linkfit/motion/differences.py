"""The speeds, accelerations, jerks and efforts that a trajectory's rows show.

The k-th divided difference of positions, times k!, is a value that the k-th derivative of any
motion through them takes. So it proves that a limit is broken, whatever the file says of itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linkfit.motion.cubics import Cubics
from linkfit.motion.written import Rows, Written
from linkfit.robot.robot import Robot

ORDERS = {"velocity": 1, "acceleration": 2, "jerk": 3}
#: Seconds. Rows that lie closer show the motion itself. Between others, a controller makes it up.
DENSE = 0.05 + 1e-9
_NEGLIGIBLE = 1e-4  # Of a peak. Once rounding counts for less, rows further apart tell no more.
# Of a limit: room for a controller's quintic to differ from the cubic, and for an effort to be
# estimated from differences.
_QUINTIC_SLACK, _EFFORT_SLACK = 0.05, 0.01
#: Of an acceleration times a step. Where that acceleration ends between two rows, the cubic's speed
#: passes the true one by less.
_BULGE = 0.15
_FINE_ACCELERATION = 0.02  # rad/s² or m/s². Rounding that leaves less hardly moves an effort.
_SAMPLES = 16  # Of efforts, along a cubic.
# A filtered or estimated velocity is this near to the true one: a share of its peak, and rad/s.
_HONEST_SHARE, _HONEST_SPEED = 0.05, 0.01


class LeastSizes(NamedTuple):
    """`sizes` (count, joints) that a signal reaches at least, at `places` (count,) among the rows.

    `basis` ends the sentence that says so. A limit may be passed by the share `slack`.
    """

    sizes: np.ndarray
    places: np.ndarray
    basis: str
    slack: float = 0.0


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
                sizes = np.abs(column.values) - column.error
                yield LeastSizes(sizes, np.arange(len(sizes)), f"by its {name} column")
        if self.rows.velocity and order > 1:
            yield from self._by_differences(self.rows.velocity, order - 1, "by its velocities")
        if order == 1 or not self.rows.acceleration:
            yield from self._on_cubics(order)

    def _by_differences(self, signal: Written, order: int, basis: str) -> Iterator[LeastSizes]:
        """Of neighbouring rows, and then of rows ever further apart, which rounding hides less."""
        stride = 1
        while order * stride < len(self.rows):
            found = self.derivative(signal, order, stride)
            sizes = np.abs(found.values)
            yield LeastSizes(sizes - found.error, np.arange(len(sizes)) + order * stride / 2, basis)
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

    def _long_cubics(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first rows, the widths (count, 1) and the terms (4, count, joints) of long cubics."""
        widths, q, v = np.diff(self.time.values), self.rows.position.values, self.rows.velocity
        if v is None or not (widths > DENSE).any():
            return np.empty(0, int), np.empty((0, 1)), np.empty((4, 0, q.shape[1]))
        long = np.flatnonzero(widths > DENSE)
        spans = Cubics.from_states(self.time.values, q, v.values).spans[long]
        return long, widths[long, None], spans.transpose(1, 0, 2)

    def _on_cubics(self, order: int) -> Iterator[LeastSizes]:
        long, widths, (_, c1, c2, c3) = self._long_cubics()
        if not len(long) or self.rows.velocity is None:
            return
        # The terms move by at most these multiples of the errors in a piece's rise and slopes.
        moved = self.derivative(self.rows.position, 1).error[long] * widths
        moved += (self.rows.velocity.error[long] + self.rows.velocity.error[long + 1]) * widths
        if order == 1:
            turning = np.divide(-c2, 3 * c3, out=np.zeros_like(c2), where=c3 != 0).clip(0, 1)
            found = [(turning, (3 * c3 * turning + 2 * c2) * turning + c1, 1.5)]
        elif order == 2:
            found = [(np.zeros_like(c2), 2 * c2, 6), (np.ones_like(c2), 2 * c2 + 6 * c3, 6)]
        else:
            found = [(np.full_like(c3, 0.5), 6 * c3, 12)]
        slack, bulge = 0.0, np.zeros(1)
        if self.rows.acceleration:
            slack = _QUINTIC_SLACK
            bulge = _BULGE * np.abs(self.rows.acceleration.values).max(axis=0) * widths
        for phases, values, gain in found:
            sizes = (np.abs(values) - gain * moved) / widths**order - bulge
            places = long + np.take_along_axis(phases, sizes.argmax(axis=1)[:, None], 1)[:, 0]
            yield LeastSizes(sizes, places, "on the cubic between the rows", slack)

    def efforts(self, robot: Robot) -> Iterator[LeastSizes]:
        rows, q, basis = self.rows, self.rows.position.values, "by the robot's model"
        step = np.median(np.diff(self.time.values))
        if rows.velocity and rows.acceleration and step > DENSE:
            efforts = robot.inverse_dynamics(q, rows.velocity.values, rows.acceleration.values)
            yield LeastSizes(np.abs(efforts), np.arange(len(q)), basis, _EFFORT_SLACK)
        elif len(q) < 3:
            yield holding(robot, rows)
        else:
            stride, a = 1, self.derivative(rows.position, 2)
            while a.error.max() > _FINE_ACCELERATION and 4 * stride < min(len(q), 2 * DENSE / step):
                stride *= 2
                a = self.derivative(rows.position, 2, stride)
            v, middle = self.derivative(rows.position, 1, 2 * stride), q[stride:-stride]
            sizes = np.abs(robot.inverse_dynamics(middle, v.values, a.values))
            inertia = np.abs(robot.mass_matrix(middle[:: len(middle) // 100 + 1])).max(axis=0)
            places = np.arange(len(sizes)) + stride
            yield LeastSizes(sizes - a.error @ inertia, places, basis, _EFFORT_SLACK)
        long, widths, (c0, c1, c2, c3) = self._long_cubics()
        for s in np.linspace(0, 1, _SAMPLES) if len(long) and not rows.acceleration else ():
            efforts = robot.inverse_dynamics(
                ((c3 * s + c2) * s + c1) * s + c0,
                ((3 * c3 * s + 2 * c2) * s + c1) / widths,
                (6 * c3 * s + 2 * c2) / widths**2,
            )
            yield LeastSizes(np.abs(efforts), long + s, basis, _EFFORT_SLACK)

    def false_velocity(self) -> tuple[int, int, float, float] | None:
        """The first row and joint whose velocity is not the positions' rate, and those two values.

        Between rows that lie far apart, any velocities make a cubic, so none is false.
        """
        if self.rows.velocity is None or len(self.rows) < 3:
            return None
        stated, widths = self.rows.velocity, np.diff(self.time.values)[:, None]
        # Summed, the velocities give positions. The two are compared over ever more rows.
        steps = (stated.values[1:] + stated.values[:-1]) / 2 * widths
        summed = Written(np.cumsum(np.vstack([0 * steps[0], steps]), axis=0), 0 * stated.error)
        stride, top = 1, np.abs(stated.values).max(axis=0)
        while 2 * stride < len(self.rows):
            spans = self.time.values[stride:] - self.time.values[:-stride]
            if spans.min() > DENSE:
                break
            true = self.derivative(self.rows.position, 1, stride)
            said = self.derivative(summed, 1, stride)
            # A velocity may be that of the step before its row or after it.
            changes = np.pad(np.abs(np.diff(true.values, axis=0)), ((1, 1), (0, 0)), "edge")
            room = true.error + said.error + stated.error.max(axis=0) + changes[:-1] + changes[1:]
            wrong = np.abs(true.values - said.values) > room + _HONEST_SHARE * top + _HONEST_SPEED
            wrong[spans > DENSE] = False
            if wrong.any():
                row, joint = divmod(int(wrong.argmax()), len(top))
                return row + stride // 2, joint, said.values[row, joint], true.values[row, joint]
            stride *= 2
        return None


def holding(robot: Robot, rows: Rows) -> LeastSizes:
    """The efforts that hold the arm still in each row."""
    q = rows.position.values
    efforts = robot.inverse_dynamics(q, np.zeros_like(q), np.zeros_like(q))
    return LeastSizes(np.abs(efforts), np.arange(len(q)), "just to stand still")
