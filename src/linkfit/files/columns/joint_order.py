"""The order of joints that a file states apart from its headers: in a remark, a cell or an array.

Any text that names most of the arm's joints bears on their order. A list gives it, and other words
that name them out of order get a question.
"""

import re
from collections.abc import Iterator, Sequence

from linkfit.files import units
from linkfit.files.columns.labels import first_text
from linkfit.files.table import Table
from linkfit.files.table.headers import name_key

UR_PENDANT = ("base", "shoulder", "elbow", "wrist1", "wrist2", "wrist3")
WORD = re.compile(r"[^\W\d_]+|\d+")
_ITEM = re.compile(r"\w[\w./-]*")
_NUMBER_BEFORE = re.compile(r"(?<![\d.])(\d{1,3})[^\w,;]*$")  # As in 'q1 = elbow'.
_NUMBER_AFTER = re.compile(r"^[^\w,;]*[^\W\d]*(\d{1,3})(?!\.?\d)")  # As in 'elbow: 1'.
_LONGEST_TEXT = 20_000  # Room for the names of several hundred joints.
_NUMBERED = re.compile(r"(?<![a-z])(?:joint|axis|theta|[jqa])[ _]?(\d{1,3})\b")
_BARE_NUMBERS = re.compile(
    r"(?:(?:joint|ax[ie]|column)s?(?:[ _]?(?:order|sequence|numbers))?|^\W*order)"
    r"\W+((?:\d{1,3}\b[\s,;>-]*)+)"
)
_TIP = r"(?:tip|tool|wrist|flange|tcp|end[ -]?effector|distal|last)"
_BACKWARDS = re.compile(
    rf"\b(?:order(?:ed)?|columns?|listed|numbered|joints)\b(?:\W+(?:are|is|run|go|from|the))*\W+"
    rf"{_TIP}\W+(?:to\W+(?:the )?)?(?:base|proximal|shoulder)"
    r"|\b(?:joints?|columns?|axes)\W+(?:(?:are|is|listed|in)\W+)*(?:reversed?|descending) order"
    r"|\breversed? (?:joint|column|axis) order|\b(?:joint|column|axis) order\W+(?:is )?reverse"
)
_REMEDY = "Name the columns in the header or with `columns=`, or give a log's order with `joints=`."


def name_pattern(joint: str) -> re.Pattern[str]:
    """Finds the name among other words, whatever its letter case and punctuation."""
    parts = _parts(joint)
    return re.compile(rf"(?<![^\W_]){'[^a-z0-9]*'.join(map(re.escape, parts))}(?![^\W_])", re.I)


def joint_called(text: str, names: Sequence[str]) -> str | None:
    """The joint whose name is `text`, in full or for short."""
    for spelled in (names, _short(names)):
        for name, spelling in zip(names, spelled, strict=True):
            if name_key(spelling) == name_key(text):
                return name
    return None


def stated_order(
    table: Table, names: Sequence[str], count: int, given: Sequence[str] | None = None
) -> Sequence[str] | None:
    """What `count` numbered columns stand for: the joints `names`, and perhaps others.

    An order that is `given` settles a doubt, and must agree with a list.
    """
    found = given
    for place, gaps, joints in _mentions(table, names):
        listed = _as_list(gaps, joints, count) if sorted(joints) == sorted(names) else None
        if listed is None:
            in_order = [name for name in found or names if name in joints]
            if given is None and list(dict.fromkeys(joints)) != in_order:
                raise table.error(
                    f"{place} names the joints in the order {', '.join(dict.fromkeys(joints))}, "
                    f"which may or may not be that of the columns. {_REMEDY}"
                )
        elif found is None:
            found = listed
        elif len(found) == count and _places(found, names) != _places(listed, names):
            other = "`joints=`" if given else "another list in the file"
            raise table.error(
                f"{place} lists the joints as {','.join(listed)}, and {other} as "
                f"{','.join(found)}. Correct one, or name the columns with `columns=`."
            )
    for name, texts in table.labels.items():
        if found is None and not texts and re.search("name|joint", name, re.I):
            raise table.error(f"{name} may list the joints, but is not plain text. {_REMEDY}")
    if found is None:
        _check_base_to_tip(table, names)
    return found


