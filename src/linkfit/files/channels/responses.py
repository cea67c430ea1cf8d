"""Frequency responses, and spectra with no phase, from delimited text, MAT, NPZ and UFF files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from linkfit.errors import LinkfitError, say_read, some, unknown_name, warn
from linkfit.files import units
from linkfit.files.channels.powers import powers_among
from linkfit.files.channels.series import (
    DB,
    DECIBELS,
    PART_WORDS,
    ROUNDING,
    Series,
    complex_ones,
    part_of,
    series_of,
)
from linkfit.files.channels.stated_rate import stated_rates
from linkfit.files.channels.wording import lines_of
from linkfit.files.table import Table
from linkfit.files.table.formats import read_table
from linkfit.files.table.headers import are_opposed, name_key
from linkfit.files.table.uff import Response
from linkfit.storage import PathLike
from linkfit.vibration.modes import KINDS, FrequencyResponse, Kind, PowerSpectrum

_FREQUENCY = re.compile(r"(f|freq\w*|hz|w|ω|omega|angularfreq\w*)(k?hz|rads|rpm)?|data\d+freq.*")
#: Dewesoft names a channel as Data1_AI_1, its time as Data1_time_AI_1, and a frequency response as
#: Data1_MT_FRF_H1_2Zplus_1Zplus.
_DEWESOFT, _DEWESOFT_TIME = (
    re.compile(r"Data\d+_.*(FRF|FFT|PSD|Ampl)"),
    re.compile(r"Data\d+_time_"),
)
_POINTS = re.compile(r"H_?(\d)(\d)|H_?(\d+)[_,](\d+)|Data\d+_.*_(\d+[XYZ])plus_(\d+[XYZ])plus")
_NOT_OVER_FORCE = "transmissibility|stiffness|impedance|(apparent|dynamic).?mass"
_KIND_WORDS = ("receptance|compliance", "mobility", "accelerance|inertance")
# The top of a band, in Hz. Outside the first range no structure is measured. A column with no unit
# that ends outside the second is as likely in kHz, or in shares of the sampling rate.
_ANY_TOP, _TOP_IN_HERTZ = (1.0, 1e8), (5.0, 1e6)
_TELLING_LINES = 10  # Fewer are refused as too few, whatever their unit.
_RATIO = re.compile(r"\(?(.+?)\)?\s*/\s*\(?(?!s(?:ec)?[\W\d²]|s(?:ec)?$)([^()]+)\)?")
# A ratio next to a number is an amount, as in 'stiffness [N/m]: 800', unless it is dB's reference.
_STATED_RATIO = re.compile(
    rf"(?:\b{DB}|(?<![\w/^])(?<!\d ))"
    r"(?P<ratio>(?:\([^\s()]+\)|[^\W\d][\w^]*+)(?: ?/ ?[\w^·]++)++)(?![\])]?\s*[:=,]?\s*\d)",
    re.I,
)
_IN_DECIBELS = re.compile(
    rf"\b(?:{PART_WORDS['magnitude'].replace(' ', '|')}|unit|level|frf)s?"
    r"\W+(?:(?:is|are|in) )*dB\b",
    re.I,
)
_ANGULAR = re.compile(r"kreisfrequenz|pulsation|(?:angular|circular)[ _]freq", re.I)
_END_UNITS = [
    rf"(?i)(?:{end})[ _]?units?\W+([\w/^·]+)"
    for end in ("output|response", "input|reference|excitation|force")
]
_SI_MOTIONS = ("m", "m/s", "m/s²", "rad", "rad/s", "rad/s²")


class NoSpectra(LinkfitError):
    """A file holds nothing over frequency that was asked for. It may hold records over time."""


def read_responses(
    path: PathLike,
    names: Sequence[str] = (),
    *,
    step: float | None = None,
    columns: Sequence[str] | None = None,
    angle_unit: str | None = None,
) -> list[FrequencyResponse | PowerSpectrum]:
    """The responses `names`, or all, in a file. One that the file does not name is called ''.
    If it has none, its spectra with no phase are read.

    `step` is the Hz between lines, from 0 Hz, where the file has no frequencies. `columns` renames
    a table's columns, and `angle_unit` is that of phases whose header has none.
    """
    if step is not None and not 0 < step < np.inf:
        raise LinkfitError(f"`step=` is the Hz between lines, so it cannot be {step:g}.")
    table = read_table(path, names=columns, complex_arrays=True)
    series = [one for column in table.columns if (one := series_of(table, column))]
    series = [one for one in series if not _DEWESOFT_TIME.match(one.name)]
    axes = [one for one in series if _FREQUENCY.fullmatch(name_key(one.name.rpartition(".")[2]))]
    axes = [axis for axis in axes if not axis.values.imag.any()]
    signals = _with_stated_ratio(table, [one for one in series if one not in axes])
    if not axes and step is None:  # A lone angle is then a motion over time, and no phase.
        parts = [part_of(one) for one in signals]
        if {part[0] for part in parts if part} == {"phase"}:
            signals = [one for one, part in zip(signals, parts, strict=True) if not part]
    found = complex_ones(table, signals, angle_unit)
    if not found and (spectra := _spectra(table, axes, signals, names, step)):
        return spectra
    found = _chosen(table, found, names)
    # Arrays of several names may be anything, such as spectra or mode shapes.
    stems = {re.sub(r"\d", "", one.name) for one in found if not one.column.abscissa}
    if not table.is_text and not names and len(stems) > 1:
        listed = ", ".join(one.name for one in found[:40])
        raise table.error(f"it holds {listed}. Name the frequency responses with `outputs=`.")
    responses = [
        _response(_frequencies(table, axes, one, step), one) for one in _sound(table, found, names)
    ]
    responses = _with_points(responses)
    is_bare = not any(one.input_unit for one in responses) and not _in_decibels(table)
    say_read(path, [*_facts(responses), *(table.unread_facts() if is_bare else ())])
    empty = [np.flatnonzero(~np.isfinite(one.frequencies + one.values.real)) for one in responses]
    if len(rows := np.unique(np.concatenate(empty))):
        warn(f"{path}: what is missing in {lines_of(table, rows)} is left out of the fit.")
    return [*responses]


def _spectra(
    table: Table,
    axes: list[Series],
    signals: list[Series],
    names: Sequence[str],
    step: float | None,
) -> list[FrequencyResponse | PowerSpectrum]:
    """Those with no phase, of the `signals` that lie along a frequency axis."""
    lengths = {len(axis.values) for axis in axes}
    signals = [
        one for one in signals if step or len(one.values) in lengths or _DEWESOFT.match(one.name)
    ]
    if names:
        keys = set(map(name_key, names))
        signals = [one for one in signals if name_key(one.name) in keys]
        if len(signals) < len(keys):
            return []
    found = [
        PowerSpectrum(_frequencies(table, axes, one, step), one.values, one.name, _kind(one))
        for one in powers_among(table, signals, bool(names))
    ]
    if found:
        hertz = found[0].frequencies
        lines = f"{len(hertz):,} lines from {np.nanmin(hertz):.6g} to {np.nanmax(hertz):.6g} Hz"
        say_read(table.path, [f"{some(one.name for one in found)}, with no phase", lines])
    return [*found]


def _with_points(responses: list[FrequencyResponse]) -> list[FrequencyResponse]:
    """With the points that their names give, as in H12, H_1_2 or Dewesoft's, if all have such."""
    matches = [_POINTS.fullmatch(one.name) for one in responses]
    if any(one.reference for one in responses) or not all(matches):
        return responses
    ends = [[end for end in match.groups() if end] for match in matches if match]
    pairs = zip(responses, ends, strict=True)
    return [replace(one, point=point, reference=reference) for one, (point, reference) in pairs]


