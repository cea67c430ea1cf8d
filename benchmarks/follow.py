"""`follow`: how closely it keeps to a path and a speed, and its least time beside toppra's.

Pinocchio judges the written positions. Speeds, accelerations and efforts are their differences.
"""

import warnings

import numpy as np
import pinocchio as pin
import toppra
from arms import SEED, Judge, arm_named
from common import Table, best_times, options, seconds, use_one_thread
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import linkfit

POSTURES = {
    "ur5e": np.array([0, -1.4, 1.7, -1.87, -1.57, 0]),
    "panda": np.array([0, -0.3, 0, -2.1, 0, 1.8, 0.785]),
}
ROWS, STEP, SPEED = 500, 1e-3, 0.05
#: The decimals of metres and of quaternions in a table.
DIGITS = {"exact rows": 15, "six decimals": 6, "four decimals": 4}


def tool_path(rng, judge, posture):
    """A smooth curve up to 12 cm and 0.3 rad from a posture, as a function of a share of it."""
    centre = judge.poses(posture[None])[0]
    sizes = rng.uniform(0.3, 1, 6) * np.repeat([0.12, 0.17], 3)
    rates, phases = rng.uniform(2, 9, 6), rng.uniform(0, 2 * np.pi, 6)

    def poses(shares, decimals=15):
        waves = sizes * np.sin(rates * shares[:, None] + phases)
        turns = Rotation.from_rotvec(waves[:, 3:]) * Rotation.from_matrix(centre[:3, :3])
        found = np.tile(centre, (len(shares), 1, 1))
        found[:, :3, 3] = (centre[:3, 3] + waves[:, :3]).round(decimals)
        found[:, :3, :3] = Rotation.from_quat(turns.as_quat().round(decimals)).as_matrix()
        return found

    return poses


def strays(poses, path):
    """The most metres and radians from the true path's nearest point."""
    shares = np.linspace(0, 1, 20_001)
    points = path(shares)[:, :3, 3]
    nearest = KDTree(points).query(poses[:, :3, 3])[1]
    tangents = np.gradient(points, shares, axis=0)[nearest]
    along = np.vecdot(poses[:, :3, 3] - points[nearest], tangents) / np.vecdot(tangents, tangents)
    wanted = path((shares[nearest] + along).clip(0, 1))
    turns = Rotation.from_matrix(wanted[:, :3, :3].mT @ poses[:, :3, :3]).magnitude()
    return np.linalg.norm(wanted[:, :3, 3] - poses[:, :3, 3], axis=1).max(), turns.max()


def efforts_of(judge):
    """Pinocchio's inverse dynamics of the arm's joints, with any fingers closed."""
    model, data, count = judge.model, judge.model.createData(), len(judge.names)
    fingers = np.zeros(model.nv - count)
    if not len(fingers):
        return lambda q, v, a: pin.rnea(model, data, q, v, a).copy()
    return lambda *state: pin.rnea(model, data, *(np.append(x, fingers) for x in state))[
        :count
    ].copy()


def most_used(q, bounds, judge):
    """The largest share of any limit."""
    names = ("velocity", "acceleration", "jerk")
    shares = [
        np.abs(np.diff(q, order, axis=0) / STEP**order / bounds[name]).max()
        for order, name in enumerate(names, 1)
    ]
    v, a = (q[2:] - q[:-2]) / (2 * STEP), np.diff(q, 2, axis=0) / STEP**2
    efforts = list(map(efforts_of(judge), q[1:-1], v, a))
    return max(*shares, np.abs(efforts / bounds["effort"]).max())


def closeness(table, name, robot, judge, count, seed):
    for title, decimals in DIGITS.items():
        rng, found, refused = np.random.default_rng(seed), [], 0
        for _ in range(count):
            path = tool_path(rng, judge, POSTURES[name])
            rows = path(np.linspace(0, 1, ROWS), decimals)
            for speed in (None, SPEED):
                try:
                    motion = linkfit.follow(robot, rows, near=POSTURES[name], speed=speed)
                except linkfit.UnfollowablePath as error:
                    refused += 1
                    if error.speed is None:
                        continue
                    speed = error.speed
                    motion = linkfit.follow(robot, rows, near=POSTURES[name], speed=speed)
                poses, unsteady = judge.poses(motion.position), 0.0
                if speed:
                    shares = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1) / STEP / speed
                    first, *_, last = np.flatnonzero(shares > 0.999)
                    unsteady = np.abs(shares[first:last] - 1).max()
                used = most_used(motion.position, motion.bounds, judge)
                found.append([*strays(poses, path), unsteady, used])
        metres, radians, unsteady, used = np.max(found, axis=0)
        table.heading(f"{name}: {count} paths of poses, {title}, in least time and at {SPEED} m/s")
        table.note("Followed, and of all those first refused", f"{len(found)}, {refused}")
        table.at_most("Farthest from the true path", 1e3 * metres, 0.1, " mm", 3)
        table.at_most("Most turned from it", np.degrees(radians), 0.01, "°", 4)
        table.at_most("Most off the steady speed", 100 * unsteady, 1, "%", 3)
        table.at_most("Most of any limit", 100 * used, 100, "%")


