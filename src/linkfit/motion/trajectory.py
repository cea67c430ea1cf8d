"""A motion on the user's grid, and the checks that it passes before anyone sees it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.motion.layout import Layout
from linkfit.motion.limits import RATINGS, Bounds, ImpossibleMotion, face_name, point_names
from linkfit.motion.program import Group, Program
from linkfit.motion.splines import Curve

MAX_ROWS = 5_000_000
_CHECKS = 40  # In each piece of a spline, beside the output's own rows.
_ROUNDS = 8
_BOX_SLACK = 1e-6  # Metres.


@dataclass(frozen=True, eq=False)
class Trajectory:
    """`time` is (rows,), and the next four (rows, joints). `effort` is the feed-forward.

    `cost` is ∫Στ² dt, and `usage` the largest share of each rating that the motion uses.
    Collisions are not checked.
    """

    time: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    effort: np.ndarray | None
    joint_names: list[str]
    bounds: Bounds
    cost: float
    usage: dict[str, float]

    @property
    def duration(self) -> float:
        return float(self.time[-1])


def check_timing(rate: float, duration: float | None) -> None:
    if not 0 < rate <= 1e6:
        raise LinkfitError(f"The rate must be between 0 and 1,000,000 Hz, not {rate}.")
    if duration is not None and not 0 < duration * rate <= MAX_ROWS:
        raise LinkfitError(
            f"The duration must be positive, and give at most {MAX_ROWS:,} rows; not {duration} s."
        )


def _loads(
    layout: Layout, curve: Curve, leg: int, phases: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Each limit's name, and a measure (phases,) of the motion that is 1 at that limit."""
    robot, bounds = layout.robots[leg], layout.bounds
    q, v, a, jerk = curve.on_leg(leg, phases)
    signals = [v, a, jerk, *([robot.inverse_dynamics(q, v, a)] if robot.has_inertias else [])]
    for rating, signal in zip(RATINGS, signals, strict=False):
        for name, values, limit in zip(
            robot.joint_names, signal.T, getattr(bounds, rating), strict=True
        ):
            if limit < np.inf:
                yield f"{rating} limit of {name}", np.abs(values) / limit
    if bounds.boxed:
        excess = bounds.box_excess(robot.skeleton(q)[:, 1:])
        for face in np.flatnonzero(np.isfinite(bounds.box)).tolist():
            for point, name in enumerate(point_names(robot)):
                yield f"{face_name(face)[4:]}, for {name}", 1 + excess[:, point, face] - _BOX_SLACK


def survey(
    layout: Layout, curve: Curve, time: np.ndarray
) -> tuple[dict[str, float], list[np.ndarray]]:
    """Each limit's peak, at `time` and on a fine grid; and each leg's phases of broken peaks."""
    peaks: dict[str, float] = {}
    broken = []
    for leg, own in enumerate(curve.locate(time)):
        phases, found = np.union1d(curve.basis.phases(_CHECKS), own), []
        for name, load in _loads(layout, curve, leg, phases):
            load = np.nan_to_num(load, nan=np.inf)
            peaks[name] = max(peaks.get(name, 0.0), float(load.max()))
            padded = np.r_[0, load, 0]
            found += phases[(load > 1) & (load >= padded[:-2]) & (load > padded[2:])].tolist()
        broken.append(np.unique(found))
    return peaks, broken


def binding(peaks: dict[str, float], count: int = 3) -> str:
    """The limits that a motion breaks most, or else leans on."""
    worst = sorted(peaks, key=lambda name: -peaks[name])[:count]
    level = 1 + 1e-4 if peaks[worst[0]] > 1 + 1e-4 else 0.99
    return " and ".join(
        f"the {name}" for k, name in enumerate(worst) if not k or peaks[name] > level
    )


def row_times(duration: float, rate: float) -> np.ndarray:
    """Even steps, and a last row at the very end."""
    check_timing(rate, duration)
    return np.r_[np.arange(max(np.ceil(duration * rate - 1e-6), 1)) / rate, duration]


def optimise(
    layout: Layout,
    extra: Sequence[Group],
    starts: Sequence[np.ndarray],
    rate: float,
    on_grid: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """The best variables from several starts, with every limit verified between the nodes.

    Wherever one is broken a node is added, and the program is solved again. `on_grid` rounds the
    legs' durations, which then stay as they are.
    """
    watched, (lower, upper) = [np.empty(0)] * layout.legs, layout.variable_bounds()
    program = Program([*layout.groups(watched), *extra], layout.variables)
    x, cost = min((program.solve(start, lower, upper) for start in starts), key=lambda end: end[1])
    times, rounded = slice(layout.first_duration, layout.first_duration + layout.legs), False
    for _ in range(_ROUNDS + 1):
        curve = layout.unpack(x)
        rows = row_times(curve.durations.sum(), rate) if cost < np.inf else np.empty(0)
        peaks, broken = survey(layout, curve, rows)
        if cost == np.inf:
            break
        if any(map(len, broken)):
            watched = [np.union1d(*pair) for pair in zip(watched, broken, strict=True)]
            program = Program([*layout.groups(watched), *extra], layout.variables)
        elif on_grid and not rounded:
            rounded = True
            x[times] = lower[times] = upper[times] = on_grid(curve.durations)
        else:
            return x
        x, cost = program.solve(x, lower, upper)
    raise ImpossibleMotion(f"No motion was found that keeps {binding(peaks)}.")


def sampled(layout: Layout, curve: Curve, rate: float) -> Trajectory:
    """The rows to write. It raises if they, or the motion between them, break a limit."""
    time, bounds = row_times(curve.durations.sum(), rate), layout.bounds
    peaks, _ = survey(layout, curve, time)
    if max(peaks.values()) > 1:
        raise ImpossibleMotion(f"No motion was found that keeps {binding(peaks)}.")
    states = [curve.on_leg(leg, phases)[:3] for leg, phases in enumerate(curve.locate(time))]
    q, v, a = map(np.concatenate, zip(*states, strict=True))
    effort, cost, (nodes, weights) = None, 0.0, curve.basis.quadrature()
    if layout.robots[0].has_inertias:
        effort = np.concatenate(
            [r.inverse_dynamics(*s) for r, s in zip(layout.robots, states, strict=True)]
        )
        for leg, robot in enumerate(layout.robots):
            squares = robot.inverse_dynamics(*curve.on_leg(leg, nodes)[:3]) ** 2
            cost += float(curve.durations[leg] * weights @ squares.sum(axis=1))
    # Rounding alone keeps the ends from being exact.
    q[[0, -1]], v[[0, -1]], a[[0, -1]] = (curve.points[0][0], curve.points[-1][-1]), 0.0, 0.0
    usage = {name: peak for name, peak in peaks.items() if name.startswith(RATINGS)}
    names = layout.robots[0].joint_names
    return Trajectory(
        time, q.clip(bounds.lower, bounds.upper), v, a, effort, names, bounds, cost, usage
    )
