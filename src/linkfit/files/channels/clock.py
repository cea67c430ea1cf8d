"""When a table's rows were taken. The time's unit is stated, or proved, or else asked for."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linkfit.errors import LinkfitError, warn
from linkfit.files import units
from linkfit.files.channels import ros, stamps as time_stamps
from linkfit.files.channels.stated_rate import ANALYSER_RATES, stated_rates
from linkfit.files.channels.time_column import find_time, fraction_of, named_time, own_time
from linkfit.files.table import Table
from linkfit.files.table.headers import Column, name_key

_DECIMAL_UNITS = ("s", "ms", "us", "ns")
_EPOCH = (9e8, 4.2e9)  # Seconds since 1970, from 1998 to 2103; LabVIEW's since 1904 fit too.
_SERIAL_DAYS = ((35_000, 75_000), (729_000, 770_000))  # Those years in Excel and in MATLAB.
_LONGEST_DAY_STEP = 10 / 86_400  # As seconds, a step of under so many days is a rate over 8 kHz.
# Rates in Hz. Any machine is sampled within the first range. Bare numbers are taken as seconds only
# within the second: a slower record is as likely one in ms, and a faster one in hours or days.
_ANY_RATE, _RATE_IN_SECONDS = (1 / 3600, 1e8), (9.0, 3e5)
_FASTEST_ANALYSER = 110_000  # Hz.
# A rig has no speed limits to tell seconds from ms. Few are sampled more slowly than a film, in Hz,
# while 10 and 20 kHz are common. Few records last so many seconds, while most last so many ms.
_SLOWEST_RIG, _LONG_RECORD = 23.0, 300.0
_SLOWEST_EPOCH = 1.5  # Hz. At 1 Hz or less, a count since boot in a finer unit looks the same.
_SLOWEST_TYPED = 0.11  # Hz. People give the time step for the rate.
_RATE_TOLERANCE = 0.01  # A rate is typed with two or three digits.
_NEARLY = 5  # A controller's rates, such as 100, 125 and 500 Hz, are mixed up within this factor.
_MOST_SKEW = 0.25  # Of a step, between channels. One converter reads them in turn, a little apart.
_FEW_REPEATS = 0.02  # Of the rows. A coarse clock repeats more stamps, and a publisher fewer.


@dataclass(frozen=True, eq=False)
class Clock:
    """`seconds` (rows,), and what to write beside results: the file's dates or its own seconds.

    `source` says where they came from, and `column` is that column's name. They are `certain` if
    the file itself gives their unit. If they were only taken as seconds, and the rate speaks
    against that, `question` is the error to raise unless other evidence settles it. With
    `seconds_or_ms`, it is enough to rule milliseconds out.

    Only a log's header stamps may be out of order, or NaN.
    """

    seconds: np.ndarray
    stated: np.ndarray
    source: str
    column: str = ""
    certain: bool = False
    question: LinkfitError | None = None
    seconds_or_ms: bool = False
    has_stamps: bool = True

    def facts(self, used: np.ndarray | slice = slice(None)) -> list[str]:
        """The number of the `used` rows, their rate and their span, for `say_read`."""
        seconds = np.sort(self.seconds[used])
        if len(seconds) < 2:
            return [f"{len(seconds)} row"]
        rate, span = 1 / _usual_step(np.unique(seconds)), seconds[-1] - seconds[0]
        return [f"{len(seconds):,} rows at {rate:.5g} Hz over {span:.5g} s ({self.source})"]


@dataclass(frozen=True, eq=False)
class _Stamps:
    """A time column's `values` in its `unit`, or '' if that is unknown, and their `precision`.

    `written` is the column as the file has it, while the `values` of dates count from the first.
    """

    values: np.ndarray
    unit: str
    precision: float
    written: np.ndarray


def read_clock(
    table: Table,
    rate: float | None = None,
    name: str | None = None,
    like: Column | None = None,
    used: np.ndarray | None = None,
    signals: Sequence[Column] = (),
) -> Clock:
    """The time of the column `like`, from the column `name`, the evident one, or the `rate` in Hz.

    In a log, `used` (rows,) marks the rows that hold a joint. Other rows, and copies of them, may
    share their stamps, which are then neither refused nor evened out. A row is a copy if it repeats
    the `signals`, which are by default `like`, or else all columns.
    """
    signals = signals or ([like] if like else table.columns)
    if rate is not None and not 0 < rate <= _ANY_RATE[1]:
        raise LinkfitError(f"`rate=` is in samples a second, so it cannot be {rate:g}.")
    header = None if name else ros.stamp_column(table, like)
    if header and (clock := _header_clock(table, header, like, used, signals)):
        return _agreeing(clock, table, header, rate, used)
    column = find_time(table, like) if name is None else named_time(table, name, like)
    if column is None:
        seconds = _from_rate(table, _settled_rate(table, rate, like), like)
        return Clock(
            seconds, seconds, f"by the {'given' if rate else 'stated'} rate", has_stamps=False
        )
    clock = _column_clock(table, column, rate, used, signals)
    if clock.question and not header and (own := _rate_of_bare(table, clock, like)):
        clock = _column_clock(table, column, own, used, signals)
    elif rate is not None and not clock.certain and not header:
        _settled_rate(table, rate, like)
    if header and rate is not None:
        seconds = clock.seconds / (rate * _step_of(clock, used))
        return Clock(seconds, seconds, "times of arrival, scaled to the given rate")
    if header:
        warn(
            f"{table.path}: the headers have no running stamps, so the times are those of arrival. "
            "If a simulator ran slower or faster than real time, give its `rate=`."
        )
        return replace(clock, source="times of arrival", column="", certain=False)
    return _agreeing(clock, table, column, rate, used)


def check_same_times(table: Table, columns: Sequence[Column]) -> None:
    """Refuse `columns` whose rows the file gives different times, as they are paired by row."""
    sources: dict[int | float, tuple[Column, Column | float]] = {}
    for column in columns:
        if own := own_time(table, column):
            sources.setdefault(own.index, (column, own))
        elif len(rates := stated_rates(table, column)[0]) == 1:
            sources.setdefault(-rates[0], (column, rates[0]))
    if len(sources) < 2:
        return
    axes = [(column, _times(table, column, source)) for column, source in sources.values()]
    (first, times), *others = axes
    for other, its_times in others:
        rows = min(len(times), len(its_times))
        if np.abs(times[:rows] - its_times[:rows]).max() > _MOST_SKEW * _usual_step(times):
            start = min(times[0], its_times[0])
            both = ", and ".join(
                f"{c.name!r} is at {1 / _usual_step(t):.6g} Hz from {t[0] - start:.6g} s"
                for c, t in ((first, times), (other, its_times))
            )
            raise table.error(
                f"the channels have different times: {both}. Export them on one time axis, or "
                "interpolate one at the other's times."
            )


def _times(table: Table, column: Column, source: Column | float) -> np.ndarray:
    """Seconds from the file's own zero, by a time column or a rate."""
    if not isinstance(source, Column):
        return np.arange(table.length(column)) / source
    clock = _column_clock(table, source, None, None, [column])
    return clock.stated if clock.stated.dtype.kind == "f" else clock.seconds


