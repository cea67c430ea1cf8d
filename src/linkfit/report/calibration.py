"""A calibration in words, tables and pictures."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from linkfit.identify.calibration.measurements import position_errors
from linkfit.identify.calibration.verdict import CalibrationFit, Comparison
from linkfit.report.fit import MODEL_COLOUR, RESIDUAL_COLOUR, add_parameter_figure
from linkfit.report.page import Page, new_figure
from linkfit.robot import frames

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_OUTLIERS = 20  # A longer list would bury the rest.
_SMALL_CHANGE = 20.0  # mm or mrad. A tool that is further off would flatten all the others.


def error_rows(fit: CalibrationFit) -> list[list[str]]:
    rows = [["Error", "Before", "After"]]
    held = "Test" if fit.tested else "Held out"
    measures = {"mean": "mean", "max": "largest", "rotation": "mean rotation"}
    for name, comparison in ((held, fit.held_out), ("Fitted", fit.training)):
        summary = comparison.summary()
        for key in summary["after"]:
            unit = "mrad" if key == "rotation" else "mm"
            figures = [f"{summary[when][key] * 1e3:.3f} {unit}" for when in ("before", "after")]
            rows.append([f"{name}, {measures[key]} of {summary['rows']}", *figures])
    return rows


def change_rows(fit: CalibrationFit) -> list[list[str]]:
    rows = [["Parameter", "Change ± one standard error"]]
    for p in fit.parameters.values():
        digits = 3 if p.unit in ("m", "rad") else 4
        text = f"{p.value * 1e3:+.{digits}f} ± {p.error * 1e3:.{digits}f} m{p.unit}"
        rows.append([p.name, text if p.determined else "not determined: held near the start"])
    return rows


def _offset_lines(fit: CalibrationFit) -> list[str]:
    lines, robot = [], fit.model
    large = fit.large_offsets if fit.better else {}
    for joint, offset in large.items():
        slides = robot.mechanism.joints[joint].kind == "prismatic"
        size = f"{offset * 1e3:+.1f} mm" if slides else f"{np.degrees(offset):+.2f}°"
        lines.append(f"The zero of {joint} is out by {size}: it stands at its reading plus that.")
    if large:
        lines.append(
            "The model takes and gives the controller's readings as they are now. If you set the "
            "controller's zeros anew, calibrate again."
        )
    if (first := robot.chain.bodies[0].joint) in large:
        lines.append(
            f"Measurements in another frame than {robot.base} could look just like that zero of "
            f"{first}. If they are, give `frame='unknown'` or the right `base=`."
        )
    hiders = {
        "frame": "where the touched points are"
        if fit.kind == "points"
        else "the instrument's frame",
        "tool": "the tool's offset",
        "joints": "those of the other joints",
    }
    for cause, words in hiders.items():
        if joints := [name for name, own in fit.hidden_offsets.items() if own == cause]:
            lines.append(
                f"The zero of {' and '.join(joints)} cannot be told from {words}, and stays as it "
                "was, however far out it may be."
            )
    return lines


def findings(fit: CalibrationFit) -> list[str]:
    """All that qualifies the verdict, a line each."""
    lines = _offset_lines(fit)
    if fit.kind == "points" and not fit.tested:
        lines.append(
            "The held-out rows touch the same points as the fitted ones. To know the error "
            "elsewhere, give `test=` with points from another place."
        )
    for place, error in list(fit.blunders.items())[:_SHOWN_OUTLIERS]:
        lines.append(f"Outlier left out: {place}, off by {error * 1e3:.2f} mm.")
    if len(fit.blunders) > _SHOWN_OUTLIERS:
        lines.append(f"{len(fit.blunders)} outliers were left out in all. The JSON lists them.")
    lines.append(
        f"The poses {'excite' if fit.excited else 'do not excite'} the parameters enough: they "
        f"leave a standard deviation of {fit.spread * 1e3:.3f} mm over the workspace, with noise "
        f"of {fit.noise * 1e3:.3f} mm a coordinate."
    )
    if fit.needs_motion:
        lines.append(f"These joints need more motion: {', '.join(fit.needs_motion)}.")
    elif not fit.excited:
        lines.append("Measure more poses, spread over more of the workspace.")
    if fit.unseen:
        lines.append(f"Not seen by these data, and left as they were: {', '.join(fit.unseen)}.")
    if fit.better and fit.compliant:
        lines.append("Joint compliance helps on held-out rows, and is kept.")
    if fit.better and fit.compensation_nets:
        lines.append(f"Compensation nets that help, and are kept: {fit.compensation_nets}.")
    if (T := fit.T_base_instrument) is not None:
        xyz = ", ".join(f"{value:.6f}" for value in T[:3, 3])
        rpy = ", ".join(f"{value:.6f}" for value in frames.rpy_from_rotation(T[:3, :3]))
        lines.append(f"The instrument is at {xyz} m in the base, with roll, pitch, yaw {rpy} rad.")
    return lines


def calibration_page(fit: CalibrationFit) -> Page:
    page = Page(f"Calibration of {fit.model.name}")
    for line in (fit.verdict, *findings(fit)):
        page.paragraph(line)
    page.heading("Before and after")
    page.table(error_rows(fit))
    page.figure(_error_figure(fit.held_out), "Each held-out row's distance from its measurement.")
    page.heading("Residuals in space")
    page.figure(
        _space_figure(fit.held_out),
        "Held-out rows in the base frame. Arrows run from measurement to model, scaled as given.",
    )
    page.heading("Changes from the start" if fit.better else "Changes of the rejected fit")
    in_thousandths = [
        replace(p, value=p.value * 1e3, error=p.error * 1e3, unit=f"m{p.unit}")
        for p in fit.parameters.values()
    ]
    add_parameter_figure(page, in_thousandths, linear=_SMALL_CHANGE)
    page.table(change_rows(fit))
    return page


def _error_figure(comparison: Comparison) -> "Figure":
    figure = new_figure(3.2)
    axes, rows = figure.subplots(), np.arange(1, len(comparison.before) + 1)
    for when, colour in (("before", RESIDUAL_COLOUR), ("after", MODEL_COLOUR)):
        millimetres = 1e3 * position_errors(getattr(comparison, when))
        axes.semilogy(rows, millimetres.clip(1e-6), ".", color=colour, label=when)
    axes.set(xlabel="held-out row", ylabel="error (mm)")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def _space_figure(comparison: Comparison) -> "Figure":
    figure, p = new_figure(8.0), comparison.positions
    extent = max(float(np.ptp(p, axis=0).max()), 0.01)
    cases = (("Before", comparison.before), ("After", comparison.after))
    style = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.003, "color": "0.55"}
    for pair, (name, residuals) in zip(figure.subplots(2, 2), cases, strict=True):
        millimetres = 1e3 * position_errors(residuals)
        # The mean arrow spans 8% of the picture.
        gain = 80 * extent / max(float(millimetres.mean()), 1e-6)
        for axes, k, view in zip(pair, (1, 2), ("from above", "from the side"), strict=True):
            places, arrows = p[:, [0, k]], residuals[:, [0, k]] * gain
            axes.quiver(*places.T, *arrows.T, **style)
            dots = axes.scatter(*places.T, c=millimetres, s=18, vmin=0)
            axes.update_datalim(places + arrows)
            title = f"{name}, {view} (arrows x {float(f'{gain:.2g}'):g})"
            axes.set(title=title, xlabel="x (m)", ylabel=f"{'xyz'[k]} (m)")
            axes.locator_params(nbins=5)
            axes.set_aspect("equal", "datalim")
        figure.colorbar(dots, ax=pair, label="error (mm)")
    return figure
