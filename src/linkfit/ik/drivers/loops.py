"""The batch driver's inner loops, which Numba compiles once for all robots.

A search works through its stages, a block of targets at a time. Each stage makes jobs of (target,
start), takes rough steps on them, polishes those that arrive, and keeps the new answers. A
brief job interprets these loops, so they must mean the same in Python.

A `guard` is the address of the kernel that tests for contact, or 0 for no test, and then what that
kernel takes as its last port.

Lists are gathered by `count += condition`, because the processor could not predict an `if` there.
"""

from typing import Any

import numpy as np
from numba import njit

from linkfit.ik.decisions import ACCEPTED, HEADER, NO_HEAD, RISK, SEEK_TWIN, STATUS, SWIVEL, VERDICT
from linkfit.ik.drivers.tables import BLOCK, Work
from linkfit.ik.redundancy import PULLS
from linkfit.ik.schedule import (
    BRANCHES,
    MERGE,
    ROUGH_MERGE,
    Ending,
    Risk,
    Rule,
    Source,
)
from linkfit.ik.status import Status
from linkfit.ik.steps import AGE, POSITION_ERROR, STATE
from linkfit.network.backends.simd.dense import ROWS
from linkfit.network.backends.simd.loops import copy, dense, inner, iterate, run

_SOLVED, _NOT_FOUND = Status.SOLVED.code, Status.NOT_FOUND.code
_ARRIVED, _FIXED, _LOW = int(Ending.ARRIVED), int(Source.FIXED), int(Risk.LOW)
_HEADER, _STATE, _VERDICT = len(HEADER), len(STATE), len(VERDICT)
_SOFT = Rule._fields.index("soft")
_ANY_STEPS = 1000  # The steps count their own.

#: A real call would copy all the workspace's views to the stack,
#: which makes one pose a tenth slower.
_inlined = njit(
    forceinline=True,
    error_model="numpy",
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)

_ROUGH_OWNER, _FINE_OWNER, _ACTIVE = range(3)  # The rows of `jobs`.
_COUNT, _FREE, _RISK, _MARKS, _PENDING = range(5)  # The rows of `rows`.
_TOUCHES, _AT_VERDICT = -_VERDICT - 1, -_VERDICT  # The last columns of a fine job.


@_inlined
def _point(ports: np.ndarray, port: int, table: np.ndarray, column: int) -> None:
    ports[2 * port] = np.int64(table.ctypes.data) + column * table.itemsize
    ports[2 * port + 1] = table.strides[0]


@_inlined
def _share(ports: np.ndarray, port: int, values: np.ndarray) -> None:
    """Give every row of a port the same values."""
    ports[2 * port], ports[2 * port + 1] = values.ctypes.data, 0


@_inlined
def _separations(plan: np.void, w: Work, q: np.ndarray, others: np.ndarray) -> None:
    """Put the separation of `q` from each of `others` into `gaps`."""
    _share(w.ports, 0, q)
    _point(w.ports, 1, others, 0)
    _point(w.ports, 2, w.gaps, 0)
    run(plan["separation"], w.ports, len(others))


@_inlined
def _among(plan: np.void, w: Work, q: np.ndarray, others: np.ndarray, radius: float) -> bool:
    _separations(plan, w, q, others)
    close = False
    for k in range(len(others)):
        close |= w.gaps[k, 0] <= radius
    return close


@_inlined
def _known(plan: np.void, w: Work, q: np.ndarray, row: int, radius: float) -> bool:
    """Whether `q` is within `radius` of an answer that a target already has."""
    first = row * plan["room"]
    return _among(plan, w, q, w.found[first : first + w.rows[_COUNT, row]], radius)


