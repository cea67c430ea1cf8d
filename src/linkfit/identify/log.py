"""One log of an arm, checked."""

from dataclasses import dataclass

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.network.arrays import as_floats


@dataclass(frozen=True, eq=False)
class Log:
    """`time` (rows,) in seconds, and the rest (rows, joints): on the joints' side, in SI units.

    NaN marks a sample that is missing. `name` stands for the log in messages.
    """

    time: np.ndarray
    position: np.ndarray
    effort: np.ndarray | None = None
    velocity: np.ndarray | None = None
    acceleration: np.ndarray | None = None
    name: str = "The log"

    def __post_init__(self) -> None:
        for field in ("time", "position", "effort", "velocity", "acceleration"):
            if getattr(self, field) is not None:
                values = as_floats(field, getattr(self, field))
                object.__setattr__(self, field, values)
                wanted = (
                    (self.time.size,)
                    if field == "time"
                    else (self.time.size, *self.position.shape[-1:])
                )
                if values.shape != wanted or np.isinf(values).any():
                    raise LinkfitError(
                        f"{self.name}: {field} must have shape {wanted} and no infinite value, "
                        f"but has shape {values.shape}."
                    )
        if (back := ~(np.diff(self.time) >= 0)).any():
            raise LinkfitError(
                f"{self.name} is out of time order at row {back.argmax() + 2}. "
                "Sort it, or split it there."
            )

    def part(self, start: float = -np.inf, stop: float = np.inf) -> "Log":
        """The rows between two times."""
        rows = (start <= self.time) & (self.time <= stop)
        arrays = (self.effort, self.velocity, self.acceleration)
        effort, velocity, acceleration = (None if x is None else x[rows] for x in arrays)
        return Log(self.time[rows], self.position[rows], effort, velocity, acceleration, self.name)
