"""Throwing a mass from the tool to a point, with the least effort."""

from dataclasses import dataclass, replace

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, interpolate, optimize

from linkfit.errors import LinkfitError
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.constraints.position import resting_posture
from linkfit.motion.layout import ACCELERATION_SCALE, MotionLayout
from linkfit.motion.limits import ROBOT_LIMITS, ImpossibleMotion, Limits
from linkfit.motion.optimise import optimise, sampled
from linkfit.motion.program import NodeGroup
from linkfit.motion.splines import Curve, SplineBasis
from linkfit.motion.trajectory import Trajectory, check_timing
from linkfit.network.arrays import XYZ, as_floats
from linkfit.robot.robot import Robot

_FARTHEST = 100.0  # m. No arm throws so far, so the target is in another unit.
MAX_MISS = 1e-3  # Metres, in the replay.
_SERVO = 20.0  # rad/s, critically damped: far softer than a real one.
_PIECES = 10  # Of the spline of the swing, and of the braking.
_NUDGE = 1e-5  # Seconds: the step of the difference that gives `miss_per_millisecond`.
# Effort counts as 1 for a second of typical holding torques, with this share of the least limit's
# square added. That and the other two weights keep an arm that holds no weight from dawdling.
_LEAST_TYPICAL, _TIME_WEIGHT, _ACCELERATION_WEIGHT = 1e-3, 1e-3, 3e-5

# The rest shape only the optimiser's first guesses.
_POSTURES, _GUESSES = 20_000, 3  # Postures of release that are ranked, and those that are tried.
_FLIGHTS = (0.7, 1.0, 1.4)  # Multiples of the time of flight that takes the least speed.
_SHORTEST_FLIGHT = 1e-2  # Seconds, so that a posture at the target still has a velocity.
_DAMPING = 1e-4  # (m/s)², so that a singular posture still has joint speeds.
_EASY_SPEED = 0.9  # Of the limits. A faster release leaves the optimiser no room.
_BRAKING = 0.4  # Seconds. A swing has as long, and its travel at half speed besides.


