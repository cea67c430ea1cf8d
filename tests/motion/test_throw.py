import re

import numpy as np
import pytest
from fixtures.crane import CART, HOME, URDF, box, crane, under
from fixtures.motions import shares_by_differences

import linkfit
from linkfit import ImpossibleMotion, Limits, throw

UR = linkfit.load("ur5e")
START = np.array([0, -1.2, 1.0, -1.4, -1.5, 0])


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return crane(tmp_path_factory.mktemp("crane"))


def ball(robot, thrown):
    """Its place at each row and on to the target, by the rows alone; and the arm's postures."""
    motion = thrown.trajectory
    row = round(1000 * thrown.release_time)
    held = robot.forward_kinematics(motion.position[: row + 1])[:, :3, 3]
    velocity = robot.jacobian(motion.position[row])[:3] @ motion.velocity[row]
    time = np.arange(1, 1000 * thrown.flight_time)[:, None] / 1000
    places = np.vstack([held, held[-1] + velocity * time + robot.gravity * time**2 / 2])
    return places, motion.position[np.arange(len(places)).clip(max=len(motion.time) - 1)]


def to_box(places, one):
    beyond = np.abs(places - one["position"]) - np.array(one["size"]) / 2
    return np.linalg.norm(beyond.clip(min=0), axis=1)


def test_a_throw_too_far_names_the_speed_limit():
    with pytest.raises(ImpossibleMotion, match="too far") as caught:
        throw(CART, [30, 0, -1], 0.1, limits=Limits(velocity=0.5), collisions=False)
    assert (caught.value.joint, caught.value.option) == ("x", "velocity")


def test_a_throw_lands_and_the_arm_brakes():
    target = np.array([1.8, 0.4, 0.0])
    result = throw(UR, target, 0.2, start=START, limits=Limits(floor=0.0))
    motion, flight = result.trajectory, result.flight_time
    (row,) = np.flatnonzero(np.isclose(motion.time, result.release_time))

    def landing(k):
        q, v = motion.position[k], motion.velocity[k]
        speed = UR.jacobian(q)[:3] @ v
        return UR.forward_kinematics(q)[:3, 3] + speed * flight + UR.gravity * flight**2 / 2, speed

    np.testing.assert_allclose(landing(row)[0], target, atol=1e-5)
    arriving = landing(row)[1] + UR.gravity * flight
    across = np.cross(landing(row - 1)[0] - target, arriving) / np.linalg.norm(arriving)
    assert np.linalg.norm(across) == pytest.approx(result.miss_per_millisecond, rel=0.15)
    assert result.miss < 1e-3 and arriving[2] < 0 and not motion.velocity[-1].any()
    assert max(motion.usage.values()) <= 1 and UR.skeleton(motion.position)[..., 2].min() > -1e-6


def test_the_arm_and_the_ball_keep_clear_of_a_wall_that_an_unchecked_throw_hits(arm):
    (robot, judge), target = arm, [1.6, 0.2, 0]
    wall = box("wall", [0.01, 4, 0.8], [1.1, 0, 0.4])
    unchecked = throw(robot, target, 0.1, start=HOME, collisions=False)
    assert to_box(ball(robot, unchecked)[0], wall).min() < 0.04
    assert unchecked.trajectory.clearance is None
    assert robot.skeleton(unchecked.trajectory.position)[..., 2].min() > -1e-6

    cell = [wall, under(0)]
    thrown = throw(robot, target, 0.1, start=HOME, radius=0.04, scene=linkfit.load_scene(cell))
    places, q = ball(robot, thrown)
    assert np.linalg.norm(places[-1] - target) < 0.01
    assert to_box(places, wall).min() >= 0.045 and places[:-100, 2].min() >= 0.045
    assert judge.place(cell).distance(thrown.trajectory.position[::4]).min() >= 0.005
    assert max(shares_by_differences(thrown.trajectory)) <= 1


def test_the_ball_misses_the_arm_on_its_way_to_a_target_behind_it(arm):
    robot, judge = arm
    thrown = throw(robot, [-0.9, 0, 0], 0.1, start=HOME, radius=0.05)
    places, q = ball(robot, thrown)
    left = round(1000 * thrown.release_time) + 280
    assert len(places) > left
    for place, posture in zip(places[left::4], q[left::4], strict=True):
        sphere = {"name": "ball", "shape": "sphere", "radius": 0.05, "position": place}
        assert not judge.place([sphere]).collides([posture])[0]
    assert not judge.place([under(0)]).collides(thrown.trajectory.position[::4]).any()


def test_a_target_with_no_way_to_it_names_what_is_in_the_way(arm):
    scene = linkfit.load_scene([box("lid", [3, 3, 0.01], [0, 0, -0.05])])
    with pytest.raises(ImpossibleMotion, match="thrown object in flight with lid"):
        throw(arm[0], [0.5, 0, -0.3], 0.1, start=HOME, scene=scene)


def test_a_start_at_which_the_ball_touches_is_named(arm):
    scene = linkfit.load_scene([box("wall", [0.1, 1, 1], [0.97, 0, 0.5])])
    with pytest.raises(ImpossibleMotion, match="start, the thrown object is in contact with wall"):
        throw(arm[0], [0, 1.2, 0], 0.1, start=np.zeros(4), scene=scene)


def test_an_arm_with_no_inertias_throws_on_its_kinematic_limits(tmp_path):
    robot, _ = crane(tmp_path, re.sub("(?s)<inertial>.*?</inertial>", "", URDF))
    with pytest.warns(linkfit.LinkfitWarning, match="below `floor=`"):
        thrown = throw(robot, [1.3, 0.5, 0], 0.1, start=HOME, limits=Limits(floor=0.1))
    assert thrown.trajectory.effort is None and max(shares_by_differences(thrown.trajectory)) <= 1
    assert np.linalg.norm(ball(robot, thrown)[0][-1] - [1.3, 0.5, 0]) < 0.01


def test_unknown_shapes_and_a_wrong_radius_are_asked_about(arm):
    with pytest.raises(linkfit.LinkfitError, match="`link_radius=`.*`collisions=False`"):
        throw(CART, [1, 0, -1], 0.1)
    with pytest.raises(linkfit.LinkfitError, match="`radius=`"):
        throw(arm[0], [1, 0, 0], 0.1, radius=35)


def test_with_no_jerk_limit_the_effort_is_continuous_through_the_row_of_release(arm):
    limits = Limits(acceleration=np.inf, jerk=np.inf)
    thrown = throw(arm[0], [1.5, 0, 0], 1.0, start=HOME, limits=limits, collisions=False, rate=1e4)
    row = round(1e4 * thrown.release_time)
    assert np.abs(np.diff(thrown.trajectory.effort[row - 1 : row + 2], axis=0)).max() < 0.3
