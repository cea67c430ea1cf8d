"""The quickest timing of a given path, within the speed, acceleration, jerk and effort limits.

The path is `Cubics` in a time of its own, s, at rest at both ends. The unknown is x = (ds/dt)², a
quadratic B-spline over s. With primes for derivatives by s,

    v = q' √x        a = q'' x + q' x'/2        jerk = √x (q''' x + 3 q'' x'/2 + q' x''/2)

So speed and acceleration are linear bounds on x. Jerk and effort are linearised about the last x,
and the convex program is solved again until the duration settles.
"""

from dataclasses import dataclass

import numpy as np

from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.cubics import Cubics, TimedPath, graded, subdivided
from linkfit.motion.timing.barrier import quickest
from linkfit.motion.usage import AIMED
from linkfit.robot.robot import Robot

_FEWEST_PIECES, _FEWEST_CLOSE_PIECES = 48, 100  # Of x, over the whole path.
_PIECES_IN_A_RAMP = 4  # In the time that the quickest joint takes to reach its full speed.
_MOST_PIECES = 32  # In one piece of the path.
_SHORTEST = 5e-4  # Seconds. No shorter piece is split, or rounding would swamp its jerk.
_ROUNDS, _SETTLED = 12, 0.05  # A round that changes the pace by less was linearised well enough.
_REFINEMENTS, _SWOLLEN = 5, 1.01  # For a smaller excess, the whole motion is slowed.
#: Under a cap, that would take from a steady speed. So less is let pass, and more points checked.
_CAPPED_REFINEMENTS, _CAPPED_SWOLLEN = 8, 1.003
_CHECKS, _CAPPED_CHECKS = 2, 4  # Steps in each piece of the clock.
_FULL = 1 - 1e-6  # A posture that takes a whole effort limit to hold must still leave some room.
_NUDGE = 1e-3  # The share of x by which efforts are differenced.
#: Where in each piece the limits are kept, and the values there of a quadratic's Bézier basis.
_PHASES = np.array([1e-7, 0.5, 1 - 1e-7])
_VALUES = np.column_stack([(1 - _PHASES) ** 2, 2 * _PHASES * (1 - _PHASES), _PHASES**2])
_SLOPES = 2 * np.column_stack([_PHASES - 1, 1 - 2 * _PHASES, _PHASES])
_BENDS = np.tile([2.0, -4.0, 2.0], (3, 1))
_STEEPEST = 8.0  # A ratio of neighbours in x. Past ten, no two cubics could follow it.
_GUESSED_RISE = 2.0  # The same ratio, on leaving a corner by pieces that double.


@dataclass(frozen=True, eq=False)
class _Grid:
    """The path at three points in each piece of x.

    `derivatives` is (4, pieces, 3, joints). `bezier` (pieces, 3, 3) takes a piece's three
    coefficients to its Bézier points, and `basis` (pieces, 3, 3, 3) to each point's x, x' and x''.
    """

    breaks: np.ndarray
    derivatives: np.ndarray
    bezier: np.ndarray
    basis: np.ndarray
    #: (pieces,): the most that the tool's speed may be in each.
    tool_speeds: np.ndarray

    @classmethod
    def on(cls, path: Cubics, breaks: np.ndarray, tool_speeds: np.ndarray) -> "_Grid":
        """`tool_speeds` are for the path's own pieces."""
        widths = np.diff(breaks)
        points = breaks[:-1, None] + widths[:, None] * _PHASES
        derivatives = np.reshape(path.at(points.ravel()), (4, *points.shape, -1))
        later = widths[1:] / (widths[:-1] + widths[1:])
        bezier = np.tile(np.eye(3), (len(widths), 1, 1))
        bezier[1:, 0, :2] = bezier[:-1, 2, 1:] = np.column_stack([later, 1 - later])
        h = widths[:, None, None]
        basis = np.stack([_VALUES @ bezier, _SLOPES @ bezier / h, _BENDS @ bezier / h**2], axis=2)
        own = np.searchsorted(path.times[1:-1], points[:, 1])
        return cls(breaks, derivatives, bezier, basis, tool_speeds[own])

    @property
    def centres(self) -> np.ndarray:
        """Where each coefficient counts most."""
        return np.r_[self.breaks[0], (self.breaks[:-1] + self.breaks[1:]) / 2, self.breaks[-1]]

    def values(self, x: np.ndarray) -> np.ndarray:
        """x, x' and x'' (3, pieces, 3, 1) at the points, from the coefficients."""
        return (self.basis @ _by_piece(x)[:, None]).transpose(2, 0, 1, 3)

    def clock(self, x: np.ndarray) -> Cubics:
        """s over the true time. Two cubics in each piece meet x and x' exactly at both its ends."""
        first, middle, last = (self.bezier @ _by_piece(_tamed(x)))[..., 0].T
        widths = np.diff(self.breaks)
        v0, v1 = np.sqrt(first), np.sqrt(last)
        a0, a1 = (middle - first) / widths, (last - middle) / widths
        # Each cubic lasts h, and covers its share of: width = h (v0 + v1) + h² (a0 - a1) / 3.
        h = 2 * widths / (v0 + v1 + np.sqrt((v0 + v1) ** 2 + 4 * widths * (a0 - a1) / 3))
        halfway = (v1 - v0) / h - (a0 + a1) / 2
        early = np.array([self.breaks[:-1], v0 * h, a0 * h**2 / 2, (halfway - a0) * h**2 / 6])
        speed = v0 + h * (a0 + halfway) / 2
        late = [early.sum(axis=0), speed * h, halfway * h**2 / 2, (a1 - halfway) * h**2 / 6]
        spans = np.array([early, late]).transpose(2, 0, 1).reshape(-1, 4, 1)
        return Cubics(np.r_[0, np.cumsum(h.repeat(2))], spans)