def _check_base_to_tip(table: Table, names: Sequence[str]) -> None:
    """Ask about a remark that orders the joints in another way, by their numbers or in words.

    Headers whose numbers run in the stated order agree with it.
    """
    headers = [re.sub(r"\D", "", column.name) for column in table.columns if table.named]
    in_header = list(dict.fromkeys(int(number) for number in headers if number.isdecimal()))
    for place, text in table.remarks.items():
        text = text[:_LONGEST_TEXT].lower()
        lists = [_NUMBERED.findall(text)]
        lists += [re.findall(r"\d+", run) for run in _BARE_NUMBERS.findall(text)]
        orders = [list(map(int, numbers)) for numbers in lists]
        orders = [order for order in orders if sorted(order) in numberings(len(names))]
        if _BACKWARDS.search(text):
            orders.append((sorted(in_header) or numberings(len(names))[1])[::-1])
        for order in orders:
            if order != sorted(order) and order != in_header:
                raise table.error(
                    f"{place} gives the joints the order {', '.join(map(str, order))}, which may "
                    "or may not be that of the columns. Give each column its joint's name, in the "
                    f"header or with `columns=`. From base to tip they are {', '.join(names)}."
                )


def _parts(name: str) -> list[str]:
    return WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) or [name]


def _short(names: Sequence[str]) -> Sequence[str]:
    """The names without the words that all have, such as 'joint', if more than a number is left."""
    shared = set.intersection(*(set(_parts(name)) for name in names))
    short = ["_".join(part for part in _parts(name) if part not in shared) for name in names]
    return short if all(re.search(r"[^\W\d_]", name) for name in short) else names


def _places(order: Sequence[str], names: Sequence[str]) -> list[int]:
    keys = list(map(name_key, order))
    return [keys.index(name_key(name)) for name in names]


def _mentions(table: Table, names: Sequence[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each text that names most of the joints: its place, and what `_split` makes of it."""
    remarks = {f"line {line}": text for line, text in table.skipped.items() if text.strip()}
    arrays = {name: f"[{', '.join(texts)}]" for name, texts in table.labels.items()}
    columns = {f"column {c.index + 1}": c for c in table.columns if not table.is_numeric(c)}
    cells = {place: f"[{first_text(table, column)}]" for place, column in columns.items()}
    most = max(2, len(names) // 2 + 1)
    for texts in (remarks, arrays, cells):
        whole = "\n".join(texts.values())[:_LONGEST_TEXT]
        if len(set(_split(whole, names)[1])) < most:
            continue
        split = {place: _split(text[:_LONGEST_TEXT], names) for place, text in texts.items()}
        naming = [place for place, (_, joints) in split.items() if joints]
        for place in naming:
            if place in columns and len(set(table.text(columns[place]).tolist()) - {""}) > 1:
                raise table.error(
                    "it names different joints in different rows. Give the bag itself, or export "
                    "one column a joint.",
                    column=columns[place],
                )
        lists = [(place, *split[place]) for place in naming if len(set(split[place][1])) >= most]
        yield from lists or [(f"the text from {naming[0]} on", *_split(whole, names))]


def _split(text: str, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The n + 1 stretches of `text` around the n joints that it names, and those joints."""
    best: tuple[list[str], list[str]] = [text], []
    for spelled in (names, _short(names), UR_PENDANT) if text else ():
        if len(spelled) != len(names):
            continue
        joints = {name_key(spelling): name for spelling, name in zip(spelled, names, strict=True)}
        patterns = sorted((name_pattern(name).pattern for name in spelled), key=len, reverse=True)
        pieces = re.split(f"({'|'.join(patterns)})", text, flags=re.I)
        named = [joints.get(name_key(piece), piece) for piece in pieces[1::2]]
        if len(set(named)) > len(set(best[1])):
            # A prefix or an ending, as in ur/elbow_joint, belongs to the name.
            gaps = [re.sub(r"^[_/][\w/]*|(?<![\w/])[\w/]*[_/]$", "", gap) for gap in pieces[::2]]
            best = gaps, named
    return best


def _as_list(gaps: list[str], joints: list[str], count: int) -> list[str] | None:
    """The `count` items of the list that `joints` stand in, or None if they stand in prose."""
    for pattern, beside in ((_NUMBER_BEFORE, gaps[:-1]), (_NUMBER_AFTER, gaps[1:])):
        numbers = [int(match[1]) for gap in beside if (match := pattern.search(gap))]
        if len(numbers) == len(joints) and sorted(numbers) in numberings(count):
            return [joint for _, joint in sorted(zip(numbers, joints, strict=True))]
    opening = re.split(r"[:=\[({]", gaps[0])
    items = []
    if count > len(joints):  # A gripper's joints, say, may stand at either end.
        if len(opening) == 1:
            return None
        items = _items(opening[-1])
    for joint, gap in zip(joints[:-1], gaps[1:-1], strict=True):
        items += [joint, *_items(gap)]
    items.append(joints[-1])
    if count > len(joints):
        items += _items(re.split(r"[\])}]", gaps[-1])[0])
    return items if len(items) == count else None


def _items(text: str) -> list[str]:
    return [word for word in _ITEM.findall(text) if word != "and" and not units.is_unit(word)]


def numberings(count: int) -> tuple[list[int], list[int]]:
    """The numbers of `count` columns, from 0 and from 1."""
    return [*range(count)], [*range(1, count + 1)]
