"""The quickest timing of a given path, within the speed, acceleration, jerk and effort limits.

The path is `Cubics` in a time of its own, s, at rest at both ends. The unknown is x = (ds/dt)², a
quadratic B-spline over s. With primes for derivatives by s,

    v = q' √x        a = q'' x + q' x'/2        jerk = √x (q''' x + 3 q'' x'/2 + q' x''/2)

So speed and acceleration are linear bounds on x. Jerk and effort are linearised about the last x,
and the convex program is solved again until the duration settles.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from linkfit.motion.constraints import Constraints
from linkfit.motion.cubics import Cubics, TimedPath, subdivided
from linkfit.motion.timing.barrier import quickest

_FEWEST_PIECES = 48  # Of x, over the whole path.
_PIECES_IN_A_RAMP = 4  # In the time that the quickest joint takes to reach its full speed.
_MOST_PIECES = 32  # In one piece of the path.
_ROUNDS, _SETTLED = 10, 4e-3  # It ends when a round changes the duration by a smaller share.
_NUDGE = 1e-3  # The share of x by which efforts are differenced.
#: Where in each piece the limits are kept, and the values there of a quadratic's Bézier basis.
_PHASES = np.array([1e-7, 0.5, 1 - 1e-7])
_VALUES = np.column_stack([(1 - _PHASES) ** 2, 2 * _PHASES * (1 - _PHASES), _PHASES**2])
_SLOPES = 2 * np.column_stack([_PHASES - 1, 1 - 2 * _PHASES, _PHASES])
_BENDS = np.tile([2.0, -4.0, 2.0], (3, 1))
_TICKS = 2  # The clock's pieces in each of those of x.


@dataclass(frozen=True, eq=False)
class _Grid:
    """The path at three points in each piece of x.

    `derivatives` is (4, pieces, 3, joints). `bezier` (pieces, 3, 3) takes a piece's three
    coefficients to its Bézier points, and `basis` (3, pieces, 3, 3) to x, x' and x'' at its points.
    """

    breaks: np.ndarray
    derivatives: np.ndarray
    bezier: np.ndarray
    basis: np.ndarray

    @classmethod
    def on(cls, path: Cubics, step: float) -> "_Grid":
        breaks = subdivided(path.times, np.ceil(path.widths / step).clip(1, _MOST_PIECES))
        widths = np.diff(breaks)
        points = breaks[:-1, None] + widths[:, None] * _PHASES
        derivatives = np.reshape(path.at(points.ravel()), (4, *points.shape, -1))
        later = widths[1:] / (widths[:-1] + widths[1:])
        bezier = np.tile(np.eye(3), (len(widths), 1, 1))
        bezier[1:, 0, :2] = bezier[:-1, 2, 1:] = np.column_stack([later, 1 - later])
        h = widths[:, None, None]
        basis = np.array([_VALUES @ bezier, _SLOPES @ bezier / h, _BENDS @ bezier / h**2])
        return cls(breaks, derivatives, bezier, basis)

    def values(self, x: np.ndarray) -> np.ndarray:
        """x, x' and x'' (3, pieces, 3, 1) at the points, from the coefficients."""
        return self.basis @ _by_piece(x)

    def clock(self, x: np.ndarray) -> Cubics:
        """s over the true time, which is the integral of ds/√x."""
        points = (self.bezier @ _by_piece(x))[..., 0]
        nodes, weights = np.polynomial.legendre.leggauss(6)
        u = ((np.arange(_TICKS)[:, None] + (nodes + 1) / 2) / _TICKS).ravel()
        at_nodes = points @ np.array([(1 - u) ** 2, 2 * u * (1 - u), u**2])
        s = subdivided(self.breaks, _TICKS)
        lasting = at_nodes.reshape(-1, len(nodes)) ** -0.5 @ weights / 2 * np.diff(s)
        times = np.r_[0, np.cumsum(lasting)]
        spline = CubicSpline(times, s, bc_type=((1, np.sqrt(x[0])), (1, np.sqrt(x[-1]))))
        spans = spline.c[::-1].T * lasting[:, None] ** np.arange(4)
        return Cubics(times, spans[..., None])


def _by_piece(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x[:-2], x[1:-1], x[2:]])[..., None]


