"""A ROS 2 JointTrajectory, judged by the message's own definition."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

import linkfit
from linkfit import LinkfitError
from linkfit.api.motion import write_trajectory
from linkfit.api.trajectories import Layout, read_rows

UR = linkfit.load("ur5e")
START, GOAL = [0, -1.2, 1.0, -1.4, -1.5, 0], [0.5, -1.0, 0.8, -1.0, -1.0, 1e-5]
MESSAGE = "trajectory_msgs/msg/JointTrajectory"
PYTHON_TYPES = {"float64": float, "int32": int, "uint32": int, "string": str}


@pytest.fixture(scope="module")
def motion():
    return linkfit.plan(UR, START, GOAL, waypoints=[np.add(START, 0.1)], rate=300)


def built(store, kind, value):
    """As `ros2 topic pub` fills a message: no unknown field, and no value of another type."""
    node, detail = kind
    if node == Nodetype.BASE:
        assert type(value) is PYTHON_TYPES[detail[0]]
        return value
    if node == Nodetype.SEQUENCE:
        items = [built(store, detail[0], item) for item in value]
        is_numbers = detail[0] == (Nodetype.BASE, ("float64", 0))
        return np.array(items, float) if is_numbers else items
    fields = dict(store.fielddefs[detail][1])
    assert set(value) <= set(fields)
    return store.types[detail](
        **{name: built(store, own, value.get(name, [])) for name, own in fields.items()}
    )


@pytest.mark.parametrize("release", [Stores.ROS2_HUMBLE, Stores.LATEST])
def test_it_is_the_message_that_a_position_controller_takes(motion, tmp_path, release):
    names = ["no", "1", "a: b", "é", "1e5", "# x"]
    write_trajectory(tmp_path / "motion.yaml", replace(motion, joint_names=names))
    (document,) = yaml.safe_load_all((tmp_path / "motion.yaml").read_text())
    store = get_typestore(release)
    sent = store.serialize_cdr(built(store, (Nodetype.NAME, MESSAGE), document), MESSAGE)
    message = store.deserialize_cdr(sent, MESSAGE)

    assert message.joint_names == names
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (0, 0)
    points = message.points
    np.testing.assert_array_equal([point.positions for point in points], motion.position)
    np.testing.assert_array_equal([point.velocities for point in points], motion.velocity)
    np.testing.assert_array_equal([point.accelerations for point in points], motion.acceleration)
    assert not any(len(point.effort) for point in points) and not points[-1].velocities.any()
    sec, nanosec = np.transpose(
        [(p.time_from_start.sec, p.time_from_start.nanosec) for p in points]
    )
    assert nanosec.max() < 1e9
    np.testing.assert_allclose(sec + nanosec / 1e9, motion.time, atol=5e-10, rtol=0)


def test_check_reads_it_back(motion, tmp_path):
    write_trajectory(tmp_path / "motion.yml", motion)
    assert f"reached at {motion.arrivals[1]:.9g} s" in (tmp_path / "motion.yml").read_text()
    rows = read_rows(UR, tmp_path / "motion.yml", Layout())
    np.testing.assert_array_equal(rows.position.values, motion.position)
    np.testing.assert_array_equal(rows.acceleration.values, motion.acceleration)
    limits = linkfit.Limits(acceleration=motion.bounds["acceleration"], jerk=motion.bounds["jerk"])
    assert linkfit.check(UR, tmp_path / "motion.yml", limits=limits).ok
    assert not linkfit.check(UR, tmp_path / "motion.yml", limits=replace(limits, velocity=0.5)).ok


def typed(**changes):
    """Another program's message: in alphabetical order, with a gripper and without rates."""
    order = np.argsort(UR.joint_names)
    points = [
        {"positions": [*np.take(q, order).tolist(), 0], "velocities": [], "time_from_start": time}
        for q, time in ((START, {"sec": 0}), (GOAL, {"sec": 120, "nanosec": 500_000_000}))
    ]
    points[-1] |= changes
    return {"joint_names": [*sorted(UR.joint_names), "finger"], "points": points}


def test_an_action_goal_from_elsewhere_is_read_by_its_names(tmp_path):
    (tmp_path / "goal.yaml").write_text(yaml.safe_dump({"trajectory": typed()}) + "---\n")
    rows = read_rows(UR, tmp_path / "goal.yaml", Layout())
    np.testing.assert_array_equal(rows.position.values, [START, GOAL])
    assert rows.time.values.tolist() == [0, 120.5] and rows.velocity is None


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ({"obstacles": []}, "no JointTrajectory"),
        (typed() | {"joint_names": list("abcdefg")}, "shoulder_pan_joint"),
        (typed(positions=[0, 1]), r"line \d+: this point's positions must be 7 numbers"),
        (typed(velocities=[0] * 7), "velocities must be 7 numbers"),
        (typed(time_from_start=1.5), "needs a time_from_start"),
        (typed(time_from_start={"sec": 0}), "not after"),
        (typed() | {"points": [*typed()["points"], "..."]}, "at full length"),
    ],
)
def test_a_faulty_message_is_refused(tmp_path, message, words):
    (tmp_path / "bad.yaml").write_text(yaml.safe_dump(message))
    with pytest.raises(LinkfitError, match=words):
        linkfit.check(UR, tmp_path / "bad.yaml")


@pytest.mark.parametrize("other", ["- {shape: sphere, radius: 1}\n", "joint_limits:\n  a: {}\n"])
def test_it_replaces_only_its_own_kind(motion, tmp_path, other):
    path = tmp_path / "cell.yaml"
    path.write_text(other)
    with pytest.raises(LinkfitError, match="would replace"):
        write_trajectory(path, motion)
    assert path.read_text() == other
    path.unlink()
    write_trajectory(path, motion)
    write_trajectory(path, motion, release_time=0.25)
    assert "# The gripper opens at 0.25 s." in path.read_text()
