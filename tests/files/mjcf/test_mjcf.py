from dataclasses import replace

import numpy as np
import pytest
from fixtures.arms import CASES

import linkfit
from linkfit.identify.calibration.placing import with_moves
from linkfit.robot import frames
from linkfit.robot.changes import with_inertias
from linkfit.robot.drive import Drive

mujoco = pytest.importorskip("mujoco")

ARM = """<mujoco model="odd">
  <!-- kept -->
  <option gravity="0 1 -9"/>
  <default><joint armature="0.1" damping="0.5"/><geom contype="0" conaffinity="0"/></default>
  <asset/>
  <worldbody>
    <frame pos="0.1 0 0.3" euler="0 10 30">
      <body name="upper" pos="0 0.1 0" euler="20 0 0">
        <inertial mass="3" pos="0.1 0 0" diaginertia="0.2 0.3 0.4" euler="5 10 20"/>
        <joint name="waist" pos="0.1 0.2 0" ref="25" range="-90 120"/>
        <body pos="0.4 0 0">
          <joint name="lift" type="slide" axis="1 0 1" ref="0.1" range="-0.2 0.5"/>
          <joint axis="0 1 0" pos="0 0 0.05"/>
          <geom type="box" size="0.1 0.05 0.02" pos="0.1 0 0"/>
          <body name="last" pos="0.3 0 0.1" zaxis="1 1 0">
            <joint name="wrist" axis="1 0 0" ref="10"/>
            <geom type="capsule" size="0.03" fromto="0 0 0 0 0.2 0"/>
            <site name="tcp" pos="0 0.2 0.1" euler="0 90 0"/>
          </body>
        </body>
      </body>
    </frame>
  </worldbody>
  <actuator><motor joint="waist" gear="50" ctrlrange="-2 2"/></actuator>
</mujoco>"""


def loaded(folder, text=ARM, **setup):
    (folder / "arm.xml").write_text(text)
    return linkfit.load(folder / "arm.xml", **setup)


def ending(part):
    return ARM.replace("</mujoco>", f"{part}</mujoco>")


def assert_same_as_mujoco(robot, text, spread=None, shift=0.0):
    """`spread` and `shift` give MuJoCo's joints from the robot's."""
    model = mujoco.MjModel.from_xml_string(text)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    data, spread = mujoco.MjData(model), np.eye(model.nv) if spread is None else spread
    for q, v, a in robot.random_configurations(15).reshape(5, 3, -1):
        data.qpos, data.qvel, data.qacc = spread @ q + shift, spread @ v, spread @ a
        mujoco.mj_inverse(model, data)
        tool = data.site(robot.tip) if model.nsite else data.body(robot.tip)
        pose = frames.pose(tool.xmat.reshape(3, 3), tool.xpos)
        np.testing.assert_allclose(robot.forward_kinematics(q), pose, atol=1e-10)
        tau = spread.T @ data.qfrc_inverse
        np.testing.assert_allclose(robot.inverse_dynamics(q, v, a), tau, atol=1e-8)


def with_drive(robot, **weights):
    idle, ones = Drive.idle(robot.joint_names), np.ones(len(robot.joint_names))
    drive = replace(idle, weights=idle.weights | {k: x * ones for k, x in weights.items()})
    return replace(robot, fitted_drive=drive)


def exported(robot, folder):
    linkfit.save(robot, folder / "arm.linkfit")
    result = linkfit.export(folder / "arm.linkfit", folder / "out.xml", "mjcf")
    return (folder / "out.xml").read_text(), result


def test_poses_torques_and_limits_are_mujocos(tmp_path):
    robot = loaded(tmp_path)
    assert (robot.tip, robot.joint_names) == ("tcp", ["waist", "lift", "joint3", "wrist"])
    assert robot.upper[0] == pytest.approx(np.radians(120)) and robot.effort_limit[0] == 100
    assert_same_as_mujoco(robot, ARM)


def test_a_linear_equality_is_a_mimic(tmp_path):
    text = ending('<equality><joint joint1="wrist" joint2="waist" polycoef=".2 -2"/></equality>')
    spread = np.r_[np.eye(3), [[-2, 0, 0]]]
    shift = np.array([0, 0, 0, 0.2 + np.radians(10 + 2 * 25)])
    assert_same_as_mujoco(loaded(tmp_path, text), text, spread, shift)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ending('<equality><connect body1="last" anchor="0 0 0"/></equality>'), "closed loop"),
        (
            ending('<equality><joint joint1="wrist" joint2="lift" polycoef="0 1 1"/></equality>'),
            "no plain mimic",
        ),
        (ARM.replace('axis="1 0 0" ref="10"', 'type="ball"'), "floating"),
        (ARM.replace("<asset/>", "<asst/>"), "MuJoCo refuses"),
        (ending('<include file="arm.xml"/>'), "included twice"),
        (ending('<include file="gone.xml"/>'), "gone.xml"),
    ],
)
def test_what_cannot_be_followed_is_refused(tmp_path, text, words):
    with pytest.raises(linkfit.LinkfitError, match=words):
        loaded(tmp_path, text, tip="tcp")


