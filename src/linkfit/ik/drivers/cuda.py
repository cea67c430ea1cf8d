"""The C driver on a GPU: each thread runs the whole search of its target in one kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from linkfit.ik.drivers.batch import BatchDriver
from linkfit.ik.drivers.c import NO_WINNER, search_source
from linkfit.ik.results import Answers, Solution
from linkfit.ik.schedule import BRANCHES
from linkfit.ik.status import Status
from linkfit.network.backends import cuda
from linkfit.network.network import GRAPH_LOCK

# Few targets would leave the card idle, so each then gets a team of threads: a warp.
_FEW, _TEAM = 4096, 32

_KERNELS = """
LOCAL void give_errors(const double *state, int solved, double *errors)
{
    errors[0] = solved ? state[POSITION_ERROR] : NAN;
    errors[1] = solved ? state[ROTATION_ERROR] : NAN;
}

extern "C" __global__ void first(long long threads, long long team, const double *targets,
                                 int *winners, double *q, double *errors, unsigned char *codes)
{
    const long long k = THREAD, row = k / team;
    double state[STATE];
    if (k >= threads) return;
    const int code = search_first(targets + row * WIDTH, 1, state, k % team, team, winners + row);
    give(state, code == SOLVED, 1, q + k * JOINTS);
    give_errors(state, code == SOLVED, errors + 2 * k);
    codes[k] = code;
}

extern "C" __global__ void nearest(long long rows, const double *targets, const double *near,
                                   double *q, double *errors, unsigned char *codes)
{
    const long long k = THREAD;
    double state[STATE];
    if (k >= rows) return;
    const int code = search_nearest(targets + k * WIDTH, near + k * JOINTS, state);
    give(state, code == SOLVED, 1, q + k * JOINTS);
    give_errors(state, code == SOLVED, errors + 2 * k);
    codes[k] = code;
}

extern "C" __global__ void every(long long rows, const double *targets, double *q, double *errors,
                                 unsigned char *codes, long long *counts)
{
    const long long k = THREAD;
    double found[ROOM * STATE];
    int count;
    if (k >= rows) return;
    codes[k] = search_every(targets + k * WIDTH, search_home, found, &count);
    give(found, count, BRANCHES, q + k * BRANCHES * JOINTS);
    give_errors(found, count, errors + 2 * k);
    counts[k] = count;
}
"""
_SOURCES: WeakKeyDictionary[BatchDriver, str] = WeakKeyDictionary()


def _source(driver: BatchDriver) -> str:
    with GRAPH_LOCK:
        if driver not in _SOURCES:
            engine, cover = driver.engine, driver.guard.coarse_cover() if driver.guard else None
            defined = "#define LOWER_TO(place, value) atomicMin((int *)(place), value)\n"
            defined += f"#define WIDTH {engine.problem.task.width}\n"
            _SOURCES[driver] = cuda.PRELUDE + defined + search_source(engine, cover) + _KERNELS
        return _SOURCES[driver]


def solve(
    gpu: cuda.Gpu, driver: BatchDriver, targets: Any, near: Any, every: bool
) -> tuple[Any, Any, Any, Any]:
    """The answers, their errors, their codes, and their counts if `every`; in `gpu.xp`."""
    results = _search(gpu, driver, targets, near, every)
    q, errors, codes = results[:3]
    first, counts = (q[:, 0], results[3]) if every else (q, None)
    # The few targets that the search misses would hold up their warps, so the CPU retries them.
    left = gpu.xp.flatnonzero(codes == Status.NOT_FOUND.code)
    if len(left):
        missed = gpu.to_host(targets[left])
        anchors = None if near is None else gpu.to_host(near[left])
        if driver.guard:  # It searches afresh, since the kernel's cover refuses some free answers.
            again = driver.solve(missed, anchors)
        else:
            again = on_host(gpu, first[left], errors[left], codes[left])
            driver.retry(again, missed, anchors)
        for array, rows in ((first, again.q), (errors, again.errors), (codes, again.codes)):
            array[left] = gpu.xp.asarray(rows)
        if counts is not None:
            counts[left] = gpu.xp.asarray(again.solved)
    return q, errors, codes, counts


def _search(gpu: cuda.Gpu, driver: BatchDriver, targets: Any, near: Any, every: bool) -> list[Any]:
    cupy, code, n = gpu.cupy, _source(driver), driver.arm.joints

    def outputs(rows: int, *shape: int) -> list[Any]:
        return [cupy.empty((rows, *shape, n)), cupy.empty((rows, 2)), cupy.empty(rows, np.uint8)]

    def work(rows: int, targets: Any, near: Any = None) -> list[Any]:
        if every:
            results = [*outputs(rows, BRANCHES), cupy.empty(rows, np.int64)]
            gpu.launch(code, "every", rows, rows, targets, *results)
            return results
        if near is not None:
            results = outputs(rows)
            gpu.launch(code, "nearest", rows, rows, targets, near, *results)
            return results
        team = _TEAM if rows <= _FEW else 1
        results, winners = outputs(rows * team), cupy.full(rows, NO_WINNER, np.int32)
        gpu.launch(code, "first", rows * team, rows * team, team, targets, winners, *results)
        if team == 1:
            return results
        chosen = cupy.arange(rows) * team + winners % team
        return [result[chosen] for result in results]

    inputs = [gpu.xp.ascontiguousarray(x) for x in (targets, near) if x is not None]
    # A target's doubles: its answers, `near`, and at most 40 for itself, its errors and its codes.
    doubles = (BRANCHES if every else 1) * n + n + 40
    return gpu.in_parts(work, inputs, len(targets), 8 * doubles)


def on_host(gpu: cuda.Gpu, q: Any, errors: Any, codes: Any) -> Answers:
    codes = gpu.to_host(codes)
    return Answers(gpu.to_host(q), gpu.to_host(errors), codes, int(np.count_nonzero(codes)))


class DeviceSolution:
    """`q`, `solved` and any `count` stay on the GPU, in the caller's own kind of array.

    The other fields of a `Solution` are NumPy arrays, and are fetched when one is first read.
    """

    def __init__(self, fetch: Callable[[], Solution], resident: dict[str, Any]) -> None:
        self._fetch = fetch
        vars(self).update(resident)

    @cached_property
    def _fetched(self) -> Solution:
        return self._fetch()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._fetched, name)
