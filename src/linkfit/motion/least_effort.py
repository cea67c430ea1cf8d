"""Rest-to-rest motion by optimisation: with the least effort, or a swing in the least time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import casadi as ca
import numpy as np
from scipy import sparse

from linkfit.errors import LinkfitError
from linkfit.motion.clearance import KeepClear, free_path, with_smooth_plane
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.layout import ACCELERATION_SCALE, MotionLayout
from linkfit.motion.limits import ImpossibleMotion
from linkfit.motion.optimise import optimise, sampled, survey
from linkfit.motion.program import NodeFunction, NodeGroup
from linkfit.motion.room import Room
from linkfit.motion.soft_limits import tell_stops_beyond
from linkfit.motion.splines import Curve, SplineBasis, quintic_time
from linkfit.motion.timing.route import Route
from linkfit.motion.trajectory import Trajectory, trajectory_of
from linkfit.motion.usage import impossible

MAX_WAYPOINTS = 30  # All legs are one program, whose time to solve grows with them.
_PIECES, _PIECES_OF_MANY = 20, 12  # Of the spline of a lone leg, and of each of several.
_NO_EFFORT = 1e-9  # Keeps a cost's scale finite where a motion takes no effort at all.
# Beside the time, which counts as 1, a little weight on these settles joints with time to spare.
_EFFORT_WEIGHT, _ACCELERATION_WEIGHT = 2e-3, 2e-5
#: The share of the effort that a joint must save for each radian that it travels off the direct
#: motion; and the radians below which that price fades, so that it is smooth.
_PRICE, _UNNOTICED = 0.01, 0.02
_WORTH_LEAVING = 0.01  # Of the direct motion's effort. For less, that motion is kept.

# The rest shape only the optimiser's first guesses.
_SHORTEST_GUESS = 0.2  # Seconds, so that a leg of no length still has a duration.
_DETOURS = 1500  # Random bends of the straight path, of which the best is a second guess.
_WIDEST_DETOUR, _WIDEST_RANGE = 0.3, 6.0  # A share of a joint's range, of at most about a turn.
_EXCESS_PER_METRE = 10  # A tenth of a metre outside counts as a whole effort limit too much.
_SPARE_SPEED = 1.3  # A quintic's peak this far over the limit can be flattened to fit.
_EXCESS_WEIGHT = 3  # Against the logarithm of the effort.


@dataclass(frozen=True, eq=False)
class _Request:
    """`plain` has the control points of the direct motion, or else of a path that stands in."""

    layout: MotionLayout
    clearance: KeepClear | None
    plain: Curve
    rate: float
    seed: int


def optimised(
    room: Room,
    stops: Sequence[np.ndarray],
    duration: float | None,
    rate: float,
    seed: int,
    direct: Route | None,
) -> Trajectory:
    """The motion through `stops` with the least ∫Στ² dt in a `duration`, or else the least time.

    It is a local optimum. `direct` is a proved motion of that duration, and is returned unless
    another is worth it. If there is none, and none is found that keeps the limits,
    `ImpossibleMotion` names the one that binds.
    """
    room = with_smooth_plane(room, stops)
    legs, constraints = len(stops) - 1, room.constraints
    if legs - 1 > MAX_WAYPOINTS:
        raise LinkfitError(f"`waypoints=` takes up to {MAX_WAYPOINTS} points, not {legs - 1}.")
    robot = constraints.robot
    robot.compiled("inverse_dynamics")  # It says so if there are no inertias.
    basis = SplineBasis.crowded(_PIECES if legs == 1 else _PIECES_OF_MANY)
    layout = MotionLayout([robot] * legs, constraints, basis, stops)
    clearance = None if room.space is None else KeepClear(layout, [room.space] * legs)
    if direct is None or duration is None:
        request = _Request(layout, clearance, _stopping(layout, room, seed), rate, seed)
        if duration is None:
            return sampled(layout, _on_a_row(layout, _quickest(request), rate), rate, room.checker)
        return sampled(layout, _most_frugal(request, duration), rate, room.checker)

    request = _Request(layout, clearance, _fitted(basis, direct), rate, seed)
    unchanged = trajectory_of(
        direct.motion,
        robot,
        constraints,
        rate,
        checker=room.checker,
        goal=stops[-1],
        arrivals=direct.arrivals,
    )
    with suppress(ImpossibleMotion):
        frugal = _frugal_from(request, _guesses(request, duration), duration)
        if layout.effort_cost(frugal) < (1 - _WORTH_LEAVING) * unchanged.cost:
            return sampled(layout, frugal, rate, room.checker)
    tell_stops_beyond(robot, stops)
    return unchanged


def _fitted(basis: SplineBasis, direct: Route) -> Curve:
    """The nearest that the splines come to a motion."""
    phases, arrivals = basis.phases(2), direct.arrivals
    points = [
        basis.through(direct.motion.at(a + (b - a) * phases)[0]) for a, b in pairwise(arrivals)
    ]
    return Curve(basis, points, np.diff(arrivals))


def _stopping(layout: MotionLayout, room: Room, seed: int) -> Curve:
    """A short path, free if one is found, with a stop at each waypoint."""
    points, durations = [], []
    for start, goal in pairwise(np.array(layout.stops)):
        corners = None if room.space is None else free_path(layout, room.space, start, goal, seed)
        if corners is None:
            corners = np.array([start, goal])
        points.append(layout.basis.along(corners))
        travel = np.abs(np.diff(corners, axis=0)).sum(axis=0)
        durations.append(max(quintic_time(travel, layout.bounds).max(), _SHORTEST_GUESS))
    return Curve(layout.basis, points, np.array(durations))


def _quickest(request: _Request) -> Curve:
    layout, guesses = request.layout, _guesses(request, None)
    weighted = replace(
        layout,
        time_weight=1 / guesses[0].durations.sum(),
        effort_weight=_EFFORT_WEIGHT / (layout.effort_cost(guesses[0]) + _NO_EFFORT),
        acceleration_weight=_ACCELERATION_WEIGHT,
    )
    return _best(request, weighted, guesses)


def _on_a_row(layout: MotionLayout, curve: Curve, rate: float) -> Curve:
    """The curve slowed to end on a row, unless it is a swing that needs its speed."""
    slowed = curve.lasting(np.ceil(curve.durations.sum() * rate) / rate)
    peaks, _ = survey(layout, slowed)
    return slowed if max(peaks.values()) <= 1 else curve


def _most_frugal(request: _Request, duration: float) -> Curve:
    """With no direct motion to say that the duration is enough."""
    layout = request.layout
    # Speed limits alone may rule it out, and then only the quickest motion is worth finding.
    at_full_speed = np.abs(np.diff(np.array(layout.stops), axis=0)) / layout.bounds["velocity"]
    if at_full_speed.max(axis=1).sum() < duration:
        with suppress(ImpossibleMotion):
            return _frugal_from(request, _guesses(request, duration), duration)
    quickest = _quickest(request)
    if (shortest := quickest.durations.sum()) > duration:
        raise impossible(
            survey(layout, quickest)[0],
            f"The motion takes at least {np.ceil(shortest * 1e3) / 1e3:.3f} s, not {duration:g}, "
            "because of {limits}. Give a longer `duration=`, or relax {option}.",
        )
    pressed = replace(request, layout=replace(layout, pressed=True))
    return _frugal_from(pressed, [quickest.lasting(duration)], duration)


def _frugal_from(request: _Request, guesses: Sequence[Curve], duration: float) -> Curve:
    least = min(request.layout.effort_cost(guess) for guess in guesses)
    weighted = replace(request.layout, duration=duration, effort_weight=1 / (least + _NO_EFFORT))
    return _best(request, weighted, guesses)


def _best(request: _Request, layout: MotionLayout, guesses: Sequence[Curve]) -> Curve:
    def matching(end: JointState, start: JointState) -> ca.SX:
        step = (end.acceleration - start.acceleration) / ACCELERATION_SCALE
        return ca.vertcat(end.velocity - start.velocity, step)

    extra = [layout.junction(leg, matching) for leg in range(layout.legs - 1)]
    extra.append(_straying(layout, request.plain))
    starts = [layout.pack(guess) for guess in guesses]
    return layout.unpack(optimise(layout, extra, starts, request.rate, request.clearance))


def _straying(layout: MotionLayout, plain: Curve) -> NodeGroup:
    """A price on how far each joint travels off the `plain` motion, in each leg.

    It rises in proportion, not as a square, so a joint whose gain is less does not move at all.
    """
    size, (phases, weights) = layout.basis.size, layout.basis.quadrature()
    slopes = layout.basis.at(phases, 1)
    z = ca.SX.sym("z", size)
    squared = ca.bilin(ca.sparsify(ca.DM(slopes.T * weights @ slopes)), z, z)
    travel = NodeFunction(z, [], cost=ca.sqrt(squared + _UNNOTICED**2) - _UNNOTICED)
    by_joint = np.arange(layout.durations.start).reshape(layout.legs, size, -1).mT.ravel()
    gather = sparse.eye_array(layout.variables, format="csr")[by_joint]
    return NodeGroup(travel, gather, _PRICE / layout.legs, origin=gather @ layout.pack(plain))


def _guesses(request: _Request, duration: float | None) -> list[Curve]:
    """The plain motion, and perhaps a bent one that does better."""
    plain = request.plain if duration is None else request.plain.lasting(duration)
    rng = np.random.default_rng(request.seed)
    bent = [
        _detour(request, own, length, rng, frugal=duration is not None)
        for own, length in zip(plain.points, plain.durations, strict=True)
    ]
    if np.array_equal(bent, plain.points):
        return [plain]
    return [plain, replace(plain, points=bent)]


def _detour(
    request: _Request,
    points: np.ndarray,
    duration: float,
    rng: np.random.Generator,
    frugal: bool,
) -> np.ndarray:
    """Of random clear bends of one leg, the best at keeping limits and, if `frugal`, at saving.

    The first of them is the leg itself.
    """
    layout = request.layout
    basis, bounds = layout.basis, layout.bounds
    lower, upper = layout.constraints.soft
    phases, weights = basis.quadrature()
    bump = 64 * (phases * (1 - phases)) ** 3  # It is 1 in the middle, and at rest at both ends.
    bumps = basis.through(np.column_stack([bump, bump * (2 * phases - 1)]))
    sizes = rng.normal(size=(_DETOURS, 2, layout.joints)) * np.minimum(upper - lower, _WIDEST_RANGE)
    sizes *= np.linspace(0, _WIDEST_DETOUR, _DETOURS)[:, None, None]
    options = (points + bumps @ sizes).clip(lower, upper)
    q, v, a = (basis.at(phases, k) @ options / duration**k for k in range(3))
    if not frugal:  # The duration is free, so only what slowing down cannot mend counts.
        v = a = np.zeros(layout.joints)
    tau = layout.robots[0].inverse_dynamics(q, v, a)
    excess = (np.abs(tau) / bounds["effort"] - 1).clip(min=0).max(axis=(1, 2))
    excess += _EXCESS_PER_METRE * layout.constraints.distance_outside(q).max(axis=1)
    score = excess
    if frugal:
        excess += (np.abs(v) / bounds["velocity"] - _SPARE_SPEED).clip(min=0).max(axis=(1, 2))
        effort = (tau**2).sum(axis=2) @ weights
        score = np.log(effort + _NO_EFFORT) + _EXCESS_WEIGHT * excess
    for k in np.argsort(score, kind="stable"):
        if score[k] >= score[0]:
            break
        if request.clearance is None:
            return options[k]
        space = request.clearance.spaces[0]
        if space.checker.collides(q[k], 1).any():
            continue
        bent = Curve(basis, [options[k]], np.array([duration]))
        if not space.first_contact(bent.leg_cubics(0).spans, earliest=False):
            return options[k]
    return points
