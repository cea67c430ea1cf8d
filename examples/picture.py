"""The README's picture: every branch of one pose, and the thesis's throw. Writes linkfit.png."""

import numpy as np
from matplotlib.figure import Figure

import linkfit
from linkfit.motion.shooter import optimise

figure = Figure(figsize=(9, 3.3), layout="constrained")
halves = figure.subfigures(1, 2)
halves[0].suptitle("Every branch of one UR5e pose")
halves[1].suptitle("A basket, timed for the least effort")
left, right = halves[0].add_subplot(projection="3d"), halves[1].add_subplot(aspect="equal")

robot = linkfit.load("ur5e")
pose = robot.forward_kinematics([0.4, -1.3, 1.6, -1.9, -1.57, 0.3])
branches = linkfit.learn_ik(robot).solve_all(pose)
arms = robot.skeleton(branches.q[: branches.count])
for points in arms:
    left.plot(*points.T, "o-", linewidth=2.2, markersize=4, alpha=0.85)
left.plot([0], [0], [0], "ks", markersize=10)
left.plot(*pose[:3, 3:], "k*", markersize=14)
left.view_init(22, -35)
left.set_box_aspect(np.ptp(arms, axis=(0, 1)), zoom=1.25)

best = optimise(free="timing")
throw, (x, y) = best.throw, best.shooter.hoop
for angles in throw.trace.angles[:: len(throw.trace.time) // 6]:
    links = np.multiply(best.shooter.lengths, [np.cos(angles), np.sin(angles)])
    right.plot(*np.insert(links, 0, 0, axis=1).cumsum(axis=1), "C0o-", markersize=3, alpha=0.6)
flight = throw.ball(throw.release_time + np.linspace(0, throw.flight_time, 14))
right.plot(*flight.T, "C1o", markersize=13, alpha=0.8)
right.plot([x - 0.23, x + 0.23], [y, y], "C3", linewidth=3)

for axes in (left, right):
    axes.set_axis_off()
figure.savefig("linkfit.png", dpi=110)
