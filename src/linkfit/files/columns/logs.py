"""The numbers of an arm's log as its file has them, in the order of the arm's joints."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.errors import warn
from linkfit.files import units
from linkfit.files.columns.headings import INTENDED
from linkfit.files.columns.joint_headers import Group, check_alone, find_groups, why_not_found
from linkfit.files.columns.joints import no_positions
from linkfit.files.columns.markers import without_markers
from linkfit.files.table import Table
from linkfit.files.table.headers import Column
from linkfit.robot.plausible import Joints

# For a joint that turns, and for one that slides.
_SI_UNITS = {
    "velocity": ("rad/s", "m/s"),
    "acceleration": ("rad/s²", "m/s²"),
    "effort": ("N·m", "N"),
}
_EFFORTS = r"(?:torques?|taus?|efforts?|(?:dreh)?momente?|moments|couples?)"
_OTHER_EFFORT = rf"(?:(?!(?:d|ref|reference|nominal|goals?)\b)(?:{INTENDED.pattern})|external)"
_NOT_THE_JOINTS = re.compile(
    rf"(?<!and )\b{_OTHER_EFFORT} (?:joint )?{_EFFORTS}\W*$"
    rf"|\b{_EFFORTS}(?: are| is| ?[:=(]) ?(?:the )?{_OTHER_EFFORT}\b",
    re.I,
)
# After the efforts' name: a share, a current, a factor, or a lone word where a unit would stand.
_NOT_NEWTON_METRES = re.compile(
    rf"(?<!max )(?<!rated )(?<!peak )\b{_EFFORTS}(?:"
    r"(?: (?:are|is|in|en|as)\b| ?[:=\[(])[^,;]{0,30}?(?:%|‰|\b(?:per ?(?:cent|mille?)|rated"
    r"|nominal|currents?|amp(?:ere)?s|counts|raw|scaled|normali[sz]ed|motor.side)\b)"
    r"|(?: in| x| ?[×*/]) ?\d| (?:in|en) (?P<unit>[^\W\d]\S*?)\.?$)",
    re.I,
)
_LONGEST_SYMBOL = 4  # Letters. Most longer words, as in 'torques in motion', are no units.
_LONGEST_REMARK = 500  # The patterns take more than linear time.


@dataclass(frozen=True, eq=False)
class Logged:
    """One quantity: its columns, and their `values` (rows, joints) with NaN for a gap.

    `sizes` (joints,) are the factors to SI that the headers of rates and efforts state, or NaN.
    `no_torque` says why efforts are evidently something else, or is ''.
    """

    group: Group
    values: np.ndarray
    sizes: np.ndarray
    no_torque: str = ""


def read_logged(table: Table, robot: Joints, order: Sequence[str] | None) -> dict[str, Logged]:
    """The positions, and those other quantities that are there. `order` is `find_groups`'s."""
    groups = find_groups(table, robot.joint_names, order)
    found = {}
    for quantity in ("position", *_SI_UNITS):
        rivals = [group for group in groups if group.quantity == quantity]
        if quantity == "effort":
            rivals += [group for group in groups if group.quantity == "current"]
        for k, group in enumerate(rivals):
            if not np.isnan(values := _numbers(table, group)).all():
                check_alone(table, rivals[k:])
                found[quantity] = _with_units(table, robot, quantity, group, values)
                break

    empty = np.isnan(found["position"].values).all(axis=0) if "position" in found else np.ones(1)
    if empty.any():
        hint = " Say which joints numbered columns stand for with `joints=`."
        raise no_positions(table, robot.joint_names, int(empty.argmax()), hint)
    if "effort" not in found and (reason := why_not_found(table, robot.joint_names, "effort")):
        warn(f"{table.path}: {reason} They are not read.")
    if len({len(one.values) for one in found.values()}) > 1:
        counts = ", ".join(f"{one.group.span} has {len(one.values):,}" for one in found.values())
        raise table.error(f"{counts} rows. Give arrays of one length.")
    return found


def _numbers(table: Table, group: Group) -> np.ndarray:
    found = table.numbers(group.present)
    numbers = np.full((len(found), len(group.columns)), np.nan)
    numbers[:, [column is not None for column in group.columns]] = found
    numbers[np.isinf(numbers)] = np.nan
    return without_markers(table, numbers, group.span)


def _with_units(
    table: Table, robot: Joints, quantity: str, group: Group, values: np.ndarray
) -> Logged:
    sizes = np.full(len(group.columns), np.nan)
    no_torque = f"the efforts, {group.span}, are currents" if group.quantity == "current" else ""
    if quantity == "effort" and (remark := _remark_on_efforts(table, group)):
        no_torque = no_torque or remark
        table = replace(table, doubts={})  # A gain settles them too.
    for k, column in enumerate(group.columns):
        if quantity == "position" or not column or not (unit := _unit(table, column, quantity)):
            continue
        turning, sliding = _SI_UNITS[quantity]
        size = units.factor(unit, sliding if robot.prismatic[k] else turning)
        if size is not None:
            sizes[k] = size
        elif quantity == "effort":
            no_torque = f"{column.header!r} is in {unit}"
        elif column.unit:
            raise table.error(f"{unit} is no {quantity}. Correct the unit.", column=column)
    return Logged(group, values, sizes, no_torque)


def _remark_on_efforts(table: Table, group: Group) -> str:
    """In words, a remark by which the efforts may be other than the joints' torques, or ''."""
    has_units = all(column.evident_unit() for column in group.present)
    for place, remark in table.remarks.items():
        text = remark[:_LONGEST_REMARK].strip(' \t\n#%/,;"')
        is_other = group.flaws and _NOT_THE_JOINTS.search(text)
        odd = None if has_units else _NOT_NEWTON_METRES.search(text)
        if is_other or (odd and not (odd["unit"] and _is_no_odd_unit(odd["unit"]))):
            return f"{place} says {text[:80]!r}"
    return ""


def _is_no_odd_unit(word: str) -> bool:
    """Whether `word` is a unit that is read elsewhere, or too long for a symbol."""
    return units.is_unit(word) or word == "SI" or len(word) > _LONGEST_SYMBOL


def _unit(table: Table, column: Column, quantity: str) -> str:
    unit = table.signal_unit(column)
    if quantity == "effort":
        if re.fullmatch(r"n[ ·*._-]?m", unit, re.I) or re.search(r"_N_m$", column.header, re.I):
            return "N·m"
        return "A" if not unit and re.search(r"[_ ]A$", column.header) else unit
    if units.quantity_of(unit) in ("angle", "length"):  # As in vel_deg.
        return f"{unit}/s" if quantity == "velocity" else f"{unit}/s²"
    return unit
