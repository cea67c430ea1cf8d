"""The units that a title or a comment states, as in 'Units: mm, deg' or 'angles in degrees'."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal
from unicodedata import normalize

from linkfit.files import units
from linkfit.files.table.cells import is_missing

Part = Literal["joints", "tool"]
_PARTS: dict[Part, re.Pattern[str]] = {
    "joints": re.compile("joints?"),
    "tool": re.compile("tcp|tool|poses?|orientations?|rpy|euler|cartesian"),
}


@dataclass(frozen=True)
class Statement:
    """A `unit` that `line` gives to the columns called `names`, or else to all of its kind.

    It is not `certain` where the words may be about something else, as in 'tolerance in mm'.
    `subject` is the last word before the unit. Line 0 is the name of a sheet, and among arrays a
    variable's name stands for the line. `part` is the one part of an arm that it speaks of, if any.
    `odd` is what a unit measures that is scaled or unknown, such as '0.1 mm'.
    """

    unit: str
    line: int | str
    names: tuple[str, ...] = ()
    certain: bool = True
    subject: str = ""
    part: Part | None = None
    odd: units.Quantity | None = None

    @property
    def quantity(self) -> units.Quantity | None:
        return self.odd or _quantity(self.unit)

    @property
    def place(self) -> str:
        return place_of(self.line)


def place_of(line: int | str) -> str:
    if isinstance(line, str):
        return line
    return f"line {line}" if line else "the sheet's name"


_TOKEN = re.compile(
    rf"[-+]?\d+(?:[.,]\d+)?|[mk]?N[ ·*.-]m\b|{units.TORQUE}\b"
    r"|(?:[^\W\d]\w*|°)(?:/s(?:ec)?(?:\^?2)?\b)?|[^\s\"']"
)
# Patterns of dates, temperatures, 'degrees of freedom', paths and file names.
_NO_UNITS = re.compile(
    r"\b(?:(?:y{2,4}|dd|hh?)[-/:.]mm|mm[-/:.](?:dd|ss|yy))\S*|(?:°|\bdeg(?:rees?)?) ?"
    r"(?:[cfk]|celsius|fahrenheit|of freedom)\b|\\\S+|(?<!\w)\w+\.(?:csv|txt|xlsx?)\b",
    re.I,
)
_UNIT_WORD = re.compile(r"units?|einheit(?:en)?|unités?|unidad(?:es)?")
_SUBJECTS: dict[units.Quantity, re.Pattern[str]] = {
    "length": re.compile(
        r"(?:length|distance|dimension|translation|displacement|deflection)s?|xyz|linear|längen?"
    ),
    "angle": re.compile(
        r"(?:angle|orientation|rotation|phase)s?|rpy|angular|winkel|[aá]ngulos|angoli"
    ),
    "time": re.compile(r"time(?:stamp)?s?|stamps?|zeit|t|temps|tiempo"),
    "frequency": re.compile(r"frequency|frequencies|freq"),
}
# Words for the table's content, whose unit is then one of length or of angle.
_CONTENT = re.compile(
    r"(?:position|coordinate|joint|value|pose|posture|configuration|(?:way)?point|target|number"
    r"|measurement|parameter|column|table|log|path|reading)s?|trajectory|data|all|everything|dh"
    r"|(?:q|j|theta)\d*|pendant"
)
_FILLER = re.compile(
    r"in|en|is|are|and|of|the|all|given|measured|expressed|recorded|stated|use[ds]?|using"
)
_SIGNAL = re.compile(
    "vel|speed|acc|force|load|thrust|torque|moment|couple|tau|effort|current|volt|response|excitation"
    "|input|output|signal|channels"
)
# Durations that say nothing of the clock's unit.
_NOT_THE_CLOCK = ("exposure", "shutter", "timeout", "latency", "delay")
#: What is likely meant where SI is denied, as in 'is_radian=False'.
_INSTEAD = {"rad": "deg", "m": "mm"}
# With one of these, the unit is denied or belongs to something else.
_ASIDE = re.compile(
    r"not?|never|from|was|were|converted|originally|instead|than|if|(?:error|tolerance|offset"
    r"|limit|step|interval|period|duration|increment|resolution|residual|rate|temperature)s?"
    r"|accuracy|precision|uncertainty|noise|radius|diameter|sampl(?:e|ing)|cycle|exposure"
    r"|cable|stylus|probe|max(?:imum)?|supply"
)
# Units that are also ordinary words or initials.
_ALSO_WORDS = frozenset(
    ["m", "s", "h", "o", "in", "min", "us", "um", "ft", "rev", "sec", "second", "minute", "hour"]
    + ["day", "days", "hours", "minutes", "turns"]
    + ["meter", "metre", "foot", "feet", "degree", "n", "g", "v", "a", "ma", "pa", "si", "kp"]
    + [*units.UNCONVERTIBLE]
)
_AFTER_UNIT = ("and", "for", "units", "from", "since", "after", "above", "relative", "with")
_LINKS = ("for", "at", "on", "as")
_OWN = re.compile("note|alle|euler|axis|link|tcp|tool|elapsed|with|for")
_SI = ("m", "rad", "s")
_MOST_WORDS = 30  # Before a unit. What lies further back is not about it.
_NUMBER = r"\d+(?:\.\d+|(?<=\b0),\d+)?(?:(?:e|\^|\*\*|/|(?<=10)(?=[-−]))[-−+]?\d+)?"
_PI = r"(?:2 ?\*? ?)?(?:pi|π)\b"
_ANY_UNIT = r"(?:[^\W\d_]+|°)(?:/s(?:ec)?(?:\^?2)?)?"
# What may be a unit with a factor, or a unit of angle that `units` does not have.
_ODD_UNIT = re.compile(
    rf"(?<![\w.])(?=(?P<odd>(?:{_PI}(?:[ *·]*rad(?:ian)?s?)?|{units.PART_TURNS})"
    rf"|(?:(?P<factor>{_NUMBER})[ *·]*|(?:ten|hundred|thousand)ths? of (?:an? )?)"
    rf"(?P<unit>{_ANY_UNIT})|(?P<first>{_ANY_UNIT}) ?(?:[/*×]|x ) ?(?:{_PI}|10+|0\.0*1))"
    rf"(?![\w/]|\.\d| +(?!(?:{'|'.join(_AFTER_UNIT)})\b)\w))",
    re.I,
)
_UNITS_SETTING = re.compile(
    rf"(?:\b(?:(?P<angle>angles?|angular)|(?P<length>lengths?))[ _]?|(?:^|[#%/,;])[\s\"']*+)"
    rf"(?:{_UNIT_WORD.pattern})\s*(?P<mark>[:=,;\t])(?P<items>[^:=]*+)(?P<more>[:=])?",
    re.I,
)
# An oscilloscope's 'Vertical Scale' is that of its screen.
_FACTOR_SETTING = re.compile(
    r"(?:\bscal(?:e|ing)[ _]?factor|^\W*scal(?:e|ing)|\bmultiplier|skalierung(?:sfaktor)?"
    rf"|\b(?:multipl(?:y|ied)|divided?|scaled) by)[\s:=,;]+(?P<factor>{_NUMBER})(?![\w:.]|\s*%)",
    re.I,
)
_OF_THE_PACE = re.compile(r"(?:vel|speed|acc|time)\w*[ _]scal", re.I)  # A planner's setting.
_SCALE = re.compile(r"0[.,]0*1|1/10+|(?:1e|10\D*)[-−]\d+", re.I)
_LEADS_TO_UNIT = ("in", "en", "multiples", "fractions")


def statements(remark: str, line: int | str, names: Collection[str] = ()) -> Iterator[Statement]:
    """What `remark` says of units. `names` are those of the table's columns, in lower case."""
    text = _NO_UNITS.sub(" _ ", normalize("NFKC", remark.replace("º", "°")))
    scale = None if _OF_THE_PACE.search(text) else _FACTOR_SETTING.search(text)
    if scale and not re.fullmatch(r"1(?:\.0*)?", scale["factor"]):
        for quantity in ("angle", "length", None):
            yield Statement(f"×{scale['factor']}", line, certain=False, odd=quantity)
    name, unit, *rest = (cell.strip() for cell in [*re.split("[,;\t]", text), ""])
    if rest[1:] and name.lower() in names and units.is_unit(unit) and _is_number(rest[0]):
        yield Statement(unit, line, (name.lower(),))  # In a list of channels: 'force,kN,10'.
        return
    odd, text = _odd_statements(text, line, names)
    yield from odd
    tokens = [part for token in _TOKEN.findall(text) for part in _parts(token, names)]
    tokens.append("")  # Each token has one after it.
    listed = _listed(tokens)
    clause: list[str] = []  # The words that lead up to a unit, or to the list that it is in.
    fresh: list[str] = []
    previous = ""
    for k, token in enumerate(tokens[:-1]):
        if not _stands_as_unit(tokens, k):
            if token[:1].isalpha():
                fresh.append(token.lower())
            elif _ends_clause(tokens, k, names):
                fresh = []
            continue
        if not all(map(_FILLER.fullmatch, fresh)) or not clause:
            clause = fresh[-_MOST_WORDS:]
        elif sum(word in names for word in clause) == 1 and not units.factor(previous, token):
            clause = []  # In 'time in ms; degrees' the column has its unit already.
        is_flag = fresh[-1:] in (["is"], ["use"])
        is_denied = "not" in fresh[-2:] and not previous
        fresh, previous = [], token
        if k and _is_number(tokens[k - 1]):
            continue  # '5 mm' is an amount.
        after = next((t for t in tokens[k + 1 : k + 4] if t not in ")]:=,;"), "")
        is_off = after.lower() in ("false", "no", "off") or (is_flag and after == "0")
        if (is_off or is_denied) and units.symbol(token) in _INSTEAD:
            yield Statement(_INSTEAD[units.symbol(token)], line, certain=False)
        if is_off:
            continue
        valued = not is_flag and _is_setting(tokens, k)
        if tokens[k + 1].lower() == "units":  # As in 'SI units'.
            clause = [*clause, "units"]
        for unit in _SI if token.lower() == "si" else [token]:
            found = _statement(unit, line, clause, names, k in listed, valued)
            if found:
                yield found


