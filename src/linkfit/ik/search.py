"""The compiled search: which starts each target gets, and which answers it keeps.

It knows no robot. It works through a schedule, a block of targets at a time. Each stage makes jobs
of (target, start) for the targets still in doubt, takes rough steps on them, and polishes those
that arrive. Numba renews its cache only when this file changes, so all its loops are here.
"""

from collections import namedtuple

import numpy as np

from linkfit.ik.plan import (
    EMPTY,
    FIXED,
    FOLDED,
    FRAIL,
    HINT,
    MAX_STARTS,
    MERGE,
    ROOM,
    SURE,
    SURPRISE,
    TWIN_REACH,
    TWIN_SHARE,
)
from linkfit.ik.screen import HEADER, SWIVEL, VERDICT
from linkfit.ik.status import Status
from linkfit.ik.steps import AGE, ARRIVED, GAVE_UP, POSITION_ERROR, ROTATION_ERROR, STATE, VOLUME
from linkfit.network.backends.simd.dense import ROWS
from linkfit.network.backends.simd.loops import compiled, dense, helper, iterate, run

_SOLVED, _NOT_FOUND, _BAD_INPUT = Status.SOLVED.code, Status.NOT_FOUND.code, Status.BAD_INPUT.code
_HEADER, _EXTRA = len(HEADER), len(STATE)
_BLOCK, _JOBS = 256, 4096  # Targets and jobs at a time.
_ANY_STEPS = 1000  # The steps count their own.

_Work = namedtuple("_Work", "seen rough fine buffers found jobs rows ports")
_ROUGH_OWNER, _FINE_OWNER, _ACTIVE = range(3)  # The rows of `jobs`.
_COUNT, _DOUBT, _MARKS, _PENDING = range(4)  # The rows of `rows`.


@compiled
def _workspace(plan: np.void, targets: np.ndarray, room: int, jobs: int, nets: int) -> _Work:
    """A rough job is state, aim, done, head. A fine job is state, target, near, done, twin."""
    n, rows = plan["joints"], min(len(targets), _BLOCK)
    return _Work(
        np.empty((rows, _HEADER + plan["aim"] + plan["features"])),
        np.empty((jobs, n + 2 + plan["aim"] + 1 + 2 * plan["proposed"] + 1), np.float32),
        np.empty((jobs, n + _EXTRA + targets.shape[1] + n + 1 + n + 1)),
        np.empty((2, (rows + ROWS) * nets), np.float32),
        np.empty((rows * room, n + _EXTRA)),
        np.empty((3, jobs), np.int64),
        np.empty((4, rows), np.int64),
        np.empty(12, np.int64),
    )


@helper
def _point(ports: np.ndarray, port: int, table: np.ndarray, column: int) -> None:
    ports[2 * port] = np.int64(table.ctypes.data) + column * table.itemsize
    ports[2 * port + 1] = table.strides[0]


@helper
def _distance(plan: np.void, a: np.ndarray, b: np.ndarray, enough: float) -> float:
    """The largest difference in any joint, whole turns aside. It stops looking past `enough`."""
    largest = 0.0
    for j in range(plan["joints"] - 1, -1, -1):
        gap = a[j] - b[j]
        largest = max(largest, abs(gap - plan["period"][j] * np.rint(gap * (0.5 / np.pi))))
        if largest > enough:
            break
    return largest


@helper
def _among(
    plan: np.void, q: np.ndarray, table: np.ndarray, first: int, count: int, radius: float
) -> bool:
    """Whether `q` is within `radius` of one of `count` rows."""
    for k in range(first, first + count):  # noqa: SIM110
        if _distance(plan, table[k], q, radius) <= radius:
            return True
    return False


