"""A log's rows on one clock, and its gaps, across which nothing is interpolated."""

from dataclasses import replace

import numpy as np

from linkfit.errors import warn
from linkfit.files.channels.wording import lines_of
from linkfit.files.columns.markers import at_rail
from linkfit.files.table import Table
from linkfit.identify.log import Log, gap_after

_SPARSE = 0.3  # A column that is empty in more of the rows has a publisher of its own.
GAP_STEPS = 3  # A step of over so many usual ones is a gap, and no jitter.
_LOST_ROW = 1.5  # A step of over so many usual ones has room for a sample.


def on_one_clock(log: Log) -> tuple[Log, np.ndarray]:
    """The log at the rows of its best-logged joint, and a mask of those.

    Columns that are published at other times are interpolated there, but not across their gaps.
    """
    known = np.isfinite(log.position)
    rows = known[:, known.sum(axis=0).argmax()]
    fields: dict[str, np.ndarray] = {"time": log.time[rows]}
    for field, values in log.quantities().items():
        fields[field] = kept = values[rows]
        for k in np.flatnonzero(np.isnan(kept).mean(axis=0) > _SPARSE):
            own = np.isfinite(values[:, k])
            if own.sum() > 1:
                kept[:, k] = _between(log.time[rows], log.time[own], values[own, k])
    return replace(log, **fields), rows  # type: ignore[arg-type]


def _between(
    time: np.ndarray, own: np.ndarray, values: np.ndarray, most_steps: float = GAP_STEPS
) -> np.ndarray:
    """`values` at their `own` times, at `time`: NaN outside them, and within their longer steps."""
    steps = np.diff(own)
    if not steps.any():
        return np.where(time == own[0], values[0], np.nan)
    after = np.clip(np.searchsorted(own, time), 1, len(steps))
    near = steps[after - 1] <= most_steps * np.median(steps[steps > 0])
    near |= (own[after] == time) | (own[0] == time)
    return np.where(near, np.interp(time, own, values, left=np.nan, right=np.nan), np.nan)


def at_all_rows(time: np.ndarray, log: Log, values: np.ndarray) -> np.ndarray:
    """`values` (log's rows, joints) at the `time` of all its file's rows.

    Rows of other publishers lie between the log's. One that takes a sample's place gets NaN.
    """
    if np.array_equal(time, log.time):
        return values
    most_steps = GAP_STEPS if len(log.time) < (1 - _SPARSE) * len(time) else _LOST_ROW
    return np.column_stack([_between(time, log.time, column, most_steps) for column in values.T])


def tell_gaps(table: Table, whole: Log, log: Log, order: np.ndarray, kept: np.ndarray) -> None:
    """Name the rows that give nothing. `log` has the rows `kept` of `whole`, which has `order`."""
    answered = at_all_rows(whole.time, log, log.position)
    rows = order[kept]
    repeats = (np.diff(log.time) == 0) & (np.abs(np.diff(log.position, axis=0)) > 0).any(axis=1)
    found = {
        "a joint's position is missing in": order[np.isnan(answered).any(axis=1)],
        "the time repeats, and only its first positions count, in": rows[1:][repeats],
        "nothing is computed across the gap in time before": rows[1:][gap_after(log.time)],
    }
    if log.effort is not None:
        logged = log.effort[:, np.isfinite(log.effort).any(axis=0)]
        found["an effort is missing in"] = rows[np.isnan(logged).any(axis=1)]
    for words, chosen in found.items():
        if len(chosen):
            warn(f"{table.path}: {words} {lines_of(table, chosen)}.")


def without_clipped_efforts(table: Table, log: Log, rows: np.ndarray, joints: list[str]) -> Log:
    """`log`, of the table's `rows`, without efforts at a limit: the others are right either way."""
    if log.effort is None:
        return log
    clipped = np.column_stack([at_rail(effort) for effort in log.effort.T])
    for k in np.flatnonzero(clipped.any(axis=0)):
        warn(
            f"{table.path}: the effort of {joints[k]} stays at a limit in "
            f"{lines_of(table, rows[clipped[:, k]])}. It may be clipped there, and is left out."
        )
    return replace(log, effort=np.where(clipped, np.nan, log.effort))
