"""`linkfit fit dynamics`."""

import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from linkfit.api.dynamics import fit_dynamics
from linkfit.cli import options
from linkfit.cli.fit_outputs import check_fit_outputs, fit_outcome
from linkfit.cli.log_options import PLAIN_LOG, LogOptions
from linkfit.cli.outcome import Outcome, aligned
from linkfit.errors import LinkfitError
from linkfit.identify.dynamics.fit import Method
from linkfit.report.dynamics import dynamics_page, error_rows, fit_facts
from linkfit.report.fit import parameter_rows

_LOAD = re.compile(r"\.?\d[\d.]*\s*[a-zA-Z]{0,2}(,.*)?")  # As in 1.2, 500g or 2,0,0,0.1.


def dynamics(
    robot: options.Source,
    logs: list[Path],
    /,
    # What follows a flag that takes no value. Cyclopts would only call it an unused token.
    stray: Annotated[str | None, Parameter(show=False)] = None,
    *,
    output: options.ModelOutput = None,
    test: options.Files = None,
    payload: bool = False,
    method: Method = "inverse",
    cutoff: float | None = None,
    seed: options.Seed = None,
    record: options.RecordOptions = options.PLAIN_RECORD,
    log: LogOptions = PLAIN_LOG,
    setup: options.FittedRobotOptions = options.WHOLE_FITTED_ROBOT,
    report: options.Report = None,
    json: options.Json = False,
) -> Outcome:
    """Fit an arm's inertias and friction to logs of its motion.

    Parameters
    ----------
    logs:
        Time, positions and efforts: delimited text, MAT or NPZ files, or ROS bags.
    test:
        Logs to judge the fit on. By default parts of the others are held out.
    payload:
        Fit only what was added to the tool of a fitted arm. A known load is --carrying.
    method:
        Train on the error of the efforts, or on that of short free runs, as a free swing needs.
    cutoff:
        The filter's frequency in Hz; chosen from the motion by default.
    """
    _check_words([robot, *map(str, logs)], stray, payload)
    check_fit_outputs(output, report, [robot, *logs, *(test or []), *log.files])
    fit = fit_dynamics(
        setup.load(robot),
        logs,
        test=test,
        payload=payload,
        method=method,
        cutoff=cutoff,
        seed=seed or 0,
        **log.keywords(),
        **record.keywords(),
    )
    text = [*aligned(fit_facts(fit)), "", *aligned(error_rows(fit)), ""]
    if payload and fit.better:
        text += [*aligned(parameter_rows(fit.parameters.values())), ""]
    return fit_outcome(fit, [*text, *fit.advice], dynamics_page, output, report)


def _check_words(files: list[str], stray: str | None, payload: bool) -> None:
    """Every other command takes --payload KG, so it is often written here too."""
    for word in [*files, stray or ""]:
        if payload and _LOAD.fullmatch(word) and not Path(word).exists():
            raise LinkfitError(
                "Here --payload takes no value: it fits a load that is unknown. For a known one, "
                f"give --carrying {word}."
            )
    if stray is not None:
        raise LinkfitError(f"{stray!r} belongs to no option. Name all the logs together.")
