"""What calibration finds that geometry cannot say: how far each joint is from its reading."""

from dataclasses import dataclass, replace

import casadi as ca
import numpy as np

from linkfit.network import Network
from linkfit.network.compensation import Compensation
from linkfit.robot.description import Chain, Setup
from linkfit.robot.dynamics import RigidBodies
from linkfit.robot.kinematics import fixed_placements


@dataclass(frozen=True, eq=False)
class Deflection:
    """A joint yields by `compliance` (joints,), in rad/(N·m), times the torque that holds it up.

    `loaded` is the chain whose weight gives that torque, with gravity in the frame `base`. It is a
    copy, so that fitting inertias later does not move the tool. `compensation` adds to the angles.
    """

    loaded: Chain
    base: str
    compliance: np.ndarray
    compensation: Compensation | None = None

    def carrying(self, chain: Chain | None) -> "Deflection":
        """The same joints under `chain`'s payload, in place of any that they had."""
        payloads = {body.joint: body.payload for body in chain.bodies} if chain else {}
        bodies = []
        for body in self.loaded.bodies:
            payload = payloads.get(body.joint, np.zeros(10))
            inertia = body.inertia - body.payload + payload
            bodies.append(replace(body, inertia=inertia, payload=payload))
        return replace(self, loaded=replace(self.loaded, bodies=tuple(bodies)))

    def under(self, gravity: np.ndarray) -> "Deflection":
        """The same joints under this gravity (3,), in the frame `base`."""
        return replace(self, loaded=replace(self.loaded, gravity=gravity))

    def with_zeros(self, zeros: np.ndarray) -> "Deflection":
        """The joints that yield at `q` as these do at `q + zeros` (joints,)."""
        bodies = tuple(
            replace(body, offset=body.offset + body.multiplier * float(zeros[body.variable]))
            for body in self.loaded.bodies
        )
        return replace(self, loaded=replace(self.loaded, bodies=bodies))

    def load(self, q: ca.SX) -> ca.SX:
        """The efforts (joints,) that hold the arm still."""
        chain, rest = self.loaded, ca.SX.zeros(q.numel())
        inertias = ca.SX(np.array([body.inertia for body in chain.bodies]))
        bodies = RigidBodies(chain, fixed_placements(chain), inertias, ca.SX(chain.gravity))
        return bodies.efforts(q, rest, rest)

    def features(self, q: ca.SX) -> ca.SX:
        """What the compensation sees. Whole turns leave it unchanged, as they do the arm."""
        features, zeros = [], {body.joint: body.offset for body in self.loaded.bodies}
        for j, name in enumerate(self.loaded.joint_names):
            value = q[j] + zeros.get(name, 0.0)
            features += [value] if self.loaded.prismatic[j] else [ca.cos(value), ca.sin(value)]
        return ca.vertcat(*features)

    def offsets(self, q: ca.SX) -> ca.SX:
        """(joints,): each joint's true value less its reading."""
        total = -ca.SX(self.compliance) * self.load(q)
        if self.compensation:
            turning = np.flatnonzero(~self.loaded.prismatic).tolist()
            total[turning] += self.compensation.apply(self.features(q))
        return total

    def network(self, chain: Chain, setup: Setup) -> Network:
        """From `chain`'s readings `q` to the values `deflected`, and `d_deflected_d_q`."""
        fitted, names = self.loaded.joint_names, chain.joint_names
        gravity = chain.gravity if setup.base == self.base else self.loaded.gravity
        now = self.under(gravity).carrying(chain)

        def formula(q: ca.SX) -> dict[str, ca.SX]:
            values = (q[names.index(n)] if n in names else setup.lock.get(n, 0.0) for n in fitted)
            moved = now.offsets(ca.SX(ca.vertcat(*values)))
            own = (moved[fitted.index(n)] if n in fitted else 0.0 for n in names)
            return {"deflected": q + ca.vertcat(*own)}

        shape = chain.lower.shape
        network = Network("deflection", formula, {"q": shape}, shapes={"deflected": shape})
        return network.derivative("deflected", "q")
