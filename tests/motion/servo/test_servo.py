import copy

import numpy as np
import pytest
from fixtures import servoing
from fixtures.arms import random_urdf
from fixtures.judge import MESHED, SHARED, meshed_arm
from fixtures.servoing import circle
from hypothesis import given, settings, strategies as st
from scipy.spatial.transform import RigidTransform

import linkfit
from linkfit import Limits, LinkfitError, Servo

HOMES = {
    "ur5e": np.array([0, -1.57, 1.57, -1.57, -1.57, 0]),
    "panda": np.array([0, 0.18, 0, -1.91, 0, 2.09, 0.785]),
}
ARMS = {name: linkfit.load(name) for name in HOMES}
UR5E, HOME = ARMS["ur5e"], HOMES["ur5e"]
TABLE = {"name": "table", "shape": "box", "size": [0.5, 1, 0.2], "position": [0.55, 0, 0.1]}
each_arm = pytest.mark.parametrize("name", HOMES)


def outputs(servo, targets):
    return np.array([servo.step(target) for target in targets])


def misses(robot, q, poses):
    return np.linalg.norm(robot.forward_kinematics(q)[:, :3, 3] - poses[:, :3, 3], axis=1)


def shifted(pose, *shift):
    return pose + np.pad(np.c_[[*shift, 0]], ((0, 0), (3, 0)))


@each_arm
@pytest.mark.parametrize("rate", [125, 1000])
def test_a_smooth_target_is_tracked_within_a_millimetre(name, rate):
    robot, servo = ARMS[name], Servo(ARMS[name], HOMES[name], rate)
    poses = circle(robot.forward_kinematics(HOMES[name]), 4 * rate, rate)
    assert misses(robot, outputs(servo, poses), poses).max() < 1e-3
    assert servo.status == "tracking"


