"""What a file's remarks say of the axes that its roll, pitch and yaw turn about."""

import re

from linkfit.files import units
from linkfit.files.columns.makers import Maker
from linkfit.files.columns.rotations import INTRINSIC_XYZ
from linkfit.files.table import Table

_ON_ANGLES = re.compile(r"euler|trinsic\b|angles?|rotation|orientation|rpy|roll|convention|order")
# As in ZYX, Z-Y'-X'' and ROS's sxyz or rxyz.
_AXES = re.compile(r"(?<![a-z])([sr]?)([xyz])[-'′]*([xyz])[-'′″\"]*([xyz])(?![a-z])")
_MOVING = re.compile(r"\bintrinsic\b|(?:moving|rotating|body)[ -](?:fixed )?ax|[xyz]['′]-?[xyz]")
_FIXED = re.compile(r"\bextrinsic\b|(?<!body[ -])\b(?:fixed|static)\b")
# Elsewhere, xyz is the position.
_XYZ_ANGLES = re.compile(
    r"(?:euler|order|convention|sequence)(?: angles)?[ _:=('\"]*x-?y-?z|z euler"
    r"|(?:euler|rotation|orientation|angle)s?(?:[ _]?(?:type|mode|format|order|sequence|convention)"
    r"[\s_:=,;('\"]*x-?y-?z|[ :=(]*x-?y-?z\W*$)"
)
# A factor of a product, as in Rx(roll), R_x, rotx(a) and Rot(x, a).
_TURN = r"r(?:ot)?(?:_?([xyz])(?: ?\(([^()]*)\))?|\(([xyz]), ?([^()]*)\))"
_PRODUCT = re.compile(r"(?<![a-z])" + r"[ *·⋅×@.]*".join([_TURN] * 3))
_AXIS_OF = {"roll": "x", "pitch": "y", "yaw": "z"}


def stated_angle_order(table: Table, maker: Maker | None) -> str:
    """'roll-pitch-yaw' or `INTRINSIC_XYZ`. A remark that may give another order is refused."""
    form = "roll-pitch-yaw"
    for place, remark in table.remarks.items():
        text = remark.lower()
        product = _product(text)
        if not product and not _ON_ANGLES.search(text):
            continue
        found = _AXES.findall(text)
        kinds = {kind for kind, *_ in found}
        moving = bool(_MOVING.search(text)) or "r" in kinds
        fixed = bool(_FIXED.search(text)) or "s" in kinds
        orders = {"".join(axes) for _, *axes in found}
        order = min(orders - {"xyz"} or orders or {""})
        if order == "zyx":
            is_usual = moving or not fixed
        else:
            is_usual = order in ("xyz", "") and not moving
            is_usual &= fixed or not _XYZ_ANGLES.search(text)
        if product:
            is_usual = product == "zyx" and (is_usual or not (moving or order))
        if order == "xyz" and product in ("", "xyz") and moving and not fixed and maker is None:
            form = INTRINSIC_XYZ
        elif not is_usual:
            raise table.error(
                f"{place} gives the angles an order that may not be roll, pitch and yaw about the "
                "fixed x, y and z axes. Write 'extrinsic XYZ' there if it is, or 'intrinsic XYZ' "
                "for the moving axes. Convert any other to a quaternion, qx,qy,qz,qw."
            )
    return form


def _product(text: str) -> str:
    """The axes of a product of three turns, from the left. '?' if an angle is about another."""
    for match in _PRODUCT.finditer(text):
        turns = [(a or b, c or d) for a, c, b, d in re.findall(_TURN, match[0])]
        has_angles = any(angle and not units.is_unit(angle) for _, angle in turns)
        # 'Rx Ry Rz' and 'Rx (deg) Ry (deg) Rz (deg)' only list columns.
        if has_angles or re.search("[*·⋅×@]", match[0]) or re.search(r"\br ?= ?r", text):
            is_swapped = any(_AXIS_OF.get(angle.strip(), axis) != axis for axis, angle in turns)
            return "?" if is_swapped else "".join(axis for axis, _ in turns)
    return ""