def _header_clock(
    table: Table,
    column: Column,
    like: Column | None,
    used: np.ndarray | None,
    signals: Sequence[Column],
) -> Clock | None:
    """None if the publisher left its stamps zero or fixed."""
    whole, fraction = table.numbers([column])[:, 0], np.zeros(table.length(column))
    if part := fraction_of(table, column):
        fraction = table.numbers([part[0]])[:, 0] * part[1]
    elif units.quantity_of(column.unit) == "time":
        per_second = 1 / units.size(column.unit, "time")
        whole, fraction = whole // per_second, whole % per_second / per_second
    elif ros.are_nanoseconds(whole):
        whole, fraction = whole // 1e9, whole % 1e9 / 1e9
    stamps = whole + fraction
    rows = np.ones(len(stamps), bool) if used is None else used
    if not ros.are_stamped(stamps[rows]):
        return None
    first = int((rows & (stamps > 0)).argmax())
    seconds = np.where(stamps > 0, whole - whole[first] + fraction - fraction[first], np.nan)
    if first and stamps[first - 1] == 0 and stamps[first] < 1:
        seconds[first - 1] = -stamps[first]  # A simulator's clock does start at zero.
    seconds = ros.placed(table, column, seconds, rows)
    arrival = None if rows.all() else find_time(table, like)
    if arrival and table.is_numeric(arrival):
        arrived = table.numbers([arrival])[:, 0]
        seconds = ros.between_messages(seconds, arrived - arrived[first], rows)
    stated = np.where(stamps > 0, stamps, stamps[first] + seconds)
    if used is None:
        time_stamps.check_order(seconds, partial(table.error, column=column))
        seconds = _unrounded(table, column, seconds, 2 * np.spacing(stated.max()), signals)
    return Clock(seconds - np.nanmin(seconds[rows]), stated, "header stamps", certain=True)


