"""The one list of units: how files spell them, what they measure, and their size in SI."""

import re
from collections.abc import Iterable
from math import pi, tau
from typing import Literal, NamedTuple
from unicodedata import normalize

from linkfit.errors import LinkfitError, unknown_name
from linkfit.storage import PathLike

Quantity = Literal["length", "angle", "time", "frequency"]

SIZES: dict[Quantity, dict[str, float]] = {
    "length": {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "in": 0.0254, "ft": 0.3048},
    "angle": {"rad": 1.0, "mrad": 1e-3, "deg": pi / 180, "rev": tau},
    "time": {
        "s": 1.0,
        "ms": 1e-3,
        "us": 1e-6,
        "ns": 1e-9,
        "min": 60.0,
        "h": 3600.0,
        "day": 86400.0,
    },
    "frequency": {"hz": 1.0, "khz": 1e3, "rad/s": 0.5 / pi, "rpm": 1 / 60},
}
_SPELLINGS = {
    "m": "metre metres meter meters",
    "cm": "centimetre centimetres centimeter centimeters centimètres centímetros zentimeter",
    "mm": "millimetre millimetres millimeter millimeters millimètres milímetros millimetri",
    "um": "μm micron microns micrometre micrometres micrometer micrometers",
    "in": "inch inches zoll pouces pulgadas",
    "ft": "foot feet",
    "rad": "rads radian radians radianes radianti radianos",
    "mrad": "milliradian milliradians",
    "rev": "revs revolutions turns",
    # Folding turns the sign º into o.
    "deg": "° o degs degree degrees degré degrés degres grado grados gradi graus graden grader "
    "度 도 градусы градусах градусов stopnie stopniach stopni",
    "s": "sec secs second seconds",
    "ms": "msec msecs millis millisecond milliseconds millisekunden millisecondes milisegundos",
    "us": "μs usec usecs micros microseconds",
    "ns": "nsec nsecs nanos nanosec nanoseconds",
    "min": "minute minutes",
    "h": "hour hours",
    "day": "days",
    "hz": "hertz cps cycles/s cycles/sec cycles/second cycles/seconds",
    "rpm": "cpm",
    "rad/s": "rad/sec rad/second rad/seconds radians/s radians/sec radians/second",
    "%": "percent pct",
}
#: Units of no fixed or no known size. A file that states one is refused, and not read as SI.
UNCONVERTIBLE: dict[str, Quantity] = {
    **dict.fromkeys(("grad", "gon", "arcmin", "arcsec", "counts", "ticks", "pulses"), "angle"),
    **dict.fromkeys(("km", "dm", "mil", "mils", "thou", "px", "pixels"), "length"),
}
#: Units of angle that are known by their names, and are not converted either.
PART_TURNS = r"semi-?circles?|half[- ]?turns?|(?:deci|centi|milli|micro|[cm])-?deg(?:ree)?s?|brads"
_SYMBOLS = {word: symbol for symbol, words in _SPELLINGS.items() for word in words.split()}


class _Measure(NamedTuple):
    """A unit taken apart: mm/s² is a length, divided by a second twice, of size 0.001."""

    base: str
    per_second: int
    size: float


_POUND = 4.4482216152605
_NEWTONS = {
    **dict.fromkeys(("n", "newton", "newtons"), 1.0),
    **dict.fromkeys(("kilonewton", "kilonewtons"), 1e3),
    **dict.fromkeys(("lbf", "lbs", "lb", "pound", "pounds"), _POUND),
    **dict.fromkeys(("ozf", "oz"), _POUND / 16),
    **dict.fromkeys(("kip", "kips"), 1000 * _POUND),
    "kgf": 9.80665,
    "dan": 10.0,
}
_NAMED = {
    "g": _Measure("length", 2, 9.80665),
    **dict.fromkeys(("mil", "mils", "thou"), _Measure("length", 0, 2.54e-5)),
    "ips": _Measure("length", 1, 0.0254),
    "ipm": _Measure("length", 1, 0.0254 / 60),
    "rpm": _Measure("angle", 1, tau / 60),
    **{word: _Measure("N", 0, newtons) for word, newtons in _NEWTONS.items()},
    **dict.fromkeys(("amps", "ampere", "amperes"), _Measure("A", 0, 1.0)),
    **dict.fromkeys(("v", "volt", "volts"), _Measure("V", 0, 1.0)),
}
# In another letter case these mean something else, as mN and the gain Kp do.
_EXACT_NEWTONS = {"MN": 1e6, "KN": 1e3, "kp": 9.80665, "gf": 9.80665e-3}
_FORCE = "lb[fs]?|pounds?|ozf?|kgf?|dan|newtons?|n"
_LEVER = r"ft|foot|feet|inch(?:es)?|in(?! \w)|[cm]m|met(?:er|re)s?"
#: A torque that is spelled as a force and a lever: lbf ft, in-lb, Ncm.
TORQUE = (
    rf"(?i:(?:{_FORCE})[ ·*._-]?(?:{_LEVER})"
    r"|(?:kgf|dan)[ ·*.-]?m|(?:(?:ft|foot|inch)[ ·*._-]?|in[·*.-]?)(?:lb[fs]?|pounds?|ozf?))"
)
# Letter case tells mN from MN, and Nm from nm.
_PREFIXED = re.compile(r"([μumk]?)(V|A|N[ ·*.-]?m|N|Pa)")
_PREFIXES = {"": 1.0, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "k": 1e3}
_PER_SECOND = re.compile(r"(.+?)\s*(?:/\s*s(?:ec)?(\^?2|/s)?|[ ·*]s\^?[-−]([12]))", re.I)
_PER_MINUTE = re.compile(r"(.+?)\s*/\s*min(?:ute)?", re.I)
_SCALED = re.compile(
    rf"^[\d×]|ths? of |(?:10+|\.0*1)$|(?<![a-z])(?:pi|π)(?![a-qs-z])|^(?:{PART_TURNS})$"
)
# These too mark a row of units, or a name's ending as a unit, in any letter case.
_OTHERS = frozenset(
    ["n", "nm", "kn", "v", "mv", "volts", "a", "ma", "g", "kg", "%", "lbf", "kgf", "pa", "kpa"]
    + ["ips"]
)


