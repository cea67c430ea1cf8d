"""An arm's parts as trees of balls and boxes, and the pairs of them to check."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations
from threading import local

import numpy as np

from linkfit.collision.linkage import Linkage
from linkfit.collision.shapes import Part
from linkfit.collision.solids import Solids, joined, make_solids
from linkfit.collision.world import BALL, CULPRIT, MOVING, PAIR, REFINED, Work, World, make_work
from linkfit.network.backends.simd.lanes import LANES

_NOTHING_ALLOWED = np.zeros((0, 0), bool)
_NO_ENDS = np.empty((0, 2), np.float32)
NO_SOLIDS = make_solids([], filled=False)


@dataclass(frozen=True, eq=False)
class CoveredArm:
    """The arrays of a `World` that no scene changes.

    The solids are the shapes of the `parts`, in order. The `pairs` against a scene come first.
    `left_out` has the pairs of parts on different bodies that are not checked, each with a reason.
    """

    linkage: Linkage
    parts: tuple[Part, ...]
    solids: Solids
    balls: np.ndarray = field(default_factory=lambda: np.empty(0, BALL))
    marks: np.ndarray = field(default_factory=lambda: np.empty((0, 4), np.float32))
    members: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    pairs: np.ndarray = field(default_factory=lambda: np.empty(0, PAIR))
    levers: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 0), np.float32))
    left_out: Mapping[tuple[str, str], str] = field(default_factory=dict)
    _pairs_by_count: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)
    _threads: local = field(default_factory=local, init=False, repr=False)

    @cached_property
    def names(self) -> np.ndarray:
        """The name of each solid's part."""
        return np.array([part.name for part in self.parts for _ in part.shapes], object)

    @cached_property
    def starts(self) -> np.ndarray:
        """(parts + 1,): where each part's solids start."""
        return np.cumsum([0, *(len(part.shapes) for part in self.parts)])

    @cached_property
    def self_pairs(self) -> np.ndarray:
        return self.pairs[~self.pairs["in_scene"]]

    @cached_property
    def _frames(self) -> int:
        return self.linkage.frames.kernel(32, LANES, planar=True).address

    def world(
        self, pairs: np.ndarray, scene: Solids = NO_SOLIDS, allowed: np.ndarray = _NOTHING_ALLOWED
    ) -> World:
        """With no margin."""
        arrays = self.levers, self.balls, self.marks, self.members
        return World(
            self._frames, pairs, *arrays, self.solids, scene, allowed, REFINED, 0.0, _NO_ENDS
        )

    def pairs_with(self, obstacles: int) -> np.ndarray:
        """The pairs for a scene of so many solids."""
        if obstacles not in self._pairs_by_count:
            pairs = self.pairs.copy()
            pairs["solids"][pairs["in_scene"], 1] = obstacles
            self._pairs_by_count[obstacles] = pairs
        return self._pairs_by_count[obstacles]

    def allowing(
        self, world: World, obstacles: Sequence[str], allow: Collection[frozenset[str]]
    ) -> World:
        """The world in which these pairs of a part and an obstacle, or of two parts, may touch."""
        others = np.array([*self.names, *obstacles], object)
        allowed = np.zeros((len(self.names), len(others)), bool)
        for names in allow:
            for own, other in permutations(names, 2):
                allowed[np.ix_(self.names == own, others == other)] = True
        return world._replace(allowed=allowed)

    def work(self, world: World) -> Work:
        """This thread's scratch, large enough for `world`."""
        work = getattr(self._threads, "work", None)
        if work is None or len(work.near) <= self._meetings(world):
            work = self._threads.work = self.new_work(world)
        work.counters[CULPRIT] = 0  # Or what an earlier call met could change a seeded search.
        return work

    def new_work(self, world: World) -> Work:
        """With room to spare, for a world with more obstacles."""
        sizes = len(self.linkage.mounts), len(self.linkage.lower)
        return make_work(*sizes, 2 * self._meetings(world))

    def _meetings(self, world: World) -> int:
        return len(world.pairs) * max(len(world.scene.each), self._most_solids)

    @cached_property
    def _most_solids(self) -> int:
        return max(len(part.shapes) for part in self.parts)

    def moved_by(self, pairs: np.ndarray | np.void) -> np.ndarray:
        """(..., joints): the joints that move each pair's sides against each other."""
        return self.levers[pairs["levers"], MOVING] > 0

    def leaves(self, pair: np.void) -> np.ndarray:
        """The leaves of a pair's tree of balls."""
        found, level = [], np.array([pair["root"]])
        while len(level):
            nodes = self.balls[level]
            found.append(nodes[nodes["count"] == 0])
            runs = [np.arange(first, first + count) for first, count in nodes[["first", "count"]]]
            level = np.concatenate(runs)
        return np.concatenate(found)

    def with_parts(self, parts: Sequence[Part]) -> "CoveredArm":
        """With more parts, which no pair holds yet."""
        added = make_solids([shape for part in parts for shape in part.shapes], filled=True)
        return replace(self, parts=(*self.parts, *parts), solids=joined(self.solids, added))
