"""`plan` among obstacles, judged by Pinocchio and coal."""

import numpy as np
import pytest
from fixtures.judge import Judge, dense, meshed_arm, problems
from fixtures.motions import assert_keeps_limits, misses

import linkfit
from linkfit import ImpossibleMotion, Limits, plan
from linkfit.motion.timing import legs

LINK = """<link name="{0}"><inertial><origin xyz="0.2 0 0"/><mass value="1"/>
  <inertia ixx="0.01" iyy="0.02" izz="0.02" ixy="0" ixz="0" iyz="0"/></inertial>
  <collision><origin xyz="0.2 0 0"/><geometry><box size="0.34 0.04 0.04"/></geometry></collision>
  </link><joint name="{1}" type="revolute"><parent link="{2}"/><child link="{0}"/>
  <origin xyz="{3}"/><axis xyz="0 0 1"/><limit lower="-2.6" upper="2.6" velocity="2" effort="30"/>
  </joint>"""
ARM = f"""<robot name="flat"><link name="base"/><link name="tool0"/>
  {LINK.format("upper", "shoulder", "base", "0 0 0.2")}
  {LINK.format("fore", "elbow", "upper", "0.4 0 0")}
  {LINK.format("hand", "wrist", "fore", "0.4 0 0")}
  <joint name="end" type="fixed"><parent link="hand"/><child link="tool0"/><origin xyz="0.4 0 0"/>
  </joint></robot>"""
START, GOAL = np.array([-1.0, 0, 0]), np.array([1.0, 0, 0])


def post(x, y=0.0, name="post"):
    return {"name": name, "shape": "cylinder", "radius": 0.05, "length": 1, "position": [x, y, 0.2]}


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    path = tmp_path_factory.mktemp("flat") / "arm.urdf"
    path.write_text(ARM)
    robot = linkfit.load(path)
    return robot, Judge(robot, path)


def planned(flat, obstacles, start=START, goal=GOAL, **options):
    """The motion, once it is judged within its limits; and its true clearance in each fifth row."""
    robot, judge = flat
    motion = plan(robot, start, goal, scene=linkfit.load_scene(obstacles), **options)
    assert_keeps_limits(motion, robot)
    return motion, judge.place(obstacles).distance(motion.position[::5])


@pytest.mark.parametrize("margin", [0.0, 0.03])
def test_spare_joints_carry_the_detour_and_keep_the_margin(flat, margin):
    motion, distance = planned(flat, [post(1.2 + margin)], margin=margin)
    assert motion.duration < 1.1 * (2 / 2 + 0.5 + 0.05)
    least = motion.clearance
    assert distance.min() > margin and least.distance == pytest.approx(distance.min(), abs=0.011)
    assert least.distance <= distance.min() + 2e-4


def test_the_least_clearance_has_its_names_and_time(flat):
    motion, distance = planned(flat, [post(1.225)], margin=0)
    least = motion.clearance
    assert least.between == ("hand", "post") and least.distance == pytest.approx(
        1.175 - np.hypot(1.17, 0.02), abs=2e-4
    )
    assert least.time == pytest.approx(motion.duration / 2, abs=0.02)


def test_the_arms_own_parts_do_not_hide_the_clearance_to_the_scene(flat):
    folded = [0, 2.1, 1.8]
    motion, _ = planned(flat, [post(-0.7)], start=folded, goal=np.add(folded, [0.3, 0, 0]))
    assert set(motion.clearance.between) == {"upper", "hand"}
    assert motion.scene_clearance.between[1] == "post"
    assert motion.scene_clearance.distance > motion.clearance.distance + 0.1


def test_a_seed_gives_one_motion(flat):
    first, again, other = (planned(flat, [post(0.9)], seed=seed)[0] for seed in (3, 3, 4))
    np.testing.assert_array_equal(first.position, again.position)
    assert not np.array_equal(first.position, other.position)


def test_waypoints_are_passed_with_a_search_between_them(flat):
    waypoints = [[0.6, 0.1, 0], [1.6, -0.3, 0.4]]
    motion, distance = planned(flat, [post(0.9), post(0.5, 0.95, "other")], waypoints=waypoints)
    assert distance.min() > 0.005 and misses(motion, waypoints).max() < 1e-5


def test_a_duration_slows_the_detour(flat):
    motion, distance = planned(flat, [post(0.9)], duration=5)
    assert motion.duration == 5 and distance.min() > 0.005


def test_if_no_curve_is_proved_it_stops_at_the_corners_of_the_path(flat, monkeypatch):
    monkeypatch.setattr(legs, "_contact", lambda space, path: 0.0)
    motion, distance = planned(flat, [post(0.9)], waypoints=[[0.6, 0.1, 0]])
    assert distance.min() > 0.005
    assert np.abs(motion.velocity[200:-200]).max(axis=1).min() < 1e-3


def test_a_goal_pose_takes_the_branch_that_is_free(flat):
    robot, blocked = flat[0], np.array([0.2, 1.0, -0.5])
    elbow = robot.skeleton(blocked)[2]
    motion, distance = planned(
        flat, [post(*elbow[:2])], start=[1.8, 0, 0], goal=robot.forward_kinematics(blocked)
    )
    np.testing.assert_allclose(motion.position[-1], [1.2, -1.0, 0.5], atol=1e-5)
    assert distance.min() > 0.005


def test_a_failure_names_the_contact_or_the_time(flat):
    with pytest.raises(ImpossibleMotion, match="At the waypoint 1, hand is in contact with post"):
        planned(flat, [post(1.0)], waypoints=[[0, 0, 0]])
    with pytest.raises(ImpossibleMotion, match="for shoulder: .* upper meets post"):
        planned(flat, [post(0.2)])
    with pytest.raises(ImpossibleMotion, match="ran out of time") as caught:
        planned(flat, [post(0.2)], timeout=1e-6)
    assert caught.value.option == "timeout"


def test_the_panda_reaches_into_shelves_and_cages(shared):
    robot, judge = meshed_arm("panda")
    limits = Limits(acceleration=15, jerk=500)
    for problem in problems("panda")[::50]:
        scene = linkfit.load_scene(problem["obstacles"])
        motion = plan(robot, problem["start"], problem["goal"], scene=scene, limits=limits)
        assert_keeps_limits(motion, robot)
        assert len(set(motion.clearance.between)) == 2
        least = motion.scene_clearance
        nearest = motion.position[[round(1e3 * least.time)]]
        assert 0 < least.distance < judge.place(problem["obstacles"]).distance(nearest) + 1e-3
        assert not judge.place(problem["obstacles"]).collides(motion.position[::2]).any()


def test_rows_too_far_apart_are_refused_with_a_rate_that_is_enough(flat):
    robot, judge = flat
    scene = linkfit.load_scene([post(1.0)])
    with pytest.raises(ImpossibleMotion, match="too far apart.*post.*`rate=`") as refusal:
        plan(robot, START, GOAL, scene=scene, rate=0.2)
    enough = float(str(refusal.value).split()[-4])
    q = plan(robot, START, GOAL, scene=scene, rate=enough).position
    assert not judge.place([post(1.0)]).collides(dense(q)).any()


def test_an_end_with_too_little_room_is_told_how_much_it_has(flat):
    scene = linkfit.load_scene([post(1.17 + 0.05 + 1.6e-4)])
    assert not flat[0].collides(np.zeros(3), scene)
    with pytest.raises(ImpossibleMotion, match=r"hand has only 0\.1\d* mm .* needs 0\.2 mm"):
        plan(flat[0], np.zeros(3), GOAL, scene=scene)