@pytest.mark.parametrize(("held", "noise"), [(10, 0), (1, 1e-4)])
def test_so_is_one_that_comes_less_often_or_trembles(held, noise):
    poses = circle(UR5E.forward_kinematics(HOME), 3000)
    sent = poses[np.arange(len(poses)) // held * held]
    sent[:, :3, 3] += np.random.default_rng(0).normal(size=(len(sent), 3)) * noise
    q = outputs(Servo(UR5E, HOME), sent)
    assert misses(UR5E, q, poses)[1000:].max() < 1e-3
    assert np.abs(np.diff(q[1000:], 2, axis=0)).max(axis=1).mean() * 1e6 < 0.9 * 2 * np.pi


def along_y(held, steps, until=np.inf):
    """At 0.2 m/s, with each target held for so many steps."""
    start = UR5E.forward_kinematics(HOME)
    return [shifted(start, 0, 2e-4 * min(k // held * held, until), 0) for k in range(steps)]


@pytest.mark.parametrize("held", [20, 33, 100, 200])
def test_a_sparse_stream_is_followed_steadily_and_never_passed(held):
    targets = np.array(along_y(held, 2400, until=1600))
    y = UR5E.forward_kinematics(outputs(Servo(UR5E, HOME), targets))[:, 1, 3]
    assert (y <= targets[:, 1, 3] + 1e-5).all() and y[-1] == pytest.approx(targets[-1, 1, 3])
    speeds = np.diff(y[900:1500]) * 1000
    assert 0.1 < speeds.min() < speeds.max() < 0.26


def test_a_sparse_stream_with_its_twist_has_no_lag_until_it_stops_coming():
    servo, twist = Servo(UR5E, HOME), [0, 0.2, 0]
    targets = along_y(100, 2500, until=1000)
    q, _ = servoing.run(servo, [{"target": target, "twist": twist} for target in targets])
    assert misses(UR5E, q[1:], np.array(along_y(1, 2500)))[600:1000].max() < 1e-3
    assert misses(UR5E, q[-1:], np.array(targets[-1:])) < 1e-6


def test_the_tool_keeps_to_a_stated_speed_and_comes_to_rest():
    servo, pose = Servo(UR5E, HOME, tool_speed=0.25), UR5E.forward_kinematics(HOME)
    q = outputs(servo, [shifted(pose, 0, 0.4, 0)] * 2500)
    speeds = np.linalg.norm(np.diff(UR5E.forward_kinematics(q)[:, :3, 3], axis=0), axis=1) * 1000
    assert speeds.max() == pytest.approx(0.25, rel=0.01) and servo.at_rest


@each_arm
@pytest.mark.parametrize("acceleration", [None, 2])
@pytest.mark.parametrize("twist", [[0.5, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0], [0, 0, 0, 0.8, 0, 0]])
def test_a_quick_jog_keeps_its_line_to_the_end_and_can_come_back(name, acceleration, twist):
    robot, twist = ARMS[name], np.array(twist)
    servo = Servo(robot, HOMES[name], 500, limits=Limits(acceleration=acceleration))
    q, _ = servoing.run(servo, [{"twist": twist}] * 4000)
    places = robot.forward_kinematics(q)[:, :3, 3]
    assert np.ptp(places[:, twist[:3] == 0], axis=0).max() < 0.01
    back, _ = servoing.run(servo, [{"twist": -twist}] * 500)
    assert np.ptp(back, axis=0).max() > 0.1


@pytest.mark.parametrize("wrist", [0.001, 0.02])
def test_beside_the_wrists_singularity_a_jog_goes_along_it_but_spins_nothing(wrist):
    start = np.r_[HOME[:4], wrist, 0]
    q, statuses = servoing.run(Servo(UR5E, start), [{"twist": [0, 0.05, 0, 0, 0, 0]}] * 500)
    assert np.ptp(q, axis=0).max() < 1e-3 and statuses[-1] == "singularity"
    _, statuses = servoing.run(Servo(UR5E, start), [{"twist": [-0.05, 0, 0, 0, 0, 0]}] * 500)
    assert statuses[-1] == "tracking"


def test_a_redundant_arm_jogs_from_exactly_on_a_limit():
    robot = ARMS["panda"]
    servo = Servo(robot, np.r_[HOMES["panda"][:6], robot.upper[6]])
    assert servoing.run(servo, [{"twist": [0.05, 0, 0, 0, 0, 0]}] * 300)[1][-1] == "tracking"


def test_it_jogs_along_a_table_just_outside_the_margin():
    pose = UR5E.forward_kinematics(HOME)
    shelf = TABLE | {"size": [0.2, 1, 0.1], "position": pose[:3, 3] - [0, 0, 0.0575]}
    servo = Servo(UR5E, HOME, scene=linkfit.load_scene([shelf]))
    _, statuses = servoing.run(servo, [{"twist": [0, 0.1, 0, 0, 0, 0]}] * 2500)
    assert "contact" not in statuses


def test_no_scene_lifts_the_mounting_plane():
    scene = linkfit.load_scene([TABLE | {"position": [-1, 0, -0.2]}])
    servo = Servo(UR5E, HOME, scene=scene)
    servoing.run(servo, [{"twist": [0, 0, -0.3, 0, 0, 0]}] * 3000)
    assert servo.between[1] == "the floor"


@pytest.mark.parametrize("name", ["floor", "limits", "margin", "scene", "rate"])
def test_a_setting_that_would_be_ignored_cannot_be_assigned(name):
    with pytest.raises(AttributeError):
        setattr(Servo(UR5E, HOME), name, 0.3)


def test_a_redundant_arm_repeats_its_laps():
    robot, lap = ARMS["panda"], 3000
    poses = circle(robot.forward_kinematics(HOMES["panda"]), 20 * lap, speed=0.2 * np.pi / 3)
    q = outputs(Servo(robot, HOMES["panda"]), poses)
    assert np.abs(q[-lap + 300 :] - q[300:lap]).max() < 0.01


@each_arm
@pytest.mark.parametrize("jump", [0.002, 0.2])
def test_a_jump_is_reached_without_overshoot(name, jump):
    robot, start = ARMS[name], ARMS[name].forward_kinematics(HOMES[name])
    q = outputs(Servo(robot, HOMES[name]), [start] * 50 + [shifted(start, 0, jump, 0)] * 1200)
    y = robot.forward_kinematics(q)[:, 1, 3] - start[1, 3]
    assert y.max() < jump + 1e-5 and y[-1] == pytest.approx(jump, abs=1e-6)


def test_an_exact_half_turn_is_made():
    pose = UR5E.forward_kinematics(HOME) @ np.diag([-1.0, -1, 1, 1])
    q = outputs(Servo(UR5E, HOME), [pose] * 4000)
    np.testing.assert_allclose(UR5E.forward_kinematics(q[-1]), pose, atol=1e-6)


def test_a_twist_is_the_velocity_in_the_base():
    twist, servo = [0.05, -0.1, 0.02, 0.1, 0, 0.2], Servo(UR5E, HOME)
    q, statuses = servoing.run(servo, [{"twist": twist}] * 500)
    np.testing.assert_allclose(UR5E.jacobian(q[-2]) @ (q[-1] - q[-2]) * 1000, twist, atol=1e-4)
    assert (statuses[0], statuses[-1]) == ("acceleration", "tracking")


def test_a_jog_stops_at_a_limit_on_its_line():
    robot = linkfit.load("ur5e", limit={"shoulder_pan_joint": (-0.2, 0.2)})
    q, statuses = servoing.run(Servo(robot, HOME), [{"twist": [0, 0.1, 0, 0, 0, 0]}] * 3000)
    places = robot.forward_kinematics(q)[:, :3, 3]
    assert np.ptp(places[:, [0, 2]], axis=0).max() < 3e-4
    assert q[-1, 0] == pytest.approx(0.2, abs=1e-3) and statuses[-1] == "position_limit"


def test_a_redundant_arm_goes_round_a_limit():
    robot = linkfit.load("panda", limit={"panda_joint1": (-0.1, 0.1)})
    servo = Servo(robot, HOMES["panda"])
    q = outputs(servo, [shifted(robot.forward_kinematics(servo.q), 0, 0.25, 0)] * 2500)
    assert servo.status == "tracking" and q[:, 0].max() <= 0.1


@pytest.mark.parametrize("direction", [None, [0, 0, -1]])
def test_free_joints_go_to_the_posture(direction):
    servo, place = Servo(UR5E, HOME), [0.4, 0.2, 0.4]
    servo.posture = HOME + [0, 0, 0, 0, 0, 1]
    servoing.run(servo, [{"target": place, "direction": direction}] * 3000)
    pose = UR5E.forward_kinematics(servo.q)
    np.testing.assert_allclose(pose[:3, 3], place, atol=1e-5)
    assert servo.q[5] == pytest.approx(1, abs=1e-3)
    assert direction is None or pose[2, 2] == pytest.approx(-1)


def test_it_comes_back_from_out_of_reach_on_the_same_branch():
    servo, pose = Servo(UR5E, HOME), UR5E.forward_kinematics(HOME)
    away = outputs(servo, [shifted(pose, 0.5, 0, 0)] * 6000)
    assert servo.status in ("singularity", "out_of_reach")
    assert servo.at_rest and 0 < away[:, 2].min() < 0.3
    np.testing.assert_allclose(outputs(servo, [pose] * 4000)[-1], HOME, atol=1e-6)


def test_it_does_not_follow_a_target_through_the_wrists_singularity():
    start = HOME + [0, 0, 0, 0, 1.2, 0]
    through = UR5E.forward_kinematics(np.linspace(start, start + [0, 0, 0, 0, 0.8, 0], 3000))
    assert outputs(Servo(UR5E, start), through)[:, 4].max() < 0


def test_it_can_leave_a_singular_start():
    servo = Servo(UR5E, [0, -np.pi / 2, 0, -np.pi / 2, 0, 0])
    outputs(servo, [[0.3, 0.2, 0.6]] * 3000)
    assert servo.status == "tracking"


@pytest.mark.parametrize("margin", [0, 0.005, 0.02])
def test_it_brakes_once_short_of_a_table_and_can_leave(margin):
    scene, pose = linkfit.load_scene([TABLE]), UR5E.forward_kinematics(HOME)
    servo = Servo(UR5E, HOME, scene=scene, margin=margin)
    q = outputs(servo, [shifted(pose, 0, 0, -0.45)] * 2000)
    assert servo.status == "contact" and servo.at_rest
    for _ in range(8):
        servo.step(shifted(pose, 0, 0, -0.45))
        assert servo.between[1] == "table"
    assert margin < UR5E.forward_kinematics(q[-1])[2, 3] - 0.2 < margin + 0.015
    speeds = np.abs(np.diff(q, axis=0)).max(axis=1)
    assert (np.diff(speeds[speeds.argmax() :]) < 1e-9).mean() > 0.98
    outputs(servo, [pose] * 2000)
    assert servo.status == "tracking" and servo.between is None


@pytest.mark.parametrize(("floor", "lowest"), [(None, 0), (0.05, 0.05), (-np.inf, -0.1)])
def test_it_stays_above_the_mounting_plane_or_a_floor_and_can_leave(floor, lowest):
    servo, pose = Servo(UR5E, HOME, limits=Limits(floor=floor)), UR5E.forward_kinematics(HOME)
    q = outputs(servo, [shifted(pose, 0, 0, -pose[2, 3] - 0.1)] * 3000)
    assert lowest - 1e-6 < UR5E.forward_kinematics(q)[:, 2, 3].min() < lowest + 0.02
    outputs(servo, [pose] * 3000)
    assert servo.status == "tracking"


def test_it_can_lift_off_from_within_the_margin():
    pose = UR5E.forward_kinematics(HOME)
    block = TABLE | {"size": [0.1, 0.1, 0.1], "position": pose[:3, 3] - [0, 0, 0.053]}
    scene = linkfit.load_scene([block])
    assert 0 < UR5E.clearance(HOME, scene).distance < 0.004
    servo = Servo(UR5E, HOME, scene=scene)
    outputs(servo, [shifted(pose, 0, 0, 0.1)] * 1000)
    assert servo.status == "tracking"


@pytest.mark.parametrize(
    ("bad", "status"),
    [
        ({}, "no_target"),
        ({"target": np.full((4, 4), np.nan)}, "bad_input"),
        ({"target": shifted(np.eye(4), 0.4, 0, 0.4).T}, "bad_input"),
        ({"target": np.diag([1.0, 1, -1, 1])}, "bad_input"),
        ({"target": [0.3, np.inf, 0]}, "bad_input"),
        ({"target": [0.3, 0, 0.3], "direction": [0, 0, 0]}, "bad_input"),
        ({"target": [0.3, 0, 0.3], "twist": [np.nan, 0, 0]}, "bad_input"),
        ({"twist": [1e200, 0, 0]}, "bad_input"),
    ],
)
def test_it_brakes_for_what_is_no_target_and_then_goes_on(bad, status):
    servo, jog = Servo(UR5E, HOME), {"twist": [0, 0.3, 0]}
    q, statuses = servoing.run(servo, [jog] * 200 + [bad] * 300)
    assert set(statuses[200:]) == {status} and servo.at_rest
    assert max(servoing.shares(q, 1000, np.pi, 2 * np.pi)) <= 1
    assert servoing.run(servo, [jog] * 300)[1][-1] == "tracking"


def test_any_spelling_of_a_pose_gives_the_same_step():
    pose = shifted(UR5E.forward_kinematics(HOME), 0.1, 0, 0)
    forms = pose, pose.tolist(), np.asfortranarray(pose), RigidTransform.from_matrix(pose)
    found = [outputs(Servo(UR5E, HOME), [form] * 20) for form in forms]
    np.testing.assert_allclose(found[1:], [found[0]] * 3, atol=1e-12)
    assert np.ptp(found[0], axis=0).max() > 1e-4


def keeps_its_limits(servo, q, jerk=np.inf):
    robot, bounds = servo.robot, servo.bounds
    assert (robot.lower <= q).all() and (q <= robot.upper).all()
    assert (
        max(servoing.shares(q, servo.rate, bounds["velocity"], bounds["acceleration"], jerk))
        <= 1 + 5e-7
    )


@each_arm
def test_hostile_targets_break_no_limit_and_touch_nothing(name):
    robot, scene = ARMS[name], linkfit.load_scene([TABLE | {"position": [-0.5, 0, 0.3]}])
    servo = Servo(robot, HOMES[name], scene=scene, limits=Limits(floor=0))
    q, statuses = servoing.run(servo, servoing.hostile(robot, 60_000, 0))
    keeps_its_limits(servo, q, robot.jerk_limit)
    assert (servo.bounds["velocity"] <= robot.velocity_limit).all()
    assert linkfit.check(robot, q, scene=scene, limits=Limits(floor=0, effort=np.inf))
    assert "contact" in statuses and np.abs(np.diff(q[-20_000:], axis=0)).sum() > 5


def test_hostile_poses_change_no_branch():
    poses = (
        one for one in servoing.hostile(UR5E, 200_000, 2) if np.shape(one.get("target")) == (4, 4)
    )
    q, statuses = servoing.run(Servo(UR5E, HOME, collisions=False), poses)
    assert np.ptp(np.sign(np.linalg.det(UR5E.jacobian(q)))) == 0 and "singularity" in statuses
    assert q[:, 2].min() > 0 and -np.pi < q[:, 4].min() < q[:, 4].max() < 0


@pytest.mark.parametrize(("rate", "jerk"), [(1000, 500), (100, 200), (4000, 3000)])
def test_a_stated_jerk_is_kept(rate, jerk):
    with pytest.warns(linkfit.LinkfitWarning, match="jerk limit"):
        servo = Servo(UR5E, HOME, rate, limits=Limits(jerk=jerk))
    q, _ = servoing.run(servo, servoing.hostile(UR5E, 10_000, 0))
    assert 0.5 < servoing.shares(q, rate, np.pi, 2 * np.pi, jerk)[2] <= 1 + 1e-5


@settings(max_examples=5, deadline=None, derandomize=True)
@given(
    st.integers(0, 10_000),
    st.text("rrp", min_size=3, max_size=7),
    st.sampled_from([20, 250, 1000]),
    st.sampled_from([1, 30, np.inf]),
)
def test_any_arm_keeps_its_limits(tmp_path_factory, seed, kinds, rate, acceleration):
    path = tmp_path_factory.mktemp("arm") / "arm.urdf"
    path.write_text(random_urdf(np.random.default_rng(seed), kinds, 2.0))
    robot = linkfit.load(path, tip="tool")
    limits = Limits(velocity=np.full(len(robot.lower), 2.0), acceleration=acceleration)
    servo = Servo(
        robot, robot.random_configurations(1, seed)[0], rate, limits=limits, collisions=False
    )
    q, _ = servoing.run(servo, servoing.hostile(robot, 20 * rate, seed, rate))
    keeps_its_limits(servo, q)
    assert np.ptp(q, axis=0).max() > 0.1


@pytest.mark.skipif(not SHARED.exists(), reason="no meshed arms")
@pytest.mark.parametrize("name", MESHED)
def test_real_meshes_never_touch(name):
    robot, judge = meshed_arm(name)
    servo = Servo(robot, servoing.start(robot))
    q, _ = servoing.run(servo, servoing.hostile(robot, 40_000, 0))
    keeps_its_limits(servo, q)
    assert not judge.collides(q[::40]).any() and not robot.collides(q).any()


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"q0": [0, -1.57, 3.1, 0, 0, 0]}, "in contact"),
        ({"q0": HOME * 57.3}, "position limit"),
        ({"q0": HOME[:5]}, "6 finite joint values"),
        ({"rate": 0.001}, "rate"),
        ({"posture": [np.nan] * 6}, "posture"),
        ({"limits": Limits(effort=10)}, "effort"),
        ({"limits": Limits(floor=0), "collisions": False}, "floor"),
    ],
)
def test_a_servo_that_could_not_be_safe_is_refused(keywords, words):
    with pytest.raises(LinkfitError, match=words):
        Servo(UR5E, **{"q0": HOME} | keywords)


@pytest.mark.parametrize(
    "keywords",
    [
        {"target": np.zeros(6)},
        {"target": np.zeros((2, 4, 4))},
        {"target": "up"},
        {"twist": np.zeros(4)},
        {"target": np.zeros(7)},
        {"direction": [0, 0, 1]},
    ],
)
def test_a_call_of_the_wrong_form_raises_and_takes_no_step(keywords):
    servo, other = Servo(UR5E, HOME), Servo(UR5E, HOME)
    for one in (servo, other):
        one.step(twist=[0.1, 0, 0])
    with pytest.raises(LinkfitError):
        servo.step(**keywords)
    np.testing.assert_array_equal(servo.step(twist=[0.1, 0, 0]), other.step(twist=[0.1, 0, 0]))


def test_an_arm_of_unknown_shape_says_so_and_a_servo_is_not_copied():
    with pytest.warns(linkfit.LinkfitWarning, match="does not check collisions"):
        servo = Servo(linkfit.load("jack"), [0, 0.5, 0.5], limits=Limits(velocity=1))
    outputs(servo, [[0.5, 0.2, 0.3]] * 3000)
    assert servo.status == "tracking"
    with pytest.raises(LinkfitError, match="copied"):
        copy.copy(servo)
