"""A model run along a new record or log: what `predict` does."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from numpy.typing import ArrayLike

from linkfit.api.fit_inputs import listed, only_for
from linkfit.api.loading import Model, load
from linkfit.api.log_rows import at_all_rows
from linkfit.api.logs import LogReading, read_log_rows
from linkfit.api.records import (
    check_measured,
    check_not_doubled,
    flat_input,
    known_as,
    response_in,
    say_record,
    tell_gaps,
    values_in,
)
from linkfit.errors import LinkfitError, warn
from linkfit.files import units
from linkfit.files.channels import Channels, read_channels
from linkfit.files.channels.clock import Clock, check_same_times, read_clock
from linkfit.files.table.writing import write_table
from linkfit.identify.engine import START_ROWS, rms
from linkfit.identify.modes.predict import predict_modes
from linkfit.identify.modes.result import WORST_ERROR
from linkfit.identify.onset import free_stretches
from linkfit.identify.oscillator.predict import predict_oscillator
from linkfit.identify.signals import Signals
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike, check_output
from linkfit.vibration.modes import KINDS, Modes
from linkfit.vibration.oscillator import MEASURED, Oscillator, natural_rate

# With so many samples to a model's cycle, a time is in seconds: in ms, no rig takes 8,000.
_SAMPLES_A_CYCLE = 8

#: One record's table, and its residuals (rows, outputs) past the start.
_Run = tuple[dict[str, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Prediction:
    """`columns` is the output table: `time` and each output, (rows,), in the model's units.

    `errors` has the RMS error of each output that the log measured, past any rows that gave the
    start, and `units` each output's unit, or ''.
    """

    columns: dict[str, np.ndarray]
    errors: dict[str, float]
    units: dict[str, str]

    @property
    def empty_rows(self) -> int:
        """How many rows have no answer, which is NaN, because of a gap in the log."""
        return int(np.isnan([self.columns[name] for name in self.units]).any(axis=0).sum())


@dataclass(frozen=True)
class _Channel:
    """An input or output of a model, and the name that the user has `given` it in the record."""

    name: str
    unit: str
    given: str | None
    option: str

    def find(self, record: Channels, needed: bool) -> str | None:
        """The record's name for it."""
        wanted = self.given or self.name
        found = known_as(record, wanted, self.unit)
        if found is None and (needed or self.given):
            return record.column(wanted, self.option).name  # Raises, with the names that there are.
        return found


def predict(
    model: "Model | PathLike",
    log: PathLike,
    output: PathLike | None = None,
    *,
    input: str | None = None,
    response: str | Sequence[str] | None = None,
    rate: float | None = None,
    time: str | None = None,
    columns: Sequence[str] | None = None,
    joints: Sequence[str] | None = None,
    topic: str | None = None,
    angle_unit: str | None = None,
    length_unit: str | None = None,
    gain: ArrayLike | None = None,
    transmission: ArrayLike | PathLike | None = None,
    zero: ArrayLike | None = None,
    position_order: Sequence[str] | None = None,
    effort_order: Sequence[str] | None = None,
    maker: str | None = None,
) -> Prediction:
    """Run `model`, or the one in that file, along `log`, and write to `output` if one is given.

    There is one row for each of the log's. `time` names the time column, `rate` (Hz) stands for
    one, and `columns` renames all columns.

    A robot gives each `<joint>/effort` for the logged motion, and takes `read_log`'s keywords.
    A vibration model runs free: the first 50 measured outputs give the start state, and later ones
    only the error. `input` and `response` name the log's columns where they differ from its own.
    """
    inputs_read = [one for one in (log, model, transmission) if isinstance(one, str | os.PathLike)]
    if isinstance(model, str | os.PathLike):
        model = load(model)
    if isinstance(model, Robot):
        inputs_read += model.mechanism.files
    if output is not None:
        check_output(output, inputs_read)
    for_robots = {"joints": joints, "topic": topic, "gain": gain, "transmission": transmission}
    for_robots |= {"zero": zero, "angle_unit": angle_unit, "length_unit": length_unit}
    for_robots |= {"maker": maker, "position_order": position_order, "effort_order": effort_order}
    if isinstance(model, Robot):
        only_for("a vibration model", input=input, response=response)
        options = {"rate": rate, "time": time, "columns": columns, **for_robots}
        result = _efforts(model, read_log_rows(model, log, options))
    else:
        only_for("a robot's log", **for_robots)
        inputs, outputs = _channels(model, input, response)
        first = [*inputs, *outputs][0]
        records = read_channels(log, columns).records(first.given or first.name)
        runs = [_run(model, record, inputs, outputs, rate=rate, time=time) for record in records]
        result = _joined(runs, outputs)
    if output is not None:
        write_table(output, result.columns)
    return result


