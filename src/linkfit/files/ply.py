"""What a PLY file's header states. trimesh reads a text that is cut short without a word."""

from dataclasses import dataclass
from typing import BinaryIO


@dataclass(frozen=True)
class PlyHeader:
    """Each element's number of rows and its properties' names, in the file's order."""

    is_text: bool
    counts: dict[str, int]
    properties: dict[str, list[str]]


def read_ply_header(stream: BinaryIO) -> PlyHeader:
    """Leaves `stream` at the first row. Raises ValueError or LookupError for a damaged header."""
    is_text, element, counts = False, "", {}
    properties: dict[str, list[str]] = {}
    for line in stream:
        keyword, *words = line.decode("latin-1").split() or [""]
        if keyword == "format":
            is_text = words[0].lower() == "ascii"
        elif keyword == "element":
            element = words[0]
            counts[element], properties[element] = int(words[1]), []
        elif keyword == "property":
            properties[element].append(words[-1])
        elif keyword == "end_header":
            return PlyHeader(is_text, counts, properties)
    raise ValueError("its header has no end")


def check_ply_is_whole(stream: BinaryIO) -> None:
    """Raises ValueError for a text with fewer rows than it states, or with half of a last face."""
    header = read_ply_header(stream)
    if not header.is_text:
        return
    rows = stream.read().strip().splitlines()
    if len(rows) < sum(header.counts.values()):
        raise ValueError("it is cut short")
    if header.counts.get("face") and list(header.counts)[-1] == "face":
        count, *corners = rows[-1].split()
        if header.properties["face"][0].startswith("vertex_ind") and len(corners) < int(count):
            raise ValueError("it is cut short")
