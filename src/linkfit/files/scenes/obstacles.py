"""An obstacle from its entry in a scene."""

import reprlib
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linkfit.collision import shapes
from linkfit.collision.scene import Obstacle
from linkfit.collision.shapes import Shape
from linkfit.errors import LinkfitError, no_such, say_read, warn
from linkfit.files import meshes
from linkfit.files.scenes.entry import ORIENTATIONS, XYZ, Entry
from linkfit.files.settings import as_flag
from linkfit.network.arrays import as_floats
from linkfit.robot import plausible

#: Metres. In single precision, one point so far off would blur all the others by a millimetre.
_FARTHEST_POINT = 1e3
_COMMON_KEYS = ("name", "shape", "position", *ORIENTATIONS, "attached")
#: What to write in place of the keys that other programs use.
_INSTEAD = {
    **dict.fromkeys(
        ("quaternion", "quat", "orientation", "rotation"),
        "Programs order a quaternion in two ways, so write quaternion_xyzw or quaternion_wxyz; or "
        "rpy for roll, pitch and yaw",
    ),
    **dict.fromkeys(("xyz", "pos", "centre", "center", "translation"), "Write position"),
    **dict.fromkeys(("pose", "origin"), "Write position, and rpy or quaternion_xyzw"),
    **dict.fromkeys(("dims", "dimensions", "extents"), "A box has a size, of full lengths"),
    **dict.fromkeys(("filename", "path"), "Write file"),
    "height": "A cylinder has a length, and a box a size",
    "diameter": "Write radius, with half the value",
    "frame": "Places are in the base frame, or with attached: true in the tool's",
}


def read_obstacle(entry: Entry) -> Obstacle:
    fields = entry.fields
    if "shape" not in fields:
        raise entry.error(f"it has no shape. Add shape: with one of {', '.join(_KINDS)}.")
    name = fields["shape"] if isinstance(fields["shape"], str) else reprlib.repr(fields["shape"])
    kind = _KINDS.get(name.lower())
    if kind is None:
        raise entry.error(f"there is {no_such('shape', name, _KINDS)}")
    for key in fields:
        if key in _COMMON_KEYS or key in kind.needs or key in kind.takes:
            continue
        if key in _INSTEAD:
            raise entry.error(f"there is no key {key!r}. {_INSTEAD[key]}.")
        known = [*kind.needs, *kind.takes, *_COMMON_KEYS]
        raise entry.error(f"shape: {name} takes {no_such('key', str(key), known)}")
    if missing := [key for key in kind.needs if key not in fields]:
        raise entry.error(f"shape: {name} needs its {' and '.join(missing)}. Add that.")
    attached = as_flag(fields.get("attached", False))
    if attached is None:
        raise entry.error(f"attached is true or false, not {reprlib.repr(fields['attached'])}.")
    pose = entry.pose(attached)
    shape = kind.read(entry, attached)
    if len(shape.vertices) and (far := np.abs(shape.vertices).max()) > _FARTHEST_POINT:
        raise entry.error(f"it has a point {far:.3g} m from its origin. Crop it to the cell.")
    return Obstacle(entry.name, replace(shape, pose=pose), attached)


def file_of(entry: Entry) -> Path | None:
    """The mesh or cloud that the entry names. A relative path starts at the scene's file."""
    if "file" not in entry.fields:
        return None
    name = entry.fields["file"]
    if not isinstance(name, str | PathLike) or "\0" in str(name):
        raise entry.error(f"file takes a path, not {reprlib.repr(name)}.")
    if "://" in str(name).removeprefix("file://"):
        raise entry.error(f"give {name} as a path, from the scene's folder or in full.")
    folder = Path(entry.file).parent if entry.file else Path()
    return folder / Path(str(name).removeprefix("file://")).expanduser()


def _lengths(entry: Entry, key: str, attached: bool, labels: tuple[str, ...] = ()) -> list[float]:
    lengths, bare = entry.in_si(key, "length", labels)
    shown = lengths if labels else lengths[0]
    if min(lengths) < 0 or (max(lengths) == 0 and entry.fields["shape"].lower() != "points"):
        raise entry.error(f"its {key} is {shown}. Give a length above zero.")
    if bare and plausible.is_odd_size(lengths, attached):
        raise entry.question(f"its {key} {shown}", "length")
    return lengths


def _box(entry: Entry, attached: bool) -> Shape:
    return shapes.box(_lengths(entry, "size", attached, XYZ))


def _cylinder(entry: Entry, attached: bool) -> Shape:
    return shapes.cylinder(
        *_lengths(entry, "radius", attached), *_lengths(entry, "length", attached)
    )


