"""Delimited text as people save it: its rows are tidied, and Polars splits them into columns."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, zip_longest

import numpy as np
import polars as pl

from linkfit.errors import LinkfitError
from linkfit.files import units
from linkfit.files.table import Table, labview, rigol
from linkfit.files.table.arrays import MAX_BYTES
from linkfit.files.table.cells import Cells, is_amount, is_comment, is_missing
from linkfit.files.table.compound import with_cell_units, with_lists_spread
from linkfit.files.table.encoding import NOT_TEXT, file_utf8
from linkfit.files.table.headers import Column
from linkfit.files.table.layout import TableLayout, layout_by_numbers
from linkfit.files.table.remarks import statements
from linkfit.files.table.rows import check_last_number, only_data_rows, tell_of_skipped_rows
from linkfit.files.table.stated import with_stated_units, with_unit
from linkfit.files.table.tidy import BETWEEN, MAX_LINE, count_if_tidy, tidied

HEAD_LINES = 300
"""The header and the first row must lie within this many lines."""

_HEAD_SIZE = 200_000  # Characters. Each cell in them is looked at in Python.
_LONGEST_FOOTNOTES = 2000  # Bytes, at the end of a file.
_BLANK_CELLS = ' \t\n,;|"'
_MOST_PASSES = 20  # Over the rows, to get columns' text. More would make wide tables slow.
#: Text that Polars would take for the start of a zlib stream.
_LIKE_ZLIB = (b"x\x01", b"x^", b"x\xda")
_URSCRIPT_POSE = re.compile(rb"^[ \t]*p\[((?:[-+.\deE ]+,){5}[-+.\deE ]+)\][ \t,]*$", re.M)
_URSCRIPT_HEAD = 10_000  # Bytes, within which the first pose is looked for.
_URSCRIPT_NAMES = ("x [m]", "y [m]", "z [m]", "rx [rad]", "ry [rad]", "rz [rad]")


@dataclass(frozen=True, eq=False)
class _Body:
    """Tidy rows in UTF-8, with the `lines` and `skipped` of their `Table`.

    They start below `above` lines. If that is None, they have one header, which gives their width.
    """

    data: bytes
    separator: str
    above: int | None
    lines: np.ndarray
    skipped: dict[int, str]


def read_text(path: str, expect: Collection[str]) -> Table:
    """The table in a text file."""
    data = file_utf8(path, MAX_BYTES)
    if _URSCRIPT_POSE.search(data, 0, _URSCRIPT_HEAD):
        table = text_table(_URSCRIPT_POSE.sub(rb"\1", data), path, expect)
        return table if table.named else table.renamed(_URSCRIPT_NAMES)
    if scope := rigol.as_plain_table(data):
        data, start, step = scope
        return rigol.timed(text_table(data, path, expect, ","), start, step)
    separator = None
    scalars: dict[str, str] = {}
    if data.startswith(labview.FIRST_WORDS):
        data, separator, scalars = labview.as_plain_table(data, path)
    table = replace(text_table(data, path, expect, separator), scalars=scalars)
    if not data.endswith(b"\n"):
        check_last_number(table, data[data.rfind(b"\n", 0, -MAX_LINE) + 1 :].decode())
    return table


def text_table(
    data: bytes, path: str, expect: Collection[str], separator: str | None = None, sheet: str = ""
) -> Table:
    """The table in UTF-8 `data`, with the units that it states. The `separator` may be known."""
    data = _with_footnotes_commented(data)
    head = _head(data, path)
    try:
        layout = layout_by_numbers(head, expect, separator)
        body = _as_it_is(data, head, layout)
        body = body or _tidied_body(head, _checked_blocks(data, path, head), path, layout)
        table = _table(body, path, layout)
        tell_of_skipped_rows(table, layout)
    except csv.Error as error:
        raise LinkfitError(f"it is no table ({error}). Save it as CSV.", file=path) from None
    table = _without_index(only_data_rows(table, layout))
    return with_stated_units(with_lists_spread(with_cell_units(table)), sheet)


def _with_footnotes_commented(data: bytes) -> bytes:
    """A last line such as 'All angles in degrees' is a remark, as it is above the header."""
    start = len(data)
    lowest = max(len(data) - _LONGEST_FOOTNOTES, 0)
    while above := data.rfind(b"\n", lowest, max(start - 1, 0)) + 1:
        end, start = start, above
        line = data[start:end].decode().strip(_BLANK_CELLS)
        if not line or is_comment(line):
            continue
        is_prose = not any(map(is_amount, re.split(r"[,;|\s]", line)))
        if not is_prose or not any(statements(line, 0)):
            break
        data = b"%b# %b\n%b" % (data[:start], line.encode(), data[end:])
    return data


def _without_index(table: Table) -> Table:
    """pandas heads unnamed columns 0, 1, 2, ... and writes its index before them, under no name."""
    width = len(table.columns)
    if table.named or width < 2 or len(table) < 2:
        return table
    corner, *numbers = (str(cells[0]).removesuffix(".0") for cells in table.cells)
    if not is_missing(corner) or numbers != [str(k) for k in range(width - 1)]:
        return table
    if any(map(is_missing, table.text(table.columns[0])[1:HEAD_LINES])):
        return table
    return replace(
        table,
        columns=tuple(Column.from_header(k, str(k + 1)) for k in range(width - 1)),
        cells=[cells[1:] for cells in table.cells[1:]],
        lines=table.lines[1:],
        typed=lambda k: table.typed(k + 1)[1:] if table.typed else table.cells[k + 1][1:],
    )


def parse_table(head: Sequence[str], path: str, layout: TableLayout) -> Table:
    """The table in the lines `head`, each with its line end."""
    _checked("".join(head), path, 0)
    return _table(_tidied_body(head, (), path, layout), path, layout)


def _as_it_is(data: bytes, head: Sequence[str], layout: TableLayout) -> _Body | None:
    """The file itself, if its rows need no tidying. Copying them takes longer than parsing them."""
    if not layout.names or not layout.separator or data.startswith(_LIKE_ZLIB):
        return None
    rows = 0
    for block in _blocks(data, head[: layout.start]):
        count = count_if_tidy(block if block.endswith(b"\n") else block + b"\n", layout)
        if not count or len(block) - block.rfind(b"\n", 0, -1) > MAX_LINE:
            return None
        rows += count
    lines = np.arange(layout.start + 1, layout.start + 1 + rows)
    return (
        _Body(data, layout.separator, layout.start, lines, _titles(head, layout)) if rows else None
    )


def _titles(head: Sequence[str], layout: TableLayout) -> dict[int, str]:
    """The titles and comments above the rows, by their line."""
    above = enumerate(head[: layout.start], 1)
    return {k: line for k, line in above if k <= layout.titles or is_comment(line)}


def _tidied_body(head: Sequence[str], rest: Iterable[str], path: str, layout: TableLayout) -> _Body:
    skipped = _titles(head, layout)
    blocks = chain(["".join(head[layout.start :])], rest) if layout.width else ()
    # Polars gets a first line of ours, so that it takes no row for a sign of compression or width.
    numbering = (BETWEEN.join(map(str, range(layout.width))) + "\n").encode()
    buffer, lines = io.BytesIO(), []
    buffer.write(numbering)
    for rows, numbers in tidied(blocks, path, layout, skipped):
        buffer.write(rows.encode())
        lines.append(numbers)
    data = buffer.getvalue()
    if data == numbering:
        raise LinkfitError("there are no rows of data. Check that the export finished.", file=path)
    row_lines = np.concatenate(lines)
    from_one = (BETWEEN.join(map(str, range(1, layout.width + 1))) + "\n").encode()
    is_numbered = data.startswith(numbering, len(numbering)) or (
        data.startswith(from_one, len(numbering)) and layout.decimal.encode() in data
    )
    if not layout.names and layout.width > 2 and is_numbered:
        raise LinkfitError(
            "this row may number the columns or be data. Give the table a header of names, in its "
            "place or above it.",
            file=path,
            line=row_lines[0],
        )
    return _Body(data, BETWEEN, None, row_lines, skipped)


def _table(body: _Body, path: str, layout: TableLayout) -> Table:
    names = layout.names or [str(k + 1) for k in range(layout.width)]
    headers = zip_longest(names, layout.units[: layout.width], fillvalue="")
    headings = layout.headings(body.skipped)
    columns = []
    for k, (name, unit) in enumerate(headers):
        column = Column.from_header(k, name, unit)
        if units.quantity_of(unit):  # The header's own unit must agree with the row of units.
            column = with_unit(column, unit.strip(" []()"), path, layout.start)
        columns.append(replace(column, headings=headings[k]))
    return Table(
        path,
        tuple(columns),
        _cells(body, layout),
        body.lines,
        named=bool(layout.names),
        decimal=layout.decimal,
        skipped=body.skipped,
        typed=_text_on_demand(body, layout.width),
    )


def _head(data: bytes, path: str) -> list[str]:
    """The lines that decide the layout. Of very wide rows, a few are enough."""
    head: list[str] = []
    end = 0
    while end < len(data) and len(head) < HEAD_LINES and (end < _HEAD_SIZE or len(head) < 10):
        start, end = end, data.find(b"\n", end) + 1 or len(data)
        head.append(_checked(data[start:end].decode(), path, len(head)))
    return head


def _blocks(data: bytes, above: Sequence[str]) -> Iterator[bytes]:
    """The `data` below its first lines, in pieces of whole lines."""
    end = len("".join(above).encode())
    while end < len(data):
        start, end = end, data.find(b"\n", end + MAX_LINE) + 1 or len(data)
        yield data[start:end]


def _checked_blocks(data: bytes, path: str, head: Sequence[str]) -> Iterator[str]:
    above = len(head)
    for block in _blocks(data, head):
        yield _checked(block.decode(), path, above)
        above += block.count(b"\n")


def _checked(text: str, path: str, above: int) -> str:
    """`text`, of which only the last line can be too long."""
    if "\0" in text or BETWEEN in text:
        raise LinkfitError(NOT_TEXT, file=path)
    if len(text) - text.rfind("\n", 0, -1) > MAX_LINE + 1:
        message = f"it is longer than {MAX_LINE:,} characters. A table has one row a line."
        raise LinkfitError(message, file=path, line=above + text.count("\n", 0, -1) + 1)
    return text


def _cells(body: _Body, layout: TableLayout) -> list[Cells]:
    """The columns. Those with numbers are parsed straight to floats, if all of them are plain."""
    if layout.numeric and layout.decimal == ".":
        types = [pl.Float64 if k in layout.numeric else pl.String for k in range(layout.width)]
        with suppress(pl.exceptions.ComputeError):
            return _split(body, schema={str(k): kind for k, kind in enumerate(types)})
    return _split(body)


def _text_on_demand(body: _Body, width: int) -> Callable[[int], Cells]:
    """`Table.typed`. The text of numbers is seldom wanted, and takes far more memory than they."""
    size = 1 + width // _MOST_PASSES

    @cache
    def group(index: int) -> list[Cells]:
        return _split(body, columns=range(width)[index * size : (index + 1) * size])

    return lambda column: group(column // size)[column % size]


def _split(
    body: _Body,
    schema: dict[str, type[pl.DataType]] | None = None,
    columns: Iterable[int] | None = None,
) -> list[Cells]:
    """All columns or some, as text or as the `schema` says."""
    frame = pl.read_csv(
        body.data,
        separator=body.separator,
        has_header=body.above is None,
        skip_lines=body.above or 0,
        quote_char=None,
        infer_schema=False,
        schema=schema,
        columns=None if columns is None else list(columns),
    )
    return [c.fill_null("") if c.dtype == pl.String else c.to_numpy() for c in frame]
