"""Solving a motion's program until every limit holds between its nodes too."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from linkfit.motion.constraints.constraint import LimitName
from linkfit.motion.layout import MotionLayout
from linkfit.motion.limits import ImpossibleMotion
from linkfit.motion.program import NodeGroup, Program
from linkfit.motion.soft_limits import tell_stops_beyond
from linkfit.motion.splines import Curve
from linkfit.motion.trajectory import Trajectory, row_times, trajectory_of

_CHECKS = 40  # In each piece of a spline, beside the output's own rows.
_ROUNDS = 8  # Of adding nodes. Each is a whole solve, so this bounds the wait for a failure.
# Shares of a limit: past the first it is broken by more than rounding, past the second it binds.
_BROKEN, _BINDING = 1 + 1e-4, 0.99
_MOST_NAMED = 3  # More limits than this would bury the message.

Peaks = dict[LimitName, float]


def survey(
    layout: MotionLayout, curve: Curve, time: ArrayLike = ()
) -> tuple[Peaks, list[np.ndarray]]:
    """Each limit's peak share, at `time` and on a fine grid; and each leg's phases of breaches."""
    peaks: Peaks = {}
    breaches = []
    for leg, own in enumerate(curve.locate(np.asarray(time))):
        phases, found = np.union1d(curve.basis.phases(_CHECKS), own), []
        states = layout.states(curve, leg, phases)
        for constraint in layout.constraints.each:
            for limit, share in constraint.usage(states):
                share = np.nan_to_num(share, nan=np.inf)
                peaks[limit] = max(peaks.get(limit, 0.0), float(share.max()))
                padded = np.r_[0, share, 0]
                highest = (share >= padded[:-2]) & (share > padded[2:])
                found += phases[highest & (share > 1)].tolist()
        breaches.append(np.unique(found))
    return peaks, breaches


def impossible(
    peaks: Peaks, message: str = "No motion was found that keeps {limits}. Relax {option}."
) -> ImpossibleMotion:
    """The error that names the limits which a motion breaks most, or else leans on."""
    worst, *others = sorted(peaks, key=lambda limit: -peaks[limit])[:_MOST_NAMED]
    level = _BROKEN if peaks[worst] > _BROKEN else _BINDING
    named = [worst, *(limit for limit in others if peaks[limit] > level)]
    limits = " and ".join(f"the {limit.text}" for limit in named)
    option = f"`{worst.option}=` if the machine allows it"
    return ImpossibleMotion(message.format(limits=limits, option=option), joint=worst.joint)


def optimise(
    layout: MotionLayout,
    extra: Sequence[NodeGroup],
    starts: Sequence[np.ndarray],
    rate: float,
    whole_rows: bool = False,
) -> np.ndarray:
    """The best variables from several starts, with every limit verified between the nodes.

    Wherever one is broken a node is added, and the program is solved again. With `whole_rows`, each
    leg's duration is then rounded up to end on a row, and stays as it is.
    """
    watched = [np.empty(0)] * layout.legs
    lower, upper = layout.variable_bounds()
    program = Program([*layout.groups(watched), *extra], layout.variables)
    x, cost = min((program.solve(start, lower, upper) for start in starts), key=lambda end: end[1])
    for _ in range(_ROUNDS + 1):
        curve = layout.unpack(x)
        if cost == np.inf:
            raise impossible(survey(layout, curve)[0])
        peaks, breaches = survey(layout, curve, row_times(curve.durations.sum(), rate))
        if any(len(phases) for phases in breaches):
            watched = [np.union1d(*pair) for pair in zip(watched, breaches, strict=True)]
            program = Program([*layout.groups(watched), *extra], layout.variables)
        elif whole_rows:
            whole_rows = False
            rounded = np.ceil(curve.durations * rate) / rate
            x[layout.durations] = lower[layout.durations] = upper[layout.durations] = rounded
        else:
            return x
        x, cost = program.solve(x, lower, upper)
    raise impossible(peaks)


def sampled(layout: MotionLayout, curve: Curve, rate: float) -> Trajectory:
    """The rows to write. It raises if they, or the motion between them, break a limit."""
    time = row_times(curve.durations.sum(), rate)
    peaks, _ = survey(layout, curve, time)
    if max(peaks.values()) > 1:
        raise impossible(peaks)
    robot = layout.robots[0]
    tell_stops_beyond(robot, layout.stops[:1] if layout.roams else layout.stops)
    released = None if layout.robots[-1] is robot else (curve.durations[0], layout.robots[-1])
    goal = curve.points[-1][-1]
    return trajectory_of(
        curve.cubics(), robot, layout.constraints, rate, released=released, goal=goal
    )
