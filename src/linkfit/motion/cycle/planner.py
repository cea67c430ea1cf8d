"""A whole cycle: its branches, then its moves, then its sections with the waits between them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from linkfit.errors import LinkfitError, some, warn
from linkfit.motion.cubics import Cubics, Motion, in_turn
from linkfit.motion.cycle.choice import Corner, chosen_corners
from linkfit.motion.cycle.points import Cell, Point
from linkfit.motion.cycle.sections import Move, timed_section
from linkfit.motion.cycle.speeds import tell_speeds_not_held
from linkfit.motion.cycle.waypoint import FREE
from linkfit.motion.following.easing import from_rest
from linkfit.motion.limits import ImpossibleMotion
from linkfit.motion.room import Room, tell_if_below_the_plane, tell_if_unsupported
from linkfit.motion.rows import check_rows, tell_if_corners_are_cut
from linkfit.motion.soft_limits import tell_stops_beyond
from linkfit.motion.timing.legs import OPTIONAL_TRIES, Legs, NoSlowPath
from linkfit.motion.timing.retiming import tool_speed
from linkfit.motion.timing.rounding import Leg
from linkfit.motion.timing.route import Route, within_limits
from linkfit.motion.trajectory import MAX_ROWS, Trajectory, on_a_row, trajectory_of
from linkfit.motion.usage import check_times, impossible
from linkfit.robot.robot import Robot

_NO_TIME = 1e-8  # Seconds, by which rounding may leave a motion short of its row.
_SAME_WAY, _TIPPED = np.radians(
    [5, 45]
)  # Of the tool's z axis: between two points, and on the way.
_TILT_SAMPLES = 50


def plan_cycle(
    cell: Cell,
    points: Sequence[Point],
    *,
    duration: float | None,
    rate: float,
    seed: int,
    timeout: float,
) -> Trajectory:
    """The quickest motion that is found; or with a `duration`, its moves evenly slowed."""
    if duration is not None and any(point.waypoint.speed for point in points[1:]):
        raise LinkfitError(
            "A `duration=` would change the cycle's speeds. Leave it out, and lengthen a wait."
        )
    corners, legs = chosen_corners(cell, points, seed, timeout)
    room, postures = legs.room, np.array([corner.q for corner in corners])
    routes = _routes(legs, corners, rate)
    waits = [on_a_row(p.waypoint.wait, rate) if p.waypoint.wait else 0.0 for p in points]
    if duration is not None:
        routes = _slowed(room, routes, duration - sum(waits), duration, rate)
    motion, arrivals = _with_waits(corners, routes, waits, rate)

    robot = room.constraints.robot
    found = trajectory_of(
        motion,
        robot,
        room.constraints,
        rate,
        checker=room.checker,
        goal=postures[-1],
        arrivals=arrivals,
    )
    check_rows(found, room, rate)
    tell_stops_beyond(robot, list(postures))
    tell_if_corners_are_cut(found, rate)
    tell_if_unsupported(room, cell.scene, list(postures), found.position)
    if room.blind:
        tell_if_below_the_plane(room.constraints, list(postures), found.position)
    departures = np.minimum(found.arrivals + waits, found.duration)
    tell_speeds_not_held(motion, room.constraints, points, departures[:-1], found.arrivals[1:])
    _tell_if_tipped(robot, points, found)
    return replace(found, departures=departures)


def _tell_if_tipped(robot: Robot, points: Sequence[Point], motion: Trajectory) -> None:
    """A free move may spill what the tool holds, though it points the same way at both ends."""
    tipped: list[Point] = []
    most = 0.0
    rows = np.searchsorted(motion.time, motion.arrivals)
    for k, point in enumerate(points[1:], 1):
        way = point.pose[:3, 2]
        if point.waypoint.move == FREE and points[k - 1].pose[:3, 2] @ way > np.cos(_SAME_WAY):
            q = motion.position[np.linspace(rows[k - 1], rows[k], _TILT_SAMPLES, dtype=int)]
            tilt = np.arccos((robot.forward_kinematics(q)[:, :3, 2] @ way).min().clip(-1, 1))
            if tilt > _TIPPED:
                tipped, most = [*tipped, point], max(most, tilt)
    if tipped:
        warn(
            f"The tool tilts by up to {np.degrees(most):.0f}° when it moves freely to "
            f"{_places(tipped)}. To keep it upright, use lines there."
        )


def _routes(legs: Legs, corners: list[Corner], rate: float) -> list[Route]:
    """One for each section, from a stop to the next."""
    soft = legs.room.constraints.soft
    routes, moves, overruled = [], [], []
    unblended: list[Point] = []
    for k, corner in enumerate(corners[1:], 1):
        point, is_last = corner.points[0], k == len(corners) - 1
        stops = is_last or corner.is_waited or (corner.q != corner.q.clip(*soft)).any()
        if not stops and not corner.blend:
            stops = corner.line is not None or corners[k + 1].line is not None
        if corner.is_waited and corner.blend and not is_last:
            overruled.append(point)
        with point.waypoint.blamed():
            try:
                leg = _leg(legs, corners[k - 1], corner)
                moves.append(
                    Move(point, leg, corner.line is not None, 0 if stops else corner.blend)
                )
                if stops:
                    route, sharp = timed_section(legs, moves, rate)
                    routes.append(route)
                    moves, unblended = [], unblended + sharp
            except NoSlowPath as error:
                message = f"Even slowly, the move to the {point.name} breaks {{limits}}."
                raise impossible(error.peaks, message + " Relax {option}.") from None
    if overruled:
        warn(f"A wait is a stop, even one of 0 s, so there is no blend at {_places(overruled)}.")
    if unblended:
        warn(f"There is no room for a blend at {_places(unblended)}, so the arm stops there.")
    return routes


def _places(points: Sequence[Point]) -> str:
    return some(f"the {point.place}" for point in points)


def _leg(legs: Legs, before: Corner, corner: Corner) -> Leg:
    point = corner.points[0]
    if corner.line is None:
        try:
            leg = legs.between(before.q, corner.q)
        except ImpossibleMotion as error:
            message = f"The move to the {point.name} was not found. {error}"
            raise ImpossibleMotion(message, joint=error.joint) from None
        return _shaped_for(legs, leg, point.waypoint.speed) if point.waypoint.speed else leg
    # The line's parameter counts its turn as well as its length.
    distance = float(np.linalg.norm(point.pose[:3, 3] - before.points[-1].pose[:3, 3]))
    speed = np.inf
    if point.waypoint.speed and distance:
        speed = point.waypoint.speed * corner.line.duration / distance
    path, _ = from_rest(corner.line, legs.rates, speed)
    return Leg(before.q, corner.q, path, ramp=0.0, direct=False, paced=False)


def _shaped_for(legs: Legs, leg: Leg, speed: float) -> Leg:
    """A free move at the tool's `speed`. The wide curves of a fast one would only be longer."""
    q, v, _, _ = leg.motion.at(check_times(leg.motion))
    fastest = tool_speed(legs.room.constraints.robot, q, v).max()
    if fastest <= speed:
        return leg
    rates = legs.rates.copy()
    rates[0] *= speed / fastest * np.abs(v / rates[0]).max()
    slow = Legs(legs.room, rates, legs.seed, legs.timeout, straight=True)
    with suppress(ImpossibleMotion, NoSlowPath):
        return slow.between(leg.start, leg.goal, OPTIONAL_TRIES)
    return leg


