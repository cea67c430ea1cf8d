"""Denavit-Hartenberg tables to Mechanisms.

A standard row is Rz(theta) Tz(d) Tx(a) Rx(alpha), and a modified one Rx(alpha) Tx(a) Rz(theta)
Tz(d). The joint's value adds to theta, or to d if it slides. The chain runs from `base` to `tool`.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, isfinite, pi
from pathlib import Path

import numpy as np

from linkfit.errors import LinkfitError, unknown_name
from linkfit.files.dh import headings
from linkfit.files.dh.cells import UNIT, Cell, read_cell, unit_of
from linkfit.files.dh.headings import GEOMETRY, Heading, Units
from linkfit.files.table import Table
from linkfit.files.table.cells import is_missing
from linkfit.files.table.encoding import file_utf8
from linkfit.files.table.layout import layout_by_header
from linkfit.files.table.stated import with_stated_units
from linkfit.files.table.workbook import is_workbook, sheet_text, without_sheet
from linkfit.files.units import size
from linkfit.files.urdf.place import UNLIMITED
from linkfit.files.urdf.reader import parse_urdf
from linkfit.files.urdf.writer import urdf_text
from linkfit.robot import plausible
from linkfit.robot.description import Joint, JointKind, Link, Mechanism
from linkfit.robot.frames import Z, pose_from_xyz_rpy
from linkfit.robot.plausible import Dimension

# Far more than any arm has. They bound the time that a wrong file takes.
MAX_ROWS, MAX_WIDTH, MAX_CHARACTERS = 200, 2000, 100_000

_KINDS: dict[str, JointKind] = {
    **dict.fromkeys(("revolute", "r", "rev", "rotary", "rotational"), "revolute"),
    **dict.fromkeys(("prismatic", "p", "linear", "sliding"), "prismatic"),
    **dict.fromkeys(("continuous", "c"), "continuous"),
    **dict.fromkeys(("fixed", "f"), "fixed"),
}
# A remark after a row, one that a spreadsheet has quoted, and a rule between rows.
_REMARK = re.compile(r"""(?<=\S)(\s*)\s#\s(?!\s*[|,;]).*|^\s*"\s*[#%].*|^[\s,;|:=+"'-]+$""")
_NUMBERED = re.compile(r"(\D*)(\d{1,4})(?:\.0*)?")
_COUPLED = (
    "has the variable of an earlier row, but each row of a DH table is a joint of its own. Give it "
    "its own variable or, if it follows the other, describe the arm in URDF with <mimic>."
)
_UNSORTED = "stands below number {}. Put the rows in order from base to tip, and number them so."
_ROUNDED_ANGLE = 2e-3  # 1.57 and 3.14 are within this of π/2 and π.


def dh_mechanism(
    rows: Iterable[Mapping[str, float | str | None]], *, modified: bool, name: str = "arm"
) -> Mechanism:
    """An arm from DH rows such as `{"a": 0.4, "alpha": "90deg", "d": 0, "theta": 0}`.

    Keys and values are those of a DH file's header and cells. Bare numbers are in SI units.
    """

    def error(message: str, row: int) -> LinkfitError:
        return LinkfitError(f"{name}, row {row + 1}: {message}")

    columns: dict[str, Heading] = {}
    records = []
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise error("name the values, as in dict(a=0.4, alpha=0, d=0.1).", index)
        header = headings.read_header(list(row), f"{name}, row {index + 1}")
        if any(columns.setdefault(heading.key, heading) != heading for heading in header):
            raise error("its keys give other units than an earlier row's.", index)
        records.append({h.key: str(value) for h, value in zip(header, row.values(), strict=True)})
    return _mechanism(_Reader(columns, records, {}, error), modified, name, name)


def read_dh(path: str, convention: str | None = None) -> Mechanism:
    """Read a DH table from a text file or a workbook."""
    if is_workbook(path):
        return parse_dh(sheet_text(path), path, convention)
    return parse_dh(file_utf8(path, 4 * MAX_CHARACTERS).decode(), path, convention)