def _sound(table: Table, found: list[Series], names: Sequence[str]) -> list[Series]:
    """`found` without those that their file's format shows to be no response to a force."""
    flawed = {one: flaw for one in found if (flaw := _flaw(one))}
    for one, flaw in flawed.items():
        if names or len(flawed) == len(found):
            remedy = "Modes need a response to a force over frequency, so export that."
            raise table.error(f"{flaw}. {remedy}", column=one.column)
        warn(f"{table.path}: {one.name} is left out, as {flaw}.")
    return [one for one in found if one not in flawed]


def _flaw(series: Series) -> str:
    if isinstance(series.column, Response) and series.column.flaw:
        return series.column.flaw
    ratio = _RATIO.fullmatch(series.unit)
    over_motion = ratio is not None and units.motion_level(ratio[2]) is not None
    if over_motion or re.search(_NOT_OVER_FORCE, series.name, re.I):
        return "its name or unit says that it is a ratio to a motion"
    return ""


def _response(hertz: np.ndarray, series: Series) -> FrequencyResponse:
    """In SI units, if its unit is one of motion over force."""
    motion, force, size = _in_si(series.unit) or ("", "", 1.0)
    kind = KINDS[units.motion_level(motion) or 0] if motion else _kind(series)
    points = series.column.points if isinstance(series.column, Response) else ("", "")
    values = np.where(np.isfinite(series.values), series.values, np.nan) * size
    return FrequencyResponse(hertz, values, series.name, kind, motion, force, *points)


