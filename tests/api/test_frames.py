"""A saved gravity, tool or payload keeps its physical meaning between other links."""

import numpy as np
import pytest
from fixtures.arms import MODELS

import linkfit

Q = np.array([0.3, -1.1, 1.2, -0.6, 0.7, 0.2])
HALF_TURN = np.diag([-1.0, -1, 1, 1])


def saved(robot, folder):
    linkfit.save(robot, folder / "arm.linkfit")
    return folder / "arm.linkfit"


def test_gravity_turns_with_the_base(tmp_path):
    wall = linkfit.load("ur5e", gravity=[9.81, 0, 0])
    path, efforts = saved(wall, tmp_path), wall.inverse_dynamics(Q, Q, Q)
    np.testing.assert_allclose(linkfit.load(path, base="base").inverse_dynamics(Q, Q, Q), efforts)
    beyond = linkfit.load(path, base="shoulder_link", lock={"shoulder_pan_joint": Q[0]})
    still = np.zeros(6)
    np.testing.assert_allclose(
        beyond.inverse_dynamics(Q[1:], still[1:], still[1:]),
        wall.inverse_dynamics(Q, still, still)[1:],
        atol=1e-12,
    )
    assert linkfit.load(path, base="base", gravity=[0, 9.81, 0]).gravity.tolist() == [0, 9.81, 0]


def test_a_tool_may_be_rounded_as_a_tables_pose_may():
    exact = linkfit.load("ur5e", tool=[0, 0, 0.2, 0.3, 0.4, 0.5]).setup.T_tip_tool
    read = linkfit.load("ur5e", tool=exact.round(2)).setup.T_tip_tool
    np.testing.assert_allclose(read, exact, atol=0.005)
    np.testing.assert_allclose(read[:3, :3] @ read[:3, :3].T, np.eye(3), atol=1e-14)
    with pytest.raises(linkfit.LinkfitError, match="not a pose"):
        linkfit.load("ur5e", tool=np.diag([1, 1, -1, 1]))


def test_another_tip_drops_the_tool_but_not_the_payload(tmp_path):
    tooled = linkfit.load("ur5e", tool=[0, 0, 0.2], payload=2)
    path = saved(tooled, tmp_path)
    flange = linkfit.load(path, tip="flange")
    bare = linkfit.load("ur5e", tip="flange")
    np.testing.assert_allclose(flange.forward_kinematics(Q), bare.forward_kinematics(Q))
    np.testing.assert_allclose(flange.inverse_dynamics(Q, Q, Q), tooled.inverse_dynamics(Q, Q, Q))
    assert any("not added to flange" in note for note in flange.notes)
    same = linkfit.load(path, tip="tool0")
    np.testing.assert_allclose(same.forward_kinematics(Q), tooled.forward_kinematics(Q))


def test_a_calibrated_arm_sags_the_same_way_from_any_base(tmp_path):
    wall = linkfit.load(MODELS / "arm.linkfit", gravity=[9.81, 0, 0])
    expected = HALF_TURN @ wall.forward_kinematics(Q)
    for turned in (
        linkfit.load(saved(wall, tmp_path), base="base"),
        linkfit.load(MODELS / "arm.linkfit", base="base", gravity=[-9.81, 0, 0]),
    ):
        np.testing.assert_allclose(turned.forward_kinematics(Q), expected, atol=1e-12)
        again = linkfit.load(saved(turned, tmp_path))
        np.testing.assert_allclose(again.forward_kinematics(Q), expected, atol=1e-12)


@pytest.mark.parametrize(("base", "default"), [(None, True), ("base_link", False), ("base", False)])
def test_a_robot_knows_whether_its_base_was_chosen(base, default):
    assert linkfit.load("ur5e", base).base_is_default == default
