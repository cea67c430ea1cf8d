"""Modes from files or arrays: what `fit modes` does."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from linkfit.api.fit_inputs import are_files, listed, only_for
from linkfit.api.modes_job import ModesJob
from linkfit.api.records import Records, level_by_name, read_records
from linkfit.errors import LinkfitError, warn
from linkfit.files import options
from linkfit.files.channels.responses import NoSpectra, read_responses
from linkfit.files.units import is_along_a_line
from linkfit.identify.modes.result import Excitation, ModesFit
from linkfit.identify.modes.spectra import Band, record_flaw, response_flaw
from linkfit.identify.modes.steering import FAINT, Shapes, Steering
from linkfit.identify.signals import Signals
from linkfit.network.arrays import as_floats
from linkfit.storage import PathLike
from linkfit.vibration.modes import KINDS, FrequencyResponse, Kind, Modes, PowerSpectrum

Spectral = FrequencyResponse | PowerSpectrum
Measurement = Spectral | Signals


def fit_modes(
    measurements: PathLike | Measurement | Sequence[PathLike] | Sequence[Measurement],
    kind: Kind | None = None,
    *,
    input: str | None = None,
    outputs: str | Sequence[str] = (),
    band: Band | None = None,
    shapes: Shapes = "auto",
    faint: float = FAINT,
    modes: int | None = None,
    near: ArrayLike = (),
    driving_point: str | None = None,
    exponential_window: options.Value | None = None,
    excitation: Excitation | None = None,
    start: float | None = None,
    stop: float | None = None,
    step: float | None = None,
    angle_unit: str | None = None,
    roving: bool = False,
    rate: float | None = None,
    time: str | None = None,
    columns: Sequence[str] | None = None,
) -> ModesFit:
    """Find the modes in frequency responses, in records over time, or in spectra with no phase.

    `kind` is what the measurements state, or else accelerance; a record with no force is then a
    displacement. `band` is in Hz. Peaks below the share `faint` of the strongest are left out,
    unless they stand well clear of their surroundings. Zero keeps all that are not noise. `modes`
    says how many to list, and `near` (Hz) where some are. `driving_point` names the response that
    was taken at the force, in its direction. If an analyser weighed its records by exp(-t/τ) to get
    frequency responses, `exponential_window` is τ in seconds.

    A record with no force is a free decay or is ambient, as it looks or as `excitation` says.
    `start` and `stop` (s) trim each record. Without a `start`, a decay loses any pretrigger or
    hold.

    With files, `outputs` names the responses, `input` any force, and `columns` renames all columns.
    Records are repeats, unless `roving` says that each was taken at another point; `time` names
    their time column, or `rate` (Hz) stands for one. In frequency responses, `step` (Hz) stands for
    the frequency column, and `angle_unit` is that of phases whose header has none.

    A `Signals`, `FrequencyResponse` or `PowerSpectrum` has its output's `name`, and those of one
    name are repeats. `input` then only labels the model.
    """
    given, names = listed(measurements), listed(outputs)
    hertz = np.ravel(as_floats("near", near)).tolist()
    steering = Steering((0.0, np.inf) if band is None else band, shapes, faint, modes, hertz)
    tau = None
    if exponential_window is not None:
        tau = float(options.in_si([exponential_window], ["s"], "exponential_window")[0][0])
    from_files = are_files(given, Signals, FrequencyResponse, PowerSpectrum)
    job = ModesJob(steering, driving_point, excitation, start, stop, tau, from_files)
    if not from_files:
        only_for(
            "files: arrays are told apart by their names", outputs=names or None, roving=roving
        )
        only_for("files", step=step, angle_unit=angle_unit, rate=rate, time=time, columns=columns)
        if stated := {one.kind for one in given if not isinstance(one, Signals) and one.kind}:
            kind = _kind(kind, stated)
        is_free = all(isinstance(one, Signals) and one.input is None for one in given)
        kind = kind or ("receptance" if is_free else "accelerance")
        return job.fit(given, _blank(given, kind, input or "force"))
    if not given:
        raise LinkfitError("Name at least one file to fit.")
    if len({Path(path).resolve() for path in given}) < len(given):
        raise LinkfitError("A file is named twice, which would halve its noise. Name each once.")
    if input is None and (read := _spectra(given, names, step, columns, angle_unit)):
        only_for("records over time", rate=rate, time=time)
        spectra = _named_apart(given, read)
        if isinstance(spectra[0], FrequencyResponse):
            kind = _kind(kind, {one.kind for one in spectra})
        return job.fit(spectra, _blank(spectra, kind or spectra[0].kind or "accelerance", "force"))
    if not names:
        raise LinkfitError("Name the column of each response with `outputs=`.")
    only_for("frequency responses", step=step, angle_unit=angle_unit)
    free = input is None
    records = read_records(given, names, input, rate=rate, time=time, columns=columns, gaps=free)
    return _fit_records(records, job, kind, roving)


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
    """`fit_modes` for files, with the force's and the responses' names first."""
    return fit_modes(
        files,
        kind,
        input=input,
        outputs=outputs,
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


def _spectra(
    paths: Sequence[PathLike],
    names: Sequence[str],
    step: float | None,
    columns: Sequence[str] | None,
    angle_unit: str | None,
) -> list[list[Spectral]]:
    """Each file's, or none if the `names` are those of records over time."""
    read: list[list[Spectral]] = []
    for path in paths:
        try:
            read.append(
                read_responses(path, names, step=step, columns=columns, angle_unit=angle_unit)
            )
        except NoSpectra:
            if read or not names:
                raise
            break
    return read


