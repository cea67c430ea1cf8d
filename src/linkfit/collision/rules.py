"""Which pairs of an arm's parts are checked against each other."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from linkfit.collision.linkage import Linkage
from linkfit.collision.shapes import Part

BY_DESIGN = "they overlap by design"
RESTING_GAP = 1e-3  # Metres. Parts of neighbouring bodies that rest so close are made to rub.
_SAMPLES = 256
_ALWAYS = 0.95  # A pair that touches in this share of random postures overlaps by design.

Couple = tuple[int, int]  # Two parts, the one nearer to the base first.
LeftOut = dict[tuple[str, str], str]  # For the names of two parts, why they are not checked.


@dataclass(frozen=True)
class PairRules:
    """Which pairs of parts, by their names, are left out or may be.

    `unchecked` gives each pair's reason. It is taken to be complete for the parts `vouched` for.
    The `jointed` lie on either side of a compound joint, and may be made to rub as those of a
    simple one may. If `may_overlap` is given, no other pair is taken to overlap by design.
    """

    unchecked: Mapping[frozenset[str], str]
    vouched: Collection[str] = ()
    jointed: Collection[frozenset[str]] = ()
    may_overlap: Collection[frozenset[str]] | None = None

    def described(self) -> tuple:
        """Equal in every process for equal rules."""
        return (
            sorted((sorted(names), reason) for names, reason in self.unchecked.items()),
            sorted(self.vouched),
            sorted(map(sorted, self.jointed)),
            None if self.may_overlap is None else sorted(map(sorted, self.may_overlap)),
        )

    def candidates(self, linkage: Linkage, parts: Sequence[Part]) -> tuple[list[Couple], LeftOut]:
        """The parts on different bodies that are not `unchecked`, and those that are."""
        found, left_out = [], {}
        for couple in combinations(range(len(parts)), 2):
            inner, outer = sorted(couple, key=lambda k: len(linkage.carriers(parts[k].body)))
            names = parts[inner].name, parts[outer].name
            if parts[inner].body == parts[outer].body:
                continue
            if reason := self.unchecked.get(frozenset(names)):
                left_out[names] = reason
            else:
                found.append((inner, outer))
        return found, left_out

    def by_design(self, linkage: Linkage, inner: Part, outer: Part, gaps: np.ndarray) -> bool:
        """Whether two parts are made to overlap, from their distances at `trial_postures`."""
        names = frozenset([inner.name, outer.name])
        if self.may_overlap is not None and names not in self.may_overlap:
            return False
        jointed = linkage.mounts[outer.body].parent == inner.body or names in self.jointed
        rubs = jointed and gaps[0] < RESTING_GAP and not names <= set(self.vouched)
        return bool(rubs or np.quantile(gaps[1:], _ALWAYS) == 0)


def trial_postures(linkage: Linkage) -> np.ndarray:
    """The posture of rest, and then random ones."""
    lower, upper = linkage.lower, linkage.upper
    q = np.random.default_rng(0).uniform(lower, upper, (1 + _SAMPLES, len(lower)))
    q[0] = np.clip(0, lower, upper)
    return q
