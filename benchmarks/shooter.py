"""The thesis's shooter: rollouts against SciPy's solve_ivp, and the optimiser over many seeds.

The peer integrates equations that are written out by hand in NumPy, apart from linkfit's.
"""

import time
from functools import partial
from math import cos, sin, sqrt

import common
import numpy as np
from scipy.integrate import solve_ivp

from linkfit.motion.shooter import Shooter, optimise

BEST_KNOWN = {"timing": 1599.93, "all": 1265.01}
THROWS = {
    "Table 3": Shooter(),
    "best timing": Shooter(midpoints=(0.288998, 0.275533, 0.336258), end_angles=1.627544),
}
ACCURACY = 1e-6  # m at the hoop, for each of a sample of throws
TOLERANCES = 10.0 ** -np.arange(3, 11, 0.5)
METHODS = ("RK45", "DOP853", "LSODA")
G = 9.81


def peer_equations(shooter):
    """The rate of (angles, place, their rates, effort), and the normal force over the mass."""
    (m1, m2, m3, ball), (l1, l2, l3), radius = shooter.masses, shooter.lengths, shooter.radius
    weights = shooter.weights
    start, slopes, midpoints = weights["start_angles"], weights["slopes"], weights["midpoints"]
    travel, (stiffness, damping) = weights["end_angles"] - start, shooter.gains
    p1, p2, p3 = (m1 / 2 + m2 + m3) * l1, (m2 / 2 + m3) * l2, m3 / 2 * l3
    i1, i2, i3 = (m1 / 3 + m2 + m3) * l1**2, (m2 / 3 + m3) * l2**2, m3 / 3 * l3**2
    k12, k13, k23 = p2 * l1, p3 * l1, p3 * l2

    def solve(t, x):
        a1, a2, a3, s, w1, w2, w3, ds, _ = x.tolist()
        share = 1 / (1 + np.exp(slopes * (midpoints - t)))
        wanted = travel * share
        u = stiffness * (start + wanted - x[:3]) + damping * (
            wanted * slopes * (1 - share) - x[4:7]
        )
        u1, u2, u3 = u.tolist()
        t1, t2, t3 = u1, u2 - u1, u3 - u2
        c12, c13, c23 = cos(a2 - a1), cos(a3 - a1), cos(a3 - a2)
        s12, s13, s23 = sin(a2 - a1), sin(a3 - a1), sin(a3 - a2)
        rods = [
            [i1, k12 * c12, k13 * c13, 0],
            [k12 * c12, i2, k23 * c23, 0],
            [k13 * c13, k23 * c23, i3, 0],
            [0, 0, 0, 0],
        ]
        forces = [
            t1 - t2 - G * p1 * cos(a1) + k12 * s12 * w2**2 + k13 * s13 * w3**2,
            t2 - t3 - G * p2 * cos(a2) - k12 * s12 * w1**2 + k23 * s23 * w3**2,
            t3 - G * p3 * cos(a3) - k13 * s13 * w1**2 - k23 * s23 * w2**2,
            0,
        ]
        # The ball's acceleration along the hand, across it, and of its spin: J q'' + bias.
        root = sqrt(0.4)
        jacobian = np.array(
            [
                [l1 * s13, l2 * s23, -radius, 1],
                [l1 * c13, l2 * c23, s, 0],
                [0, 0, root * radius, -root],
            ]
        )
        bias = [
            G * sin(a3) - l1 * c13 * w1**2 - l2 * c23 * w2**2 - s * w3**2,
            G * cos(a3) + l1 * s13 * w1**2 + l2 * s23 * w2**2 - radius * w3**2 + 2 * ds * w3,
            0,
        ]
        pull = ball * jacobian.T
        accelerations = np.linalg.solve(rods + pull @ jacobian, forces - pull @ bias)
        rate = [w1, w2, w3, ds, *accelerations, t1 * t1 + t2 * t2 + t3 * t3]
        return rate, jacobian[1] @ accelerations + bias[1]

    return solve


