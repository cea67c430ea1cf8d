"""A fitted number, with what is known of its precision."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Parameter:
    """`error` is one standard error: zero if the value was fixed, infinite if the data cannot tell.

    The value of a parameter that is not determined is only one of many that fit.
    """

    name: str
    value: float
    error: float = 0.0
    unit: str = ""

    @property
    def determined(self) -> bool:
        return self.error < inf

    @property
    def text(self) -> str:
        """The value for people, which for an undetermined one is no number at all."""
        if not self.determined:
            return "not determined"
        spread = f"± {self.error:.2g}" if self.error else "(fixed)"
        return f"{self.value:.6g} {spread} {self.unit}".rstrip()

    def summary(self) -> dict[str, object]:
        """For JSON output."""
        known = self.determined
        return {
            "name": self.name,
            "value": self.value if known else None,
            "error": self.error if known else None,
            "unit": self.unit,
            "determined": known,
        }
