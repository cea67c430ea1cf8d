"""The built-in arms' shapes and limits."""

import numpy as np
import pinocchio as pin
import pytest
from fixtures.solids import moved, outside, outside_all

import linkfit

MESHED = {"ur5e": "ur5e/ur_description/urdf/ur5e.urdf", "panda": "panda/panda.urdf"}


def triangles_of(link):
    return np.concatenate([moved(one.pose, one.vertices)[one.faces] for one in link.shapes])


def holds(shapes, triangles):
    """Each shape is convex, so it holds a triangle whose corners it holds. Others are quartered."""
    for _ in range(12):
        beyond = np.array([outside(shape, triangles) for shape in shapes])
        if (beyond.min(axis=0) > 0).any():
            return False
        a, b, c = triangles[beyond.max(axis=2).min(axis=0) > 0].transpose(1, 0, 2)
        ab, bc, ca = (a + b) / 2, (b + c) / 2, (c + a) / 2
        quarters = [(a, ab, ca), (ab, b, bc), (ca, bc, c), (ab, bc, ca)]
        triangles = np.concatenate([np.stack(corners, axis=1) for corners in quarters])
    return not len(triangles)


@pytest.mark.parametrize("name", MESHED)
def test_the_shapes_hold_every_triangle_of_the_true_meshes(shared, name):
    own = linkfit.load(name).mechanism.links
    true = linkfit.load(
        shared / "meshed" / MESHED[name], tip=linkfit.load(name).tip.removesuffix("_tcp")
    )
    links = [link for link in true.mechanism.links.values() if link.shapes and link.name in own]
    assert len(links) == {"ur5e": 7, "panda": 9}[name]
    for link in links:
        triangles = triangles_of(link)
        assert holds(own[link.name].shapes, triangles), link.name
        middle = triangles.mean(axis=(0, 1))
        within = np.linspace(middle, triangles.mean(axis=1), 12)
        assert outside_all(own[link.name].shapes, within).max() < 0, link.name
        # They are no loose fit: 3 mm further out, the meshes show through.
        offsets = triangles - middle
        grown = triangles + 3e-3 * offsets / np.linalg.norm(offsets, axis=2, keepdims=True)
        assert not holds(own[link.name].shapes, grown), link.name


def test_the_pandas_fingers_are_held_over_their_travel(shared):
    true = linkfit.load(shared / "meshed" / MESHED["panda"], tip="panda_hand").mechanism
    own = linkfit.load("panda").mechanism
    origin = own.joints["panda_fingers_joint"].T_parent_child[:3, 3]
    for joint in (true.joints["panda_finger_joint1"], true.joints["panda_finger_joint2"]):
        wide = joint.T_parent_child[:3, 3] - origin
        triangles = triangles_of(true.links[joint.child])
        for share in np.linspace(0, 1, 27):
            assert holds(own.links["panda_closed_fingers"].shapes, triangles + share * wide)


def test_the_panda_has_frankas_limits_and_the_ur5e_none_that_are_made_up():
    panda, ur5e = linkfit.load("panda"), linkfit.load("ur5e")
    assert panda.acceleration_limit.tolist() == [15, 7.5, 10, 12.5, 15, 20, 20]
    assert panda.jerk_limit.tolist() == [7500, 3750, 5000, 6250, 7500, 10000, 10000]
    assert np.isinf([ur5e.acceleration_limit, ur5e.jerk_limit]).all()


@pytest.mark.parametrize("name", MESHED)
def test_an_exported_urdf_has_the_same_solids_and_limits(tmp_path, name):
    robot, path = linkfit.load(name), tmp_path / "arm.urdf"
    linkfit.export(robot, path)
    again, points = linkfit.load(path), np.random.default_rng(0).normal(size=(500, 3)) * 0.15
    assert np.array_equal(again.jerk_limit, robot.jerk_limit)
    for link in robot.mechanism.links.values():
        if link.shapes:
            found = outside_all(again.mechanism.links[link.name].shapes, points).clip(min=0)
            assert np.allclose(found, outside_all(link.shapes, points).clip(min=0), atol=1e-12)
    geometry = pin.buildGeomFromUrdf(pin.buildModelFromUrdf(str(path)), str(path), pin.COLLISION)
    assert geometry.ngeoms == sum(len(link.shapes) for link in again.mechanism.links.values())


@pytest.mark.parametrize(
    ("name", "postures"),
    [
        ("ur5e", [[0] * 6, [0, -90, 0, -90, 0, 0], [0, -90, 90, -90, -90, 0]]),
        (
            "panda",
            [[0, -45, 0, -135, 0, 90, 45], [0, 0, 0, -4, 0, 90, 45], [0, 0, 0, -90, 0, 90, 0]],
        ),
    ],
)
def test_ordinary_postures_keep_the_usual_margin(name, postures):
    assert (linkfit.load(name).clearance(np.radians(postures)).distance > 0.005).all()


def test_the_ur5es_wrist_turns_right_round_with_the_usual_margin():
    q = np.tile([0, -1.3, -1.4, 4.4, 0, 0], (100, 1))
    q[:, 4] = np.linspace(-np.pi, np.pi, 100)
    assert linkfit.load("ur5e").clearance(q).distance.min() > 0.005
