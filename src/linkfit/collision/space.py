"""The postures that a motion may pass, and proofs that it keeps to them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linkfit.collision import proof
from linkfit.collision.checker import Checker
from linkfit.collision.measure import measured
from linkfit.collision.world import TOUCH, Work, World

#: Of the margin. A posture that has less room than the margin keeps the largest that it can.
_SHARES = (1.0, 0.8, 0.6, 0.4, 0.2, 0.1, 0.0)
#: Radians or metres from such a posture, over which the margin grows back: at first, and at most.
_END_ZONE, _WIDEST_ZONE = 0.2, 1.6


class Contact(NamedTuple):
    """Where a motion comes too near: `phase` runs from 0 to 1 along the span."""

    span: int
    phase: float
    between: tuple[str, str]


@dataclass(frozen=True, eq=False)
class FreeSpace:
    """What keeps the margin of `world` in the scene of `checker`, whose own world has none."""

    checker: Checker
    world: World

    def work(self) -> Work:
        return self.checker.arm.work(self.world)

    def narrowed(self, share: float) -> "FreeSpace":
        """With this share of every margin."""
        pairs = self.world.pairs.copy()
        pairs["most_margin"] *= share
        world = self.world._replace(margin=self.world.margin * share, pairs=pairs)
        return FreeSpace(self.checker, world)

    def widen_ends(self, postures: np.ndarray) -> bool:
        """Let the margin grow back more slowly around these, which may lie in long, narrow pockets.

        Returns whether that changed anything.
        """
        ends = self.world.ends
        if not len(ends):
            return False
        chosen = (ends[:, None, :-2] == postures.astype(np.float32)).all(axis=2).any(axis=1)
        chosen &= ends[:, -1] < _WIDEST_ZONE
        ends[chosen, -2:] *= [0.8, 2]
        return bool(chosen.any())

    def first_contact(self, spans: np.ndarray, earliest: bool = True) -> Contact | None:
        """None if the cubics (count, 4, joints), in powers of a phase from 0 to 1, are proved free.

        Unless it must be the `earliest`, any contact is returned, which is quicker.
        """
        spans, work = np.array(spans, float, order="C"), self.work()
        if not len(spans):
            return None
        place, mode = 0.0, proof.EARLIEST if earliest else proof.EXACT
        if not self.checker.collides(spans[0, 0], 1):
            place = proof.contact(self.world, work, spans.astype(np.float32), mode)
        if place == proof.FREE:
            return None
        span = min(int(place), len(spans) - 1)
        q = (place - span) ** np.arange(4) @ spans[span]
        return Contact(span, place - span, self.nearest(q))

    def nearest(self, q: np.ndarray) -> tuple[str, str]:
        """The two that have least room to spare at a posture."""
        arm, least, between = self.checker.arm, np.inf, ("the arm", "anything")
        within = self.world.margin + 100 * TOUCH
        for k, pair in enumerate(self.world.pairs):
            one = self.world._replace(pairs=self.world.pairs[k : k + 1])
            (distance,), names = measured(arm, one, q[None], within)
            spare = distance - min(self.world.margin, pair["most_margin"])
            if distance < within and spare < least:
                least, names[0, 0] = spare, k
                between = tuple(self.checker.named(names)[0])
        return between

    def allows(self, q: np.ndarray) -> np.ndarray:
        """(...,): whether postures (..., joints) keep the margin, and have room for a proof."""
        rows = q.reshape(-1, q.shape[-1])
        room, _ = measured(self.checker.arm, self.checker.world, rows, proof.LEAST_ROOM)
        allowed = room >= proof.LEAST_ROOM
        if self.world.margin:
            work = self.work()
            for k, spans in enumerate(_standing(rows)):
                allowed[k] &= proof.contact(self.world, work, spans, proof.EXACT) == proof.FREE
        return allowed.reshape(q.shape[:-1])


def free_space(checker: Checker, margin: float = 0.0, ends: np.ndarray | None = None) -> FreeSpace:
    """The margin shrinks around those of the `ends` (count, joints) that have less room."""
    world = checker.world._replace(margin=float(margin))
    if ends is None:
        return FreeSpace(checker, world)
    work, tight = checker.arm.work(world), []
    for q, spans in zip(ends, _standing(ends), strict=True):
        if proof.contact(world, work, spans, proof.QUICK) == proof.FREE:
            continue
        for share in _SHARES:
            less = world._replace(margin=world.margin * share)
            if proof.contact(less, work, spans, proof.EXACT) == proof.FREE:
                break
        tight.append([*q, share, _END_ZONE])
    if tight:
        world = world._replace(ends=np.array(tight, np.float32))
    return FreeSpace(checker, world)


def _standing(q: np.ndarray) -> np.ndarray:
    """(count, 1, 4, joints): for each posture, the spans of a motion that stays there."""
    spans = np.zeros((len(q), 1, 4, q.shape[1]), np.float32)
    spans[:, 0, 0] = q
    return spans
