"""`plan` in open space: its limits, waypoints and poses."""

import pickle
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from fixtures.arms import CASES
from fixtures.motions import assert_keeps_limits, misses
from hypothesis import given, settings, strategies as st

import linkfit
from linkfit import ImpossibleMotion, Limits, LinkfitError, LinkfitWarning, plan
from linkfit.files.urdf.reader import parse_urdf
from linkfit.motion.limits import StatedLimits
from linkfit.robot.drive import Drive

UR = linkfit.load("ur5e")
START, GOAL = np.array([0, -1.2, 1.0, -1.4, -1.5, 0]), np.array([2.0, -0.6, 0.4, -1.0, -1.0, 1.0])
PAN, LIFT = "shoulder_pan_joint", "shoulder_lift_joint"
UNLIMITED = Limits(acceleration=np.inf, jerk=np.inf)
MASS = """<inertial><origin xyz="{}"/><mass value="2"/>
  <inertia ixx="0.01" ixy="0" ixz="0" iyy="0.01" iyz="0" izz="0.01"/></inertial>"""
SLIDE = f"""<robot name="slide"><link name="rail"/><link name="cart">{MASS.format("0 0 0")}</link>
  <joint name="x" type="prismatic"><parent link="rail"/><child link="cart"/>
  <limit lower="-9" upper="9" effort="8" velocity="9"/></joint></robot>"""
CART = linkfit.load(parse_urdf(SLIDE, "slide"))
PENDULUM = f"""<robot name="weak"><link name="post"/>
  <link name="rod">{MASS.format("0 0 -0.5")}</link>
  <joint name="pivot" type="revolute"><parent link="post"/><child link="rod"/><axis xyz="0 1 0"/>
  <limit lower="-4" upper="4" effort="8.5" velocity="20"/></joint></robot>"""


def case(name):
    return linkfit.load(CASES / "motion" / f"{name}.urdf")


def test_a_mass_on_a_rail_matches_the_closed_forms():
    # The least time is 2 √(m d / F), or d / v + v m / F with a speed limit.
    assert 1.0 <= plan(CART, [0], [1], limits=UNLIMITED).duration <= 1.01
    slow = plan(CART, [0], [2], limits=replace(UNLIMITED, velocity=0.5))
    assert 4.125 <= slow.duration <= 4.125 * 1.01


def test_the_defaults_reach_full_speed_in_half_a_second():
    motion = plan(UR, START, GOAL)
    assert motion.duration == pytest.approx(2 / np.pi + 0.5 + 0.05, abs=2e-3)
    np.testing.assert_allclose(motion.bounds["jerk"], UR.velocity_limit / 0.5 / 0.05)
    assert motion.sources["acceleration"] == ["the default"] * 6
    assert motion.sources["velocity"] == ["the robot"] * 6
    assert motion.peaks["acceleration"][0] == pytest.approx(2 * np.pi, rel=2e-3)
    assert misses(motion, np.linspace(START, GOAL, 9)).max() < 1e-9
    assert pickle.loads(pickle.dumps(motion)).clearance == motion.clearance


def test_an_option_comes_before_a_file_and_that_before_the_robot():
    stated = StatedLimits("arm.yaml", velocity={PAN: 1.0, LIFT: 4.0}, jerk={PAN: 30.0})
    motion = plan(UR, START, GOAL, limits=Limits(velocity=3.5, stated=stated))
    assert motion.bounds["velocity"][:3] == pytest.approx([1, 3.5, np.pi])
    assert motion.sources["velocity"][:3] == ["arm.yaml", "`velocity=`", "the robot"]
    assert motion.bounds["jerk"][:2] == pytest.approx([30, 140])
    assert_keeps_limits(motion, UR)
    with pytest.raises(ImpossibleMotion, match="range in arm.yaml"):
        plan(UR, START, GOAL, limits=Limits(stated=replace(stated, upper={PAN: 1.5})))


