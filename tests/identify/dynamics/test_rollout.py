from dataclasses import replace

import numpy as np
import pytest

import linkfit
from linkfit.api.dynamics import fit_dynamics
from linkfit.files.urdf.reader import parse_urdf
from linkfit.identify.dynamics.motion import stretches
from linkfit.identify.dynamics.shooting import MultipleShooting
from linkfit.identify.dynamics.windows import cut
from linkfit.identify.log import Log
from linkfit.robot import frames
from linkfit.robot.drive import Drive
from linkfit.robot.simulation import simulate

TIME = np.arange(0, 10, 0.005)
LOAD = linkfit.Payload(0.6, [0, 0, -0.3])


def pendulum(masses, centre=0.15, **friction):
    parts = ['<robot name="pendulum"><link name="link0"/>']
    for k, mass in enumerate(masses):
        inertial = f"""<inertial><mass value="{mass}"/><origin xyz="0 0 {-centre}"/><inertia
            ixx="{mass / 150}" iyy="{mass / 150}" izz="1e-3" ixy="0" ixz="0" iyz="0"/></inertial>"""
        parts.append(f"""<link name="link{k + 1}">{inertial if mass else ""}</link>
            <joint name="j{k}" type="continuous"><origin xyz="0 0 -0.3"/><axis xyz="0 1 0"/>
            <parent link="link{k}"/><child link="link{k + 1}"/></joint>""")
    robot = linkfit.load(parse_urdf("".join(parts) + "</robot>", "pendulum"))
    if not friction:
        return robot
    idle = Drive.idle(robot.joint_names)
    weights = idle.weights | {k: np.full(len(masses), w) for k, w in friction.items()}
    return replace(robot, fitted_drive=replace(idle, weights=weights))


def noisy(q):
    return q + np.random.default_rng(0).normal(size=q.shape) * 2e-4


def swing(robot):
    return Log(TIME, noisy(simulate(robot, TIME, [1.0, 0.5][: len(robot.joint_names)]).q))


def tracked(robot):
    path = np.sin(np.outer(TIME, [1.3, 2.1])) + 0.3 * np.sin(np.outer(TIME, [5.0, 3.7]))
    motion = simulate(robot, TIME, path[0], reference=path, kp=10, kd=0.5)
    return Log(TIME, noisy(motion.q), motion.effort)


