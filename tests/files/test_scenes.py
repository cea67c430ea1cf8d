"""`linkfit.load_scene`."""

import json
from contextlib import suppress

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings, strategies as st
from scipy.spatial.transform import Rotation

import linkfit
from linkfit import LinkfitError, LinkfitWarning
from linkfit.files import scenes
from linkfit.storage import check_output
from linkfit.storage.writing import all_or_nothing

BOX = {"name": "table", "shape": "box", "size": [0.8, 0.6, 0.02], "position": [0.5, 0, -0.1]}
MIRRORED = {"shape": "points", "points": [[100, 200, 300]], "scale": [1, -1, 1]}
CLOUD = np.random.default_rng(0).random((50, 3))


def shape_of(entry, **scene):
    return linkfit.load_scene({"obstacles": [entry], **scene}).obstacles[0].shape


def test_a_yaml_file_gives_each_kind_of_obstacle(tmp_path, caplog):
    trimesh.creation.box([100, 200, 300]).export(tmp_path / "crate.stl")
    (path := tmp_path / "cell.yaml").write_text("""
      frame: world
      allow: [[part, table]]
      obstacles:
        - {name: table, shape: box, size: [0.8, 0.6, 2e-2], position: {x: 1, z: 3, y: 2}}
        - {name: pipe, shape: cylinder, radius: 30mm, length: 1, rpy: [90deg, 0, 0]}
        - {name: part, shape: sphere, radius: 0.05, attached: yes}
        - {name: crate, shape: mesh, file: crate.stl, scale: 1e-3}
        - {shape: points, points: [[0, 0, 1], [0, 1, 0]], radius: 0.01}
    """)
    with caplog.at_level("INFO", "linkfit"):
        scene = linkfit.load_scene(path)
    assert "5 obstacles, with part on the tool" in caplog.text
    table, pipe, part, crate, cloud = (obstacle.shape for obstacle in scene.obstacles)
    assert table.size.tolist() == [0.8, 0.6, 0.02] and table.pose[:3, 3].tolist() == [1, 2, 3]
    assert pipe.size.tolist() == [0.06, 0.06, 1] and pipe.pose[:3, 2].tolist() == [0, -1, 0]
    assert part.padding == 0.05 and [one.attached for one in scene.obstacles].index(True) == 2
    assert np.allclose(np.ptp(crate.vertices, axis=0), [0.1, 0.2, 0.3]) and len(crate.faces) == 12
    assert cloud.padding == 0.01 and scene.obstacles[4].name == "obstacle 5"
    assert scene.allow == {frozenset(["part", "table"])} and scene.frame == "world"
    with all_or_nothing(), pytest.raises(LinkfitError, match="also an input"):
        check_output(cloud_file := tmp_path / "cloud.csv")
        np.savetxt(cloud_file, CLOUD, delimiter=",")
        shape_of({"shape": "points", "file": cloud_file})


def test_every_form_of_an_orientation_agrees_with_scipy():
    rotation = Rotation.from_euler("xyz", [0.3, -0.4, 2.0])
    x, y, z, w = rotation.as_quat()
    for entry, scene in [
        ({"quaternion_xyzw": rotation.as_quat() * 1.01}, {}),
        ({"quaternion_wxyz": [w, x, y, z]}, {}),
        ({"quaternion_wxyz": {"x": x, "y": y, "z": z, "w": w}}, {}),
        ({"rpy": (0.3, -0.4, 2)}, {}),
        ({"rpy": np.degrees([0.3, -0.4, 2])}, {"angle_unit": "deg"}),
    ]:
        assert np.allclose(shape_of(BOX | entry, **scene).pose[:3, :3], rotation.as_matrix())


