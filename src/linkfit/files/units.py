"""The units that tables name, and their size in SI."""

from math import pi, tau
from typing import Literal
from unicodedata import normalize

from linkfit.errors import unknown_name

Quantity = Literal["length", "angle", "time"]

_SIZES: dict[Quantity, dict[str, float]] = {
    "length": {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "in": 0.0254, "ft": 0.3048},
    "angle": {"rad": 1.0, "mrad": 1e-3, "deg": pi / 180, "rev": tau},
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0},
}
_SPELLINGS = {
    "m": "metre metres meter meters",
    "cm": "centimetre centimetres centimeter centimeters",
    "mm": "millimetre millimetres millimeter millimeters",
    "um": "μm micron microns",
    "in": "inch inches",
    "ft": "foot feet",
    "rad": "rads radian radians",
    "deg": "° o degs degree degrees",
    "s": "sec secs second seconds",
    "ms": "msec millisecond milliseconds",
    "us": "μs usec",
    "ns": "nsec",
}
_SYMBOLS = {word: symbol for symbol, words in _SPELLINGS.items() for word in words.split()}
# Units that mark a row as a row of units, although nothing here converts them.
_OTHERS = frozenset(["n", "nm", "kn", "v", "mv", "volts", "a", "ma", "g", "kg", "hz", "rpm", "%"])


def symbol(unit: str) -> str:
    """The short form of `unit`: 'Degrees' gives 'deg'. One that is not known is only folded."""
    folded = normalize("NFKC", unit).strip(" []()").casefold()
    return _SYMBOLS.get(folded, folded)


def quantity_of(unit: str) -> Quantity | None:
    """What `unit` measures, if linkfit can convert it."""
    return next((kind for kind, sizes in _SIZES.items() if symbol(unit) in sizes), None)


def is_unit(text: str) -> bool:
    """Whether `text` reads as a unit, simple (mm) or compound (rad/s, N·m)."""
    first = symbol(text).replace("·", "/").replace("*", "/").split("/")[0].strip()
    return quantity_of(first) is not None or first in _OTHERS


def size(unit: str, quantity: Quantity, place: str = "") -> float:
    """One `unit` in metres, radians or seconds."""
    sizes = _SIZES[quantity]
    if symbol(unit) not in sizes:
        raise unknown_name(f"{quantity} unit", unit, sizes, place)
    return sizes[symbol(unit)]
