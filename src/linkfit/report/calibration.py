"""A calibration in words, tables and pictures."""

from typing import TYPE_CHECKING

import numpy as np

from linkfit.identify.calibration.verdict import Calibration, Comparison
from linkfit.report.page import Page, literal, new_figure
from linkfit.robot import frames

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BEFORE, _AFTER = "#c4622d", "#1f6fb2"
_SHOWN_BLUNDERS = 20


def error_rows(result: Calibration) -> list[list[str]]:
    rows = [["Error", "Before", "After"]]
    held = "Test" if result.tested else "Held out"
    for name, comparison in ((held, result.held_out), ("Fitted", result.training)):
        summary = comparison.summary()
        for key, what, unit in (
            ("mean", "mean", "mm"),
            ("max", "largest", "mm"),
            ("rotation", "mean rotation", "mrad"),
        ):
            if key in summary["after"]:
                figures = [f"{summary[when][key] * 1e3:.3f} {unit}" for when in ("before", "after")]
                rows.append([f"{name}, {what} of {summary['rows']}", *figures])
    return rows


def parameter_rows(result: Calibration) -> list[list[str]]:
    rows = [["Parameter", "Change"]]
    for p in result.parameters:
        digits = 4 if "compliance" in p.name else 3
        text = f"{p.value * 1e3:+.{digits}f} ± {p.error * 1e3:.{digits}f} m{p.unit}"
        rows.append([p.name, text if p.determined else "not determined: held near the start"])
    return rows


def findings(result: Calibration) -> list[str]:
    """The verdict and all that qualifies it, a line each."""
    rows = "the test" if result.tested else "held-out rows"
    lines = [
        f"The calibrated model is better on {rows}."
        if result.better
        else f"The fit is no better than the starting model on {rows}, so the old values are kept."
    ]
    if result.kind == "points" and not result.tested:
        lines.append(
            "Those rows touch the same points as the fitted ones. To know the error elsewhere, "
            "give --test with points from another place."
        )
    blunders = list(result.blunders.items())
    lines += [
        f"Blunder left out: {at}, off by {miss * 1e3:.2f} mm."
        for at, miss in blunders[:_SHOWN_BLUNDERS]
    ]
    if len(blunders) > _SHOWN_BLUNDERS:
        lines.append(f"{len(blunders)} blunders were left out in all. --json lists them.")
    lines.append(
        f"The poses {'excite' if result.excited else 'do not excite'} the parameters enough: they "
        f"leave {result.spread * 1e3:.3f} mm of doubt over the workspace, with noise of "
        f"{result.noise * 1e3:.3f} mm a coordinate."
    )
    if result.needs_motion:
        lines.append(f"These joints need more motion: {', '.join(result.needs_motion)}.")
    elif not result.excited:
        lines.append("Measure more poses, spread over more of the workspace.")
    if result.unseen:
        lines.append(f"Not seen by these data, and left as they were: {', '.join(result.unseen)}.")
    if result.better and result.compliant:
        lines.append("Joint compliance helps on held-out rows, and is kept.")
    if result.better and result.compensation_nets:
        lines.append(f"Compensation nets that help, and are kept: {result.compensation_nets}.")
    if (T := result.T_base_instrument) is not None:
        xyz, rpy = (
            ", ".join(f"{v:.6f}" for v in p) for p in (T[:3, 3], frames.rpy_from_rotation(T))
        )
        lines.append(f"The instrument is at {xyz} m in the base, with roll, pitch, yaw {rpy} rad.")
    return lines


def calibration_page(result: Calibration) -> Page:
    page = Page(f"Calibration of {result.model.name}")
    for line in (*findings(result), *result.notes):
        page.paragraph(line)
    page.heading("Before and after")
    page.table(error_rows(result))
    page.figure(error_figure(result.held_out), "Each held-out row's distance from its measurement.")
    page.heading("Residuals in space")
    page.figure(
        space_figure(result.held_out),
        "Held-out rows in the base frame. Arrows run from measurement to model, much enlarged.",
    )
    page.heading("Parameters" if result.better else "Parameters of the rejected fit")
    if any(p.determined for p in result.parameters):
        page.figure(parameter_figure(result), "Changes from the start, with two standard errors.")
    page.table(parameter_rows(result))
    return page


def _millimetres(miss: np.ndarray) -> np.ndarray:
    return np.linalg.norm(miss[:, :3], axis=1) * 1e3


def error_figure(comparison: Comparison) -> "Figure":
    figure = new_figure(3.2)
    axes, rows = figure.subplots(), np.arange(1, len(comparison.before) + 1)
    for name, miss, colour in (
        ("before", comparison.before, _BEFORE),
        ("after", comparison.after, _AFTER),
    ):
        axes.semilogy(rows, _millimetres(miss).clip(1e-6), ".", color=colour, label=name)
    axes.set(xlabel="held-out row", ylabel="error (mm)")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def space_figure(comparison: Comparison) -> "Figure":
    figure, p = new_figure(8.0), comparison.positions
    extent = max(float(np.ptp(p, axis=0).max()), 0.01)
    cases = (("Before", comparison.before), ("After", comparison.after))
    for pair, (name, miss) in zip(figure.subplots(2, 2), cases, strict=True):
        size = _millimetres(miss)
        gain = 80 * extent / max(float(size.mean()), 1e-6)
        for axes, k, view in zip(pair, (1, 2), ("from above", "from the side"), strict=True):
            arrows = miss[:, [0, k]] * gain
            axes.quiver(
                p[:, 0],
                p[:, k],
                *arrows.T,
                angles="xy",
                scale_units="xy",
                scale=1,
                width=0.003,
                color="0.55",
            )
            dots = axes.scatter(p[:, 0], p[:, k], c=size, s=18, vmin=0)
            axes.update_datalim(p[:, [0, k]] + arrows)
            axes.set(
                title=f"{name}, {view} (arrows x {gain:.0f})",
                xlabel="x (m)",
                ylabel=f"{'xyz'[k]} (m)",
            )
            axes.set_aspect("equal", "datalim")
        figure.colorbar(dots, ax=pair, label="error (mm)")
    return figure


def parameter_figure(result: Calibration) -> "Figure":
    known = [p for p in result.parameters if p.determined]
    groups = {
        unit: [p for p in known if p.unit == unit] for unit in dict.fromkeys(p.unit for p in known)
    }
    figure = new_figure(1.2 + 0.25 * max(map(len, groups.values())), 11)
    for axes, (unit, group) in zip(
        figure.subplots(1, len(groups), squeeze=False)[0], groups.items(), strict=True
    ):
        values, errors = np.array([(p.value, 2 * p.error) for p in group]).T * 1e3
        axes.errorbar(values, range(len(group)), xerr=errors, fmt=".", color=_AFTER, capsize=2)
        axes.set_yticks(range(len(group)), [literal(p.name) for p in group], fontsize=8)
        axes.axvline(0, color="0.6", linewidth=0.8)
        axes.set(xlabel=f"m{unit}", ylim=(len(group) - 0.5, -0.5))
        if np.abs(values).max() > 20:  # A far tool would flatten all the rest.
            axes.set_xscale("symlog", linthresh=1)
    return figure
