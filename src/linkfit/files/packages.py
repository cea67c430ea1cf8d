"""Finding a ROS package on this machine, with no ROS installed."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from linkfit.errors import LinkfitError

#: Below a folder that was named: deep enough for workspace/src/group/repository/part/package.
MAX_DEPTH, MAX_FOLDERS = 6, 20_000
#: Around a file: far enough for workspace/src/repository/package/urdf/part, and no long wait.
LEVELS_UP, DEPTH_BESIDE, FOLDERS_BESIDE = 4, 2, 2_000
#: The variables that list where packages are installed, and those that list folders to search.
_PREFIXES = ("AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH")
_SEARCHED = ("ROS_PACKAGE_PATH", "GZ_SIM_RESOURCE_PATH", "GAZEBO_MODEL_PATH")
_IGNORE_MARKS = {"CATKIN_IGNORE", "COLCON_IGNORE", "AMENT_IGNORE"}


class Packages:
    """Where the packages are that `file` refers to. `roots` are the folders that the user named."""

    def __init__(self, file: Path | None, roots: Sequence[Path] = ()) -> None:
        self.file, self.roots = file, tuple(roots)
        #: The folders of each package that has been sought, or whose place was given.
        self.known: dict[str, list[Path]] = {}

    def folders(self, name: str) -> list[Path]:
        """The folders that the likeliest place has of this package: one, unless it is in doubt."""
        if name not in self.known:
            self.known[name] = next(filter(None, self._by_place(name)), [])
        return self.known[name]

    def _by_place(self, name: str) -> Iterator[list[Path]]:
        for root in self.roots:
            yield _nearest(root, name, MAX_DEPTH, MAX_FOLDERS)
        parents = list(self.file.parents) if self.file else []
        yield [folder for folder in parents if declared_name(folder) == name][:1]
        yield [folder for folder in parents if _is_only_called(folder, name)][:1]
        for prefix in _listed(_PREFIXES):
            yield _nearest(prefix / "share" / name, name, 0, 1)
        for root in _listed(_SEARCHED):
            yield _nearest(root, name, MAX_DEPTH, MAX_FOLDERS)
        for folder in parents[:-1][: LEVELS_UP + 1]:
            if folder != parents[0] and folder.stat().st_mode & stat.S_ISVTX:
                break  # It is shared, as /tmp is, so what lies there is not this robot's.
            yield _nearest(folder, name, DEPTH_BESIDE, FOLDERS_BESIDE)
            if folder.name == "src" or folder == Path.home():
                break


def package_roots(packages: Sequence[str | os.PathLike] | str | os.PathLike | None) -> list[Path]:
    """The folders of the option `packages=`, which may be only one."""
    given = [packages] if isinstance(packages, str | os.PathLike) else packages or []
    roots = [Path(folder).expanduser() for folder in given]
    for root in roots:
        if not root.is_dir():
            raise LinkfitError("`packages=` takes folders, and this is not one.", file=root)
    return [root.resolve() for root in roots]


def declared_name(folder: str | Path) -> str | None:
    """The name in a folder's package.xml, if it has one."""
    try:
        return ElementTree.parse(f"{folder}/package.xml").findtext("name", "").strip()
    except (OSError, ElementTree.ParseError, ValueError, LookupError):
        return None


def _listed(variables: Sequence[str]) -> list[Path]:
    entries = [entry for name in variables for entry in os.environ.get(name, "").split(os.pathsep)]
    return [Path(entry) for entry in entries if entry]


def _is_only_called(folder: Path, name: str) -> bool:
    return folder.name == name and folder.is_dir() and declared_name(folder) is None


def _nearest(root: Path, name: str, depth: int, most: int) -> list[Path]:
    """The shallowest folders that declare the name; or else those that are so called."""
    called: list[Path] = []
    for level in _levels(root, depth, most):
        if declared := [Path(folder) for folder in level if declared_name(folder) == name]:
            return sorted({folder.resolve() for folder in declared})
        if not called:
            alike = [Path(folder) for folder in level if folder.endswith(name)]
            called = [folder for folder in alike if _is_only_called(folder, name)]
    return sorted({folder.resolve() for folder in called})


def _levels(root: Path, depth: int, most: int) -> Iterator[list[str]]:
    """`root`, and then the folders at each depth below it, until there have been the `most`."""
    level = [str(root)]
    yield level
    for below in range(depth):
        inner: list[str] = []
        for folder in level:
            if len(inner) >= most:
                break
            inner += _subfolders(folder, may_ignore=below > 0)
        level = inner[:most]
        most -= len(level)
        yield level


def _subfolders(folder: str, may_ignore: bool) -> list[str]:
    try:
        entries = list(os.scandir(folder))
        if may_ignore and any(entry.name in _IGNORE_MARKS for entry in entries):
            return []
        return sorted(entry.path for entry in entries if entry.name[0] != "." and entry.is_dir())
    except OSError:
        return []
