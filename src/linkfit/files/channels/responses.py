"""Frequency responses from delimited text, MAT, NPZ and UFF files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from linkfit.errors import LinkfitError, say_read, some, unknown_name, warn
from linkfit.files import units
from linkfit.files.channels.wording import lines_of
from linkfit.files.columns.markers import without_markers
from linkfit.files.table import Table, cells
from linkfit.files.table.formats import read_table
from linkfit.files.table.headers import Column, are_opposed, name_key
from linkfit.files.table.uff import Response
from linkfit.storage import PathLike
from linkfit.vibration.modes import KINDS, FrequencyResponse, Kind

_FREQUENCY = re.compile(r"(f|freq\w*|hz|w|ω|omega|angularfreq\w*)(k?hz|rads|rpm)?")
_PART_WORDS = {
    "real": "re real",
    "imaginary": "im imag imaginary",
    "magnitude": "mag magnitude amp amplitude abs modulus gain betrag",
    "phase": "ph phase angle arg",
}
_PARTS = {word: part for part, words in _PART_WORDS.items() for word in words.split()}
_PARTNERS = {"real": "imaginary", "imaginary": "real", "magnitude": "phase", "phase": "magnitude"}
_NOT_OVER_FORCE = "transmissibility|stiffness|impedance|(apparent|dynamic).?mass"
_KIND_WORDS = ("receptance|compliance", "mobility", "accelerance|inertance")
# A resonance turns the phase by half a circle, so a phase in degrees nearly reaches 90, and one in
# radians hardly passes 2π. Between these sizes it may be unwrapped radians.
_MOST_RADIANS, _LEAST_DEGREES = 7, 85
# The top of a band, in Hz. Outside the first range no structure is measured. A column with no unit
# that ends outside the second is as likely in kHz, or in shares of the sampling rate.
_ANY_TOP, _TOP_IN_HERTZ = (1.0, 1e8), (5.0, 1e6)
_TELLING_LINES = 10  # Fewer are refused as too few, whatever their unit.
_RATIO = re.compile(r"\(?(.+?)\)?\s*/\s*\(?(?!s(?:ec)?[\W\d²]|s(?:ec)?$)([^()]+)\)?")
_DB = r"db\b[\s,(]*(?:re[fl]?\b[.:]?\s*)?(?P<reference>\d[\d.,]*(?:e[-+]?\d+)?)?\s*"
_DECIBELS = re.compile(rf"(?P<first>.*?)[\s,]*\b{_DB}(?P<unit>.*)", re.I)
# A ratio next to a number is an amount, as in 'stiffness [N/m]: 800', unless it is dB's reference.
_STATED_RATIO = re.compile(
    rf"(?:\b{_DB}|(?<![\w/^])(?<!\d ))"
    r"(?P<ratio>(?:\([^\s()]+\)|[^\W\d][\w^]*+)(?: ?/ ?[\w^·]++)++)(?![\])]?\s*[:=,]?\s*\d)",
    re.I,
)
_IN_DECIBELS = re.compile(
    rf"\b(?:{_PART_WORDS['magnitude'].replace(' ', '|')}|unit|level|frf)s?"
    r"\W+(?:(?:is|are|in) )*dB\b",
    re.I,
)
_ANGULAR = re.compile(r"kreisfrequenz|pulsation|(?:angular|circular)[ _]freq", re.I)
_END_UNITS = [
    rf"(?i)(?:{end})[ _]?units?\W+([\w/^·]+)"
    for end in ("output|response", "input|reference|excitation|force")
]
_SI_MOTIONS = ("m", "m/s", "m/s²", "rad", "rad/s", "rad/s²")
_ROUNDING = 0.01  # How far two printed forms of one response, or of one step, may differ.


@dataclass(frozen=True, eq=False)
class _Series:
    """The `values` of a `column`, or of a pair, and what is left of its name and unit."""

    column: Column
    name: str
    unit: str
    values: np.ndarray


def read_responses(
    path: PathLike,
    names: Sequence[str] = (),
    *,
    step: float | None = None,
    columns: Sequence[str] | None = None,
    angle_unit: str | None = None,
) -> list[FrequencyResponse]:
    """The responses `names`, or all, in a file. One that the file does not name is called ''.

    `step` is the Hz between lines, from 0 Hz, where the file has no frequencies. `columns` renames
    a table's columns, and `angle_unit` is that of phases whose header has none.
    """
    if step is not None and not 0 < step < np.inf:
        raise LinkfitError(f"`step=` is the Hz between lines, so it cannot be {step:g}.")
    table = read_table(path, names=columns, complex_arrays=True)
    series = [one for column in table.columns if (one := _series(table, column))]
    axes = [one for one in series if _FREQUENCY.fullmatch(name_key(one.name.rpartition(".")[2]))]
    axes = [axis for axis in axes if not axis.values.imag.any()]
    signals = _with_stated_ratio(table, [one for one in series if one not in axes])
    found = _chosen(table, _complex(table, signals, angle_unit), names)
    # Arrays of several names may be anything, such as spectra or mode shapes.
    stems = {re.sub(r"\d", "", one.name) for one in found if not one.column.abscissa}
    if not table.is_text and not names and len(stems) > 1:
        listed = ", ".join(one.name for one in found[:40])
        raise table.error(f"it holds {listed}. Name the frequency responses with `outputs=`.")
    responses = [
        _response(_frequencies(table, axes, one, step), one) for one in _sound(table, found, names)
    ]
    is_bare = not any(one.input_unit for one in responses) and not _in_decibels(table)
    say_read(path, [*_facts(responses), *(table.unread_facts() if is_bare else ())])
    empty = [np.flatnonzero(~np.isfinite(one.frequencies + one.values)) for one in responses]
    if len(rows := np.unique(np.concatenate(empty))):
        warn(f"{path}: what is missing in {lines_of(table, rows)} is left out of the fit.")
    return responses


def _sound(table: Table, found: list[_Series], names: Sequence[str]) -> list[_Series]:
    """`found` without those that their file's format shows to be no response to a force."""
    stated = {one: one.column for one in found if isinstance(one.column, Response)}
    flawed = {one: flaw for one in found if (flaw := _flaw(one))}
    for one, flaw in flawed.items():
        if names or len(flawed) == len(found):
            remedy = "Modes need a response to a force over frequency, so export that."
            raise table.error(f"{flaw}. {remedy}", column=one.column)
        warn(f"{table.path}: {one.name} is left out, as {flaw}.")
    points = [column.points for one, column in stated.items() if one not in flawed]
    references = dict.fromkeys(reference for _, reference in points)
    if len(references) > 1 and len({response for response, _ in points}) > 1:
        warn(
            f"{table.path}: the references {some(references)} are fitted together, each pair of "
            "points as one output. Two modes of one frequency then count as one."
        )
    return [one for one in found if one not in flawed]


