"""`plan` on the Panda's problems in shared/scenes, and in open space.

The limits are Franka's speeds, 15 rad/s² and 500 rad/s³. The bound is the time that the slowest
joint needs by itself. Pinocchio and coal judge every motion on the true meshes.
"""

import time
import warnings

import numpy as np
from common import Table, options, shared, use_one_thread
from fixtures.judge import meshed_arm, problems
from fixtures.motions import shares_by_differences
from scipy import optimize

import linkfit

SPEEDS = np.array([2.175, 2.175, 2.175, 2.175, 2.61, 2.61, 2.61])
ACCELERATION, JERK = 15.0, 500.0
LIMITS = linkfit.Limits(velocity=SPEEDS, acceleration=ACCELERATION, jerk=JERK)
JUDGE_STEP = 0.005  # Radians.


def bound(move: np.ndarray) -> float:
    """From each joint's top speed: its limit, or the one whose two ramps take the whole way."""

    def ramp(speed: float) -> float:
        peak = min(ACCELERATION, np.sqrt(speed * JERK))
        return speed / peak + peak / JERK

    times = []
    for distance, top in zip(np.abs(move).clip(min=1e-9), SPEEDS, strict=True):
        if top * ramp(top) > distance:
            top = optimize.brentq(lambda v, d=distance: v * ramp(v) - d, 1e-12, top)
        times.append(distance / top + ramp(top))
    return max(times)


def evenly(q: np.ndarray) -> np.ndarray:
    """The rows that are `JUDGE_STEP` apart along the path."""
    travel = np.r_[0, np.cumsum(np.linalg.norm(np.diff(q, axis=0), axis=1))]
    return q[np.unique(travel // JUDGE_STEP, return_index=True)[1]]


def in_scenes(table: Table, size: int, margin: float) -> None:
    robot, judge = meshed_arm("panda")
    every = problems("panda")
    chosen = [every[k] for k in np.linspace(0, len(every) - 1, min(size, len(every)), dtype=int)]
    table.heading(f"plan on {len(chosen)} Panda problems, with a margin of {1e3 * margin:g} mm")
    seconds, ratios, checks, touching, excess = [], [], [], 0, 0.0
    for k, problem in enumerate([chosen[0], *chosen]):
        start, goal = np.array(problem["start"]), np.array(problem["goal"])
        scene = linkfit.load_scene(problem["obstacles"])
        began = time.perf_counter()
        try:
            motion = linkfit.plan(robot, start, goal, scene=scene, margin=margin, limits=LIMITS)
        except linkfit.ImpossibleMotion as error:
            print(f"  {problem['scene']} {problem['index']}: {error}")
            continue
        if k == 0:  # It loads the compiled code.
            continue
        seconds.append(time.perf_counter() - began)
        ratios.append(motion.duration / bound(goal - start))
        excess = max(excess, *shares_by_differences(motion))
        rows = evenly(motion.position)
        judge.place(problem["obstacles"])
        began = time.perf_counter()
        touching += judge.collides(rows).any()
        checks.append((time.perf_counter() - began) / len(rows))
    median, check = np.median(seconds), np.median(checks)
    table.at_least("solved", 100 * len(seconds) / len(chosen), 100, "%", 1)
    table.at_most("motions that touch", touching, 0, "", 0)
    table.at_most("most of a limit, by differences", 100 * excess, 100, "%")
    table.at_most("median time to plan", 1e3 * median, 15, " ms", 1)
    table.at_most("the same, in mesh checks", median / check, 140, "", 0)
    table.note(
        "p95, and the longest",
        f"{1e3 * np.percentile(seconds, 95):.0f}, {1e3 * max(seconds):.0f} ms",
    )
    table.at_most("duration against the bound, median", np.median(ratios), 1.10, "×", 3)
    table.note("the same, p95", f"{np.percentile(ratios, 95):.2f}×")


def in_open_space(table: Table, size: int) -> None:
    table.heading(f"plan on {size} Panda moves of 0.01 to 3 rad, with nothing in the way")
    robot, rng = meshed_arm("panda")[0], np.random.default_rng(0)
    limits = linkfit.Limits(SPEEDS, np.inf, ACCELERATION, JERK, floor=-np.inf)
    seconds, ratios = [], []
    for start, far in rng.uniform(*robot.soft_limits, (size, 2, 7)):
        goal = start + (far - start) * 10 ** rng.uniform(-2.3, 0)
        began = time.perf_counter()
        motion = linkfit.plan(robot, start, goal, limits=limits, collisions=False)
        seconds.append(time.perf_counter() - began)
        ratios.append(motion.duration / bound(goal - start))
    table.at_most("duration against the bound, worst", max(ratios), 1.02, "×", 3)
    table.note("median time to plan", f"{1e3 * np.median(seconds):.1f} ms")


def main() -> None:
    warnings.simplefilter("ignore", linkfit.LinkfitWarning)
    parser = options(__doc__, 350)
    parser.add_argument("--margin", type=float, default=0.005, help="m (default: %(default)s)")
    args, table = parser.parse_args(), Table()
    shared("scenes")
    in_scenes(table, args.size, args.margin)
    in_open_space(table, args.size)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
