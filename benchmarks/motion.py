"""Planned motions, throws and excitation, against toppra and plain optimisers.

Pinocchio judges every trajectory from its rows.
"""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pinocchio as pin
import toppra
from arms import SEED, Arm, Judge, arm_named
from common import Table, options, use_one_thread
from fixtures import worn
from numpy.polynomial import Legendre, Polynomial
from scipy import integrate, interpolate, optimize

import linkfit
from linkfit.api.motion import write_trajectory
from linkfit.identify.dynamics.predict import predict_efforts
from linkfit.identify.engine import rms
from linkfit.motion.excite import excite
from linkfit.motion.limits import ImpossibleMotion, Limits
from linkfit.motion.plan import plan
from linkfit.motion.throw import throw
from linkfit.motion.trajectory import Trajectory

NO_PEER = (np.nan, np.inf)
PARTS = ("ur5e", "panda", "throw", "excite")
QUINTIC = Polynomial([0, 0, 0, 10, -15, 6])
BUMPS = [
    Polynomial([0, 4, -4]) ** 3 * Legendre.basis(k, [0, 1]).convert(kind=Polynomial)
    for k in range(4)
]
HOME = np.array([0, -1.2, 1.0, -0.5, 0.5, 0])
BOX = np.array([-0.9, -0.9, 0.05, 0.9, 0.9, 1.2])
#: The peers know no shapes, no mounting plane, and no limit on acceleration or jerk.
AS_THE_PEERS = {
    "collisions": False,
    "limits": Limits(acceleration=np.inf, jerk=np.inf, floor=-np.inf),
}
BALL = 0.1  # Kilograms.


class Dynamics:
    """Pinocchio's model of an arm, with `mass` kg at its tool. Arrays are (rows, joints)."""

    def __init__(self, arm: Arm, mass: float = 0.0) -> None:
        judge = Judge(arm)
        whole = judge.model
        others = [k for k in range(1, whole.njoints) if whole.names[k] not in judge.names]
        self.model = model = pin.buildReducedModel(whole, others, pin.neutral(whole))
        self.tip = model.getFrameId(arm.tip, pin.BODY)
        frame = model.frames[self.tip]
        ball = pin.Inertia(mass, frame.placement.translation, np.zeros((3, 3)))
        model.inertias[frame.parentJoint] += ball
        self.data, self._pool = model.createData(), pin.ModelPool(model, 1)
        self.lower, self.upper = judge.lower, judge.upper

    def efforts(self, q: np.ndarray, v: np.ndarray, a: np.ndarray) -> np.ndarray:
        return pin.rneaInParallel(1, self._pool, q.T, v.T, a.T).T

    def shares(self, q: np.ndarray, v: np.ndarray, tau: np.ndarray) -> np.ndarray:
        """Position, velocity and effort side by side, each ±1 at its limits."""
        place = (2 * q - self.lower - self.upper) / (self.upper - self.lower)
        return np.hstack([place, v / self.model.velocityLimit, tau / self.model.effortLimit])

    def excess(self, motion: Trajectory) -> float:
        """The share by which the worst limit is broken, at the rows or midway between them."""
        q, v, a = motion.position, motion.velocity, motion.acceleration
        steps = np.diff(motion.time)[:, None]
        midway = ((q[1:] + q[:-1]) / 2, np.diff(q, axis=0) / steps, np.diff(v, axis=0) / steps)
        q, v, a = map(np.vstack, zip((q, v, a), midway, strict=True))
        return max(np.abs(self.shares(q, v, self.efforts(q, v, a))).max() - 1, 0.0)

    def cost(self, motion: Trajectory) -> float:
        tau = self.efforts(motion.position, motion.velocity, motion.acceleration)
        return integrate.trapezoid((tau**2).sum(axis=1), motion.time)

    def points(self, q: np.ndarray) -> np.ndarray:
        """The joints' origins and the tool, for one configuration."""
        pin.framesForwardKinematics(self.model, self.data, q)
        frames = [*list(self.data.oMi)[1:], self.data.oMf[self.tip]]
        return np.array([frame.translation for frame in frames])


