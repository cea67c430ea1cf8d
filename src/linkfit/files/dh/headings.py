"""What the header and the title lines of a DH table state."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

from linkfit.errors import LinkfitError, unknown_name
from linkfit.files.dh.cells import UNIT, unit_of
from linkfit.robot.plausible import Dimension

GEOMETRY = ("a", "alpha", "d")

_SPELLINGS = {
    "name": r"(?:joint)?name",
    "type": r"(?:joint)?(?:type|kind)",
    "a": r"a|linklength",
    "alpha": r"al(?:ph|f)a|α|(?:link)?twist",
    "d": r"d|linkoffset",
    "theta": r"(?:theta|θ|th|q)(?:offset|0)?|offset|jointangle",
    "lower": r"(?:q|theta|θ)?(?:lower|min)(?:limit)?",
    "upper": r"(?:q|theta|θ)?(?:upper|max)(?:limit)?",
    "velocity": r"(?:max)?(?:velocity|vel|speed|v)(?:max|limit)?",
    "effort": r"(?:max)?(?:effort|torque|force)(?:max|limit)?",
    "joint": r"joint",
    "index": r"i|j|n|no|index|row|link|axis|frame",
    "": r"|notes?|comments?|remarks?|description|unnamed\d+",
}
_SUBSCRIPT = r"(?:[ij]-?1?)?"
_PREVIOUS = re.compile(r"[ij]\s*[-−]\s*1")
_BRACKET = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_CAMEL_CASE_UNIT = re.compile(r"(?<=[a-z])(?=(?:Mm|Cm|Deg|Rad)[a-z]*$)")
_PER_SECOND = re.compile(r"(?:/|per|_)\s*s(?:ec(?:ond)?)?\b")
_EFFORT_UNIT = re.compile(r"(?<![a-z])n[ ·.*-]?m?(?![a-z])")

CONVENTIONS = {False: r"standard|classic(?:al)?|distal", True: r"modified|craig(?:'s)?|proximal"}
_DH = r"(?:d-?h\b|denavit[- –]hartenberg|convention)"

Units = Mapping[Dimension, float]


@dataclass(frozen=True)
class Heading:
    """`key` is empty for a column of no consequence. `previous` marks a subscript i-1."""

    key: str
    units: Units = field(default_factory=dict)
    previous: bool = False


def needed_cells(cells: list[str]) -> int:
    """How many cells a row must have under the header `cells`, or 0 if that is no DH header."""
    headings = list(map(_heading, cells))
    known = [heading.key for heading in headings if heading]
    if len({*GEOMETRY, "theta"}.intersection(known)) < 3 or 2 * len(known) <= len(cells):
        return 0
    return max(k for k, heading in enumerate(headings, 1) if heading and heading.key)


def read_header(texts: Sequence[str], source: str, line: int | None = None) -> list[Heading]:
    headings: list[Heading] = []
    for text in texts:
        heading = _heading(text)
        if heading is None:
            known = [*filter(None, _SPELLINGS), "with a unit of m, cm, mm, in, rad or deg"]
            raise unknown_name("DH column", text, known, source, line=line)
        is_repeated = any(heading.key == earlier.key for earlier in headings)
        if is_repeated and heading.key not in ("", "index"):
            raise LinkfitError(f"two columns give {heading.key}. Keep one.", file=source, line=line)
        headings.append(heading)
    if missing := [key for key in GEOMETRY if all(key != heading.key for heading in headings)]:
        message = f"a DH table needs {' and '.join(missing)}. Add the column."
        raise LinkfitError(message, file=source, line=line)
    return headings


def stated_conventions(remarks: Sequence[str]) -> set[bool]:
    """True for each mention of the modified convention, and False for each of the standard."""
    found = set()
    for remark in map(str.lower, remarks):
        remark = re.sub(r"\bmdh\b", "modified dh", remark.replace("_", " "))
        remark = re.sub(r"\b(?:not|non)\W+(?:the )?\w+", "", remark)
        for modified, words in CONVENTIONS.items():
            word = rf"\b(?:{words})\b"
            forms = rf"{word}\W*{_DH}|{_DH}(?: table| parameters)?\W*{word}|^\W*{word}\W*$"
            if re.search(forms, remark):
                found.add(modified)
    return found


def _heading(heading: str) -> Heading | None:
    """What a heading means, or None if that, or its unit, is unknown."""
    heading = normalize("NFKC", heading.replace("º", "°"))
    text = _CAMEL_CASE_UNIT.sub("_", heading).lower().replace("−", "-")
    text = _BRACKET.sub(lambda b: b[1] if re.fullmatch(r"[ij\s1-]+", b[1]) else b[0], text)
    inside = " ".join(_BRACKET.findall(text))
    text = _PER_SECOND.sub("", _BRACKET.sub("", text))
    name = re.sub(r"[\s_{}$\\./#*]", "", UNIT.sub("", _EFFORT_UNIT.sub("", text)))
    keys = (k for k, words in _SPELLINGS.items() if re.fullmatch(f"(?:{words}){_SUBSCRIPT}", name))
    key = next(keys, None)
    if key is None:
        return None
    if key in ("", "index", "name", "joint", "type"):
        return Heading(key)
    inside = _PER_SECOND.sub("", _EFFORT_UNIT.sub("", inside) if key == "effort" else inside)
    if re.sub(r"\bor\b|[\s/,|]", "", UNIT.sub("", inside)):
        return None
    units = dict(map(unit_of, UNIT.findall(re.sub(r"\bin\b(?= *\S)", "", f"{text} {inside}"))))
    return Heading(key, units, bool(_PREVIOUS.search(text)))
