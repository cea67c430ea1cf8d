"""Pictures of triangles, in parallel projection and with no graphics card.

Matplotlib sorts whole faces by depth, which draws a table over the arm that stands on it.
"""

from dataclasses import dataclass

import numpy as np
from matplotlib.colors import to_rgb

from linkfit.network.backends.simd.loops import compiled
from linkfit.report.triangles import Triangles

_LIGHT = np.array([-0.35, 0.55, 0.76])  # From over the viewer's left shoulder.
_AMBIENT = 0.35
_BORDER = 0.07  # Of the picture's longer side, left free at each edge.
#: What each surface of a glass solid hides of what is behind it, and the most that all do.
_PANE, _THICKEST_GLASS = 0.22, 0.75
_VEIL = 0.3  # What glass hides of an arm behind it: little, so that a room does not lose the arm.


@dataclass(frozen=True, eq=False)
class Layer:
    """For each pixel: the `nearness` and `shade` of the nearest face, and a `count` of all faces.

    `total` is the sum of their shades.
    """

    nearness: np.ndarray
    shade: np.ndarray
    count: np.ndarray
    total: np.ndarray


@dataclass(frozen=True, eq=False)
class Camera:
    """The rows of `axes` (3, 3) point right, up and at the viewer.

    `corner` (2,) is the picture's lower left in metres, `pixel` a pixel's width, and `size` the
    columns and rows.
    """

    axes: np.ndarray
    corner: np.ndarray
    pixel: float
    size: tuple[int, int]

    @classmethod
    def framing(
        cls, points: np.ndarray, azimuth: float, elevation: float, size: tuple[int, int]
    ) -> "Camera":
        """One that sees all `points` (count, 3), from the direction of two angles in radians."""
        right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
        toward = np.cos(elevation) * np.cross(right, [0, 0, 1]) + [0, 0, np.sin(elevation)]
        axes = np.array([right, np.cross(toward, right), toward])
        seen = points @ axes[:2].T
        low, high = seen.min(axis=0), seen.max(axis=0)
        border = _BORDER * max(*(high - low), 0.01)
        pixel = float(((high - low + 2 * border) / size).max())
        return cls(axes, (low + high - pixel * np.array(size)) / 2, pixel, size)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """Left, right, bottom and top, in metres."""
        (left, bottom), (columns, rows) = self.corner, self.size
        return left, left + columns * self.pixel, bottom, bottom + rows * self.pixel

    def seen(self, points: np.ndarray) -> np.ndarray:
        """(2, ...): how far right and up `points` (..., 3) are, in metres."""
        return np.moveaxis(points @ self.axes[:2].T, -1, 0)

    def layer(self, mesh: Triangles) -> Layer:
        vertices = (mesh.vertices @ self.axes.T - [*self.corner, 0]) / self.pixel
        shape = self.size[::-1]
        layer = Layer(np.full(shape, -np.inf), *np.zeros((3, *shape)))
        _fill(vertices, mesh.faces, layer.nearness, layer.shade, layer.count, layer.total)
        return layer


class Picture:
    """`pixels` (rows, columns, 3), from the bottom row up. It starts as a scene made of glass."""

    def __init__(self, camera: Camera, scene: Triangles, colour: str) -> None:
        self._camera, self._glass = camera, camera.layer(scene)
        count = self._glass.count[..., None]
        # The nearest faces count for most, or a box's far side would cancel its shading.
        shade = (
            self._glass.total[..., None] / count.clip(min=1) + 2 * self._glass.shade[..., None]
        ) / 3
        hidden = np.minimum(1 - (1 - _PANE) ** count, _THICKEST_GLASS)
        self._empty = 1 - hidden + hidden * shade * to_rgb(colour)
        self.clear()

    def clear(self) -> None:
        self.pixels = self._empty.copy()

    def add(self, solids: list[tuple[Triangles, str]], opacity: float = 1.0) -> None:
        """Paint coloured solids, which hide one another, over all that was painted before."""
        layers = [self._camera.layer(mesh) for mesh, _ in solids]
        nearest = np.max([layer.nearness for layer in layers], axis=0)
        for layer, (_, colour) in zip(layers, solids, strict=True):
            own = np.nonzero((layer.count > 0) & (layer.nearness == nearest))
            paint = layer.shade[own][:, None] * to_rgb(colour)
            veil = _VEIL * (self._glass.nearness[own] > nearest[own])[:, None]
            paint += veil * (self._empty[own] - paint)
            self.pixels[own] += opacity * (paint - self.pixels[own])


@compiled
def _fill(
    vertices: np.ndarray,
    faces: np.ndarray,
    nearness: np.ndarray,
    shade: np.ndarray,
    count: np.ndarray,
    total: np.ndarray,
) -> None:
    """Fill in a `Layer`'s arrays, from `vertices` in pixels."""
    rows, columns = nearness.shape
    for k in range(len(faces)):
        a, b, c = vertices[faces[k, 0]], vertices[faces[k, 1]], vertices[faces[k, 2]]
        ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        if nz == 0:
            continue
        lit = (nx * _LIGHT[0] + ny * _LIGHT[1] + nz * _LIGHT[2]) / np.sqrt(nx**2 + ny**2 + nz**2)
        light = _AMBIENT + (1 - _AMBIENT) * max(lit if nz > 0 else -lit, 0.0)
        left, right = int(min(a[0], b[0], c[0])), int(max(a[0], b[0], c[0]))
        bottom, top = int(min(a[1], b[1], c[1])), int(max(a[1], b[1], c[1]))
        for row in range(max(bottom, 0), min(top + 1, rows)):
            for column in range(max(left, 0), min(right + 1, columns)):
                x, y = column + 0.5 - a[0], row + 0.5 - a[1]
                s, t = (x * vy - y * vx) / nz, (y * ux - x * uy) / nz
                if s < 0 or t < 0 or s + t > 1:
                    continue
                count[row, column] += 1
                total[row, column] += light
                z = a[2] + s * uz + t * vz
                if z > nearness[row, column]:
                    nearness[row, column], shade[row, column] = z, light
