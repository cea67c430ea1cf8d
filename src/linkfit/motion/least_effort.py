"""Rest-to-rest motion by optimisation: with the least effort, or a swing in the least time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import casadi as ca
import numpy as np

from linkfit.errors import LinkfitError
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.layout import ACCELERATION_SCALE, MotionLayout
from linkfit.motion.limits import ImpossibleMotion
from linkfit.motion.optimise import impossible, optimise, sampled, survey
from linkfit.motion.splines import Curve, SplineBasis, quintic_time, smooth_step
from linkfit.motion.trajectory import Trajectory
from linkfit.robot.robot import Robot

MAX_WAYPOINTS = 30  # All legs are one program, whose time to solve grows with them.
_PIECES, _PIECES_OF_MANY = 20, 12  # Of the spline of a lone leg, and of each of several.
_NO_EFFORT = 1e-9  # Keeps a cost's scale finite where a motion takes no effort at all.
# Beside the time, which counts as 1, a little weight on these settles joints with time to spare.
_EFFORT_WEIGHT, _ACCELERATION_WEIGHT = 2e-3, 2e-5

# The rest shape only the optimiser's first guesses.
_SHORTEST_GUESS = 0.2  # Seconds, so that a leg of no length still has a duration.
_DETOURS = 1500  # Random bends of the straight path, of which the best is a second guess.
_WIDEST_DETOUR, _WIDEST_RANGE = 0.3, 6.0  # A share of a joint's range, of at most about a turn.
_EXCESS_PER_METRE = 10  # A tenth of a metre outside counts as a whole effort limit too much.
_SPARE_SPEED = 1.3  # A quintic's peak this far over the limit can be flattened to fit.
_EXCESS_WEIGHT = 3  # Against the logarithm of the effort.


def optimised(
    robot: Robot,
    constraints: Constraints,
    stops: Sequence[np.ndarray],
    duration: float | None,
    rate: float,
    seed: int,
) -> Trajectory:
    """The motion through `stops` with the least ∫Στ² dt in a `duration`, or else the least time.

    It is a local optimum. If none keeps the limits, `ImpossibleMotion` names the one that binds.
    """
    legs = len(stops) - 1
    if legs - 1 > MAX_WAYPOINTS:
        raise LinkfitError(f"`waypoints=` takes up to {MAX_WAYPOINTS} points, not {legs - 1}.")
    robot.compiled("inverse_dynamics")  # It says so if there are no inertias.
    basis = SplineBasis.crowded(_PIECES if legs == 1 else _PIECES_OF_MANY)
    layout = MotionLayout([robot] * legs, constraints, basis, stops)
    if duration is None:
        curve = _on_a_row(layout, _quickest(layout, rate, seed), rate)
    else:
        curve = _most_frugal(layout, duration, rate, seed)
    return sampled(layout, curve, rate)


def _quickest(layout: MotionLayout, rate: float, seed: int) -> Curve:
    guesses = _guesses(layout, None, seed)
    weighted = replace(
        layout,
        time_weight=1 / guesses[0].durations.sum(),
        effort_weight=_EFFORT_WEIGHT / (layout.effort_cost(guesses[0]) + _NO_EFFORT),
        acceleration_weight=_ACCELERATION_WEIGHT,
    )
    return _best(weighted, guesses, rate)


def _on_a_row(layout: MotionLayout, curve: Curve, rate: float) -> Curve:
    """The curve slowed to end on a row, unless it is a swing that needs its speed."""
    slowed = curve.lasting(np.ceil(curve.durations.sum() * rate) / rate)
    peaks, _ = survey(layout, slowed)
    return slowed if max(peaks.values()) <= 1 else curve


def _most_frugal(layout: MotionLayout, duration: float, rate: float, seed: int) -> Curve:
    guesses = _guesses(layout, duration, seed)
    effort_weight = 1 / (layout.effort_cost(guesses[0]) + _NO_EFFORT)
    weighted = replace(layout, duration=duration, effort_weight=effort_weight)
    # Speed limits alone may rule it out, and then only the quickest motion is worth finding.
    at_full_speed = np.abs(np.diff(np.array(layout.stops), axis=0)) / layout.bounds["velocity"]
    if at_full_speed.max(axis=1).sum() < duration:
        with suppress(ImpossibleMotion):
            return _best(weighted, guesses, rate)
    quickest = _quickest(layout, rate, seed)
    if (shortest := quickest.durations.sum()) > duration:
        raise impossible(
            survey(layout, quickest)[0],
            f"The motion takes at least {np.ceil(shortest * 1e3) / 1e3:.3f} s, not {duration:g}, "
            "because of {limits}. Give a longer `duration=`, or relax {option}.",
        )
    return _best(replace(weighted, pressed=True), [quickest.lasting(duration)], rate)


def _best(layout: MotionLayout, guesses: Sequence[Curve], rate: float) -> Curve:
    def matching(end: JointState, start: JointState) -> ca.SX:
        step = (end.acceleration - start.acceleration) / ACCELERATION_SCALE
        return ca.vertcat(end.velocity - start.velocity, step)

    junctions = [layout.junction(leg, matching) for leg in range(layout.legs - 1)]
    starts = [layout.pack(guess) for guess in guesses]
    return layout.unpack(optimise(layout, junctions, starts, rate))


def _guesses(layout: MotionLayout, duration: float | None, seed: int) -> list[Curve]:
    """The straight path with a stop at each waypoint, and perhaps a bent one that does better."""
    stops, basis = np.array(layout.stops), layout.basis
    needed = quintic_time(np.diff(stops, axis=0), layout.bounds).max(axis=1)
    progress = smooth_step(basis.phases(2)[:, None])
    points = [basis.through(a + (b - a) * progress) for a, b in pairwise(stops)]
    straight = Curve(basis, points, needed.clip(min=_SHORTEST_GUESS))
    if duration is not None:
        straight = straight.lasting(duration)
    rng = np.random.default_rng(seed)
    bent = [
        _detour(layout, own, length, rng, frugal=duration is not None)
        for own, length in zip(points, straight.durations, strict=True)
    ]
    if np.array_equal(bent, points):
        return [straight]
    return [straight, replace(straight, points=bent)]


def _detour(
    layout: MotionLayout,
    points: np.ndarray,
    duration: float,
    rng: np.random.Generator,
    frugal: bool,
) -> np.ndarray:
    """Of random bends of one leg, the best at keeping limits and, if `frugal`, at saving.

    The first of them is the leg itself.
    """
    basis, bounds = layout.basis, layout.bounds
    lower, upper = bounds["position"]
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
    if not frugal:
        return points if excess[0] == 0 else options[excess.argmin()]
    excess += (np.abs(v) / bounds["velocity"] - _SPARE_SPEED).clip(min=0).max(axis=(1, 2))
    effort = (tau**2).sum(axis=2) @ weights
    return options[np.argmin(np.log(effort + _NO_EFFORT) + _EXCESS_WEIGHT * excess)]
