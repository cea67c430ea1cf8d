"""Answers that are free of self-collision: how many, how fast, and judged on the true meshes.

Each arm's net is trained on the first run, which takes a minute an arm.
"""

import numpy as np
import peers
from arms import SEED, SHAPED, Judge, shaped_arm
from common import Table, best_times, options, use_one_thread

import linkfit

JUDGED, SINGLES, PEER_POSES = 10_000, 3000, 1000  # Rows for the parts that are slow.


def measure(table: Table, name: str, size: int) -> None:
    robot, arm, contacts = shaped_arm(name)
    judge = Judge(arm)
    poses = judge.poses(robot.random_configurations(size, SEED))
    free, plain = (linkfit.learn_ik(robot, collisions=on, threads=1) for on in (True, False))
    table.heading(f"{name}, {size:,} poses of free postures")
    one, unchecked = free.solve(poses), plain.solve(poses)
    table.at_least("solved", 100 * np.mean(judge.accepts(one.q, poses)), 99.99, "%", 3)
    touching = contacts.collides(one.q[one.solved][:JUDGED])
    table.at_most(f"touching, of {len(touching):,}", touching.sum(), 0, "", 0)
    blocked = robot.collides(unchecked.q)
    table.note("touching, by geometry alone", f"{blocked.mean():.1%}")

    singles = list(poses[~blocked][:SINGLES])
    (peer,) = peers.toolbox(arm, judge, poses[:PEER_POSES]).routes.values()
    calls = {
        "ik_LM, which checks nothing": (peer, len(poses[:PEER_POSES])),
        "batch": (lambda: free.solve(poses), size),
        "batch, geometry alone": (lambda: plain.solve(poses), size),
        "one pose a call, first answer free": (
            lambda: list(map(free.solve, singles)),
            len(singles),
        ),
        "one pose a call, geometry alone": (lambda: list(map(plain.solve, singles)), len(singles)),
    }
    times = best_times({what: call for what, (call, _) in calls.items()}, repeats=3)
    each = {what: 1e6 * times[what] / rows for what, (_, rows) in calls.items()}
    for what, time in each.items():
        table.note(what, f"{time:.2f} µs")
    table.at_least(
        "batch against ik_LM", each["ik_LM, which checks nothing"] / each["batch"], 40, "×"
    )


def main() -> None:
    args, table = options(__doc__, 100_000, SHAPED).parse_args(), Table()
    for name in args.arms:
        measure(table, name, args.size)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
