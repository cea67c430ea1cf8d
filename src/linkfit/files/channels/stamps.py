"""Time stamps as loggers write them, turned into seconds."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal, InvalidOperation

import numpy as np

from linkfit.errors import LinkfitError

#: Makes the error for a message about a row, from 0.
RowError = Callable[[str, int], LinkfitError]

_DAY = 86_400
_FEW_ROWS = 3  # Up to so many odd or repeated stamps are accidents. More are a pattern.
_TICKS_OFF = 1.2  # Rounding spreads stamps over one tick, and the fitted line adds a little.
_COPIES_PER_CHANGE = 4  # Under a coarse clock, more rows of one stamp differ than are alike.
_COUNTER_BITS = (16, 24, 31, 32)
_WRAP_STEPS = 10  # A counter that came round goes on within so many usual steps.
_STAMP = re.compile(
    r"(?P<date>.*?)[T ,_]*(?<![\d:])(?:(?P<h>\d+):)?(?P<m>\d{1,2}):(?P<s>\d\d(?:[.,]\d+)?)\s*"
    r"(?P<half>[AP]M)?\s*(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zh>\d\d):?(?P<zm>\d\d)?)?",
    re.I | re.A,
)
# Forms that are rewritten for `_STAMP`. Two digits after a third colon may count a film's frames.
_PACKED = re.compile(
    r"^((?:19|20)\d\d)-?([01]\d)-?([0-3]\d)[T _-]?([0-2]\d)[-_.]?([0-5]\d)[-_.]?([0-5]\d)(?!\d)"
)
_FRACTION = re.compile(r"(\d:\d\d:\d\d)[:_-]((?:\d{3}){1,3})(?![\d:])")


def is_stamp(text: str) -> bool:
    """Whether `text` is a clock time, with or without a date."""
    return _parsed(text) is not None


def _parsed(text: str) -> re.Match[str] | None:
    text = text[:100]
    return _STAMP.fullmatch(text) or _STAMP.fullmatch(
        _FRACTION.sub(r"\1.\2", _PACKED.sub(r"\1-\2-\3T\4:\5:\6", text))
    )


def exact_elapsed(texts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values - values[0]`, from the digits in `texts` that a float has no room for."""
    try:
        first = Decimal(texts[0].replace(",", "."))
        return np.array([float(Decimal(text.replace(",", ".")) - first) for text in texts])
    except InvalidOperation:
        return values - values[0]


def calendar_elapsed(texts: np.ndarray, error: RowError) -> np.ndarray:
    """Seconds from the first row, for clock times with or without dates."""
    seconds, day = np.empty(len(texts)), np.empty(len(texts), int)
    dates: dict[str, int] = {}
    for row, text in enumerate(texts):
        if not (match := _parsed(text)):
            remedy = "Write seconds, or a date and time such as 2024-03-01T12:00:00.250."
            raise error(f"{text[:60]!r} is not a time. {remedy}", row)
        if match["h"] is None and not re.search("[.,]", match["s"]):
            cause = "could be hours and minutes, or minutes and seconds"
            raise error(f"{text!r} {cause}. Write all three.", row)
        seconds[row] = _second_of_day(match)
        day[row] = dates.setdefault(match["date"], len(dates))
    if len(dates) > 1:
        days = _days(list(dates), lambda message, k: error(message, int(np.argmax(day == k))))
        seconds += _DAY * days[day]
    elif "" in dates:
        turn = _DAY if texts[0].count(":") > 1 else 3600
        seconds[1:] += turn * np.cumsum(np.diff(seconds) < -0.9 * turn)  # The clock came round.
    return np.round(seconds - seconds[0], 9)


