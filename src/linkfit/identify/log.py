"""One log of an arm, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.network.arrays import as_floats, label_order, names_of
from linkfit.robot.records import LogFormat

#: What a log may hold of each joint.
QUANTITIES = ("position", "velocity", "acceleration", "effort")

_BURST = 8  # A logger that writes in bursts has a median step far below its mean over so many.
# A step is no gap if it is this short: an arm's speed hardly changes within it.
_BRIDGED_STEPS, _BRIDGED_SECONDS = 6, 0.06


@dataclass(frozen=True, eq=False, kw_only=True)
class Wiring:
    """How a log's columns became the joints' values, with nothing left to a default.

    The orders (joints,) hold the column that each joint took. `gain` includes any stated unit.
    `numbered` columns were taken from base to tip, for want of names.
    """

    position_order: np.ndarray
    effort_order: np.ndarray
    gain: np.ndarray
    transmission: np.ndarray
    zero: np.ndarray
    numbered: bool = False

    @classmethod
    def direct(cls, joints: int) -> "Wiring":
        return cls(
            position_order=np.arange(joints),
            effort_order=np.arange(joints),
            gain=np.ones(joints),
            transmission=np.eye(joints),
            zero=np.zeros(joints),
        )


@dataclass(frozen=True, eq=False)
class Log:
    """`time` (rows,) in seconds, and the rest (rows, joints): on the joints' side, in SI units.

    NaN marks a sample that is missing. `name` stands for the log in messages. `read_log` also fills
    in the `coupling` (motors, joints) of a transmission, its `wiring`, and the `format` in which
    it read the file, which a fitted robot remembers. It marks the log as `checked` for units,
    which a fit otherwise does. `columns` remembers the names that came with a quantity, as a
    DataFrame's do.
    """

    time: np.ndarray
    position: np.ndarray
    effort: np.ndarray | None = None
    velocity: np.ndarray | None = None
    acceleration: np.ndarray | None = None
    name: str = "The log"
    coupling: np.ndarray | None = field(default=None, kw_only=True, repr=False)
    format: LogFormat | None = field(default=None, kw_only=True, repr=False)
    wiring: Wiring | None = field(default=None, kw_only=True, repr=False)
    checked: bool = field(default=False, kw_only=True, repr=False)
    columns: Mapping[str, list[str]] = field(default_factory=dict, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        named = {key: names_of(given) for key, given in self.quantities().items()}
        columns = {key: names or self.columns.get(key, []) for key, names in named.items()}
        object.__setattr__(self, "columns", columns)
        for key, given in {"time": self.time, **self.quantities()}.items():
            values = as_floats(key, given, named.get(key, ()))
            object.__setattr__(self, key, values)
            wanted: tuple[int, ...] = (self.time.size,)
            if key != "time":
                wanted += self.position.shape[-1:]
            if values.shape != wanted or np.isinf(values).any():
                raise LinkfitError(
                    f"{self.name}: {key} must have shape {wanted} and no infinite value, "
                    f"but has shape {values.shape}."
                )
        if (back := ~(np.diff(self.time) >= 0)).any():
            raise LinkfitError(
                f"{self.name} is out of time order at row {back.argmax() + 2}. "
                "Sort it, or split it there."
            )

    def quantities(self) -> dict[str, np.ndarray]:
        """Those of `QUANTITIES` that the log holds."""
        return {key: getattr(self, key) for key in QUANTITIES if getattr(self, key) is not None}

    def ordered(self, joints: Sequence[str]) -> "Log":
        """With named columns in the order of `joints`. Other names are refused."""
        usual = range(self.position.shape[1])
        orders = {
            key: label_order(f"{self.name}: {key}", names, joints) if names else usual
            for key, names in self.columns.items()
        }
        moved = [key for key, order in orders.items() if list(order) != list(usual)]
        if not moved:
            return self
        if unnamed := [key for key, order in orders.items() if isinstance(order, range)]:
            raise LinkfitError(
                f"{self.name}: the columns of {moved[0]} are not in the robot's order, and those "
                f"of {unnamed[0]} could be in either. Give these the joints' names too."
            )
        sorted_values = {key: getattr(self, key)[:, order] for key, order in orders.items()}
        return replace(self, columns={}, **sorted_values)

    def part(self, start: float = -np.inf, stop: float = np.inf) -> "Log":
        """The rows between two times."""
        rows = (start <= self.time) & (self.time <= stop)
        kept = {key: values[rows] for key, values in self.quantities().items()}
        return replace(self, time=self.time[rows], **kept)  # type: ignore[arg-type]


def true_step(times: np.ndarray) -> float:
    """The usual step of at least two rising `times`."""
    count = min(_BURST, len(times) - 1)
    return float(np.median(times[count:] - times[:-count]) / count)


def longest_step(step: float) -> float:
    """The longest step, in s, that is no gap in a log with this usual one."""
    return max(_BRIDGED_STEPS * step, _BRIDGED_SECONDS)


def gap_after(time: np.ndarray) -> np.ndarray:
    """(rows - 1,) whether a gap follows each row."""
    distinct = np.unique(time)
    return np.diff(time) > longest_step(true_step(distinct) if len(distinct) > 1 else 0.0)
