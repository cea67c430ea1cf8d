"""`linkfit export`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from linkfit.api import export as api
from linkfit.api.loading import is_model_file, load
from linkfit.cli import options
from linkfit.cli.outcome import Outcome
from linkfit.errors import LinkfitError
from linkfit.robot.robot import Robot


def export(
    robot: options.Source,
    /,
    *,
    to: Annotated[str, Parameter(help=f"The format: {', '.join(api.FORMATS)}.")] = "urdf",
    output: Annotated[
        Path, Parameter(alias="-o", help="The file, or for c, onnx and casadi the folder.")
    ],
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    json: options.Json = False,
) -> Outcome:
    """Write a robot or a fitted model for other programs, and list what the format cannot carry."""
    if not output.is_dir():
        options.check_outputs([output], [robot])
    model = load(robot) if is_model_file(robot) else None
    if model is None or isinstance(model, Robot):
        model = setup.load(robot)
    elif setup != options.WHOLE_ROBOT:
        raise LinkfitError(f"{robot} is a vibration model, so it takes no robot options.")
    result = api.export(model, output, to)
    text = []
    lists = {"Written:": result.written, f"{to.upper()} cannot carry:": result.uncarried}
    for title, items in lists.items():
        text += [title, *(f"  {item}" for item in items)] if items else []
    summary = {"format": to.lower(), "output": output}
    summary_lists = {"written": result.written, "uncarried": result.uncarried}
    return Outcome([*text, f"Wrote {output}."], {**summary, **summary_lists})
