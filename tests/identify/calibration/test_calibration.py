"""Calibration, against simulated arms whose truth is known."""

import json
import re
from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from fixtures.arms import random_urdf
from fixtures.measured import NOISE, at, gap, worn
from hypothesis import given, settings, strategies as st

import linkfit
from linkfit.api import learning
from linkfit.api.calibration import calibrate
from linkfit.cli import main
from linkfit.files.columns.poses import pose_columns
from linkfit.files.table.writing import write_table
from linkfit.files.urdf.edit import current_urdf
from linkfit.files.urdf.reader import parse_urdf
from linkfit.identify.calibration.geometry import Geometry
from linkfit.identify.calibration.placing import with_moves
from linkfit.report.calibration import findings
from linkfit.report.flags import as_flags
from linkfit.robot import frames
from linkfit.robot.changes import calibrated_extras, with_inertias
from linkfit.robot.deflection import Deflection

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")


def noisy(positions):
    return positions + np.random.default_rng(1).normal(size=positions.shape) * NOISE


def sagged(robot, q):
    still = np.zeros_like(q)
    return q - [0, 6e-5, 9e-5, 0, 0, 0] * robot.inverse_dynamics(q, still, still)


@pytest.fixture(scope="module")
def ur():
    return linkfit.load("ur5e")


@pytest.fixture(scope="module")
def real():
    return worn(linkfit.load("ur5e", tool=[0.03, -0.02, 0.15]))


@pytest.fixture(scope="module")
def q(ur):
    return ur.random_configurations(40, seed=1)


@pytest.fixture(scope="module")
def fresh(ur):
    return ur.random_configurations(300, seed=2)


@pytest.fixture(scope="module")
def fit(ur, real, q):
    measured = noisy(at(real, q))
    measured[[4, 30]] += [[0.002, 0, 0], [0, 0.5, 0]]
    return calibrate(ur, (q, measured))


@pytest.fixture(scope="module")
def sagging(ur, real):
    q = ur.random_configurations(60, seed=3)
    return calibrate(ur, (q, noisy(at(real, sagged(ur, q)))))


def test_the_urdf_of_a_worn_arm_is_right_in_pinocchio(fit, real, fresh):
    assert fit.better and fit.excited and list(fit.blunders) == ["row 5", "row 31"]
    assert not fit.model.deflection and "tool tilt z" in fit.unseen and not fit.large_offsets
    model = pin.buildModelFromXML(current_urdf(fit.model.mechanism))
    data, found = model.createData(), []
    for row in fresh:
        pin.framesForwardKinematics(model, data, row)
        found.append(data.oMf[model.getFrameId("tool0")].homogeneous)
    assert gap((found @ fit.model.setup.T_tip_tool)[:, :3, 3], at(real, fresh)) < 6e-5
    assert fit.noise == pytest.approx(NOISE, rel=0.25)


def test_the_result_is_a_fit(fit):
    assert isinstance(fit, linkfit.Fit) and isinstance(fit, linkfit.CalibrationFit)
    assert fit.failure is None and fit.unit == "m"
    # The mean length of normal noise in three dimensions is 1.6 standard deviations.
    assert NOISE < fit.training_error < 1.6 * NOISE
    assert fit.training_error < fit.held_out_error < 2.5 * NOISE
    assert fit.parameters["tool shift z"].value == pytest.approx(0.15, abs=0.005)


@pytest.mark.parametrize("axis", ["1 1 1", "1 1 0", "1 0.9 0.8", "0.6 1 0.9"])
def test_every_change_has_a_name_of_its_own(axis):
    text = f"""<robot name="slanted"><link name="a"/><link name="b"/><joint name="tool"
        type="continuous"><parent link="a"/><child link="b"/><axis xyz="{axis}"/></joint></robot>"""
    chain = linkfit.load(parse_urdf(text, "slanted")).chain
    changes = Geometry(chain, Deflection(chain, "a", np.zeros(1))).changes
    assert len({change.name for change in changes}) == len(changes) == 19


