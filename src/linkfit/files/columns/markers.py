"""The numbers that loggers and instruments write in place of a measurement."""

import numpy as np

from linkfit.errors import warn
from linkfit.files.table import Table
from linkfit.robot.plausible import OVERLOAD

# With either sign, and far from a column's true values.
_MARKERS = (999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 32767, 32768, 65535)


def without_markers(table: Table, values: np.ndarray, where: str) -> np.ndarray:
    """`values` (rows, ...) with NaN for each marker, and a note that says `where` they are."""
    sizes = np.where(np.isfinite(values), np.abs(values), 0)
    overloaded, marked = sizes >= OVERLOAD, np.isin(sizes, _MARKERS)
    if marked.any():
        marked &= sizes > 2 * np.where(marked | overloaded, 0, sizes).max(axis=0)
    if not (marked := marked | overloaded).any():
        return values
    warn(f"{table.path}: {values[marked][0].real:g} in {where} is taken to mark a lost sample.")
    return np.where(marked, np.nan, values)
