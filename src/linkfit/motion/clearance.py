"""Keeping an optimised motion clear: distances at nodes steer it, and a proof accepts it.

Distances between shapes have corners, on which IPOPT stalls. So it is given their linearisation, in
a penalty, with a cost on stepping far from where that was made.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import casadi as ca
import numpy as np
from scipy import sparse

from linkfit.collision.scene import FACES, FLOOR
from linkfit.collision.space import FreeSpace
from linkfit.motion.layout import MotionLayout
from linkfit.motion.limits import ImpossibleMotion
from linkfit.motion.program import NodeFunction, NodeGroup
from linkfit.motion.room import Room, above_the_mounting_plane
from linkfit.motion.search import shortest_path
from linkfit.robot import workspace
from linkfit.robot.robot import Robot

#: Metres beyond the margin at which the penalty starts. They pay for what a linearisation misses,
#: for the dip between two nodes, and for the penalty's give.
SLACK = 0.015
_NEAREST = 5  # Pairs that count at each node: as many as wedge an arm in a corner.
_NODES = 6  # For each piece of the spline.
_DIFFERENCE = 4e-3  # Radians or seconds. Any less would feel the bumps of the covers.
_NUDGED = 0.015  # Metres: more than such a difference moves any part of a large arm.
_FLAT = 1e-3  # Metres a radian. It stands in for the slope of a distance that does not change.
_ROOM_PER_RADIAN = 0.05  # Metres. So fast must a motion draw clear of a cramped stop.
_SAMPLES = 128  # Random postures, among which each pair is as far apart as it gets.
_BUMPS = 5e-3  # Metres by which the distance of two covers varies as one slides over the other.
_TRIES = 4  # Of the search for a path. A count, not a time, so that a seed always gives the same.


@dataclass(frozen=True, eq=False)
class Gaps:
    """Distances that depend on a few numbers at each of the nodes `phases`.

    `gather` (nodes x size, variables) gives those numbers. `room(z, phases, within)` takes them as
    (..., nodes, size), and gives the metres (..., nodes, pairs) that each pair has beyond its
    margin and slack. It may stop measuring at `within`, a number or (nodes, pairs).
    """

    gather: sparse.sparray
    phases: np.ndarray
    room: Callable[[np.ndarray, np.ndarray, np.ndarray | float], np.ndarray]

    def at(self, x: np.ndarray) -> np.ndarray:
        return (self.gather @ x).reshape(len(self.phases), -1)

    def least_room(self, x: np.ndarray) -> float:
        return float(self.room(self.at(x), self.phases, 0.0).min(initial=0.0))

    def linearised(self, x: np.ndarray, within: float) -> "Linearised":
        """For each node, the pairs with less room than `within` that the least move would close."""
        z = self.at(x)
        nodes, size = z.shape
        room, gradient = np.full((nodes, _NEAREST), within), np.zeros((nodes, _NEAREST, size))
        every = self.room(z, self.phases, within + _NUDGED)
        near = np.flatnonzero((every < within).any(axis=1))
        if len(near):
            here, seen = every[near].clip(max=within), every[near] < within
            nudged = z[near] + _DIFFERENCE * np.eye(size)[:, None]
            there = self.room(nudged, self.phases[near], np.where(seen, here + _NUDGED, -np.inf))
            slopes = np.moveaxis(np.where(seen, there - here, 0), 0, -1) / _DIFFERENCE
            to_close = np.where(seen, here, np.inf) / (np.linalg.norm(slopes, axis=2) + _FLAT)
            kept = np.arange(len(near))[:, None], np.argsort(to_close, axis=1)[:, :_NEAREST]
            count = kept[1].shape[1]
            room[near, :count], gradient[near, :count] = here[kept], slopes[kept]
        return Linearised(self, z, room, gradient)

    def lack(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean square of the room that the nodes lack, and its gradient by the variables."""
        near, nodes = self.linearised(x, 0.0), len(self.phases)
        by_z = 2 * np.einsum("np,npz->nz", near.room, near.gradient)
        return float((near.room**2).sum()) / nodes, by_z.ravel() @ self.gather / nodes

    def penalty(self) -> NodeGroup:
        """The cost of too little room and of a long step, which `Linearised.parameters` set."""
        size = self.gather.shape[0] // len(self.phases)
        z, centre, damping = ca.SX.sym("z", size), ca.SX.sym("centre", size), ca.SX.sym("damping")
        room, gradient = ca.SX.sym("room", _NEAREST), ca.SX.sym("gradient", size, _NEAREST)
        lack = ca.fmax(-room - gradient.T @ (z - centre), 0)
        cost = ca.sumsqr(lack) + damping * ca.sumsqr(z - centre)
        parameters = ca.vertcat(centre, damping, room, ca.vec(gradient))
        return NodeGroup(NodeFunction(z, [], cost, parameters), self.gather, 1 / len(self.phases))


