"""The cells of a table: the ways in which people spell a number, or the lack of one."""

import re
from collections.abc import Iterable
from math import nan
from typing import TYPE_CHECKING, TypeAlias
from unicodedata import normalize

import numpy as np

from linkfit.files import units

if TYPE_CHECKING:
    import polars as pl

#: One column: an array of numbers, or text.
Cells: TypeAlias = "np.ndarray | pl.Series"

_SPREADSHEET_ERRORS = ("#N/A", "#VALUE!", "#DIV/0!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
#: This pattern and `false_comment` serve both Python and Polars.
COMMENT = r"[^\S\n]*(?:#|%|//|```)"
_MISSING = frozenset(
    ["", "nan", "-nan", "na", "n/a", "null", "none", "-", "--", "–", "—"]
    + [error.casefold() for error in _SPREADSHEET_ERRORS]
)
_PLAIN = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf(inity)?)", re.I | re.A)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.A)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.A)
_COMPLEX = re.compile(r"\(?[-+\d.e ]*\d[ij]\)?", re.I)
#: A number and the word after it, for both Python and Polars.
WITH_UNIT = r"^\s*([-+−]?[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)\s*([^-+−\d\s.,]\S*)\s*$"
_IN_LIST = r"(?:[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan)"
_LIST = re.compile(
    rf"(?:[a-z.]*[\[({{][\[( ]*)?{_IN_LIST}(?:[\][(),; ]+{_IN_LIST})+[\])}}, ]*", re.I
)
_LONGEST_NUMBER = 400  # The largest float has 309 digits.


class CellError(ValueError):
    """What is wrong with the cell in `row`, from 0."""

    def __init__(self, row: int, cell: str, cause: object) -> None:
        super().__init__(f"{cell.strip()[:60]!r} {cause}.")
        self.row = row


def _tidy(cell: str) -> str:
    # NFKC would turn 10² into 102, so only cells without superscripts are folded.
    if not cell.isascii() and not any(c.isdigit() and not c.isdecimal() for c in cell):
        cell = normalize("NFKC", cell).replace("−", "-")
    return cell.strip()


def false_comment(numbered: bool) -> str:
    """A pattern for rows that only start like a comment: '#N/A', and with `numbered` '#3'."""
    starts = [re.escape(error) for error in _SPREADSHEET_ERRORS]
    if numbered:
        starts.append(r"#\d+[,;|\s]")
    return rf"[^\S\n]*(?:{'|'.join(starts)})"


def is_comment(line: str, numbered: bool = False) -> bool:
    return bool(re.match(COMMENT, line)) and not re.match(false_comment(numbered), line)


def is_missing(cell: str) -> bool:
    """Whether `cell` is empty or says that it has no value."""
    return cell.strip().casefold() in _MISSING


def is_dash(cell: str) -> bool:
    """Whether `cell` is a line, as under a header or in place of a unit: ---, [-] or :--:."""
    return bool(re.fullmatch(r"[\[(:]?[-–—−=_]+[\]):]?", cell.strip()))


def is_number(cell: str) -> bool:
    """Whether `cell` is a real number with either decimal mark."""
    text = _tidy(cell)
    return len(text) <= _LONGEST_NUMBER and bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def split_unit(cell: str) -> tuple[str, str]:
    """The number and the unit in '45°' or '12 mm'. Any other cell comes back with no unit."""
    found = len(cell) <= _LONGEST_NUMBER and re.match(WITH_UNIT, cell)
    # 1A, 2h and 50% are labels more often than amounts.
    if found and found[2] not in ("A", "a", "h", "H", "o", "%") and units.is_unit(found[2]):
        return found[1], found[2]
    return cell, ""


def is_list(cell: str) -> bool:
    """Whether `cell` holds several numbers: '[0.1, 0.2]', or three or more without brackets."""
    text = cell.strip()
    if not _LIST.fullmatch(text) or is_number(text):
        return False
    is_date = re.match(r"(?:19|20)\d\d \d\d? \d\d?(?: |$)", text)
    return text[-1] in "])}" or (len(re.split("[,; ]+", text)) > 2 and not is_date)


def is_amount(cell: str) -> bool:
    """Whether `cell` is a number, with or without a unit."""
    return is_number(cell) or is_number(split_unit(cell)[0])


def means_a_number(cell: str) -> bool:
    """Whether `cell` is an amount, or one such as pi/2 or 45°30' that is no label either."""
    return is_amount(cell) or bool(
        re.match(r"\s*[-+−]?(?:[\d.]+ ?°|[\d.* ]*(?:pi|π)(?:/|$))", cell)
    )


def is_complex(cell: str) -> bool:
    """Whether `cell` is one number such as 1.5-2j or (1.5 - 2i)."""
    # A blank between digits would part two cells.
    return bool(_COMPLEX.fullmatch(cell.strip())) and not re.search(r"\d +-?[\d.]+\S*[-+]", cell)


def decimal_mark(cells: Iterable[str], separator: str | None) -> str:
    """The mark that most of `cells` use. 1,234 could be either, and only counts between ';'."""
    votes = {".": 0, ",": 0}
    for cell in (_tidy(split_unit(cell)[0]) for cell in cells):
        marks = re.findall("[.,]", cell)
        if marks and is_number(cell) and (separator == ";" or not _EITHER_WAY.fullmatch(cell)):
            votes[marks[-1]] += 1
    return "," if votes[","] > votes["."] else "."


def to_numbers(cells: Cells, decimal: str) -> np.ndarray:
    """(rows,) values, with NaN where a cell has none. Raises `CellError`."""
    if isinstance(cells, np.ndarray):
        return cells
    texts = cells.str.strip_chars()
    if decimal == ",":  # A point is made invalid, so that 1.234 gets the careful reading.
        texts = texts.str.replace_many([".", ","], ["!", "."])
    plain = texts.cast(float, strict=False)
    values = plain.to_numpy(writable=True)
    rows = (plain.is_null() & (texts != "")).arg_true()
    known: dict[str, float] = {}
    for row, cell in zip(rows, cells.gather(rows), strict=True):
        if cell not in known:
            known[cell] = _number(row, cell, decimal)
        values[row] = known[cell]
    return values


def _number(row: int, cell: str, decimal: str) -> float:
    text = _tidy(cell)
    if is_missing(text):
        return nan
    if split_unit(text)[1]:
        cause = "has a unit that the rest of its column has not. Write all in one unit"
        raise CellError(row, cell, cause)
    if not is_number(text):
        raise CellError(row, cell, "is not a number. Correct it, or leave the cell empty")
    if _EITHER_WAY.fullmatch(text) and decimal not in text:
        cause = (
            "could have a decimal mark or a thousands separator. Write all numbers with a decimal "
            "point and no thousands separator"
        )
        raise CellError(row, cell, cause)
    if not _PLAIN.fullmatch(text) and (grouped := _GROUPED.fullmatch(text)):
        text = text.replace(grouped[1], "")
    return float(text.replace(",", "."))


def to_text(cells: Cells) -> np.ndarray:
    """(rows,) strings, without the blanks around them or the guard that `writing` adds."""
    listed = cells if isinstance(cells, np.ndarray) else cells.to_list()
    text = np.strings.strip(np.array(listed, np.dtypes.StringDType()))
    for row in np.flatnonzero(np.strings.startswith(text, "'")):
        text[row] = unguard(text[row])
    return text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text