def by_toppra(points, bounds, efforts):
    """Its positions at the same rate, with its own default grid and solver."""
    both = np.array([-1, 1])
    limits = [
        toppra.constraint.JointVelocityConstraint(np.outer(bounds["velocity"], both)),
        toppra.constraint.JointAccelerationConstraint(np.outer(bounds["acceleration"], both)),
    ]
    if efforts:
        rated, friction = np.outer(bounds["effort"], both), np.zeros(points.shape[1])
        limits.append(toppra.constraint.JointTorqueConstraint(efforts, rated, friction))
    path = toppra.SplineInterpolator(np.linspace(0, 1, len(points)), points)
    solver = toppra.algorithm.TOPPRA(limits, path, parametrizer="ParametrizeConstAccel")
    motion = solver.compute_trajectory(0, 0)
    return motion.duration, motion(np.arange(0, motion.duration, STEP))


def against_toppra(table, name, robot, judge, count, seed, with_efforts):
    """Splines through five random postures, which `follow` gets as rows. Jerk is free."""
    rng, efforts = np.random.default_rng(seed), efforts_of(judge) if with_efforts else None
    # Efforts bind only if accelerations hardly do, so then full speed takes an eighth of a second.
    limits = linkfit.Limits(
        acceleration=8 * robot.velocity_limit if with_efforts else None,
        effort=None if with_efforts else np.inf,
        jerk=np.inf,
        floor=-np.inf,
    )
    middle, half = (robot.upper + robot.lower) / 2, (robot.upper - robot.lower).clip(max=6.28) / 2
    found = []
    while len(found) < count:
        points = middle + 0.6 * half * rng.uniform(-1, 1, (5, len(middle)))
        rows = CubicSpline(np.linspace(0, 1, 5), points)(np.linspace(0, 1, ROWS))
        if (np.abs(rows - middle) > half).any():
            continue

        def ours(rows=rows):
            return linkfit.follow(robot, rows, limits=limits, collisions=False)

        motion = ours()

        def theirs(points=points, bounds=motion.bounds):
            return by_toppra(points, bounds, efforts)

        duration, q = theirs()
        times = best_times({"ours": ours, "theirs": theirs}, 3)
        used = [most_used(own, motion.bounds, judge) for own in (motion.position, q)]
        found.append([motion.duration / duration, times["ours"], times["theirs"], *used])
    ratios, own, peer, used, peer_used = np.transpose(found)
    kind = "speeds, accelerations and efforts" if with_efforts else "speeds and accelerations"
    table.heading(f"{name}: {count} joint paths beside toppra, within {kind}")
    table.at_most("Median duration over toppra's", 100 * (np.median(ratios) - 1), 2, "%")
    table.note(
        "Least and most", f"{100 * (ratios.min() - 1):.2f}%, {100 * (ratios.max() - 1):.2f}%"
    )
    table.note(
        "Median time, and toppra's",
        f"{1e3 * np.median(own):.1f} ms, {1e3 * np.median(peer):.1f} ms",
    )
    table.at_most("Time over toppra's", np.median(own) / np.median(peer), 0.2, "×")
    table.at_most("Most of any limit", 100 * used.max(), 100, "%")
    table.note(
        "toppra's, median and most",
        f"{100 * np.median(peer_used):.1f}%, {100 * peer_used.max():.1f}%",
    )


def growth(table):
    """Laps of 10 cm radius on a UR5e, with a row every 0.6 mm. Collisions are checked."""
    robot, start = linkfit.load("ur5e"), POSTURES["ur5e"]
    table.heading("ur5e: time by the number of rows")
    for rows in (1000, 10_000, 100_000):
        angles = np.arange(rows) * 2 * np.pi / 1000
        poses = np.tile(robot.forward_kinematics(start), (rows, 1, 1))
        poses[:, :2, 3] += 0.1 * np.column_stack([np.cos(angles) - 1, np.sin(angles)])
        took = min(seconds(lambda own=poses: linkfit.follow(robot, own, near=start)) for _ in "123")
        table.note(f"{rows:,} rows", f"{took:.3f} s")


def main():
    parser = options(__doc__, 50, POSTURES)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--only", choices=["closeness", "toppra", "growth"])
    asked, table = parser.parse_args(), Table()
    warnings.simplefilter("ignore", linkfit.LinkfitWarning)
    for name in asked.arms:
        robot, judge = linkfit.load(name), Judge(arm_named(name))
        if asked.only in (None, "closeness"):
            closeness(table, name, robot, judge, asked.size, asked.seed)
        if asked.only in (None, "toppra"):
            for with_efforts in (False, True):
                against_toppra(table, name, robot, judge, asked.size, asked.seed, with_efforts)
    if asked.only in (None, "growth"):
        growth(table)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
