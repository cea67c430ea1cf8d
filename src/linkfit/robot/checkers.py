"""A robot's covered arm, and its checker for each scene."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from linkfit.collision.arm import CoveredArm
from linkfit.collision.bare import BareArm
from linkfit.collision.checker import Checker
from linkfit.collision.fitting import covered_arm, covers_of
from linkfit.collision.rules import BY_DESIGN, PairRules
from linkfit.collision.scene import Scene
from linkfit.collision.shapes import Part, sphere
from linkfit.errors import LinkfitError, unknown_name, warn
from linkfit.robot import workspace
from linkfit.robot.chain import make_chain
from linkfit.robot.description import Chain, Mechanism, Setup
from linkfit.robot.linkage import make_linkage
from linkfit.robot.scenes import scene_in_base
from linkfit.robot.shapes import BARE_TOOL, neighbours, placed_parts, shape_notes, unconfined

if TYPE_CHECKING:
    from linkfit.collision.walls import Walls

_LEAST_DRAW = 256
_HOPELESS = 10_000  # If so many random postures all touch, the shapes are at fault.
_Arm = TypeVar("_Arm", CoveredArm, BareArm)


def bare_arm(mechanism: Mechanism, setup: Setup, chain: Chain) -> BareArm:
    for note in shape_notes(mechanism, setup):
        warn(note)
    return _made(BareArm, mechanism, setup, chain)


def _made(make: Callable[..., _Arm], mechanism: Mechanism, setup: Setup, chain: Chain) -> _Arm:
    """`make` takes a linkage, its parts and their rules."""
    may_overlap = None
    if (whole := unconfined(mechanism, setup)) is not setup:
        # In a narrow range, a true collision may come in every posture.
        arm = make(make_linkage(make_chain(mechanism, whole)), *_parts_and_rules(mechanism, whole))
        may_overlap = {frozenset(names) for names, why in arm.left_out.items() if why == BY_DESIGN}
    return make(make_linkage(chain), *_parts_and_rules(mechanism, setup, may_overlap))


def _parts_and_rules(
    mechanism: Mechanism, setup: Setup, may_overlap: Collection[frozenset[str]] | None = None
) -> tuple[list[Part], PairRules]:
    parts = placed_parts(mechanism, setup)
    vouched, unchecked = set(), {}
    if mechanism.unchecked is not None:
        links = mechanism.links.values()
        vouched = {link.name for link in links if link.shapes and not link.shapes_are_visual}
        unchecked = dict.fromkeys(mechanism.unchecked, "the SRDF says so")
    joined = neighbours(mechanism, parts)
    for names, joints in joined.items():
        if joints <= 1 and not names <= vouched:
            unchecked.setdefault(names, "they are neighbours")
    unchecked |= dict.fromkeys(mechanism.excluded, "the MJCF file excludes them")
    return parts, PairRules(unchecked, vouched, joined.keys(), may_overlap)


class Checkers:
    def __init__(self, mechanism: Mechanism, setup: Setup, chain: Chain) -> None:
        self._mechanism, self._setup, self._chain = mechanism, setup, chain
        self._by_scene: WeakKeyDictionary[Scene, Checker] = WeakKeyDictionary()
        self._walls: dict[Checker, Walls] = {}
        self._untold = shape_notes(mechanism, setup)
        self.arm = _made(partial(covered_arm, mechanism.name), mechanism, setup, chain)
        self._alone = Checker(self.arm, self.arm.world(self.arm.self_pairs), (), chain.joint_names)

    def of(self, scene: Scene | None) -> Checker:
        if not isinstance(scene, Scene | None):
            raise LinkfitError("`scene=` takes a scene. Make one with linkfit.load_scene.")
        if scene is None:
            self._tell(None)
            return self._alone
        checker = self._by_scene.get(scene)
        if checker is None:
            self._tell(scene)
            checker = self._by_scene[scene] = self._in_scene(scene)
        return checker

    def _tell(self, scene: Scene | None) -> None:
        """Give each note once, when it first applies. A scene may hold the tool's shape."""
        if self._untold:
            later = [BARE_TOOL] if scene and scene.has_attached else []
            due = [note for note in self._untold if note not in later]
            self._untold = [note for note in self._untold if note in later]
            for note in due:
                warn(note)

    def walls(self, scene: Scene | None) -> "Walls":
        checker = self.of(scene)
        if scene is None:
            return self._bare_walls
        if checker not in self._walls:
            is_bare = checker.arm is self.arm
            walls = self._bare_walls.beside(checker) if is_bare else self._new_walls(checker)
            self._walls = {checker: walls}
        return self._walls[checker]

    @cached_property
    def _bare_walls(self) -> "Walls":
        return self._new_walls(self._alone)

    def _new_walls(self, checker: Checker) -> "Walls":
        from linkfit.collision.walls import Walls

        last, T_last_tool = self._chain.depth - 1, self._chain.T_last_tool
        return Walls(checker, Part("the tool point", last, (sphere(0).moved(T_last_tool),)))

    def free_configurations(self, count: int, seed: int) -> np.ndarray:
        rng, alone = np.random.default_rng(seed), self.of(None)
        found: list[np.ndarray] = []
        wanted, drawn = count, 0
        while wanted > 0 or not found:
            q = workspace.random_configurations(
                self._chain, max(wanted + wanted // 2, _LEAST_DRAW), rng
            )
            found.append(q[~alone.collides(q)])
            wanted, drawn = wanted - len(found[-1]), drawn + len(q)
            if wanted == count > 0 and drawn >= _HOPELESS:
                pairs = Counter(map(tuple, alone.clearance(q).between))
                raise LinkfitError(
                    f"{self._mechanism.name} touches itself in every posture tried, most often "
                    f"between {' and '.join(pairs.most_common(1)[0][0])}. Hold side joints with "
                    "`lock=`, or leave that pair out with `srdf=`."
                )
        return np.concatenate(found)[:count]

    def _in_scene(self, scene: Scene) -> Checker:
        scene = self.in_base(scene)
        file = scene.files[0] if scene.files else None
        for name in sorted({name for names in scene.allow for name in names}):
            if name in scene.names and name in self.arm.names:
                raise LinkfitError(
                    f"{name!r} in `allow` is both a link and an obstacle. Rename that.", file=file
                )
            if name not in scene.names and name not in self._mechanism.links:
                known = [*sorted(scene.names), *self._mechanism.links]
                raise unknown_name("link or obstacle to allow called", name, known, file)
        arm = self._holding(scene) if scene.has_attached else self.arm
        world = arm.world(arm.pairs_with(len(scene.fixed)), scene.trees)
        if scene.allow:
            world = arm.allowing(world, scene.fixed_names, scene.allow)
        return Checker(arm, world, scene.fixed_names, self._chain.joint_names)

    def in_base(self, scene: Scene) -> Scene:
        """The scene with its fixed obstacles in the base frame."""
        return scene_in_base(scene, self._mechanism, self._setup)

    def _holding(self, scene: Scene) -> CoveredArm:
        from linkfit.collision.pairs import holding

        body, T_body_tool = self._chain.depth - 1, self._chain.T_last_tool
        held = [
            Part(one.name, body, (one.shape.moved(T_body_tool),))
            for one in scene.obstacles
            if one.attached
        ]
        return holding(self.arm, held, covers_of([part.shapes[0] for part in held]), scene.allow)
