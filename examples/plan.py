"""The quickest motion between two postures, and the most frugal. Writes a CSV file of each.

Collisions are not checked.
"""

import linkfit
from linkfit.api.motion import write_trajectory

robot = linkfit.load("ur5e")
start, goal = [0, -1.2, 1.0, -1.4, -1.5, 0], [2.0, -0.6, 0.4, -1.0, -1.0, 1.0]
limits = linkfit.Limits(acceleration=10.0, floor=0.0)

for name, duration in [("quickest", None), ("frugal", 2.0)]:
    motion = linkfit.plan(robot, start, goal, duration=duration, limits=limits)
    print(f"{name}: {motion.duration:.3f} s, with an effort of {motion.cost:.0f} N²·m²·s")
    write_trajectory(f"{name}.csv", motion)
