"""The columns that say which row is which, and that pass from a command's input to its output."""

import re
from collections.abc import Sequence

import numpy as np

from linkfit.files import units
from linkfit.files.table import Table
from linkfit.files.table.cells import is_missing, is_number
from linkfit.files.table.headers import Column, name_key

_FIRST_ROWS = 300  # Other topics' messages may come before a column's first.
_LABELS = re.compile(
    "t|zeit|(?:input)?row|branch|label|name|id|no|nr|number|index|point|waypoint|pose|sample|step"
    "|(?:point|pose|target)(?:id|name|no)|frame|.*(?:time|stamp|seq|stampn?secs?|stampnanosec)"
)


def counted(count: int, noun: str) -> str:
    """As in '1 row' and '1,000 rows'."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def is_label(column: Column) -> bool:
    """Whether the name of `column` says that it holds a time, a count or a label."""
    return bool(_LABELS.fullmatch(name_key(column.without_suffix().name)))


def first_text(table: Table, column: Column) -> str:
    """The first cell of text that is not blank, among the first rows, or ''."""
    cells = table.cells[column.index][:_FIRST_ROWS]
    return "" if isinstance(cells, np.ndarray) else next(filter(None, cells.to_list()), "")


def _holds_units(text: np.ndarray) -> bool:
    words = re.findall(r"\w+|°", next(filter(None, text), ""))
    if not any(units.quantity_of(word) in ("length", "angle") for word in words):
        return False
    return all(units.is_unit(word) or word in ("and", "und") for word in words)


def read_labels(table: Table, used: Sequence[Column]) -> dict[str, np.ndarray]:
    """Times, labels and notes as text (rows,), by header.

    An earlier run's status is left out, and so are cells that state the input's units.
    """
    taken = {column.index for column in used}
    labels = {}
    rows = table.length(used[0])
    for column in table.columns if table.named else ():
        if column.index in taken or name_key(column.name) in ("", "status"):
            continue
        if table.length(column) != rows:
            continue
        if not is_label(column) and (table.is_numeric(column) or "closest/" in column.name):
            continue
        text = table.text(column)
        if not is_label(column) and _holds_units(text):
            continue
        for note in table.notes:
            text[text == note] = ""
        if table.decimal == "," and table.is_numeric(column):
            text[:] = [cell.replace(",", ".") if is_number(cell) else cell for cell in text]
        if is_label(column) or any(not is_missing(cell) and not is_number(cell) for cell in text):
            says_unit = column.unit in column.header
            labels[column.header if says_unit else f"{column.name} [{column.unit}]"] = text
    return labels
