"""Joint offsets and an unknown tool, from 40 tracker points. Writes calibrated.linkfit."""

import numpy as np

import linkfit

rng = np.random.default_rng(0)
robot = linkfit.load("ur5e")
real, offsets = linkfit.load("ur5e", tool=[0, 0.01, 0.1]), rng.normal(0, 0.003, 6)


def tracker(q):
    """Where the real arm's reflector is when its encoders read `q`."""
    return real.forward_kinematics(q + offsets)[:, :3, 3]


q = robot.random_configurations(40)
result = linkfit.calibrate(robot, (q, tracker(q) + rng.normal(0, 2e-5, (40, 3))))
linkfit.save(result.model, "calibrated.linkfit")

fresh = robot.random_configurations(500, seed=1)
for name, model in [("Before", robot), ("After", result.model)]:
    miss = np.linalg.norm(model.forward_kinematics(fresh)[:, :3, 3] - tracker(fresh), axis=1)
    print(f"{name}: {1e3 * miss.mean():.3f} mm at new poses")
