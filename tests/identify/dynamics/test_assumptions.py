"""A log that contradicts an assumption is fitted or refused by name, and its remedy mends it."""

from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from fixtures import misread
from fixtures.misread import DOWN, TrueArm, columns, tilted
from scipy.ndimage import gaussian_filter1d

import linkfit
from linkfit import LinkfitError, LinkfitWarning, fit_dynamics
from linkfit.identify.dynamics.conditions import degrees_between
from linkfit.identify.dynamics.predict import Predictor, predict_efforts
from linkfit.identify.engine import rms

THREE, TWO, SCARA = map(misread.loaded, (misread.THREE, misread.TWO, misread.SCARA))


def arm(robot=THREE, seed=3, **how):
    """With none of the friction that the model has no term for."""
    true = TrueArm(robot, np.random.default_rng(seed), noise=0.01, **how)
    true.stribeck = true.ripple = true.by_load = 0.0
    true.presliding = 0 * true.presliding
    return true


ARM = arm()
RUN, NEW = ARM.run(16), ARM.run(5)
LOG = ARM.log(RUN)


def miss(model, run):
    """As a share of the efforts."""
    return rms(Predictor(model)(run.q, run.v, run.a) - run.effort) / rms(run.effort)


def under(robot, gravity):
    return replace(robot, setup=replace(robot.setup, gravity=np.array(gravity, float)))


def test_a_sound_log_has_no_finding_and_is_judged_against_its_noise():
    fit = fit_dynamics(THREE, LOG)
    assert fit.failure is None and not (fit.findings or fit.gravity or fit.lag or fit.structure)
    # White noise at 100 Hz, through a filter that passes 3.6 Hz of its 50.
    np.testing.assert_allclose(fit.noise, ARM.noise * np.sqrt(3.6 / 50), rtol=0.3)
    assert "times the log's own noise" in fit.verdict and "no structure" in fit.verdict
    assert "waist" in next(one.joints for one in fit.unchecked if one.cause == "zeros")


def test_what_is_left_is_traced_to_its_joint_and_cause():
    effort = LOG.effort + np.outer(np.sin(0.5 * LOG.time) ** 9, [0, 0, 10 * ARM.noise[2]])
    fit = fit_dynamics(THREE, replace(LOG, effort=effort))
    assert fit.failure is None and fit.structure["elbow"] == "time"
    assert "has structure" in fit.verdict


@pytest.mark.parametrize(
    ("fault", "cause", "joints"),
    [
        ({"order": [1, 0, 2], "effort_order": [1, 0, 2]}, "order", ("waist", "shoulder")),
        ({"order": [2, 0, 1]}, "order", ("waist", "shoulder", "elbow")),
        ({"effort_order": [0, 2, 1]}, "order", ("shoulder", "elbow")),
        ({"sign": [1, -1, 1]}, "signs", ("shoulder",)),
        ({"sign": [1, 1, -1], "factor": [1, 1, -1]}, "signs", ("elbow",)),
        ({"factor": -1}, "signs", ("waist", "shoulder", "elbow")),
        ({"shift": [0, 0.1, 0]}, "zeros", ("shoulder",)),
        ({"shift": [0, np.pi / 2, 0], "factor": [-1, 1, 1]}, "zeros", ("shoulder",)),
        ({"sign": [1, 1.1, 1]}, "ratios", ("shoulder",)),
        ({"sign": [1, 1, 0.5], "factor": [1, 1, 2]}, "ratios", ("elbow",)),
        ({"factor": 1000}, "scale", ("waist", "shoulder", "elbow")),
        ({"factor": [1, 1, 0.5]}, "scale", ("elbow",)),
        ({"factor": 100 / THREE.effort_limit}, "scale", ("waist", "shoulder", "elbow")),
    ],
)
def test_a_fault_is_named_and_its_options_mend_it(fault, cause, joints):
    log = columns(LOG, **fault)
    fit = fit_dynamics(THREE, log, angle_unit="rad")
    finding = next(one for one in fit.findings if one.cause == cause)
    assert fit.model is THREE and finding.joints == joints and finding.text in fit.failure
    mended = fit_dynamics(THREE, log, angle_unit="rad", **finding.options)
    assert mended.failure is None and miss(mended.model, NEW) < 0.01


