"""A motion as a program: its variables, and the groups that keep its limits.

The variables are each leg's control points, then the legs' durations, then any extras. Speed,
acceleration and jerk are bounded through their control points, which holds at every instant.
Efforts and the box are bounded at nodes, with a margin, and checked between them afterwards.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi as ca
import numpy as np
from scipy import sparse

from linkfit.motion.limits import Bounds
from linkfit.motion.program import Group, Local
from linkfit.motion.splines import Basis, Curve
from linkfit.robot.robot import Robot

_MARGIN = 3e-3  # Of an effort limit.
_CLEARANCE = 5e-4  # Metres inside the box.
_SHORTEST = 1e-3  # Seconds, for one leg.


@dataclass(frozen=True, eq=False)
class Layout:
    """`robots` has each leg's arm. `stops` holds the configuration at the start of each leg and at
    the end of the last, or None where it is free. The motion starts and ends at rest.

    The cost is `effort_price` x ∫Στ² dt + `time_price` x the duration. `rush_price` is for
    accelerations, which would otherwise be wild in a light wrist, where they cost no effort. If
    `duration` is given, the legs add up to it.
    """

    robots: Sequence[Robot]
    bounds: Bounds
    basis: Basis
    stops: Sequence[np.ndarray | None]
    effort_price: float
    time_price: float = 0.0
    rush_price: float = 0.0
    duration: float | None = None
    extras: int = 0

    @property
    def joints(self) -> int:
        return len(self.bounds.lower)

    @property
    def legs(self) -> int:
        return len(self.robots)

    @property
    def first_duration(self) -> int:
        return self.legs * self.basis.size * self.joints

    @property
    def variables(self) -> int:
        return self.first_duration + self.legs + self.extras

    def pack(self, curve: Curve, extras: Sequence[float] = ()) -> np.ndarray:
        return np.r_[np.ravel(curve.points), curve.durations, extras]

    def unpack(self, x: np.ndarray) -> Curve:
        points = x[: self.first_duration].reshape(self.legs, -1, self.joints)
        return Curve(self.basis, list(points), x[self.first_duration :][: self.legs])

    def variable_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Three equal control points at an end mean no speed and no acceleration there."""
        shape = (2, self.legs, self.basis.size, self.joints)
        points = np.broadcast_to(
            np.array([self.bounds.lower, self.bounds.upper])[:, None, None], shape
        ).copy()
        for k, stop in enumerate(self.stops):
            count = 3 if k in (0, self.legs) else 1
            if stop is not None and k < self.legs:
                points[:, k, :count] = stop
            if stop is not None and k > 0:
                points[:, k - 1, -count:] = stop
        times = (
            (_SHORTEST, np.inf) if self.duration is None or self.legs > 1 else (self.duration,) * 2
        )
        lower, upper = (
            np.r_[p.ravel(), np.full(self.legs + self.extras, t)]
            for p, t in zip(points, times, strict=True)
        )
        return lower, upper

    def variable(self, index: int) -> sparse.sparray:
        return sparse.eye_array(1, self.variables, k=index)

    def gather(self, leg: int, matrices: Sequence[np.ndarray]) -> sparse.sparray:
        """For each row of the matrices: each one's joint values from the leg, then its duration."""
        n, nodes = self.joints, len(matrices[0])
        own = sparse.eye_array(self.basis.size * n, self.variables, k=leg * self.basis.size * n)
        values = (
            sparse.kron(
                sparse.csr_array(np.stack(matrices, axis=1).reshape(-1, self.basis.size)),
                sparse.eye_array(n),
                "csr",
            )
            @ own
        )
        stacked = sparse.vstack([values, self.variable(self.first_duration + leg)], "csr")
        rows = np.column_stack(
            [np.arange(values.shape[0]).reshape(nodes, -1), np.full(nodes, values.shape[0])]
        )
        return stacked[rows.ravel()]

    def states(self, leg: int, phases: np.ndarray) -> sparse.sparray:
        """The gather for `state`."""
        return self.gather(leg, [self.basis.at(phases, k) for k in range(3)])

    def state(self, z: ca.SX) -> tuple[ca.SX, ca.SX, ca.SX, ca.SX]:
        """Position, velocity, acceleration and the leg's duration."""
        q, slope, curve = ca.vertsplit(z[: 3 * self.joints], self.joints)
        duration = z[3 * self.joints]
        return q, slope / duration, curve / duration**2, duration

    def efforts(self, leg: int, z: ca.SX) -> ca.SX:
        q, v, a, _ = self.state(z)
        return self.robots[leg].compiled("inverse_dynamics").apply(q=q, v=v, a=a)["tau"]

    @cached_property
    def _effort_locals(self) -> dict[Robot, Local]:
        def local(leg: int) -> Local:
            def formula(z: ca.SX) -> tuple[ca.SX, ca.SX]:
                tau, (_, _, a, duration) = self.efforts(leg, z), self.state(z)
                rush = self.rush_price * ca.sumsqr(a / self.bounds.velocity)
                rate = self.effort_price * ca.sumsqr(tau) + self.time_price + rush
                return duration * rate, tau / self.bounds.effort

            return Local(3 * self.joints + 1, formula)

        return {robot: local(leg) for leg, robot in enumerate(self.robots) if robot.has_inertias}

    @cached_property
    def _box(self) -> tuple[Local, np.ndarray]:
        """The excess of each moving point over each face, and how far inside it must stay."""
        skeleton, box = self.robots[0].compiled("skeleton"), self.bounds.box
        spread = np.ptp(self.robots[0].skeleton(self.robots[0].random_configurations(20)), axis=0)
        points, faces = np.nonzero(np.isfinite(box) & (np.tile(spread, 2) > 1e-9))

        def formula(z: ca.SX) -> tuple[float, ca.SX]:
            p = skeleton.apply(q=z[:-1])["points"]
            pairs = zip(points.tolist(), faces.tolist(), strict=True)
            return 0.0, ca.vertcat(
                ca.SX(0, 1), *((p[k, f % 3] - box[f]) * (1 if f >= 3 else -1) for k, f in pairs)
            )

        # A motion that must pass closer to a face than the clearance may keep that distance.
        stops = np.array([stop for stop in self.stops if stop is not None])
        closest = self.bounds.box_excess(self.robots[0].skeleton(stops)).max(axis=0)[points, faces]
        return Local(self.joints + 1, formula), np.maximum(closest + 1e-9, -_CLEARANCE)

    def _rating(self, leg: int, order: int, limit: np.ndarray) -> Group:
        def formula(z: ca.SX) -> tuple[float, ca.SX]:
            return 0.0, z[:-1] / limit / z[-1] ** order

        hull = self.basis.hull(order)
        return Group(
            Local(self.joints + 1, formula),
            self.gather(leg, [hull]),
            np.zeros(len(hull)),
            -1 + 1e-5,
            1 - 1e-5,
        )

    def junction(
        self, leg: int, matching: Callable[[ca.SX, ca.SX], ca.SX], *more: sparse.sparray
    ) -> Group:
        """Equations between a leg's end and the next one's start; the second vector has `more`."""
        size = 3 * self.joints + 1
        gather = sparse.vstack(
            [self.states(leg, np.ones(1)), self.states(leg + 1, np.zeros(1)), *more]
        )
        return Group(
            Local(gather.shape[0], lambda z: (0.0, matching(z[:size], z[size:]))),
            gather,
            np.zeros(1),
        )

    def linear(self, matrix: sparse.sparray, value: float = 0.0) -> Group:
        return Group(Local(1, lambda z: (0.0, z)), matrix, np.zeros(matrix.shape[0]), value, value)

    def groups(self, watched: Sequence[np.ndarray]) -> list[Group]:
        """All but the junctions. `watched` has each leg's further nodes."""
        bounds, groups = self.bounds, []
        nodes, weights = self.basis.quadrature()
        for leg, (robot, more) in enumerate(zip(self.robots, watched, strict=True)):
            phases, shares = np.r_[nodes, more], np.r_[weights, 0 * more]
            if robot.has_inertias:
                top = np.full((len(phases), self.joints), 1 - _MARGIN)
                top[[0, len(nodes) - 1]] = 1  # An end may be fixed, and as close as it is.
                groups.append(
                    Group(self._effort_locals[robot], self.states(leg, phases), shares, -top, top)
                )
            if bounds.boxed:
                local, inside = self._box
                groups.append(
                    Group(
                        local,
                        self.gather(leg, [self.basis.at(phases)]),
                        0 * shares,
                        -np.inf,
                        inside,
                    )
                )
            for order, limit in enumerate((bounds.velocity, bounds.acceleration, bounds.jerk), 1):
                if np.isfinite(limit).any():
                    groups.append(self._rating(leg, order, limit))
        if self.stops[-1] is None:
            resting = self.states(self.legs - 1, np.ones(1))[self.joints : 3 * self.joints]
            groups.append(self.linear(resting / abs(resting).max()))
        if self.duration is not None and self.legs > 1:
            total = sum(self.variable(self.first_duration + leg) for leg in range(self.legs))
            groups.append(self.linear(total, self.duration))
        return groups
