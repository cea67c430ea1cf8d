from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from fixtures.worn import ROTOR, SIZE, efforts, sines, worn_log

import linkfit
from linkfit import LinkfitError
from linkfit.api.dynamics import fit_dynamics
from linkfit.files.urdf.edit import current_urdf
from linkfit.files.urdf.reader import parse_urdf
from linkfit.files.urdf.writer import urdf_text
from linkfit.identify.dynamics.predict import predict_efforts
from linkfit.identify.engine import rms
from linkfit.identify.log import Log
from linkfit.robot import frames

UR = linkfit.load("ur5e")
LOAD = linkfit.Payload(2.0, [0.02, 0, 0.08], [2e-3] * 3)  # What the logs with a payload of 2 have.
NOISE = rms(0.02 * SIZE)


def log_of(seed, seconds=25, **how):
    return worn_log(np.random.default_rng(seed), seconds, **{"rate": 200} | how)


def miss(robot, log):
    return rms((predict_efforts(robot, replace(log, effort=None)) - log.effort)[20:-20])


@pytest.fixture(scope="module")
def fit():
    return fit_dynamics(UR, log_of(0))


def test_a_worn_arm_is_recovered_down_to_the_noise(fit):
    assert fit.better and miss(fit.model, log_of(1, 10)) < 2 * NOISE < miss(UR, log_of(1, 10)) / 10
    assert fit.terms == ("rotor", "offset", "viscous", "sigmoid") and not fit.needs_more
    np.testing.assert_allclose(fit.model.drive.weights["viscous"], 0.8 * SIZE, rtol=0.03)
    np.testing.assert_allclose(fit.model.drive.weights["sharpness"], 40, rtol=0.1)
    found = fit.parameters
    assert found["elbow_joint/rotor"].value == pytest.approx(ROTOR[2], rel=0.03)
    # On the first joint, only the sum of the rotor's inertia and the links' shows.
    assert not found["shoulder_pan_joint/rotor"].determined
    assert all(frames.is_possible(body.inertia) for body in fit.model.chain.bodies)


def test_the_result_is_a_fit_whose_model_remembers_it(fit):
    assert isinstance(fit, linkfit.Fit) and isinstance(fit, linkfit.DynamicsFit)
    assert fit.failure is None and fit.unit == "N·m"
    assert fit.held_out_error == pytest.approx(rms(fit.after))
    # The filter takes most of the noise out of both sides.
    assert 0.1 * NOISE < fit.training_error < NOISE and 0.1 * NOISE < fit.held_out_error < NOISE
    log, record = log_of(0), fit.model.dynamics_fit
    speed = np.percentile(np.abs(np.gradient(log.position, log.time, axis=0)), 99, axis=0)
    np.testing.assert_allclose(record.speed, speed, rtol=0.03)
    assert record.verdict == fit.verdict


def test_a_known_payload_comes_off_again(tmp_path):
    carrying = linkfit.load("ur5e", tip="wrist_3_link", payload=LOAD)
    fit = fit_dynamics(carrying, log_of(0, payload=2.0))
    linkfit.save(fit.model, tmp_path / "arm.linkfit")
    bare = linkfit.load(tmp_path / "arm.linkfit", payload=0)
    assert miss(fit.model, log_of(1, 10, payload=2.0)) < 2 * NOISE
    assert miss(bare, log_of(1, 10)) < 2 * NOISE
    assert all(frames.is_possible(body.inertia) for body in bare.chain.bodies)


def test_links_stay_possible_under_a_payload_that_was_overstated():
    carrying = linkfit.load("ur5e", tip="wrist_3_link", payload=LOAD._replace(mass=4.0))
    model = fit_dynamics(carrying, log_of(0, 8, rate=100, payload=2.0)).model
    assert model is not carrying
    assert all(frames.is_possible(body.inertia - body.payload) for body in model.chain.bodies)


def test_a_fitted_payload_is_what_the_known_one_leaves(fit):
    carrying = fit.model.carrying(linkfit.Payload(1.5, [0.02, 0, 0.08]))
    added = fit_dynamics(carrying, log_of(2, 12, payload=2.5), payload=True)
    assert added.parameters["payload/mass"].value == pytest.approx(1.0, rel=0.05)
    unloaded = replace(added.model, setup=replace(added.model.setup, payload={}))
    assert miss(unloaded, log_of(1, 10, payload=1.0)) < 2 * NOISE


