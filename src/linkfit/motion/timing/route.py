"""The whole motion: legs through all the stops, timed within every limit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.cubics import Cubics, Motion, in_turn
from linkfit.motion.limits import ImpossibleMotion
from linkfit.motion.room import Room
from linkfit.motion.soft_limits import lingers
from linkfit.motion.timing.blends import finite_rates
from linkfit.motion.timing.legs import OPTIONAL_TRIES, Legs, NoSlowPath
from linkfit.motion.timing.retiming import retimed
from linkfit.motion.timing.rounding import rounded
from linkfit.motion.trajectory import check_timing, on_a_row
from linkfit.motion.usage import ACCEPTED, AIMED, Peaks, check_times, peak_shares

_WORTH_RETIMING = 1.005  # Of an effort limit. For less, slowing the whole motion loses little.
_SLOWINGS = 16  # Each is bolder, so that the last is as good as standing still.
_NO_INERTIA = 1e-9
_GENTLE_SECONDS = 0.5  # A short way back from beyond a soft limit may take this, if there is time.
_ORDERS = {"velocity": 1, "acceleration": 2, "jerk": 3}


@dataclass(frozen=True, eq=False)
class Route:
    """A motion that is proved free, and the times (stops,) at which it passes its `stops`."""

    motion: Motion
    stops: list[np.ndarray]
    arrivals: np.ndarray

    def lasting(self, duration: float) -> "Route":
        arrivals = self.arrivals / self.motion.duration * duration
        return Route(self.motion.lasting(duration), self.stops, arrivals)


def direct_route(
    room: Room,
    points: Sequence[np.ndarray],
    goals: np.ndarray,
    duration: float | None,
    rate: float,
    seed: int,
    timeout: float,
) -> Route:
    """Through the `points` to the best of `goals` (count, joints), ending on a row.

    It takes the `duration`, unless that is None or too short: then it is the quickest found.
    """
    rates = shaping_rates(room.constraints, np.array([*points, goals[0]]))
    for straight in (True, False) if duration and not room.blind else (room.blind,):
        legs = Legs(room, rates, seed, timeout, straight)
        stops = [*points, _best_goal(legs, points[-1], goals)]
        route = route_through(legs, stops, duration, rate)
        if route.motion.duration == duration:
            break
    return route


def route_through(
    legs: Legs, stops: list[np.ndarray], duration: float | None, rate: float
) -> Route:
    """The same, where the goal and the `legs` are given."""
    constraints = legs.room.constraints
    route = _in_time(constraints, _sections(legs, stops), duration, rate)
    if lingers(route.motion, route.stops, route.arrivals, constraints):
        return _promptly_back(legs, route, duration, rate)
    return route


def shaping_rates(constraints: Constraints, postures: np.ndarray) -> np.ndarray:
    """(3, joints): what paths are shaped for. No acceleration is more than an effort could give."""
    robot, bounds = constraints.robot, constraints.bounds
    if robot.has_inertias:
        joints = postures.shape[1]
        pushes = np.r_[np.zeros((1, joints)), np.eye(joints)]
        efforts = robot.inverse_dynamics(postures[:, None], np.zeros(joints), pushes)
        inertias = np.diagonal(efforts[:, 1:] - efforts[:, :1], axis1=1, axis2=2).mean(axis=0)
        most = bounds["effort"] / np.maximum(inertias, _NO_INERTIA)
        bounds = bounds | {"acceleration": np.minimum(bounds["acceleration"], most)}
    return AIMED * finite_rates(bounds)


def _best_goal(legs: Legs, start: np.ndarray, goals: np.ndarray) -> np.ndarray:
    if len(goals) == 1:
        return goals[0]
    ranked = sorted(goals, key=lambda goal: legs.least(start, goal))
    best, shortest = ranked[0], np.inf
    for goal in ranked:
        if legs.least(start, goal) >= shortest:
            break
        with suppress(ImpossibleMotion, NoSlowPath):
            leg = legs.between(start, goal, OPTIONAL_TRIES)
            duration = _timed(legs, leg.motion, leg.paced).duration
            if duration < shortest:
                best, shortest = goal, duration
    if shortest == np.inf and legs.room.space:
        from linkfit.motion.search import shortest_path

        soft = legs.room.constraints.soft
        return shortest_path(legs.room.space, start, goals, soft, legs.seed, legs.timeout)[-1]
    return best


def _timed(legs: Legs, path: Cubics, paced: bool) -> Motion:
    """A path that is already `paced` within the `rates` changes only if efforts demand it."""
    constraints = legs.room.constraints
    rates = AIMED * finite_rates(constraints.bounds)
    paced = paced and np.array_equal(rates, legs.rates)
    if paced and constraints.robot.has_inertias:
        efforts = constraints.robot.inverse_dynamics(*path.at(check_times(path))[:3])
        paced = (np.abs(efforts) <= _WORTH_RETIMING * constraints.bounds["effort"]).all()
    return path if paced else retimed(path, constraints, rates)


def _sections(legs: Legs, stops: list[np.ndarray]) -> list[Route]:
    """From rest to rest. A waypoint beyond a soft limit is a stop, where the joint turns."""
    soft = legs.room.constraints.soft
    beyond = [k for k in range(1, len(stops) - 1) if (stops[k] != stops[k].clip(*soft)).any()]
    halts = [0, *beyond, len(stops) - 1]
    return [_through(legs, stops[first : last + 1]) for first, last in pairwise(halts)]


def _through(legs: Legs, stops: list[np.ndarray]) -> Route:
    """Stopping at the waypoints, or rounding them, whichever is quicker."""
    each = [legs.between(start, goal) for start, goal in pairwise(stops)]
    smooth = rounded(each, legs.rates, lambda k, path: legs.fault(each[k], path))
    stopping = [leg.motion for leg in each]
    routes = [_route(legs, stops, smooth, paced=False)] if smooth else []
    if not routes or routes[0].motion.duration > sum(path.duration for path in stopping):
        routes.append(_route(legs, stops, stopping, all(leg.paced for leg in each)))
    return min(routes, key=lambda route: route.motion.duration)


def _route(legs: Legs, stops: list[np.ndarray], paths: list[Cubics], paced: bool) -> Route:
    motion = _timed(legs, Cubics.joined(paths), paced)
    arrivals = np.cumsum([0, *(path.duration for path in paths)])
    return Route(
        motion, stops, arrivals if isinstance(motion, Cubics) else motion.reaching(arrivals)
    )


def _in_turn(sections: Sequence[Route]) -> Route:
    if len(sections) == 1:
        return sections[0]
    stops = [sections[0].stops[0], *(stop for own in sections for stop in own.stops[1:])]
    arrivals = np.cumsum(np.concatenate([[0], *(np.diff(own.arrivals) for own in sections)]))
    return Route(in_turn([own.motion for own in sections]), stops, arrivals)


def _in_time(
    constraints: Constraints, sections: Sequence[Route], duration: float | None, rate: float
) -> Route:
    route = within_limits(constraints, _in_turn(sections), duration, rate)
    check_timing(rate, route.motion.duration)
    return route


def within_limits(
    constraints: Constraints, route: Route, duration: float | None = None, rate: float | None = None
) -> Route:
    """Evenly slowed until it keeps every limit, and to any `duration`, and any row of a `rate`."""
    seconds = max(route.motion.duration, duration or 0.0)
    for attempt in range(_SLOWINGS):
        if rate:
            seconds = on_a_row(seconds, rate)
        peaks = usage_of(route.motion.lasting(seconds), constraints)
        shares = {limit: share for limit, share in peaks.items() if limit.reported}
        if max(shares.values()) <= ACCEPTED:
            return route.lasting(seconds)
        # An effort falls more slowly than an acceleration does, since gravity's part stays.
        seconds *= max(
            (share / AIMED) ** (1 / _ORDERS.get(limit.option, 2 / 1.5**attempt))
            for limit, share in shares.items()
        )
        if not seconds < np.inf:
            break
    raise NoSlowPath(peaks)


def usage_of(motion: Motion, constraints: Constraints) -> Peaks:
    states = JointState.of(constraints.robot, *motion.at(check_times(motion, constraints.robot)))
    return peak_shares(constraints, states)


def _promptly_back(legs: Legs, route: Route, duration: float | None, rate: float) -> Route:
    """The route, with a move of its own from and to each stop that is beyond a soft limit.

    It stays as it is if such a move is not free, or leaves too little of the `duration`.
    """
    constraints, stops = legs.room.constraints, route.stops
    points, given, ways_back = [stops[0]], [0], []
    for start, goal in pairwise(stops):
        bounds = legs.range(start, goal)
        for end, point in ((start, start.clip(*bounds)), (None, goal.clip(*bounds)), (goal, goal)):
            if (point != points[-1]).any():
                ways_back.append(end is not None)
                points.append(point)
        given.append(len(points) - 1)
    backs = np.flatnonzero(ways_back)
    halts = np.unique([0, *backs, *(backs + 1), len(points) - 1])
    try:
        for first, last in pairwise(points):
            legs.between(first, last, OPTIONAL_TRIES)
        sections = [_through(legs, points[first : last + 1]) for first, last in pairwise(halts)]
    except (ImpossibleMotion, NoSlowPath):
        return route
    seconds = np.array([section.motion.duration for section in sections])
    if duration and seconds.sum() < duration:
        back = np.array(ways_back)[halts[:-1]]
        gentle = np.maximum(seconds, _GENTLE_SECONDS)
        seconds = np.where(back, np.minimum(gentle, seconds * duration / seconds.sum()), seconds)
        if not back.all():
            seconds[~back] *= (duration - seconds[back].sum()) / seconds[~back].sum()
    sections = [section.lasting(own) for section, own in zip(sections, seconds, strict=True)]
    prompt = _in_time(constraints, sections, duration, rate)
    if duration and prompt.motion.duration > duration:
        return route
    return Route(prompt.motion, stops, prompt.arrivals[given])
