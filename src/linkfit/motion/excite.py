"""The motion to record, so that a fit of the dynamics learns the most."""

from dataclasses import replace

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse

from linkfit.errors import LinkfitError
from linkfit.motion.layout import Layout
from linkfit.motion.limits import Bounds, Limits, checked_posture, resting_posture
from linkfit.motion.program import Group, Local
from linkfit.motion.splines import Basis, Curve
from linkfit.motion.trajectory import Trajectory, check_timing, optimise, sampled
from linkfit.network import Network
from linkfit.robot.dynamics import regressor_network
from linkfit.robot.robot import Robot

MIN_DURATION, MAX_DURATION = 3.0, 120.0
_PIECE = 0.4  # Seconds. Shorter pieces would shake the links, which a rigid model cannot explain.
_PENALTY = 300.0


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
            "The motion sweeps all the room that it is given. State that room with "
            "--box XMIN,YMIN,ZMIN,XMAX,YMAX,ZMAX, or Limits(box=...)."
        )
    if not MIN_DURATION <= duration <= MAX_DURATION:
        raise LinkfitError(
            f"The duration must be {MIN_DURATION:g} to {MAX_DURATION:g} s. "
            "For more, use several seeds."
        )
    bounds = limits.resolved(
        robot, ("velocity", "effort" if robot.has_inertias else "acceleration")
    )
    if limits.velocity is None:
        bounds = replace(bounds, velocity=bounds.velocity / 2)
    first = checked_posture(
        robot, bounds, "start", resting_posture(robot) if start is None else start
    )
    basis = Basis(np.linspace(0, 1, round(duration / _PIECE) + 1))
    layout = Layout([robot], bounds, basis, [first, first], 0.0, duration=duration)
    x = layout.pack(
        Curve(basis, [_most_informative(layout, first, duration, seed)], np.array([duration]))
    )
    # The search only penalised the limits, so take the nearest motion that keeps them.
    count = layout.first_duration
    offsets = sparse.eye_array(count, layout.variables) - sparse.csr_array(
        x[:count, None] / duration
    ) @ layout.variable(count)
    nearest = Group(Local(1, lambda z: (z**2, ca.SX(0, 1))), offsets, np.full(count, 0.1))
    return sampled(layout, layout.unpack(optimise(layout, [nearest], [x], rate)), rate)


def _information_network(robot: Robot, bounds: Bounds) -> Network:
    """One state's rows of the regressor, with the drive's, in units of each joint's strength."""
    rigid, n = regressor_network(robot.chain), len(bounds.lower)
    noise = np.where(np.isfinite(bounds.effort), bounds.effort, 1.0)

    def formula(state: ca.SX) -> dict[str, ca.SX]:
        q, v, a = ca.horzsplit(state.T)
        drive = (a, v, ca.tanh(10 * v / bounds.velocity), ca.SX.ones(n))
        rows = ca.horzcat(rigid.apply(q=q, v=v, a=a)["regressor"], *map(ca.diag, drive))
        return {"rows": ca.diag(1 / noise) @ rows}

    return Network("information", formula, {"state": (3, n)})


def _pull_network(robot: Robot, bounds: Bounds, information: Network) -> Network:
    """A state's penalty, and the slope of that plus its rows weighted by `pull`."""

    def formula(state: ca.SX, pull: ca.SX, price: ca.SX) -> dict[str, ca.SX]:
        q, v, a = ca.horzsplit(state.T)
        shares = [v / bounds.velocity, a / bounds.acceleration]
        if robot.has_inertias:
            shares.append(
                robot.compiled("inverse_dynamics").apply(q=q, v=v, a=a)["tau"] / bounds.effort
            )
        points = robot.compiled("skeleton").apply(q=q)["points"][1:, :]
        faces = np.flatnonzero(np.isfinite(bounds.box)).tolist()
        excess = [ca.fabs(share) - 0.9 for share in shares]
        excess += [
            5 * (points[:, f % 3] - bounds.box[f]) * (1 if f >= 3 else -1) + 0.1 for f in faces
        ]
        penalty = price * ca.sumsqr(ca.fmax(ca.vertcat(*excess), 0))
        total = penalty + ca.dot(pull, information.apply(state=state)["rows"])
        return {
            "penalty": penalty,
            "slope": ca.reshape(ca.gradient(total, ca.vec(state)), state.shape),
        }

    inputs = information.inputs | {"pull": information.outputs["rows"], "price": ()}
    return Network("pull", formula, inputs, shapes={"slope": information.inputs["state"]})


def _most_informative(layout: Layout, first: np.ndarray, duration: float, seed: int) -> np.ndarray:
    """Control points (size, joints) that nearly keep the limits."""
    robot, bounds, basis, n = layout.robots[0], layout.bounds, layout.basis, layout.joints
    rng, information = np.random.default_rng(seed), _information_network(robot, bounds)
    pulled = _pull_network(robot, bounds, information)
    anywhere = rng.normal(size=(500, 3, n)) * bounds.velocity * [[0], [0.7], [1.5]]
    anywhere[:, 0] = robot.random_configurations(500, seed)
    reference = information(state=anywhere)["rows"].reshape(500 * n, -1)
    # In these coordinates, the mean variance of a prediction anywhere is the trace of the inverse.
    sizes = np.linalg.norm(reference, axis=0)
    sizes = np.maximum(sizes, 1e-6 * sizes.max())
    _, values, axes = np.linalg.svd(reference / sizes, full_matrices=False)
    seen = values > 1e-3 * values[0]
    whitening = (axes[seen] / sizes).T / values[seen]
    phases = basis.phases(4)
    sampling = np.stack([basis.at(phases, k) / duration**k for k in range(3)], axis=1)

    def with_ends(inner: np.ndarray) -> np.ndarray:
        return np.concatenate([[first] * 3, inner.reshape(-1, n), [first] * 3])

    def cost(inner: np.ndarray, price: float) -> tuple[float, np.ndarray]:
        states = sampling @ with_ends(inner)
        rows = information(state=states)["rows"].reshape(len(phases) * n, -1) @ whitening
        inverse = np.linalg.inv(rows.T @ rows + 1e-5 * np.eye(rows.shape[1]))
        pull = -2 * rows @ (inverse @ inverse @ whitening.T) / np.trace(inverse)
        out = pulled(state=states, pull=pull.reshape(len(phases), n, -1), price=price / len(phases))
        slope = np.tensordot(sampling, out["slope"], ((0, 1), (0, 1)))
        return np.log(np.trace(inverse)) + out["penalty"].sum(), slope[3:-3].ravel()

    inner = (first + rng.normal(size=(basis.size - 6, n)) * bounds.velocity * _PIECE / 6).ravel()
    ranges = optimize.Bounds(
        *(np.tile(limit, basis.size - 6) for limit in (bounds.lower, bounds.upper))
    )
    for price in (_PENALTY / 10, _PENALTY):
        inner = optimize.minimize(
            cost,
            inner.clip(ranges.lb, ranges.ub),
            (price,),
            "L-BFGS-B",
            True,
            bounds=ranges,
            options={"maxiter": 200},
        ).x
    return with_ends(inner)
