"""What a command keeps the arm clear of."""

from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter

from linkfit.cli.options import Numbers, values
from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError, needs_collisions
from linkfit.files import options

_WIDEST_MARGIN = 0.5  # m. A bare 1 or 5 is in millimetres.


@Parameter(name="*", group="Collisions")
@dataclass(frozen=True, kw_only=True)
class SceneOptions:
    """What the arm must not touch.

    Attributes
    ----------
    scene:
        A YAML or JSON file of obstacles, and of what the tool holds.
    no_collisions:
        Check no collisions, not even of the arm with itself.
    """

    scene: Path | None = None
    no_collisions: bool = False

    @property
    def collisions(self) -> bool:
        return not self.no_collisions

    def load(self) -> Scene | None:
        """Call it after `check_outputs`, so that no output replaces the scene or its meshes."""
        if self.scene is None:
            return None
        if not self.collisions:
            raise needs_collisions("scene")
        from linkfit.api.scenes import load_scene

        return load_scene(self.scene)


@Parameter(name="*", group="Collisions")
@dataclass(frozen=True, kw_only=True)
class MarginOptions(SceneOptions):
    """What a motion must keep clear of.

    Attributes
    ----------
    margin:
        The room to keep, in m or with a unit, as in 10mm. A planned motion keeps 5mm by default.
    """

    margin: Numbers = None

    def metres(self, default: float) -> float:
        """The margin."""
        given = values(self.margin, "margin")
        if given is None:
            return default
        if not self.collisions:
            raise needs_collisions("margin")
        margin = options.bounded(given, "m", _WIDEST_MARGIN, "margin")
        if len(margin) != 1 or not 0 <= margin[0] < float("inf"):
            raise LinkfitError(f"`margin=` takes one length of 0 or more, not {self.margin!r}.")
        return float(margin[0])


NO_SCENE, USUAL_MARGIN = SceneOptions(), MarginOptions()
