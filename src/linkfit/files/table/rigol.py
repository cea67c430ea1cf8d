"""A Rigol oscilloscope's CSV, whose second line has the units, the first time and the step.

X,CH1,CH2,Start,Increment,
Sequence,Volt,Volt,-1.2e-03,2.0e-06,
0,0.12,3.2,
"""

import re
from dataclasses import replace

from linkfit.files.table import Table
from linkfit.files.table.headers import Column

_NUMBER = rb"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?"
_HEAD = re.compile(
    rb"X,(?P<names>.*),Start,Increment,?\nSequence,(?P<units>.*),(?P<start>%b),(?P<step>%b),?\n"
    % (_NUMBER, _NUMBER)
)


def as_plain_table(data: bytes) -> tuple[bytes, float, float] | None:
    """The same lines with the units in the header, the first time and the step, if it is one."""
    if not (head := _HEAD.match(data)):
        return None
    channels = zip(head["names"].split(b","), head["units"].split(b","), strict=False)
    header = b",".join(
        [b"Sequence", *(b"%b [%b]" % pair if pair[1] else pair[0] for pair in channels)]
    )
    return header + b"\n\n" + data[head.end() :], float(head["start"]), float(head["step"])


def timed(table: Table, start: float, step: float) -> Table:
    """The plain `table`, with times in place of its samples' numbers."""
    seconds = start + step * table.numbers(table.columns[:1])[:, 0]
    columns = (Column(0, "time", "time", "s"), *table.columns[1:])
    return replace(table, columns=columns, cells=[seconds, *table.cells[1:]], typed=None)
