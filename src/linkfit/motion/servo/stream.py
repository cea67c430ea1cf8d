"""How fast a target moves, from the targets that came before it.

They may come at every step, or be held for many. A jump is no motion: a velocity counts only as far
as two changes in a row agree on it.
"""

from types import SimpleNamespace

import casadi as ca

from linkfit.ik.problem import Task
from linkfit.motion.servo.records import STREAM
from linkfit.network.algebra import choose, clip
from linkfit.robot.kinematics import Pose

_SLOWEST = 0.15  # Seconds. Targets that come less often are separate goals, and no stream.
_LATE = 1.5  # Of the last interval. A stream that is silent for longer has stopped.
_SHORTEST = 0.0095  # Seconds between samples. Over less, a hand's tremor would swamp its velocity.
_SMOOTHING = 0.005  # Seconds, over which the velocity passes from one sample's to the next's.
_QUICKENING = 1.3  # A velocity may grow so much from one sample to the next, and be no jump.
_TINY = 1e-30


def followed(task: Task, before: ca.SX, goal: Pose, sound: ca.SX, period: ca.SX) -> ca.SX:
    """The next row of `STREAM`. A `goal` that is not `sound` ends the stream."""
    last, code = STREAM.read(before), 1 + list(Task).index(task)
    flat = choose(sound, ca.vertcat(ca.vec(goal.R), goal.p), 0)
    goes_on = ca.logic_and(sound, last.task == code)
    changed, waited, since = ca.sumsqr(flat - last.goal) > 0, last.age + 1, last.since + 1
    sampled = ca.logic_and(changed, since * period >= _SHORTEST)
    recent = ca.logic_and(goes_on, since * period <= _SLOWEST)
    latest = _change(task, last.sample, flat) / (since * period)
    alive = ca.logic_and(recent, ca.logic_or(changed, waited <= _LATE * last.interval + 1))
    agreed = choose(alive, choose(sampled, _agreed(latest, last), last.agreed), 0)
    share, anew = period / (period + _SMOOTHING), ca.logic_or(sampled, ca.logic_not(goes_on))
    return STREAM.row(
        task=choose(sound, code, 0),
        age=choose(changed, 0, waited),
        interval=choose(changed, waited, last.interval),
        since=choose(anew, 0, since),
        goal=flat,
        sample=choose(anew, flat, last.sample),
        latest=choose(recent, choose(sampled, latest, last.latest), 0),
        agreed=agreed,
        smooth=choose(alive, last.smooth + share * (agreed - last.smooth), 0),
    )


def _change(task: Task, before: ca.SX, after: ca.SX) -> ca.SX:
    """The shift and the small turn (6,) from one flat goal to another."""
    turns = [ca.cross(before[k : k + 3], after[k : k + 3]) for k in (0, 3, 6)]
    return ca.vertcat(after[9:] - before[9:], sum(turns) / (2 if task is Task.POSE else 1))


def _agreed(latest: ca.SX, last: SimpleNamespace) -> ca.SX:
    """As much of the `latest` velocity as the one before it had too."""
    parts = []
    for new, old in zip(ca.vertsplit(latest, 3), ca.vertsplit(last.latest, 3), strict=True):
        parts.append(new * clip(_QUICKENING * ca.dot(new, old) / (ca.sumsqr(new) + _TINY), 0, 1))
    return ca.vertcat(*parts)
