"""Each field of URDF 1.0 to 1.2 that bears on a result, and each way of encoding a file."""

from math import inf
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin
import pytest

import linkfit
from linkfit import LinkfitError

MASS = (
    '<inertial><origin xyz="0.2 0 0"/><mass value="1"/>'
    '<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>'
)


def arm(limit="", inside="", version="1.2", origin="", after=""):
    joints = "".join(
        f'<link name="{child}">{MASS}</link><joint name="{name}" type="revolute">'
        f'<parent link="{parent}"/><child link="{child}"/><origin xyz="0.4 0 0" {origin}/>'
        f'<axis xyz="0 0 1"/><limit lower="-3" upper="3" effort="50" velocity="2" {limit}/>'
        f"{inside}</joint>\n"
        for name, parent, child in (("j1", "base", "a"), ("j2", "a", "tool"))
    )
    return f'<robot name="two" version="{version}"><link name="base"/>\n{joints}{after}</robot>'


@pytest.fixture
def load(tmp_path):
    """A robot from its text, by way of a model file."""

    def loaded(text, encoding="utf-8", name="arm.urdf"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        linkfit.save(linkfit.load(tmp_path / name), tmp_path / "arm.linkfit")
        return linkfit.load(tmp_path / "arm.linkfit")

    return loaded


def test_the_files_acceleration_and_jerk_are_the_planners(load):
    robot = load(arm('acceleration="1" jerk="10"'))
    motion = linkfit.plan(robot, [0, 0], [1, 1])
    assert motion.time[-1] == pytest.approx(0.1 + np.sqrt(0.1**2 + 4), abs=0.002)
    assert np.abs(motion.acceleration).max() <= 1


@pytest.mark.parametrize(
    ("limit", "value", "told"),
    [
        ('acceleration="3" deceleration="2"', 2, True),
        ('acceleration="3" deceleration="3"', 3, False),
        ('deceleration="2"', 2, True),
        ('drake:acceleration="8"', 8, False),
        ("", inf, False),
    ],
)
def test_the_smaller_of_acceleration_and_deceleration_holds(load, limit, value, told):
    robot = load(arm(limit))
    assert robot.acceleration_limit.tolist() == [value, value]
    assert any("deceleration" in note for note in robot.notes) == told


def test_a_followers_limits_narrow_its_drivers(load):
    text = arm('acceleration="4"', '<safety_controller soft_upper_limit="1" k_velocity="1"/>')
    head, _, tail = text.rpartition("</joint>")
    robot = load(f'{head}<mimic joint="j1" multiplier="-2"/></joint>{tail}')
    assert robot.acceleration_limit.tolist() == [2]
    assert robot.soft_limits.tolist() == [[-0.5], [1]]


def test_damping_is_told_of_and_reaches_mjcf(load, tmp_path):
    mujoco = pytest.importorskip("mujoco")
    robot = load(arm('jerk="10"', '<dynamics damping="2" friction="1"/>'))
    assert any("<dynamics> of j1, j2" in note for note in robot.notes)
    result = linkfit.export(robot, tmp_path / "out.xml", "mjcf")
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "out.xml"))
    assert (model.dof_damping.tolist(), model.dof_frictionloss.tolist()) == ([2, 2], [1, 1])
    assert "the limits on acceleration and jerk" in result.uncarried


def test_a_quaternion_needs_version_1_1(load):
    turned = 'quat_xyzw="0 0 1 0"'
    with pytest.raises(LinkfitError, match='line 2: .*add version="1.1"'):
        load(arm(version="1.0", origin=turned))
    pose = load(arm(version="1.1", origin=turned)).forward_kinematics([0, 0])
    np.testing.assert_allclose(pose, np.eye(4), atol=1e-12)
    load(arm(version="1.0", origin='quat_xyzw="0 0 0 1"'))