def _second_of_day(match: re.Match[str]) -> float:
    hour = int(match["h"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 if match["half"].upper() == "PM" else hour % 12
    zone = 60 * int(match["zh"] or 0) + int(match["zm"] or 0)
    minutes = 60 * hour + int(match["m"]) + (zone if match["sign"] == "-" else -zone)
    return 60 * minutes + float(match["s"].replace(",", "."))


def _days(dates: list[str], error: RowError) -> np.ndarray:
    """Days from the first of `dates`. Day and month stand in the order that leaves none out."""
    from dateutil.parser import parse

    def ordinal(k: int, day_first: bool) -> int:
        day_first = day_first and not re.match(r"\d{4}", dates[k])
        try:
            date = parse(dates[k], default=datetime(2000, 1, 1), dayfirst=day_first)
        except (ValueError, OverflowError):
            raise error(f"{dates[k]!r} is not a date. Write it as 2024-03-01.", k) from None
        return date.toordinal()

    readings = [np.array([ordinal(k, order) for k in range(len(dates))]) for order in (False, True)]
    readings = [days - days[0] for days in readings]
    unbroken = [days for days in readings if set(np.diff(days)) <= {0, 1}]
    if not unbroken and not np.array_equal(readings[0], readings[1]):
        raise error(f"{dates[1]!r} could have the day or the month first. Write 2024-03-01.", 1)
    return (unbroken or readings)[0]


def unwrapped_counter(stamps: np.ndarray) -> np.ndarray:
    """`stamps` counted on, if they fall only where a binary counter came round."""
    steps = np.diff(stamps)
    falls = steps < 0
    if not falls.any() or not (steps > 0).any() or (stamps != np.round(stamps)).any():
        return stamps
    longest = _WRAP_STEPS * np.median(steps[steps > 0])
    for bits in _COUNTER_BITS:
        onward = steps[falls] + 2**bits
        if ((onward > 0) & (onward <= longest)).all() and longest < 2 ** (bits - 1):
            return stamps + 2.0**bits * np.r_[0, np.cumsum(falls)]
    return stamps


def check_order(stamps: np.ndarray, error: RowError) -> None:
    if (missing := ~np.isfinite(stamps)).any():
        raise error("the time is missing. Fill it in, or remove the row.", int(missing.argmax()))
    if (back := np.diff(stamps) < 0).any():
        row = int(back.argmax()) + 1
        before, own = (np.format_float_positional(stamps[k], 9, trim="-") for k in (row - 1, row))
        raise error(
            f"the row is out of time order: {own} follows {before}. "
            "Sort the rows, or split the file there.",
            row,
        )


def copied_rows(stamps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows that repeat the row before, if that, and no coarse clock, is why `stamps` repeat.

    It is so if `values` (rows, columns) change from stamp to stamp, but hardly ever within one.
    """
    before, after = values[:-1], values[1:]
    counts_rows = (after > before).all(axis=0)  # A row's number, or its time of arrival.
    differs = (after != before) & ~(np.isnan(after) & np.isnan(before))
    moves, ticks = differs[:, ~counts_rows].any(axis=1), np.diff(stamps) != 0
    copies = np.flatnonzero(~ticks & ~moves)
    # Rows at rest are alike under any clock, so only stamps between two moves are evidence.
    moves_at_ticks = np.r_[False, moves[ticks], False]
    stamp = np.unique(np.cumsum(ticks)[copies])
    held = np.count_nonzero(moves_at_ticks[stamp] & moves_at_ticks[stamp + 1])
    are_copies = held > _FEW_ROWS + _COPIES_PER_CHANGE * np.count_nonzero(~ticks & moves)
    return copies + 1 if are_copies else copies[:0]


def unrounded(stamps: np.ndarray, error: RowError, precision: float = 0.0) -> np.ndarray:
    """Even times, if `stamps` are only those rounded; otherwise `stamps`, which must then rise.

    `precision` is the spacing of the numbers that they were stored as.
    """
    steps, rows = np.diff(stamps), np.arange(len(stamps))
    repeats, changes = np.flatnonzero(steps == 0) + 1, np.flatnonzero(steps) + 1
    if len(changes) >= 3:
        if stamps[0] == 0 and not len(repeats) and np.ptp(steps) <= 2 * precision:
            return rows * steps[0]  # Summed or stored in few bits; the first step is the truest.
        tick = max(_resolution(stamps), precision)
        odd = np.count_nonzero(np.abs(steps - np.median(steps)) > tick / 2)
        if len(repeats) > _FEW_ROWS:
            tick = max(tick, float(np.median(steps[changes - 1])))
        # The rows at which a slow clock ticks are those whose times are known best.
        used = changes if len(repeats) > len(changes) else rows
        line = np.polyval(np.polyfit(used, stamps[used] - stamps[0], 1), rows)
        # A few odd steps of about a sample's size are lost or doubled rows, and no rounding.
        lost_rows = 0 < odd <= _FEW_ROWS and used is rows and tick > 0.4 * (line[1] - line[0])
        misfit = np.ptp(stamps - line)
        if 1e-9 * steps.max() < misfit <= _TICKS_OFF * tick and not lost_rows:
            return stamps[0] + line - line[0]
        if len(repeats) > _FEW_ROWS and (row := _slip(stamps - line, tick)):
            raise error(
                "the times repeat as rounded ones do, but they are uneven, so rows seem to be lost "
                "at or near this one. Write the times with more digits, or split the file here.",
                row,
            )
    if len(repeats):
        raise error(
            "the row is out of time order: it has the time of the row before. Remove doubled rows, "
            "or write the times with more digits. If the sampling is even, leave the time column "
            "out and give `rate=`.",
            int(repeats[0]),
        )
    return stamps


def _slip(misfit: np.ndarray, tick: float) -> int:
    """The row at which stamps leap ahead of their line, by their `misfit` to it, or 0 if none."""
    count = len(misfit)
    rows = np.arange(count) - (count - 1) / 2
    misfit = misfit - np.polyval(np.polyfit(rows, misfit, 1), rows)
    if np.diff(misfit).max() > tick:  # More than rounding can add to a step.
        return int(np.diff(misfit).argmax()) + 1
    # For each row, the least-squares fit of a step there, beside the line.
    after = np.arange(count - 1, 0, -1)
    leaps, levers = (np.cumsum(values[::-1])[-2::-1] for values in (misfit, rows))
    scores = leaps / np.sqrt(after * (count - after) / count - levers**2 / (rows @ rows))
    return int(scores.argmax()) + 1 if scores.max() > -scores.min() else 0


def _resolution(stamps: np.ndarray) -> float:
    """The last decimal place that the stamps use, at their end, where fewest are printed."""
    last = stamps[-40:]
    for tick in 10.0 ** np.arange(3, -10, -1):
        ticks = last / tick
        if np.abs(ticks - np.round(ticks)).max() < 1e-4 and np.ptp(ticks) > 0.5:
            return float(tick)
    return 0.0
