"""What the reports of all fits share."""

from collections.abc import Iterable
from math import inf

from linkfit.parameter import Parameter
from linkfit.report.page import Page, literal, new_figure

MEASURED_COLOUR, MODEL_COLOUR, RESIDUAL_COLOUR = "#8b96a5", "#1f5fbf", "#c2452d"
HELD_OUT_COLOUR = "#f6e3b4"


def parameter_rows(parameters: Iterable[Parameter]) -> list[list[str]]:
    """A header, then each parameter, for the terminal or a page."""
    rows = [[parameter.name, parameter.text] for parameter in parameters]
    return [["Parameter", "Value ± one standard error"], *rows]


def add_parameter_figure(page: Page, parameters: Iterable[Parameter], linear: float = inf) -> None:
    """A panel for each unit. One with a value beyond `linear` gets a logarithmic axis."""
    groups: dict[str, list[Parameter]] = {}
    for parameter in parameters:
        if 0 < parameter.error < inf:
            groups.setdefault(parameter.unit, []).append(parameter)
    if not groups:
        return
    heights = [2 + len(group) for group in groups.values()]
    figure = new_figure(0.17 * sum(heights) + 0.45 * len(groups))
    grid = figure.subplots(len(groups), squeeze=False, height_ratios=heights)
    for axes, (unit, group) in zip(grid[:, 0], groups.items(), strict=True):
        rows, values, errors = range(len(group)), [p.value for p in group], [p.error for p in group]
        axes.axvline(0, color=MEASURED_COLOUR, lw=0.8)
        axes.errorbar(values, rows, xerr=errors, fmt="o", ms=3, capsize=2, color=MODEL_COLOUR)
        axes.set_yticks(rows, [literal(parameter.name) for parameter in group], fontsize=8)
        axes.set(xlabel=unit or "no unit", ylim=(len(group), -1))
        if max(map(abs, values)) > linear:
            axes.set_xscale("symlog", linthresh=1)
    page.figure(figure, "The parameters that the data determine, each with one standard error.")
