"""The exported C, one pose a call, timed in C and judged by Pinocchio."""

import ctypes
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from arms import Judge, arm_named
from common import Table, best_times, options, use_one_thread

import linkfit

LOOP = """#include "{name}.h"
void solve_each(long count, const double *poses, double *q)
{{
    for (long k = 0; k < count; ++k) {name}_solve(poses + 16 * k, 0, q + {joints} * k);
}}
"""


def measure(table: Table, name: str, size: int) -> None:
    arm = arm_named(name)
    robot, judge = arm.load(), Judge(arm)
    q, poses = judge.sample(size)
    answers = np.empty_like(q)
    with TemporaryDirectory() as folder:
        linkfit.export(robot, folder, "c")
        (header,) = Path(folder).glob("*.h")
        (Path(folder) / "example.c").write_text(LOOP.format(name=header.stem, joints=q.shape[1]))
        build = "gcc -std=c99 -O3 -march=native -shared -fPIC *.c -lm -o arm.so"
        subprocess.run(build, shell=True, cwd=folder, check=True)
        solve = ctypes.CDLL(f"{folder}/arm.so").solve_each
    spent = best_times({"C": lambda: solve(ctypes.c_long(size), poses.ctypes, answers.ctypes)}, 3)[
        "C"
    ]
    table.heading(f"{name}, {size:,} poses")
    table.at_most("one pose", 1e6 * spent / size, 20, " µs")
    ours, python = (
        100 * judge.accepts_branches(x[:, None], poses).mean()
        for x in (answers, linkfit.learn_ik(robot).solve(poses).q)
    )
    table.at_least("solved, against Python's share", ours, python, "%", 3)


if __name__ == "__main__":
    use_one_thread()
    args, table = options(__doc__, 100_000, ("ur5e", "panda")).parse_args(), Table()
    for name in args.arms:
        measure(table, name, args.size)
    table.finish()
