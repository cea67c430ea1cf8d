"""Answers that are free of collision, from fixed starts."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fixtures.judge import meshed_arm
from fixtures.solvers import assert_reaches, half_meshed, solver

import linkfit
from linkfit import LinkfitError, LinkfitWarning, Status
from linkfit.ik import schedule
from linkfit.ik.guard import Guard
from linkfit.robot import workspace

# The UR5e's tool points down, and its elbow up.
DOWN = np.array([0.4, -1.3, 1.6, -1.9, -1.57, 0.3])
READY = np.array([0.0, -0.3, 0.0, -2.0, 0.0, 1.7, 0.8])  # The same for the Panda.


@pytest.fixture(scope="module")
def ur():
    return linkfit.learn_ik(linkfit.load("ur5e"), learn=False)


@pytest.fixture(scope="module")
def panda():
    return linkfit.learn_ik(linkfit.load("panda"), learn=False)


def ball(position, radius):
    obstacle = {"name": "ball", "shape": "sphere", "radius": radius, "position": list(position)}
    return linkfit.load_scene([obstacle])


def elbow(robot, q):
    return robot.skeleton(q)[3 if len(q) == 6 else 4]


def test_the_codes_of_release_0_1_stand():
    assert (Status.PATH_BREAK.code, Status.IN_COLLISION.code) == (6, 7)


@pytest.mark.parametrize("name", ["ur", "panda"])
def test_every_pose_of_a_free_posture_gets_a_free_answer(name, request):
    ik = request.getfixturevalue(name)
    robot = ik.robot
    poses = robot.forward_kinematics(robot.random_configurations(9000))
    assert robot.collides(solver(robot.name).solve(poses).q).mean() > 0.02
    near = workspace.random_configurations(robot.chain, 300, 1)
    for q in (ik.solve(poses).q, ik.solve(poses[:300], near).q):
        assert_reaches(robot, q, poses[: len(q)], 1e-5)
        assert not robot.collides(q).any()
    placed = ik.solve(poses[:500, :3, 3], direction=poses[:500, :3, 2])
    assert placed.solved.all() and not robot.collides(placed.q).any()


@pytest.mark.parametrize("name", ["ur5e", "panda"])
def test_no_answer_touches_by_the_true_meshes(shared, name):
    robot, judge = meshed_arm(name)
    ik = linkfit.learn_ik(robot, learn=False)
    one = ik.solve(robot.forward_kinematics(robot.random_configurations(500)))
    assert one.solved.all() and not judge.collides(one.q).any()


def test_a_long_batch_on_meshes_is_free_and_loses_nothing_to_the_covers():
    robot = half_meshed(linkfit.load("ur5e"))
    ik = linkfit.learn_ik(robot, learn=False)
    poses = robot.forward_kinematics(workspace.random_configurations(robot.chain, 4000, 0))
    poses[:2, 0, 3] = 5, np.nan
    whole, parts = ik.solve(poses), [ik.solve(part) for part in np.split(poses, 8)]
    np.testing.assert_array_equal(whole.status, np.concatenate([part.status for part in parts]))
    assert set(whole.status) == {"solved", "in_collision", "out_of_reach", "bad_input"}
    q = whole.q[whole.solved]
    assert_reaches(robot, q, poses[whole.solved], 1e-5)
    assert not robot.collides(q).any()
    assert Guard(robot, None, None).covers_touch(q).any()


def test_all_branches_are_just_the_free_ones_and_near_takes_the_nearest(ur):
    q = workspace.random_configurations(ur.robot.chain, 600, 0)
    poses, geometry = ur.robot.forward_kinematics(q), solver("ur5e")
    every = ur.solve_all(poses)
    np.testing.assert_array_equal(
        every.count, (~ur.robot.collides(geometry.solve_all(poses).q)).sum(1)
    )
    assert (~ur.robot.collides(every.q)).sum() == every.count.sum()
    assert set(every.status) == {"solved", "in_collision"}
    for row in np.flatnonzero(ur.robot.collides(q) & every.solved)[:40]:
        branches = geometry.branches_near(poses[row], q[row])
        expected = branches[~ur.robot.collides(branches)]
        np.testing.assert_allclose(ur.solve(poses[row], q[row]).q, expected[0], atol=1e-6)
        np.testing.assert_allclose(ur.branches_near(poses[row], q[row]), expected, atol=1e-6)


def test_a_redundant_arm_swings_its_elbow_just_clear_of_an_obstacle(panda):
    robot = panda.robot
    scene, pose = ball(elbow(robot, READY), 0.01), robot.forward_kinematics(READY)
    assert robot.collides(READY, scene)
    one, every = panda.solve(pose, READY, scene=scene), panda.solve_all(pose, scene=scene)
    assert_reaches(robot, one.q, pose)
    assert 0 < robot.clearance(one.q, scene).distance < 0.02
    assert every.count > 4 and not robot.collides(every.q[: every.count], scene).any()


def test_a_position_in_a_narrow_gap_gets_more_starts(ur, monkeypatch):
    """Points hem the wrist in, so that few of the tool's directions are free."""
    pose, rng = ur.robot.forward_kinematics(DOWN), np.random.default_rng(0)
    places = pose[:3, 3] + rng.uniform(-0.15, 0.15, (500, 3))
    places = [p for p in places if not ur.robot.collides(DOWN, ball(p, 0.01))]
    scene = linkfit.load_scene(
        [{"name": "cloud", "shape": "points", "points": np.array(places).tolist()}]
    )
    q = DOWN + rng.normal(0, 0.02, (200, 6))
    positions = ur.robot.forward_kinematics(q[~ur.robot.collides(q, scene)])[:, :3, 3]
    one = ur.solve(positions, scene=scene)
    monkeypatch.setattr(schedule, "CLUTTER_STARTS", schedule.FIXED_STARTS + 1)
    fewer = linkfit.learn_ik(ur.robot, learn=False).solve(positions, scene=scene)
    assert not ur.robot.collides(one.q[one.solved], scene).any()
    assert one.solved.mean() > 0.75 and fewer.solved.mean() < 0.5


