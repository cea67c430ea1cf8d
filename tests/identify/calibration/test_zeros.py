"""Joints whose zeros are far out, or whose readings are wired wrongly."""

import json
from dataclasses import replace

import mujoco
import numpy as np
import pinocchio as pin
import pytest
from fixtures.arms import random_urdf
from fixtures.measured import at, gap, survey

import linkfit
from linkfit.cli import main
from linkfit.files.urdf.reader import parse_urdf
from linkfit.identify.calibration.rezeroing import with_safe_limits, with_zeros
from linkfit.ik.learning import encoding_of
from linkfit.network.compensation import Compensation
from linkfit.report.calibration import findings
from linkfit.robot.deflection import Deflection

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
ONE = np.eye(6)


@pytest.fixture(scope="module")
def ur():
    return linkfit.load("ur5e")


def sliding():
    return linkfit.load(parse_urdf(random_urdf(np.random.default_rng(1), "rprr"), "a"), tip="tool")


@pytest.mark.parametrize(
    ("kind", "degrees", "hidden"),
    [
        ("positions", [180, 0, 0, 0, 0, 0], {"wrist_3_joint": "tool"}),
        ("positions in the base", [5, -5, 5, 5, -5, 0], {"wrist_3_joint": "tool"}),
        (
            "poses, unknown frame",
            [0, -90, 0, 90, 130, 0],
            {"shoulder_pan_joint": "frame", "wrist_3_joint": "tool"},
        ),
        ("touches", [0, 0, 45, 0, 0, 0], {"shoulder_pan_joint": "frame", "wrist_3_joint": "tool"}),
    ],
)
def test_zeros_are_found_and_named_among_outliers(ur, kind, degrees, hidden):
    measured, zeros = survey(ur, kind, seed=3, rows=30, outliers=2), np.radians(degrees)
    fit = measured.calibrate(zeros)
    assert measured.error(fit.model, zeros) < 1.5e-4 and list(fit.blunders) == ["row 1", "row 2"]
    found = [fit.large_offsets.get(name, 0) for name in ur.joint_names]
    np.testing.assert_allclose(np.exp(1j * np.array(found)), np.exp(1j * zeros), atol=0.01)
    assert len(fit.large_offsets) == np.count_nonzero(zeros) and fit.hidden_offsets == hidden
    assert all(f"zero of {name} cannot be told" in " ".join(findings(fit)) for name in hidden)


@pytest.mark.parametrize("degrees", [4, 180])
def test_a_wrist_is_not_bent_to_copy_its_zero(ur, degrees):
    """With the reflector on the last axis, a bent link or a tool behind the wrist fit as well."""
    measured = survey(ur, "positions", seed=1, rows=25, reflector=(0, 0, 0.03))
    zeros = np.radians(degrees) * ONE[4]
    model, q = measured.calibrate(zeros).model, measured.angles
    wanted = measured.real.forward_kinematics(q)
    np.testing.assert_allclose(model.forward_kinematics(q - zeros), wanted, atol=0.01)


def test_a_slide_has_a_zero_too():
    measured, zeros = survey(sliding(), "positions", seed=0, rows=20), np.array([0, 0.1, -1, 0])
    fit = measured.calibrate(zeros)
    assert fit.large_offsets == pytest.approx({"j1": 0.1, "j2": -1}, abs=0.005)
    assert findings(fit)[0].startswith("The zero of j1 is out by +") and " mm" in findings(fit)[0]


def test_a_stated_tool_shows_the_last_zero(ur):
    measured = survey(ur, "positions", seed=2, rows=25)
    stated = replace(measured, robot=linkfit.load("ur5e", tool=[0.03, -0.02, 0.12]))
    fit = stated.calibrate(np.pi / 2 * ONE[5])
    assert fit.large_offsets == pytest.approx({"wrist_3_joint": np.pi / 2}, abs=0.03)
    assert fit.model.setup.T_tip_tool[:3, 3] == pytest.approx([0.03, -0.02, 0.12], abs=0.002)


def test_a_reflector_beside_a_long_link_is_no_zero():
    measured = survey(linkfit.load("jack"), "positions", seed=0, rows=20, reflector=(0, 0, 0.04))
    assert not measured.calibrate().large_offsets


def test_a_few_points_find_a_slipped_zero(ur):
    measured = survey(ur, "positions", seed=4, rows=30)
    model, zeros = measured.calibrate().model, np.radians(30) * ONE[2]
    few = replace(survey(ur, "positions", seed=4, rows=6), robot=model)
    fit = few.calibrate(zeros)
    assert list(fit.large_offsets) == ["elbow_joint"] and measured.error(fit.model, zeros) < 3e-4


