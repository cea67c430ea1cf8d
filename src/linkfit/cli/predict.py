"""`linkfit predict`."""

from pathlib import Path

from linkfit.api import predict as api
from linkfit.cli import options
from linkfit.cli.outcome import Outcome
from linkfit.cli.record_options import PLAIN_RECORD, RecordOptions
from linkfit.identify.oscillator.predict import START_ROWS


def predict(
    model: Path,
    log: Path,
    /,
    *,
    output: options.TableOutput = None,
    input: str | None = None,
    response: options.Repeated = None,
    record: RecordOptions = PLAIN_RECORD,
    json: options.Json = False,
) -> Outcome:
    """Run a fitted model free along a new record, one row for each of the record's.

    Parameters
    ----------
    model:
        A .linkfit file from 'linkfit fit'.
    log:
        The record. Only its first 50 outputs steer the run, and later ones may be empty.
    input:
        The record's input column, if it is not named as in training.
    response:
        The record's output column, if it is not named as in training. One for each output.
    """
    result = api.predict(
        model,
        log,
        output,
        input=input,
        response=response,
        rate=record.rate,
        time=record.time,
        columns=record.names,
    )
    rows = len(result.columns["time"])
    text = [f"Predicted {', '.join(result.units)} for {rows:,} rows."]
    for name, error in result.errors.items():
        size = f"{error:.3g} {result.units[name]}".rstrip()
        text.append(f"RMS error of {name} after row {START_ROWS}: {size}.")
    text += [f"Wrote {output}."] if output else []
    summary = {"rows": rows, "rms_error": result.errors, "units": result.units, "output": output}
    return Outcome(text, summary, table=None if output else result.columns)