def test_a_mesh_is_opened_only_for_an_inertia(tmp_path):
    assets = '<mesh file="part.obj"/><texture type="2d" name="t" file="t.png"/>'
    text = ARM.replace("<asset/>", f'<asset>{assets}<material name="m" texture="t"/></asset>')
    geom = '<geom type="mesh" mesh="part" material="m"/>'
    shown = loaded(tmp_path, text.replace("<inertial", f"{geom}<inertial"))
    assert_same_as_mujoco(shown, ARM)
    weighed = text.replace("<site", f"{geom}<site")
    with pytest.raises(linkfit.LinkfitError, match="part.obj"):
        loaded(tmp_path, weighed)
    corners = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\n"
    (tmp_path / "part.obj").write_text(corners + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    masses = [r.mechanism.links["last"].inertia.mass for r in (loaded(tmp_path, weighed), shown)]
    assert masses[0] - masses[1] == pytest.approx(1 / 6, rel=1e-5)


def test_an_included_arm_loads_and_an_unfitted_one_is_written_as_it_was(tmp_path):
    named = ARM.replace("<body pos", '<body name="b" pos').replace(
        "<joint ax", '<joint name="j" ax'
    )
    assert exported(loaded(tmp_path, named), tmp_path)[0] == named
    (tmp_path / "scene.xml").write_text('<mujoco><include file="arm.xml"/></mujoco>')
    robot = linkfit.load(tmp_path / "scene.xml")
    assert_same_as_mujoco(robot, exported(robot, tmp_path)[0])


@pytest.mark.parametrize("option", ["", '<option actuatorgroupdisable="0"/>'])
def test_an_actuators_armature_and_damping_count_once(tmp_path, option):
    text = ending(option).replace("<motor ", '<motor armature="1e-4" damping="2e-4" ')
    robot = loaded(tmp_path, text)
    assert_same_as_mujoco(robot, text)
    robot = with_drive(robot, rotor=0.37, viscous=1.5)
    assert_same_as_mujoco(robot, exported(robot, tmp_path)[0])


@pytest.mark.parametrize("compiler", ["", '<compiler settotalmass="9"/>'])
def test_fitted_values_go_back_into_the_users_file(tmp_path, compiler):
    robot, rng = loaded(tmp_path, ending(compiler)), np.random.default_rng(0)
    robot = with_moves(
        robot,
        [frames.pose_from_xyz_rpy(*x) for x in rng.normal(0, 0.01, (5, 2, 3))],
        corrects_tip=True,
    )
    robot = with_inertias(robot, np.array([1.3 * body.inertia for body in robot.chain.bodies]))
    robot = with_drive(robot, rotor=0.37, viscous=1.5)
    text, result = exported(robot, tmp_path)
    assert "<!-- kept -->" in text and "<motor" in text and not result.uncarried
    assert_same_as_mujoco(robot, text)


def test_friction_loss_goes_out_and_comes_back(tmp_path):
    robot = with_drive(linkfit.load("ur5e"), sigmoid=2.5, sharpness=1e4, viscous=0.7, offset=0.1)
    text, result = exported(robot, tmp_path)
    assert "the efforts' offsets" in result.uncarried
    model = mujoco.MjModel.from_xml_string(text)
    np.testing.assert_allclose(model.dof_frictionloss, 2.5, rtol=1e-6)
    q, v = np.ones((2, 6))
    back = linkfit.load(tmp_path / "out.xml").inverse_dynamics(q, v, v)
    np.testing.assert_allclose(back + 0.1, robot.inverse_dynamics(q, v, v), atol=1e-6)


@pytest.mark.parametrize("source", ["ur5e", "panda", CASES / "prismatic.urdf"])
def test_a_urdf_becomes_a_new_model(tmp_path, source):
    robot = with_drive(linkfit.load(source), rotor=0.2, viscous=0.4)
    assert_same_as_mujoco(robot, exported(robot, tmp_path)[0])


def test_other_formats_take_an_mjcf_robot(tmp_path):
    robot = loaded(tmp_path)
    q = robot.random_configurations(1)[0]
    linkfit.export(robot, tmp_path / "arm.urdf")
    pose = linkfit.load(tmp_path / "arm.urdf").forward_kinematics(q)
    np.testing.assert_allclose(pose, robot.forward_kinematics(q), atol=1e-12)
    tau = linkfit.to_casadi(robot)["inverse_dynamics"](q, q, q).full().ravel()
    np.testing.assert_allclose(tau, robot.inverse_dynamics(q, q, q), atol=1e-9)
