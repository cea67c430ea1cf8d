"""An arm in a scene, and what can be asked of single postures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.collision.arm import CoveredArm
from linkfit.collision.measure import measured
from linkfit.collision.world import TOUCH, World
from linkfit.network.arrays import as_floats, batch_axes

#: Metres. A search for the nearest pair is quicker the less far it looks, so it starts near.
_SEARCHES = (0.03, 0.15, 0.6, 1e4)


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
        rows, batch = self._rows(q)
        distances, _ = measured(self.arm, self.world, rows, TOUCH, threads=threads)
        return ~(distances > 0).reshape(batch)[()]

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

    def distances(self, q: ArrayLike, within: float) -> np.ndarray:
        """(..., pairs): the distance of the covers of each of the world's pairs, up to `within`.

        It is continuous in the posture, and negative where covers overlap.
        """
        rows, batch = self._rows(q)
        found = np.empty((len(rows), len(self.world.pairs)))
        for k in range(len(self.world.pairs)):
            one = self.world._replace(pairs=self.world.pairs[k : k + 1])
            found[:, k], _ = measured(self.arm, one, rows, within, smooth=True)
        return found.reshape(*batch, -1)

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