def test_joints_with_unlike_limits_are_as_quick_as_the_slowest_alone():
    """On the straight path one would set the speed and the other the acceleration: 2.6 s."""
    limits = Limits(velocity=[0.5, 3, 3, 3, 3, 3], acceleration=[5, 5, 5, 5, 5, 1], jerk=1000)
    motion = plan(UR, START, START + [0.9, 0, 0, 0, 0, 1], limits=limits)
    assert motion.duration == pytest.approx(2.001, abs=3e-3)
    assert_keeps_limits(motion, UR)


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.integers(0, 5), st.sampled_from([1e-3, 0.03, 0.4]))
def test_random_requests_keep_their_limits_and_pass_their_points(seed, count, spread):
    rng = np.random.default_rng(seed)
    start, *waypoints, goal = START + spread * rng.normal(size=(count + 2, 6))
    limits = Limits(
        effort=[30, 65, 35, 5, 5, 5],
        acceleration=rng.choice([2, 20, np.inf]) * rng.uniform(0.5, 1, 6),
        jerk=rng.choice([20, 2000, np.inf]),
    )
    motion = plan(UR, start, goal, waypoints=waypoints, limits=limits, collisions=False)
    assert_keeps_limits(motion, UR)
    np.testing.assert_array_equal(motion.position[[0, -1]], [start, goal])
    assert misses(motion, [start, *waypoints]).max() < 2e-4


def test_a_duration_gives_the_straight_motion_and_ends_on_a_row():
    motion = plan(UR, START, GOAL, duration=2.0015, rate=250)
    assert motion.duration == 2.004 and max(motion.usage.values()) < 0.7
    assert misses(motion, np.linspace(START, GOAL, 9)).max() < 1e-9
    assert_keeps_limits(motion, UR)
    quickest = plan(UR, START, GOAL).duration
    assert plan(UR, START, GOAL, duration=quickest).duration == quickest


def test_a_move_of_no_length_stands_still():
    motion = plan(UR, START, START)
    assert motion.duration < 0.01 and (motion.position == START).all()


def test_fitted_friction_is_in_the_plan():
    idle = Drive.idle(["x"])
    cart = replace(CART, fitted_drive=replace(idle, weights={**idle.weights, "viscous": [4.0]}))
    motion = plan(cart, [0], [5], limits=UNLIMITED)
    np.testing.assert_allclose(
        motion.effort, 2 * motion.acceleration + 4 * motion.velocity, atol=1e-9
    )
    # Full force, then full braking: 2.5 s at the final speed, and 2 ln 2 of the time constant.
    assert 1.9 < motion.velocity.max() < 2.0
    assert 2.5 + np.log(2) - 0.01 < motion.duration < 1.01 * (2.5 + np.log(2))


def test_dry_friction_is_kept_where_a_joint_turns_back():
    idle = Drive.idle(["x"])
    rubbing = {**idle.weights, "sigmoid": [3.0], "sharpness": [500.0]}
    cart = replace(CART, fitted_drive=replace(idle, weights=rubbing))
    motion = plan(cart, [0], [0.2], waypoints=[[1]], rate=10_000)
    assert 7.8 < np.abs(motion.effort).max() <= 8


def test_waypoints_on_a_line_cost_no_time():
    direct = plan(UR, START, GOAL).duration
    for count in (3, 200):
        between = np.linspace(START, GOAL, count + 2)[1:-1]
        assert plan(UR, START, GOAL, waypoints=between).duration < 1.02 * direct


def test_a_corner_is_passed_exactly_and_without_stopping():
    via = START + [1.5, 0, 0, 0, 0, 0]
    goal = via + [0.7, -0.8, 0, 0, 0, 1.5]
    motion = plan(UR, START, goal, waypoints=[via])
    stopping = plan(UR, START, via).duration + plan(UR, via, goal).duration
    assert motion.duration < 0.9 * stopping and misses(motion, [via]) < 2e-6
    assert np.abs(motion.velocity[100:-100]).max(axis=1).min() > 0.3
    assert_keeps_limits(motion, UR)


def test_a_waypoint_on_a_limit_is_not_overshot():
    robot = case("lift")
    motion = plan(robot, [0.1, 0, 0], [0.3, 2, 0], waypoints=[[0.4, 1.5, 0]], collisions=False)
    assert misses(motion, [[0.4, 1.5, 0]]) < 2e-6
    assert_keeps_limits(motion, robot)


def test_an_arm_of_unknown_shape_keeps_to_the_straight_edges():
    robot, points = case("lift"), np.array([[0.1, 0, 0], [0.1, 1.5, 0], [0.1, 1.5, 2]])
    q = plan(robot, points[0], points[2], waypoints=points[1:2]).position
    assert np.minimum(np.abs(q[:, 2]), np.abs(q[:, 1] - 1.5)).max() <= 0.01
    for more in ({"scene": linkfit.Scene()}, {"duration": 5, "least_effort": True}):
        with pytest.raises(LinkfitError, match="`link_radius=`.*`collisions=False`"):
            plan(robot, points[0], points[2], **more)


