"""Reachable poses solved, false claims, and own branches found, all judged by Pinocchio.

It measures geometry alone. `ik_free.py` measures answers that are free of collision.
"""

import numpy as np
from arms import NAMES, PERTURBED, Arm, Judge, arm_named
from common import Table, options, use_one_thread

import linkfit

RECALL_ARMS = ("ur5e", PERTURBED, "fanuc_crx10ial", "xarm6")


def measure(table: Table, arm: Arm, size: int, learn: bool) -> None:
    judge, ik = Judge(arm), linkfit.learn_ik(arm.load(), learn=learn, collisions=False)
    if ik.robot.joint_names != judge.names:
        raise SystemExit(f"{arm.name}: {ik.robot.joint_names} should be {judge.names}.")
    q, targets = judge.sample(size)
    table.heading(f"{arm.name}, {size:,} poses")
    solution = ik.solve(targets)
    right = judge.accepts(solution.q, targets)
    table.at_least("solved", 100 * np.mean(solution.solved & right), 99.99, "%", 3)
    table.at_most("falsely called solved", np.sum(solution.solved & ~right), 0, "", 0)
    if arm.name in RECALL_ARMS:
        branches = ik.solve_all(targets)
        listed = np.arange(branches.q.shape[1]) < branches.count[:, None]
        right = judge.accepts_branches(branches.q, targets)
        table.at_least("own branch found", 100 * judge.recall(branches.q, q), 99.9, "%", 3)
        table.at_most(f"false branches, of {listed.sum():,}", np.sum(listed & ~right), 0, "", 0)


def main() -> None:
    parser = options(__doc__, 100_000, NAMES)
    parser.add_argument("--no-learn", action="store_true", help="use fixed starts and no net")
    args, table = parser.parse_args(), Table()
    for name in args.arms:
        measure(table, arm_named(name), args.size, not args.no_learn)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
