"""A motion as a program: its variables, its cost, and the rows that keep its constraints.

The variables are each leg's control points, then the legs' durations, then any extras. Position
and its derivatives are bounded through their control points, which holds at every instant. All
else is bounded at nodes, with a margin, and checked between them afterwards.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import casadi as ca
import numpy as np
from scipy import sparse

from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState, NodeRows
from linkfit.motion.program import NodeFunction, NodeGroup
from linkfit.motion.soft_limits import WayBack, ways_back
from linkfit.motion.splines import AT_REST, Curve, SplineBasis, quintic_time
from linkfit.robot.robot import Robot

#: Accelerations are matched in this unit (rad/s²), so that their rows are the size of the others.
ACCELERATION_SCALE = 10.0
_SHORTEST = 1e-3  # Seconds, for one leg: its derivatives divide by its duration.
_HULL_MARGIN = 1e-5  # Of a rating, so that the optimiser's tolerance cannot carry it over.


@dataclass(frozen=True, eq=False)
class MotionLayout:
    """`robots` has each leg's arm. `stops` holds the configuration at the start of each leg and at
    the end of the last, or None where it is free. The motion starts and ends at rest.

    The cost is `effort_weight` x ∫Στ² dt + `time_weight` x the duration. `acceleration_weight`
    calms a light wrist, whose accelerations cost no effort. If `duration` is given, the legs add up
    to it. A motion that `roams` leaves its stops far behind, although it comes back to them.
    One that is `pressed` may take as much of its time as the quickest to get within soft limits.
    """

    robots: Sequence[Robot]
    constraints: Constraints
    basis: SplineBasis
    stops: Sequence[np.ndarray | None]
    effort_weight: float = 0.0
    time_weight: float = 0.0
    acceleration_weight: float = 0.0
    duration: float | None = None
    extras: int = 0
    roams: bool = False
    pressed: bool = False

    @property
    def bounds(self) -> dict[str, np.ndarray]:
        return self.constraints.bounds

    @property
    def joints(self) -> int:
        return len(self.robots[0].joint_names)

    @property
    def legs(self) -> int:
        return len(self.robots)

    @property
    def durations(self) -> slice:
        """Where the legs' durations are among the variables."""
        first = self.legs * self.basis.size * self.joints
        return slice(first, first + self.legs)

    @property
    def variables(self) -> int:
        return self.durations.stop + self.extras

    def pack(self, curve: Curve, extras: Sequence[float] = ()) -> np.ndarray:
        return np.r_[np.ravel(curve.points), curve.durations, extras]

    def unpack(self, x: np.ndarray) -> Curve:
        points = x[: self.durations.start].reshape(self.legs, -1, self.joints)
        return Curve(self.basis, list(points), x[self.durations])

    def point_bounds(self, leg: int) -> np.ndarray:
        """(2, size, joints): the soft limits, widened to reach a stop that lies beyond them."""
        bounds = np.repeat(self.constraints.soft[:, None], self.basis.size, axis=1)
        for way in self._ways_back(leg):
            bounds[0 if way.inward > 0 else 1, way.points[:-1], way.joint] = way.stop
            if way.ends_at is not None:
                bounds[:, way.points, way.joint] = np.sort([way.stop, way.ends_at])[:, None]
        return bounds

    def _ways_back(self, leg: int) -> list[WayBack]:
        first, last = self.stops[leg : leg + 2]
        seconds = None
        if self.roams:
            seconds = self.duration
        elif first is not None and last is not None:
            needed = quintic_time(np.diff(np.array(self.stops), axis=0), self.bounds).max(axis=1)
            needed = needed.clip(min=_SHORTEST)
            seconds = needed[leg]
            if self.duration is not None and not self.pressed:
                seconds *= self.duration / needed.sum()
        soft = self.constraints.soft
        return ways_back(soft, self.bounds, self.basis, (first, last), seconds, self.roams)

    def _inward_steps(self, leg: int) -> list[NodeGroup]:
        """Control points that never step outward make a spline that never moves outward."""
        rows, size = [], self.basis.size
        fixed = AT_REST if leg == 0 else 1, AT_REST if leg == self.legs - 1 else 1
        for way in self._ways_back(leg):
            if way.ends_at == way.stop:
                continue
            # The bounds see to the steps from and to points that are fixed.
            free = [k for k in way.points if fixed[0] <= k < size - fixed[1]]
            picks = [self.variable((leg * size + k) * self.joints + way.joint) for k in free]
            rows += [way.inward * (after - before) for before, after in pairwise(picks)]
        return [_linear(sparse.vstack(rows, "csr"), 0.0, np.inf)] if rows else []

    def variable_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Each variable's lower and upper bound."""
        points = np.stack([self.point_bounds(leg) for leg in range(self.legs)], axis=1)
        for k, stop in enumerate(self.stops):
            count = AT_REST if k in (0, self.legs) else 1
            if stop is not None and k < self.legs:
                points[:, k, :count] = stop
            if stop is not None and k > 0:
                points[:, k - 1, -count:] = stop
        times = np.empty((2, self.legs + self.extras))
        times[0], times[1] = _SHORTEST, np.inf
        if self.duration is not None and self.legs == 1:
            times[:] = self.duration
        lower, upper = np.hstack([points.reshape(2, -1), times])
        return lower, upper

    def variable(self, index: int) -> sparse.sparray:
        """The row (1, variables) that picks one variable."""
        return sparse.eye_array(1, self.variables, k=index)

    def gather(self, leg: int, matrices: Sequence[np.ndarray]) -> sparse.sparray:
        """For each row of the matrices: each one's joint values from the leg, then its duration."""
        nodes = len(matrices[0])
        values = self.values(leg, np.stack(matrices, axis=1).reshape(-1, self.basis.size))
        return by_node(nodes, [values], [self.variable(self.durations.start + leg)])

    def values(self, leg: int, matrix: np.ndarray) -> sparse.sparray:
        """The gather of the joint values that each row of `matrix` (rows, size) makes of a leg."""
        size = self.basis.size * self.joints
        own_points = sparse.eye_array(size, self.variables, k=leg * size)
        each_joint = sparse.kron(sparse.csr_array(matrix), sparse.eye_array(self.joints), "csr")
        return each_joint @ own_points

    def nodes(self, leg: int, phases: np.ndarray) -> sparse.sparray:
        """The gather of each node's position, two derivatives by phase, and the leg's duration."""
        return self.gather(leg, [self.basis.at(phases, k) for k in range(3)])

    def node_state(self, leg: int, z: ca.SX) -> JointState:
        """The state at a node, from its vector as `nodes` gathers it."""
        q, first, second = ca.vertsplit(z[:-1], self.joints)
        return JointState.of(self.robots[leg], q, first / z[-1], second / z[-1] ** 2)

    def states(self, curve: Curve, leg: int, phases: np.ndarray) -> JointState:
        """The states (phases, joints) along one leg of a curve."""
        return JointState.of(self.robots[leg], *curve.on_leg(leg, phases))

    def effort_cost(self, curve: Curve) -> float:
        """∫Στ² dt."""
        phases, weights = self.basis.quadrature()
        cost = 0.0
        for leg, duration in enumerate(curve.durations):
            squares = self.states(curve, leg, phases).effort ** 2
            cost += float(duration * weights @ squares.sum(axis=1))
        return cost

    def distance_from(self, points: np.ndarray) -> NodeGroup:
        """A cost on the squared offsets of the control points from `points`."""
        z = ca.SX.sym("z", points.size)
        distance = NodeFunction(z, [], cost=ca.sumsqr(z - points.ravel()))
        return NodeGroup(distance, sparse.eye_array(points.size, self.variables), weights=0.1)

    def junction(self, leg: int, matching: Callable[..., ca.SX]) -> NodeGroup:
        """Equations `matching(a leg's last state, the next one's first, *extras)` = 0."""
        gather = sparse.vstack(
            [self.nodes(leg, np.ones(1)), self.nodes(leg + 1, np.zeros(1))]
            + [self.variable(self.durations.stop + k) for k in range(self.extras)]
        )
        z = ca.SX.sym("z", gather.shape[0])
        end, start, *extras = ca.vertsplit(z, 3 * self.joints + 1)
        rows = matching(self.node_state(leg, end), self.node_state(leg + 1, start), *extras)
        return NodeGroup(NodeFunction(z, [rows]), gather)

    def groups(self, watched: Sequence[np.ndarray]) -> list[NodeGroup]:
        """All but the junctions. `watched` has the phases of each leg's further nodes."""
        groups = []
        for leg, more in enumerate(watched):
            groups += [self._at_nodes(leg, more), *self._inward_steps(leg)]
            for constraint in self.constraints.each:
                if constraint.derivative and np.isfinite(constraint.bound).any():
                    groups.append(self._on_hull(leg, constraint.derivative, constraint.bound))
        if self.stops[-1] is None:
            moving = self.nodes(self.legs - 1, np.ones(1))[self.joints : 3 * self.joints]
            groups.append(_linear(moving / abs(moving).max(), 0.0, 0.0))
        if self.duration is not None and self.legs > 1:
            total = sum(self.variable(self.durations.start + leg) for leg in range(self.legs))
            groups.append(_linear(total, self.duration, self.duration))
        return groups

    def _at_nodes(self, leg: int, more: np.ndarray) -> NodeGroup:
        """The cost and every constraint's rows, at the quadrature's phases and then at `more`."""
        function, rows = self._node_functions[self.robots[leg]]
        phases, weights = self.basis.quadrature()
        lower, upper = [], []
        for own in rows:
            margin = np.full((len(phases) + len(more), own.values.numel()), own.margin)
            margin[[0, len(phases) - 1]] = 0
            lower.append(own.lower + margin)
            upper.append(own.upper - margin)
        return NodeGroup(
            function,
            self.nodes(leg, np.r_[phases, more]),
            weights=np.r_[weights, np.zeros_like(more)],
            lower=np.hstack(lower),
            upper=np.hstack(upper),
        )

    @cached_property
    def _node_functions(self) -> dict[Robot, tuple[NodeFunction, list[NodeRows]]]:
        """One function for each arm, so that the cost and the rows share what they compute."""
        stops = np.array([stop for stop in self.stops if stop is not None])
        functions = {}
        for robot in dict.fromkeys(self.robots):
            z = ca.SX.sym("z", 3 * self.joints + 1)
            state = self.node_state(self.robots.index(robot), z)
            rows = [constraint.node_rows(state, stops) for constraint in self.constraints.each]
            effort = 0.0 if state.effort is None else ca.sumsqr(state.effort)
            haste = ca.sumsqr(state.acceleration / self.bounds["velocity"])
            rate = self.effort_weight * effort + self.time_weight + self.acceleration_weight * haste
            values = [own.values for own in rows]
            functions[robot] = NodeFunction(z, values, cost=z[-1] * rate), rows
        return functions

    def _on_hull(self, leg: int, derivative: int, bound: np.ndarray) -> NodeGroup:
        z = ca.SX.sym("z", self.joints + 1)
        return NodeGroup(
            NodeFunction(z, [z[:-1] / bound / z[-1] ** derivative]),
            self.gather(leg, [self.basis.hull(derivative)]),
            lower=_HULL_MARGIN - 1,
            upper=1 - _HULL_MARGIN,
        )


def by_node(
    nodes: int, own: Sequence[sparse.sparray], shared: Sequence[sparse.sparray]
) -> sparse.sparray:
    """One gather: for each node, its rows of each of `own`, and then all the `shared` rows."""
    stacked, first, picks = sparse.vstack([*own, *shared], "csr"), 0, []
    for part in own:
        picks.append(first + np.arange(part.shape[0]).reshape(nodes, -1))
        first += part.shape[0]
    picks.append(np.tile(np.arange(first, stacked.shape[0]), (nodes, 1)))
    return stacked[np.hstack(picks).ravel()]


def _linear(matrix: sparse.sparray, lower: float, upper: float) -> NodeGroup:
    """Bounds on `matrix @ variables`."""
    z = ca.SX.sym("z")
    return NodeGroup(NodeFunction(z, [z]), matrix, lower=lower, upper=upper)
