"""The Universal File Format: dataset 58's records and frequency responses, in dataset 164's units.

Of dataset 58, the ID lines but the first, the entities' names, the numbers of function, version and
load case, and the z axis only describe a function. All other fields are used.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from linkfit.errors import LinkfitError, missing_extra, some, warn
from linkfit.files import units
from linkfit.files.table import Table
from linkfit.files.table.arrays import check_size
from linkfit.files.table.headers import Column

# The specification's numbers for a function's type.
_GENERAL_FUNCTION, _TIME_RESPONSE, _FREQUENCY_RESPONSE = 0, 1, 4
_OTHER_FUNCTIONS = {
    2: "auto spectrum",
    3: "cross spectrum",
    5: "transmissibility",
    6: "coherence",
    9: "power spectral density",
    12: "spectrum",
}
# Those for what an axis holds.
_UNKNOWN, _GENERAL, _PRESSURE, _TIME, _FREQUENCY, _RPM = 0, 1, 15, 17, 18, 19
_MOTION_LEVELS = {8: 0, 11: 1, 12: 2}
_FORCES = (9, 13)
_IEEE = 2  # Of dataset 58b's formats of numbers. The others are DEC's and IBM's.
_DIRECTIONS = ("", "X", "Y", "Z", "RX", "RY", "RZ")
_FIRST_ROTATION = 4
_PER_SECOND = ("", "/s", "/s²")

Record = dict[str, Any]


@dataclass(frozen=True)
class Response(Column):
    """A frequency response, with its two `points`, or the `flaw` for which it shows no modes."""

    points: tuple[str, str] = ("", "")
    flaw: str = ""


@dataclass(frozen=True)
class _Ordinate:
    """A numerator or denominator. Its values times `size` are in `unit`, which is '' if unknown.

    A motion has a `level`, as in `Column`.
    """

    unit: str
    size: float
    level: int | None
    is_force: bool


def read_uff(path: str, _expect: Collection[str]) -> Table:
    """Each distinct time axis is a column. A response's frequencies are only its `abscissa`."""
    sets = _functions(path)
    columns: list[Column] = []
    arrays: list[np.ndarray] = []

    def stored(values: np.ndarray) -> int:
        arrays.append(values)
        return len(arrays) - 1

    records = [s for s in sets if _is_record(s)]
    clocks: list[Column] = []
    turned = []
    for name, record in zip(_record_names(records), records, strict=True):
        time, values = _samples(path, name, record)
        unit = _text(record["abscissa_axis_units_lab"]) or "s"
        same = (c for c in clocks if c.unit == unit and np.array_equal(time, arrays[c.index]))
        if (clock := next(same, None)) is None:
            label = f"time_{len(clocks) + 1}" if clocks else "time"
            clock = Column(stored(time), label, label, unit)
            clocks.append(clock)
            columns.append(clock)
        axis = _ordinate(record, "ordinate", "rsp")
        values = values * (-axis.size if record["rsp_dir"] < 0 else axis.size)
        columns.append(Column(stored(values), name, name, axis.unit, clock, axis.level))
        if record["rsp_dir"] < 0:
            turned.append(name)
    if turned:
        warn(f"{path}: the sign of {some(turned)} is changed, from a negative direction.")

    for record in (s for s in sets if s["func_type"] == _FREQUENCY_RESPONSE):
        points = _point(record, "rsp"), _point(record, "ref")
        name = "/".join(points)
        frequencies, values = _samples(path, name, record)
        lines = Column(stored(frequencies), "frequency", "frequency", _frequency_unit(record))
        values, unit, level, flaw = _over_force(record, values + 0j)
        if units.quantity_of(lines.unit) != "frequency":
            flaw = f"its abscissa (record 8) is {lines.unit}, and no frequency"
        columns.append(Response(stored(values), name, name, unit, lines, level, points, flaw))

    unread = [s for s in sets if not _is_record(s) and s["func_type"] != _FREQUENCY_RESPONSE]
    others = some(f"{kind} ({count})" for kind, count in Counter(map(_kind, unread)).items())
    if not columns:
        raise LinkfitError(
            f"it holds {others or 'no dataset 58'}. Export real time responses, or frequency "
            "response functions of motion over force (function types 1 and 4).",
            file=path,
        )
    if others:
        warn(f"{path}: these functions are left out: {others}.")
    return Table.of_arrays(path, columns, arrays)


def _functions(path: str) -> list[Record]:
    """Each dataset 58, with the dataset 164 before it, or else the first, as its 'system'."""
    try:
        import pyuff
    except ImportError:
        raise missing_extra("uff", "Reading UFF") from None

    check_size(path, Path(path).stat().st_size)
    file = pyuff.UFF(path)
    sets = [
        file.read_sets(int(k)) for k in np.flatnonzero(np.isin(file.get_set_types(), (58, 164)))
    ]
    system = next((one for one in sets if one["type"] == 164), None)
    functions = []
    for one in sets:
        if one["type"] == 164:
            system = one
            if not (one["length"] > 0 and one["force"] > 0):
                message = "dataset 164's factors of length and force must be positive. Mend them."
                raise LinkfitError(message, file=path)
        elif one.get("fp_format", _IEEE) != _IEEE:
            message = "dataset 58b's floating point format is not IEEE 754. Export it as ASCII."
            raise LinkfitError(message, file=path)
        else:
            functions.append(one | {"system": system})
    return functions


