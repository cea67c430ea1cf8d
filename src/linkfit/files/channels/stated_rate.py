"""The sample rate that a comment, a header's field or a variable states."""

import re
from collections.abc import Iterator

import numpy as np

from linkfit.files import units
from linkfit.files.channels.time_column import kinship
from linkfit.files.table import Table
from linkfit.files.table.headers import Column

ANALYSER_RATES = (1024, 1280, 1600, 11025)
"""In Hz. Analysers and sound cards double or halve them."""

_RATE = r"sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|sampled at|abtastrate|f_?s|srate|^\W*rate"
_STEP = r"sampl(?:e|ing)[ _]?(?:interval|period|time)|time[ _]?step|delta[ _]?t|dt|^\W*ts"
_UNIT = r"k?hz|k?s(?:a|amples)?/s(?:ec)?|sps|[mμµun]?s(?:ec(?:ond)?s?)?"
_SETTING = re.compile(
    rf"(?<![a-z])(?:(?P<rate>{_RATE})|{_STEP})(?:[ _(\[]+(?P<before>{_UNIT})[)\]]?|_[a-z]\w*)?"
    r"(?:[\s:=,;\"]|is\b|of\b)+(?P<number>\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
    r"(?:[ ,;\t]?\[?(?P<after>[^\W\d][\w/]*+)(?!\s*[:=]))?",
    re.I,
)
_SLOWEST_BARE = 9.0  # Hz. Below it, a number with no unit is as likely in kHz, or in ms.
_SIX_DECIMALS = re.compile(r"0\.\d{6}")  # LabVIEW and printf round a step so.


def stated_rates(table: Table, like: Column | None) -> tuple[list[float], str]:
    """The rates in Hz that the file allows the column `like`, and where it says so.

    There are several if statements differ, or if a step has too few digits to tell them apart.
    """
    found = [(rate, place) for place, text in table.remarks.items() for rate in _rates(text[:500])]
    if like and found:
        closest = max(kinship(place, like.name) for _, place in found)
        found = [(rate, place) for rate, place in found if kinship(place, like.name) == closest]
    rates = sorted({float(f"{rate:.9g}") for rate, _ in found})
    return rates, " and ".join(list(dict.fromkeys(place for _, place in found))[:2])


def _rates(remark: str) -> Iterator[float]:
    for said in _SETTING.finditer(remark):
        unit = (said["before"] or said["after"] or "").lower()
        number = said["number"]
        if said["rate"]:
            number = re.sub(r"(?<=^[1-9]),(?=000$)|(?<=^\d\d),(?=\d00$)", "", number)  # Thousands.
        number = number.replace(",", ".")
        if not float(number) or (unit and not re.fullmatch(_UNIT, unit)):
            continue
        if said["rate"]:
            rates = [float(number) * (1000 if unit.startswith("k") else 1)]
        elif units.quantity_of(unit or "s") != "time":
            continue
        elif units.symbol(unit) in ("", "s") and _SIX_DECIMALS.fullmatch(number):
            rates = _rounding_to(float(number))
        else:
            rates = [1 / (float(number) * units.size(unit or "s", "time"))]
        yield from (rate for rate in rates if unit or rate >= _SLOWEST_BARE)


def _rounding_to(step: float) -> list[float]:
    """The usual rates whose step has these six decimals, as 1024 Hz has 0.000977."""
    analysers = np.outer(ANALYSER_RATES, 2.0 ** np.arange(-4, 9))
    two_digits = np.outer(np.arange(10, 100), 10.0 ** np.arange(5))
    usual = np.union1d(analysers, two_digits)
    return usual[np.abs(1 / usual - step) <= 0.5e-6].tolist() or [1 / step]
