"""Inverse kinematics: one answer, every branch, and a straight path. Writes ur5e.linkfit."""

import numpy as np

import linkfit

robot = linkfit.load("ur5e")  # Or the name of a URDF file.
ik = linkfit.learn_ik(robot)  # The first run trains; later ones use the cache.
linkfit.save(ik.robot, "ur5e.linkfit")

poses = robot.forward_kinematics(robot.random_configurations(10_000))
answers = ik.solve(poses)
print(f"Solved {answers.solved.sum()} of {len(poses)} poses")

home = [0.4, -1.3, 1.6, -1.9, -1.57, 0.3]
pose = robot.forward_kinematics(home)
print(f"The home pose has {ik.solve_all(pose).count} branches")

line = np.tile(pose, (100, 1, 1))
line[:, 2, 3] += np.linspace(0, 0.2, 100)
path = ik.solve_path(line, near=home)
print(f"Rising by 0.2 m: {path.solved.sum()} rows, in steps of up to {path.largest_step:.4f} rad")

post = {"name": "post", "shape": "cylinder", "radius": 0.05, "length": 1, "position": pose[:3, 3]}
print(f"With a post there, home is {ik.solve(pose, scene=linkfit.load_scene([post])).why()}")

status = ik.solve([3.0, 0.0, 0.0]).status
print(f"A point 3 m away is {status}. {linkfit.Status(status).remedy}")