@dataclass(frozen=True, eq=False)
class Linearised:
    """The `room` (nodes, nearest) of `gaps` at `z` (nodes, size), and its `gradient` by those."""

    gaps: Gaps
    z: np.ndarray
    room: np.ndarray
    gradient: np.ndarray

    def least_room(self, x: np.ndarray) -> float:
        """What it foresees for other variables."""
        change = np.einsum("npz,nz->np", self.gradient, self.gaps.at(x) - self.z)
        return float((self.room + change).min())

    def parameters(self, damping: float, stiffness: float) -> np.ndarray:
        """Those of the penalty: the cost of a mean square step of 1, and of using all the slack."""
        scale, nodes = np.sqrt(stiffness) / SLACK, len(self.z)
        slopes = scale * self.gradient.reshape(nodes, -1)
        return np.column_stack([self.z, np.full(nodes, damping), scale * self.room, slopes]).ravel()


class KeepClear:
    """The arm in its `spaces`, one for each leg. The motion aims for `slack` metres to spare."""

    def __init__(
        self, layout: MotionLayout, spaces: Sequence[FreeSpace], slack: float = SLACK
    ) -> None:
        self._layout, self.spaces = layout, spaces
        self._rooms = {space: _ArmRoom(layout, space, slack) for space in dict.fromkeys(spaces)}

    def gaps(self, density: int) -> list[Gaps]:
        """What steers the motion, with `density` times the usual number of nodes."""
        layout, gaps = self._layout, []
        phases = np.linspace(0, 1, density * _NODES * (len(layout.basis.breaks) - 1) + 1)
        for space, room in self._rooms.items():
            legs = [leg for leg, own in enumerate(self.spaces) if own is space]
            gather = sparse.vstack(
                [layout.values(leg, layout.basis.at(phases)) for leg in legs], "csr"
            )
            gaps.append(Gaps(gather, np.tile(phases, len(legs)), room))
        return gaps

    def contact(self, x: np.ndarray) -> str | None:
        """None if the whole motion is proved clear, or else the two that meet, in words."""
        curve = self._layout.unpack(x)
        for leg, space in enumerate(self.spaces):
            if contact := space.first_contact(curve.leg_cubics(leg).spans, earliest=False):
                return " with ".join(contact.between)
        return None


def with_smooth_plane(room: Room, postures: Sequence[np.ndarray]) -> Room:
    """If the mounting plane holds the arm's shapes, it also holds the joints' origins.

    Those rows are smooth, so the first solve already lands near a motion that is clear.
    """
    if room.space is None or FACES[FLOOR] not in room.space.checker.obstacles:
        return room
    return replace(room, constraints=above_the_mounting_plane(room.constraints, postures))


def wanted_distances(robot: Robot, space: FreeSpace, slack: float) -> np.ndarray:
    """(pairs,): the margin and the slack, but less for those always close, as in a wrist."""
    needed = np.minimum(space.world.margin, space.world.pairs["most_margin"])
    anywhere = workspace.random_configurations(robot.chain, _SAMPLES, 0)
    most = space.checker.distances(anywhere, space.world.margin + 2 * slack).max(axis=0)
    return np.minimum((needed + most) / 2, most - _BUMPS).clip(max=needed + slack)


def free_path(
    layout: MotionLayout, space: FreeSpace, start: np.ndarray, goal: np.ndarray, seed: int
) -> np.ndarray | None:
    """The corners (count, joints) of a free path, for a first guess; or None if none is found."""
    if not space.allows(goal):
        return None
    try:
        return shortest_path(space, start, goal[None], layout.constraints.soft, seed, tries=_TRIES)
    except ImpossibleMotion:
        return None


class _ArmRoom:
    """The `room` of the arm's own `Gaps`, whose numbers are the joint values."""

    def __init__(self, layout: MotionLayout, space: FreeSpace, slack: float) -> None:
        self._checker = checker = space.checker
        self._wanted = wanted_distances(layout.robots[0], space, slack)
        stops = np.array([stop for stop in layout.stops if stop is not None])
        at_stops = checker.distances(stops, self._wanted.max(initial=0))
        cramped = (at_stops < self._wanted).any(axis=1)
        self._cramped = list(zip(stops[cramped], at_stops[cramped], strict=True))

    def __call__(self, q: np.ndarray, phases: np.ndarray, within: np.ndarray | float) -> np.ndarray:
        wanted = self._wanted
        for stop, distances in self._cramped:
            away = np.linalg.norm(q - stop, axis=-1, keepdims=True)
            wanted = np.minimum(wanted, distances + _ROOM_PER_RADIAN * away)
        # Measuring takes longer the further it looks, so each pair looks no further than it must.
        return self._checker.distances(q, self._wanted + within) - wanted
