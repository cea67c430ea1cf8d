import pickle

import numpy as np
import pytest
import trimesh
from fixtures.judge import SHARED, meshed_arm
from fixtures.shaped import clutter
from hypothesis import given, settings, strategies as st

import linkfit
from linkfit.robot import workspace

STRAIGHT = np.zeros(5)  # The boom lies along x, at y = 0.11 and z = 0.22.


def anywhere(robot, count, seed=0):
    return workspace.random_configurations(robot.chain, count, seed)


def ball(position, radius, **more):
    return {"name": "ball", "shape": "sphere", "radius": radius, "position": position} | more


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_contacts_agree_with_coal(shaped, seed):
    robot, judge = shaped
    obstacles, q = clutter(seed), anywhere(robot, 1500, seed)
    found, true = (
        robot.collides(q, linkfit.load_scene(obstacles)),
        judge.place(obstacles).collides(q),
    )
    assert 0.05 < true.mean() < 0.95
    assert not (true & ~found).any()
    assert (judge.distance(q[found & ~true]) < 2e-4).all()


def test_small_batches_and_sorted_large_ones_agree(shaped):
    robot, _ = shaped
    q, scene = anywhere(robot, 3000), linkfit.load_scene(clutter(0))
    small = np.concatenate([robot.collides(part, scene) for part in np.split(q, 100)])
    assert (robot.collides(q.reshape(30, 100, 5), scene).ravel() == small).all()


@pytest.mark.parametrize("seed", range(3))
def test_clearance_is_never_more_than_the_truth_and_is_exact_when_near(shaped, seed):
    robot, judge = shaped
    obstacles, q = clutter(seed), anywhere(robot, 250, seed)
    found = robot.clearance(q, linkfit.load_scene(obstacles)).distance
    true = judge.place(obstacles).distance(q)
    assert (found <= true + 1e-6).all()
    assert (true - found).max() < 0.002
    near = (true > 2e-4) & (true < 0.01)
    assert near.any()
    np.testing.assert_allclose(found[near], true[near], atol=1e-4)


@pytest.mark.parametrize("gap", [0.0005, 0.001, 0.004, 0.02])
def test_a_known_gap_and_its_names(shaped, gap):
    robot, _ = shaped
    scene = linkfit.load_scene([ball([0.52, 0.03, 0.24 + 0.03 + gap], 0.03)])
    found = robot.clearance(STRAIGHT, scene)
    assert not robot.collides(STRAIGHT, scene)
    assert found.between == ("slide", "ball")
    assert gap - (1e-4 if gap < 0.01 else 1e-3) < found.distance <= gap


def test_a_thing_wholly_inside_a_link_touches_it_and_one_in_a_hole_does_not(shaped):
    robot, _ = shaped
    in_the_turret, in_the_tubes_wall = [0, 0, 0.17], [0.2, 0.11, 0.22 + 0.032]
    in_the_bore, in_the_ring = [0.2, 0.11, 0.22], [0.74, 0.03, 0.22]
    for place in (in_the_turret, in_the_tubes_wall, in_the_bore, in_the_ring):
        cloud = {"name": "cloud", "shape": "points", "points": np.array([place, [1, 1, 1]])}
        for thing in (ball(place, 0.002), cloud):
            touches = robot.collides(STRAIGHT, linkfit.load_scene([thing]))
            assert touches == (place in (in_the_turret, in_the_tubes_wall))


def test_a_mesh_is_as_its_primitive_and_may_be_a_whole_room(shaped, tmp_path):
    robot, _ = shaped
    q = anywhere(robot, 600)
    trimesh.creation.box([0.5, 0.6, 0.004]).subdivide().export(tmp_path / "board.stl")
    trimesh.creation.box([4, 4, 4]).export(tmp_path / "room.stl")
    place = {"name": "board", "position": [0.4, 0, 0.4]}
    as_box = linkfit.load_scene([place | {"shape": "box", "size": [0.5, 0.6, 0.004]}])
    as_mesh = place | {"shape": "mesh", "file": str(tmp_path / "board.stl")}
    room = {"name": "room", "shape": "mesh", "file": str(tmp_path / "room.stl")}
    expected = robot.collides(q, as_box)
    assert (expected & ~robot.collides(q)).any()
    assert (robot.collides(q, linkfit.load_scene([as_mesh, room])) == expected).all()


def test_a_cloud_is_as_its_points(shaped):
    robot, _ = shaped
    points = np.random.default_rng(0).uniform([0.3, -0.5, 0], [0.8, 0.5, 0.6], (150, 3))
    cloud = {"name": "cloud", "shape": "points", "points": points, "radius": 0.01}
    balls = [ball(point.tolist(), 0.01, name=f"b{k}") for k, point in enumerate(points)]
    q = anywhere(robot, 500)
    expected = robot.collides(q, linkfit.load_scene(balls))
    assert (expected & ~robot.collides(q)).any()
    assert (robot.collides(q, linkfit.load_scene([cloud])) == expected).all()


