"""Cycles: their lines and speeds, their time to plan, and single moves against Ruckig.

Pinocchio judges every trajectory from differences of its written positions.
"""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import ruckig
from arms import SEED, Judge, arm_named
from common import Table, best_times, options, use_one_thread
from fixtures.cycles import down, figures, random_cycle, rows_of_move
from fixtures.motions import shares_by_differences
from motion import Dynamics

import linkfit

SPEEDS = (0.005, 0.02, 0.1, 0.25)  # Metres a second: from welding to handling.
RAMP = 0.25  # Seconds at each end of a line, in which the tool gains or loses its speed.


def planned(robot: linkfit.Robot, waypoints: list[linkfit.Waypoint]) -> linkfit.Trajectory:
    return linkfit.plan(robot, waypoints[0], waypoints[-1], waypoints=waypoints[1:-1])


def effort_share(truth: Dynamics, motion: linkfit.Trajectory) -> float:
    q, step = motion.position, motion.time[1]
    v, a = (q[2:] - q[:-2]) / (2 * step), np.diff(q, 2, axis=0) / step**2
    return float((np.abs(truth.efforts(q[1:-1], v, a)) / truth.model.effortLimit).max())


def random_cycles(table: Table, name: str, count: int) -> None:
    arm, robot, rng = arm_named(name), linkfit.load(name), np.random.default_rng(SEED)
    judge, truth = Judge(arm), Dynamics(arm)
    found, shares, gains = [], [], []
    for _ in range(count):
        waypoints = random_cycle(rng, 10)
        motion = planned(robot, waypoints)
        found.append(figures(motion, waypoints, judge.poses))
        shares.append(max(*shares_by_differences(motion), effort_share(truth, motion)))
        stopping = [replace(w, blend=None, wait=0.0) if w.blend else w for w in waypoints]
        gains.append(motion.duration / planned(robot, stopping).duration)
    table.at_most("Off a line", 1e3 * max(own.off for own in found), 0.1, " mm", 4)
    table.at_most("Off its even turn", np.degrees(max(own.turned for own in found)), 0.01, "°", 4)
    table.at_most(
        "Off a point with no blend", 1e3 * max(own.missed for own in found), 0.1, " mm", 4
    )
    table.at_most("A corner is cut by, of its blend", 100 * max(own.cut for own in found), 100, "%")
    table.at_most("Over a stated speed", 100 * max(own.fast for own in found), 1, "%")
    table.at_most("The most of any limit", 100 * max(shares), 100, "%")
    table.note("Duration against stopping at each blend", f"{np.median(gains):.3f}× (median)")


def steady_speeds(table: Table, name: str, count: int) -> None:
    """Lines of 0.15 to 0.35 m that turn the tool too, with a blend or a stop at each end."""
    robot, judge, rng = linkfit.load(name), Judge(arm_named(name)), np.random.default_rng(SEED)
    worst = 0.0
    for k in range(count):
        speed, blend = SPEEDS[k % len(SPEEDS)], rng.choice([0.0, 0.01])
        x, y, z = rng.uniform([0.4, 0.075, 0.2], [0.6, 0.16, 0.3], (2, 3)).T
        first, last = down(x[0], -y[0], z[0]), down(x[1], y[1], z[1], *rng.uniform(-0.2, 0.2, 2))
        away = linkfit.Waypoint(down(0.45, 0, 0.45))
        line = linkfit.Waypoint(last, "line", speed=speed, blend=blend)
        motion = planned(robot, [away, linkfit.Waypoint(first, blend=blend), line, away])
        edge = round(RAMP / motion.time[1])
        rows = rows_of_move(motion, 2)[edge:-edge]
        tool = judge.poses(motion.position[rows])[:, :3, 3]
        speeds = np.linalg.norm(np.diff(tool, axis=0), axis=1) / motion.time[1]
        worst = max(worst, np.abs(speeds / speed - 1).max())
    table.at_most("Off a steady speed", 100 * worst, 1, "%")


def against_ruckig(table: Table, name: str, count: int) -> None:
    """Ruckig knows no efforts and no shapes, so both are lifted."""
    robot, rng, ratios = linkfit.load(name), np.random.default_rng(SEED), []
    joints = len(robot.joint_names)
    for _ in range(count):
        start, far = rng.uniform(*robot.soft_limits, (2, joints))
        goal = start + rng.choice([0.05, 0.3, 1.0]) * (far - start)
        acceleration, jerk = rng.uniform(3, 15, joints), rng.uniform(20, 1000, joints)
        limits = linkfit.Limits(acceleration=acceleration, jerk=jerk, effort=np.inf, floor=-np.inf)
        motion = linkfit.plan(robot, start, goal, limits=limits, collisions=False)
        assert max(shares_by_differences(motion)) <= 1
        asked, theirs = ruckig.InputParameter(joints), ruckig.Trajectory(joints)
        asked.current_position, asked.target_position = start, goal
        asked.max_velocity = robot.velocity_limit
        asked.max_acceleration, asked.max_jerk = acceleration, jerk
        assert ruckig.Ruckig(joints).calculate(asked, theirs) == ruckig.Result.Working
        ratios.append(motion.duration / theirs.duration)
    table.at_most("Duration against Ruckig's, worst", max(ratios), 1.02, "×", 4)
    table.note("Duration against Ruckig's, median", f"{np.median(ratios):.4f}×")


def scaling(table: Table, name: str) -> None:
    """The same 400 waypoints, as cycles of each length. With no stop, a cycle is timed as one."""
    robot, cycle = linkfit.load(name), random_cycle(np.random.default_rng(SEED), 400)

    def in_parts(waypoints: list[linkfit.Waypoint], length: int) -> None:
        for first in range(0, len(waypoints), length):
            planned(robot, waypoints[first : first + length])

    unbroken = [replace(waypoint, blend=0.02, wait=None) for waypoint in cycle]
    for words, waypoints in (("mixed", cycle), ("no stop", unbroken)):
        times = best_times({n: partial(in_parts, waypoints, n) for n in (50, 200, 400)}, repeats=1)
        each = ", ".join(f"{1e3 * seconds / len(cycle):.1f}" for seconds in times.values())
        table.note(f"ms a waypoint in 50, 200, 400: {words}", each)
        table.at_most("That in 400 against 50", times[400] / times[50], 1.3, "×")


def main() -> None:
    use_one_thread()
    asked = options(__doc__, 50, ("ur5e", "panda")).parse_args()
    warnings.simplefilter("ignore", linkfit.LinkfitWarning)
    table = Table()
    for name in asked.arms:
        table.heading(name)
        random_cycles(table, name, asked.size)
        steady_speeds(table, name, asked.size)
        against_ruckig(table, name, 4 * asked.size)
        scaling(table, name)
    table.finish()


if __name__ == "__main__":
    main()