def _column_clock(
    table: Table,
    column: Column,
    rate: float | None,
    used: np.ndarray | None,
    signals: Sequence[Column],
) -> Clock:
    stamps = _read_stamps(table, column)
    values, unit, question = stamps.values, stamps.unit, None
    seconds_or_ms = False
    if unit:
        size, source = units.size(unit, "time", table.path), f"{column.header!r} in {unit}"
    elif rate is not None:
        size, source = _unit_at(rate, values), f"{column.header!r} at the given rate"
    else:
        size, source = 1.0, f"{column.header!r} taken as seconds"
        if rival := _rival_unit(values, is_rig=used is None):
            question = _question(table, column, values, rival)
            seconds_or_ms = rival == "ms" and not _are_whole(values)

    shared = False
    if used is not None:
        repeats = np.count_nonzero(np.diff(values[used]) == 0) / used.sum()
        shared = repeats < _FEW_REPEATS and bool(repeats or not used.all())
        shared = shared or len(_copied_rows(table, column, values, signals)) > 0
    if not shared:
        values = _unrounded(table, column, values, stamps.precision, signals)
    stated = stamps.written
    if stated.dtype.kind == "f":
        stated = stated / (1 / size)  # Dividing by 1000 rounds better than multiplying by 0.001.
    # An option may be a slip, or a model's memory of another log. One that says seconds confirms.
    own = table.columns[[c.index for c in table.columns].index(column.index)]
    by_option = bool(column.unit) and not own.without_suffix().unit
    certain = bool(unit) and (size == 1 or not by_option)
    return Clock(values * size, stated, source, column.name, certain, question, seconds_or_ms)


def _unrounded(
    table: Table, column: Column, stamps: np.ndarray, precision: float, signals: Sequence[Column]
) -> np.ndarray:
    """Rising times for all rows. Copies are refused, as they would pass for faster sampling."""
    error = partial(table.error, column=column)
    if len(copies := _copied_rows(table, column, stamps, signals)):
        raise error(
            f"the row repeats the time and the values of the row before, as {len(copies):,} rows "
            "do. A logger writes such rows when it polls faster than its source. Keep one row for "
            "each time.",
            int(copies[0]),
        )
    return time_stamps.unrounded(stamps, error, precision)


def _copied_rows(
    table: Table, time: Column, stamps: np.ndarray, signals: Sequence[Column]
) -> np.ndarray:
    """`copied_rows`, by the numbers of those `signals` that stand beside the column `time`."""
    if np.diff(stamps).all():
        return np.empty(0, int)
    part = fraction_of(table, time)
    clock = (time.index, part[0].index) if part else (time.index,)
    values = [np.zeros(len(stamps))]
    for column in signals:
        is_beside = column.index not in clock
        if is_beside and table.length(column) == len(stamps) and table.is_numeric(column):
            with suppress(LinkfitError):  # A bad cell is reported where its column is used.
                values.append(table.numbers([column])[:, 0])
    return time_stamps.copied_rows(stamps, np.column_stack(values))


