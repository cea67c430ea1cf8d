"""The efforts that a model gives for a logged motion, with friction's memory carried along."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import casadi as ca
import numpy as np

from linkfit.errors import LinkfitError, warn
from linkfit.identify.dynamics.motion import motion_cutoff, smoothed, stretches
from linkfit.identify.log import Log
from linkfit.network import Network
from linkfit.robot.drive import memory_after
from linkfit.robot.dynamics import Dynamics, RigidBodies, dynamics_weights
from linkfit.robot.kinematics import fixed_placements, geometry_weights
from linkfit.robot.robot import Robot

#: Positions are smoothed at this multiple of the cutoff that both sides of the equation share.
HEADROOM = 2.5
_PLAY = 0.04  # Of the presliding travel: more than an encoder's flicker, and little else.
# A spectrum needs some rows, and some motion in rad or m. Without them any cutoff, in Hz, will do.
_LEAST_ROWS, _LEAST_MOTION, _RESTING_CUTOFF = 30, 1e-4, 10.0


@cache
def _memory_step() -> Network:
    """An encoder's flicker would slowly erase the memory of a joint that stands still. So memory
    follows an anchor, which the position drags only once it has taken up a little play.
    """

    def formula(
        memory: ca.SX, anchor: ca.SX, position: ca.SX, presliding: ca.SX
    ) -> dict[str, ca.SX]:
        play = _PLAY * presliding
        dragged = ca.fmin(ca.fmax(anchor, position - play), position + play)
        return {
            "next_memory": memory_after(memory, dragged - anchor, presliding),
            "next_anchor": dragged,
        }

    return Network(
        "memory", formula, dict.fromkeys(("memory", "anchor", "position", "presliding"), ())
    )


def memory_along(position: np.ndarray, presliding: np.ndarray) -> np.ndarray:
    """Friction's state (rows, motors) from none, for positions (rows, motors)."""
    states = _memory_step().scan(
        {"position": position.T}, memory=0.0, anchor=position[0], presliding=presliding
    )
    return states["next_memory"].T


class Predictor:
    """A robot's inverse dynamics, with memory. What a fit changes is not compiled in."""

    def __init__(self, robot: Robot) -> None:
        chain, drive = robot.chain, robot.drive

        def formula(q: ca.SX, v: ca.SX, a: ca.SX, state: ca.SX, **w: ca.SX) -> dict[str, ca.SX]:
            bodies = RigidBodies(chain, fixed_placements(chain), w["inertias"], w["gravity"])
            return {"tau": Dynamics(bodies, drive, w).efforts(q, v, a, state)}

        n, self._drive = chain.lower.shape, drive
        inputs = {"q": n, "v": n, "a": n, "state": (len(drive.coupling) if drive else 1,)}
        weights = dynamics_weights(chain, drive)
        fitted = {name: weights[name] for name in weights if name not in geometry_weights(chain)}
        self._network = Network("efforts", formula, inputs, fitted, {"tau": n})

    def __call__(self, q: np.ndarray, v: np.ndarray, a: np.ndarray, **weights: Any) -> np.ndarray:
        """(rows, joints), for rows in order of time. Any `weights` replace the robot's."""
        drive = self._drive
        memory = memory_along(q @ drive.gearing.T, drive.weights["presliding"]) if drive else [0.0]
        return self._network(q=q, v=v, a=a, state=memory, **weights)["tau"]


def predict_efforts(robot: Robot, log: Log) -> np.ndarray:
    """The efforts (rows, joints) along a log, from its positions alone. NaN where one is missing.

    A planned trajectory, which has velocities and accelerations in every row, is taken as it is.
    If the log has efforts, and they come as late as those of the robot's fit, so do these.
    """
    efforts, record = _on_time(robot, log), robot.dynamics_fit
    if record and record.unknown_gains:
        warn(
            f"The efforts of {', '.join(record.unknown_gains)} are in doubt: the load with which "
            "the model was fitted did not show the gain there."
        )
    if not record or not record.lag or log.effort is None:
        return efforts
    is_late = np.isin(robot.joint_names, record.lag_joints or robot.joint_names)
    late = delayed(log.time, efforts, record.lag, is_late)
    if not np.nansum((late - log.effort) ** 2) < np.nansum((efforts - log.effort) ** 2):
        return efforts
    warn(
        f"{log.name} has {lag_in_words(record.lag, record.lag_joints)}, as the model's own logs "
        "had. The predicted ones are shifted to match."
    )
    return late


def delayed(time: np.ndarray, efforts: np.ndarray, lag: float, is_late: np.ndarray) -> np.ndarray:
    """`efforts` (rows, joints) as logged, if each joint that `is_late` is so by `lag` seconds."""
    late = np.column_stack([np.interp(time - lag, time, column) for column in efforts.T])
    return np.where(is_late & ~np.isnan(late + efforts), late, efforts)


def lag_in_words(lag: float, joints: Sequence[str]) -> str:
    whose = f"the efforts of {', '.join(joints)}" if joints else "its efforts"
    return f"{whose} {1000 * abs(lag):.3g} ms {'after' if lag > 0 else 'before'} its positions"


def _on_time(robot: Robot, log: Log) -> np.ndarray:
    robot.compiled("inverse_dynamics")  # It says so if there are no inertias.
    given = (log.position, log.velocity, log.acceleration)
    if all(values is not None and np.isfinite(values).all() for values in given):
        return Predictor(robot)(*given)  # type: ignore[arg-type]
    parts = list(stretches(log, with_effort=False))
    if not parts:
        raise LinkfitError(
            f"{log.name} is too short to differentiate: it needs three rows in a run with every "
            "joint's position, or velocities and accelerations."
        )
    if robot.drive:
        cutoffs = robot.drive.cutoffs
    else:
        lively = [
            part
            for part in parts
            if len(part.time) > _LEAST_ROWS and np.ptp(part.q, axis=0).max() > _LEAST_MOTION
        ]
        cutoff = motion_cutoff(lively) if lively else _RESTING_CUTOFF
        cutoffs = (HEADROOM * cutoff, cutoff)
    # Back on the log's own rows before friction is applied, so that its edges stay sharp.
    states = np.full((3, *log.position.shape), np.nan)
    for part in parts:
        motion = smoothed(part, *cutoffs)
        first = np.searchsorted(log.time, part.time[0], "left")
        rows = slice(first, np.searchsorted(log.time, part.time[-1], "right"))
        for state, values in zip(states, (motion.q, motion.v, motion.a), strict=True):
            state[rows] = np.transpose(
                [np.interp(log.time[rows], motion.time, y) for y in values.T]
            )
    known = np.isfinite(states[0] + log.position).all(axis=1)
    efforts = np.full(log.position.shape, np.nan)
    if known.any():
        efforts[known] = Predictor(robot)(*states[:, known])
    return efforts
