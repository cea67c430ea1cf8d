"""The report of an oscillator's fit, and the rows that the terminal shares with it."""

from typing import TYPE_CHECKING

import numpy as np

from linkfit.identify.engine import DIVERGED
from linkfit.identify.oscillator.fit import OscillatorFit
from linkfit.network.layered import layered
from linkfit.report.fit import (
    HELD_OUT_COLOUR,
    MEASURED_COLOUR,
    MODEL_COLOUR,
    RESIDUAL_COLOUR,
    parameter_rows,
)
from linkfit.report.networks import add_networks
from linkfit.report.page import Page, literal, new_figure
from linkfit.runs import runs_of
from linkfit.vibration.equation import equation_network
from linkfit.vibration.oscillator import Oscillator

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN_RECORDS, _SHOWN_POINTS, _CLOSE_UP_TURNS = 6, 4000, 16
_HOLDS = {"smooth": "band-limited", "held": "held between samples", "linear": "piecewise linear"}


def fit_facts(fit: OscillatorFit) -> list[list[str]]:
    model, count = fit.model, len(fit.records)
    rows = sum(len(record.time) for record in fit.records)
    spread = np.nanstd(np.concatenate([record.output for record in fit.records]))

    def error(rms: float) -> str:
        size = f"{rms:.3g} {model.output_unit}".rstrip()
        return f"{size} RMS in a free run, {100 * rms / spread:.3g}% of the output's"

    return [
        ["Data", f"{rows:,} rows in {count} {'records' if count > 1 else 'record'}"],
        ["Output", f"{model.output}, as {model.measured}"],
        ["Input", f"{model.input}, {_HOLDS[model.hold]}" if model.input else "none: a free decay"],
        ["Order", str(model.order)],
        ["Terms kept", ", ".join(model.terms) or "none"],
        ["Training error", error(fit.training_error)],
        ["Held-out error", error(fit.held_out_error)],
    ]


def oscillator_page(fit: OscillatorFit) -> Page:
    model = fit.model
    page = Page(f"Oscillator fitted to {model.output}")
    page.paragraph(fit.verdict)
    page.table(fit_facts(fit), header=False)
    if not fit.failure:
        page.heading("Parameters")
        page.table(parameter_rows(model.parameters))
    if not all((np.abs(run) < DIVERGED).all() for run in fit.simulated):
        return page
    page.heading("Measurement and model")
    page.paragraph(
        "The shaded stretches were held out while the terms were chosen and the errors measured. "
        "The model that is drawn was then trained on all rows."
    )
    for k, record in enumerate(fit.records[:_SHOWN_RECORDS]):
        page.figure(record_figure(fit, k), f"{record.name}: the free run, and what it leaves over.")
    if len(fit.records) > _SHOWN_RECORDS:
        page.paragraph(f"These are the first {_SHOWN_RECORDS} of {len(fit.records)} records.")
    page.heading("Spectrum")
    caption = "Of the longest record. A peak in the residual is motion that the model lacks."
    page.figure(spectrum_figure(fit), caption)
    if not fit.failure:
        page.heading("Spring and friction")
        page.figure(force_figure(model), "Over the range of motion that was fitted.")
        add_networks(page, {"equation": layered(equation_network(model))})
    return page


def record_figure(fit: OscillatorFit, k: int) -> "Figure":
    record, run = fit.records[k], fit.simulated[k]
    figure = new_figure(4.6)
    (whole, close), (residual, close_residual) = figure.subplots(
        2, 2, sharex="col", height_ratios=[2, 1], width_ratios=[5, 2]
    )
    panels = (whole, residual, slice(None)), (close, close_residual, _close_up(fit, k))
    for top, bottom, rows in panels:
        time = record.time[rows]
        trace(top, time, record.output[rows], color=MEASURED_COLOUR, lw=2.2, label="measured")
        trace(top, time, run[rows], color=MODEL_COLOUR, lw=0.8, label="model")
        trace(bottom, time, (record.output - run)[rows], color=RESIDUAL_COLOUR, lw=0.6)
        bottom.set_xlabel("time (s)")
        for n, (start, stop) in enumerate(runs_of(fit.held_out[k][rows])):
            for axes in (top, bottom):
                label = None if n else "held out"
                axes.axvspan(
                    time[start], time[stop - 1], color=HELD_OUT_COLOUR, zorder=0, label=label
                )
    whole.set_ylabel(with_unit(fit.model.output, fit.model.output_unit))
    residual.set_ylabel(with_unit("residual", fit.model.output_unit))
    whole.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    close.set_title("close-up", fontsize="medium")
    return figure


