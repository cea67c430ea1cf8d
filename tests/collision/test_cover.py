import numpy as np
import pytest
import trimesh
from scipy.optimize import linprog

from linkfit.collision import shapes
from linkfit.collision.cover import _outermost, fit_cover


def as_shape(mesh, padding=0.0):
    return shapes.mesh(mesh.vertices, mesh.faces, padding)


def open_tube():
    tube = trimesh.creation.cylinder(0.04, 0.2, sections=10)
    tube.update_faces(np.abs(tube.face_normals[:, 2]) < 0.5)
    return tube


BOX, CYLINDER = trimesh.creation.box([0.1, 0.04, 0.2]), trimesh.creation.cylinder(0.03, 0.1, 500)
TORUS = trimesh.creation.torus(0.06, 0.015, 16, 8)
SHEET = trimesh.Trimesh([[0, 0, 0], [0.1, 0, 0], [0, 0.05, 0]], [[0, 1, 2]])
SURFACES = {
    "box": (shapes.box([0.1, 0.04, 0.2]), BOX),
    "cylinder": (shapes.cylinder(0.03, 0.1), CYLINDER),
    "capsule": (shapes.capsule(0.03, 0.2), trimesh.creation.capsule(0.2, 0.03)),
    "sphere": (shapes.sphere(0.05), trimesh.creation.icosphere(3, 0.05)),
    "torus": (as_shape(TORUS), TORUS),
    "open tube": (as_shape(open_tube()), open_tube()),
    "sheet": (as_shape(SHEET), SHEET),
}


@pytest.mark.parametrize("name", SURFACES)
def test_the_balls_hold_the_whole_surface_and_stand_little_off_it(name):
    shape, surface = SURFACES[name]
    balls = fit_cover(shape).balls
    points = np.vstack([trimesh.sample.sample_surface(surface, 3000, seed=0)[0], surface.vertices])
    gaps = np.linalg.norm(points[:, None] - balls[:, :3], axis=2) - balls[:, 3]
    assert gaps.min(axis=1).max() <= 1e-9
    _, depths, _ = trimesh.proximity.closest_point_naive(surface, balls[::7, :3])
    assert (balls[::7, 3] - depths).max() < (0.005 if shape.kind == "mesh" else 0.012)
    assert (balls[::7, 4] <= depths + 3e-4).all()  # The finest of those meshes are 0.3 mm inside.


def test_each_point_of_the_surface_is_in_the_hull_of_one_balls_marks():
    balls, marks, owners = fit_cover(as_shape(TORUS))

    def in_hull(point, ball):
        corners = marks[owners == ball]
        rows = np.vstack([corners[:, :3].T, -corners[:, :3].T])
        slack = np.r_[point, -point] + corners[0, 3]
        ones = np.ones((1, len(corners)))
        return linprog(np.zeros(len(corners)), rows * 1e3, slack * 1e3, ones, [1]).success

    for point in trimesh.sample.sample_surface(TORUS, 40, seed=1)[0]:
        holding = np.flatnonzero(np.linalg.norm(balls[:, :3] - point, axis=1) <= balls[:, 3])
        assert any(in_hull(point, ball) for ball in holding)


@pytest.mark.parametrize("thickness", [1e-6, 2e-6, 5e-6])
def test_the_marks_of_a_nearly_flat_sheet_reach_its_whole_rim(thickness):
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 720)
    directions = np.array([np.cos(angles), np.sin(angles), 0 * angles])
    for _ in range(60):
        corners = rng.normal(size=(30, 3, 3)) * [0.005, 0.005, thickness]
        marks, _ = _outermost(corners, np.zeros(30, int), 0.0)
        lost = (corners @ directions).max(axis=(0, 1)) - (marks[:, :3] @ directions).max(axis=0)
        assert lost.max() <= 1e-5


def test_a_hole_stays_open():
    balls = fit_cover(as_shape(TORUS)).balls
    assert (np.linalg.norm(balls[:, :3], axis=1) - balls[:, 3]).min() > 0.045 - 0.005


def test_a_surface_that_holds_nothing_has_no_core():
    assert (fit_cover(as_shape(open_tube())).balls[:, 4] < 0).mean() > 0.5
    assert (fit_cover(as_shape(SHEET)).balls[:, 4] < 0).all()


def test_padding_adds_to_every_ball():
    bare, padded = fit_cover(as_shape(BOX)), fit_cover(as_shape(BOX, 0.01))
    np.testing.assert_allclose(padded.balls[:, 3], bare.balls[:, 3] + 0.01)
