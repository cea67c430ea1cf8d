"""The columns that make a table of waypoints a cycle: `move`, `speed`, `blend` and `wait`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linkfit.files import units
from linkfit.files.table import Table
from linkfit.files.table.cells import is_missing
from linkfit.files.table.headers import Column, name_key

#: Each kind of move, as the languages of KUKA, ABB, UR, FANUC, Yaskawa and G-code spell it.
_MOVES = {
    "free": "free ptp sptp movej moveabsj movj joint j g0 g00",
    "line": "line lin slin linear straight movel movl l g1 g01",
}
_MOVE_OF = {word: move for move, words in _MOVES.items() for word in words.split()}
#: These count in a cycle. A plain table may have a `zone` or a `motion` that means something else.
_OTHER_NAMES = {
    "move": "(?:move|motion)(?:type)?",
    "speed": "(?:max|maximum|target)?(?:tool|tcp|path|travel|linear|cartesian)?"
    "(?:speed|vel|velocity|feed|feedrate)",
    "blend": "blend(?:ing)?(?:radius|distance)?|zone",
    "wait": "(?:wait|dwell|pause)(?:time)?",
}
_SPEED_SUFFIX = re.compile(r"(.+?)[_ ]([a-z]+)(?:[_/p]|[_ ]per[_ ])(s|sec|min)", re.I)
_SI = {"speed": "m/s", "blend": "m", "wait": "s"}
#: The unit that is most often meant, and the bare value above which it is likelier than SI.
_LIKELY = {"speed": ("mm/s", 4.0), "blend": ("mm", 0.5), "wait": ("ms", 30.0)}


@dataclass(frozen=True, eq=False)
class MoveColumns:
    """`columns` by the setting that each holds."""

    table: Table
    columns: dict[str, Column]

    def read(
        self, length_unit: str | None, in_metres: bool
    ) -> tuple[list[dict[str, Any]], list[str]]:
        """Each row's settings in SI units, without its empty cells; and what was read, in words.

        Unless the table's other lengths are `in_metres`, a bare speed or blend is asked about.
        """
        cells: dict[str, list[Any]] = {}
        facts, (table, stops) = [], self._without_fine()
        for setting, column in self.columns.items():
            if setting == "move":
                cells[setting] = self._moves(column)
                continue
            values = table.numbers([column])[:, 0]
            unit = self._unit(setting, column, values, length_unit, in_metres)
            values = values * self._size(setting, column, unit)
            cells[setting] = [None if np.isnan(value) else value for value in values.tolist()]
            facts.append(f"{setting} in {unit}")
        rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
        rows = [{key: x for key, x in row.items() if x is not None} for row in rows]
        for row in stops:
            rows[row].setdefault("wait", 0.0)
        return rows, facts

    def _without_fine(self) -> tuple[Table, list[int]]:
        """ABB's and FANUC's word for a stop is taken out of the blends, and its rows are given."""
        table, column = self.table, self.columns.get("blend")
        if column is None or isinstance(table.cells[column.index], np.ndarray):
            return table, []
        rows = [k for k, word in enumerate(table.text(column)) if name_key(word) == "fine"]
        cells: list[Any] = list(table.cells)
        cells[column.index] = cells[column.index].clone().scatter(rows, "")
        return replace(table, cells=cells), rows

    def _moves(self, column: Column) -> list[str | None]:
        moves: list[str | None] = []
        for row, word in enumerate(self.table.text(column).tolist()):
            if not is_missing(word) and name_key(word) not in _MOVE_OF:
                raise self.table.error(
                    f"{word[:40]!r} is no move that linkfit makes. Write free or line.", row, column
                )
            moves.append(_MOVE_OF.get(name_key(word)))
        return moves

    def _unit(
        self,
        setting: str,
        column: Column,
        values: np.ndarray,
        length_unit: str | None,
        in_metres: bool,
    ) -> str:
        unit = column.unit
        if setting == "wait":
            unit = self.table.unit_of(column, "time", keyword="columns=")
        elif setting == "blend" and not unit:
            unit = length_unit or self.table.unit_of(column, "length", keyword="length_unit=")
        if unit:
            return unit
        likely, most = _LIKELY[setting]
        remedy = (
            f"Put its unit in the header, as in '{column.name} [{likely}]' or "
            f"'{column.name} [{_SI[setting]}]'."
        )
        if (values > most).any():
            row = int((values > most).argmax())
            message = f"{values[row]:g} is a lot for a {setting} in {_SI[setting]}. {remedy}"
            raise self.table.error(message, row, column)
        if (
            setting != "wait"
            and not (in_metres and length_unit in (None, "m"))
            and (values > 0).any()
        ):
            message = f"it has no unit, beside lengths that are not in metres. {remedy}"
            raise self.table.error(message, column=column)
        return _SI[setting]

    def _size(self, setting: str, column: Column, unit: str) -> float:
        size = units.factor(unit, _SI[setting])
        if size is None:
            raise self.table.error(
                f"a {setting} cannot be in {unit}. Give it in {_SI[setting]} or "
                f"{_LIKELY[setting][0]}, and say so in the header.",
                column=column,
            )
        return size


def find_move_columns(table: Table) -> MoveColumns:
    """It has no `columns` if the table is no cycle."""
    stems = [_with_unit(column) for column in table.columns] if table.named else []
    meanings = [(setting, column) for column in stems if (setting := _setting(table, column))]
    found: dict[str, Column] = {}
    if any(_makes_a_cycle(table, *meaning) for meaning in meanings):
        for setting, column in meanings:
            if setting in found:
                raise table.twice(found[setting], column, f"the {setting}")
            found[setting] = column
    return MoveColumns(table, found)


def _setting(table: Table, column: Column) -> str | None:
    for setting, names in _OTHER_NAMES.items():
        if re.fullmatch(names, name_key(column.name)):
            return setting
    return "move" if _holds_lines(table, column) else None


def _makes_a_cycle(table: Table, setting: str, column: Column) -> bool:
    """By its name, or by a unit or cells that leave no doubt."""
    if name_key(column.name) == setting:
        return True
    if setting == "move":
        return _holds_lines(table, column)
    return bool(column.unit) and units.factor(column.unit, _SI[setting]) is not None


def _holds_lines(table: Table, column: Column) -> bool:
    """Whether each cell names a kind of move, and one of them a line."""
    if table.is_numeric(column):
        return False
    words = {name_key(word) for word in set(table.text(column).tolist()) if not is_missing(word)}
    kinds = {_MOVE_OF.get(word) for word in words}
    return "line" in kinds and None not in kinds and words != {"l"}  # That may be a size.


def without_columns(table: Table, columns: Iterable[Column]) -> Table:
    """What is left of a table for the next reader."""
    taken = {column.index for column in columns}
    return replace(table, columns=tuple(c for c in table.columns if c.index not in taken))


def _with_unit(column: Column) -> Column:
    """With an ending such as that of speed_mm_s or blend_mm taken as its unit."""
    rate = _SPEED_SUFFIX.fullmatch(column.name[:100])
    if rate and not column.unit and units.quantity_of(rate[2]) in ("length", "angle"):
        return replace(column, name=rate[1], unit=f"{rate[2]}/{rate[3]}")
    return column.without_suffix()
