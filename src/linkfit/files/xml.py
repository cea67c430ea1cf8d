"""A small XML tree that remembers where each tag stands, so that a file can be edited in place.

Namespaces are off, because robot files use prefixes that they never declare.
"""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, NoReturn
from xml.etree import ElementTree
from xml.parsers import expat

from linkfit.errors import LinkfitError

# These bounds are far beyond any robot. They keep a wrong file from taking all memory or stack.
MAX_BYTES = 32_000_000
TOO_LARGE = f"this is larger than {MAX_BYTES // 10**6} MB, the most for a robot."
MAX_DEPTH = 100
MAX_ELEMENTS = 500_000

# ROS reads files with text before the declaration, or "--" within a comment, which XML forbids.
# Both are blanked out before parsing. CDATA is matched only so that its content is passed over.
_NOT_CONTENT = re.compile(
    rb"<!--.*?(?:-->|\Z)|<\?xml\s.*?(?:\?>|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)", re.DOTALL
)
_BLANKS = bytes(byte if byte in b"\r\n" else ord(" ") for byte in range(256))
_TAG = re.compile(rb"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_DECLARED = re.compile(r"""(<\?xml\s[^<>]{0,100}?\bencoding\s*=\s*["'])([\w.:-]+)""", re.ASCII)
# How a document starts in each encoding that shows itself. UTF-32's marks begin like UTF-16's.
_STARTS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
    b"<\0": "utf-16-le",
    b"\0<": "utf-16-be",
}
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_STRAY_BYTE = re.compile("[\ud800-\udfff]")
_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}