def test_what_a_version_forbids_is_refused(load):
    with pytest.raises(LinkfitError, match="this is '1.3'"):
        load(arm(version="1.3"))
    with pytest.raises(LinkfitError, match="both lower and upper"):
        load(arm().replace('lower="-3"', ""))


@pytest.mark.parametrize(
    ("kind", "most", "told"),
    [
        ("position", 1, True),
        ("position", 2.999, False),
        ("velocity", 1, True),
        ("effort", 60, False),
    ],
)
def test_narrower_limits_in_ros2_control_are_named(load, kind, most, told):
    interface = f'<command_interface name="{kind}"><param name="max">{most}</param>'
    control = f'<ros2_control><joint name="j2">{interface}</command_interface></joint>'
    notes = load(arm(after=f"{control}</ros2_control>")).notes
    assert any(f"j2: the {kind} limits in <ros2_control>" in note for note in notes) == told


SOFT = '<safety_controller k_velocity="10" soft_lower_limit="-1" soft_upper_limit="1"/>'


def test_a_plan_keeps_to_the_soft_limits(load):
    """Folding the elbow would save effort."""
    frugal = {"duration": 2, "least_effort": True, "collisions": False}
    free, soft = (
        linkfit.plan(load(arm(inside=inside)), [-1, 0.9], [1, 0.9], **frugal).position
        for inside in ("", SOFT)
    )
    assert np.abs(free).max() > 1.05
    assert np.abs(soft).max() <= 1 + 1e-9


def test_only_an_end_may_lie_beyond_the_soft_limits(load):
    robot = load(arm(inside=SOFT))
    with pytest.warns(linkfit.LinkfitWarning, match="start lies beyond the soft limits of j2"):
        q = linkfit.plan(robot, [-1, 1.2], [1, 0], duration=2).position
    assert q[:, 1].max() <= 1.2 + 1e-9
    assert np.abs(q[len(q) * 6 // 10 :]).max() <= 1 + 1e-9
    limits = linkfit.Limits(box=[-2, -2, -2, 2, 2, 2])
    with pytest.warns(linkfit.LinkfitWarning, match="start lies beyond"):
        options = {"duration": 10, "start": [0, 1.2], "rate": 100, "collisions": False}
        q = linkfit.excite(robot, limits, **options).position
    assert np.abs(q[200:-200]).max() <= 1 + 1e-9


@pytest.mark.parametrize("order", [1, -1])
def test_the_way_from_or_to_an_end_beyond_is_short_and_never_turns(load, order):
    with pytest.warns(linkfit.LinkfitWarning, match="lies beyond"):
        motion = linkfit.plan(load(arm(inside=SOFT)), *[[-1, 1.8], [1, 0.9]][::order], duration=6)
    q = motion.position[::order, 1]
    assert q[1300:].max() <= 1 + 1e-9
    assert np.diff(np.maximum(q, 1)).max() <= 1e-8


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("axis xyz", "axis xzy"),
        ("axis xyz", "axis XYZ"),
        ("<axis", "<axes"),
        ('<origin xyz="0.4', '<Origin xyz="0.4'),
        ('<origin xyz="0.2', '<orgin xyz="0.2'),
        ("<limit", "<limits"),
        ("upper=", "uper="),
        ("velocity=", "vel="),
        ("inertial>", "Inertial>"),
        ("value=", "valeu="),
        ("izz=", "Izz="),
        ("soft_upper_limit", "soft_uper_limit"),
        ("</joint>", '<mimic joint="j1" multipler="2"/></joint>'),
    ],
)
def test_a_near_miss_is_refused_by_name(load, right, wrong):
    with pytest.raises(LinkfitError, match=r"line 2.* has no (tag|attribute) .*Did you mean"):
        load(arm(inside=SOFT).replace(right, wrong))


def test_other_programs_extras_are_no_near_misses(load):
    extras = '<origin2/><dynamics stiction="1" frictionloss="1"/><joint_properties/><calibration/>'
    assert load(arm('current="2"', extras, after="<loop_joint/>")).joint_names == ["j1", "j2"]


