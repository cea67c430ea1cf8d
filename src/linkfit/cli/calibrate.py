"""`linkfit calibrate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from linkfit.api import calibration
from linkfit.cli import options
from linkfit.cli.fit_outputs import check_fit_outputs, fit_outcome
from linkfit.cli.outcome import Outcome, aligned
from linkfit.report.calibration import calibration_page, change_rows, error_rows, findings


def calibrate(
    robot: options.Source,
    measurements: list[Path],
    /,
    *,
    output: options.ModelOutput = None,
    test: options.Files = None,
    frame: calibration.Frame = None,
    distance: list[tuple[str, str, str]] | None = None,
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
    test:
        Tables to judge the fit on. By default each part of the measurements is held out in turn.
    frame:
        What positions are measured in: the base frame, or an unknown one that is fitted too.
        By default the base, unless the measurements plainly contradict that.
    distance:
        POINT POINT LENGTH: a known distance, in m or as 50mm, between two labelled points.
        May be repeated.
    position_only:
        Ignore the tables' orientations.
    """
    check_fit_outputs(output, report, [robot, *measurements, *(test or [])])
    fit = calibration.calibrate(
        setup.load(robot),
        measurements,
        test=test,
        frame=frame,
        distances=[((a, b), metres) for a, b, metres in distance or []],
        position_only=position_only,
        seed=seed,
        **table.keywords(),
    )
    text = [*aligned(change_rows(fit)), ""] if fit.better else []
    text += [*aligned(error_rows(fit)), "", *findings(fit)]
    return fit_outcome(fit, text, calibration_page, output, report)
