"""The interface between a kind of constraint and `plan`, `throw` and `excite`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from linkfit.motion.limits import Limits
from linkfit.robot.robot import Robot

_NODE_MARGIN = 3e-3  # Of a limit: room for the motion to swell between two nodes.
_PENALISED_SHARE = 0.9  # A penalty lets its bound be overrun a little, so it starts early.


@dataclass(frozen=True, eq=False)
class JointState:
    """Arrays (..., joints) or CasADi columns, in SI units. What is not known is None."""

    position: Any
    velocity: Any = None
    acceleration: Any = None
    jerk: Any = None
    effort: Any = None

    @classmethod
    def of(cls, robot: Robot, q: Any, v: Any, a: Any, jerk: Any = None) -> "JointState":
        """With the effort that it takes, if the robot has inertias."""
        if not robot.has_inertias:
            effort = None
        elif isinstance(q, ca.SX):
            effort = robot.compiled("inverse_dynamics").apply(q=q, v=v, a=a)["tau"]
        else:
            effort = robot.inverse_dynamics(q, v, a)
        return cls(q, v, a, jerk=jerk, effort=effort)


class LimitName(NamedTuple):
    """One limit in words, such as "effort limit of elbow", and the field of `Limits` to relax.

    The share used of a `reported` one is told to the user.
    """

    text: str
    option: str
    joint: str | None = None
    reported: bool = True


class NodeRows(NamedTuple):
    """Expressions (rows,) that the optimiser keeps from `lower` to `upper` at each node.

    They also keep `margin` inside, except at a leg's ends, which may be fixed nearer than that.
    """

    values: ca.SX
    lower: np.ndarray | float
    upper: np.ndarray | float
    margin: float = 0.0


class Constraint:
    """One kind of constraint on a motion. By default each method constrains nothing.

    Most kinds need only `__init__`, `shares` for the optimiser, and `usage` for the check.
    """

    #: The key of `bound` in `Trajectory.bounds`.
    name: str
    #: The values in force, infinite where nothing is limited.
    bound: np.ndarray
    #: Where each joint's bound came from, if it has one for each.
    sources: list[str] | None = None
    #: If set, `bound` (joints,) caps this time derivative of the joint values. The spline's control
    #: points then keep it at every instant, and it needs no rows at the nodes.
    derivative: int | None = None

    def __init__(self, robot: Robot, limits: Limits) -> None:
        """Check the request, and set `bound`."""
        raise NotImplementedError

    def check_posture(self, state: JointState, name: str) -> None:
        """Raise `ImpossibleMotion` if no motion can pass the start, goal or waypoint `name`."""

    def shares(self, state: JointState) -> ca.SX:
        """Smooth expressions (rows,) of a symbolic state, which must stay from -1 to 1."""
        return ca.SX(0, 1)

    def node_rows(self, state: JointState, stops: np.ndarray) -> NodeRows:
        """Its rows in the program. The motion must pass the postures `stops` (stops, joints)."""
        values = ca.SX(0, 1) if self.derivative else self.shares(state)
        return NodeRows(values, -1.0, 1.0, _NODE_MARGIN)

    def excess(self, state: JointState) -> ca.SX:
        """Expressions (rows,) that `excite`'s first search penalises where they are positive."""
        return ca.fabs(self.shares(state)) - _PENALISED_SHARE

    def usage(self, state: JointState) -> Iterator[tuple[LimitName, np.ndarray]]:
        """Each of its limits, and the share of it (times,) that a finished motion uses."""
        return iter(())

    def distance_outside(self, q: np.ndarray) -> np.ndarray:
        """Metres (...,) by which postures (..., joints) break it. This ranks first guesses."""
        return np.zeros(q.shape[:-1])
