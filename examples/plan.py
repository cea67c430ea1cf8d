"""Round a post, in the least time and then in two seconds. Writes a CSV file of each."""

import linkfit
from linkfit.api.motion import write_trajectory

robot = linkfit.load("ur5e")
scene = linkfit.load_scene(
    [
        {"name": "table", "shape": "box", "size": [2, 2, 0.1], "position": [0, 0, -0.05]},
        {"name": "post", "shape": "box", "size": [0.1, 0.1, 0.6], "position": [0.3, 0.65, 0.3]},
    ]
)
start, goal = [0, -1.2, 1.0, -1.4, -1.5, 0], [2.0, -0.6, 0.4, -1.0, -1.0, 1.0]
limits = linkfit.Limits(acceleration=10.0)

for name, duration in [("quickest", None), ("timed", 2.0)]:
    motion = linkfit.plan(robot, start, goal, scene=scene, duration=duration, limits=limits)
    least = motion.scene_clearance
    print(f"{name}: {motion.duration:.3f} s, with {1e3 * least.distance:.1f} mm to spare")
    write_trajectory(f"{name}.csv", motion)
