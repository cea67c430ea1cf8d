import re

import numpy as np
import pytest

import linkfit
from linkfit.report.motion import clearance_figure, motion_page, tool_figure

START, VIA, GOAL = ([pan, -1.57, 1.57, -1.57, -1.57, 0] for pan in (-0.9, 0, 1.57))
POST = {"name": "post", "shape": "cylinder", "radius": 0.04, "length": 0.6}


@pytest.fixture(scope="module")
def planned():
    robot = linkfit.load("ur5e")
    scene = linkfit.load_scene({"obstacles": [POST | {"position": [0.35, 0.45, 0.3]}]})
    return robot, linkfit.plan(robot, START, GOAL, waypoints=[VIA], scene=scene), scene


def test_the_tools_plots_agree_with_differences_of_its_places(planned):
    robot, motion, _ = planned
    places = robot.forward_kinematics(motion.position)[:, :3, 3]
    velocity = np.gradient(places, motion.time, axis=0)
    acceleration = np.gradient(velocity, motion.time, axis=0)
    plots = [axes.lines[0].get_ydata() for axes in tool_figure(robot, motion).axes]
    assert plots[0] == pytest.approx(np.linalg.norm(velocity, axis=1), abs=1e-3)
    assert plots[1] == pytest.approx(np.linalg.norm(acceleration, axis=1), abs=0.15)


def test_the_scenes_clearance_is_drawn_apart_from_the_arms_own(planned):
    robot, motion, scene = planned
    lines = clearance_figure(robot, motion, scene).axes[0].lines
    drawn = {line.get_label(): line.get_ydata() for line in lines}
    least = 1e3 * motion.scene_clearance.distance
    assert drawn["to the scene"].min() == pytest.approx(least, abs=0.5)
    assert drawn["to the scene"].max() > 10 * drawn["within the arm"].max()


def test_the_page_lists_its_waypoint_and_stays_small_with_a_large_cloud(planned):
    robot, motion, _ = planned
    cloud = np.random.default_rng(0).uniform([0.9, -0.5, 0], [0.95, 0.5, 1], (100_000, 3))
    scene = linkfit.load_scene({"obstacles": [{"shape": "points", "points": cloud}]})
    html = motion_page(robot, motion, [], scene=scene, names=["", "<over>", ""]).html()
    cells = (f"{motion.arrivals[1]:.3f}", f"{robot.forward_kinematics(VIA)[0, 3]:.4f}")
    assert "<td>1</td><td>&lt;over&gt;</td><td>{}</td><td>{}</td>".format(*cells) in html
    assert len(html) < 3e6 and "http" not in re.sub(r'base64,[^"]*', "", html)


def test_a_steady_clearance_is_not_hidden_by_the_frame(planned):
    robot = planned[0]
    (axes,) = clearance_figure(robot, linkfit.plan(robot, START, VIA), None).axes
    assert axes.get_ylim()[1] > 1.05 * axes.lines[0].get_ydata().max()
