"""What kind of file a name or a file's first bytes show."""

import codecs
import csv
import re
from pathlib import Path
from typing import Literal

Kind = Literal["table", "report", "model", "URDF", "MJCF", "ROS trajectory"]
#: The first line of each JointTrajectory that linkfit writes. No other YAML file is replaced.
ROS_TRAJECTORY_TITLE = "# trajectory_msgs/msg/JointTrajectory, written by linkfit"

_HEAD_BYTES = 2**20  # Enough for two rows of ten thousand columns.
_TABLE_LINES = 50
_NUMBER = re.compile(r"\s*[-+]?(?:[\d.]*\d\.?(?:e[-+]?\d+)?|nan|inf)\s*", re.I)
_ENDINGS = {
    "table": ".csv .tsv",
    "report": ".html .htm",
    "model": ".linkfit",
    "URDF": ".urdf",
    "MJCF": ".mjcf",
    "xacro file": ".xacro",
    "robot description": ".dh .sdf .srdf .usd .usda",
    "mesh": ".stl .dae .obj .ply .msh .glb .gltf .step .stp",
    "workbook": ".xlsx .xlsm .xlsb .xls .ods",
    "script or source file": ".py .ipynb .sh .bat .m .jl .c .h .cpp .hpp .script .urp .launch",
    "bag": ".bag .db3 .mcap",
    "file of arrays": ".mat .npz .npy .h5 .parquet .uff .unv",
    "settings file": ".yaml .yml .toml .json",
    "ROS trajectory": ".yaml .yml",
}
_ROOT_TAGS = {"robot": "URDF", "mujoco": "MJCF", "html": "web page", "collada": "mesh"}
#: How every report of every release starts.
_REPORT = r"(?s)<!doctype html>.*?</title>\s<style>\sbody \{ font: [^;]*; color: #1c2430;"
#: Patterns that match from the start of a text file. The first that does decides.
_TEXTS = {
    "ROS trajectory": re.escape(ROS_TRAJECTORY_TITLE),
    "bag": r"#ROSBAG|rosbag2_bagfile_information:",
    "mesh": r"(?s)solid\b.{0,200}facet normal|ply\s+format|(.{0,2000}\n)?v( +[-+.\deE]+){3}\s",
    "script or source file": r"(?s)#!|(.{0,2000}\n)?(import \w|from [\w.]+ import |def \w+\()",
    "file of arrays": r" {4}-1 *\r?\n +\d+",
    "settings file": r"\s*\{\s*\"|(#.*\n|(---)?\r?\n)*+[\w/]+: *\r?\n +[\w-]",
}


def kinds_by_name(path: Path) -> tuple[str, ...]:
    """The kinds that have this ending; none if it says nothing."""
    if (ending := path.suffix.lower()) == ".xml":
        return ("MJCF", "URDF")
    return tuple(kind for kind, endings in _ENDINGS.items() if ending in endings.split())


def kind_by_content(path: Path) -> str | None:
    """None for text that shows no kind."""
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if head[7:10] == b'\0{"':  # The length and the start of a safetensors header.
        return "model"
    wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = head.decode("utf-16" if wide else "utf-8-sig", "ignore")  # Only ASCII is looked at.
    if re.match(_REPORT, text):
        return "report"
    if text.lstrip().startswith("<"):
        return _markup_kind(text)
    for kind, pattern in _TEXTS.items():
        if re.match(pattern, text):
            return kind
    if "\0" in text:
        return "binary file"
    lines = text.splitlines()
    if any(map(_names_dh_parameters, lines[:50])):
        return "DH table"
    whole = lines[:-1] if len(head) == _HEAD_BYTES else lines
    return "table" if _is_table(whole[:_TABLE_LINES]) else None


def _is_table(lines: list[str]) -> bool:
    """Rows of one width, with a column of numbers below the first. Prose has commas too."""
    rows = list(csv.reader(line[: csv.field_size_limit()] for line in lines))
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    columns = zip(*rows[1:], strict=True)
    return any(any(cells) and all(map(_NUMBER.fullmatch, filter(None, cells))) for cells in columns)


def _markup_kind(text: str) -> str:
    text = re.sub(r"(?s)<!--.*?(-->|$)", "", text)
    if "<xacro:" in text:
        return "xacro file"
    root = re.search(r"<(?:!doctype\s+)?(\w+)", text.lower())
    return _ROOT_TAGS.get(root[1] if root else "", "different XML file")


def _names_dh_parameters(line: str) -> bool:
    words = set(re.findall(r"[a-zα]+", line.lower()))
    return bool(words & {"alpha", "α"} and "d" in words and words & {"a", "r"})
