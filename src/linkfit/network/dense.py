"""Dense ReLU networks, for what physics has no formula for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.network.arrays import as_floats, as_rows, batch_axes
from linkfit.network.backends.simd import batches, dense

_ROWS_A_BLOCK = 512  # Bounds the memory that the widest layer's values take.


@dataclass(frozen=True, eq=False)
class Dense:
    """Layers of (weights (inputs, outputs), biases (outputs,)), with a ReLU between them.

    They run as matrix loops in single precision: as a scalar graph they would be too large.
    """

    layers: tuple[tuple[np.ndarray, np.ndarray], ...]

    @property
    def widths(self) -> tuple[int, ...]:
        """The input's width, then each layer's."""
        return (len(self.layers[0][0]), *(len(bias) for _, bias in self.layers))

    @cached_property
    def packed(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights and widths that the kernel reads."""
        return dense.pack(self.layers)

    def __getstate__(self) -> dict[str, Any]:
        """Another machine may pack them otherwise."""
        return {"layers": self.layers}

    def __call__(self, x: ArrayLike, threads: int | None = None) -> np.ndarray:
        """(..., inputs) to (..., outputs). A row that is not finite gives NaN."""
        from linkfit.network.backends.simd import loops  # It loads Numba.

        inputs, *_, outputs = self.widths
        array = as_floats("x", x)
        batch = batch_axes("x", array, (inputs,))
        rows = as_rows(array, batch, (inputs,))
        weights, widths = self.packed
        result = np.empty((len(rows), outputs), np.float32)
        kernel = dense.kernel().address

        def work(start: int, stop: int) -> None:
            count = stop - start
            buffers = np.zeros((2, (count + dense.ROWS) * widths.max()), np.float32)
            buffers[0, : count * inputs] = rows[start:stop].ravel()
            ports = np.empty(6, np.int64)
            half = loops.dense(kernel, ports, weights.ctypes.data, widths, buffers, count)
            result[start:stop] = buffers[half, : count * widths[-1]].reshape(count, -1)[:, :outputs]

        batches.in_blocks(work, len(rows), _ROWS_A_BLOCK, threads)
        result[~np.isfinite(rows).all(axis=1)] = np.nan
        return result.reshape(*batch, outputs)