def _in_si(unit: str) -> tuple[str, str, float] | None:
    """The SI units of a `unit` of motion over force, and its size in them."""
    if ratio := _RATIO.fullmatch(unit):
        for motion, force in product(_SI_MOTIONS, ("N", "N·m")):
            top, bottom = units.factor(ratio[1], motion), units.factor(ratio[2], force)
            if top and bottom:
                return motion, force, top / bottom
    return None


def _with_stated_ratio(table: Table, series: list[Series]) -> list[Series]:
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
        part, own = part_of(one) or ("", one)
        if in_decibels and part == "magnitude" and not own.unit:
            one, own = replace(one, unit="dB"), replace(own, unit="dB")
        if stated and part != "phase" and own.unit.casefold() in ("", "db"):
            if len(stated) > 1:
                both = " and ".join(f"{unit} in {place}" for unit, place in stated.items())
                raise table.error(f"its units conflict: {both}. Put each in its column's header.")
            (unit,) = stated
            if own.unit and not DECIBELS.fullmatch(unit):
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


def _chosen(table: Table, found: list[Series], names: Sequence[str]) -> list[Series]:
    if not found:
        raise NoSpectra(
            "it holds nothing over frequency: no complex values, and no columns named real and "
            "imag, magnitude, or psd. For a record over time, name its responses with `outputs=` "
            "and any force with `input=`. For spectra, name the columns with `columns=`.",
            file=table.path,
        )
    chosen = []
    for name in names:
        same = [one for one in found if one.name == name] or [
            one
            for one in found
            if name_key(name) in (name_key(one.name), name_key(re.sub(r"\[\d+\]$", "", one.name)))
            and not are_opposed(name, one.name)
        ]
        if not same and table.find(name) and not table.is_text:
            raise NoSpectra(f"{name} is no frequency response.", file=table.path)
        if not same:
            known = (one.name for one in found)
            raise unknown_name("response", name, known, table.path, option="outputs")
        chosen += [one for one in same if one not in chosen]
    return chosen or found


def _frequencies(table: Table, axes: list[Series], of: Series, step: float | None) -> np.ndarray:
    if stated := of.column.abscissa:
        axes = [Series(stated, stated.name, stated.unit, table.numbers([stated])[:, 0])]
    axes = [axis for axis in axes if len(axis.values) == len(of.values)]
    if not axes and step is None and _DEWESOFT.match(of.name):
        step = _dewesoft_step(table, of)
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
    if step and not np.isclose(own := np.nanmedian(np.abs(np.diff(hertz))), step, ROUNDING):
        raise table.error(f"its lines are {own:g} Hz apart, but `step=` says {step:g}. Drop it.")
    return hertz


def _dewesoft_step(table: Table, of: Series) -> float | None:
    """Its lines span half of the sampling rate, if the file has just one."""
    rates, place = stated_rates(table, None)
    if len(rates) != 1:
        return None
    lines = len(of.values) // 2 * 2  # An odd count has both ends.
    warn(
        f"{table.path} has no frequencies. Taking its lines to run from 0 to {rates[0] / 2:g} Hz, "
        f"half of {place}. If the analysis had a narrower band, give `step=`."
    )
    return rates[0] / 2 / lines


def _hertz_per_unit(table: Table, axis: Series) -> float:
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


def _kind(series: Series) -> Kind | None:
    if series.column.motion_level is not None:
        return KINDS[series.column.motion_level]
    for kind, words in zip(KINDS, _KIND_WORDS, strict=True):
        if re.search(words, series.name, re.I):
            return kind
    return None
