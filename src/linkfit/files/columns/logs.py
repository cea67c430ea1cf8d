"""The numbers of an arm's log as its file has them, in the order of the arm's joints."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.errors import warn
from linkfit.files import units
from linkfit.files.columns.joint_headers import Group, check_alone, find_groups, why_not_found
from linkfit.files.columns.joints import no_positions
from linkfit.files.columns.markers import without_markers
from linkfit.files.table import Column, Table
from linkfit.robot.plausible import Joints

# For a joint that turns, and for one that slides.
_SI_UNITS = {
    "velocity": ("rad/s", "m/s"),
    "acceleration": ("rad/s²", "m/s²"),
    "effort": ("N·m", "N"),
}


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


def _unit(table: Table, column: Column, quantity: str) -> str:
    unit = table.signal_unit(column)
    if quantity == "effort":
        if re.fullmatch(r"n[ ·*._-]?m", unit, re.I) or re.search(r"_N_m$", column.header, re.I):
            return "N·m"
        return "A" if not unit and re.search(r"[_ ]A$", column.header) else unit
    if units.quantity_of(unit) in ("angle", "length"):  # As in vel_deg.
        return f"{unit}/s" if quantity == "velocity" else f"{unit}/s²"
    return unit
