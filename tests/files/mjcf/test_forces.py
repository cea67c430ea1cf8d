"""Actuators, option flags, tendons and includes mean what they mean to MuJoCo."""

from itertools import product
from math import inf

import numpy as np
import pytest

import linkfit

mujoco = pytest.importorskip("mujoco")

BODY = (
    '<worldbody><body name="a"><joint name="j" range="-90 90" damping="2" frictionloss="1"/>'
    '<geom size="0.05" pos="0.3 0 0"/><site name="tcp" pos="0.4 0 0"/></body></worldbody>'
)
MOTOR = '<motor joint="j" ctrlrange="-10 10"/>'
TENDON = '<tendon><fixed name="t"><joint joint="j" coef="2"/></fixed></tendon>'
TETRAHEDRON = "v 0 0 0\nv .3 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def load(folder, actuators="", more=""):
    """By way of a model file."""
    (folder / "arm.xml").write_text(
        f"<mujoco>{more}{BODY}<actuator>{actuators}</actuator></mujoco>"
    )
    linkfit.save(linkfit.load(folder / "arm.xml"), folder / "arm.linkfit")
    return linkfit.load(folder / "arm.linkfit")


@pytest.mark.parametrize(
    ("actuators", "more", "limit"),
    [
        (
            MOTOR + '<position joint="j" kp="100" forcerange="-10 10" group="1"/>',
            '<option actuatorgroupdisable="1 2"/>',
            10,
        ),
        ("".join(f'<motor joint="j" gear="{g}" ctrlrange="0 1"/>' for g in (10, -10)), "", 10),
        ('<motor joint="j" ctrlrange="-1 5"/><motor joint="j" ctrlrange="-6 1"/>', "", 6),
        (MOTOR + '<damper joint="j" kv="1" ctrlrange="0 1"/>', "", 10),
        ('<motor tendon="t" gear="3" ctrlrange="-1 1"/>', TENDON, 6),
        (
            '<motor joint="j" ctrlrange="-1 1" forcerange="-4 4"/>',
            '<option><flag clampctrl="disable"/></option>',
            4,
        ),
        ('<pid joint="j" kp="9" forcerange="-3 3"/>' + MOTOR, "", 13),
    ],
)
def test_the_effort_limit_is_what_the_actuators_can_give(tmp_path, actuators, more, limit):
    assert load(tmp_path, actuators, more).effort_limit.tolist() == [limit]
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "arm.xml"))
    data, efforts = mujoco.MjData(model), []
    for data.ctrl in product((-1e3, 1e3), repeat=model.nu):
        mujoco.mj_forward(model, data)
        efforts.append(data.qfrc_actuator[0])
    assert min(max(efforts), -min(efforts)) == limit


@pytest.mark.parametrize(
    ("actuators", "more", "words"),
    [
        ('<motor joint="j" ctrlrange="0 1"/>', "", "one direction only"),
        ('<motor site="tcp" gear="0 1 0 0 0 0" ctrlrange="-1 1"/>', "", "on sites"),
        ("", '<option><flag limit="disable"/></option>', "the range holds"),
    ],
)
def test_what_is_not_used_is_named(tmp_path, actuators, more, words):
    robot = load(tmp_path, actuators, more)
    assert robot.effort_limit.tolist() == [inf]
    assert any(words in note for note in robot.notes)


def test_a_tendons_range_is_refused(tmp_path):
    with pytest.raises(linkfit.LinkfitError, match="a tendon's range"):
        load(tmp_path, more=TENDON.replace('name="t"', 'range="-1 1"'))


@pytest.mark.parametrize(
    ("flags", "friction"),
    [("", 3), ("damper", 1), ("frictionloss", 2), ("constraint", 2), ("damper frictionloss", 0)],
)
def test_flags_turn_friction_off(tmp_path, flags, friction):
    off = " ".join(f'{flag}="disable"' for flag in flags.split())
    robot = load(tmp_path, more=f"<option><flag {off}/></option>")
    np.testing.assert_allclose(robot.inverse_dynamics([0], [1], [0]), [friction], atol=1e-9)


