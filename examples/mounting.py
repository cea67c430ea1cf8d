"""Where to mount the arm: each place is scored by the share of a job's poses that it reaches."""

import itertools

import numpy as np

import linkfit

robot = linkfit.load("ur5e")
ik = linkfit.learn_ik(robot, learn=False)  # A few thousand poses need no net.

# The job, in the cell's frame: the flange points down over a tray and a conveyor, beside a post.
tray = itertools.product(np.linspace(0.3, 0.6, 5), np.linspace(-0.65, -0.4, 5), [0.18])
conveyor = itertools.product(np.linspace(-0.1, 0.7, 9), [0.6, 0.7], [0.3])
points = np.array([*tray, *conveyor])
poses = np.tile(np.diag([1.0, -1, -1, 1]), (len(points), 1, 1))
cell = [
    {"name": "table", "shape": "box", "size": [3, 3, 0.1], "position": [0, 0, -0.05]},
    {"name": "post", "shape": "box", "size": [0.1, 0.1, 1.2], "position": [0.45, 0.3, 0.6]},
]
gripper = {"shape": "cylinder", "radius": 0.04, "length": 0.14, "position": [0, 0, 0.075]}
gripper |= {"name": "gripper", "attached": True}

shares = {}
for place in itertools.product([-0.6, -0.3, 0.0, 0.3], [-0.2, 0.0, 0.2], [0.0, 0.3]):
    # linkfit works in the arm's base frame, so the cell moves the other way.
    poses[:, :3, 3] = points - place
    moved = [thing | {"position": np.subtract(thing["position"], place)} for thing in cell]
    scene = linkfit.load_scene([*moved, gripper])
    shares[place] = ik.solve(poses, scene=scene).solved.mean()

ranked = sorted(shares, key=shares.get, reverse=True)
for place in [*ranked[:5], ranked[-1]]:
    print(f"With its base at {place}, the arm reaches {shares[place]:.0%} of the poses")