def _close_up(fit: OscillatorFit, k: int) -> slice:
    """A few cycles from the start of the first held-out stretch."""
    run, start = fit.simulated[k], int(fit.held_out[k].argmax())
    turns = int(np.count_nonzero(np.diff(run > run.mean())))
    rows = max(len(run) * _CLOSE_UP_TURNS // max(turns, 5 * _CLOSE_UP_TURNS), 30)
    return slice(start, start + rows)


def trace(axes: "Axes", time: np.ndarray, values: np.ndarray, **style: object) -> None:
    """A line; of a long record only the extremes of short stretches, which look the same."""
    known = np.isfinite(values)
    time, values = time[known], values[known]
    if len(time) > 2 * _SHOWN_POINTS:
        starts = np.linspace(0, len(time), _SHOWN_POINTS, endpoint=False).astype(int)
        extremes = [pick.reduceat(values, starts) for pick in (np.minimum, np.maximum)]
        time, values = np.repeat(time[starts], 2), np.ravel(extremes, order="F")
    axes.plot(time, values, **style)  # type: ignore[arg-type]


def spectrum_figure(fit: OscillatorFit) -> "Figure":
    from scipy.signal import welch

    k = int(np.argmax([len(record.time) for record in fit.records]))
    record, run = fit.records[k], fit.simulated[k]
    known = np.isfinite(record.output)
    even = np.arange(record.time[known][0], record.time[known][-1], record.interval)
    figure = new_figure(3.6)
    axes = figure.subplots()
    for values, label, colour, width in (
        (record.output, "measured", MEASURED_COLOUR, 2.2),
        (run, "model", MODEL_COLOUR, 0.9),
        (record.output - run, "residual", RESIDUAL_COLOUR, 0.9),
    ):
        resampled = np.interp(even, record.time[known], values[known])
        hertz, power = welch(resampled, 1 / record.interval, nperseg=min(len(even) // 2, 2**14))
        axes.loglog(hertz[1:], np.sqrt(power[1:]), color=colour, lw=width, label=label)
        if label == "measured":
            axes.set_ylim(*np.sqrt([1e-3 * power[1:].min() + 1e-24 * power.max(), 9 * power.max()]))
    axes.set_xlabel("frequency (Hz)")
    axes.set_ylabel(literal(f"amplitude density ({fit.model.output_unit or '1'} / √Hz)"))
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    return figure


def force_figure(model: Oscillator) -> "Figure":
    figure = new_figure(3.4)
    gain = abs(model.all_weights["gain"])
    unit = (model.input_unit or "input units") if gain else "per mass"
    length = model.displacement_unit
    curves = [
        (model.restoring, "restoring force", "displacement", length),
        (model.friction, "friction force", "velocity", f"{length}/s"),
    ]
    # A first-order system has no friction.
    for k, (curve, force, motion, motion_unit) in enumerate(curves[: model.order]):
        axes = figure.add_subplot(1, model.order, k + 1)
        at = np.linspace(-1, 1, 400) * model.amplitude[k]
        axes.plot(at, curve(at) / (gain or 1.0), color=MODEL_COLOUR)
        axes.set_xlabel(with_unit(motion, motion_unit if model.output_unit else ""))
        axes.set_ylabel(with_unit(force, unit))
        axes.locator_params(nbins=6)
        axes.grid(alpha=0.3)
    return figure


def with_unit(name: str, unit: str) -> str:
    return literal(name if not unit or name.rstrip("])").endswith(unit) else f"{name} ({unit})")