def test_what_the_tool_holds_meets_the_scene_and_the_arm(shaped):
    robot, _ = shaped
    held = ball([0.2, 0, 0], 0.02, name="held", attached=True)
    post = ball([0.85, 0.03, 0.22 + 0.055], 0.03)
    found = robot.clearance(STRAIGHT, linkfit.load_scene([held, post]))
    assert found.between == ("held", "ball")
    assert found.distance == pytest.approx(0.005, abs=1e-4)
    backwards = held | {"position": [-0.1, 0, 0]}
    assert robot.clearance(STRAIGHT, linkfit.load_scene([backwards])).between == ("held", "slide")
    allowed = {"obstacles": [backwards], "allow": [["held", "slide"]]}
    assert not robot.collides(STRAIGHT, linkfit.load_scene(allowed))


def test_an_allowed_pair_hides_no_other(shaped):
    robot, _ = shaped
    for x, touches in ((0.5, False), (0.63, True)):
        scene = {"obstacles": [ball([x, 0.03, 0.22], 0.03)], "allow": [["slide", "ball"]]}
        assert robot.collides(STRAIGHT, linkfit.load_scene(scene)) == touches


def test_a_link_that_stands_still_may_stand_on_something(shaped):
    table = {"name": "table", "shape": "box", "size": [2, 2, 0.1], "position": [0, 0, -0.049]}
    assert not shaped[0].collides(STRAIGHT, linkfit.load_scene([table]))


@pytest.mark.parametrize(
    ("scene", "words"),
    [
        (
            {"obstacles": [ball([1, 1, 1], 0.1, name="boom")], "allow": [["boom", "hand"]]},
            "both a link",
        ),
        ({"obstacles": [ball([1, 1, 1], 0.1)], "allow": [["ball", "bom"]]}, "Did you mean 'boom'"),
        ({"obstacles": [ball([1, 1, 1], 0.1)], "frame": "boom"}, "stands still"),
    ],
)
def test_a_scene_that_does_not_suit_the_arm_is_refused(shaped, scene, words):
    with pytest.raises(linkfit.LinkfitError, match=words):
        shaped[0].collides(STRAIGHT, linkfit.load_scene(scene))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_a_posture_that_is_no_number_is_never_free(shaped, value):
    q = np.array([STRAIGHT, [value, 0, 0, 0, 0], STRAIGHT])
    assert shaped[0].collides(q).tolist() == [False, True, False]
    assert np.isnan(shaped[0].clearance(q).distance).tolist() == [False, True, False]


def test_postures_beyond_the_limits_are_checked_too(shaped):
    robot, judge = shaped
    q = np.random.default_rng(0).uniform([-20, -7, -7, -0.5, -7], [20, 7, 7, 0.5, 7], (1500, 5))
    assert not (judge.place([]).collides(q) & ~robot.collides(q)).any()


def test_random_configurations_are_free_and_a_longer_draw_extends_a_shorter(shaped):
    robot, judge = shaped
    q = robot.random_configurations(700, 3)
    assert judge.place([]).collides(anywhere(robot, 700, 3)).any()
    assert not judge.collides(q).any()
    np.testing.assert_array_equal(robot.random_configurations(5, 3), q[:5])


def test_an_arm_of_unknown_shape_says_so_and_a_known_one_survives_pickling(shaped):
    with pytest.raises(linkfit.LinkfitError, match="link_radius="):
        linkfit.load("jack").collides([0, 0, 0])
    robot = linkfit.load("ur5e")
    q = anywhere(robot, 50)
    expected = robot.collides(q)
    assert (pickle.loads(pickle.dumps(robot)).collides(q) == expected).all()


@pytest.mark.skipif(not (SHARED / "meshed").exists(), reason="needs the shared meshes")
@pytest.mark.parametrize("name", ["panda", "ur5e"])
def test_real_meshes(name):
    robot, judge = meshed_arm(name)
    q = anywhere(robot, 3000)
    found, true = robot.collides(q), judge.collides(q)
    assert not (true & ~found).any()
    assert (judge.distance(q[found & ~true]) < 2e-4).all()


def test_many_turns_of_an_endless_joint_change_no_clearance(shaped):
    robot, _ = shaped
    q, scene = anywhere(robot, 200), linkfit.load_scene(clutter(0))
    turned = q + [2 * np.pi * 5000, 0, 0, 0, 0]
    found, expected = (robot.clearance(one, scene).distance for one in (turned, q))
    np.testing.assert_allclose(found, expected, atol=5e-5)


def test_a_triangle_with_no_area_touches_as_its_edge_does(shaped):
    robot, _ = shaped
    line = np.array([[x, 0.0017, 0.013] for x in (0.213, 0.57, 0.93)])
    wire = {"name": "wire", "shape": "mesh", "vertices": line, "faces": [[0, 1, 2]]}
    for q in robot.random_configurations(100, 0):
        T = robot.forward_kinematics(q)
        across = line[1] + [[0.3, 0, 0.02], [0.3, 0.02, -0.02], [0.3, -0.02, -0.02]]
        plate = wire | {"name": "plate", "vertices": across @ T[:3, :3].T + T[:3, 3]}
        held = wire | {"attached": True}
        links = [["wire", name] for name in ("base", "turret", "boom", "slide", "wrist")]
        scene = linkfit.load_scene({"obstacles": [held, plate], "allow": links})
        assert robot.collides(q, scene)
