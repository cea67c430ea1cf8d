"""Targets at the edge of what an arm can do, and a `near` in the wrong unit."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import linkfit


def solver(robot, **tolerances):
    return linkfit.learn_ik(robot, learn=False, collisions=False, **tolerances)


def named_in(text):
    return {k: float(v) for k, v in re.findall(r"(\w+_tolerance)=([\d.e-]+)", str(text))}


def advised(missed):
    return named_in(missed.why())


def in_digits(pose, decimals):
    """As a pendant shows it, with a rotation vector."""
    shown, turn = np.eye(4), Rotation.from_matrix(pose[:3, :3]).as_rotvec().round(decimals)
    shown[:3, :3], shown[:3, 3] = (
        Rotation.from_rotvec(turn).as_matrix(),
        pose[:3, 3].round(decimals),
    )
    return shown


def test_a_target_within_both_tolerances_of_an_arm_with_too_few_joints_is_solved():
    robot, rng = linkfit.load("ur5e", lock={"wrist_3_joint": 0}), np.random.default_rng(0)
    poses = robot.forward_kinematics(rng.uniform(-3, 3, (2000, 5)))
    shifts, turns = (v / np.linalg.norm(v, axis=1)[:, None] for v in rng.normal(size=(2, 2000, 3)))
    poses[:, :3, 3] += 0.98e-4 * shifts
    poses[:, :3, :3] @= Rotation.from_rotvec(0.98e-3 * turns).as_matrix()
    found = solver(robot, position_tolerance=1e-4, rotation_tolerance=1e-3).solve(poses)
    assert found.solved.all()
    assert found.position_error.max() <= 1e-4 and found.rotation_error.max() <= 1e-3


def test_a_miss_just_beyond_a_stretched_arm_names_tolerances_that_do():
    robot = linkfit.load("ur5e", limit={"wrist_2_joint": (0, 3), "shoulder_pan_joint": (0, 1)})
    points = robot.skeleton(q := np.array([0.3, -1, 0, -1, 1, 0]))
    target, outward = robot.forward_kinematics(q), points[4] - points[2]
    target[:3, 3] += 2e-4 * outward / np.linalg.norm(outward)
    missed = solver(robot).solve(target)
    named = advised(missed)
    assert not missed and len(named) == 2 and named["position_tolerance"] < 5e-4
    assert solver(robot, **named).solve(target)


def test_a_near_in_degrees_is_doubted():
    robot, q = linkfit.load("ur5e"), np.array([0, -90, 90, -90, -90, 0.0])
    ik, pose = solver(robot), robot.forward_kinematics(np.radians(q))
    for call in (ik.solve, ik.branches_near, lambda pose, q: ik.solve_path(pose[None], q)):
        with pytest.warns(linkfit.LinkfitWarning) as caught:
            call(pose, q)
        assert "limits of shoulder_lift_joint, as if in degrees" in str(caught[0].message)


@pytest.mark.filterwarnings("error")
def test_round_radians_and_a_wound_joint_are_not():
    robot = linkfit.load("ur5e", limit={"wrist_3_joint": (-np.inf, np.inf)})
    for near in ([0, -1.5, 1.5, 4.5, 1.5, 0], [0, -1, 1, 0, 1, 30]):
        assert solver(robot).solve(robot.forward_kinematics([near]), near)


def test_a_rounded_pose_where_the_arm_stands_is_a_near_miss_and_no_long_way():
    robot, q = linkfit.load("ur5e"), np.array([0.5, -0.9, 0, -1.9, 1.3, 1.7])
    target = robot.forward_kinematics(q).round(4)
    far = solver(robot).solve(target, q, max_step=0.5)
    assert far.status == "too_far" and "just past the arm's reach" in far.why()
    assert solver(robot, **advised(far)).solve(target, q, max_step=0.5)
    assert (
        "Plan a move" in solver(robot).solve(target, q + [0.8, 0, 0.5, 0, 0, 0], max_step=0.5).why()
    )


def test_a_position_is_missed_in_millimetres():
    robot = linkfit.load("ur5e")
    closest = solver(robot).solve([2.0, 0, 0.2]).closest
    edge = robot.forward_kinematics(closest)[:3, 3]
    why = solver(robot).solve(edge + [0.002, 0, 0]).why()
    assert "by at most 2 mm." in why and "rotation_tolerance" not in why


def at_the_edge(kind, count):
    robot, rng = linkfit.load("ur5e"), np.random.default_rng(0)
    q = rng.uniform(-3, 3, (count, 6))
    if kind == "a limit":
        joints = rng.integers(6, size=count)
        q[np.arange(count), joints] = robot.upper[joints]
    else:
        q[:, 2] = 0
    return robot, q, (q + rng.normal(0, 0.02, q.shape)).clip(robot.lower, robot.upper)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["a limit", "a straight elbow"])
def test_six_decimals_at_the_edge_stay_on_the_branch_of_near(kind):
    robot, q, near = at_the_edge(kind, 1000)
    found = solver(robot).solve(robot.forward_kinematics(q).round(6), near)
    assert found.solved.all() and np.abs(found.q - near).max() < 0.5


@pytest.mark.filterwarnings("error")
def test_six_decimals_of_a_path_with_a_straight_elbow_keep_its_branch():
    robot = linkfit.load("ur5e")
    q = np.linspace([0.5, -0.9, 0, -1.9, 1.3, 1.7], [1.5, -1.6, 0, -1.2, 0.9, 0.7], 600)
    found = solver(robot).solve_path(robot.forward_kinematics(q).round(6), q[0])
    np.testing.assert_allclose(found.q, q, atol=0.02)


def test_a_leap_that_only_rounding_causes_is_named():
    robot, q, near = at_the_edge("a straight elbow", 50)
    targets = robot.forward_kinematics(q).round(4)
    with pytest.warns(linkfit.LinkfitWarning, match="the branch of `near=` just misses"):
        solver(robot).solve(targets, near)
    loose = solver(robot, position_tolerance=2e-4, rotation_tolerance=3e-4).solve(targets, near)
    assert np.abs(loose.q - near).max() < 0.5


@pytest.mark.parametrize("straight", [2, 4])
def test_the_tolerances_that_a_leap_names_keep_the_branch(straight, recwarn):
    robot, rng, leaps = linkfit.load("ur5e"), np.random.default_rng(1), 0
    ik = solver(robot)
    for q in rng.uniform(-2.5, 2.5, (60, 6)) * (np.arange(6) != straight):
        target, near = in_digits(robot.forward_kinematics(q), 4), q + rng.uniform(-0.02, 0.02, 6)
        ik.solve(target, near)
        if recwarn:
            loose, leaps = solver(robot, **named_in(recwarn.pop().message)), leaps + 1
            assert np.abs(loose.solve(target, near).q - near).max() < 0.5
    assert leaps >= 10


@pytest.mark.parametrize("straight", [2, 4])
def test_a_rounded_path_that_leaves_its_branch_names_tolerances_that_keep_it(straight, recwarn):
    robot, rng, spoilt = linkfit.load("ur5e"), np.random.default_rng(1), 0
    ik = solver(robot)
    for first in rng.uniform(0.4, 1.2, (12, 6)) * [1, -1, 1, -1, 1, 1]:
        q = np.linspace(first, (first + 0.3) * (np.arange(6) != straight), 21)
        targets = np.array([in_digits(pose, 3) for pose in robot.forward_kinematics(q)])
        recwarn.clear()
        found = ik.solve_path(targets, first)
        if found.solved.all() and np.abs(found.q[0] - first).max() < 0.5:
            continue
        named = named_in(recwarn[0].message if found.solved.all() else found.why(found.first_break))
        kept, spoilt = solver(robot, **named).solve_path(targets, first), spoilt + 1
        assert kept.solved.all() and np.abs(kept.q[0] - first).max() < 0.1
    assert spoilt >= 3


def test_a_leap_in_a_rounded_path_names_tolerances_for_even_steps(recwarn):
    robot, rng, named = linkfit.load("ur5e"), np.random.default_rng(2), 0
    for first in rng.uniform(0.4, 1.2, (12, 6)) * [1, -1, 1, -1, 1, 1]:
        q = np.linspace(first, first + 0.3, 51)
        q[:, 4] = np.linspace(0.02, 0, 51)
        targets = np.array([in_digits(pose, 4) for pose in robot.forward_kinematics(q)])
        recwarn.clear()
        solver(robot).solve_path(targets, q[0])
        for note in [one.message for one in recwarn if "Even steps" in str(one.message)]:
            assert solver(robot, **named_in(note)).solve_path(targets, q[0]).largest_step < 0.1
            named += 1
    assert named >= 4


def test_a_rounded_path_that_swings_along_a_straight_wrist_is_calmed_or_says_so(recwarn):
    robot, rng, calm = linkfit.load("ur5e"), np.random.default_rng(3), 0
    for first in rng.uniform(0.4, 1.2, (12, 6)) * [1, -1, 1, -1, 1, 1]:
        q = np.linspace(first, first + 0.3, 51) * (np.arange(6) != 4)
        targets = np.array([in_digits(pose, 5) for pose in robot.forward_kinematics(q)])
        recwarn.clear()
        found = solver(robot).solve_path(targets, q[0])
        assert found.solved.all() and found.rotation_error.max() <= 1e-5
        calm += found.largest_step <= 0.1
        assert found.largest_step <= 0.1 or "tolerance" in str(recwarn[-1].message)
    assert calm >= 6


@pytest.mark.filterwarnings("error")
def test_exact_poses_from_a_rough_near_are_not_blamed_on_rounding():
    robot, rng = linkfit.load("panda"), np.random.default_rng(0)
    q = rng.uniform(robot.lower, robot.upper, (1500, 7))
    ik, near = solver(robot), (q + rng.normal(0, 0.3, q.shape)).clip(robot.lower, robot.upper)
    for rows in np.split(np.arange(1500), 30):
        assert ik.solve(robot.forward_kinematics(q[rows]), near[rows]).solved.all()


def test_a_whole_turn_is_no_near_miss():
    robot, q = linkfit.load("ur5e"), np.array([6.2, -0.9, 1, -1.9, 1.3, 1.7])
    target = robot.forward_kinematics(q + [0.3, 0, 0, 0, 0, 0])
    assert "Plan a move" in solver(robot).solve(target, q, max_step=0.5).why()


def test_no_tolerance_is_advised_that_would_only_lead_to_a_contact():
    robot = linkfit.load("ur5e")
    ik = linkfit.learn_ik(robot, learn=False)
    target = robot.forward_kinematics(ik.solve([2.0, 0, 0.2]).closest)[:3, 3] + [0.002, 0, 0]
    ball = {"name": "ball", "shape": "sphere", "radius": 0.1, "position": target.tolist()}
    assert advised(ik.solve(target))
    assert not advised(ik.solve(target, scene=linkfit.load_scene({"obstacles": [ball]})))


def test_a_pendants_digits_at_a_straight_wrist_leap_only_with_a_warning():
    robot, rng, leaps = linkfit.load("ur5e"), np.random.default_rng(0), 0
    ik = solver(robot)
    for q in rng.uniform(-2.5, 2.5, (12, 6)) * [1, 1, 1, 1, 0, 1]:
        pose = robot.forward_kinematics(q)
        turn = Rotation.from_matrix(pose[:3, :3]).as_rotvec().round(3)
        pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), pose[:3, 3].round(5)
        if (far := ik.solve(pose, q, max_step=0.5)).status == "too_far":
            with pytest.warns(linkfit.LinkfitWarning, match="just misses"):
                ik.solve(pose, q)
            leaps, named = leaps + 1, advised(far)
    assert leaps >= 2 and max(named.values()) < 3e-3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_a_rounded_path_may_end_on_the_limit_of_a_joint_with_two_turns(seed):
    robot = linkfit.load("ur5e")
    end = np.r_[np.random.default_rng(seed).uniform(0.8, 1.3, 5), robot.upper[5]]
    q = np.linspace(end - 0.3, end, 21)
    found = solver(robot).solve_path(robot.forward_kinematics(q).round(6), q[0])
    np.testing.assert_allclose(found.q, q, atol=0.02)


def test_a_tables_max_step_is_kept_without_a_path(tmp_path):
    robot, q = linkfit.load("ur5e"), np.array([0.5, -0.9, 1, -1.9, 1.3, 1.7])
    header = ",".join(robot.joint_names)
    np.savetxt(tmp_path / "q.csv", [q, q + 0.3], delimiter=",", header=header, comments="")
    linkfit.fk_table(robot, tmp_path / "q.csv", poses := tmp_path / "poses.csv")
    found = linkfit.ik_table(robot, poses, near=q, max_step=0.2, collisions=False)
    assert [*found.status] == ["solved", "too_far"]
    with pytest.raises(linkfit.LinkfitError, match="measured from `near=`"):
        linkfit.ik_table(robot, poses, max_step=0.2)


def test_no_rounded_path_across_a_singularity_takes_an_uneven_step_in_silence(recwarn):
    robot, rng, named = linkfit.load("ur5e"), np.random.default_rng(0), 0
    ik = solver(robot, position_tolerance=2e-4, rotation_tolerance=2e-4)
    for first in rng.uniform(-2.5, 2.5, (60, 6)):
        q = np.linspace(first, first + rng.uniform(-0.5, 0.5, 6), 21)
        q[:, 4] = np.linspace(-0.25, 0.25, 21)
        recwarn.clear()
        found = ik.solve_path([in_digits(pose, 3) for pose in robot.forward_kinematics(q)], q[0])
        if found.solved.all() and found.largest_step > 0.125:
            assert len(recwarn)
            named += "far more than the target" in str(recwarn[-1].message)
    assert named >= 1


@pytest.mark.filterwarnings("error")
def test_a_path_that_changes_its_pace_gets_no_warning():
    robot, first = linkfit.load("ur5e"), np.array([0.3, -1.2, 1.4, -1.0, 1.3, 0.2])
    q = first + np.r_[0:0.4:0.02, 0.4:1:0.15][:, None] * [1, 0.3, -0.3, 0.5, 0.2, 1]
    np.testing.assert_allclose(solver(robot).solve_path(robot.forward_kinematics(q), first).q, q)


@pytest.mark.filterwarnings("ignore:A joint moves")
@pytest.mark.parametrize("seed", [10, 12, 15])
def test_a_rounded_path_that_touches_a_limit_keeps_its_branch(seed):
    robot, first = linkfit.load("ur5e"), np.random.default_rng(seed).uniform(-2.5, 2.5, 6)
    q = np.linspace(first, first + 0.3, 21)
    q[:, 2] = robot.upper[2] - 0.4 * np.linspace(-1, 1, 21) ** 2
    targets = [in_digits(pose, 4) for pose in robot.forward_kinematics(q)]
    found = solver(robot, position_tolerance=2e-4, rotation_tolerance=2e-4).solve_path(
        targets, q[0]
    )
    np.testing.assert_allclose(found.q[[0, -1]], q[[0, -1]], atol=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("turn", [-1.0, 1.0])
def test_a_path_leaves_a_straight_wrist_with_no_jump(turn):
    robot, first = linkfit.load("ur5e"), np.array([0.1, -0.9, 1.5, -2.1, 0, 1.8])
    q = np.linspace(first, first + [0.4, -0.4, 0.1, -0.1, 0, turn], 300)
    q[150:, 4] = np.linspace(0, 0.4, 150)
    found = solver(robot).solve_path(robot.forward_kinematics(q), first)
    assert found.solved.all() and found.largest_step < 0.01
    np.testing.assert_allclose(found.q[[0, -1]], q[[0, -1]], atol=1e-6)
