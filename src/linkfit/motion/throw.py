"""Throwing a mass from the tool to a point, with the least effort."""

from dataclasses import dataclass, replace

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, interpolate, optimize

from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError, warn
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.flight import ArmDistances, Flight
from linkfit.motion.layout import ACCELERATION_SCALE, MotionLayout
from linkfit.motion.limits import (
    BALL_RADIUS,
    LARGEST_RADIUS,
    MARGIN,
    ROBOT_LIMITS,
    ImpossibleMotion,
    Limits,
)
from linkfit.motion.optimise import optimise, sampled
from linkfit.motion.program import NodeGroup
from linkfit.motion.room import room_for, tell_if_unsupported
from linkfit.motion.rows import check_rows
from linkfit.motion.splines import Curve, SplineBasis
from linkfit.motion.start import starting_room
from linkfit.motion.swings import first_guesses
from linkfit.motion.throw_clearance import ThrowClearance, holding_the_ball
from linkfit.motion.trajectory import Trajectory, check_timing
from linkfit.network.arrays import XYZ, as_floats
from linkfit.robot import workspace
from linkfit.robot.robot import Robot

_FARTHEST = 100.0  # m. No arm throws so far, so the target is in another unit.
MAX_MISS = 1e-3  # Metres, in the replay.
_SERVO = 20.0  # rad/s, critically damped: far softer than a real one.
_PIECES, _PIECES_IN_A_SCENE = 10, 14  # Of the spline of the swing, and of the braking.
_DRAWS = 3  # Of first guesses. The first mostly does, and a refusal has to wait for all.
_NUDGE = 1e-5  # Seconds: the step of the difference that gives `miss_per_millisecond`.
# Effort counts as 1 for a second of typical holding torques, with this share of the least limit's
# square added. That and the other two weights keep an arm that holds no weight from dawdling.
_LEAST_TYPICAL, _TIME_WEIGHT, _ACCELERATION_WEIGHT = 1e-3, 1e-3, 3e-5
# With no inertias, only time and acceleration count. A joint then gains full speed in a second.
_GENTLE_TIME, _GENTLE_ACCELERATION = 0.2, 0.2


@dataclass(frozen=True, eq=False)
class PlannedThrow:
    """The gripper opens at `release_time`, which is one of the trajectory's rows.

    `miss` (m) is from a replay of the efforts by a separate integration, if the arm has inertias.
    `miss_per_millisecond` is how far the flight moves if the release is a millisecond off.
    """

    trajectory: Trajectory
    target: np.ndarray
    release_time: float
    release_position: np.ndarray
    release_velocity: np.ndarray
    flight_time: float
    miss: float
    miss_per_millisecond: float


