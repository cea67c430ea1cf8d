"""An arm with no covers, whose contacts with itself are found on the true geometry alone.

A posture takes far longer so. But a few are done before covers would be fitted, and their loops
compiled.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np

from linkfit.collision import exact
from linkfit.collision.geometry import point, rotation
from linkfit.collision.linkage import Linkage
from linkfit.collision.rules import (
    BY_DESIGN,
    RESTING_GAP,
    Couple,
    LeftOut,
    PairRules,
    trial_postures,
)
from linkfit.collision.shapes import Part
from linkfit.collision.solids import Solids, make_solids
from linkfit.collision.world import POSITION, ROTATION, STACK, TOUCH
from linkfit.network.backends.simd.loops import inner


class BareArm:
    """It checks the same pairs of `parts` as a `CoveredArm` does."""

    def __init__(self, linkage: Linkage, parts: Sequence[Part], rules: PairRules) -> None:
        self._linkage, self._parts, self._rules = linkage, parts, rules
        self._shapes = [shape for part in parts for shape in part.shapes]
        self._solids = make_solids(self._shapes, filled=True)
        ends = np.cumsum([len(part.shapes) for part in parts]).tolist()
        self._solids_of = [*map(range, [0, *ends], ends)]
        self._couples, self._unchecked = rules.candidates(linkage, parts)
        self._by_design: dict[Couple, bool] = {}

    @property
    def left_out(self) -> LeftOut:
        overlapping = filter(self._is_by_design, self._couples)
        return self._unchecked | {self._names(couple): BY_DESIGN for couple in overlapping}

    def touching(self, q: np.ndarray) -> np.ndarray:
        """(rows, 2): for finite postures, the names of two parts that touch, or else None."""
        poses, free = self._poses(q), np.arange(len(q))
        between = np.full((len(q), 2), None, object)
        for couple in self._couples:
            if not self._by_design.get(couple):
                touch = self._gaps(couple, poses[free], TOUCH) == 0
                if touch.any() and not self._is_by_design(couple):
                    between[free[touch]], free = self._names(couple), free[~touch]
        return between

    def _names(self, couple: Couple) -> tuple[str, str]:
        return self._parts[couple[0]].name, self._parts[couple[1]].name

    def _is_by_design(self, couple: Couple) -> bool:
        if couple not in self._by_design:
            gaps = self._gaps(couple, self._trial_poses, RESTING_GAP)
            inner, outer = (self._parts[k] for k in couple)
            self._by_design[couple] = self._rules.by_design(self._linkage, inner, outer, gaps)
        return self._by_design[couple]

    @cached_property
    def _trial_poses(self) -> np.ndarray:
        return self._poses(trial_postures(self._linkage))

    def _poses(self, q: np.ndarray) -> np.ndarray:
        """(rows, bodies + 1, 4, 4). The base, whose index is -1, is the last."""
        bodies = self._linkage.body_rows(q)
        T = np.tile(np.eye(4), (len(q), bodies.shape[1] + 1, 1, 1))
        T[:, :-1, :3, :3] = bodies[..., ROTATION : ROTATION + 9].reshape(*bodies.shape[:2], 3, 3)
        T[:, :-1, :3, 3] = bodies[..., POSITION : POSITION + 3]
        return T

    def _gaps(self, couple: Couple, poses: np.ndarray, limit: float) -> np.ndarray:
        """(rows,): two parts' distance up to `limit`, and 0 at a contact."""
        T_base_a, T_base_b = (poses[:, self._parts[k].body] for k in couple)
        T_a_b, T_b_a = np.linalg.solve(T_base_a, T_base_b), np.linalg.solve(T_base_b, T_base_a)
        gaps, stack = np.full(len(poses), limit), np.empty((STACK, 3), np.int64)
        for a, b in product(*(self._solids_of[k] for k in couple)):
            _lower(gaps, self._solids, a, b, T_a_b, stack)
            apart = np.flatnonzero(gaps)
            gaps[apart[self._holds(a, b, T_a_b[apart]) | self._holds(b, a, T_b_a[apart])]] = 0
        return gaps

    def _holds(self, host: int, guest: int, T_host_guest: np.ndarray) -> np.ndarray:
        """(rows,): whether a mesh has a solid's seed inside. A primitive's distance shows that."""
        inside, (each, nodes, *_) = np.zeros(len(T_host_guest), bool), self._solids
        box = nodes[each["root"][host]]
        fits = each["smallest"][guest] <= box["size"] + each["padding"][host]
        if self._shapes[host].kind == "mesh" and fits:
            seeds = T_host_guest[:, :3] @ np.append(self._seeds[guest], 1)
            boxed = (np.abs((seeds - box["centre"]) @ box["axes"].T) <= box["half"]).all(axis=1)
            if boxed.any():
                inside[boxed] = exact.enclosed(self._solids, host, seeds[boxed], leaks=0)
        return inside

    @cached_property
    def _seeds(self) -> np.ndarray:
        """(solids, 3): each mesh has one, and a primitive's is its centre."""
        each, nodes, corners, seeds, _ = self._solids
        found = nodes["centre"][each["root"]]
        found[[shape.kind == "mesh" for shape in self._shapes]] = corners[seeds, 0]
        return found


@inner
def _lower(
    gaps: np.ndarray, solids: Solids, a: int, b: int, T_a_b: np.ndarray, stack: np.ndarray
) -> None:
    """Lower each of the `gaps` to the distance of two solids' surfaces."""
    root = np.int64(solids.each[a]["root"])
    for k in range(len(gaps)):
        if gaps[k]:
            T = rotation(T_a_b[k]), point(T_a_b[k, :, 3])
            found = exact.distance(solids, a, root, solids, b, T, gaps[k], TOUCH, stack)
            gaps[k] = found if found >= TOUCH else 0.0
