import numpy as np
import pytest

from linkfit.collision import shapes
from linkfit.report.triangles import triangles_of
from linkfit.robot.frames import pose


def volume(mesh):
    """Positive if it is closed and faces outward."""
    return np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6


@pytest.mark.parametrize(
    ("shape", "size", "inside"),
    [
        (shapes.box([1, 2, 3]), [1, 2, 3], 6),
        (shapes.box([1, 2, 0]), [1, 2, 0], 0),
        (shapes.cylinder(0.5, 2), [1, 1, 2], np.pi / 2),
        (shapes.sphere(0.5), [1, 1, 1], np.pi / 6),
        (shapes.capsule(0.5, 2), [1, 1, 3], np.pi / 2 + np.pi / 6),
        (shapes.points([[0, 0, 0]], 0.5), [1, 1, 1], 1 / 6),
    ],
)
def test_triangles_span_and_fill_their_shape(shape, size, inside):
    mesh = triangles_of([shape.moved(pose(np.eye(3), [1, 2, 3]))], 10_000)
    half = np.divide(size, 2)
    assert mesh.vertices.min(axis=0) == pytest.approx([1, 2, 3] - half)
    assert mesh.vertices.max(axis=0) == pytest.approx([1, 2, 3] + half)
    assert volume(mesh) == pytest.approx(inside, rel=0.04, abs=1e-9)


def test_a_point_has_no_faces():
    assert triangles_of([shapes.sphere(0)], 1000).faces.shape == (0, 3)


def test_a_fine_mesh_is_thinned_and_keeps_its_form():
    import trimesh

    ball = trimesh.creation.icosphere(5)
    mesh = triangles_of([shapes.mesh(ball.vertices, ball.faces)], 2000)
    assert 500 < len(mesh.faces) <= 2200
    assert volume(mesh) == pytest.approx(ball.volume, rel=0.05)


def test_a_thinned_cloud_keeps_a_point_that_stands_apart():
    wall = np.random.default_rng(0).uniform(0, [1, 1, 0], (100_000, 3))
    mesh = triangles_of([shapes.points([*wall, [0.5, 0.5, 0.7]])], 8000)
    assert len(mesh.faces) <= 8000 and mesh.vertices[:, 2].max() >= 0.7
