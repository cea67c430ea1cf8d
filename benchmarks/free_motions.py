"""Default `plan`, least effort, `throw` and `excite` on the arms with meshes.

Pinocchio and coal judge each motion densely on the true meshes, and the limits are judged by
differences of the written positions.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pinocchio as pin
from common import Table, options, shared, use_one_thread
from fixtures.judge import MESHED, Judge, meshed_arm

import linkfit
from linkfit.api.motion import write_trajectory
from linkfit.motion.throw import PlannedThrow
from linkfit.motion.trajectory import Trajectory

JOBS = ("plan", "least effort", "throw", "excite")
STEP = 0.01  # Radians between the postures that are judged.
BALL = 0.1  # Kilograms.
HIGH = 0.01  # Metres above the mounting plane, for the ends of a plan.
ROOMY = 0.001  # Metres between links, for the same.
ROOM = linkfit.Limits(box=[-1.2, -1.2, 0, 1.2, 1.2, 1.6])

Job = Callable[..., Trajectory | PlannedThrow]


def written(motion: Trajectory) -> np.ndarray:
    """The positions, as a controller reads them from the file."""
    with TemporaryDirectory() as folder:
        write_trajectory(Path(folder) / "motion.csv", motion)
        rows = np.loadtxt(Path(folder) / "motion.csv", delimiter=",", skiprows=1)
    return rows[:, 1 : 1 + len(motion.joint_names)]


def limit_share(robot: linkfit.Robot, judge: Judge, motion: Trajectory, q: np.ndarray) -> float:
    """The largest share of any limit. The arm stands still before and after, and holds nothing."""
    step, padded = motion.time[1], np.pad(q, ((3, 3), (0, 0)), "edge")
    shares = [np.abs(2 * q - robot.lower - robot.upper) / (robot.upper - robot.lower)]
    for order, name in enumerate(("velocity", "acceleration", "jerk"), 1):
        shares.append(np.abs(np.diff(padded, order, axis=0)) / step**order / motion.bounds[name])
    if robot.has_inertias:
        model, v = judge.model, np.gradient(padded, step, axis=0)
        own = [model.joints[model.getJointId(name)].idx_v for name in robot.joint_names]
        rates = np.zeros((2, len(padded), model.nv))
        rates[..., own] = v, np.gradient(v, step, axis=0)
        for row in range(0, len(padded), 5):
            tau = pin.rnea(model, judge.data, judge.configuration(padded[row]), *rates[:, row])
            shares.append(np.abs(tau[own]) / motion.bounds["effort"])
    return max(share.max() for share in shares)


def spaced(q: np.ndarray) -> np.ndarray:
    """Rows about `STEP` apart, and the last."""
    travel = np.r_[0, np.linalg.norm(np.diff(q, axis=0), axis=1).cumsum()]
    return q[[*np.unique(travel // STEP, return_index=True)[1], -1]]


def requests(robot: linkfit.Robot, judge: Judge, size: int) -> Iterator[tuple[str, Job]]:
    # Within half a turn of zero: an arm above a plane cannot turn its shoulder all the way round.
    q = robot.random_configurations(1000 * size, seed=1)
    q = q[(np.abs(q) < np.pi).all(axis=1) & (robot.clearance(q).distance > ROOMY)][: 20 * size]
    for start, goal in q[judge.lowest(q) > HIGH][: 2 * size].reshape(size, 2, -1):
        quickest = partial(linkfit.plan, robot, start, goal)
        yield "plan", quickest
        with suppress(linkfit.ImpossibleMotion):  # That has just been counted.
            duration = 1.6 * quickest().duration
            yield "least effort", partial(quickest, duration=duration, least_effort=True)
    # Beyond the arm's reach by as far as its speed limits can well throw.
    speed = 0.5 * robot.velocity_limit[0] * robot.reach
    distance = 0.8 * robot.reach + speed**2 / 9.81
    for angle in np.random.default_rng(1).uniform(-2, 2, (size + 1) // 2):
        target = distance * np.array([np.cos(angle), np.sin(angle), 0])
        yield "throw", partial(linkfit.throw, robot, target, BALL)
    for seed in range((size + 3) // 4):
        yield "excite", partial(linkfit.excite, robot, ROOM, seed=seed)


def one_arm(table: Table, name: str, size: int) -> None:
    table.heading(name)
    robot, judge = meshed_arm(name)
    seconds: dict[str, list[float]] = {job: [] for job in JOBS}
    failed, touching, lowest, share, efforts = 0, 0, np.inf, 0.0, []
    for job, call in requests(robot, judge, size):
        began = time.process_time()
        try:
            found = call()
        except linkfit.ImpossibleMotion as error:
            print(f"  {job}: {error}")
            failed += 1
            continue
        seconds[job].append(time.process_time() - began)
        motion = found.trajectory if isinstance(found, PlannedThrow) else found
        q = written(motion)
        touching += judge.collides(spaced(q)).any()
        lowest = min(lowest, judge.lowest(spaced(q)).min())
        share = max(share, limit_share(robot, judge, motion, q))
        if job == "least effort" and robot.has_inertias:
            others = call(least_effort=False), call(collisions=False)
            efforts.append([motion.cost / other.cost for other in others])
    table.at_most("requests that failed", failed, 0, "", 0)
    table.at_most("motions that touch", touching, 0, "", 0)
    table.at_least("lowest point of a moving mesh", 1e3 * lowest, 0, " mm", 1)
    table.at_most("largest share of a limit", share, 1, "", 5)
    medians = (f"{np.median(seconds[job] or np.nan):.2g}" for job in JOBS)
    table.note(f"median s: {', '.join(JOBS)}", ", ".join(medians))
    if efforts:
        direct, unchecked = np.median(efforts, axis=0)
        table.note("least effort against direct, and unchecked", f"{direct:.2f}×, {unchecked:.2f}×")


def main() -> None:
    args, table = options(__doc__, 2, MESHED).parse_args(), Table()
    shared("meshed")
    warnings.simplefilter("ignore", linkfit.LinkfitWarning)
    for name in args.arms:
        one_arm(table, name, args.size)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