def test_a_box_bends_the_path_of_an_unknown_shape_no_more_than_it_must():
    robot, ends = case("lift"), np.array([[0.1, -1.2, 0.3], [0.1, 1.2, 0.3]])
    motion = plan(robot, *ends, limits=Limits(box=[-2, -2, -2, 0.45, 2, 2]))
    assert 0.445 < robot.skeleton(motion.position)[..., 0].max() <= 0.45 + 1e-6
    assert np.abs(motion.position[:, 0] - 0.1).max() < 1e-3
    assert_keeps_limits(motion, robot)


def test_the_mounting_plane_holds_without_collisions_and_is_told_of_without_shapes():
    robot, ends = case("no_inertias"), [[0, 1.8, -1.5, 0, 0, 0], [0, 2.3, 1.2, 0, 1.5, 0]]
    with pytest.warns(LinkfitWarning, match="dips 0.* below the mounting plane"):
        straight = plan(robot, *ends)
    bent = plan(robot, *ends, collisions=False)
    lowest = robot.skeleton(ends)[..., 2].min()
    assert robot.skeleton(straight.position)[..., 2].min() < lowest - 0.01
    assert robot.skeleton(bent.position)[..., 2].min() > lowest - 1e-6
    assert_keeps_limits(bent, robot)


def test_a_floor_that_no_point_can_approach_changes_nothing():
    assert plan(CART, [0], [1], limits=Limits(floor=-1)).duration == plan(CART, [0], [1]).duration


def test_a_weak_arm_swings_up_only_if_it_may_stray():
    robot = linkfit.load(parse_urdf(PENDULUM, "weak"))
    with pytest.raises(ImpossibleMotion, match="effort limit of pivot.*`collisions=False`"):
        plan(robot, [0], [np.pi])
    assert_keeps_limits(plan(robot, [0], [np.pi], collisions=False), robot)


def test_a_goal_pose_is_reached_on_its_quickest_branch():
    pose, above = UR.forward_kinematics(GOAL + [0, 0, 0, 2.5, 2.4, 3]), Limits(floor=0)
    motion = plan(UR, START, pose, limits=above)
    np.testing.assert_allclose(UR.forward_kinematics(motion.position[-1]), pose, atol=1e-7)
    durations = []
    for q in linkfit.learn_ik(UR, learn=False).branches_near(pose, START):
        with suppress(ImpossibleMotion):
            durations.append(plan(UR, START, q, limits=above, timeout=0.1).duration)
    assert len(durations) > 1 and motion.duration == min(durations)


def test_poses_as_waypoints_stay_on_one_branch():
    q = np.linspace(START, GOAL, 12)
    poses = UR.forward_kinematics(q)
    motion = plan(UR, START, poses[-1], waypoints=poses[1:-1])
    assert misses(motion, q).max() < 1e-5


@pytest.mark.parametrize(
    ("options", "message", "joint", "option"),
    [
        ({"duration": 0.3, "limits": UNLIMITED}, "at least 0.6.*velocity limit", PAN, "duration"),
        ({"duration": 1, "limits": Limits(acceleration=2)}, "acceleration limit", PAN, "duration"),
        ({"limits": Limits(effort=20)}, "holding the start.*`effort=` in `Limits`", LIFT, "effort"),
        ({"limits": Limits(floor=0.3)}, "beyond the floor", PAN, "floor"),
        ({"limits": Limits(box=[-2, -2, 0.3, 2, 2, 2], floor=0)}, "beyond the floor", PAN, "box"),
        ({"waypoints": [[0, 0, 4, 0, 0, 0]]}, "position limit", "elbow_joint", "limit"),
    ],
)
def test_an_impossible_request_names_its_limit(options, message, joint, option):
    with pytest.raises(ImpossibleMotion, match=message) as caught:
        plan(UR, START, GOAL, **options)
    assert (caught.value.joint, caught.value.option) == (joint, option)
    assert joint in str(caught.value)


def test_a_pose_out_of_reach_is_impossible():
    with pytest.raises(ImpossibleMotion, match="waypoint 1.*out_of_reach") as caught:
        plan(UR, START, GOAL, waypoints=[np.eye(4) + 3 * np.eye(4, k=3)])
    assert caught.value.option == "waypoints"


def test_an_unknown_limit_is_asked_for():
    robot = linkfit.load(CASES / "zero_effort_velocity.urdf")
    with pytest.raises(LinkfitError, match="`velocity=`"):
        plan(robot, [0, 0, 0], [1, 1, 1])
    assert plan(robot, [0, 0, 0], [1, 1, 1], limits=Limits(1, 50)).duration > 1


