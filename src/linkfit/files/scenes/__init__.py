"""A scene from YAML, JSON or a dict. docs/scenes.md lists the keys."""

import reprlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from linkfit.collision.scene import Obstacle, Scene
from linkfit.errors import LinkfitError, no_such, say_read, some, warn
from linkfit.files import units
from linkfit.files.scenes.entry import Entry
from linkfit.files.scenes.obstacles import file_of, read_obstacle
from linkfit.files.settings import line_of
from linkfit.robot.plausible import SI_UNIT, Dimension
from linkfit.storage import PathLike

# Of a whole scene.
MAX_OBSTACLES = 10_000
MAX_TRIANGLES = 2_000_000
MAX_POINTS = 5_000_000

_KEYS = ("obstacles", "allow", "frame", "length_unit", "angle_unit")
#: A title, and what a planning problem holds beside its obstacles.
_OTHER_KEYS = ("name", "description", "scene", "robot", "joints", "index", "start", "goal")


def parse_scene(content: Any, file: PathLike | None = None) -> Scene:
    """The scene in `content`, which came from `file` if there is one."""
    fields = _fields(content, file)
    entries = _entries(fields, file)
    allow = _allowed(fields, file)
    obstacles = _obstacles(_told_apart(entries, allow))
    frame = fields.get("frame")
    if not isinstance(frame, str | None):
        raise _error(f"frame is the name of a link, not {reprlib.repr(frame)}.", file)
    files = [path for entry in entries if (path := file_of(entry))]
    if file:
        files.insert(0, Path(file))
    scene = Scene(obstacles, allow, frame, tuple(path.absolute() for path in files))
    if file:
        say_read(file, _facts(scene, fields))
    return scene


def _error(message: str, file: PathLike | None, line: int | None = None) -> LinkfitError:
    return LinkfitError(message if file else message[0].upper() + message[1:], file=file, line=line)


def _fields(content: Any, file: PathLike | None) -> Mapping[str, Any]:
    if isinstance(content, list | tuple):
        return {"obstacles": content}
    if not isinstance(content, Mapping):
        raise _error("a scene has a list of obstacles, under the key obstacles.", file)
    if isinstance(problems := content.get("problems"), list):
        raise _error(
            f"this holds {len(problems):,} problems, and a scene is the obstacles of one. Save "
            "those apart, or pass one of the problems to load_scene as a dict.",
            file,
        )
    for key in content:
        if key not in _KEYS and key not in _OTHER_KEYS:
            raise _error(f"a scene has {no_such('key', str(key), _KEYS)}", file)
    if not isinstance(content.get("obstacles"), list | tuple):
        raise _error("a scene has a list of obstacles, each after a dash, or [] for none.", file)
    return content


def _entries(fields: Mapping[str, Any], file: PathLike | None) -> list[Entry]:
    if len(fields["obstacles"]) > MAX_OBSTACLES:
        raise _error(
            f"a scene has at most {MAX_OBSTACLES:,} obstacles. Give a cloud or a mesh.", file
        )
    sizes: dict[Dimension, float] = {}
    for dimension in SI_UNIT:
        if (unit := fields.get(f"{dimension}_unit")) is not None:
            known = units.SIZES[dimension]
            if not isinstance(unit, str) or units.symbol(unit) not in known:
                raise _error(f"the scene's {dimension}_unit must be one of {some(known)}.", file)
            sizes[dimension] = known[units.symbol(unit)]
    entries = []
    for number, item in enumerate(fields["obstacles"], 1):
        if not isinstance(item, Mapping):
            shown = reprlib.repr(item)
            raise _error(f"obstacle {number} is {shown}, and needs keys such as shape.", file)
        name = item.get("name", f"obstacle {number}")
        if not _is_name(name):
            message = f"the name of obstacle {number} is {reprlib.repr(name)}. Give it some text."
            raise _error(message, file, line_of(item))
        entries.append(Entry(str(name), item, file, sizes))
    return entries


def _is_name(name: Any) -> bool:
    return type(name) is int or (isinstance(name, str) and bool(name.strip()))


def _allowed(fields: Mapping[str, Any], file: PathLike | None) -> frozenset[frozenset[str]]:
    pairs = fields.get("allow") or []
    for pair in pairs if isinstance(pairs, list | tuple | set | frozenset) else [None]:
        names = pair if isinstance(pair, list | tuple | frozenset) else ()
        if not (all(map(_is_name, names)) and len(names) == len(set(map(str, names))) == 2):
            raise _error(
                "the scene's allow takes pairs of names, as in [[part, table], [part, finger]], "
                f"not {reprlib.repr(pair or pairs)}.",
                file,
            )
    return frozenset(frozenset(map(str, pair)) for pair in pairs)


def _told_apart(entries: list[Entry], allow: frozenset[frozenset[str]]) -> list[Entry]:
    """The entries, with a number after a name that an earlier one has."""
    taken, seen = {entry.name for entry in entries}, Counter[str]()
    if len(taken) == len(entries):
        return entries
    named = []
    for entry in entries:
        name = entry.name
        seen[name] += 1
        if seen[name] > 1 and any(name in pair for pair in allow):
            raise entry.error("another has this name, so allow could mean either. Rename one.")
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        named.append(replace(entry, name=f"{name} ({seen[name]})") if seen[name] > 1 else entry)
    shared = [name for name, count in seen.items() if count > 1]
    warn(f"Several obstacles are named {some(shared)}. All count, and the later ones are numbered.")
    return named


def _obstacles(entries: list[Entry]) -> tuple[Obstacle, ...]:
    obstacles, triangles, points = [], 0, 0
    for entry in entries:
        obstacles.append(read_obstacle(entry))
        shape = obstacles[-1].shape
        triangles += len(shape.faces)
        if shape.kind == "points":
            points += len(shape.vertices)
        if triangles > MAX_TRIANGLES:
            raise entry.error(
                f"the scene has over {MAX_TRIANGLES:,} triangles. Simplify its meshes."
            )
        if points > MAX_POINTS:
            raise entry.error(f"the scene has over {MAX_POINTS:,} points. Thin out its clouds.")
    return tuple(obstacles)


def _facts(scene: Scene, fields: Mapping[str, Any]) -> list[str]:
    count = len(scene.obstacles)
    facts = [f"{count:,} obstacle{'' if count == 1 else 's'}"]
    if held := [obstacle.name for obstacle in scene.obstacles if obstacle.attached]:
        facts.append(f"with {some(held)} on the tool")
    facts.append(f"lengths in {fields.get('length_unit') or 'm'}")
    facts.append(f"in the frame of {scene.frame or 'the base'}")
    if unused := [key for key in ("start", "goal") if key in fields]:
        facts.append(f"and not its {' and '.join(unused)}")
    return facts
