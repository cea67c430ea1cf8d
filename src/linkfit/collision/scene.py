"""What stands around an arm, and what its tool holds."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from linkfit.collision.shapes import Shape
from linkfit.collision.solids import Solids, make_solids

#: The names of the walls of a box that an arm must stay inside.
FACES = (
    "the box's xmin",
    "the box's ymin",
    "the floor",
    "the box's xmax",
    "the box's ymax",
    "the box's zmax",
)
FLOOR = FACES.index("the floor")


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

    @cached_property
    def fixed(self) -> tuple[Obstacle, ...]:
        return tuple(obstacle for obstacle in self.obstacles if not obstacle.attached)

    @property
    def has_attached(self) -> bool:
        return len(self.fixed) < len(self.obstacles)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(obstacle.name for obstacle in self.obstacles)

    @cached_property
    def fixed_names(self) -> tuple[str, ...]:
        return tuple(obstacle.name for obstacle in self.fixed)

    @cached_property
    def lowest(self) -> float:
        """The least z of the fixed obstacles."""
        return min((obstacle.shape.lowest for obstacle in self.fixed), default=float("inf"))

    @cached_property
    def trees(self) -> Solids:
        """The fixed obstacles. A mesh is only its surface, so that one may be a whole room."""
        return make_solids([obstacle.shape for obstacle in self.fixed], filled=False)
