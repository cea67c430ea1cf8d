"""First guesses at a throw: swings through the postures from which it is easiest."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import interpolate

from linkfit.collision.scene import FACES, FLOOR
from linkfit.motion.layout import MotionLayout
from linkfit.motion.limits import ABOUT_THE_FLOOR, ImpossibleMotion
from linkfit.motion.splines import Curve, on_path, quintic_time, smooth_step
from linkfit.motion.throw_clearance import ThrowClearance
from linkfit.robot import workspace

_POSTURES, _GUESSES = 20_000, 3  # Postures of release that are ranked, and those that are tried.
_AT_ONCE = 500  # So many are tested for room together, until there are enough.
_PROOFS, _SEARCHES = 40, 8  # The most swings to prove, and to search a way for.
_FLIGHTS = (0.7, 1.0, 1.4, 2.0)  # Multiples of the time of flight that takes the least speed.
_SHORTEST_FLIGHT = 1e-2  # Seconds, so that a posture at the target still has a velocity.
_DAMPING = 1e-4  # (m/s)², so that a singular posture still has joint speeds.
_EASY = 0.9  # Of the limits. Any more leaves the optimiser no room.
_BRAKING = 0.4  # Seconds, at least. A swing has as long, and its travel at half speed besides.
_SLOWINGS = 1.15 ** np.arange(30)  # Of a swing, until its accelerations are within the limits.


@dataclass(frozen=True, eq=False)
class _Release:
    """A posture, its joint speeds, and the seconds of flight and of braking."""

    q: np.ndarray
    v: np.ndarray
    flight: float
    braking: float


def first_guesses(
    layout: MotionLayout, target: np.ndarray, clearance: ThrowClearance | None, seed: int
) -> tuple[list[np.ndarray], ImpossibleMotion | None]:
    """The variables of a few, clear if any are; and the error, if no posture is quick enough."""
    q, v, flight, needed = _ranked(layout, target, seed)
    braking = (np.abs(v) / (_EASY * layout.bounds["acceleration"])).max(axis=1).clip(min=_BRAKING)

    def release(k: int) -> _Release:
        return _Release(q[k], v[k], flight[k], braking[k])

    if clearance is None:
        return [_direct(layout, release(k)) for k in range(_GUESSES)], _too_far(layout, needed)

    def with_room() -> Iterator[int]:
        for rows in np.arange(len(q)).reshape(-1, _AT_ONCE):
            yield from rows[clearance.may_release(q[rows], v[rows], flight[rows], braking[rows])]

    roomy = list(islice(with_room(), _PROOFS))
    if not roomy:
        in_the_way = clearance.usual_hit([_direct(layout, release(k)) for k in range(_PROOFS)])
        raise _too_far(layout, needed) or ImpossibleMotion(
            f"No clear throw was found. The easiest end in a contact of {in_the_way}. Try another "
            "`target=`, or a smaller `radius=` or `margin=`."
            + (ABOUT_THE_FLOOR if FACES[FLOOR] in str(in_the_way) else "")
        )
    too_far = _too_far(layout, needed) or _too_far(layout, needed[roomy], "with a clear flight ")
    releases = [release(k) for k in roomy]
    direct = (_direct(layout, one) for one in releases)
    guesses = list(islice((x for x in direct if not clearance.contact(x)), _GUESSES))
    if len(guesses) < _GUESSES:
        searched = (_searched(layout, one, clearance, seed) for one in releases[:_SEARCHES])
        guesses += islice((x for x in searched if x is not None), _GUESSES - len(guesses))
    return guesses or [_direct(layout, release(k)) for k in range(_GUESSES)], too_far


def _ranked(
    layout: MotionLayout, target: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Postures, joint speeds, times of flight and the speed limits' shares that each needs.

    The easiest come first.
    """
    robot, first, top_speed = layout.robots[0], layout.stops[0], layout.bounds["velocity"]
    assert first is not None
    q = workspace.random_configurations(robot.chain, _POSTURES, seed)
    q = q.clip(first - np.pi, first + np.pi).clip(*layout.constraints.soft)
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
    v = shares.clip(-_EASY, _EASY) * top_speed
    travel = (np.abs(q - first) / top_speed).max(axis=1)
    # To gain its speed and to lose it again, a joint needs this much of its range to either side.
    run, (lower, upper) = v**2 / (2 * layout.bounds["acceleration"]), layout.constraints.soft
    overrun = (run - np.minimum(q - lower, upper - q)).clip(min=0).max(axis=1)
    # Slow and near is best. What would break a constraint counts for much more.
    score = speed + 3 * (speed - _EASY).clip(min=0) + 0.2 * travel + 3 * overrun
    score += 20 * layout.constraints.distance_outside(q)
    score[(wanted + fall) @ robot.gravity < 0] += 3  # The mass would still be rising.
    order = np.argsort(score)
    return q[order], v[order], flight[order], (np.abs(shares) + residual[:, None])[order]


