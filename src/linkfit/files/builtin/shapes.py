"""The built-in arms' shapes, in their links' frames. The tables are in millimetres and degrees.

Each link's shapes together hold the collision mesh of its ROS description. They lean and overlap
because they were fitted to stand as little as possible off it.
"""

from math import dist
from typing import NamedTuple

import numpy as np

from linkfit.collision import shapes
from linkfit.robot.frames import pose_along, pose_from_xyz_rpy

_Vector = tuple[float, float, float]
_PER_METRE = 1000


class _Box(NamedTuple):
    size: _Vector
    centre: _Vector
    rpy: _Vector

    def shape(self) -> shapes.Shape:
        size, centre = np.divide([self.size, self.centre], _PER_METRE)
        return shapes.box(size).moved(pose_from_xyz_rpy(centre, np.radians(self.rpy)))


class _Cylinder(NamedTuple):
    radius: float
    start: _Vector
    end: _Vector

    def shape(self) -> shapes.Shape:
        start, end = np.divide([self.start, self.end], _PER_METRE)
        return self.solid(self.radius / _PER_METRE, dist(start, end)).moved(pose_along(start, end))

    def solid(self, radius: float, length: float) -> shapes.Shape:
        return shapes.cylinder(radius, length)


class _Capsule(_Cylinder):
    def solid(self, radius: float, length: float) -> shapes.Shape:
        return shapes.capsule(radius, length)


ShapeTable = dict[str, tuple[_Box | _Cylinder, ...]]

UR5E_SHAPES: ShapeTable = {
    "base_link_inertia": (
        _Cylinder(62, (2, 1, 101), (1, 2, 6)),
        _Cylinder(76, (0, 0, -1), (0, 0, 37)),
        _Cylinder(72, (2, 5, 15), (-2, -5, 55)),
        _Cylinder(68, (-6, -8, 9), (3, 1, 83)),
    ),
    "shoulder_link": (
        _Capsule(38.5, (19, -23, -25), (23, -38, -29)),
        _Cylinder(62, (-1, -2, -65), (0, -1, 48)),
        _Cylinder(62, (1, -5, 60), (-3, -20, -56)),
        _Cylinder(62, (0, -19, 24), (-1, -48, 5)),
        _Cylinder(64.5, (-2, 13, -3), (-2, -75, -3)),
        _Cylinder(58, (-2, -20, -66), (0, -3, 66)),
    ),
    "upper_arm_link": (
        _Box((407, 122, 147), (-221, 0, 136), (-0.5, -1, 0)),
        _Box((223, 84, 101), (-290, 0, 160), (0, 0, -0.5)),
        _Box((41, 109, 50), (-3, 0, 179), (0, 7.5, -0.5)),
        _Box((69, 94, 71), (-400, 1, 171), (0, -4.5, -1)),
        _Capsule(62, (2, 1, 146), (-169, 1, 153)),
        _Cylinder(63, (-1, 1, 72), (-5, -1, 201)),
        _Cylinder(60.5, (-424, 0, 203), (-425, 0, 59)),
    ),
    "forearm_link": (
        _Box((374, 85, 47), (-198, 7, 38), (-1, 0, 2.5)),
        _Box((300, 91, 58), (-183, 4, 32), (0, 0, 1.5)),
        _Box((276, 88, 51), (-148, -8, 36), (1, 0, -2.5)),
        _Capsule(53, (-7, 0, 19), (-90, -1, 5)),
        _Capsule(50, (-387, 0, -11), (-94, -1, 5)),
        _Cylinder(40, (-393, 0, 62), (-389, 0, -48)),
        _Cylinder(59, (-2, 0, 16), (1, 0, 64)),
    ),
    "wrist_1_link": (
        _Capsule(41.5, (1, 14, -38), (0, 20, -18)),
        _Capsule(39.5, (0, -14, 1), (0, 11, -18)),
        _Capsule(44, (1, -16, -34), (0, 10, -3)),
        _Cylinder(42, (-1, 0, -74), (-1, 0, -1)),
        _Cylinder(40, (0, 46, -7), (-1, -53, -16)),
        _Cylinder(40, (1, 57, -2), (-1, -55, -2)),
    ),
    "wrist_2_link": (
        _Capsule(29.5, (-12, -21, -22), (-8, -25, -17)),
        _Capsule(26.5, (1, -33, -21), (15, -21, -23)),
        _Capsule(43, (0, 19, -14), (0, -1, -1)),
        _Cylinder(41, (0, 54, -2), (0, -51, -1)),
        _Cylinder(41, (0, 1, -47), (0, 2, 3)),
        _Cylinder(36, (0, 53, -2), (0, -57, -2)),
    ),
    "wrist_3_link": (
        _Capsule(20, (-1, -26, -29), (0, -20, -19)),
        _Cylinder(39, (0, 0, -46), (0, 0, 1)),
    ),
}

