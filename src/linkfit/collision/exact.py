"""Distances between true geometries, and whether a solid holds a point. One posture at a time."""

import numpy as np

from linkfit.collision.geometry import (
    Point,
    Pose,
    cross,
    dot,
    inverse,
    minus,
    nearest_on_triangle,
    placed,
    plus,
    point,
    rotation,
    times,
    transposed,
    turned,
    wide,
)
from linkfit.collision.solids import BOX, BRANCH, CYLINDER, Solids
from linkfit.network.backends.simd.loops import helper, inlined

_PRECISION = 2e-5  # Metres. A distance is at most this far below the truth.
_MOST_STEPS = 40  # Polyhedra need under ten. Stopping early only lowers the bound.
#: Near the six axes, but not along them, since a mesh's edges often are.
_RAYS = np.array([[1, 0.0137, 0.0071], [0.0113, 1, 0.0053], [0.0097, 0.0173, 1]])


@inlined
def _support(node: np.void, corners: np.ndarray, element: int, along: Point) -> Point:
    """The point of a primitive, or of one triangle of a leaf, farthest along a direction."""
    if node["kind"] < BOX:
        best = wide(point(corners[element, 0]))
        for k in range(1, 3):
            corner = wide(point(corners[element, k]))
            if dot(corner, along) > dot(best, along):
                best = corner
        return best
    axes, half = rotation(node["axes"]), wide(point(node["half"]))
    x, y, z = turned(axes, along)
    if node["kind"] == CYLINDER:
        scale = half[0] / max(np.sqrt(x * x + y * y), 1e-300)
        x, y = x * scale, y * scale
    else:
        x, y = np.copysign(half[0], x), np.copysign(half[1], y)
    local = x, y, np.copysign(half[2], z)
    return plus(turned(transposed(axes), local), point(node["centre"]))


@helper
def _convex_distance(
    a: np.void,
    corners_a: np.ndarray,
    element_a: int,
    b: np.void,
    corners_b: np.ndarray,
    element_b: int,
    T_a_b: Pose,
    limit: float,
) -> float:
    """Gilbert, Johnson and Keerthi's distance. It stops on reaching `limit`.

    The result is the width of a slab between the two, so rounding cannot carry it past the truth.
    """
    R_b_a = transposed(T_a_b[0])
    nearest = minus(point(a["centre"]), placed(T_a_b, point(b["centre"])))
    p = q = r = nearest
    lower, upper = 0.0, np.inf
    for step in range(_MOST_STEPS):
        on_a = _support(a, corners_a, element_a, times(nearest, -1.0))
        on_b = placed(T_a_b, _support(b, corners_b, element_b, turned(R_b_a, nearest)))
        new = minus(on_a, on_b)
        lower = max(lower, dot(new, nearest) / (np.sqrt(dot(nearest, nearest)) + 1e-300))
        if lower >= limit or lower >= upper - _PRECISION:
            break
        if step == 0:
            p = q = r = nearest = new
        else:
            # Of the triangles that the new point makes with the last one's edges, keep the nearest.
            kept, before = (p, q), dot(nearest, nearest)
            for _ in range(1 if step < 3 else 3):
                found = nearest_on_triangle(new, minus(p, new), minus(q, new))
                if dot(found, found) < dot(nearest, nearest):
                    nearest, kept = found, (p, q)
                p, q, r = q, r, p
            if dot(nearest, nearest) >= before:
                break
            p, q, r = new, kept[0], kept[1]
        upper = np.sqrt(dot(nearest, nearest))
    return lower


@inlined
def _box_gap(a: np.void, b: np.void, T_a_b: Pose) -> float:
    """The square of a lower bound on two boxes' distance: along the axes of either."""
    axes_a, axes_b = rotation(a["axes"]), rotation(b["axes"])
    half_a, half_b = point(a["half"]), point(b["half"])
    offset = turned(axes_a, minus(placed(T_a_b, point(b["centre"])), point(a["centre"])))
    spans, by_b = (0.0, 0.0, 0.0), 0.0
    for k in range(3):
        axis = turned(axes_a, turned(T_a_b[0], axes_b[k]))
        sizes = abs(axis[0]), abs(axis[1]), abs(axis[2])
        spans = plus(spans, times(sizes, half_b[k]))
        by_b += max(abs(dot(axis, offset)) - half_b[k] - dot(sizes, half_a), 0.0) ** 2
    by_a = 0.0
    for k in range(3):
        by_a += max(abs(offset[k]) - half_a[k] - spans[k], 0.0) ** 2
    return max(by_a, by_b)


