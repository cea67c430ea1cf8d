"""Balls that hold a shape's whole surface, and stand only a little way off it.

Balls as deep as the shape allows are chosen greedily. Each piece of the surface then goes to one
ball, which grows to hold it. That last step alone makes the cover sure; the rest makes it small.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, QhullError, cKDTree

from linkfit.collision import exact
from linkfit.collision.shapes import Shape
from linkfit.collision.solids import make_solids

#: A ball stands off by this share of the root of the shape's area, which is 5 mm for an arm's
#: typical link, and never by less than the least. So each shape takes a few hundred balls.
_OVERSHOOT_SHARE, _LEAST_OVERSHOOT = 0.01, 2e-3
#: For primitives, whose rims take many balls, and whose true distances are quick to find.
_COARSER = 2.5
_PIECE = 1.5  # The longest edge of a piece, in overshoots.
_MOST_VOXELS = 400_000
_MOST_SAMPLES, _MOST_CANDIDATES = 12_000, 5000
_FLAT = 1e-6  # Metres. A corner so near a facet of a hull counts as lying in it.
_LEFT_OUT = 1e-5  # Metres. No corner is further than this from the hull of a ball's marks.
_OCTAHEDRON = np.vstack([np.eye(3), -np.eye(3)])
_SIDES = 48  # Of the prism around a cylinder.
_ROWS_AT_ONCE = 512  # Of a matrix of distances, so that it stays in the cache.


class Cover(NamedTuple):
    """`balls` (count, 5) have a centre, a radius, and the radius of a core inside the shape.

    The surface lies within the hulls of groups of `marks` (count, 4), which are small balls too.
    `owners` has the ball that holds each mark.
    """

    balls: np.ndarray
    marks: np.ndarray
    owners: np.ndarray

    def moved(self, T_new_old: np.ndarray) -> "Cover":
        balls, marks = self.balls.copy(), self.marks.copy()
        for rows in (balls, marks):
            rows[:, :3] = rows[:, :3] @ T_new_old[:3, :3].T + T_new_old[:3, 3]
        return Cover(balls, marks, self.owners)


def fit_cover(shape: Shape) -> Cover:
    """In the shape's own frame, without its pose."""
    if shape.kind == "box" and not shape.size[:2].any():
        return _capsule_cover(shape.padding, shape.size[2])
    triangles = _triangles(shape)
    edges = triangles[:, 1:] - triangles[:, :1]
    area = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1).sum() / 2
    extent = np.ptp(triangles.reshape(-1, 3), axis=0)
    if shape.kind == "points":
        area = 2 * extent @ np.roll(extent, 1)
    padding = shape.padding + _rounding(extent)
    if shape.kind == "cylinder":
        padding += shape.size[0] / 2 * (1 / np.cos(np.pi / _SIDES) - 1)
    # The third term keeps a long wire from needing thousands of balls.
    overshoot = max(_OVERSHOOT_SHARE * np.sqrt(area), _LEAST_OVERSHOOT, extent.max() / 1000)
    if shape.kind != "mesh":
        overshoot *= _COARSER
    pieces = _pieces(triangles.astype(np.float32), _PIECE * overshoot)
    marks = _thinned(pieces.reshape(-1, 3), overshoot / 8)
    surface = cKDTree(marks)

    samples = _thinned(marks, overshoot, _MOST_SAMPLES)
    inside = _ridge(marks, overshoot) if shape.kind != "points" else marks[:0]
    if shape.kind == "mesh":
        solids = make_solids([replace(shape, pose=np.eye(4))], filled=True)
        # A ball in a hole would stand far off. One in a tube with open ends does not.
        inside = inside[exact.enclosed(solids, 0, inside, leaks=2)]
    centres = np.vstack([inside, samples])
    depths = np.r_[surface.query(inside)[0], np.zeros(len(samples))].astype(np.float32)
    chosen = _greedy(centres, depths + 0.8 * overshoot, samples)
    centres, depths = centres[chosen], depths[chosen]

    owners = _least(centres, depths, pieces.mean(axis=1))
    radii = np.full(len(centres), -1.0)
    np.maximum.at(radii, owners, np.linalg.norm(pieces - centres[owners, None], axis=2).max(axis=1))
    used = radii >= 0
    centres, depths, radii = centres[used], depths[used], radii[used]
    owners = (np.cumsum(used) - 1)[owners]

    cores = _cores(shape, centres, depths, overshoot)
    if shape.kind == "mesh":
        cores *= exact.enclosed(solids, 0, centres, leaks=0)
    cores = np.where(cores > 0, cores + shape.padding, -np.inf)
    balls = np.column_stack([centres, radii + padding, cores])
    return Cover(balls, *_outermost(pieces, owners, padding))


