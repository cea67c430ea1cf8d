"""The frames that a table of poses names: in columns of text, in remarks, or beside its arrays."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from linkfit.files import units
from linkfit.files.columns.labels import first_text
from linkfit.files.table import Table
from linkfit.files.table.cells import is_missing
from linkfit.files.table.headers import name_key
from linkfit.robot.chain import link_frames
from linkfit.robot.robot import Robot

#: Ends the header of a column that came with a command's input, and is not about its output.
OF_INPUT = "/input"

# Headers and keys, as `name_key` gives them. Whatever stands under these two is a frame.
_TOOL = re.compile(r"(?:.*child|tool|tcp|tip|eef?|(?:end)?effector)(?:frame|link)?(?:id|name)?")
_FRAME = re.compile(
    r"(?!time|key|data).*frame(?:id|name)?|.*coord(?:inate)?sys(?:tem)?|wobj|workobject|relativeto"
)
# Under these, only a link's name is one.
_PERHAPS_FRAME = re.compile(r"(?:parent|base|ref|reference|origin|root|coordinates)(?:link)?")
_USER_FRAME = re.compile(
    r"(?:uf|uframe|userframe|base|wobj)(?:num|no)?"
)  # A controller numbers it.
_NO_FRAME = ("0", "0.0", "wobj0", "none")

_NAME = r"['\"]?/?(\w[\w/-]*)"
_SETTING = re.compile(rf"(\w+(?: \w+)?)['\"]?\s*[:=]\s*{_NAME}")
_THE = r"(?:the )?(?:robot(?:'s)? )?"
_IN_FRAME = re.compile(
    rf"\b(?:in {_THE}{_NAME}['\"]? (?:frame|coordinate)|"
    rf"(?:in {_THE}frame(?: of)?|relative to|with respect to|w\.?r\.?t\.?) {_THE}{_NAME})",
    re.I,
)
# These may speak of a frame, or else of where the file came from.
_PERHAPS_IN_FRAME = re.compile(
    r"(?:^\W*(?:ref(?:erence)?|feature|origin|csys|ursprung|nullpunkt|rep[èe]re|bezug\w*"
    r"|\w*koordinatensystem|\w*(?:坐标系|座標系))\s*[:=,;]\s*(?![\d\s:=,;-])"
    rf"|\borigin (?:is )?(?:at|in|on) {_THE}|\bexpressed in {_THE}|\bin (?=\w+_(?:link|frame)\b)"
    r"|\b(?:user ?frame|uframe|work ?object|wobj) (?=[1-9])"
    rf"|\b(?=(?:camera|sensor|tracker|user|work\w*|part|object|fixture|table) frame\W*$)){_NAME}",
    re.I,
)
_OF_LINK = re.compile(
    rf"(?:(?:pose|position)s? of {_THE}|-> ?|→ ?){_NAME}|(\w+) (?:pose|position)", re.I
)
# In prose, these mean the arm's own base, or no frame at all.
_OWN_BASE = ("base", "robot", "arm", "cartesian", "same", "its", "start", "first", "time")
_LONGEST_REMARK = 2000  # The patterns take more than linear time.


@dataclass(frozen=True)
class Naming:
    """At `place`, `name` is the frame that the poses are in, or else the one they are `of_tool`.

    It is not `certain` where the words may mean something else, as 'the base' may.
    """

    place: str
    name: str
    of_tool: bool = False
    certain: bool = True
    in_column: bool = False


def names_frame(header: str) -> bool:
    """Whether a column with this header may hold the name of a frame."""
    return any(keys.fullmatch(name_key(header)) for keys in (_TOOL, _FRAME, _PERHAPS_FRAME))


def namings(table: Table, robot: Robot) -> Iterator[Naming]:
    """Every link that the file names, and whatever else it calls a frame."""
    frames = link_frames(robot.mechanism, robot.setup)
    moves = {link: frame.body >= 0 for link, frame in frames.items()}
    yield from _in_columns(table, moves)
    for place, text in table.remarks.items():
        yield from _in_remark(place, text[:_LONGEST_REMARK], moves)


def _in_columns(table: Table, moves: dict[str, bool]) -> Iterator[Naming]:
    for column in table.columns:
        key = name_key(column.name)
        if not key or column.header.endswith(OF_INPUT):
            continue
        if table.is_numeric(column):
            if not _USER_FRAME.fullmatch(key) or key == "base":  # That is a UR's first joint.
                continue
        elif not names_frame(key) and first_text(table, column).lstrip("/") not in moves:
            continue
        cells = set(table.text(column).tolist())
        names = sorted({cell.lstrip("/") for cell in cells if not is_missing(cell)})
        if all(name.lower() in _NO_FRAME for name in names):
            continue
        if _numbers_rows(key, names, table.length(column), moves):
            continue
        if not (_TOOL.fullmatch(key) or _FRAME.fullmatch(key) or _USER_FRAME.fullmatch(key)):
            names = names if all(name in moves for name in names) else []
        for name in names:
            place, certain = f"column {column.header!r}", _is_frame_key(key)
            of_tool = bool(_TOOL.fullmatch(key)) or (not certain and moves[name])
            yield Naming(place, name, of_tool, certain, in_column=True)


def _is_frame_key(key: str) -> bool:
    return any(keys.fullmatch(key) for keys in (_FRAME, _PERHAPS_FRAME, _USER_FRAME))


def _numbers_rows(key: str, names: list[str], rows: int, links: Collection[str]) -> bool:
    """Whether `names` label the rows, as the frames of a film do."""
    are_numbered = all(re.search(r"\d", name) and name not in links for name in names)
    return key.endswith("frame") and len(names) == rows and are_numbered and key != "uframe"


def _in_remark(place: str, text: str, moves: dict[str, bool]) -> Iterator[Naming]:
    for words, name in _SETTING.findall(text):
        keys = [name_key(words), name_key(words.split()[-1])]
        if any(map(_TOOL.fullmatch, keys)):
            if moves.get(name):
                yield Naming(place, name, of_tool=True)
        elif name.lower() in _NO_FRAME:
            continue
        elif name.isdigit():
            if _USER_FRAME.fullmatch(keys[-1]):
                yield Naming(place, name)
        elif any(map(_FRAME.fullmatch, keys)) or (name in moves and _is_frame_key(keys[-1])):
            yield Naming(place, name)
    for name in map("".join, _IN_FRAME.findall(text)):
        if name.lower() not in _OWN_BASE:
            yield Naming(place, name, certain=name in moves)
    for name in _PERHAPS_IN_FRAME.findall(text):
        is_harmless = name.lower() in (*_OWN_BASE, *_NO_FRAME, "si") or units.is_unit(name)
        if not is_harmless:
            yield Naming(place, name, certain=False)
    for name in map("".join, _OF_LINK.findall(text)):
        if moves.get(name):
            yield Naming(place, name, of_tool=True)
    for word in re.findall(r"\w+", text):
        name = word if word in moves else word.lower()
        if name in moves and not moves[name]:
            yield Naming(place, name, certain=False)