def peer_offset(shooter, method, tolerance):
    """Where the ball comes down, less the hoop's x."""
    solve, (l1, l2, l3), radius = peer_equations(shooter), shooter.lengths, shooter.radius
    events = [lambda t, x: solve(t, x)[1], lambda _, x: x[3], lambda _, x: l3 - x[3]]
    for event in events:
        event.terminal = True
    start = np.array([*shooter.start_angles, shooter.start_place, 0, 0, 0, 0, 0])
    span, accuracy = (0, shooter.time_limit), {"rtol": tolerance, "atol": tolerance}
    x = solve_ivp(lambda t, x: solve(t, x)[0], span, start, method, events=events, **accuracy).y
    turns, s, rates, ds = np.exp(1j * x[:3, -1]), x[3, -1], x[4:7, -1], x[7, -1]
    arms = turns * [l1, l2, s + 1j * radius]
    centre, velocity = arms.sum(), 1j * arms @ rates + ds * turns[2]
    rise = velocity.imag**2 + 2 * G * (centre.imag - shooter.hoop[1])
    return centre.real + velocity.real * (velocity.imag + sqrt(rise)) / G - shooter.hoop[0]


def loosest(offsets, truth):
    """The loosest tolerance that meets the accuracy."""
    return next(t for t in TOLERANCES if np.abs(offsets(t) - truth).max() <= ACCURACY)


def rollout_speed(table, name, shooter, size):
    midpoints = shooter.midpoints + np.random.default_rng(0).uniform(-2e-4, 2e-4, (size, 3))
    sample = [Shooter(midpoints=row, end_angles=shooter.end_angles) for row in midpoints[:4]]

    def peer(method, tolerance):
        return np.array([peer_offset(each, method, tolerance) for each in sample])

    def ours(tolerance, rows=size):
        return shooter.rollouts(midpoints=midpoints[:rows], tolerance=tolerance, threads=1).offset

    truth = peer("DOP853", 1e-12)
    apart = np.abs(ours(1e-11, len(sample)) - truth).max()
    table.at_most(f"{name}: the two integrations apart", 1e9 * apart, 20, " nm")
    calls = {m: partial(peer, m, loosest(partial(peer, m), truth)) for m in METHODS}
    calls["linkfit"] = partial(ours, loosest(partial(ours, rows=len(sample)), truth))
    times = common.best_times(calls, 3)
    own = size / times.pop("linkfit")
    table.note(f"{name}: linkfit", f"{own:,.0f} rollouts/s")
    for method, taken in times.items():
        rate = len(sample) / taken
        table.at_least(f"{name}: against {method}, {rate:.0f} rollouts/s", own / rate, 500, "×", 0)


def optimiser(table, free, seeds):
    efforts, times = [], []
    for seed in range(seeds):
        start = time.perf_counter()
        best = optimise(free=free, seed=seed)
        times.append(time.perf_counter() - start)
        efforts.append(best.throw.effort if best.met else np.inf)
    reached = 100 * np.mean(np.array(efforts) <= 1.001 * BEST_KNOWN[free])
    table.note(f"{free}: efforts", f"{min(efforts):.2f} to {max(efforts):.2f}")
    table.at_least(f"{free}: seeds within 0.1% of {BEST_KNOWN[free]}", reached, 90, "%", 0)
    table.at_most(f"{free}: longest run (median {np.median(times):.1f} s)", max(times), 60, " s", 1)


def main():
    parser = common.options(__doc__, 2048)
    parser.add_argument("--seeds", type=int, default=10, help="0 skips the optimiser")
    arguments = parser.parse_args()
    common.use_one_thread()
    table = common.Table()
    table.heading(f"Rollouts on one thread, each to {ACCURACY:g} m at the hoop")
    for name, shooter in THROWS.items():
        rollout_speed(table, name, shooter, arguments.size)
    if arguments.seeds:
        table.heading("The optimiser")
        for free in BEST_KNOWN:
            optimiser(table, free, arguments.seeds)
    table.finish()


if __name__ == "__main__":
    main()
