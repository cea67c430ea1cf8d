"""One self-contained HTML page of headings, paragraphs, tables and figures.

All text is escaped. Matplotlib is loaded with the first figure, and no global setting is touched.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING

from linkfit.report.flags import as_flags
from linkfit.storage import PathLike, check_output, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FLAG = re.compile(r"(?<!\S)--[a-z][a-z-]*")  # A browser would break the line after its hyphens.
# storage/kinds.py knows a report by the start of this style.
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5dae1; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums;
        display: block; overflow-x: auto; }
th, td { text-align: left; padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid #e8ebef; }
code { white-space: nowrap; }
.note { border-left: 3px solid #e0a030; padding-left: .7rem; }
figure { margin: 1.2rem 0; }
img { max-width: 100%; }
figcaption { color: #566070; font-size: .9rem; }
"""


#: What the running command has noted so far. Whoever reads only its report must see that too.
NOTES: ContextVar[Sequence[str]] = ContextVar("notes", default=())


def new_figure(height: float = 4.0, width: float = 10.0) -> "Figure":
    """An empty figure, in inches, that pyplot knows nothing of."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def literal(name: str) -> str:
    """A user's name as a label that Matplotlib neither reads as mathematics nor hides."""
    text = name.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def _marked(text: str) -> str:
    return _FLAG.sub(r"<code>\g<0></code>", escape(as_flags(text)))


class Page:
    """A report that grows from top to bottom."""

    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{_marked(text)}</p>")

    def table(self, rows: Iterable[Sequence[object]], header: bool = True) -> None:
        """`header` says that the first row names the columns."""
        lines = []
        for index, row in enumerate(rows):
            tag = "th" if header and index == 0 else "td"
            lines.append(f"<tr>{''.join(f'<{tag}>{escape(str(c))}</{tag}>' for c in row)}</tr>")
        self._parts.append("\n".join(["<table>", *lines, "</table>"]))

    def figure(self, figure: "Figure", caption: str) -> None:
        """Embed `figure` as a picture, so that the page's size does not grow with the data."""
        picture = BytesIO()
        figure.savefig(picture, format="png", dpi=120, metadata={"Software": None})
        self._image(picture, "png", caption)

    def animation(
        self, figure: "Figure", draw: Callable[[int], object], frames: int, caption: str
    ) -> None:
        """Embed a looping GIF of 20 frames a second. `draw(i)` updates `figure` for frame i."""
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from PIL import Image

        figure.set_dpi(80)
        canvas, stills = FigureCanvasAgg(figure), []
        for index in range(frames):
            draw(index)
            pixels, size = canvas.print_to_buffer()
            figure.set_layout_engine("none")  # The axes keep the first frame's place.
            still = Image.frombytes("RGBA", size, pixels).convert("RGB")
            stills.append(still.quantize(64, Image.Quantize.FASTOCTREE))
        picture = BytesIO()
        stills[0].save(picture, "gif", save_all=True, append_images=stills[1:], duration=50, loop=0)
        self._image(picture, "gif", caption)

    def _image(self, picture: BytesIO, kind: str, caption: str) -> None:
        source = f"data:image/{kind};base64,{b64encode(picture.getvalue()).decode()}"
        text = escape(caption)
        self._parts.append(
            f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
        )

    def html(self) -> str:
        head = (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{self._title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>"
        )
        title, *parts = self._parts
        notes = [f'<p class="note">Note: {_marked(note)}</p>' for note in NOTES.get()]
        return "\n".join([head, title, *notes, *parts, "</body>\n</html>\n"])

    def write(self, path: PathLike) -> None:
        check_output(path, kind="report")
        write_atomically(path, self.html().encode(errors="backslashreplace"))
