"""Give a table the units that its titles, comments, columns of units and variables state."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, takewhile
from os.path import commonprefix

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.files import units
from linkfit.files.table import Table
from linkfit.files.table.cells import is_missing
from linkfit.files.table.headers import Column, name_key
from linkfit.files.table.remarks import Statement, place_of, statements

# A column of units, and what they are for: unit, angle_units, UnitX.
_UNIT_COLUMN = re.compile(r"(.*?)(?:units?|einheit(?:en)?|uom)(?:of)?(.*)")
_SHORTEST_STEM = 3  # Letters, for freq to stand for frequency and pos for positions.
_UNREAD = "Save it as plain text: with char() in MATLAB, or with dtype=str in NumPy."
_EFFORT = r"torq|trq|effort|moment|^couples?|^taus?|tau\d*$|eff\d*$"
_NOTE_COLUMN = re.compile("|.*(?:note|comment|remark|info|description|bemerkung|kommentar).*")
_NOTE_ROWS = 300  # Of a column that is not called a note. A million labels are not searched.
_NOT_ANONYMOUS = r"time|stamp|zeit|^t$|freq|disp|pos|angle|theta|^(?:index|sample|q\d+)$"
# The columns that a unit such as kN or deg/s is for, by a unit of the same kind.
_NAMES_BY_UNIT = {
    ("m/s", "rad/s"): r"vel|speed|^(?:actual)?(?:qd|dq|v)\d*$",
    ("m/s²", "rad/s²"): r"acc|^(?:qdd|ddq|a)\d*$",
    ("N",): r"force|thrust|^load(?:cell)?\d*$|^f[xyz]?\d*$",
    ("Nm",): _EFFORT,
    ("A",): r"current",
    ("V",): r"volt",
}


def with_unit(column: Column, unit: str, path: str, line: int | str) -> Column:
    """`column` in the `unit` that `line` states. A unit that it has already must agree."""
    own = column.evident_unit()
    if not column.unit and units.factor(own, unit) is None:
        own = ""  # The s of joint_s is no unit of time if its values are said to be degrees.
    if units.symbol(own) != units.symbol(unit) and units.factor(own, unit) != 1:
        message = f"it is in {own}, but {place_of(line)} says {unit}. Correct one of them."
        raise LinkfitError(message, file=path, column=column.header)
    return replace(column, unit=column.unit or unit)


def with_stated_units(table: Table, sheet: str = "") -> Table:
    """`table` with `Table.stated`, and with the unit of each column that a statement names.

    The name of the table's `sheet` counts as a title.
    """
    by_name: dict[str, list[int]] = {}
    for column in table.columns if table.named else ():
        for name in {column.name.lower(), column.without_suffix().name.lower()}:
            by_name.setdefault(name, []).append(column.index)
    columns = [_with_unit_above(column, table.path) for column in table.columns]
    # A label's unit is that of its own columns, and not of all of their kind.
    labelled = {(h.line, h.unit) for c in columns for h in c.headings if not h.is_title}
    stated: dict[units.Quantity, list[Statement]] = {}
    doubts: dict[int, Statement] = {}
    notes = dict(_in_notes(table, by_name))
    signals = [c for c in columns if not re.search("time|zeit|^t$", name_key(c.name))]
    remarked = list(_in_remarks(table, by_name))
    for said in [
        *statements(sheet, 0, by_name),
        *(said for said in remarked if (said.line, said.unit) not in labelled),
        *(said for found in notes.values() for said in found),
        *_in_columns(table, columns),
        *_in_labels(table, columns, by_name),
    ]:
        indices = [k for name in said.names for k in by_name[name]]
        if said.quantity and not (said.names and said.certain):
            stated.setdefault(said.quantity, []).append(said)
        certain = said.certain
        if not said.names:
            indices = _columns_meant(said, columns)
        if not indices and _is_odd_signal(said):
            certain, indices = False, [c.index for c in signals]
        if certain and said.subject in ("channels", "signals") and said.quantity != "time":
            indices = [c.index for c in signals if not columns[c.index].evident_unit()]
        if not indices and certain and _may_be_of_efforts(said):
            for k in _efforts(columns):
                doubts.setdefault(k, said)
        if not indices and certain and _is_of_a_channel(said):
            indices = [c.index for c in columns if _is_anonymous(c) and table.is_numeric(c)]
            certain = len(signals) == 1 and units.motion_level(said.unit) is not None
        for k in indices:
            if certain:
                columns[k] = with_unit(columns[k], said.unit, table.path, said.line)
            elif _is_odd_signal(said) or not units.is_si(said.unit):
                doubts.setdefault(k, said)
    unread = _unread(table, {said.line for said in remarked})
    return replace(
        table,
        columns=tuple(columns),
        stated=stated,
        doubts=doubts,
        notes=tuple(notes),
        unread=unread,
    )


def _unread(table: Table, used: set[int | str]) -> tuple[int, ...]:
    """The lines of the different remarks in words, other than the `used`, labels and the header."""
    used = used | {h.line for c in table.columns for h in c.headings if not h.is_title}
    header = name_key("".join(column.header for column in table.columns))
    first = {text: line for line, text in sorted(table.skipped.items(), reverse=True)}
    worded = (line for text, line in first.items() if _is_worded(text) and name_key(text) != header)
    return tuple(sorted(set(worded) - used))


def _is_worded(text: str) -> bool:
    return bool(re.search(r"[^\W\d_]{2}", text))


def _with_unit_above(column: Column, path: str) -> Column:
    """A label may reach further than was meant, so it leaves a unit of another kind alone."""
    for heading in column.headings:
        is_stated = heading.unit and not heading.is_title
        if is_stated and units.factor(column.without_suffix().unit, heading.unit):
            column = with_unit(column, heading.unit, path, heading.line)
    return column


def _is_odd_signal(said: Statement) -> bool:
    """Whether `said` is like 'Units: 0.1 N' or 'Unit: poundals', which may be about any channel."""
    return not said.quantity and (units.is_scaled(said.unit) or not units.is_unit(said.unit))


def _columns_meant(said: Statement, columns: list[Column]) -> list[int]:
    """An effort may be logged in anything, such as amperes or percent. Others go by the unit."""
    is_other = not units.quantity_of(said.unit) and units.factor(said.unit, "N") != 1
    efforts = []
    if is_other and said.certain and re.search(_EFFORT, said.subject):
        efforts = _efforts(columns)
    return efforts or _columns_of_kind(said.unit, columns)


def _efforts(columns: list[Column]) -> list[int]:
    return [c.index for c in columns if re.search(_EFFORT, name_key(c.name))]


def _may_be_of_efforts(said: Statement) -> bool:
    """As the A of 'Units: s, rad, A' may be, in a log without a column of currents."""
    return units.symbol(said.unit) == "%" or bool(units.factor(said.unit, "A"))


def _is_of_a_channel(said: Statement) -> bool:
    """Whether `said` is about a measured signal, such as a velocity or a force."""
    if units.quantity_of(said.unit):
        return bool(re.match("displacement|deflection", said.subject))
    return any(units.factor(said.unit, kind) for kinds in _NAMES_BY_UNIT for kind in kinds)


def _is_anonymous(column: Column) -> bool:
    """Whether a header such as ch1 leaves open what the column holds. So does a single letter."""
    key = name_key(column.name)
    if column.evident_unit() or re.search(_NOT_ANONYMOUS, key):
        return False
    return len(key) == 1 or not any(re.search(names, key) for names in _NAMES_BY_UNIT.values())


def _in_notes(table: Table, names: dict[str, list[int]]) -> Iterator[tuple[str, list[Statement]]]:
    """Cells of text that state units. Without 'all', one may be about its own row alone."""
    for column, held in zip(table.columns, table.cells, strict=True):
        key = name_key(column.name)
        if isinstance(held, np.ndarray) or _UNIT_COLUMN.fullmatch(key):
            continue
        if _NOTE_COLUMN.fullmatch(key):
            worded = held.str.contains(r"[^\W\d]{2}|°") & held.is_first_distinct()
        else:
            worded = held[:_NOTE_ROWS].str.contains(r"[^\W\d][\s:=]+[(\[]?(?:[^\W\d]|°)")
        for row in worded.arg_true()[:_NOTE_ROWS]:
            cell = held[row].strip()
            of_all = bool(re.search(r"(?i)\ball\b", cell))
            found = [
                replace(said, certain=of_all, names=said.names if of_all else ())
                for said in statements(cell, int(table.lines[row]), names)
                if said.certain
            ]
            if found:
                yield cell, found


def _in_remarks(table: Table, names: dict[str, list[int]]) -> Iterator[Statement]:
    """Each different statement. One between rows may hold only for those below it."""
    remarks = {text: line for line, text in sorted(table.skipped.items(), reverse=True)}
    for k, column in enumerate(table.columns):  # A remark may stand beside the header.
        is_apart = k and not table.columns[k - 1].header and not table.is_numeric(column)
        if is_apart or re.match(r"(?i)(?:all|units?\b).*(?:[:=]| in )", column.header):
            beside = takewhile(lambda other: not table.is_numeric(other), table.columns[k + 1 :])
            text = " ".join(other.header for other in (column, *beside))
            remarks[text] = int(table.lines[0]) - 1
            break
    _refuse_remarks_in_rows(table)
    headers = name_key("".join(column.header for column in table.columns))
    found: dict[tuple[object, ...], Statement] = {}
    for text, line in reversed(remarks.items()):
        if name_key(text) != headers:  # The header itself may be a comment.
            for said in statements(text, line, names):
                key = units.symbol(said.unit), said.quantity, said.names, said.certain
                found.setdefault(key, said)
    for said in found.values():
        if said.certain and table.lines[0] < int(said.line) < table.lines[-1]:
            raise LinkfitError(
                f"{said.unit} may be the unit of all rows, or only of those below. Write all rows "
                "in one unit, and move this line above the header.",
                file=table.path,
                line=int(said.line),
            )
        yield said


def _refuse_remarks_in_rows(table: Table) -> None:
    """A spreadsheet saves a remark as a row. Only a last one without numbers is made a comment."""
    first, *others = table.cells
    for row in {0, len(table) - 1} if others and not isinstance(first, np.ndarray) else ():
        said = next(statements(first[row], 0), None) if " " in first[row] else None
        if said and said.certain and all(is_missing(str(held[row])) for held in others):
            raise table.error("this remark stands among the rows. Move it above the header.", row)


def _in_columns(table: Table, columns: list[Column]) -> Iterator[Statement]:
    """What columns of units state of the whole table. Those for one column go into `columns`."""
    keys = [name_key(column.name) for column in columns]
    places, counts = {key: k for k, key in enumerate(keys)}, Counter(keys)
    for k, key in enumerate(keys):
        match = _UNIT_COLUMN.fullmatch(key)
        if not match or table.is_numeric(columns[k]):
            continue
        subject = "".join(match.groups())
        if not (found := _only_unit(table, columns[k])):
            continue
        unit, line = found
        # In 'x,unit,force,unit' each follows its column.
        owner = k - 1 if counts[key] > 1 and k else places.get(subject or "_")
        if owner is None and k and not subject and _is_signal_unit(unit, columns):
            owner = k - 1
        if owner is not None:
            columns[owner] = with_unit(columns[owner], unit, table.path, line)
        else:
            yield from statements(f"{subject} units: {unit}", line)


def _in_labels(
    table: Table, columns: list[Column], names: dict[str, list[int]]
) -> Iterator[Statement]:
    """Like `_in_columns`, for texts beside arrays: force_unit, force.unit, units.force, units."""
    for label, texts in table.labels.items():
        fields = label.split(".")
        matches = [_UNIT_COLUMN.fullmatch(name_key(field)) for field in fields]
        at = next((k for k, match in enumerate(matches) if match), None)
        if at is None or not (match := matches[at]):
            if _NOTE_COLUMN.fullmatch(name_key(fields[-1])):
                yield from statements("; ".join(texts[:_NOTE_ROWS]), label, names)
            continue
        if not texts:
            raise table.error(f"{label} cannot be read. {_UNREAD}")
        subject = name_key("".join([*match.groups(), *fields[at + 1 :]]))
        scope = "".join(f"{field}." for field in fields[:at])
        if table.labels.get(f"{scope}TimeUnit", ("seconds",)) == ("seconds",):
            texts = tuple(text.replace("/TimeUnit", "/s") for text in texts)  # Of MATLAB's frd.
        if owners := _owners([c for c in columns if c.name.startswith(scope)], subject, texts):
            for column, unit in zip(owners, cycle(texts)):
                if not is_missing(unit):
                    columns[column.index] = with_unit(column, unit, table.path, label)
        else:
            yield from statements(f"{subject} units: {', '.join(texts)}", label)


def _owners(among: list[Column], subject: str, texts: Sequence[str]) -> list[Column]:
    """The columns that the units `texts` of a `subject` are for: one for all, or one for each."""
    stems = {c: name_key(re.sub(r".*\.|\[\d+\]|\{\d+\}", "", c.name)) for c in among}
    clocks = [c for c in among if re.search("time|^t$", stems[c])]
    if subject:
        found = [c for c in among if stems[c] == subject] or [
            c
            for c in among
            if len(commonprefix([stems[c], subject])) >= _SHORTEST_STEM
            and (stems[c].startswith(subject) or subject.startswith(stems[c]))
        ]
    elif not any(map(units.is_understood, texts)):  # A label, such as 'Unit B'.
        return []
    elif any(units.quantity_of(text) == "time" for text in texts):
        found = among if len(texts) > 1 else []
    else:
        found = [c for c in among if c not in clocks]
    if len(texts) == 1:
        return found if len({stems[c] for c in found}) == 1 else []
    if len(texts) != len(found):
        return []
    # A list need not be in the order in which the arrays were saved.
    for column, unit in zip(found, texts, strict=True):
        meant = [c.index for c in clocks] if units.quantity_of(unit) == "time" else None
        meant = meant or _columns_of_kind(unit, found)
        if meant and column.index not in meant:
            return []
    return found


def _is_signal_unit(unit: str, columns: list[Column]) -> bool:
    """Whether `unit` is one such as kN or g, and no column's name says that it is meant."""
    return bool(re.fullmatch(r"\w+(?:/s\S*)?", unit)) and not (
        units.quantity_of(unit)
        or unit.lower() in ("si", *units.UNCONVERTIBLE)
        or _columns_of_kind(unit, columns)
    )


def _only_unit(table: Table, column: Column) -> tuple[str, int] | None:
    """The unit in a column of units, and its first line. None if it holds labels, as 'Unit B'."""
    cells, rows = np.unique(table.text(column), return_index=True)
    filled = sorted((row, c) for row, c in zip(rows, cells, strict=True) if not is_missing(c))
    if not any(said.certain for _, cell in filled for said in statements(f"units: {cell}", 0)):
        return None
    first_row, first = filled[0]
    for row, cell in filled:
        if units.symbol(cell) != units.symbol(first):
            message = f"the unit changes from {first} to {cell}. Write all rows in one unit."
            raise table.error(message, row, column)
    return first, int(table.lines[first_row])


def _columns_of_kind(unit: str, columns: list[Column]) -> list[int]:
    """The indices of the columns whose names say that they hold what `unit` measures."""
    for kinds, pattern in _NAMES_BY_UNIT.items():
        if any(units.factor(unit, kind) for kind in kinds):
            named = [c for c in columns if re.search(pattern, name_key(c.name))]
            return [c.index for c in named if units.factor(c.evident_unit(), unit)]
    return []
