"""The faces of a box that an arm must stay inside: xmin, ymin, zmin, xmax, ymax, zmax."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from linkfit.collision import shapes
from linkfit.collision.checker import Checker
from linkfit.collision.cover import fit_cover
from linkfit.collision.measure import measured
from linkfit.collision.pairs import SCENE, PairMaker
from linkfit.collision.scene import FACES, FLOOR
from linkfit.collision.solids import joined, make_solids
from linkfit.collision.world import PAIR, POSITION, REFINED, ROTATION

_SAMPLES = 64
_STILL = 1e-9  # What rounding leaves of a coordinate that does not change.
_MOST_STEPS = 8  # Each halves a cover's overshoot at least, and the first few nearly end it.


class Walls:
    """Adds walls to a checker. They also hold a `point`, such as the tool's, which has no shape."""

    def __init__(self, checker: Checker, point: shapes.Part) -> None:
        self._checker = checker
        arm, own = checker.arm, len(checker.arm.names)
        cover = fit_cover(point.shapes[0]).moved(point.shapes[0].pose)
        maker = PairMaker(arm.with_parts([point]), {own: cover})
        self._arm = maker.arm(
            [arm.pairs[arm.pairs["in_scene"]], maker.pair((len(arm.parts),), SCENE)]
        )
        roots = self._arm.balls[self._arm.pairs["root"]]
        beyond = np.linalg.norm(roots["centre"], axis=1) + roots["outer"]
        links = [np.linalg.norm(m.T_parent_body[:3, 3]) + m.travel for m in arm.linkage.mounts]
        #: No part gets further than this from the base.
        self._reach = float(sum(links) + beyond.max())
        self.around = lru_cache(maxsize=4)(self._around)

    def beside(self, checker: Checker) -> "Walls":
        """For another checker of the same arm. What depends on the arm alone is found only once."""
        other = copy(self)
        other._checker, other.sunk, other._level = checker, self.sunk, self._level
        other.around = lru_cache(maxsize=4)(other._around)
        return other

    @cached_property
    def _postures(self) -> np.ndarray:
        linkage = self._arm.linkage
        return np.random.default_rng(0).uniform(
            linkage.lower, linkage.upper, (_SAMPLES, len(linkage.lower))
        )

    @cached_property
    def _level(self) -> np.ndarray:
        """(pairs, 3): whether no point of a pair's body can move along each axis."""
        bodies = self._arm.linkage.body_rows(self._postures)
        moves = np.ptp(bodies, axis=0) > _STILL
        turns = moves[:, ROTATION : ROTATION + 9].reshape(-1, 3, 3).any(axis=2)
        return ~(turns | moves[:, POSITION : POSITION + 3])[self._arm.pairs["body"]]

    @cached_property
    def sunk(self) -> frozenset[int]:
        """The moving bodies that reach below z = 0 in every posture, as one around the base may."""
        bodies = set(self._arm.pairs["body"].tolist())
        found = set()
        for body in bodies:
            wall = self._alone(FLOOR, 0.0, bodies - {body})
            if wall.collides(self._postures, 1).all():
                found.add(body)
        return frozenset(found)

    def _around(self, box: tuple[float, ...], exempt: Collection[int] = frozenset()) -> Checker:
        """The checker with the finite faces of `box`. The bodies `exempt` are not held by them."""
        return self._added(self._checker, dict(enumerate(box)), exempt)

    def _alone(self, face: int, place: float, exempt: Collection[int]) -> Checker:
        bare = Checker(
            self._arm, self._arm.world(self._arm.pairs[:0]), (), self._checker.joint_names
        )
        return self._added(bare, {face: place}, exempt)

    def _added(self, checker: Checker, faces: dict[int, float], exempt: Collection[int]) -> Checker:
        world, slabs, names = checker.world, [], list(checker.obstacles)
        pairs = [world.pairs]
        for face, place in faces.items():
            axis, outward = face % 3, 1 if face >= 3 else -1
            if place * outward > 2 * self._reach:
                continue
            pose = np.eye(4)
            # A wall that the whole arm is beyond must not stand so far off that it misses it.
            pose[axis, 3] = outward * (max(place * outward, -2 * self._reach) + 2 * self._reach)
            slabs.append(shapes.box(np.full(3, 4 * self._reach)).moved(pose))
            held = ~self._level[:, axis] & ~np.isin(self._arm.pairs["body"], list(exempt))
            own = self._arm.pairs[held]
            own["solids"], own["most_margin"] = (len(names), len(names) + 1), 0
            pairs.append(own)
            names.append(FACES[face])
        allowed = world.allowed
        if len(allowed):
            allowed = np.pad(
                np.insert(allowed, len(allowed), False, axis=1), ((0, 1), (0, len(slabs)))
            )
        solids = joined(world.scene, make_solids(slabs, filled=False))
        world = self._arm.world(np.concatenate(pairs).view(PAIR), solids, allowed)
        return replace(checker, arm=self._arm, world=world, obstacles=names)

    def extreme(
        self, face: int, q: np.ndarray, exempt: Collection[int] = ()
    ) -> tuple[float, int, str]:
        """How far postures (rows, joints) reach toward a face, in which row, and with what part."""
        outward = 1 if face >= 3 else -1
        place = outward * 1.5 * self._reach
        for _ in range(_MOST_STEPS):
            wall = self._alone(face, place, exempt)
            distances, names = measured(self._arm, wall.world, q, 4 * self._reach)
            row = int(distances.argmin())
            found = place - outward * distances[row]
            if distances[row] < REFINED or not len(wall.world.pairs):
                break
            place = found + outward * REFINED / 10
        part = wall.named(names[row : row + 1])[0, 0] if len(wall.world.pairs) else ""
        return float(found), row, part
