"""What the bodies need to move: recursive Newton-Euler, and all that follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import casadi as ca
import numpy as np

from linkfit.network import Network, Weight
from linkfit.network.algebra import Cholesky
from linkfit.robot.description import Chain
from linkfit.robot.drive import Drive
from linkfit.robot.kinematics import (
    Pose,
    fixed_placements,
    geometry_weights,
    joint_motion,
    placements,
)


@dataclass(frozen=True, eq=False)
class _BodyMotion:
    """A body's angular velocity and acceleration, and its origin's acceleration, in its axes."""

    spin: ca.SX
    spin_rate: ca.SX
    acceleration: ca.SX

    def at(self, point: ca.SX) -> ca.SX:
        """The acceleration of a point fixed in the body, less the origin's."""
        return ca.cross(self.spin_rate, point) + ca.cross(self.spin, ca.cross(self.spin, point))


def _wrench(inertia: ca.SX, motion: _BodyMotion) -> tuple[ca.SX, ca.SX]:
    """The force, and the moment about its origin, that give a body its motion."""
    mass, first_moment = inertia[0], inertia[1:4]
    xx, xy, yy, xz, yz, zz = ca.vertsplit(inertia[4:])
    tensor = ca.blockcat([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    moment = tensor @ motion.spin_rate + ca.cross(motion.spin, tensor @ motion.spin)
    return (
        mass * motion.acceleration + motion.at(first_moment),
        moment + ca.cross(first_moment, motion.acceleration),
    )


@dataclass(frozen=True, eq=False)
class RigidBodies:
    """A chain with its placements, inertias (bodies, 10) and gravity (3,) as expressions."""

    chain: Chain
    placed: Sequence[Pose]
    inertias: ca.SX
    gravity: ca.SX

    def efforts(self, q: ca.SX, v: ca.SX, a: ca.SX, weighed: bool = True) -> ca.SX:
        """The joint efforts that produce a motion. A mimic joint's load goes to its driver."""
        bodies, rest = self.chain.bodies, ca.SX.zeros(3)
        joints = [joint_motion(body, q) for body in bodies]
        origins = [(T @ joint).p for T, joint in zip(self.placed, joints, strict=False)]
        # Lifting the base at g stands in for gravity on every body.
        motions = {-1: _BodyMotion(rest, rest, -self.gravity if weighed else rest)}
        for k, body in enumerate(bodies):
            parent = motions[body.parent]
            carried = ca.horzcat(
                parent.spin, parent.spin_rate, parent.acceleration + parent.at(origins[k])
            )
            spin, spin_rate, acceleration = ca.horzsplit(
                joints[k].R.T @ (self.placed[k].R.T @ carried)
            )
            axis = ca.SX(body.axis * body.multiplier)
            rate, rate_change = axis * v[body.variable], axis * a[body.variable]
            if body.prismatic:
                acceleration += rate_change + 2 * ca.cross(spin, rate)
            else:
                spin, spin_rate = spin + rate, spin_rate + rate_change + ca.cross(spin, rate)
            motions[k] = _BodyMotion(spin, spin_rate, acceleration)

        wrenches = [_wrench(self.inertias[k, :].T, motions[k]) for k in range(len(bodies))]
        efforts = ca.SX.zeros(q.numel())
        for k, body in reversed(list(enumerate(bodies))):
            force, moment = wrenches[k]
            along = force if body.prismatic else moment
            efforts[body.variable] += ca.dot(ca.SX(body.axis * body.multiplier), along)
            if body.parent >= 0:
                force, moment = (self.placed[k].R @ (joints[k].R @ part) for part in wrenches[k])
                own_force, own_moment = wrenches[body.parent]
                moment += ca.cross(origins[k], force)
                wrenches[body.parent] = own_force + force, own_moment + moment
        return efforts

    def mass_matrix(self, q: ca.SX) -> ca.SX:
        """Each column is the effort of one unit acceleration.

        The graph keeps the lower half, for which no force is carried inward past the joint.
        """
        n = q.numel()
        columns = [
            self.efforts(q, ca.SX.zeros(n), ca.SX(unit), weighed=False) for unit in np.eye(n)
        ]
        return ca.blockcat([[columns[min(i, j)][max(i, j)] for j in range(n)] for i in range(n)])


@dataclass(frozen=True, eq=False)
class Dynamics:
    """Rigid bodies and, once fitted, their drive, with `weights` as expressions.

    `memory` (motors,) is friction's state. Without it, friction is in steady state.
    """

    bodies: RigidBodies
    drive: Drive | None
    weights: Mapping[str, ca.SX]

    @classmethod
    def of(cls, chain: Chain, drive: Drive | None, weights: Mapping[str, ca.SX]) -> "Dynamics":
        """From `dynamics_weights`."""
        placed = placements(chain, weights["origins"], weights["tilts"])
        return cls(
            RigidBodies(chain, placed, weights["inertias"], weights["gravity"]), drive, weights
        )

    def efforts(self, q: ca.SX, v: ca.SX, a: ca.SX, memory: ca.SX | None = None) -> ca.SX:
        rigid, rest = self.bodies.efforts(q, v, a), ca.SX.zeros(q.numel())
        if self.drive is None:
            return rigid
        load = self.bodies.efforts(q, v if self.drive.centrifugal else rest, rest)
        return rigid + self.drive.efforts(q, v, a, load, memory, self.weights)

    def mass_matrix(self, q: ca.SX) -> ca.SX:
        if self.drive is None:
            return self.bodies.mass_matrix(q)
        gearing = ca.DM(self.drive.gearing)
        return self.bodies.mass_matrix(q) + gearing.T @ ca.diag(self.weights["rotor"]) @ gearing

    def accelerations(self, q: ca.SX, v: ca.SX, tau: ca.SX, memory: ca.SX | None = None) -> ca.SX:
        spare = tau - self.efforts(q, v, ca.SX.zeros(q.numel()), memory)
        return Cholesky(self.mass_matrix(q)).solve(spare)


def dynamics_weights(chain: Chain, drive: Drive | None = None) -> dict[str, Weight]:
    rigid = {
        "inertias": Weight(np.array([body.inertia for body in chain.bodies]), "kg, kg m, kg m²"),
        "gravity": Weight(chain.gravity, "m/s²"),
    }
    return geometry_weights(chain) | rigid | (drive.network_weights() if drive else {})


def inverse_dynamics_network(chain: Chain, drive: Drive | None = None) -> Network:
    def formula(q: ca.SX, v: ca.SX, a: ca.SX, **weights: ca.SX) -> dict[str, ca.SX]:
        return {"tau": Dynamics.of(chain, drive, weights).efforts(q, v, a)}

    n, weights = chain.lower.shape, dynamics_weights(chain, drive)
    return Network("inverse_dynamics", formula, {"q": n, "v": n, "a": n}, weights, {"tau": n})


def mass_matrix_network(chain: Chain, drive: Drive | None = None) -> Network:
    def formula(q: ca.SX, **weights: ca.SX) -> dict[str, ca.SX]:
        return {"mass": Dynamics.of(chain, drive, weights).mass_matrix(q)}

    n, weights = chain.lower.shape, dynamics_weights(chain, drive)
    return Network("mass_matrix", formula, {"q": n}, weights, {"mass": n + n})


def forward_dynamics_network(chain: Chain, drive: Drive | None = None) -> Network:
    def formula(q: ca.SX, v: ca.SX, tau: ca.SX, **weights: ca.SX) -> dict[str, ca.SX]:
        return {"a": Dynamics.of(chain, drive, weights).accelerations(q, v, tau)}

    n, weights = chain.lower.shape, dynamics_weights(chain, drive)
    return Network("forward_dynamics", formula, {"q": n, "v": n, "tau": n}, weights, {"a": n})


def bodies_network(chain: Chain) -> Network:
    """The efforts of the rigid bodies alone. Only their inertias and gravity are weights."""

    def formula(q: ca.SX, v: ca.SX, a: ca.SX, inertias: ca.SX, gravity: ca.SX) -> dict[str, ca.SX]:
        bodies = RigidBodies(chain, fixed_placements(chain), inertias, gravity)
        return {"tau": bodies.efforts(q, v, a)}

    n, every = chain.lower.shape, dynamics_weights(chain)
    weights = {name: every[name] for name in ("inertias", "gravity")}
    return Network("bodies", formula, {"q": n, "v": n, "a": n}, weights, {"tau": n})


def regressor_network(chain: Chain) -> Network:
    """Efforts are linear in the inertias, so their derivative is the regressor."""
    n, size = chain.lower.shape, 10 * len(chain.bodies)

    def formula(q: ca.SX, v: ca.SX, a: ca.SX, gravity: ca.SX) -> dict[str, ca.SX]:
        inertias = ca.SX.sym("inertias", size)
        rows = ca.reshape(inertias, 10, -1).T
        bodies = RigidBodies(chain, fixed_placements(chain), rows, gravity)
        return {"regressor": ca.jtimes(bodies.efforts(q, v, a), inertias, ca.SX.eye(*n), True).T}

    inputs, weights = {"q": n, "v": n, "a": n}, {"gravity": Weight(chain.gravity, "m/s²")}
    return Network("regressor", formula, inputs, weights, {"regressor": (*n, size)})
