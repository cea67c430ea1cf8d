"""An arm and its scene as triangles at any posture, for reports and the viewer alike."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from linkfit.collision.scene import Scene
from linkfit.collision.shapes import Part, Shape
from linkfit.report.triangles import Triangles, joined, triangles_of
from linkfit.robot.chain import link_frames
from linkfit.robot.kinematics import bodies_network
from linkfit.robot.robot import Robot
from linkfit.robot.scenes import scene_in_base
from linkfit.robot.shapes import link_shapes

#: Faces, for a body and for a scene. More would be smaller than a pixel.
BODY_FACES, _SCENE_FACES = 30_000, 300_000
_BONE = 0.015  # Of the skeleton's length: the radius of a rod that stands for an unknown shape.
_THINNEST_BONE, _LONGEST_RAIL = 0.002, 1.0  # Metres. The second is drawn for an endless slide.


class Drawing:
    """A link is its `looks` if it has any, or else its shapes, or else a thin rod.

    `fixed` is the scene in the base frame, and `held` what the tool holds, in the tool's frame.
    Side joints stand at their lock, or at zero.
    """

    def __init__(
        self,
        robot: Robot,
        scene: Scene | None = None,
        looks: Mapping[str, Sequence[Shape]] | None = None,
    ) -> None:
        self.robot, self._bodies = robot, bodies_network(robot.chain)
        obstacles = scene_in_base(scene, robot.mechanism, robot.setup).obstacles if scene else ()
        self.fixed = triangles_of([o.shape for o in obstacles if not o.attached], _SCENE_FACES)
        self.held = triangles_of([o.shape for o in obstacles if o.attached], BODY_FACES)
        frames = link_frames(robot.mechanism, robot.setup)
        self.parts = [
            Part(name, frames[name].body, tuple(s.moved(frames[name].T_body_link) for s in own))
            for name, own in {**_shapes_or_rods(robot), **(looks or {})}.items()
        ]

    @cached_property
    def bodies(self) -> dict[int, Triangles]:
        return by_body(self.parts)

    def poses(self, q: np.ndarray) -> np.ndarray:
        """(bodies + 1, 4, 4): each `T_base_body` at `q` (joints,). The base, -1, is the last."""
        # By CasADi, so that the first picture waits for no kernel.
        moving = self._bodies.function(q).full().reshape(-1, 4, 4)
        return np.concatenate([moving, np.eye(4)[None]])

    def tool(self, poses: np.ndarray) -> np.ndarray:
        """`T_base_tool`, from `poses`."""
        chain = self.robot.chain
        return poses[chain.depth - 1] @ chain.T_last_tool

    def at(self, q: np.ndarray) -> tuple[Triangles, Triangles]:
        """The arm and what it holds, in the base frame."""
        poses = self.poses(q)
        arm = joined([own.moved(poses[body]) for body, own in self.bodies.items()])
        return arm, self.held.moved(self.tool(poses))


def by_body(parts: Iterable[Part], most: int = BODY_FACES) -> dict[int, Triangles]:
    """Each body's triangles in its own frame, thinned to about `most`."""
    shapes: dict[int, list[Shape]] = defaultdict(list)
    for part in parts:
        shapes[part.body] += part.shapes
    return {body: triangles_of(own, most) for body, own in shapes.items()}


def _shapes_or_rods(robot: Robot) -> dict[str, list[Shape]]:
    chain, setup = robot.chain, robot.setup
    if not robot.has_shapes:
        steps = [*(body.T_parent_body for body in chain.bodies[: chain.depth]), chain.T_last_tool]
        length = sum(float(np.linalg.norm(T[:3, 3])) for T in steps)
        endless = np.flatnonzero(chain.prismatic & np.isinf(chain.upper - chain.lower))
        rails = {chain.joint_names[j]: (-_LONGEST_RAIL, _LONGEST_RAIL) for j in endless}
        radius = setup.link_radius or max(_BONE * length, _THINNEST_BONE)
        setup = replace(setup, link_radius=radius, limit={**setup.limit, **rails})
    return link_shapes(robot.mechanism, setup)
