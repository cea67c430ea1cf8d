"""The report of a dynamics fit, and the rows that the terminal shares with it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from linkfit.identify.dynamics.result import DynamicsFit, Trace
from linkfit.parameter import Parameter
from linkfit.report.page import Page, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MEASURED, _AFTER, _BEFORE, _SHADE = "#8b96a5", "#1f5fbf", "#c2452d", "#f6e3b4"
_SHOWN_POINTS, _SHOWN_UNITS = 6000, 12


def fit_facts(fit: DynamicsFit) -> list[list[str]]:
    seconds = sum(np.ptp(trace.time) for trace in fit.traces)
    held_out = np.concatenate([trace.held_out for trace in fit.traces]).mean()
    return [
        ["Data", f"{seconds:.3g} s in use, {held_out:.0%} of it held out"],
        ["Terms kept", ", ".join(fit.terms) or "none"],
        ["Compensation nets", str(fit.compensation_nets)],
    ]


def error_rows(fit: DynamicsFit) -> list[list[str]]:
    errors = np.column_stack([fit.before, fit.after, fit.training_error])
    errors = np.vstack([errors, np.sqrt(np.mean(errors**2, axis=0))])
    names = [*fit.robot.joint_names, "All"]
    rows = [[name, *(f"{e:.3g}" for e in row)] for name, row in zip(names, errors, strict=True)]
    return [[f"RMS error, {fit.unit}", "Held out, before", "Held out, after", "Training"], *rows]


def parameter_rows(fit: DynamicsFit) -> list[list[str]]:
    rows = [[parameter.name, parameter.text] for parameter in fit.parameters]
    return [["Parameter", "Value ± one standard error"], *rows]


def dynamics_page(fit: DynamicsFit) -> Page:
    page = Page(f"Dynamics of {fit.robot.name}")
    page.paragraph(fit.verdict)
    page.table(fit_facts(fit), header=False)
    page.table(error_rows(fit))
    for sentence in fit.advice:
        page.paragraph(sentence)
    page.heading("Measured, before and after")
    caption = "The stretches in use, end to end. The shaded ones were held out."
    page.figure(trace_figure(fit), caption)
    if any(trace.friction is not None for trace in fit.traces):
        page.heading("Friction")
        caption = (
            "What the rigid bodies and rotors leave of each effort. Memory, load and coupled "
            "joints spread the model's values about one curve."
        )
        page.figure(friction_figure(fit), caption)
    if fit.parameters:
        page.heading("Parameters" if fit.better else "Parameters of the fit that was not kept")
        if shown := [parameter for parameter in fit.parameters if 0 < parameter.error < np.inf]:
            caption = "The parameters that the data determine, each with one standard error."
            page.figure(parameter_figure(shown), caption)
        page.table(parameter_rows(fit))
    return page


def _joined(traces: Sequence[Trace], field: str) -> np.ndarray:
    """A field of all traces, thinned, with a row of NaN after each so that no line joins them."""
    every = 1 + sum(len(trace.time) for trace in traces) // _SHOWN_POINTS
    parts, elapsed = [], 0.0
    for trace in traces:
        values = np.asarray(getattr(trace, field), float)[::every]
        if field == "time":
            values, elapsed = values - values[0] + elapsed, elapsed + np.ptp(trace.time)
        parts += [values, np.full_like(values[:1], np.nan)]
    return np.concatenate(parts)


def _unit(fit: DynamicsFit, joint: int) -> str:
    """One of a pair such as 'N·m or N', which an arm with sliding joints has."""
    return fit.unit.split(" or ")[-1 if fit.robot.prismatic[joint] else 0]


def trace_figure(fit: DynamicsFit) -> "Figure":
    names = fit.robot.joint_names
    figure = new_figure(0.9 + 1.5 * len(names))
    grid = figure.subplots(len(names), 2, sharex=True, squeeze=False, width_ratios=[3, 2])
    fields = ("time", "held_out", "measured", "before", "after")
    time, held_out, measured, before, after = (_joined(fit.traces, field) for field in fields)
    for k, (left, right) in enumerate(grid):
        left.plot(time, measured[:, k], color=_MEASURED, lw=2.2, label="measured")
        for model, colour, label in ((before, _BEFORE, "before"), (after, _AFTER, "after")):
            left.plot(time, model[:, k], color=colour, lw=0.8, label=label)
            right.plot(time, model[:, k] - measured[:, k], color=colour, lw=0.8)
        for axes in (left, right):
            shade = {"color": _SHADE, "lw": 0, "transform": axes.get_xaxis_transform()}
            axes.fill_between(time, 0, 1, where=held_out == 1, label="held out", **shade)
        left.set_ylabel(f"{literal(names[k])}\n{_unit(fit, k)}", fontsize=9)
    grid[0, 0].legend(ncols=4, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    grid[0, 1].set_title("Model less measurement", fontsize=10)
    for axes in grid[-1]:
        axes.set_xlabel("time (s)")
    return figure


def _panels(count: int, height: float) -> tuple["Figure", list["Axes"]]:
    across = min(count, 3)
    down = -(-count // across)
    figure = new_figure(height * down)
    return figure, [figure.add_subplot(down, across, k + 1) for k in range(count)]


def friction_figure(fit: DynamicsFit) -> "Figure":
    traces = [trace for trace in fit.traces if trace.friction is not None]
    fields = ("velocity", "friction", "measured", "after")
    velocity, friction, measured, after = (_joined(traces, field) for field in fields)
    model = friction + after - measured
    figure, panels = _panels(len(fit.robot.joint_names), 2.8)
    for k, (name, axes) in enumerate(zip(fit.robot.joint_names, panels, strict=True)):
        axes.plot(velocity[:, k], friction[:, k], ".", ms=3, color=_MEASURED, label="measured")
        axes.plot(velocity[:, k], model[:, k], ".", ms=1.2, color=_AFTER, label="model")
        speed, effort = ("m/s", "N") if fit.robot.prismatic[k] else ("rad/s", "N·m")
        axes.set_title(literal(name), fontsize=10)
        axes.set(xlabel=f"velocity ({speed})", ylabel=effort)
    panels[0].legend(markerscale=4, frameon=False)
    return figure


def parameter_figure(parameters: Sequence[Parameter]) -> "Figure":
    """One panel for each unit."""
    groups: dict[str, list[Parameter]] = {}
    for parameter in parameters:
        groups.setdefault(parameter.unit, []).append(parameter)
    shown = list(groups.items())[:_SHOWN_UNITS]
    heights = [2 + len(group) for _, group in shown]
    figure = new_figure(0.17 * sum(heights) + 0.45 * len(shown))
    grid = figure.subplots(len(shown), squeeze=False, height_ratios=heights)
    for axes, (unit, group) in zip(grid[:, 0], shown, strict=True):
        rows, errors = np.arange(len(group)), [parameter.error for parameter in group]
        axes.axvline(0, color=_MEASURED, lw=0.8)
        values = [parameter.value for parameter in group]
        axes.errorbar(values, rows, xerr=errors, fmt="o", ms=3, capsize=2, color=_AFTER)
        axes.set_yticks(rows, [literal(parameter.name) for parameter in group], fontsize=8)
        axes.set(xlabel=unit or "no unit", ylim=(len(group), -1))
    return figure
