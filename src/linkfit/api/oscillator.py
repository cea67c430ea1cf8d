"""An oscillator from files or arrays: what `fit oscillator` does."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from linkfit.api.fit_inputs import are_files, listed, only_for
from linkfit.api.records import WIDER_RANGE, level_by_name, read_records
from linkfit.api.trimming import between, free_decays, unclipped
from linkfit.errors import LinkfitError, some, warn
from linkfit.files.columns.markers import at_rail
from linkfit.files.units import is_along_a_line
from linkfit.identify.oscillator.choices import Request
from linkfit.identify.oscillator.fit import (
    MIN_ROWS,
    Labels,
    OscillatorFit,
    fit_records,
    record_flaw,
)
from linkfit.identify.signals import Signals
from linkfit.progress import progress_if_slow
from linkfit.runs import runs_of
from linkfit.storage import PathLike
from linkfit.vibration.oscillator import MEASURED, Hold, Measured

_POOR = 0.02  # Of the output's spread. The wrong one of x, x′ and x″ misses more than this.
_PATTERNED = 0.3  # A correlation that white noise does not reach in the shortest record.
_CLEARLY_BETTER = 0.8  # A linear rival must beat the fit with all its terms by more than chance.
# Arches of this share of the input's spread lower the error of a clipped record by 5 to 50%, and
# double that of one whose input was applied as it stands.
_ARCH, _BETTER_UNCLIPPED = 0.3, 0.97


def fit_oscillator(
    records: PathLike | Signals | Sequence[PathLike] | Sequence[Signals],
    *,
    input: str | None = None,
    output: str | None = None,
    measured: Measured | None = None,
    terms: Collection[str] | None = None,
    without: Collection[str] = (),
    fixed: Mapping[str, float] | None = None,
    order: int | None = None,
    hold: Hold | None = None,
    start: float | None = None,
    stop: float | None = None,
    rate: float | None = None,
    time: str | None = None,
    columns: Sequence[str] | None = None,
    input_unit: str | None = None,
    output_unit: str | None = None,
) -> OscillatorFit:
    """Train one oscillator on the free-run error of one or more records of the same rig.

    It picks its terms, its `order` and the input's `hold` on held-out data. `terms` fixes the terms
    instead, `without` rules some out, and `fixed` holds weights at given values. `measured` says
    what the output is: by default what a file's unit or header says, or else displacement unless
    another fits a forced record far better. `start` and `stop` (s) trim each record. Without a
    `start`, a free decay loses any pretrigger, blow or hold.

    With files, `output` names the response's column and `input` the one that drives it, if any.
    `time` names the time column where that is not evident, `rate` (Hz) stands for one, and
    `columns` renames all columns. With `Signals`, the names and units only label the model.
    """
    given = listed(records)
    if not are_files(given, Signals):
        only_for("files", rate=rate, time=time, columns=columns)
        request = Request(terms, without, fixed, order, hold)
        labels = Labels(
            input=input or "input",
            output=output or "output",
            input_unit=input_unit or "",
            output_unit=output_unit or "",
        )
        parts = _trimmed(
            [unclipped(one) if one.input is None else one for one in given], start, stop
        )
        return _fit(_without_gaps(parts), measured, request, labels)
    only_for("arrays, which have no header", input_unit=input_unit, output_unit=output_unit)
    if output is None:
        raise LinkfitError("Name the response's column with `output=`.")
    return fit_oscillator_logs(
        given,
        output,
        input,
        measured=measured,
        terms=terms,
        without=without,
        fixed=fixed,
        order=order,
        hold=hold,
        start=start,
        stop=stop,
        rate=rate,
        time=time,
        columns=columns,
    )


def fit_oscillator_logs(
    logs: PathLike | Sequence[PathLike],
    output: str,
    input: str | None = None,
    *,
    measured: Measured | None = None,
    terms: Collection[str] | None = None,
    without: Collection[str] = (),
    fixed: Mapping[str, float] | None = None,
    order: int | None = None,
    hold: Hold | None = None,
    start: float | None = None,
    stop: float | None = None,
    rate: float | None = None,
    time: str | None = None,
    columns: Sequence[str] | None = None,
) -> OscillatorFit:
    """`fit_oscillator` for files. The model has the first record's names and units."""
    paths = listed(logs)
    if not paths:
        raise LinkfitError("Name at least one file to fit.")
    read = read_records(paths, output, input, rate=rate, time=time, columns=columns, gaps=True)
    labels = Labels(
        input=read.input,
        output=read.outputs[0],
        input_unit=read.input_unit,
        output_unit=read.output_units[0],
    )
    records = [record for (record,) in read.signals]
    for record in records:
        if flaw := record_flaw(record):
            raise LinkfitError(flaw, file=record.name, column=labels.output)
    request, records = Request(terms, without, fixed, order, hold), _trimmed(records, start, stop)
    measured = measured or _measured(labels.output, read.levels[0], order)
    fit = _fit(_without_gaps(records), measured, request, labels, tell=True)
    if read.flat_inputs and _fits_better_unclipped(fit, records, request, labels):
        path, where = next(iter(read.flat_inputs.items()))
        cause = "and the response shows that the true input went beyond it, so it is clipped"
        raise LinkfitError(f"{where}, {cause}. {WIDER_RANGE}", file=path)
    if fit.model.all_weights["gain"] < 0:
        warn(
            f"The gain is negative: {labels.output!r} moves against {labels.input!r}. If that is a "
            "force, the two are measured in opposite directions, and the mass has the wrong sign."
        )
    return fit


