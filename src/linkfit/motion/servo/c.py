"""The servo as C. It follows the inverse kinematics' source, whose test for contact it shares."""

from dataclasses import dataclass
from importlib.resources import files
from string import Template

import casadi as ca
import numpy as np
from scipy.spatial import ConvexHull

from linkfit.collision.world import CLOSING, TOUCH
from linkfit.ik.coarse import graphs
from linkfit.ik.drivers.c import c_table, enum
from linkfit.ik.problem import Task
from linkfit.motion.constraints import TO_FULL_SPEED
from linkfit.motion.constraints.position import HAIR
from linkfit.motion.limits import ABOVE_THE_PLANE, MARGIN, ROBOT_LIMITS
from linkfit.motion.servo import records
from linkfit.motion.servo.records import KEPT, LEAST_MARGIN, STREAM, TARGET, TWIST
from linkfit.motion.servo.servo import RATES, networks_of, servo_constraints, servo_limits
from linkfit.motion.servo.status import ServoStatus
from linkfit.motion.space import GIVE
from linkfit.network import Network
from linkfit.network.algebra import choose
from linkfit.network.backends import c
from linkfit.robot.robot import Robot
from linkfit.robot.sweeps import hull_points

#: For one proof: the intervals, and the tests of two nodes. Past either, the arm brakes.
_MOST_INTERVALS, _MOST_LABOUR = 64, 10_000
#: For each way to ask for a step: the task, and what its target is.
_STEPS = {
    "step": (Task.POSE, "a pose, 4 x 4"),
    "step_position": (Task.POSITION, "a position"),
    "step_direction": (Task.DIRECTION, "a position, then the tool's z axis"),
}
_STEP = """int {name}_servo_{call}({name}_servo *servo, const double *target, const double *twist,
    double *q)"""
_HEADER = """
/* A control loop's steps. Whatever they are given, their outputs keep the limits on position,
 * speed and acceleration, and stay on one branch. {contacts}
 * You may set `posture`, which free joints are drawn to; `tool_speed`; and `floor`, a z.
 * A step takes a target, a twist (6: linear, then angular, in the base's axes), or both. With NULL
 * for both, it brakes. It writes the joint values to send, and returns a status. */
typedef struct {{
    double posture[{joints}], tool_speed, floor;
    double settings[{settings}], state[{state}], stream[{stream}];
    int fault;
}} {name}_servo;

{statuses}
/* For an arm at rest at q0, stepped `rate` times a second. A limit has a value for each joint,
 * or is NULL for the robot's. Returns 0, or else BAD_INPUT or CONTACT, and then no step moves. */
int {name}_servo_init({name}_servo *servo, const double *q0, double rate, const double *velocity,
    const double *acceleration);
"""
_GUARDED = """They stop short of self-collision and of the
 * floor, which is z = 0, or lower if the start is."""