@helper
def distance(
    first: Solids,
    solid_a: int,
    second: Solids,
    solid_b: int,
    T_a_b: Pose,
    limit: float,
    enough: float,
    stack: np.ndarray,
) -> float:
    """The distance of two solids' surfaces, or `limit` if that is less.

    It returns at the first distance that it finds below `enough`. `stack` is (depth, 3).
    """
    padding = first.each[solid_a]["padding"] + second.each[solid_b]["padding"]
    best = limit + padding
    stack[0, 0], stack[0, 1] = first.each[solid_a]["root"], second.each[solid_b]["root"]
    top = 1
    while top:
        top -= 1
        i, j = stack[top, 0], stack[top, 1]
        a, b = first.nodes[i], second.nodes[j]
        if _box_gap(a, b, T_a_b) >= best * best:
            continue
        if a["kind"] != BRANCH and b["kind"] != BRANCH:
            for m in range(a["first"], a["first"] + max(a["count"], 1)):
                for n in range(b["first"], b["first"] + max(b["count"], 1)):
                    found = _convex_distance(a, first.corners, m, b, second.corners, n, T_a_b, best)
                    best = min(best, found)
            if best < enough + padding:
                break
            continue
        # The child that is nearer to the other box goes on top.
        if b["kind"] != BRANCH or (a["kind"] == BRANCH and a["size"] > b["size"]):
            far = _farther_child(first.nodes, a["first"], placed(T_a_b, point(b["centre"])))
            stack[top, 0], stack[top, 1] = a["first"] + far, j
            stack[top + 1, 0], stack[top + 1, 1] = a["first"] + 1 - far, j
        else:
            other = placed(inverse(T_a_b), point(a["centre"]))
            far = _farther_child(second.nodes, b["first"], other)
            stack[top, 0], stack[top, 1] = i, b["first"] + far
            stack[top + 1, 0], stack[top + 1, 1] = i, b["first"] + 1 - far
        top += 2
    return limit if best == limit + padding else best - padding


@inlined
def _farther_child(nodes: np.ndarray, first: int, other: Point) -> int:
    one = minus(point(nodes[first]["centre"]), other)
    two = minus(point(nodes[first + 1]["centre"]), other)
    return 1 if dot(two, two) > dot(one, one) else 0


@inlined
def _ray_meets_box(node: np.void, start: Point, along: Point) -> bool:
    axes = rotation(node["axes"])
    offset, slope = turned(axes, minus(start, point(node["centre"]))), turned(axes, along)
    enters, leaves = 0.0, np.inf
    for k in range(3):
        half = np.copysign(node["half"][k] + _PRECISION, slope[k])
        enters = max(enters, (-half - offset[k]) / slope[k])
        leaves = min(leaves, (half - offset[k]) / slope[k])
    return enters <= leaves


@inlined
def _crossing(corners: np.ndarray, start: Point, along: Point) -> int:
    """1 or -1 if a ray passes through a triangle (3, 3), by the side that it meets; or else 0."""
    a, b = minus(point(corners[0]), start), minus(point(corners[1]), start)
    c = minus(point(corners[2]), start)
    side = np.sign(dot(a, cross(b, c)))
    if side * dot(along, cross(a, b)) <= 0 or side * dot(along, cross(b, c)) <= 0:
        return 0
    return int(side) if side * dot(along, cross(c, a)) > 0 else 0


@helper
def encloses(solids: Solids, solid: int, place: Point, stack: np.ndarray) -> bool:
    """Whether a point is inside a mesh, as seen along each of six rays.

    The signed crossings from inside never cancel, whether shells overlap or faces are reversed.
    """
    for ray in range(6):
        along = times(point(_RAYS[ray // 2]), 1.0 if ray % 2 else -1.0)
        stack[0, 0], top, total = solids.each[solid]["root"], 1, 0
        while top:
            top -= 1
            node = solids.nodes[stack[top, 0]]
            if not _ray_meets_box(node, place, along):
                continue
            for k in range(node["first"], node["first"] + node["count"]):
                if node["kind"] == BRANCH:
                    stack[top, 0] = k
                    top += 1
                else:
                    total += _crossing(solids.corners[k], place, along)
        if total == 0:
            return False
    return True