@pytest.mark.parametrize("spring", [lambda q: 6 * q + 9, lambda q: 14 * np.cos(q) + 3 * q])
def test_a_counterbalance_is_named_and_then_fitted_and_saved(tmp_path, spring):
    def counterbalanced(position):
        return np.outer(spring(position[:, 1]), [0, 1, 0])

    log = replace(LOG, effort=LOG.effort + counterbalanced(LOG.position))
    (finding,) = fit_dynamics(THREE, log).findings
    assert (finding.cause, finding.options) == ("springs", {"springs": ["shoulder"]})
    fit = fit_dynamics(THREE, log, **finding.options)
    linkfit.save(fit.model, tmp_path / "arm.linkfit")
    model = linkfit.load(tmp_path / "arm.linkfit")
    assert miss(model, replace(NEW, effort=NEW.effort + counterbalanced(NEW.q))) < 0.01
    again = fit_dynamics(model, log)
    assert "shoulder/spring" in again.parameters and "shoulder" not in again.needs_more
    assert "the joints' springs" in linkfit.export(model, tmp_path / "a.urdf", to="urdf").uncarried
    with pytest.raises(LinkfitError, match="shoulder"):
        fit_dynamics(THREE, log, springs="sholder")


@pytest.mark.parametrize("zero", [-0.15, 0.15])
def test_a_real_arms_own_errors_do_not_speak_for_a_false_cause(zero, shared):
    folder = shared / "data" / "kuka_lwr4"
    data = np.load(folder / "measurements_3.npz")
    log = linkfit.Log(*(data[name][500:] for name in ("times", "positions", "torques")))
    robot = linkfit.load(folder / "kuka_lwr4.urdf", tip="lwr_7_link")
    finding = fit_dynamics(robot, columns(log, shift=zero * np.eye(7)[3])).findings[0]
    assert finding.options["zero"][3] == pytest.approx(-zero, abs=0.02)


def test_any_order_of_six_joints_is_found():
    robot, order = linkfit.load("ur5e"), [3, 0, 5, 1, 4, 2]
    true = arm(robot)
    fit = fit_dynamics(robot, columns(true.log(true.run(13)), order, effort_order=order))
    names = [robot.joint_names[k] for k in order]
    assert fit.findings[0].options == {"position_order": names, "effort_order": names}


def test_a_remedy_keeps_the_gears_that_the_log_was_read_with():
    N, zero = np.diag([50.0, -80, 30]), np.array([0, 0.4, 0])
    motors = linkfit.Log(LOG.time, (LOG.position - zero) @ N, LOG.effort / np.diag(N) / 0.1)
    reading = {"transmission": N, "zero": zero, "gain": 0.1}
    motors = columns(motors, sign=[1, -1, 1])
    reading |= fit_dynamics(THREE, motors, **reading).findings[0].options
    assert reading["transmission"] == [50, 80, 30] and reading["gain"] == [0.1, -0.1, 0.1]
    assert miss(fit_dynamics(THREE, motors, **reading).model, NEW) < 0.01


def test_a_lag_that_two_joints_share_is_fitted_to_both():
    late = np.where([0, 1, 1], arm().log(RUN, lag=0.06).effort, LOG.effort)
    fit = fit_dynamics(THREE, replace(LOG, effort=late))
    assert fit.lag_joints == ("shoulder", "elbow") and miss(fit.model, NEW) < 0.01


def test_a_scale_on_all_efforts_does_not_pass_for_a_payload(ur5e):
    true, log = ur5e
    bare = fit_dynamics(true.robot, log).model
    log = columns(true.log(true.run(13, load=true.body(2.0, [0.02, 0, 0.03]))), factor=1.1)
    for method in ("simulation", "inverse"):
        (finding,) = fit_dynamics(bare, log, payload=True, method=method).findings
        assert finding.options["gain"] == pytest.approx(1 / 1.1, rel=0.01)
    mended = fit_dynamics(bare, log, payload=True, **finding.options)
    assert mended.payload[0].value == pytest.approx(2.0, rel=0.03)


@pytest.fixture(scope="module")
def ur5e():
    true = arm(linkfit.load("ur5e"), payload=False)
    return true, true.log(true.run(16))


def test_a_payload_far_from_the_tip_is_found(ur5e):
    true, bare = ur5e
    log = true.log(true.run(13, load=true.body(1.0, [0, 0, 0.4])))
    mass, *centre = fit_dynamics(fit_dynamics(true.robot, bare).model, log, payload=True).payload
    assert mass.value == pytest.approx(1.0, rel=0.03)
    assert [one.value for one in centre] == pytest.approx([0, 0, 0.4], abs=0.01)