def symbol(unit: str) -> str:
    """The short form of `unit`: 'Degrees' gives 'deg'. One that is not known is only folded."""
    folded = normalize("NFKC", unit).strip(" []()<>{}.").casefold()
    return _SYMBOLS.get(folded, folded)


def quantity_of(unit: str) -> Quantity | None:
    """What `unit` measures, if it is one of `SIZES`."""
    short = symbol(unit)
    return next((quantity for quantity, sizes in SIZES.items() if short in sizes), None)


def spellings(*symbols: str) -> list[str]:
    """Every word for the units `symbols`, in lower case."""
    return [*symbols, *(word for word, short in _SYMBOLS.items() if short in symbols)]


def is_unit(text: str) -> bool:
    """Whether `text` reads as a unit, simple (mm) or compound (rad/s, N·m)."""
    first = re.split("[/·*]", symbol(text))[0].strip()
    if quantity_of(first) or first in _OTHERS:
        return True
    return _measure(text).base in ("N", "Nm", "A")


def is_understood(unit: str) -> bool:
    """If not, an option may say what `unit` means. Grad is a degree in German, and else a gon."""
    return is_unit(unit) or is_scaled(unit) or symbol(unit) in UNCONVERTIBLE.keys() - {"grad"}


def is_scaled(unit: str) -> bool:
    """Whether `unit` is a multiple of another, as 0.1 mm and pi rad are."""
    return bool(_SCALED.search(symbol(unit)))


def is_si(unit: str) -> bool:
    is_odd = is_scaled(unit) or symbol(unit) in ("%", *UNCONVERTIBLE)
    return _measure(unit).size == 1 and not is_odd


def size(unit: str, quantity: Quantity, file: PathLike | None = None) -> float:
    """One `unit` in metres, radians, seconds or hertz. `file` states it, or else an option does."""
    sizes = SIZES[quantity]
    if file and not is_understood(unit):
        keyword = {"time": "time='NAME [ms]'", "frequency": "columns="}.get(quantity)
        raise LinkfitError(
            f"the {quantity} unit {unit!r} is unknown or has several meanings. Say which of "
            f"{', '.join(sizes)} it is with `{keyword or f'{quantity}_unit='}`.",
            file=file,
        )
    if file and (is_scaled(unit) or symbol(unit) in UNCONVERTIBLE):
        raise LinkfitError(
            f"the {quantity} unit {unit!r} is not converted. Convert the values to one of "
            f"{', '.join(sizes)}, and have the file state that unit in its place.",
            file=file,
        )
    if symbol(unit) not in sizes:
        option = None if file else f"{quantity}_unit"
        raise unknown_name(f"{quantity} unit", unit, sizes, file, option=option)
    return sizes[symbol(unit)]


def factor(unit: str, wanted: str) -> float | None:
    """What turns values in `unit` into `wanted`: 1 if either is unstated, None if nothing does."""
    if not unit or not wanted:
        return 1.0
    given, target = _measure(unit), _measure(wanted)
    if (given.base, given.per_second) != (target.base, target.per_second):
        return None
    return given.size / target.size


def response_size(motions: Iterable[str], force: str) -> float | None:
    """In SI, the `motions`' one unit over the `force`'s. None if that is unknown."""
    in_si = ("m", "m/s", "m/s²")
    sizes = {factor(unit, in_si[motion_level(unit) or 0]) if unit else None for unit in motions}
    newtons = factor(force, "N") if force else None
    metres = sizes.pop() if len(sizes) == 1 else None
    return metres / newtons if metres and newtons else None


def motion_level(unit: str) -> int | None:
    """0, 1 or 2 for a unit of displacement, velocity or acceleration; None for any other."""
    measure = _measure(unit)
    return measure.per_second if measure.base in ("length", "angle") else None


def is_along_a_line(unit: str) -> bool:
    """Whether it is one of length, or of a length's rate or acceleration."""
    return _measure(unit).base == "length"


def _measure(unit: str) -> _Measure:
    text, per_second = normalize("NFKC", unit).strip(), 0
    if text in _EXACT_NEWTONS:
        return _Measure("N", 0, _EXACT_NEWTONS[text])
    if text.casefold() in _NAMED:
        return _NAMED[text.casefold()]
    if re.fullmatch(TORQUE, text):
        force = re.findall(f"(?<!i)(?:{_FORCE})", text.lower())[0]
        lever = text.lower().replace(force, "", 1).strip(" ·*._-")
        newtons = _NEWTONS["kgf" if force == "kg" else force]
        return _Measure("Nm", 0, newtons * size(lever, "length"))
    if (rate := _PER_MINUTE.fullmatch(text)) and (quantity := quantity_of(rate[1])):
        return _Measure(quantity, 1, size(rate[1], quantity) / size("min", "time"))
    if rate := _PER_SECOND.fullmatch(text):
        text, squared, power = rate.groups()
        per_second = 2 if squared or power == "2" else 1
    if prefixed := _PREFIXED.fullmatch(text):
        return _Measure(re.sub(r"\W", "", prefixed[2]), per_second, _PREFIXES[prefixed[1]])
    if quantity := quantity_of(text):
        return _Measure(quantity, per_second, size(text, quantity))
    return _Measure(text, per_second, 1.0)
