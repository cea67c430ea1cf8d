import re

import numpy as np
import pytest
from fixtures.crane import CART, HOME, URDF, box, crane, under
from fixtures.motions import assert_keeps_limits, misses

import linkfit
from linkfit import Limits, plan
from linkfit.motion.limits import StatedLimits

START, GOAL = np.array([[-1, -0.2, 0.2, 0], [1, -0.2, 0.2, 0.5]])


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return crane(tmp_path_factory.mktemp("crane"))


def test_a_mass_on_a_rail_takes_12_m2_d2_over_t3():
    limits = Limits(acceleration=np.inf, jerk=np.inf)
    frugal = plan(CART, [0], [1], duration=2, least_effort=True, collisions=False, limits=limits)
    assert frugal.cost == pytest.approx(12 * 4 / 8, rel=0.02)


def test_it_keeps_clear_of_what_the_unchecked_optimum_hits_and_still_saves(arm):
    robot, judge = arm
    cell = [under(-0.01), box("roof", [2, 2, 0.02], [0, 0, 0.62])]
    judge.place(cell)
    unchecked = plan(robot, START, GOAL, duration=3, least_effort=True, collisions=False)
    assert judge.collides(unchecked.position[::10]).any()

    options = {"duration": 3, "scene": linkfit.load_scene(cell), "margin": 0.01}
    frugal = plan(robot, START, GOAL, least_effort=True, **options)
    assert_keeps_limits(frugal, robot)
    assert judge.distance(frugal.position[::5]).min() >= 0.01
    assert frugal.cost < 0.7 * plan(robot, START, GOAL, **options).cost
    np.testing.assert_array_equal(frugal.position[[0, -1]], [START, GOAL])


def test_it_does_not_hang_below_the_mounting_plane_unless_that_is_lifted(arm):
    robot, judge = arm
    judge.place([under(0)])
    ends = np.array([[-1, 0.3, 0, 0], [1, 0.3, 0, 0]])
    for floor in (None, -np.inf):
        frugal = plan(robot, *ends, duration=4, least_effort=True, limits=Limits(floor=floor))
        assert judge.collides(frugal.position[::10]).any() == (floor is not None)


def test_waypoints_are_passed(arm):
    robot, judge = arm
    frugal = plan(robot, START, GOAL, waypoints=[HOME], duration=4, least_effort=True)
    assert_keeps_limits(frugal, robot)
    assert misses(frugal, [HOME]) < 1e-5
    assert not judge.place([under(0)]).collides(frugal.position[::10]).any()
    assert frugal.cost < 0.9 * plan(robot, START, GOAL, waypoints=[HOME], duration=4).cost


def test_a_joint_with_nothing_to_gain_keeps_to_the_direct_motion():
    robot, ends = linkfit.load("ur5e"), ([0, -1.2, 1, -0.5, 0.5, 0], [1.5, -1.8, 1.6, -1, 0, 0])
    frugal, direct = (plan(robot, *ends, duration=2, least_effort=least) for least in (True, False))
    assert frugal.cost < 0.55 * direct.cost
    assert np.abs(frugal.position - direct.position)[:, 5].max() < 0.005
    assert frugal.peaks["velocity"][3:].max() < 0.65 * np.pi
    assert frugal.position[:, 2].max() < 2.9 and not robot.collides(frugal.position).any()


def test_with_nothing_worth_saving_it_is_the_direct_motion(arm):
    robot, _ = arm
    upright = np.array([0, -np.pi / 2, 0, 0])
    for ends in ([upright, upright], [upright, upright + [0, 0, 0, 1e-3]]):
        frugal = plan(robot, *ends, duration=1, least_effort=True)
        assert np.abs(frugal.position - upright).max() < 1.1e-3


def test_an_arm_with_no_inertias_takes_the_direct_motion_and_says_so(tmp_path):
    robot, _ = crane(tmp_path, re.sub("(?s)<inertial>.*?</inertial>", "", URDF))
    with pytest.warns(linkfit.LinkfitWarning, match="no inertias"):
        frugal = plan(robot, START, GOAL, duration=2, least_effort=True)
    np.testing.assert_array_equal(frugal.position, plan(robot, START, GOAL, duration=2).position)


def test_a_stated_range_holds_the_optimiser(arm):
    robot, _ = arm
    stated = StatedLimits("limits.yaml", upper={"elbow": 0.5})
    frugal = plan(robot, START, GOAL, duration=3, least_effort=True, limits=Limits(stated=stated))
    assert frugal.position[:, 2].max() <= 0.5 and max(frugal.usage.values()) <= 1
    assert np.abs(frugal.acceleration).max() <= 12 and frugal.peaks["jerk"].max() <= 240


def test_too_short_a_time_is_named_as_for_the_direct_motion(arm):
    shortest = plan(arm[0], START, GOAL).duration
    with pytest.raises(linkfit.ImpossibleMotion, match=f"at least {shortest:g} s"):
        plan(arm[0], START, GOAL, duration=0.9 * shortest, least_effort=True)


def test_a_weak_arm_finds_a_clear_path_that_is_quicker_than_the_direct_one(arm):
    robot, judge = arm
    ends, limits = np.array([[-2, -0.2, 0.2, 0], [2, -0.2, 0.2, 0]]), Limits(effort=[1, 60, 60, 60])
    duration = 0.9 * plan(robot, *ends, limits=limits).duration
    frugal = plan(robot, *ends, duration=duration, least_effort=True, limits=limits)
    assert_keeps_limits(frugal, robot)
    assert not judge.place([under(0)]).collides(frugal.position[::5]).any()