def _trimmed(records: Sequence[Signals], start: float | None, stop: float | None) -> list[Signals]:
    found = []
    for record in records:
        parts = [between([record], start, stop)]
        if record.input is None and start is None and not record_flaw(parts[0][0]):
            parts = free_decays(parts[0], record.name, MIN_ROWS)
        found += [part for (part,) in parts]
    return found


def _fit(
    records: list[Signals],
    measured: Measured | None,
    request: Request,
    labels: Labels,
    tell: bool = False,
) -> OscillatorFit:
    """With nothing `measured`, a displacement, unless the answer to the input proves otherwise."""
    named = [*(request.terms or ()), *(request.fixed or ())]
    if is_along_a_line(labels.output_unit) and "sine" not in named:
        request = replace(request, without=[*request.without, "sine"])
    with progress_if_slow("Fitting an oscillator"):
        fit = fit_records(records, measured or "displacement", request, labels)
    if measured:
        return fit
    if request.order != 1 and _misses_an_answer(fit):
        linear = Request(("spring", "viscous", "offset", "delay"), (), None, 2, request.hold)
        errors = {m: fit_records(records, m, linear, labels).training_error for m in MEASURED[1:]}
        best = min(errors, key=errors.__getitem__)
        if errors[best] < _CLEARLY_BETTER * fit.training_error:
            warn(f"Taking {labels.output!r} as {best}, which fits far better than a displacement.")
            return fit_records(records, best, request, labels)
    if tell:
        warn(f"Taking {labels.output!r} as a displacement. If it is not, say so with `measured=`.")
    return fit


def _fits_better_unclipped(
    fit: OscillatorFit, records: list[Signals], request: Request, labels: Labels
) -> bool:
    """Whether an input that goes on past its limits explains the output better."""
    rounded = [replace(record, input=_unclipped(record)) for record in records]
    rival = fit_records(_without_gaps(rounded), fit.model.measured, request, labels)
    return rival.training_error < _BETTER_UNCLIPPED * fit.training_error


def _unclipped(record: Signals) -> np.ndarray:
    """The input, with an arch over each run at a limit. Longer runs hide higher peaks."""
    force = record.input
    assert force is not None
    flat, arches = at_rail(force), np.zeros(len(force))
    if not flat.any():
        return force
    for first, after in runs_of(flat):
        count = after - first
        arches[first:after] = count * np.sin(np.linspace(0, np.pi, count + 2)[1:-1])
    arches *= _ARCH * force.std() / np.sqrt(np.mean(arches[flat] ** 2))
    return force + np.where(force == force.max(), arches, -arches)


def _misses_an_answer(fit: OscillatorFit) -> bool:
    """Whether a forced fit leaves much, which is no noise: it is smooth, or follows the input."""
    record, simulated = fit.records[0], fit.simulated[0]
    if record.input is None or fit.training_error < _POOR * np.nanstd(record.output):
        return False
    missed = np.nan_to_num(record.output - simulated)
    rivals = (np.roll(missed, 1), record.input - record.input.mean())
    size = _PATTERNED * np.linalg.norm(missed)
    return any(abs(missed @ rival) > size * np.linalg.norm(rival) for rival in rivals)


def _without_gaps(records: Sequence[Signals]) -> list[Signals]:
    """Each run of rows between gaps in the input, as a record of its own."""
    parts = []
    for record in records:
        runs = record.unbroken()
        long = [run for run in runs if run.stop - run.start >= MIN_ROWS or len(runs) == 1]
        if not long:
            raise LinkfitError(f"{record.name} has no {MIN_ROWS} rows between gaps in its time.")
        if short := [f"{run.start + 1} to {run.stop}" for run in runs if run not in long]:
            warn(f"{record.name}: rows {some(short)} are too few between gaps, and are left out.")
        parts += [record.part(run) for run in long]
    return parts


def _measured(name: str, level: int | None, order: int | None) -> Measured | None:
    """What the output's unit says by its `level`, or else its name."""
    # A motor's speed is the state of its first-order system, and not that state's derivative.
    if order == 1 and level == 1:
        return "displacement"
    if level is None and order != 1:
        level = level_by_name(name)
    return None if level is None else MEASURED[level]