def _agreeing(
    clock: Clock, table: Table, column: Column, rate: float | None, used: np.ndarray | None
) -> Clock:
    """`clock`, if a machine could have its rate, and that is the `rate` that was given."""
    if len(clock.seconds) < 2 or clock.question:
        return clock
    own = 1 / _step_of(clock, used)
    if rate is not None and abs(rate / own - 1) > _RATE_TOLERANCE:
        raise table.error(
            f"it gives {own:.6g} samples a second, but `rate=` says {rate:g}. Drop the option, or "
            "put the column's unit in its name, as in 'time [ms]'.",
            column=column,
        )
    if not _ANY_RATE[0] <= own <= _ANY_RATE[1]:
        message = f"it gives {own:.3g} samples a second, which no machine has. Correct its unit."
        raise table.error(message, column=column)
    return clock


def _rival_unit(values: np.ndarray, is_rig: bool) -> str:
    """The unit that bare `values` may have as well as seconds, or '' if they can have no other."""
    if len(values) < 2:
        return ""
    step = _usual_step(values)
    are_days = any(low < values[0] < high for low, high in _SERIAL_DAYS)
    if (are_days and step < _LONGEST_DAY_STEP) or 1 / step >= _RATE_IN_SECONDS[1]:
        return "day"
    if 1 / step <= _RATE_IN_SECONDS[0] or _is_analysers(step):
        return "ms"
    is_long = np.ptp(values) > _LONG_RECORD and 1000 / step < _FASTEST_ANALYSER
    return "ms" if is_rig and (1 / step < _SLOWEST_RIG or is_long) else ""


def _question(table: Table, column: Column, values: np.ndarray, rival: str) -> LinkfitError:
    """The error for numbers with no unit, which offers seconds and the `rival` unit."""
    rate, kind = 1 / _usual_step(values), "numbers with no unit"
    if _are_whole(values):
        kind = "whole numbers with no unit, which could also count samples"
    return table.error(
        f"it holds {kind}. Give the samples a second with `rate=`, or the unit: "
        f"`time='{column.name} [s]'` gives {rate:.6g} samples a second, and "
        f"`time='{column.name} [{rival}]'` gives {rate / units.size(rival, 'time'):.6g}. The "
        "units are ns, us, ms, s, min, h and day.",
        column=column,
    )


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def _is_analysers(step: float) -> bool:
    """Whether `step`, in ms, is that of an analyser or a sound card, such as 1/25.6."""
    rate = 1000 / step
    doublings = np.log2(rate / np.array(ANALYSER_RATES))
    return rate < _FASTEST_ANALYSER and bool((np.abs(doublings - doublings.round()) < 1e-4).any())


def _settled_rate(table: Table, given: float | None, like: Column | None) -> float | None:
    """The rate that the file states, or else the `given` one. The two must agree."""
    rates, place = stated_rates(table, like)
    listed = " or ".join(f"{rate:g}" for rate in rates)
    if given is None and len(rates) > 1:
        raise table.error(f"by {place}, it has {listed} samples a second. Say which with `rate=`.")
    if given is None:
        return rates[0] if rates else None
    if rates and min(abs(given / rate - 1) for rate in rates) > _RATE_TOLERANCE:
        raise table.error(
            f"by {place}, it has {listed} samples a second, and not {given:g}. Give "
            f"`rate={rates[0]:g}`, or correct the file."
        )
    return given


def _rate_of_bare(table: Table, clock: Clock, like: Column | None) -> float | None:
    """The stated rate, if the numbers of a `clock` in doubt have it in some unit of time."""
    steps = _usual_step(clock.seconds) * np.array(list(units.SIZES["time"].values()))
    rates, _ = stated_rates(table, like)
    fitting = [rate for rate in rates if (np.abs(rate * steps - 1) < _RATE_TOLERANCE).any()]
    return fitting[0] if len(fitting) == 1 else None


