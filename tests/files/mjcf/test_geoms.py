"""An MJCF arm's shapes are what MuJoCo collides."""

import numpy as np
import pytest
from fixtures.meshes import CORNERS, assert_same_points, obj, placed, volume, write

import linkfit
from linkfit.identify.calibration.placing import with_moves
from linkfit.robot import frames

mujoco = pytest.importorskip("mujoco")

INERTIAL = '<inertial mass="1" pos="0 0 0" diaginertia="1 1 1"/>'
BALL = '<geom size="0.05"/>'
MESH = '<geom type="mesh" mesh="part" pos="0.1 0.2 0.3" euler="0 0 90"/>'
ASSET = '<compiler meshdir="meshes"/><asset><mesh file="part.obj" scale="1 2 1"/></asset>'


def load(folder, c=BALL, a=BALL, b=BALL, more="", **options):
    """Three bodies in a row, with these geoms."""
    bodies = "".join(
        f'<body name="{name}" pos="0.3 0 0">{INERTIAL}<joint name="{name}"/>{geoms}'
        for name, geoms in (("a", a), ("b", b), ("c", c))
    )
    text = f"<mujoco>{more}<worldbody>{bodies}</body></body></body></worldbody></mujoco>"
    return linkfit.load(write(folder / "arm.xml", text), **{"tip": "c"} | options)


def test_primitives_have_full_sizes(tmp_path):
    geoms = (
        '<geom type="box" size="0.1 0.2 0.3"/><geom type="cylinder" size="0.1 0.25"/>'
        '<geom size="0.1"/><geom type="capsule" size="0.1" fromto="0 0 0 0.5 0 0"/>'
        '<geom size="1" contype="0" conaffinity="0"/>'
    )
    shapes = load(tmp_path, geoms).mechanism.links["c"].shapes
    assert [(shape.kind, shape.size.tolist(), shape.padding) for shape in shapes] == [
        ("box", [0.2, 0.4, 0.6], 0),
        ("cylinder", [0.2, 0.2, 0.5], 0),
        ("box", [0, 0, 0], 0.1),
        ("box", [0, 0, 0.5], 0.1),
    ]
    np.testing.assert_allclose(
        np.abs(shapes[3].pose[:3, 2:].T), [[1, 0, 0], [0.25, 0, 0]], atol=1e-12
    )


def test_an_ellipsoid_is_closely_enclosed(tmp_path):
    robot = load(tmp_path, '<geom type="ellipsoid" size="0.1 0.2 0.4"/>')
    (shape,), radii = robot.mechanism.links["c"].shapes, np.array([0.1, 0.2, 0.4])
    a, b, c = (shape.vertices / radii)[shape.faces.T]
    normals = np.cross(b - a, c - a)
    assert ((normals * a).sum(axis=1) / np.linalg.norm(normals, axis=1)).min() >= 1 - 1e-12
    assert np.linalg.norm(a, axis=1).max() < 1.004


def test_a_height_field_on_a_body_is_boxed(tmp_path):
    asset = '<asset><hfield name="h" nrow="2" ncol="2" size="0.1 0.2 0.3 0.1"/></asset>'
    (box,) = (
        load(tmp_path, '<geom type="hfield" hfield="h"/>', more=asset).mechanism.links["c"].shapes
    )
    np.testing.assert_allclose([*box.size, box.pose[2, 3]], [0.2, 0.4, 0.4, 0.1])


def test_a_mesh_is_its_convex_hull(tmp_path):
    dented = obj().replace("f 2 3 4", "v 0.02 0.02 0.01\nf 2 3 5\nf 3 4 5\nf 4 2 5")
    write(tmp_path / "meshes/part.obj", dented)
    robot = load(tmp_path, MESH, more=ASSET)
    (shape,), (x, y, z) = robot.mechanism.links["c"].shapes, CORNERS.T
    assert_same_points(placed(shape), np.c_[0.1 - 2 * y, 0.2 + x, 0.3 + z])
    assert volume(shape) == pytest.approx(0.25 * 0.25 * 0.0625 / 6)
    assert tmp_path / "meshes/part.obj" in robot.mechanism.files


