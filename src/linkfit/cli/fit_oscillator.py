"""`linkfit fit oscillator`."""

import re
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from linkfit.api.loading import check_model_name, save
from linkfit.api.oscillator import fit_oscillator_logs
from linkfit.cli import options
from linkfit.cli.outcome import Outcome, aligned
from linkfit.cli.record_options import PLAIN_RECORD, RecordOptions
from linkfit.errors import LinkfitError
from linkfit.identify.oscillator.fit import OscillatorFit
from linkfit.report.oscillator import fit_facts, oscillator_page, parameter_rows
from linkfit.vibration.oscillator import Hold, Measured


def oscillator(
    logs: list[Path],
    /,
    *,
    output: str,
    input: str | None = None,
    model: Annotated[Path | None, Parameter(alias="-o")] = None,
    measured: Measured | None = None,
    terms: options.Repeated = None,
    without: options.Repeated = None,
    fix: options.Repeated = None,
    order: int | None = None,
    hold: Hold | None = None,
    record: RecordOptions = PLAIN_RECORD,
    report: options.Report = None,
    json: options.Json = False,
) -> Outcome:
    """Fit one degree of freedom to a forced record or a free decay.

    Parameters
    ----------
    logs:
        Records of one rig: delimited text, MAT, NPZ or UFF files.
    output:
        The column of the measured response.
    input:
        The column that drives it. A free decay has none.
    model:
        The .linkfit file to write.
    measured:
        What the output is; by default what its unit says, or else displacement.
    terms:
        Keep just these, with commas between: spring, quadratic, cubic, sine, viscous, sigmoid,
        dry, drag, bias, offset, delay.
    without:
        Terms to rule out, with commas between.
    fix:
        Hold a weight at a value: NAME=VALUE. May be repeated.
    order:
        1 or 2; chosen on held-out data by default.
    hold:
        How the input runs between samples; chosen on held-out data by default.
    """
    options.check_outputs([model, report], [*logs])
    if model:
        check_model_name(model)
    fit = fit_oscillator_logs(
        logs,
        output,
        input,
        rate=record.rate,
        time=record.time,
        columns=record.names,
        measured=measured,
        terms=None if terms is None else _items(terms),
        without=_items(without or []),
        fixed=_fixed(fix or []),
        order=order,
        hold=hold,
    )
    text = aligned(fit_facts(fit))
    if fit.failure:
        text += ["", f"The fit failed. {fit.failure}", "No model was written."]
        model = None
    else:
        text += ["", *aligned(parameter_rows(fit.model))]
    if model:
        save(fit.model, model)
    if report:
        oscillator_page(fit).write(report)
    text += [f"Wrote {written}." for written in (model, report) if written]
    return Outcome(text, _summary(fit) | {"model": model, "report": report}, not fit.failure)


def _items(given: list[str]) -> list[str]:
    return re.findall(r"[^,\s]+", ",".join(given).lower())


def _fixed(items: list[str]) -> dict[str, float]:
    fixed = {}
    for item in items:
        name, _, text = item.lower().partition("=")
        try:
            value = float(text)
        except ValueError:
            raise LinkfitError(
                f"--fix takes NAME=VALUE, not {item!r}. Repeat it for each weight."
            ) from None
        if name.strip() in fixed:
            raise LinkfitError(f"--fix names {name} twice. Give it once.")
        fixed[name.strip()] = value
    return fixed


def _summary(fit: OscillatorFit) -> dict[str, Any]:
    model = fit.model
    facts = ("order", "terms", "measured", "hold", "input", "output", "input_unit", "output_unit")
    return {name: getattr(model, name) for name in facts} | {
        "records": len(fit.records),
        "rows": sum(len(record.time) for record in fit.records),
        "parameters": [] if fit.failure else [p.summary() for p in model.parameters],
        "training_error": float(fit.training_error),
        "held_out_error": float(fit.held_out_error),
        "failure": fit.failure,
    }
