"""A rig's records from files, in the units that a model wants."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.errors import LinkfitError, say_read, warn
from linkfit.files import units
from linkfit.files.channels import Channels, read_channels
from linkfit.files.channels.clock import Clock, check_same_times
from linkfit.files.channels.wording import lines_of
from linkfit.files.columns.headings import is_intended, motion_level_above, not_meant
from linkfit.files.table import name_key
from linkfit.identify.signals import Signals
from linkfit.storage import PathLike
from linkfit.vibration.oscillator import MEASURED


@dataclass(frozen=True, eq=False)
class Records:
    """`signals[record][output]`, each named by its file, with the first record's names and units.

    A unit is '' where none is stated, and `input` is None for free decays. `levels` has each
    output's `motion_level`, where its unit or its file's format gives one.
    """

    signals: list[list[Signals]]
    outputs: tuple[str, ...]
    output_units: tuple[str, ...]
    input: str | None
    input_unit: str
    levels: tuple[int | None, ...]


def read_records(
    paths: Sequence[PathLike],
    outputs: str | Sequence[str],
    input: str | None = None,
    *,
    rate: float | None = None,
    time: str | None = None,
    columns: Sequence[str] | None = None,
    gaps: bool = False,
) -> Records:
    """The channels `outputs` and `input` of every record in the files.

    `rate` (Hz), `time` and `columns` are those of `Channels`. With `gaps`, an output may be empty.
    Messages call one name `output=`, and a list of them `outputs=`.
    """
    option, outputs = ("output", [outputs]) if isinstance(outputs, str) else ("outputs", outputs)
    records = [one for path in paths for one in read_channels(path, columns).records(outputs[0])]
    first = records[0]
    wanted = [(name, option) for name in outputs]
    if input is not None:
        wanted.append((input, "input"))
    stated = {first.own_name(name, keyword): first.unit(name) for name, keyword in wanted}
    if len(stated) < len(wanted):
        remedy = "Name each once, and another as `input=`."
        raise LinkfitError(f"a column is named twice. {remedy}", file=first.path)
    output_names = tuple(stated)[: len(outputs)]
    input_name = None if input is None else tuple(stated)[-1]
    levels = tuple(_motion_level(first, name) for name in output_names)

    signals = []
    for record in records:
        own = {name: _same_channel(record, name, unit) for name, unit in stated.items()}
        check_same_times(record.table, [record.column(name) for name in own.values()])
        for name, level in zip(output_names, levels, strict=True):
            check_measured(record, own[name], level, "the first record has")
        force = values_in(record, own[input_name], stated[input_name]) if input_name else None
        responses = [values_in(record, own[name], stated[name], gaps) for name in output_names]
        clock = record.clock(rate, time, like=own[output_names[0]])
        say_record(record, clock, list(own.values()))
        signals.append([Signals(clock.seconds, values, force, record.path) for values in responses])
        if gaps:
            tell_gaps(
                record, signals[-1][0].unbroken(), "Each run of rows is fitted from its own start."
            )
    output_units = tuple(stated[name] for name in output_names)
    input_unit = stated[input_name] if input_name else ""
    return Records(signals, output_names, output_units, input_name, input_unit, levels)


def _motion_level(record: Channels, name: str) -> int | None:
    level, column = units.motion_level(record.unit(name)), record.column(name)
    if level is None and column.motion_level is None:
        return motion_level_above(column)
    return column.motion_level if level is None else level


def check_measured(record: Channels, name: str, level: int | None, wanted_by: str) -> None:
    """Refuse a channel that its file calls a set value, or another motion than this `level`."""
    column = record.column(name)
    if is_intended(column) and name_key(name) != name_key(column.full_name):
        raise not_meant(record.table, [column], "marks set values, and no measurements")
    if level is not None and column.motion_level is not None and column.motion_level != level:
        raise record.table.error(
            f"its data type is {MEASURED[column.motion_level]}, but {wanted_by} "
            f"{MEASURED[level]}. Name a channel of that, or correct the type.",
            column=column,
        )


def say_record(record: Channels, clock: Clock, names: Sequence[str]) -> None:
    """Tell how the channels `names` were read."""
    facts = clock.facts()
    for name in names:
        unit = record.unit(name)
        facts.append(f"{record.column(name).name!r} {f'in {unit}' if unit else 'with no unit'}")
    say_read(record.path, facts)


def tell_gaps(record: Channels, runs: Sequence[slice], outcome: str) -> None:
    """Name the lines at which all but the first of `Signals.unbroken` begin."""
    if len(runs) > 1:
        where = lines_of(record.table, np.array([run.start for run in runs[1:]]))
        warn(f"{record.path}: the input is unknown in the gap in time before {where}. {outcome}")


def _same_channel(record: Channels, name: str, unit: str) -> str:
    """This record's name for the first record's channel `name`, which is in `unit`."""
    own = known_as(record, name, unit) or name
    if not unit and (stated := record.unit(own)):
        raise LinkfitError(
            f"it is in {stated}, but the first file gives it no unit. Put the unit in that file's "
            "header too.",
            file=record.path,
            column=own,
        )
    return own


def known_as(channels: Channels, name: str, unit: str) -> str | None:
    """What this record calls the channel that another called `name`, perhaps after its `unit`."""
    if channels.table.find(name):
        return name
    stem = re.sub(rf"(?:[_ ]in)?[\s_/.-]*[\[(]?(?<![^\W_]){re.escape(unit)}[\])]?$", "", name)
    return stem if unit and stem and channels.table.find(stem) else None


def values_in(channels: Channels, name: str, unit: str, gaps: bool = False) -> np.ndarray:
    """A channel (rows,) in `unit`. Only with `gaps` may a cell be empty, which gives NaN."""
    values, stated = channels.values(name), channels.unit(name)
    flawed = np.isinf(values) if gaps else ~np.isfinite(values)
    if flawed.any():
        message = "the value is missing or not finite. Fill it in, or remove the row."
        raise channels.table.error(message, int(flawed.argmax()), channels.column(name))
    factor = units.factor(stated, unit)
    if factor is None:
        raise LinkfitError(
            f"it is in {stated}, but the model has it in {unit}. Convert the column, or correct "
            "the unit that the file gives it.",
            file=channels.path,
            column=name,
        )
    if not stated and not units.is_si(unit) and np.nan_to_num(values).any():
        raise LinkfitError(
            f"it has no unit, and the model has it in {unit}, which is not SI. Put its unit in the "
            f"header or in `columns=`, as in '{name.partition(' [')[0]} [{unit}]'.",
            file=channels.path,
            column=name,
        )
    if stated and not unit and stated not in name:
        warn(f"The model does not know the unit of {name!r}. Check that it was {stated} too.")
    if factor != 1:
        warn(f"{channels.path}: converted {name!r} from {stated} to {unit}.")
    return values * factor