@_inlined
def _marks(plan: np.void, q: np.ndarray) -> Any:
    """One or two of 64 bits, by the sum of two joints. Duplicates always share a bit.

    This only saves time: most answers are seen to be new with no call of `_among`.
    """
    angle, bits = q[plan["joints"] // 2 - 1] + q[plan["joints"] - 1], np.int64(0)
    for shift in (-2 * MERGE, 2 * MERGE):
        bits |= np.int64(1) << (int(np.floor((angle + shift) * (32 / np.pi))) & 63)
    return bits


@_inlined
def _screen(plan: np.void, w: Work, targets: np.ndarray, near: np.ndarray) -> None:
    _point(w.ports, 0, targets, 0)
    if len(near):
        _point(w.ports, 1, near, 0)
    else:
        _share(w.ports, 1, plan["home"])
    _share(w.ports, 2, plan["tolerance"])
    _point(w.ports, 3, w.seen, 0)
    run(plan["screen"], w.ports, len(targets))


@_inlined
def _propose(plan: np.void, w: Work, stage: np.void, rows: np.ndarray) -> int:
    """Make a rough job of each head that the stage asks for. Returns how many."""
    net, m, features = stage["source"], plan["proposed"], plan["features"]
    widths, heads = plan["widths"][net, : plan["layers"][net] + 1], plan["heads"][net]
    for k in range(-(-len(rows) // ROWS) * ROWS):  # The kernel reads whole groups of rows.
        seen = w.seen[rows[min(k, len(rows) - 1)], _HEADER + plan["aim"] :]
        copy(w.buffers[0, k * features :], seen, features)
    half = dense(plan["dense"], w.ports, plan["weights"][net], widths, w.buffers, len(rows))
    for port in range(2):  # The order of the heads takes the place of their scores.
        w.ports[2 * port] = w.buffers[half].ctypes.data
        w.ports[2 * port + 1] = widths[-1] * w.buffers.itemsize
    run(plan["order"][net], w.ports, len(rows))
    jobs, at_head, chosen = 0, plan["joints"] + 2 + plan["aim"] + 1, w.jobs[_ACTIVE]
    for k in range(len(rows)):
        outputs, count = w.buffers[half, k * widths[-1] :], 0
        for place in range(stage["first"], stage["first"] + stage["starts"]):
            chosen[count] = outputs[place]
            count += outputs[place] != NO_HEAD
        for place in range(count):
            head, job = outputs[heads + 2 * m * chosen[place] :], w.rough[jobs, at_head:]
            copy(job, head, 2 * m)
            job[2 * m] = w.seen[rows[k], SWIVEL]
            w.jobs[_ROUGH_OWNER, jobs] = rows[k]
            jobs += 1
    _point(w.ports, 0, w.rough, at_head)
    _point(w.ports, 1, w.rough, 0)
    run(plan["decode"], w.ports, jobs)
    return jobs


@_inlined
def _start_from(w: Work, starts: np.ndarray, rows: np.ndarray) -> int:
    jobs = 0
    for row in rows:
        for k in range(len(starts)):
            copy(w.rough[jobs], starts[k], starts.shape[1])
            w.jobs[_ROUGH_OWNER, jobs] = row
            jobs += 1
    return jobs


@_inlined
def _take_rough_steps(plan: np.void, w: Work, kernel: int, jobs: int) -> int:
    """Run the rough jobs, and make a fine job of each that arrives somewhere new."""
    n, aim, active = plan["joints"], plan["aim"], w.jobs[_ACTIVE]
    at_aim, at_done = n + 2, n + 2 + aim
    for job in range(jobs):
        copy(w.rough[job, at_aim:], w.seen[w.jobs[_ROUGH_OWNER, job], _HEADER:], aim)
        w.rough[job, n + AGE], active[job] = 0, job
    for port, column in enumerate((0, at_aim, 0, at_done)):
        _point(w.ports, port, w.rough, column)
    iterate(kernel, w.ports, active, jobs, w.rough[:, at_done], _ANY_STEPS)
    arrived = 0
    for job in range(jobs):
        active[arrived] = job
        arrived += w.rough[job, at_done] == _ARRIVED
    kept, first, last_row, marks = 0, 0, -1, 0
    for k in range(arrived):
        job = active[k]
        row, q = w.jobs[_ROUGH_OWNER, job], w.fine[kept]
        copy(q, w.rough[job], n)
        if plan["room"] > 1:
            if row != last_row:
                first, last_row, marks = kept, row, w.rows[_MARKS, row]
            own = _marks(plan, w.rough[job])
            if marks & own and (
                _among(plan, w, q, w.fine[first:kept], ROUGH_MERGE)
                or _known(plan, w, q, row, ROUGH_MERGE)
            ):
                continue
            marks |= own
        w.jobs[_FINE_OWNER, kept] = row
        kept += 1
    return kept


@_inlined
def _polish(
    plan: np.void, w: Work, jobs: int, targets: np.ndarray, near: np.ndarray, rule: np.ndarray
) -> None:
    """Polish and judge the fine jobs. `near` has a row for each target, or none for home."""
    n, width = plan["joints"], targets.shape[1]
    at_target, at_near, at_done = n + _STATE, n + _STATE + width, 2 * n + _STATE + width
    for job in range(jobs):
        row = w.jobs[_FINE_OWNER, job]
        copy(w.fine[job, at_target:], targets[row], width)
        if len(near):
            copy(w.fine[job, at_near:], near[row], n)
        else:
            copy(w.fine[job, at_near:], plan["home"], n)
        w.fine[job, n + AGE], w.jobs[_ACTIVE, job] = 0, job
    for port, column in enumerate((0, at_target, at_near, 0, 0, at_done)):
        _point(w.ports, port, w.fine, column)
    _share(w.ports, 3, rule)
    iterate(plan["polish"], w.ports, w.jobs[_ACTIVE], jobs, w.fine[:, at_done], _ANY_STEPS)
    # The judge takes the state, `near` and the rule at the same ports.
    _point(w.ports, 1, w.fine, at_done)
    _point(w.ports, 4, w.fine, at_done + 1)
    run(plan["judge"], w.ports, jobs)


@_inlined
def _test_contact(guard: np.ndarray, w: Work, jobs: int) -> None:
    at_touches = w.fine.shape[1] + _TOUCHES
    if guard[0]:
        _point(w.ports, 0, w.fine, 0)
        _point(w.ports, 1, w.fine, at_touches)
        w.ports[4] = guard[1]
        run(guard[0], w.ports, jobs)
    else:
        for job in range(jobs):
            w.fine[job, at_touches] = 0


@_inlined
def _keep(plan: np.void, w: Work, jobs: int) -> int:
    """Keep the fine jobs that are new answers. Those that may have a twin move to the front.

    A search for all keeps the first answers that touch too, since they show which branches are
    found. An answer's AGE is of no more use, and says whether it touches.
    """
    n, room, twins = plan["joints"], plan["room"], 0
    for job in range(jobs):
        row, state = w.jobs[_FINE_OWNER, job], w.fine[job]
        count = w.rows[_COUNT, row]
        if count == room or not state[_AT_VERDICT + ACCEPTED]:
            continue
        if state[_TOUCHES] and (room == 1 or count >= BRANCHES):
            continue
        if room > 1:
            own = _marks(plan, state)
            if w.rows[_MARKS, row] & own and _known(plan, w, state, row, MERGE):
                continue
            w.rows[_MARKS, row] |= own
        kept = w.found[row * room + count]
        copy(kept, state, n + _STATE)
        kept[n + AGE] = state[_TOUCHES]
        w.rows[_COUNT, row] += 1
        w.rows[_FREE, row] += state[_TOUCHES] == 0
        w.rows[_RISK, row] = max(w.rows[_RISK, row], int(state[_AT_VERDICT + RISK]))
        if plan["twin"] and state[_AT_VERDICT + SEEK_TWIN]:
            for j in range(n):
                w.fine[twins, j] = state[j]
            w.jobs[_FINE_OWNER, twins] = row
            twins += 1
    return twins


@_inlined
def _guess_twins(plan: np.void, w: Work, twins: int) -> int:
    """Make a fine job of each guess across a singularity that no known answer explains."""
    n, jobs = plan["joints"], 0
    for port in range(2):
        _point(w.ports, port, w.fine, 0)
    run(plan["twin"], w.ports, twins)
    for job in range(twins):
        row, guess = w.jobs[_FINE_OWNER, job], w.fine[job]
        if guess[n] > 0 and not _known(plan, w, guess, row, guess[n]):
            for j in range(n):
                w.fine[jobs, j] = guess[j]
            w.jobs[_FINE_OWNER, jobs] = row
            jobs += 1
    return jobs


@njit(inline="always")  # Compiled by itself first, it would add a sixth to the first run.
def _run_stage(
    plan: np.void,
    guard: np.ndarray,
    w: Work,
    stage: np.void,
    starts: np.ndarray,
    block: np.ndarray,
    near: np.ndarray,
) -> bool:
    """Returns whether any target entered the stage."""
    waiting = 0
    for row in range(len(block)):
        count = w.rows[_COUNT, row] * (w.rows[_FREE, row] > 0)
        risk = max(w.rows[_RISK, row], plan["risk_by_count"][count])
        w.rows[_PENDING, waiting] = row
        waiting += (risk >= stage["risk"]) & (w.seen[row, STATUS] == _NOT_FOUND)
    rough = plan["soft_rough"] if stage["rule"][_SOFT] else plan["rough"]
    share = len(w.rough) // stage["starts"]
    for first in range(0, waiting, share):
        rows = w.rows[_PENDING, first : min(first + share, waiting)]
        if stage["source"] == _FIXED:
            jobs = _start_from(w, starts[stage["first"] : stage["first"] + stage["starts"]], rows)
        else:
            jobs = _propose(plan, w, stage, rows)
        jobs = _take_rough_steps(plan, w, rough, jobs)
        while jobs:
            _polish(plan, w, jobs, block, near, stage["rule"])
            _test_contact(guard, w, jobs)
            twins = _keep(plan, w, jobs)
            jobs = _guess_twins(plan, w, twins) if twins else 0
    return waiting > 0


@_inlined
def _drop_contacts(plan: np.void, found: np.ndarray) -> None:
    """Move the free answers to the front."""
    free = 0
    for k in range(len(found)):
        if not found[k, plan["joints"] + AGE]:
            for j in range(found.shape[1]):
                found[free, j] = found[k, j]
            free += 1


@_inlined
def _spread(plan: np.void, w: Work, found: np.ndarray, wanted: int) -> None:
    """Move to the front the `wanted` answers that lie farthest apart, each picked greedily."""
    gap = plan["joints"] + AGE
    for other in range(len(found)):
        found[other, gap] = np.inf
    for k in range(1, wanted):
        _separations(plan, w, found[k - 1], found[k:])
        best = k
        for other in range(k, len(found)):
            found[other, gap] = min(found[other, gap], w.gaps[other - k, 0])
            if found[other, gap] > found[best, gap]:
                best = other
        for j in range(found.shape[1]):
            found[k, j], found[best, j] = found[best, j], found[k, j]


@inner
def search(
    plans: np.ndarray,
    stages: np.ndarray,
    starts: np.ndarray,
    w: Work,
    guard: np.ndarray,
    targets: np.ndarray,
    near: np.ndarray,
    out: tuple[np.ndarray, ...],
) -> int:
    """Fill `q` (rows, K, joints), NaN-padded, with each target's answers. K = 1 takes the first.

    `errors` (rows, 2) is the first answer's. Returns the number of targets with no answer.
    """
    q, errors, codes, counts = out
    plan, wanted, n, failures = plans[0], q.shape[1], q.shape[2], 0
    for first in range(0, len(targets), BLOCK):
        block, block_near = targets[first : first + BLOCK], near[first : first + BLOCK]
        _screen(plan, w, block, block_near)
        for row in range(len(block)):
            w.rows[_COUNT, row], w.rows[_FREE, row] = 0, 0
            w.rows[_RISK, row], w.rows[_MARKS, row] = _LOW, 0
        for k in range(len(stages)):
            # Each stage asks for at least the risk of the one before.
            if not _run_stage(plan, guard, w, stages[k], starts, block, block_near):
                break
        for row in range(len(block)):
            at, count, found = first + row, w.rows[_FREE, row], w.found[row * plan["room"] :]
            if count < w.rows[_COUNT, row]:
                _drop_contacts(plan, found[: w.rows[_COUNT, row]])
            if count > wanted:
                _spread(plan, w, found[:count], wanted)
                count = wanted
            for k in range(count):
                copy(q[at, k], found[k], n)
            for k in range(count, wanted):
                copy(q[at, k], plan["nothing"], n)
            for e in range(2):
                errors[at, e] = found[0, n + POSITION_ERROR + e] if count else np.nan
            codes[at], counts[at] = _SOLVED, count
            if not count:
                codes[at] = w.seen[row, STATUS]
                failures += 1
    return failures


@inner
def refine(
    plans: np.ndarray,
    rule: np.ndarray,
    w: Work,
    guard: np.ndarray,
    targets: np.ndarray,
    starts: np.ndarray,
    near: np.ndarray,
    out: tuple[np.ndarray, ...],
) -> int:
    """Polish each target from its start. Returns the number of targets with no answer."""
    q, errors, codes = out
    plan, n, failures = plans[0], q.shape[1], 0
    for first in range(0, len(targets), BLOCK):
        block, origins, anchors = targets[first : first + BLOCK], starts[first:], near[first:]
        _screen(plan, w, block, anchors)
        for row in range(len(block)):
            for j in range(n):
                w.fine[row, j] = origins[row, j]
            w.jobs[_FINE_OWNER, row] = row
        _polish(plan, w, len(block), block, anchors, rule)
        _test_contact(guard, w, len(block))
        for row in range(len(block)):
            at, state = first + row, w.fine[row]
            accepted = state[_AT_VERDICT + ACCEPTED] != 0 and state[_TOUCHES] == 0
            solved = accepted and w.seen[row, STATUS] == _NOT_FOUND
            for j in range(n):
                q[at, j] = state[j] if solved else np.nan
            for e in range(2):
                errors[at, e] = state[n + POSITION_ERROR + e] if solved else np.nan
            codes[at] = _SOLVED
            if not solved:
                codes[at] = w.seen[row, STATUS]
                failures += 1
    return failures


@inner
def follow(
    plans: np.ndarray,
    rule: np.ndarray,
    pull: int,
    rest: np.ndarray,
    w: Work,
    targets: np.ndarray,
    q: np.ndarray,
) -> int:
    """Polish each target from the answer before it. Returns how many are met, up to a failure.

    `q` has the start, and then room for the answers. `pull` is the address of the kernel that draws
    each toward `rest`, or 0.
    """
    plan, n = plans[0], q.shape[1]
    state, first, done = w.fine[0], w.fine[1], w.gaps[0]
    w.jobs[_FINE_OWNER, 0] = 0
    for row in range(len(targets)):
        target, before, answer = targets[row : row + 1], q[row : row + 1], q[row + 1]
        _screen(plan, w, target, before)
        for j in range(n):
            state[j] = before[0, j]
        for attempt in range(1 + PULLS):
            _polish(plan, w, 1, target, before, rule)
            if not state[_AT_VERDICT + ACCEPTED] or w.seen[0, STATUS] != _NOT_FOUND:
                if not attempt:
                    return row
                break
            for j in range(n):
                answer[j] = state[j]
                if not attempt:
                    first[j] = state[j]
            if not pull:
                break
            for port, values in enumerate((answer, first, q[row], rest, state, done)):
                _share(w.ports, port, values)
            run(pull, w.ports, 1)
            if done[0]:
                break
    return len(targets)
