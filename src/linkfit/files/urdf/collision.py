"""The shapes of a URDF file's links. Meshes are looked for at once, and read when first needed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from linkfit.collision import shapes
from linkfit.collision.shapes import Shape
from linkfit.errors import LinkfitError
from linkfit.files.link_shapes import Solid, with_solids
from linkfit.files.meshes import read_mesh, scaled
from linkfit.files.packages import Packages
from linkfit.files.urdf.place import Place
from linkfit.files.urdf.reader import link_places, read_origin
from linkfit.robot.description import Mechanism

_KINDS = ("box", "cylinder", "sphere", "capsule", "mesh")


@dataclass(frozen=True, eq=False)
class _MeshFile:
    path: Path
    scale: np.ndarray
    pose: np.ndarray

    def __call__(self) -> Shape:
        return scaled(read_mesh(self.path), self.scale).moved(self.pose)


def with_urdf_shapes(mechanism: Mechanism, packages: Packages) -> Mechanism:
    """The mechanism with the shapes that its text gives. A fault in one is kept, and not raised.

    A link with no <collision> is taken to be what its <visual> shows.
    """
    solids, visual, files = {}, set(), []
    for name, link in link_places(mechanism.source_urdf, "").items():
        elements = link.element.find_all("collision")
        if not elements and (elements := link.element.find_all("visual")):
            visual.add(name)
        places = [Place("", element) for element in elements]
        solids[name] = [solid for place in places for solid in _solids(place, packages)]
        files += [
            solid.source.path for solid in solids[name] if isinstance(solid.source, _MeshFile)
        ]
    mechanism = replace(mechanism, files=tuple(dict.fromkeys([*mechanism.files, *files])))
    return with_solids(mechanism, solids, visual)


def _solids(owner: Place, packages: Packages) -> Iterator[Solid]:
    tag = owner.element.tag
    elements = [inner for outer in owner.element.find_all("geometry") for inner in outer.children]
    if not elements:
        yield Solid(f"<{tag}>", f"its <{tag}> has no shape within a <geometry>. Add one.")
    for element in elements:
        place = Place("", element)
        try:
            yield _solid(place, read_origin(owner), packages)
        except LinkfitError as error:
            yield Solid(f"<{element.tag}>", str(error).removeprefix(f"line {error.line}: "))


def _solid(place: Place, pose: np.ndarray, packages: Packages) -> Solid:
    kind = place.element.tag.removeprefix("drake:")
    if kind == "mesh":
        path = _mesh_path(place.word("filename"), packages)
        scale = place.numbers("scale", (1, 1, 1))
        if not scale.all():
            raise place.error(f"the scale of {path.name} has a zero, which leaves no solid.")
        return Solid(str(path), _MeshFile(path, scale, pose))
    if kind == "box":
        shape = shapes.box(_lengths(place, "size", 3))
    elif kind == "sphere":
        shape = shapes.sphere(*_lengths(place, "radius"))
    elif kind == "cylinder":
        shape = shapes.cylinder(*_lengths(place, "radius"), *_lengths(place, "length"))
    elif kind == "capsule":
        shape = shapes.capsule(*_lengths(place, "radius"), *_lengths(place, "length"))
    else:
        raise place.unknown("shape", kind, _KINDS)
    return Solid(f"<{kind}>", shape.moved(pose))


def _lengths(place: Place, attribute: str, count: int = 1) -> list[float]:
    place.word(attribute)
    lengths = place.numbers(attribute, (0,) * count)
    if (lengths < 0).any():
        raise place.error(f"the {attribute} of its <{place.element.tag}> is negative. Correct it.")
    return lengths.tolist()


def _mesh_path(address: str, packages: Packages) -> Path:
    scheme, _, rest = address.replace("\\", "/").rpartition("://")
    if scheme not in ("", "file", "package", "model"):
        raise LinkfitError(
            f"its mesh {address} is not on this machine, and nothing is fetched. "
            "Save it beside the robot's file, and name it there."
        )
    remedy = "Give the folder that holds it with `packages=`."
    # Without its package, or a path from another machine, a mesh may still be where the user said.
    places = [folder / rest for folder in packages.roots]
    if scheme in ("package", "model"):
        name, _, inner = rest.lstrip("/").partition("/")
        folders = packages.folders(name)
        copies = [folder / inner for folder in folders if os.path.isfile(folder / inner)]  # noqa: PTH113
        if len(copies) > 1:
            raise LinkfitError(
                f"the package {name!r} is in both {folders[0]} and {folders[1]}. "
                "Choose one with `packages=`."
            )
        places = [folder / inner for folder in folders] + places
        places += [folder / inner for folder in packages.roots]
        if not folders:
            remedy = f"Give the folder that holds the package {name!r} with `packages=`."
    elif packages.file:
        places.insert(0, packages.file.parent / rest)
    elif Path(rest).is_absolute():
        places.append(Path(rest))
    for path in (*places, *(Path(unquote(str(path))) for path in places)):
        if os.path.isfile(path):  # noqa: PTH113
            return path.resolve()
    raise LinkfitError(f"its mesh {address} is not found. {remedy}")
