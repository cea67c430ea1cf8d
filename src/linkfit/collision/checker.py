"""An arm in a scene, and what can be asked of single postures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.collision.arm import CoveredArm
from linkfit.collision.measure import measured, measured_apart, one_posture
from linkfit.collision.world import TOUCH, World
from linkfit.network.arrays import as_floats, batch_axes

#: Metres. A search for the nearest pair is quicker the less far it looks, so it starts near.
_SEARCHES = (0.03, 0.15, 0.6, 1e4)
_WORTH_SORTING = 512  # Fewer postures lie too far apart for neighbours to share a walk.
_CLOSE = 0.035  # Metres. A pair with a smaller `most_margin` is hardly ever far apart.
_SORTED_JOINTS = 3


@dataclass(frozen=True, eq=False)
class Clearance:
    """`distance` (...,) is in metres, and 0 at a contact. It is never more than the truth.

    `between` names the two that come nearest: a tuple for one posture, and otherwise an array
    (..., 2). Where there is nothing to come near, the distance is infinite and the names are None.
    """

    distance: Any
    between: Any


@dataclass(frozen=True, eq=False)
class Checker:
    """`obstacles` names the solids of the world's scene."""

    arm: CoveredArm
    world: World
    obstacles: Sequence[str]
    joint_names: Sequence[str]

    def collides(self, q: ArrayLike, threads: int | None = None) -> Any:
        """(...,): whether anything touches. A posture that is not finite counts as touching."""
        if type(q) is np.ndarray and q.ndim == 1 and (distance := self._one(q)) is not None:
            return np.False_ if distance > 0 else np.True_
        rows, batch = self._rows(q)
        if len(rows) < _WORTH_SORTING:
            distances, _ = measured(self.arm, self.world, rows, TOUCH, threads=threads)
            return ~(distances > 0).reshape(batch)[()]
        touching, free = np.ones(len(rows), bool), np.arange(len(rows))
        for world, joints in self._stages:
            if len(joints):
                free = free[_neighbourly(rows.T[joints].take(free, axis=1))]
            q = rows.take(free, axis=0)
            free = free[measured(self.arm, world, q, TOUCH, threads=threads)[0] > 0]
        touching[free] = False
        return touching.reshape(batch)

    @cached_property
    def _one(self) -> Callable[[np.ndarray], Any]:
        return one_posture(self.arm, self.world, TOUCH)

    @cached_property
    def _stages(self) -> list[tuple[World, np.ndarray]]:
        """The pairs that are mostly far apart; then each other one, with its joints."""
        pairs = self.world.pairs
        always_safe = np.isinf(pairs["safe_half"][:, 0])
        few_joints = self.arm.moved_by(pairs).sum(axis=1) <= _SORTED_JOINTS
        close = (pairs["most_margin"] < _CLOSE) & few_joints & ~pairs["in_scene"] & ~always_safe
        stages = [(self.world._replace(pairs=pairs[~close]), np.empty(0, int))]
        for k in np.flatnonzero(close):
            joints = np.flatnonzero(self.arm.moved_by(pairs[k]))
            stages.append((self.world._replace(pairs=pairs[k : k + 1]), joints))
        return stages

    def clearance(self, q: ArrayLike, threads: int | None = None) -> Clearance:
        rows, batch = self._rows(q)
        distance, between = np.full(len(rows), np.inf), np.full((len(rows), 2), None)
        far = np.arange(len(rows))
        for within in _SEARCHES:
            found, names = measured(self.arm, self.world, rows[far], within, threads=threads)
            distance[far[np.isnan(found)]] = np.nan
            near = found < within
            distance[far[near]], between[far[near]] = found[near], self.named(names[near])
            far = far[found >= within]
            if not len(far):
                break
        if not batch:
            return Clearance(float(distance[0]), tuple(between[0]))
        return Clearance(distance.reshape(batch), between.reshape(*batch, 2))

    def among(self, pairs: np.ndarray) -> "Checker":
        """The checker of only those of the world's `pairs` (pairs,) that are true."""
        return replace(self, world=self.world._replace(pairs=self.world.pairs[pairs]))

    def distances(self, q: ArrayLike, within: ArrayLike) -> np.ndarray:
        """(..., pairs): the distance of the covers of each of the world's pairs, up to `within`.

        It is continuous in the posture, and negative where covers overlap. `within` may be
        (..., pairs) too. Where it is minus infinity nothing is measured, and the distance is
        infinite.
        """
        (rows, batch), pairs = self._rows(q), len(self.world.pairs)
        limits = np.broadcast_to(np.asarray(within, float), (*batch, pairs))
        found = measured_apart(self.arm, self._lone_pairs, rows, limits.reshape(len(rows), pairs))
        return found.reshape(*batch, pairs)

    @cached_property
    def _lone_pairs(self) -> list[World]:
        pairs = self.world.pairs
        return [self.world._replace(pairs=pairs[k : k + 1]) for k in range(len(pairs))]

    def named(self, names: np.ndarray) -> np.ndarray:
        """(rows, 2) from the (rows, 3) of `measure`: a part, and an obstacle or an earlier part."""
        pair, own, other = names.T
        in_scene = self.world.pairs["in_scene"][pair]
        return self._all_names[np.column_stack([own, other + len(self.arm.names) * in_scene])]

    @cached_property
    def _all_names(self) -> np.ndarray:
        return np.array([*self.arm.names, *self.obstacles], object)

    def _rows(self, q: ArrayLike) -> tuple[np.ndarray, tuple[int, ...]]:
        values, joints = as_floats("q", q, self.joint_names), len(self.joint_names)
        batch = batch_axes("q", values, (joints,))
        return values.reshape(-1, joints), batch


def _neighbourly(q: np.ndarray) -> np.ndarray:
    """An order of postures (joints, count) that puts like ones together, so lanes share walks."""
    bits = 16 // len(q)
    with np.errstate(invalid="ignore"):
        cells = (q * (2**bits / (2 * np.pi))).astype(np.int32) & 2**bits - 1
    # Interleaving the cells' bits gives Morton's curve.
    spread = _spread_bits(bits, len(q))
    keys = sum(spread.take(own) << joint for joint, own in enumerate(cells))
    return np.argsort(keys, kind="stable")


@cache
def _spread_bits(bits: int, apart: int) -> np.ndarray:
    places = np.arange(bits)
    return ((np.arange(2**bits)[:, None] >> places & 1) @ (1 << places * apart)).astype(np.uint16)
