"""The loops around kernels. They take a kernel's address, so Numba compiles them once for all."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from linkfit.network.backends.simd.loop_cache import cached

_ROWS_A_SCAN = 8  # Scanned together: few, as each is a stream of its own through the cache.

compiled = cached()
#: For functions that allocate nothing. Counting references to each row's view would cost more than
#: the kernels do, and double the time to compile.
inner = cached(_nrt=False)
#: The same, for those that Python never calls.
_UNWRAPPED = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
helper = njit(error_model="numpy", **_UNWRAPPED)
#: A helper so small that calling it would cost more than its work.
inlined = njit(error_model="numpy", forceinline=True, **_UNWRAPPED)


@intrinsic
def _call(_context: Any, kernel: Any, ports: Any, index: Any, count: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 3)
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return types.void(*[types.int64] * 4), emit


@inlined
def copy(goal: np.ndarray, source: np.ndarray, count: int) -> None:
    """The first `count`. Numba's own copy of a slice checks for overlap, and allocates."""
    for k in range(np.uint64(count)):
        goal[k] = source[k]


@helper
def run(kernel: int, ports: np.ndarray, count: int) -> None:
    """Run a kernel on the first `count` rows."""
    _call(kernel, ports.ctypes.data, 0, count)


@inner
def iterate(
    kernel: int, ports: np.ndarray, active: np.ndarray, count: int, done: np.ndarray, steps: int
) -> None:
    """Repeat a step on the rows `active[:count]` until each one's `done` is not zero.

    Finished rows leave `active` after each pass, so no lane idles while another converges.
    """
    for _ in range(steps):
        if count == 0:
            break
        _call(kernel, ports.ctypes.data, active.ctypes.data, count)
        remaining = 0
        for k in range(count):
            row = active[k]
            active[remaining] = row
            remaining += done[row] == 0  # No `if`: the processor could not predict it.
        count = remaining


@inner
def scan(kernel: int, ports: np.ndarray, advance: np.ndarray, count: int, steps: int) -> None:
    """Run a kernel `steps` times on `count` rows, moving each port on by its `advance` in bytes."""
    for first in range(0, count, _ROWS_A_SCAN):
        for _ in range(steps):
            _call(kernel, ports.ctypes.data, 0, min(_ROWS_A_SCAN, count - first))
            for port in range(len(advance)):
                ports[2 * port] += advance[port]
        for port in range(len(advance)):
            ports[2 * port] += _ROWS_A_SCAN * ports[2 * port + 1] - steps * advance[port]


@inner
def dense(
    kernel: int,
    ports: np.ndarray,
    weights: int,
    widths: np.ndarray,
    buffers: np.ndarray,
    count: int,
) -> int:
    """Run `count` rows through packed layers, with a ReLU after all but the last.

    `buffers` (2, (count + ROWS) x the widest layer) starts with the rows in its first half, and
    `ports` is room for six numbers. Returns the half that holds the result.
    """
    layers = len(widths) - 1
    for layer in range(layers):
        ports[0] = buffers[layer % 2].ctypes.data
        ports[1] = weights
        ports[2] = buffers[1 - layer % 2].ctypes.data
        ports[3], ports[4], ports[5] = widths[layer], widths[layer + 1], layer < layers - 1
        run(kernel, ports, count)
        weights += 4 * (widths[layer] + 1) * widths[layer + 1]
    return layers % 2