def test_gains_may_be_negative_and_a_load_in_pounds_is_questioned(ur5e):
    (true, bare), gain = ur5e, np.array([13, -12, 14, 8, -9, 8])
    loaded = true.log(true.run(13, load=true.body(2.0, [0.04, 0.03, 0.08])))
    bare, loaded = (columns(log, factor=1 / gain) for log in (bare, loaded))
    fit = fit_dynamics(true.robot, bare, loaded=loaded, load_mass=2)
    assert [one.value for one in fit.gain] == pytest.approx(gain, rel=0.03)
    assert "in kg" in fit_dynamics(true.robot, bare, loaded=loaded, load_mass=4.4).failure


def test_a_fit_on_simulation_error_is_stopped_by_the_same_findings():
    def fitted(log):
        return fit_dynamics(THREE, log, method="simulation")

    assert fitted(columns(LOG, shift=[0, 0.1, 0])).findings[0].joints == ("shoulder",)
    (tilt,) = fitted(ARM.log(arm().run(16, tilted(10)))).findings
    assert degrees_between(np.array(tilt.options["gravity"]), tilted(10)) < 1
    assert "ms after its positions" in fitted(arm().log(RUN, lag=0.05)).failure


def test_a_wrong_gear_ratio_is_replaced_by_the_right_one():
    N, zero = np.array([50.0, 80, 30]), np.array([0, 0.4, 0])
    motors = linkfit.Log(LOG.time, (LOG.position - zero) * N, LOG.effort / N)
    fit = fit_dynamics(THREE, motors, transmission=[50, 100, 30], zero=zero)
    assert fit.findings[0].options == {"transmission": pytest.approx([50, 80, 30], rel=0.01)}


@pytest.mark.parametrize("lag", [0.0, 0.02])
def test_a_slides_lag_is_told_from_its_frictions_memory(lag):
    true = arm(SCARA, seed=5)
    true.presliding = 5e-4 * true.pace
    run = true.run(13)
    log = true.log(run)
    late = np.where([0, 0, 1, 0], true.log(run, lag=lag).effort, log.effort)
    fit = fit_dynamics(SCARA, replace(log, effort=late))
    assert (fit.lag.value if fit.lag else 0.0) == pytest.approx(lag, abs=3e-3)
    assert fit.lag_joints == (("quill",) if lag else ())


def test_efforts_of_half_the_size_are_named_on_an_arm_that_is_heavier_than_its_file():
    true = arm(TWO, payload=False)
    for k, body in enumerate(pin.buildModelFromXML(misread.TWO).inertias):
        true.model.inertias[k] = pin.Inertia(1.28 * body.mass, body.lever, 1.28 * body.inertia)
    log = true.log(true.run(13))
    assert fit_dynamics(TWO, log).failure is None
    assert [one.cause for one in fit_dynamics(TWO, columns(log, factor=0.5)).findings] == ["scale"]


def sticking(true, seconds):
    """Each joint stands at a reversal until a soft servo has wound up past its friction."""
    wanted, play = true.run(seconds), 0.03
    q = wanted.q.copy()
    for k in range(1, len(q)):
        q[k] = q[k - 1].clip(wanted.q[k] - play, wanted.q[k] + play)
    grip, q = (wanted.q - q) / play, gaussian_filter1d(q, 10, axis=0)
    v = np.gradient(q, wanted.time, axis=0)
    a = np.gradient(v, wanted.time, axis=0)
    effort = true._rigid(q, v, a, DOWN) + true.coulomb * grip + true.viscous * v
    return misread.Run(wanted.time, q, v, a, effort)


def test_what_only_the_test_log_has_is_judged_there():
    true = arm()
    other, late = true.log(run := true.run(9)), true.log(run, lag=0.04)
    one_late = replace(other, effort=np.where([0, 1, 0], late.effort, other.effort))
    with pytest.warns(
        LinkfitWarning, match=r"the efforts of shoulder (3[89]|4[01])[.\d]* ms after"
    ):
        assert not fit_dynamics(THREE, LOG, test=one_late).structure
    rubbing = replace(
        other, effort=other.effort + [0, 0, 0.5] * np.gradient(other.position, 0.01, axis=0)
    )
    assert fit_dynamics(THREE, LOG, test=rubbing).structure == {"elbow": "its speed"}


def test_a_lag_that_only_the_test_log_has_is_named_and_undone():
    true = arm()
    other = true.run(9)
    prompt = fit_dynamics(THREE, LOG, test=true.log(other))
    with pytest.warns(LinkfitWarning, match=r"test data has its efforts (39|40)[.\d]* ms after"):
        late = fit_dynamics(THREE, LOG, test=true.log(other, lag=0.04))
    assert late.lag is None and late.held_out_error < 1.3 * prompt.held_out_error


