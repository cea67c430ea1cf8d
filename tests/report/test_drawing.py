import numpy as np
import pytest

import linkfit
from linkfit.collision import shapes
from linkfit.report.camera import Camera, Picture
from linkfit.report.drawing import Drawing
from linkfit.report.triangles import joined, triangles_of
from linkfit.robot.frames import pose

Q = np.array([0.4, -1.2, 1.0, -1.4, -1.5, 0.3])


def test_the_drawn_arm_is_the_one_that_collides():
    robot = linkfit.load("ur5e")
    arm, _ = Drawing(robot).at(Q)
    for corner in arm.vertices[arm.vertices[:, 2] > 0.2][::400]:
        ball = {"shape": "sphere", "radius": 0.002, "position": corner.tolist()}
        assert robot.collides(Q, linkfit.load_scene({"obstacles": [ball]}))


def test_what_is_held_follows_the_tool_and_the_scene_keeps_its_frame():
    robot = linkfit.load("ur5e", tool=[0, 0.02, 0.1])
    box = {"shape": "box", "size": [0.02] * 3}
    obstacles = [box | {"position": [0, 0, 0.05], "attached": True}, box | {"position": [1, 0, 0]}]
    drawing = Drawing(robot, linkfit.load_scene({"frame": "base", "obstacles": obstacles}))
    middle = robot.forward_kinematics(Q) @ [0, 0, 0.05, 1]
    assert drawing.at(Q)[1].vertices.mean(axis=0) == pytest.approx(middle[:3])
    assert drawing.fixed.vertices.mean(axis=0) == pytest.approx([-1, 0, 0])  # UR's is turned.


def test_an_arm_of_unknown_shape_is_rods_along_its_skeleton():
    robot = linkfit.load("jack")
    arm, _ = Drawing(robot).at(Q[:3])
    gaps = np.linalg.norm(arm.vertices[:, None] - robot.skeleton(Q[:3]), axis=2)
    assert gaps.min(axis=0).max() < 0.02 and gaps.min(axis=1).max() < 0.02


def test_a_slide_with_no_ends_is_still_drawn(tmp_path):
    (tmp_path / "rail.urdf").write_text(
        """<robot name="rail"><link name="a"/><link name="b"/>
        <joint name="slide" type="prismatic"><parent link="a"/><child link="b"/>
        <limit lower="-inf" upper="inf" velocity="1" effort="1"/></joint></robot>"""
    )
    arm, _ = Drawing(linkfit.load(tmp_path / "rail.urdf")).at(np.zeros(1))
    assert len(arm.faces) and np.isfinite(arm.vertices).all()


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearer_solid_hides_the_other_in_its_true_place(order):
    table = triangles_of([shapes.box([2, 2, 0.1])], 100)
    cube = triangles_of([shapes.box([0.4] * 3).moved(pose(np.eye(3), [0.5, -0.3, 0.3]))], 100)
    above = Camera.framing(table.vertices, -np.pi / 2, np.pi / 2, (200, 200))
    picture = Picture(above, joined([]), "grey")
    picture.add([(table, "blue"), (cube, "red")][::order])
    rows, columns = np.nonzero(picture.pixels[..., 0] > picture.pixels[..., 2])
    places = above.corner + above.pixel * (np.c_[columns, rows] + 0.5)
    assert places.min(axis=0) == pytest.approx([0.3, -0.5], abs=above.pixel)
    assert places.max(axis=0) == pytest.approx([0.7, -0.1], abs=above.pixel)
