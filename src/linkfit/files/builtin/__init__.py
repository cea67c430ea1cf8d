"""The built-in arms, from their published figures. docs/robots.md names the sources."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, pi

import numpy as np

from linkfit.files.builtin.shapes import PANDA_SHAPES, UR5E_SHAPES, ShapeTable
from linkfit.files.urdf.reader import parse_urdf
from linkfit.files.urdf.writer import urdf_text
from linkfit.robot.description import Inertia, Joint, JointKind, Link, Mechanism
from linkfit.robot.frames import Z, pose_from_xyz_rpy

_Vector = tuple[float, float, float]
_ZERO = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class _Row:
    """A joint and its child link. The parent is the link of the row before, unless named.

    `quarters` is roll, pitch and yaw in quarter turns. `limits` is lower, upper, velocity and
    effort, and a row without them is fixed.
    """

    joint: str
    link: str
    xyz: _Vector = _ZERO
    quarters: _Vector = _ZERO
    limits: tuple[float, float, float, float] | None = None
    axis: _Vector = Z
    parent: str = ""


# Mass, centre of mass, (Ixx, Iyy, Izz) and (Ixy, Ixz, Iyz) about that centre, in the link's axes.
_Masses = dict[str, tuple[float, _Vector, _Vector, _Vector]]

# fmt: off
_UR_LARGE, _UR_SMALL = (-2 * pi, 2 * pi, pi, 150.0), (-2 * pi, 2 * pi, pi, 28.0)
_UR5E = (
    _Row("base_link-base_fixed_joint", "base", quarters=(0, 0, 2)),
    _Row("base_link-base_link_inertia", "base_link_inertia", _ZERO, (0, 0, 2), parent="base_link"),
    _Row("shoulder_pan_joint",  "shoulder_link",  (0, 0, 0.1625),       _ZERO,      _UR_LARGE),
    _Row("shoulder_lift_joint", "upper_arm_link", _ZERO,                (1, 0, 0),  _UR_LARGE),
    _Row("elbow_joint",         "forearm_link",   (-0.425, 0, 0),       _ZERO, (-pi, pi, pi, 150)),
    _Row("wrist_1_joint",       "wrist_1_link",   (-0.3922, 0, 0.1333), _ZERO,      _UR_SMALL),
    _Row("wrist_2_joint",       "wrist_2_link",   (0, -0.0997, 0),      (1, 0, 0),  _UR_SMALL),
    _Row("wrist_3_joint",       "wrist_3_link",   (0, 0.0996, 0),       (-1, 0, 0), _UR_SMALL),
    _Row("wrist_3-flange",      "flange",         _ZERO,                (0, -1, -1)),
    _Row("flange-tool0",        "tool0",          _ZERO,                (1, 0, 1)),
)
_UR5E_MASSES: _Masses = {
    "base_link_inertia": (4.0, _ZERO, (0.00443333156, 0.00443333156, 0.0072), _ZERO),
    "shoulder_link": (3.7, _ZERO, (0.010267495893, 0.010267495893, 0.00666), _ZERO),
    "upper_arm_link":
        (8.393, (-0.2125, 0, 0.138), (0.0151074, 0.1338857818623, 0.1338857818623), _ZERO),
    "forearm_link":
        (2.275, (-0.1961, 0, 0.007), (0.004095, 0.0312093550996, 0.0312093550996), _ZERO),
    "wrist_1_link": (1.219, _ZERO, (0.00255989897604, 0.00255989897604, 0.0021942), _ZERO),
    "wrist_2_link": (1.219, _ZERO, (0.00255989897604, 0.00255989897604, 0.0021942), _ZERO),
    "wrist_3_link":
        (0.1879, (0, 0, -0.0229), (9.89041005217e-5, 9.89041005217e-5, 1.321171875e-4), _ZERO),
}

_PANDA = (
    _Row("panda_joint1", "panda_link1", (0, 0, 0.333),  _ZERO,      (-2.8973, 2.8973, 2.175, 87)),
    _Row("panda_joint2", "panda_link2", _ZERO,          (-1, 0, 0), (-1.7628, 1.7628, 2.175, 87)),
    _Row("panda_joint3", "panda_link3", (0, -0.316, 0), (1, 0, 0),  (-2.8973, 2.8973, 2.175, 87)),
    _Row("panda_joint4", "panda_link4", (0.0825, 0, 0), (1, 0, 0),  (-3.0718, -0.0698, 2.175, 87)),
    _Row("panda_joint5", "panda_link5", (-0.0825, 0.384, 0), (-1, 0, 0),
                                                                    (-2.8973, 2.8973, 2.61, 12)),
    _Row("panda_joint6", "panda_link6", _ZERO,          (1, 0, 0),  (-0.0175, 3.7525, 2.61, 12)),
    _Row("panda_joint7", "panda_link7", (0.088, 0, 0),  (1, 0, 0),  (-2.8973, 2.8973, 2.61, 12)),
    _Row("panda_joint8", "panda_link8", (0, 0, 0.107)),
    _Row("panda_hand_joint", "panda_hand", quarters=(0, 0, -0.5)),
    _Row("panda_hand_tcp_joint", "panda_hand_tcp", (0, 0, 0.1034)),
    _Row("panda_fingers_joint", "panda_closed_fingers", (0, 0, 0.0584), parent="panda_hand"),
)
_PANDA_MASSES: _Masses = {
    "panda_link0": (0.629769, (-0.041018, -0.00014, 0.049974),
                    (0.00315, 0.00388, 0.004285), (8.2904e-7, 0.00015, 8.2299e-6)),
    "panda_link1": (4.970684, (0.003875, 0.002081, -0.04762),
                    (0.70337, 0.70661, 0.009117), (-0.000139, 0.006772, 0.019169)),
    "panda_link2": (0.646926, (-0.003141, -0.02872, 0.003495),
                    (0.007962, 0.02811, 0.025995), (-0.003925, 0.010254, 0.000704)),
    "panda_link3": (3.228604, (0.027518, 0.039252, -0.066502),
                    (0.037242, 0.036155, 0.01083), (-0.004761, -0.011396, -0.012805)),
    "panda_link4": (3.587895, (-0.05317, 0.104419, 0.027454),
                    (0.025853, 0.019552, 0.028323), (0.007796, -0.001332, 0.008641)),
    "panda_link5": (1.225946, (-0.011953, 0.041065, -0.038437),
                    (0.035549, 0.029474, 0.008627), (-0.002117, -0.004037, 0.000229)),
    "panda_link6": (1.666555, (0.060149, -0.014117, -0.010517),
                    (0.001964, 0.004354, 0.005433), (0.000109, -0.001158, 0.000341)),
    "panda_link7": (0.735522, (0.010517, -0.004252, 0.061597),
                    (0.012516, 0.010027, 0.004815), (-0.000428, -0.001196, -0.000741)),
    "panda_hand": (0.73, (-0.01, 0, 0.03), (0.001, 0.0025, 0.0017), _ZERO),
    "panda_closed_fingers": (0.03, _ZERO, (4.75e-6, 4.75e-6, 1.5e-6), _ZERO),
}
# Acceleration and jerk, as libfranka limits them.
_PANDA_RATES = {
    "panda_joint1": (15, 7500), "panda_joint2": (7.5, 3750), "panda_joint3": (10, 5000),
    "panda_joint4": (12.5, 6250), "panda_joint5": (15, 7500), "panda_joint6": (20, 10000),
    "panda_joint7": (20, 10000),
}

_FREE = (-inf, inf, inf, inf)
_JACK = (
    _Row("waist",      "turret",    _ZERO,       limits=_FREE),
    _Row("shoulder",   "upper_arm", _ZERO,       limits=_FREE, axis=(0, -1, 0)),
    _Row("elbow",      "forearm",   (0.5, 0, 0), limits=_FREE, axis=(0, -1, 0)),
    _Row("tool_mount", "tool",      (0.5, 0, 0)),
)
# fmt: on

_ARMS: dict[str, tuple[str, Sequence[_Row], _Masses, ShapeTable]] = {
    "ur5e": ("base_link", _UR5E, _UR5E_MASSES, UR5E_SHAPES),
    "panda": ("panda_link0", _PANDA, _PANDA_MASSES, PANDA_SHAPES),
    "jack": ("base_link", _JACK, {}, {}),
}
BUILTIN_NAMES = tuple(_ARMS)


def builtin_mechanism(name: str) -> Mechanism:
    """The arm of one of `BUILTIN_NAMES`."""
    root, rows, masses, table = _ARMS[name]
    names = [root, *(row.link for row in rows)]
    shapes = {link: tuple(row.shape() for row in table.get(link, ())) for link in names}
    inertias = {link: _inertia(*values) for link, values in masses.items()}
    links = [Link(link, inertias.get(link)) for link in names]
    joints = [_joint(row, before) for row, before in zip(rows, names, strict=False)]
    mechanism = parse_urdf(urdf_text(name, links, joints, shapes), name)
    shaped = {link: replace(mechanism.links[link], shapes=shapes[link]) for link in names}
    return replace(mechanism, links=shaped)


def _inertia(mass: float, centre: _Vector, moments: _Vector, products: _Vector) -> Inertia:
    (xx, yy, zz), (xy, xz, yz) = moments, products
    return Inertia(mass, np.array(centre), np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]))


def _joint(row: _Row, link_before: str) -> Joint:
    kind: JointKind = "fixed"
    if row.limits:
        kind = "continuous" if row.limits == _FREE else "revolute"
    origin = pose_from_xyz_rpy(row.xyz, np.multiply(row.quarters, pi / 2))
    parent, limits = row.parent or link_before, row.limits or _FREE
    joint = Joint(row.joint, kind, parent, row.link, origin, np.array(row.axis), *limits)
    acceleration, jerk = _PANDA_RATES.get(row.joint, (inf, inf))
    return replace(joint, acceleration_limit=acceleration, jerk_limit=jerk)
