"""Learning from nothing, the command from start to exit, and a million poses. Linux only."""

import csv
import os
import re
import subprocess
import sys
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from arms import Arm, Judge, arm_named
from common import Table, best_times, environment, options, seconds, use_one_thread
from scipy.spatial.transform import Rotation

import linkfit

LINEAR = 1.25  # How much dearer a pose may be in a batch ten times the size.


def run_linkfit(command: str, arm: Arm, folder: Path, *more: str) -> None:
    """A whole process, in a user's environment."""
    words = [sys.executable, "-m", "linkfit", command, str(arm.urdf), *more]
    words += ["--base", arm.base, "--tip", arm.tip]
    done = subprocess.run(words, env=environment(False), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"linkfit {command} failed:\n{done.stderr}")


def ten_poses(table: Table, arm: Arm, judge: Judge, folder: Path) -> None:
    _, targets = judge.sample(10)
    rows = np.hstack([targets[:, :3, 3], Rotation.from_matrix(targets[:, :3, :3]).as_quat()])
    np.savetxt(folder / "poses.csv", rows, delimiter=",", header="x,y,z,qx,qy,qz,qw", comments="")
    words = "poses.csv", "--output", "joints.csv", "--no-collisions"
    time = best_times({"ik": partial(run_linkfit, "ik", arm, folder, *words)})["ik"]
    with (folder / "joints.csv").open() as file:
        q = np.array([[row[name] for name in judge.names] for row in csv.DictReader(file)], float)
    table.at_most("linkfit ik on ten poses, whole process", time, 2, " s")
    table.at_least("of those, solved", judge.accepts(q, targets).sum(), 10, "", 0)
    if arm.name in ("ur5e", "panda"):  # The built-in arm has shapes, and the file's are missing.
        words = [sys.executable, "-m", "linkfit", "ik", arm.name, "poses.csv", "-o", "free.csv"]
        call = partial(
            subprocess.run, words, env=environment(False), cwd=folder, capture_output=True
        )
        if call().returncode > 1:  # A pose of a random posture may be in collision.
            sys.exit(f"linkfit ik {arm.name} failed.")
        table.at_most(
            "the same, built in, with collisions", best_times({"ik": call})["ik"], 2, " s"
        )


def _resident(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def memory(arm: Arm, poses: Path, call: str) -> tuple[float, float]:
    """In a fresh process: the call's peak beyond input and `q`, and the size before it, in MB."""
    ik = linkfit.learn_ik(arm.load(), collisions=False)
    solve, targets = getattr(ik, call), np.load(poses)
    solve(targets[:10])
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = _resident("VmRSS")
    output = solve(targets).q.nbytes
    return (_resident("VmHWM") - before - output) / 1e6, (before - targets.nbytes) / 1e6


def many_poses(table: Table, arm: Arm, judge: Judge, folder: Path, size: int) -> None:
    _, targets = judge.sample(size)
    np.save(folder / "poses.npy", targets)
    one, two = (
        linkfit.learn_ik(arm.load(), collisions=False, threads=threads) for threads in (1, 2)
    )
    tenth = targets[: size // 10]
    for call in ("solve", "solve_all") if len(judge.names) <= 6 else ("solve",):
        table.heading(f"{arm.name}, {call}, {size:,} poses")
        calls = {
            "tenth": partial(getattr(one, call), tenth),
            "one": partial(getattr(one, call), targets),
            "two": partial(getattr(two, call), targets),
        }
        times = best_times(calls, repeats=3)
        table.note("one core, two cores", f"{times['one']:.2f} s, {times['two']:.2f} s")
        growth = (times["one"] / size) / (times["tenth"] / len(tenth))
        table.at_most("time a pose, against a tenth as many", growth, LINEAR, "×")
        table.at_least("two cores against one", times["one"] / times["two"], 1.7, "×")
        with get_context("spawn").Pool(1) as pool:
            peak, idle = pool.apply(memory, (arm, folder / "poses.npy", call))
        table.at_most("peak memory beyond input and output", peak, 300, " MB", 0)
        table.note("the process before the call, less its input", f"{idle:.0f} MB")


def main() -> None:
    parser = options(__doc__, 1_000_000, ("ur5e", "panda"))
    parser.add_argument("--warm", action="store_true", help="use the usual cache: no learning time")
    args, table = parser.parse_args(), Table()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for arm in map(arm_named, args.arms):
        table.heading(f"{arm.name}, {len(os.sched_getaffinity(0))} cores")
        with TemporaryDirectory() as name:
            folder, judge = Path(name), Judge(arm)
            if not args.warm:
                os.environ["LINKFIT_CACHE"] = str(folder / "cache")
                time = seconds(partial(run_linkfit, "learn", arm, folder))
                table.at_most("linkfit learn, empty cache, whole process", time, 60, " s", 1)
            ten_poses(table, arm, judge, folder)
            many_poses(table, arm, judge, folder, args.size)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
