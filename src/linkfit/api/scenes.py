"""Loading a scene."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from linkfit.collision.scene import Scene
from linkfit.files.scenes import parse_scene
from linkfit.files.settings import read_settings
from linkfit.storage import PathLike, spare_inputs


def load_scene(source: PathLike | Mapping[str, Any] | Sequence[Mapping[str, Any]] | Scene) -> Scene:
    """What stands around an arm, from a YAML or JSON file, or a dict: {"obstacles": [...]}.

    An obstacle has a `name`, a `shape` (box, cylinder, sphere, mesh or points), a `position` in
    the base frame in metres, and perhaps `rpy` or `quaternion_xyzw`. With `attached`, it is in the
    tool's frame and moves with it. `allow` lists the pairs of names that may touch.
    """
    if isinstance(source, Scene):
        return source
    if isinstance(source, str | os.PathLike):
        scene = parse_scene(read_settings(source), source)
    else:
        scene = parse_scene(source)
    spare_inputs(scene.files)
    scene.trees, scene.lowest  # noqa: B018  Now, so that the first plan does not pay for them.
    return scene
