"""`linkfit calibrate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from linkfit.api import calibration
from linkfit.api.loading import check_model_name, save
from linkfit.cli import options
from linkfit.cli.outcome import Outcome, aligned
from linkfit.report.calibration import calibration_page, error_rows, findings, parameter_rows


def calibrate(
    robot: options.Source,
    measurements: list[Path],
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    test: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    frame: calibration.Frame = "base",
    distance: list[tuple[str, str, float]] | None = None,
    position_only: bool = False,
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    table: options.TableOptions = options.PLAIN_TABLE,
    seed: Annotated[options.Seed, Parameter(help="Seed of the split and the nets.")] = None,
    report: options.Report = None,
    json: options.Json = False,
) -> Outcome:
    """Fit an arm's joint placements, offsets, tool and compliance to measurements.

    Parameters
    ----------
    measurements:
        Tables of joint values with x, y, z, a full pose, or a point label. A file of joint values
        alone is one point, labelled by the file's name.
    output:
        The .linkfit file to write.
    test:
        Tables to judge the fit on. By default each part of the measurements is held out in turn.
    frame:
        What positions are measured in: the base frame, or an unknown one that is fitted too.
    distance:
        POINT POINT METRES: a known distance between two labelled points. May be repeated.
    position_only:
        Ignore the tables' orientations.
    """
    options.check_outputs([output, report], [robot, *measurements, *(test or [])])
    if output:
        check_model_name(output)
    result = calibration.calibrate(
        setup.load(robot),
        measurements,
        test=test,
        frame=frame,
        distances={(a, b): metres for a, b, metres in distance or []},
        position_only=position_only,
        length_unit=table.length_unit,
        angle_unit=table.angle_unit,
        columns=table.names,
        seed=seed,
    )
    text = [*aligned(parameter_rows(result)), ""] if result.better else []
    text += [*aligned(error_rows(result)), "", *findings(result)]
    if not result.better:
        output = None
        text.append("No model was written.")
    elif output:
        save(result.model, output)
    else:
        text.append("To keep the model, give -o FILE.linkfit.")
    if report:
        calibration_page(result).write(report)
    text += [f"Wrote {written}." for written in (output, report) if written]
    return Outcome(text, result.summary() | {"model": output, "report": report}, result.better)
