"""The arrays of the pairs that are checked, and the margin that each can keep."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from linkfit.collision.arm import CoveredArm
from linkfit.collision.ball_tree import ball_tree, probes
from linkfit.collision.cover import Cover
from linkfit.collision.measure import measured
from linkfit.collision.rules import BY_DESIGN, RESTING_GAP, PairRules, trial_postures
from linkfit.collision.safe_ranges import with_safe_ranges
from linkfit.collision.shapes import Part
from linkfit.collision.solids import corner_marks
from linkfit.collision.world import BALL, PAIR, PROBES

_CLOSE_SHARE = 0.1  # Of a pair's free postures. So many do not come close by chance.
_FAR = 0.25  # Metres. No margin between links is expected to be half as large.
SCENE = -1


class PairMaker:
    """Adds pairs to an arm. `covers` has one for each solid, in its body's frame."""

    def __init__(self, arm: CoveredArm, covers: Mapping[int, Cover]) -> None:
        self._arm, self._covers = arm, covers
        self._balls, self._members = [arm.balls], list(arm.members)
        self._levers, self._marks_kept = list(arm.levers), [arm.marks]
        self._mark_starts = np.zeros(len(arm.names), np.uint32)
        for solid, cover in covers.items():
            self._mark_starts[solid] = sum(map(len, self._marks_kept))
            self._marks_kept.append(cover.marks.astype(np.float32))
        self._probes: dict[tuple[int, ...], int] = {}
        self._trees: dict[tuple[int, ...], tuple[int, tuple[int, int]]] = {}

    def _solids(self, parts: Iterable[int]) -> list[int]:
        starts = self._arm.starts
        return [solid for part in parts for solid in range(starts[part], starts[part + 1])]

    def _marks(self, parts: Iterable[int]) -> np.ndarray:
        return np.vstack([self._covers[solid].marks for solid in self._solids(parts)])

    def _probes_of(self, parts: tuple[int, ...]) -> int:
        """Where their probes stand. Parts whose covers are not at hand get none that has a core."""
        if parts not in self._probes:
            self._probes[parts] = sum(map(len, self._balls))
            covers = [self._covers[k] for k in self._solids(parts) if k in self._covers]
            nothing = np.zeros(PROBES, BALL)
            nothing["core"] = -np.inf
            self._balls.append(probes(covers) if covers else nothing)
        return self._probes[parts]

    def pair(self, group: tuple[int, ...], other: int) -> np.ndarray:
        """(1,): parts of one body against another part, or against the `SCENE`."""
        arm = self._arm
        if group not in self._trees:
            solids, root = self._solids(group), sum(map(len, self._balls))
            tree = ball_tree([self._covers[k] for k in solids], solids, root)
            tree["first"] += np.where(tree["count"], 0, self._mark_starts[tree["solid"]])
            self._balls.append(tree)
            self._trees[group] = root, (len(self._members), len(self._members) + len(solids))
            self._members += solids
        pair, body = np.zeros(1, PAIR), arm.parts[group[0]].body
        against = SCENE if other == SCENE else arm.parts[other].body
        if other == SCENE:
            levers = np.tile(arm.linkage.levers(body, self._marks(group), against), (2, 1))
        else:
            pair["solids"] = arm.starts[other : other + 2]
            corners = corner_marks(arm.solids, range(*pair["solids"][0]))
            levers = arm.linkage.pair_levers(body, self._marks(group), against, corners)
        pair["body"], pair["other"], pair["in_scene"] = body, against, other == SCENE
        pair["in_line"] = against in (-1, *arm.linkage.carriers(body))
        pair["probes"] = self._probes_of(group), self._probes_of(() if other == SCENE else (other,))
        pair["root"], pair["members"] = self._trees[group]
        pair["levers"], pair["most_margin"], pair["safe_joint"] = len(self._levers), np.inf, -1
        self._levers.append(levers)
        return pair

    def arm(self, pairs: Iterable[np.ndarray]) -> CoveredArm:
        """The arm with these pairs in place of its own."""
        return replace(
            self._arm,
            balls=np.concatenate(self._balls).view(BALL),
            marks=np.concatenate(self._marks_kept),
            members=np.array(self._members, np.int32),
            pairs=np.concatenate([np.empty(0, PAIR), *pairs]).view(PAIR),
            levers=np.array(self._levers, np.float32).reshape(-1, 2, len(self._arm.linkage.lower)),
        )


def paired(arm: CoveredArm, covers: Mapping[int, Cover], rules: PairRules) -> CoveredArm:
    """With each body against the scene, and each part against all that the `rules` leave."""
    parts, linkage, maker = arm.parts, arm.linkage, PairMaker(arm, covers)
    candidates, left_out = rules.candidates(linkage, parts)
    singles = maker.arm([maker.pair((outer,), inner) for inner, outer in candidates])
    groups, margins = defaultdict(list), defaultdict(list)
    for k, (inner, outer) in enumerate(candidates):
        gaps = _sampled_gaps(singles, k)
        if rules.by_design(linkage, parts[inner], parts[outer], gaps):
            left_out[parts[inner].name, parts[outer].name] = BY_DESIGN
        else:
            groups[inner, parts[outer].body].append(outer)
            margins[inner, parts[outer].body].append(_most_margin(gaps[1:]))

    pairs = []
    for body in sorted({part.body for part in parts} - {-1}, reverse=True):
        own = tuple(k for k, part in enumerate(parts) if part.body == body)
        pairs.append(maker.pair(own, SCENE))
    for key, group in groups.items():
        pairs.append(maker.pair(tuple(group), key[0]))
        pairs[-1]["most_margin"] = min(margins[key])
    return replace(with_safe_ranges(maker.arm(pairs)), left_out=left_out)


def holding(
    arm: CoveredArm,
    held: Sequence[Part],
    covers: Sequence[Cover],
    allow: Collection[frozenset[str]],
) -> CoveredArm:
    """With parts of one shape each, which must not touch the scene or the other bodies' parts."""
    first, own = len(arm.parts), len(arm.names)
    grown = arm.with_parts(held)
    maker = PairMaker(grown, dict(enumerate(covers, own)))
    pairs = [maker.pair(tuple(range(first, len(grown.parts))), SCENE)]
    for k, part in enumerate(arm.parts):
        checked = [n for n, one in enumerate(held, first) if {one.name, part.name} not in allow]
        if checked and part.body != held[0].body:
            pairs.append(maker.pair(tuple(checked), k))
    alone = maker.arm(pairs)
    for k in range(1, len(pairs)):
        pairs[k]["most_margin"] = _most_margin(_sampled_gaps(alone, k))
    return maker.arm([pairs[0], arm.pairs, *pairs[1:]])


def _most_margin(gaps: np.ndarray) -> float:
    """Parts that are built to pass close to each other must not wall those postures off."""
    free = gaps[gaps > 0]
    if not len(free):
        return 0.0
    return float(min(np.median(free) / 2, 0.8 * np.quantile(free, _CLOSE_SHARE)))


def _sampled_gaps(arm: CoveredArm, pair: int) -> np.ndarray:
    """A pair's distance at rest, and then at random postures."""
    world = arm.world(arm.pairs[pair : pair + 1])._replace(refined=RESTING_GAP)
    return measured(arm, world, trial_postures(arm.linkage), _FAR)[0]