def _slowed(
    room: Room, routes: list[Route], seconds: float, duration: float, rate: float
) -> list[Route]:
    """The sections share `seconds`, which is what the waits leave of the `duration`."""
    least = np.rint([rate * on_a_row(route.motion.duration, rate) for route in routes])
    spare = round(seconds * rate) - least.sum()
    if spare >= 0 and routes:
        rows = least + np.diff(np.rint(np.r_[0, np.cumsum(least)] * spare / least.sum()))
        routes = [
            within_limits(room.constraints, route, count / rate, rate)
            for route, count in zip(routes, rows, strict=True)
        ]
        spare = round(rate * (seconds - sum(route.motion.duration for route in routes)))
    if spare:
        remedy = "Give a longer `duration=`." if spare < 0 else "Lengthen a wait instead."
        raise ImpossibleMotion(
            f"With its waits, the cycle takes {duration - spare / rate:.6g} s, and not "
            f"{duration:g}. {remedy}"
        )
    return routes


def _with_waits(
    corners: list[Corner], routes: list[Route], waits: list[float], rate: float
) -> tuple[Motion, np.ndarray]:
    """The sections in turn, and each point's arrival. Every stop is reached and left on a row."""
    rows = rate * (sum(waits) + sum(route.motion.duration for route in routes))
    if rows > MAX_ROWS:
        raise LinkfitError(
            f"The cycle takes {rows / rate:,.0f} s, which is over {MAX_ROWS:,} rows. Check its "
            "speeds and waits, or give a lower `rate=`."
        )
    parts: list[Motion] = []
    arrivals: list[float] = []
    elapsed, corner = 0.0, 0  # The seconds that the parts last, and the corner at which they end.
    for route in [None, *routes]:
        now = 0.0
        if route is not None:
            for passed in route.arrivals[1:-1]:
                corner += 1
                arrivals += [elapsed + passed] * len(corners[corner].points)
            parts.append(route.motion)
            corner, elapsed = corner + 1, elapsed + route.motion.duration
            now = np.ceil((elapsed - _NO_TIME) * rate) / rate
        for _ in corners[corner].points:
            arrivals.append(now)
            now = round((now + waits[len(arrivals) - 1]) * rate) / rate
        if now - elapsed > _NO_TIME:
            parts.append(_standing(corners[corner].q, now - elapsed))
            elapsed = now
    motion = in_turn(parts or [_standing(corners[0].q, 1 / rate)])
    return motion.lasting(round(motion.duration * rate) / rate), np.array(arrivals)


def _standing(q: np.ndarray, seconds: float) -> Cubics:
    return Cubics(np.array([0.0, seconds]), np.outer([1, 0, 0, 0], q)[None])
