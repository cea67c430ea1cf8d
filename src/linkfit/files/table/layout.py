"""Find, from the first lines of a text table, its separator, header, units and first row."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from statistics import median_high

from linkfit.files import units
from linkfit.files.table.cells import (
    decimal_mark,
    is_amount,
    is_comment,
    is_complex,
    is_dash,
    is_list,
    is_missing,
    is_number,
    means_a_number,
)
from linkfit.files.table.headers import Column, Heading

# In order of preference. None stands for runs of blanks.
_SEPARATORS = ("\t", ";", "|", ",", None)

_FEWEST_IN_ROW = 3  # Numbers. A line with fewer is more likely a setting, such as 'Rate,1000'.
# What may stand before a header's first name.
_LEAD_IN = re.compile(
    r"^(?:(?:(?:joint|axis|column)[ _]?)?(?:order|names)|columns|joints|fields)\s*[:=]\s*(?=\S)",
    re.I,
)
_STATISTIC = re.compile("|Smp|Avg|Min|Max|Tot|Std")  # Below the units, in Campbell's TOA5.
_LONGEST_LABEL = 300  # Characters. Each of its columns looks at its words.
_UPPER_ROWS = 2  # Of a header, as with 'Actual' above 'Position' above the joints.

#: Cells by their line's index.
Rows = dict[int, list[str]]
#: For tables whose cells need not be numbers. Given a line's cells, it says how many of them each
#: row must have if that line is the header, and 0 if it is not.
HeaderTest = Callable[[list[str]], int]


@dataclass(frozen=True, kw_only=True)
class TableLayout:
    """`titles` counts the lines above the header, and `start` those above the first row of data.

    `names` is empty without a header. A row may stop after `needed` of its `width` cells, since
    only text follows. `numeric` lists the columns in which those lines have numbers, and `numbered`
    says that a row such as '#3,...' is a label and no comment. `below` has the labels that stand
    under the header.
    """

    separator: str | None
    titles: int
    start: int
    names: Sequence[str]
    units: Sequence[str]
    width: int
    needed: int
    numeric: Collection[int] = ()
    decimal: str = "."
    numbered: bool = False
    below: Sequence[str] = ()

    def is_labelled_row(self, comment: str) -> bool:
        """Whether a line such as '#A2,0.4,0.2' is a row, whose label only starts like a comment."""
        if re.match(r"\s*(?:#+|//)\s+\D", comment) or (
            self.separator is None and comment[1:2] == " "
        ):
            return False  # The blank shows a row that is commented out.
        cells = _split(comment, self.separator)
        if not self.numbered or not self.needed <= len(cells) or _filled_width(cells) > self.width:
            return False
        values = [cells[k] for k in self.numeric if not is_missing(cells[k])]
        return bool(values) and all(map(_is_value, values))

    def holds_numbers(self, skipped: str) -> bool:
        """Whether a comment or a title looks like a row of data, of this table or of another."""
        cells = [cell for cell in _split(skipped.lstrip("#%/ \t"), self.separator) if cell]
        count = len([cell for cell in cells if _is_value(cell) or means_a_number(cell)])
        fewest = 2 if count == len(cells) else _FEWEST_IN_ROW
        return count >= min(fewest, len(self.numeric) or 1) and 2 * count >= len(cells)

    def headings(self, titles: dict[int, str]) -> list[tuple[Heading, ...]]:
        """Each column's labels among the `titles`, by their line, that stand just above the header.

        A label reaches to the next one, as a merged cell does, from the start of its block.
        """
        found: list[tuple[Heading, ...]] = [()] * self.width
        first = next((k for k, name in enumerate(self.names) if name), 0)
        for line in range(self.titles, self.titles - _UPPER_ROWS, -1) if self.names else ():
            cells = [] if is_comment(text := titles.get(line, "")) else _split(text, self.separator)
            if not any(cells[first:]) or (all(cells) and len(cells) < self.width):
                break
            is_title = _is_title(cells[first:], self.width - first)
            heading = None
            for k, cell in enumerate(self._aligned(cells)):
                if cell or (heading and units.quantity_of(heading.unit) == "time"):
                    heading = _heading(cell, line, is_title)
                if heading:
                    found[k] = (heading, *found[k])
        for k, cell in enumerate(self.below[: self.width]):
            if heading := _heading(cell, self.start, is_title=False):
                found[k] = (*found[k], heading)
        return found

    def _aligned(self, cells: list[str]) -> list[str]:
        """One cell a column. The only label over a block of names that recur moves to its start."""
        cells = [*cells, *[""] * self.width][: self.width]
        counts = Counter(self.names)
        blocks: list[dict[str, int]] = [{}]
        for k, name in enumerate(self.names):
            recurs = counts[name] > 1 and not re.search("(?i)time|zeit|^t?$", name)
            if name in blocks[-1] or not recurs:
                blocks.append({})
            if recurs:
                blocks[-1][name] = k
        for block in blocks:
            labelled = [k for k in block.values() if cells[k]]
            if len(labelled) == 1:
                label, cells[labelled[0]] = cells[labelled[0]], ""
                cells[min(block.values())] = label
        return cells

    def repeats_names(self, title: str) -> bool:
        """Whether a `title` starts with the header's first names."""
        return len(self.names) > 1 and _split(title, self.separator)[:2] == list(self.names[:2])


