"""Settings in YAML or JSON, as dicts, lists, numbers and text.

PyYAML's own loaders keep the last of two equal keys, read 1e-3 as text, 010 as eight and the name
`no` as false, and expand aliases without bound. So only its parser is used here.
"""

import json
import re
from collections.abc import Iterator
from math import radians
from pathlib import Path
from typing import Any

from linkfit.errors import LinkfitError
from linkfit.files.table.encoding import file_bytes
from linkfit.storage import PathLike

# These bounds are far beyond any scene. They keep a wrong file from taking all memory or stack.
MAX_BYTES = 32_000_000
MAX_DEPTH = 30
MAX_VALUES = 3_000_000

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?\.(inf|nan)", re.I | re.A)
_WHOLE = re.compile(r"[-+]?\d{1,18}", re.A)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_FLAGS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_STANDARD_TAG = "tag:yaml.org,2002:"


class LinedMapping(dict[str, Any]):
    """A mapping that knows the `line` on which it starts."""

    line: int | None = None


class InRadians(float):
    """A number that was tagged !degrees or !radians, so that its unit is not in doubt."""


def line_of(section: object) -> int | None:
    return getattr(section, "line", None)


def as_flag(value: Any) -> bool | None:
    """True or false, in any of YAML's spellings; or None if `value` is neither."""
    return _FLAGS.get(str(value).lower())


def read_settings(path: PathLike, most_bytes: int = MAX_BYTES) -> Any:
    """What a file holds. It is JSON if its name ends so, and else YAML."""
    data = file_bytes(str(path), most_bytes)
    if Path(path).suffix.lower() == ".json":
        return _from_json(data, path)
    return _from_yaml(data, path, MAX_VALUES * most_bytes // MAX_BYTES)


def _from_json(data: bytes, path: PathLike) -> Any:
    def section(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise _given_twice(key, path)
            found[key] = value
        return found

    try:
        return json.loads(data, object_pairs_hook=section)
    except json.JSONDecodeError as error:
        message = f"this is not JSON: {error.msg}, at character {error.colno}. Correct that line."
        raise LinkfitError(message, file=path, line=error.lineno) from None
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError:
        raise LinkfitError("this is not JSON in UTF-8. Save it as that.", file=path) from None


def _from_yaml(data: bytes, path: PathLike, most_values: int) -> Any:
    import yaml

    events = yaml.parse(data, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    try:
        builder = _Builder(events, path, most_values)
        starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
        documents = [builder.value(next(events), 0) for _ in starts]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        message = f"this is not YAML: {error.problem}. Check the brackets, and indent with spaces."
        raise LinkfitError(message, file=path, line=line) from None
    except yaml.YAMLError:
        raise LinkfitError("this is not YAML in UTF-8. Save it as that.", file=path) from None
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise LinkfitError("--- divides this into several documents. Keep one.", file=path)
    return documents[0] if documents else None


class _Builder:
    """Values from the parser's events."""

    def __init__(self, events: Iterator[Any], path: PathLike, most_values: int) -> None:
        self.events, self.path, self.most_values = events, path, most_values
        #: Each anchor's value, and the number of values that it holds.
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.count = 0

    def value(self, event: Any, depth: int) -> Any:
        """The value that starts with `event`."""
        kind, before = type(event).__name__, self.count
        if depth > MAX_DEPTH:
            raise _too_deep(self.path, event.start_mark.line + 1)
        if kind == "AliasEvent":
            return self._alias(event)
        self._tally(1, event)
        value: Any
        if kind == "ScalarEvent":
            value = self._scalar(event)
        elif kind == "MappingStartEvent":
            value = self._section(event, depth)
        else:
            value = [self.value(item, depth + 1) for item in self._until("SequenceEndEvent")]
        if event.anchor:
            self.anchors[event.anchor] = value, self.count - before
        return value

    def _until(self, end: str) -> Iterator[Any]:
        while type(event := next(self.events)).__name__ != end:
            yield event

    def _error(self, message: str, event: Any) -> LinkfitError:
        return LinkfitError(message, file=self.path, line=event.start_mark.line + 1)

    def _tally(self, count: int, event: Any) -> None:
        self.count += count
        if self.count > self.most_values:
            raise self._error(
                f"with its aliases spelt out, this has over {self.most_values:,} values. "
                "Use fewer.",
                event,
            )

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise self._error(f"*{event.anchor} needs a finished &{event.anchor} above it.", event)
        value, count = self.anchors[event.anchor]
        self._tally(count, event)
        return value

    def _section(self, start: Any, depth: int) -> LinedMapping:
        section, merged = LinedMapping(), []
        section.line = start.start_mark.line + 1
        for event in self._until("MappingEndEvent"):
            if type(event).__name__ != "ScalarEvent":
                raise self._error("a key must be a plain name. Correct it.", event)
            value = self.value(next(self.events), depth + 1)
            if event.value in section:
                raise _given_twice(event.value, self.path, event.start_mark.line + 1)
            if event.value == "<<":
                merged += value if isinstance(value, list) else [value]
            else:
                section[event.value] = value
        for other in merged:
            if not isinstance(other, dict):
                raise self._error("<< takes a mapping, as in <<: *name.", start)
            section.update({key: value for key, value in other.items() if key not in section})
        return section

    def _scalar(self, event: Any) -> Any:
        text, tag = event.value, (event.tag or "").removeprefix(_STANDARD_TAG)
        if tag in ("!degrees", "!radians"):
            if not _NUMBER.fullmatch(text):
                raise self._error(f"{tag} takes a plain number, not {text[:40]!r}.", event)
            return InRadians(radians(_number(text)) if tag == "!degrees" else _number(text))
        if tag not in ("", "str", "float", "int", "bool", "null"):
            raise self._error(f"the tag {tag} is not known. Write a plain value.", event)
        if tag == "str" or (event.style and not tag):  # It is text, or in quotes.
            return text
        if _WHOLE.fullmatch(text):
            return int(text)
        return _number(text) if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), text)


def _number(text: str) -> float:
    return float(text.replace(".", "") if text[-1].isalpha() else text)  # As in .inf


def _given_twice(key: str, path: PathLike, line: int | None = None) -> LinkfitError:
    message = f"{key!r} is given twice. Remove one, or start a new entry with the second."
    return LinkfitError(message, file=path, line=line)


def _too_deep(path: PathLike, line: int | None = None) -> LinkfitError:
    message = f"this is nested over {MAX_DEPTH} deep. Check its brackets."
    return LinkfitError(message, file=path, line=line)
