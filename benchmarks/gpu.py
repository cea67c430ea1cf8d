"""Inverse kinematics and dynamics on a GPU, with the data there. The targets are an H100's."""

import sys
from itertools import product

import numpy as np
from common import Table, best_times

import linkfit

try:
    import cupy
except ImportError:
    sys.exit("This benchmark needs a GPU, and linkfit's extra [cuda].")


def seconds(call) -> float:
    def finished():
        call()
        cupy.cuda.Device().synchronize()

    finished()
    return best_times({"call": finished})["call"]


def main() -> None:
    table, panda, ur = Table(), linkfit.load("panda"), linkfit.load("ur5e")
    for collisions, (count, target) in product((False, True), ((1000, 1), (1_000_000, 20))):
        ik = linkfit.learn_ik(panda, collisions=collisions)
        poses = panda.forward_kinematics(panda.random_configurations(count))
        resident = cupy.asarray(poses)
        spent = seconds(lambda ik=ik, resident=resident: ik.solve(resident, device="cuda"))
        distance, angle = ik.errors(ik.solve(resident, device="cuda").q.get(), poses)
        if collisions:
            table.note(f"{count:,} Panda poses, free of collision", f"{1e3 * spent:.2f} ms")
        else:
            table.at_most(f"{count:,} Panda poses", 1e3 * spent, target, " ms")
        table.at_least("solved", 100 * np.mean((distance <= 1e-6) & (angle <= 1e-5)), 99.99, "%")
    states = cupy.random.standard_normal((3, 4_000_000, 6))
    bandwidth = 2 * states.nbytes / seconds(states.copy)
    moved = 4 * states[0].nbytes / seconds(lambda: ur.inverse_dynamics(*states, device="cuda"))
    table.at_least("inverse dynamics, share of the bandwidth", 100 * moved / bandwidth, 50, "%")
    table.finish()


if __name__ == "__main__":
    main()
