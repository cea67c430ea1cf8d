"""Cells that hold more than a number: one with its unit, such as 45°, or a list of numbers."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from linkfit.files import units
from linkfit.files.table import Table
from linkfit.files.table.arrays import MAX_CHANNELS
from linkfit.files.table.cells import WITH_UNIT, Cells, is_list, is_missing, split_unit
from linkfit.files.table.headers import Column, name_key
from linkfit.files.table.stated import with_unit

_SAMPLE_ROWS = 20  # Of those with a value. They tell what a column holds.
_LIST_ITEM = r"(?i)[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|\bnan\b|\binf\b)"
# Under such a name, text such as {x: 0, y: 1, z: 0} must not pass for a label.
_POSE_NAME = re.compile(
    "orientation|rotation|quat|rpy|euler|angles|direction|position|xyz|matrix|transform"
    "|^(?:tcp|tool|target)?(?:pose?|rot|ori|dir|abc|wpr|q)$"
)
_LOOSE_NUMBER = re.compile(r"(?:^|[\s\[({,;:=/|])[-+]?\.?\d")
_SEVERAL = "its cells hold several numbers. Give each number a column of its own."
_LIST_OF_NAMES = r"^\s*[\[(]\s*['\"].*['\"]\s*[\])]\s*$"


def with_cell_units(table: Table) -> Table:
    """`table` with the unit moved from the cells to the column, where all have the same one.

    Any other column keeps its text, which is refused if its numbers are asked for.
    """
    columns, cells = list(table.columns), list(table.cells)
    for k, held in enumerate(table.cells):
        unit = next(filter(None, (split_unit(cell)[1] for cell in _sample(held))), "")
        if not unit or isinstance(held, np.ndarray):
            continue
        numbers, spelled = held.str.extract(WITH_UNIT, 1), held.str.extract(WITH_UNIT, 2)
        if {units.symbol(word) for word in spelled.drop_nulls().unique()} != {units.symbol(unit)}:
            continue
        bare = held.filter(numbers.is_null()).unique()
        # Zero needs no unit, and no number does under a header that has one.
        if columns[k].evident_unit() or all(is_missing(c) or not c.strip(" 0.,") for c in bare):
            line = int(table.lines[spelled.is_not_null().arg_true()[0]])
            columns[k] = with_unit(columns[k], unit, table.path, line)
            cells[k] = numbers.fill_null(held)
    return replace(table, columns=tuple(columns), cells=cells)


def with_lists_spread(table: Table) -> Table:
    """`table` with a column for each place in a list: q[1], q[2] and so on, as for a matrix.

    Beside a list of names, as in a dump of `JointState`, they are elbow/q and so on.
    """
    is_listed = [_holds_lists(held) for held in table.cells]
    for column, held, listed in zip(table.columns, table.cells, is_listed, strict=True):
        packed = any(len(_LOOSE_NUMBER.findall(cell)) > 2 for cell in _sample(held))
        if packed and not listed and _POSE_NAME.search(name_key(column.name)):
            raise table.error(_SEVERAL, column=column)
    if not any(is_listed):
        return table
    names = _listed_names(table)
    columns: list[Column] = []
    cells: list[Cells] = []
    origins = []
    for column, held, listed in zip(table.columns, table.cells, is_listed, strict=True):
        parts, headers = [held], [column]
        if listed and not isinstance(held, np.ndarray):
            parts, stem = _spread(table, column, held), column.without_suffix()
            texts = [f"{stem.name}[{k + 1}]" for k in range(len(parts))]
            if len(names) == len(parts):
                texts = [f"{name}/{stem.name}" for name in names]
            headers = [Column(0, text, text, stem.unit) for text in texts]
        for header, part in zip(headers, parts, strict=True):
            columns.append(replace(header, index=len(columns)))
            cells.append(part)
            origins.append(None if listed else column.index)

    def typed(index: int) -> Cells:
        origin = origins[index]
        return cells[index] if origin is None or not table.typed else table.typed(origin)

    return replace(table, columns=tuple(columns), cells=cells, typed=typed)


def _sample(cells: Cells) -> list[str]:
    """The first cells of text that are not blank or zero."""
    if isinstance(cells, np.ndarray):
        return []
    first = [cell for cell in cells[:_SAMPLE_ROWS].to_list() if _says_something(cell)]
    if first or len(cells) <= _SAMPLE_ROWS:
        return first
    return list(filter(_says_something, cells.unique(maintain_order=True)[:_SAMPLE_ROWS]))


def _says_something(cell: str) -> bool:
    return not is_missing(cell) and cell.strip() not in ("0", "[]", "()")


def _holds_lists(cells: Cells) -> bool:
    sample = _sample(cells)
    return 2 * len(list(filter(is_list, sample))) > len(sample)


def _spread(table: Table, column: Column, held: pl.Series) -> list[Cells]:
    items = held.str.extract_all(_LIST_ITEM)
    lengths = items.list.len().to_numpy()
    size = int(lengths[lengths.astype(bool).argmax()])
    words = held.str.replace(r"^\s*[a-zA-Z.]*[\[({]", "").str.replace_all(_LIST_ITEM, "")
    odd = (lengths != size) | words.str.contains(r"[^\s,;\[\](){}]").to_numpy()
    for row in np.flatnonzero(odd).tolist():
        if _says_something(held[row]):
            message = (
                f"{held[row][:60]!r} is no list of {size} numbers, as the first is. Correct it."
            )
            raise table.error(message, row, column)
    if size > MAX_CHANNELS or (table.decimal == "," and held.str.contains(r"\d,\d").any()):
        raise table.error(_SEVERAL, column=column)
    values = np.full((len(held), size), np.nan)
    values[~odd] = items.filter(~odd).list.to_array(size).cast(pl.Array(float, size)).to_numpy()
    return list(np.ascontiguousarray(values.T))


def _listed_names(table: Table) -> list[str]:
    """The names in a column such as `name`, whose cells are ['pan', 'lift', ...]."""
    for column, held in zip(table.columns, table.cells, strict=True):
        if isinstance(held, np.ndarray) or "name" not in name_key(column.name):
            continue
        if held.str.contains(_LIST_OF_NAMES).any():
            if (changes := held != held[0]).any():
                message = "the list of names changes. Export rows that all have the same."
                raise table.error(message, changes.arg_max(), column)
            return [name.strip(" '\"[]()") for name in held[0].split(",")]
    return []
