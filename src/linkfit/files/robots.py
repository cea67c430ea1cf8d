"""Any source of a robot to a Mechanism."""

import os
from collections.abc import Mapping
from pathlib import Path

from linkfit.files.builtin import BUILTIN_NAMES, builtin_mechanism
from linkfit.files.urdf import parse_urdf
from linkfit.robot.description import Mechanism
from linkfit.storage import PathLike


def read_mechanism(source: PathLike, arguments: Mapping[str, str] | None = None) -> Mechanism:
    name = os.fspath(source)
    if name in BUILTIN_NAMES:
        return builtin_mechanism(name)
    return parse_urdf(Path(name).read_bytes(), name)