@pytest.mark.parametrize(
    ("order", "signs", "cause"),
    [
        ([0, 1, 2, 3, 4, 5], [-1, 1, 1, 1, 1, 1], "sign of shoulder_pan_joint is reversed"),
        ([0, 1, 2, 3, 4, 5], [1, 1, 1, 1, 1, -1], "sign of wrist_3_joint is reversed"),
        ([0, 1, 2, 3, 4, 5], [1, -1, 1, -1, 1, 1], "shoulder_lift_joint and wrist_1_joint is rev"),
        ([2, 1, 0, 3, 4, 5], [1] * 6, "shoulder_pan_joint and elbow_joint are swapped"),
    ],
)
def test_wrong_wiring_is_named(ur, order, signs, cause):
    measured = survey(ur, "positions", seed=5, rows=20, outliers=1)
    with pytest.raises(linkfit.LinkfitError, match=cause):
        replace(measured, angles=measured.angles[:, order] * signs).calibrate()


def test_a_half_turn_that_looks_like_a_reversal_says_so():
    measured = survey(linkfit.load("jack"), "positions, unknown frame", seed=0, rows=20)
    fit = measured.calibrate(np.array([0, np.pi, 0]))
    assert "as well if the sign of waist is reversed" in fit.verdict


def test_a_zero_that_a_reversal_and_another_zero_would_explain_says_so():
    measured = survey(linkfit.load("jack"), "positions, unknown frame", seed=0, rows=20)
    fit = measured.calibrate(np.radians([0, 160, 0]))
    assert "as well if the sign of waist is reversed and some zeros differ" in fit.verdict


def test_a_reflector_a_millimetre_off_the_last_axis_shows_its_sign(ur):
    measured = survey(ur, "positions", seed=2, rows=30, reflector=(0.001, 0, 0.1))
    assert measured.calibrate().failure is None
    with pytest.raises(linkfit.LinkfitError, match="sign of wrist_3_joint is reversed"):
        replace(measured, angles=measured.angles * (1 - 2 * ONE[5])).calibrate()


def test_a_zero_that_is_out_either_way_is_no_part_of_the_rival_to_a_reversal(ur):
    measured = survey(ur, "positions, unknown frame", seed=2, rows=30)
    wrong = replace(measured, angles=measured.angles * (1 - 2 * ONE[0]) + np.radians(25) * ONE[2])
    with pytest.raises(linkfit.LinkfitError, match="out, shoulder_lift_joint by -?180°, which"):
        wrong.calibrate()


def test_the_way_that_an_arm_sags_tells_a_reversal_from_a_half_turn(ur):
    soft = replace(ur, deflection=Deflection(ur.chain, ur.base, 6e-5 * (ONE[1] + ONE[2])))
    q = np.random.default_rng(0).uniform(-2, 2, (40, 6))
    seen = soft.forward_kinematics(q)[:, :3, 3] + np.random.default_rng(1).normal(0, 3e-5, (40, 3))
    with pytest.raises(linkfit.LinkfitError, match="sign of shoulder_pan_joint is reversed"):
        linkfit.calibrate(ur, (q * (1 - 2 * ONE[0]), seen), frame="unknown")
    fit = linkfit.calibrate(ur, (q + np.pi * ONE[1], seen), frame="unknown")
    assert list(fit.large_offsets) == ["shoulder_lift_joint"] and "reversed" not in fit.verdict


def test_the_base_is_believed_as_far_as_a_mounting_goes(ur):
    measured, zeros = survey(ur, "positions", seed=6, rows=25), np.radians(40) * ONE[0]
    shifted = replace(measured, seen=measured.seen + np.array([0.04, 0, 0.02]))
    with pytest.raises(linkfit.LinkfitError, match=r"not in the base frame.*frame='base'"):
        shifted.calibrate(zeros)
    fit = replace(shifted, options={"frame": "base"}).calibrate(zeros)
    assert gap(at(fit.model, measured.angles - zeros), shifted.seen) < 1e-4
    assert list(fit.large_offsets) == ["shoulder_pan_joint"] and not fit.blunders
    assert any("The arm stands 4" in note for note in fit.notes)
    with pytest.raises(linkfit.LinkfitError, match="neither its zeros nor its mounting"):
        replace(measured, seen=measured.seen + 1, options={"frame": "base"}).calibrate()


