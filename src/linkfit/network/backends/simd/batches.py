"""Running kernels over NumPy arrays, in blocks shared among threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.network.backends.simd.jit import Kernel

_OPERATIONS_A_BLOCK = 10_000_000  # About half a millisecond: worth handing to a thread.
_ROWS_IN_CACHE = 256  # Iterated together: few enough for their states to stay in the cache.


def thread_count(threads: int | None) -> int:
    """`threads`, checked, or the cores that this process may use."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not isinstance(threads, int | Integral) or threads < 1:  # `int` is the quicker test.
        raise LinkfitError(f"`threads=` must be a whole number of at least 1, not {threads!r}.")
    return int(threads)


def in_blocks(work: Callable[[int, int], None], rows: int, block: int, threads: int | None) -> None:
    """Call `work(start, stop)` for each block of rows. It should release the GIL."""
    starts = range(0, rows, block)
    workers = min(thread_count(threads), len(starts))
    if workers <= 1:
        for start in starts:
            work(start, min(start + block, rows))
        return
    pool = ThreadPoolExecutor(workers)
    try:
        list(pool.map(lambda start: work(start, min(start + block, rows)), starts))
    finally:
        pool.shutdown(cancel_futures=True)


def ports_of(arrays: Sequence[np.ndarray], start: int = 0) -> np.ndarray:
    """The address of row `start`, and the row stride, of each array."""
    ports = [x for a in arrays for x in (a.ctypes.data + start * a.strides[0], a.strides[0])]
    return np.array(ports, np.int64)


def rows_a_block(operations: int) -> int:
    """Rows that are worth a thread, as a multiple of any number of lanes."""
    return 16 * max(1, _OPERATIONS_A_BLOCK // (16 * max(1, operations)))


def evaluate(
    kernel: Kernel, arrays: Sequence[np.ndarray], operations: int, threads: int | None
) -> None:
    """Run a kernel once on each row of `arrays`: its inputs, then its outputs."""

    def work(start: int, stop: int) -> None:
        ports = ports_of(arrays, start)
        kernel.call(ports.ctypes.data, None, stop - start)

    in_blocks(work, len(arrays[-1]), rows_a_block(operations), threads)


def iterate(
    kernel: Kernel, arrays: Sequence[np.ndarray], done: np.ndarray, steps: int, threads: int | None
) -> None:
    """Repeat a kernel on each row until its `done` is not zero, at most `steps` times."""
    from linkfit.network.backends.simd import loops  # It loads Numba.

    ports = ports_of(arrays)

    def work(start: int, stop: int) -> None:
        loops.iterate(kernel.address, ports, np.arange(start, stop), stop - start, done, steps)

    in_blocks(work, len(done), _ROWS_IN_CACHE, threads)


def scan(
    kernel: Kernel, arrays: Sequence[np.ndarray], steps: int, operations: int, threads: int | None
) -> None:
    """Run a kernel along the second axis of `arrays`, each (rows, time, size)."""
    from linkfit.network.backends.simd import loops  # It loads Numba.

    advance = np.array([array.strides[1] for array in arrays], np.int64)

    def work(start: int, stop: int) -> None:
        loops.scan(kernel.address, ports_of(arrays, start), advance, stop - start, steps)

    in_blocks(work, len(arrays[-1]), rows_a_block(operations * steps), threads)
