"""Tables and the HTML report of a modal fit."""

from typing import TYPE_CHECKING

import numpy as np

from linkfit.identify.modes.fit import ModesFit
from linkfit.parameter import Parameter
from linkfit.report.page import Page, literal, new_figure
from linkfit.vibration.modes import FrequencyResponse, Modes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PLOTS = 8
_MEASURED, _MODEL, _RESIDUAL = "#8a94a3", "#1f66c1", "#d9822b"


def fit_facts(fit: ModesFit) -> list[list[str]]:
    model = fit.model
    rows = [
        ["Responses", f"{len(model.outputs)}, {model.kind}"],
        ["Band", f"{model.band[0]:.5g} to {model.band[1]:.5g} Hz"],
        ["Training error", f"{fit.training_error:.2%} of the response (RMS)"],
        ["Held-out error", f"{fit.held_out_error:.2%}"],
    ]
    if not fit.failure:
        rows.append(["Modes", f"{model.count}, with {'real' if model.real else 'complex'} shapes"])
    if fit.left_out:
        listed = ", ".join(f"{hertz:.4g}" for hertz in fit.left_out)
        rows.append(["Faint peaks left out", f"{listed} Hz; --faint 0 keeps them"])
    return rows


def mode_rows(model: Modes) -> list[list[str]]:
    rows = [["Mode", "Frequency", "Damping ratio"]]
    for k, (f, z) in enumerate(zip(model.parameters[::2], model.parameters[1::2], strict=True), 1):
        percent = Parameter(z.name, float(f"{100 * z.value:.4g}"), 100 * z.error, "%")
        rows.append([str(k), f.text, percent.text])
    return rows


def shape_rows(model: Modes) -> list[list[str]]:
    def cell(value: complex) -> str:
        if model.real:
            return f"{value:+.3f}"
        return f"{abs(value):.3f} {round(np.angle(value, deg=True)):+d}°"

    rows = [[name, *map(cell, row)] for name, row in zip(model.outputs, model.shapes, strict=True)]
    return [["Shape", *_numbers(model)], *rows]


def mac_rows(model: Modes) -> list[list[str]]:
    rows = [[str(k), *(f"{value:.2f}" for value in row)] for k, row in enumerate(model.mac, 1)]
    return [["MAC", *_numbers(model)], *rows]


def _numbers(model: Modes) -> list[str]:
    return [str(k + 1) for k in range(model.count)]


def modes_page(fit: ModesFit) -> Page:
    model, page = fit.model, Page("Modes")
    if fit.failure:
        page.paragraph(f"The fit failed: {fit.failure}")
    page.table(fit_facts(fit), header=False)
    if not fit.failure:
        page.table(mode_rows(model))
    page.heading("Measurement against model")
    if len(fit.measured) > _MOST_PLOTS:
        page.paragraph(f"The first {_MOST_PLOTS} of {len(fit.measured)} measurements.")
    for measured, fitted in zip(fit.measured[:_MOST_PLOTS], fit.fitted, strict=False):
        caption = f"{measured.name}: the spectrum, the residual and the phase. Lines mark modes."
        page.figure(response_figure(model, measured, fitted), caption)
    if fit.failure:
        return page
    page.heading("Shapes")
    if len(model.outputs) == 1:
        page.paragraph("One response shows no shape. Measure at more points to see shapes.")
    else:
        page.figure(shapes_figure(model), "Each is scaled so that its largest entry is 1.")
        page.table(shape_rows(model))
        page.paragraph("A MAC near 1 means that these points cannot tell two shapes apart.")
        page.table(mac_rows(model))
    _add_diagram(page, model)
    return page


def _add_diagram(page: Page, model: Modes) -> None:
    from linkfit.report.diagram import network_figure

    page.heading("Network")
    step = 0.1 / model.band[1]
    if figure := network_figure(model.network().bind(h=step)):
        page.figure(figure, f"One step of {step:.3g} s. Each mode has two numbers of the state.")
    else:
        page.paragraph(f"The network of {model.count} modes is too large to draw.")


def response_figure(
    model: Modes, measured: FrequencyResponse, fitted: FrequencyResponse
) -> "Figure":
    figure = new_figure(5.0)
    size, phase = figure.subplots(2, sharex=True, height_ratios=[5, 2])
    hertz, residual = measured.frequencies, measured.values - fitted.values
    size.semilogy(hertz, np.abs(residual), color=_RESIDUAL, linewidth=0.5, label="residual")
    for one, label, color, width in (
        (measured, "measured", _MEASURED, 2.2),
        (fitted, "model", _MODEL, 1),
    ):
        size.semilogy(hertz, np.abs(one.values), color=color, linewidth=width, label=label)
        phase.plot(hertz, np.angle(one.values, deg=True), ".", color=color, markersize=1.6 * width)
    for frequency in model.frequencies:
        size.axvline(frequency, color="#d5dae1", linewidth=0.8, zorder=0)
    size.set(ylabel=model.kind, xlim=model.band)
    size.set_title(literal(measured.name), loc="left")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    phase.set(xlabel="frequency (Hz)", ylabel="phase (°)", yticks=[-180, 0, 180])
    return figure


def shapes_figure(model: Modes) -> "Figure":
    columns = min(model.count, 3)
    rows = -(-model.count // columns)
    figure = new_figure(0.6 + 1.9 * rows)
    points = np.arange(1, len(model.outputs) + 1)
    for k, (shape, hertz) in enumerate(zip(model.shapes.T, model.frequencies, strict=True), 1):
        axes = figure.add_subplot(rows, columns, k, ylim=(-1.15, 1.15))
        axes.axhline(0, color="#d5dae1", linewidth=0.8)
        axes.plot(points, shape.real, "o-", color=_MODEL, markersize=4, label="real part")
        if not model.real:
            axes.plot(points, shape.imag, ".--", color=_RESIDUAL, label="imaginary part")
        axes.set_title(f"Mode {k}: {hertz:.5g} Hz", fontsize="medium")
        axes.set_xticks(points[:: -(-len(points) // 10)])
    figure.supxlabel("response, in the order of the table", fontsize="medium")
    if not model.real:
        handles, labels = axes.get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper right", ncols=2, frameon=False)
    return figure
