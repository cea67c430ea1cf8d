"""A column's header, and the name and unit that it states."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from unicodedata import normalize

from linkfit.errors import some
from linkfit.files import units
from linkfit.files.table.cells import is_dash, is_missing, unguard

_LONGEST_HEADER = 500  # The patterns below take more than linear time.
_FACTOR_AFTER_UNIT = re.compile(r"(.*[\[(][^\[\]()]+)([\])]) ?([x×*/] ?\d[\d.e^-]*)")
_BRACKETED = re.compile(r"(.*[^\s_/])[\s_/]*[\[(]([^\[\]()]*[^\[\]()\d\s][^\[\]()]*)[\])]")
_IN_OTHER_BRACKETS = re.compile(r"(.*[^\s_])[\s_]*[<{]([^<>{}]+)[>}]")
_SINCE = re.compile(r"(\S+) (?:since|from|after|relative)\b.*")
_TORQUE_SUFFIX = re.compile(rf"(.+?)[_ /.-]+({units.TORQUE})")
# Without a separator, only a name for what is measured shows where the unit starts.
_GLUED = re.compile(
    r"(.*(?:time|stamp|zeit|angle|theta|roll|pitch|yaw|pos|position|freq|frequency)"
    r"|[txyz]|r[xyz]|(?:.*[_ ])?(?:q|qd|j|a|joint|axis|theta|angle|pos|vel)[_ ]?\d+)([a-zμ]{2,})",
    re.I,
)
_NAME_PART = re.compile(r"[A-Z]?[a-zμ]+|[A-Z]+(?![a-z])|°")
# Within a name these are more often words, or initials as in ft_x and cm_x.
_ALSO_WORDS = ("in", "min", "ft", "foot", "feet", "cm", "rev", "turns", "day", "meter", "second")
_SUFFIXED = re.compile(r"(.+?)(?:[_ ]in[_ ]|[_ /.-]+|(?=°))([^_ /.-]+)")
# Short endings such as those of jointS, qMin and voltageIn are seldom units.
_CAMEL_CASE = re.compile(
    r"(.*?[a-z\d]|[XYZT])(?:In)?(?!(?:In|Min|Ft|Rev|Ma)$)([A-Z][a-z]+|MM|(?<=[xyz])M|(?<=force)N)"
    r"((?:PerS(?:ec(?:ond)?)?|S|Sec)2?)?"
)
#: Endings such as those of V_in and channel_a, and the stems after which they are units after all.
_SELDOM_UNITS = {
    "in": r"[xyz]$|pos|dis|len|defl|height|^[adr]$|\d$",
    "o": r"ang|theta|roll|pitch|yaw|^r[xyz]$|\d$",
    "a": r"curr|eff|^i\d*$",
    "h": r"time|^t$",
}
# Units that are not SI and have no place in `units.SIZES`. The px of tcp_px is a position.
_ODD_UNITS = "|".join(sorted(units.UNCONVERTIBLE.keys() - {"px", "grad"}))
_ODD_SUFFIX = re.compile(rf"(?<=\w[_ /])(?:{_ODD_UNITS})$|(?<=\w/)(?:pi|π)$", re.I)
_RATE_SUFFIX = re.compile(
    r".+?[_ \d]([a-z]{2,}|m)(?:[_/p]|[_ ]per[_ ])s(?:ec(?:ond)?)?"
    r"([_^]?2|²|[_/]?s|[_ ]squared)?(?:[_ ][a-z]+)*",
    re.I,
)


def name_key(name: str) -> str:
    """`name` without letter case, blanks and punctuation: 'Joint 1' and 'joint_1' are equal."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", name).casefold())


def are_opposed(first: str, second: str) -> bool:
    """Whether names with one `name_key` differ by a sign, as 4+Z and 4-Z do, or x and -x."""
    minus = "-" if "+" in first + second else r"(?<![^\W_])-(?=\w)|(?<=\w)-(?!\w)"
    return bool(re.search(minus, first)) != bool(re.search(minus, second))


@dataclass(frozen=True)
class Heading:
    """A label, such as 'Actual' or 'Force [kN]', that `line` gives to a column and its neighbours.

    It `is_title` if it may as well be a title or a setting, which are about no certain columns.
    """

    name: str
    unit: str
    line: int
    is_title: bool


