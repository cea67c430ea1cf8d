"""The motion to record, so that a fit of the dynamics learns the most."""

from dataclasses import replace

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from linkfit.errors import LinkfitError
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.constraints.position import resting_posture
from linkfit.motion.layout import MotionLayout
from linkfit.motion.limits import Limits
from linkfit.motion.optimise import optimise, sampled
from linkfit.motion.splines import AT_REST, Curve, SplineBasis
from linkfit.motion.trajectory import Trajectory, check_timing
from linkfit.network import Network
from linkfit.robot.dynamics import regressor_network
from linkfit.robot.robot import Robot

MIN_DURATION, MAX_DURATION = 3.0, 120.0  # Seconds: enough pieces to move, and few to solve for.
_PIECE = 0.4  # Seconds. Shorter pieces would shake the links, which a rigid model cannot explain.
_PENALTIES = (30.0, 300.0)  # Soft limits first let the search roam, and firm ones then draw it in.
_REFERENCE_STATES = 500  # Drawn from all over the limits, to stand for wherever the model is used.
_UNSEEN = 1e-3  # Of the largest singular value. Below it, parameters hardly show in any effort.
_PRIOR = 1e-5  # Information that keeps the variance finite while the motion is still poor.


def excite(
    robot: Robot,
    limits: Limits,
    *,
    duration: float = 20.0,
    start: ArrayLike | None = None,
    rate: float = 1000.0,
    seed: int = 0,
) -> Trajectory:
    """A motion from rest at `start` and back, within `limits.box`, at half speed unless told.

    It minimises the variance that a fit would have in predicting efforts all over the limits. An
    arm with no inertias needs an acceleration limit, since its efforts cannot be checked.
    Collisions are not checked, not even of the arm with itself.
    """
    check_timing(rate, duration)
    if limits.box is None:
        raise LinkfitError(
            "The motion sweeps all the room that it is given. State that room with `box=` among "
            "the limits: XMIN,YMIN,ZMIN,XMAX,YMAX,ZMAX."
        )
    if not MIN_DURATION <= duration <= MAX_DURATION:
        raise LinkfitError(
            f"`duration=` must be {MIN_DURATION:g} to {MAX_DURATION:g} s. "
            "For more, use several seeds."
        )
    if limits.velocity is None:
        limits = replace(limits, velocity=robot.velocity_limit / 2)
    constraints = Constraints(robot, limits)
    first = constraints.checked_posture("start", resting_posture(robot) if start is None else start)
    basis = SplineBasis(np.linspace(0, 1, round(duration / _PIECE) + 1))
    layout = MotionLayout(
        [robot], constraints, basis, [first, first], duration=duration, roams=True
    )
    points = _most_informative(layout, first, duration, seed)
    guess = layout.pack(Curve(basis, [points], np.array([duration])))
    # The search only penalised the limits, so take the nearest motion that keeps them.
    x = optimise(layout, [layout.distance_from(points)], [guess], rate)
    return sampled(layout, layout.unpack(x), rate)


def _information_network(layout: MotionLayout) -> Network:
    """One state's rows of the regressor, with the drive's, in units of each joint's strength."""
    rigid, bounds = regressor_network(layout.robots[0].chain), layout.bounds
    noise = np.where(np.isfinite(bounds["effort"]), bounds["effort"], 1.0)

    def formula(state: ca.SX) -> dict[str, ca.SX]:
        q, v, a = ca.horzsplit(state.T)
        # The rotor's inertia, viscous and Coulomb friction, and an offset.
        drive = (a, v, ca.tanh(10 * v / bounds["velocity"]), ca.SX.ones(layout.joints))
        rows = ca.horzcat(rigid.apply(q=q, v=v, a=a)["regressor"], *map(ca.diag, drive))
        return {"rows": ca.diag(1 / noise) @ rows}

    return Network("information", formula, {"state": (3, layout.joints)})


