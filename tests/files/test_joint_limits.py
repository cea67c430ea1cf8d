"""joint_limits.yaml, as MoveIt, Pilz's planner and ros2_control write it."""

from math import pi

import pytest
from fixtures.arms import CASES

import linkfit
from linkfit.motion.constraints import Constraints

pytestmark = pytest.mark.filterwarnings("error::linkfit.LinkfitWarning")
UR5E = linkfit.load("ur5e")


def loaded(tmp_path, elbow, others="{}", top="", robot=UR5E):
    entries = [f"  {name}: {elbow if 'elbow' in name else others}" for name in robot.joint_names]
    (path := tmp_path / "joint_limits.yaml").write_text("\n".join([top, "joint_limits:", *entries]))
    return linkfit.load_limits(path, robot)


def test_the_file_replaces_ratings_and_narrows_ranges(tmp_path):
    elbow = """{has_position_limits: true, min_position: !degrees -90, max_position: 2,
      has_velocity_limits: True, max_velocity: !degrees 90, max_jerk: 1e2, max_effort: 100,
      has_acceleration_limits: yes, max_acceleration: 3, has_soft_limits: true,
      soft_lower_limit: -3, soft_upper_limit: 1.5}"""
    off = "{has_acceleration_limits: false, max_acceleration: 0}"
    found = Constraints(UR5E, loaded(tmp_path, elbow, off))
    assert found.bounds["position"][:, 2] == pytest.approx([-pi / 2, 1.5])
    for kind, value in {"velocity": pi / 2, "acceleration": 3, "jerk": 100, "effort": 100}.items():
        assert found.bounds[kind][2] == value and found.sources[kind][2] == "joint_limits.yaml"
    assert found.bounds["velocity"][0] == pi and found.sources["acceleration"][0] == "the default"


def test_a_nodes_parameters_are_found(tmp_path, caplog):
    entries = ", ".join(f"{name}: {{max_velocity: 1}}" for name in [*UR5E.joint_names, "finger"])
    path = tmp_path / "limits.yaml"
    path.write_text(f"/**:\n  ros__parameters:\n    joint_limits: {{{entries}}}\n")
    with caplog.at_level("INFO", "linkfit"):
        assert set(linkfit.load_limits(path, UR5E).stated.velocity.values()) == {1}
    assert "velocity limits of 6 joints, but not finger" in caplog.text


def test_a_mimic_joints_limits_bind_its_driver(tmp_path):
    robot = linkfit.load(CASES / "mimic.urdf")
    body = next(b for b in robot.chain.bodies if b.joint not in robot.joint_names)
    driver, path = robot.joint_names[body.variable], tmp_path / "limits.yaml"
    path.write_text(f"joint_limits: {{{body.joint}: {{max_velocity: 0.1, max_position: 0.3}}}}")
    with pytest.warns(linkfit.LinkfitWarning, match="no entry for"):
        stated = linkfit.load_limits(path, robot).stated
    assert stated.velocity == {driver: 0.1 / abs(body.multiplier)}
    end = (stated.upper if body.multiplier > 0 else stated.lower)[driver]
    assert body.multiplier * end + body.offset == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("elbow", "top", "words", "acceleration"),
    [
        ("{max_acceleration: 5, max_deceleration: -2}", "", "the other caps both", 2),
        ("{has_acceleration_limits: false, max_acceleration: 5}", "", "is false", None),
        ("{has_acceleration_limits: true, max_acceleration: 0}", "", "no max_acceleration", None),
        ("{max_acceleration: 5}", "default_velocity_scaling_factor: 0.1", "not applied", 5),
        ("{max_velocity: 4}", "", "raises the robot's own velocity limit of elbow_joint", None),
        ("{max_position: 4}", "", "narrower than that in", None),
        ("{k_position: 4}", "", "k_position", None),
    ],
)
def test_what_is_not_used_is_named(tmp_path, elbow, top, words, acceleration):
    with pytest.warns(linkfit.LinkfitWarning, match=words):
        stated = loaded(tmp_path, elbow, top=top).stated
    assert stated.acceleration.get("elbow_joint") == acceleration


@pytest.mark.parametrize(
    ("elbow", "words"),
    [
        ("{max_velocty: 1}", "Did you mean 'max_velocity'"),
        ("{max_velocity: 180}", "!degrees 180"),
        ("{min_position: -170}", "looks like degrees"),
        ("{max_velocity: fast}", "Give a number"),
        ("{max_velocity: .nan}", "Give a number"),
        ("{max_velocity: -1}", "Drop the sign"),
        ("{max_effort: !degrees 5}", "no angle"),
        ("{has_velocity_limits: maybe}", "true or false"),
        ("{min_position: 1, max_position: -1}", "swapped"),
        ("{max_velocity: 1, max_velocity: 2}", "given twice"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_line(tmp_path, elbow, words):
    with pytest.raises(linkfit.LinkfitError, match=words) as caught:
        loaded(tmp_path, elbow)
    assert caught.value.line == 5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no joint_limits"),
        ("joint_limits: {j1: {max_velocity: 1}}", "none of the arm's joints"),
        ("joint_limits: {elbow_jont: {}, wrist_1_joint: {}}", "Did you mean 'elbow_joint'"),
        ("{a: {joint_limits: {}}, b: {joint_limits: {}}}", "more than once"),
    ],
)
def test_a_file_for_something_else_is_refused(tmp_path, text, words):
    (path := tmp_path / "limits.yaml").write_text(text)
    with pytest.raises(linkfit.LinkfitError, match=words):
        linkfit.load_limits(path, UR5E)