def _flaw(series: _Series) -> str:
    if isinstance(series.column, Response) and series.column.flaw:
        return series.column.flaw
    ratio = _RATIO.fullmatch(series.unit)
    over_motion = ratio is not None and units.motion_level(ratio[2]) is not None
    if over_motion or re.search(_NOT_OVER_FORCE, series.name, re.I):
        return "its name or unit says that it is a ratio to a motion"
    return ""


def _response(hertz: np.ndarray, series: _Series) -> FrequencyResponse:
    """In SI units, if its unit is one of motion over force."""
    if found := _in_si(series.unit):
        motion, force, size = found
        kind = KINDS[units.motion_level(motion) or 0]
        return FrequencyResponse(hertz, series.values * size, series.name, kind, motion, force)
    return FrequencyResponse(hertz, series.values, series.name, _kind(series))


def _in_si(unit: str) -> tuple[str, str, float] | None:
    """The SI units of a `unit` of motion over force, and its size in them."""
    if ratio := _RATIO.fullmatch(unit):
        for motion, force in product(_SI_MOTIONS, ("N", "N·m")):
            top, bottom = units.factor(ratio[1], motion), units.factor(ratio[2], force)
            if top and bottom:
                return motion, force, top / bottom
    return None


def _with_stated_ratio(table: Table, series: list[_Series]) -> list[_Series]:
    """`series`, with the unit that a remark gives to those that have none, or a bare dB."""
    stated: dict[str, str] = {}
    for place, remark in table.remarks.items():
        for match in _STATED_RATIO.finditer(remark[:500]):
            ratio = _RATIO.fullmatch(match["ratio"])
            is_over_motion = ratio and units.motion_level(ratio[2]) is not None
            if _in_si(match["ratio"]) or (is_over_motion and "unit" in remark.lower()):
                stated[match[0].strip()] = place
    top, bottom = (re.search(end, "\n".join(table.remarks.values())) for end in _END_UNITS)
    if top and bottom and _in_si(both_ends := f"{top[1]}/{bottom[1]}"):
        stated[both_ends] = "the units of output and input"
    in_decibels = _in_decibels(table)
    found = []
    for one in series:
        part, own = _part(one) or ("", one)
        if in_decibels and part == "magnitude" and not own.unit:
            one, own = replace(one, unit="dB"), replace(own, unit="dB")
        if stated and part != "phase" and own.unit.casefold() in ("", "db"):
            if len(stated) > 1:
                both = " and ".join(f"{unit} in {place}" for unit, place in stated.items())
                raise table.error(f"its units conflict: {both}. Put each in its column's header.")
            (unit,) = stated
            if own.unit and not _DECIBELS.fullmatch(unit):
                unit = f"dB re {unit}"
            one = replace(one, unit=unit)
        found.append(one)
    return found


