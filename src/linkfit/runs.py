"""Runs of neighbouring rows."""

import numpy as np


def runs_of(mask: np.ndarray) -> np.ndarray:
    """(runs, 2): the first row of each run of true ones in a `mask`, and the row after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def block_means(values: np.ndarray, rows: int) -> np.ndarray:
    """The mean of each whole block of so many `rows` of `values` (rows,)."""
    return values[: len(values) // rows * rows].reshape(-1, rows).mean(axis=1)