def test_a_scene_may_state_its_unit():
    entry = BOX | {"size": [800, 600, "2cm"], "position": [500, 0, -100]}
    found = shape_of(entry, length_unit="mm")
    assert np.allclose(found.size, BOX["size"]) and np.allclose(found.pose[:3, 3], BOX["position"])
    assert shape_of(BOX | {"size": [60, 60, 5]}, length_unit="m").size[0] == 60
    assert shape_of(BOX | {"size": [1000, 1000, 0.1]}).size[0] == 1000  # A floor.


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"postion": [0, 0, 1]}, "Did you mean 'position'"),
        ({"radius": 1}, "shape: box takes no key 'radius'"),
        ({"size": None}, "needs its size"),
        ({"shape": None}, "has no shape"),
        ({"shape": "cube"}, "no shape 'cube'"),
        ({"size": [1, 1]}, r"takes \[x, y, z\]"),
        ({"size": [1, -1, 1]}, "above zero"),
        ({"size": [1, np.nan, 1]}, "finite"),
        ({"size": [1, True, 1]}, "finite"),
        ({"size": [800, 600, 20]}, "looks like millimetres"),
        ({"size": ["800mm", 600, 20]}, "600 has no unit"),
        ({"size": ["1kg", "1m", "1m"]}, "no unit of length"),
        ({"position": [500, 0, 100]}, "looks like millimetres"),
        ({"position": [0, 0, 30], "attached": True}, "looks like millimetres"),
        ({"rpy": [0, 0, 90]}, "angle_unit: deg"),
        ({"rpy": [0, 5, 0]}, "looks like degrees"),
        ({"rpy": [0, 0, 1], "quaternion_xyzw": [0, 0, 0, 1]}, "both give its orientation"),
        ({"quaternion": [0, 0, 0, 1]}, "quaternion_xyzw or quaternion_wxyz"),
        ({"quaternion_xyzw": [0, 0, 1, 1.57]}, "length 1"),
        ({"attached": "tool0"}, "true or false"),
    ],
)
def test_a_wrong_obstacle_is_refused_by_name_and_line(tmp_path, change, words):
    entry = {key: value for key, value in (BOX | change).items() if value is not None}
    text = f"obstacles:\n- {json.dumps(BOX | {'name': 'first'})}\n- {json.dumps(entry)}"
    (path := tmp_path / "cell.yaml").write_text(text)
    with pytest.raises(LinkfitError, match=f"line 3: obstacle 'table': .*{words}"):
        linkfit.load_scene(path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"obstacle": [BOX]}, "Did you mean 'obstacles'"),
        ({"obstacles": None}, "list of obstacles"),
        ({"obstacles": ["table"]}, "needs keys"),
        ({"problems": [{}, {}]}, "holds 2 problems"),
        ({"obstacles": [], "allow": ["a", "b"]}, "pairs of names"),
        ({"obstacles": [], "length_unit": "deg"}, "one of m, cm"),
        ({"obstacles": [BOX, BOX], "allow": [["table", "hand"]]}, "could mean either"),
        ({"obstacles": [BOX | {"rpy": [0, 0, 2]}], "length_unit": "in"}, "degrees"),
        ({"obstacles": [BOX] * 10_001}, "at most 10,000"),
        ([{"shape": "mesh", "vertices": np.eye(3), "faces": [[1, 2, 3]]}], "from 0"),
        ([{"shape": "mesh", "vertices": 500 * np.eye(3), "faces": [[0, 1, 2]]}], "scale: 0.001"),
        ([{"shape": "mesh", "file": "package://cell/a.stl"}], "as a path"),
        ({"obstacles": [MIRRORED], "length_unit": "mm"}, "on top of it"),
        ([{"shape": "mesh", "file": "absent.stl"}], "no such mesh"),
        ([{"shape": "points", "points": CLOUD.T}], "rows of three"),
        ([{"shape": "points", "points": CLOUD * 1000}], "millimetres"),
        ([{"shape": "points", "points": CLOUD * np.nan}], "none of its 50 points"),
        ([{"shape": "points", "points": np.r_[CLOUD, [[1e30, 0, 0]]]}], "from its origin"),
        ([{"shape": "points", "file": "a.pcd"}], "PLY, XYZ"),
        ([{"shape": "points", "file": "absent.npy"}], "cannot read"),
    ],
)
def test_a_wrong_scene_is_refused(content, words):
    with pytest.raises(LinkfitError, match=words):
        linkfit.load_scene(content)


