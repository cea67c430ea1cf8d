"""A scene as it stands around one arm."""

from dataclasses import replace

from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError
from linkfit.robot.chain import link_frames
from linkfit.robot.description import Mechanism, Setup


def scene_in_base(scene: Scene, mechanism: Mechanism, setup: Setup) -> Scene:
    """The scene with its fixed obstacles in the base frame."""
    if scene.frame is None or scene.frame == setup.base:
        return scene
    placed = link_frames(mechanism, setup).items()
    still_links = {name: frame.T_body_link for name, frame in placed if frame.body < 0}
    if scene.frame not in still_links:
        raise LinkfitError(
            f"the scene's frame, {scene.frame!r}, is no link of {mechanism.name} that "
            f"stands still. Give its places in one of: {', '.join(still_links)}.",
            file=scene.files[0] if scene.files else None,
        )
    T_base_frame = still_links[scene.frame]
    obstacles = (
        one if one.attached else replace(one, shape=one.shape.moved(T_base_frame))
        for one in scene.obstacles
    )
    return replace(scene, obstacles=tuple(obstacles), frame=None)