def _is_title(cells: list[str], width: int) -> bool:
    """Titles and settings fill a row's first cells. Labels leave gaps, or fill the whole row."""
    filled = _filled_width(cells)
    if any(cell.endswith((":", "=")) or is_number(cell) for cell in cells):
        return True
    if not any(cells[: filled - 1]) and len(re.findall(r"(?<!\S)\w", cells[filled - 1])) > 2:
        return True  # A phrase that stands alone, as a centred title does.
    return all(cells[:filled]) and (filled < width or filled <= 2)


def _heading(cell: str, line: int, is_title: bool) -> Heading | None:
    if is_missing(cell):
        return None
    if units.is_unit(bare := cell.strip("[]()")) and bare not in ("A", "a"):  # A is a label.
        return Heading("", bare, line, is_title)
    label = Column.from_header(0, cell[:_LONGEST_LABEL])
    if units.is_unit(label.unit):
        return Heading(label.name, label.unit, line, is_title)
    return Heading(label.header, "", line, is_title)


def layout_by_numbers(
    lines: Sequence[str], expect: Collection[str] = (), separator: str | None = None
) -> TableLayout:
    """The layout of a table that starts with `lines`. A row with all of `expect` is the header."""
    live = {i: line for i, line in enumerate(lines) if line.strip() and not is_comment(line, True)}
    separator = separator or _separator(list(live.values()))
    layout = _layout(lines, live, expect, separator)
    if layout.names and not layout.numeric:  # Every label may start like a comment.
        for i, line in enumerate(lines[layout.start :], layout.start):
            label, *rest = _split(line.lstrip("#%/ "), layout.separator) or [""]
            if not is_amount(label) and len(rest) + 1 >= layout.width and any(map(_is_value, rest)):
                live[i] = line
        layout = _layout(lines, dict(sorted(live.items())), expect, separator)
    while layout.start and layout.start == layout.titles:  # So may the first, without a header.
        if not layout.is_labelled_row(lines[layout.start - 1]):
            break
        layout = replace(layout, start=layout.start - 1, titles=layout.titles - 1)
    return layout


