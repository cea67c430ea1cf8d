"""Whether the joints can keep the times of a table of poses."""

from dataclasses import dataclass

import numpy as np

from linkfit.errors import LinkfitError, warn
from linkfit.files.channels.clock import Clock, read_clock
from linkfit.files.channels.time_column import find_time
from linkfit.files.table import Table
from linkfit.robot.robot import Robot

_STILL = 1e-6  # Radians or metres: what two answers to one target may differ by.


@dataclass(frozen=True, eq=False)
class PathSpeeds:
    """`usage` (rows, joints) is the share of each speed limit that the step into a row takes.

    It is 0 in the first row, and NaN where the row is not solved.
    """

    usage: np.ndarray

    @property
    def first_too_fast(self) -> int | None:
        """The index of the first row that cannot be reached in time."""
        over = (self.usage > 1).any(axis=1)
        return int(over.argmax()) if over.any() else None


def clock_of(table: Table) -> Clock | None:
    """None if the table has no times, or if they cannot be read, which a warning then says."""
    try:
        if table.named and len(table) > 1 and find_time(table):
            return read_clock(table)
    except LinkfitError as error:
        warn(f"The path's times are not checked against the speed limits. {error}")
    return None


def path_speeds(robot: Robot, clock: Clock, q: np.ndarray) -> PathSpeeds | None:
    """For the answers `q` (rows, joints). None if nothing can be said."""
    from linkfit.motion.written import Written

    if np.isinf(robot.velocity_limit).all():
        warn(f"The path's times are not checked, as {robot.name} has no speed limits.")
        return None
    seconds = clock.seconds
    if clock.stated.dtype.kind == "f" and (np.diff(clock.stated) > 0).all():
        seconds = clock.stated  # A clock evens out times that may be rounded.
    rounding = Written.of_times(seconds).error
    longest = np.diff(seconds) + rounding[:-1] + rounding[1:]
    steps = (np.abs(np.diff(q, axis=0)) - _STILL).clip(min=0)
    usage = steps / longest[:, None] / robot.velocity_limit
    speeds = PathSpeeds(np.concatenate([0 * q[:1], usage]))
    # In a smaller unit than seconds, what is too fast would only be faster.
    if clock.question and speeds.first_too_fast is None:
        warn(
            "The path's times are not checked against the speed limits, as their unit is unclear. "
            f"State it in the header, as in '{clock.column} [s]' or '{clock.column} [ms]'."
        )
        return None
    return speeds
