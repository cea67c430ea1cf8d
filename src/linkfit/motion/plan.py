"""Rest-to-rest motion in the least time, in a given time, or with the least effort."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError, warn
from linkfit.motion.constraints import Constraints
from linkfit.motion.cycle.waypoint import Waypoint
from linkfit.motion.limits import MARGIN, ROBOT_LIMITS, ImpossibleMotion, Limits
from linkfit.motion.room import Room, room_for, tell_if_below_the_plane, tell_if_unsupported
from linkfit.motion.rows import check_rows, tell_if_corners_are_cut
from linkfit.motion.soft_limits import tell_stops_beyond
from linkfit.motion.stops import postures, without_repeats
from linkfit.motion.timing.legs import NoSlowPath
from linkfit.motion.timing.route import Route, direct_route, usage_of
from linkfit.motion.trajectory import Trajectory, check_timing, on_a_row, trajectory_of
from linkfit.motion.usage import impossible
from linkfit.robot.robot import Robot

MAX_WAYPOINTS = 10_000  # A minute of planning. A denser path says no more than its rows do.
_STRAINED = 0.9  # Of an effort limit. A motion that uses more is slowed by it.


def plan(
    robot: Robot,
    start: Any,
    goal: Any,
    *,
    waypoints: Sequence[Any] = (),
    duration: float | None = None,
    least_effort: bool = False,
    scene: Scene | None = None,
    margin: float = MARGIN,
    collisions: bool = True,
    limits: Limits | None = ROBOT_LIMITS,
    rate: float = 1000.0,
    seed: int = 0,
    timeout: float = 10.0,
) -> Trajectory:
    """A motion from rest to rest through the waypoints, each joint values or a pose (4, 4).

    Any point may also be a `Waypoint`, which adds a straight move, a tool speed, a blend or a wait.

    It is the quickest that is found. With a `duration` it is the smooth, direct motion in that
    time, or else the one with the `least_effort`, ∫Στ² dt. It is proved to keep `margin` metres
    clear of the `scene` and of the arm itself. A goal pose is reached on its quickest free branch.
    If no motion is found, `ImpossibleMotion` names the contact or the limit that is in the way,
    or says that a search took its `timeout`, in seconds.
    """
    check_timing(rate, duration)
    if len(waypoints) > MAX_WAYPOINTS:
        raise LinkfitError(
            f"`waypoints=` takes up to {MAX_WAYPOINTS:,} points, not {len(waypoints):,}."
        )
    if not timeout > 0:
        raise LinkfitError(f"`timeout=` must be a positive number of seconds, not {timeout}.")
    given = [start, *waypoints, goal]
    each = [point if isinstance(point, Waypoint) else Waypoint(point) for point in given]
    is_cycle = not all(waypoint.is_plain for waypoint in each)
    if least_effort and is_cycle:
        raise LinkfitError(
            "`least_effort=True` knows no lines, speeds, blends or waits. Leave out it or them."
        )
    if least_effort and duration is None:
        raise LinkfitError("The least effort needs a `duration=`: slower is nearly always less.")
    if least_effort and not robot.has_inertias:
        warn(f"{robot.name} has no inertias, so no effort was saved. This is the direct motion.")
        least_effort = False
    if duration is not None:
        duration = on_a_row(duration, rate)
    constraints = Constraints(robot, limits or ROBOT_LIMITS)

    def room_around(named: Mapping[str, np.ndarray]) -> Room:
        straying = "Least effort" if least_effort else None
        return room_for(
            constraints, named, scene=scene, margin=margin, collisions=collisions, straying=straying
        )

    if is_cycle:
        from linkfit.motion.cycle.planner import plan_cycle
        from linkfit.motion.cycle.points import points_in_cell

        passed, cell = points_in_cell(constraints, each, room_around, scene, margin)
        return plan_cycle(cell, passed, duration=duration, rate=rate, seed=seed, timeout=timeout)

    named, goals = postures(constraints, [own.point for own in each], room_around, scene)
    others = {f"goal's branch {k}": q for k, q in enumerate(goals[1:], 2)}
    room = room_around(named | {"goal": goals[0]} | others)
    points, places = without_repeats(list(named.values()), goals)
    found = _through(room, points, goals, duration, least_effort, rate, seed, timeout)
    check_rows(found, room, rate)
    if len(points) > 1:
        tell_if_corners_are_cut(found, rate)
    tell_if_unsupported(room, scene, [*points, found.position[-1]], found.position)
    arrivals = found.arrivals[places]
    # A program that reads cycles finds the same fields in one that happens to be plain.
    departures = arrivals if any(isinstance(point, Waypoint) for point in given) else None
    return replace(found, arrivals=arrivals, departures=departures)


def _through(
    room: Room,
    points: list[np.ndarray],
    goals: np.ndarray,
    duration: float | None,
    least_effort: bool,
    rate: float,
    seed: int,
    timeout: float,
) -> Trajectory:
    """The motion through the `points` to one of the `goals` (count, joints)."""
    robot = room.constraints.robot
    try:
        route = direct_route(room, points, goals, duration, rate, seed, timeout)
    except NoSlowPath as error:
        if room.blind:
            message = (
                "Even at rest, the straight path breaks {limits}. Relax {option}. Another path "
                "may keep it: load the arm's shapes, or stray unchecked with `collisions=False`."
            )
            raise impossible(error.peaks, message) from None
        # A swing may still carry the arm past what it cannot hold.
        return _optimised(room, [*points, goals[0]], None, duration, rate, seed)
    is_in_time = duration in (None, route.motion.duration)
    if least_effort and (is_in_time or _is_held_back_by_effort(route, room)):
        return _optimised(room, route.stops, route if is_in_time else None, duration, rate, seed)
    if not is_in_time:
        raise _too_short(route, room, duration)
    tell_stops_beyond(robot, route.stops)
    found = trajectory_of(
        route.motion,
        robot,
        room.constraints,
        rate,
        checker=room.checker,
        goal=route.stops[-1],
        arrivals=route.arrivals,
    )
    if room.blind:
        tell_if_below_the_plane(room.constraints, route.stops, found.position)
    return found


def _is_held_back_by_effort(quickest: Route, room: Room) -> bool:
    """Only then may the optimiser find a path that is much quicker."""
    shares = usage_of(quickest.motion, room.constraints)
    return any(limit.option == "effort" and share > _STRAINED for limit, share in shares.items())


def _too_short(quickest: Route, room: Room, duration: float | None) -> ImpossibleMotion:
    return impossible(
        usage_of(quickest.motion, room.constraints),
        f"The motion takes at least {quickest.motion.duration:.6g} s, not {duration:g}, "
        "because of {limits}. Give a longer `duration=`, or relax {option}.",
    )


def _optimised(
    room: Room,
    stops: list[np.ndarray],
    direct: Route | None,
    duration: float | None,
    rate: float,
    seed: int,
) -> Trajectory:
    from linkfit.motion.least_effort import optimised

    return optimised(room, stops, duration, rate, seed, direct)