def _quantity(unit: str) -> units.Quantity | None:
    return units.quantity_of(unit) or units.UNCONVERTIBLE.get(unit.lower())


def _odd_statements(
    text: str, line: int | str, names: Collection[str]
) -> tuple[list[Statement], str]:
    """Units with a factor and unknown ones, as in 'x in 0.1 mm', and `text` without them."""
    found, end = [], 0
    for match in _ODD_UNIT.finditer(text):
        unit = match["unit"] or match["first"] or "rad"
        if match.start() < end or match["factor"] == "1" or not units.is_unit(unit):
            continue
        start, end = match.span("odd")
        if said := _odd_statement(match, unit, text[max(start - 200, 0) : start], line, names):
            found.append(said)
            text = text[:start] + "_".center(end - start) + text[end:]
    return [*found, *_unknown_units(text, line)], text


def _unknown_units(text: str, line: int | str) -> Iterator[Statement]:
    """The words of 'Units: mm, sextants' that are no known units. 'Unit: left' has one too."""
    if re.match(r"(?i)\W*(?:name|channel|signal)[,;\t]", text):  # It heads a list of channels.
        return
    for match in _UNITS_SETTING.finditer(text):
        items = [item.strip(" \"'[]().\n") for item in re.split("[,;\t]", match["items"])]
        if match["angle"] or match["length"] or match["mark"] not in ":=":
            items = items[:1]
        elif match["more"]:  # The last is the next setting's name.
            items = items[:-1]
        for item in items:
            if not re.fullmatch(r"[^\W\d_]{2,}", item) or _is_unit(item) or is_missing(item):
                continue
            if match["angle"] or match["length"]:
                yield Statement(item, line, odd="angle" if match["angle"] else "length")
                continue
            for quantity in ("angle", "length", None):
                yield Statement(item, line, certain=False, odd=quantity)