def _layout(
    lines: Sequence[str], live: dict[int, str], expect: Collection[str], separator: str | None
) -> TableLayout:
    """The layout that the `live` ones of `lines`, by their index, give."""
    rows = {i: cells for i, line in live.items() if any(cells := _split(line, separator))}
    counts = {i: len(list(filter(_is_value, cells))) for i, cells in rows.items()}
    plain = [i for i, cells in rows.items() if any(map(is_number, cells))]
    if plain and sum(map(bool, counts.values())) == len(plain) + 1:
        # One row of amounts above rows of plain numbers is a header, such as 'time,0°,45°,90°'.
        counts.update({i: 0 for i in rows if i < plain[0]})
    counts.update(dict.fromkeys(_channel_numbers(rows), 0))
    settings = _settings(rows, counts)
    rows = {i: cells for i, cells in rows.items() if i not in settings}
    usual = median_high([count for count in counts.values() if count] or [0])
    first = next((i for i in rows if counts[i] > usual / 2), len(lines))
    full = [cells for i, cells in rows.items() if i >= first and counts[i]]
    width = median_high([_filled_width(cells) for cells in full] or [0])

    header = next((i for i in rows if _has_names(rows[i], expect, usual)), None)
    if header is not None and header + 1 in rows and not counts[header + 1]:
        is_merged = _filled_width(rows[header + 1]) > _filled_width(rows[header])
        header = None if is_merged else header  # The names are labels above the header.
    if header is None:
        header = _header_line({i: rows[i] for i in rows if i < first and not counts[i]}, width)
    unit_row: list[str] = []
    below: list[str] = []
    if header is None:
        start = titles = next((i for i in rows if _is_data(rows[i], width)), first)
        names, unit_row = _commented_header(lines[:start], separator, width)
    else:
        titles, names = header, rows[header]
        unit_row, start = _unit_row(rows, header)
        lower = next((i for i in rows if i >= start), None)
        if lower is not None and not counts[lower] and lower < first:
            cells = rows[lower]
            if _tells_apart(cells, names):
                below, start = cells, lower + 1
            elif all(map(_STATISTIC.fullmatch, cells)) and unit_row:
                start = lower + 1
            elif header and not names[0] and _filled_width(cells) == 1:  # pandas names its index.
                names, start = [cells[0], *names[1:]], lower + 1
    if names:
        width = _filled_width(names)
        names = [_LEAD_IN.sub("", names[0]), *names[1:]]

    body = [cells for i, cells in rows.items() if i >= start]
    numeric = {k for cells in body for k, cell in enumerate(cells[:width]) if _is_value(cell)}
    return TableLayout(
        separator=separator,
        titles=titles,
        start=start,
        names=names[:width],
        units=unit_row,
        width=width,
        needed=max(numeric, default=0) + 1,
        numeric=numeric,
        decimal=decimal_mark((cell for cells in body for cell in cells), separator),
        numbered=0 not in numeric,
        below=below,
    )


def _tells_apart(labels: list[str], names: list[str]) -> bool:
    """Whether `labels` stand under `names` that recur, and make each column's pair unique."""
    pairs = [pair for pair in zip(names, labels, strict=False) if pair[0]]
    if len(labels) != len(names) or not all(label for _, label in pairs):
        return False
    return len(set(pairs)) == len(pairs) > len({name for name, _ in pairs})


def _channel_numbers(rows: Rows) -> list[int]:
    """Headers such as an oscilloscope's 'x-axis,1,2', which only a row of units shows to be one."""
    return [
        i
        for i, (label, *numbers) in rows.items()
        if label[:1].isalpha()
        and all(number.isdigit() and len(number) == 1 for number in numbers)
        and len(set(numbers)) == len(numbers) == len(rows.get(i + 1, ())) - 1 > 0
        and all(map(units.is_unit, rows[i + 1]))
    ]


def _has_names(cells: list[str], expect: Collection[str], usual: int) -> bool:
    """Beside most of a row's `usual` number of values the names are data, as in a ROS message."""
    if not expect or not set(expect) <= set(cells):
        return False
    values = [cell for cell in cells if cell not in expect and _is_value(cell)]
    return len(values) <= usual / 2