def throw(
    robot: Robot,
    target: ArrayLike,
    mass: float,
    *,
    start: ArrayLike | None = None,
    radius: float = BALL_RADIUS,
    scene: Scene | None = None,
    margin: float = MARGIN,
    collisions: bool = True,
    limits: Limits | None = ROBOT_LIMITS,
    rate: float = 1000.0,
    seed: int = 0,
) -> PlannedThrow:
    """From rest at `start`, throw so that the mass comes down on `target` (3,), and brake to rest.

    What is thrown is a ball of `radius` at the tool. It has no drag, and the gripper is taken to
    let go at once. The arm and the ball are proved to keep `margin` clear of the arm and the
    `scene`, but for the ball's leaving the gripper and its landing. An arm with no inertias
    throws gently, within its limits of speed, acceleration and jerk.
    """
    check_timing(rate, None)
    limits = limits or ROBOT_LIMITS
    if not 0 <= mass < np.inf:
        raise LinkfitError(f"`mass=` must be a number of kilograms, 0 or more, not {mass}.")
    if not 0 <= radius <= LARGEST_RADIUS:
        raise LinkfitError(f"`radius=` must be 0 to {LARGEST_RADIUS:g} m, not {radius}.")
    point = as_floats("`target=`", target, XYZ)
    if point.shape != (3,) or not np.isfinite(point).all():
        raise LinkfitError("`target=` must be x, y and z in the base frame, in metres.")
    if np.abs(point).max() > _FARTHEST:
        raise LinkfitError(f"`target=` is over {_FARTHEST:g} m away. Give it in metres.")
    if not robot.gravity.any():
        raise LinkfitError("A throw needs gravity. Load the robot with a `gravity=` other than 0.")
    loaded = robot.carrying(mass)
    constraints = Constraints(loaded, limits)
    with_ball = scene
    if collisions and loaded.has_shapes:
        with_ball = holding_the_ball(loaded, scene, radius)
    first, held = starting_room(
        constraints, start, scene=with_ball, margin=margin, collisions=collisions, job="A throw"
    )
    emptied = room_for(
        constraints, {"start": first}, scene=scene, margin=margin, collisions=collisions
    )
    layout = _layout(robot, held.constraints, first, _PIECES_IN_A_SCENE if scene else _PIECES)
    if limits.floor is not None and point[2] < limits.floor:
        warn("The target is below `floor=`. The thrown object is taken to fall past that level.")
    clearance = None
    if held.space and emptied.space:
        path = Flight(
            loaded,
            ArmDistances(loaded.checker(scene)),
            loaded.checkers.in_base(scene).fixed if scene else (),
            point,
            radius=radius,
            margin=margin,
            floor=held.constraints.bounds["box"][2],
        )
        clearance = ThrowClearance(layout, held.space, emptied.space, path)
    x = _best_swing(layout, point, clearance, rate, seed)
    curve = layout.unpack(x)
    (q,), (v,), (a,), _ = curve.on_leg(0, np.ones(1))
    q_true, v_true = _replayed(loaded, curve) if robot.has_inertias else (q, v)
    miss, flight = _closest_pass(robot, q_true, v_true, point, x[-1])
    if not np.linalg.norm(miss) <= MAX_MISS:
        raise ImpossibleMotion(
            f"The best throw misses by {np.linalg.norm(miss):.3g} m when its efforts are replayed, "
            "so it is too sensitive to use. Try another `start=`."
        )
    late, _ = _closest_pass(robot, q + _NUDGE * v, v + _NUDGE * a, point, flight)
    early, _ = _closest_pass(robot, q - _NUDGE * v, v - _NUDGE * a, point, flight)
    position, velocity = _tool_motion(robot, q, v)
    found = sampled(layout, curve, rate, emptied.checker)
    check_rows(found, held, rate, slice(round(curve.durations[0] * rate) + 1))
    check_rows(found, emptied, rate)
    tell_if_unsupported(emptied, scene, [first], found.position)
    return PlannedThrow(
        trajectory=found,
        target=point,
        release_time=float(curve.durations[0]),
        release_position=position,
        release_velocity=velocity,
        flight_time=flight,
        miss=float(np.linalg.norm(miss)),
        miss_per_millisecond=float(1e-3 * np.linalg.norm(late - early) / (2 * _NUDGE)),
    )


def _best_swing(
    layout: MotionLayout,
    target: np.ndarray,
    clearance: ThrowClearance | None,
    rate: float,
    seed: int,
) -> np.ndarray:
    """The optimiser's variables. If all guesses lead nowhere, others are drawn."""
    release = [_release(layout, target)]
    for draw in range(_DRAWS):
        guesses, too_far = first_guesses(layout, target, clearance, (seed + draw) % 2**32)
        try:
            return optimise(layout, release, guesses, rate, clearance, whole_rows=True)
        except ImpossibleMotion as error:
            failure = too_far or error
        if too_far:
            break
    raise failure


