"""`find_path` on the MotionBenchMaker problems, beside VAMP, judged on the true meshes.

VAMP runs if it is installed, from its repository. Otherwise its figures in mesh checks stand in.
"""

import time

import numpy as np
from common import Table, options, seconds, shared, use_one_thread
from fixtures.judge import dense, meshed_arm, problems

import linkfit

#: VAMP 0.6's median and 95th percentile in mesh checks, and its median length.
VAMP = {"panda": (1.6, 6.4, 4.90), "ur5": (1.0, 5.0, 6.53)}
ROOM = 1e-3  # Metres at both ends, with which a problem must be solved.
REPEATS = 5  # Each planner's quickest run of a problem counts, as the least disturbed.


def vamp_planner(arm):
    """A function from a problem to VAMP's own measure of its time, and its path; or None."""
    try:
        import vamp
        from vamp.transformations import euler_from_matrix, quaternion_matrix
    except ImportError:
        return None
    module, plan, settings, shortening = vamp.configure_robot_and_planner_with_kwargs(arm, "rrtc")
    sampler = module.halton()

    def planned(problem):
        listed = {"problem": problem["scene"], "sphere": [], "cylinder": [], "box": []}
        for one in problem["obstacles"]:
            euler = euler_from_matrix(quaternion_matrix(one["quaternion_xyzw"]))
            half = np.divide(one.get("size", []), 2).tolist()
            listed[one["shape"]].append(
                one | {"orientation_euler_xyz": euler, "half_extents": half}
            )
        scene = vamp.problem_dict_to_vamp(listed)
        if not all(module.validate(problem[end], scene) for end in ("start", "goal")):
            return np.nan, None
        sampler.reset()
        found = plan(problem["start"], [problem["goal"]], scene, settings, sampler)
        short = module.simplify(found.path, scene, shortening, sampler)
        return (found.nanoseconds + short.nanoseconds) / 1e9, short.path.numpy().astype(float)

    return planned


def ours(robot, problem):
    """The time of the whole call, on a scene that the robot has not met; and the path."""
    scene, start, goal = linkfit.load_scene(problem), problem["start"], problem["goal"]
    start, goal = np.array(start), np.array(goal)
    began = time.perf_counter()
    try:
        path = linkfit.find_path(robot, start, goal, scene=scene, margin=0)
    except linkfit.ImpossibleMotion:
        return np.nan, None
    return time.perf_counter() - began, path


def length(path):
    return np.nan if path is None else np.linalg.norm(np.diff(path, axis=0), axis=1).sum()


def compare(table, arm, listed, step):
    robot, judge = meshed_arm(arm)
    planners = {"linkfit": lambda problem: ours(robot, problem)}
    if peer := vamp_planner(arm):
        planners["VAMP"] = peer
    ours(robot, listed[0])
    times, paths = {}, {}
    for name, planner in planners.items():
        paths[name] = [planner(problem)[1] for problem in listed]
    for _ in range(REPEATS):
        for name, planner in planners.items():
            run = np.array([planner(problem)[0] for problem in listed])
            times[name] = np.minimum(times.get(name, run), run)

    touching, checks, owed = dict.fromkeys(planners, 0), [], 0
    for k, problem in enumerate(listed):
        judge.place(problem["obstacles"])
        if paths["linkfit"][k] is None:
            owed += judge.distance(np.array([problem["start"], problem["goal"]])).min() >= ROOM
        else:
            q = dense(paths["linkfit"][k], 0.2)
            checks.append(seconds(lambda q=q: judge.collides(q)) / len(q))
        for name in planners:
            if step and paths[name][k] is not None:
                touching[name] += judge.collides(dense(paths[name][k], step)).any()

    table.heading(f"{arm}, {len(listed)} problems, margin 0")
    check, figures = np.median(checks), {}
    table.note("a mesh check", f"{check * 1e6:.0f} µs")
    for name in planners:
        median, p95 = np.nanpercentile(times[name], [50, 95])
        figures[name] = median, p95, np.nanmedian([length(path) for path in paths[name]])
        solved = sum(path is not None for path in paths[name])
        table.note(f"{name}: solved, touching", f"{solved}, {touching[name]}")
        table.note(
            f"{name}: median, p95, length",
            "{:.0f} µs, {:.0f} µs, {:.3f} rad".format(*np.multiply(figures[name], [1e6, 1e6, 1])),
        )
    ratios = np.divide(
        figures["linkfit"], figures.get("VAMP", np.multiply(VAMP[arm], [check, check, 1]))
    )
    table.at_most("unsolved, though the ends have 1 mm", owed, 0, "", 0)
    if step:
        table.at_most("paths that touch", touching["linkfit"], 0, "", 0)
    table.at_most("median against VAMP's", ratios[0], 0.5, "×")
    table.at_most("p95 against VAMP's", ratios[1], 1, "×")
    table.at_most("length against VAMP's", ratios[2], 1.03, "×", 3)


def main():
    parser = options(__doc__, 350, VAMP)
    parser.add_argument(
        "--step", type=float, default=0.01, help="rad between judged postures; 0 for none"
    )
    arguments, table = parser.parse_args(), Table()
    shared("scenes")
    for arm in arguments.arms:
        listed = problems(arm)
        compare(table, arm, listed[:: max(1, len(listed) // arguments.size)], arguments.step)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