def parse_dh(text: str, source: str, convention: str | None = None) -> Mechanism:
    """Read a DH table. Its own text, or else `convention`, says "standard" or "modified"."""
    table, header_line, remarks = _table(text, source)
    texts = [
        f"{c.header} [{c.unit}]" if c.unit and c.name == c.header else c.header
        for c in table.columns
    ]
    keyed = headings.read_header(texts, source, header_line)
    columns = {heading.key: heading for heading in keyed}
    rows = []
    for cells in zip(*map(table.text, table.columns), strict=True):
        rows.append({heading.key: cell for heading, cell in zip(keyed, cells, strict=True)})

    stated = headings.stated_conventions(remarks)
    if convention is not None:
        if not (given := headings.stated_conventions([convention])):
            raise unknown_name("convention", convention, ("standard", "modified"), source)
        stated |= given
    if not stated:
        raise table.error(
            "the table does not say which DH convention it uses, and the two give different arms. "
            "Put the line '# standard DH' or '# modified DH' at its top."
        )
    if columns["a"].previous or columns["alpha"].previous:
        stated.add(True)
    if len(stated) > 1:
        raise table.error(
            "the table is marked as both standard and modified DH (a subscript i-1 marks it as "
            "modified). Keep one."
        )
    reader = _Reader(columns, rows, _stated_units(table, keyed), table.error)
    return _mechanism(reader, stated.pop(), Path(without_sheet(source)).stem, source)


def _stated_units(table: Table, keyed: Sequence[Heading]) -> Units:
    """The units that titles and comments give. Those in the geometry's headers must agree."""
    found = {}
    kinds: dict[str, Dimension] = {"a": "length", "d": "length", "alpha": "angle", "theta": "angle"}
    for column, heading in zip(table.columns, keyed, strict=True):
        if not (dimension := kinds.get(heading.key)):
            continue
        own = heading.units.get(dimension)
        bare = replace(column, unit="")
        if unit := table.unit_of(bare, dimension, "in the header" if own else None):
            found[dimension] = size(unit, dimension, table.path)
            if own not in (None, found[dimension]):
                message = f"its unit is not {unit}, which a title or comment says. Correct one."
                raise table.error(message, column=column)
    return found


def _table(text: str, source: str) -> tuple[Table, int, list[str]]:
    """The table, the number of its header's line, and all titles and remarks."""
    from linkfit.files.table.delimited import HEAD_LINES, parse_table  # Imports Polars.
    from linkfit.files.table.rows import only_data_rows, tell_of_skipped_rows

    if len(text) > MAX_CHARACTERS:
        raise LinkfitError(f"no DH table is over {MAX_CHARACTERS:,} characters long.", file=source)
    typed = text.splitlines()
    if max(map(len, typed), default=0) > MAX_WIDTH:
        message = (
            f"it is neither URDF nor a DH table, whose lines have up to {MAX_WIDTH:,} characters."
        )
        raise LinkfitError(message, file=source)
    remarks = {k: found[0] for k, line in enumerate(typed, 1) if (found := _REMARK.search(line))}
    lines = [_REMARK.sub(r"\1", line) + "\n" for line in typed]
    layout = layout_by_header(lines[:HEAD_LINES], headings.needed_cells)
    if layout is None:
        raise LinkfitError(
            "it is neither URDF nor a DH table. A DH table has a header line that "
            "names the columns a, alpha, d and theta, and then a row for each joint.",
            file=source,
        )
    table, header_line = parse_table(lines, source, layout), layout.titles + 1
    skipped = {k: line for k, line in table.skipped.items() if k != header_line}
    table = replace(table, skipped={**skipped, **remarks})
    tell_of_skipped_rows(table, replace(layout, numeric=range(layout.needed)))
    table = with_stated_units(only_data_rows(table, layout))
    return table, header_line, [*skipped.values(), *remarks.values()]


