"""MJCF as text. MuJoCo's own writer keeps six digits and opens every mesh, so edits go here."""

import os
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from linkfit.errors import LinkfitError
from linkfit.files.xml import (
    MAX_BYTES,
    Cut,
    Element,
    decoded,
    parse_xml,
    retagged,
    spliced,
    with_children,
)

MAX_INCLUDES = 200  # Includes are read by recursion, which must stay within Python's stack.
#: The compiler's setting for the folder in which each kind of asset is sought.
_ASSET_FOLDERS = {
    "mesh": "meshdir",
    "hfield": "meshdir",
    "skin": "meshdir",
    "flexcomp": "meshdir",
    "texture": "texturedir",
    "model": "",
}


def world_elements(root: Element) -> list[Element]:
    return [part for world in root.find_all("worldbody") for part in world.descendants()]


def self_contained(text: str, path: Path) -> tuple[str, list[Path], list[Path]]:
    """The text with its includes written out and each body and joint named; the files read; and
    the meshes and other assets that they name.
    """
    files: dict[Path, int] = {}
    named: list[Path] = []
    try:
        text = _written_out(text, path, files, named, ())
    except OSError as error:
        raise LinkfitError(f"cannot read {error.filename}: {error.strerror}.", file=path) from error
    parts = world_elements(parse_xml(text, str(path)))
    taken, cuts = {part.attributes.get("name") for part in parts}, []
    for tag in ("body", "joint"):
        for number, part in enumerate((p for p in parts if p.tag == tag), 1):
            if not part.attributes.get("name"):
                cuts.append(retagged(part, {"name": fresh_name(f"{tag}{number}", taken)}))
    return spliced(text, cuts), list(files), named


def fresh_name(wanted: str, taken: set) -> str:
    """`wanted`, lengthened until it is not in `taken`, to which it is added."""
    while wanted in taken:
        wanted += "_"
    taken.add(wanted)
    return wanted


def assets(root: Element) -> Iterator[tuple[Element, dict[str, str]]]:
    """Each element that names files, and the attributes that do."""
    for element in root.descendants():
        paths = {k: v for k, v in element.attributes.items() if k.startswith("file") and v}
        if paths and element.tag in _ASSET_FOLDERS:
            yield element, paths


def moved(text: str, old: Path, new: Path | None) -> str:
    """A text from the folder `old`, such that it finds its assets from `new`, or from anywhere."""

    def from_new(path: str) -> str:
        if new is None or Path(path).is_absolute() or new.drive != old.drive:
            return (old / path).as_posix()
        return Path(os.path.relpath(old / path, new)).as_posix()

    if new == old:
        return text
    root = parse_xml(text, str(old))
    cuts = [
        retagged(element, {"file": from_new(paths["file"])})
        for element, paths in assets(root)
        if element.tag == "model"
    ]
    folders = {setting: from_new(folder) for setting, folder in _asset_folders(root).items()}
    if compilers := root.find_all("compiler"):
        cuts.append(retagged(compilers[-1], folders))
    else:
        cuts += with_children(root, [ElementTree.Element("compiler", folders)])
    return spliced(text, cuts)


def _asset_folders(root: Element) -> dict[str, str]:
    folders = {"meshdir": "", "texturedir": ""}
    for compiler in root.find_all("compiler"):
        stated = compiler.attributes
        folders = {key: stated.get(key, stated.get("assetdir", folders[key])) for key in folders}
    return folders


def _written_out(
    text: str, path: Path, files: dict[Path, int], named: list[Path], hosts: tuple[Path, ...]
) -> str:
    """The text with its includes. `files` gathers all that is read, and `named` all assets."""
    sizes = {path.resolve(): len(text)}
    whole = _with_includes(text, path, path.parent, sizes, None)
    if len({file.parent for file in sizes}) > 1:
        # Where an asset is sought depends on settings that any of the files may hold.
        folders = _asset_folders(parse_xml(whole, str(path)))
        whole = _with_includes(text, path, path.parent, {path.resolve(): len(text)}, folders)
    files |= sizes
    hosts = (*hosts, path.resolve())
    root = parse_xml(whole, str(path))
    folders = _asset_folders(root)
    for element, paths in assets(root):
        folder = path.parent / folders.get(_ASSET_FOLDERS[element.tag], "")
        named += [folder.resolve() / name for name in paths.values()]
        model = (path.parent / paths.get("file", "")).resolve()
        if element.tag != "model" or not model.is_file():
            continue
        if model in hosts:
            raise LinkfitError(f"{model.name} is attached to itself. Remove that.", file=path)
        if model not in files and model.suffix == ".xml":
            _written_out(_read(model, files), model, files, named, hosts)
        files.setdefault(model, 0)
    return whole


def _with_includes(
    text: str, path: Path, top: Path, sizes: dict[Path, int], folders: dict[str, str] | None
) -> str:
    """`top` is the main file's folder, and `sizes` gathers each file that has been read.

    As in MuJoCo, a file is sought from `top` first, and then beside the file that names it. Given
    the compiler's `folders`, an asset that is found only there gets a path from them.
    """
    root, cuts = parse_xml(text, str(path)), []
    if folders and path.parent != top:
        for element, paths in assets(root):
            usual = top / folders.get(_ASSET_FOLDERS[element.tag], "")
            changes = {
                attribute: Path(os.path.relpath(path.parent / name, usual)).as_posix()
                for attribute, name in paths.items()
                if not (usual / name).is_file() and (path.parent / name).is_file()
            }
            if changes:
                cuts.append(retagged(element, changes))
    for element in root.descendants():
        if element.tag == "include":
            found = _included(element, path, top, sizes)
            inner = _with_includes(_read(found, sizes), found, top, sizes, folders)
            whole = parse_xml(inner, str(found))
            content = inner.encode()[whole.content_start : whole.content_end].decode()
            cuts.append(Cut(element.start, element.end, content))
    return spliced(text, cuts)


def _included(element: Element, path: Path, top: Path, sizes: dict[Path, int]) -> Path:
    def error(cause: str) -> LinkfitError:
        return LinkfitError(cause, file=path, line=element.line)

    name = element.attributes.get("file", "")
    found = next((p for p in (top / name, path.parent / name) if p.is_file()), None)
    if found is None:
        raise error(f"the included file {name!r} is not in {top}. Copy it in.")
    if found.resolve() in sizes:
        raise error(f"{name} is included twice. Include it once.")
    return found


def _read(path: Path, sizes: dict[Path, int]) -> str:
    sizes[path.resolve()] = path.stat().st_size
    if sum(sizes.values()) > MAX_BYTES or len(sizes) > MAX_INCLUDES:
        raise LinkfitError(
            f"the includes exceed {MAX_INCLUDES} files or {MAX_BYTES // 10**6} MB.", file=path
        )
    return decoded(path.read_bytes(), str(path))


def may_be_part(path: Path, whole: str) -> bool:
    """Whether the file at `path` has another name than the model `whole`, or is a part of it."""
    text = decoded(path.read_bytes(), str(path))
    root, own = parse_xml(text, str(path)), parse_xml(whole, str(path))
    if root.attributes.get("model") != own.attributes.get("model"):
        return True
    part = text.encode()[root.content_start : root.content_end]
    content = whole.encode()[own.content_start : own.content_end]
    return part != content and part in content
