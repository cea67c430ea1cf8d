"""What the view draws: the scene, the arm, its branches and the tool's path."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial.transform import Rotation

from linkfit.report.drawing import Drawing, by_body
from linkfit.report.triangles import Triangles, joined
from linkfit.robot.shapes import placed_parts
from linkfit.viewer.session import Branch

if TYPE_CHECKING:
    from viser import ViserServer

RED, AMBER, GREEN = (220, 50, 47), (170, 100, 0), (30, 150, 75)
_ARM, _HELD, _SCENE, _PATH = (95, 155, 220), (255, 160, 50), (150, 158, 170), (217, 95, 2)
_GHOST_FACES = 2_000  # For each body, since a redundant arm has dozens of branches.
_GLASS, _GHOST, _CHOSEN = 0.55, 0.12, 0.6  # Opacities.
_EYE = np.array([0.95, -1.25, 0.85])  # From the middle of the view, in sizes of the arm.
_LEAST_SIZE, _ENDLESS_SIZE = 0.1, 2.0  # Metres. The second is for an arm on a rail with no ends.


def quaternions(T: np.ndarray) -> np.ndarray:
    """(..., 4), in viser's order: w, x, y, z."""
    return Rotation.from_matrix(T[..., :3, :3]).as_quat(scalar_first=True)


def colour_of(branch: Branch) -> tuple[int, int, int]:
    if branch.contact:
        return RED
    return GREEN if branch.is_checked and not branch.is_below_base else AMBER


class Stage:
    """Nodes are named by numbers, since viser reads a slash in a name as a parent."""

    def __init__(self, server: "ViserServer", drawing: Drawing, q: np.ndarray) -> None:
        self._server, self._drawing, scene = server, drawing, server.scene
        reach = drawing.robot.reach
        #: About the arm's length, in metres.
        self.size = max(reach, _LEAST_SIZE) if np.isfinite(reach) else _ENDLESS_SIZE
        first_joint = drawing.poses(q)[0, :3, 3]  # It may stand on a pedestal, or on a rail.
        middle = first_joint + np.array([0.15, 0, 0.2]) * self.size
        server.initial_camera.look_at = middle
        server.initial_camera.position = middle + 1.3 * self.size * _EYE
        server.initial_camera.fov = np.radians(45)
        # viser's own shadows and reflections would stall a machine that has no graphics card.
        scene.configure_default_lights(enabled=False, cast_shadow=False)
        scene.configure_environment_map(None)
        scene.add_light_ambient("/lights/ambient", intensity=1.1)
        scene.add_light_directional("/lights/key", intensity=2.0, position=(1, -2, 3))
        scene.add_light_directional("/lights/back", intensity=0.8, position=(-2, 1.5, 0.5))
        if (drawing.fixed.vertices[:, 2] > 0).all():  # It would flicker on a table's top.
            width = 2 * np.ceil(self.size)
            scene.add_grid("/grid", width, width, cell_size=0.1, section_size=1.0, shadow_opacity=0)
        self._mesh("/scene", drawing.fixed, _SCENE, opacity=_GLASS)

        bodies = range(-1, len(drawing.robot.chain.bodies))
        self._frames = {k: scene.add_frame(f"/arm/{k}", show_axes=False) for k in bodies}
        self._looks = [self._mesh(f"/arm/{k}/look", m, _ARM) for k, m in drawing.bodies.items()]
        self._checked: list[Any] = []
        chain = drawing.robot.chain
        last, held = chain.depth - 1, drawing.held.moved(chain.T_last_tool)
        self._mesh(f"/arm/{last}/held", held, _HELD)

        coarse = by_body(drawing.parts, _GHOST_FACES)
        coarse[last] = joined([coarse.get(last, joined([])), held])
        self._ghosts = {k: self._ghost(k, m) for k, m in coarse.items() if k >= 0 and len(m.faces)}
        self.show_arm(q)

    def _mesh(self, name: str, mesh: Triangles, colour: tuple, **options: Any) -> Any:
        return self._server.scene.add_mesh_simple(
            name,
            mesh.vertices,
            mesh.faces,
            color=colour,
            flat_shading=True,
            side="double",
            **options,
        )

    def _ghost(self, body: int, mesh: Triangles) -> Any:
        return self._server.scene.add_batched_meshes_simple(
            f"/branches/{body}",
            mesh.vertices,
            mesh.faces,
            np.array([[1.0, 0, 0, 0]]),
            np.zeros((1, 3)),
            batched_colors=np.array([GREEN]),
            batched_opacities=np.array([_GHOST]),
            lod="off",
            flat_shading=True,
            side="double",
            visible=False,
        )

    def show_arm(self, q: np.ndarray, is_touching: bool = False) -> None:
        poses = self._drawing.poses(q)
        turns = quaternions(poses)
        with self._server.atomic():
            for body, frame in self._frames.items():
                frame.wxyz, frame.position = turns[body], poses[body, :3, 3]
            for mesh in (*self._looks, *self._checked):
                mesh.color = RED if is_touching else _ARM

    def show_checked_shapes(self, shown: bool) -> None:
        """Those that collide, with fingers over their whole travel, in place of the arm's looks."""
        if shown and not self._checked:
            robot = self._drawing.robot
            bodies = by_body(placed_parts(robot.mechanism, robot.setup))
            self._checked = [self._mesh(f"/arm/{k}/checked", m, _ARM) for k, m in bodies.items()]
        for mesh in self._checked:
            mesh.visible = shown
        for mesh in self._looks:
            mesh.visible = not shown

    def show_branches(self, branches: Sequence[Branch], chosen: Branch | None) -> None:
        poses = np.array([self._drawing.poses(one.q) for one in branches])
        colours = np.array([colour_of(one) for one in branches])
        opacities = np.array([_CHOSEN if one is chosen else _GHOST for one in branches])
        with self._server.atomic():
            for body, ghost in self._ghosts.items():
                if branches:
                    ghost.batched_wxyzs = quaternions(poses[:, body])
                    ghost.batched_positions = poses[:, body, :3, 3]
                    ghost.batched_colors, ghost.batched_opacities = colours, opacities
                ghost.visible = bool(branches)

    def show_path(self, points: np.ndarray) -> None:
        """The tool's path through `points` (count, 3), which may be none."""
        self._server.scene.add_line_segments(
            "/path",
            np.stack([points[:-1], points[1:]], axis=1),
            _PATH,
            thickness=2.5,
            thickness_units="screen",
            visible=len(points) > 1,
        )