def test_an_offset_is_found_within_its_error_bar(ur, q):
    result = calibrate(ur, (q, noisy(at(ur, q + np.eye(6)[2] * 0.004))))
    truth = {"elbow_joint offset": 0.004}
    scores = [
        (p.value - truth.get(p.name, 0)) / p.error
        for p in result.parameters.values()
        if p.determined
    ]
    assert len(scores) > 15 and np.abs(scores).max() < 4


def test_a_few_points_update_a_bumped_arm(fit, real, fresh):
    bump, few = np.eye(6)[1] * 0.005, real.random_configurations(6, seed=5)
    result = calibrate(fit.model, (few, noisy(at(real, few + bump))))
    assert result.better and gap(at(result.model, fresh), at(real, fresh + bump)) < 2e-4


def test_poses_from_an_unknown_frame_need_no_guess(ur, q, fresh):
    real = worn(linkfit.load("ur5e", tool=[0.2, -0.1, 0.35, 3, 0.4, -2]))
    T_instrument_base = frames.pose_from_xyz_rpy([3, -2, 1], [2.5, -1, 3])
    seen = T_instrument_base @ real.forward_kinematics(q)
    with pytest.raises(linkfit.LinkfitError, match="frame='unknown'") as caught:
        calibrate(ur, (q, seen))
    assert caught.value.option == "frame"
    result = calibrate(ur, (q, seen), frame="unknown")
    wanted = result.T_base_instrument @ T_instrument_base @ real.forward_kinematics(fresh)
    np.testing.assert_allclose(result.model.forward_kinematics(fresh), wanted, atol=1e-5)
    assert "shoulder_pan_joint offset" in result.unseen


def test_poses_in_arrays_may_be_rounded_but_not_sheared_or_transposed(ur, q):
    poses = ur.forward_kinematics(q)
    rounded, sheared = poses.copy(), poses.copy()
    rounded[:, :3, :3] = poses[:, :3, :3].round(2)
    sheared[:, :3, 0] += 0.2 * poses[:, :3, 1]
    fitted = calibrate(ur, (q, rounded)).model.forward_kinematics(q)
    np.testing.assert_allclose(fitted, poses, atol=2e-3)
    for wrong in (sheared, poses.mT):
        with pytest.raises(linkfit.LinkfitError, match="not a rotation and a position"):
            calibrate(ur, (q, wrong))


def test_a_joint_that_never_moves_is_named_and_stays_nominal(ur, real, q):
    still = q * [1, 1, 1, 0, 1, 1]
    result = calibrate(ur, (still, noisy(at(real, still))))
    assert result.needs_motion == ["wrist_1_joint"] and not result.excited
    assert any(name.startswith("wrist_") and "shift" in name for name in result.unseen)


@pytest.mark.parametrize("known", [True, False])
def test_touched_points_calibrate_all_but_the_base(ur, real, fresh, known):
    points = np.array([[0.5, 0.1, 0.2], [-0.2, 0.4, 0.4]])
    starts = ur.random_configurations(50, seed=7)
    q, targets = starts.copy(), noisy(np.repeat(points, 25, axis=0))
    for _ in range(60):
        step = np.linalg.pinv(real.jacobian(q)[:, :3]) @ (targets - at(real, q))[..., None]
        q += step[..., 0].clip(-0.3, 0.3)
    distances = {("A", "B"): np.linalg.norm(points[0] - points[1])} if known else {}
    for pair, metres in distances.items():
        with pytest.raises(linkfit.LinkfitError, match="different size"):
            calibrate(ur, (q, ["a"] * 25 + ["b"] * 25), distances={pair: 1.1 * metres})
    result = calibrate(ur, (q, ["a"] * 25 + ["b"] * 25), distances=distances)
    ours, theirs = (
        np.linalg.norm(np.diff(at(r, fresh), axis=0), axis=1) for r in (result.model, real)
    )
    assert np.abs(ours - theirs).mean() < (1.5e-4 if known else 2e-3)
    assert result.held_out.summary()["after"]["mean"] < 3 * NOISE
    first = (r.chain.bodies[0].T_parent_body for r in (result.model, ur))
    np.testing.assert_array_equal(*first)


