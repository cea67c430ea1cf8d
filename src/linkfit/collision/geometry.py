"""Points as tuples of three, for compiled loops. Each formula serves plain numbers and lanes.

A rotation is a tuple of its rows, and a pose is a rotation and a position.
"""

from typing import Any

import numpy as np

from linkfit.network.backends.simd.lanes import Lanes, maximum, minimum, where
from linkfit.network.backends.simd.loops import inlined

Point = tuple[Lanes, Lanes, Lanes]
Rotation = tuple[Point, Point, Point]
Pose = tuple[Rotation, Point]

_TINY = np.float32(1e-30)  # Keeps an edge of no length from dividing zero by zero.
#: The squared sine of an angle below which a triangle has no plane that rounding leaves intact.
#: Its edges then stand in for it, and lie within a hundred-thousandth of its length.
_SLIVER = np.float32(1e-10)


@inlined
def point(values: np.ndarray) -> Point:
    return values[0], values[1], values[2]


@inlined
def wide(a: Point) -> Point:
    """In double precision."""
    return np.float64(a[0]), np.float64(a[1]), np.float64(a[2])


@inlined
def rotation(rows: np.ndarray) -> Rotation:
    return point(rows[0]), point(rows[1]), point(rows[2])


@inlined
def plus(a: Point, b: Point) -> Point:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def times(a: Point, factor: Lanes) -> Point:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def dot(a: Point, b: Point) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def turned(R: Rotation, a: Point) -> Point:
    return dot(R[0], a), dot(R[1], a), dot(R[2], a)


@inlined
def transposed(R: Rotation) -> Rotation:
    x, y, z = R
    return (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2])


@inlined
def placed(T_a_b: Pose, a: Point) -> Point:
    return plus(turned(T_a_b[0], a), T_a_b[1])


@inlined
def inverse(T_a_b: Pose) -> Pose:
    R_b_a = transposed(T_a_b[0])
    return R_b_a, times(turned(R_b_a, T_a_b[1]), -1.0)


@inlined
def relative(T_c_a: Pose, T_c_b: Pose) -> Pose:
    """`T_a_b`."""
    R_a_c, R_b_c = transposed(T_c_a[0]), transposed(T_c_b[0])
    R_a_b = turned(R_b_c, R_a_c[0]), turned(R_b_c, R_a_c[1]), turned(R_b_c, R_a_c[2])
    return R_a_b, turned(R_a_c, minus(T_c_b[1], T_c_a[1]))


@inlined
def _chosen(mask: Any, a: Point, b: Point) -> Point:
    return where(mask, a[0], b[0]), where(mask, a[1], b[1]), where(mask, a[2], b[2])


@inlined
def _nearer(a: Point, b: Point) -> Point:
    return _chosen(dot(a, a) < dot(b, b), a, b)


@inlined
def _nearest_on_edge(start: Point, edge: Point) -> Point:
    share = minimum(maximum(dot(start, edge) / (dot(edge, edge) + _TINY), -1.0), 0.0)
    return minus(start, times(edge, share))


@inlined
def nearest_on_triangle(a: Point, ab: Point, ac: Point) -> Point:
    """The point nearest to the origin of the triangle with the corner `a` and these two edges."""
    bc = minus(ac, ab)
    on_edges = _nearer(_nearest_on_edge(a, ab), _nearest_on_edge(a, ac))
    on_edges = _nearer(on_edges, _nearest_on_edge(plus(a, ab), bc))
    normal = cross(ab, ac)
    area = dot(normal, normal)
    if area <= _SLIVER * dot(ab, ab) * dot(ac, ac) + _TINY:
        return on_edges
    # The weights of b and c in the origin's foot on the plane, times `area`.
    of_b, of_c = dot(a, cross(normal, ac)), dot(a, cross(ab, normal))
    inside = (of_b >= 0.0) & (of_c >= 0.0) & (of_b + of_c <= area)
    return _chosen(inside, times(normal, dot(a, normal) / area), on_edges)