@dataclass(frozen=True, eq=False)
class CServo:
    """`name` starts each identifier. It is `guarded` if the library has a test for contact."""

    robot: Robot
    name: str
    guarded: bool

    @property
    def calls(self) -> list[str]:
        return ["servo_init", *(f"servo_{call}" for call in _STEPS)]

    def header(self) -> str:
        joints, name = len(self.robot.lower), self.name
        head = _HEADER.format(
            name=name,
            joints=joints,
            contacts=_GUARDED if self.guarded else "Collisions are not checked.",
            settings=records.settings(joints).shape[0],
            state=records.state(joints).shape[0],
            stream=STREAM.shape[0],
            statuses=_statuses(f"{name.upper()}_SERVO_"),
        )
        steps = [
            f"/* The target is {what}. */\n{_STEP.format(name=name, call=call)};"
            for call, (_, what) in _STEPS.items()
        ]
        return "\n".join([head, *steps])

    def source(self) -> str:
        robot, name, joints = self.robot, self.name, len(self.robot.lower)
        networks, constraints = networks_of(robot), servo_constraints(robot, ROBOT_LIMITS)
        limits = servo_limits(constraints)
        # A zero stands for the default, which follows from whatever speeds the caller gives.
        limits["acceleration"] = np.nan_to_num(robot.acceleration_limit, posinf=0.0)
        sizes = {
            "PROPOSAL": records.proposal(joints).shape[0],
            "ASKED_TARGET": TARGET,
            "ASKED_TWIST": TWIST,
        }
        for record in (records.proposal, records.settings, records.state):
            own, title = record(joints), record.__name__
            sizes |= {f"{title}_{field}".upper(): own.place(field).start for field in own.sizes}
        parts = [
            enum(sizes),
            _statuses("SERVO_"),
            *(f"TABLE double servo_{key}[] = {c.table(row)};" for key, row in limits.items()),
            *(
                c.definition(network.name, network.function)
                for network in (networks.start, networks.advance, *networks.propose.values())
            ),
        ]
        if self.guarded:
            parts += ["#ifdef GUARDED", *_proof_tables(robot), "#endif"]
        template = Template(files(__package__).joinpath("servo.c.in").read_text())
        values = {"least_rate": RATES[0], "most_rate": RATES[1], "to_full_speed": TO_FULL_SPEED}
        parts.append(template.substitute(values, name=name, hair=HAIR, give=GIVE))
        for call, (task, _) in _STEPS.items():
            body = f"return servo_step(servo, servo_{task}, target, {task.width}, twist, q);"
            parts.append(f"{_STEP.format(name=name, call=call)}\n{{\n    {body}\n}}\n")
        return "\n".join(parts)


def _statuses(prefix: str) -> str:
    return enum({status.name: status.code for status in ServoStatus}, prefix)


def _proof_tables(robot: Robot) -> list[str]:
    """For the arm's own pairs, and after them each body's hull against the floor."""
    walls, arm = robot.checkers.walls(None), robot.checker(None).arm
    floored = walls.around(ABOVE_THE_PLANE, walls.sunk)
    on_floor = floored.world.pairs[floored.world.pairs["in_scene"]]
    hulls: list[list[int]] = []
    balls: list[list[float]] = []
    for pair in on_floor:
        shapes = [shape for part in floored.arm.parts for shape in part.shapes]
        own = [shapes[solid] for solid in floored.arm.members[slice(*pair["members"])]]
        corners = hull_points(own)
        if len(np.unique(corners, axis=0)) > 4:
            corners = corners[ConvexHull(corners, qhull_options="QJ").vertices]
        padding, centre = max(shape.padding for shape in own) + TOUCH, corners.mean(axis=0)
        hulls.append([pair["body"] + 1, len(balls), 1 + len(corners)])
        balls.append([*centre, np.linalg.norm(corners - centre, axis=1).max() + padding])
        balls += [[*corner, padding] for corner in corners]
    levers = floored.arm.levers[np.r_[arm.self_pairs["levers"], on_floor["levers"]], CLOSING]

    def formula(q: ca.SX, change: ca.SX) -> dict[str, ca.SX]:
        """`closing` is negative for a pair that is known to be apart."""
        poses, apart, sway = graphs.placed(arm, q, change)
        apart = ca.vertcat(apart, ca.SX.zeros(len(on_floor)))
        return {"poses": poses, "closing": choose(apart, -1, ca.DM(levers.astype(float)) @ sway)}

    joints = robot.lower.shape
    network = Network("way_poses", formula, {"q": joints, "change": joints})
    gaps = np.minimum(arm.self_pairs["most_margin"], MARGIN)
    sizes = {"MOST_INTERVALS": _MOST_INTERVALS, "MOST_LABOUR": _MOST_LABOUR}
    return [
        enum(sizes | {"ALL_PAIRS": len(levers)}),
        c_table("hulls", hulls or [[0]], "int"),  # C has no empty tables.
        c_table("hull_balls", balls or [[0]], "float"),
        c_table("whole_gaps", np.r_[gaps, np.full(len(on_floor), LEAST_MARGIN)]),
        c_table("kept_gaps", np.r_[KEPT * gaps, np.zeros(len(on_floor))]),
        c.definition(network.name, network.function),
    ]
