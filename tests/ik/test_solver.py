"""The solver, from fixed starts. Each answer is judged by forward kinematics."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fixtures.arms import random_urdf
from fixtures.solvers import assert_reaches, case, softened, solver, wrapped
from hypothesis import given, settings, strategies as st
from scipy.spatial.transform import RigidTransform, Rotation

import linkfit
from linkfit import LinkfitError
from linkfit.files.urdf.reader import parse_urdf


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.text("rrrp", min_size=2, max_size=10), st.sampled_from([1.5, 4.0]))
def test_any_chain_reaches_its_own_poses(seed, kinds, limit):
    ik = solver(parse_urdf(random_urdf(np.random.default_rng(seed), kinds, limit), "random"))
    poses = ik.robot.forward_kinematics(ik.robot.random_configurations(2000))
    assert_reaches(ik.robot, ik.solve(poses).q, poses)


def test_answers_are_polished_and_keep_their_batch_axes(ur):
    poses = ur.robot.forward_kinematics(ur.robot.random_configurations(7000).reshape(7, 1000, 6))
    one = ur.solve(RigidTransform.from_matrix(poses))
    assert one.solved.shape == one.singularity.shape == one.limit_margin.shape == (7, 1000)
    assert (one.status == "solved").all() and one.position_error.max() < 1e-9
    assert_reaches(ur.robot, one.q, poses, 1e-9)
    assert ur.solve(poses[0, 0]).status == linkfit.Status.SOLVED
    assert ur.solve(poses[:0, 0]).q.shape == (0, 6)
    assert (
        ur.solve_all(poses[:0, 0]).count.shape == ur.solve_path(poses[:0, 0]).solved.shape == (0,)
    )


@pytest.mark.parametrize("name", ["ur", "panda"])
def test_round_angles_singular_poses_and_limits_all_solve(name, request):
    ik = request.getfixturevalue(name)
    robot = ik.robot
    q = np.random.default_rng(0).choice(np.arange(-2, 3) * np.pi / 2, (3000, len(robot.lower)))
    poses = robot.forward_kinematics(q.clip(robot.lower, robot.upper))
    one = ik.solve(poses)
    assert one.solved.all() and ik.solve_all(poses[:300]).solved.all()
    assert_reaches(robot, one.q, poses, 1e-5)


def test_all_branches_of_the_three_link_arm_match_the_closed_form():
    ik, (x, y, z) = solver("jack"), (0.3, 0.4, 0.2)
    bend, rise = np.arccos(np.linalg.norm([x, y, z])), np.arctan2(z, np.hypot(x, y))
    front = [[np.arctan2(y, x), rise + s * bend, -2 * s * bend] for s in (1, -1)]
    back = [[a + np.pi, np.pi - b, -c] for a, b, c in front]
    every = ik.solve_all([x, y, z])
    assert every.count == 4 and np.isnan(every.q[4:]).all()
    assert wrapped(every.q[:4, None] - np.array(front + back)).max(axis=2).min(axis=0).max() < 1e-9
    # Stretched out, elbow up and elbow down are one branch.
    assert ik.solve_all([0.6, 0.8, 0.0]).count == 2


def test_every_branch_is_found_once(ur):
    q = ur.robot.random_configurations(3000)
    poses = ur.robot.forward_kinematics(q)
    every = ur.solve_all(poses)
    assert np.mean((wrapped(every.q - q[:, None]).max(axis=2) < 1e-4).any(axis=1)) >= 0.999
    assert every.count.max() == 8
    for a, b in itertools.combinations(range(8), 2):
        assert not (wrapped(every.q[:, a] - every.q[:, b]).max(axis=1) <= 1e-4).any()
    rows, branches = np.nonzero(np.isfinite(every.singularity))
    assert len(rows) == every.count.sum()
    assert_reaches(ur.robot, every.q[rows, branches], poses[rows])


def test_a_redundant_arm_gives_a_spread_set(panda):
    pose = panda.robot.forward_kinematics([0.2, 0.3, 0.1, -1.8, 0.2, 2.0, 0.5])
    every = panda.solve_all(pose)
    gaps = wrapped(every.q[:, None] - every.q).max(axis=2) + 9 * np.eye(16)
    assert every.count == 16 and gaps.min() > 0.1


def test_near_keeps_the_branch_and_the_turn(ur):
    q = ur.robot.random_configurations(2000)
    poses = ur.robot.forward_kinematics(q)
    rng = np.random.default_rng(1)
    close = ur.solve(poses, near=q + rng.normal(size=q.shape) * 0.005)
    regular = close.singularity > 0.02
    np.testing.assert_allclose(close.q[regular], q[regular], atol=1e-6)
    near = q + rng.normal(size=q.shape)
    far = ur.solve(poses, near=near)
    assert_reaches(ur.robot, far.q, poses, 1e-5)
    searched = np.abs(far.q - near).max(axis=1) > 0.5
    excess = np.linalg.norm(far.q - near, axis=1) - np.linalg.norm(q - near, axis=1)
    assert np.mean(excess[searched] < 1e-4) > 0.998


def test_near_slides_a_redundant_arm_toward_it(panda):
    q, near = (panda.robot.random_configurations(300, seed) for seed in (0, 1))
    one = panda.solve(panda.robot.forward_kinematics(q), near=near)
    distances = [np.linalg.norm(answer - near, axis=1) for answer in (one.q, q)]
    assert one.solved.all() and np.mean(distances[0] <= distances[1] + 0.02) > 0.97


def test_a_rounded_singular_pose_does_not_swing_the_wrist(ur):
    q = np.array([0.3, -1.0, 1.2, 0.4, 0.0, 0.7])
    one = ur.solve(ur.robot.forward_kinematics(q).round(6), near=q)
    assert np.abs(one.q - q).max() < 0.02 and one.singularity < 1e-4


def test_wide_limits_case():
    ik, expected = case("wide_limits")
    one = ik.solve(expected["target"], near=expected["seed"])
    np.testing.assert_allclose(one.q, expected["expect_q"], atol=1e-8)
    assert one.limit_margin == pytest.approx(6.2832 - 5.5)


def test_unreachable_case():
    ik, expected = case("unreachable")
    one = ik.solve(expected["target"])
    assert one.status == "out_of_reach" and not one.solved and np.isnan(one.q).all()
    assert one.position_error == pytest.approx(expected["smallest_position_error"], rel=1e-4)
    assert ik.errors(one.closest, expected["target"]) == (one.position_error, one.rotation_error)


def test_five_joint_case():
    ik, expected = case("five_dof")
    target = np.array(expected["target"])
    both = ik.solve([expected["reachable_target"], target])
    assert both.status.tolist() == ["solved", "orientation_not_reached"]
    assert both.position_error[1] < 1e-6 < both.rotation_error[1]
    assert ik.solve(target[:3, 3]).solved
    poses = ik.robot.forward_kinematics(ik.robot.random_configurations(500))
    aimed = ik.solve(poses[:, :3, 3], direction=3 * poses[:, :3, 2])
    np.testing.assert_allclose(
        ik.robot.forward_kinematics(aimed.q)[..., 2:], poses[..., 2:], atol=1e-8
    )


def test_a_loose_tolerance_accepts_the_nearest_that_five_joints_can_do():
    ik, expected = case("five_dof")
    target = np.array(expected["reachable_target"])
    target[:3, :3] = Rotation.from_rotvec([0.02, 0.03, 0.01]).as_matrix() @ target[:3, :3]
    loose = linkfit.learn_ik(ik.robot, learn=False, collisions=False, rotation_tolerance=0.1)
    assert not ik.solve(target).solved
    for one in (
        loose.solve(target),
        loose.solve_all(target),
        loose.solve(target, near=np.zeros(5)),
    ):
        assert one.solved and one.position_error <= 1e-6 and 1e-5 < one.rotation_error <= 0.1


def test_each_failure_has_its_cause_and_leaves_other_rows_alone():
    ik = solver("jack", limit=dict.fromkeys(linkfit.load("jack").joint_names, (-0.5, 0.5)))
    targets = [[0.99, 0, 0], [0, 0.7, 0], [3, 0, 0], [np.nan, 0, 0], [np.inf, 0, 0]]
    statuses = ["solved", "outside_limits", "out_of_reach", "bad_input", "bad_input"]
    for one in (ik.solve(targets), ik.solve_all(targets), ik.solve(targets, near=[0, 0, 0])):
        assert one.status.tolist() == statuses
        assert np.abs(one.closest[:3]).max() <= 0.5 and np.isnan(one.closest[3:]).all()
        assert one.position_error[2] == pytest.approx(2.0)
    assert ik.solve(targets[0], near=[0, np.nan, 0]).status == "bad_input"


def test_a_hole_in_the_workspace_is_not_called_out_of_reach():
    one = solver("jack", tool=[-0.3, 0, 0]).solve([0.1, 0, 0])
    assert one.status == "not_found" and one.position_error == pytest.approx(0.2)


def test_a_matrix_that_is_no_pose_is_bad_input(ur):
    q = np.arange(6.0) / 3
    pose = ur.robot.forward_kinematics(q)
    bad = [pose.T, pose * [1, 1, -1, 1], pose * [2, 2, 2, 1], np.zeros((4, 4))]
    for one in (ur.solve(bad), ur.solve(bad, near=q), ur.solve_path(bad)):
        assert (one.status == "bad_input").all()
    assert ur.solve(pose.round(4)).solved
    assert ur.solve(pose[:3, 3], direction=[0, 0, 0]).status == "bad_input"
    with pytest.raises(LinkfitError, match="RigidTransform"):
        ur.solve(np.zeros((5, 7)))


def test_rates_are_exact_when_regular_and_bounded_when_singular(ur, panda):
    twist = np.array([0.1, -0.2, 0.05, 0.3, 0.1, -0.2])
    q = np.array([0.2, 0.3, 0.1, -1.8, 0.2, 2.0, 0.5])
    jacobian = panda.robot.jacobian(q)
    np.testing.assert_allclose(panda.rates(q, twist), np.linalg.pinv(jacobian) @ twist)
    np.testing.assert_allclose(jacobian[:3] @ panda.rates(q, twist[:3]), twist[:3])
    through = np.linspace([0, -1, 1, 0, -0.2, 0], [0, -1, 1, 0, 0.2, 0], 2001)
    rates = ur.rates(through, twist)
    assert np.abs(rates).max() < 12 and np.abs(np.diff(rates, axis=0)).max() < 0.1
    assert np.isnan(ur.rates(np.full(6, np.nan), twist)).all()


def test_a_solver_gives_the_same_answers_pickled_and_from_threads(ur):
    poses = ur.robot.forward_kinematics(ur.robot.random_configurations(8000))
    expected, copy = ur.solve(poses).q, pickle.loads(pickle.dumps(ur))
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda part: copy.solve(part).q, np.split(poses, 8)))
    np.testing.assert_array_equal(np.concatenate(parts), expected)


def test_errors_name_the_option_that_mends_them(ur):
    pose = np.eye(4)
    calls = {
        "direction": lambda: ur.solve(pose, direction=[0, 0, 1]),
        "max_step": lambda: ur.solve_path([pose], max_step=0),
        "near": lambda: ur.solve_path([pose], near=np.full(6, np.nan)),
        "damping": lambda: ur.rates(np.zeros(6), np.zeros(6), damping=0),
        "learn": lambda: ur.propose(pose),
    }
    for option, call in calls.items():
        with pytest.raises(LinkfitError) as caught:
            call()
        assert caught.value.option == option


def test_branches_near_are_distinct_on_the_near_turns_and_in_order(ur):
    q = np.array([5.0, -1.0, 1.2, -4.0, 1.0, 0.7])
    pose = ur.robot.forward_kinematics(q)
    branches = ur.branches_near(pose, q + 0.1)
    assert len(branches) == ur.solve_all(pose).count
    np.testing.assert_allclose(branches[0], q, atol=1e-9)
    assert (np.diff(np.linalg.norm(branches - q - 0.1, axis=1)) > 0).all()
    for turn in (-2 * np.pi, 2 * np.pi):
        allowed = (ur.robot.lower <= branches + turn) & (branches + turn <= ur.robot.upper)
        assert not (
            allowed & (np.abs(branches + turn - q - 0.1) < np.abs(branches - q - 0.1))
        ).any()
    pose[0, 3] = 5
    assert ur.branches_near(pose, q).shape == (0, 6)
    assert ur.solve(pose).why().startswith("out_of_reach. The target is farther")


@pytest.mark.parametrize("name", ["ur5e", "panda"])
def test_an_answer_within_the_soft_limits_comes_first(name):
    robot = softened(linkfit.load(name))
    ik, (lower, upper) = linkfit.learn_ik(robot, learn=False, collisions=False), robot.soft_limits
    inside = np.random.default_rng(0).uniform(lower, upper, (3000, len(lower)))
    q = ik.solve(robot.forward_kinematics(inside)).q
    assert np.mean(((lower <= q) & (q <= upper)).all(axis=1)) > 0.995
    poses = robot.forward_kinematics(robot.random_configurations(3000))
    assert_reaches(robot, ik.solve(poses).q, poses)


def test_max_step_refuses_an_answer_that_is_far_from_near(ur):
    near = np.array([0.3, -1, 1.2, 0.4, 1, 0])
    q = near + np.outer([0.005, 0.3, 0], np.eye(6)[0])
    poses = ur.robot.forward_kinematics(q)
    poses[2, 0, 3] += 5
    found = ur.solve(poses, near, max_step=0.01)
    assert found.status.tolist() == ["solved", "too_far", "out_of_reach"]
    assert np.isnan(found.q[1:]).all() and found.solved.tolist() == [True, False, False]
    np.testing.assert_allclose(found.closest[:2], q[:2], atol=1e-8)
    with pytest.raises(linkfit.LinkfitError, match="Give both"):
        ur.solve(poses, max_step=0.01)
