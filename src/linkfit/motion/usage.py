"""How much of each limit a motion uses, and the error that names those which bind."""

import numpy as np

from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState, LimitName
from linkfit.motion.cubics import Motion, subdivided
from linkfit.motion.limits import ABOUT_THE_FLOOR, ImpossibleMotion
from linkfit.robot.robot import Robot

#: Of each limit. The rest is room for rounding, and for a peak between two checks.
AIMED, ACCEPTED = 1 - 4e-4, 1 - 2e-4
_CHECK_STEP = 2e-3  # Seconds. Over so little, an effort is as good as straight.
_FEWEST_CHECKS, _MOST_CHECKS = 8, 512  # In each piece. A longer piece changes more slowly.
_CLOSER_WITH_FRICTION = 8
_INSET = 1e-7  # Of a piece, so that the jerk at its ends is its own.
# Shares of a limit: past the first it is broken by more than rounding, past the second it binds.
_BROKEN, _BINDING = 1 + 1e-4, 0.99
_MOST_NAMED = 3  # More limits than this would bury the message.

Peaks = dict[LimitName, float]


def check_times(motion: Motion, robot: Robot | None = None) -> np.ndarray:
    """Times all over a motion, with both ends of each piece among them.

    They are closer for a `robot` with friction, which steps where a joint turns back.
    """
    closer = _CLOSER_WITH_FRICTION if robot and robot.drive else 1
    counts = np.ceil(np.diff(motion.times) / _CHECK_STEP).clip(_FEWEST_CHECKS, _MOST_CHECKS)
    return subdivided(motion.times, closer * counts, _INSET)


def peak_shares(constraints: Constraints, states: JointState) -> Peaks:
    """The largest share of each limit that the states (times, joints) use."""
    peaks = {}
    for constraint in constraints.each:
        for limit, share in constraint.usage(states):
            peak = float(share.max())
            peaks[limit] = np.inf if np.isnan(peak) else peak
    return peaks


def impossible(
    peaks: Peaks, message: str = "No motion was found that keeps {limits}. Relax {option}."
) -> ImpossibleMotion:
    """The error that names the limits which a motion breaks most, or else leans on."""
    worst, *others = sorted(peaks, key=lambda limit: -peaks[limit])[:_MOST_NAMED]
    level = _BROKEN if peaks[worst] > _BROKEN else _BINDING
    named = [worst, *(limit for limit in others if peaks[limit] > level)]
    limits = " and ".join(f"the {limit.text}" for limit in named)
    option = f"`{worst.option}=` in `Limits` if the machine allows it"
    message = message.format(limits=limits, option=option)
    if any(limit.option == "floor" for limit in named):
        message += ABOUT_THE_FLOOR
    return ImpossibleMotion(message, joint=worst.joint)