def _odd_statement(
    match: re.Match[str], unit: str, before: str, line: int | str, names: Collection[str]
) -> Statement | None:
    """What a multiple of `unit` states after the text `before`. None if it is just an amount."""
    if before.rstrip().endswith(("-", "−", "+", "±", "<", ">", "..")):  # The end of a range.
        return None
    words: list[str] = []
    for word in re.findall(r"\w+", before.lower()):
        words += [word] if word in names else filter(None, re.split("_|(?=units?$)", word))
    quantity, factor = _quantity(unit), match["factor"]
    is_scale = not factor or _SCALE.fullmatch(factor)
    # A list may go on with a scale, as 'Units: mm, 0.01 deg' does, but not 'time in ms, 100 Hz'.
    while words and words[-1] not in (*names, "in") and _is_unit(words[-1]):
        if not is_scale or _quantity(words.pop()) == quantity:
            return None
        names = ()
    named: list[str] = []
    is_led = has_subject = False
    while words:
        word = words[-1]
        if word in names:
            named.append(word)
        elif word in _LEADS_TO_UNIT or _UNIT_WORD.fullmatch(word):
            is_led = True
            has_subject |= word not in _LEADS_TO_UNIT
        elif _is_subject(word, quantity):
            has_subject = True
        elif not _FILLER.fullmatch(word):
            break
        words.pop()
    if not (named or has_subject) or (words and _ASIDE.fullmatch(words[-1])):
        return None
    if is_led:
        return Statement(match["odd"], line, tuple(named), certain=not words, odd=quantity)
    # Of 'x: 1/100 mm', 'x: 0.01 mm' and 'x: 25 mm', only the last is surely an amount.
    if words or "=" in before[-3:] or not is_scale or re.fullmatch(_PI, match["odd"], re.I):
        return None
    is_fraction = "/" in (factor or "")
    if factor and not is_fraction and (not named or units.is_si(unit)):  # As in 'Length: 0.1 m'.
        return None
    return Statement(match["odd"], line, tuple(named), is_fraction, odd=quantity)