def _in_decibels(table: Table) -> bool:
    return any(_IN_DECIBELS.search(remark) for remark in table.remarks.values())


def _facts(responses: list[FrequencyResponse]) -> list[str]:
    hertz = np.concatenate([one.frequencies for one in responses])
    lines = max(len(one.frequencies) for one in responses)
    facts = [f"{len(responses)} response{'s' if len(responses) > 1 else ''} of {lines:,} lines"]
    if np.isfinite(hertz).any():
        facts[0] += f" from {np.nanmin(hertz):.6g} to {np.nanmax(hertz):.6g} Hz"
    facts += dict.fromkeys(one.kind for one in responses if one.kind)
    stated = (f"as {one.output_unit} per {one.input_unit}" for one in responses if one.input_unit)
    return [*facts, *(dict.fromkeys(stated) or ["with no unit"])]


def _series(table: Table, column: Column) -> _Series | None:
    """None for a column of words, or one that is ignored."""
    if not column.name:
        return None
    if table.is_numeric(column):
        return _Series(column, column.name, column.unit, table.numbers([column])[:, 0])
    if not table.is_text:
        return _Series(column, column.name, column.unit, np.asarray(table.cells[column.index]))
    texts = table.text(column)
    if not any(map(cells.is_complex, texts[:100])):
        unread = _Series(column, column.name, column.unit, np.empty(0))
        if _part(unread) and any(re.match(r"\W?\d*[.,]\d", text) for text in texts[:100]):
            table.numbers([column])  # Names the first cell that is no number.
        return None
    values = np.full(len(texts), np.nan, complex)
    for row, text in enumerate(texts):
        plain = re.sub(r"[iI](?=\)?$)", "j", text.replace(" ", "").replace("+-", "-"))
        try:
            values[row] = np.nan if cells.is_missing(text) else complex(plain.replace(",", "."))
        except ValueError:
            raise table.error(f"{text[:60]!r} is no complex number, such as 1.5-2j.", row) from None
    # What stands above a lone column is more often a title than a name.
    name = column.name if len(table.columns) > 1 else ""
    return _Series(column, name, column.unit, values)


def _chosen(table: Table, found: list[_Series], names: Sequence[str]) -> list[_Series]:
    if not found:
        raise table.error(
            "it holds no frequency response: no complex values, and no columns named real and "
            "imag, or magnitude and phase. Name a table's columns with `columns=` or, for a record "
            "over time, its force and response with `input=` and `outputs=`."
        )
    chosen = []
    for name in names:
        same = [one for one in found if one.name == name] or [
            one
            for one in found
            if name_key(name) in (name_key(one.name), name_key(re.sub(r"\[\d+\]$", "", one.name)))
            and not are_opposed(name, one.name)
        ]
        if not same:
            known = (one.name for one in found)
            raise unknown_name("response", name, known, table.path, option="outputs")
        chosen += [one for one in same if one not in chosen]
    return chosen or found


