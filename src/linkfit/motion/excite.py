"""The motion to record, so that a fit of the dynamics learns the most."""

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError
from linkfit.motion.clearance import SLACK, KeepClear
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.layout import MotionLayout
from linkfit.motion.limits import MARGIN, ROBOT_LIMITS, Limits
from linkfit.motion.optimise import optimise, sampled
from linkfit.motion.room import tell_if_unsupported
from linkfit.motion.rows import check_rows
from linkfit.motion.splines import SplineBasis
from linkfit.motion.start import starting_room
from linkfit.motion.trajectory import Trajectory, check_timing
from linkfit.network import Network
from linkfit.robot import workspace
from linkfit.robot.dynamics import regressor_network
from linkfit.robot.robot import Robot

MIN_DURATION, MAX_DURATION = 3.0, 120.0  # Seconds: enough pieces to move, and few to solve for.
_PIECE = 0.4  # Seconds. Shorter pieces would shake the links, which a rigid model cannot explain.
#: Weights of the penalties, and steps. Soft ones first let the search roam, and firm ones then draw
#: it in. A contact is undone after each stage, before the motion can settle through an obstacle.
_STAGES = ((30.0, 20), (30.0, 40), (30.0, 140), (300.0, 200))
_WIDE_SLACK = 0.04  # Metres. The search overruns its penalty, and the limits then move it again.
_SHARE_PER_METRE = 20  # In a penalty, five centimetres too few count as a whole rating does.
_DRAWN_BACK = 0.125  # Of the way, at each try.

_REFERENCE_STATES = 500  # Drawn from all over the limits, to stand for wherever the model is used.
_UNSEEN = 1e-3  # Of the largest singular value. Below it, parameters hardly show in any effort.
_PRIOR = 1e-5  # Information that keeps the variance finite while the motion is still poor.


def excite(
    robot: Robot,
    limits: Limits | None = ROBOT_LIMITS,
    *,
    duration: float = 20.0,
    start: ArrayLike | None = None,
    scene: Scene | None = None,
    margin: float = MARGIN,
    collisions: bool = True,
    rate: float = 1000.0,
    seed: int = 0,
) -> Trajectory:
    """A motion from rest at `start` and back, at half speed unless told.

    It minimises the variance that a fit would have in predicting efforts all over the limits. It
    sweeps the room that `limits.box` or the `scene` leaves it, proved `margin` clear.
    """
    check_timing(rate, duration)
    limits = limits or ROBOT_LIMITS
    if limits.box is None and not (isinstance(scene, Scene) and scene.fixed):
        raise LinkfitError(
            "The motion sweeps all the room that it is given. State that room with `box=` among "
            "the limits, as XMIN,YMIN,ZMIN,XMAX,YMAX,ZMAX, or give what stands in it as `scene=`."
        )
    if not MIN_DURATION <= duration <= MAX_DURATION:
        raise LinkfitError(
            f"`duration=` must be {MIN_DURATION:g} to {MAX_DURATION:g} s. "
            "For more, use several seeds."
        )
    constraints = Constraints(robot, limits, speed_share=0.5)
    first, room = starting_room(
        constraints, start, scene=scene, margin=margin, collisions=collisions, job="An excitation"
    )
    basis = SplineBasis(np.linspace(0, 1, round(duration / _PIECE) + 1))
    layout = MotionLayout(
        [robot], room.constraints, basis, [first, first], duration=duration, roams=True
    )
    roomy = clearance = None
    if room.space is not None:
        roomy, clearance = (KeepClear(layout, [room.space], own) for own in (_WIDE_SLACK, SLACK))
    guess = _most_informative(layout, duration, roomy, seed)
    # The search only penalised the limits, so take the nearest motion that keeps them.
    x = optimise(
        layout, [layout.distance_from(layout.unpack(guess).points[0])], [guess], rate, clearance
    )
    found = sampled(layout, layout.unpack(x), rate, room.checker)
    check_rows(found, room, rate)
    tell_if_unsupported(room, scene, [first], found.position)
    return found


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


