"""Sixteen points against one node of a tree of boxes."""

import numpy as np

from linkfit.collision.geometry import (
    Point,
    minus,
    nearest_on_triangle,
    point,
    rotation,
    transposed,
    turned,
    wide,
)
from linkfit.collision.solids import BOX, CYLINDER, POINTS
from linkfit.network.backends.simd.lanes import (
    Lanes,
    absolute,
    maximum,
    minimum,
    sqrt,
)
from linkfit.network.backends.simd.loops import inlined


@inlined
def _in_axes(node: np.void, place: Point) -> Point:
    return turned(rotation(node["axes"]), minus(place, point(node["centre"])))


@inlined
def _beyond(node: np.void, local: Point) -> Point:
    """In a box's own axes, the way to a point from the nearest one of that box, or cylinder."""
    (x, y, z), half = local, node["half"]
    z = z - minimum(maximum(z, -half[2]), half[2])
    if node["kind"] == CYLINDER:
        outside = maximum(1.0 - half[0] / sqrt(x * x + y * y), 0.0)
        return x * outside, y * outside, z
    x = x - minimum(maximum(x, -half[0]), half[0])
    return x, y - minimum(maximum(y, -half[1]), half[1]), z


@inlined
def squared_distance(node: np.void, local: Point) -> Lanes:
    """The square of `_beyond`, in fewer steps."""
    (x, y, z), half = local, node["half"]
    z = maximum(absolute(z) - half[2], 0.0)
    if node["kind"] == CYLINDER:
        across = maximum(sqrt(x * x + y * y) - half[0], 0.0)
        return across * across + z * z
    x, y = maximum(absolute(x) - half[0], 0.0), maximum(absolute(y) - half[1], 0.0)
    return x * x + y * y + z * z


@inlined
def within(node: np.void, place: Point, reach: Lanes) -> int:
    """The lanes in which a point is within `reach` of a box or a cylinder."""
    positive = maximum(reach, 0.0)
    return squared_distance(node, _in_axes(node, place)) <= positive * positive


@inlined
def depth(node: np.void, place: Point) -> Lanes:
    """How far a point is inside a primitive."""
    (x, y, z), half = _in_axes(node, place), node["half"]
    across = minimum(half[0] - absolute(x), half[1] - absolute(y))
    if node["kind"] == CYLINDER:
        across = half[0] - sqrt(x * x + y * y)
    return maximum(minimum(across, half[2] - absolute(z)), 0.0)


@inlined
def to_element(node: np.void, corners: np.ndarray, element: int, place: Point) -> Point:
    """From a point to the nearest one of a primitive, or of one triangle or point of a leaf."""
    if node["kind"] >= BOX:
        x, y, z = _beyond(node, _in_axes(node, place))
        return turned(transposed(rotation(node["axes"])), (0.0 - x, 0.0 - y, 0.0 - z))
    first = point(corners[element, 0])
    if node["kind"] == POINTS:
        return minus(first, place)
    ab, ac = wide(point(corners[element, 1])), wide(point(corners[element, 2]))
    return nearest_on_triangle(minus(first, place), minus(ab, first), minus(ac, first))