def _settings(rows: Rows, counts: dict[int, int]) -> set[int]:
    """Lines such as 'Samples,600,600' that a header parts from rows which start with a number.

    `counts` has how many values each of the `rows` holds.
    """
    valued = [i for i in rows if counts[i]]
    unlabelled = [i for i in valued if not rows[i][0][:1].isalpha()]
    if 2 * len(unlabelled) <= len(valued):
        return set()
    width = _filled_width(rows[unlabelled[0]])
    headers = [i for i in rows if i < unlabelled[0] and not counts[i]]
    headers = [i for i in headers if _filled_width(rows[i]) >= width]
    headers = [i for i in headers if not re.match(r"(?i)units?$", rows[i][0])] or headers
    if not headers or headers[0] < valued[0]:  # Below a header they are rows with labels.
        return set()
    return {i for i in valued if i < headers[-1]}


def layout_by_header(lines: Sequence[str], test: HeaderTest) -> TableLayout | None:
    """The layout under the first line that passes `test`. A comment counts if no other does."""
    for header in sorted(range(len(lines)), key=lambda i: lines[i].startswith(("# ", "% "))):
        for separator in _SEPARATORS:
            text = lines[header].lstrip("#% ")
            names = _split(text, separator) if separator else split_on_blanks(text, 0)
            if needed := test(names):
                live = {i: line for i, line in enumerate(lines) if not is_comment(line)}
                rows = {i: c for i, line in live.items() if any(c := _split(line, separator))}
                unit_row, start = _unit_row(rows, header)
                return TableLayout(
                    separator=separator,
                    titles=header,
                    start=start,
                    names=names,
                    units=unit_row,
                    width=len(names),
                    needed=needed,
                )
    return None


def _split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return split_on_blanks(line)
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def split_on_blanks(line: str, width: int | None = None) -> list[str]:
    """Cells between blanks. A unit in brackets stays with its name, and quotes hold text.

    If that gives over `width` cells, the columns may be aligned by wider gaps, or else a bare unit
    belongs to the cell before it.
    """
    cells = line.split()
    if '"' in line or "[" in line or "(" in line:
        words = re.findall(r'"[^"]*"|[^\s\[(]\S*(?: [\[(][^\s\])]*[\])])?|\S+', line)
        # A lone quote stays, since it may mark inches.
        cells = [word[1:-1] if word[0] == word[-1] == '"' else word for word in words]
    if width is None or len(cells) <= width:
        return cells
    if len(aligned := re.split(r"\s{2,}|\t", line.strip())) == width:
        return aligned
    joined = cells[:1]
    for cell in cells[1:]:
        if units.quantity_of(cell):
            joined[-1] += f" {cell}"
        else:
            joined.append(cell)
    return joined


def _is_value(cell: str) -> bool:
    return is_amount(cell) or is_complex(cell) or is_list(cell)


def _is_data(cells: list[str], width: int) -> bool:
    """Rows with gaps, or short ones, may stand above the first full one. They are no titles."""
    if len(cells) >= width and (any(map(_is_value, cells)) or all(map(is_missing, cells))):
        return True
    return all(map(_is_value, cells))


def _separator(lines: list[str]) -> str | None:
    if 2 * len(list(filter(is_complex, lines))) > len(lines):
        return ";"  # One value a line, which may have blanks in it.
    # Under a header without a comma, 0,5 is one number.
    rest = [line.strip() for line in lines[1:]]
    single = all(is_number(line) and " " not in line for line in rest)
    if single and "," in "".join(rest) and "," not in lines[0] and not is_number(lines[0]):
        return ";"
    return max(_SEPARATORS, key=lambda candidate: _fit(lines, candidate))


