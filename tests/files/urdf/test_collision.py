import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from fixtures.meshes import (
    CORNERS,
    arm,
    assert_same_points,
    binary_stl,
    collada,
    mesh,
    obj,
    placed,
    solid,
    write,
)

import linkfit
from linkfit.cli import main
from linkfit.files import link_shapes
from linkfit.files.robots import read_mechanism
from linkfit.files.urdf import collision
from linkfit.robot.frames import pose_from_xyz_rpy

MESHED = Path(__file__).parents[4] / "shared" / "meshed"
ORIGIN = '<origin xyz="0.1 0.2 0.3" rpy="0.4 0.5 0.6"/>'
IN_PACKAGE = solid(mesh("package://parts/meshes/part.obj"))


@pytest.fixture(autouse=True)
def no_ros(monkeypatch):
    for name in ("AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH", "ROS_PACKAGE_PATH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def home(tmp_path):
    """The robot's own folder. No search from it reaches `tmp_path`."""
    return tmp_path / "ws/src/robot/urdf"


def fore(folder, elements, **options):
    robot = linkfit.load(write(folder / "arm.urdf", arm(elements)), **options)
    return robot.mechanism.links["fore"]


def package(folder, name=None, size=1):
    write(folder / "meshes/part.obj", obj(size * CORNERS))
    if name:
        write(folder / "package.xml", f"<package><name>{name}</name></package>")


def assert_is_the_part(link):
    assert link.shape_faults == ()
    assert_same_points(placed(link.shapes[0]), CORNERS)


def test_primitives_have_their_sizes_and_poses(home):
    kinds = [
        '<box size="0.1 0.2 0.3"/>',
        '<cylinder radius="0.1" length="0.5"/>',
        '<sphere radius="0.1"/>',
        '<capsule radius="0.1" length="0.5"/>',
    ]
    shapes = fore(home, "".join(solid(kind, ORIGIN) for kind in kinds)).shapes
    assert [(shape.kind, shape.size.tolist(), shape.padding) for shape in shapes] == [
        ("box", [0.1, 0.2, 0.3], 0),
        ("cylinder", [0.2, 0.2, 0.5], 0),
        ("box", [0, 0, 0], 0.1),
        ("box", [0, 0, 0.5], 0.1),
    ]
    for shape in shapes:
        np.testing.assert_allclose(shape.pose, pose_from_xyz_rpy([0.1, 0.2, 0.3], [0.4, 0.5, 0.6]))


def assert_as_pinocchio(path, folder):
    pin = pytest.importorskip("pinocchio")
    links, model = read_mechanism(path).links, pin.buildModelFromUrdf(path)
    geometry = pin.buildGeomFromUrdf(model, str(path), pin.COLLISION, package_dirs=[str(folder)])
    assert sum(len(link.shapes) for link in links.values()) == len(geometry.geometryObjects)
    for theirs in geometry.geometryObjects:
        link, number = theirs.name.rsplit("_", 1)
        ours = links[link].shapes[int(number)]
        T = (model.frames[theirs.parentFrame].placement.inverse() * theirs.placement).homogeneous
        if ours.kind == "mesh":
            assert_same_points(placed(ours), theirs.geometry.vertices() @ T[:3, :3].T + T[:3, 3])


def test_meshes_are_where_pinocchio_has_them(home):
    moves = "<translate>0.1 0.2 0.3</translate><rotate>0 1 0 40</rotate>"
    files = {"a.obj": obj(), "b.stl": binary_stl(), "c.dae": collada(transform=moves)}
    files["d.dae"] = collada("<up_axis>Y_UP</up_axis>", moves)
    for name, content in files.items():
        write(home / name, content)
    solids = [solid(mesh(f"package://urdf/{name}", "1 -2 0.5"), ORIGIN) for name in files]
    assert_as_pinocchio(write(home / "arm.urdf", arm("".join(solids))), home.parent)


@pytest.mark.parametrize("name", ["panda", "ur5", "ur5e", "iiwa14", "m0609"])
def test_real_arms_are_as_pinocchio_has_them(name):
    if not MESHED.is_dir():
        pytest.skip("There are no real arms beside the project.")
    assert_as_pinocchio(next((MESHED / name).rglob("*.urdf")), MESHED / name)


@pytest.mark.parametrize(
    "address",
    [
        "../meshes/part.obj",
        "..\\meshes\\part.obj",
        "file://{}/meshes/part.obj",
        "{}/meshes/p%61rt.obj",
        "package://robot/meshes/part.obj",
        "model://robot/meshes/part.obj",
        "package://meshes/part.obj",
        "package://renamed_since/meshes/part.obj",
    ],
)
def test_a_mesh_of_its_own_package_is_found_unaided(home, address):
    package(home.parent)
    assert_is_the_part(fore(home, solid(mesh(address.format(home.parent)))))


def test_a_package_beside_it_is_known_by_its_declared_name(home):
    package(home.parents[1] / "parts", size=2)
    package(home.parents[1] / "vendor/parts-main", "parts")
    assert_is_the_part(fore(home, IN_PACKAGE))


@pytest.mark.parametrize("given", ["far", "far/install/parts/share", "far/install/parts/share/x"])
def test_packages_names_a_workspace_a_share_folder_or_the_package(tmp_path, home, given):
    package(tmp_path / "far/install/parts/share/x", "parts")
    (fault,) = fore(home, IN_PACKAGE).shape_faults
    assert "package://parts/meshes/part.obj is not found" in fault and "`packages=`" in fault
    package(home.parents[1] / "parts", "parts", size=2)
    assert_is_the_part(fore(home, IN_PACKAGE, packages=[tmp_path / given]))


@pytest.mark.parametrize("variable", ["AMENT_PREFIX_PATH", "ROS_PACKAGE_PATH"])
def test_ros_knows_where_packages_are(tmp_path, home, monkeypatch, variable):
    package(tmp_path / "opt/share/parts", "parts")
    monkeypatch.setenv(variable, str(tmp_path / "opt"))
    assert_is_the_part(fore(home, IN_PACKAGE))


def test_a_path_from_another_machine_is_sought_in_packages(tmp_path, home):
    package(tmp_path / "far/parts")
    element = solid(mesh("file:///absent/install/parts/share/parts/meshes/part.obj"))
    assert "is not found" in fore(home, element).shape_faults[0]
    assert_is_the_part(fore(home, element, packages=tmp_path / "far"))


def test_two_copies_need_a_choice_unless_one_is_ignored(home):
    package(home.parents[1] / "a/parts", "parts")
    package(home.parents[1] / "b/parts", "parts", size=2)
    assert "is in both" in fore(home, IN_PACKAGE).shape_faults[0]
    write(home.parents[1] / "b/COLCON_IGNORE", "")
    assert_is_the_part(fore(home, IN_PACKAGE))


@pytest.mark.skipif(os.name != "posix", reason="Only POSIX has sticky folders.")
def test_the_search_stays_out_of_a_shared_folder(home):
    package(home.parents[1] / "parts", "parts")
    home.parents[1].chmod(0o1755)
    assert "is not found" in fore(home, IN_PACKAGE).shape_faults[0]


def test_another_robots_mesh_of_the_same_name_is_not_taken(home):
    package(home.parents[1] / "other")
    assert fore(home, solid(mesh("package://meshes/part.obj"))).shape_faults
    package(home.parent)
    link = fore(home, solid(mesh("package://robot/meshes/part.obj")) + IN_PACKAGE)
    assert len(link.shapes) == len(link.shape_faults) == 1


def test_xacro_seeks_includes_and_meshes_in_the_same_places(tmp_path, home):
    pytest.importorskip("xacro")
    head = '<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    package(tmp_path / "far/parts")
    write(tmp_path / "far/parts/arm.xacro", arm(IN_PACKAGE).replace('<robot name="arm">', head))
    include = '<xacro:include filename="$(find parts)/arm.xacro"/>'
    path = write(home / "top.xacro", f"{head}{include}</robot>")
    for options in {"packages": tmp_path / "far"}, {"arguments": {"parts": tmp_path / "far/parts"}}:
        assert_is_the_part(linkfit.load(path, **options).mechanism.links["fore"])


@pytest.mark.parametrize(
    ("element", "words"),
    [
        (solid(mesh("gone.stl")), "gone.stl is not found"),
        (solid(mesh("x" * 5000)), "is not found"),
        (solid(mesh("empty.stl")), "empty.stl: it is empty"),
        (solid(mesh("part.obj", "1000 1000 1000")), "part.obj is 250 m long.*millimetres"),
        (solid(mesh("part.obj", "0.001 0.001 0.001")), "part.obj.*a thousand times too small"),
        (solid(mesh("inches.dae")), "6.3 mm long in the <unit>.*0.25 m long for MoveIt"),
        (solid(mesh("part.obj", "1 0 1")), "has a zero"),
        (solid(mesh("part.obj", "0.001")), "is not 3 finite numbers"),
        (solid(mesh("https://example.invalid/part.obj")), "nothing is fetched"),
        (solid('<mesh filename="part.obj" scael="2 2 2"/>'), "Did you mean 'scale'"),
        (solid('<box size="50 50 300"/>'), "<box> is 300 m long.*millimetres"),
        (solid('<sphere radius="0.1"/>', '<origin xyz="1e5 0 0"/>'), "beyond 10,000 m"),
        (solid('<box size="1 -1 1"/>'), "negative"),
        (solid('<cylinder radius="1"/>'), "length.* is missing"),
        (solid('<cone radius="1"/>'), "no shape 'cone'"),
        (solid('<sphere radius="1"/>', '<orign xyz="1 0 0"/>'), "Did you mean <origin>"),
        (solid('<sphere radius="1"/>', '<xacro:insert_block name="o"/>'), "unexpanded xacro"),
        (solid('<sphere radius="1"/>', tag="colision"), "Did you mean <collision>"),
        ("<collision/>", "no shape within"),
    ],
)
def test_a_fault_is_named_and_kinematics_still_works(home, element, words):
    write(home / "part.obj", obj())
    write(home / "empty.stl", "")
    write(home / "inches.dae", collada('<unit meter="0.0254"/>'))
    robot = linkfit.load(write(home / "arm.urdf", arm(element)))
    np.testing.assert_allclose(robot.forward_kinematics([0, 0])[:3, 3], [0.9, 0, 0.2], atol=1e-12)
    link = robot.mechanism.links["fore"]
    (fault,) = link.shape_faults
    assert re.match(f"Link 'fore': .*{words}", fault) and not link.shapes


def test_a_collada_file_in_millimetres_needs_no_scale(home):
    write(home / "part.dae", collada('<unit meter="0.001"/>', "<scale>1000 1000 1000</scale>"))
    assert_is_the_part(fore(home, solid(mesh("part.dae"))))


def test_a_gantry_may_have_long_and_small_parts(home):
    write(home / "part.obj", obj())
    text = arm(solid(mesh("part.obj", "36 1 1")) + solid(mesh("part.obj", "0.03 0.03 0.03")))
    text = text.replace('"continuous">', '"prismatic"><limit lower="0" upper="8"/>', 1)
    link = linkfit.load(write(home / "arm.urdf", text)).mechanism.links["fore"]
    assert (len(link.shapes), link.shape_faults) == (2, ())


def test_all_of_a_robots_triangles_have_a_limit(home, monkeypatch):
    monkeypatch.setattr(link_shapes, "MAX_TRIANGLES", 7)
    write(home / "part.obj", obj())
    assert "more than 7 triangles" in fore(home, 2 * solid(mesh("part.obj"))).shape_faults[0]


def test_a_link_without_collision_is_what_it_shows(home):
    write(home / "part.obj", obj())
    shown = solid(mesh("part.obj"), tag="visual")
    assert_is_the_part(link := fore(home, shown))
    assert link.shapes_are_visual
    link = fore(home, shown + solid('<sphere radius="0.1"/>'))
    assert [shape.kind for shape in link.shapes] == ["box"] and not link.shapes_are_visual


def test_a_lost_visual_mesh_is_a_fault_only_if_nothing_else_collides(home):
    shown = solid(mesh("gone.dae"), tag="visual")
    with pytest.warns(linkfit.LinkfitWarning, match="fore is passed over.*gone.dae"):
        assert fore(home, shown).shape_faults == ()
    robot = linkfit.load(write(home / "arm.urdf", arm(shown, upper="")))
    assert "gone.dae" in robot.mechanism.links["fore"].shape_faults[0]


def test_meshes_are_read_only_when_needed(home, monkeypatch):
    write(home / "part.obj", obj())
    path, joints = write(home / "arm.urdf", arm(solid(mesh("part.obj")))), home / "q.csv"
    joints.write_text("shoulder,elbow\n0.1,0.2\n")
    with monkeypatch.context() as patch:
        patch.delattr(collision, "read_mesh_and_unit")
        assert main(["fk", str(path), str(joints)]) == 0
        patch.chdir(home)
        mechanism = pickle.loads(pickle.dumps(linkfit.load("arm.urdf").mechanism))
    assert_is_the_part(mechanism.links["fore"])


@pytest.mark.parametrize("output", ["part.obj", "arm.srdf"])
def test_no_output_replaces_a_mesh_or_the_srdf(home, capsys, output):
    write(home / "part.obj", obj())
    srdf = write(
        home / "arm.srdf", '<robot><disable_collisions link1="base" link2="fore"/></robot>'
    )
    path, before = (
        write(home / "arm.urdf", arm(solid(mesh("part.obj")))),
        (home / output).read_text(),
    )
    assert main(["export", str(path), "--srdf", str(srdf), "-o", str(home / output)]) == 2
    robot = linkfit.load(path, srdf=srdf)
    with pytest.raises(linkfit.LinkfitError, match="also an input"):
        linkfit.export(robot, home / output)
    assert (home / output).read_text() == before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"packages": ["absent"]}, "takes folders"),
        ({"link_radius": 50}, "looks like millimetres"),
        ({"link_radius": 0}, "above 0"),
        ({"link_radius": np.inf}, "link_radius"),
        ({"link_radius": np.nan}, "link_radius"),
    ],
)
def test_wrong_options_are_refused(options, words):
    with pytest.raises(linkfit.LinkfitError, match=words):
        linkfit.load("jack", **options)