@pytest.mark.parametrize("name", ["arm.urdf", "arm.txt", "arm.xacro"])
@pytest.mark.parametrize(
    ("declared", "encoding"),
    [
        ("ISO-8859-1", "latin-1"),
        ("UTF-16", "utf-16"),
        ("UTF-8", "utf-8-sig"),
        ("GB2312", "gbk"),
        ("UTF-16", "utf-8"),
    ],
)
def test_a_file_is_decoded_as_it_declares(load, tmp_path, declared, encoding, name):
    if name.endswith("xacro"):
        pytest.importorskip("xacro")
    text = f'<?xml version="1.0" encoding="{declared}"?>\n' + arm().replace("j1", "épaule")
    robot = load(text, encoding, name)
    assert robot.joint_names[0] == "épaule"
    linkfit.export(robot, tmp_path / "out.urdf")
    assert ElementTree.parse(tmp_path / "out.urdf").find("joint").get("name") == "épaule"


def test_an_encoding_is_never_guessed(load):
    declared = '<?xml version="1.0" encoding="Shift_JIS"?>' + arm().replace("j1", "肩")
    assert load(declared, "shift_jis").joint_names[0] == "肩"
    with pytest.raises(LinkfitError, match="line 2: this line is not utf-8"):
        load(arm().replace("j1", "épaule"), "latin-1")
    with pytest.raises(LinkfitError, match="cannot be read as klingon"):
        load('<?xml version="1.0" encoding="klingon"?>' + arm())


def test_an_unknown_limit_is_written_as_a_stand_in_and_stays_unknown(tmp_path):
    path = tmp_path / "out.urdf"
    written = linkfit.export(linkfit.load("jack"), path).written
    assert any('velocity="1" as a stand-in' in phrase for phrase in written)
    assert pin.buildModelFromUrdf(str(path)).velocityLimit.tolist() == [1, 1, 1]
    path.write_text(path.read_text().replace('velocity="1"', 'velocity="2.5"', 1))
    again = linkfit.load(path)
    assert again.velocity_limit.tolist() == [2.5, inf, inf]
    assert np.isinf(again.effort_limit).all()


@pytest.mark.parametrize(
    ("others", "tip"),
    [(["link7_sc", "link8"], "link8"), (["gripper", "gripperframe"], "gripperframe")],
)
def test_the_tip_among_welded_links(load, others, tip):
    parents = ["tool", "tool" if tip == "link8" else others[0]]
    welded = "".join(
        f'<link name="{link}"/><joint name="to_{link}" type="fixed"><parent link="{parent}"/>'
        f'<child link="{link}"/><origin xyz="0 0 0.{k + 1}"/></joint>'
        for k, (link, parent) in enumerate(zip(others, parents, strict=True))
    )
    assert load(arm(after=welded).replace('"tool"', '"link7"')).tip == tip


def test_a_path_given_to_xacro_starts_in_the_working_folder(tmp_path, monkeypatch):
    pytest.importorskip("xacro")
    (tmp_path / "urdf").mkdir()
    reading = '<xacro:property name="p" value="$(arg file)"/>'
    text = arm("jerk=\"${xacro.load_yaml(p)['jerk']}\"").replace("<link", f"{reading}<link", 1)
    path = tmp_path / "urdf" / "arm.xacro"
    path.write_text(text.replace("<robot", '<robot xmlns:xacro="http://ros.org/wiki/xacro"'))
    (tmp_path / "limits.yaml").write_text("jerk: 7")
    (tmp_path / "urdf" / "limits.yaml").write_text("jerk: 9")
    monkeypatch.chdir(tmp_path)
    robot = linkfit.load("urdf/arm.xacro", arguments={"file": "limits.yaml"})
    assert robot.jerk_limit.tolist() == [7, 7]
    assert robot.mechanism.files == (path, tmp_path / "limits.yaml")