def _tamed(x: np.ndarray, steepest: float = _STEEPEST) -> np.ndarray:
    """The largest below `x` whose neighbours are within a factor `steepest` of each other."""
    rise = np.log(steepest) * np.arange(len(x))
    logs = np.minimum.accumulate(np.log(x) - rise) + rise
    return np.exp(np.minimum.accumulate((logs + rise)[::-1])[::-1] - rise)


def _by_piece(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x[:-2], x[1:-1], x[2:]])[..., None]


def retimed(
    path: Cubics,
    constraints: Constraints,
    rates: np.ndarray,
    tool_speeds: np.ndarray | float = np.inf,
    *,
    closely: bool = False,
) -> TimedPath:
    """For a path on which the arm can hold still everywhere.

    `rates` (3, joints) are the finite limits on speed, acceleration and jerk. `tool_speeds` caps
    the tool point's speed in m/s, everywhere or in each of the path's pieces. Between the points at
    which they are kept, a limit may be passed by a little.

    A path whose own time is far from the one it needs, as at sharp corners, is timed `closely`.
    """
    tool_speeds = np.broadcast_to(tool_speeds, path.widths.shape)
    ramp = (rates[0] / rates[1] + rates[1] / rates[2]).min()
    step = max(min(path.duration / _FEWEST_PIECES, ramp / _PIECES_IN_A_RAMP), _SHORTEST)
    if closely:
        step = min(step, max(path.duration / _FEWEST_CLOSE_PIECES, _SHORTEST))
    breaks = subdivided(path.times, np.ceil(path.widths / step).clip(1, _MOST_PIECES))
    grid = _Grid.on(path, graded(breaks) if closely else breaks, tool_speeds)
    x = _first_guess(grid, rates) if closely else np.ones(len(breaks) + 1)
    caution = np.ones(len(grid.breaks) - 1)
    is_capped, tried = _is_capped(tool_speeds), []
    for _ in range(_CAPPED_REFINEMENTS if is_capped else _REFINEMENTS):
        x = _solved(grid, constraints, rates, x, caution)
        motion = TimedPath(path, grid.clock(x))
        shares = _shares(motion, constraints, rates, grid.tool_speeds)
        tried.append(motion.lasting(motion.duration * max(shares.max(), 1.0)))
        swollen = shares > (_CAPPED_SWOLLEN if is_capped else _SWOLLEN)
        if not swollen.any():
            return tried[-1]
        # Where a limit is passed between the points, a piece is split, or else held further back.
        split = swollen & (np.diff(motion.times[::2]) > _SHORTEST)
        caution = np.where(swollen & ~split, caution * shares**2, caution)
        breaks = subdivided(grid.breaks, np.where(split, 3, 1))
        # Where a cap sets in, x falls steeply, and a wide piece beside fine ones would hide that.
        coarse, grid = grid, _Grid.on(path, graded(breaks) if is_capped else breaks, tool_speeds)
        caution = caution[np.searchsorted(coarse.breaks[1:-1], grid.centres[1:-1])]
        x = np.interp(grid.centres, coarse.centres, x)
    return min(tried, key=lambda motion: motion.duration)


def _first_guess(grid: _Grid, rates: np.ndarray) -> np.ndarray:
    """No more than 1, nor than any limit allows at a steady pace, and never rising steeply."""
    shares = np.abs(grid.derivatives[1:] / rates[:, None, None]).max(axis=(2, 3))
    most = 1 / np.max([shares[0] ** 2, shares[1], shares[2] ** (2 / 3)], axis=0).clip(min=1)
    return _tamed(np.r_[most[0], most, most[-1]], _GUESSED_RISE)


