"""The options of commands that read a record over time."""

from dataclasses import dataclass

from cyclopts import Parameter


@Parameter(name="*", group="Record")
@dataclass(frozen=True, kw_only=True)
class RecordOptions:
    """What the record does not say of itself.

    Attributes
    ----------
    rate:
        Samples a second, where there is no time column.
    time:
        The time column, where that is not evident. It may give a unit, as in 'tick (ms)'.
    columns:
        Names for all the columns, in order and with commas between; _ ignores one.
    """

    rate: float | None = None
    time: str | None = None
    columns: str | None = None

    @property
    def names(self) -> list[str] | None:
        return None if self.columns is None else [n.strip() for n in self.columns.split(",")]


PLAIN_RECORD = RecordOptions()