def _from_rate(table: Table, rate: float | None, like: Column | None) -> np.ndarray:
    if rate is None:
        names = ", ".join(column.name for column in table.columns[:40] if column.name)
        raise table.error(
            "there is no time column. Give the samples a second with `rate=`, or name the column "
            f"with `time=`: {names}."
        )
    if rate < _SLOWEST_TYPED:
        raise table.error(
            f"`rate=` is in samples a second, and {rate:g} looks like the seconds between them. "
            f"Give `rate={1 / rate:g}`. So slow a record needs a column headed 'time [s]'."
        )
    skips = np.diff(table.lines)
    if len(table.columns) == 1 and (skips != skips.min(initial=2)).any():
        raise table.error(
            "the line below has no number, and could be a lost sample or only a space. Write nan "
            "in it, or remove it.",
            row=int(skips.argmax()),
        )
    return np.arange(max(map(table.length, [like] if like else table.columns))) / rate


def _read_stamps(table: Table, column: Column) -> _Stamps:
    error = partial(table.error, column=column)
    if not table.is_numeric(column) or _are_packed_dates(table, column):
        dates = table.text(column)
        values = time_stamps.calendar_elapsed(dates, error)
        time_stamps.check_order(values, error)
        return _Stamps(values, "s", 0.0, dates)
    counted = table.numbers([column])[:, 0]
    written = time_stamps.unwrapped_counter(counted)
    if part := fraction_of(table, column):
        fraction = table.numbers([part[0]])[:, 0] * part[1]
        values = written - written[0] + fraction - fraction[0]
        time_stamps.check_order(values, error)
        return _Stamps(values, "s", float(np.spacing(values[-1] + 1)), written + fraction)
    time_stamps.check_order(written, error)
    stored = written if table.is_text else np.asarray(table.cells[column.index])
    precision = float(np.spacing(np.abs(stored).max())) if stored.dtype.kind == "f" else 0.0

    unit = "ns" if ros.is_rostopic(table) else table.unit_of(column, "time")
    if not unit and units.quantity_of(name_key(column.name)) == "time":  # As in 'millis'.
        unit = name_key(column.name)
    epoch = _epoch_unit(written, unit) if written[-1] == counted[-1] else ""
    if not epoch:
        return _Stamps(written, unit, precision, written)
    if table.is_text:
        values = time_stamps.exact_elapsed(table.text(column), written)
        return _Stamps(values, epoch, 2 * precision, written)
    return _Stamps((stored - stored[0]).astype(float), epoch, precision, written)


def _are_packed_dates(table: Table, column: Column) -> bool:
    """Whether the numbers in `column` are like 20240301125958.25."""
    first = table.numbers([column])[0, 0]
    return table.is_text and first > 1e13 and time_stamps.is_stamp(table.text(column)[0])


def _epoch_unit(stamps: np.ndarray, stated: str) -> str:
    """The unit in which `stamps` count from 1970, or '' if they do not, or need not."""
    for unit in _DECIMAL_UNITS:
        size = units.size(unit, "time")
        if _EPOCH[0] < stamps[0] * size < _EPOCH[1] and units.symbol(stated) in ("", unit):
            is_proved = _usual_step(stamps) * size * _SLOWEST_EPOCH < 1 or len(stamps) < 2
            return unit if stated or is_proved else ""
    return ""


def _unit_at(rate: float, stamps: np.ndarray) -> float:
    """The unit, in seconds, of bare numbers: a unit of time that fits, or else a counter's tick."""
    tick = 1 / (rate * _usual_step(stamps))
    sizes = units.SIZES["time"].values()
    fitting = (size for size in sizes if abs(size / tick - 1) < _RATE_TOLERANCE)
    # Where a unit of time nearly fits, it is likelier that the rate is wrong than that they tick.
    nearly = any(1 / _NEARLY < size / tick < _NEARLY for size in sizes)
    counts = _are_whole(stamps) and (_usual_step(stamps) < 1.5 or not nearly)
    return next(fitting, tick if counts else 1.0)


def _step_of(clock: Clock, used: np.ndarray | None) -> float:
    seconds = clock.seconds if used is None else clock.seconds[used]
    return _usual_step(np.unique(seconds[np.isfinite(seconds)]))


def _usual_step(stamps: np.ndarray) -> float:
    """The mean step, without those across a lost row, which are nearly twice the median or more."""
    steps = np.diff(stamps)
    usual = np.median(steps[steps > 0]) if steps.any() else 0.0
    return float(steps[steps < 1.8 * usual].mean()) if usual else 1.0
