"""The reflector is the model's tool, and the flange stays the flange."""

from dataclasses import replace

import numpy as np
import pytest
from fixtures.measured import at, gap, survey

import linkfit
from linkfit.ik.learning import encoding_of
from linkfit.robot import frames

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
REFLECTOR = (0.03, -0.02, 0.12)


def holding(robot, offset):
    return replace(robot, setup=replace(robot.setup, T_tip_tool=frames.pose(np.eye(3), offset)))


@pytest.fixture(scope="module")
def measured():
    return survey(linkfit.load("ur5e"), "positions", seed=0, rows=30, reflector=REFLECTOR)


@pytest.fixture(scope="module")
def path(measured, tmp_path_factory):
    path = tmp_path_factory.mktemp("tool") / "arm.linkfit"
    linkfit.save(measured.calibrate().model, path)
    return path


def test_poses_are_the_reflectors_until_a_tool_replaces_it(measured, path):
    q, real = measured.angles, measured.real
    assert measured.error(linkfit.load(path)) < 1e-4
    for tool in ([0, 0, 0], [0, 0, 0.15]):
        assert gap(at(linkfit.load(path, tool=tool), q), at(holding(real, tool), q)) < 2e-3
    assert gap(at(linkfit.load(path, tip="flange"), q), at(holding(real, [0, 0, 0]), q)) < 2e-3
    same = linkfit.load(path, tip="tool0")
    assert measured.error(same) < 1e-4 and "give `tool=0,0,0`" in same.notes[0]


@pytest.mark.parametrize("to", ["urdf", "mjcf"])
def test_an_export_keeps_the_flange_and_states_the_tool(measured, path, tmp_path, to):
    out = tmp_path / f"arm.{'urdf' if to == 'urdf' else 'xml'}"
    said = " ".join(linkfit.export(linkfit.load(path), out, to=to).uncarried)
    tool = [float(value) for value in said.split("`tool=")[1].split("`")[0].split(",")]
    assert tool == pytest.approx(REFLECTOR, abs=2e-3)
    flange = linkfit.load(out, tip="tool0").chain.T_last_tool
    np.testing.assert_allclose(flange, measured.robot.chain.T_last_tool, atol=1e-9)
    assert measured.error(linkfit.load(out, tip="tool0", tool=tool)) < 1e-4


def test_shapes_and_a_payload_stay_on_their_links(measured):
    robot = measured.robot.carrying(linkfit.Payload(2.0, [0, 0, 0.05]))
    model = replace(measured, robot=robot).calibrate().model
    assert model.mechanism.links == robot.mechanism.links
    np.testing.assert_array_equal(model.chain.bodies[-1].inertia, robot.chain.bodies[-1].inertia)


def test_a_second_calibration_moves_the_tool_and_not_the_flange(measured, path):
    other = survey(measured.robot, "positions", seed=0, rows=12, reflector=(0.034, -0.02, 0.12))
    model = replace(other, robot=linkfit.load(path)).calibrate().model
    assert other.error(model) < 2e-4
    joints = (arm.mechanism.joints["flange-tool0"] for arm in (model, measured.robot))
    np.testing.assert_array_equal(*(joint.T_parent_child for joint in joints))


def test_the_stated_tool_stays_calibrated_and_another_replaces_it(measured, tmp_path):
    stated, q = [0.03, -0.02, 0.115], measured.angles
    fit = replace(measured, robot=linkfit.load("ur5e", tool=stated)).calibrate()
    linkfit.save(fit.model, tmp_path / "arm.linkfit")
    assert measured.error(linkfit.load(tmp_path / "arm.linkfit", tool=stated)) < 1e-4
    other = linkfit.load(tmp_path / "arm.linkfit", tool=[0, 0, 0.2])
    assert gap(at(other, q), at(holding(measured.real, [0, 0, 0.2]), q)) < 2e-3


def test_an_error_of_manufacture_corrects_the_tip(measured):
    near = survey(measured.robot, "positions", seed=0, rows=30, reflector=(0, 0, 0.003))
    model = near.calibrate().model
    assert np.array_equal(model.setup.T_tip_tool, np.eye(4)) and near.error(model) < 1e-4


def test_a_short_arm_learns_its_inverse_for_the_reflector():
    model = survey(linkfit.load("jack"), "positions", seed=0, rows=20).calibrate().model
    np.testing.assert_allclose(encoding_of(model).arm.chain.T_last_tool, model.chain.T_last_tool)


def test_a_reflector_a_few_millimetres_off_leaves_the_flange_where_it_is():
    near = survey(linkfit.load("ur5e"), "positions", seed=0, rows=30, reflector=(0.008, 0, 0))
    fit = near.calibrate()
    assert fit.model.setup.T_tip_tool[:3, 3] == pytest.approx([0.008, 0, 0], abs=2e-3)
    assert any("is now the model's tool" in note for note in fit.notes)


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@pytest.mark.parametrize("aside", [0.0, 0.005])
def test_a_point_on_the_last_axis_is_said_not_to_check_its_direction(aside):
    true = linkfit.load("ur5e", tool=[aside, 0, 0.1])
    q = true.random_configurations(40)
    seen = true.forward_kinematics(q)[:, :3, 3] + np.random.default_rng(0).normal(0, 3e-5, (40, 3))
    verdict = linkfit.calibrate(linkfit.load("ur5e"), (q, seen)).verdict
    assert ("direction of wrist_3_joint is not checked" in verdict) == (aside == 0)