def _parts(token: str, names: Collection[str]) -> list[str]:
    """The words of a token such as angles_in_degrees or useDegrees, if one is a unit."""
    parts = re.split("_|(?<=[a-z]{2})(?=[A-Z][a-z])", token)
    if token.lower() in names or _is_unit(token):
        return [token]
    has_unit = any(units.quantity_of(p) and p.lower() not in _ALSO_WORDS for p in parts)
    return list(filter(None, parts)) if has_unit else [token]


def _is_setting(tokens: list[str], k: int) -> bool:
    """Whether a value follows the unit, as in 'Height (mm): 150' but not 'time in ms, 100 Hz'."""
    at = next(j for j in range(k + 1, len(tokens)) if tokens[j] not in tuple(")]:=,;"))
    if not _is_number(tokens[at]):
        return False
    if {":", "="} & set(tokens[k:at]):
        return True
    return tokens[k - 1] != "in" and not tokens[at + 1][:1].isalpha()


def _ends_clause(tokens: list[str], k: int, names: Collection[str]) -> bool:
    """A stop or a comma does before a new subject, but not in 'x, y in mm' or 'angles, in deg'."""
    following = tokens[k + 1]
    if tokens[k] not in ".,;" or not following[:1].isalpha() or tokens[k - 1].lower() in names:
        return False
    return not _is_unit(following)


def _is_number(token: str) -> bool:
    return token[-1:].isdigit() and not token[0].isalpha() and token[0] != "°"


def _is_unit(token: str) -> bool:
    return token != "%" and (units.is_unit(token) or token.lower() in ("si", *units.UNCONVERTIBLE))


def _listed(tokens: list[str]) -> set[int]:
    """The places of units that need no subject: '(mm, deg)', or a line of units alone."""
    places = [k for k, token in enumerate(tokens) if token[:1].isalnum() or token[:1] == "°"]
    if len(places) > 1 and all(_is_unit(tokens[k]) for k in places):
        return set(places)
    places = [k for k in places if tokens[k] not in ("and", "in")]
    pairs = [(j, k) for j, k in pairwise(places) if _is_unit(tokens[j]) and _is_unit(tokens[k])]
    poses = [p for p in pairs if {units.quantity_of(tokens[k]) for k in p} == {"length", "angle"}]
    return {k for pair in poses for k in pair}


