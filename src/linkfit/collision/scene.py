"""What stands around an arm, and what its tool holds."""

from dataclasses import dataclass
from pathlib import Path

from linkfit.collision.shapes import Shape


@dataclass(frozen=True, eq=False)
class Obstacle:
    """A shape in the base frame; or, if it is `attached`, in the tool's, with which it moves."""

    name: str
    shape: Shape
    attached: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Scene:
    """Make one with `linkfit.load_scene`. `allow` has the pairs of names that may touch.

    `frame` is the link that the file gives its places in, if it names one, and `files` are those
    that it was read from.
    """

    obstacles: tuple[Obstacle, ...] = ()
    allow: frozenset[frozenset[str]] = frozenset()
    frame: str | None = None
    files: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"Scene({len(self.obstacles)} obstacles)"