def _efforts(robot: Robot, reading: LogReading) -> Prediction:
    # Imported late, so that work on vibration models does not load it.
    from linkfit.identify.dynamics.predict import predict_efforts

    if reading.no_torque:
        warn(f"No error is given. {reading.no_torque}")
    log, names = reading.log, [f"{name}/effort" for name in robot.joint_names]
    efforts = predict_efforts(robot, log)
    errors = {} if log.effort is None else _rms_errors(names, efforts - log.effort)
    seconds, stated = reading.clock.seconds, reading.clock.stated
    if not reading.table.is_text:  # A bag's messages are in the order of their arrival.
        order = np.argsort(seconds, kind="stable")
        seconds, stated = seconds[order], stated[order]
    efforts = at_all_rows(seconds, log, efforts)
    effort_units = dict(zip(names, np.where(robot.prismatic, "N", "N·m").tolist(), strict=True))
    table = {"time": stated, **dict(zip(names, efforts.T, strict=True))}
    return Prediction(table, errors, effort_units)


def _rms_errors(names: Iterable[str], residuals: np.ndarray) -> dict[str, float]:
    """Of each column of `residuals` (rows, names) that was measured at all."""
    return {
        name: float(np.sqrt(np.nanmean(residual**2)))
        for name, residual in zip(names, residuals.T, strict=True)
        if np.isfinite(residual).any()
    }


def _channels(
    model: object, input: str | None, response: str | Sequence[str] | None
) -> tuple[list[_Channel], list[_Channel]]:
    """A vibration model's inputs, and its outputs."""
    if isinstance(model, Oscillator):
        inputs = {model.input: model.input_unit} if model.input else {}
        outputs = {model.output: model.output_unit}
    elif isinstance(model, Modes):
        inputs = {model.input: model.input_unit} if model.input else {}
        outputs = dict(zip_longest(model.outputs, model.output_units, fillvalue=""))
    else:
        raise LinkfitError(
            f"This {type(model).__name__} is not a fitted oscillator, modes or a robot. Of a fit, "
            "give its .model."
        )
    return _renamed(inputs, input, "input"), _renamed(outputs, response, "response")


def _renamed(own: dict[str, str], given: str | Sequence[str] | None, option: str) -> list[_Channel]:
    names = [] if given is None else listed(given)
    if given is not None and len(names) != len(own):
        raise LinkfitError(
            f"`{option}=` must name one column for each of the model's: {', '.join(own) or 'none'}."
        )
    return [_Channel(name, own[name], other, option) for name, other in zip_longest(own, names)]


def _run(
    model: Oscillator | Modes,
    record: Channels,
    inputs: list[_Channel],
    outputs: list[_Channel],
    *,
    rate: float | None,
    time: str | None,
) -> _Run:
    free_decay = not inputs
    if free_decay:
        record = record.with_empty_rows()
    # A free decay is nothing without its start.
    found = [output.find(record, needed=free_decay) for output in outputs]
    like = found[0] if free_decay else inputs[0].find(record, needed=True)
    assert like is not None
    names = [name for name in dict.fromkeys([like, *found]) if name]
    check_same_times(record.table, [record.column(name) for name in names])
    clock = read_clock(record.table, rate, time, record.column(like))
    _check_rate(model, record, clock)
    force = None if free_decay else values_in(record, like, inputs[0].unit)

    measured = np.full((len(clock.seconds), len(outputs)), np.nan)
    headers = [output.name for output in outputs]
    for k, (output, name) in enumerate(zip(outputs, found, strict=True)):
        if name:
            check_measured(record, name, _motion_level(model, output), "the model is of")
            # An array may hold no more of the output than its start.
            values = response_in(record, name, output.unit, gaps=True)[: len(measured)]
            measured[: len(values), k] = values
            if units.factor(record.unit(name), output.unit) != 1 and output.unit not in output.name:
                headers[k] += f" [{output.unit}]"
    if free_decay and np.isnan(measured[:START_ROWS]).all():
        message = f"a free decay needs values in the first {START_ROWS} rows."
        raise record.table.error(message, column=record.column(like))

    check_not_doubled(record, clock, measured[:, 0], force)
    say_record(record, clock, names)
    if not free_decay:
        flat_input(record, like)
    whole = Signals(clock.seconds, measured[:, 0], force, record.path)
    runs = whole.unbroken()
    tell_gaps(record, runs, "The run starts again there from the measured outputs, or stays empty.")
    predicted, residuals = np.full_like(measured, np.nan), []
    if free_decay and (first := _release(whole)):
        runs, predicted[:first] = [slice(first, None)], measured[:first]
    for rows in runs:
        start = measured[rows][:START_ROWS]
        # After a gap the state is unknown, and is not rest.
        if len(runs) > 1 and (len(start) < 2 or (rows.start and np.isnan(start).all())):
            continue
        predicted[rows] = _free_run(model, whole.part(rows), start)
        residuals.append((predicted[rows] - measured[rows])[START_ROWS:])
    table = {"time": clock.stated, **dict(zip(headers, predicted.T, strict=True))}
    left = np.concatenate([measured[:0], *residuals])
    for k, header in enumerate(headers):
        _tell_if_poor(f"{record.path}: the run of {header}", left[:, k], measured[:, k])
    return table, left