def _too_far(layout: MotionLayout, needed: np.ndarray, which: str = "") -> ImpossibleMotion | None:
    """The error, if every posture needs more than its speed limits; `needed` has the shares."""
    best = needed[needed.max(axis=1).argmin()]
    if best.max() < 1:
        return None
    joint = layout.robots[0].joint_names[best.argmax()]
    return ImpossibleMotion(
        f"The target is too far for the velocity limit of {joint}: the best posture found {which}"
        f"needs about {best.max():.2f} times that speed. Relax `velocity=` in `Limits` if the "
        "machine allows it, or choose a nearer `target=`.",
        joint=joint,
    )


def _direct(layout: MotionLayout, release: _Release) -> np.ndarray:
    """One cubic from the start to the release."""
    first, v = layout.stops[0], release.v
    move = release.q - first
    durations = _SLOWINGS[:, None] * (_BRAKING + 2 * (abs(move) / layout.bounds["velocity"]).max())
    at_ends = np.abs([6 * move - 2 * v * durations, 6 * move - 4 * v * durations]) / durations**2
    use = (at_ends / layout.bounds["acceleration"]).max(axis=(0, 2))
    duration = durations[use.clip(min=_EASY).argmin(), 0]
    swing = interpolate.CubicHermiteSpline([0, 1], [first, release.q], [0 * v, v * duration])
    return _packed(layout, release, swing(layout.basis.phases(2)), duration)


def _searched(
    layout: MotionLayout, release: _Release, clearance: ThrowClearance, seed: int
) -> np.ndarray | None:
    """A free path to a posture wound up for the throw, then a straight run; or None."""
    run = release.v * release.braking / 2
    corners = clearance.path_to(release.q - run, seed)
    if corners is None:
        return None
    winding = quintic_time(np.abs(np.diff(corners, axis=0)).sum(axis=0), layout.bounds).max()
    winding = max(winding, 2 * release.braking)  # So that most of the spline's pieces are its own.
    time = layout.basis.phases(2) * (winding + release.braking)
    swing = on_path(corners, smooth_step((time / winding).clip(max=1)))
    swing += run * ((time[:, None] - winding) / release.braking).clip(min=0) ** 2
    return _packed(layout, release, swing, time[-1])


def _packed(
    layout: MotionLayout, release: _Release, swing: np.ndarray, duration: float
) -> np.ndarray:
    """The variables of a `swing`, given at the basis's `phases(2)`, and of an even braking."""
    basis, phases = layout.basis, layout.basis.phases(2)[:, None]
    braking = release.q + release.v * release.braking * (phases - phases**2 / 2)
    points = [basis.through(swing), basis.through(braking)]
    x = layout.pack(Curve(basis, points, np.array([duration, release.braking])), [release.flight])
    return x.clip(*layout.variable_bounds())
