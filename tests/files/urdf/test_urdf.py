from math import inf, pi

import numpy as np
import pinocchio as pin
import pytest
from hypothesis import given, strategies as st

from linkfit.errors import LinkfitError
from linkfit.files import xml
from linkfit.files.builtin import BUILTIN_NAMES
from linkfit.files.robots import read_mechanism
from linkfit.files.urdf.reader import parse_urdf
from linkfit.files.urdf.writer import urdf_text
from linkfit.robot import frames
from linkfit.robot.description import Inertia


def joint(name="j", parent="a", child="b", inside="", kind="revolute"):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}{inside}</joint>\n'


def robot(*parts, links="ab"):
    named = "".join(f'<link name="{name}"/>\n' for name in links)
    return f'<robot name="r">\n{named}{"".join(parts)}</robot>'


PLAIN = robot(joint(inside='<origin xyz="1 2 3"/>'))
DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + DECLARATION + PLAIN,
        ("\ufeff" + DECLARATION + PLAIN).encode(),
        "\n  " + DECLARATION + PLAIN,
        "<!-- Licence -->\n" + DECLARATION + PLAIN,
        "<!------ arm -- left ----->" + PLAIN,
        "<!DOCTYPE robot>" + PLAIN,
        ("<!-- Müller -->" + PLAIN).encode("latin-1"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("1 2 3", " +1.\n\t2e0   .3E+1 "),
        PLAIN.replace('type="revolute"', 'type="Revolute"'),
        PLAIN.replace("</robot>", "<gazebo><![CDATA[ <!-- <link/> ]]></gazebo></robot>"),
        PLAIN.replace("</robot>", f"<!-- {joint()} --></robot>"),
    ],
)
def test_ways_of_saving_give_the_same_robot(text):
    data = text if isinstance(text, bytes) else text.encode()
    mechanism = parse_urdf(xml.decoded(data, "r.urdf"), "r.urdf")
    assert (mechanism.root, list(mechanism.joints)) == ("a", ["j"])
    assert mechanism.joints["j"].T_parent_child[:3, 3].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ('lower="-1" upper="2" velocity="3" effort="4"', (-1, 2, 3, 4)),
        ('velocity="3" effort="4"', (-inf, inf, 3, 4)),
        ('upper="2"', (0, 2, inf, inf)),
        ('lower="0" upper="0" velocity="0" effort="0"', (-inf, inf, inf, inf)),
        ('lower="0" upper="0" velocity="3" effort="4"', (0, 0, 3, 4)),
        ('lower="-1e16" upper="1.79769e+308" velocity="-1" effort="inf"', (-inf, inf, inf, inf)),
    ],
)
def test_limits(limit, expected):
    j = parse_urdf(robot(joint(inside=f"<limit {limit}/>")), "r").joints["j"]
    assert (j.lower, j.upper, j.velocity_limit, j.effort_limit) == expected


def test_an_origin_may_be_a_quaternion():
    mechanism = parse_urdf(robot(joint(inside='<origin quat_xyzw="0.1 -0.5 0.3 0.8"/>')), "r")
    expected = pin.Quaternion(0.8, 0.1, -0.5, 0.3).normalized().matrix()
    np.testing.assert_allclose(mechanism.joints["j"].T_parent_child[:3, :3], expected, atol=1e-15)


NEGATIVE_MASS = '<link name="b"><inertial><mass value="-1"/></inertial></link>'
ENTITIES = '<!DOCTYPE robot [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><robot name="&b;"/>'
REFUSED = {
    "line 4: link 'a': line 2 already": robot(joint(), links="aba"),
    "already has a joint": robot(joint(), joint(child="c"), links="abc"),
    "'a', 'c' have no parent": robot(joint(), links="abc"),
    "closed loop": robot(joint("j", "b", "c"), joint("k", "c", "b"), links="abc"),
    "'j' form a closed loop": robot(joint(child="a"), links="a"),
    "Did you mean 'revolute'": robot(joint(kind="revolut")),
    "Did you mean 'rpy'": robot(joint(inside='<origin ryp="0 0 1"/>')),
    "is not 3 finite": robot(joint(inside='<origin xyz="0 1"/>')),
    '"1e999 0 0" is not': robot(joint(inside='<origin xyz="1e999 0 0"/>')),
    '"1_0 0 0" is not': robot(joint(inside='<origin xyz="1_0 0 0"/>')),
    '"nan" is not one': robot(joint(inside='<limit lower="nan" upper="1"/>')),
    "It is unexpanded xacro": robot(joint(inside='<origin rpy="0 0 ${pi/2}"/>')),
    "<xacro:insert_block> is unexpanded": robot(joint(inside="<xacro:insert_block/>")),
    "<include> is unexpanded": robot(joint(), '<include filename="wrist.xml"/>'),
    "no joint to mimic named 'k'": robot(joint(inside='<mimic joint="k"/>')),
    "run in a circle": robot(
        joint(inside='<mimic joint="k"/>'), joint("k", "b", "c", '<mimic joint="j"/>'), links="abc"
    ),
    "is negative": robot(NEGATIVE_MASS, joint(), links="a"),
    "<child link=.* is missing": robot('<joint name="j" type="fixed"><parent link="a"/></joint>'),
    "not <sdf>": "<sdf/>",
    "holds no <link>": "<robot/>",
    "still open is <link>, from line 2": '<robot>\n<link name="a">\n</robot>',
    "defines entities": ENTITIES,
    "nested more than": "<a>" * 100_000,
    "more than 10,000 links": robot(links=map(str, range(10_001))),
}


