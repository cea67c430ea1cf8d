"""What a fitted robot remembers of how its first log was read, and when that applies to another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from linkfit.errors import warn
from linkfit.files import units
from linkfit.files.channels.time_column import find_time
from linkfit.files.columns.logs import Logged
from linkfit.files.table import Table
from linkfit.robot import plausible
from linkfit.robot.records import LogFormat
from linkfit.robot.robot import Robot

_UNITS = ("angle_unit", "length_unit")
_SCALING = (*_UNITS, "gain", "transmission", "zero", "position_order", "effort_order")
_STRAY_ROWS = 0.01  # A few glitches do not make a log one of the motors.
_TELLING_GAIN = 4  # Two motions' efforts can differ by this factor, so a smaller gain is unseen.


def stored_format(robot: Robot) -> LogFormat | None:
    """The robot's own format, unless its joints have changed since."""
    stored = robot.log_format
    return stored if stored and list(stored.joint_names) == robot.joint_names else None


def with_stored_layout(given: LogFormat, stored: LogFormat, table: Table) -> LogFormat:
    """`given`, filled in with where `stored` found its values, if `table` has the same headers."""
    headers = stored.headers.get("file") or stored.headers["position"]
    if not set(headers) <= {column.header for column in table.columns}:
        return given
    same_width = len(table.columns) == len(headers)
    own, new = stored.layout, given.layout
    applies = {
        "columns": same_width,
        "joints": True,
        "time": new["rate"] is None and (same_width or table.find(own["time"] or "")),
        "rate": new["time"] is None and own["rate"] and not find_time(table),
    }
    taken = {
        key: own[key]
        for key in applies
        if applies[key] and new[key] is None and own[key] is not None
    }
    if taken:
        shown = (f"`rate={own[key]:g}`" if key == "rate" else f"`{key}=`" for key in taken)
        warn(f"Reading {table.path} with the model's {', '.join(shown)}.")
    return replace(given, layout={**new, **taken})


def described(
    given: LogFormat, robot: Robot, logged: Mapping[str, Logged], headers: Sequence[str]
) -> LogFormat:
    """`given` with the marks of this log, whose file has the `headers`."""
    marks = {key: [headers[c.index] for c in one.group.present] for key, one in logged.items()}
    if given.layout["columns"]:
        marks["file"] = list(headers)
    q = logged["position"].values
    odd = plausible.odd_joint_values(robot, q).sum(axis=0)
    beyond_range = bool((odd > _STRAY_ROWS * np.isfinite(q).sum(axis=0)).any())
    size = _rms(logged["effort"].values if "effort" in logged else None)
    return replace(given, headers=marks, beyond_range=beyond_range, effort_size=(size, 0.0))


def to_remember(used: LogFormat, efforts: np.ndarray | None) -> LogFormat | None:
    """The format of a log whose joints have these `efforts`, or None if no option was needed."""
    options = [*used.layout.values(), *(getattr(used, key) for key in _SCALING)]
    if all(option is None for option in options):
        return None
    return replace(used, effort_size=(used.effort_size[0], _rms(efforts)))


def with_stored_scaling(
    given: LogFormat, stored: LogFormat, logged: Mapping[str, Logged], path: str
) -> LogFormat:
    """`given`, once `described`, filled in with the model's scaling if the logs are of one kind."""
    unset = [key for key in _SCALING if getattr(given, key) is None]
    offered = [key for key in unset if getattr(stored, key) is not None]
    alike = set(given.headers["position"]) == set(stored.headers["position"])
    if stored.beyond_range and not given.beyond_range:
        # A wound-up joint is beyond range in radians too, which needs no conversion.
        stated = {units.symbol(unit) for unit in (stored.angle_unit, stored.length_unit) if unit}
        if "transmission" in offered or stated - {"rad", "m"}:
            alike = False
    if any(column.unit for column in logged["position"].group.present):
        offered = [key for key in offered if key not in _UNITS]
    taken = list(offered) if alike else []
    if "gain" in taken and "effort" in logged:
        motor_side = "transmission" in taken or bool(logged["effort"].no_torque)
        if not _same_efforts(given, stored, motor_side):
            taken.remove("gain")
    if taken:
        warn(f"Reading {path} with the model's {_listed(taken)}.")
    if left := _listed(key for key in offered if key not in taken):
        reason = "it looks like a log of the joints themselves"
        warn(f"Reading {path} without the model's {left}, as {reason}.")
    return replace(given, **{key: getattr(stored, key) for key in taken})


def _same_efforts(given: LogFormat, stored: LogFormat, motor_side: bool) -> bool:
    """Whether the efforts are like the first log's as logged, and not like its joints' efforts."""
    if set(given.headers["effort"]) != set(stored.headers.get("effort", [])):
        return False
    sizes = np.array([*stored.effort_size, given.effort_size[0]])
    if motor_side or not sizes.all():
        return True
    raw, scaled, now = np.log(sizes)
    return bool(abs(scaled - raw) < np.log(_TELLING_GAIN) or abs(now - raw) < 2 * abs(now - scaled))


def _rms(efforts: np.ndarray | None) -> float:
    return 0.0 if efforts is None else float(np.sqrt(np.nanmean(efforts**2)))


def _listed(keywords: Iterable[str]) -> str:
    return ", ".join(f"`{keyword}=`" for keyword in keywords)
