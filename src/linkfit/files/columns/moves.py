"""The columns that make a table of waypoints a cycle: `move`, `speed`, `blend` and `wait`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linkfit.files import units
from linkfit.files.table import Column, Table, name_key
from linkfit.files.table.cells import is_missing

#: Each kind of move, as the languages of KUKA, ABB, UR, FANUC, Yaskawa and G-code spell it.
_MOVES = {
    "free": "free ptp sptp movej moveabsj movj joint j g0 g00",
    "line": "line lin slin linear straight movel movl l g1 g01",
}
_MOVE_OF = {word: move for move, words in _MOVES.items() for word in words.split()}
#: Other names count only beside one of the four, so that they make no cycle of a plain table.
_OTHER_NAMES = {
    "move": "(?:move|motion)(?:type)?",
    "speed": "(?:tool|tcp)?(?:speed|vel|velocity|feed|feedrate)",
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
        facts = []
        for setting, column in self.columns.items():
            if setting == "move":
                cells[setting] = self._moves(column)
                continue
            values = self.table.numbers([column])[:, 0]
            unit = self._unit(setting, column, values, length_unit, in_metres)
            values = values * self._size(setting, column, unit)
            cells[setting] = [None if np.isnan(value) else value for value in values.tolist()]
            facts.append(f"{setting} in {unit}")
        rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
        return [{key: x for key, x in row.items() if x is not None} for row in rows], facts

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
        length, _, time = unit.partition("/")
        kinds = units.quantity_of(length), units.quantity_of(time)
        if setting == "speed" and kinds == ("length", "time"):  # Welders count by the minute.
            size = units.size(length, "length") / units.size(time, "time")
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
    found: dict[str, Column] = {}
    if any(name_key(column.name) in _OTHER_NAMES for column in stems):
        for column in stems:
            for setting, names in _OTHER_NAMES.items():
                if not re.fullmatch(names, name_key(column.name)):
                    continue
                if setting in found:
                    raise table.twice(found[setting], column, f"the {setting}")
                found[setting] = column
    return MoveColumns(table, found)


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