def timed(call: Callable, *arguments, **keywords):
    """The result, or None if the motion was called impossible; and the seconds taken."""
    began = time.perf_counter()
    try:
        return call(*arguments, **keywords), time.perf_counter() - began
    except ImpossibleMotion as error:
        print(f"  {[np.round(a, 4).tolist() for a in arguments[1:]]} {keywords}: {error}")
        return None, time.perf_counter() - began


def toppra_time(truth: Dynamics, start: np.ndarray, goal: np.ndarray) -> float:
    model, rules = truth.model, toppra.constraint
    constraints = [
        rules.JointVelocityConstraint(np.outer(model.velocityLimit, [-1, 1])),
        rules.JointTorqueConstraint(
            lambda q, v, a: pin.rnea(model, truth.data, q, v, a).copy(),
            np.outer(model.effortLimit, [-1, 1]),
            np.zeros(model.nv),
        ),
    ]
    path = toppra.SplineInterpolator([0, 1], [start, goal])
    solver = toppra.algorithm.TOPPRA(constraints, path, gridpoints=np.linspace(0, 1, 1001))
    solver.compute_parameterization(0, 0)
    speeds = solver.problem_data.sd_vec
    return np.nan if speeds is None else float((2e-3 / (speeds[1:] + speeds[:-1])).sum())


def polynomial_costs(
    truth: Dynamics, start: np.ndarray, goal: np.ndarray, duration: float
) -> tuple[float, float]:
    """The effort of a quintic, and the least with four free weights a joint added to it."""

    def motion_at(count: int) -> Callable:
        phases = np.linspace(0, 1, count)
        basis = np.array(
            [[p.deriv(k)(phases) / duration**k for p in (QUINTIC, *BUMPS)] for k in range(3)]
        ).mT

        def judged(weights: np.ndarray) -> tuple[float, np.ndarray]:
            q, v, a = basis @ np.vstack([goal - start, weights.reshape(4, -1)])
            tau = truth.efforts(start + q, v, a)
            cost = integrate.simpson((tau**2).sum(axis=1), x=phases * duration)
            return cost, np.abs(truth.shares(start + q, v, tau))

        return judged

    coarse, fine, none = motion_at(101), motion_at(2001), np.zeros(4 * len(start))
    quintic, rng, best = fine(none)[0], np.random.default_rng(SEED), np.inf

    def room(weights: np.ndarray) -> np.ndarray:
        # The worst of each eleven inner nodes, since SLSQP crawls with thousands of constraints.
        return 0.999 - coarse(weights)[1][1:-1].reshape(9, 11, -1).max(axis=1).ravel()

    for guess in (none, *rng.normal(0, 0.3, (2, len(none)))):
        weights = optimize.minimize(
            lambda w: coarse(w)[0] / quintic,
            guess,
            method="SLSQP",
            constraints={"type": "ineq", "fun": room},
            options={"maxiter": 150, "ftol": 1e-7},
        ).x
        cost, shares = fine(weights)
        best = min(best, cost if shares.max() <= 1.001 else np.inf)
    return quintic, best


def plans(table: Table, name: str, size: int, peer: bool) -> None:
    table.heading(f"plan on {name}: {size} random pairs")
    arm = arm_named(name)
    robot, truth, rows = arm.load(), Dynamics(arm), []
    for start, goal in Judge(arm).sample(2 * size)[0].reshape(size, 2, -1):
        # A fifth more than a quintic needs to keep the speed limits.
        duration = round(2.25 * (np.abs(goal - start) / truth.model.velocityLimit).max(), 2)
        quick, quick_seconds = timed(plan, robot, start, goal, **AS_THE_PEERS)
        frugal, frugal_seconds = timed(
            plan, robot, start, goal, duration=duration, least_effort=True, **AS_THE_PEERS
        )
        found = [motion for motion in (quick, frugal) if motion]
        quintic, polynomial = polynomial_costs(truth, start, goal, duration) if peer else NO_PEER
        cost = truth.cost(frugal) if frugal else np.nan
        if cost > 1.02 * polynomial:
            print(
                f"  {start.tolist()} to {goal.tolist()} in {duration} s: {cost / polynomial:.3f}×"
            )
        ends = [np.abs(m.position[[0, -1]] - [start, goal]).max() < 1e-9 for m in found]
        rows.append(
            {
                "solved": sum(ends) / 2,
                "time": quick_seconds,
                "effort": frugal_seconds,
                "excess": max(map(truth.excess, found), default=np.nan),
                "toppra": quick.duration / toppra_time(truth, start, goal) if quick else np.nan,
                "polynomial": cost / polynomial if polynomial < np.inf else np.nan,
                "saving": 1 - cost / quintic,
            }
        )
    of = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    table.at_least("solved", 100 * of["solved"].mean(), 100, "%", 0)
    for aim in ("time", "effort"):
        table.at_most(f"least {aim}: median time to plan", np.median(of[aim]), 3, " s")
    table.at_most("worst excess over a limit", 100 * np.nanmax(of["excess"]), 0.1, "%", 3)
    table.at_most("duration against toppra's, median", np.nanmedian(of["toppra"]), 1.05, "×", 3)
    if not peer:
        return
    table.at_most(
        "effort against the polynomial's, worst", np.nanmax(of["polynomial"]), 1.02, "×", 3
    )
    table.note("the same, median", f"{np.nanmedian(of['polynomial']):.3f}×")
    table.note("median saving over a quintic", f"{np.nanmedian(of['saving']):.0%}")
    compared = (np.isfinite(of[peer]).sum() for peer in ("toppra", "polynomial"))
    table.note("pairs compared with toppra, the polynomial", ", ".join(map(str, compared)))


