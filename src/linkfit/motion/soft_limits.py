"""How a motion gets from and to a stop that lies beyond the soft limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.errors import warn
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.position import HAIR
from linkfit.motion.cubics import Motion
from linkfit.motion.splines import AT_REST, SplineBasis, quintic_time
from linkfit.robot.robot import Robot

_SPARE_TIME = 1.5  # Over a quintic at the joint's limits, which knows nothing of efforts.
# Even a short way back gets this long, so that it is no jolt, or else this share of a quick leg.
_GENTLE_SECONDS, _GENTLE_SHARE = 0.5, 0.3


@dataclass(frozen=True, eq=False)
class WayBack:
    """From the value `stop`, a joint's control `points` step only in the direction `inward`.

    The last of them is within the soft limit, unless the way `ends_at` a stop that is beyond too.
    """

    joint: int
    stop: float
    inward: float
    points: np.ndarray
    ends_at: float | None = None


def ways_back(
    soft: np.ndarray,
    bounds: Mapping[str, np.ndarray],
    basis: SplineBasis,
    stops: tuple[np.ndarray | None, np.ndarray | None],
    seconds: float | None,
    roams: bool,
) -> list[WayBack]:
    """Those from both `stops` of a leg that lasts about so many `seconds`, if that is known."""
    ways, every = [], np.arange(basis.size)
    for stop, other, points in ((stops[0], stops[1], every), (stops[1], stops[0], every[::-1])):
        if stop is None:
            continue
        back = stop.clip(*soft) - stop
        shares = np.full(len(stop), _GENTLE_SHARE)
        if seconds is not None:
            gentle = min(_GENTLE_SHARE, _GENTLE_SECONDS / seconds)
            shares = np.maximum(_SPARE_TIME * quintic_time(back, bounds) / seconds, gentle)
        for j in np.flatnonzero(back).tolist():
            inward = np.sign(back[j])
            if other is not None and not roams and inward * (other.clip(*soft) - other)[j] > 0:
                if inward * (other[j] - stop[j]) >= 0:  # The outer stop speaks for both.
                    ways.append(WayBack(j, stop[j], inward, points, ends_at=other[j]))
                continue
            # From break k on, a spline depends only on the control points from k on.
            inside = np.searchsorted(basis.breaks, shares[j]).clip(AT_REST, basis.size - AT_REST)
            ways.append(WayBack(j, stop[j], inward, points[: inside + 1]))
    return ways


def lingers(
    motion: Motion, stops: Sequence[np.ndarray], arrivals: np.ndarray, constraints: Constraints
) -> bool:
    """Whether a joint stays beyond a soft limit for longer than its way from or to a stop needs."""
    back = np.clip(stops, *constraints.soft) - stops
    needed = np.maximum(_SPARE_TIME * quintic_time(back, constraints.bounds), _GENTLE_SECONDS)
    for k, j in np.argwhere(np.abs(back) > HAIR):
        for other in (k - 1, k + 1):
            if not 0 <= other < len(stops) or back[other, j] * back[k, j] > 0:
                continue
            apart = arrivals[other] - arrivals[k]
            q = motion.at(arrivals[[k]] + np.clip(apart, -needed[k, j], needed[k, j]))[0][0]
            if (q.clip(*constraints.soft) - q)[j] * back[k, j] > 0:
                return True
    return False


def tell_stops_beyond(robot: Robot, stops: Sequence[np.ndarray | None]) -> None:
    """A note for each of the start, the waypoints and the goal that is beyond a soft limit."""
    for k, stop in enumerate(stops):
        if stop is None:
            continue
        name = {len(stops) - 1: "The goal", 0: "The start"}.get(k, "A waypoint")
        beyond = [
            f"{joint} ({q:.6g} is not within {lower:.6g} to {upper:.6g})"
            for joint, q, lower, upper in zip(
                robot.joint_names, stop, *robot.soft_limits, strict=True
            )
            if not lower - HAIR <= q <= upper + HAIR
        ]
        if beyond:
            warn(f"{name} lies beyond the soft limits of {', '.join(beyond)}.")
