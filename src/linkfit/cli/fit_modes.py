"""`linkfit fit modes`."""

from pathlib import Path
from typing import Literal

from linkfit.api.modes import fit_modes
from linkfit.cli import options
from linkfit.cli.fit_outputs import check_fit_outputs, fit_outcome
from linkfit.cli.outcome import Outcome, aligned
from linkfit.errors import LinkfitError
from linkfit.identify.modes.steering import FAINT, Shapes
from linkfit.report.modes import fit_facts, mode_rows, modes_page, shape_tables
from linkfit.vibration.modes import Kind

_MOST_COLUMNS = 10  # Modes in a table of shapes. More would not fit a terminal.


def modes(
    files: list[Path],
    /,
    *,
    model: options.ModelOutput = None,
    input: str | None = None,
    output: options.Repeated = None,
    kind: Kind | None = None,
    band: str | None = None,
    shapes: Shapes = "auto",
    faint: float = FAINT,
    modes: int | None = None,
    near: str | None = None,
    driving_point: str | None = None,
    exponential_window: str | None = None,
    excitation: Literal["decay", "ambient"] | None = None,
    start: options.Start = None,
    stop: options.Stop = None,
    step: float | None = None,
    angle_unit: str | None = None,
    roving: bool = False,
    record: options.RecordOptions = options.PLAIN_RECORD,
    report: options.Report = None,
    json: options.Json = False,
) -> Outcome:
    """Find a structure's modes in frequency responses, hammer tests, decays or ambient records.

    Parameters
    ----------
    files:
        Delimited text, MAT, NPZ or UFF files.
    input:
        The force's column, in a record over time. A free decay or an ambient record has none.
    output:
        The responses, with commas between. By default, all frequency responses in the files.
    kind:
        What the responses are; by default what the files say, or else accelerance. A record with
        no force is then a displacement.
    band:
        LOW,HIGH in Hz: fit only these frequencies.
    shapes:
        auto takes real shapes unless complex ones fit clearly better.
    faint:
        Leave out peaks below this share of the strongest. 0 keeps all that are not noise.
    modes:
        How many modes to list; by default all that the data support.
    near:
        Frequencies in Hz, with commas between, near each of which a mode is to be listed.
    driving_point:
        The response that was measured at the force, in its direction. It scales the shapes to the
        mass.
    exponential_window:
        The seconds in which an analyser's window fell to 37%. Its damping is taken out.
    excitation:
        What a record with no force is; by default a decay if it dies away.
    step:
        The Hz between lines, from 0 Hz, where a frequency response has no frequency column.
    angle_unit:
        deg or rad, for phases whose header has no unit.
    roving:
        Each record was taken at another point, and is no repeat.
    """
    check_fit_outputs(model, report, files, "modes")
    edges = options.numbers(band, "band")
    if edges is not None and len(edges) != 2:
        raise LinkfitError(f"`band=` takes LOW,HIGH in Hz, not {band!r}.")
    fit = fit_modes(
        files,
        kind,
        input=input,
        outputs=[name.strip() for item in output or [] for name in item.split(",")],
        band=None if edges is None else (edges[0], edges[1]),
        shapes=shapes,
        faint=faint,
        modes=modes,
        near=options.numbers(near, "near") or (),
        driving_point=driving_point,
        exponential_window=exponential_window,
        excitation=excitation,
        start=start,
        stop=stop,
        step=step,
        angle_unit=angle_unit,
        roving=roving,
        **record.keywords(),
    )
    text = aligned(fit_facts(fit))
    if not fit.failure:
        for rows in (mode_rows(fit.model), *shape_tables(fit.model, _MOST_COLUMNS)):
            text += ["", *aligned(rows)]
    return fit_outcome(fit, text, modes_page, model, report)
