"""ROS messages in a table: from a bag, PlotJuggler, `rostopic echo -p` or `ros2 topic echo`.

A message's header says when it was measured. Its time of arrival is late by a varying amount, and
beside a simulator it runs at another speed.
"""

import re
from collections.abc import Sequence

import numpy as np

from linkfit.errors import warn
from linkfit.files.channels.wording import lines_of
from linkfit.files.table import Table
from linkfit.files.table.headers import Column, name_key

#: The arrays of a JointState message that follow its names, in their order.
FIELDS = ("position", "velocity", "effort")
_STAMP = re.compile(r"(.*?)(?:(?:header[./_])+stamp|(?:header[./_])*stamp[./_]secs?)", re.I)
_LEAST_NANOSECONDS = 1000  # A step of so many is in nanoseconds: no topic is that slow in seconds.
_FIRST_NAME = 3  # After the stamp's two parts and the frame.
_LEAST_STAMPED = 0.5  # Of the messages. With fewer, the publisher does not fill its headers in.
_COARSEST = 50  # Messages to one stamp. A simulator's clock ticks more often than that.
_MOST_LATE = 0.5  # s. Messages overtake each other by less; a clock that is reset goes further.
_UNEVEN = 0.25  # Of a step. Within it, no message was lost between two others.
_MOST_UNSTAMPED = 5  # In a row, at either end, where only one side shows the publisher's step.


def stamp_column(table: Table, like: Column | None) -> Column | None:
    """The header's stamp, or its whole seconds, of the topic that the column `like` is from."""
    topics = {}
    for column in table.columns:
        match = _STAMP.fullmatch(column.name)
        if match and (like is None or like.name.startswith(match[1])):
            topics[match[1]] = column
    return topics[max(topics, key=len)] if topics else None


def is_rostopic(table: Table) -> bool:
    """Whether `rostopic echo -p` wrote the table, which gives all times in nanoseconds."""
    return any(column.name == "field.header.stamp" for column in table.columns)


def are_nanoseconds(stamps: np.ndarray) -> bool:
    """Whether stamps in one column count nanoseconds, as `rostopic` does, and not seconds."""
    steps = np.diff(np.unique(stamps[stamps > 0]))
    return len(steps) > 0 and bool(np.median(steps) >= _LEAST_NANOSECONDS)


def between_messages(seconds: np.ndarray, arrival: np.ndarray, used: np.ndarray) -> np.ndarray:
    """`seconds` (rows,) with times for the rows of other topics, by when they arrived."""
    known = used & np.isfinite(seconds + arrival)
    late = np.interp(arrival, arrival[known], arrival[known] - seconds[known])
    return np.where(np.isnan(seconds) & ~used, arrival - late, seconds)


def are_stamped(stamps: np.ndarray) -> bool:
    """Whether the messages' `stamps`, in any unit, are a running clock and not zero or fixed."""
    filled = stamps[stamps > 0]
    distinct = len(np.unique(filled))
    return len(filled) >= _LEAST_STAMPED * len(stamps) and distinct > max(
        1, len(filled) / _COARSEST
    )


def placed(table: Table, column: Column, seconds: np.ndarray, used: np.ndarray) -> np.ndarray:
    """`seconds` (rows,) with a time for each `used` row that has none, where its place proves it.

    That is where the stamps around it leave room for just so many messages.
    """
    rows = np.flatnonzero(used)
    own = seconds[rows]
    known, unknown = np.flatnonzero(np.isfinite(own)), np.flatnonzero(np.isnan(own))
    if (reset := np.maximum.accumulate(own[known]) - own[known] > _MOST_LATE).any():
        raise table.error(
            "the header's stamp goes back, as when a simulator restarts or publishers have "
            "different clocks. Keep the messages of one run and one clock.",
            int(rows[known[reset.argmax()]]),
            column,
        )
    steps = np.diff(own[known]) / np.diff(known)
    usual = np.median(steps)
    before = np.clip(np.searchsorted(known, unknown) - 1, 0, len(steps) - 1)
    proved = np.abs(steps[before] - usual) < _UNEVEN * usual
    proved &= (known[0] - _MOST_UNSTAMPED <= unknown) & (unknown <= known[-1] + _MOST_UNSTAMPED)
    times = own[known[before]] + steps[before] * (unknown - known[before])
    result = seconds.copy()
    result[rows[unknown[proved]]] = times[proved]
    for chosen, fate in ((proved, "timed by their neighbours"), (~proved, "left out")):
        if chosen.any():
            where = lines_of(table, rows[unknown[chosen]])
            warn(f"{table.path}: messages with no stamp are {fate}: {where}.")
    return result


def named_echo(table: Table, joints: Sequence[str]) -> Table:
    """`table` with a header, if it is the CSV that `ros2 topic echo` prints of `joints`' states.

    That is the stamp's two parts, the frame, the names and `FIELDS`. An empty array is one empty
    cell.
    """
    if table.named or not table.is_text:
        return table
    first = [str(table.text(column)[0]) for column in table.columns[_FIRST_NAME:]]
    count = next((k for k, c in enumerate(table.columns[_FIRST_NAME:]) if table.is_numeric(c)), 0)
    if not set(map(name_key, joints)) <= set(map(name_key, first[:count])):
        return table
    names = ["header.stamp.sec", "header.stamp.nanosec", "_", *(f"name{k}" for k in range(count))]
    for field in FIELDS:
        if len(names) < len(table.columns):
            is_empty = not first[len(names) - _FIRST_NAME]
            names += ["_"] if is_empty else [f"{field}{k}" for k in range(count)]
    return table.renamed(names) if len(names) == len(table.columns) else table
