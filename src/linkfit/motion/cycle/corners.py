"""A blend: the curve that cuts the corner between two moves of any kind.

Each move is a path from rest to rest, in a time of its own. The blend leaves the first and joins
the second where both would take the same time to stop at, or to start from, the corner at a steady
rate. In that time a parabola would join them, and the blend is the spline nearest to it that also
meets their accelerations.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline

from linkfit.motion.cubics import Cubics
from linkfit.robot.robot import Robot

_WIDEST_CUT = 0.48  # Of a move, so that the blends at its two ends never meet.
_SAMPLES = 200  # Of that part. They crowd toward the corner, where a small blend lies.
_STEPS = 384  # Along a blend. Between two of them its distance from the corner hardly changes.
_PIECES = 24  # Of a blend, so that its timing can keep the tool's speed steady.
_SPARE = 0.995  # Of the stated distance, for what lies between those steps.
_SHORTEST = 2e-3  # Seconds. A quicker blend is as good as a stop.
_TRIES, _SMALLER = 8, 0.6  # Each try that strays or is not allowed lasts so much less.
_BY_JOINTS = 1e-3  # Metres for a radian. It tells what is nearest where the tool only turns.


@dataclass(frozen=True, eq=False)
class Blend:
    """It leaves the first move `before` its end, and joins the second `after` its start.

    Both are in the moves' own seconds. `arriving` ends and `leaving` starts nearest to the corner.
    """

    before: float
    after: float
    arriving: Cubics
    leaving: Cubics


def blend_between(
    robot: Robot, first: Cubics, second: Cubics, metres: float, allowed: Callable[[Cubics], bool]
) -> Blend | None:
    """The widest that is `allowed`, and keeps the tool within so many `metres` of the corner.

    It takes less than half of each move. If there is none, the arm must stop.
    """
    corner = second.spans[0, 0]
    centre = robot.forward_kinematics(corner)[:3, 3]

    def distances(q: np.ndarray) -> np.ndarray:
        return np.linalg.norm(robot.forward_kinematics(q)[:, :3, 3] - centre, axis=1)

    def braking_times(path: Cubics, at_end: bool) -> tuple[np.ndarray, np.ndarray]:
        """The time in which it could stop at the corner, at each own time from the corner."""
        cuts = _WIDEST_CUT * path.duration * np.linspace(0, 1, _SAMPLES + 1)[1:] ** 2
        q, v, _, _ = path.at(path.duration - cuts if at_end else cuts)
        inside = np.maximum.accumulate(distances(q)) <= _SPARE * metres
        speeds = np.linalg.norm(v, axis=1).clip(min=np.finfo(float).eps)
        seconds = 2 * np.linalg.norm(q - corner, axis=1) / speeds
        # A move may stop on its way, and nothing could be joined to it near there.
        inside &= np.logical_and.accumulate(seconds <= 2 * path.duration)
        return np.maximum.accumulate(np.r_[0, seconds[inside]]), np.r_[0, cuts[inside]]

    arriving, leaving = braking_times(first, True), braking_times(second, False)
    seconds = min(arriving[0][-1], leaving[0][-1])
    for _ in range(_TRIES):
        if seconds < _SHORTEST:
            break
        before, after = (float(np.interp(seconds, *own)) for own in (arriving, leaving))
        curve = _bridge(
            first.at(np.array([first.duration - before])), second.at(np.r_[after]), seconds
        )
        times = np.linspace(0, seconds, _STEPS + 1)
        q = curve.at(times)[0]
        away = distances(q)
        if away.max() <= metres * (1 + _SPARE) / 2 and allowed(curve):
            away += _BY_JOINTS * np.linalg.norm(q - corner, axis=1)
            nearest = times[1 + away[1:-1].argmin()]
            curve = curve.split(times[:: _STEPS // _PIECES])
            return Blend(before, after, curve.between(0, nearest), curve.between(nearest, seconds))
        seconds *= _SMALLER
    return None


def _bridge(
    opening: tuple[np.ndarray, ...], closing: tuple[np.ndarray, ...], seconds: float
) -> Cubics:
    """Three pieces from one position, velocity and acceleration (1, joints) to another."""
    breaks = np.linspace(0, seconds, 4)
    knots = np.r_[[0.0] * 3, breaks, [seconds] * 3]
    ends = [[(1, state[1][0]), (2, state[2][0])] for state in (opening, closing)]
    spline = make_interp_spline([0, seconds], [opening[0][0], closing[0][0]], 3, knots, ends)
    return Cubics.from_spline(breaks, spline)
