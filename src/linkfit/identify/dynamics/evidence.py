"""What the data determined: parameters with error bars, and which joints need more motion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from linkfit.identify import engine
from linkfit.identify.dynamics.design import lossless_terms
from linkfit.identify.inertia import FittedBodies
from linkfit.network import Network
from linkfit.parameter import Parameter
from linkfit.robot import workspace
from linkfit.robot.description import Chain
from linkfit.robot.drive import LINEAR, SHAPES

_NAMES = ("mass", "mx", "my", "mz", "Ixx", "Ixy", "Iyy", "Ixz", "Iyz", "Izz")
_UNITS = ("kg", *["kg·m"] * 3, *["kg·m²"] * 6)
#: Of a joint's effort. A prediction that is less certain is about as poor as a bare URDF's.
_UNCERTAIN = 0.1
#: A column counts if it has this share of the median column's size, and this share of its own to
#: itself. Calibrated axes are slightly askew, which would otherwise pass for further parameters.
_NEGLIGIBLE, _INDEPENDENT = 1e-3, 1e-2
_STILL = 0.02  # Of the fastest joint's speed. That is mere jitter, which shows no friction.
_ONE_WAY = 0.1  # Of a joint's top speed. A return that is slower may be only its overshoot.


def joint_rms(values: np.ndarray) -> np.ndarray:
    """(joints,) from (..., joints)."""
    return np.sqrt(np.mean(values**2, axis=tuple(range(values.ndim - 1))))


@dataclass(frozen=True, eq=False)
class BaseParameters:
    """The sums of the fitted bodies' inertias that any motion could show.

    Each is named for a column in `leads`, and takes a row of `shares` of all the fitted inertias.
    `regressor` (states, joints, inertias of all bodies) is at states all over the limits, which
    have these `postures` and `accelerations`.
    """

    chain: Chain
    bodies: FittedBodies
    regressor: np.ndarray
    postures: np.ndarray
    accelerations: np.ndarray
    leads: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(
        cls, chain: Chain, network: Network, bodies: FittedBodies, speed: float, acceleration: float
    ) -> "BaseParameters":
        """From the regressor's `network`, in motion of about this `speed` and `acceleration`."""
        rng, q = np.random.default_rng(0), workspace.random_configurations(chain, 300, 0)
        v, a = (rng.normal(size=q.shape) * size for size in (speed, acceleration))
        regressor = network(q=q, v=v, a=a, gravity=chain.gravity)["regressor"]
        table = regressor[..., bodies.columns].reshape(q.size, -1)
        sizes = np.linalg.norm(table, axis=0)
        leads: list[int] = []
        # Tensors before moments and masses, and inner links first, as is the custom.
        for column in sorted(range(len(sizes)), key=lambda k: (k // 10, -(k % 10))):
            if sizes[column] > _NEGLIGIBLE * np.median(sizes):
                tried = [*leads, column]
                if linalg.svdvals(table[:, tried] / sizes[tried])[-1] > _INDEPENDENT:
                    leads = tried
        leads.sort()
        shares = np.linalg.lstsq(table[:, leads], table)[0]
        shares[np.abs(shares) < 1e-7] = 0
        return cls(chain, bodies, regressor, q, a, np.array(leads, int), shares)

    @property
    def columns(self) -> np.ndarray:
        """The leads' places among the inertias of all bodies."""
        return self.bodies.columns[self.leads]

    def effects(self, efforts: np.ndarray) -> np.ndarray:
        """The largest share of a joint's `efforts` (joints,) that one unit of each sum causes."""
        sizes = np.sqrt(np.mean(self.regressor[..., self.columns] ** 2, axis=0))
        return (sizes / (efforts[:, None] + 1e-12)).max(axis=0)


@dataclass(frozen=True)
class DriveWeight:
    """A fitted weight of one motor. At `full_scale` it would explain the motor's effort."""

    term: str
    motor: int
    value: float
    full_scale: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence:
    """Fitted `inertias` and drive `weights`, and what the data alone say of them.

    `uncertainty` is that of the base parameters and then the weights. The logs had these RMS
    `efforts` (joints,), and `velocities` (rows, joints).
    """

    base: BaseParameters
    inertias: np.ndarray
    weights: Sequence[DriveWeight]
    uncertainty: engine.Uncertainty
    efforts: np.ndarray
    velocities: np.ndarray

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(term for term in LINEAR if any(w.term == term for w in self.weights))

    def parameters(self) -> Iterator[Parameter]:
        """A star marks a sum with parameters of outer links, which no motion can tell apart."""
        base, chain = self.base, self.base.chain
        values, scales = (
            base.shares @ self.inertias.ravel(),
            _UNCERTAIN / base.effects(self.efforts),
        )
        for k, lead in enumerate(base.leads):
            body, slot = divmod(lead, 10)
            name = f"{base.bodies.names[body]}/{_NAMES[slot]}"
            if np.count_nonzero(base.shares[k]) > 1:
                name += "*"
            yield self.uncertainty.parameter(name, values[k], _UNITS[slot], k, scales[k])
        for k, weight in enumerate(self.weights, len(values)):
            name = f"{chain.joint_names[weight.motor]}/{weight.term}"
            effort, position = ("N", "m") if chain.prismatic[weight.motor] else ("N·m", "rad")
            unit = (LINEAR | SHAPES)[weight.term].format(e=effort, q=position)
            scale = _UNCERTAIN * weight.full_scale
            yield self.uncertainty.parameter(name, weight.value, unit, k, scale)

    def shortcomings(self, coupling: np.ndarray, payload: bool) -> dict[str, str]:
        """For each joint that needs more motion, why. A `payload` needs no joint in particular."""
        reasons, speeds = {}, np.abs(self.velocities).max(axis=0)
        both_ways = np.minimum(self.velocities.max(axis=0), -self.velocities.min(axis=0))
        for j, name in enumerate(self.base.chain.joint_names):
            if not payload and speeds[j] < _STILL * speeds.max():
                reasons[name] = "it hardly moves"
            elif "offset" in self.terms and both_ways[j] < _ONE_WAY * speeds[j]:
                reasons[name] = "it moves one way only, so friction and offset are confused"
            elif (share := self._relative_error(j, coupling)) > _UNCERTAIN:
                amount = f"uncertain by {share:.0%}" if share < 1 else "unknown"
                reasons[name] = f"its effort in postures that the logs do not visit is {amount}"
        return reasons

    def _relative_error(self, joint: int, coupling: np.ndarray) -> float:
        """The median standard error of a joint's effort all over the limits, over its size."""
        base, states = self.base, 40
        rigid, drive = base.regressor[:states, joint], np.zeros((states, len(self.weights)))
        # These count too: a link's inertia can stand in for a rotor, and its weight for a spring.
        terms = lossless_terms(
            base.postures[:states] @ coupling.T, base.accelerations[:states] @ coupling.T
        )
        for k, weight in enumerate(self.weights):
            if weight.term in terms:
                drive[:, k] = terms[weight.term][:, weight.motor] * coupling[weight.motor, joint]
        errors = [self.uncertainty.error(row) for row in np.c_[rigid[:, base.columns], drive]]
        own = engine.rms(rigid[:, base.bodies.columns] @ self.inertias.ravel())
        return float(np.median(errors) / max(self.efforts[joint], own, 1e-300))
