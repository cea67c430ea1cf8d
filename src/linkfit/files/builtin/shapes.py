"""The built-in arms' shapes, in their links' frames. The tables are in millimetres and degrees.

Each link's shapes together hold the collision mesh of its ROS description. They lean and overlap
so as to stand little off it, and least where two links pass close by each other.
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
        _Cylinder(75.7, (0, 0, -0.2), (0, 0, 24.2)),
        _Cylinder(74.6, (0, 0, 23.8), (0, 0, 28.2)),
        _Cylinder(73.7, (0, 0, 27.8), (0, 0, 32.2)),
        _Cylinder(72.8, (0, 0, 31.8), (0, 0, 37.2)),
        _Cylinder(71.7, (0, 0, 36.8), (0, 0, 43.2)),
        _Cylinder(70.4, (0, 0, 42.8), (0, 0, 56.2)),
        _Cylinder(67.6, (0, 0, 55.8), (0, 0, 77.2)),
        _Cylinder(63, (0, 0, 76.8), (0, 0, 99.3)),
    ),
    "shoulder_link": (
        _Capsule(39, (20, -20, -25), (24, -33, -30)),
        _Cylinder(63, (1, -2, -65), (0, -3, 60)),
        _Cylinder(60, (2, -4, 61), (-4, -20, -55)),
        _Cylinder(62.5, (1, -16, 26), (-1, -45, 6)),
        _Cylinder(65.5, (-1, 11, -4), (-2, -76, -5)),
        _Cylinder(58.5, (-1, -20, -64), (-2, -2, 66)),
    ),
    "upper_arm_link": (
        _Box((426, 116.8, 12.6), (-212.7, 0, 73), (0, -1.91, 0)),
        _Box((426, 113, 11.2), (-212.6, 0, 71.7), (0, -1.91, 0)),
        _Box((426, 96, 12.1), (-212.6, 0, 71.2), (0, -1.91, 0)),
        _Box((426, 120.5, 105.1), (-214.6, 0, 129.5), (0, -1.91, 0)),
        _Box((416, 120.4, 38.2), (-212.5, 0, 191), (0, 0, 0)),
        _Cylinder(60.8, (0, 0, 72.3), (0, 0, 194.3)),
        _Cylinder(60.4, (-424.5, 0.1, 60), (-424.5, 0, 194.6)),
        _Cylinder(56.9, (-2, 0, 185), (-2, 0, 207)),
        _Cylinder(56.9, (-423, 0, 185), (-423, 0, 207)),
    ),
    "forearm_link": (
        _Box((288.2, 90.3, 60.8), (-163.7, -5.1, 30.4), (0.05, -0.12, -2.7)),
        _Box((295.9, 85.3, 52.9), (-230.4, -1.9, 34.1), (-0.01, 0.03, -1.46)),
        _Capsule(17.5, (-23.2, 44.7, 47.6), (-257.6, 33, 47.3)),
        _Capsule(52.4, (-6.5, -0.1, 19.2), (-75.4, -3.1, 7.2)),
        _Capsule(47.1, (-361.5, -0.1, -12.3), (-43.6, -1.4, 2.6)),
        _Capsule(47.2, (-315, 0.9, 12.7), (-35.5, 13.2, 18)),
        _Cylinder(41.7, (-389.9, 0.2, 60.7), (-389.7, 0.3, -49.6)),
        _Cylinder(60.7, (-3, -0.5, 15.2), (-1.1, 0.1, 62.8)),
    ),
    "wrist_1_link": (
        _Capsule(41, (0, 17, -35), (2, 18, -20)),
        _Capsule(43, (2, -9, -32), (-1, 16, -2)),
        _Cylinder(40, (-2, 43, -22), (0, -52, -37)),
        _Cylinder(36.5, (0, -1, -68), (0, -2, -9)),
        _Cylinder(44.5, (0, -1, -74), (0, -1, -8)),
        _Cylinder(41.5, (-1, 57, -4), (-1, -55, -4)),
        _Cylinder(42, (0, -52, -5), (-1, 10, -3)),
    ),
    "wrist_2_link": (
        _Capsule(20.5, (-7, -25, -3), (-7, -26, -10)),
        _Capsule(28.5, (-14, 26, -21), (13, 26, -21)),
        _Capsule(31, (10, -32, -18), (13, -31, -1)),
        _Capsule(30.5, (-12, -31, -18), (-13, -32, 1)),
        _Cylinder(40.5, (0, 54, -2), (0, -28, -1)),
        _Cylinder(42.5, (0, -1, -48), (1, -2, 5)),
        _Cylinder(34.5, (0, -9, 10), (1, -55, 1)),
    ),
    "wrist_3_link": (
        _Capsule(19.7, (-0.8, -24.3, -30.8), (-0.4, -21.8, -20.9)),
        _Cylinder(38.8, (0.3, -0.2, -46.6), (0.7, 0.1, -7.6)),
        _Cylinder(37, (0.4, 0.8, -11.7), (0.4, 0.8, -4.2)),
        _Cylinder(34.5, (0.1, 0.5, -5.2), (0.1, 0.5, 0.2)),
        _Cylinder(11.9, (0, -28, -37.3), (0.9, -27.9, -22)),
    ),
}

PANDA_SHAPES: ShapeTable = {
    "panda_link0": (
        _Box((118, 41, 50), (-68, 58, 20), (10.1, -0.1, 11.5)),
        _Box((22, 85, 70), (-129, 28, 26), (-0.5, 30.2, -15.1)),
        _Box((71, 26, 125), (-11, 67, 56), (16, -4.6, 3.7)),
        _Box((105, 45, 52), (15, -53, 22), (-8.5, 0.3, 41.3)),
        _Capsule(45, (-98, -27, 37), (-37, -60, 29)),
        _Capsule(72, (-19, -17, 68), (-52, 8, 57)),
        _Cylinder(72.5, (-88, -13, -6), (-86, -14, 28)),
        _Cylinder(68, (10, 8, -5), (-3, 2, 146)),
    ),
    "panda_link1": (
        _Capsule(48, (8, 4, -121), (15, -23, -18)),
        _Capsule(58.5, (0, -73, 0), (1, -37, -3)),
        _Capsule(47, (-8, 11, -135), (-15, -22, -17)),
        _Capsule(39, (-15, -19, -28), (-9, 6, -123)),
        _Cylinder(55.5, (0, 9, 1), (0, -56, 0)),
        _Cylinder(57, (0, -1, -193), (0, -1, -117)),
        _Cylinder(58, (0, -72, -6), (0, -2, -172)),
    ),
    "panda_link2": (
        _Capsule(57, (1, 1, 74), (0, 0, 75)),
        _Capsule(62, (1, -123, 4), (0, -2, 35)),
        _Capsule(42.5, (0, -4, 44), (0, 0, 70)),
        _Cylinder(57, (0, -176, 3), (0, -5, 73)),
        _Cylinder(56.5, (0, -133, 1), (0, -195, 1)),
        _Cylinder(58, (1, -1, -7), (1, -4, 50)),
        _Cylinder(56.5, (-1, -29, -14), (-1, -42, 51)),
    ),
    "panda_link3": (
        _Capsule(57.5, (5, 0, -54), (83, 60, 0)),
        _Capsule(66.5, (67, 38, -16), (25, 13, -64)),
        _Cylinder(58, (2, 1, -123), (3, 1, -66)),
        _Cylinder(33, (-21, 32, -83), (-7, 21, -82)),
        _Cylinder(57, (82, 42, -1), (82, -9, -1)),
        _Cylinder(60, (12, 6, -118), (9, 5, -82)),
        _Cylinder(61.5, (48, 45, -28), (63, -23, -21)),
    ),
    "panda_link4": (
        _Capsule(58, (-80, 63, 0), (2, 0, 60)),
        _Capsule(49.5, (-58, 32, 6), (-6, -9, 27)),
        _Cylinder(43, (16, 10, 24), (-61, 97, -7)),
        _Cylinder(56, (1, -4, -12), (-1, 4, 47)),
        _Cylinder(61, (-79, 125, 2), (-79, 77, 2)),
        _Cylinder(56, (-70, 89, 11), (-9, 12, 52)),
        _Cylinder(47, (-64, 80, 17), (-12, 16, 52)),
    ),
    "panda_link5": (
        _Capsule(54.9, (0.1, -0.1, -211.5), (-3.8, 44.9, -16.4)),
        _Capsule(56.8, (-0.3, 23.9, -209.8), (0.4, 45.5, -109.1)),
        _Capsule(30.3, (19.6, 21.3, -22.6), (21.6, -0.2, -170.9)),
        _Capsule(47.5, (4.7, 51.9, -146.2), (5.3, 77.7, -33.8)),
        _Capsule(54.7, (-3.3, 48.8, -135.9), (0, 83.2, 0)),
        _Capsule(53.2, (0.3, 45.7, -170.6), (-2.2, 50.4, -29.9)),
        _Cylinder(58, (1.3, 2.4, -262.1), (-1.3, 2.9, -213.5)),
        _Cylinder(52.1, (2.5, 89.7, -1), (-1.3, 9.1, -1.6)),
    ),
    "panda_link6": (
        _Capsule(34, (36, -10, 28), (-8, -13, 22)),
        _Capsule(40, (36, 11, 19), (-9, 6, 21)),
        _Capsule(48, (82, 42, 0), (81, 41, 0)),
        _Cylinder(26.5, (90, 73, -4), (44, -44, 6)),
        _Cylinder(28.5, (-23, 12, 12), (73, 59, 5)),
        _Cylinder(45.5, (87, 42, 1), (88, -52, 0)),
        _Cylinder(51.5, (1, 1, -17), (3, 1, 33)),
    ),
    "panda_link7": (
        _Capsule(31.5, (25.9, 39.2, 80.8), (-16.8, -17.9, 78.5)),
        _Capsule(15.7, (36.8, 67.3, 86.4), (66.8, 35.8, 85.7)),
        _Capsule(6.8, (38.9, 54.2, 78.5), (55.6, 35.9, 82.5)),
        _Cylinder(44.5, (-0.8, -0.6, 51.8), (-0.8, -0.7, 106.3)),
        _Cylinder(15.9, (22.9, 71.8, 83.1), (51.4, 27.8, 85.9)),
        _Cylinder(41.8, (23, 20.7, 57.3), (21.6, 19.6, 101.1)),
        _Cylinder(43.2, (9.8, 9.3, 51.7), (9.5, 9.2, 107.2)),
        _Cylinder(24.2, (47, 28.3, 98.1), (51.3, 34.1, 65.9)),
    ),
    "panda_hand": (
        _Box((39.7, 196.7, 48.7), (0.2, -2.4, 41.8), (0.01, 0.77, -0.15)),
        _Box((9.1, 29.5, 29.5), (6.1, -70, 15.2), (0.35, 11.86, 1.2)),
        _Capsule(11.3, (-0.4, -23.6, -14.8), (-0.1, -83.7, -14.8)),
        _Capsule(9.8, (-1.5, -82.1, 38.5), (1.2, -82.4, 1.7)),
        _Capsule(19.3, (-0.7, -86.8, 45.4), (0.7, -85.2, -4.5)),
        _Capsule(33.5, (0.2, 50.1, 11.3), (-0.5, -55.8, 11)),
        _Cylinder(27.3, (-27.1, 70.9, 17.6), (27.1, 70.7, 17.6)),
        _Cylinder(25.7, (0, 100.9, 40.2), (-0.2, -82.4, 37.1)),
    ),
    # Both fingers, anywhere from closed to 130 mm apart, as far as some descriptions open them.
    "panda_closed_fingers": (
        _Box((21, 176, 39), (0, 0, 24), (2.1, 0.5, 0)),
        _Box((22, 184, 29), (0, 0, 13), (-0.3, 0.1, 0.1)),
        _Box((19, 166, 52), (0, -1, 29), (0, 0.2, 0.1)),
    ),
}
