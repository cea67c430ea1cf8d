"""The tables of the search: which starts a target gets, and what a polish must achieve."""

from enum import IntEnum
from itertools import islice
from typing import NamedTuple

import numpy as np

BRANCHES = 16  # The most that six revolute joints can have.
ROOM = 40  # Answers held for one target, from which the best spread of BRANCHES is chosen.
HEADS = 32  # Of the thorough net.
FIXED_STARTS = 512  # Bounds the time that a target with no answer takes.
#: In a scene, where the answers span a surface or more, and only a small patch of it may be free.
CLUTTER_STARTS = 4096
MAX_STARTS = 64  # In one stage. It bounds the C's stack.
MERGE = 1e-4  # Answers this close in every joint are one branch. A double root is no sharper.
ROUGH_MERGE = MERGE / 2  # Starts that arrive this close would merge once they were polished.
NEAR = 0.5  # How far from `near` a polish may end: well short of the usual gap between branches.


class Source(IntEnum):
    """Where starts come from: one of the two nets, or an even spread over the limits."""

    QUICK = 0
    THOROUGH = 1
    FIXED = 2


class Risk(IntEnum):
    """How likely it is that a target has a branch that has not been found."""

    LOW = 0
    MEDIUM = 1  # An answer is nearly singular, or lacks its pair.
    HIGH = 2  # The extra starts found an answer that the usual ones had missed.
    UNSOLVED = 3


class Ending(IntEnum):
    """How a run of steps ended, from best to worst."""

    RUNNING = 0
    ARRIVED = 1  # On the target, and within the limits.
    STALLED = 2  # As near as it can get.
    GAVE_UP = 3  # Still moving, so it may be an unfinished copy of another branch.


class Roll(IntEnum):
    """Where a polish holds a last joint that the target leaves free."""

    ANYWHERE = 0
    NEAR = 1
    MIDDLE = 2  # Of its range.


class Rule(NamedTuple):
    """What a polish must achieve to give an answer. Networks take it as one vector.

    `reach` is the most that a joint may end from `near`, in its `Arm.units`. `hold_still` forbids
    long steps once within the tolerances (m, rad). `risk` is what a new answer shows. `soft`
    asks for an answer within the soft limits.
    """

    position_tolerance: float
    rotation_tolerance: float
    worst_ending: float = Ending.GAVE_UP
    reach: float = np.inf
    hold_still: float = False
    risk: float = Risk.LOW
    soft: float = False
    roll: float = Roll.ANYWHERE


class Stage(NamedTuple):
    """Targets with at least this `risk` get this many `starts` of `source`, from its `first`."""

    source: Source
    first: int
    starts: int
    risk: Risk
    rule: Rule


class Effort(NamedTuple):
    """What every target gets when all branches are wanted.

    It gets each head that scores less than `lag` below the best, and this many fixed `starts`.
    """

    lag: float
    starts: int


#: From cheap to thorough. Training takes the first that finds enough of an arm's branches.
EFFORTS = [Effort(*pair) for pair in ((4, 0), (6, 0), (9, 0), (9, 12), (9, 32), (9, 96), (9, 256))]
#: For a redundant arm, for an arm with no net, and for a redundant arm with no net.
SPREAD, UNLEARNED, UNLEARNED_SPREAD = Effort(6, 16), Effort(0, 192), Effort(0, 48)
#: How many of a net's best heads are tried for one answer: all that the quick net has.
BEST_HEADS = 4


def _fixed(first: int, stop: int, risk: Risk, rule: Rule) -> list[Stage]:
    starts = range(first, stop, MAX_STARTS)
    return [Stage(Source.FIXED, k, min(MAX_STARTS, stop - k), risk, rule) for k in starts]


def stages_for_one(
    tolerance: tuple[float, float], *, learned: bool, exact: bool, soft: bool
) -> list[Stage]:
    """Cheap starts first, and more of them at a time as fewer targets are left.

    `exact` says that targets can be met exactly, so a start that stalls is worth replacing. With
    `soft` limits, the cheap starts are first tried for an answer within those. A free roll is
    held in the middle of its range, until only another place may be clear of a contact.
    """
    quick, thorough, fixed = Source
    if learned:
        early = [(quick, 0, 1), (quick, 1, 1), (quick, 2, 2), (thorough, 0, BEST_HEADS)]
    else:
        early = [(fixed, 0, 1), (fixed, 1, 1), (fixed, 2, 2), (fixed, 4, 4)]
    late = Rule(*tolerance, worst_ending=Ending.STALLED)
    rule = Rule(*tolerance, worst_ending=Ending.ARRIVED) if exact else late
    rule = rule._replace(roll=Roll.MIDDLE)
    stages = [Stage(*starts, Risk.UNSOLVED, rule) for starts in [*early, (fixed, 8, 16)]]
    if soft:
        stages = [stage._replace(rule=rule._replace(soft=True)) for stage in stages] + stages
    return stages + _fixed(24, FIXED_STARTS, Risk.UNSOLVED, late)


def early_starts(stages: list[Stage]) -> list[Stage]:
    """A stage for each of the first starts. Those of both nets leave few targets unanswered."""
    singles = (
        stage._replace(first=stage.first + k, starts=1)
        for stage in stages
        for k in range(stage.starts)
    )
    return list(islice(singles, 2 * BEST_HEADS))


def stages_in_clutter(tolerance: tuple[float, float]) -> list[Stage]:
    """What follows the usual fixed starts."""
    rule = Rule(*tolerance, worst_ending=Ending.STALLED)
    return _fixed(FIXED_STARTS, CLUTTER_STARTS, Risk.UNSOLVED, rule)


def stages_for_all(tolerance: tuple[float, float], effort: Effort, redundant: bool) -> list[Stage]:
    """The effort for all targets, then more for those at risk."""
    usual = Rule(*tolerance, worst_ending=Ending.STALLED)
    extra = usual._replace(risk=Risk.HIGH)
    stages = [Stage(Source.THOROUGH, 0, HEADS, Risk.LOW, usual)] if effort.lag else []
    stages += _fixed(0, effort.starts, Risk.LOW, usual)
    used = effort.starts
    if not redundant:  # A continuum of answers is never complete.
        for more, risk in ((16, Risk.MEDIUM), (48, Risk.HIGH)):
            stages += _fixed(used, used + more, risk, extra)
            used += more
    return stages + _fixed(used, FIXED_STARTS, Risk.UNSOLVED, extra)


def risk_by_count(paired: bool) -> np.ndarray:
    """(ROOM + 1,): the risk that the number of a target's answers shows by itself."""
    risks = np.full(ROOM + 1, Risk.LOW)
    risks[0] = Risk.UNSOLVED
    if paired:
        risks[1::2] = Risk.MEDIUM
    return risks


#: On a redundant arm, this many of the answers nearest to `near` slide toward it, this many times.
#: More than one, because the nearest answer need not lie on the nearest family of answers.
SLIDERS, SLIDES = 4, 12
#: The slow descent: its first damping, and its most steps.
DESCENT_DAMPING, DESCENT_STEPS = 1e-2, 200
#: One from `near` is first cut short at so many. By then it has closed all but the gap that only a
#: long way round a singularity would. On that way it may meet the tolerances and then slide out of
#: reach, so it is cut short once more.
BRIEF_STEPS, HALFWAY_STEPS = 6, 50
#: How many descents retry a target that the search missed.
RETRY_STARTS = 48
#: How many seek the closest configuration, and the orientation's weight as it fades out of them.
CLOSEST_STARTS, CLOSEST_WEIGHTS = 16, (0.3, 0.02, 0.0)