def test_compliance_is_found_saved_and_untouched_by_new_inertias(
    sagging, ur, real, fresh, tmp_path
):
    model = sagging.model
    assert sagging.compliant and "compliance" in calibrated_extras(model)[0]
    assert "the tool is off by about" in calibrated_extras(model)[0]
    assert gap(at(model, fresh), at(real, sagged(ur, fresh))) < 6e-5
    linkfit.save(model, tmp_path / "arm.linkfit")
    heavier = with_inertias(model, 2 * np.array([body.inertia for body in model.chain.bodies]))
    for other in (linkfit.load(tmp_path / "arm.linkfit"), heavier):
        np.testing.assert_allclose(at(other, fresh), at(model, fresh), atol=1e-12)
    step = np.eye(6) * 1e-6
    slopes = (at(model, fresh[0] + step) - at(model, fresh[0] - step)) / 2e-6
    np.testing.assert_allclose(model.jacobian(fresh[0])[:3], slopes.T, atol=1e-8)


def test_compliance_found_under_one_payload_holds_under_another(ur, fresh, tmp_path):
    real, q = worn(ur), ur.random_configurations(80, seed=3)

    def true(q, payload):
        return at(real, sagged(ur.carrying(payload), q))

    first = linkfit.Payload(2.0, [0, 0, 0.05])
    result = calibrate(ur.carrying(first), (q, noisy(true(q, first))))
    assert result.parameters["elbow_joint compliance"].value == pytest.approx(9e-5, rel=0.05)
    linkfit.save(result.model, tmp_path / "arm.linkfit")
    for other in (0, linkfit.Payload(5.0, [0.02, 0, 0.1])):
        model = linkfit.load(tmp_path / "arm.linkfit", payload=other)
        assert gap(at(model, fresh), true(fresh, other)) < 8e-5
        assert gap(at(result.model, fresh), true(fresh, other)) > 3e-4


def test_ik_is_exact_on_every_branch_with_the_nominal_net(sagging, ur, monkeypatch):
    linkfit.learn_ik(ur)
    monkeypatch.setattr(learning, "_train", None)
    model = sagging.model
    q = model.random_configurations(1000, seed=9)
    poses = model.forward_kinematics(q)
    ik = linkfit.learn_ik(model)
    every = ik.solve_all(poses).q
    nearest = np.nanmin(np.abs((every - q[:, None] + np.pi) % (2 * np.pi) - np.pi).max(2), 1)
    assert np.mean(nearest < 1e-4) >= 0.995
    assert np.nanmax(np.abs(model.forward_kinematics(every) - poses[:, None])) < 1e-6
    assert np.median(ik.propose(poses).position_error[:, 0]) < 0.04


def test_nets_learn_an_eccentric_gear(ur, real, fresh):
    def true(q):
        return at(real, q + 1e-3 * np.sin(q + 1) * [1, 1, 1, 0, 0, 0] + 5e-4 * np.sin(2 * q))

    q = ur.random_configurations(300, seed=4)
    result = calibrate(ur, (q, noisy(true(q))))
    plain = replace(result.model, deflection=None)
    assert result.compensation_nets
    assert gap(at(result.model, fresh), true(fresh)) < 0.7 * gap(at(plain, fresh), true(fresh))
    np.testing.assert_allclose(
        at(result.model, fresh + 2 * np.pi), at(result.model, fresh), atol=1e-9
    )


@settings(max_examples=8)
@given(
    st.integers(0, 1000),
    st.sampled_from([("link0", "tool"), ("link0", "link3"), ("tool", "link0")]),
)
def test_moves_written_to_the_urdf_are_those_of_the_chain(seed, ends):
    rng = np.random.default_rng(seed)
    mechanism = parse_urdf(random_urdf(rng, "rprr"), "arm")
    robot = linkfit.load(mechanism, *ends, tool=[0.1, 0, 0.2], lock={"j1": 0.1})
    moves = [
        frames.pose_from_xyz_rpy(*rng.normal(size=(2, 3))) for _ in range(robot.chain.depth + 1)
    ]

    def placements(chain):
        return np.array([*(body.T_parent_body for body in chain.bodies), chain.T_last_tool])

    moved = with_moves(robot, moves, corrects_tip=bool(seed % 2))
    np.testing.assert_allclose(placements(moved.chain), placements(robot.chain) @ moves, atol=1e-12)