def test_jittered_repeats_force_no_stop():
    points = np.loadtxt(CASES / "motion" / "jittered.csv", delimiter=",", skiprows=1)
    limits = Limits(acceleration=4, jerk=np.inf)
    motion = plan(UR, points[0], points[-1], waypoints=points[1:-1], limits=limits)
    assert 0.99 < motion.duration < 1.03 and misses(motion, points).max() < 1e-4
    assert_keeps_limits(plan(UR, points[0], points[-1], waypoints=points[1:-1]), UR)


def test_an_end_a_hair_past_a_limit_is_taken_with_a_note():
    robot, limits = case("lift"), Limits(acceleration=1, jerk=np.inf)
    with pytest.warns(LinkfitWarning, match="start is just past the position limit of lift"):
        motion = plan(robot, [-6e-7, 0.3, 0.5], [0.25, 0.3, 0.5], limits=limits)
    assert motion.position[0, 0] == motion.position[:, 0].min() == -6e-7
    assert 1 <= motion.duration < 1.01
    with pytest.warns(LinkfitWarning, match="goal is just past"):
        assert plan(robot, [0, 0, 0], [0.40001, 0, 0]).position[:, 0].max() == 0.4
    with pytest.raises(ImpossibleMotion, match="position limit"):
        plan(robot, [-0.002, 0, 0], [0.25, 0, 0])
    # An elbow that is folded to its limit lies within the upper arm.
    start, goal = [0, -1.57, 3.141593, 0, 0, 0], [0, -1.57, 2, 0, 0, 0]
    with pytest.warns(LinkfitWarning, match="just past"):
        assert plan(UR, start, goal, collisions=False).position[0].tolist() == start
        with pytest.raises(ImpossibleMotion, match="At the start, .* in contact"):
            plan(UR, start, goal)


@pytest.mark.parametrize(
    ("waist", "nearer"), [([2.8, 3.0, -3.0832, -2.8832], "3.2000"), ([3.1, -3.1], "3.1832")]
)
def test_an_endless_joint_goes_where_it_is_told_and_the_short_way_is_named(waist, nearer):
    start, *waypoints, goal = ([angle, 0.2, 0.5] for angle in waist)
    with pytest.warns(LinkfitWarning, match=f"waist .* give {nearer}"):
        motion = plan(case("endless"), start, goal, waypoints=waypoints)
    assert motion.position[-1].tolist() == goal


def test_an_arm_with_no_inertias_is_planned_on_its_kinematic_limits():
    limits = Limits(acceleration=4, jerk=np.inf)
    motion = plan(case("no_inertias"), np.zeros(6), np.eye(6)[0], limits=limits)
    assert 1 <= motion.duration < 1.01 and motion.effort is None and "effort" not in motion.peaks


def test_a_duration_is_no_licence_to_fold_the_elbow_or_wag_the_wrist():
    start, goal = np.array([[0, -1.2, 1, -0.5, 0.5, 0], [1.5, -1.8, 1.6, -1, 0, 0]])
    motion = plan(UR, start, goal, duration=2)
    travel = np.abs(np.diff(motion.position, axis=0)).sum(axis=0)
    np.testing.assert_allclose(travel, np.abs(goal - start), atol=1e-9)
    assert not UR.collides(motion.position).any()


def test_the_panda_keeps_its_makers_accelerations():
    panda = linkfit.load("panda")
    start, goal = [0, -0.785, 0, -2.356, 0, 1.571, 0.785], [1, 0.3, 0, -1.8, 0, 2.1, 0.785]
    motion = plan(panda, start, goal)
    assert 7.3 < np.abs(np.diff(motion.position[:, 1], 2)).max() * 1e6 <= 7.5
    assert_keeps_limits(motion, panda)


@pytest.mark.parametrize("options", [{}, {"duration": 4.0, "least_effort": True}])
def test_each_point_is_reached_at_its_arrival_even_if_it_repeats(options):
    corner = START + [0.8, -0.3, 0.2, 0, 0.5, 0]
    points = [START, START, corner, corner, GOAL, GOAL]
    motion = plan(UR, START, GOAL, waypoints=points[1:-1], **options)
    there = [np.interp(motion.arrivals, motion.time, joint) for joint in motion.position.T]
    np.testing.assert_allclose(np.transpose(there), points, atol=1e-5)
    assert motion.arrivals[[0, -1]] == pytest.approx([0, motion.duration])