@dataclass(eq=False, slots=True)
class Element:
    """Offsets count bytes in the UTF-8 form of the text that was parsed.

    `[start:content_start]` is the opening tag and `[content_end:end]` the closing one. For an
    element written `<tag/>`, `content_start`, `content_end` and `end` are equal.
    """

    tag: str
    attributes: Mapping[str, str]
    line: int
    start: int = 0
    content_start: int = 0
    content_end: int = 0
    end: int = 0
    children: list["Element"] = field(default_factory=list)

    def find_all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def find(self, tag: str) -> "Element | None":
        return next((child for child in self.children if child.tag == tag), None)

    def descendants(self) -> Iterator["Element"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    @property
    def is_one_tag(self) -> bool:
        """Whether it is written <tag/>."""
        return self.content_start == self.end


class Cut(NamedTuple):
    """The `text` that takes the place of the bytes from `start` to `end`."""

    start: int
    end: int
    text: str


def spliced(text: str, cuts: Iterable[Cut]) -> str:
    data, pieces, done = text.encode(), [], 0
    for cut in sorted(cuts):
        pieces += [data[done : cut.start], cut.text.encode()]
        done = cut.end
    return b"".join([*pieces, data[done:]]).decode()


def retagged(element: Element, changes: Mapping[str, str | None]) -> Cut:
    """An element's opening tag with other attributes. None removes one."""
    attributes = {k: v for k, v in {**element.attributes, **changes}.items() if v is not None}
    text = ElementTree.tostring(ElementTree.Element(element.tag, attributes), "unicode")
    if not element.is_one_tag:
        text = text.removesuffix(" />") + ">"
    return Cut(element.start, element.content_start, text)


def with_children(parent: Element, children: Iterable[ElementTree.Element]) -> list[Cut]:
    """Each child takes the place of the parent's first one with that tag, or else is added."""
    cuts, added = [], ""
    for child in children:
        text = ElementTree.tostring(child, "unicode")
        if old := parent.find(child.tag):
            cuts.append(Cut(old.start, old.end, text))
        else:
            added += text
    if added and parent.is_one_tag:
        cuts.append(Cut(parent.end - len("/>"), parent.end, f">{added}</{parent.tag}>"))
    elif added:
        cuts.append(Cut(parent.content_end, parent.content_end, added))
    return cuts


def read_bytes(name: str, remedy: str) -> bytes:
    """The content of a file that describes a robot. `remedy` says which file is wanted."""
    try:
        with Path(name).open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise LinkfitError(f"cannot read it: {error.strerror}. {remedy}", file=name) from error
    if len(data) > MAX_BYTES:
        raise LinkfitError(TOO_LARGE, file=name)
    if not data.strip():
        raise LinkfitError(f"it is empty. {remedy}", file=name)
    return data


def is_xml(data: bytes) -> bool:
    """Whether a file's first sign is "<", in any encoding."""
    return data.lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith(b"<")


def decoded(data: bytes, source: str) -> str:
    """A document's text, by its byte order mark, or else its declaration, or else as UTF-8."""
    encoding = next((name for start, name in _STARTS.items() if data.startswith(start)), None)
    if encoding is None:
        declared = _declaration(data.decode("latin-1"))
        # A declaration that can be read a byte at a time is not in UTF-16, whatever it says.
        encoding = "utf-8"
        if declared and not declared[2].lower().startswith(("utf", "unicode", "ucs")):
            encoding = declared[2]
    remedy = 'Save it as UTF-8, or name its encoding in <?xml version="1.0" encoding="..."?>.'
    try:
        text = data.decode(encoding, "surrogateescape")
    except (LookupError, UnicodeError):
        raise LinkfitError(f"it cannot be read as {encoding}. {remedy}", file=source) from None
    # Old editors leave Latin-1 letters in comments, which must not cost the user the whole file.
    text = _COMMENT.sub(lambda comment: comment[0].translate(_AS_LATIN_1), text)
    if stray := _STRAY_BYTE.search(text):
        line = text.count("\n", 0, stray.start()) + 1
        raise LinkfitError(f"this line is not {encoding}. {remedy}", file=source, line=line)
    return text


def encoded(text: str) -> bytes:
    """A document in UTF-8, and declaring no other encoding."""
    declared = _declaration(text)
    if declared and declared[2].lower() != "utf-8":
        text = f"{text[: declared.start(2)]}utf-8{text[declared.end(2) :]}"
    return text.encode()


def _declaration(text: str) -> re.Match[str] | None:
    """The declaration, if it names an encoding. Blanks and comments may stand before it."""
    start = text.find("<?xml")
    if start < 0 or _COMMENT.sub("", text[:start]).strip():
        return None
    return _DECLARED.match(text, start)


def parse_xml(text: str, source: str) -> Element:
    """The root element of `text`. `source` names the file in messages."""
    data = text.encode()
    if len(data) > MAX_BYTES:
        raise LinkfitError(TOO_LARGE, file=source)
    builder = _Builder(_NOT_CONTENT.sub(lambda found: found[0].translate(_BLANKS), data), source)
    try:
        builder.parser.Parse(builder.data, True)
    except expat.ExpatError as error:
        raise LinkfitError(
            "this is not well-formed XML "
            f"({expat.ErrorString(error.code)}, column {error.offset + 1}).{builder.hint()}",
            file=source,
            line=error.lineno,
        ) from error
    return builder.document.children[0]


class _Builder:
    def __init__(self, data: bytes, source: str) -> None:
        self.data, self.source = data, source
        self.document = Element("", {}, line=0)
        self.open = [self.document]
        self.count = 0
        self.parser = expat.ParserCreate("utf-8")
        self.parser.StartElementHandler = self.start
        self.parser.EndElementHandler = self.end
        self.parser.StartDoctypeDeclHandler = self.doctype

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.count += 1
        if len(self.open) > MAX_DEPTH:
            self.refuse(f"tags are nested more than {MAX_DEPTH} deep. Is a closing tag missing?")
        if self.count > MAX_ELEMENTS:
            self.refuse(f"there are more than {MAX_ELEMENTS:,} tags, the most for a robot.")
        start, line = self.parser.CurrentByteIndex, self.parser.CurrentLineNumber
        stop = self.end_of_tag(start)
        element = Element(
            tag, attributes, line, start, content_start=stop, content_end=stop, end=stop
        )
        self.open[-1].children.append(element)
        self.open.append(element)

    def end(self, tag: str) -> None:
        element = self.open.pop()
        if not self.data.endswith(b"/>", element.start, element.content_start):
            element.content_end = self.parser.CurrentByteIndex
            element.end = self.end_of_tag(element.content_end)

    def doctype(self, name: str, system: str | None, public: str | None, defines: bool) -> None:
        # Entities can expand without bound, or pull in other files.
        if defines:
            self.refuse("a DOCTYPE that defines entities is not read. Write their values out.")

    def end_of_tag(self, start: int) -> int:
        found = _TAG.match(self.data, start)
        return found.end() if found else self.refuse("this tag is unreadable.")

    def hint(self) -> str:
        if len(self.open) > 1:
            return f" The tag still open is <{self.open[-1].tag}>, from line {self.open[-1].line}."
        return " Check that it is a URDF or MJCF file."

    def refuse(self, cause: str) -> NoReturn:
        raise LinkfitError(cause, file=self.source, line=self.parser.CurrentLineNumber)