def retimed(path: Cubics, constraints: Constraints, rates: np.ndarray) -> TimedPath | None:
    """None if the arm cannot hold still somewhere on the path.

    `rates` (3, joints) are the finite limits on speed, acceleration and jerk. Between the points
    that it keeps, a limit may be passed by a little.
    """
    ramp = (rates[0] / rates[1]).min()
    grid = _Grid.on(path, min(path.duration / _FEWEST_PIECES, ramp / _PIECES_IN_A_RAMP))
    robot, holding = constraints.robot, None
    if robot.has_inertias:
        still = np.zeros(len(robot.joint_names))
        holding = robot.inverse_dynamics(grid.derivatives[0], still, still)
        if not (np.abs(holding) < constraints.bounds["effort"]).all():
            return None
    weights = np.convolve(np.diff(grid.breaks), np.ones(3)) / 3
    steady = _speed_and_acceleration_rows(grid, rates)
    x, duration = np.ones(len(weights)), np.inf
    for _ in range(_ROUNDS):
        blocks = [*steady, *_jerk_rows(grid, rates[2], x)]
        if holding is not None:
            blocks += _effort_rows(grid, constraints, holding, x)
        rows = np.concatenate([rows for rows, _ in blocks], axis=2)
        bounds = np.concatenate([np.broadcast_to(b, r.shape[:-1]) for r, b in blocks], axis=2)
        x = quickest(weights, rows.reshape(len(rows), -1, 3), bounds.reshape(len(rows), -1))
        before, duration = duration, weights @ x**-0.5
        if abs(duration - before) < _SETTLED * duration:
            break
    return TimedPath(path, grid.clock(x))


#: Rows (pieces, 3, count, 3) on each piece's coefficients, and their upper bounds.
_Block = tuple[np.ndarray, np.ndarray | float]


def _rows(grid: _Grid, *factors: np.ndarray) -> np.ndarray:
    """Those of a sum of x, x' and x'', each times its factor (pieces, 3, count)."""
    return np.stack(factors, axis=-1) @ grid.basis[: len(factors)].transpose(1, 2, 0, 3)


def _speed_and_acceleration_rows(grid: _Grid, rates: np.ndarray) -> list[_Block]:
    _, first, second, _ = grid.derivatives
    speed = _rows(grid, ((first / rates[0]) ** 2).max(axis=-1, keepdims=True))
    acceleration = _rows(grid, second / rates[1], first / rates[1] / 2)
    return [(speed, 1.0), (acceleration, 1.0), (-acceleration, 1.0)]


def _jerk_rows(grid: _Grid, limit: np.ndarray, x: np.ndarray) -> list[_Block]:
    """The bound limit/√x is convex, so its tangent errs on the safe side."""
    _, first, second, third = grid.derivatives
    value = grid.values(x)[0]
    scale = np.sqrt(value) / limit
    jerk = _rows(grid, third * scale, 1.5 * second * scale, 0.5 * first * scale)
    tangent = _rows(grid, 0.5 / value)
    return [(tangent + jerk, 1.5), (tangent - jerk, 1.5)]


def _effort_rows(
    grid: _Grid, constraints: Constraints, holding: np.ndarray, x: np.ndarray
) -> list[_Block]:
    """Through the robot's own network, so friction counts. Without it they are exact."""
    q, first, second, _ = grid.derivatives
    value, slope, _ = grid.values(x)
    values = np.array([value, value * (1 + _NUDGE), value])
    slopes = np.array([slope, slope, slope + value])
    efforts = constraints.robot.inverse_dynamics(
        q, first * np.sqrt(values), second * values + first * slopes / 2
    )
    limit = constraints.bounds["effort"]
    here, faster, quickening = efforts / limit
    by_slope = (quickening - here) / value
    steady = here - by_slope * slope
    tangent_at_rest = steady - (faster - here) / _NUDGE
    # Friction can bend an effort so that its tangent rules out standing still. The chord never does.
    at_rest = np.where(np.abs(tangent_at_rest) < 1 - _NUDGE, tangent_at_rest, holding / limit)
    rows = _rows(grid, (steady - at_rest) / value, by_slope)
    return [(rows, 1 - at_rest), (-rows, 1 + at_rest)]
