import numpy as np
import pytest

import linkfit
from linkfit.motion.constraints import Constraints
from linkfit.motion.following.allowed import check_allowed
from linkfit.motion.following.easing import from_rest
from linkfit.motion.following.tool_path import line
from linkfit.motion.following.tracing import CannotFollow, traced
from linkfit.motion.room import room_for
from linkfit.motion.timing.blends import finite_rates
from linkfit.motion.timing.retiming import retimed, tool_speed
from linkfit.motion.timing.route import usage_of
from linkfit.robot.frames import pose_from_xyz_rpy

STARTS = {
    "ur5e": np.array([0, -1.2, 1.4, -1.8, -1.5, 0.3]),
    "panda": np.array([0, -0.3, 0, -2.2, 0, 1.9, 0.8]),
}


def moved(robot, q, shift, turn=(0, 0, 0)):
    start = robot.forward_kinematics(q)
    goal = start @ pose_from_xyz_rpy((0, 0, 0), turn)
    goal[:3, 3] += shift
    return line(start, goal)


@pytest.mark.parametrize("name", STARTS)
@pytest.mark.parametrize("speed", [0.1, np.inf])
def test_a_timed_line_is_straight_and_keeps_the_limits_and_the_tools_speed(name, speed):
    robot, start = linkfit.load(name), STARTS[name]
    tool = moved(robot, start, (-0.1, 0.3, 0.1), (0.2, 0, 0.5))
    constraints = Constraints(robot, linkfit.Limits())
    rates = finite_rates(constraints.bounds)
    path, places = from_rest(traced(robot, tool, start), rates, speed)
    wanted = tool.targets(places).reshape(-1, 4, 4)
    assert np.abs(robot.forward_kinematics(path.at(path.times)[0]) - wanted).max() < 5e-6

    motion = retimed(path, constraints, rates, speed)
    q, v, a, _ = motion.at(np.linspace(0, motion.duration, 2001))
    assert np.abs([q[0] - start, v[0], v[-1], a[0], a[-1]]).max() < 1e-6
    assert max(usage_of(motion, constraints).values()) < 1.002
    if speed < np.inf:
        assert tool_speed(robot, q, v)[100:-100] == pytest.approx(speed, rel=0.01)


def test_a_line_ends_where_the_reach_does():
    robot, start = linkfit.load("ur5e"), STARTS["ur5e"]
    tool = moved(robot, start, (1, 0, 0))
    with pytest.raises(CannotFollow, match="straight elbow") as caught:
        traced(robot, tool, start)
    last = traced(robot, moved(robot, start, (caught.value.place - 1e-3, 0, 0)), start)
    assert 0 < last.at(last.times[-1:])[0][0, 2] < 0.15  # The elbow is nearly straight.


@pytest.mark.parametrize(
    ("name", "shift", "turn", "cause"),
    [
        ("ur5e", (0, 0, -0.5), (0, 0, 0), "the floor"),
        ("panda", (0, 0, 0), (0, -2.5, 0), "position limit|too near"),
    ],
)
def test_a_path_is_refused_where_it_meets_something(name, shift, turn, cause):
    robot, start = linkfit.load(name), STARTS[name]
    constraints = Constraints(robot, linkfit.Limits())
    room = room_for(constraints, {"start": start}, scene=None, margin=0.005, collisions=True)
    path = traced(robot, moved(robot, start, shift, turn), start)
    with pytest.raises(CannotFollow, match=cause) as caught:
        check_allowed(room, path)
    check_allowed(room, path.between(0, caught.value.place - 0.01))
