"""Shapes as they are seen along one axis."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from scipy.spatial import ConvexHull

from linkfit.collision.shapes import Shape

_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SHADE = 0.15  # Pale, so that what lies behind shows through.


def outlines(shapes: Sequence[Shape], shown: list[int], colour: str) -> PolyCollection:
    """Their convex outlines in the two coordinates that are `shown`."""
    polygons = [outline(shape, shown) for shape in shapes]
    return PolyCollection(
        polygons, facecolor=to_rgba(colour, _SHADE), edgecolor=colour, linewidth=0.6, zorder=1
    )


def outline(shape: Shape, shown: list[int]) -> np.ndarray:
    """(corners, 2)."""
    if shape.kind == "box":
        core = np.array(list(product((-0.5, 0.5), repeat=3))) * shape.size
    elif shape.kind == "cylinder":
        core = np.array([[x, y, z] for x, y in _CIRCLE for z in (-1, 1)]) * shape.size / 2
    else:
        core = shape.vertices
    seen = _hull(core @ shape.pose[shown, :3].T + shape.pose[shown, 3])
    return _hull((seen[:, None] + shape.padding * _CIRCLE).reshape(-1, 2))


def _hull(points: np.ndarray) -> np.ndarray:
    # Qhull needs three points, and must joggle those that lie on a line.
    return points if len(points) < 3 else points[ConvexHull(points, qhull_options="QJ").vertices]
