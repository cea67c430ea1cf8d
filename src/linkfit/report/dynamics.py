"""The report of a dynamics fit, and the rows that the terminal shares with it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from linkfit.identify.dynamics.predict import lag_in_words
from linkfit.identify.dynamics.result import DynamicsFit, Trace
from linkfit.identify.dynamics.rivals.findings import offer
from linkfit.identify.engine import rms
from linkfit.report.fit import (
    HELD_OUT_COLOUR,
    MEASURED_COLOUR,
    MODEL_COLOUR,
    RESIDUAL_COLOUR,
    add_parameter_figure,
    parameter_rows,
)
from linkfit.report.page import Page, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_POINTS = 6000  # Several for each pixel across a figure.


def fit_facts(fit: DynamicsFit) -> list[list[str]]:
    seconds = sum(np.ptp(trace.time) for trace in fit.traces)
    held_out = np.concatenate([trace.held_out for trace in fit.traces]).mean()
    return [
        ["Data", f"{seconds:.3g} s in use, {held_out:.0%} of it held out"],
        ["Terms kept", ", ".join(fit.terms) or "none"],
        ["Compensation nets", str(fit.compensation_nets)],
    ]


def error_rows(fit: DynamicsFit) -> list[list[str]]:
    errors = np.column_stack([np.r_[e, rms(e)] for e in (fit.before, fit.after, fit.training)])
    names = [*fit.model.joint_names, "All"]
    rows = [[name, *(f"{e:.3g}" for e in row)] for name, row in zip(names, errors, strict=True)]
    table = [[f"RMS error, {fit.unit}", "Held out, before", "Held out, after", "Training"], *rows]
    if fit.noise is None:
        return table
    noise = ["Noise", *(f"{e:.3g}" for e in (*fit.noise, rms(fit.noise)))]
    follows = [fit.structure.get(name, "") for name in fit.model.joint_names]
    further = zip(table, noise, ["What is left follows", *follows, ""], strict=True)
    return [
        [*row, level, cause] if fit.structure else [*row, level] for row, level, cause in further
    ]


def found_rows(fit: DynamicsFit) -> list[list[str]]:
    """What was fitted beside the links and friction, under a header. Empty if nothing was."""
    tilt = [fit.parameters["gravity/tilt"], *fit.gravity] if fit.gravity else []
    found = [*tilt, *([fit.lag] if fit.lag else []), *fit.gain, *fit.payload]
    return parameter_rows(found) if found else []


def remarks(fit: DynamicsFit) -> list[str]:
    """The sentences that go with the tables."""
    lines = list(fit.advice)
    if fit.failure:
        return lines
    if fit.gravity:
        lines.append("The base is tilted. The model keeps the gravity that was fitted.")
    if fit.lag:
        lines.append(
            f"The log has {lag_in_words(fit.lag.value, fit.lag_joints)}. The fit allows for it."
        )
    if fit.payload:
        lines.append("The payload's centre is in the tool's frame.")
    gains = zip(fit.model.joint_names, fit.gain, strict=False)
    if hidden := [f"{name} ({gain.value:.3g})" for name, gain in gains if not gain.determined]:
        lines.append(
            f"The load cannot show the gain of {', '.join(hidden)}. The model takes the value in "
            "brackets, which leans on the next joint's, so its efforts there are in doubt. Mount "
            "the load off that joint's axis, or use a heavier one."
        )
    if hints := [one for one in fit.unchecked if one.options]:
        lines.append(f"There is {offer(hints)} Sound logs show such signs too, so check it first.")
    if unseen := [one.text for one in fit.unchecked if not one.options]:
        lines.append(f"These logs cannot check {'; '.join(unseen)}.")
    return lines


def dynamics_page(fit: DynamicsFit) -> Page:
    page = Page(f"Dynamics of {fit.model.name}")
    page.paragraph(fit.verdict)
    if not fit.traces:
        return page
    page.table(fit_facts(fit), header=False)
    page.table(error_rows(fit))
    if fit.better and (rows := found_rows(fit)):
        page.table(rows)
    for sentence in remarks(fit):
        page.paragraph(sentence)
    page.heading("Measured, before and after")
    caption = "The stretches in use, end to end. The shaded ones were held out."
    if fit.noise is not None:
        caption += " Noise alone would stay within the grey band, 19 times in 20."
    page.figure(_trace_figure(fit), caption)
    if any(trace.friction is not None for trace in fit.traces):
        page.heading("Friction")
        caption = (
            "What the rigid bodies and rotors leave of each effort. Memory, load and coupled "
            "joints spread the model's values about one curve."
        )
        page.figure(_friction_figure(fit), caption)
    if fit.parameters:
        page.heading("Parameters" if fit.better else "Parameters of the fit that was not kept")
        add_parameter_figure(page, fit.parameters.values())
        page.table(parameter_rows(fit.parameters.values()))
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


def _trace_figure(fit: DynamicsFit) -> "Figure":
    names = fit.model.joint_names
    figure = new_figure(0.9 + 1.5 * len(names))
    grid = figure.subplots(len(names), 2, sharex=True, squeeze=False, width_ratios=[3, 2])
    fields = ("time", "held_out", "measured", "before", "after")
    time, held_out, measured, before, after = (_joined(fit.traces, field) for field in fields)
    for k, (left, right) in enumerate(grid):
        left.plot(time, measured[:, k], color=MEASURED_COLOUR, lw=2.2, label="measured")
        for model, colour, label in (
            (before, RESIDUAL_COLOUR, "before"),
            (after, MODEL_COLOUR, "after"),
        ):
            left.plot(time, model[:, k], color=colour, lw=0.8, label=label)
        right.plot(time, after[:, k] - measured[:, k], color=MODEL_COLOUR, lw=0.8)
        if fit.noise is not None:
            right.axhspan(
                -2 * fit.noise[k], 2 * fit.noise[k], color=MEASURED_COLOUR, alpha=0.35, lw=0
            )
        for axes in (left, right):
            shade = {"color": HELD_OUT_COLOUR, "lw": 0, "transform": axes.get_xaxis_transform()}
            axes.fill_between(time, 0, 1, where=held_out == 1, label="held out", **shade)
        units = fit.unit.split(" or ")  # As in 'N·m or N', for an arm with sliding joints.
        unit = units[-1] if fit.model.prismatic[k] else units[0]
        left.set_ylabel(f"{literal(names[k])}\n{unit}", fontsize=9)
    grid[0, 0].legend(ncols=4, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    grid[0, 1].set_title("New model less measurement", fontsize=10)
    for axes in grid[-1]:
        axes.set_xlabel("time (s)")
    return figure


def _friction_figure(fit: DynamicsFit) -> "Figure":
    traces = [trace for trace in fit.traces if trace.friction is not None]
    fields = ("velocity", "friction", "measured", "after")
    velocity, friction, measured, after = (_joined(traces, field) for field in fields)
    model = friction + after - measured
    names = fit.model.joint_names
    across, down = min(len(names), 3), math.ceil(len(names) / 3)
    figure = new_figure(2.8 * down)
    for k, name in enumerate(names):
        axes = figure.add_subplot(down, across, k + 1)
        axes.plot(
            velocity[:, k], friction[:, k], ".", ms=3, color=MEASURED_COLOUR, label="measured"
        )
        axes.plot(velocity[:, k], model[:, k], ".", ms=1.2, color=MODEL_COLOUR, label="model")
        speed, effort = ("m/s", "N") if fit.model.prismatic[k] else ("rad/s", "N·m")
        axes.set_title(literal(name), fontsize=10)
        axes.set(xlabel=f"velocity ({speed})", ylabel=effort)
    figure.axes[0].legend(markerscale=4, frameon=False)
    return figure