def _gradient_network(layout: MotionLayout, information: Network) -> Network:
    """A state's penalty; and the whole cost's gradient by the state, from that `by_rows`."""

    def formula(state: ca.SX, by_rows: ca.SX, weight: ca.SX) -> dict[str, ca.SX]:
        moving = JointState.of(layout.robots[0], *ca.horzsplit(state.T))
        excess = ca.vertcat(*(constraint.excess(moving) for constraint in layout.constraints.each))
        penalty = weight * ca.sumsqr(ca.fmax(excess, 0))
        total = penalty + ca.dot(by_rows, information.apply(state=state)["rows"])
        gradient = ca.reshape(ca.gradient(total, ca.vec(state)), state.shape)
        return {"penalty": penalty, "gradient": gradient}

    inputs = information.inputs | {"by_rows": information.outputs["rows"], "weight": ()}
    return Network("gradient", formula, inputs, shapes={"gradient": information.inputs["state"]})


def _whitening(layout: MotionLayout, information: Network, states: np.ndarray) -> np.ndarray:
    """Coordinates in which predictions at `states` have the covariance's trace as variance."""
    reference = information(state=states)["rows"].reshape(len(states) * layout.joints, -1)
    sizes = np.linalg.norm(reference, axis=0)
    sizes = np.maximum(sizes, 1e-6 * sizes.max())  # A column of rounding noise must stay small.
    _, values, axes = np.linalg.svd(reference / sizes, full_matrices=False)
    seen = values > _UNSEEN * values[0]
    return (axes[seen] / sizes).T / values[seen]


def _most_informative(
    layout: MotionLayout, first: np.ndarray, duration: float, seed: int
) -> np.ndarray:
    """Control points (size, joints) that nearly keep the limits."""
    basis, n, top_speed = layout.basis, layout.joints, layout.bounds["velocity"]
    rng, information = np.random.default_rng(seed), _information_network(layout)
    gradients = _gradient_network(layout, information)
    # Speeds of about 0.7 of their limits, and accelerations that reach a limit in 0.67 s.
    anywhere = rng.normal(size=(_REFERENCE_STATES, 3, n)) * top_speed * [[0], [0.7], [1.5]]
    anywhere[:, 0] = layout.robots[0].random_configurations(_REFERENCE_STATES, seed)
    whitening = _whitening(layout, information, anywhere)
    phases = basis.phases(4)
    sampling = np.stack([basis.at(phases, k) / duration**k for k in range(3)], axis=1)

    def with_ends(inner: np.ndarray) -> np.ndarray:
        return np.concatenate([[first] * AT_REST, inner.reshape(-1, n), [first] * AT_REST])

    def cost(inner: np.ndarray, weight: float) -> tuple[float, np.ndarray]:
        """The logarithm of the mean variance, plus the penalty; and its gradient."""
        states = sampling @ with_ends(inner)
        rows = information(state=states)["rows"].reshape(len(phases) * n, -1) @ whitening
        covariance = np.linalg.inv(rows.T @ rows + _PRIOR * np.eye(rows.shape[1]))
        variance = np.trace(covariance)
        by_rows = -2 * rows @ (covariance @ covariance @ whitening.T) / variance
        out = gradients(
            state=states, by_rows=by_rows.reshape(len(phases), n, -1), weight=weight / len(phases)
        )
        gradient = np.tensordot(sampling, out["gradient"], ((0, 1), (0, 1)))
        return np.log(variance) + out["penalty"].sum(), gradient[AT_REST:-AT_REST].ravel()

    free = basis.size - 2 * AT_REST
    inner = (first + rng.normal(size=(free, n)) * top_speed * _PIECE / 6).ravel()
    lower, upper = layout.point_bounds(0)[:, AT_REST:-AT_REST].reshape(2, -1)
    for weight in _PENALTIES:
        inner = optimize.minimize(
            cost,
            inner.clip(lower, upper),
            args=(weight,),
            method="L-BFGS-B",
            jac=True,
            bounds=optimize.Bounds(lower, upper),
            options={"maxiter": 200},
        ).x
    return with_ends(inner)