def test_derivatives_through_the_steps_are_exact():
    robot = pendulum([1, 0.5], viscous=0.01, sigmoid=0.02, sharpness=10.0)
    log = tracked(robot)
    windows = cut(list(stretches(log, True)), 0.5, log, 1)[np.arange(3)]
    shooter = MultipleShooting(robot.chain, robot.drive, ["inertias", "sigmoid"])
    inertias = np.ravel([body.inertia for body in robot.chain.bodies])
    direction = np.random.default_rng(0).normal(size=26)

    def run(change):
        weights = {"inertias": (inertias + change[4:24]).reshape(2, 10)}
        weights["sigmoid"] = 0.02 + change[24:]
        return shooter.run(weights, windows, windows.starts + change[:4])

    difference = (run(1e-8 * direction) - run(-1e-8 * direction))[..., 0] / 2e-8
    assert run(0 * direction)[..., 1:] @ direction == pytest.approx(difference, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("masses", [[0.7, 0.8], [0, 0]])
def test_free_swings_give_the_motion_but_not_the_mass(masses):
    true = pendulum([1, 0.5], 0.2, viscous=0.004)
    fit = fit_dynamics(pendulum(masses), swing(true))
    assert fit.better and fit.unit == "rad" and fit.terms == ("viscous",)
    new, exact = (simulate(robot, TIME[:200], [-0.5, 1.0]).q for robot in (fit.model, true))
    assert new == pytest.approx(exact, abs=3e-3)
    assert sum(b.inertia[0] for b in fit.model.chain.bodies) == pytest.approx(sum(masses) or 1.7)
    assert "absolute mass cannot be known" in fit.advice[-1] and not fit.needs_more


def test_efforts_give_absolute_values_within_their_error_bars():
    truth = {"viscous": 0.05, "sigmoid": 0.1, "sharpness": 20.0, "offset": 0.03, "rotor": 0.01}
    true = pendulum([1, 0.5], 0.2, **truth)
    fit = fit_dynamics(pendulum([0, 0]), tracked(true), method="simulation")
    found = fit.parameters
    assert fit.better and "power" not in fit.terms and not fit.needs_more
    for name in ("viscous", "sigmoid", "offset", "rotor"):
        parameter = found[f"j1/{name}"]
        assert abs(parameter.value - truth[name]) < 5 * parameter.error < 0.3 * truth[name]
    pose = [1.0, 0.4], [0, 0], [1, -1]
    assert fit.model.inverse_dynamics(*pose) == pytest.approx(true.inverse_dynamics(*pose), 0.01)


def test_a_payload_leaves_the_arm_alone():
    bare, loaded = (pendulum([1, mass], viscous=0.05) for mass in (0.5, 0.8))
    fit = fit_dynamics(bare, tracked(loaded), method="simulation", payload=True)
    pose = [1.0, 0.4], [1, 1], [1, -1]
    assert fit.model.inverse_dynamics(*pose) == pytest.approx(loaded.inverse_dynamics(*pose), 0.01)
    assert np.array_equal(fit.model.chain.bodies[0].inertia, bare.chain.bodies[0].inertia)
    assert fit.model.fitted_drive is bare.fitted_drive


def unloaded(robot):
    return replace(robot, setup=replace(robot.setup, payload={}))


@pytest.mark.parametrize("masses", [[0.7, 0.8], [0, 0]])
def test_a_known_payload_comes_off_again(masses):
    true = pendulum([1, 0.5], 0.2, viscous=0.05)
    log = tracked(true.carrying(LOAD))
    bare = unloaded(fit_dynamics(pendulum(masses).carrying(LOAD), log, method="simulation").model)
    pose = [1.0, 0.4], [1, 1], [1, -1]
    assert bare.inverse_dynamics(*pose) == pytest.approx(true.inverse_dynamics(*pose), 0.01)
    assert all(frames.is_possible(body.inertia) for body in bare.chain.bodies)


def test_a_fitted_payload_is_what_the_known_one_leaves():
    bare, heavier = (pendulum([1, mass], viscous=0.05) for mass in (0.5, 0.8))
    log = tracked(heavier.carrying(LOAD))
    fit = fit_dynamics(bare.carrying(LOAD), log, method="simulation", payload=True)
    pose = [1.0, 0.4], [1, 1], [1, -1]
    efforts = unloaded(fit.model).inverse_dynamics(*pose)
    assert efforts == pytest.approx(heavier.inverse_dynamics(*pose), 0.01)


def test_a_free_swing_does_not_scale_a_known_payload():
    true = pendulum([1, 0.5], 0.2, viscous=0.004).carrying(LOAD)
    fit = fit_dynamics(pendulum([0.7, 0.1]).carrying(LOAD), swing(true))
    new, exact = (simulate(robot, TIME[:200], [-0.5, 1.0]).q for robot in (fit.model, true))
    assert new == pytest.approx(exact, abs=3e-3)
    assert all(frames.is_possible(body.inertia) for body in unloaded(fit.model).chain.bodies)
    assert "absolute mass cannot be known" in fit.advice[-1]


def test_a_true_model_is_kept():
    true = pendulum([1], viscous=0.004)
    other = Log(TIME, noisy(simulate(true, TIME, [0.6]).q))
    fit = fit_dynamics(true, swing(true), test=other)
    assert not fit.better and fit.model is true


def test_efforts_of_other_instants_fail_though_they_beat_the_old_model():
    log, old = tracked(pendulum([1, 0.5], 0.2, viscous=0.05)), pendulum([0.7, 0.8])
    log = replace(log, effort=np.roll(log.effort, 100, 0))
    fit = fit_dynamics(old, log, method="simulation", trust="timing")
    assert fit.held_out_error < 0.9 * np.sqrt(np.mean(fit.before**2))
    assert fit.model is old and "still miss" in fit.failure and fit.verdict == fit.failure


def test_a_cutoff_is_refused_since_it_would_do_nothing():
    with pytest.raises(linkfit.LinkfitError, match="Leave out `cutoff=`"):
        fit_dynamics(pendulum([1]), Log(TIME, np.sin(TIME)[:, None]), cutoff=5)


def test_a_driven_log_without_efforts_is_refused():
    robot = pendulum([1, 0.5], viscous=0.05)
    with pytest.raises(linkfit.LinkfitError, match="no free swing"):
        fit_dynamics(robot, Log(TIME, tracked(robot).position))


def test_a_short_log_is_refused():
    robot = pendulum([1])
    with pytest.raises(linkfit.LinkfitError, match="too short"):
        fit_dynamics(robot, swing(robot).part(0, 0.3))


def test_a_robot_that_cannot_be_simulated_is_still_fitted():
    fit = fit_dynamics(pendulum([1, 0]), swing(pendulum([1, 0.5], viscous=0.004)))
    assert fit.better and fit.after.max() < 5e-3
