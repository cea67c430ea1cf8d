"""The shapes of a URDF file's links. Meshes are looked for at once, and read when first needed."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from linkfit.collision import shapes
from linkfit.errors import LinkfitError
from linkfit.files.link_shapes import Solid, with_solids
from linkfit.files.meshes import read_mesh_and_unit, scaled
from linkfit.files.packages import Packages, declared_name
from linkfit.files.urdf.place import XACRO_REMEDY, Place
from linkfit.files.urdf.reader import read_origin
from linkfit.files.urdf.spelling import check_spelling, meant_name
from linkfit.files.xml import Element, parse_xml
from linkfit.robot.description import Mechanism

_KINDS = ("box", "cylinder", "sphere", "capsule", "mesh")
#: Files made for PyBullet write package://meshes/... for their own folder. Any robot has one so
#: called, so it is never searched for.
_OWN_FOLDERS = ("meshes", "mesh", "assets", "collision", "visual", ".", "..")
_IN_PACKAGE = re.compile(r".*/([^/]+)/(meshes/.*)")


class _MeshFile(NamedTuple):
    link: str
    path: Path
    scale: np.ndarray
    pose: np.ndarray


def with_urdf_shapes(mechanism: Mechanism, packages: Packages, visual: bool = False) -> Mechanism:
    """The mechanism with the shapes that its text gives. A fault in one is kept, and not raised.

    A link with no <collision> is taken to be what its <visual> shows. With `visual`, every link is.
    """
    robot, links = parse_xml(mechanism.source_urdf, mechanism.name), dict(mechanism.links)
    addresses = [part.attributes.get("filename", "") for part in robot.descendants()]
    named = set(re.findall(r"(?:package|model)://([^/\s]+)", " ".join(addresses)))
    finder = _MeshFinder(packages, only_one_package=len(named) == 1)
    solids: list[Solid | _MeshFile] = []
    for link in robot.find_all("link"):
        name = link.attributes["name"].strip()
        elements = [part for part in link.children if meant_name(part.tag, ["collision"])]
        if visual or not elements:
            elements = [part for part in link.find_all("visual") if part.children]
            links[name] = replace(links[name], shapes_are_visual=bool(elements))
        for element in elements:
            try:
                solids += _solids(name, element, finder)
            except LinkfitError as error:
                solids.append(Solid(name, str(error).removeprefix(f"line {error.line}: ")))
    meshes = [solid.path for solid in solids if isinstance(solid, _MeshFile)]
    files = tuple(dict.fromkeys([*mechanism.files, *meshes]))
    mechanism = replace(mechanism, links=links, files=files)
    return with_solids(mechanism, {solid.link for solid in solids}, partial(_read, solids))


def _read(solids: Sequence[Solid | _MeshFile]) -> Iterator[Solid]:
    for solid in solids:
        if isinstance(solid, Solid):
            yield solid
            continue
        try:
            mesh, unit = read_mesh_and_unit(solid.path)
        except LinkfitError as error:
            yield Solid(solid.link, str(error))
        else:
            yield Solid(
                solid.link, scaled(mesh, solid.scale).moved(solid.pose), str(solid.path), unit
            )


def _solids(link: str, element: Element, finder: "_MeshFinder") -> Iterator[Solid | _MeshFile]:
    owner = Place("", element)
    if element.tag not in ("collision", "visual"):
        raise owner.error(f"<link> has no tag <{element.tag}>. Did you mean <collision>?")
    for part in element.descendants():
        if part.tag.startswith("xacro:"):
            raise owner.error(f"<{part.tag}> is unexpanded xacro. {XACRO_REMEDY}")
    check_spelling(owner)
    places = [
        Place("", inner) for outer in element.find_all("geometry") for inner in outer.children
    ]
    if not places:
        raise owner.error(f"its <{element.tag}> has no shape within a <geometry>. Add one.")
    pose = read_origin(owner)
    for place in places:
        if place.element.tag != "mesh":
            yield Solid(link, _primitive(place).moved(pose), f"its <{place.element.tag}>")
            continue
        path, scale = finder.path(place.word("filename")), place.numbers("scale", (1, 1, 1))
        if not scale.all():
            raise place.error(f"the scale of {path.name} has a zero. Correct it.")
        yield _MeshFile(link, path, scale, pose)


def _primitive(place: Place) -> shapes.Shape:
    kind = place.element.tag.removeprefix("drake:")
    if kind == "box":
        return shapes.box(_lengths(place, "size", 3))
    if kind == "sphere":
        return shapes.sphere(*_lengths(place, "radius"))
    if kind == "cylinder":
        return shapes.cylinder(*_lengths(place, "radius"), *_lengths(place, "length"))
    if kind == "capsule":
        return shapes.capsule(*_lengths(place, "radius"), *_lengths(place, "length"))
    raise place.unknown("shape", kind, _KINDS)


def _lengths(place: Place, attribute: str, count: int = 1) -> list[float]:
    place.word(attribute)  # It has no default.
    lengths = place.numbers(attribute, (0,) * count)
    if (lengths < 0).any():
        raise place.error(f"the {attribute} of its <{place.element.tag}> is negative. Correct it.")
    return lengths.tolist()


class _MeshFinder:
    """Turns a mesh's address into a file on this machine."""

    def __init__(self, packages: Packages, only_one_package: bool) -> None:
        self.packages, self.only_one_package = packages, only_one_package
        #: The file's folder and the one above, which is usually its package.
        self.around = list(packages.file.parents)[:2] if packages.file else []

    def path(self, address: str) -> Path:
        scheme, _, rest = address.replace("\\", "/").rpartition("://")
        if scheme not in ("", "file", "package", "model"):
            raise LinkfitError(
                f"its mesh {address} is not on this machine, and nothing is fetched. "
                "Save it beside the robot's file, and name it there."
            )
        roots, package = self.packages.roots, None
        if scheme in ("package", "model"):
            name, _, inner = rest.lstrip("/").partition("/")
            if name in _OWN_FOLDERS or not inner:
                places = [folder / name / inner for folder in (*roots, *self.around)]
            else:
                package, places = name, self._in_package(name, inner)
        elif Path(rest).is_absolute():
            places = [Path(rest)]
            # xacro's $(find) leaves such paths, which lead nowhere on another machine.
            if roots and not _is_file(places[0]) and (parts := _IN_PACKAGE.fullmatch(rest)):
                package, places = parts[1], self._in_package(parts[1], parts[2])
        else:
            places = [folder / rest for folder in (*self.around[:1], *roots)]
        for path in (*places, *(Path(unquote(str(path))) for path in places)):
            if _is_file(path):
                return path.resolve()
        if package and (folders := self.packages.folders(package)):
            raise LinkfitError(
                f"its mesh {address} is not in {folders[0]}. Restore it, or give another copy of "
                "that package with `packages=`."
            )
        wanted = f"the package {package!r}" if package else "it"
        raise LinkfitError(
            f"its mesh {address} is not found. "
            f"Give the folder that holds {wanted} with `packages=`."
        )

    def _in_package(self, name: str, inner: str) -> list[Path]:
        folders = self.packages.folders(name)
        holding = [folder for folder in folders if _is_file(folder / inner)]
        if len(holding) > 1:
            raise LinkfitError(
                f"the package {name!r} is in both {holding[0]} and {holding[1]}. "
                "Choose one with `packages=`."
            )
        if not folders and self.only_one_package:
            # A copy of the package under another name. With two, it could be taken for the other.
            candidates = (*self.packages.roots, *self.around)
            folders = [folder for folder in candidates if declared_name(folder) is None]
        return [folder / inner for folder in folders]


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises for a name that is too long.)