def _sphere(entry: Entry, attached: bool) -> Shape:
    return shapes.sphere(*_lengths(entry, "radius", attached))


def _mesh(entry: Entry, attached: bool) -> Shape:
    given = [key for key in ("file", "vertices", "faces") if key in entry.fields]
    if given not in (["file"], ["vertices", "faces"]):
        raise entry.error("a mesh has either a file, or vertices and faces.")
    if path := file_of(entry):
        mesh = meshes.read_mesh(path)
        say_read(path, [f"{len(mesh.faces):,} triangles"])
    else:
        vertices, faces = _rows(entry, "vertices"), _rows(entry, "faces")
        if not np.isfinite(vertices).all():
            raise entry.error("its vertices must be finite numbers.")
        if not ((faces >= 0) & (faces < len(vertices)) & (faces == np.rint(faces))).all():
            raise entry.error(f"its faces must index its {len(vertices):,} vertices, from 0.")
        mesh = meshes.merged(vertices[faces.astype(int)])
    return meshes.scaled(mesh, _scale(entry, mesh.vertices, attached))


def _points(entry: Entry, attached: bool) -> Shape:
    if ("file" in entry.fields) == ("points" in entry.fields):
        raise entry.error("a cloud has either a file, or points.")
    in_metres = False
    if path := file_of(entry):
        from linkfit.files.scenes.clouds import read_cloud

        cloud, in_metres = read_cloud(path)
    else:
        cloud = _rows(entry, "points")
    if not np.isfinite(cloud).all():
        count, cloud = len(cloud), cloud[np.isfinite(cloud).all(axis=1)]
        if not len(cloud):
            raise entry.error(f"none of its {count:,} points is finite. Record the cloud again.")
        warn(
            f"{count - len(cloud):,} of the {count:,} points of {entry.name} are not finite, and "
            "were dropped. What the camera did not see is taken to be free."
        )
    if in_metres and "scale" in entry.fields:
        raise entry.error(f"{path} states its unit. Remove scale.")
    radius = _lengths(entry, "radius", attached)[0] if "radius" in entry.fields else 0.0
    return shapes.points(cloud if in_metres else cloud * _scale(entry, cloud, attached), radius)


def _rows(entry: Entry, key: str) -> np.ndarray:
    """(count, 3), from a list, an array, or a depth camera's image of points."""
    try:
        array = as_floats(key, entry.fields[key], XYZ)
    except LinkfitError as error:
        raise entry.error(str(error)) from None
    except (OverflowError, RecursionError):
        raise entry.error(f"{key} takes rows of three numbers.") from None
    if array.ndim < 2 or array.shape[-1] != 3 or not array.size:
        raise entry.error(f"{key} takes rows of three numbers, and has the shape {array.shape}.")
    return array.reshape(-1, 3)


def _scale(entry: Entry, vertices: np.ndarray, attached: bool) -> np.ndarray:
    """(3,), which takes `vertices` (count, 3) to metres: the entry's own, or the scene's unit."""
    size = entry.unit_sizes.get("length", 1.0)
    if "scale" in entry.fields:
        if size != 1 and "file" not in entry.fields:
            raise entry.error(
                "its scale may stand for the scene's length_unit, or come on top of it. Remove "
                "scale, and write the numbers in that unit."
            )
        labels = XYZ if isinstance(entry.fields["scale"], list | tuple | np.ndarray) else ()
        pairs = [entry.number("scale", value) for value in entry.values("scale", labels)]
        if any(unit or not number for number, unit in pairs):
            raise entry.error("scale takes one plain number or three, other than zero.")
        return np.ones(3) * [number for number, _ in pairs]
    if size != 1 and "file" in entry.fields:
        raise entry.error(
            "the scene's length_unit may not be that of its file. Add scale: 1 for a file in "
            f"metres, or scale: {size:g}."
        )
    is_stated = "length" in entry.unit_sizes and "file" not in entry.fields
    if not is_stated and (far := plausible.odd_extent(vertices, attached)):
        raise entry.error(
            f"it reaches {far:.4g} from its origin, which looks like millimetres. Add "
            "scale: 0.001, or scale: 1 if metres are meant."
        )
    return np.full(3, size)


class _Kind(NamedTuple):
    """A shape's reader, and its keys: those that it `needs`, and others that it `takes`."""

    read: Callable[[Entry, bool], Shape]
    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()


_KINDS = {
    "box": _Kind(_box, needs=("size",)),
    "cylinder": _Kind(_cylinder, needs=("radius", "length")),
    "sphere": _Kind(_sphere, needs=("radius",)),
    "mesh": _Kind(_mesh, takes=("file", "scale", "vertices", "faces")),
    "points": _Kind(_points, takes=("file", "scale", "points", "radius")),
}
