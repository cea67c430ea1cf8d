"""The options of commands that read an arm's log."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from linkfit.cli.options import Numbers, names, numbers
from linkfit.errors import LinkfitError

_INLINE = re.compile(r"[\d\s,;.\[\]()eE+-]+")


@Parameter(name="*", group="Arm's log")
@dataclass(frozen=True, kw_only=True)
class LogOptions:
    """What an arm's log does not say of itself.

    Attributes
    ----------
    joints:
        The joints that numbered columns stand for, in order and with commas between.
    topic:
        The bag's JointState topic, where that is not evident.
    angle_unit:
        rad or deg, where the header has no unit.
    length_unit:
        m, cm, mm or in, where the header has no unit.
    gain:
        The effort for one logged unit, such as N·m for one ampere: one number, or one a joint.
    transmission:
        For motor-side logs, N in q = N⁻¹ q_motor + zero: gear ratios, a matrix with ; between its
        rows, or a file of either.
    zero:
        The joints' values where the logged positions are zero, in rad or m.
    position_order:
        Where columns hold other joints' positions than they seem to: those joints, with commas.
    effort_order:
        The same for the efforts.
    maker:
        fanuc if J3 is measured from the horizontal, as by a FANUC's controller; none if it is not.
    """

    joints: str | None = None
    topic: str | None = None
    angle_unit: str | None = None
    length_unit: str | None = None
    gain: Numbers = None
    transmission: Numbers = None
    zero: Numbers = None
    position_order: str | None = None
    effort_order: str | None = None
    maker: str | None = None

    @property
    def files(self) -> list[Path]:
        given = self.transmission
        return [Path(given)] if given and not _INLINE.fullmatch(given) else []

    def keywords(self) -> dict[str, Any]:
        """Those of `read_log`, for the options that were given."""
        given = vars(self) | {
            "joints": names(self.joints or None),
            "position_order": names(self.position_order),
            "effort_order": names(self.effort_order),
            "gain": numbers(self.gain, "gain"),
            "zero": numbers(self.zero, "zero"),
            "transmission": self.files[0] if self.files else _matrix(self.transmission),
        }
        return {key: value for key, value in given.items() if value is not None}


def _matrix(text: str | None) -> list[list[float] | None] | None:
    if text is None:
        return None
    rows = [numbers(row, "transmission") for row in re.split(r";|\]\s*,?\s*\[", text.strip("; "))]
    if len({len(row or ()) for row in rows}) > 1:
        raise LinkfitError("--transmission has rows of different lengths. Write its zeros too.")
    return rows


PLAIN_LOG = LogOptions()