def test_a_blocked_target_names_the_pair_and_leaves_other_rows_alone(ur):
    pose = ur.robot.forward_kinematics(DOWN)
    scene = ball(pose[:3, 3], 0.005)
    poses = np.array([pose, pose, pose, pose])
    poses[1:, 2, 3] += [0.1, 5, np.nan]
    for call in (ur.solve, ur.solve_all, lambda *given, **more: ur.solve(*given, DOWN, **more)):
        one = pickle.loads(pickle.dumps(call(poses, scene=scene)))
        assert one.status.tolist() == ["in_collision", "solved", "out_of_reach", "bad_input"]
        assert one.between.tolist() == [["wrist_3_link", "ball"]] + 3 * [[None, None]]
        assert one.why(0).startswith("in_collision: wrist_3_link touches ball. ")
        assert np.isnan(one.q[0]).all() and one.position_error[0] < 1e-6
        assert ur.robot.collides(one.closest[0], scene)
    assert ur.solve(pose).solved and ur.solve(pose).between.tolist() == [None, None]


def test_a_path_is_proved_between_its_rows(ur):
    q = np.linspace(DOWN, DOWN + [1.2, 0, 0, 0, 0, 0], 4)
    poses = ur.robot.forward_kinematics(q)
    scene = ball(ur.robot.forward_kinematics((q[1] + q[2]) / 2)[:3, 3] + [0, 0, 0.01], 0.002)
    assert not ur.robot.collides(q, scene).any() and ur.solve_path(poses, DOWN).solved.all()
    path = ur.solve_path([poses, poses[::-1]], [q[0], q[-1]], scene=scene)
    assert path.first_break.tolist() == [2, 2]
    assert path.status.tolist() == 2 * [["solved", "solved", "in_collision", "path_break"]]
    assert path.between[0, 2, 1] == path.between[1, 2, 1] == "ball"
    start = ur.solve_path(poses, DOWN, scene=ball(poses[0, :3, 3], 0.005))
    assert start.first_break == 0 and start.status[0] == "in_collision"


def test_a_path_takes_the_branch_that_is_free_all_the_way(ur):
    q = np.linspace(DOWN, DOWN + [2.5, 0, 0, 0, 0, 0], 30)
    poses, scene = ur.robot.forward_kinematics(q), ball(elbow(ur.robot, q[20]), 0.02)
    assert ur.robot.collides(q[20], scene) and not ur.robot.collides(q[0], scene)
    with pytest.warns(LinkfitWarning, match="starts far from `near=`"):
        path = ur.solve_path(poses, DOWN, scene=scene)
    assert_reaches(ur.robot, path.q, poses)
    assert not ur.robot.collides(np.linspace(path.q[:-1], path.q[1:], 20), scene).any()


def test_threads_and_scenes_keep_apart(ur):
    poses = ur.robot.forward_kinematics(ur.robot.random_configurations(600))
    scenes = [ball([0.3, 0.1 * k, 0.4], 0.1) for k in range(6)]
    expected = [ur.solve(poses, scene=scene).q for scene in scenes]
    assert not np.array_equal(expected[0], expected[1], equal_nan=True)
    copy = pickle.loads(pickle.dumps(ur))
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda scene: copy.solve(poses, scene=scene).q, 2 * scenes))
    np.testing.assert_array_equal(found, 2 * expected)


def test_unknown_shapes_are_told_once_and_no_scene_is_ignored(ur):
    jack, scene, target = linkfit.load("jack"), ball([1, 1, 1], 0.1), [0.3, 0.4, 0.2]
    with pytest.warns(LinkfitWarning, match="does not check collisions.*`link_radius=`"):
        ik = linkfit.learn_ik(jack, learn=False)
    with warnings.catch_warnings(action="error"):
        assert ik.solve(target).solved and ur.collisions and not ik.collisions
        unchecked = linkfit.learn_ik(jack, learn=False, collisions=False)
    for call in (ik.solve, ik.solve_all, ik.solve_path):
        with pytest.raises(LinkfitError, match="`link_radius=`.*`collisions=False`"):
            call([target], scene=scene)
    with pytest.raises(LinkfitError, match="would ignore `scene=`"):
        unchecked.solve(target, scene=scene)
    for call in (ur.solve, ur.solve_all):
        with pytest.raises(LinkfitError, match="`scene=` is checked only on the CPU"):
            call(target, scene=scene, device="cuda")
    with pytest.raises(LinkfitError, match="load_scene"):
        ur.solve(target, scene={"obstacles": []})
