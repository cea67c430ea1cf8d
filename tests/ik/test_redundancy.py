"""Joints that the targets leave to spare."""

import numpy as np
import pytest
from fixtures.solvers import assert_reaches, solver

DOWN = np.array([0.0, 0.0, -1.0])
READY = np.array([0, 0.179621, 0, -1.910027, 0, 2.089648, 0.785398])


def laps(robot, q, count, radius=0.15):
    angles = np.linspace(0, 2 * np.pi * count, 36 * count + 1)
    poses = np.tile(robot.forward_kinematics(q), (len(angles), 1, 1))
    poses[:, :2, 3] += radius * np.column_stack([np.cos(angles) - 1, np.sin(angles)])
    return poses


@pytest.mark.parametrize("kind", ["pose", "direction", "position"])
@pytest.mark.parametrize("near", [READY, None])
def test_a_repeated_path_gives_repeated_joints(panda, kind, near):
    poses = laps(panda.robot, READY, 15)
    targets = poses if kind == "pose" else poses[:, :3, 3]
    path = panda.solve_path(targets, near, poses[:, :3, 2] if kind == "direction" else None)
    assert path.solved.all() and np.abs(path.q[36:] - path.q[:-36]).max() < 1e-3
    if near is not None:
        assert np.abs(path.q[0] - near).max() < 1e-9
        assert path.largest_step < 0.12 and path.limit_margin.min() > 0.1


def test_a_repeated_row_moves_nothing(panda):
    poses = laps(panda.robot, READY, 1).repeat(2, axis=0)
    q = panda.solve_path(poses, READY).q
    assert np.abs(q[1::2] - q[::2]).max() < 1e-9


def test_a_spare_joint_gives_way_before_another_meets_its_limit(panda):
    start = np.array([0, -0.785, 0, -2.356, 0, 1.571, 2.19])  # The last joint alone would stop.
    poses = panda.robot.forward_kinematics(np.linspace(start, start + np.eye(7)[6] * 0.75, 100))
    path = panda.solve_path(poses, start)
    assert_reaches(panda.robot, path.q, poses)
    assert path.limit_margin.min() > 0.1


@pytest.mark.parametrize("direction", [None, DOWN])
def test_a_free_roll_stays_at_near_or_in_the_middle(direction):
    ik = solver("ur5e", limit={"wrist_3_joint": (0.0, 3.0)})
    points = np.linspace([0.4, -0.2, 0.2], [0.5, 0.3, 0.4], 30)
    assert ik.solve(points, direction=direction).q[:, 5] == pytest.approx(1.5)
    assert ik.solve_path(points, direction=direction).q[:, 5] == pytest.approx(1.5)
    far = np.array([2, -1, -1, 1, 1, 0.7])
    assert ik.solve(points, far, direction).q[:, 5] == pytest.approx(0.7)


def test_the_roll_of_five_joints_is_free_when_the_tool_points_down(shared):
    ik = solver(shared / "robots/so101.urdf", tip="gripper_frame_link")
    points, near = np.linspace([0.2, -0.1, 0.03], [0.2, 0.1, 0.03], 100), [0.5, 0, 0, 1.5, 0]
    path = ik.solve_path(points, near, DOWN)
    assert path.solved.all() and path.largest_step < 0.02 and not path.q[:, 4].any()
    assert not ik.solve(points, near, DOWN).q[:, 4].any()
    middle = (ik.robot.lower[4] + ik.robot.upper[4]) / 2
    assert ik.solve(points, direction=DOWN).q[:, 4] == pytest.approx(middle)
    # A tilted tool needs the roll.
    poses = ik.robot.forward_kinematics(ik.robot.random_configurations(200))
    assert ik.solve(poses[:, :3, 3], direction=poses[:, :3, 2]).solved.all()
