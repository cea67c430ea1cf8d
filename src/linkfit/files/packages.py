"""Finding a ROS package on this machine, with no ROS installed."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

from linkfit.errors import LinkfitError

#: Deep enough for workspace/src/group/repository/part/package, below a folder that was named.
MAX_DEPTH = 6
#: Far enough for workspace/src/repository/package/urdf/part, and no search of a whole disk.
LEVELS_UP, DEPTH_BESIDE = 4, 2
MAX_FOLDERS = 5_000
#: Variables that list where packages are installed, and those that list folders to search.
_PREFIXES = ("AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH")
_SEARCHED = (
    *("ROS_PACKAGE_PATH", "GZ_SIM_RESOURCE_PATH"),
    *("IGN_GAZEBO_RESOURCE_PATH", "GAZEBO_MODEL_PATH"),
)
_IGNORE_MARKS = {"CATKIN_IGNORE", "COLCON_IGNORE", "AMENT_IGNORE"}


class Packages:
    """Where the packages are that `file` refers to. `roots` are the folders that the user named."""

    def __init__(self, file: Path | None, roots: Sequence[Path] = ()) -> None:
        self.file, self.roots = file, tuple(roots)
        self._found: dict[str, list[Path]] = {}

    def folders(self, name: str) -> list[Path]:
        """The folders that the likeliest place has of this package: one, unless it is in doubt."""
        if name not in self._found:
            self._found[name] = next(filter(None, self._by_place(name)), [])
        return self._found[name]

    def _by_place(self, name: str) -> Iterator[list[Path]]:
        for root in self.roots:
            yield _nearest(root, name, MAX_DEPTH)
        if self.file:
            yield _among(list(self.file.parents), name)[:1]
        for prefix in _listed(_PREFIXES):
            if os.path.isdir(prefix / "share" / name):  # noqa: PTH112
                yield [prefix / "share" / name]
        for root in _listed(_SEARCHED):
            yield _nearest(root, name, MAX_DEPTH)
        for folder in self.ancestors:
            yield _nearest(folder, name, DEPTH_BESIDE)

    @cached_property
    def ancestors(self) -> list[Path]:
        """The folders around the file, nearest first, as far as its workspace."""
        around = []
        for folder in self.file.parents[: LEVELS_UP + 1] if self.file else ():
            if folder == folder.parent:
                break
            around.append(folder)
            if folder.name == "src" or folder == Path.home():
                break
        return around


def package_roots(
    packages: Sequence[str | os.PathLike[str]] | str | os.PathLike[str],
) -> list[Path]:
    """The folders of the option `packages=`, which may be only one."""
    given = [packages] if isinstance(packages, str | os.PathLike) else packages
    roots = [Path(folder).expanduser() for folder in given]
    for root in roots:
        if not root.is_dir():
            raise LinkfitError("`packages=` takes folders, and this is not one.", file=root)
    return [root.resolve() for root in roots]


def _listed(variables: Sequence[str]) -> list[Path]:
    entries = [entry for name in variables for entry in os.environ.get(name, "").split(os.pathsep)]
    return [Path(entry) for entry in entries if entry]


def _nearest(root: Path, name: str, depth: int) -> list[Path]:
    """Breadth first. A folder that declares the name beats a nearer one that is only so called."""
    waiting, called, seen = deque([(root, 0)]), [], 0
    declared: list[tuple[int, Path]] = []
    while waiting and seen < MAX_FOLDERS:
        folder, level = waiting.popleft()
        if declared and level > declared[0][0]:
            break
        seen += 1
        own = _declared_name(folder)
        if own == name:
            declared.append((level, folder))
        elif own is None and folder.name == name:
            called.append((level, folder))
        if own is None and level < depth:
            waiting.extend(
                (inner, level + 1) for inner in _subfolders(folder, may_ignore=level > 0)
            )
    found = declared or called
    return sorted({folder.resolve() for level, folder in found if level == found[0][0]})


def _subfolders(folder: Path, may_ignore: bool) -> list[Path]:
    try:
        entries = list(os.scandir(folder))
        if may_ignore and any(entry.name in _IGNORE_MARKS for entry in entries):
            return []
        return sorted(Path(e.path) for e in entries if not e.name.startswith(".") and e.is_dir())
    except OSError:
        return []


def _among(folders: list[Path], name: str) -> list[Path]:
    """Folders whose package.xml gives `name`, or else folders without one that are so called."""
    declared = {folder: _declared_name(folder) for folder in folders}
    return [folder for folder in folders if declared[folder] == name] or [
        folder for folder in folders if declared[folder] is None and folder.name == name
    ]


def _declared_name(folder: Path) -> str | None:
    try:
        return ElementTree.parse(folder / "package.xml").findtext("name", "").strip()
    except (OSError, ElementTree.ParseError, ValueError, LookupError):
        return None
