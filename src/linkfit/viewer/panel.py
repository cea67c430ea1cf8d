"""The controls beside the view. Its HTML is made only here, where users' text is escaped."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from linkfit.report.flags import as_flags

if TYPE_CHECKING:
    from viser import GuiApi

NO_BRANCH = "none"
_STYLE = "margin: 0 .75rem .25rem; font-size: .8rem; line-height: 1.3; overflow-wrap: anywhere"


def paragraphs(lines: Iterable[str], colour: tuple[int, int, int] | None = None) -> str:
    """HTML. viser's markdown would run what a name holds between braces."""
    style = _STYLE if colour is None else f"{_STYLE}; color: rgb{colour}"
    return "".join(f'<p style="{style}">{escape(as_flags(line))}</p>' for line in lines if line)


def code(lines: Iterable[str]) -> str:
    """HTML for options that are to be copied."""
    style = f"{_STYLE}; font-family: monospace; line-break: anywhere"
    return "".join(f'<p style="{style}">{escape(line)}</p>' for line in lines)


def as_typed(values: np.ndarray, decimals: int) -> str:
    return ", ".join(f"{x + 0.0:.12g}" for x in values.round(decimals))


def three_numbers(text: str) -> np.ndarray | None:
    """What a field holds, or None if it is anything else, as it is while someone types."""
    try:
        values = np.array(text.split(","), float)
    except ValueError:
        return None
    return values if len(values) == 3 and np.isfinite(values).all() else None


def say(place: Any, *lines: str, colour: tuple[int, int, int] | None = None) -> None:
    place.content = paragraphs(lines, colour)


class Panel:
    def __init__(self, gui: "GuiApi") -> None:
        self.status, self.notice = gui.add_html(""), gui.add_html("")
        self.nearest = gui.add_html("")
        self.checked_shapes = gui.add_checkbox("Collision shapes", False)
        self.has_target = gui.add_checkbox("Target", True)
        with gui.add_folder("Target", visible=False) as self.target_folder:
            # viser's number fields rewrite what is being typed, so that -0.35 becomes 0.35.
            self.position = gui.add_text("x, y, z (m)", "0, 0, 0")
            self.angles = gui.add_text("r, p, y (°)", "0, 0, 0")
            self.is_pose = gui.add_checkbox("Orientation", True)
            self.every_branch = gui.add_checkbox("All branches", True)
            self.branch = gui.add_dropdown("Branch", [NO_BRANCH])
            self.joints = gui.add_html("")
            self.plan = gui.add_button("Plan to this branch")
            self.restart = gui.add_button("Start from this branch", color="gray")
        with gui.add_folder("Motion", visible=False) as self.motion_folder:
            self.moment = gui.add_slider("Time (s)", 0.0, 1.0, 0.001, 0.0)
            self.play = gui.add_button("Play")
            self.to_fault = gui.add_button("Go to the first fault", color="red", visible=False)
            self.save = gui.add_button("Save as CSV", color="green", visible=False)
        self.account = gui.add_html("")
        with gui.add_folder("Branches", visible=False) as self.branch_folder:
            self.branches = gui.add_html("")