def _frequencies(table: Table, axes: list[_Series], of: _Series, step: float | None) -> np.ndarray:
    if stated := of.column.abscissa:
        axes = [_Series(stated, stated.name, stated.unit, table.numbers([stated])[:, 0])]
    axes = [axis for axis in axes if len(axis.values) == len(of.values)]
    if not axes:
        if step is None:
            raise table.error(
                "it has no frequencies. Give the Hz between its lines, which start at 0 Hz, with "
                "`step=`, or add a column named 'frequency [Hz]'."
            )
        if not _ANY_TOP[0] < (top := step * len(of.values)) < _ANY_TOP[1]:
            raise table.error(
                f"`step=` is the Hz between lines, and {step:g} would end them at {top:.3g} Hz. "
                "Give the sampling rate over the number of samples."
            )
        return step * np.arange(len(of.values))
    hertz, *others = (axis.values.real * _hertz_per_unit(table, axis) for axis in axes)
    if not all(np.allclose(hertz, other, rtol=1e-3, equal_nan=True) for other in others):
        listed = " and ".join(repr(axis.name) for axis in axes)
        raise table.error(f"{listed} could be the frequency. Keep only one.")
    if step and not np.isclose(own := np.nanmedian(np.abs(np.diff(hertz))), step, _ROUNDING):
        raise table.error(f"its lines are {own:g} Hz apart, but `step=` says {step:g}. Drop it.")
    return hertz


def _hertz_per_unit(table: Table, axis: _Series) -> float:
    key = name_key(axis.name.rpartition(".")[2])
    ending = re.search(r"k?hz$|[rc]pm$|rad(?:ians?)?(?:per|p)?(?:s|sec|second)?$", key)
    unit = axis.unit or (ending[0] if ending else table.unit_of(axis.column, "frequency"))
    for place, remark in table.remarks.items() if not unit else ():
        if _ANGULAR.search(remark):
            raise table.error(
                f"{place} speaks of an angular frequency. Put the unit in the header or in "
                f"`columns=`, as in '{axis.name} [rad/s]' or '{axis.name} [Hz]'.",
                column=axis.column,
            )
    if not unit and key.startswith(("w", "ω", "omega", "angular")):
        warn(f"{table.path}: taking {axis.name!r} as rad/s. If it is in Hz, call it 'frequency'.")
        unit = "rad/s"
    if re.fullmatch(r"rad(?:ians?)?(?:per|p)?(?:s|sec|second)?", name_key(unit)):
        unit = "rad/s"
    top = np.max(axis.values.real, initial=0.0, where=np.isfinite(axis.values))
    if (
        not unit
        and len(axis.values) >= _TELLING_LINES
        and not _TOP_IN_HERTZ[0] < top < _TOP_IN_HERTZ[1]
    ):
        raise table.error(
            f"it has no unit and ends at {top:g}, which need not be Hz. Put its unit in the header "
            "or in `columns=`, as in 'frequency [kHz]'.",
            column=axis.column,
        )
    return units.size(unit or "Hz", "frequency", table.path)


def _kind(series: _Series) -> Kind | None:
    if series.column.motion_level is not None:
        return KINDS[series.column.motion_level]
    for kind, words in zip(KINDS, _KIND_WORDS, strict=True):
        if re.search(words, series.name, re.I):
            return kind
    return None


