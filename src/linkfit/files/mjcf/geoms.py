"""The geoms that collide in a compiled MuJoCo model, as the shapes of links."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import mujoco
import numpy as np

from linkfit.collision import shapes
from linkfit.errors import some, warn

_GEOM = mujoco.mjtGeom
#: With as many corners, a polyhedron around an ellipsoid stands off by 0.3% of its size.
_CORNERS = 1_500


def colliding(model: Any) -> np.ndarray:
    """(geoms,): whether MuJoCo ever collides each."""
    solid = (model.geom_contype != 0) | (model.geom_conaffinity != 0)
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    return solid


def excluded_pairs(model: Any, names: Sequence[str]) -> frozenset[frozenset[str]]:
    """The bodies that <exclude>, or their geoms' contype and conaffinity, keep from colliding.

    Masks that let no two bodies collide only speed a simulation up. They do not hold for a machine.
    """
    bodies = sorted(set(model.geom_bodyid[colliding(model)].tolist()) - {0})
    kinds, affinities = model.body_contype.tolist(), model.body_conaffinity.tolist()
    pairs = {frozenset(pair) for pair in combinations(bodies, 2)}
    masked = {
        frozenset((a, b))
        for a, b in combinations(bodies, 2)
        if not (kinds[a] & affinities[b] or kinds[b] & affinities[a])
    }
    if masked == pairs:
        masked = set()
    excluded = {frozenset(divmod(int(both), 1 << 16)) for both in model.exclude_signature}
    ends = model.geom_bodyid[np.c_[model.pair_geom1, model.pair_geom2]]
    left = ((masked | excluded) & pairs) - set(map(frozenset, ends.tolist()))
    return frozenset(frozenset(names[body] for body in pair) for pair in left)


def geom_shapes(model: Any, names: Sequence[str]) -> Iterator[tuple[int, shapes.Shape]]:
    """Each of the arm's colliding geoms, and its shape in its own frame."""
    solid = colliding(model)
    surrounds = (model.geom_bodyid == 0) | (model.geom_type == int(_GEOM.mjGEOM_PLANE))
    own = solid & ~surrounds
    if not own.any():
        return
    if others := np.flatnonzero(solid & surrounds).tolist():
        listed = some(
            model.geom(g).name or _GEOM(model.geom_type[g]).name[7:].lower() for g in others
        )
        warn(f"The world's geoms ({listed}) are not checked for collision. Put them in a `scene=`.")
    shown = set(model.geom_bodyid[~surrounds].tolist()) - set(model.geom_bodyid[own].tolist())
    if ghosts := [names[body] for body in sorted(shown) if model.body_mocapid[body] < 0]:
        warn(f"Not checked for collision, since none of their geoms collides: {some(ghosts)}.")
    for g in np.flatnonzero(own).tolist():
        yield g, _shape(model, g)


def _shape(model: Any, g: int) -> shapes.Shape:
    kind, size, asset = _GEOM(model.geom_type[g]), model.geom_size[g], model.geom_dataid[g]
    if kind == _GEOM.mjGEOM_SPHERE:
        return shapes.sphere(size[0])
    if kind == _GEOM.mjGEOM_CAPSULE:
        return shapes.capsule(size[0], 2 * size[1])
    if kind == _GEOM.mjGEOM_CYLINDER:
        return shapes.cylinder(size[0], 2 * size[1])
    if kind == _GEOM.mjGEOM_BOX:
        return shapes.box(2 * size)
    if kind == _GEOM.mjGEOM_ELLIPSOID:
        return _around_ellipsoid(size)
    if kind == _GEOM.mjGEOM_HFIELD:
        x, y, height, depth = model.hfield_size[asset]
        middle = np.eye(4)
        middle[2, 3] = (height - depth) / 2
        return shapes.box([2 * x, 2 * y, height + depth]).moved(middle)
    vertices = model.mesh_vert[model.mesh_vertadr[asset] :][: model.mesh_vertnum[asset]]
    if kind == _GEOM.mjGEOM_SDF:  # Unlike a mesh, it collides as it is.
        faces = model.mesh_face[model.mesh_faceadr[asset] :][: model.mesh_facenum[asset]]
        return shapes.mesh(vertices, faces)
    return _hull(vertices.astype(float))[0]


def _hull(points: np.ndarray) -> tuple[shapes.Shape, np.ndarray]:
    """The convex hull, facing outward, and how far each face's plane is from the origin."""
    from scipy.spatial import ConvexHull  # Late, so that loading for kinematics does not wait.

    hull = ConvexHull(points)
    a, b, c = points[hull.simplices.T]
    inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) < 0
    faces = np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices)
    used, index = np.unique(faces, return_inverse=True)
    return shapes.mesh(points[used], index.reshape(-1, 3)), -hull.equations[:, 3]


def _around_ellipsoid(radii: np.ndarray) -> shapes.Shape:
    """A Fibonacci lattice on the unit sphere, grown until its faces clear that, and stretched."""
    steps = np.arange(_CORNERS) + 0.5
    z, angle = 1 - 2 * steps / _CORNERS, np.pi * (1 + np.sqrt(5)) * steps
    ring = np.sqrt(1 - z**2)
    ball, distances = _hull(np.c_[ring * np.cos(angle), ring * np.sin(angle), z])
    return shapes.mesh(ball.vertices * radii / distances.min(), ball.faces)
