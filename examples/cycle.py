"""A pick and place, run on a MuJoCo arm under its own position servo. Needs the extra `mjcf`.

Writes cycle.yaml, a ROS 2 JointTrajectory, and arm.xml.
"""

import mujoco
import numpy as np

import linkfit
from linkfit import Waypoint
from linkfit.api.motion import write_trajectory


def down(x, y, z):
    return np.array([[1, 0, 0, x], [0, -1, 0, y], [0, 0, -1, z], [0, 0, 0, 1.0]])


def visit(x, y):
    """Down on a line, a stop for the gripper, and up the same line."""
    above = down(x, y, 0.3)
    return [
        Waypoint(above, blend=0.05),
        Waypoint(down(x, y, 0.16), "line", speed=0.1, wait=0.3),
        Waypoint(above, "line", speed=0.25, blend=0.05),
    ]


robot = linkfit.load("ur5e")
gripper = {"shape": "cylinder", "radius": 0.04, "length": 0.15, "position": [0, 0, 0.075]}
scene = linkfit.load_scene(
    [
        {"name": "table", "shape": "box", "size": [2, 2, 0.1], "position": [0, 0, -0.05]},
        {"name": "gripper", "attached": True, **gripper},
    ]
)
home = [0, -1.57, 1.57, -1.57, -1.57, 0]
waypoints = [*visit(0.5, -0.3), *visit(0.1, 0.55)]
motion = linkfit.plan(robot, home, home, waypoints=waypoints, scene=scene, rate=500)
write_trajectory("cycle.yaml", motion)
stops = motion.departures > motion.arrivals
print(f"The cycle takes {motion.duration} s. Fire the gripper at {motion.arrivals[stops]} s")

# The same arm in MuJoCo. As in a real one, its drives hold its weight and have inertia.
linkfit.export(robot, "arm.xml", to="mjcf")
spec = mujoco.MjSpec.from_file("arm.xml")
spec.option.timestep, spec.option.integrator = 1 / 500, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
for body in spec.bodies:
    body.gravcomp = 1
for joint, stiffness in zip(robot.joint_names, [4e4, 4e4, 2e4, 4e3, 4e3, 4e3], strict=True):
    spec.joint(joint).armature = 0.1
    servo = spec.add_actuator(target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=stiffness, dampratio=1)
model = spec.compile()
data = mujoco.MjData(model)

# The servo lags by its damping over its stiffness, so the planned velocity is fed forward.
lag = -model.actuator_biasprm[:, 2] / model.actuator_gainprm[:, 0]
data.qpos, reached = motion.position[0], []
for position, velocity in zip(motion.position, motion.velocity, strict=True):
    reached.append(data.qpos.copy())
    data.ctrl = position + lag * velocity
    mujoco.mj_step(model, data)

wanted, real = (robot.forward_kinematics(q)[:, :3, 3] for q in (motion.position, reached))
errors = np.linalg.norm(real - wanted, axis=1)
gripping = np.interp(motion.arrivals[stops], motion.time, errors)
print(f"The tool is at most {1e3 * errors.max():.2f} mm from the plan")
print(f"It is {1e3 * gripping.max():.3f} mm off when the gripper fires")
assert not robot.collides(reached, scene).any()
