"""Robot: one arm, and what can be asked of it."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.errors import LinkfitError, unknown_name
from linkfit.network import Network
from linkfit.robot import dynamics, frames, kinematics, workspace
from linkfit.robot.chain import chain_notes, make_chain
from linkfit.robot.deflection import Deflection
from linkfit.robot.description import Chain, Mechanism, Setup
from linkfit.robot.drive import Drive, stated_drive, why_forces_unknown
from linkfit.robot.limits import least_rating, soft_range, unused_notes
from linkfit.robot.lumping import lumped_inertias
from linkfit.robot.payload import Payload, PayloadLike, payload_parameters
from linkfit.robot.records import CalibrationRecord, DynamicsRecord, IkNet, LogFormat
from linkfit.robot.shapes import why_unknown

if TYPE_CHECKING:
    from linkfit.collision.checker import Checker, Clearance
    from linkfit.collision.scene import Scene
    from linkfit.robot.checkers import Checkers

_KINEMATICS = {
    "pose": kinematics.pose_network,
    "jacobian": kinematics.jacobian_network,
    "skeleton": kinematics.skeleton_network,
}
_DYNAMICS = {
    "mass_matrix": dynamics.mass_matrix_network,
    "inverse_dynamics": dynamics.inverse_dynamics_network,
    "forward_dynamics": dynamics.forward_dynamics_network,
}
#: A mass matrix whose eigenvalues differ by more is singular but for rounding.
_SINGULAR = 1e-14


def _direct(name: str) -> "cached_property[Callable[..., np.ndarray]]":
    return cached_property(lambda robot: robot.compiled(name).direct())


@dataclass(frozen=True, eq=False, repr=False)
class Robot:
    """An arm from its base to its tool. Make one with `linkfit.load`.

    Joints are the independent ones, base to tip, in radians or metres. Every array call takes any
    leading batch axes. A robot never changes: a job returns another, with the fields that it fills.
    """

    mechanism: Mechanism
    setup: Setup
    _: KW_ONLY
    #: The mechanism before any fit, or None if it is still that.
    nominal: Mechanism | None = None
    calibration: CalibrationRecord | None = None
    deflection: Deflection | None = None
    fitted_drive: Drive | None = None
    dynamics_fit: DynamicsRecord | None = None
    log_format: LogFormat | None = None
    ik_net: IkNet | None = None
    #: Whether no `base=` was given at loading, so that the base is the file's or the model's.
    base_is_default: bool = False
    #: What loading assumed, a sentence for each thing.
    assumptions: tuple[str, ...] = ()
    #: The parts of a model file that linkfit does not know. They are only saved again.
    unknown_sections: Mapping[str, Any] = field(default_factory=dict)
    _compiled: dict[str, Network] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"Robot({self.name!r}, {self.base} to {self.tip}, {len(self.joint_names)} joints)"

    @cached_property
    def chain(self) -> Chain:
        """The moving bodies, from which all the networks are made."""
        chain = make_chain(self.mechanism, self.setup)
        if self.deflection is None:
            return chain
        return replace(chain, deflection=self.deflection.network(chain, self.setup))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed or left out, a sentence for each thing."""
        notes, mjcf = list(self.assumptions), self.mechanism.mjcf
        if mjcf and mjcf.unread:
            notes.append(f"The dynamics leave out the file's {', '.join(mjcf.unread)}.")
        notes += chain_notes(self.chain)
        fitted = self.fitted_drive.joint_names if self.fitted_drive else ()
        notes += unused_notes(self.mechanism, self.chain, fitted)
        calibrated = self.deflection.loaded.joint_names if self.deflection else ()
        if held := ", ".join(name for name in calibrated if name not in self.joint_names):
            notes.append(
                f"The calibrated deflection of {held} is left out: the chain in use holds it rigid."
            )
        return tuple(notes)

    @property
    def name(self) -> str:
        return self.mechanism.name

    @property
    def base(self) -> str:
        return self.setup.base

    @property
    def tip(self) -> str:
        return self.setup.tip

    @property
    def joint_names(self) -> list[str]:
        return list(self.chain.joint_names)

    @property
    def prismatic(self) -> np.ndarray:
        return self.chain.prismatic.copy()

    @property
    def lower(self) -> np.ndarray:
        return self.chain.lower.copy()

    @property
    def upper(self) -> np.ndarray:
        return self.chain.upper.copy()

    @property
    def velocity_limit(self) -> np.ndarray:
        return self.chain.velocity_limit.copy()

    @property
    def acceleration_limit(self) -> np.ndarray:
        return least_rating(self.mechanism, self.chain, "acceleration_limit")

    @property
    def jerk_limit(self) -> np.ndarray:
        return least_rating(self.mechanism, self.chain, "jerk_limit")

    @property
    def soft_limits(self) -> np.ndarray:
        """(2, joints): the range that motions keep to, which lies within `lower` and `upper`."""
        return self._soft_range.copy()

    @cached_property
    def _soft_range(self) -> np.ndarray:
        return soft_range(self.mechanism, self.chain)

    @property
    def effort_limit(self) -> np.ndarray:
        return self.chain.effort_limit.copy()

    @property
    def gravity(self) -> np.ndarray:
        """(3,) in the base frame."""
        return self.chain.gravity.copy()

    @property
    def has_inertias(self) -> bool:
        return any((body.inertia != body.payload).any() for body in self.chain.bodies)

    @cached_property
    def drive(self) -> Drive | None:
        """Rotor inertia and friction: the fitted ones, or else any that the file states."""
        if self.fitted_drive:
            return self.fitted_drive.on(self.joint_names, self.setup.lock)
        return stated_drive(self.chain, self.mechanism.mjcf) if self.mechanism.mjcf else None

    @property
    def folded_tool(self) -> np.ndarray:
        """The tool offset (4, 4) that the user gave, and that calibration made part of the tip."""
        if self.calibration and self.calibration.tip == self.tip:
            return self.calibration.folded_tool
        return np.eye(4)

    @property
    def payload(self) -> Payload | None:
        """What the tip carries, in the tool's frame."""
        if self.tip not in self.setup.payload:
            return None
        T_tool_tip = frames.invert(self.setup.T_tip_tool)
        carried = frames.transform_parameters(T_tool_tip, self.setup.payload[self.tip])
        body = frames.inertia_from_parameters(carried)
        return Payload(body.mass, body.centre, body.tensor)

    def carrying(self, payload: PayloadLike) -> "Robot":
        """The robot with this at its tool too: a mass in kg, or a `Payload`."""
        added = frames.transform_parameters(self.setup.T_tip_tool, payload_parameters(payload))
        if not added.any():
            return self
        carried = {**self.setup.payload, self.tip: self.setup.payload.get(self.tip, 0) + added}
        return replace(self, setup=replace(self.setup, payload=carried))

    @cached_property
    def reach(self) -> float:
        """A bound on the tool's distance from the first joint, in metres."""
        ball = workspace.bounding_ball(self.chain)
        first = self.chain.bodies[0].T_parent_body[:3, 3]
        return ball.radius + float(np.linalg.norm(ball.centre - first))

    def random_configurations(self, count: int, seed: int = 0) -> np.ndarray:
        """(count, joints), uniform within the limits, and free of any known self-collision."""
        if not self.has_shapes:
            return workspace.random_configurations(self.chain, count, seed)
        return self.checkers.free_configurations(count, seed)

    @cached_property
    def why_no_shapes(self) -> str | None:
        """Why collisions cannot be checked, as a sentence; or None if they can."""
        return why_unknown(self.mechanism, self.setup)

    @property
    def has_shapes(self) -> bool:
        return self.why_no_shapes is None

    @cached_property
    def checkers(self) -> "Checkers":
        if self.why_no_shapes:
            raise LinkfitError(f"Collisions cannot be checked. {self.why_no_shapes}")
        from linkfit.robot.checkers import Checkers  # It loads Numba.

        return Checkers(self.mechanism, self.setup, self.chain)

    def checker(self, scene: "Scene | None" = None) -> "Checker":
        return self.checkers.of(scene)

    def collides(
        self, q: ArrayLike, scene: "Scene | None" = None, threads: int | None = None
    ) -> np.ndarray:
        """(...,): whether the arm touches itself or the scene. It never misses a contact."""
        return self.checker(scene).collides(q, threads)

    def clearance(
        self, q: ArrayLike, scene: "Scene | None" = None, threads: int | None = None
    ) -> "Clearance":
        """The least `distance` (...,) within the arm or to the scene, and what it is `between`."""
        return self.checker(scene).clearance(q, threads)

    def __getstate__(self) -> dict[str, Any]:
        native = ("checkers", "_direct_")
        return {name: value for name, value in vars(self).items() if not name.startswith(native)}

    def network(self, name: str) -> Network:
        """One of the arm's specialised networks, with its physical weights still symbolic.

        They are pose, jacobian, skeleton, mass_matrix, inverse_dynamics and forward_dynamics.
        """
        network = _KINEMATICS[name](self.chain) if name in _KINEMATICS else self._dynamics(name)
        return network.labelled(dict.fromkeys(network.inputs, self.chain.joint_names))

    def _dynamics(self, name: str) -> Network:
        if name not in _DYNAMICS:
            raise unknown_name("network", name, [*_KINEMATICS, *_DYNAMICS])
        if not self.has_inertias:
            raise LinkfitError(
                f"{self.name} has no masses or inertias, so its dynamics are unknown. "
                "Add <inertial> elements to its links, or fit its dynamics to a log."
            )
        if cause := why_forces_unknown(self.chain, self.mechanism.mjcf):
            raise LinkfitError(cause)
        if name == "forward_dynamics":
            self._check_every_joint_moves_mass()
        return _DYNAMICS[name](self.chain, self.drive)

    def compiled(self, name: str) -> Network:
        """The same network with its weights folded in, built once."""
        if name not in self._compiled:
            lumped = {"inertias": lumped_inertias(self.chain)} if name in _DYNAMICS else {}
            self._compiled[name] = self.network(name).bind(**lumped)
        return self._compiled[name]

    _direct_pose = _direct("pose")
    _direct_jacobian = _direct("jacobian")
    _direct_skeleton = _direct("skeleton")
    _direct_mass = _direct("mass_matrix")
    _direct_efforts = _direct("inverse_dynamics")
    _direct_accelerations = _direct("forward_dynamics")

    def _check_every_joint_moves_mass(self) -> None:
        anywhere = workspace.random_configurations(self.chain, 4, 0)
        values, vectors = np.linalg.eigh(self.mass_matrix(anywhere))
        if (values[:, 0] <= _SINGULAR * values[:, -1]).all():
            joint = self.joint_names[np.abs(vectors[0, :, 0]).argmax()]
            raise LinkfitError(
                f"{self.name}: joint {joint} moves no inertia, so its acceleration is undefined. "
                "Give the links after it a mass and an inertia, or hold the joint with `lock=`.",
                joint=joint,
            )

    def forward_kinematics(
        self, q: ArrayLike, threads: int | None = None, device: str = "cpu"
    ) -> np.ndarray:
        """`T_base_tool`, (..., 4, 4)."""
        return self._direct_pose(q, threads, device)

    def jacobian(self, q: ArrayLike, threads: int | None = None, device: str = "cpu") -> np.ndarray:
        """(..., 6, joints): the tool origin's velocity, then the angular one, in base axes."""
        return self._direct_jacobian(q, threads, device)

    def skeleton(self, q: ArrayLike, threads: int | None = None, device: str = "cpu") -> np.ndarray:
        """(..., points, 3): the base, each joint's origin and the tool, in the base frame."""
        return self._direct_skeleton(q, threads, device)

    def mass_matrix(
        self, q: ArrayLike, threads: int | None = None, device: str = "cpu"
    ) -> np.ndarray:
        """(..., joints, joints)."""
        return self._direct_mass(q, threads, device)

    def inverse_dynamics(
        self,
        q: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        threads: int | None = None,
        device: str = "cpu",
    ) -> np.ndarray:
        """The efforts (..., joints), in N·m or N, that give acceleration `a`."""
        return self._direct_efforts(q, v, a, threads, device)

    def forward_dynamics(
        self,
        q: ArrayLike,
        v: ArrayLike,
        tau: ArrayLike,
        threads: int | None = None,
        device: str = "cpu",
    ) -> np.ndarray:
        """The accelerations (..., joints) that efforts `tau` give."""
        return self._direct_accelerations(q, v, tau, threads, device)

    def mean_gravity_load(self, q: np.ndarray) -> np.ndarray:
        """(joints,): the mean size of gravity's effort over the configurations (rows, joints)."""
        still = np.zeros_like(q)
        rigid = dynamics.inverse_dynamics_network(self.chain, None).bind()
        return np.abs(rigid(q=q, v=still, a=still)["tau"]).mean(axis=0)
