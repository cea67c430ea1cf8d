"""What a fit on simulation error varies, and where it starts."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from linkfit.identify import engine, inertia
from linkfit.identify.dynamics.windows import Windows
from linkfit.identify.inertia import InertiaSpace
from linkfit.robot.drive import Drive
from linkfit.robot.dynamics import inverse_dynamics_network, mass_matrix_network
from linkfit.robot.robot import Robot

FRICTION = ("viscous", "sigmoid", "power")
_WELL_MEASURED = 30.0  # How much better than by the prior.
_SHARPEST = 3.0  # The natural logarithm of how far sharpness may rise from its start.


@dataclass(frozen=True, eq=False)
class Unknowns:
    """A vector holds the changes of `space`, then a value a motor for each of `scales`.

    The inertias are `fixed` (bodies, 10), plus those of `space` on the bodies `varied`. A drive's
    weight is its scale times its value, or for sharpness times the value's exponential. `slack` is
    how far the inertias are expected to lie from their prior.
    """

    space: InertiaSpace
    fixed: np.ndarray
    varied: np.ndarray
    drive: Drive | None
    scales: dict[str, np.ndarray]
    slack: float

    @property
    def names(self) -> list[str]:
        """The network's weights that vary."""
        return ["inertias", *self.scales]

    @property
    def labels(self) -> np.ndarray:
        """The weight that each element of a vector belongs to."""
        return np.repeat(self.names, [self.space.size, *map(len, self.scales.values())])

    @property
    def start(self) -> np.ndarray:
        return 0.02 * np.isin(self.labels, ("rotor", *FRICTION))

    @property
    def pull(self) -> np.ndarray:
        """The prior's weight on each element."""
        return np.where(self.labels == "inertias", 1 / self.slack, 0.5)

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        lower = np.where(np.isin(self.labels, ("rotor", *FRICTION)), 0.0, -np.inf)
        return lower, np.where(self.labels == "sharpness", _SHARPEST, np.inf)

    def free(self, terms: Collection[str]) -> np.ndarray:
        """The elements in use when friction has only these terms."""
        unused = [term for term in FRICTION if term not in terms]
        return ~np.isin(self.labels, unused + ["sharpness"] * ("sigmoid" in unused))

    def at(self, x: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The weights, and the derivatives of them all, flattened in order, by `x`."""
        own, slopes = self.space.at(x[: self.space.size])
        weights = {"inertias": self.fixed.copy()}
        weights["inertias"][self.varied] += own
        blocks = [np.kron(np.eye(len(self.fixed))[:, self.varied], np.eye(10)) @ slopes]
        for name, scale in self.scales.items():
            value = x[self.labels == name]
            weights[name] = scale * (np.exp(value) if name == "sharpness" else value)
            blocks.append(np.diag(weights[name] if name == "sharpness" else scale))
        return weights, linalg.block_diag(*blocks)


@dataclass(frozen=True, eq=False)
class Chart:
    """Coordinates near `origin` in which the well-measured sums of inertias are linear.

    Those sums are curved in `space`, so precise data leave a narrow, bent valley in which least
    squares stalls. `sums` (k, inertias) picks them out. They equal `level` + `tilt` times the
    coordinates, and are brought to that value by a move along `normals` (inertias, k).
    """

    space: InertiaSpace
    origin: np.ndarray
    sums: np.ndarray
    level: np.ndarray
    tilt: np.ndarray
    normals: np.ndarray

    @classmethod
    def about(cls, unknowns: Unknowns, x: np.ndarray, jacobian: np.ndarray) -> "Chart":
        """`jacobian` (..., weights) is that of the residuals, in units of their noise."""
        space, columns = unknowns.space, (10 * unknowns.varied[:, None] + np.arange(10)).ravel()
        inertias, slopes = space.at(x[: space.size])
        seen = jacobian.reshape(-1, jacobian.shape[-1])[:, columns]
        left, sizes, right = np.linalg.svd(seen @ slopes, full_matrices=False)
        well = sizes > _WELL_MEASURED
        sums = (left[:, well] / sizes[well]).T @ seen
        tilt = sums @ slopes
        return cls(
            space, x, sums, sums @ inertias.ravel() - tilt @ x[: space.size], tilt, right[well].T
        )

    def at(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The vector at coordinates `y`, and its derivatives. NaN if no possible body is there."""
        size, x, turn = self.space.size, y.copy(), np.eye(len(y))
        for _ in range(12):
            inertias, slopes = self.space.at(x[:size])
            miss = self.sums @ inertias.ravel() - self.level - self.tilt @ y[:size]
            if not np.abs(miss).max(initial=0.0) < 1e6:
                break
            back = self.normals @ np.linalg.pinv(self.sums @ slopes @ self.normals)
            if np.abs(miss).max(initial=0.0) < 1e-9:
                turn[:size, :size] += back @ (self.tilt - self.sums @ slopes)
                return x, turn
            x[:size] -= back @ miss
        return np.full(len(y), np.nan), turn


def payload_unknowns(robot: Robot) -> Unknowns:
    """One more body at the tool. The arm and its drive stay as they are."""
    chain = robot.chain
    fixed = np.array([body.inertia for body in chain.bodies])
    guess = inertia.blob(
        0.03 * fixed[:, 0].sum(), chain.T_last_tool[:3, 3], robot.reach / 20 + 0.01
    )
    space = InertiaSpace.about(guess[None])
    return Unknowns(space, fixed, np.array([chain.depth - 1]), robot.drive, {}, 3.0)


def arm_unknowns(robot: Robot, windows: Windows, coupling: np.ndarray, driven: bool) -> Unknowns:
    """All inertias and friction; and rotor inertias and offsets if the arm is `driven`."""
    prior = inertia.priors(robot.chain) if robot.has_inertias else _guesses(robot)
    drive = Drive.idle(robot.joint_names, coupling)
    rigid = _rigid(robot, prior, windows)
    if driven and not robot.has_inertias:
        prior = prior * engine.rms(windows.effort) / engine.rms(rigid[0])
        rigid = _rigid(robot, prior, windows)
    moving = _sizes(windows.v @ coupling.T)
    speed = np.maximum(moving, 0.1 * moving.max())
    mass = np.diagonal(rigid[1], axis1=-2, axis2=-1).mean(axis=(0, 1))
    # A free swing's efforts cancel, so its scale is the effort of its accelerations alone.
    effort = _sizes(windows.effort @ drive.loading.T) if driven else mass * _sizes(windows.a)
    effort = np.maximum(effort, 1e-3 * effort.max())
    scales = {"viscous": effort / speed, "sigmoid": effort, "power": effort / np.sqrt(speed)}
    scales["sharpness"] = 15 / speed
    kept = {"creep": speed / 20}
    if driven:
        # A geared wrist's rotor outweighs its link, and starting light would make friction stiff.
        pushes = _sizes(windows.a @ coupling.T)
        rotor = np.maximum(mass, 10 * effort / np.maximum(pushes, 0.1 * pushes.max()))
        scales |= {"rotor": rotor, "offset": effort}
    elif robot.drive and list(robot.drive.joint_names) == robot.joint_names:
        kept["rotor"] = robot.drive.weights["rotor"]
    return Unknowns(
        InertiaSpace.about(prior),
        np.zeros_like(prior),
        np.arange(len(prior)),
        replace(drive, weights={**drive.weights, **kept}),
        scales,
        1.0 if robot.has_inertias else 3.0,
    )


def _guesses(robot: Robot) -> np.ndarray:
    """Wide bodies, since the last link's length is often not in the file at all."""
    spans = inertia.link_spans(robot.chain)
    radius = max(np.linalg.norm(spans, axis=1).max() / 3, 0.05)
    return np.array([inertia.blob(0.7**k, span / 2, radius) for k, span in enumerate(spans)])


def _sizes(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(values**2, axis=(0, 1)))


def _rigid(robot: Robot, inertias: np.ndarray, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
    """The efforts and mass matrices along the windows of bodies with these inertias."""
    inverse, mass = inverse_dynamics_network(robot.chain), mass_matrix_network(robot.chain)
    efforts = inverse(q=windows.q, v=windows.v, a=windows.a, inertias=inertias)["tau"]
    return efforts, mass(q=windows.q, inertias=inertias)["mass"]
