"""Named columns from a file of any format, for every command.

A table holds what its file states: headers, units, titles and cells as they were typed. It guesses
nothing. What the columns mean is for `files/columns/` and `files/channels/` to say.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from linkfit.errors import LinkfitError, unknown_name
from linkfit.files import units
from linkfit.files.table.cells import (
    CellError,
    Cells,
    is_missing,
    means_a_number,
    to_numbers,
    to_text,
)
from linkfit.files.table.headers import Column, are_opposed, name_key
from linkfit.files.table.remarks import Part, Statement

_SAMPLE_ROWS = 300  # Enough to tell a column of numbers from one of words, in constant time.
_MOST_QUOTES, _LONGEST_QUOTE = 2, 60  # More would bury what was read.
_TELLING = re.compile(r"unit|scal|factor|gain|frame|origin|\bin\b", re.I)


@dataclass(frozen=True, eq=False)
class Table:
    """`cells[column.index]` is a column's text, or else an array of numbers of any length.

    In text, `lines` (rows,) holds each row's line number, from 1, and `skipped` the titles,
    comments and empty lines by theirs. Among arrays, `lines` counts the rows. Without a header
    (`named` is false) the columns are called '1', '2' and so on. `typed` gives the text of a
    column, by its index, that was parsed straight to numbers. `stated` holds the units that titles,
    comments and columns of units give to all lengths, angles, times or frequencies.
    `doubts` has, by a column's index, a unit such as kN that may be meant for it, and `notes` the
    cells that state units. `unread` has the lines of the remarks that state none.

    `labels` has each text or list of texts that stands beside arrays, by its name; one that cannot
    be read is empty. `scalars` has a file's named single numbers, as text.
    """

    path: str
    columns: tuple[Column, ...]
    cells: Sequence[Cells]
    lines: np.ndarray
    named: bool = True
    decimal: str = "."
    skipped: Mapping[int, str] = field(default_factory=dict)
    is_text: bool = True
    typed: Callable[[int], Cells] | None = None
    stated: Mapping[units.Quantity, Sequence[Statement]] = field(default_factory=dict)
    doubts: Mapping[int, Statement] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    unread: tuple[int, ...] = ()
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    scalars: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_arrays(
        cls, path: str, columns: Sequence[Column], arrays: Sequence[np.ndarray]
    ) -> "Table":
        rows = max(map(len, arrays), default=0)
        return cls(path, tuple(columns), tuple(arrays), np.arange(1, rows + 1), is_text=False)

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def remarks(self) -> dict[str, str]:
        """Titles, comments, and labels and scalars as 'name: value', by their place in words."""
        found = {f"line {line}": text for line, text in self.skipped.items() if text.strip()}
        named = {name: ", ".join(texts) for name, texts in self.labels.items()} | dict(self.scalars)
        return found | {name: f"{name}: {text}" for name, text in named.items()}

    def unread_facts(self) -> list[str]:
        """For `say_read`: the remarks that may state a unit in words that linkfit does not know."""
        texts = [self.skipped[line].strip(' \t\n#%/,;"') for line in self.unread]
        texts.sort(key=lambda text: text.isascii() and not _TELLING.search(text))
        quoted = [repr(text[:_LONGEST_QUOTE]) for text in texts[:_MOST_QUOTES]]
        if len(texts) > _MOST_QUOTES:
            quoted.append(f"{len(texts) - _MOST_QUOTES:,} more")
        return [f"with no unit or scale taken from {' or '.join(quoted)}"] if quoted else []

    def length(self, column: Column) -> int:
        return len(self.cells[column.index])

    def place(self, row: int) -> str:
        """Where row `row`, from 0, stands."""
        return f"{self.path}, {'line' if self.is_text else 'row'} {self.lines[row]}"

    def error(
        self,
        message: str,
        row: int | None = None,
        column: Column | None = None,
        joint: str | None = None,
    ) -> LinkfitError:
        """The error for a fault in this file, perhaps in one `row` (from 0) or `column` of it."""
        line = None
        if row is not None and self.is_text:
            line = self.lines[row]
        elif row is not None:
            message = f"in row {self.lines[row]}, {message}"
        header = column.header if column else None
        return LinkfitError(message, file=self.path, line=line, column=header, joint=joint)

    def twice(self, first: Column, second: Column, meaning: str) -> LinkfitError:
        """The error for two columns that mean the same."""
        one, other = (c.header if c.full_name == c.name else c.full_name for c in (first, second))
        return self.error(
            f"columns {first.index + 1} ({one!r}) and {second.index + 1} ({other!r}) could both be "
            f"{meaning}. Rename or remove one."
        )

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Column]]:
        found: dict[tuple[str, str], list[Column]] = {}
        for column in self.columns:
            stem = column.without_suffix()
            for name in {column.header, column.name}:
                found.setdefault(("exact", name), []).append(column)
            found.setdefault(("folded", name_key(column.name)), []).append(column)
            found.setdefault(("stem", name_key(stem.name)), []).append(stem)
            if column.full_name != column.name:
                found.setdefault(("folded", name_key(column.full_name)), []).append(column)
        return found

    def find(self, *names: str) -> Column | None:
        """The column for the first of `names` that is there, whatever its case and unit."""
        for name in names:
            for key in (("exact", name), ("folded", name_key(name)), ("stem", name_key(name))):
                found = self._by_name.get(key, [])
                if key[0] != "exact":
                    found = [column for column in found if not are_opposed(name, column.name)]
                if len(found) > 1:
                    raise self.twice(found[0], found[1], name)
                if found:
                    return found[0]
        return None

    def column(self, name: str, option: str | None = None) -> Column:
        """Like `find`, for a column that must be there. `option` is the keyword that names it."""
        if found := self.find(name):
            return found
        headers = (column.header for column in self.columns if column.name)
        raise unknown_name("column", name, headers, self.path, option=option)

    def renamed(self, names: Sequence[str]) -> "Table":
        """This table with `names` for its columns. A column keeps its unit unless given one."""
        if len(names) != len(self.columns):
            raise self.error(
                f"there are {len(self.columns)} columns, but {len(names)} names were given. "
                "Name every column in `columns=`, with _ for one to ignore."
            )
        pairs = zip(self.columns, names, strict=True)
        columns = tuple(old.renamed("" if name == "_" else name) for old, name in pairs)
        return replace(self, columns=columns, named=True)

    def signal_unit(self, column: Column) -> str:
        """The unit of a `column` that could hold anything, or ''. A doubtful one is asked about."""
        unit = column.evident_unit()
        if not unit and column.index in self.doubts:
            raise self._doubt(self.doubts[column.index], column, "columns=")
        return unit

    def _doubt(self, said: Statement, column: Column, keyword: str | None) -> LinkfitError:
        option = f"Give the unit with `{keyword}`, or put it" if keyword else "Put its unit"
        remedy = f"{option} in the header, as in '{column.name} [{said.unit}]'."
        if units.is_scaled(said.unit):
            remedy = f"If it is, convert the values to a plain unit. {option} in the header."
        return self.error(
            f"{said.place} mentions {said.unit}, which may or may not be the unit of this whole "
            f"column. {remedy}",
            column=column,
        )

    def unit_of(
        self,
        column: Column,
        quantity: units.Quantity,
        option: str | None = None,
        keyword: str | None = None,
    ) -> str:
        """The unit of a `column` of `quantity`, wherever the file states it, or ''.

        The unit that an `option` gives only settles a remark that may be about something else,
        or a unit that is not understood. A question names the option's `keyword`.
        """
        found = self.stated.get(quantity, ())
        if quantity == "frequency" and units.quantity_of(column.evident_unit()) == quantity:
            column = replace(column, unit=column.evident_unit())
        if quantity in ("length", "angle") and (odd := column.odd_unit()):
            column = replace(column, unit=column.unit or odd)
        if option and column.unit and not units.is_understood(column.unit):
            column = replace(column, unit="")
        if option or column.unit:
            found = [said for said in found if units.is_understood(said.unit)]
        certain = {units.symbol(said.unit): said for said in found if said.certain}
        if column.unit and certain and units.symbol(column.unit) not in certain:
            said = next(iter(certain.values()))
            if units.quantity_of(column.unit) == quantity:
                message = f"it is in {column.unit}, but {said.place} says {said.unit}."
                raise self.error(f"{message} Correct one of them.", column=column)
        if column.unit:
            return column.unit
        if len(certain) > 1:
            both = " and ".join(f"{said.unit} in {said.place}" for said in certain.values())
            message = f"the file's units conflict: {both}. Put each in its column's header."
            raise self.error(message, column=column)
        if certain:
            return next(iter(certain.values())).unit
        for said in found if option is None else ():
            if units.SIZES[quantity].get(units.symbol(said.unit)) != 1:
                if quantity == "time":
                    keyword = f"time='{column.name} [{said.unit}]'"
                elif not keyword and column in self.columns:
                    keyword = "columns="
                raise self._doubt(said, column, keyword)
        return ""

    def about(self, part: Part) -> "Table":
        """This table, in which what is stated of the arm's other part is in doubt."""
        stated = {
            quantity: [
                said if said.part in (None, part) else replace(said, certain=False)
                for said in found
            ]
            for quantity, found in self.stated.items()
        }
        return replace(self, stated=stated)

    def unit_size(
        self, columns: Sequence[Column], quantity: units.Quantity, option: str | None
    ) -> np.ndarray | None:
        """(columns,) factors to SI, from the file or the `option`; None if neither gives a unit.

        A column without a unit takes the one that all the others have.
        """
        keyword = f"{quantity}_unit="
        settled = option or next((column.unit for column in columns if column.unit), None)
        columns = [
            replace(c, unit=self.unit_of(c, quantity, option if c.unit else settled, keyword))
            for c in columns
        ]
        stated = {c: units.size(c.unit, quantity, self.path) for c in columns if c.unit}
        sizes = set(stated.values())
        if option is not None:
            sizes = {units.size(option, quantity)}
            if other := next((column for column in stated if stated[column] not in sizes), None):
                raise self.error(
                    f"it is in {other.unit}, but `{keyword}` says {option}. Drop the option "
                    "or correct the file.",
                    column=other,
                )
        if len(sizes) > 1 and len(stated) < len(columns):
            raise self.error(
                "it has no unit, and those beside it have different ones. Put its unit in the "
                "header.",
                column=next(column for column in columns if not column.unit),
            )
        return np.array([stated.get(column, min(sizes)) for column in columns]) if sizes else None

    def is_numeric(self, column: Column) -> bool:
        """Whether the first rows of `column` hold real numbers, and no more words than numbers."""
        sample = self.cells[column.index][:_SAMPLE_ROWS]
        if isinstance(sample, np.ndarray):
            return np.isrealobj(sample)
        filled = {text: n for text, n in Counter(sample.to_list()).items() if not is_missing(text)}
        numbers = sum(n for text, n in filled.items() if means_a_number(text))
        return bool(filled) and 2 * numbers >= sum(filled.values())

    def numbers(self, columns: Sequence[Column]) -> np.ndarray:
        """(rows, columns) in the file's own units. An empty cell is NaN; a word is an error."""
        lengths = {self.length(column) for column in columns} or {len(self)}
        if len(lengths) > 1:
            sizes = ", ".join(f"{column.name} has {self.length(column):,}" for column in columns)
            raise self.error(f"{sizes} rows. Name channels of one record.")
        values = np.empty((lengths.pop(), len(columns)), order="F")  # It is filled by columns.
        for k, column in enumerate(columns):
            try:
                values[:, k] = to_numbers(self.cells[column.index], self.decimal)
            except CellError as fault:
                raise self.error(str(fault), fault.row, column) from None
        return values

    def text(self, column: Column) -> np.ndarray:
        """(rows,) strings as they were typed, without the blanks around them."""
        held = self.cells[column.index]
        if self.typed and isinstance(held, np.ndarray):
            held = self.typed(column.index)
        return to_text(held)