def _is_record(record: Record) -> bool:
    abscissa = record["abscissa_spec_data_type"]
    if record["func_type"] == _TIME_RESPONSE:
        return abscissa in (_UNKNOWN, _GENERAL, _TIME) and np.isrealobj(record["data"])
    is_general = record["func_type"] == _GENERAL_FUNCTION
    return is_general and abscissa == _TIME and np.isrealobj(record["data"])


def _kind(record: Record) -> str:
    if record["func_type"] == _TIME_RESPONSE:
        return "time response that is complex or not over time"
    return _OTHER_FUNCTIONS.get(record["func_type"], f"function type {record['func_type']}")


def _frequency_unit(record: Record) -> str:
    kind, label = record["abscissa_spec_data_type"], _text(record["abscissa_axis_units_lab"])
    if kind not in (_UNKNOWN, _GENERAL, _FREQUENCY, _RPM):
        return f"of data type {kind}"
    if label and label != "1/s":
        return label
    return "rpm" if kind == _RPM else "Hz"


def _ordinate(record: Record, axis: str, end: str) -> _Ordinate:
    """What record 9 ('ordinate') or 10 ('orddenom') holds, at the `end` 'rsp' or 'ref'.

    By the specification, a label of units takes precedence over dataset 164.
    """
    kind, label = record[f"{axis}_spec_data_type"], _text(record[f"{axis}_axis_units_lab"])
    level = _MOTION_LEVELS.get(kind, units.motion_level(label))
    if label:
        is_force = kind in _FORCES or any(units.factor(label, si) for si in ("N", "N·m"))
        return _Ordinate(label, 1.0, level, is_force)
    turns = abs(record[f"{end}_dir"]) >= _FIRST_ROTATION
    # The exponents of length and force, from the specification's addendum A.
    if level is not None:
        unit, exponents = ("rad", (0, 0)) if turns else ("m", (1, 0))
        unit += _PER_SECOND[level]
    elif kind in _FORCES:
        unit, exponents = ("N·m", (1, 1)) if turns else ("N", (0, 1))
    elif kind == _PRESSURE and not turns:
        unit, exponents = "Pa", (-2, 1)
    elif kind == _GENERAL:
        exponents = record[f"{axis}_len_unit_exp"], record[f"{axis}_force_unit_exp"]
        unit = {(0, 1): "N", (1, 1): "N·m"}.get(exponents, "")
    else:
        unit, exponents = "", (0, 0)
    is_force = unit in ("N", "N·m")
    if (system := record["system"]) is None:
        return _Ordinate("", 1.0, level, is_force)
    size = 1 / (system["length"] ** exponents[0] * system["force"] ** exponents[1])
    return _Ordinate(unit, size, level, is_force)


def _over_force(record: Record, values: np.ndarray) -> tuple[np.ndarray, str, int | None, str]:
    """A function as response over force, in positive directions: values, unit, level and flaw."""
    top, bottom = _ordinate(record, "ordinate", "rsp"), _ordinate(record, "orddenom", "ref")
    if inverse := re.fullmatch(r"\(1/(.+)\)\*\((.+)\)", top.unit):  # As in (1/N)*(m/s²).
        top = replace(top, unit=f"{inverse[2]}/{inverse[1]}")
    if "/" in top.unit and units.factor(top.unit.rpartition("/")[2], "N"):
        bottom = replace(bottom, unit="", size=1.0)  # The first label has the whole ratio.
    values = values * top.size / bottom.size
    if (record["rsp_dir"] < 0) != (record["ref_dir"] < 0):
        values = -values
    flaw = ""
    if bottom.level is not None and top.is_force:
        top, bottom = bottom, top
        values = 1 / np.where(values == 0, np.nan, values)
        if _point(record, "rsp") != _point(record, "ref"):
            flaw = "it is force over motion between two points, whose inverse may be no response"
    elif bottom.level is not None:
        flaw = "its denominator (record 10) is a motion, so it is a transmissibility"
    elif not bottom.is_force and record["orddenom_spec_data_type"] not in (_UNKNOWN, _GENERAL):
        flaw = f"its denominator (record 10) is of data type {record['orddenom_spec_data_type']}"
    if top.unit and bottom.unit:
        return values, f"{top.unit}/{bottom.unit}", top.level, flaw
    return values, top.unit, top.level, flaw


def _samples(path: str, name: str, record: Record) -> tuple[np.ndarray, np.ndarray]:
    rows = record["num_pts"]  # Writers pad the last line with zeros.
    if len(record["data"]) < rows:
        raise LinkfitError("it is cut short. Export it again.", file=path, column=name)
    return record["x"][:rows], record["data"][:rows]


def _record_names(records: list[Record]) -> list[str]:
    """Each record's first ID line; where those repeat, its node and direction; or its number."""
    names = [_text(record["id1"]) for record in records]
    points = [_point(record, "rsp") for record in records]
    for others in (points, [str(k + 1) for k in range(len(records))]):
        counts = Counter(names)
        names = [
            name if counts[name] == 1 and name.casefold() not in ("", "time") else other
            for name, other in zip(names, others, strict=True)
        ]
    return names


def _point(record: Record, end: str) -> str:
    """The node and positive direction of the response ('rsp') or reference ('ref'), as in 4+Z."""
    node, direction = record[f"{end}_node"], record[f"{end}_dir"]
    if direction == 0:
        return str(node)
    return f"{node}+{_DIRECTIONS[abs(direction)]}"


def _text(text: str) -> str:
    """pyuff reads UTF-8, and so loses the ² of a label in Latin-1."""
    return "" if text.strip().upper() == "NONE" else text.strip().replace("/s\ufffd", "/s²")
