"""The figures in the report of a modal fit."""

from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from linkfit.identify.modes.result import ModesFit
from linkfit.identify.modes.stabilisation import mode_indicator, stabilisation
from linkfit.identify.signals import Signals
from linkfit.report.fit import MEASURED_COLOUR, MODEL_COLOUR, RESIDUAL_COLOUR
from linkfit.report.oscillator import trace, with_unit
from linkfit.report.page import literal, new_figure
from linkfit.vibration.modes import FrequencyResponse, Modes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 12
_GUIDE_COLOUR, _STABLE_COLOUR = "#d5dae1", "#1d8a4b"
_ORDERS = (20, 90)  # The fewest and the most in a stabilisation diagram.


def _mark_modes(axes: "Axes", model: Modes) -> None:
    for frequency in model.frequencies:
        axes.axvline(frequency, color=_GUIDE_COLOUR, linewidth=0.8, zorder=0)
    axes.set_xlim(model.band)


def response_figure(
    fit: ModesFit, measured: FrequencyResponse, fitted: FrequencyResponse
) -> "Figure":
    has_phase = fit.excitation != "ambient"
    figure = new_figure(5.0 if has_phase else 3.6)
    grid = figure.subplots(
        1 + has_phase, sharex=True, squeeze=False, height_ratios=[5, 2][: 1 + has_phase]
    )
    size, hertz = grid[0, 0], measured.frequencies
    curves = (measured, "measured", MEASURED_COLOUR, 2.2), (fitted, "model", MODEL_COLOUR, 1)
    if has_phase:
        residual = np.abs(measured.values - fitted.values)
        size.semilogy(hertz, residual, color=RESIDUAL_COLOUR, linewidth=0.5, label="residual")
        for one, _, colour, width in curves:
            phase = np.angle(one.values, deg=True)
            grid[1, 0].plot(hertz, phase, ".", color=colour, markersize=1.6 * width)
        grid[1, 0].set(ylabel="phase (°)", yticks=[-180, 0, 180])
    for one, label, colour, width in curves:
        size.semilogy(hertz, np.abs(one.values), color=colour, linewidth=width, label=label)
    _mark_modes(size, fit.model)
    labels = {"force": fit.model.kind, "decay": "size of the transform", "ambient": "√ power"}
    size.set_ylabel(labels[fit.excitation])
    size.set_title(literal(measured.name), loc="left")
    grid[-1, 0].set_xlabel("frequency (Hz)")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure


def stabilisation_figure(fit: ModesFit) -> "Figure":
    figure = new_figure(5.6)
    orders, indicator = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    lines = min(len(one.frequencies) for one in fit.measured)
    highest = min(int(np.clip(3 * fit.model.count + 12, *_ORDERS)), lines // 3)
    found = [
        np.c_[hertz, np.full(len(hertz), order), stable]
        for order, hertz, stable in stabilisation(fit.measured, highest)
    ]
    hertz, order, stable = np.concatenate(found).T
    for kept, marker, colour, label in (
        (stable == 0, ".", MEASURED_COLOUR, "new pole"),
        (stable == 1, "+", _STABLE_COLOUR, "stable in frequency and damping"),
    ):
        orders.plot(hertz[kept], order[kept], marker, color=colour, markersize=4, label=label)
    indicator.set_prop_cycle(color=[MODEL_COLOUR, RESIDUAL_COLOUR, _STABLE_COLOUR])
    hertz, values = mode_indicator(fit.measured)
    indicator.semilogy(hertz, values[:, :3], linewidth=1)
    for axes in (orders, indicator):
        _mark_modes(axes, fit.model)
    orders.set_ylabel("order")
    orders.locator_params(axis="y", integer=True)
    indicator.set(xlabel="frequency (Hz)", ylabel="mode indicator")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def run_figure(record: Signals, run: np.ndarray) -> "Figure":
    figure = new_figure(3.8)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    trace(top, record.time, record.output, color=MEASURED_COLOUR, lw=2.2, label="measured")
    trace(top, record.time, run, color=MODEL_COLOUR, lw=0.8, label="model")
    trace(bottom, record.time, record.output - run, color=RESIDUAL_COLOUR, lw=0.6)
    top.set_title(literal(record.name), loc="left")
    bottom.set(xlabel="time (s)", ylabel="residual")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def amplitude_figure(model: Modes) -> "Figure":
    shown = model.oscillators[:MOST_PANELS]
    figure = new_figure(0.4 + 2.0 * len(shown))
    grid = figure.subplots(len(shown), 2, squeeze=False)
    for k, (one, row) in enumerate(zip(shown, grid, strict=True), 1):
        sizes = np.geomspace(one.smallest, one.amplitude[0], 80)
        hertz, damping = one.at_amplitude(sizes)
        unit = one.displacement_unit if one.output_unit else ""
        for axes, values, label in zip(
            row, (hertz, 100 * damping), ("Hz", "damping (%)"), strict=True
        ):
            axes.semilogx(sizes, values, color=MODEL_COLOUR)
            axes.set(xlabel=with_unit("amplitude of the displacement", unit), ylabel=label)
            # Whole decades, since the labels between them would run together.
            axes.set_xlim(10 ** np.floor(np.log10(sizes[0])), 10 ** np.ceil(np.log10(sizes[-1])))
            axes.tick_params(axis="x", which="minor", labelbottom=False)
            axes.ticklabel_format(axis="y", useOffset=False)
            axes.grid(alpha=0.3)
        row[0].set_ylim(0.999 * hertz.min(), 1.001 * hertz.max())
        row[1].set_ylim(0, 115 * damping.max())
        row[0].set_title(literal(f"Mode {k}, at {one.output}"), loc="left", fontsize="medium")
    return figure


def shapes_figure(model: Modes) -> "Figure":
    count = min(model.count, 2 * MOST_PANELS)
    columns = min(count, 3)
    rows = ceil(count / columns)
    figure = new_figure(0.6 + 1.9 * rows)
    points = np.arange(1, len(model.outputs) + 1)
    for k, (shape, hertz) in enumerate(
        zip(model.shapes.T[:count], model.frequencies, strict=False), 1
    ):
        axes = figure.add_subplot(rows, columns, k, ylim=(-1.15, 1.15))
        axes.axhline(0, color=_GUIDE_COLOUR, linewidth=0.8)
        axes.plot(points, shape.real, "o-", color=MODEL_COLOUR, markersize=4, label="real part")
        if not model.real:
            axes.plot(points, shape.imag, ".--", color=RESIDUAL_COLOUR, label="imaginary part")
        axes.set_title(f"Mode {k}: {hertz:.5g} Hz", fontsize="medium")
        axes.set_xticks(points[:: ceil(len(points) / 10)])
    figure.supxlabel("response, in the order of the table", fontsize="medium")
    if not model.real:
        handles, labels = axes.get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper right", ncols=2, frameon=False)
    return figure
