"""A point of a cycle, with how it is reached and left. It loads nothing heavy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from math import inf
from numbers import Real
from typing import Any

from linkfit.errors import LinkfitError

FREE, LINE = "free", "line"
#: For each number: its unit, and a value above which it must be in another. No arm's tool moves at
#: 10 m/s, and a speed in mm/s that passed for m/s would be no limit at all.
_NUMBERS = {"speed": ("m/s", 10.0), "blend": ("m", 2.0), "wait": ("s", inf)}


@dataclass(frozen=True, eq=False)
class Waypoint:
    """A `point` of a cycle: joint values (joints,), or the tool's pose (4, 4).

    The `move` to it is "free", or a "line" on which the tool turns evenly. On that move the tool
    goes no faster than `speed`, in m/s. Within `blend` metres of the point the tool may leave its
    way, and cut the corner without stopping. With a `wait` the arm stops there for so many
    seconds, which may be 0.

    Messages use its `name`, and the `file` and `line` that it was read from.
    """

    point: Any
    move: str = FREE
    _: KW_ONLY
    speed: float | None = None
    blend: float | None = None
    wait: float | None = None
    name: str | None = None
    file: str | None = field(default=None, repr=False)
    line: int | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        with self.blamed():
            if self.move not in (FREE, LINE):
                raise LinkfitError(f"The move is {FREE!r} or {LINE!r}, not {self.move!r}.")
            for setting, (unit, most) in _NUMBERS.items():
                value = getattr(self, setting)
                if value is None:
                    continue
                is_number = isinstance(value, Real) and not isinstance(value, bool)
                if not is_number or not 0 <= float(value) < inf:
                    raise LinkfitError(
                        f"The {setting} must be a finite number of {unit}, and not negative, but "
                        f"is {value!r}. For none, leave it out."
                    )
                if value > most:
                    raise LinkfitError(
                        f"The {setting} is {value:g} {unit}, and can be at most {most:g}. Check "
                        "its unit."
                    )

    @property
    def is_plain(self) -> bool:
        """Whether it says no more than its point does."""
        return self.move == FREE and self.speed is None and not self.blend and self.wait is None

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this waypoint's place to any error that has none."""
        try:
            yield
        except LinkfitError as error:
            if error.file is not None or self.file is None:
                raise
            raise type(error)(
                str(error), file=self.file, line=self.line, joint=error.joint
            ) from None