@dataclass(frozen=True)
class _Reader:
    """Headings and cells by column key, and the units that a title gives to those that name none.

    `row_error` makes the error for a message about a row, from 0.
    """

    columns: Mapping[str, Heading]
    rows: list[dict[str, str]]
    units: Units
    row_error: Callable[[str, int], LinkfitError]

    def cell(self, index: int, key: str) -> Cell | None:
        text = self.rows[index].get(key, "")
        # A spreadsheet's error, or NaN for theta, is a lost value and not a blank.
        lost = text.startswith("#") or (key == "theta" and "nan" in text.lower())
        if is_missing(text) and not lost:
            return None
        try:
            return read_cell(text)
        except ValueError:
            raise self.error(index, key, "is not a number. Write as in 0.4, pi/2, 90deg.") from None

    def error(self, index: int, key: str, cause: str) -> LinkfitError:
        return self.row_error(f"{key} {self.rows[index].get(key, '')[:40]!r} {cause}", index)

    def value(self, index: int, key: str, dimension: Dimension | None, absent: float) -> float:
        """A cell in SI units, or `absent` if it is blank."""
        cell = self.cell(index, key)
        if cell is None and key in GEOMETRY:
            raise self.error(index, key, "gives no value. Write 0 if it is zero.")
        if cell is None:
            return absent
        if cell.symbol and key not in ("theta", "d"):
            raise self.error(index, key, "is a symbol. Give its value.")
        if key in (*GEOMETRY, "theta") and abs(cell.value) >= UNLIMITED:
            raise self.error(index, key, "is not finite.")
        if dimension is None or cell.value == 0 or not isfinite(cell.value):
            return cell.value
        scale = self.scale(index, key, dimension, cell)
        if scale == 1e-3 and self.may_group_thousands(self.rows[index][key]):
            raise self.error(index, key, "may mark decimals or thousands. Write as 1200 or 1.2.")
        if dimension == "angle" and (cause := _wrong_angle_unit(key, cell, scale)):
            raise self.error(index, key, cause)
        return cell.value * scale

    def scale(self, index: int, key: str, dimension: Dimension, cell: Cell) -> float:
        if cell.unit:
            if cell.unit[0] != dimension:
                raise self.error(index, key, f"has a unit of {cell.unit[0]}, not of {dimension}.")
            return cell.unit[1]
        stated = {**self.units, **self.columns[key].units}
        if dimension in stated:
            return stated[dimension]
        if cell.has_pi and dimension == "angle":
            return 1.0
        si, other = plausible.SI_UNIT[dimension], plausible.SUSPECTED_UNIT[dimension]
        remedy = f"Put the unit in the header, as '{key} [{other}]' or '{key} [{si}]'."
        if plausible.is_odd_dh_value(key, dimension, cell.value):
            looks = plausible.SUSPECTED_WORD[dimension]
            raise self.error(index, key, f"looks like {looks}, but has no unit. {remedy}")
        if dimension in self.not_si[key]:
            raise self.error(index, key, f"has no unit, and others are not in {si}. {remedy}")
        return 1.0

    def may_group_thousands(self, text: str) -> bool:
        marks = ",." if self.has_decimal_commas else ","
        return bool(re.search(rf"(?<![\d.,])[1-9]\d{{0,2}}[{marks}]\d{{3}}(?!\d)", text))

    @cached_property
    def has_decimal_commas(self) -> bool:
        return any(re.search(r"\d,\d", cell) for row in self.rows for cell in row.values())

    @cached_property
    def not_si(self) -> dict[str, set[Dimension]]:
        """For each column, the dimensions that its cells, or any header, give in other units."""
        headed = [unit for column in self.columns.values() for unit in column.units.items()]
        found = {}
        for key in self.columns:
            text = " ".join(row.get(key, "") for row in self.rows).lower()
            units = [*headed, *map(unit_of, UNIT.findall(text))]
            found[key] = {dimension for dimension, size in units if size != 1}
        return found


def _wrong_angle_unit(key: str, cell: Cell, scale: float) -> str:
    angle, fixed = abs(cell.value), key in ("alpha", "theta")
    quarter = fixed and min(abs(angle - pi / 2), abs(angle - pi)) < _ROUNDED_ANGLE
    if scale != 1 and (cell.has_pi or quarter):
        return "looks like radians, but its unit is degrees. Correct the unit or the value."
    if scale == 1 and fixed and plausible.is_odd_dh_value(key, "angle", angle):
        return "looks like degrees, but its unit is radians. Correct the unit or the value."
    return ""