def test_new_zeros_carry_shapes_masses_sag_and_nets(ur, tmp_path):
    rng, zeros = np.random.default_rng(0), np.array([0.3, -1.5, 2, 0.5, 3, -1])
    hidden, output = rng.normal(size=(1, 13, 4)), rng.normal(size=(1, 5, 6))
    around = np.zeros(12), np.ones(12), np.zeros((1, 12)), np.array([10.0])
    nets = Compensation(*around, hidden, output, np.full((1, 6), 1e-3))
    old = replace(ur, deflection=Deflection(ur.chain, ur.base, np.full(6, 1e-4), nets))
    linkfit.save(with_zeros(old, zeros), tmp_path / "arm.linkfit")
    new, q = linkfit.load(tmp_path / "arm.linkfit"), rng.uniform(-3, 3, (200, 6))
    np.testing.assert_allclose(at(new, q - zeros), at(old, q), atol=1e-12)
    np.testing.assert_allclose(new.mass_matrix(q - zeros), old.mass_matrix(q), atol=1e-12)
    touching = ur.collides(q)
    assert touching.any() and (with_zeros(ur, zeros).collides(q - zeros) == touching).all()


@pytest.mark.parametrize(
    ("zero", "reached", "limits"),
    [
        (30, (-100, 100), (-180, 150)),  # Either limit may hold.
        (30, (-100, 170), (-180, 180)),  # It passed the stop, so that has not moved.
        (30, (-200, 100), (-210, 150)),  # It passed the controller's limit, so there is none.
        (180, (10, 300), (0, 360)),
    ],
)
def test_limits_are_those_that_the_readings_leave_possible(ur, zero, reached, limits):
    moved = with_zeros(ur, np.radians(zero) * ONE[2])
    model = with_safe_limits(moved, ["elbow_joint"], np.outer(np.radians(reached), ONE[2]))
    assert np.degrees([model.lower[2], model.upper[2]]) == pytest.approx(limits)


@pytest.mark.parametrize("angle", ["degree", "radian"])
def test_an_exported_mjcf_has_the_new_range(angle, tmp_path):
    end = 90 if angle == "degree" else np.pi / 2
    (
        tmp_path / "a.xml"
    ).write_text(f"""<mujoco><compiler angle="{angle}"/><worldbody><body name="b">
        <joint name="j" range="{-end} {end}"/><geom size="0.1"/></body></worldbody></mujoco>""")
    moved = with_zeros(linkfit.load(tmp_path / "a.xml", tip="b"), np.array([0.5]))
    linkfit.save(with_safe_limits(moved, ["j"], np.zeros((1, 1))), tmp_path / "a.linkfit")
    linkfit.export(linkfit.load(tmp_path / "a.linkfit"), tmp_path / "b.xml", to="mjcf")
    found = mujoco.MjModel.from_xml_path(str(tmp_path / "b.xml")).jnt_range[0]
    assert found == pytest.approx([-np.pi / 2, np.pi / 2 - 0.5])


def test_the_command_gives_a_model_of_the_controllers_readings(ur, tmp_path, capsys):
    measured, zeros = survey(ur, "positions", seed=7, rows=30), np.radians(-120) * ONE[2]
    q, table = measured.angles - zeros, tmp_path / "m.csv"
    assert q[:, 2].max() > 4.5  # In any other table, this would be asked about as degrees.
    header = ",".join([*ur.joint_names, "x", "y", "z"])
    np.savetxt(table, np.c_[q, measured.seen], delimiter=",", header=header, comments="")
    path, urdf = tmp_path / "arm.linkfit", tmp_path / "arm.urdf"
    assert main(["calibrate", "ur5e", str(table), "-o", str(path)]) == 0
    said = capsys.readouterr()
    assert "zero of elbow_joint is out by -1" in said.out and "range of elbow_joint" in said.err
    assert main(["export", str(path), "--to", "urdf", "-o", str(urdf), "--json"]) == 0
    assert "<limit> of elbow_joint" in json.loads(capsys.readouterr().out)["written"]
    peer, model = pin.buildModelFromUrdf(str(urdf)), linkfit.load(path)
    ends = peer.lowerPositionLimit[2], peer.upperPositionLimit[2]
    assert np.degrees(ends) == pytest.approx([-60, 300], abs=0.3)

    # A net is trained for the arm as it is, and answers are readings.
    known = encoding_of(model).arm.chain.bodies[2].T_parent_body
    np.testing.assert_allclose(known, model.chain.bodies[2].T_parent_body)
    poses = model.forward_kinematics(q)
    answers = linkfit.learn_ik(model, learn=False, collisions=False).solve(poses).q
    assert gap(at(measured.real, answers + zeros), poses[:, :3, 3]) < 2e-4


def test_small_zeros_of_a_hobby_arm_are_named_through_its_noise():
    robot = linkfit.load(
        parse_urdf(random_urdf(np.random.default_rng(3), "rrrrr"), "a"), tip="tool"
    )
    zeros, q = np.radians([3, -4, 2.5, -3, 0]), robot.random_configurations(30, seed=0)
    seen = at(robot, q + zeros) + 1e-3 * np.random.default_rng(0).normal(size=(30, 3))
    found = linkfit.calibrate(robot, (q, seen)).large_offsets
    assert list(found.values()) == pytest.approx(zeros[:4], abs=np.radians(0.6))
