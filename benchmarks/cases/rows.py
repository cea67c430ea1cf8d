"""The calls that take rows: on one at a time, on a hundred, and on a million.

A peer with no batch call is timed in a loop, on fewer rows. Its time for each does not fall with
more.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import peers
import pinocchio as pin
from arms import SEED, Arm, Judge, arm_named, shaped_arm
from dynamics_speed import chain_model
from fixtures import servoing, structures
from scipy import signal
from scipy.spatial.transform import Rotation
from servo import HOME, mink_stepper, mujoco_model

import linkfit
from cases.case import Case, Timed

LOOPED = 20_000  # Rows, for a call that takes microseconds.


def each(call: Callable, *arrays: np.ndarray, most: int = LOOPED) -> Timed:
    """One call for each row."""
    rows = [list(array[:most]) for array in arrays]
    return Timed(lambda: list(map(call, *rows)), len(rows[0]))


def sizes(
    name: str,
    ours: Callable,
    arrays: tuple[np.ndarray, ...],
    loops: dict[str, Timed] | None = None,
    batches: dict[str, Timed] | None = None,
    least: float = 1.0,
    most: int = LOOPED,
) -> Iterator[Case]:
    """`least` is for one row, which only the peers' `loops` are timed against."""
    size, loops = len(arrays[0]), loops or {}
    hundreds = [x[: min(size, most) // 100 * 100].reshape(-1, 100, *x.shape[1:]) for x in arrays]
    every = loops | (batches or {})
    yield Case(name, "one", each(ours, *arrays, most=most), loops, least)
    yield Case(name, "100", Timed(each(ours, *hundreds).call, 100 * len(hundreds[0])), every)
    yield Case(name, f"{size:,}", Timed(partial(ours, *arrays), size), every)


def physics(arm: Arm, size: int) -> Iterator[Case]:
    robot, judge, rng = arm.load(), Judge(arm), np.random.default_rng(SEED)
    model = chain_model(judge)
    data, pool, frame = model.createData(), pin.ModelPool(model, 1), model.getFrameId(arm.tip)
    q = rng.uniform(robot.lower, robot.upper, (size, model.nq))
    v, a = rng.normal(size=(2, *q.shape))

    def pose(q: np.ndarray) -> pin.SE3:
        pin.forwardKinematics(model, data, q)
        return pin.updateFramePlacement(model, data, frame)

    def jacobian(q: np.ndarray) -> np.ndarray:
        return pin.computeFrameJacobian(model, data, q, frame, pin.LOCAL_WORLD_ALIGNED)

    placements = list(data.oMi)  # They are views.

    def skeleton(q: np.ndarray) -> list[np.ndarray]:
        return [pose(q).translation, *(joint.translation for joint in placements)]

    for name, call, batch, arrays in (
        ("forward_kinematics", pose, None, (q,)),
        ("jacobian", jacobian, None, (q,)),
        ("skeleton", skeleton, None, (q,)),
        ("mass_matrix", partial(pin.crba, model, data), None, (q,)),
        ("inverse_dynamics", partial(pin.rnea, model, data), pin.rneaInParallel, (q, v, a)),
        ("forward_dynamics", partial(pin.aba, model, data), pin.abaInParallel, (q, v, a)),
    ):
        columns, batches = [array[:LOOPED].T for array in arrays], {}
        if batch:
            batches["Pinocchio's batch"] = Timed(
                partial(batch, 1, pool, *columns), min(size, LOOPED)
            )
        loops = {"Pinocchio": each(call, *arrays)}
        yield from sizes(name, getattr(robot, name), arrays, loops, batches, least=2)

    def rates(q: np.ndarray, twist: np.ndarray) -> np.ndarray:
        J = jacobian(q)
        return J.T @ np.linalg.solve(J @ J.T + 1e-4 * np.eye(6), twist)

    def errors(q: np.ndarray, target: np.ndarray) -> tuple[float, float]:
        off = pose(q).actInv(pin.SE3(target))
        return np.linalg.norm(off.translation), np.linalg.norm(pin.log3(off.rotation))

    ik = linkfit.learn_ik(robot, learn=False, collisions=False, threads=1)
    for call, other in ((rates, rng.normal(size=(size, 6))), (errors, robot.forward_kinematics(v))):
        loops = {"Pinocchio": each(call, q, other)}
        yield from sizes(call.__name__, getattr(ik, call.__name__), (q, other), loops)

    draws = {"Pinocchio": each(lambda _: pin.randomConfiguration(model), q)}
    for count in (1, 100, size):
        ours = Timed(partial(robot.random_configurations, count), count)
        yield Case("random_configurations", f"{count:,}", ours, draws)


def solving(arm: Arm, size: int) -> Iterator[Case]:
    """Poses are reachable, and collisions are not checked, since no peer does."""
    robot, judge, rng = arm.load(), Judge(arm), np.random.default_rng(SEED)
    q = rng.uniform(robot.lower, robot.upper, (size, len(robot.lower)))
    poses, ik = robot.forward_kinematics(q), linkfit.learn_ik(robot, collisions=False, threads=1)
    few, near = min(size, LOOPED), (q + rng.normal(0, 0.02, q.shape)).clip(robot.lower, robot.upper)

    def by_toolbox(targets: np.ndarray, starts: np.ndarray | None = None) -> dict[str, Timed]:
        route = peers.toolbox(arm, judge, targets, starts).routes["compiled"]
        return {"ik_LM": Timed(route, len(targets))}

    yield from sizes("solve", lambda T: ik.solve(T).q, (poses,), by_toolbox(poses[:few]), least=20)
    from_near = by_toolbox(poses[:few], near[:few])
    yield from sizes("solve, near", lambda T, q: ik.solve(T, q).q, (poses, near), from_near)

    def in_a_box(count: int) -> np.ndarray:
        spread = np.tile(np.eye(4), (count, 1, 1))
        spread[:, :3, :3] = Rotation.random(count, rng).as_matrix()
        spread[:, :3, 3] = rng.uniform([-1, -1, 0], 1, (count, 3))
        return spread

    spread, reachable = in_a_box(size // 10), Timed(partial(ik.solve, poses), size)
    failing = by_toolbox(spread[:200])
    yield from sizes("solve, in a box", lambda T: ik.solve(T).q, (spread,), failing, most=2000)
    why = (spread[: size // 100],)
    yield from sizes("solve, with causes", lambda T: ik.solve(T).status, why, failing, most=500)

    def singularity() -> np.ndarray:
        solved.__dict__.pop("_margins", None)
        return solved.singularity

    solved, twists = ik.solve(poses), rng.normal(size=(size, 6))
    for name, ours, most in (
        ("solve, in a box", Timed(partial(ik.solve, spread), len(spread)), 15),
        ("rates", Timed(partial(ik.rates, q, twists), size), 3),
        ("singularity", Timed(singularity, size), 3),
    ):
        yield Case(name, "in batch", ours, {"our solve": reachable}, 1 / most)

    loops, batches = {}, {}
    if len(judge.names) == 6 and (eaik := peers.eaik(arm, judge, poses[:few])):
        loops["EAIK"], batches["EAIK's batch"] = (
            Timed(eaik.routes[k], few) for k in ("loop", "batch")
        )
    every = (poses[: size // 10],)
    yield from sizes("solve_all", lambda T: ik.solve_all(T).q, every, loops, batches, most=3000)
    yield Case("branches_near", "one", each(ik.branches_near, poses, near, most=1000), loops)
    yield from sizes("propose", ik.propose, every, most=1000)

    middle, half = (robot.upper + robot.lower) / 2, (robot.upper - robot.lower) / 20
    for count in (100, size):
        path = (
            middle + 0.7 + half * np.sin(np.linspace(0, 6, count)[:, None] + np.arange(len(half)))
        )
        targets = robot.forward_kinematics(path)
        ours = Timed(partial(ik.solve_path, targets, path[0]), count)
        yield Case("solve_path", f"{count:,}", ours, by_toolbox(targets[1:few], path[: few - 1]))


def contacts(arm: Arm, size: int) -> Iterator[Case]:
    """With itself, on the true meshes."""
    robot, _, judge = shaped_arm(f"meshed/{arm.name}")
    q = np.random.default_rng(SEED).uniform(robot.lower, robot.upper, (size, len(robot.lower)))
    coal = {"coal": Timed(partial(judge.collides, q[:1000]), 1000)}
    yield from sizes("collides", robot.collides, (q,), coal)
    coal = {"coal": Timed(partial(judge.distance, q[:20]), 20)}
    yield from sizes("clearance", robot.clearance, (q[: size // 10],), coal, most=2000)


def runs(size: int) -> Iterator[Case]:
    """A row is a free swing of 0.2 s. MuJoCo takes fourth-order steps too, of 2 ms."""
    import mujoco
    from mujoco import rollout

    robot, time = arm_named("ur5e").load(), np.linspace(0, 0.2, 101)
    starts, model = robot.random_configurations(max(size // 100, 100)), mujoco_model(robot)
    model.opt.integrator, model.opt.timestep = mujoco.mjtIntegrator.mjINT_RK4, time[1]
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    states = np.c_[np.zeros(100), starts[:100], 0 * starts[:100]]
    swings = partial(rollout.rollout, model, mujoco.MjData(model), states, nstep=100)
    ours = partial(linkfit.simulate, robot, time, threads=1)
    yield from sizes("simulate", ours, (starts,), {"MuJoCo": Timed(swings, 100)}, most=100)


def others(size: int) -> Iterator[Case]:
    panda = linkfit.load("panda")
    poses = servoing.circle(panda.forward_kinematics(HOME), 3000)
    step, converted = mink_stepper(panda)
    mink = {"mink": each(step, list(map(converted, poses)))}
    yield Case("step", "one", each(linkfit.Servo(panda, HOME).step, poses), mink)

    modes = linkfit.fit_modes(structures.measured(structures.exact())).model
    hertz, poles = np.linspace(1, 200, size), np.r_[modes.poles, modes.poles.conj()]
    ratios = [signal.invres(np.r_[own, own.conj()], poles, []) for own in modes.residues]

    def by_scipy(hertz: np.ndarray) -> list[np.ndarray]:
        return [signal.freqs(*ratio, np.atleast_1d(2 * np.pi * hertz))[1] for ratio in ratios]

    loops, batch = each(by_scipy, hertz, most=2000), Timed(partial(by_scipy, hertz), size)
    yield from sizes(
        "response", modes.response, (hertz,), {"SciPy": loops}, {"SciPy's batch": batch}, most=2000
    )


def cases(size: int) -> Iterator[tuple[str, Iterator[Case]]]:
    for arm in map(arm_named, ("ur5e", "panda")):
        for part in (physics, solving, contacts):
            yield f"{arm.name}: {part.__name__}", part(arm, size)
    yield "ur5e: runs", runs(size)
    yield "Other rows", others(size)
