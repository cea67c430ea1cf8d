"""This code's speed beside that of another checkout, such as the last release.

Each side is a process that has made the same calls ready. They then take turns, call by call.
"""

import argparse
import inspect
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from common import CACHE, HERE, Table, environment, seconds, shared

SLOWEST = 1.05


def by_geometry(function):
    """The keywords with which both sides do the same work, if one knows no collisions."""
    return {"collisions": False} if "collisions" in inspect.signature(function).parameters else {}


def arm_calls(name):
    import linkfit

    robot, plain = linkfit.load(name), by_geometry(linkfit.learn_ik)
    ik = linkfit.learn_ik(robot, threads=1, **plain)
    q = np.random.default_rng(1).uniform(robot.lower, robot.upper, (100_000, len(robot.lower)))
    poses = robot.forward_kinematics(q)
    start, goal = (q[:2] + robot.lower + robot.upper) / 3
    calls = {
        "solve, batch": lambda: ik.solve(poses),
        "solve, one a call": lambda: [ik.solve(pose) for pose in poses[:3000]],
        "solve near, one a call": lambda: [ik.solve(poses[k], q[k] + 0.01) for k in range(3000)],
        "solve_all": lambda: ik.solve_all(poses[:5000]),
        "forward kinematics": lambda: robot.forward_kinematics(q, 1),
        "inverse dynamics": lambda: robot.inverse_dynamics(q, q, q, 1),
        "forward dynamics": lambda: robot.forward_dynamics(q, q, q, 1),
        "plan, least time": lambda: linkfit.plan(robot, start, goal, **plain),
        "plan, in a given time": lambda: linkfit.plan(robot, start, goal, duration=6.0, **plain),
    }
    return {f"{name}: {what}": call for what, call in calls.items()}


def job_calls():
    import linkfit
    from linkfit.motion.shooter import Shooter
    from linkfit.vibration.modes import FrequencyResponse

    rng, robot = np.random.default_rng(0), linkfit.load("ur5e")
    q = robot.random_configurations(40)
    seen = robot.forward_kinematics(q + 0.002)[:, :3, 3] + rng.normal(0, 5e-5, (40, 3))
    time, rates = np.arange(4000) / 200, rng.uniform(0.5, 2, 6)
    wave = np.sin(rates * time[:, None])
    speed = rates * np.cos(rates * time[:, None])
    efforts = 1.1 * robot.inverse_dynamics(wave, speed, -(rates**2) * wave) + speed
    log = linkfit.Log(time, wave, efforts + rng.normal(0, 0.05, wave.shape))
    decay = np.exp(-0.3 * time) * np.cos(12 * time) + rng.normal(0, 0.01, len(time))
    hertz = np.arange(1.0, 400, 0.25)
    peaks = sum(-(hertz**2) / (f**2 - hertz**2 + 0.02j * f * hertz) for f in (30, 80, 150))
    response = FrequencyResponse(hertz, peaks * rng.normal(1, 0.01, len(hertz)), "tip")
    box, home = linkfit.Limits(box=[-0.9, -0.9, 0.05, 0.9, 0.9, 1.2]), [0, -1.2, 1, -0.5, 0.5, 0]
    midpoints = rng.random((2000, 3))
    return {
        "calibrate": lambda: linkfit.calibrate(robot, (q, seen)),
        "fit_dynamics": lambda: linkfit.fit_dynamics(robot, log),
        "fit_oscillator": lambda: linkfit.fit_oscillator(linkfit.Signals(time, decay)),
        "fit_modes": lambda: linkfit.fit_modes([response]),
        "simulate": lambda: linkfit.simulate(robot, time[:100], q, threads=1),
        "excite": lambda: linkfit.excite(robot, box, start=home),
        "the shooter's rollouts": lambda: Shooter().rollouts(midpoints=midpoints),
    }


def command_calls():
    import linkfit

    def command(words, variables=None):
        line = [sys.executable, "-m", "linkfit", *words.split()]
        return lambda: subprocess.run(line, check=True, capture_output=True, env=variables)

    def first_run(words):
        def call():
            with tempfile.TemporaryDirectory() as empty:
                caches = {"LINKFIT_CACHE": empty, "NUMBA_CACHE_DIR": f"{empty}/loops"}
                command(words, os.environ | caches)()

        return call

    calls, robot = {}, linkfit.load("ur5e")
    for rows in (10, 100_000):
        q, header = robot.random_configurations(rows), ",".join(robot.joint_names)
        np.savetxt(f"q{rows}.csv", q, delimiter=",", header=header, comments="")
        calls[f"linkfit fk, {rows:,} rows"] = command(f"fk ur5e q{rows}.csv -o p{rows}.csv")
        calls[f"linkfit ik, {rows:,} rows"] = command(f"ik ur5e p{rows}.csv -o a{rows}.csv")
    meshed = shared("meshed", "ur5e")
    for what, arm in (
        ("no shapes", shared("robots", "ur5e.urdf")),
        ("built in", "ur5e"),
        ("meshes", meshed / "ur_description/urdf/ur5e.urdf"),
    ):
        calls[f"first linkfit ik, {what}"] = first_run(
            f"ik {arm} p10.csv -o a.csv --base base_link --tip tool0"
        )
    return calls


def serve():
    """Print the calls' names, and then the time of each that is named on standard input."""
    warnings.simplefilter("ignore")
    calls = arm_calls("ur5e") | arm_calls("panda") | job_calls() | command_calls()
    for call in calls.values():
        call()
    print("\t".join(calls), flush=True)
    for line in sys.stdin:
        print(seconds(calls[line.strip()]), flush=True)


def started(checkout, folder):
    paths = {"PYTHONPATH": str(checkout.resolve() / "src")}
    cache = {"LINKFIT_CACHE": os.environ.get("LINKFIT_CACHE", str(CACHE))}
    return subprocess.Popen(
        [sys.executable, Path(__file__).resolve(), "--serve"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=tempfile.mkdtemp(dir=folder),
        env=environment() | paths | cache,
    )


def timed(side, name):
    print(name, file=side.stdin, flush=True)
    return float(side.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    other, table = parser.parse_args().checkout, Table()
    # Both sides inherit one core, since two cores of a virtual machine need not be alike.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        with started(HERE.parent, folder) as ours, started(other, folder) as theirs:
            names, _ = (side.stdout.readline().strip().split("\t") for side in (ours, theirs))
            for name in names:
                rounds = []
                while len(rounds) < 3 or sum(map(sum, rounds)) < 4:
                    rounds.append((timed(ours, name), timed(theirs, name)))
                now, before = map(min, zip(*rounds, strict=True))
                table.at_most(f"{name} ({before:.3g} s there)", now / before, SLOWEST, "×")
        table.finish()


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