def _rounding(extent: np.ndarray) -> float:
    """What splitting triangles in single precision, and merging facets, may lose."""
    return 2e-6 * float(extent.max()) + _LEFT_OUT


def _capsule_cover(radius: float, length: float) -> Cover:
    overshoot = max(_OVERSHOOT_SHARE * np.sqrt(2 * np.pi * radius * length), _LEAST_OVERSHOOT)
    count = max(1, int(np.ceil(length / (2 * np.sqrt(overshoot * (2 * radius + overshoot))))))
    ends = np.linspace(-length / 2, length / 2, count + 1)
    # A ball holds the slice between two ends, and two more hold the caps.
    spans = np.r_[ends[0], ends.repeat(2)[1:-1], ends[-1]]
    owners = np.r_[0, np.arange(1, count + 1).repeat(2), count + 1]
    balls, marks = np.zeros((count + 2, 5)), np.zeros((len(spans), 4))
    balls[:, 2] = np.r_[ends[0], (ends[:-1] + ends[1:]) / 2, ends[-1]]
    balls[:, 3:], marks[:, 2], marks[:, 3] = radius, spans, radius
    balls[1:-1, 3] = np.hypot(radius, length / count / 2)
    if not length:
        return Cover(balls[:1], marks[:1], owners[:1])
    return Cover(balls, marks, owners)


def _triangles(shape: Shape) -> np.ndarray:
    """(count, 3, 3). A cylinder's are those of a prism just inside it."""
    if shape.kind == "mesh":
        return shape.vertices[shape.faces]
    if shape.kind == "points":
        return shape.vertices[:, None].repeat(3, axis=1)
    if shape.kind == "box":
        ring = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    else:
        angles = np.arange(_SIDES) * 2 * np.pi / _SIDES
        ring = np.column_stack([np.cos(angles), np.sin(angles)])
    top = np.column_stack([ring, np.ones(len(ring))]) * shape.size / 2
    bottom, next_top = top * [1, 1, -1], np.roll(top, 1, axis=0)
    next_bottom, axis = next_top * [1, 1, -1], top * [0, 0, 1]
    faces = [
        (top, bottom, next_top),
        (bottom, next_bottom, next_top),
        (axis, top, next_top),
        (-axis, next_bottom, bottom),
    ]
    return np.concatenate([np.stack(corners, axis=1) for corners in faces])


def _pieces(triangles: np.ndarray, longest: float) -> np.ndarray:
    """The triangles, halved across their longest edges until none is longer than this."""
    done = []
    while len(triangles):
        edges = np.roll(triangles, -1, axis=1) - triangles
        lengths = np.einsum("tek,tek->te", edges, edges)
        small = lengths.max(axis=1) <= longest**2
        done.append(triangles[small])
        first = lengths[~small].argmax(axis=1)
        rows = np.flatnonzero(~small)
        a, b, c = (triangles[rows, (first + k) % 3] for k in range(3))
        middle = (a + b) / 2
        triangles = np.vstack([np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)])
    return np.concatenate(done)


def _thinned(places: np.ndarray, cell: float, most: int | None = None) -> np.ndarray:
    """One point of each cell of a grid, which is coarser if more than `most` would remain."""
    while True:
        cells = ((places - places.min(axis=0)) / cell).astype(np.int64)
        places = places[np.unique(cells @ [1 << 40, 1 << 20, 1], return_index=True)[1]]
        if most is None or len(places) <= most:
            return places
        cell *= 1.2


def _ridge(marks: np.ndarray, overshoot: float) -> np.ndarray:
    """Points inside the surface whose inscribed balls are not all but held by a neighbour's."""
    low, extent = marks.min(axis=0), np.ptp(marks, axis=0)
    voxel = max(overshoot / 2, np.cbrt(np.prod(extent + overshoot) / _MOST_VOXELS))
    cells = ((marks - low) / voxel).astype(int) + 1
    surface = np.zeros(cells.max(axis=0) + 2, bool)
    surface[*cells.T] = True
    # Walled in along two axes may be inside, since many meshes are open at their ends.
    walls = ndimage.maximum_filter(surface, 3)
    enclosed = np.zeros(surface.shape, np.int8)
    for axis in range(3):
        before = np.logical_or.accumulate(walls, axis)
        enclosed += before & np.flip(np.logical_or.accumulate(np.flip(walls, axis), axis), axis)
    inside = ndimage.minimum_filter(enclosed >= 2, 3, mode="constant") & ~surface
    depth = ndimage.distance_transform_edt(inside).astype(np.float32)
    ridge = inside & (ndimage.maximum_filter(depth, footprint=_FACE_NEIGHBOURS) < depth + 0.9)
    found = (np.argwhere(ridge) - 0.5) * voxel + low
    if len(found) > _MOST_CANDIDATES:
        found = np.random.default_rng(0).choice(found, _MOST_CANDIDATES, replace=False)
    return found.astype(np.float32)


