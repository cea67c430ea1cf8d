"""`Servo.step` beside mink's step; tracking and drift; and hostile targets on the true meshes."""

import tempfile
import time
from pathlib import Path

import numpy as np
from common import Table, options, shared, use_one_thread
from fixtures import servoing
from fixtures.judge import MESHED, meshed_arm

import linkfit

HOME = np.array([0, 0.18, 0, -1.91, 0, 2.09, 0.785])
RATE, LAP, LAPS = 1000, 3000, 100
JUDGED_EVERY = 0.004  # Radians of travel between the postures that coal judges.


def mujoco_model(robot):
    import mujoco

    with tempfile.TemporaryDirectory() as folder:
        linkfit.export(robot, Path(folder, "arm.xml"), "mjcf")
        return mujoco.MjModel.from_xml_path(str(Path(folder, "arm.xml")))


def mink_stepper(robot):
    """A pose task, a posture task, and limits on position and speed. It checks no collisions."""
    import mink

    model = mujoco_model(robot)
    arm = mink.Configuration(model, HOME)
    tool = mink.FrameTask(robot.tip, "body", position_cost=1.0, orientation_cost=1.0)
    posture = mink.PostureTask(model, cost=1e-2)
    posture.set_target(HOME)
    speeds = dict(zip(robot.joint_names, robot.velocity_limit, strict=True))
    limits = [mink.ConfigurationLimit(model), mink.VelocityLimit(model, speeds)]

    def step(target):
        tool.set_target(target)
        velocity = mink.solve_ik(arm, [tool, posture], 1 / RATE, "daqp", 1e-6, limits=limits)
        arm.integrate_inplace(velocity, 1 / RATE)

    return step, mink.SE3.from_matrix


def each_time(step, requests):
    times = np.empty(len(requests))
    for k, request in enumerate(requests):
        began = time.perf_counter()
        step(request)
        times[k] = time.perf_counter() - began
    return 1e6 * times


def speed(table):
    for title, robot in (("built-in", linkfit.load("panda")), ("meshed", meshed_arm("panda")[0])):
        poses = list(servoing.circle(robot.forward_kinematics(HOME), 10 * LAP))
        jumps = [
            one["target"]
            for one in servoing.hostile(robot, 100_000, 1)
            if np.shape(one.get("target")) == (4, 4)
        ]
        runs = {"circle": [], "hostile poses": [], "mink": []}
        for _ in range(3):
            runs["circle"].append(each_time(linkfit.Servo(robot, HOME).step, poses))
            runs["hostile poses"].append(each_time(linkfit.Servo(robot, HOME).step, jumps))
            step, converted = mink_stepper(robot)
            runs["mink"].append(each_time(step, list(map(converted, poses[:LAP]))))
        table.heading(f"One step from Python, {title} Panda")
        peer = min(times.mean() for times in runs.pop("mink"))
        table.note("mink, with no collisions", f"{peer:.1f} µs")
        for what, own in runs.items():
            mean = min(times.mean() for times in own)
            slowest = min(np.percentile(times, 99.9) for times in own)
            table.note(f"{what}: mean, p99.9", f"{mean:.2f} µs, {slowest:.1f} µs")
            table.at_least(f"{what}: against mink", peer / mean, 10, "×", 1)
            table.at_most(f"{what}: p99.9 against mink's mean", slowest / peer, 1, "×")


def tracking(table):
    import pinocchio as pin

    robot, judge = meshed_arm("panda")
    radius = 0.2 * LAP / RATE / (2 * np.pi)
    poses = servoing.circle(robot.forward_kinematics(HOME), LAPS * LAP, radius=radius)
    servo = linkfit.Servo(robot, HOME)
    q = np.array([servo.step(pose) for pose in poses])
    tip, misses = judge.model.getFrameId(robot.tip), []
    for row, pose in zip(q[::7], poses[::7], strict=True):
        pin.framesForwardKinematics(judge.model, judge.data, judge.configuration(row))
        misses.append(np.linalg.norm(judge.data.oMf[tip].translation - pose[:3, 3]))
    table.heading(f"{LAPS} laps at 0.2 m/s, meshed Panda")
    table.at_most("the tool's distance from its target", 1e3 * max(misses), 1, " mm")
    # The first lap starts from rest, and is up to speed after 0.3 s.
    drift = np.abs(q[-LAP + 300 :] - q[300:LAP]).max()
    table.at_most("the last lap's joints from the first's", drift, 0.05, " rad", 5)


def hostile(table, name, steps):
    robot, judge = meshed_arm(name)
    servo = linkfit.Servo(robot, servoing.start(robot))
    q, statuses = servoing.run(servo, servoing.hostile(robot, steps, 0))
    travel = np.r_[0, np.cumsum(np.abs(np.diff(q, axis=0)).max(axis=1))]
    judged = q[np.flatnonzero(np.diff(travel // JUDGED_EVERY, prepend=-1))]
    shares = servoing.shares(q, RATE, robot.velocity_limit, 2 * robot.velocity_limit)
    table.heading(f"{name}, {steps:,} hostile steps over {travel[-1]:.0f} rad")
    table.note("held back by a contact", f"{statuses.count('contact') / steps:.0%}")
    table.at_most(
        "steps past a position limit", (q != q.clip(robot.lower, robot.upper)).sum(), 0, "", 0
    )
    table.at_most("largest share of a speed or acceleration", max(shares), 1, "", 7)
    table.at_most(f"contacts, in {len(judged):,} postures", judge.collides(judged).sum(), 0, "", 0)


def main():
    arguments, table = options(__doc__, 1_000_000, MESHED).parse_args(), Table()
    shared("meshed")
    speed(table)
    tracking(table)
    for name in arguments.arms:
        hostile(table, name, arguments.size)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
