"""Model files. A model is cut into sections only here, on its way to and from its file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from linkfit.errors import LinkfitError
from linkfit.files.model.container import DAMAGED, read_sections, section_names, write_sections
from linkfit.files.model.robot import robot_from_sections, robot_sections
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike, check_output
from linkfit.storage.checks import holds_data

if TYPE_CHECKING:
    from linkfit.vibration.modes import Modes
    from linkfit.vibration.oscillator import Oscillator

Model: TypeAlias = "Robot | Oscillator | Modes"
#: Each is also the name of the section that every model of its kind has.
ModelKind = Literal["robot", "oscillator", "modes"]
_KINDS = {"robot": "a robot", "oscillator": "an oscillator", "modes": "modes"}


def read_model(path: PathLike, packages: Sequence[Path] = ()) -> Model:
    sections = read_sections(path)
    try:
        if "robot" in sections:
            return robot_from_sections(sections, str(path), packages)
        from linkfit.files.model import vibration  # Late, so that work on robots does not load it.

        return vibration.from_sections(sections)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise LinkfitError(DAMAGED, file=path) from error


def write_model(path: PathLike, model: Model) -> None:
    if isinstance(model, Robot):
        sections = robot_sections(model)
    else:
        from linkfit.files.model import vibration

        sections = vibration.to_sections(model)
    check_output(path, kind="model")
    check_model_kind(path, next(kind for kind in _KINDS if kind in sections))
    write_sections(path, sections)


def check_model_kind(path: PathLike, kind: str) -> None:
    """Refuse to put a model of this `ModelKind` in the place of another kind."""
    held = section_names(path) & _KINDS.keys() if holds_data(path) else set()
    if held and kind not in held:
        raise LinkfitError(
            f"this holds {_KINDS[held.pop()]}, which {_KINDS[kind]} would replace. "
            "Choose another output, or delete it first.",
            file=path,
        )
