"""The calls that do a whole job, on a small one and a large one, for a UR5e."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import arm_logs
import numpy as np
import peers
import pinocchio as pin
import polars as pl
import ruckig
from arms import SEED, Judge, arm_named, shaped_arm
from calibration import Peer
from common import shared
from dynamics_fits import Classical
from fixtures import structures
from fixtures.worn import worn_log
from follow import POSTURES, by_toppra
from modes import peer_fit
from oscillator_rigs import DUFFING, by_scipy, duffing_record
from scipy.interpolate import CubicSpline
from scipy.optimize import least_squares

import linkfit
from cases.case import Case, Timed, job
from cases.rows import LOOPED

HOME = POSTURES["ur5e"]
GOAL = HOME + [2, 0.2, -0.3, 0.4, 0.5, 1]
BOX = [-0.9, -0.9, 0.05, 0.9, 0.9, 1.2]
CELL = """obstacles:
  - {name: post, shape: box, size: [0.1, 0.1, 0.7], position: [0.15, 0.5, 0.35]}
"""


def write_inputs(size: int) -> None:
    """The files that jobs and commands read, into the present folder."""
    robot, rng = linkfit.load("ur5e"), np.random.default_rng(SEED)
    names = robot.joint_names
    for rows in (1, 100, size):
        pl.DataFrame(robot.random_configurations(rows), names).write_csv(f"q{rows}.csv")
        linkfit.fk_table(robot, f"q{rows}.csv", f"poses{rows}.csv")
    for seconds in (20, 200):
        log = worn_log(rng, seconds)
        headers = ["time", *(f"{name}/{what}" for what in ("position", "effort") for name in names)]
        pl.DataFrame(np.c_[log.time, log.position, log.effort], headers).write_csv(
            f"log{seconds}.csv"
        )
    pl.DataFrame(np.hstack(survey(robot, 40)), [*names, *"xyz"]).write_csv("survey.csv")
    pl.DataFrame(np.linspace(HOME, GOAL, 500), names).write_csv("path.csv")
    record = duffing_record()
    pl.DataFrame({"time": record.time, "u": record.input, "x": record.output}).write_csv(
        "record.csv"
    )
    time, force, motion = structures.shaken(SEED, rows=4096)
    pl.DataFrame(np.c_[time, force, motion], ["time", "force", "a1", "a2"]).write_csv("hit.csv")
    Path("cell.yaml").write_text(CELL)
    Path("limits.yaml").write_text(
        "joint_limits:\n  elbow_joint: {has_velocity_limits: true, max_velocity: 1}\n"
    )
    linkfit.save(linkfit.learn_ik(robot).robot, "arm.linkfit")


def survey(robot: linkfit.Robot, rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng, q = np.random.default_rng(SEED), robot.random_configurations(rows)
    return q, robot.forward_kinematics(q + 0.002)[:, :3, 3] + rng.normal(0, 5e-5, (rows, 3))


def files(size: int) -> Iterator[Case]:
    robot = linkfit.load("ur5e")
    for arm in map(arm_named, ("ur5e", "pr2")):
        theirs = partial(pin.buildModelFromUrdf, str(arm.urdf))
        yield job("load", f"{arm.name}.urdf", arm.load, Pinocchio=theirs)
    yield job("load_robot", "a model", partial(linkfit.load_robot, "arm.linkfit"))
    rows = [{"a": 0.4, "alpha": 1.0, "d": 0.1, "theta": 0}] * 6
    yield job("dh_mechanism", "six rows", partial(linkfit.dh_mechanism, rows, modified=False))
    yield job("load_scene", "one box", partial(linkfit.load_scene, "cell.yaml"))
    yield job("load_limits", "one joint", partial(linkfit.load_limits, "limits.yaml", robot))
    yield job("carrying", "a mass", partial(robot.carrying, 2.0))
    yield job("learn_ik", "cached", partial(linkfit.learn_ik, robot))
    yield job("save", "an arm", partial(linkfit.save, robot, "out.linkfit"))
    for form, name in {"urdf": "out.urdf", "mjcf": "out.xml", "c": "c", "onnx": "onnx"}.items():
        yield job("export", form, partial(linkfit.export, robot, name, form))
    yield job("to_casadi", "an arm", partial(linkfit.to_casadi, robot))

    arm = arm_named("ur5e")
    judge = Judge(arm)
    data, frame = judge.model.createData(), judge.model.getFrameId(arm.tip)

    def pose(q: np.ndarray) -> np.ndarray:
        pin.forwardKinematics(judge.model, data, q)
        return pin.SE3ToXYZQUAT(pin.updateFramePlacement(judge.model, data, frame))

    def fk_script(path: str) -> None:
        q = pl.read_csv(path, n_rows=LOOPED).to_numpy(order="c")
        pl.DataFrame(np.array([*map(pose, q)]), orient="row").write_csv("theirs.csv")

    def ik_script(path: str) -> None:
        rows = pl.read_csv(path, n_rows=LOOPED, columns=range(7)).to_numpy(order="c")
        targets = np.array([pin.XYZQUATToSE3(row).homogeneous for row in rows])
        q = [found[0] for found in peers.toolbox(arm, judge, targets).routes["compiled"]()]
        pl.DataFrame(np.array(q), orient="row").write_csv("theirs.csv")

    for rows in (1, 100, size):
        for call, path, peer, script in (
            (linkfit.fk_table, f"q{rows}.csv", "Polars and Pinocchio", fk_script),
            (linkfit.ik_table, f"poses{rows}.csv", "Polars and ik_LM", ik_script),
        ):
            ours = Timed(partial(call, robot, path, "out.csv"), rows)
            theirs = Timed(partial(script, path), min(rows, LOOPED))
            yield Case(call.__name__, f"{rows:,}", ours, {peer: theirs})
    for seconds in (20, 200):
        log = f"log{seconds}.csv"
        ours = partial(linkfit.read_log, robot, log)
        yield job("read_log", f"{seconds} s", ours, Polars=partial(pl.read_csv, log))
        yield job("predict", f"{seconds} s", partial(linkfit.predict, robot, log))


def motions(_size: int) -> Iterator[Case]:
    robot, scene = linkfit.load("ur5e"), linkfit.load_scene("cell.yaml")
    limits = linkfit.Limits(acceleration=10, jerk=200, effort=np.inf, floor=-np.inf)

    def by_ruckig() -> list:
        asked, motion = ruckig.InputParameter(6), ruckig.Trajectory(6)
        asked.current_position, asked.target_position = HOME, GOAL
        asked.max_velocity = robot.velocity_limit
        asked.max_acceleration, asked.max_jerk = [10] * 6, [200] * 6
        ruckig.Ruckig(6).calculate(asked, motion)
        return list(map(motion.at_time, np.arange(0, motion.duration, 1e-3)))

    plan = partial(linkfit.plan, robot, HOME, GOAL)
    yield job("plan", "no shapes", partial(plan, limits=limits, collisions=False), Ruckig=by_ruckig)
    yield job("plan", "round a post", partial(plan, scene=scene))
    yield job("plan", "least effort", partial(plan, duration=2, least_effort=True))
    yield job(
        "find_path", "round a post", partial(linkfit.find_path, robot, HOME, GOAL, scene=scene)
    )

    points = HOME + np.random.default_rng(SEED).uniform(-1, 1, (5, 6))
    free = linkfit.Limits(effort=np.inf, jerk=np.inf, floor=-np.inf)
    for rows in (100, 10_000):
        path = CubicSpline(np.linspace(0, 1, 5), points)(np.linspace(0, 1, rows))
        ours = partial(linkfit.follow, robot, path, limits=free, collisions=False)
        yield job("follow", f"{rows:,}", ours, toppra=partial(by_toppra, path, ours().bounds, None))

    meshed, _, judge = shaped_arm("meshed/ur5e")
    motion = linkfit.plan(meshed, HOME, GOAL)
    yield job(
        "check",
        "a plan",
        partial(linkfit.check, meshed, motion),
        coal=partial(judge.collides, motion.position),
    )
    yield job("throw", "2 m", partial(linkfit.throw, robot, [2, 0, 0.3], 0.2))
    yield job(
        "excite", "in a box", partial(linkfit.excite, robot, linkfit.Limits(box=BOX), start=HOME)
    )


def fits(_size: int) -> Iterator[Case]:
    arm = arm_named("ur5e")
    robot = arm.load()
    peer = Peer(arm.urdf.read_text(), robot.joint_names, arm.tip)

    def by_least_squares(q: np.ndarray, seen: np.ndarray) -> None:
        def residuals(x: np.ndarray) -> np.ndarray:
            peer.move(x)
            return np.r_[(peer.positions(q) - seen).ravel(), 1e-3 * x]

        least_squares(residuals, np.zeros(39), max_nfev=20)

    for rows in (40, 1000):
        q, seen = survey(robot, rows)
        ours, theirs = (
            partial(linkfit.calibrate, robot, (q, seen)),
            partial(by_least_squares, q, seen),
        )
        yield job("calibrate", f"{rows:,}", ours, SciPy=theirs)
    for what, rig in {"TX40": arm_logs.staubli(), "KUKA": arm_logs.kuka(3, 1)}.items():
        ours = partial(linkfit.fit_dynamics, rig.load(), rig.training, coupling=rig.coupling)
        yield job("fit_dynamics", what, ours, classical=partial(Classical, rig))
    yield job("fit_dynamics_logs", "200 s", partial(linkfit.fit_dynamics_logs, robot, "log200.csv"))

    record = duffing_record()
    ours = partial(linkfit.fit_oscillator, record, terms=[*DUFFING][1:], order=2, hold="smooth")
    yield job("fit_oscillator", "given terms", ours, SciPy=partial(by_scipy, record))
    yield job(
        "fit_oscillator_logs",
        "any terms",
        partial(linkfit.fit_oscillator_logs, "record.csv", "x", "u"),
    )

    paths = sorted(shared("data", "beam_frf").glob("meas_point_*.txt"))
    hertz, values = np.arange(1001.0), np.array([np.loadtxt(path, complex) for path in paths])
    responses = [linkfit.FrequencyResponse(hertz, one, f"y{k}") for k, one in enumerate(values)]
    ours = partial(linkfit.fit_modes, responses, band=(20, 1000))
    theirs = partial(peer_fit, hertz, values, (20, 1000), ours().model.frequencies, "accelerance")
    yield job("fit_modes", "a beam", ours, sdypy=theirs)


def cases(size: int) -> Iterator[tuple[str, Iterator[Case]]]:
    for part in (files, motions, fits):
        yield part.__name__.capitalize(), part(size)
