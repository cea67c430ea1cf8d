"""The arms' files that the manual names. Each function writes one, and returns what is true of it.

`arm.urdf` is the built-in UR5e, so that its inverse kinematics net is trained only once.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from fixtures import meshes, worn
from fixtures.arms import random_urdf
from fixtures.cycles import down
from fixtures.paths import UR, circle
from manual import pages
from scipy.spatial.transform import Rotation

import linkfit

UR5E = linkfit.load("ur5e")
JOINTS = list(UR5E.joint_names)
HOME = np.array([0, -1.57, 1.57, -1.57, -1.57, 0])


def write_csv(path, names, *columns):
    np.savetxt(
        path,
        np.column_stack(columns),
        "%.12g",
        ",",
        header=",".join(names),
        comments="",
        encoding="utf-8",
    )


# Robots


def ur5e(path, rng):
    linkfit.export(UR5E, path, "urdf")


def meshed(path, rng):
    """Its mesh is in a package of the workspace ws/src."""
    meshes.write(path.parent / "ws/src/vendor/parts/part.obj", meshes.obj())
    path.write_text(meshes.arm(meshes.solid(meshes.mesh("package://parts/part.obj"))))


def srdf(path, rng):
    path.write_text('<robot name="arm"><disable_collisions link1="upper" link2="fore"/></robot>')


def wrist(path, rng):
    path.write_text(_wrist_urdf())


def _wrist_urdf():
    return random_urdf(np.random.default_rng(0), "rr")


def _joint(name, kind, parent, child, xyz="0 0 0", axis="0 0 1"):
    return f"""<link name="{child}"/><joint name="{name}" type="{kind}">
      <parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/><axis xyz="{axis}"/>
      <limit lower="-2" upper="2" effort="30" velocity="2"/></joint>"""


def two_armed_tree(path, rng):
    """Named as the PR2 is. At zero, the right tool is at (0.9, -0.2, 0.8) from base_link."""
    parts = [
        _joint("footprint", "fixed", "base_footprint", "base_link", "0 0 0.05"),
        _joint("torso_lift_joint", "prismatic", "base_link", "torso", "0 0 0.8"),
        _joint("head_pan_joint", "revolute", "torso", "head", "0 0 0.4"),
    ]
    for side, y in (("r", -0.2), ("l", 0.2)):
        upper, lower, hand = f"{side}_upper_arm", f"{side}_forearm", f"{side}_hand"
        parts += [
            _joint(f"{side}_shoulder_pan_joint", "revolute", "torso", upper, f"0 {y} 0"),
            _joint(f"{side}_elbow_flex_joint", "revolute", upper, lower, "0.4 0 0", "0 1 0"),
            _joint(f"{side}_wrist_roll_joint", "continuous", lower, hand, "0.3 0 0", "1 0 0"),
            _joint(f"{side}_tool", "fixed", hand, f"{side}_gripper_tool_frame", "0.2 0 0"),
        ]
    path.write_text(f'<robot name="pr2"><link name="base_footprint"/>{"".join(parts)}</robot>')


def xacro(path, rng):
    """Its tool is 0.425 m out only if `ur_type` is ur5e."""
    path.write_text(f"""<robot xmlns:xacro="http://wiki.ros.org/xacro" name="$(arg name)">
      <xacro:arg name="name" default="unnamed"/><xacro:arg name="ur_type" default="ur3"/>
      <xacro:property name="kind" value="$(arg ur_type)"/>
      <xacro:property name="reach" value="${{0.425 if kind == 'ur5e' else 0.244}}"/>
      <link name="base_link"/>
      {_joint("pan", "revolute", "base_link", "shoulder")}
      {_joint("lift", "revolute", "shoulder", "upper_arm", axis="0 1 0")}
      {_joint("mount", "fixed", "upper_arm", "tool0", "${reach} 0 0")}</robot>""")


def fitted_arm(path, rng):
    linkfit.save(_fitted_arm(), path)


@cache
def _fitted_arm():
    time, q, effort, _ = _worn_run(np.random.default_rng(0), seconds=20)
    fit = linkfit.fit_dynamics(UR5E, linkfit.Log(time, q, effort))
    return fit.model


# Poses and joint values. The truth is the joint values, (rows, joints).


def _curve(rows):
    """Joint values on a smooth path from HOME."""
    return HOME + np.outer(np.sin(np.linspace(0, 1.5, rows)), [0.6, 0.3, -0.4, 0.2, 0.3, 0.5])


def poses(path, rng):
    T = UR5E.forward_kinematics(_curve(20))
    quaternions = Rotation.from_matrix(T[:, :3, :3]).as_quat()
    write_csv(path, ["x", "y", "z", "qx", "qy", "qz", "qw"], T[:, :3, 3], quaternions)
    return _curve(20)


def seam(path, rng):
    T = circle(UR, 200)
    quaternions = Rotation.from_matrix(T[:, :3, :3]).as_quat()
    write_csv(path, ["x", "y", "z", "qx", "qy", "qz", "qw"], T[:, :3, 3], quaternions)


def bare_poses(path, rng):
    """No header: time, position, a quaternion with w first, and a column of no use."""
    T = UR5E.forward_kinematics(_curve(20))
    quaternions = Rotation.from_matrix(T[:, :3, :3]).as_quat(scalar_first=True)
    np.savetxt(path, np.c_[np.arange(20) / 10, T[:, :3, 3], quaternions, rng.random(20)])
    return _curve(20)


def joint_values(path, rng):
    write_csv(path, JOINTS, _curve(4))
    return _curve(4)


# Calibration

_REAL = linkfit.load("ur5e", tool=[0.01, 0.02, 0.1])
#: The encoders' errors. The first is zero, since only some measurements can tell it from the base.
_OFFSETS = np.array([0, 0.004, -0.003, 0.005, -0.004, 0])
_TRACKER_NOISE = 1e-5


def _reflector(offsets):
    """The function from encoder readings to the true position of the tool, in the base frame."""
    return lambda q: _REAL.forward_kinematics(q + offsets)[:, :3, 3]


def _write_positions(path, rng, rows, offsets, frame=lambda points: points):
    q = UR5E.random_configurations(rows, seed=int(rng.integers(1000)))
    points = frame(_reflector(offsets)(q)) + rng.normal(0, _TRACKER_NOISE, (rows, 3))
    write_csv(path, [*JOINTS, "x", "y", "z"], q, points)
    return _reflector(offsets)


def tracker(path, rng):
    return _write_positions(path, rng, 40, _OFFSETS)


def tracker_across_the_room(path, rng):
    turn = Rotation.from_rotvec([0.1, -0.2, 2.0])
    return _write_positions(path, rng, 40, _OFFSETS, lambda at: turn.apply(at) + [2, -1, 0.5])


def points_after_a_bump(path, rng):
    return _write_positions(path, rng, 6, _OFFSETS + [0, 0, 0.01, 0, 0, 0])


def touches(path, rng):
    """Points A and B, 5 cm apart, each touched from many sides and on all branches."""
    ik, lines = linkfit.learn_ik(_REAL, learn=False), [",".join([*JOINTS, "point"])]
    for label, point in (("A", [0.4, 0.1, 0.2]), ("B", [0.4, 0.15, 0.2])):
        T = np.tile(np.eye(4), (30, 1, 1))
        T[:, :3, :3] = Rotation.random(30, rng).as_matrix()
        T[:, :3, 3] = point + rng.normal(0, _TRACKER_NOISE / 10, (30, 3))
        answers = ik.solve(T, near=rng.uniform(-3, 3, (30, 6)))
        lines += [",".join([*map(str, q - _OFFSETS), label]) for q in answers.q[answers.solved]]
    path.write_text("\n".join(lines))
    return _reflector(_OFFSETS)


# Logs


@dataclass(frozen=True)
class Motion:
    """A log's rows without their noise, on the joints' side. Each is (rows, joints)."""

    q: np.ndarray
    v: np.ndarray
    a: np.ndarray
    effort: np.ndarray


def _rates(time, q):
    v = np.gradient(q, time, axis=0, edge_order=2)
    return v, np.gradient(v, time, axis=0, edge_order=2)


def _worn_run(rng, seconds, payload=0.0, rate=100):
    """Time, measured positions and measured efforts of the worn UR5e, and the truth."""
    time = np.arange(seconds * rate) / rate
    q = worn.sines(rng, time)
    truth = Motion(q, *_rates(time, q), worn.efforts(time, q, payload))
    noise = rng.normal(size=(2, *q.shape))
    return time, q + 1e-6 * noise[0], truth.effort + 0.02 * worn.SIZE * noise[1], truth


def _log_names(joints):
    return ["time", *(f"{joint}/{what}" for what in ("position", "effort") for joint in joints)]


def log(path, rng):
    time, q, effort, truth = _worn_run(rng, seconds=15)
    write_csv(path, _log_names(JOINTS), time, q, effort)
    return truth


def rtde_log(path, rng):
    """Currents, as a UR controller logs them."""
    time, q, effort, truth = _worn_run(rng, seconds=50, rate=50)
    names = [f"actual_{what}_{k}" for what in ("q", "current") for k in range(6)]
    write_csv(path, ["timestamp", *names], time, q, effort / [13.5, 13.5, 13.5, 8.2, 8.2, 8.2])
    return truth


def currents(path, rng, payload=0.0):
    """Returns the truth only of the bare arm, which is what the fit gives."""
    time, q, effort, truth = _worn_run(rng, seconds=15, payload=payload)
    names = [f"actual_{what}_{k}" for what in ("q", "current") for k in range(6)]
    write_csv(path, ["timestamp", *names], time, q, effort / [13.5, 13.5, 13.5, 8.2, 8.2, 8.2])
    return None if payload else truth


def bag_with_payload(path, rng):
    from rosbags.rosbag1 import Writer
    from rosbags.typesys import Stores, get_typestore

    time, q, effort, truth = _worn_run(rng, seconds=15, payload=1.5)
    store, kind = get_typestore(Stores.ROS1_NOETIC), "sensor_msgs/msg/JointState"
    with Writer(path) as writer:
        topic = writer.add_connection("/joint_states", kind, typestore=store)
        for row, seconds in enumerate(time):
            nanoseconds = 1_700_000_000 * 10**9 + round(seconds * 1e9)
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
            header = store.types["std_msgs/msg/Header"](row, stamp, "")
            message = store.types[kind](header, JOINTS, q[row], np.empty(0), effort[row])
            writer.write(topic, nanoseconds, store.serialize_ros1(message, kind))
    return truth


def motor_log(path, rng):
    """The motors' angles and currents of `wrist`, which is 15% heavier than its file."""
    transmission, gain = np.array([[45, 0], [32, 32]]), 0.12
    time = np.arange(2000) / 100
    q = 2 * worn.sines(rng, time)[:, [0, 5]]
    v, a = _rates(time, q)
    urdf = path.with_name("true-wrist.urdf")
    urdf.write_text(_wrist_urdf())
    speed = v @ transmission.T
    friction = 0.01 * np.tanh(speed / 2) + 2e-4 * speed
    effort = 1.15 * linkfit.load(urdf).inverse_dynamics(q, v, a) + friction @ transmission
    current = effort @ np.linalg.inv(transmission) / gain + rng.normal(0, 1e-3, q.shape)
    write_csv(path, _log_names(["j0", "j1"]), time, q @ transmission.T, current)
    return Motion(q, v, a, effort)


def cell(path, rng):
    """The scene that docs/scenes.md shows."""
    steps = pages.steps(pages.CHECKOUT / "docs/scenes.md")
    path.write_text(next(step.text for step in steps if step.kind == "data"))


def cycle(path, rng):
    """The table that docs/cycles.md shows. Returns the poses at which it stops."""
    steps = pages.steps(pages.CHECKOUT / "docs/cycles.md")
    path.write_text(next(step.text for step in steps if step.kind == "data"))
    return [down(0.5, -0.3, 0.05), down(0.1, 0.55, 0.1, np.pi / 2)]


def joint_limits(path, rng):
    entries = [f"  {name}: {{max_acceleration: 4}}" for name in linkfit.load("ur5e").joint_names]
    path.write_text("\n".join(["joint_limits:", *entries]))
