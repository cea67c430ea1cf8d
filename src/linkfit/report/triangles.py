"""Shapes as triangles to look at. They are no measure of anything: the checker has the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull

from linkfit.collision.shapes import Shape

_SIDES, _FEW_SIDES = 24, 12  # Of a circle. A ball has about their square in faces.
_LEAST_FACES = 48  # With fewer, a mesh or a cloud no longer shows its place and size.
_SMALLEST_DOT = 0.003  # Metres. A point of no radius must still be seen.
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True, eq=False)
class Triangles:
    """`vertices` (count, 3) in metres, and `faces` (count, 3). A mesh keeps its own winding."""

    vertices: np.ndarray
    faces: np.ndarray

    def moved(self, T_new_old: np.ndarray) -> "Triangles":
        return Triangles(self.vertices @ T_new_old[:3, :3].T + T_new_old[:3, 3], self.faces)


def joined(pieces: Sequence[Triangles]) -> Triangles:
    starts = np.cumsum([0, *(len(piece.vertices) for piece in pieces)])
    faces = [piece.faces + start for piece, start in zip(pieces, starts, strict=False)]
    return Triangles(
        np.vstack([np.empty((0, 3)), *(piece.vertices for piece in pieces)]),
        np.vstack([np.empty((0, 3), int), *faces]),
    )


def triangles_of(shapes: Sequence[Shape], most: int) -> Triangles:
    """The shapes in their owner's frame. Meshes and clouds are thinned to about `most` faces."""
    detailed = [shape for shape in shapes if len(shape.vertices)]
    share = max(most // max(len(detailed), 1), _LEAST_FACES)
    sides = _SIDES if len(shapes) * _SIDES**2 < most else _FEW_SIDES
    pieces = []
    for shape in shapes:
        if shape.kind == "points":
            piece = _dots(shape, share)
        elif shape.kind == "mesh":  # Its padding is the slack of a sweep, too thin to see.
            piece = _simplified(Triangles(shape.vertices, shape.faces), share)
        else:
            piece = _primitive(shape, sides)
        pieces.append(piece.moved(shape.pose))
    return joined(pieces)


def _primitive(shape: Shape, sides: int) -> Triangles:
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    if shape.kind == "cylinder":
        points = np.array([[x, y, z] for x, y in circle for z in (-1, 1)]) * shape.size / 2
    else:
        points = np.unique(_CORNERS * shape.size + 0.0, axis=0)
    if shape.padding:
        rings = [[r * x, r * y, z] for z, r in circle[1 : sides // 2] for x, y in circle]
        ball = np.array([*rings, [0, 0, 1], [0, 0, -1]])
        points = (points[:, None] + shape.padding * ball).reshape(-1, 3)
    if len(points) < 4:  # A point or a line, which has no area to show.
        return joined([])
    return _hull(points)


def _hull(points: np.ndarray) -> Triangles:
    hull = ConvexHull(points, qhull_options="QJ")  # It must joggle a shape that is flat.
    a, b, c = points[hull.simplices.T]
    inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1, keepdims=True) < 0
    outward = np.where(inward, hull.simplices[:, ::-1], hull.simplices)
    used, faces = np.unique(outward, return_inverse=True)
    return Triangles(points[used], faces.reshape(-1, 3))


def _dots(cloud: Shape, most: int) -> Triangles:
    """One for each point; or if they are too many, for each cell of a grid that holds any."""
    dot = _hull(np.r_[np.eye(3), -np.eye(3)])
    corners, faces, points, cell = dot.vertices, dot.faces, cloud.vertices, 0.0
    if len(points) * len(faces) > most:
        points, _, cell = _clustered(points, most // len(faces))
    vertices = points[:, None] + max(cloud.padding, cell / 2, _SMALLEST_DOT) * corners
    starts = len(corners) * np.arange(len(points))
    return Triangles(vertices.reshape(-1, 3), (starts[:, None, None] + faces).reshape(-1, 3))


def _simplified(mesh: Triangles, most: int) -> Triangles:
    if len(mesh.faces) <= most:
        return mesh
    vertices, index, _ = _clustered(mesh.vertices, most // 2)  # A surface has two faces a vertex.
    faces = index[mesh.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    _, first = np.unique(np.sort(faces, axis=1), axis=0, return_index=True)
    return Triangles(vertices, faces[first])


def _clustered(points: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The means of at `most` cells of a grid, each point's cell, and a cell's width.

    Unlike a sample, this leaves out no small thing that stands apart.
    """
    low = points.min(axis=0)
    cell = max(np.ptp(points, axis=0).max(), _SMALLEST_DOT) / (4 * np.sqrt(most))
    while True:
        places = ((points - low) / cell).astype(np.int64)
        keys = np.ravel_multi_index(places.T, places.max(axis=0) + 1)
        _, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if len(counts) <= most:
            sums = np.column_stack([np.bincount(index, axis) for axis in points.T])
            return sums / counts[:, None], index, cell
        cell *= max(np.sqrt(len(counts) / most), 1.2)  # On a surface, they fall as its square.
