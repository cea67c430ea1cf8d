"""Tables and the HTML report of a modal fit."""

from collections.abc import Callable, Sequence

import numpy as np

from linkfit.files.units import response_size
from linkfit.identify.modes.result import ModesFit
from linkfit.parameter import Parameter
from linkfit.report import modal_figures
from linkfit.report.fit import parameter_rows
from linkfit.report.networks import add_networks, layered_networks
from linkfit.report.page import Page
from linkfit.vibration.modes import KINDS, Modes
from linkfit.vibration.oscillator import MEASURED

_MOST_PLOTS, _MOST_COLUMNS = 8, 40
_TAKEN_AS = {"decay": "a free decay", "ambient": "ambient: only the response's power was fitted"}


def fit_facts(fit: ModesFit) -> list[list[str]]:
    model = fit.model
    what = model.kind if model.input else MEASURED[KINDS.index(model.kind)]
    rows = [["Responses", f"{len(model.outputs)}, {what}"]]
    if fit.excitation != "force":
        rows.append(["Taken as", _TAKEN_AS[fit.excitation]])
    rows += [
        ["Band", f"{model.band[0]:.5g} to {model.band[1]:.5g} Hz"],
        ["Training error", f"{fit.training_error:.2%} of the response (RMS)"],
        ["Held-out error", f"{fit.held_out_error:.2%}"],
    ]
    if fit.failure:
        return rows
    rows.append(["Modes", f"{model.count}, with {'real' if model.real else 'complex'} shapes"])
    shifts = 0.0 if model.shifts is None else model.shifts.imag
    most = np.abs(shifts / model.poles.imag)[..., : model.count].max()
    if round(most, 4):
        rows.append(["Shifts", f"Frequencies differ from point to point by up to {most:.2%}"])
    return rows


def mode_rows(model: Modes) -> list[list[str]]:
    """Oscillators have their values for a small swing, then for the largest, and their terms."""
    rows = [["Mode", "Frequency", "Damping ratio"]]
    for k, (f, z) in enumerate(zip(model.parameters[::2], model.parameters[1::2], strict=True), 1):
        percent = Parameter(z.name, float(f"{100 * z.value:.4g}"), 100 * z.error, "%")
        rows.append([str(k), f.text, percent.text])
    if model.oscillators:
        rows[0][2:] = ["Damping ratio, small swing", "At the largest swing", "Terms"]
    for row, one in zip(rows[1:], model.oscillators, strict=False):
        (hertz,), (damping,) = one.at_amplitude(one.amplitude[0])
        is_linear = set(one.terms) <= {"spring", "viscous", "delay"}
        row += ["the same" if is_linear else f"{hertz:.5g} Hz, {100 * damping:.3g} %"]
        row += [", ".join(one.terms)]
    return rows


def shape_tables(model: Modes, most: int) -> list[list[list[str]]]:
    """For the first `most` modes: shapes, their MAC and normalised shapes, where there are any."""

    def table(
        title: str, names: Sequence[str], values: np.ndarray, cell: Callable
    ) -> list[list[str]]:
        rows = [[name, *map(cell, row[:most])] for name, row in zip(names, values, strict=False)]
        return [[title, *numbers], *rows]

    def entry(digits: str) -> Callable[[complex], str]:
        def cell(value: complex) -> str:
            if np.isnan(value):
                return "none"
            if model.real:
                return f"{value:+{digits}}"
            return f"{abs(value):{digits}} {np.angle(value, deg=True):+.0f}°"

        return cell

    numbers, tables = [str(k + 1) for k in range(min(model.count, most))], []
    if len(model.outputs) > 1:
        tables.append(table("Shape", model.outputs, model.shapes, entry(".3f")))
        tables.append(table("MAC", numbers, model.mac, "{:.2f}".format))
    if model.normalised_shapes is not None:
        in_si = response_size(model.output_units, model.input_unit)
        title = f"Mass-normalised ({'1/√kg' if in_si else 'in the units of the data'})"
        tables.append(table(title, model.points, model.normalised_shapes, entry(".4g")))
    return tables


def modes_page(fit: ModesFit) -> Page:
    model, page = fit.model, Page("Modes")
    page.paragraph(fit.verdict)
    page.table(fit_facts(fit), header=False)
    if not fit.failure:
        page.table(mode_rows(model))
        _add_oscillators(page, model)
    _add_measurements(page, fit)
    if fit.measured and fit.excitation != "ambient":
        page.heading("Stabilisation diagram")
        caption = (
            "Above, the poles of a classical rational fit (LSCF) of each order: a mode makes a "
            "column of stable ones. Below, the singular values of the responses (CMIF): a mode "
            "makes a peak, and a repeated root makes one in two curves. Lines mark the modes that "
            "are listed."
        )
        page.figure(modal_figures.stabilisation_figure(fit), caption)
    if fit.failure:
        return page
    page.heading("Shapes")
    if len(model.outputs) == 1:
        page.paragraph("One response shows no shape. Measure at more points to see shapes.")
    else:
        caption = "Each is scaled so that its largest entry is 1."
        page.figure(modal_figures.shapes_figure(model), caption)
        page.paragraph("A MAC near 1 means that these points cannot tell two shapes apart.")
    for rows in shape_tables(model, _MOST_COLUMNS):
        page.table(rows)
    if fit.excitation == "ambient":  # Its network would show a force of no known size.
        return page
    add_networks(page, layered_networks(model))
    page.paragraph("A step is a tenth of the band's shortest cycle. Each mode has two state nodes.")
    return page


def _add_oscillators(page: Page, model: Modes) -> None:
    if not model.oscillators:
        return
    page.heading("Frequency and damping against amplitude")
    caption = "From the smallest swing that stood clear of the noise to the largest."
    page.figure(modal_figures.amplitude_figure(model), caption)
    for k, one in enumerate(model.oscillators[: modal_figures.MOST_PANELS], 1):
        header, *rows = parameter_rows(p for p in one.parameters if p.name in one.weights)
        page.table([[f"Mode {k}", header[1]], *rows])


def _add_measurements(page: Page, fit: ModesFit) -> None:
    page.heading("Measurement against model")
    most = _MOST_PLOTS // 2 if fit.records else _MOST_PLOTS
    if len(fit.measured) > most:
        page.paragraph(f"The first {most} of {len(fit.measured)} measurements.")
    for record, run in zip(fit.records[:most], fit.simulated, strict=False):
        caption = f"{record.name}: the free run, and what it leaves over."
        page.figure(modal_figures.run_figure(record, run), caption)
    for measured, fitted in zip(fit.measured[:most], fit.fitted, strict=False):
        what = (
            "The linear fit that came first"
            if fit.records and fit.model.input
            else "Over frequency"
        )
        caption = f"{measured.name}. {what}. Lines mark modes."
        page.figure(modal_figures.response_figure(fit, measured, fitted), caption)
