"""Rows that are no data, and data that are no rows: totals, second headers, comments, cut lines."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from linkfit.errors import LinkfitError, warn
from linkfit.files.table import Table
from linkfit.files.table.cells import (
    CellError,
    is_amount,
    is_comment,
    is_list,
    is_missing,
    to_numbers,
)
from linkfit.files.table.layout import TableLayout
from linkfit.files.table.tidy import lines_of

_SUMMARY = (
    r"(?i)^\W*(?:(?:grand|sub|overall|column)[ -]?)?(?:totals?|sums?|means?|averages?|avg|median"
    r"|std ?(?:dev)?|stdev|standard deviation|summe|gesamt|mittelwert|moyenne|somme|Σ"
    r"|rmse?|variance|std ?err(?:or)?|peak.to.peak)"
    r"(?: values?| of .*| ?\(.*\))?\W*$"
)
# These also name postures, so the numbers must prove a summary.
_EXTREME = re.compile(
    r"(?i)\W*(?:abs\W*)?(?:(?:min|max)(?:imum|imal|imo)?|lowest|highest|peak|range|span|sd|var)"
    r"(?:\W*(?:values?|abs))?\W*"
)
_ROUNDING = 0.01  # Of a column's largest value. A summary is often shown with fewer digits.
_SECOND_TABLE = "this looks like the header of a second table. Give each a file of its own."
# The fewest and the most rows that show a fixed format. Rounded numbers lose their last zeros, so
# ten of them often have as many decimals by chance, and a hundred never.
_FORMAT_ROWS = (10, 100)
_LONGEST_TAIL = 40  # Characters, in which a row's last number is looked for.
_FEWEST_DECIMALS = 3  # People type 0.5 below 0.25 and 0.75.


def only_data_rows(table: Table, layout: TableLayout) -> Table:
    """`table` without repetitions of its header. A total, or another table's header, is refused."""
    texts = {k: held for k, held in enumerate(table.cells) if isinstance(held, pl.Series)}
    if layout.names and len(texts) == layout.width:  # Words turn every column into text.
        keep = ~_equal_rows(texts, list(layout.names))
        if any(layout.units):
            keep &= ~_equal_rows(texts, list(layout.units))
        if not keep.any():
            raise table.error("there are no rows of data. Check that the export finished.")
        if not keep.all():
            texts = {k: held.filter(keep) for k, held in texts.items()}
            table = replace(table, cells=list(texts.values()), lines=table.lines[keep])
        _refuse_second_header(table, texts, layout)
    for k, held in texts.items():
        if k and not re.match(_SUMMARY, held[-1]):
            continue
        rows = held.str.contains(_SUMMARY).arg_true()
        # A word that all rows have labels no summary. Beyond the first column, only last rows do.
        if len(rows) and len(rows) < len(table) and (k == 0 or rows[0] + len(rows) == len(table)):
            raise _summary_error(table, held, rows[0])
    for held in texts.values():
        start = len(held)
        while start and _EXTREME.fullmatch(held[start - 1]):
            start -= 1
        if 1 < start < len(held) and _sums_up(table, start):
            raise _summary_error(table, held, start)
    return table


def _summary_error(table: Table, labels: pl.Series, row: int) -> LinkfitError:
    return table.error(
        f"{labels[row].strip()!r} looks like a summary of other rows, and not like data. "
        "Delete this row, or give it another label.",
        row,
    )


def _sums_up(table: Table, row: int) -> bool:
    """Whether most columns that vary have in `row` the same statistic of the rows above it."""
    matches = []
    for cells in table.cells:
        try:
            values = to_numbers(cells[: row + 1], table.decimal)
        except CellError:
            continue
        above = values[:row][np.isfinite(values[:row])]
        if len(above) > 1 and np.ptp(above) and np.isfinite(values[row]):
            peak = np.abs(above).max()
            extremes = [above.min(), above.max(), peak, np.ptp(above)]
            moments = [above.mean(), above.std(), above.std(ddof=1), above.var(ddof=1)]
            matches.append(np.abs(np.array(extremes + moments) - values[row]) <= _ROUNDING * peak)
    return bool(matches) and 2 * np.sum(matches, axis=0).max() > len(matches)


def tell_of_skipped_rows(table: Table, layout: TableLayout) -> None:
    """Give a note of the comments and titles that look like rows of numbers."""
    distinct = {text: layout.holds_numbers(text) for text in set(table.skipped.values())}
    lines = [line for line, text in table.skipped.items() if distinct[text]]
    if commented := [line for line in lines if is_comment(table.skipped[line])]:
        warn(f"{table.path}: numbers that are commented out are not read ({lines_of(commented)}).")
    if titles := [line for line in lines if not is_comment(table.skipped[line])]:
        if any(layout.repeats_names(table.skipped[k]) for k in table.skipped if k < titles[-1]):
            raise LinkfitError(_SECOND_TABLE, file=table.path, line=layout.titles + 1)
        warn(f"{table.path}: numbers above the header are not read ({lines_of(titles)}).")


def check_last_number(table: Table, end: str) -> None:
    """Refuse a file whose `end`, which has no line end, stops within a number of fixed format."""
    *above, last = end.split("\n")[-min(len(table), _FORMAT_ROWS[1]) :]
    tails = [_last_decimals(row, table) for row in above if row.strip() and not is_comment(row)]
    cut = re.search(r"-?\d+(?:[.,]\d*(?:[eE][-+]?\d*)?)?$", last[-_LONGEST_TAIL:])
    if len(tails) < _FORMAT_ROWS[0] or len(set(tails)) > 1 or not cut or is_comment(last):
        return
    usual, own = tails[0], _last_decimals(last, table)
    if len(usual) > _FEWEST_DECIMALS and own != usual and usual.startswith(own):
        raise table.error(
            f"the file ends at {cut[0]!r}, with fewer digits than the rows above, so it may have "
            "been cut off. Delete this row, or end it with a line break if it is whole.",
            len(table) - 1,
        )


def _last_decimals(row: str, table: Table) -> str:
    """The form of the last number from its decimal mark on, as in .000 or .00e+00, or ''."""
    tail = re.search(rf"[{table.decimal}]\d*(?:e[-+]?\d*)?$", row[-_LONGEST_TAIL:].lower())
    return re.sub(r"\d", "0", tail[0]).replace("-", "+") if tail else ""


def _equal_rows(texts: dict[int, pl.Series], cells: list[str]) -> np.ndarray:
    """(rows,) whether each row consists of `cells`."""
    equal = np.ones(len(texts[0]), bool)
    for held, cell in zip(texts.values(), cells, strict=False):
        if equal.any():
            equal &= (held.str.strip_chars() == cell).to_numpy()
    return equal


def _refuse_second_header(table: Table, texts: dict[int, pl.Series], layout: TableLayout) -> None:
    """Refuse a row with a different word in each column of numbers."""
    numeric = sorted(layout.numeric)
    if len(numeric) < 2:
        return
    worded = [texts[k].str.contains(r"^\s*[^\W\d]") for k in numeric[:2]]
    for row in (worded[0] & worded[1] & (texts[numeric[0]] != texts[numeric[1]])).arg_true()[:100]:
        cells = [texts[k][row] for k in numeric]
        if not any(is_missing(cell) or is_amount(cell) or is_list(cell) for cell in cells):
            raise table.error(_SECOND_TABLE, row)
