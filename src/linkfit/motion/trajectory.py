"""A motion on the user's grid, and what is said of it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.cubics import Motion
from linkfit.motion.usage import check_times, peak_shares
from linkfit.robot.robot import Robot

if TYPE_CHECKING:
    from linkfit.collision.checker import Checker

MAX_ROWS = 5_000_000  # About a gigabyte of arrays, for six joints.
_CLEARANCE_STEP = 4e-3  # Radians or metres, between the postures whose clearance is measured.
_FIRST_POSTURES = 16
_ROUNDING = 1e-6  # Metres, in a measured distance.
_QUICK_TO_MEASURE = 0.02  # Metres.
RATINGS = ("velocity", "acceleration", "jerk", "effort")


@dataclass(frozen=True)
class LeastClearance:
    """The `distance` in metres `between` the two names that come nearest, and at what `time`.

    Where no two things can come near each other, it is infinite, and there are no names.
    """

    distance: float
    between: tuple[str, str] | None
    time: float


@dataclass(frozen=True, eq=False)
class Trajectory:
    """`time` is (rows,), and the next four (rows, joints). `effort` is the feed-forward.

    `cost` is ∫Στ² dt. By each kind of limit's name, `bounds` has its values, `sources` where each
    joint's came from, and `peaks` the most that each joint takes. `usage` has the largest share of
    each rating that the motion uses. `clearance` is None if collisions were not checked, and
    `scene_clearance`, which leaves out the arm's own parts, also if there is no scene.

    `arrivals` (points,) are the times at which the start, each waypoint and the goal are reached,
    or for a blended corner, passed nearest. A cycle also has `departures`, which are later by
    each point's wait.
    """

    time: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    effort: np.ndarray | None
    joint_names: list[str]
    bounds: dict[str, np.ndarray]
    cost: float
    usage: dict[str, float]
    peaks: dict[str, np.ndarray]
    sources: dict[str, list[str]]
    clearance: LeastClearance | None
    scene_clearance: LeastClearance | None
    arrivals: np.ndarray
    departures: np.ndarray | None = None

    @property
    def duration(self) -> float:
        return float(self.time[-1])


def check_timing(rate: float, duration: float | None) -> None:
    if not 0 < rate <= 1e6:
        raise LinkfitError(f"`rate=` must be between 0 and 1,000,000 Hz, not {rate}.")
    if duration is not None and not 0 < duration * rate <= MAX_ROWS:
        raise LinkfitError(
            f"`duration=` must be positive, and give at most {MAX_ROWS:,} rows; not {duration} s."
        )


def row_times(duration: float, rate: float) -> np.ndarray:
    """Even steps, and a last row at the very end."""
    check_timing(rate, duration)
    return np.r_[np.arange(max(np.ceil(duration * rate - 1e-6), 1)) / rate, duration]


def on_a_row(duration: float, rate: float) -> float:
    """The duration, rounded up to a whole number of steps."""
    steps = max(np.ceil(duration * rate - 1e-6), 1)
    return duration if abs(steps - duration * rate) <= 1e-6 else float(steps / rate)


def trajectory_of(
    curve: Motion,
    robot: Robot,
    constraints: Constraints,
    rate: float,
    *,
    checker: "Checker | None" = None,
    released: tuple[float, Robot] | None = None,
    goal: np.ndarray | None = None,
    arrivals: np.ndarray | None = None,
) -> Trajectory:
    """The rows of a motion from rest to rest. It is measured here, and not checked.

    `released` is the time after which the arm is another, having let go of what it carried. The
    last row is exactly the `goal`, if one is given. With no `arrivals`, they are its two ends.
    """
    time = row_times(curve.duration, rate)
    rows = _states(curve, time, robot, released)
    # Between the rows too, since they may be few.
    often = check_times(curve, robot)
    states = _states(curve, often, robot, released)
    # Rounding alone could take it past a limit that it rests on.
    start = rows.position[0]
    lower, upper = constraints.bounds["position"]
    position = rows.position.clip(np.minimum(lower, start), np.maximum(upper, start))
    if goal is not None:
        position[-1] = goal
    rows.velocity[[0, -1]] = rows.acceleration[[0, -1]] = 0.0
    cost = 0.0
    if states.effort is not None:
        cost = float(np.trapezoid((states.effort**2).sum(axis=1), often))
    signals = {name: getattr(states, name) for name in RATINGS}
    shares = peak_shares(constraints, states)
    arrivals = time[[0, -1]] if arrivals is None else np.minimum(arrivals, time[-1])
    clearance = scene_clearance = None
    if checker is not None:
        clearance, scene_clearance = _clearances(checker, states.position, often, arrivals)
    return Trajectory(
        time=time,
        position=position,
        velocity=rows.velocity,
        acceleration=rows.acceleration,
        effort=rows.effort,
        joint_names=robot.joint_names,
        bounds=constraints.bounds,
        cost=cost,
        usage={limit.text: share for limit, share in shares.items() if limit.reported},
        peaks={name: np.abs(x).max(axis=0) for name, x in signals.items() if x is not None},
        sources=constraints.sources,
        clearance=clearance,
        scene_clearance=scene_clearance,
        arrivals=arrivals,
    )


def _states(
    curve: Motion, time: np.ndarray, robot: Robot, released: tuple[float, Robot] | None
) -> JointState:
    q, v, a, jerk = curve.at(time)
    if released:
        # The acceleration may step as it lets go. That row has the mass, so takes the earlier.
        a[np.abs(time - released[0]) <= 1e-9] = curve.at(np.array([released[0] - 1e-12]))[2]
    states = JointState.of(robot, q, v, a, jerk)
    if released:
        after = time > released[0] + 1e-9
        states.effort[after] = released[1].inverse_dynamics(q[after], v[after], a[after])
    return states


def _clearances(
    checker: "Checker", q: np.ndarray, time: np.ndarray, arrivals: np.ndarray
) -> tuple[LeastClearance, LeastClearance | None]:
    """The least of all, and the least to the scene, which two parts of the arm often hide."""
    travel = np.r_[0, np.cumsum(np.abs(np.diff(q, axis=0)).max(axis=1))]
    spaced = np.flatnonzero(np.diff(travel // _CLEARANCE_STEP, prepend=-1))
    # A motion that turns back at a waypoint, as a pick does, is nearest just there.
    spaced = np.union1d(spaced, time.searchsorted(arrivals).clip(max=len(q) - 1))
    q, time, in_scene = q[spaced], time[spaced], checker.world.pairs["in_scene"]
    to_scene = _least_among(checker, in_scene, q, time)
    within_arm = _least_among(
        checker, ~in_scene, q, time, to_scene.distance if to_scene else np.inf
    )
    return within_arm or to_scene or LeastClearance(np.inf, None, 0.0), to_scene


def _least_among(
    checker: "Checker",
    pairs: np.ndarray,
    q: np.ndarray,
    time: np.ndarray,
    within: float = np.inf,
) -> LeastClearance | None:
    """Of the chosen `pairs` of the checker. None if none comes `within` so many metres."""
    from linkfit.collision.measure import measured

    if not pairs.any():
        return None
    checker = checker.among(pairs)
    least = None
    if within > _QUICK_TO_MEASURE:
        # A few postures give a bound, and within that the rest are quick to measure.
        few = np.linspace(0, len(q) - 1, _FIRST_POSTURES, dtype=int)
        found = checker.clearance(q[few], 1)
        k = int(found.distance.argmin())
        if found.distance[k] < within:
            within, between = float(found.distance[k]), tuple(found.between[k])
            least = LeastClearance(within, between, float(time[few[k]]))
    distances, names = measured(checker.arm, checker.world, q, within)
    k = int(distances.argmin())
    if distances[k] < within - _ROUNDING:
        least = LeastClearance(
            float(distances[k]), tuple(checker.named(names[[k]])[0]), float(time[k])
        )
    return least
