"""A box and a floor in the base frame, which hold the joints' origins and the tool point.

Faces are numbered as in the box: xmin, ymin, zmin, xmax, ymax, zmax.
"""

from collections.abc import Iterator

import casadi as ca
import numpy as np

from linkfit.collision.scene import FACES, FLOOR
from linkfit.errors import LinkfitError
from linkfit.motion.constraints.constraint import Constraint, JointState, LimitName, NodeRows
from linkfit.motion.limits import ImpossibleMotion, Limits
from linkfit.network.arrays import as_floats
from linkfit.robot.robot import Robot

_ROUNDING = 1e-9  # Metres. A posture that is placed on a face counts as inside.
_TOLERANCE = 1e-6  # Metres, in a finished motion: the optimiser keeps its rows no better.
_NODE_MARGIN = 5e-4  # Metres: room for the path to bulge between two nodes.
_PENALTY_MARGIN = 0.02  # Metres. A penalty lets its bound be overrun a little, so it starts early.
_SHARE_PER_METRE = 5  # In a penalty, a fifth of a metre counts as a whole rating does.


class WorkspaceLimit(Constraint):
    """`bound` is the box (6,), with the floor as its zmin if that is higher."""

    name = "box"

    def __init__(self, robot: Robot, limits: Limits) -> None:
        everywhere = np.repeat([-np.inf, np.inf], 3)
        box = as_floats("`box=`", everywhere if limits.box is None else limits.box).flatten()
        if box.shape != (6,) or not (box[:3] < box[3:]).all():
            raise LinkfitError(
                "`box=` is XMIN,YMIN,ZMIN,XMAX,YMAX,ZMAX, with each minimum below its maximum."
            )
        self._options = ["box"] * len(box)
        if limits.floor is not None and not limits.floor < box[5]:
            raise LinkfitError(f"`floor=` must be a number below ZMAX, not {limits.floor}.")
        if limits.floor is not None and limits.floor >= box[FLOOR]:
            box[FLOOR], self._options[FLOOR] = limits.floor, "floor"
        self.bound, self._robot = box, robot
        self._faces = np.flatnonzero(np.isfinite(box)).tolist()
        self._joints = [body.joint for body in robot.chain.bodies[: robot.chain.depth]]

    def check_posture(self, state: JointState, name: str) -> None:
        if self.distance_outside(state.position) > _ROUNDING:
            beyond = self._beyond(state.position)
            point, face = divmod(int(beyond.argmax()), len(FACES))
            words, joint = self._point(point)
            raise ImpossibleMotion(
                f"At the {name}, {words} is {beyond.max():.3g} m beyond {FACES[face]}. "
                f"Relax `{self._options[face]}=` in `Limits`, or choose another {name}.",
                joint=joint,
            )

    def node_rows(self, state: JointState, stops: np.ndarray) -> NodeRows:
        if not self._faces:
            return super().node_rows(state, stops)
        # A point that cannot move towards a face would give a row with no gradient.
        anywhere = self._beyond(self._robot.random_configurations(20))[..., self._faces]
        moving = np.flatnonzero(np.ptp(anywhere, axis=0) > _ROUNDING)
        # A motion that must pass closer to a face than the margin may keep that distance.
        closest = self._beyond(stops)[..., self._faces].max(axis=0).ravel()[moving]
        values = ca.vec(self._symbolic_beyond(state.position).T)[moving.tolist(), :]
        return NodeRows(values, -np.inf, np.maximum(closest + _ROUNDING, -_NODE_MARGIN))

    def excess(self, state: JointState) -> ca.SX:
        beyond = ca.vec(self._symbolic_beyond(state.position))
        return _SHARE_PER_METRE * beyond + _SHARE_PER_METRE * _PENALTY_MARGIN

    def usage(self, state: JointState) -> Iterator[tuple[LimitName, np.ndarray]]:
        if not self._faces:
            return
        beyond = self._beyond(state.position)
        for face in self._faces:
            for point in range(beyond.shape[1]):
                words, joint = self._point(point)
                text = f"{FACES[face].removeprefix('the ')}, for {words}"
                # A distance is no share of anything, so it is not reported as one.
                limit = LimitName(text, self._options[face], joint, reported=False)
                yield limit, 1 + beyond[:, point, face] - _TOLERANCE

    def distance_outside(self, q: np.ndarray) -> np.ndarray:
        if not self._faces:
            return super().distance_outside(q)
        return self._beyond(q).max(axis=(-2, -1)).clip(min=0)

    def _beyond(self, q: np.ndarray) -> np.ndarray:
        """Metres (..., points, 6) by which each point is outside each face; negative inside."""
        points = self._robot.skeleton(q)[..., 1:, :]
        return np.concatenate([self.bound[:3] - points, points - self.bound[3:]], axis=-1)

    def _symbolic_beyond(self, q: ca.SX) -> ca.SX:
        """The same, for the finite faces alone: (points, faces)."""
        points = self._robot.compiled("skeleton").apply(q=q)["points"][1:, :]
        walls = ca.repmat(ca.DM(self.bound).T, points.shape[0])
        return ca.horzcat(walls[:, :3] - points, points - walls[:, 3:])[:, self._faces]

    def _point(self, point: int) -> tuple[str, str | None]:
        """What a point is called, and its joint."""
        if point == len(self._joints):
            return "the tool", None
        return f"the origin of {self._joints[point]}", self._joints[point]