def _mechanism(reader: _Reader, modified: bool, name: str, source: str) -> Mechanism:
    count = len(reader.rows)
    if not 0 < count <= MAX_ROWS:
        raise LinkfitError(f"it has {count} rows. A DH table has 1 to {MAX_ROWS}.", file=source)
    cells = [reader.cell(index, key) for index in range(count) for key in ("theta", "d")]
    symbolic = any(cell and cell.symbol for cell in cells)
    _check_numbers(reader)
    joints: dict[str, Joint] = {}
    parent, T_link_frame = "base", np.eye(4)
    for index in range(count):
        a, d = (reader.value(index, key, "length", 0.0) for key in ("a", "d"))
        alpha, theta = (reader.value(index, key, "angle", 0.0) for key in ("alpha", "theta"))
        along_x = pose_from_xyz_rpy((a, 0, 0), (alpha, 0, 0))
        along_z = pose_from_xyz_rpy((0, 0, d), (0, 0, theta))
        origin = (along_x if modified else T_link_frame) @ along_z
        T_link_frame = np.eye(4) if modified else along_x
        joint = replace(_joint(reader, index, symbolic), parent=parent, T_parent_child=origin)
        if joints.setdefault(joint.name, joint) is not joint:
            raise reader.row_error(
                f"an earlier row is named {joint.name!r} too. Rename one.", index
            )
        parent = joint.child
    mount = "tool_mount"
    while mount in joints:
        mount += "_"
    joints[mount] = Joint(mount, "fixed", parent, "tool", T_link_frame, np.array(Z))
    links = [Link("base"), *(Link(joint.child) for joint in joints.values())]
    return parse_urdf(urdf_text(name, links, joints.values()), source)


def _check_numbers(reader: _Reader) -> None:
    """Refuse rows whose numbers, as in q2 or joint2, go back, and a variable that is used twice."""
    last: dict[tuple[str, str], int] = {}
    for index, row in enumerate(reader.rows):
        for key in ("index", "joint", "name", "theta", "d"):
            is_variable = key in ("theta", "d")
            if is_variable and (cell := reader.cell(index, key)) and cell.number is not None:
                series, number = ("variable", cell.symbol.rstrip("*")), cell.number
            elif not is_variable and (match := _NUMBERED.fullmatch(row.get(key, ""))):
                series, number = (key, match[1]), int(match[2])
            else:
                continue
            if is_variable and number == last.get(series):
                raise reader.error(index, key, _COUPLED)
            if number < last.get(series, 0):
                raise reader.error(index, key, _UNSORTED.format(last[series]))
            last[series] = number


def _joint(reader: _Reader, index: int, symbolic: bool) -> Joint:
    """A row's joint, not yet placed."""
    name = reader.rows[index].get("name") or reader.rows[index].get("joint", "")
    if is_missing(name) or re.fullmatch(r"[\d.]+", name):
        name = f"joint{index + 1}"
    if not name.isprintable():
        raise reader.row_error(f"the name {name!r} holds control characters. Retype it.", index)
    kind, sign = _kind(reader, index, symbolic)
    dimension: Dimension = "length" if kind == "prismatic" else "angle"
    lower = reader.value(index, "lower", dimension, -inf)
    upper = reader.value(index, "upper", dimension, inf)
    velocity = reader.value(index, "velocity", dimension, inf)
    effort = reader.value(index, "effort", None, inf)
    if kind != "fixed" and not lower < upper:
        raise reader.error(index, "lower", "is not below the upper limit. Are they swapped?")
    if min(velocity, effort) < 0:
        raise reader.row_error("velocity and effort limits are positive. Drop the sign.", index)
    if kind in ("revolute", "continuous"):
        kind = "continuous" if (lower, upper) == (-inf, inf) else "revolute"
    axis, limits = sign * np.array(Z), (lower, upper, velocity, effort)
    return Joint(name, kind, "", f"link{index + 1}", np.eye(4), axis, *limits)


def _kind(reader: _Reader, index: int, symbolic: bool) -> tuple[JointKind, float]:
    """A joint's type and the sign of its axis, from the type column or the variable's place.

    In a table that writes its variables, a row without one is fixed. In any other it is revolute.
    """
    word = reader.rows[index].get("type", "").lower()
    if not is_missing(word) and word not in _KINDS:
        raise reader.error(index, "type", "is no joint type. Write revolute, prismatic or fixed.")
    kind = _KINDS.get(word)
    theta, d = (reader.cell(index, key) or Cell(0.0) for key in ("theta", "d"))
    # "d3" alone may be a length whose value was never filled in.
    slides = kind == "prismatic" or (kind is None and d.symbol != "d" and not theta.symbol)
    if d.symbol and not slides:
        raise reader.error(index, "d", "is a symbol. Give its value, or the type prismatic.")
    if theta.symbol and kind in ("prismatic", "fixed"):
        raise reader.error(index, "theta", f"varies, but the type is {kind}. Correct one.")
    if kind is None and d.symbol:
        kind = "prismatic"
    elif kind is None:
        kind = "fixed" if symbolic and not theta.symbol else "revolute"
    return kind, theta.sign or d.sign or 1.0