def _tell_if_poor(what: str, missed: np.ndarray, measured: np.ndarray) -> None:
    missed, measured = missed[np.isfinite(missed)], measured[np.isfinite(measured)]
    if len(missed) and measured.std() and (share := rms(missed) / measured.std()) > WORST_ERROR:
        warn(f"{what} misses {share:.0%} of its RMS, so the model does not hold for this motion.")


def _release(record: Signals) -> int:
    """The row at which a free decay starts, after any pretrigger or hold."""
    first, *later = free_stretches(record.output)
    if later:
        warn(f"{record.name} has {len(later)} further blows, which a free run knows nothing of.")
    elif first.is_cut:
        when = record.time[first.rows.stop - 1]
        warn(f"{record.name}: from {when:.6g} s something acts on it, which a free run lacks.")
    if not first.is_sure:
        return 0
    if first.cause:
        warn(
            f"{record.name}: the run starts at {record.time[first.rows.start]:.6g} s, after "
            f"{first.cause}. Until then, the output is the measured one."
        )
    return first.rows.start


def _motion_level(model: Oscillator | Modes, output: _Channel) -> int | None:
    if (level := units.motion_level(output.unit)) is not None:
        return level
    if isinstance(model, Modes):
        return KINDS.index(model.kind)
    return MEASURED.index(model.measured) if model.order == 2 else None


def _check_rate(model: Oscillator | Modes, record: Channels, clock: Clock) -> None:
    """A time that was only taken as seconds must give a sample for each of the model's cycles."""
    if isinstance(model, Modes):
        hertz = min(model.frequencies, default=0.0)
    else:
        hertz = natural_rate(model.weights) / (2 * np.pi) if model.order == 2 else 0.0
    if clock.question:
        cycles_a_step = np.median(np.diff(clock.seconds)) * hertz
        if not clock.seconds_or_ms or not 0 < cycles_a_step * _SAMPLES_A_CYCLE < 1:
            raise clock.question
    if clock.column and not clock.certain and len(clock.seconds) > 1:
        step = np.median(np.diff(clock.seconds))
        if step * hertz > 1:
            raise record.table.error(
                f"its time ({clock.source}) gives {1 / step:.3g} samples a second, for a model "
                f"that swings at {hertz:.3g} Hz. Give its unit, as in `time='{clock.column} [ms]'`."
            )


def _free_run(model: Oscillator | Modes, record: Signals, start: np.ndarray) -> np.ndarray:
    """(rows, outputs), from the outputs in the `start` rows."""
    if isinstance(model, Modes):
        return predict_modes(model, record.time, record.input, start)
    return predict_oscillator(model, record)[:, None]


def _joined(runs: list[_Run], outputs: list[_Channel]) -> Prediction:
    parts, residuals = zip(*runs, strict=True)
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    output_units = dict(zip(list(table)[1:], [output.unit for output in outputs], strict=True))
    if len(parts) > 1:
        table["record"] = np.repeat(np.arange(len(parts)) + 1, [len(p["time"]) for p in parts])
    return Prediction(table, _rms_errors(output_units, np.concatenate(residuals)), output_units)
