"""The exported C, one pose a call, timed in C and judged by Pinocchio and coal.

It also takes the arms of shared/meshed, as in `meshed/iiwa14`.
"""

import ctypes
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from arms import SEED, Judge, shaped_arm
from common import Table, best_times, options, use_one_thread

import linkfit

JUDGED = 10_000  # Answers that are checked on the true meshes.
LOOP = """#include "{name}.h"
void solve_each(long count, const double *poses, double *q)
{{
    for (long k = 0; k < count; ++k) {name}_solve(poses + 16 * k, 0, q + {joints} * k);
}}
"""


def built(folder: str, flag: str) -> ctypes.CDLL:
    library = f"{folder}/arm{flag}.so"
    build = f"gcc -std=c99 -O3 -march=native {flag} -shared -fPIC *.c -lm -o {library}"
    subprocess.run(build, shell=True, cwd=folder, check=True)
    return ctypes.CDLL(library)


def measure(table: Table, name: str, size: int) -> None:
    robot, arm, contacts = shaped_arm(name)
    judge, q = Judge(arm), robot.random_configurations(size, SEED)
    poses, answers = judge.poses(q), np.empty_like(q)
    with TemporaryDirectory() as folder:
        linkfit.export(robot, folder, "c")
        (header,) = Path(folder).glob("*.h")
        (Path(folder) / "example.c").write_text(LOOP.format(name=header.stem, joints=q.shape[1]))
        libraries = {False: built(folder, "-DLINKFIT_NO_COLLISIONS"), True: built(folder, "")}
    for collisions, library in libraries.items():
        table.heading(
            f"{name}, {size:,} poses, {'free answers' if collisions else 'geometry alone'}"
        )
        call = partial(library.solve_each, ctypes.c_long(size), poses.ctypes, answers.ctypes)
        spent, right = 1e6 * best_times({"C": call}, 3)["C"] / size, judge.accepts(answers, poses)
        if collisions:
            table.note("one pose, with those that are lost", f"{spent:.2f} µs")
            table.note("solved, of poses that have a free answer", f"{right.mean():.3%}")
            touching = contacts.collides(answers[right][:JUDGED])
            table.at_most(f"touching, of {len(touching):,}", touching.sum(), 0, "", 0)
        else:
            python = judge.accepts(linkfit.learn_ik(robot, collisions=False).solve(poses).q, poses)
            table.at_most("one pose", spent, 20, " µs")
            table.at_least(
                "solved, against Python's share", 100 * right.mean(), 100 * python.mean(), "%", 3
            )


if __name__ == "__main__":
    use_one_thread()
    args, table = options(__doc__, 100_000, ("ur5e", "panda")).parse_args(), Table()
    for name in args.arms:
        measure(table, name, args.size)
    table.finish()
