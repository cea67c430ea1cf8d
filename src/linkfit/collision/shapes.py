"""The solids that links and obstacles are made of. Lengths are in metres."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Shape:
    """All that lies within `padding` of a core, which `pose` (4, 4) places in its owner's frame.

    A box or a cylinder is centred, and has the full lengths `size` (3,). A cylinder lies along z.
    A mesh has `vertices` (count, 3) and `faces` (count, 3), and a cloud of points only vertices.
    A sphere is a padded box of no size, and a capsule a padded box with only a length.
    """

    kind: Literal["box", "cylinder", "mesh", "points"]
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))
    size: np.ndarray = field(default_factory=lambda: np.zeros(3))
    padding: float = 0.0
    vertices: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    faces: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int32))

    def moved(self, T_new_old: np.ndarray) -> "Shape":
        """The same solid, described in another frame."""
        return replace(self, pose=T_new_old @ self.pose)

    @property
    def lowest(self) -> float:
        """The least z that it reaches."""
        up, height = self.pose[2, :3], self.pose[2, 3] - self.padding
        if self.kind == "box":
            return float(height - np.abs(up) @ self.size / 2)
        if self.kind == "cylinder":
            return float(
                height - (np.hypot(*up[:2]) * self.size[0] + abs(up[2]) * self.size[2]) / 2
            )
        return float(height + (self.vertices @ up).min(initial=np.inf))

    @cached_property
    def digest(self) -> str:
        """Equal for shapes that differ only in their pose."""
        hashed = hashlib.sha256(repr((self.kind, float(self.padding), len(self.faces))).encode())
        for array in (self.size, self.vertices):
            hashed.update(np.ascontiguousarray(array, np.float64).data)
        hashed.update(np.ascontiguousarray(self.faces, np.int32).data)
        return hashed.hexdigest()


@dataclass(frozen=True, eq=False)
class Part:
    """Named shapes, in the frame of the moving body with the index `body`; or of the base, -1."""

    name: str
    body: int
    shapes: tuple[Shape, ...]


def box(size: ArrayLike) -> Shape:
    return Shape("box", size=np.array(size, float))


def cylinder(radius: float, length: float) -> Shape:
    return Shape("cylinder", size=np.array([2 * radius, 2 * radius, length], float))


def sphere(radius: float) -> Shape:
    return Shape("box", padding=float(radius))


def capsule(radius: float, length: float) -> Shape:
    """Along z. `length` is between the centres of its two ends."""
    return Shape("box", size=np.array([0, 0, length], float), padding=float(radius))


def mesh(vertices: ArrayLike, faces: ArrayLike, padding: float = 0.0) -> Shape:
    """Faces that meet share their vertices, so that a closed mesh is known to be solid."""
    corners, indices = np.array(vertices, float), np.array(faces, np.int32)
    return Shape("mesh", padding=float(padding), vertices=corners, faces=indices)


def points(vertices: ArrayLike, radius: float = 0.0) -> Shape:
    return Shape("points", padding=float(radius), vertices=np.array(vertices, float))
