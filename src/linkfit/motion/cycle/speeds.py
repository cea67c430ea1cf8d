"""Whether the lines of a finished cycle hold their speeds. A weld or a bead depends on it."""

from collections.abc import Sequence

import numpy as np

from linkfit.errors import warn
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.cubics import Motion
from linkfit.motion.cycle.points import Point
from linkfit.motion.cycle.waypoint import LINE
from linkfit.motion.following.tool_path import TOLERANCE
from linkfit.motion.timing.blends import finite_rates
from linkfit.motion.timing.retiming import tool_speed
from linkfit.motion.usage import peak_shares

_HELD = 0.99  # Of the stated speed.
_SAMPLES = 200
_NOTABLE_TURN = 0.01  # Radians.
_MOST_NOTES = 5  # More would bury the rest of the output.


def tell_speeds_not_held(
    motion: Motion,
    constraints: Constraints,
    points: Sequence[Point],
    begins: np.ndarray,
    ends: np.ndarray,
) -> None:
    """A note for each such line. The move to each point but the first `begins` and `ends` then."""
    notes = []
    for before, point, begin, end in zip(points, points[1:], begins, ends, strict=False):
        if point.waypoint.move == LINE and point.waypoint.speed and end > begin:
            times = np.linspace(begin, end, _SAMPLES)
            notes.append(_shortfall(motion, constraints, before, point, times))
    told = list(filter(None, notes))
    for note in told[:_MOST_NOTES]:
        warn(note)
    if len(told) > _MOST_NOTES:
        warn(f"{len(told) - _MOST_NOTES:,} more lines do not hold their speeds.")


def _shortfall(
    motion: Motion, constraints: Constraints, before: Point, point: Point, times: np.ndarray
) -> str | None:
    robot, wanted = constraints.robot, point.waypoint.speed or np.inf
    if np.linalg.norm(point.pose[:3, 3] - before.pose[:3, 3]) < TOLERANCE[0]:
        if np.abs(point.pose - before.pose).max() < _NOTABLE_TURN:
            return None
        return (
            f"On the line to the {point.place} the tool only turns, so its speed does not slow "
            "it. It turns as fast as the joints' limits allow."
        )
    q, v, _, _ = motion.at(times)
    speeds, tool = tool_speed(robot, q, v), robot.forward_kinematics(q)[:, :3, 3]
    held = np.flatnonzero(speeds >= _HELD * wanted)
    if not len(held):
        return (
            f"The line to the {point.place} reaches {speeds.max():.3g} m/s, and not {wanted:g}. "
            "The joints' limits allow no more over its length."
        )
    # The speed is due once it has settled, and at the latest when any joint could be at its own.
    speed, acceleration, jerk = finite_rates(constraints.bounds)
    settling, ramp = (acceleration / jerk).max(), (speed / acceleration).max()
    first = min(times[held[0]], times[0] + ramp) + settling
    last = max(times[held[-1]], times[-1] - ramp) - settling
    due = (first <= times) & (times <= last)
    for corner in (before, point):  # A blend is slower where it must be.
        due &= np.linalg.norm(tool - corner.pose[:3, 3], axis=1) >= (corner.waypoint.blend or 0)
    slowest = np.where(due, speeds, np.inf).argmin()
    if not due.any() or speeds[slowest] >= _HELD * wanted:
        return None
    around = times[slowest] + (times[1] - times[0]) * np.linspace(-1, 1, _SAMPLES)
    shares = peak_shares(
        constraints, JointState.of(robot, *motion.at(around.clip(times[0], times[-1])))
    )
    limit = max((limit for limit in shares if limit.reported), key=shares.__getitem__)
    return (
        f"The line to the {point.place} slows from {wanted:g} to {speeds[slowest]:.3g} m/s at "
        f"{times[slowest]:.3f} s, because of the {limit.text}."
    )
