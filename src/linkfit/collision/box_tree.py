"""Building a tree of oriented boxes around triangles or points."""

import numpy as np

from linkfit.collision.geometry import (
    Point,
    Rotation,
    cross,
    dot,
    minus,
    point,
    times,
    turned,
    wide,
)
from linkfit.network.backends.simd.loops import helper, inner

#: The most in a leaf, by the number of corners. A triangle costs far more to test than a point.
_LEAF = {3: 2, 1: 12}
#: Deeper than this, a box's elements are just halved. That bounds the depth, and so the stacks.
_DEEPEST_SPLIT = 40
_SAMPLES = 64  # Elements that choose a box's axes. All of them set its size.
_POWER_STEPS = 8


def box_tree(
    corners: np.ndarray, seeds: np.ndarray, node: np.dtype, kinds: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes, root first; and `corners` (count, 1 or 3, 3) and `seeds` in the leaves' order.

    `kinds` are those of a branch and of a leaf.
    """
    corners, seeds = np.array(corners, np.float32, order="C"), seeds.copy()
    nodes = np.empty(2 * len(corners), node)
    ranges = np.empty((len(nodes), 3), np.int32)  # Each node's start, stop and depth.
    count = _build(corners, seeds, nodes, ranges, _LEAF[corners.shape[1]], *kinds)
    return nodes[:count].copy(), corners, seeds


@helper
def _unit(vector: Point, otherwise: Point) -> Point:
    length = np.sqrt(dot(vector, vector))
    return times(vector, 1 / length) if length > 1e-30 else otherwise


@helper
def _across(axis: Point) -> Point:
    other = (1.0, 0.0, 0.0) if abs(axis[0]) < 0.6 else (0.0, 1.0, 0.0)
    return _unit(cross(axis, other), other)


@helper
def _axes(corners: np.ndarray, start: int, stop: int) -> Rotation:
    """The principal axes, longest first. Any would do, but these give a tight box."""
    origin = wide(point(corners[start, 0]))
    x = y = z = xx = xy = xz = yy = yz = zz = count = 0.0
    for k in range(start, stop, 1 + (stop - start) // _SAMPLES):
        for corner in range(corners.shape[1]):
            a, b, c = minus(point(corners[k, corner]), origin)
            x, y, z, count = x + a, y + b, z + c, count + 1
            xx, xy, xz = xx + a * a, xy + a * b, xz + a * c
            yy, yz, zz = yy + b * b, yz + b * c, zz + c * c
    xx, xy, xz = xx - x * x / count, xy - x * y / count, xz - x * z / count
    yy, yz, zz = yy - y * y / count, yz - y * z / count, zz - z * z / count
    spread = (xx, xy, xz), (xy, yy, yz), (xz, yz, zz)
    longest = (0.8, 0.48, 0.36)
    for _ in range(_POWER_STEPS):
        longest = _unit(turned(spread, longest), longest)
    # In the plane across that one, the other two have a closed form.
    u = _across(longest)
    v = cross(longest, u)
    of_u, of_v = turned(spread, u), turned(spread, v)
    angle = np.arctan2(2 * dot(u, of_v), dot(u, of_u) - dot(v, of_v)) / 2
    second = minus(times(u, np.cos(angle)), times(v, -np.sin(angle)))
    return longest, second, cross(longest, second)


@helper
def _enclose(node: np.void, axes: Rotation, corners: np.ndarray, start: int, stop: int) -> None:
    low_x = low_y = low_z = np.inf
    high_x = high_y = high_z = -np.inf
    for k in range(start, stop):
        for corner in range(corners.shape[1]):
            x, y, z = turned(axes, point(corners[k, corner]))
            low_x, low_y, low_z = min(low_x, x), min(low_y, y), min(low_z, z)
            high_x, high_y, high_z = max(high_x, x), max(high_y, y), max(high_z, z)
    middle = (high_x + low_x) / 2, (high_y + low_y) / 2, (high_z + low_z) / 2
    half = (high_x - low_x) / 2, (high_y - low_y) / 2, (high_z - low_z) / 2
    for i in range(3):
        node["centre"][i] = dot(middle, (axes[0][i], axes[1][i], axes[2][i]))
        node["half"][i] = half[i]
        for j in range(3):
            node["axes"][i, j] = axes[i][j]
    node["size"] = np.sqrt(dot(half, half))


@helper
def _split(node: np.void, corners: np.ndarray, seeds: np.ndarray, start: int, stop: int) -> int:
    """Put first the elements on one side of the box's middle, and return where the others start."""
    half, longest = node["half"], 0
    for axis in (1, 2):
        if half[axis] > half[longest]:
            longest = axis
    along = point(node["axes"][longest])
    middle, cut = corners.shape[1] * dot(along, point(node["centre"])), start
    for k in range(start, stop):
        place = np.float32(0)
        for corner in range(corners.shape[1]):
            place += dot(along, point(corners[k, corner]))
        # Swapping every time, and moving on only sometimes, needs no branch.
        for corner in range(corners.shape[1]):
            for i in range(3):
                kept = corners[k, corner, i]
                corners[k, corner, i] = corners[cut, corner, i]
                corners[cut, corner, i] = kept
        seeds[k], seeds[cut] = seeds[cut], seeds[k]
        cut += place < middle
    return cut


@inner
def _build(
    corners: np.ndarray,
    seeds: np.ndarray,
    nodes: np.ndarray,
    ranges: np.ndarray,
    most: int,
    branch: int,
    leaf: int,
) -> int:
    ranges[0, 0], ranges[0, 1], ranges[0, 2] = 0, len(corners), 0
    count, index = 1, 0
    while index < count:
        node, start, stop = nodes[index], ranges[index, 0], ranges[index, 1]
        _enclose(node, _axes(corners, start, stop), corners, start, stop)
        if stop - start <= most:
            node["kind"], node["first"], node["count"] = leaf, start, stop - start
        else:
            cut = _split(node, corners, seeds, start, stop)
            if not start < cut < stop or ranges[index, 2] > _DEEPEST_SPLIT:
                cut = (start + stop) // 2
            node["kind"], node["first"], node["count"] = branch, count, 2
            ranges[count, 0], ranges[count, 1] = start, cut
            ranges[count + 1, 0], ranges[count + 1, 1] = cut, stop
            ranges[count, 2] = ranges[count + 1, 2] = ranges[index, 2] + 1
            count += 2
        index += 1
    for index in range(count - 1, -1, -1):
        node, seeded = nodes[index], False
        for k in range(node["first"], node["first"] + node["count"]):
            seeded |= nodes[k]["seeded"] if node["kind"] == branch else seeds[k]
        node["seeded"] = seeded
    return count