def replayed_miss(truth: Dynamics, path: Path, target: np.ndarray, servo: float) -> float:
    """Drive the loaded arm by the file's efforts, and let go where the file says.

    `servo` (rad/s) is the bandwidth of a critically damped tracking loop, or zero for none.
    """
    rows, n = np.loadtxt(path, delimiter=",", skiprows=1), truth.model.nv
    rows = rows[: rows[:, -1].argmax() + 1]
    planned = interpolate.CubicSpline(rows[:, 0], rows[:, 1 : 1 + 4 * n].reshape(-1, 4, n))

    def rate(t: float, state: np.ndarray) -> np.ndarray:
        (q, v), (q_planned, v_planned, _, effort) = state.reshape(2, n), planned(t)
        pull = servo**2 * (q_planned - q) + 2 * servo * (v_planned - v)
        return np.r_[v, pin.aba(truth.model, truth.data, q, v, effort) + pull]

    span, first = (0, rows[-1, 0]), rows[0, 1 : 1 + 2 * n]
    run = integrate.solve_ivp(rate, span, first, rtol=1e-10, atol=1e-12, max_step=1e-3)
    q, v = run.y[:, -1].reshape(2, n)
    place = truth.points(q)[-1]
    pin.forwardKinematics(truth.model, truth.data, q, v)
    speed = pin.getFrameVelocity(truth.model, truth.data, truth.tip, pin.LOCAL_WORLD_ALIGNED).linear
    t = np.arange(0, 3, 2e-6)[:, None]
    flight = place + speed * t + truth.model.gravity.linear * t**2 / 2
    return np.linalg.norm(flight - target, axis=1).min()


def throws(table: Table, size: int) -> None:
    table.heading(f"throw on ur5e: {size} targets, 1.1 to 2 m from the base")
    arm, rng, misses, seconds = arm_named("ur5e"), np.random.default_rng(SEED), [], []
    robot, truth = arm.load(), Dynamics(arm, BALL)
    for radius, angle, z in rng.uniform([1.1, -np.pi, -0.5], [2.0, np.pi, 0.3], (size, 3)):
        target = np.array([radius * np.cos(angle), radius * np.sin(angle), z])
        thrown, elapsed = timed(throw, robot, target, BALL, **AS_THE_PEERS)
        seconds.append(elapsed)
        if thrown:
            with TemporaryDirectory() as folder:
                path = Path(folder) / "throw.csv"
                write_trajectory(path, thrown.trajectory, thrown.release_time)
                misses.append([1e3 * replayed_miss(truth, path, target, w) for w in (20, 0)])
    table.at_least("solved", 100 * len(misses) / size, 100, "%", 0)
    tracked, alone = np.transpose(misses)
    table.at_most("worst miss, under a 20 rad/s servo", tracked.max(), 1, " mm", 4)
    table.at_most("worst miss, by the efforts alone", alone.max(), 1, " mm", 4)
    table.note("each of those", " ".join(f"{miss:.2g}" for miss in np.sort(alone)))
    table.note("median time to plan", f"{np.median(seconds):.1f} s")


