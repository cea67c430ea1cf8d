"""Proving that a motion is free over its whole length.

A lane is an interval of the motion. It is free if, at its middle, each pair is farther apart than
it can close within the interval. One that is not is split, until a middle is found that touches.
"""

import numpy as np

from linkfit.collision.frames import body_pose, proved_apart, sway, three
from linkfit.collision.geometry import cross, dot, minus, plus, point, turned
from linkfit.collision.near import deep_contact, list_near
from linkfit.collision.verdict import swallowed, true_gap
from linkfit.collision.walk import ANY_LANE, EACH_LANE, cover_gap
from linkfit.collision.world import (
    BODY_ROWS,
    CLOSING,
    CULPRIT,
    FRAMES,
    HUGE,
    LABOUR,
    LAST_LABOUR,
    MOVING,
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

#: Metres beyond the margin. What is proved keeps the first, so that no posture on it reads as
#: touching, and the search for a proof gives up at a posture that lacks the second.
_PROVED, LEAST_ROOM = 1.3 * TOUCH, 2 * TOUCH
#: An interval that can close by less than this, and that the covers cannot prove, is given up;
#: or, if the true geometry may decide, is handed to that.
_FINEST_COVER = 1e-3
_FINEST_PHASE = 1e-7  # Single precision cannot split an interval further.
_SPLIT = 4
_EXACT_LABOUR = 1000  # The true distance of two meshes takes about as long as so many steps.
_ORDER = np.arange(LANES, dtype=np.float32)
#: What `contact` returns if nothing touches.
FREE = np.inf
#: The covers alone decide, except near tight ends; the true geometry decides; and the search for
#: a contact also goes on until it has the earliest. `STANDING` is as `QUICK`, for a single posture,
#: and also sees one solid wholly inside another. `TIGHT` is too, but where a ball meets the scene,
#: it looks at the surface that the ball holds.
STANDING, QUICK, TIGHT, EXACT, EARLIEST = range(5)


@inlined
def _fill(work: Work, spans: np.ndarray, first: int, count: int, parts: int) -> tuple[Lanes, Lanes]:
    """Set the frames' input to `count` waiting intervals, each in `parts`.

    Returns their half widths, and a sum that is huge or NaN if any value is.
    """
    lanes, joints = work.lanes, work.joints
    halves, total, mask = splat(0.0), splat(0.0), -1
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
            total += where(mask & (1 << (n + 1) * parts) - 1, absolute(q) + rest, 0.0)
            store(lanes, row, where(mask, q, load(lanes, row)))
            store(lanes, row + joints, where(mask, change, load(lanes, row + joints)))
            store(lanes, row + 2 * joints, where(mask, rest, load(lanes, row + 2 * joints)))
        mask <<= parts
    return halves, total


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
    whole, straight, closing = splat(0.0), splat(0.0), splat(0.0)
    for j in range(work.joints):
        whole += sway(work, j) * levers[MOVING, j]
        straight += absolute(load(lanes, work.inputs + work.joints + j)) * levers[MOVING, j]
        closing += sway(work, j) * levers[CLOSING, j]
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
    return minimum(closing, first_order + (whole - straight) + straight * turning)


@inlined
def _examine(
    world: World, work: Work, active: int, suspects: int, mode: int
) -> tuple[int, int, int]:
    """The lanes whose middles touch, those still in doubt, and the pairs that are, modulo 64."""
    at_middle, at_most, near_end = _margins(world, work)
    exact = near_end if mode <= TIGHT else -1
    culprit, blocked, doubtful, in_doubt = work.counters[CULPRIT], 0, 0, 0
    # The pair that blocked the last motion is the likeliest to block this one, so it comes first.
    for turn in range(-1, len(world.pairs)):
        index = culprit if turn < 0 else turn
        if not suspects >> (index & 63) & 1 or turn == culprit:
            continue
        pair = world.pairs[index]
        needed = minimum(at_most * world.margin, pair["most_margin"])
        lanes = active & ~proved_apart(work, pair, needed)
        if not lanes:
            continue
        closing = _closing(world, work, pair)
        limit, work.counters[NEAR_COUNT] = needed + closing + _PROVED, 0
        list_near(world, work, index, lanes, limit, False)
        if not work.counters[NEAR_COUNT]:
            continue
        touching = minimum(at_middle * world.margin, pair["most_margin"]) + LEAST_ROOM
        fatal = where(-1 if mode == TIGHT and pair["in_scene"] else exact, -np.inf, touching)
        stopped, unsure = 0, 0
        for row in range(work.counters[NEAR_COUNT] if turn < 0 and suspects == -1 else 0):
            stopped |= lanes & deep_contact(world, work, row, fatal)
            if stopped:
                break
        if not stopped or mode == EARLIEST:
            finest = closing < _FINEST_COVER
            gaps = limit, touching, fatal
            stopped, unsure = _settle(world, work, lanes, gaps, finest, exact, mode)
        blocked, active = blocked | stopped, active & ~stopped
        if blocked and mode != EARLIEST:
            work.counters[CULPRIT] = index
            break
        if unsure:
            doubtful, in_doubt = doubtful | unsure, in_doubt | 1 << (index & 63)
    return blocked, doubtful & active, in_doubt


@inlined
def _settle(
    world: World,
    work: Work,
    lanes: int,
    gaps: tuple[Lanes, Lanes, Lanes],
    finest: int,
    exact: int,
    mode: int,
) -> tuple[int, int]:
    """Over the rows of `work.near`: the lanes `touching`, and those that may not keep `limit`.

    Those are two of the `gaps`. A ball that is nearer than the third needs no closer look. The true
    geometry may decide in the lanes `exact`. The `finest` ones are not worth splitting.
    """
    (limit, touching, fatal), aim = gaps, EACH_LANE if mode == EARLIEST else ANY_LANE
    stopped = unsure = 0
    for row in range(work.counters[NEAR_COUNT]):
        # A lane that is in doubt will be split anyway, unless its middle touches.
        sought = where(unsure, touching, limit)
        gap, blocked = cover_gap(world, work, row, lanes & ~stopped, sought, touching, fatal, aim)
        close = lanes & ~blocked & (gap < sought)
        asked = close & (finest | (gap < touching))
        stopped, asked = stopped | blocked | asked & ~exact, asked & exact
        while asked and (mode == EARLIEST or not stopped):
            k = first_lane(asked)
            asked &= asked - 1
            wanted, least = np.float64(lane(sought, k)), np.float64(lane(touching, k))
            found, _ = true_gap(world, work, row, k, wanted, least)
            work.counters[LABOUR] += _EXACT_LABOUR
            if found >= wanted:
                close &= ~(1 << k)
            elif found < least:
                stopped |= 1 << k
        if mode == STANDING:
            stopped |= swallowed(world, work, row, 1)[0]
        unsure |= close
        if stopped and mode != EARLIEST:
            break
    return stopped, unsure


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
    if work.counters[CULPRIT] >= len(world.pairs):
        work.counters[CULPRIT] = 0
    for first_span in range(0, len(spans), LANES):
        top = count = min(LANES, len(spans) - first_span)
        for n in range(count):
            _wait(work, n, first_span + n, 0.5, 0.5, -1)
        while top:
            top -= count
            if work.counters[LABOUR] > work.counters[LAST_LABOUR]:
                work.counters[CULPRIT] = first_lane(work.suspects[top])
                return min(found, waiting[top, 0] + waiting[top, 1])
            parts, suspects = LANES // count, 0
            halves, total = _fill(work, spans, top, count, parts)
            span_of = splat(0.0)
            for n in range(count):
                suspects |= work.suspects[top + n]
                span_of = where(-1 << n * parts, waiting[top + n, 0] - first_span, span_of)
            run(world.frames, work.ports, LANES)
            phase = load(work.lanes, PHASE)
            active = (1 << count * parts) - 1 & (span_of + phase - halves < found - first_span)
            blocked, doubtful, suspects = _examine(world, work, active, suspects, mode)
            blocked |= active & ~(total < HUGE)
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