def _fit_records(records: Records, job: ModesJob, kind: Kind | None, roving: bool) -> ModesFit:
    levels = [
        level_by_name(name) if level is None and not records.input else level
        for name, level in zip(records.outputs, records.levels, strict=True)
    ]
    kind = _kind(kind, {KINDS[level] for level in levels if level is not None}, records.input)
    count = len(records.signals)
    if roving and not records.input:
        raise LinkfitError(
            "With no force measured, records of different points cannot be scaled to each other. "
            "Leave out `roving=True` to get their common frequencies and damping."
        )
    if count > 1 and not roving and records.input:
        warn(f"Taking the {count} records as repeats. If the points moved, give `roving=True`.")
    signals, labels = [], []
    for number, responses in enumerate(records.signals, 1):
        labels.append(responses[0].name)
        for header, record in zip(records.outputs, responses, strict=True):
            if flaw := record_flaw(record):
                raise LinkfitError(flaw, file=record.name, column=header)
            signals.append(replace(record, name=f"{number}: {header}" if roving else header))
    units = records.output_units * count if roving else records.output_units
    like = _blank(signals, kind, records.input or "")
    like = replace(like, input_unit=records.input_unit, output_units=units)
    if any(map(is_along_a_line, units)):
        job = replace(job, steering=replace(job.steering, may_be_angles=False))
    return job.fit(signals, like, labels)


def _blank(measurements: Sequence[Measurement], kind: Kind, input: str) -> Modes:
    """A model with no modes yet. It knows the responses' units if all state them for one input."""
    like = Modes.none(list(dict.fromkeys(one.name for one in measurements)), kind, input)
    responses = [one for one in measurements if isinstance(one, FrequencyResponse)]
    stated: dict[str, tuple[str, str]] = {}
    for response in responses:
        own = response.output_unit, response.input_unit
        if stated.setdefault(response.name, own) != own:
            raise LinkfitError(f"The repeats of {response.name!r} differ in unit. Convert them.")
    inputs = {input_unit for _, input_unit in stated.values()}
    if len(responses) < len(measurements) or len(inputs) != 1 or "" in inputs:
        return like
    outputs = tuple(stated[name][0] for name in like.outputs)
    return replace(like, input_unit=inputs.pop(), output_units=outputs)


def _named_apart(paths: Sequence[PathLike], read: list[list[Spectral]]) -> list[Spectral]:
    """Like names in two files need not be one point, so each response is its own output."""
    counts = Counter(response.name for responses in read for response in responses)
    found: dict[str, Spectral] = {}
    for path, responses in zip(paths, read, strict=True):
        for response in responses:
            name = response.name
            if isinstance(response, FrequencyResponse) and (flaw := response_flaw(response)):
                raise LinkfitError(flaw, file=path, column=name or None)
            if not name or counts[name] > 1:
                name = f"{Path(path).stem} {name}".strip()
            while name in found:
                name += f" {len(found) + 1}"
            found[name] = replace(response, name=name)
    return list(found.values())


def _kind(given: Kind | None, stated: Set[Kind | None], input: str | None = "force") -> Kind:
    known = sorted(kind for kind in stated if kind)
    if len(known) > 1:
        raise LinkfitError(f"The responses mix {' and '.join(known)}. Fit one kind at a time.")
    if given and known and given != known[0]:
        warn(f"The responses state {known[0]}, but `kind=` says {given}. Taking {given}.")
    if given or known:
        return given or known[0]
    if input is None:
        warn(
            "Taking the responses as displacements. For velocities or accelerations, give "
            "`kind='mobility'` or `kind='accelerance'`. Frequencies and damping hardly depend "
            "on it."
        )
        return "receptance"
    warn(
        "Taking the responses as accelerance (acceleration over force). If they are not, give "
        "`kind=`: it matters for the shapes, and hardly for frequencies or damping."
    )
    return "accelerance"
