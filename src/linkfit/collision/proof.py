"""Proving that a motion is free over its whole length.

A lane is an interval of the motion. It is free if, at its middle, each pair is farther apart than
it can close within the interval. One that is not is split, until a middle is found that touches.
"""

import numpy as np

from linkfit.collision.frames import body_pose, proved_apart, sway, three
from linkfit.collision.geometry import cross, dot, minus, plus, point, turned
from linkfit.collision.verdict import swallowed, true_gap
from linkfit.collision.walk import ANY_CONTACT, EACH_CONTACT, cover_gap
from linkfit.collision.world import (
    BODY_ROWS,
    CULPRIT,
    FRAMES,
    NAMES,
    NEAR_COUNT,
    PHASE,
    POSITION,
    SPEED,
    SPIN,
    TOUCH,
    TURNING,
    Work,
    World,
)
from linkfit.network.backends.simd.lanes import (
    LANES,
    Lanes,
    absolute,
    first_lane,
    lane,
    load,
    minimum,
    splat,
    sqrt,
    store,
    where,
)
from linkfit.network.backends.simd.loops import inlined, inner, run

_ROUNDING = 2e-5  # Metres, in the frames and the distances.
#: An interval that can close by less than this, and that the covers cannot prove, is given up;
#: or, if the true geometry may decide, is handed to that.
_FINEST_COVER = 1e-3
_FINEST_PHASE = 1e-7  # Single precision cannot split an interval further.
_SPLIT = 4
_ORDER = np.arange(LANES, dtype=np.float32)
#: What `contact` returns if nothing touches.
FREE = np.inf
#: The covers alone decide, except near tight ends; the true geometry decides; and the search for
#: a contact also goes on until it has the earliest. `STANDING` is as `QUICK`, for a single posture,
#: and also sees one solid wholly inside another.
STANDING, QUICK, EXACT, EARLIEST = range(4)


@inlined
def _fill(work: Work, spans: np.ndarray, first: int, count: int, parts: int) -> Lanes:
    """Set the frames' input to `count` waiting intervals, each in `parts`. Returns half widths."""
    lanes, joints = work.lanes, work.joints
    halves, mask = splat(0.0), -1
    for n in range(count):
        span, middle = int(work.intervals[first + n, 0]), work.intervals[first + n, 1]
        whole = work.intervals[first + n, 2]
        h = np.float32(whole / parts)
        s = (load(_ORDER, 0) - n * parts) * (2 * h) + (middle - whole + h)
        store(lanes, PHASE, where(mask, s, load(lanes, PHASE)))
        halves = where(mask, h, halves)
        for j in range(joints):
            c0, c1, c2, c3 = (
                spans[span, 0, j],
                spans[span, 1, j],
                spans[span, 2, j],
                spans[span, 3, j],
            )
            row = work.inputs + j
            q = ((s * c3 + c2) * s + c1) * s + c0
            change = ((s * (3 * c3) + 2 * c2) * s + c1) * h
            rest = (absolute(s * (3 * c3) + c2) + abs(c3) * h) * (h * h)
            store(lanes, row, where(mask, q, load(lanes, row)))
            store(lanes, row + joints, where(mask, change, load(lanes, row + joints)))
            store(lanes, row + 2 * joints, where(mask, rest, load(lanes, row + 2 * joints)))
        mask <<= parts
    return halves


@inlined
def _margins(world: World, work: Work) -> tuple[Lanes, Lanes, int]:
    """The margin at each lane's middle, the most that it is in the lane, and the lanes at ends."""
    at_middle = at_most = splat(1.0)
    near_end = 0
    for end in world.ends:
        apart, spread = splat(0.0), splat(0.0)
        for j in range(work.joints):
            offset = load(work.lanes, work.inputs + j) - end[j]
            apart, spread = apart + offset * offset, spread + sway(work, j) * sway(work, j)
        apart, share, zone = sqrt(apart), end[work.joints], end[work.joints + 1]
        slope = (1 - share) / zone
        at_middle = minimum(at_middle, apart * slope + share)
        at_most = minimum(at_most, (apart + sqrt(spread)) * slope + share)
        near_end |= apart < zone
    return at_middle, at_most, near_end


@inlined
def _closing(world: World, work: Work, pair: np.void) -> Lanes:
    """How far a pair can close within each lane's interval."""
    levers, lanes = world.levers[pair["levers"]], work.lanes
    whole, straight = splat(0.0), splat(0.0)
    for j in range(work.joints):
        whole += sway(work, j) * levers[j]
        straight += absolute(load(lanes, work.inputs + work.joints + j)) * levers[j]
    if not pair["in_line"]:
        return whole
    # The true speeds give a tighter bound than the levers do.
    root, row = world.balls[pair["root"]], FRAMES + pair["body"] * BODY_ROWS
    (R, origin), spin = body_pose(lanes, pair["body"]), three(lanes, row + SPIN)
    arm, turning = turned(R, point(root["centre"])), load(lanes, row + TURNING)
    speed = plus(three(lanes, row + SPEED), cross(spin, arm))
    if pair["other"] >= 0:
        row = FRAMES + pair["other"] * BODY_ROWS
        arm = minus(plus(origin, arm), three(lanes, row + POSITION))
        speed = minus(speed, plus(three(lanes, row + SPEED), cross(three(lanes, row + SPIN), arm)))
        spin, turning = minus(spin, three(lanes, row + SPIN)), turning - load(lanes, row + TURNING)
    first_order = sqrt(dot(speed, speed)) + sqrt(dot(spin, spin)) * root["radius"]
    return minimum(whole, first_order + (whole - straight) + straight * turning)