@dataclass(frozen=True)
class Column:
    """`header` as the file has it, and the `name` and `unit` ('' if none) read from it.

    Some formats also state the `abscissa`, a column of times or frequencies, and a response's
    `motion_level`: 0, 1 or 2 for a displacement, velocity or acceleration.
    """

    index: int
    header: str
    name: str
    unit: str = ""
    abscissa: "Column | None" = None
    motion_level: int | None = None
    headings: tuple[Heading, ...] = field(default=(), kw_only=True)

    @classmethod
    def from_header(cls, index: int, header: str, unit: str = "") -> "Column":
        """A unit in the header's brackets takes the place of `unit`, from a row of units."""
        header = name = unguard(header.strip())
        unit = unit.strip(" []()")
        bracketed = len(header) < _LONGEST_HEADER and _BRACKETED.fullmatch(
            _FACTOR_AFTER_UNIT.sub(r"\1 \3\2", header)
        )
        # Above a row of units, the brackets of a(i-1) hold a subscript.
        if bracketed and not (unit and re.fullmatch(r"[ij][-−\s1]*", bracketed[2])):
            name, unit = bracketed[1], bracketed[2].strip()
        elif len(header) < _LONGEST_HEADER and (other := _IN_OTHER_BRACKETS.fullmatch(header)):
            name, unit = other.groups() if units.is_unit(other[2]) else (name, unit)
        if (since := _SINCE.fullmatch(unit)) and units.quantity_of(since[1]):
            unit = since[1]
        return cls(
            index, header, name, "" if is_missing(unit) or is_dash(unit) or unit == "1" else unit
        )

    @property
    def full_name(self) -> str:
        """Its name after the labels above it, as in 'Actual x'."""
        above = [heading.name for heading in self.headings if not heading.is_title]
        return " ".join([*filter(None, above), self.name])

    def without_suffix(self) -> "Column":
        """This column, with an ending such as that of 'x_mm' or 'timeMs' taken as its unit."""
        name, unit = _split_suffix(self.name)
        agrees = not self.unit or units.symbol(self.unit) == units.symbol(unit)
        return replace(self, name=name, unit=unit) if unit and agrees else self

    def evident_unit(self) -> str:
        """The unit of a column that could hold anything, or ''."""
        if self.unit:
            return self.unit
        rate = len(self.header) < _LONGEST_HEADER and _RATE_SUFFIX.fullmatch(self.header)
        if rate and units.quantity_of(rate[1]) in ("length", "angle"):
            return f"{rate[1]}/s²" if rate[2] else f"{rate[1]}/s"
        suffix = replace(self, name=self.header).without_suffix().unit
        if not suffix:
            return self.odd_unit()
        return "" if suffix.lower() in _SELDOM_UNITS else suffix

    def odd_unit(self) -> str:
        """The header's ending, if that is a unit which linkfit does not convert, or ''."""
        odd = _ODD_SUFFIX.search(self.header)
        return odd[0] if odd else ""

    def renamed(self, header: str) -> "Column":
        """This column under another `header`. It keeps its unit unless that has one."""
        unit, stem = self.evident_unit(), self.without_suffix()
        if not unit and re.search(_SELDOM_UNITS.get(stem.unit.lower(), ""), stem.name.lower()):
            unit = stem.unit
        return Column.from_header(self.index, header, unit)


def _split_suffix(name: str) -> tuple[str, str]:
    """The stem of `name`, and the unit at its end or within it, or ''."""
    if len(name) >= _LONGEST_HEADER or name_key(name).endswith("ofday"):
        return name, ""
    if re.fullmatch(r"(?i)(?:[xyz]|q\d*)_lb", name):  # A lower bound.
        return name, ""
    if re.fullmatch(r"(?i)(?!f|kraft|load|thrust).*kp", name):  # A gain, and no kilopond.
        return name, ""
    if match := _TORQUE_SUFFIX.fullmatch(name):
        return match[1], match[2]
    if (match := _SUFFIXED.fullmatch(name)) and units.is_unit(match[2]):
        return match[1], match[2]
    if (match := _CAMEL_CASE.fullmatch(name)) and units.is_unit(match[2]):
        stem, unit, rate = match.groups()
        if units.quantity_of(unit):
            unit = unit.lower()
        if rate:
            unit += "/s²" if rate.endswith("2") else "/s"
        return stem, unit
    if (match := _GLUED.fullmatch(name)) and _is_plainly_unit(match[2], match[1]):
        return match[1], match[2]
    for part in _NAME_PART.finditer(name):
        before, after = name[: part.start()], name[part.end() :]
        stem = f"{before.rstrip('_ ')}_{after.lstrip('_ ')}".strip("_")
        # In acc_45deg it is an amount, and in deg_per_s only a part of the unit.
        is_part = before[-1:].isdigit() or re.match(r"(?i)[_ /]?(?:per|s(?:ec)?2?(?![a-z]))", after)
        if not is_part and re.search(r"[^\W\d_]", stem) and _is_plainly_unit(part[0], stem):
            return stem, part[0]
    return name, ""


def _is_plainly_unit(word: str, stem: str) -> bool:
    """Whether `word`, in a name that is otherwise `stem`, can be nothing but its unit."""
    if (len(word) < 2 and word != "°") or word.lower() in _ALSO_WORDS:
        return False
    quantity = units.quantity_of(word)
    if quantity == "time":
        return bool(re.search("time|stamp|zeit|elapsed|^t$", stem.lower()))
    if quantity == "frequency":
        return bool(re.search("freq|speed|vel|^f$", stem.lower()))
    return quantity is not None


def quoted_headers(columns: Sequence[Column]) -> str:
    """For a message."""
    return some(repr(column.header) for column in columns)
