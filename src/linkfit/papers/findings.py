"""What an experiment found, beside what its paper says."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import isfinite
from typing import Any

from matplotlib.figure import Figure

from linkfit.report.page import Page


@dataclass(frozen=True, eq=False)
class Finding:
    """One result. `key` names it in JSON, and `ours` is a number or a list of numbers."""

    key: str
    what: str
    ours: Any
    paper: str = "Not given"
    reason: str = ""


@dataclass(frozen=True, eq=False)
class FindingTable:
    """Our figures, where there are too many for findings."""

    key: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Chapter:
    """One experiment. Each figure comes with its caption."""

    title: str
    text: str
    findings: Sequence[Finding]
    tables: Sequence[FindingTable] = ()
    figures: Sequence[tuple[Figure, str]] = ()

    def add_to(self, page: Page) -> None:
        page.heading(self.title)
        page.paragraph(self.text)
        rows = [(f.what, f.paper, plain(f.ours), f.reason) for f in self.findings]
        why = "Why they differ" if any(f.reason for f in self.findings) else ""
        page.table([("What", "Paper", "Ours", why), *rows])
        for table in self.tables:
            page.paragraph(table.caption)
            page.table([table.columns, *([plain(cell) for cell in row] for row in table.rows)])
        for figure, caption in self.figures:
            page.figure(figure, caption)

    def summary(self) -> dict[str, dict[str, Any]]:
        found = {
            f.key: {"what": f.what, "paper": f.paper, "ours": _data(f.ours), "reason": f.reason}
            for f in self.findings
        }
        return found | {
            t.key: {"what": t.caption, "columns": list(t.columns), "ours": _data(t.rows)}
            for t in self.tables
        }


def plain(value: Any) -> str:
    """Numbers as decimals with six significant digits and no exponent. Counts stay whole."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, complex):
        return plain(value.real) + (f" ± {plain(abs(value.imag))}i" if value.imag else "")
    if isinstance(value, Iterable):
        return ", ".join(f"({plain(x)})" if isinstance(x, list) else plain(x) for x in value)
    return format(Decimal(f"{value + 0.0:.5e}"), "f") if isfinite(value) else "none"


def _data(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, complex):
        return {"real": value.real, "imaginary": value.imag}
    return [_data(item) for item in value] if isinstance(value, list | tuple) else value