@helper
def _mark(plan: np.void, q: np.ndarray, shift: float) -> int:
    """One of 64 bits, by the sum of two joints. An answer whose bit is not yet set must be new."""
    turns = (q[plan["joints"] // 2 - 1] + q[plan["joints"] - 1] + shift) * (0.5 / np.pi)
    return 1 << (int(np.floor(64 * turns)) & 63)


@helper
def _meets(plan: np.void, state: np.ndarray) -> bool:
    n, tolerance = plan["joints"], plan["tolerance"]
    return state[n + POSITION_ERROR] <= tolerance[0] and state[n + ROTATION_ERROR] <= tolerance[1]


@helper
def _screen(plan: np.void, w: _Work, targets: np.ndarray) -> None:
    w.ports[0], w.ports[1] = targets.ctypes.data, targets.strides[0]
    w.ports[2], w.ports[3] = plan["tolerance"].ctypes.data, 0
    w.ports[4], w.ports[5] = w.seen.ctypes.data, w.seen.strides[0]
    run(plan["screen"], w.ports, len(targets))


@helper
def _chosen_heads(stage: np.void, scores: np.ndarray, chosen: np.ndarray) -> int:
    """Put the heads that a stage asks for into `chosen`, and count them."""
    count = 0
    for place in range(min(stage["first"] + stage["count"], len(scores))):
        best, top = 0, scores[0]
        for head in range(1, len(scores)):
            best, top = (head, scores[head]) if scores[head] > top else (best, top)
        if stage["count"] >= len(scores):  # With room for all, their order does not matter.
            for head in range(len(scores)):
                chosen[count] = head
                count += scores[head] > top - stage["lag"]
            break
        chosen[count], scores[best] = best, -np.inf
        count += place >= stage["first"]
    return count


@helper
def _propose(plan: np.void, w: _Work, stage: np.void, rows: np.ndarray) -> int:
    """Make a rough job of each head that the stage asks for. Returns how many."""
    net, m, features = stage["source"], plan["proposed"], plan["features"]
    widths, heads = plan["widths"][net, : plan["layers"][net] + 1], plan["heads"][net]
    for k in range(-(-len(rows) // ROWS) * ROWS):  # The kernel reads whole groups of rows.
        seen = w.seen[rows[min(k, len(rows) - 1)], _HEADER + plan["aim"] :]
        for f in range(features):
            w.buffers[0, k * features + f] = seen[f]
    half = dense(plan["dense"], w.ports, plan["weights"][net], widths, w.buffers, len(rows))
    jobs, at, order = 0, plan["joints"] + 2 + plan["aim"] + 1, w.jobs[_ACTIVE]
    for k in range(len(rows)):
        outputs = w.buffers[half, k * widths[-1] :]
        for place in range(_chosen_heads(stage, outputs[:heads], order)):
            head, job = outputs[heads + 2 * m * order[place] :], w.rough[jobs, at:]
            for j in range(2 * m):
                job[j] = head[j]
            job[2 * m] = w.seen[rows[k], SWIVEL]
            w.jobs[_ROUGH_OWNER, jobs] = rows[k]
            jobs += 1
    for port in range(2):
        _point(w.ports, port, w.rough, (at, 0)[port])
    run(plan["decode"], w.ports, jobs)
    return jobs


@helper
def _start_from(w: _Work, starts: np.ndarray, rows: np.ndarray) -> int:
    jobs = 0
    for row in rows:
        for k in range(len(starts)):
            for j in range(starts.shape[1]):
                w.rough[jobs, j] = starts[k, j]
            w.jobs[_ROUGH_OWNER, jobs] = row
            jobs += 1
    return jobs


@helper
def _take_rough_steps(plan: np.void, w: _Work, jobs: int, room: int) -> int:
    """Run the rough jobs, and make a fine job of each that arrives somewhere new."""
    n, aim = plan["joints"], plan["aim"]
    for job in range(jobs):
        ours, theirs = w.rough[job, n + 2 :], w.seen[w.jobs[_ROUGH_OWNER, job], _HEADER:]
        for j in range(aim):
            ours[j] = theirs[j]
        w.rough[job, n + AGE], w.jobs[_ACTIVE, job] = 0, job
    for port in range(4):
        _point(w.ports, port, w.rough, (0, n + 2, 0, n + 2 + aim)[port])
    iterate(plan["rough"], w.ports, w.jobs[_ACTIVE], jobs, w.rough[:, n + 2 + aim], _ANY_STEPS)
    kept, first, last_row, marks = 0, 0, -1, 0
    for job in range(jobs):
        if w.rough[job, n + 2 + aim] != ARRIVED:
            continue
        row, q = w.jobs[_ROUGH_OWNER, job], w.fine[kept]
        if row != last_row:
            first, last_row, marks = kept, row, w.rows[_MARKS, row]
        for j in range(n):
            q[j] = w.rough[job, j]
        w.jobs[_FINE_OWNER, kept] = row
        mark = _mark(plan, q, 0.0)
        kept += not marks & mark or not (
            _among(plan, q, w.fine, first, kept - first, MERGE / 2)
            or _among(plan, q, w.found, row * room, w.rows[_COUNT, row], MERGE / 2)
        )
        marks |= mark
    return kept


@helper
def _polish(
    plan: np.void, w: _Work, jobs: int, targets: np.ndarray, near: np.ndarray, settle: int
) -> None:
    """`near` has a row for each target, or none if answers take their turns from home."""
    n, width = plan["joints"], targets.shape[1]
    at_target, at_near, at_done = n + _EXTRA, n + _EXTRA + width, 2 * n + _EXTRA + width
    for job in range(jobs):
        row = w.jobs[_FINE_OWNER, job]
        ours, theirs = w.fine[job, at_target:], targets[row]
        for j in range(width):
            ours[j] = theirs[j]
        ours = w.fine[job, at_near:]
        for j in range(n):
            ours[j] = near[row, j] if len(near) else plan["home"][j]
        w.fine[job, n + AGE], w.jobs[_ACTIVE, job] = 0, job
    for port in range(6):
        _point(w.ports, port, w.fine, (0, at_target, at_near, 0, 0, at_done)[port])
    w.ports[6], w.ports[7] = settle, 0
    iterate(plan["polish"], w.ports, w.jobs[_ACTIVE], jobs, w.fine[:, at_done], _ANY_STEPS)


@helper
def _keep(plan: np.void, w: _Work, stage: np.void, jobs: int, room: int) -> int:
    """Keep the polished jobs that are new answers. Those near a singularity move to the front."""
    n, folded, doubt = plan["joints"], 0, SURPRISE if stage["doubt"] else SURE
    for job in range(jobs):
        row, state = w.jobs[_FINE_OWNER, job], w.fine[job]
        count, done = w.rows[_COUNT, row], state[len(state) - n - 2]
        # One that was still creeping may be an unfinished copy of another branch.
        if count == room or not _meets(plan, state) or done == GAVE_UP:
            continue
        if stage["exact"] and done != ARRIVED:
            continue
        marked = w.rows[_MARKS, row] & _mark(plan, state, 0.0)
        if marked and _among(plan, state, w.found, row * room, count, MERGE):
            continue
        w.rows[_MARKS, row] |= _mark(plan, state, -2 * MERGE) | _mark(plan, state, 2 * MERGE)
        volume, kept = state[n + VOLUME], w.found[row * room + count]
        for j in range(n + _EXTRA):
            kept[j] = state[j]
        w.rows[_COUNT, row] += 1
        w.rows[_DOUBT, row] = max(w.rows[_DOUBT, row], doubt, HINT * (volume < FRAIL))
        if volume < FOLDED:
            for j in range(n):
                w.fine[folded, j] = state[j]
            w.jobs[_FINE_OWNER, folded] = row
            folded += 1
    return folded


@helper
def _guess_twins(plan: np.void, w: _Work, folded: int, room: int) -> int:
    """Make a fine job of each guess across a singularity that no known answer explains."""
    n, jobs = plan["joints"], 0
    at = w.fine.shape[1] - n - 1
    for port in range(2):
        _point(w.ports, port, w.fine, (0, at)[port])
    run(plan["twin"], w.ports, folded)
    for job in range(folded):
        row, twin = w.jobs[_FINE_OWNER, job], w.fine[job, at:]
        if twin[n] < TWIN_REACH and not _among(
            plan, twin, w.found, row * room, w.rows[_COUNT, row], TWIN_SHARE * twin[n]
        ):
            for j in range(n):
                w.fine[jobs, j] = twin[j]
            w.jobs[_FINE_OWNER, jobs] = row
            jobs += 1
    return jobs


@helper
def _run_stage(
    plan: np.void,
    w: _Work,
    stage: np.void,
    starts: np.ndarray,
    targets: np.ndarray,
    near: np.ndarray,
    room: int,
) -> bool:
    """Returns whether any target entered the stage."""
    waiting = 0
    for row in range(len(targets)):
        count = w.rows[_COUNT, row]
        doubt = max(w.rows[_DOUBT, row], HINT * (count & plan["paired"])) if count else EMPTY
        w.rows[_PENDING, waiting] = row
        waiting += doubt >= stage["doubt"] and w.seen[row, VERDICT] == _NOT_FOUND
    share = len(w.rough) // stage["count"]
    for first in range(0, waiting, share):
        rows = w.rows[_PENDING, first : min(first + share, waiting)]
        if stage["source"] == FIXED:
            jobs = _start_from(w, starts[stage["first"] : stage["first"] + stage["count"]], rows)
        else:
            jobs = _propose(plan, w, stage, rows)
        jobs = _take_rough_steps(plan, w, jobs, room)
        while jobs:
            _polish(plan, w, jobs, targets, near, np.int64(plan["no_tolerance"].ctypes.data))
            folded = _keep(plan, w, stage, jobs, room)
            jobs = _guess_twins(plan, w, folded, room) if plan["twin"] else 0
    return waiting > 0


@helper
def _spread(plan: np.void, found: np.ndarray, wanted: int) -> None:
    """Move to the front the `wanted` answers that lie farthest apart, each picked greedily."""
    gap = plan["joints"] + AGE  # An answer's age is of no more use.
    for other in range(len(found)):
        found[other, gap] = np.inf
    for k in range(1, wanted):
        best = k
        for other in range(k, len(found)):
            apart = _distance(plan, found[k - 1], found[other], found[other, gap])
            found[other, gap] = min(found[other, gap], apart)
            if found[other, gap] > found[best, gap]:
                best = other
        for j in range(found.shape[1]):
            found[k, j], found[best, j] = found[best, j], found[k, j]


@compiled
def search(
    plans: np.ndarray,
    schedule: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    near: np.ndarray,
    q: np.ndarray,
    errors: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Fill `q` (rows, K, joints), NaN-padded, with each target's answers. K = 1 takes the first.

    `errors` (rows, 2) is the first answer's. Returns the number of targets with no answer.
    """
    plan, wanted, n, failures = plans[0], q.shape[1], q.shape[2], 0
    room = ROOM if wanted > 1 else 1
    jobs = min(MAX_STARTS * len(targets), _JOBS)
    w = _workspace(plan, targets, room, jobs, plan["widest"])
    for first in range(0, len(targets), _BLOCK):
        block, block_near = targets[first : first + _BLOCK], near[first : first + _BLOCK]
        _screen(plan, w, block)
        for row in range(len(block)):
            w.rows[_COUNT, row], w.rows[_DOUBT, row], w.rows[_MARKS, row] = 0, SURE, 0
        for k in range(len(schedule)):
            # Each stage asks for at least the doubt of the one before.
            if not _run_stage(plan, w, schedule[k], starts, block, block_near, room):
                break
        for row in range(len(block)):
            at, count, answer = first + row, w.rows[_COUNT, row], row * room
            if count > wanted:
                _spread(plan, w.found[answer : answer + count], wanted)
                count = wanted
            for k in range(wanted):
                for j in range(n):
                    q[at, k, j] = w.found[answer + k, j] if k < count else np.nan
            for e in range(2):
                errors[at, e] = w.found[answer, n + POSITION_ERROR + e] if count else np.nan
            codes[at], counts[at] = _SOLVED if count else w.seen[row, VERDICT], count
            failures += count == 0
    return failures


@compiled
def refine(
    plans: np.ndarray,
    targets: np.ndarray,
    starts: np.ndarray,
    near: np.ndarray,
    reach: float,
    chained: bool,
    q: np.ndarray,
    errors: np.ndarray,
    codes: np.ndarray,
) -> int:
    """Polish each target from its start, and accept what ends within `reach` of its `near`.

    If `chained`, each row's start and `near` are the answer before it, and the first failure ends
    the run. Returns the number of targets with no answer.
    """
    plan, n, failures = plans[0], q.shape[1], 0
    size = 1 if chained else min(len(targets), _BLOCK)
    w = _workspace(plan, targets, 0, size, 0)
    for first in range(0, len(targets), max(size, 1)):
        block, origins, anchors = targets[first : first + size], starts[first:], near[first:]
        if chained and first:
            origins = anchors = q[first - 1 :]
        _screen(plan, w, block)
        for row in range(len(block)):
            for j in range(n):
                w.fine[row, j] = origins[row, j]
            w.jobs[_FINE_OWNER, row] = row
        _polish(plan, w, len(block), block, anchors, np.int64(plan["tolerance"].ctypes.data))
        for row in range(len(block)):
            at, verdict = first + row, w.seen[row, VERDICT]
            good = verdict == _NOT_FOUND and _meets(plan, w.fine[row])
            for j in range(n):
                good &= abs(w.fine[row, j] - anchors[row, j]) <= reach * plan["units"][j]
                verdict = verdict if np.isfinite(anchors[row, j]) else _BAD_INPUT
            good &= verdict == _NOT_FOUND
            for j in range(n):
                q[at, j] = w.fine[row, j] if good else np.nan
            for e in range(2):
                errors[at, e] = w.fine[row, n + POSITION_ERROR + e] if good else np.nan
            codes[at] = _SOLVED if good else verdict
            failures += not good
        if chained and failures:
            return len(targets) - first
    return failures