def _layout(robot: Robot, constraints: Constraints, first: np.ndarray, pieces: int) -> MotionLayout:
    """The swing of the arm of the `constraints`, which carries the mass, and `robot`'s braking."""
    loaded, basis = constraints.robot, SplineBasis.crowded(pieces)
    # The one extra variable is the time of flight.
    layout = MotionLayout([loaded, robot], constraints, basis, [first, None, None], extras=1)
    if not robot.has_inertias:
        return replace(layout, time_weight=_GENTLE_TIME, acceleration_weight=_GENTLE_ACCELERATION)
    anywhere, still = workspace.random_configurations(robot.chain, 100, 0), np.zeros_like(first)
    holding = np.mean(loaded.inverse_dynamics(anywhere, still, still) ** 2)
    typical = holding * len(first) + _LEAST_TYPICAL * _strengths(constraints).min() ** 2
    return replace(
        layout,
        effort_weight=1 / typical,
        time_weight=_TIME_WEIGHT,
        acceleration_weight=_ACCELERATION_WEIGHT,
    )


def _strengths(constraints: Constraints) -> np.ndarray:
    """The effort limits, as a scale. One that was lifted counts as 1."""
    return np.nan_to_num(constraints.bounds["effort"], posinf=1.0)


def _tool_motion(robot: Robot, q: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return robot.forward_kinematics(q)[:3, 3], robot.jacobian(q)[:3] @ v


def _release(layout: MotionLayout, target: np.ndarray) -> NodeGroup:
    """The two legs join, and the flight from there comes down on the target."""
    robot = layout.robots[1]

    def matching(end: JointState, start: JointState, flight: ca.SX) -> ca.SX:
        q, v = end.position, end.velocity
        # As the mass leaves, either effort or acceleration must step. A jerk limit decides which.
        if np.isfinite(layout.bounds["jerk"]).any() or end.effort is None:
            step = (end.acceleration - start.acceleration) / ACCELERATION_SCALE
        else:
            step = (end.effort - start.effort) / _strengths(layout.constraints)
        position = robot.compiled("pose").apply(q=q)["pose"][:3, 3]
        velocity = robot.compiled("jacobian").apply(q=q)["jacobian"][:3, :] @ v
        landing = position + velocity * flight + robot.gravity * flight**2 / 2
        falling = ca.dot(velocity + robot.gravity * flight, ca.DM(robot.gravity))
        return ca.vertcat(q - start.position, v - start.velocity, step, landing - target, falling)

    # All are equations but the last, which need only be positive.
    return replace(
        layout.junction(0, matching), upper=np.r_[np.zeros(3 * layout.joints + 3), np.inf]
    )


def _replayed(loaded: Robot, curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """The state at release, by SciPy's integration of the efforts under a soft servo.

    With no servo at all, an arm that balances a link upright would topple from rounding alone.
    """
    phases, duration = curve.basis.phases(100), curve.durations[0]
    q, v, a, _ = curve.on_leg(0, phases)
    rows = np.stack([q, v, loaded.inverse_dynamics(q, v, a)], axis=1)
    planned = interpolate.CubicSpline(phases * duration, rows)

    def rate(time: float, state: np.ndarray) -> np.ndarray:
        (q, v), (q_planned, v_planned, effort) = state.reshape(2, -1), planned(time)
        servo = _SERVO**2 * (q_planned - q) + 2 * _SERVO * (v_planned - v)
        return np.r_[v, loaded.forward_dynamics(q, v, effort) + servo]

    first = curve.points[0][0]
    run = integrate.solve_ivp(
        rate, (0, duration), np.r_[first, 0 * first], "LSODA", rtol=1e-9, atol=1e-10
    )
    if not (run.success and np.isfinite(run.y[:, -1]).all()):
        raise ImpossibleMotion(
            "The best throw's efforts could not be replayed. Try another `start=`."
        )
    q, v = run.y[:, -1].reshape(2, -1)
    return q, v


def _closest_pass(
    robot: Robot, q: np.ndarray, v: np.ndarray, target: np.ndarray, flight: float
) -> tuple[np.ndarray, float]:
    """The miss (3,) where a flight from this state passes the target, and when."""
    position, velocity = _tool_motion(robot, q, v)

    def miss(time: np.ndarray) -> np.ndarray:
        return position + velocity * time + robot.gravity * time**2 / 2 - target

    time = optimize.least_squares(miss, [flight], xtol=1e-14, ftol=1e-14, gtol=1e-14).x
    return miss(time), float(time[0])
