"""Poses and joint values as a maker's controller shows them. docs/poses.md names the sources."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from linkfit.errors import LinkfitError, unknown_name
from linkfit.files.columns import rotations
from linkfit.files.table import Table
from linkfit.files.table.headers import Column, name_key
from linkfit.robot.robot import Robot


@dataclass(frozen=True)
class Maker:
    """`orientation` has linkfit's name for each of the controller's, in the controller's order.

    All pendants show millimetres, and joints in degrees. If `also_si`, the maker's programs and
    logs are in metres and radians. If `own_origin`, its frame is not at the foot of most models.
    """

    key: str
    orientation: Mapping[str, str]
    also_si: bool = False
    own_origin: bool = False


UR = Maker("ur", {"rx": "rvx", "ry": "rvy", "rz": "rvz"}, also_si=True, own_origin=True)
KUKA = Maker("kuka", {"a": "yaw", "b": "pitch", "c": "roll"})
FANUC = Maker("fanuc", {"w": "roll", "p": "pitch", "r": "yaw"}, own_origin=True)
ABB = Maker("abb", {"q1": "qw", "q2": "qx", "q3": "qy", "q4": "qz"})
MAKERS = {maker.key: maker for maker in (UR, KUKA, FANUC, ABB)}

NO_MAKER = "none"  # Says that joint values are the model's own, where they could be a FANUC's.

_FANUC_MODEL = re.compile(
    r"fanuc|lr[ _-]?mate|(?<![a-z])(crx|(m|r|cr)[ _-]?\d+i[a-d](?![a-km-z]))", re.I
)
_PENDANT = re.compile(r"pendant|roboguide|karel", re.I)
_PREFIX = re.compile("^(?:actual|tcp|tool|pose|pos|rot)+")
_NUMBERED_POSE = re.compile(r"(?:actual)?(?:tcp|tcppose|pose|p)(\d)")
_PARALLEL = 0.99  # The cosine between two axes, which calibration may have tilted a little.


def maker_named(name: str | None) -> Maker | None:
    if name is None or name.casefold() == NO_MAKER:
        return None
    if name.casefold() not in MAKERS:
        raise unknown_name("maker", name, [*MAKERS, NO_MAKER], option="maker")
    return MAKERS[name.casefold()]


def evident_maker(table: Table) -> Maker | None:
    """The maker whose names the orientation's columns have. Other makers use them otherwise."""
    keys = _keys(table)
    return next((maker for maker in MAKERS.values() if _new_names(keys, maker)), None)


def with_plain_names(table: Table, maker: Maker | None) -> Table:
    """`table` with linkfit's names in place of the controller's."""
    names = _new_names(_keys(table), maker) if maker else {}
    columns = (
        replace(column.without_suffix(), name=names[column]) if column in names else column
        for column in table.columns
    )
    return replace(table, columns=tuple(columns))


def _keys(table: Table) -> dict[Column, str]:
    return {column: name_key(column.without_suffix().name) for column in table.columns}


def _new_names(keys: Mapping[Column, str], maker: Maker) -> dict[Column, str]:
    short = {column: _PREFIX.sub("", key) for column, key in keys.items()}
    present = set(short.values())
    # Beside q5 or q0, ABB's q1 to q4 are joints.
    if present >= set(maker.orientation) and not (maker is ABB and present & {"q0", "q5"}):
        return {c: maker.orientation[key] for c, key in short.items() if key in maker.orientation}
    if maker is UR:  # RTDE's actual_TCP_pose_0 to 5.
        run = sorted((key, c.index, c) for c, key in keys.items() if _NUMBERED_POSE.fullmatch(key))
        names = ["x", "y", "z", *maker.orientation.values()]
        if len(run) == len(names):
            return {column: name for (_, _, column), name in zip(run, names, strict=True)}
    return {}


def pendant_columns(poses: np.ndarray, maker: Maker) -> dict[str, np.ndarray]:
    """`poses` (rows, 4, 4) as the maker's pendant shows them, with units in the headers."""
    columns = {f"{axis} [mm]": 1e3 * poses[:, k, 3] for k, axis in enumerate("xyz")}
    R = poses[:, :3, :3]
    if maker is ABB:
        unit, names, values = "", "qx qy qz qw", rotations.to_quaternion_xyzw(R)
    elif maker is UR:
        unit, names, values = " [rad]", "rvx rvy rvz", rotations.to_angles("rotation vector", R)
    else:
        unit, names = " [deg]", "roll pitch yaw"
        values = np.degrees(rotations.to_angles("roll-pitch-yaw", R))
    plain = dict(zip(names.split(), values.T, strict=True))
    return columns | {f"{own}{unit}": plain[name] for own, name in maker.orientation.items()}


def has_pendant_title(table: Table) -> bool:
    return any(map(_PENDANT.search, table.skipped.values()))


def check_not_fanuc_pendant(table: Table, robot: Robot, in_degrees: bool) -> None:
    """Ask how J3 is measured, if these may be joint values as a FANUC's controller gives them."""
    titles = " ".join(table.skipped.values())
    is_fanuc = _FANUC_MODEL.search(robot.name) or "fanuc" in titles.casefold()
    if is_fanuc and (in_degrees or has_pendant_title(table)):
        raise table.error(
            "these joint values may come from a FANUC's controller, which measures J3 from the "
            "horizontal, while the model measures it from the upper arm. If they do, give "
            f"`maker='fanuc'`. If they are the model's own angles, give `maker={NO_MAKER!r}`."
        )


def uncoupled(robot: Robot, q: np.ndarray) -> np.ndarray:
    """Joint values (rows, 6) from a FANUC's, whose J3 is measured from the horizontal."""
    bodies = robot.chain.bodies
    if len(robot.joint_names) == 6 and not robot.prismatic.any():
        cosine = bodies[1].axis @ bodies[2].T_parent_body[:3, :3] @ bodies[2].axis
        if abs(cosine) > _PARALLEL:
            q = q.copy()
            q[:, 2] -= np.sign(cosine) * q[:, 1]
            return q
    raise LinkfitError(
        "A FANUC's J3 depends on its J2, and linkfit knows how only for six turning joints with "
        "those two parallel. Give each joint's own angle, with `maker='none'`."
    )
