"""A sheet of an Excel or OpenDocument workbook, as the text that saving it as CSV would give.

A path names its sheet as in `book.xlsx#Poses`. It must, if several sheets hold something.
"""

import csv
import io
import os
import re
import zipfile
from collections.abc import Collection
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path

from linkfit.errors import LinkfitError, some, unknown_name
from linkfit.files.table import Table
from linkfit.files.table.encoding import file_bytes
from linkfit.files.table.number_formats import column_number, formatted_cells
from linkfit.storage import PathLike

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_BYTES = 2**28
"""Of a workbook, and of its parts once unpacked."""
MAX_CELLS = 20_000_000
"""In the rectangle from A1 to a sheet's last cell. The library holds all of it in memory."""

_MOST_COPIED_TEXT = 2**31  # Bytes. The library copies a shared text into each cell that has it.
_WITH_SHEET = re.compile(rf"(.*?\.(?:{'|'.join(e[1:] for e in WORKBOOKS)}))#(.*)", re.I | re.S)
# In the XML of a sheet: a cell that has content, and a formula that has no result, or the 0 that
# XlsxWriter puts in its place.
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d{1,12})["'][^<>]*(?<!/)>""")
_FORMULA = rb"""<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f\b[^<>]*(?:/>|>[^<]*</f>)"""
_NO_RESULT = re.compile(_FORMULA + rb"(?:<v ?/>|<v></v>)?</c>")
_ZERO_RESULT = re.compile(_FORMULA + rb"<v>0</v>")
_ODS_ELEMENT = re.compile(rb"<table:(?:covered-)?table-(row|cell)\b(?!-)[^<>]*>")
_ODS_REPEATED = re.compile(rb"-repeated=.(\d{1,12})")
_ODS_NO_RESULT = re.compile(rb"<table:table-cell(?![^<>]*value-type)[^<>]* table:formula=")


def without_sheet(path: PathLike) -> str:
    """The file that `path` means, which may end in the name of a sheet."""
    return _split(os.fspath(path))[0]


def is_workbook(path: str) -> bool:
    return Path(without_sheet(path)).suffix.lower() in WORKBOOKS


def read_workbook(path: str, expect: Collection[str]) -> Table:
    from linkfit.files.table.delimited import text_table  # Imports Polars.

    name, text = _sheet(path)
    return text_table(text.encode(), path, expect, "\t", name)


def sheet_text(path: str) -> str:
    """A line for each row of the sheet, from its first, with tabs between the cells."""
    return _sheet(path)[1]


def _sheet(path: str) -> tuple[str, str]:
    """The sheet's name and text."""
    try:
        name, rows = _rows(path)
    except LinkfitError:
        raise
    except BaseException as error:
        # The libraries raise all kinds, and Rust's panic is no Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise LinkfitError(
            f"it is damaged, locked by a password, or no workbook ({error}). Save it again. If "
            "it is text, end its name in .csv.",
            file=path,
        ) from error
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_text, r) for r in rows)
    return name, text.getvalue()


def _split(path: str) -> tuple[str, str | None]:
    named = _WITH_SHEET.fullmatch(path)
    return (named[1], named[2]) if named and not Path(path).exists() else (path, None)


def _rows(path: str) -> tuple[str, list[list[object]]]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    file, name = _split(path)
    data = io.BytesIO(file_bytes(file, MAX_BYTES))
    archive = zipfile.ZipFile(data) if zipfile.is_zipfile(data) else None
    if archive:
        _check_parts(archive, file)
    data.seek(0)
    book = CalamineWorkbook.from_filelike(data)
    sheet_named = partial(book.get_sheet_by_name, load_merged_cells=False)
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if name is None:
        filled = [name for name in names if sheet_named(name).start is not None]
        if len(filled) > 1:
            raise LinkfitError(
                f"it has several sheets: {some(filled)}. Name one after the file, as in "
                f"'{Path(file).name}#{filled[0]}'.",
                file=file,
            )
        name = (filled or names)[0]
    elif name not in names:
        raise unknown_name("sheet", name, names, file)
    sheet = sheet_named(name)
    first_row, first_column = sheet.start or (0, 0)
    rows: list[list[object]] = [[] for _ in range(first_row)]
    rows += [list(row) for row in sheet.to_python(preserve_errors=True)]
    for row, column, unit in formatted_cells(archive, name) if archive else ():
        cells, k = rows[row - 1], column - 1 - first_column
        if isinstance(cells[k], float | int):
            cells[k] = f"{_text(cells[k])} {unit}"
    return name, rows


def _check_parts(archive: zipfile.ZipFile, file: str) -> None:
    """Refuse what would fill the memory, and formulas that no spreadsheet has calculated."""
    too_large = LinkfitError(
        f"it unpacks to over {MAX_BYTES >> 20} MiB, or a sheet spans over {MAX_CELLS:,} cells. "
        "Save the table as CSV.",
        file=file,
    )
    if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
        raise too_large
    parts = {name: archive.read(name) for name in archive.namelist() if name.endswith(".xml")}
    uncalculated = b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b"")
    longest_text = max(map(len, parts.get("xl/sharedStrings.xml", b"").split(b"si>")))
    for xml in parts.values():
        if max(_excel_cells(xml), _ods_cells(xml)) > MAX_CELLS:
            raise too_large
        if xml.count(b't="s"') * longest_text > _MOST_COPIED_TEXT:
            raise too_large
        formula = _NO_RESULT.search(xml) or _ODS_NO_RESULT.search(xml)
        if uncalculated:
            formula = formula or _ZERO_RESULT.search(xml)
        if formula:
            place = f" in {formula[1].decode()}" if formula.groups() else ""
            raise LinkfitError(
                f"the formula{place} has never been calculated. Open the workbook in a spreadsheet "
                "program, recalculate it and save it.",
                file=file,
            )


def _excel_cells(xml: bytes) -> int:
    """How many cells there are from A1 to the last row and column with content."""
    rows, letters = 0, {b"A"}
    for cell in _CELL.finditer(xml):
        rows = max(rows, int(cell[2]))
        letters.add(cell[1])
    return rows * max(map(column_number, letters))


def _ods_cells(xml: bytes) -> int:
    """The same for all sheets of an OpenDocument file, whose rows and cells may be repeated."""
    total = 0
    for sheet in xml.split(b"<table:table ")[1:]:
        row = column = last_row = last_column = 0
        for element in _ODS_ELEMENT.finditer(sheet):
            repeated = _ODS_REPEATED.search(element[0])
            count = int(repeated[1]) if repeated else 1
            if element[1] == b"row":
                row, column = row + count, 0
                continue
            column += count
            if b"value" in element[0] or b"formula" in element[0]:
                last_row, last_column = row, max(last_column, column)
        total += last_row * last_column
    return total


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(cell, datetime | time):
        return cell.isoformat(timespec="microseconds").replace("T", " ").removesuffix("000")
    if isinstance(cell, date):  # The library gives midnight as a bare date.
        return f"{cell} 00:00:00.000"
    return " ".join(str(getattr(cell, "value", cell)).split())