@inlined
def _examine(
    world: World, work: Work, active: int, suspects: int, mode: int
) -> tuple[int, int, int]:
    """The lanes whose middles touch, those still in doubt, and the pairs that are, modulo 64."""
    at_middle, at_most, near_end = _margins(world, work)
    exact = near_end if mode <= QUICK else -1
    aim = EACH_CONTACT if mode == EARLIEST else ANY_CONTACT
    culprit, blocked, doubtful, in_doubt = work.counters[CULPRIT], 0, 0, 0
    for turn in range(len(world.pairs) + 1):
        # The pair that blocked the last motion is the likeliest to block this one.
        index = turn - 1 if turn else culprit
        if not suspects >> (index & 63) & 1 or (turn and index == culprit):
            continue
        pair = world.pairs[index]
        needed = minimum(at_most * world.margin, pair["most_margin"])
        lanes = active & ~proved_apart(work, pair, needed)
        if not lanes:
            continue
        closing = _closing(world, work, pair)
        limit = needed + closing + _ROUNDING
        touching = minimum(at_middle * world.margin, pair["most_margin"]) + TOUCH
        fatal = where(exact, -np.inf, touching)
        work.counters[NEAR_COUNT] = 0
        gap, stopped = cover_gap(world, work, index, lanes, limit, touching, fatal, aim)
        unsure = lanes & ~stopped & (gap < limit)
        finest = unsure & (closing < _FINEST_COVER)
        stopped |= finest & ~exact
        asked = unsure & exact & (finest | (gap < touching))
        while asked and (mode == EARLIEST or not stopped):
            k = first_lane(asked)
            asked &= asked - 1
            found = wanted = float(lane(limit, k))
            for row in range(work.counters[NEAR_COUNT]):
                if work.near[row, 2] >> k & 1 and found >= lane(touching, k):
                    found, _ = true_gap(
                        world,
                        work,
                        row,
                        k,
                        found,
                        float(lane(touching, k)),
                        np.int32(work.lanes[NAMES * LANES + k]),
                    )
            if found >= wanted:
                unsure &= ~(1 << k)
            elif found < lane(touching, k):
                stopped |= 1 << k
        for row in range(work.counters[NEAR_COUNT] if mode == STANDING else 0):
            stopped |= swallowed(world, work, row, 1)[0]
        blocked, active = blocked | stopped, active & ~stopped
        if blocked and mode != EARLIEST:
            work.counters[CULPRIT] = index
            break
        if unsure:
            doubtful, in_doubt = doubtful | unsure, in_doubt | 1 << (index & 63)
    return blocked, doubtful & active, in_doubt


@inlined
def _wait(work: Work, row: int, span: float, middle: float, half: float, suspects: int) -> None:
    work.intervals[row, 0], work.intervals[row, 1], work.intervals[row, 2] = span, middle, half
    work.suspects[row] = suspects


@inner
def contact(world: World, work: Work, spans: np.ndarray, mode: int) -> float:
    """A place where cubic spans (count, 4, joints) come too near, as span + phase; or `FREE`.

    It sees surfaces meet, so a motion's first posture needs a test of its own.
    """
    waiting, found = work.intervals, FREE
    if not len(world.pairs):
        return FREE
    for value in spans.flat:
        if not abs(value) < 1e30:
            return 0.0
    if work.counters[CULPRIT] >= len(world.pairs):
        work.counters[CULPRIT] = 0
    for first_span in range(0, len(spans), LANES):
        top = count = min(LANES, len(spans) - first_span)
        for n in range(count):
            _wait(work, n, first_span + n, 0.5, 0.5, -1)
        while top:
            top -= count
            parts, suspects = LANES // count, 0
            halves = _fill(work, spans, top, count, parts)
            span_of = splat(0.0)
            for n in range(count):
                suspects |= work.suspects[top + n]
                span_of = where(-1 << n * parts, waiting[top + n, 0] - first_span, span_of)
            run(world.frames, work.ports, LANES)
            phase = load(work.lanes, PHASE)
            active = (1 << count * parts) - 1 & (span_of + phase - halves < found - first_span)
            blocked, doubtful, suspects = _examine(world, work, active, suspects, mode)
            blocked |= doubtful & (halves < _FINEST_PHASE)
            doubtful &= ~blocked
            earliest = -1
            while blocked:
                k = first_lane(blocked)
                blocked &= blocked - 1
                place = first_span + np.float64(lane(span_of, k)) + lane(phase, k)
                if place < found:
                    found, earliest = place, k
            if earliest >= 0 and mode != EARLIEST:
                return found
            while doubtful:
                k = first_lane(doubtful)
                doubtful &= doubtful - 1
                span = first_span + lane(span_of, k)
                _wait(work, top, span, lane(phase, k), lane(halves, k), suspects)
                top += 1
            if earliest >= 0 and lane(halves, earliest) > _FINEST_PHASE:
                # The contact may begin in the earlier half of its interval.
                span, half = first_span + lane(span_of, earliest), lane(halves, earliest) / 2
                _wait(work, top, span, lane(phase, earliest) - half, half, -1)
                top += 1
            count = min(top, LANES // _SPLIT)
        if found < FREE:
            break
    return found


@inlined
def proved(world: World, work: Work, spans: np.ndarray, exact: bool) -> bool:
    """Whether spans are free. Unless `exact`, some that pass within millimetres are refused."""
    return contact(world, work, spans, EXACT if exact else QUICK) == FREE