def _stands_as_unit(tokens: list[str], k: int) -> bool:
    """A unit that is also a word must end its phrase: 'in m.' but not 'in min position'."""
    if tokens[k] in ("%", "A") and k > 1 and tokens[k - 1] in ",;" and _is_unit(tokens[k - 2]):
        return not tokens[k + 1][:1].isalnum()  # In a list of units.
    if tokens[k] in ("%", "A") and any(
        _SIGNAL.search(word.lower()) for word in tokens[max(k - 4, 0) : k]
    ):
        ends = not tokens[k + 1][:1].isalnum() or tokens[k + 1] in ("of", *_AFTER_UNIT)
        return ends and tokens[k - 1] in ("in", "[", "(", ":", "=")
    if not _is_unit(tokens[k]):
        return False
    word, following = tokens[k].lower(), tokens[k + 1].lower()
    if word not in _ALSO_WORDS:
        return True
    if word == "in":
        return following in ("", ",", ";", ".", ")", "]", "/", "and")
    if word == "a":  # Far more often a column's name than amperes.
        return False
    ends = not following[:1].isalnum() or following in _AFTER_UNIT
    return ends or (following != "in" and _is_unit(following))


def _statement(
    unit: str,
    line: int | str,
    clause: list[str],
    names: Collection[str],
    is_list: bool,
    valued: bool,
) -> Statement | None:
    """What `unit` states after the words `clause`. It is `valued` in 'Height (mm): 150'."""
    subject = [word for word in clause if word in names or not _FILLER.fullmatch(word)]
    named: list[str] = []
    while subject and subject[-1] in names:
        named.append(subject.pop())
    others = [part for word in subject for part in word.split("_")]
    aside = any(map(_ASIDE.fullmatch, others)) or others[-2:] == ["tool", "length"]
    match clause[-3:]:  # 'Rise time in ms' is about another time.
        case [before, noun, "in"] if any(s.fullmatch(noun) for s in _SUBJECTS.values()):
            known = (_FILLER, _CONTENT, _UNIT_WORD, _OWN, *_SUBJECTS.values())
            aside |= before not in names and not any(k.fullmatch(before) for k in known)
    if named and not aside and not valued:
        return Statement(unit, line, tuple(named))

    quantity = _quantity(unit)
    words = [part for word in clause for part in re.split("_|(?=units?$)", word) if part]
    # 'Table height' and 'point spacing' are not about the table's points.
    about = [
        word
        for word, following in pairwise([*words, "in"])
        if _is_subject(word, quantity)
        and (_UNIT_WORD.fullmatch(word) or _FILLER.fullmatch(following) or following in _LINKS)
    ]
    last = next((word for word in reversed(words) if not _FILLER.fullmatch(word)), "")
    if unit.lower() in _ALSO_WORDS and not (is_list or last in about or (about and not last)):
        return None
    if last in _NOT_THE_CLOCK and not about:
        return None
    if valued and not any(map(_UNIT_WORD.fullmatch, words)):
        aside = True
        is_specimen = quantity == "length" and not any(map(_CONTENT.fullmatch, about))
        if not about or is_specimen or quantity not in ("length", "angle"):
            return None
    certain = not aside and (bool(about) or is_list or not last)
    parts = [part for part, pattern in _PARTS.items() if any(map(pattern.fullmatch, words))]
    only = parts[0] if len(parts) == 1 else None
    return Statement(unit, line, certain=certain, subject=last, part=only)


def _is_subject(word: str, quantity: units.Quantity | None) -> bool:
    if _UNIT_WORD.fullmatch(word):
        return True
    if quantity is None:
        return bool(_SIGNAL.match(word))
    if quantity in ("length", "angle") and _CONTENT.fullmatch(word):
        return True
    return bool(_SUBJECTS[quantity].fullmatch(word))