_FACE_NEIGHBOURS = ndimage.generate_binary_structure(3, 1)


def _squared_distances(places: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(places, centres), about a common origin so that single precision is enough."""
    a, b = places - centres[0], centres - centres[0]
    rows = np.column_stack([a, (a * a).sum(axis=1), np.ones(len(a), np.float32)])
    return rows @ np.vstack([-2 * b.T, np.ones(len(b), np.float32), (b * b).sum(axis=1)])


def _chunks(places: np.ndarray) -> list[np.ndarray]:
    return np.split(places, range(_ROWS_AT_ONCE, len(places), _ROWS_AT_ONCE))


def _greedy(centres: np.ndarray, radii: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The indices of few balls that hold all samples, out of the largest that holds each."""
    order = np.argsort(-radii, kind="stable")
    centres, limits = centres[order], radii[order] ** 2
    largest = [(_squared_distances(part, centres) <= limits).argmax(1) for part in _chunks(samples)]
    useful = np.unique(np.concatenate(largest))
    holds = np.vstack(
        [_squared_distances(part, centres[useful]) <= limits[useful] for part in _chunks(samples)]
    )
    by_ball, gains = np.ascontiguousarray(holds.T), holds.sum(axis=0)
    chosen, uncovered = [], np.ones(len(samples), bool)
    while gains[best := gains.argmax()] > 0:
        chosen.append(best)
        newly = by_ball[best] & uncovered
        uncovered &= ~newly
        gains -= holds[newly].sum(axis=0, dtype=np.int32)
    return order[useful[chosen]]


def _least(centres: np.ndarray, depths: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each place, the ball that must stand off least to hold it."""
    found = []
    for part in _chunks(places):
        found.append((np.sqrt(np.abs(_squared_distances(part, centres))) - depths).argmin(axis=1))
    return np.concatenate(found)


def _outermost(
    pieces: np.ndarray, owners: np.ndarray, padding: float
) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the hull of each ball's pieces, and their owners."""
    order = np.argsort(owners, kind="stable")
    marks = []
    for own in np.split(pieces[order], np.flatnonzero(np.diff(owners[order])) + 1):
        corners = own.reshape(-1, 3)
        if len(corners) > 3:
            corners = corners[_hull(corners)]
        marks.append(corners)
    counts = [len(own) for own in marks]
    padded = np.column_stack([np.concatenate(marks), np.full(sum(counts), padding)])
    return padded, np.arange(len(marks)).repeat(counts)


def _hull(corners: np.ndarray) -> np.ndarray:
    """The indices of corners whose hull comes within `_LEFT_OUT` of all the others."""
    offsets = corners.astype(float) - corners.mean(axis=0)
    _, axes = np.linalg.eigh(offsets.T @ offsets)
    local = offsets @ axes
    wide_axes = np.ptp(local, axis=0) > 4 * _FLAT
    try:
        kept = np.array([local[:, 2].argmin(), local[:, 2].argmax()])
        if wide_axes.sum() > 1:
            options = f"C-{_FLAT} W{_FLAT} Q12"
            kept = ConvexHull(local[:, wide_axes], qhull_options=options).vertices
        # Merging the facets of a thin hull can lose millimetres of its rim. An exact hull, with
        # the kept corners grown a little, shows which others stick out.
        grown = (local[kept, None] + _LEFT_OUT * _OCTAHEDRON).reshape(-1, 3)
        outer = ConvexHull(np.vstack([local, grown])).vertices
    except QhullError:
        return np.arange(len(corners))
    return np.union1d(kept, outer[outer < len(corners)])


def _cores(shape: Shape, centres: np.ndarray, depths: np.ndarray, overshoot: float) -> np.ndarray:
    """How deep each centre surely is, if it is inside. `depths` are to the nearest marks."""
    beyond = np.abs(centres) - shape.size / 2
    if shape.kind == "cylinder":
        beyond[:, :2] = np.linalg.norm(centres[:, :2], axis=1, keepdims=True) - shape.size[0] / 2
    if shape.kind != "mesh":
        return -beyond.max(axis=1)
    # The surface may be nearer than its nearest mark: marks were thinned, and lie apart.
    to_corners = (depths - overshoot / 4).clip(0)
    return np.sqrt((to_corners**2 - (_PIECE * overshoot) ** 2 / 3).clip(0))