@pytest.mark.parametrize(("friction", "lag"), [(1, 0.0), (4, 0.0), (1, 0.012), (1, 0.04)])
def test_joints_that_stick_are_no_lead_of_the_efforts_and_hide_no_lag(friction, lag):
    true = arm(seed=4)
    true.coulomb = friction * true.coulomb
    fit = fit_dynamics(THREE, true.log(sticking(true, 25), lag=lag))
    assert (fit.lag.value if fit.lag else 0.0) == pytest.approx(lag, abs=4e-3)


def test_a_parked_wrist_whose_effort_is_only_noise_has_no_wrong_gain():
    robot, rng = linkfit.load("ur5e"), np.random.default_rng(0)
    run = TrueArm(robot, rng).run(20)
    moves = np.arange(6) < 5
    q, v, a = (x[::8] * moves for x in (run.q, run.v, run.a))
    noise = rng.normal(size=q.shape) * [0.4, 0.4, 0.3, 0.1, 0.1, 0.05]
    effort = robot.inverse_dynamics(q, v, a) + 2 * v + noise
    fit = fit_dynamics(robot, linkfit.Log(run.time[::8], q, effort))
    assert fit.failure is None and "wrist_3_joint" in fit.needs_more


def test_gravity_does_not_wander_where_a_slide_hardly_shows_it():
    rng = np.random.default_rng([12, 3])
    degrees, true = rng.uniform(35, 85), TrueArm(SCARA, rng)
    gravity = tilted(degrees, rng.uniform(0, 7))
    fit = fit_dynamics(SCARA, true.log(true.run(13, gravity)))
    assert fit.failure is None and degrees_between(fit.model.gravity, gravity) < 1.5


def test_a_lag_of_one_joint_is_fitted_and_predicted(tmp_path):
    def late_elbow(run):
        log, late = arm().log(run), arm().log(run, lag=0.04)
        return replace(log, effort=np.where([0, 0, 1], late.effort, log.effort))

    fit = fit_dynamics(THREE, late_elbow(RUN))
    assert fit.lag_joints == ("elbow",) and fit.lag.value == pytest.approx(0.04, abs=2e-3)
    assert miss(fit.model, NEW) < 0.01
    linkfit.save(fit.model, tmp_path / "arm.linkfit")
    log = late_elbow(NEW)
    with pytest.warns(LinkfitWarning, match="the efforts of elbow [0-9.]+ ms after"):
        efforts = predict_efforts(linkfit.load(tmp_path / "arm.linkfit"), log)
    assert rms(efforts - log.effort) < 2 * rms(ARM.noise)


@pytest.mark.parametrize(("robot", "degrees"), [(THREE, 5), (THREE, 180), (SCARA, 10), (SCARA, 90)])
def test_a_tilt_is_fitted_and_saved(robot, degrees, tmp_path):
    true, gravity = arm(robot), tilted(degrees)
    fit = fit_dynamics(robot, true.log(true.run(16, gravity)))
    tilt = fit.parameters["gravity/tilt"]
    assert abs(tilt.value - degrees) < 4 * tilt.error < np.inf
    linkfit.save(fit.model, tmp_path / "arm.linkfit")
    model = linkfit.load(tmp_path / "arm.linkfit")
    assert degrees_between(model.gravity, gravity) < 1 and miss(model, true.run(5, gravity)) < 0.01


def test_a_stated_gravity_is_never_replaced():
    log = ARM.log(arm().run(16, tilted(30)))
    (finding,) = fit_dynamics(under(THREE, DOWN), log).findings
    assert degrees_between(np.array(finding.options["gravity"]), tilted(30)) < 1
    trusted = fit_dynamics(THREE, ARM.log(arm().run(16, tilted(1.5))), trust="gravity")
    np.testing.assert_allclose(trusted.model.gravity, DOWN, atol=0.01)


def test_a_tilt_that_could_be_a_zero_is_left_to_the_user():
    true = arm(TWO)
    fit = fit_dynamics(TWO, true.log(true.run(16, tilted(60, np.pi / 2))))
    assert {one.cause for one in fit.findings} == {"gravity", "zeros"}
    assert "cannot tell" in fit.failure and fit.model is TWO


def test_efforts_without_gravity_are_named():
    log = ARM.log(arm().run(16, weightless=True))
    assert fit_dynamics(THREE, log).findings[0].options == {"gravity": [0, 0, 0]}
    assert fit_dynamics(under(THREE, [0, 0, 0]), log).failure is None


