"""Modes from files or arrays: what `fit modes` does."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace
from pathlib import Path

from linkfit.api.fit_inputs import are_files, listed, only_for
from linkfit.api.records import Records, read_records
from linkfit.errors import LinkfitError, warn
from linkfit.files.channels.responses import read_responses
from linkfit.identify.modes.fit import FAINT, ModesFit, Shapes, fit_measurements
from linkfit.identify.modes.spectra import Band, Measurement, record_flaw, response_flaw
from linkfit.identify.signals import Signals
from linkfit.storage import PathLike
from linkfit.vibration.modes import KINDS, FrequencyResponse, Kind


def fit_modes(
    measurements: PathLike | Measurement | Sequence[PathLike] | Sequence[Measurement],
    kind: Kind | None = None,
    *,
    input: str | None = None,
    outputs: str | Sequence[str] = (),
    band: Band | None = None,
    shapes: Shapes = "auto",
    faint: float = FAINT,
    step: float | None = None,
    angle_unit: str | None = None,
    roving: bool = False,
    rate: float | None = None,
    time: str | None = None,
    columns: Sequence[str] | None = None,
) -> ModesFit:
    """Find the modes in frequency responses, or in records of force and response.

    `kind` is what the measurements state, or else accelerance. `band` is in Hz. Peaks below the
    share `faint` of the strongest are left out, unless they stand well clear of their
    surroundings. Zero keeps all that are not noise.

    With files, `outputs` names the responses, and `columns` renames all columns. They hold records
    over time if `input` names the force. Those are repeats, unless `roving` says that each was
    taken at another point; `time` names their time column, or `rate` (Hz) stands for one. In
    frequency responses, `step` (Hz) stands for the frequency column, and `angle_unit` is that of
    phases whose header has none.

    A `Signals` or `FrequencyResponse` has its output's `name`, and those of one name are repeats.
    `input` then only labels the model.
    """
    given = listed(measurements)
    if are_files(given, Signals, FrequencyResponse):
        return fit_modes_files(
            given,
            input,
            outputs,
            kind=kind,
            band=band,
            shapes=shapes,
            faint=faint,
            step=step,
            angle_unit=angle_unit,
            roving=roving,
            rate=rate,
            time=time,
            columns=columns,
        )
    only_for("files: arrays are told apart by their names", outputs=outputs or None, roving=roving)
    only_for("files", step=step, angle_unit=angle_unit, rate=rate, time=time, columns=columns)
    responses = [one for one in given if isinstance(one, FrequencyResponse)]
    if stated := {response.kind for response in responses if response.kind}:
        kind = _kind(kind, stated)
    fit = fit_measurements(given, kind or "accelerance", band, shapes, faint, input or "force")
    return _with_units(fit, responses) if len(responses) == len(given) else fit


def fit_modes_files(
    files: PathLike | Sequence[PathLike],
    input: str | None = None,
    outputs: str | Sequence[str] = (),
    *,
    kind: Kind | None = None,
    band: Band | None = None,
    shapes: Shapes = "auto",
    faint: float = FAINT,
    step: float | None = None,
    angle_unit: str | None = None,
    roving: bool = False,
    rate: float | None = None,
    time: str | None = None,
    columns: Sequence[str] | None = None,
) -> ModesFit:
    """`fit_modes` for files."""
    paths, names = listed(files), listed(outputs)
    if not paths:
        raise LinkfitError("Name at least one file to fit.")
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise LinkfitError("A file is named twice, which would halve its noise. Name each once.")
    if input is None:
        only_for("records over time, whose force `input=` names", rate=rate, time=time)
        read = [
            read_responses(path, names, step=step, columns=columns, angle_unit=angle_unit)
            for path in paths
        ]
        responses = _named_apart(paths, read)
        kind = _kind(kind, {response.kind for response in responses})
        return _with_units(
            fit_measurements(responses, kind, band, shapes, faint, "force"), responses
        )
    if not names:
        raise LinkfitError("Name the column of each response with `outputs=`.")
    only_for("frequency responses", step=step, angle_unit=angle_unit)
    records = read_records(paths, names, input, rate=rate, time=time, columns=columns)
    kind = _kind(kind, {KINDS[level] for level in records.levels if level is not None})
    count = len(records.signals)
    if count > 1 and not roving:
        warn(f"Taking the {count} records as repeats. If the points moved, give `roving=True`.")
    signals = _named_by_output(records, roving)
    fit = fit_measurements(signals, kind, band, shapes, faint, records.input or input)
    units = records.output_units * count if roving else records.output_units
    return replace(fit, model=replace(fit.model, input_unit=records.input_unit, output_units=units))


def _with_units(fit: ModesFit, responses: Sequence[FrequencyResponse]) -> ModesFit:
    """`fit`, whose model knows the responses' units if all state them for one kind of input."""
    stated: dict[str, tuple[str, str]] = {}
    for response in responses:
        own = response.output_unit, response.input_unit
        if stated.setdefault(response.name, own) != own:
            raise LinkfitError(f"The repeats of {response.name!r} differ in unit. Convert them.")
    inputs = {input_unit for _, input_unit in stated.values()}
    if len(inputs) > 1 or "" in inputs:
        return fit
    outputs = tuple(stated[name][0] for name in fit.model.outputs)
    return replace(fit, model=replace(fit.model, input_unit=inputs.pop(), output_units=outputs))


def _named_by_output(records: Records, roving: bool) -> list[Signals]:
    """Records of one name are repeats, so a roving test's are numbered."""
    found = []
    for number, responses in enumerate(records.signals, 1):
        for header, record in zip(records.outputs, responses, strict=True):
            if flaw := record_flaw(record):
                raise LinkfitError(flaw, file=record.name, column=header)
            found.append(replace(record, name=f"{number}: {header}" if roving else header))
    return found


def _named_apart(
    paths: Sequence[PathLike], read: list[list[FrequencyResponse]]
) -> list[FrequencyResponse]:
    """Like names in two files need not be one point, so each response is its own output."""
    counts = Counter(response.name for responses in read for response in responses)
    found: dict[str, FrequencyResponse] = {}
    for path, responses in zip(paths, read, strict=True):
        for response in responses:
            name = response.name
            if flaw := response_flaw(response):
                raise LinkfitError(flaw, file=path, column=name or None)
            if not name or counts[name] > 1:
                name = f"{Path(path).stem} {name}".strip()
            while name in found:
                name += f" {len(found) + 1}"
            found[name] = replace(response, name=name)
    return list(found.values())


def _kind(given: Kind | None, stated: Set[Kind | None]) -> Kind:
    known = sorted(kind for kind in stated if kind)
    if len(known) > 1:
        raise LinkfitError(f"The responses mix {' and '.join(known)}. Fit one kind at a time.")
    if given and known and given != known[0]:
        warn(f"The responses state {known[0]}, but `kind=` says {given}. Taking {given}.")
    if given or known:
        return given or known[0]
    warn(
        "Taking the responses as accelerance (acceleration over force). If they are not, give "
        "`kind=`: it matters for the shapes, and hardly for frequencies or damping."
    )
    return "accelerance"
