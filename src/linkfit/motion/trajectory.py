"""A motion on the user's grid."""

from dataclasses import dataclass

import numpy as np

from linkfit.errors import LinkfitError

MAX_ROWS = 5_000_000  # About a gigabyte of arrays, for six joints.


@dataclass(frozen=True, eq=False)
class Trajectory:
    """`time` is (rows,), and the next four (rows, joints). `effort` is the feed-forward.

    `cost` is ∫Στ² dt, `bounds` has each kind of limit's values by name, and `usage` the largest
    share of each rating that the motion uses. Collisions are not checked.
    """

    time: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    effort: np.ndarray | None
    joint_names: list[str]
    bounds: dict[str, np.ndarray]
    cost: float
    usage: dict[str, float]

    @property
    def duration(self) -> float:
        return float(self.time[-1])


def check_timing(rate: float, duration: float | None) -> None:
    if not 0 < rate <= 1e6:
        raise LinkfitError(f"`rate=` must be between 0 and 1,000,000 Hz, not {rate}.")
    if duration is not None and not 0 < duration * rate <= MAX_ROWS:
        raise LinkfitError(
            f"`duration=` must be positive, and give at most {MAX_ROWS:,} rows; not {duration} s."
        )


def row_times(duration: float, rate: float) -> np.ndarray:
    """Even steps, and a last row at the very end."""
    check_timing(rate, duration)
    return np.r_[np.arange(max(np.ceil(duration * rate - 1e-6), 1)) / rate, duration]
