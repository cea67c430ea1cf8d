"""Any source of a robot to a Mechanism: a built-in name, URDF, xacro, MJCF or a DH table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from linkfit.errors import LinkfitError, some
from linkfit.files.builtin import BUILTIN_NAMES, builtin_mechanism
from linkfit.files.dh import read_dh
from linkfit.files.packages import Packages
from linkfit.files.table.workbook import without_sheet
from linkfit.files.urdf.collision import with_urdf_shapes
from linkfit.files.urdf.reader import read_urdf
from linkfit.files.urdf.xacro import is_xacro, read_xacro
from linkfit.files.xml import decoded, is_xml, parse_xml, read_bytes
from linkfit.robot.description import Mechanism
from linkfit.storage import PathLike
from linkfit.storage.checks import fingerprints

_SHAPES = (".stl", ".obj", ".ply", ".glb", ".step", ".stp", ".iges", ".igs")


def read_mechanism(
    source: PathLike, arguments: Mapping[str, str] | None = None, packages: Sequence[Path] = ()
) -> Mechanism:
    """Read a robot. `arguments` are a xacro file's `key:=value` pairs, a DH table's
    `convention` or an MJCF file's `forces`. ROS packages are sought in `packages` first.

    A built-in name means that arm wherever the program runs: write `./panda` for a file so named.
    """
    name, arguments = os.fspath(source), dict(arguments or {})
    if isinstance(source, str) and name.lower() in BUILTIN_NAMES:
        _refuse_arguments(name, arguments)
        return builtin_mechanism(name.lower())
    file = without_sheet(name)
    data = read_bytes(
        file,
        "Name a URDF, xacro, DH table or .linkfit file, or a built-in arm: "
        f"{', '.join(BUILTIN_NAMES)}.",
    )
    path = Path(file).resolve()
    if is_xacro(name):
        around = Packages(path, packages)
        mechanism = read_xacro(name, arguments, around)
        included = fingerprints(mechanism.files[1:])
        return with_urdf_shapes(replace(mechanism, included=included), around)
    if Path(name).suffix.lower() == ".urdf" or is_xml(data):
        text = decoded(data, name)
        if "<mujoco" in text and parse_xml(text, name).tag == "mujoco":
            from linkfit.files.mjcf.reader import read_mjcf  # It needs the extra.

            mechanism = read_mjcf(text, name, arguments.pop("forces", None))
        else:
            mechanism = replace(read_urdf(text, name), files=(path,))
            mechanism = with_urdf_shapes(mechanism, Packages(path, packages))
    elif Path(file).suffix.lower() in _SHAPES:
        raise LinkfitError("this is neither URDF nor a DH table, but a shape alone.", file=name)
    else:
        mechanism = replace(read_dh(name, arguments.pop("convention", None)), files=(path,))
    _refuse_arguments(name, arguments)
    return mechanism


def _refuse_arguments(name: str, arguments: Mapping[str, str]) -> None:
    if arguments:
        raise LinkfitError(
            f"it is not a xacro file, so `arguments=` has no effect. Leave out {some(arguments)}.",
            file=name,
        )
