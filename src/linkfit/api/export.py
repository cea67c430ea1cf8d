"""A robot in another program's format: what `export` does."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from linkfit.api.loading import load_robot
from linkfit.errors import LinkfitError, unknown_name
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike, check_output, write_atomically

#: Gives the file's bytes, what was rewritten in it, and what it leaves out.
Writer = Callable[[Robot], tuple[bytes, list[str], list[str]]]

#: Each format's `Writer` as an import path, so that only the one in use is loaded.
FORMATS = {"urdf": "linkfit.api.export_urdf:urdf_export"}


@dataclass(frozen=True)
class Export:
    """In words: the fitted values that were `written`, and all that the format cannot carry."""

    written: tuple[str, ...]
    uncarried: tuple[str, ...]


def export(robot: Robot | PathLike, output: PathLike, to: str = "urdf") -> Export:
    """Write a robot, or the one in that file, to `output` in the format `to`."""
    if to.lower() not in FORMATS:
        raise unknown_name("format", to, FORMATS)
    check_output(output, [robot] if isinstance(robot, str | os.PathLike) else [])
    if (ending := Path(output).suffix.lower()) in (".linkfit", ".xacro"):
        raise LinkfitError(f"{output}: an export is no {ending} file. Give it another ending.")
    module, _, name = FORMATS[to.lower()].partition(":")
    writer: Writer = getattr(import_module(module), name)
    data, written, uncarried = writer(robot if isinstance(robot, Robot) else load_robot(robot))
    write_atomically(output, data)
    return Export(tuple(written), tuple(uncarried))