def keeps_limits(truth: Dynamics, clock: np.ndarray, q: np.ndarray) -> bool:
    v = np.gradient(q, clock, axis=0)
    q, v, a = q[::20], v[::20], np.gradient(v, clock, axis=0)[::20]
    return np.abs(truth.shares(q, 2 * v, truth.efforts(q, v, a))).max() <= 1 and all(
        ((BOX[:3] <= points) & (points <= BOX[3:])).all() for points in map(truth.points, q)
    )


def random_sines(truth: Dynamics, rng: np.random.Generator, clock: np.ndarray) -> np.ndarray:
    """From rest to rest, at half speed. Of twenty draws, the one that the box shrinks least."""
    fade = QUINTIC(np.minimum(clock, clock[-1] - clock).clip(max=2) / 2)[:, None]
    draws = []
    for _ in range(20):
        wave = fade * (worn.sines(rng, clock) - HOME)
        peak = np.abs(np.gradient(wave, clock, axis=0)).max(axis=0)
        draws.append(wave * 0.499 * truth.model.velocityLimit / peak)
    trials = (HOME + scale * wave for scale in np.linspace(1, 0.05, 20) for wave in draws)
    return next(q for q in trials if keeps_limits(truth, clock, q))


def tour(truth: Dynamics, rng: np.random.Generator, moves: int) -> tuple[np.ndarray, np.ndarray]:
    """Quintic moves between random postures, within the same limits: an arm's ordinary work."""
    parts, half = [HOME[None]], truth.model.velocityLimit / 2
    while len(parts) <= moves:
        here = parts[-1][-1]
        move = HOME + rng.uniform(-np.pi, np.pi, 6) - here
        steps = np.arange(1, int(1900 * (np.abs(move) / half).max()))
        q = here + move * QUINTIC(steps / steps[-1])[:, None]
        if keeps_limits(truth, steps / 1000, q):
            parts.append(q)
    q = np.concatenate(parts)
    return np.arange(len(q)) / 1000, q


def excitation(table: Table, size: int) -> None:
    table.heading(f"A worn UR5e fitted from 20 s of motion: medians of {size} seeds")
    robot, truth, rng = (
        linkfit.load("ur5e"),
        Dynamics(arm_named("ur5e")),
        np.random.default_rng(SEED),
    )
    clock = np.arange(20_001) / 1000
    tests = {
        "point-to-point": tour(truth, rng, 12),
        "sines": (clock, random_sines(truth, rng, clock)),
    }
    wanted = [worn.efforts(*test) for test in tests.values()]

    def errors(q: np.ndarray) -> list[float]:
        noise = rng.normal(size=(2, *q.shape))
        tau = worn.efforts(clock, q) + 0.02 * worn.SIZE * noise[1]
        fitted = linkfit.fit_dynamics(robot, linkfit.Log(clock, q + 1e-5 * noise[0], tau)).model
        given = (predict_efforts(fitted, linkfit.Log(*test)) for test in tests.values())
        return [rms(ours - true) for ours, true in zip(given, wanted, strict=True)]

    limits = Limits(box=BOX, acceleration=np.inf, jerk=np.inf)
    runs = [
        timed(excite, robot, limits, start=HOME, seed=seed, collisions=False)
        for seed in range(size)
    ]
    designed = np.median([errors(motion.position) for motion, _ in runs], axis=0)
    random = np.median([errors(random_sines(truth, rng, clock)) for _ in runs], axis=0)
    for name, ours, theirs in zip(tests, designed, random, strict=True):
        table.note(f"held-out {name}: excite, random sines", f"{ours:.4f}, {theirs:.4f} N·m")
        table.at_most("excite against random sines", ours / theirs, 1, "×")
    table.note("median time to design", f"{np.median([seconds for _, seconds in runs]):.1f} s")


def main() -> None:
    parser = options(__doc__, 50, PARTS)
    parser.add_argument("--no-polynomial", action="store_true", help="skip the slow peer")
    args, table = parser.parse_args(), Table()
    for part in args.arms:
        if part == "throw":
            throws(table, min(args.size, 10))
        elif part == "excite":
            excitation(table, min(args.size, 5))
        else:
            plans(table, part, args.size, not args.no_polynomial)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