def _complex(table: Table, series: list[_Series], angle_unit: str | None) -> list[_Series]:
    """The complex series, and those that pairs of real ones make."""
    found = []
    waiting: dict[tuple[str, str], _Series] = {}
    for one in series:
        if np.iscomplexobj(one.values):
            found.append(_unmarked(table, one))
        elif labelled := _part(one):
            part, own = labelled[0], _unmarked(table, labelled[1])
            if part == "phase" and re.search(r"(?i)\b(?:lag|delay)\b", own.name):
                raise table.error(
                    "a lag is written with either sign. Give the phase, which falls through a "
                    "resonance, and call its column 'phase'.",
                    column=one.column,
                )
            if (own.name, part) in waiting:
                raise _unpaired(table, own.name, part)
            other = waiting.pop((own.name, _PARTNERS[part]), None)
            if other is None:
                waiting[own.name, part] = own
            else:
                found.append(_joined(table, {part: own, _PARTNERS[part]: other}, angle_unit))
    for name, part in waiting:
        if all(one.name != name for one in found) and table.is_text:
            raise _unpaired(table, name, part)
    # An export may give each response in both forms.
    return [one for k, one in enumerate(found) if not any(_same(one, old) for old in found[:k])]


def _unmarked(table: Table, series: _Series) -> _Series:
    return replace(series, values=without_markers(table, series.values, repr(series.column.header)))


def _same(one: _Series, other: _Series) -> bool:
    # Responses that each have their own frequencies are repeated measurements.
    if one.name != other.name or one.values.shape != other.values.shape or one.column.abscissa:
        return False
    difference = np.nansum(np.abs(one.values - other.values))
    return bool(difference < _ROUNDING * np.nansum(np.abs(one.values)))


def _unpaired(table: Table, name: str, part: str) -> LinkfitError:
    cause = f"{name or 'the response'} has a {part} column but no {_PARTNERS[part]} one"
    return table.error(f"{cause}. A fit needs both.")


def _part(series: _Series) -> tuple[str, _Series] | None:
    """Which part a column such as 'H1_real', 'Re(H1)' or 'phase_deg' holds, and of what."""
    name, unit = series.name, series.unit
    is_unit = units.is_unit(unit) or unit.casefold() == "db"
    if name.casefold() in _PARTS and re.fullmatch(r"\w+", unit) and not is_unit:
        name, unit = f"{name} {unit}", ""
    if suffixed := re.fullmatch(r"(.+)[_ ](db|deg|degrees|rad)", name, re.I):
        name, unit = suffixed[1], unit or suffixed[2]
    for word in re.finditer(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name):
        if part := _PARTS.get(word[0].casefold()):
            rest = re.sub(r"\bpart\b", "", name[: word.start()] + name[word.end() :], flags=re.I)
            return part, replace(series, name=rest.strip(" _.-:()"), unit=unit)
    return None


def _joined(table: Table, parts: Mapping[str, _Series], angle_unit: str | None) -> _Series:
    if len({len(part.values) for part in parts.values()}) > 1:
        raise table.error(f"the {' and '.join(parts)} parts differ in length.")
    if "real" in parts:
        return replace(parts["real"], values=parts["real"].values + 1j * parts["imaginary"].values)
    size, phase = parts["magnitude"], parts["phase"]
    if level := _DECIBELS.fullmatch(size.unit):
        reference = float((level["reference"] or "1").replace(",", "."))
        values = reference * 10 ** (size.values / 20)
        size = replace(size, values=values, unit=level["unit"] or level["first"])
    elif (size.values < 0).any():
        raise table.error("a magnitude is negative. If it is in dB, say [dB].", column=size.column)
    return replace(size, values=size.values * np.exp(1j * _radians(table, phase, angle_unit)))


def _radians(table: Table, phase: _Series, option: str | None) -> np.ndarray:
    size = table.unit_size([replace(phase.column, unit=phase.unit)], "angle", option)
    if size is not None:
        return phase.values * size
    largest = np.nanmax(np.abs(phase.values), initial=0.0)
    if _MOST_RADIANS < largest < _LEAST_DEGREES:
        message = "the phase has no unit. Give `angle_unit='deg'` or `angle_unit='rad'`."
        raise table.error(message, column=phase.column)
    unit = "rad" if largest <= _MOST_RADIANS else "deg"
    warn(f"{table.path}: taking the phase as {unit}, by its size. `angle_unit=` overrides that.")
    return phase.values * units.size(unit, "angle")