def table(path, robot, q, poses):
    write_table(path, dict(zip(robot.joint_names, q.T, strict=True)) | poses)
    return str(path)


def test_the_command_writes_a_model_that_keeps_its_tool(ur, real, q, fresh, tmp_path, capsys):
    columns = pose_columns(real.forward_kinematics(q))
    columns["x"][3] += 0.01
    path, model = table(tmp_path / "m.csv", ur, q, columns), tmp_path / "arm.linkfit"
    extras = ["--tool", "0,0,0.15", "--report", str(tmp_path / "r.html"), "--json"]
    assert main(["calibrate", "ur5e", path, "-o", str(model), *extras]) == 0
    assert list(json.loads(capsys.readouterr().out)["blunders"]) == [f"{path}, line 5"]
    assert (tmp_path / "r.html").read_text().count("<img") == 3
    for again in ({}, {"tool": [0, 0, 0.15]}):
        assert gap(at(linkfit.load(model, **again), fresh), at(real, fresh)) < 1e-6


def test_the_command_tells_where_an_unknown_instrument_is(ur, q, tmp_path, capsys):
    xyz, rpy = [1.5, -0.8, 0.3], [0.2, -0.4, 2.0]
    real = linkfit.load("ur5e", tool=[0, 0.01, 0.1])
    seen = frames.invert(frames.pose_from_xyz_rpy(xyz, rpy)) @ real.forward_kinematics(q)
    path = table(tmp_path / "m.csv", ur, q, dict(zip("xyz", seen[:, :3, 3].T, strict=True)))
    report = tmp_path / "r.html"
    assert main(["calibrate", "ur5e", path, "--frame", "unknown", "--report", str(report)]) == 0
    for text in (capsys.readouterr().out, report.read_text()):
        line = re.search("The instrument is at.*", text)[0]
        numbers = [float(number) for number in re.findall(r"-?\d+\.\d+", line)]
        assert numbers == pytest.approx(xyz + rpy, abs=1e-5)


def test_the_command_words_touches_and_many_outliers(fit):
    outliers = {f"row {k}": 0.002 for k in range(25)}
    lines = list(
        map(as_flags, findings(replace(fit, kind="points", blunders=outliers, hidden_offsets={})))
    )
    assert "give --test with points" in lines[0] and "25 outliers" in lines[21]
    assert lines[1] == "Outlier left out: row 0, off by 2.00 mm."


def test_a_fit_that_is_no_better_writes_nothing(ur, q, tmp_path, capsys):
    path = table(tmp_path / "m.csv", ur, q, dict(zip("xyz", noisy(at(ur, q)).T, strict=True)))
    assert main(["calibrate", "ur5e", path, "-o", str(tmp_path / "arm.linkfit")]) == 1
    assert "no better" in capsys.readouterr().out and not (tmp_path / "arm.linkfit").exists()


@pytest.mark.parametrize(
    ("scale", "extra", "message"),
    [
        (1000, [], "millimetres"),
        (-1, ["--frame", "unknown"], "left-handed"),
        (1, ["--distance", "a", "b", "0.1"], "--distance is for labelled points"),
        (1, ["--test", "{}"], "prove nothing"),
    ],
)
def test_bad_input_gets_a_message(ur, q, tmp_path, capsys, scale, extra, message):
    path = table(tmp_path / "m.csv", ur, q, dict(zip("xyz", scale * at(ur, q).T, strict=True)))
    assert main(["calibrate", "ur5e", path, *(item.format(path) for item in extra)]) == 2
    assert message in capsys.readouterr().err
