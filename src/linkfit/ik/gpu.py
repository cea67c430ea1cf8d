"""The search on a GPU: each thread runs the whole Newton loop of its target in one kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from linkfit.ik.c_source import solver_source
from linkfit.ik.engine import Engine, Found
from linkfit.ik.plan import BRANCHES
from linkfit.ik.results import Solution
from linkfit.network.backends import cuda
from linkfit.network.network import GRAPH_LOCK

_FEW, _TEAM = (
    4096,
    32,
)  # Few targets would leave the card idle, so each then gets a team of threads.
_NO_WINNER = 2**30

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
    const int code = TASK_first(targets + row * TASK_WIDTH, state, k % team, team, winners + row);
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
    const int code = TASK_nearest(targets + k * TASK_WIDTH, near + k * JOINTS, state);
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
    codes[k] = TASK_every(targets + k * TASK_WIDTH, home, found, &count);
    give(found, count, BRANCHES, q + k * BRANCHES * JOINTS);
    give_errors(found, count, errors + 2 * k);
    counts[k] = count;
}
"""
_SOURCES: WeakKeyDictionary[Engine, str] = WeakKeyDictionary()


def source(engine: Engine) -> str:
    with GRAPH_LOCK:
        if engine not in _SOURCES:
            lower = "#define LOWER_TO(place, value) atomicMin((int *)(place), value)\n"
            kernels = _KERNELS.replace("TASK", engine.problem.task)
            _SOURCES[engine] = cuda.PRELUDE + lower + solver_source([engine]) + kernels
        return _SOURCES[engine]


def search(
    gpu: cuda.Gpu, engine: Engine, targets: Any, near: Any = None, every: bool = False
) -> list[Any]:
    """The answers, their errors and their codes, and for `every` their counts; in `gpu.xp`."""
    cupy, code, n = gpu.cupy, source(engine), engine.problem.arm.joints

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
        results, winners = outputs(rows * team), cupy.full(rows, _NO_WINNER, np.int32)
        gpu.launch(code, "first", rows * team, rows * team, team, targets, winners, *results)
        if team == 1:
            return results
        chosen = cupy.arange(rows) * team + winners % team
        return [result[chosen] for result in results]

    inputs = [gpu.xp.ascontiguousarray(x) for x in (targets, near) if x is not None]
    return gpu.in_parts(work, inputs, len(targets), 8 * (40 + (1 + BRANCHES * every) * n))


def on_host(gpu: cuda.Gpu, q: Any, errors: Any, codes: Any) -> Found:
    codes = gpu.to_host(codes)
    return Found(gpu.to_host(q), gpu.to_host(errors), codes, int(np.count_nonzero(codes)))


class DeviceSolution:
    """`q`, `solved` and any `count` stay on the GPU, in the caller's own kind of array.

    The other fields of a `Solution` are NumPy arrays, and are fetched when one is first read.
    """

    def __init__(self, fetch: Callable[[], Solution], **resident: Any) -> None:
        self._fetch = fetch
        vars(self).update(resident)

    @cached_property
    def _fetched(self) -> Solution:
        return self._fetch()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._fetched, name)