class _Variance:
    """The logarithm of a fit's mean variance, plus a penalty on the limits; with its gradient."""

    def __init__(self, layout: MotionLayout, duration: float, seed: int) -> None:
        basis, robot = layout.basis, layout.robots[0]
        self._information = _information_network(layout)
        self._gradients = _gradient_network(layout, self._information)
        # Speeds of about 0.7 of their limits, and accelerations that reach a limit in 0.67 s.
        anywhere = np.random.default_rng(seed).normal(size=(_REFERENCE_STATES, 3, layout.joints))
        anywhere *= layout.bounds["velocity"] * [[0], [0.7], [1.5]]
        anywhere[:, 0] = workspace.random_configurations(robot.chain, _REFERENCE_STATES, seed)
        self._whitening = _whitening(layout, self._information, anywhere)
        phases = basis.phases(4)
        self._sampling = np.stack([basis.at(phases, k) / duration**k for k in range(3)], axis=1)

    def __call__(self, points: np.ndarray, weight: float) -> tuple[float, np.ndarray]:
        """For control points (size, joints)."""
        states, whitening = self._sampling @ points, self._whitening
        count, _, joints = states.shape
        rows = self._information(state=states)["rows"].reshape(count * joints, -1) @ whitening
        covariance = np.linalg.inv(rows.T @ rows + _PRIOR * np.eye(rows.shape[1]))
        variance = np.trace(covariance)
        by_rows = -2 * rows @ (covariance @ covariance @ whitening.T) / variance
        out = self._gradients(
            state=states, by_rows=by_rows.reshape(count, joints, -1), weight=weight / count
        )
        gradient = np.tensordot(self._sampling, out["gradient"], ((0, 1), (0, 1)))
        return np.log(variance) + out["penalty"].sum(), gradient


def _most_informative(
    layout: MotionLayout, duration: float, clearance: KeepClear | None, seed: int
) -> np.ndarray:
    """Variables that nearly keep the limits, and that are proved clear."""
    variance, shape = _Variance(layout, duration, seed), (layout.basis.size, layout.joints)
    gaps = clearance.gaps(1) if clearance else []

    def cost(x: np.ndarray, weight: float) -> tuple[float, np.ndarray]:
        total, by_points = variance(x[:-1].reshape(shape), weight)
        gradient = np.r_[by_points.ravel(), 0.0]
        for own in gaps:
            lack, by_x = own.lack(x)
            total += weight * _SHARE_PER_METRE**2 * lack
            gradient += weight * _SHARE_PER_METRE**2 * by_x
        return total, gradient

    bounds = layout.variable_bounds()
    first = bounds[0][: layout.joints]  # The first control point is fixed at the start.
    still = np.r_[np.tile(first, shape[0]), duration]
    shake = np.random.default_rng(seed).normal(size=shape) * layout.bounds["velocity"] * _PIECE / 6
    x = _drawn_back(layout, clearance, still, (still + np.r_[shake.ravel(), 0]).clip(*bounds))
    for weight, steps in _STAGES:
        found = optimize.minimize(
            cost,
            x,
            args=(weight,),
            method="L-BFGS-B",
            jac=True,
            bounds=optimize.Bounds(*bounds),
            options={"maxiter": steps},
        )
        x = _drawn_back(layout, clearance, x, found.x)
    return x


def _drawn_back(
    layout: MotionLayout, clearance: KeepClear | None, clear: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """`x`, drawn back towards the variables `clear` around each contact, until it has none."""
    if clearance is None:
        return x
    shares = np.ones(layout.basis.size)
    while shares.any():
        trial = clear + (x - clear) * np.r_[shares.repeat(layout.joints), 0]
        contact = clearance.spaces[0].first_contact(layout.unpack(trial).leg_cubics(0).spans)
        if contact is None:
            return trial
        own = shares[contact.span : contact.span + 4]  # The control points that shape that piece.
        if not own.any():
            break
        own[:] = (own - _DRAWN_BACK).clip(min=0)
    return clear
