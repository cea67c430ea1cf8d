"""Throw 0.2 kg to a point beyond the arm's reach, with the least effort. Writes throw.csv.

The arm and the ball keep clear of the arm itself and of the floor.
"""

import linkfit
from linkfit.api.motion import write_trajectory

robot = linkfit.load("ur5e")
start, limits = [0, -1.2, 1.0, -0.5, 0.5, 0], linkfit.Limits(floor=0.0)
throw = linkfit.throw(robot, [1.5, 0.4, 0.0], 0.2, start=start, limits=limits)

print(f"Let go at {throw.release_time:.3f} s, and miss by {1e3 * throw.miss:.3f} mm")
print(f"A millisecond late costs {1e3 * throw.miss_per_millisecond:.1f} mm")
write_trajectory("throw.csv", throw.trajectory, throw.release_time)