def _fit(lines: Collection[str], separator: str | None) -> tuple[int, int]:
    """How much of the text `separator` turns into numbers; failing that, how often it occurs."""
    holding = [line for line in lines if separator is None or separator in line]
    rows = [cells for line in holding if len(cells := _split(line, separator)) > 1]
    # In "400, 100" the comma is a separator, and no decimal mark with nothing after it.
    is_blank = separator in (None, "\t")
    filled = (cell for cells in rows for cell in cells if not (is_blank and cell[-1:] == ","))
    digits = sum(len(c) for c in filled if is_amount(c) or (c[-1:] in "])}" and is_list(c)))
    if separator is None:
        # One column under a header such as 'force in N' must not be split at its blanks.
        return (digits if 2 * len(rows) > len(lines) else -1), -1
    return digits, 0 if digits else len(rows)


def _filled_width(cells: list[str]) -> int:
    return max((k + 1 for k, cell in enumerate(cells) if cell), default=0)


def _unit_row(rows: Rows, header: int) -> tuple[list[str], int]:
    """The row of units below the header, if there is one, and the index of the line after."""
    below = next((i for i in rows if i > header), None)
    if below is not None and _is_unit_row(rows[below]):
        return rows[below], below + 1
    return [], header + 1


def _is_unit_row(cells: list[str]) -> bool:
    dashes = list(filter(is_dash, cells))
    filled = [cell for cell in cells if not is_missing(cell) and not is_dash(cell) and cell != "1"]
    if not filled:
        return len(dashes) == len(list(filter(None, cells))) > 0
    if any(map(_is_value, filled)):
        return False
    known = [
        cell
        for cell in filled
        if units.is_unit(cell) or re.match(r"[\[(](?![-\d.]+\W)|[\[(]1[/\])]", cell)
    ]
    # A lone 'A' in a row without numbers is a label, not amperes.
    lone_letter = len(filled) == 1 and len(filled[0]) == 1 and (len(cells) > 2 or "1" in cells)
    lone_letter &= not (dashes and filled[0] == "s")
    return 2 * len(known) >= len(filled) and not lone_letter


def _header_line(rows: Rows, width: int) -> int | None:
    """Of rows without numbers, the one that names the most columns; of equals, the lowest."""
    named = {i: len({cell for cell in cells if not is_missing(cell)}) for i, cells in rows.items()}
    wide = [i for i, cells in rows.items() if named[i] and 2 * len([*filter(None, cells)]) > width]
    wide = [i for i in wide if not re.match(r"(?i)units?\s*[:=]", rows[i][0])] or wide
    candidates = [i for i in wide if i == wide[0] or not _is_unit_row(rows[i])]
    # A header that is too narrow is still a header, so that its rows are refused as too wide.
    candidates = candidates or [i for i in list(rows)[-1:] if named[i] > 2]
    best = max(candidates, key=lambda i: (min(named[i], width or named[i]), i), default=None)
    # Rows with gaps may stand between the header and its repetition.
    return None if best is None else next(i for i in rows if rows[i] == rows[best])


def _commented_header(
    lines: Sequence[str], separator: str | None, width: int
) -> tuple[list[str], list[str]]:
    """The names in a last comment such as '# x y z', as NumPy and rostopic write them.

    Also their units, if a comment below them lists those.
    """
    unit_row: list[str] = []
    for comment in reversed([line for line in lines if is_comment(line)]):
        text = comment.lstrip("#%/` \t")
        splits = (_split(text, candidate) for candidate in (separator, ",", None))
        cells = next((cells for cells in splits if _filled_width(cells) == width), [])
        if cells and not unit_row and all(units.is_unit(cell) for cell in cells if cell):
            unit_row = cells
        elif re.search(r"(?i)^units?\b|\w in \w", text) and not (cells and "," in text):
            continue  # A remark on units, which may have as many words as there are columns.
        elif any(map(is_number, cells)):
            continue  # A row that is commented out.
        else:
            return cells, unit_row
    is_named = all(len(cell) == 1 for cell in unit_row)  # Alone, '# s,v' holds names.
    return (unit_row, []) if is_named else ([], unit_row)
