"""What every command checks of its outputs before work starts."""

import os
from collections.abc import Sequence
from pathlib import Path

from linkfit.api.loading import check_model_name
from linkfit.errors import LinkfitError
from linkfit.files.joint_trajectory import is_joint_trajectory
from linkfit.storage import check_output
from linkfit.storage.kinds import Kind
from linkfit.storage.writing import is_stream


def check_outputs(
    inputs: Sequence[str | Path],
    *,
    table: Path | None = None,
    trajectory: Path | None = None,
    model: Path | None = None,
    report: Path | None = None,
) -> None:
    """Refuse outputs that cannot be written, or would lose a file or one another.

    The others reach their places together, when the command has ended well.
    """
    outputs: dict[Kind, Path | None] = {"table": table, "model": model, "report": report}
    if trajectory is not None:
        outputs["ROS trajectory" if is_joint_trajectory(trajectory) else "table"] = trajectory
    taken = set()
    for kind, path in outputs.items():
        if path is None:
            continue
        if os.path.realpath(path) in taken:
            raise LinkfitError("this is named for two outputs. Give each its own file.", file=path)
        if kind == "model":
            check_model_name(path)
        check_output(path, inputs, kind)
        if not is_stream(path):
            taken.add(os.path.realpath(path))
