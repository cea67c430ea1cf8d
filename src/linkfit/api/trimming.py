"""Cutting records down to what is to be fitted: by the user's times, and by their own onsets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkfit.errors import LinkfitError, warn
from linkfit.files.columns.markers import at_rail
from linkfit.identify.onset import Stretch, free_stretches, liveliness
from linkfit.identify.signals import Signals

Record = Sequence[Signals]  # The outputs that were measured together.


def between(record: Record, start: float | None, stop: float | None) -> list[Signals]:
    """From `start` to `stop`, in seconds on the record's own clock."""
    time, name = record[0].time, record[0].name
    if start is None and stop is None:
        return list(record)
    first, last = -np.inf if start is None else start, np.inf if stop is None else stop
    rows = slice(np.searchsorted(time, first), np.searchsorted(time, last, "right"))
    if not first < last or rows.stop - rows.start < 2:
        raise LinkfitError(
            f"{name} runs from {time[0]:.6g} to {time[-1]:.6g} s, and nothing of it lies between "
            "`start=` and `stop=`.",
        )
    return [one.part(rows) for one in record]


def unclipped(record: Signals) -> Signals:
    """Without the samples at a sensor's limit. A file's reader has done this already."""
    if not (clipped := at_rail(record.output, noisy=True)).any():
        return record
    warn(f"{record.name} is clipped in {clipped.sum()} rows. Those samples are left out.")
    return replace(record, output=np.where(clipped, np.nan, record.output))


def _stretches(record: Record) -> list[Stretch]:
    """The liveliest output decides."""
    return free_stretches(max(record, key=lambda one: liveliness(one.output)).output)


def free_decays(record: Record, label: str, least_rows: int) -> list[list[Signals]]:
    """Each decay in a record, with a note of what is left out."""
    time = record[0].time
    found = _stretches(record)
    stretches = [one for one in found if one.rows.stop - one.rows.start >= least_rows]
    if not stretches and found[0].adjoins_a_force:
        raise _too_little_free(label, time, found[0])
    if len(stretches) > 1:
        starts = ", ".join(f"{time[one.rows.start]:.4g}" for one in stretches[:8])
        more = " and later" if len(stretches) > 8 else ""
        warn(f"{label} has {len(stretches)} decays, from {starts} s{more}. Each is fitted as one.")
    elif stretches and (cause := stretches[0].cause):
        warn(
            f"{label}: the decay is taken to start at {time[stretches[0].rows.start]:.6g} s, after "
            f"{cause}. `start=` overrules that."
        )
    if stretches and stretches[-1].is_cut:
        warn(
            f"{label}: the decay is taken to end at {time[stretches[-1].rows.stop - 1]:.6g} s, "
            "where something acts on it. `start=` and `stop=` overrule that."
        )
    return [[one.part(stretch.rows) for one in record] for stretch in stretches] or [list(record)]


def _too_little_free(label: str, time: np.ndarray, free: Stretch) -> LinkfitError:
    force = "a hand or a stop brakes it" if free.is_caught else "a shaker drove it until then"
    first, last = time[free.rows.start], time[free.rows.stop - 1]
    return LinkfitError(
        f"{label} swings freely only from {first:.6g} to {last:.6g} s, as {force}. That is too "
        "little to fit. Record a longer free swing, or choose the rows with `start=` and `stop=`."
    )


def refuse_if_caught(record: Record, label: str) -> None:
    """For a record whose decay could not be fitted."""
    if (first := _stretches(record)[0]).is_caught:
        raise _too_little_free(label, record[0].time, first)