@pytest.mark.parametrize("compiler", ["", '<compiler meshdir="meshes"/>'])
@pytest.mark.parametrize("output", ["fitted.xml", "out/deep/fitted.xml"])
def test_an_included_files_assets_are_found_and_exported(tmp_path, compiler, output):
    for folder in ("arm", "out/deep"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "arm/tet.obj").write_text(TETRAHEDRON)
    (tmp_path / "arm/arm.xml").write_text(
        '<?xml version="1.0" encoding="ISO-8859-1"?><mujoco><asset><mesh file="tet.obj"/></asset>'
        '<worldbody><body name="a"><joint name="épaule"/><geom type="mesh" mesh="tet"/></body>'
        "</worldbody></mujoco>",
        "latin-1",
    )
    (tmp_path / "scene.xml").write_text(f'<mujoco><include file="arm/arm.xml"/>{compiler}</mujoco>')
    robot = linkfit.load(tmp_path / "scene.xml")
    files = [file.resolve().relative_to(tmp_path).as_posix() for file in robot.mechanism.files]
    assert files == ["scene.xml", "arm/arm.xml", "arm/tet.obj"]
    assert robot.mechanism.links["a"].inertia.mass == pytest.approx(0.5)
    linkfit.save(robot, tmp_path / "arm.linkfit")
    linkfit.export(tmp_path / "arm.linkfit", tmp_path / output, "mjcf")
    model = mujoco.MjModel.from_xml_path(str(tmp_path / output))
    assert (model.joint(0).name, model.body_mass[1]) == ("épaule", pytest.approx(0.5))


def test_an_attached_model_and_its_includes_are_among_the_files(tmp_path):
    attach = '<asset><model name="m" file="arm.xml"/></asset><worldbody><attach model="m" body="a"'
    (tmp_path / "scene.xml").write_text(f'<mujoco>{attach} prefix="r_"/></worldbody></mujoco>')
    (tmp_path / "arm.xml").write_text('<mujoco><include file="body.xml"/></mujoco>')
    (tmp_path / "body.xml").write_text(f"<mujoco>{BODY}</mujoco>")
    files = linkfit.load(tmp_path / "scene.xml").mechanism.files
    assert [file.name for file in files] == ["scene.xml", "arm.xml", "body.xml"]


@pytest.mark.parametrize(("driven", "limit"), [("j k", 15), ("k", 10), ("j", 5)])
def test_a_followers_motor_adds_to_its_drivers_limit(tmp_path, driven, limit):
    more = (
        '<worldbody><body><joint name="k"/><geom size="0.05"/></body></worldbody>'
        '<equality><joint joint1="k" joint2="j" polycoef="0.1 -2 0 0 0"/></equality>'
    )
    motors = "".join(f'<motor joint="{name}" ctrlrange="-5 5"/>' for name in driven.split())
    assert load(tmp_path, motors, more).effort_limit.tolist() == [limit]


SPRUNG = BODY.replace('damping="2"', 'stiffness="3"')
LIFTED = BODY.replace('name="a"', 'name="a" gravcomp="1"')


def written(folder, content):
    (folder / "arm.xml").write_text(f"<mujoco>{content}</mujoco>")
    return folder / "arm.xml"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SPRUNG, "joint springs"),
        (LIFTED, "gravcomp"),
        (BODY + TENDON.replace('name="t"', 'stiffness="1"'), "tendon forces"),
        (BODY + TENDON + '<actuator><motor tendon="t" armature="1"/></actuator>', "tendon forces"),
        (BODY.replace('damping="2"', 'damping="2 1"'), "nonlinear damping"),
        (BODY + '<option density="1000"/>', "fluid forces"),
    ],
)
def test_dynamics_refuse_a_force_that_they_would_miss(tmp_path, content, words):
    linkfit.save(linkfit.load(written(tmp_path, content)), tmp_path / "arm.linkfit")
    robot = linkfit.load(tmp_path / "arm.linkfit")
    np.testing.assert_allclose(robot.forward_kinematics([0])[:3, 3], [0.4, 0, 0])
    assert set(linkfit.to_casadi(robot)) == {"forward_kinematics", "jacobian"}
    for call in (robot.inverse_dynamics, robot.forward_dynamics):
        with pytest.raises(linkfit.LinkfitError, match=f"{words}.*, on j.*forces:=ignore"):
            call([0], [0], [0])
    robot = linkfit.load(tmp_path / "arm.xml", arguments={"forces": "ignore"})
    assert robot.inverse_dynamics([0], [0], [0]) == pytest.approx(0)
    assert any(words in note for note in robot.notes)


@pytest.mark.parametrize(
    "content",
    [
        SPRUNG + '<option><flag spring="disable"/></option>',
        LIFTED.replace('damping="2"', 'actuatorgravcomp="true"'),
        BODY.replace("<site", '<body><joint stiffness="3"/><geom size="0.01"/></body><site'),
    ],
)
def test_a_force_that_leaves_the_chains_efforts_alone_is_no_obstacle(tmp_path, content):
    path = written(tmp_path, content + '<option gravity="0 -9 0"/>')
    data = mujoco.MjData(mujoco.MjModel.from_xml_path(str(path)))
    data.qpos[0] = 0.5
    mujoco.mj_inverse(data.model, data)
    effort = linkfit.load(path, tip="tcp").inverse_dynamics([0.5], [0], [0])
    assert effort == pytest.approx(data.qfrc_inverse[0])