@pytest.mark.parametrize("message", REFUSED)
def test_broken_files_are_refused_by_name(message):
    with pytest.raises(LinkfitError, match=f"^r.urdf.*{message}"):
        parse_urdf(REFUSED[message], "r.urdf")


@given(st.integers(0, 4000), st.integers(0, 12), st.text(max_size=4))
def test_damage_never_escapes_as_another_exception(at, length, noise):
    text = read_mechanism("ur5e").source_urdf
    try:
        mechanism = parse_urdf(text[:at] + noise + text[at + length :], "r.urdf")
    except LinkfitError as error:
        assert str(error).startswith("r.urdf")
    else:
        assert len(mechanism.links) == len(mechanism.joints) + 1


def test_offsets_find_each_tag_in_the_faithful_text():
    body = '<link name="é>" />\r\n<link name="b">/></link >' + joint(parent="é>")
    text = f"\n{DECLARATION}<!-- ü -->\r\n<robot>{body}</robot>"
    assert parse_urdf(xml.decoded(text.encode(), "r"), "r").source_urdf == text
    data = text.encode()
    empty, full = xml.parse_xml(text, "r").find_all("link")
    assert data[empty.start : empty.end].decode() == '<link name="é>" />'
    assert empty.content_start == empty.content_end == empty.end
    assert data[full.start : full.content_start] == b'<link name="b">'
    assert data[full.content_end : full.end] == b"</link >"
    assert (empty.line, full.line) == (4, 5)


ANGLES = st.floats(-pi, pi) | st.sampled_from([0, pi / 2, -pi / 2, pi, 1.570796327, pi / 2 - 1e-13])


@given(ANGLES, ANGLES, ANGLES)
def test_roll_pitch_yaw_match_pinocchio_and_come_back(roll, pitch, yaw):
    rotation = frames.rotation_from_rpy([roll, pitch, yaw])
    np.testing.assert_allclose(rotation, pin.rpy.rpyToMatrix(roll, pitch, yaw), atol=1e-15)
    again = frames.rotation_from_rpy(frames.rpy_from_rotation(rotation))
    np.testing.assert_allclose(again, rotation, atol=3e-14)


def test_inertias_move_as_pinocchio_moves_them():
    body = pin.Inertia(2.0, np.array([0.1, -0.2, 0.3]), np.diag([1.0, 2.0, 2.5]) + 0.1)
    T = frames.pose_from_xyz_rpy([0.4, 0.5, -0.6], [0.3, 1.0, -2.0])
    parameters = frames.parameters_from_inertia(Inertia(body.mass, body.lever, body.inertia))
    moved, expected = frames.transform_parameters(T, parameters), pin.SE3(T).act(body)
    np.testing.assert_allclose(moved, expected.toDynamicParameters(), atol=1e-14)
    np.testing.assert_allclose(frames.inertia_from_parameters(moved).tensor, expected.inertia)


@pytest.mark.parametrize("name", BUILTIN_NAMES)
def test_written_urdf_is_read_back_and_by_pinocchio(name):
    arm = read_mechanism(name)
    shapes = {link.name: link.shapes for link in arm.links.values()}
    assert urdf_text(name, arm.links.values(), arm.joints.values(), shapes) == arm.source_urdf
    assert pin.buildModelFromXML(arm.source_urdf).nv == {"ur5e": 6, "panda": 7, "jack": 3}[name]


def test_sources_that_are_no_robot(tmp_path):
    (tmp_path / "empty.urdf").touch()
    (tmp_path / "mesh.stl").write_bytes(bytes(range(256)))
    for source, message in [
        ("ur5", "built-in arm: ur5e, panda, jack"),
        (tmp_path, "cannot read"),
        (tmp_path / "empty.urdf", "is empty"),
        (tmp_path / "mesh.stl", "neither URDF nor a DH table"),
    ]:
        with pytest.raises(LinkfitError, match=message):
            read_mechanism(source)
    with pytest.raises(LinkfitError, match="no effect. Leave out hand"):
        read_mechanism("Panda", {"hand": "true"})