@pytest.mark.parametrize("lag", [0.004, -0.1])
def test_a_lag_is_fitted_and_only_logs_that_have_it_get_it(lag, tmp_path):
    fit = fit_dynamics(THREE, arm().log(RUN, lag=lag))
    assert fit.lag.value == pytest.approx(lag, abs=5e-4) and 0 < fit.lag.error < 5e-4
    linkfit.save(fit.model, tmp_path / "arm.linkfit")
    model = linkfit.load(tmp_path / "arm.linkfit")
    late, prompt = arm().log(NEW, lag=lag), arm().log(NEW)
    with pytest.warns(LinkfitWarning, match="shifted to match"):
        assert rms((predict_efforts(model, late) - late.effort)[15:-15]) < 1.2 * rms(ARM.noise)
    assert rms((predict_efforts(model, prompt) - prompt.effort)[15:-15]) < 1.2 * rms(ARM.noise)


def test_implausible_masses_are_a_finding_until_they_are_called_rough():
    # The file has each centre on the wrong side of its joint.
    wrong = misread.loaded(
        misread.THREE.replace('<inertial><origin xyz="', '<inertial><origin xyz="-')
    )
    fit = fit_dynamics(wrong, LOG, trust=["zeros", "signs", "gravity"])
    assert fit.model is wrong and "`rough_masses=True`" in fit.failure
    assert miss(fit_dynamics(wrong, LOG, rough_masses=True).model, NEW) < 0.01


def test_gains_come_from_a_known_load():
    true, gains = arm(payload=False), np.array([12.0, -14, 3])
    load = true.body(1.0, [0.05, 0.03, 0])
    bare, loaded = (columns(true.log(true.run(14, load=m)), factor=1 / gains) for m in (None, load))
    fit = fit_dynamics(THREE, bare, loaded=loaded, load_mass=1)
    np.testing.assert_allclose(fit.summary()["gain"], gains, rtol=0.02)
    assert miss(fit.model, true.run(5)) < 0.02
    assert fit_dynamics(THREE, loaded, loaded=bare, load_mass=1).failure
    assert "`load_mass=`" in fit_dynamics(THREE, bare, loaded=loaded, load_mass=0.2).failure


def test_a_gain_that_the_load_cannot_show_is_left_open(tmp_path):
    true = arm(SCARA, payload=False)
    load = true.body(2.0, [-0.03, 0, 0])  # On the last joint's axis.
    true.model.inertias[4] = pin.Inertia(0.5, np.zeros(3), 1e-8 * np.eye(3))
    load.inertia = 1e-8 * np.eye(3)
    bare, loaded = (columns(true.log(true.run(14, load=m)), factor=0.2) for m in (None, load))
    fit = fit_dynamics(SCARA, bare, loaded=loaded, load_mass=2)
    *shown, last = fit.summary()["gain"]
    assert last is None and shown == pytest.approx([5, 5, 5], rel=0.03)
    assert fit.gain[-1].value == pytest.approx(shown[-1], rel=0.01)
    linkfit.save(fit.model, tmp_path / "arm.linkfit")
    with pytest.warns(LinkfitWarning, match="The efforts of roll are in doubt"):
        predict_efforts(linkfit.load(tmp_path / "arm.linkfit"), bare)


def test_a_zero_of_a_few_degrees_is_not_put_down_to_a_links_centre():
    ur = linkfit.load("ur5e")
    true = TrueArm(ur, np.random.default_rng(1), noise=0.01, payload=False)
    fit = fit_dynamics(ur, columns(true.log(true.run(13)), shift=np.radians(4) * np.eye(6)[2]))
    assert [(one.cause, one.joints) for one in fit.findings] == [("zeros", ("elbow_joint",))]


def test_a_load_far_heavier_than_the_last_link_is_fitted_and_noted():
    ur = linkfit.load("ur5e")
    true = arm(ur, payload=False)
    load = true.body(4.0, [0, 0, 0.12])
    with pytest.warns(LinkfitWarning, match="a load of roughly [345] kg"):
        fit = fit_dynamics(ur, true.log(true.run(16, load=load)))
    assert miss(fit.model, true.run(5, load=load)) < 0.01


@pytest.mark.parametrize(
    "keywords",
    [
        {"load_mass": 2},
        {"load_mass": 0, "loaded": LOG},
        {"trust": "tilt"},
        {"effort_order": ["waist", "waist", "elbow"]},
    ],
)
def test_a_bad_keyword_is_named(keywords):
    with pytest.raises(LinkfitError) as caught:
        fit_dynamics(THREE, LOG, **keywords)
    assert caught.value.option == next(iter(keywords))
