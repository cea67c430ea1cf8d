"""Distances between true geometries, and whether a solid holds a point. One posture at a time."""

import numpy as np

from linkfit.collision.geometry import (
    Point,
    Pose,
    Rotation,
    cross,
    dot,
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
from linkfit.collision.solids import BOX, BRANCH, CYLINDER, TRIANGLES, Solids
from linkfit.collision.world import STACK
from linkfit.network.backends.simd.loops import helper, inlined, inner

_PRECISION = 2e-5  # Metres. A distance is at most this far below the truth.
_UNIT = 1e-9  # Metres, in which a gap waits on the stack of integers.
_MOST_STEPS = 40  # Polyhedra need under ten. Stopping early only lowers the bound.
_NO_PLANE = 1e-24  # A smaller squared volume may be rounding, from a triangle that has no area.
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
def _beyond_plane(a: Rotation, b: Rotation, limit: float) -> bool:
    """Whether a triangle `b` lies more than `limit` to one side of the plane of `a`."""
    normal = cross(minus(a[1], a[0]), minus(a[2], a[0]))
    heights = (
        dot(normal, minus(b[0], a[0])),
        dot(normal, minus(b[1], a[0])),
        dot(normal, minus(b[2], a[0])),
    )
    least = max(min(heights), -max(heights))
    return least > 0 and least * least > limit * limit * dot(normal, normal) + _NO_PLANE


@inlined
def _planes_part(corners_a: np.ndarray, corners_b: np.ndarray, T_a_b: Pose, limit: float) -> bool:
    """A cheap test that spares most pairs of triangles their distance."""
    a = wide(point(corners_a[0])), wide(point(corners_a[1])), wide(point(corners_a[2]))
    b = (
        placed(T_a_b, point(corners_b[0])),
        placed(T_a_b, point(corners_b[1])),
        placed(T_a_b, point(corners_b[2])),
    )
    return _beyond_plane(a, b, limit) or _beyond_plane(b, a, limit)


@inlined
def _box_gap(a: np.void, b: np.void, T_a_b: Pose, limit: float) -> float:
    """A lower bound on two boxes' distance, up to `limit`. It is negative if they overlap."""
    axes_a, axes_b = rotation(a["axes"]), rotation(b["axes"])
    half_a, half_b = wide(point(a["half"])), wide(point(b["half"]))
    offset = turned(axes_a, minus(placed(T_a_b, point(b["centre"])), point(a["centre"])))
    # The axes of b, in those of a.
    u = turned(axes_a, turned(T_a_b[0], axes_b[0]))
    v = turned(axes_a, turned(T_a_b[0], axes_b[1]))
    w = cross(u, v)
    sizes = _sizes(u), _sizes(v), _sizes(w)
    by_a = minus(minus(_sizes(offset), half_a), turned(transposed(sizes), half_b))
    by_b = minus(minus(_sizes(turned((u, v, w), offset)), half_b), turned(sizes, half_a))
    gap = max(max(by_a), max(by_b))
    if gap > 0:
        beyond_a = max(by_a[0], 0.0), max(by_a[1], 0.0), max(by_a[2], 0.0)
        beyond_b = max(by_b[0], 0.0), max(by_b[1], 0.0), max(by_b[2], 0.0)
        gap = np.sqrt(max(dot(beyond_a, beyond_a), dot(beyond_b, beyond_b)))
        if gap >= limit:
            return limit
    # Long, thin boxes are often parted only across both their longest edges.
    across = 0.0, -u[2], u[1]
    slab = abs(dot(across, offset)) - dot(_sizes(across), half_a)
    slab -= abs(dot(across, v)) * half_b[1] + abs(dot(across, w)) * half_b[2]
    return max(gap, (slab - _PRECISION / 10) / np.sqrt(dot(across, across) + 1e-12))


@inlined
def _sizes(a: Point) -> Point:
    return abs(a[0]), abs(a[1]), abs(a[2])


@helper
def distance(
    first: Solids,
    solid_a: int,
    node_a: int,
    second: Solids,
    solid_b: int,
    T_a_b: Pose,
    limit: float,
    enough: float,
    stack: np.ndarray,
) -> float:
    """The distance of two solids' surfaces, or `limit` if that is less.

    Of the first solid, only what is below `node_a` counts. It returns at the first distance
    that it finds below `enough`. `stack` is (depth, 3).
    """
    padding = first.each[solid_a]["padding"] + second.each[solid_b]["padding"]
    best = limit + padding
    i, j = node_a, np.int64(second.each[solid_b]["root"])
    if _box_gap(first.nodes[i], second.nodes[j], T_a_b, best) >= best:
        return limit
    stack[0, 0], stack[0, 1], stack[0, 2], top = i, j, 0, 1
    while top:
        top -= 1
        if stack[top, 2] * _UNIT >= best:
            continue
        i, j = stack[top, 0], stack[top, 1]
        a, b = first.nodes[i], second.nodes[j]
        if a["kind"] != BRANCH and b["kind"] != BRANCH:
            for m in range(a["first"], a["first"] + max(a["count"], 1)):
                for n in range(b["first"], b["first"] + max(b["count"], 1)):
                    if a["kind"] == b["kind"] == TRIANGLES and _planes_part(
                        first.corners[m], second.corners[n], T_a_b, best
                    ):
                        continue
                    found = _convex_distance(a, first.corners, m, b, second.corners, n, T_a_b, best)
                    best = min(best, found)
            if best < min(enough, limit) + padding:
                break
            continue
        splits_a = b["kind"] != BRANCH or (a["kind"] == BRANCH and a["size"] > b["size"])
        before = top
        for child in range(2):
            m, n = (a["first"] + child, j) if splits_a else (i, b["first"] + child)
            gap = _box_gap(first.nodes[m], second.nodes[n], T_a_b, best)
            if gap < best:
                stack[top, 0], stack[top, 1], stack[top, 2] = m, n, int(gap / _UNIT)
                top += 1
        if top == before + 2 and stack[before, 2] < stack[before + 1, 2]:
            for column in range(3):  # The nearer pair goes on top.
                kept = stack[before, column]
                stack[before, column], stack[before + 1, column] = stack[before + 1, column], kept
    return limit if best == limit + padding else best - padding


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
def encloses(solids: Solids, solid: int, place: Point, leaks: int, stack: np.ndarray) -> bool:
    """Whether a point is inside a mesh, as seen along six rays but for so many `leaks`.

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
            leaks -= 1
        if leaks < 0:
            return False
    return True


def enclosed(solids: Solids, solid: int, places: np.ndarray, leaks: int) -> np.ndarray:
    """(rows,): `encloses` for each of the `places`."""
    inside = np.zeros(len(places), bool)
    _mark_inside(solids, solid, places.astype(float), leaks, inside, np.empty((STACK, 3), np.int64))
    return inside


@inner
def _mark_inside(
    solids: Solids,
    solid: int,
    places: np.ndarray,
    leaks: int,
    inside: np.ndarray,
    stack: np.ndarray,
) -> None:
    for k in range(len(places)):
        inside[k] = encloses(solids, solid, point(places[k]), leaks, stack)
