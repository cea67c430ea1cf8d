"""A stand-in for CuPy that compiles CUDA source for the host and runs its threads one by one."""

import ctypes
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

SHIM = """#include <math.h>
#define __device__
#define __global__
struct Index { long long x; };
extern "C" { Index blockIdx, blockDim, threadIdx; }
static inline void atomicMin(int *place, int value) { if (value < *place) *place = value; }
"""


class Array(np.ndarray):
    """An array that says it is on a GPU."""

    def __dlpack_device__(self):
        return 2, 0


class RawModule:
    def __init__(self, code):
        with tempfile.TemporaryDirectory() as folder:
            source, library = Path(folder) / "kernel.cpp", Path(folder) / "kernel.so"
            source.write_text(SHIM + code)
            subprocess.run(["c++", "-O0", "-shared", "-fPIC", source, "-o", library], check=True)
            self.library = ctypes.CDLL(str(library))

    def get_function(self, name):
        def launch(grid, block, arguments):
            assert all(
                isinstance(a, np.int64) or (type(a) is Array and a.flags.c_contiguous)
                for a in arguments
            )
            values = [ctypes.c_int64(a.ctypes.data if a.ndim else a) for a in arguments]
            index, size, thread = (
                ctypes.c_int64.in_dll(self.library, n)
                for n in ("blockIdx", "blockDim", "threadIdx")
            )
            size.value, kernel = block[0], getattr(self.library, name)
            # Backwards, since nothing may depend on the order of threads.
            for k in reversed(range(grid[0] * block[0])):
                index.value, thread.value = divmod(k, block[0])
                kernel(*values)

        return launch


def empty(shape, dtype=float):
    return np.full(shape, 77, dtype).view(Array)


def from_dlpack(array):
    return array


def asnumpy(array):
    assert type(array) is Array
    return np.array(array)


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


def __getattr__(name):
    if name.startswith("_"):
        raise AttributeError(name)
    return lambda *args, **kwargs: np.asarray(getattr(np, name)(*args, **kwargs)).view(Array)


# A card of 400 kB, so that batches are cut up.
cuda = SimpleNamespace(
    is_available=lambda: True, runtime=SimpleNamespace(memGetInfo=lambda: (400_000, 400_000))
)