def test_a_faulty_mesh_is_named_and_a_model_can_be_given_it_later(tmp_path):
    robot = load(tmp_path, MESH, more=ASSET)
    assert "part.obj" in robot.mechanism.links["c"].shape_faults[0]
    linkfit.save(robot, tmp_path / "arm.linkfit")
    write(tmp_path / "elsewhere/meshes/part.obj", obj())
    links = linkfit.load(tmp_path / "arm.linkfit", packages=tmp_path / "elsewhere").mechanism.links
    assert [(len(link.shapes), link.shape_faults) for link in links.values()][1:] == [(1, ())] * 3
    write(tmp_path / "meshes/part.obj", obj(1000 * CORNERS))
    assert "millimetres" in load(tmp_path, MESH, more=ASSET).mechanism.links["c"].shape_faults[0]


def test_what_is_not_checked_is_named(tmp_path):
    floor = '<worldbody><geom name="floor" type="plane" size="1 1 1"/></worldbody>'
    robot = load(tmp_path, a='<geom size="1" contype="0" conaffinity="0"/>', more=floor)
    with pytest.warns(linkfit.LinkfitWarning) as said:
        shaped = [name for name, link in robot.mechanism.links.items() if link.shapes]
    assert shaped == ["b", "c"]
    assert "(floor)" in str(said[0].message) and "collides: a." in str(said[1].message)


APART = '<geom name="{}" size="0.05" contype="{}" conaffinity="{}"/>'
EXCLUDE = '<contact><exclude body1="c" body2="a"/></contact>'


@pytest.mark.parametrize(
    ("masks", "more", "excluded"),
    [
        ([(1, 1), (1, 1), (1, 1)], EXCLUDE, {"a c"}),
        ([(1, 1), (3, 3), (2, 2)], "", {"a c"}),
        ([(1, 1), (3, 3), (0, 0)], '<contact><pair geom1="a" geom2="c"/></contact>', {"b c"}),
        ([(1, 0), (1, 0), (1, 0)], "", set()),  # A machine still collides with itself.
    ],
)
def test_pairs_are_excluded_as_the_file_says(tmp_path, masks, more, excluded):
    geoms = {name: APART.format(name, *mask) for name, mask in zip("abc", masks, strict=True)}
    linkfit.save(load(tmp_path, **geoms, more=more), tmp_path / "arm.linkfit")
    mechanism = linkfit.load(tmp_path / "arm.linkfit").mechanism
    assert {" ".join(sorted(pair)) for pair in mechanism.excluded} == excluded
    assert mechanism.links["c"].shapes


def test_an_export_leaves_geoms_in_place_when_a_calibration_moves_their_body(tmp_path):
    geoms = f'{BALL}<frame pos="0 0.1 0">{BALL}<site name="s"/></frame>'
    hand = f'{BALL}<body name="hand" pos="0.2 0 0" euler="10 20 30">{geoms}</body>'
    robot = load(tmp_path, hand, tip="hand", tool=[0, 0, 0.15])
    move = frames.pose_from_xyz_rpy([0.01, 0, 0], [0, 0.02, 0])
    linkfit.export(
        with_moves(robot, [np.eye(4)] * 3 + [move], corrects_tip=True), tmp_path / "new.xml", "mjcf"
    )
    old, new = (
        mujoco.MjData(mujoco.MjModel.from_xml_path(str(tmp_path / name)))
        for name in ("arm.xml", "new.xml")
    )
    for data in (old, new):
        mujoco.mj_kinematics(data.model, data)
    assert np.linalg.norm(old.body("hand").xpos - new.body("hand").xpos) > 0.15
    for name in ("geom_xpos", "geom_xmat", "site_xpos"):
        np.testing.assert_allclose(getattr(new, name), getattr(old, name), atol=1e-9)
