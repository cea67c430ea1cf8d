"""The quickest allowed motion that is found between two postures, from rest to rest."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.cubics import Cubics
from linkfit.motion.limits import ImpossibleMotion
from linkfit.motion.room import Room
from linkfit.motion.timing.blends import blended, joint_by_joint, least_times, with_stops
from linkfit.motion.timing.rounding import Leg
from linkfit.motion.usage import Peaks, check_times, peak_shares

if TYPE_CHECKING:
    from linkfit.collision.space import FreeSpace

_NEARLY_LEAST = 1.01  # For a smaller gain, the straight path is better: it is what users expect.
_ROUNDING = 1e-12  # Radians or metres, by which a piece may seem to pass a limit that it rests on.
#: The efforts at a way round obstacles: the paths to search for, since each may go round another
#: way; the proofs spent on each, and then on the best; and the duration that is good enough, as a
#: multiple of the one that cannot be beaten. The second is for the few hard cases.
_EFFORTS = ((3, 35, 70, 1.2), (5, 100, 500, 1.0))
_HARD_TO_BETTER = 1.05  # The same multiple. No further path is searched for.
#: Tries of a search that could only better the motion: for another path, and for another goal.
_FURTHER_TRIES, OPTIONAL_TRIES = 2, 6
_BLIND_STRAY = (
    0.01  # Radians or metres from the straight path, for an arm whose shapes are unknown.
)


class NoSlowPath(Exception):
    """Every path that was found breaks a limit even at a crawl. `peaks` are one's, at rest."""

    def __init__(self, peaks: Peaks) -> None:
        self.peaks = peaks


@dataclass(frozen=True, eq=False)
class Legs:
    """`rates` (3, joints) are finite limits on speed, acceleration and jerk.

    If it is to be `straight`, a leg is that wherever it can be, even if a curve is quicker.
    """

    room: Room
    rates: np.ndarray
    seed: int
    timeout: float
    straight: bool
    _found: dict[bytes, Leg] = field(default_factory=dict)

    def least(self, start: np.ndarray, goal: np.ndarray) -> float:
        """The duration that no motion can beat."""
        return float(least_times(goal - start, self.rates).max())

    def between(self, start: np.ndarray, goal: np.ndarray, tries: int | None = None) -> Leg:
        """A search ends after so many `tries`, or else at the `timeout`."""
        key = start.tobytes() + goal.tobytes()
        if key not in self._found:
            self._found[key] = self._first_allowed(start, goal, tries)
        return self._found[key]

    def fault(self, leg: Leg, path: Cubics, proved: bool = False) -> float | None:
        """The share of the way at which a path in the place of `leg` is not allowed, if any."""
        lower, upper = self.range(leg.start, leg.goal)
        lower = np.min([lower, leg.start, leg.goal], axis=0) - _ROUNDING
        upper = np.max([upper, leg.start, leg.goal], axis=0) + _ROUNDING
        least, most = path.extremes()
        outside = ((least < lower) | (most > upper)).any(axis=1)
        if outside.any():
            return path.times[outside.argmax()] / path.duration
        if self.room.space and not proved and (time := _contact(self.room.space, path)) is not None:
            return time / path.duration
        times = check_times(path)
        standing = self._standing(path, times)
        refused = np.zeros(len(times), bool)
        for constraint in self.room.constraints.each:
            for _, share in constraint.usage(standing):
                refused |= ~(share <= 1)
        if self.room.blind and leg.direct:
            refused |= _off_the_line(standing.position, leg.start, leg.goal) > _BLIND_STRAY
        return times[refused.argmax()] / path.duration if refused.any() else None

    def _standing(self, path: Cubics, times: np.ndarray) -> JointState:
        q = path.at(times)[0]
        return JointState.of(self.room.constraints.robot, q, np.zeros_like(q), np.zeros_like(q))

    def range(self, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """(2, joints): the soft limits, or the way between two ends beyond the same one."""
        soft, ends = self.room.constraints.soft, np.sort([start, goal], axis=0)
        return np.where((ends[0] > soft[1]) | (ends[1] < soft[0]), ends, soft)

    def _first_allowed(self, start: np.ndarray, goal: np.ndarray, tries: int | None) -> Leg:
        line = blended(np.array([start, goal]), self.rates)
        direct = [line]
        if not self.straight and line.duration > _NEARLY_LEAST * self.least(start, goal):
            direct.insert(0, joint_by_joint(start, goal, self.rates))
        unproved = ((motion, False) for motion in direct)
        for motion, proved in chain(unproved, self._detours(line, start, goal, tries)):
            is_direct = motion in direct
            is_paced = is_direct or self.room.space is not None
            leg = Leg(start, goal, motion, line.times[3], direct=is_direct, paced=is_paced)
            if self.fault(leg, motion, proved) is None:
                return leg
        standing = self._standing(motion, check_times(motion))
        raise NoSlowPath(peak_shares(self.room.constraints, standing))

    def _detours(
        self, line: Cubics, start: np.ndarray, goal: np.ndarray, tries: int | None
    ) -> Iterator[tuple[Cubics, bool]]:
        """Each with whether it is proved free. The searched paths, with stops, come last."""
        constraints, space = self.room.constraints, self.room.space
        if space is None:
            if constraints.distance_outside(line.at(check_times(line))[0]).any():
                from linkfit.motion.timing.bending import bent

                yield bent(constraints, start, goal, self.seed), False
            return

        paths, polygons = self._searched(space, start, goal, tries)
        for vertices in polygons:
            yield blended(vertices, self.rates), False
        for path in paths:
            yield blended(with_stops(path), self.rates), True

    def _searched(
        self, space: "FreeSpace", start: np.ndarray, goal: np.ndarray, tries: int | None
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Paths of free, straight edges; and the polygons shaped from them, the best first."""
        from linkfit.motion.search import shortest_path
        from linkfit.motion.timing.shaping import Shaper

        rng, bounds = np.random.default_rng(self.seed), self.range(start, goal)
        shaper = Shaper(space, self.rates, bounds, self.least(start, goal), rng)
        paths: list[np.ndarray] = []
        polygons = []
        for count, first_proofs, last_proofs, good_enough in _EFFORTS:
            for seed in rng.integers(2**32, size=count).tolist():
                try:
                    path = shortest_path(
                        space, start, goal[None], bounds, seed, self.timeout, tries
                    )
                except ImpossibleMotion:
                    if not paths:
                        raise
                    break
                tries = _FURTHER_TRIES
                paths.append(path)
                polygons.append(shaper.improved(with_stops(path), first_proofs))
                if polygons[-1].duration < _HARD_TO_BETTER * shaper.least:
                    break
            polygons.sort(key=lambda polygon: polygon.cost)
            polygons[0] = shaper.improved(polygons[0].vertices, last_proofs)
            if polygons[0].duration < good_enough * shaper.least:
                break
        return paths, [polygon.vertices for polygon in polygons]


def _contact(space: "FreeSpace", path: Cubics) -> float | None:
    """A time at which a path that starts free comes too near. Nobody needs the names."""
    from linkfit.collision import proof

    spans = np.ascontiguousarray(path.spans, np.float32)
    place = proof.contact(space.world, space.work(), spans, proof.EXACT)
    if place == proof.FREE:
        return None
    return float(np.interp(place, np.arange(len(path.times)), path.times))


def _off_the_line(q: np.ndarray, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """(...,): how far postures are from the straight edge."""
    move = goal - start
    shares = ((q - start) @ move / (move @ move + np.finfo(float).tiny)).clip(0, 1)
    return np.linalg.norm(q - start - shares[..., None] * move, axis=-1)