def _is_capped(tool_speeds: np.ndarray) -> bool:
    return bool(np.isfinite(tool_speeds).any())


def _shares(
    motion: TimedPath, constraints: Constraints, rates: np.ndarray, tool_speeds: np.ndarray
) -> np.ndarray:
    """(pieces of x,): the factor by which each would have to be slowed."""
    checks = _CAPPED_CHECKS if _is_capped(tool_speeds) else _CHECKS
    times = subdivided(motion.times, checks, _PHASES[0])
    states = JointState.of(constraints.robot, *motion.at(times))
    shares = [
        np.abs(states.velocity) / rates[0],
        np.sqrt(np.abs(states.acceleration) / rates[1]),
        np.cbrt(np.abs(states.jerk) / rates[2]),
    ]
    if states.effort is not None:
        shares.append(np.abs(states.effort) / (AIMED * constraints.bounds["effort"]))
    most = np.max(shares, axis=0).reshape(len(tool_speeds), -1).max(axis=1)
    if _is_capped(tool_speeds):
        speeds = tool_speed(constraints.robot, states.position, states.velocity)
        most = np.maximum(most, speeds.reshape(len(tool_speeds), -1).max(axis=1) / tool_speeds)
    return most


def tool_speed(robot: Robot, q: np.ndarray, v: np.ndarray) -> np.ndarray:
    """(...,) in m/s, at joint values and velocities (..., joints)."""
    return np.linalg.norm((robot.jacobian(q)[..., :3, :] @ v[..., None])[..., 0], axis=-1)


def _solved(
    grid: _Grid, constraints: Constraints, rates: np.ndarray, x: np.ndarray, caution: np.ndarray
) -> np.ndarray:
    """The best coefficients, from these. Each piece's bounds are tighter by its `caution`."""
    robot = constraints.robot
    weights = np.convolve(np.diff(grid.breaks), np.ones(3)) / 3
    steady = _speed_and_acceleration_rows(grid, robot, rates)
    for _ in range(_ROUNDS):
        blocks = [*steady, *_jerk_rows(grid, rates[2], x)]
        if robot.has_inertias and np.isfinite(constraints.bounds["effort"]).any():
            blocks += _effort_rows(grid, constraints, x)
        rows = np.concatenate([rows / np.expand_dims(bound, -1) for rows, bound in blocks], axis=2)
        # In units of the last x, so that the program starts near its answer.
        scaled = rows.reshape(len(rows), -1, 3) * (caution[:, None, None] * _by_piece(x).mT)
        before, x = x, x * quickest(weights / np.sqrt(x), scaled)
        if weights @ np.abs(x**-0.5 - before**-0.5) < _SETTLED * weights @ x**-0.5:
            break
    return x


#: Rows (pieces, 3, count, 3) on each piece's coefficients, and their upper bounds.
_Block = tuple[np.ndarray, np.ndarray | float]


def _rows(grid: _Grid, *factors: np.ndarray) -> np.ndarray:
    """Those of a sum of x, x' and x'', each times its factor (pieces, 3, count)."""
    return np.stack(factors, axis=-1) @ grid.basis[:, :, : len(factors)]


def _speed_and_acceleration_rows(grid: _Grid, robot: Robot, rates: np.ndarray) -> list[_Block]:
    q, first, second, _ = grid.derivatives
    share = np.abs(first / rates[0]).max(axis=-1)
    if _is_capped(grid.tool_speeds):
        share = np.maximum(share, tool_speed(robot, q, first) / grid.tool_speeds[:, None])
    speed = _rows(grid, share[..., None] ** 2)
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


def _effort_rows(grid: _Grid, constraints: Constraints, x: np.ndarray) -> list[_Block]:
    """Through the robot's own network, so friction counts. Without it they are exact."""
    q, first, second, _ = grid.derivatives
    value, slope, _ = grid.values(x)
    values = np.array([value, value * (1 + _NUDGE), value, 0 * value])
    slopes = np.array([slope, slope, slope + value, 0 * slope])
    efforts = constraints.robot.inverse_dynamics(
        q, first * np.sqrt(values), second * values + first * slopes / 2
    )
    limit = AIMED * constraints.bounds["effort"]
    here, faster, quickening, holding = efforts / limit
    by_slope = (quickening - here) / value
    steady = here - by_slope * slope
    tangent_at_rest = steady - (faster - here) / _NUDGE
    # Friction can bend an effort so that its tangent rules out rest. The chord never does.
    at_rest = np.where(np.abs(tangent_at_rest) < 1 - _NUDGE, tangent_at_rest, holding)
    at_rest = at_rest.clip(-_FULL, _FULL)
    rows = _rows(grid, (steady - at_rest) / value, by_slope)
    return [(rows, 1 - at_rest), (-rows, 1 + at_rest)]
