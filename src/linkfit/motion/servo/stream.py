"""How fast a target moves, from the targets that came before it.

A jump is no motion: a velocity counts only as far as two samples in a row agree on it. A dense
stream is met without lag. To run ahead of a sparse one would be to guess, and to overshoot its end.
"""

from types import SimpleNamespace

import casadi as ca

from linkfit.ik.problem import Task
from linkfit.motion.servo.records import STREAM
from linkfit.network.algebra import choose, clip
from linkfit.robot.kinematics import Pose

SLOWEST = 0.3  # Seconds. Targets that come less often are separate goals, and no stream.
_DENSE = 0.0115  # Seconds: a stream at 90 Hz, as from a headset, is dense.
_LATE = 1.5  # Of the last interval. A stream that is silent for longer has stopped.
_SHORTEST = 0.0095  # Seconds between samples. Over less, a hand's tremor would swamp its velocity.
_SMOOTHING = 0.01  # Seconds, over which a tremor is averaged out.
_MOST_TREMOR = 1e-3  # Metres or radians. A larger surprise is followed at once.
_QUICKENING = 1.3  # A velocity may grow so much from one sample to the next, and be no jump.
_TINY = 1e-30


def followed(task: Task, before: ca.SX, goal: Pose, sound: ca.SX, period: ca.SX) -> ca.SX:
    """The next row of `STREAM`. A `goal` that is not `sound` ends the stream."""
    last, code = STREAM.read(before), 1 + list(Task).index(task)
    flat = choose(sound, ca.vertcat(ca.vec(goal.R), goal.p), 0)
    goes_on = ca.logic_and(sound, last.task == code)
    changed, waited, since = ca.sumsqr(flat - last.goal) > 0, last.age + 1, last.since + 1
    sampled = ca.logic_and(changed, since * period >= _SHORTEST)
    recent = ca.logic_and(goes_on, since * period <= SLOWEST)
    latest = _change(task, last.sample, flat) / (since * period)
    alive = ca.logic_and(recent, ca.logic_or(changed, waited <= _LATE * last.interval + 1))
    agreed = choose(alive, choose(sampled, _agreed(latest, last), last.agreed), 0)
    share, anew = period / (period + _SMOOTHING), ca.logic_or(sampled, ca.logic_not(goes_on))
    age, interval = choose(changed, 0, waited), choose(changed, waited, last.interval)
    # A stream's period need not be a whole number of steps.
    dense = ca.logic_and(alive, ca.fmax(interval - 1, 1) * period <= _DENSE)
    surprise = _change(task, last.goal, flat) + last.smooth * period * (age - waited)
    calm = clip((1 - share) * (last.calm - surprise), -_MOST_TREMOR, _MOST_TREMOR)
    return STREAM.row(
        task=choose(sound, code, 0),
        age=age,
        interval=interval,
        since=choose(anew, 0, since),
        goal=flat,
        sample=choose(anew, flat, last.sample),
        latest=choose(recent, choose(sampled, latest, last.latest), 0),
        agreed=agreed,
        smooth=choose(dense, last.smooth + share * (agreed - last.smooth), 0),
        calm=choose(dense, calm, 0),
    )


def is_sparse(stream: SimpleNamespace) -> ca.SX:
    """Whether the target moves steadily, but comes too seldom to be met without lag."""
    steady = ca.sumsqr(stream.agreed) > ca.sumsqr(stream.latest) / 4
    return ca.logic_and(steady, ca.sumsqr(stream.smooth) == 0)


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