@dataclass(frozen=True, eq=False)
class PlannedThrow:
    """The gripper opens at `release_time`, which is one of the trajectory's rows.

    `miss` (m) is from a replay of the efforts by a separate integration, and
    `miss_per_millisecond` how far the flight moves if the release is a millisecond off.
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
    limits: Limits = ROBOT_LIMITS,
    rate: float = 1000.0,
    seed: int = 0,
) -> PlannedThrow:
    """From rest at `start`, throw so that the mass comes down on `target` (3,), and brake to rest.

    The flight has no drag, and the gripper is taken to let go at once. Collisions are not checked,
    not even between the arm and what it threw.
    """
    check_timing(rate, None)
    robot.compiled("inverse_dynamics")  # It says so if there are no inertias.
    if not 0 <= mass < np.inf:
        raise LinkfitError(f"`mass=` must be a number of kilograms, 0 or more, not {mass}.")
    point = as_floats("`target=`", target, XYZ)
    if point.shape != (3,) or not np.isfinite(point).all():
        raise LinkfitError("`target=` must be x, y and z in the base frame, in metres.")
    if np.abs(point).max() > _FARTHEST:
        raise LinkfitError(f"`target=` is over {_FARTHEST:g} m away. Give it in metres.")
    if not robot.gravity.any():
        raise LinkfitError("A throw needs gravity. Load the robot with a `gravity=` other than 0.")
    loaded = robot.carrying(mass)
    constraints = Constraints(loaded, limits)
    first = constraints.checked_posture("start", resting_posture(robot) if start is None else start)
    still = np.zeros_like(first)
    holding = np.mean(loaded.inverse_dynamics(robot.random_configurations(100), still, still) ** 2)
    typical = holding * len(first) + _LEAST_TYPICAL * constraints.bounds["effort"].min() ** 2
    layout = MotionLayout(
        [loaded, robot],
        constraints,
        SplineBasis.crowded(_PIECES),
        [first, None, None],
        effort_weight=1 / typical,
        time_weight=_TIME_WEIGHT,
        acceleration_weight=_ACCELERATION_WEIGHT,
        extras=1,  # The time of flight.
    )
    guesses, too_far = _guesses(layout, first, point, seed)
    try:
        x = optimise(layout, [_release(layout, point)], guesses, rate, whole_rows=True)
    except ImpossibleMotion as error:
        raise too_far or error from None
    curve = layout.unpack(x)
    q, v = _replayed(loaded, curve)
    miss, flight = _closest_pass(robot, q, v, point, x[-1])
    if not np.linalg.norm(miss) <= MAX_MISS:
        raise ImpossibleMotion(
            f"The best throw misses by {np.linalg.norm(miss):.3g} m when its efforts are replayed, "
            "so it is too sensitive to use. Try another `start=`."
        )
    (q,), (v,), (a,), _ = curve.on_leg(0, np.ones(1))
    late, _ = _closest_pass(robot, q + _NUDGE * v, v + _NUDGE * a, point, flight)
    early, _ = _closest_pass(robot, q - _NUDGE * v, v - _NUDGE * a, point, flight)
    position, velocity = _tool_motion(robot, q, v)
    return PlannedThrow(
        trajectory=sampled(layout, curve, rate),
        target=point,
        release_time=float(curve.durations[0]),
        release_position=position,
        release_velocity=velocity,
        flight_time=flight,
        miss=float(np.linalg.norm(miss)),
        miss_per_millisecond=float(1e-3 * np.linalg.norm(late - early) / (2 * _NUDGE)),
    )


def _tool_motion(robot: Robot, q: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return robot.forward_kinematics(q)[:3, 3], robot.jacobian(q)[:3] @ v


def _release(layout: MotionLayout, target: np.ndarray) -> NodeGroup:
    """The two legs join, and the flight from there comes down on the target."""
    robot = layout.robots[1]

    def matching(end: JointState, start: JointState, flight: ca.SX) -> ca.SX:
        q, v = end.position, end.velocity
        # As the mass leaves, either effort or acceleration must step. A jerk limit decides which.
        if np.isfinite(layout.bounds["jerk"]).any():
            step = (end.acceleration - start.acceleration) / ACCELERATION_SCALE
        else:
            step = (end.effort - start.effort) / layout.bounds["effort"]
        position = robot.compiled("pose").apply(q=q)["pose"][:3, 3]
        velocity = robot.compiled("jacobian").apply(q=q)["jacobian"][:3, :] @ v
        landing = position + velocity * flight + robot.gravity * flight**2 / 2
        falling = ca.dot(velocity + robot.gravity * flight, ca.DM(robot.gravity))
        return ca.vertcat(q - start.position, v - start.velocity, step, landing - target, falling)

    # All are equations but the last, which need only be positive.
    return replace(
        layout.junction(0, matching), upper=np.r_[np.zeros(3 * layout.joints + 3), np.inf]
    )


def _guesses(
    layout: MotionLayout, first: np.ndarray, target: np.ndarray, seed: int
) -> tuple[list[np.ndarray], ImpossibleMotion | None]:
    """Swings through the postures that make the throw easiest; and the error, if none is enough."""
    robot, basis, top_speed = layout.robots[0], layout.basis, layout.bounds["velocity"]
    q = robot.random_configurations(_POSTURES, seed).clip(first - np.pi, first + np.pi)
    q = first + (q - first) * np.linspace(0.2, 0.95, _POSTURES)[:, None]  # Clear of the limits.
    way = target - robot.forward_kinematics(q)[:, :3, 3]
    easiest = np.sqrt(2 * np.linalg.norm(way, axis=1) / np.linalg.norm(robot.gravity))
    flight = easiest * np.resize(_FLIGHTS, _POSTURES) + _SHORTEST_FLIGHT
    fall = robot.gravity * flight[:, None]
    wanted = way / flight[:, None] - fall / 2
    # The least joint speeds that give the wanted velocity, as shares of their limits.
    jacobian = robot.jacobian(q)[:, :3] * top_speed
    damped = jacobian @ jacobian.mT + _DAMPING * np.eye(3)
    shares = (jacobian.mT @ np.linalg.solve(damped, wanted[..., None]))[..., 0]
    residual = np.linalg.norm(np.einsum("kij,kj->ki", jacobian, shares) - wanted, axis=1)
    speed = np.abs(shares).max(axis=1) + residual
    travel = (np.abs(q - first) / top_speed).max(axis=1)
    # Slow and near is best. What would break a constraint counts for much more.
    score = speed + 3 * (speed - _EASY_SPEED).clip(min=0) + 0.2 * travel
    score += 20 * layout.constraints.distance_outside(q)
    score[(wanted + fall) @ robot.gravity < 0] += 3  # The mass would still be rising.
    guesses = []
    for k in np.argsort(score)[:_GUESSES]:
        v = shares[k].clip(-_EASY_SPEED, _EASY_SPEED) * top_speed
        still, duration = np.zeros_like(v), _BRAKING + 2 * travel[k]
        rest = q[k] + v * _BRAKING / 2
        swing = interpolate.CubicHermiteSpline([0, 1], [first, q[k]], [still, v * duration])
        braking = interpolate.CubicHermiteSpline([0, 1], [q[k], rest], [v * _BRAKING, still])
        points = [basis.through(leg(basis.phases(2))) for leg in (swing, braking)]
        curve = Curve(basis, points, np.array([duration, _BRAKING]))
        guesses.append(layout.pack(curve, [flight[k]]))
    if speed.min() < 1:
        return guesses, None
    joint = robot.joint_names[np.abs(shares[speed.argmin()]).argmax()]
    return guesses, ImpossibleMotion(
        f"The target is too far for the velocity limit of {joint}: the best posture found needs "
        f"about {speed.min():.2f} times that speed. Relax `velocity=` if the machine allows it, or "
        "choose a nearer `target=`.",
        joint=joint,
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