def test_the_fitted_model_is_a_robot_like_any_other(fit, tmp_path):
    linkfit.save(fit.model, tmp_path / "arm.linkfit")
    robot = linkfit.load(tmp_path / "arm.linkfit")
    q, v, a = np.random.default_rng(0).normal(size=(3, 6))
    tau = robot.inverse_dynamics(q, v, a)
    np.testing.assert_array_equal(tau, fit.model.inverse_dynamics(q, v, a))
    np.testing.assert_allclose(robot.forward_dynamics(q, v, tau), a)
    model = pin.buildModelFromXML(current_urdf(robot.mechanism))
    rigid = robot.mass_matrix(q) - np.diag(robot.drive.weights["rotor"])
    np.testing.assert_allclose(rigid, pin.crba(model, model.createData(), q), atol=1e-9)
    locked = linkfit.load(tmp_path / "arm.linkfit", lock={"wrist_3_joint": q[5]})
    v[5] = a[5] = 0
    np.testing.assert_allclose(
        locked.inverse_dynamics(q[:5], v[:5], a[:5]), robot.inverse_dynamics(q, v, a)[:5]
    )


def test_a_payload_alone_is_fitted_and_none_is_no_better(fit):
    loaded = fit_dynamics(fit.model, log_of(2, 12, payload=2.0), payload=True)
    assert loaded.failure is None
    assert loaded.parameters["payload/mass"].value == pytest.approx(2.0, rel=0.03)
    for old, new in zip(fit.model.chain.bodies[:5], loaded.model.chain.bodies, strict=False):
        np.testing.assert_array_equal(old.inertia, new.inertia)
    same = fit_dynamics(loaded.model, log_of(3, 12), test=log_of(4, 8, payload=2.0), payload=True)
    assert not same.better and same.model is loaded.model and "no better" in same.verdict


def test_a_payloads_centre_is_in_the_tools_frame(fit):
    tool = frames.pose_from_xyz_rpy([0, 0.01, 0.05], [0, 0, np.pi / 2])
    robot = replace(fit.model, setup=replace(fit.model.setup, T_tip_tool=tool))
    mass, *centre = fit_dynamics(robot, log_of(2, 12, payload=2.0), payload=True).payload
    truth = frames.invert(robot.chain.T_last_tool) @ [0.02, 0, 0.08, 1]
    assert mass.value == pytest.approx(2.0, rel=0.01)
    assert [one.value for one in centre] == pytest.approx(truth[:3], abs=1e-3)
    assert all(0 < one.error < 1e-3 for one in centre)


def test_no_inertias_uneven_steps_gaps_and_standstill():
    links = [replace(link, inertia=None) for link in UR.mechanism.links.values()]
    bare = linkfit.load(parse_urdf(urdf_text("bare", links, UR.mechanism.joints.values()), "bare"))
    log, test = (log_of(seed, 50, rate=100, uneven=True, spells=True) for seed in (5, 6))
    log.effort[::37, 2] = log.position[1000:1100] = np.nan
    fit = fit_dynamics(bare, log)
    assert "memory" in fit.terms and miss(fit.model, test) < 0.12 * rms(SIZE)
    answered = np.isfinite(predict_efforts(fit.model, log)).all(axis=1)
    np.testing.assert_array_equal(answered, np.isfinite(log.position).all(axis=1))
    grips = [p for p in fit.parameters.values() if p.name.endswith("/memory")]
    assert np.median([p.error for p in grips] / SIZE) < 0.02


def test_efforts_that_belong_to_another_motion_are_not_accepted():
    fit = fit_dynamics(UR, replace(log_of(9, 40), effort=log_of(10, 40).effort))
    assert not fit.better and fit.model is UR and "old values are kept" in fit.failure


def test_a_joint_that_stands_still_is_named():
    time = np.arange(1200) / 100
    q = sines(np.random.default_rng(7), time)
    q[:, 4] = 0.5
    fit = fit_dynamics(UR, Log(time, q, efforts(time, q)))
    assert any(line.startswith("wrist_2_joint") and "hardly moves" in line for line in fit.advice)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.part(0, 0.5), "too short"),
        (lambda log: replace(log, position=0 * log.position), "No joint moves"),
        (lambda log: replace(log, effort=0 * log.effort), "efforts are constant"),
        (lambda log: Log(log.time, log.position[:, :3], log.effort[:, :3]), "3 joints"),
        (lambda log: Log(log.time[::-1], log.position), "time order"),
    ],
)
def test_bad_logs_are_explained(change, message):
    with pytest.raises(LinkfitError, match=message):
        fit_dynamics(UR, change(log_of(8, 8)))


def test_a_joint_with_no_efforts_is_named_with_its_file():
    log = replace(log_of(8, 8), name="run.csv")
    log.effort[:, 2] = np.nan
    with pytest.raises(LinkfitError, match="column of zeros") as caught:
        fit_dynamics(UR, log)
    assert (caught.value.file, caught.value.joint) == ("run.csv", "elbow_joint")


@pytest.mark.parametrize(
    "keyword", [{"cutoff": -1.0}, {"coupling": np.ones((6, 6))}, {"method": "forward"}, {"rate": 5}]
)
def test_a_bad_keyword_is_named(keyword):
    with pytest.raises(LinkfitError) as caught:
        fit_dynamics(UR, log_of(8, 1), **keyword)
    assert [caught.value.option] == list(keyword) and caught.value.file is None
