"""`collides` against Pinocchio and coal on the true meshes; fitting covers; and point clouds."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from common import HERE, Table, best_times, environment, options, seconds, shared, use_one_thread
from fixtures.judge import MESHED, dense, meshed_arm, problems

import linkfit
from linkfit.robot import workspace

ROOM = 1e-3  # Metres. With this much, a posture must be free.
CLOUD = 100_000
FIT = """
import sys, time
sys.path.append(sys.argv[1])
import linkfit
from fixtures.judge import MESHED, meshed_arm
robot = meshed_arm(sys.argv[2])[0] if sys.argv[2] in MESHED else linkfit.load(sys.argv[2])
began = time.perf_counter()
robot.collides(robot.lower)
print(time.perf_counter() - began)
"""


def contacts(table, name, count):
    """Random states, in the scenes of the arm's own problems or else of the Panda's."""
    robot, judge = meshed_arm(name)
    listed = problems(name if name == "ur5" else "panda")[::35]
    states = np.split(workspace.random_configurations(robot.chain, count, 0), len(listed))
    scenes = [linkfit.load_scene(problem["obstacles"]) for problem in listed]
    missed = false = touching = 0
    for problem, scene, q in zip(listed, scenes, states, strict=True):
        found, true = robot.collides(q, scene), judge.place(problem["obstacles"]).collides(q)
        missed, touching = missed + (true & ~found).sum(), touching + true.sum()
        false += (judge.distance(q[found & ~true]) >= ROOM).sum()
    table.heading(f"{name}, {count:,} random states, of which {touching / count:.0%} touch")
    table.at_most("contacts missed", missed, 0, "", 0)
    table.at_most("called contacts, with 1 mm of room", false, 0, "", 0)
    if name not in ("panda", "ur5"):
        return
    checks = []
    for problem, scene in zip(listed, scenes, strict=True):
        q = dense(linkfit.find_path(robot, problem["start"], problem["goal"], scene=scene), 0.05)
        judge.place(problem["obstacles"])
        checks.append(best_times({"": lambda q=q: judge.collides(q)}, 3)[""] / len(q))
    cases = list(zip(scenes, states, strict=True))
    calls = {
        "collides": lambda: [robot.collides(q, scene, threads=1) for scene, q in cases],
        "clearance": lambda: [robot.clearance(q[::20], scene, threads=1) for scene, q in cases],
    }
    times, check = best_times(calls, 3), np.median(checks)
    table.note("a mesh check along a free path", f"{check * 1e6:.0f} µs")
    table.note("collides", f"{times['collides'] / count * 1e6:.2f} µs")
    table.note("clearance", f"{times['clearance'] / count * 20e6:.0f} µs")
    table.at_least("collides against a mesh check", check * count / times["collides"], 100, "×", 0)


def fitting_time(source):
    """In a new process with both cores, no covers in its cache, and the loops compiled."""
    with tempfile.TemporaryDirectory() as cache:
        variables = environment() | {"LINKFIT_CACHE": cache}
        command = [sys.executable, "-c", FIT, os.fspath(HERE.parent / "tests"), os.fspath(source)]
        return float(subprocess.run(command, env=variables, capture_output=True, check=True).stdout)


def finely_meshed(folder):
    """The UR5e with its triangles split until there are over 400,000; and how many there are."""
    source, total = shared("meshed", "ur5e"), 0
    for path in source.rglob("*.stl"):
        mesh = trimesh.load(path).subdivide().subdivide().subdivide()
        (folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        mesh.export(folder / path.relative_to(source))
        total += len(mesh.faces)
    urdf = folder / "ur_description" / "arm.urdf"
    urdf.write_bytes((source / MESHED["ur5e"][0]).read_bytes())
    return urdf, total


def as_cloud(obstacles):
    """Points spread evenly over the obstacles' surfaces."""
    meshes = []
    for one in linkfit.load_scene(obstacles).obstacles:
        size, pose = one.shape.size, one.shape.pose
        if one.shape.kind == "box":
            meshes.append(trimesh.creation.box(size, pose))
        else:
            meshes.append(trimesh.creation.cylinder(size[0] / 2, size[2], transform=pose))
    points, _ = trimesh.sample.sample_surface(trimesh.util.concatenate(meshes), CLOUD, seed=0)
    return [{"name": "cloud", "shape": "points", "points": np.array(points)}]


def clouds(table):
    robot, _ = meshed_arm("panda")
    loads, times = [], {linkfit.find_path: [], linkfit.plan: []}
    for problem in problems("panda")[::10]:
        listed = as_cloud(problem["obstacles"])
        loads.append(seconds(lambda listed=listed: linkfit.load_scene(listed)))
        scenes = {"cloud": linkfit.load_scene(listed), "primitives": linkfit.load_scene(problem)}
        ends = np.array(problem["start"]), np.array(problem["goal"])
        for planner, own in times.items():
            calls = {
                name: partial(with_three_seeds, planner, robot, ends, scene)
                for name, scene in scenes.items()
            }
            own.append(list(best_times(calls, 3).values()))
    table.heading(f"The Panda's scenes as clouds of {CLOUD:,} points, {len(loads)} problems")
    table.at_most("loading, median", np.median(loads), 0.1, " s", 3)
    for planner, own in times.items():
        ratio = np.divide(*np.median(own, axis=0))
        table.at_most(f"{planner.__name__} against primitives, medians", ratio, 5, "×")


def with_three_seeds(planner, robot, ends, scene):
    for seed in range(3):
        planner(robot, *ends, scene=scene, seed=seed)


def main():
    arguments, table = options(__doc__, 100_000, MESHED).parse_args(), Table()
    shared("scenes")
    for name in arguments.arms:
        contacts(table, name, arguments.size)
    table.heading("A new arm's covers, on two cores")
    for name in arguments.arms:
        table.at_most(name, fitting_time(name), 10, " s", 1)
    with tempfile.TemporaryDirectory() as folder:
        urdf, triangles = finely_meshed(Path(folder))
        table.at_most(f"ur5e with {triangles:,} triangles", fitting_time(urdf), 30, " s", 1)
    clouds(table)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