def test_obstacles_of_one_name_all_count():
    with pytest.warns(LinkfitWarning, match="Several obstacles are named table"):
        scene = linkfit.load_scene([BOX, BOX | {"name": "table (2)"}, BOX])
    assert [one.name for one in scene.obstacles] == ["table", "table (2)", "table (3)"]


def test_a_depth_cameras_gaps_are_dropped_and_counted():
    image = CLOUD.reshape(5, 10, 3).astype(np.float32)
    image[0, :4, 2] = [np.nan, np.inf, np.nan, np.nan]
    with pytest.warns(LinkfitWarning, match="4 of the 50 points"):
        found = shape_of({"shape": "points", "points": image})
    image[:] = 0
    assert np.allclose(found.vertices, CLOUD[4:])


WRITERS = {
    "a.npy": lambda path: np.save(path, CLOUD),
    "fields.npy": lambda path: np.save(path, np.rec.fromarrays(CLOUD.T[::-1], names="z,y,x")),
    "a.ply": lambda path: trimesh.PointCloud(CLOUD).export(path),
    "text.ply": lambda path: trimesh.PointCloud(CLOUD).export(path, encoding="ascii"),
    "a.xyz": lambda path: np.savetxt(path, np.c_[CLOUD, 255 * CLOUD]),
    "a.csv": lambda path: np.savetxt(
        path, 1000 * CLOUD[:, ::-1], delimiter=",", header="z [mm],y [mm],x [mm]", comments=""
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_clouds_are_read_from_files(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    assert np.allclose(shape_of({"shape": "points", "file": path}).vertices, CLOUD, atol=1e-6)
    if name.endswith(("npy", "ply")):
        path.write_bytes(path.read_bytes()[:-200])
        with pytest.raises(LinkfitError, match="damaged"):
            shape_of({"shape": "points", "file": path})


def test_a_mesh_that_is_taken_as_points_is_told_of(tmp_path):
    trimesh.creation.box([1, 1, 1]).export(path := tmp_path / "crate.ply", encoding="ascii")
    with pytest.warns(LinkfitWarning, match="only its vertices"):
        assert (
            np.abs(shape_of({"shape": "points", "file": path}).vertices).tolist() == [[0.5] * 3] * 8
        )


def test_points_are_counted_over_the_whole_scene(monkeypatch):
    monkeypatch.setattr(scenes, "MAX_POINTS", 80)
    with pytest.raises(LinkfitError, match="over 80 points"):
        linkfit.load_scene([{"shape": "points", "points": CLOUD}] * 2)


KEYS = "name shape size radius length position rpy quaternion_xyzw scale points vertices faces file"
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["1mm", "x", ""]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("xyz"), inner),
)
SOUND = [
    BOX,
    {"shape": "cylinder", "radius": 1, "length": 1},
    {"shape": "points", "points": CLOUD},
    {"shape": "mesh", "vertices": np.eye(3), "faces": [[0, 1, 2]]},
]


@settings(max_examples=400)
@given(st.sampled_from(SOUND), st.sampled_from(KEYS.split()), VALUES)
@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
def test_any_value_gives_a_sound_shape_or_a_clear_error(entry, key, value):
    with suppress(LinkfitError):
        found = shape_of(entry | {key: value})
        assert all(np.isfinite(x).all() for x in (found.pose, found.size, found.vertices))


def test_the_shared_problems_load_whole(shared):
    problem = json.loads((shared / "scenes" / "ur5_cage.json").read_text())["problems"][0]
    found = linkfit.load_scene(problem).obstacles
    for obstacle, entry in zip(found, problem["obstacles"], strict=True):
        turned = Rotation.from_quat(entry["quaternion_xyzw"]).as_matrix()
        assert np.allclose(obstacle.shape.pose[:3], np.c_[turned, entry["position"]])