PANDA_SHAPES: ShapeTable = {
    "panda_link0": (
        _Box((75, 27, 123), (-10, 66, 55), (16, -4, 4)),
        _Capsule(72.5, (-51, 1, 61), (-16, -20, 63)),
        _Cylinder(94, (-50, -3, -5), (-47, -2, 67)),
        _Cylinder(68.5, (9, 7, -4), (-3, 4, 145)),
        _Cylinder(67, (-93, 16, -6), (-91, 14, 33)),
        _Cylinder(57.5, (-98, -24, -5), (-96, -22, 28)),
        _Cylinder(26.5, (-18, -91, 18), (50, -22, 17)),
    ),
    "panda_link1": (
        _Capsule(56, (0, -21, -139), (0, -73, -9)),
        _Capsule(56, (1, -36, 3), (0, -77, 0)),
        _Capsule(63, (0, -24, -33), (0, -8, -133)),
        _Cylinder(56.5, (0, -56, -31), (0, -5, -172)),
        _Cylinder(57.5, (0, 12, 2), (0, -60, -9)),
        _Cylinder(57.5, (0, -2, -122), (0, -1, -193)),
        _Cylinder(50, (-45, -35, -67), (36, -31, -56)),
    ),
    "panda_link2": (
        _Capsule(57, (0, -11, 71), (-1, -143, 21)),
        _Capsule(62.5, (1, -132, 2), (0, -3, 32)),
        _Capsule(52, (-1, -130, 23), (-2, -136, 10)),
        _Capsule(56, (0, -1, 41), (0, 0, 77)),
        _Cylinder(59.5, (0, -131, 3), (1, -195, 3)),
        _Cylinder(56.5, (0, 1, -7), (0, -4, 49)),
        _Cylinder(58, (-1, -30, -10), (-1, -41, 47)),
    ),
    "panda_link3": (
        _Capsule(57.5, (5, 0, -56), (83, 59, 0)),
        _Capsule(66, (68, 39, -16), (24, 13, -67)),
        _Cylinder(58.5, (2, 1, -123), (3, 2, -68)),
        _Cylinder(33, (-21, 32, -83), (-7, 21, -82)),
        _Cylinder(60.5, (77, 42, -3), (79, -12, -2)),
        _Cylinder(59.5, (11, 5, -117), (9, 4, -81)),
        _Cylinder(61.5, (40, 46, -35), (58, -26, -28)),
    ),
    "panda_link4": (
        _Capsule(57.5, (-80, 65, 1), (0, 2, 62)),
        _Capsule(38, (-69, 29, -3), (-5, -20, 23)),
        _Capsule(48.5, (-20, 52, 14), (-28, 42, 50)),
        _Capsule(50.5, (8, -3, 31), (1, -6, 62)),
        _Cylinder(63.5, (-8, 13, 40), (-74, 92, 4)),
        _Cylinder(60.5, (1, 1, -13), (-6, 9, 43)),
        _Cylinder(61, (-79, 125, 1), (-79, 80, 1)),
    ),
    "panda_link5": (
        _Capsule(55.5, (0, 40, -174), (0, 81, 0)),
        _Capsule(57, (0, 46, 1), (0, 8, -208)),
        _Capsule(55, (-1, 2, -210), (0, 28, -199)),
        _Cylinder(56.5, (1, 1, -265), (-2, 1, -212)),
        _Cylinder(55, (0, 7, -240), (0, 20, -210)),
        _Cylinder(49.5, (3, 6, -250), (4, 5, -215)),
        _Cylinder(49.5, (4, 5, -214), (3, 5, -249)),
    ),
    "panda_link6": (
        _Capsule(38.5, (33, -7, 23), (-10, -9, 20)),
        _Capsule(37.5, (36, 9, 21), (-5, 11, 21)),
        _Cylinder(39.5, (88, 79, 0), (69, -47, 1)),
        _Cylinder(29.5, (-37, 0, 12), (73, 62, 5)),
        _Cylinder(46.5, (86, 68, 2), (88, -56, 1)),
        _Cylinder(51.5, (2, 0, -20), (4, 1, 35)),
        _Cylinder(44, (68, 42, -21), (89, 38, 25)),
    ),
    "panda_link7": (
        _Box((61, 69, 22), (43, 43, 75), (0, -29.5, 44.5)),
        _Capsule(29.5, (28, 29, 75), (-19, -20, 79)),
        _Cylinder(48, (0, 1, 106), (2, 2, 50)),
        _Cylinder(42, (28, 27, 56), (20, 21, 101)),
        _Cylinder(38.5, (34, 34, 71), (38, 38, 102)),
        _Cylinder(36.5, (1, 2, 53), (1, 2, 107)),
    ),
    "panda_hand": (
        _Capsule(29, (-6, 66, 12), (-1, -61, 1)),
        _Capsule(22.5, (0, -82, -6), (0, -85, 50)),
        _Capsule(24.5, (8, 55, 6), (9, -21, 7)),
        _Cylinder(25, (0, 101, 46), (0, -94, 46)),
        _Cylinder(29, (0, -76, 22), (-1, 63, 24)),
        _Cylinder(29, (-26, 71, 20), (27, 71, 20)),
    ),
    # Both fingers, anywhere from closed to 130 mm apart, as far as some descriptions open them.
    "panda_closed_fingers": (
        _Box((21, 176, 40), (0, 0, 25), (2, 0.5, 0)),
        _Box((22, 184, 29), (0, 0, 13), (-0.5, 0, 0)),
        _Box((19, 166, 52), (0, -1, 28), (0, 0, 0)),
    ),
}
