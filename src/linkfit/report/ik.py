"""The report on a solved table of poses."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from linkfit.api.tables import IkTableResult
from linkfit.ik.results import Branches
from linkfit.report import robot as arm
from linkfit.report.page import Page, new_figure
from linkfit.robot.robot import Robot

_MOST_LISTED = 50


def ik_page(robot: Robot, result: IkTableResult, account: Sequence[str]) -> Page:
    """`account` is the summary in sentences, as the command prints it."""
    page = Page(f"Poses solved for {robot.name}")
    for sentence in account:
        page.paragraph(sentence)
    solved = result.status == "solved"
    if (result.status != "bad_input").any():
        page.heading("Targets")
        page.figure(_target_figure(result), "The targets in the base frame, by status.")
    if solved.any():
        page.heading("Answers")
        if isinstance(result.answer, Branches):
            sizes, poses = np.unique(result.answer.count, return_counts=True)
            page.table([("Branches", "Poses"), *zip(sizes, poses, strict=True)])
        else:
            figure = arm.joint_figure(robot, result.answer.q, joined=result.mode == "path")
            page.figure(figure, "Joint values of the solved rows.")
        page.figure(_margin_figure(result), "How near the answers are to trouble; 0 is nearest.")
    if not solved.all():
        page.heading("Unsolved rows")
        page.table(_unsolved_rows(result))
        if (~solved).sum() > _MOST_LISTED:
            page.paragraph(f"These are the first {_MOST_LISTED}; the output table has them all.")
    page.heading("The arm")
    page.table(arm.robot_facts(robot), header=False)
    page.table(arm.joint_rows(robot))
    return page


def _target_figure(result: IkTableResult) -> Figure:
    figure = new_figure(4.2)
    views = arm.plane_views(figure)
    failures = [name for name in result.counts() if name not in ("solved", "bad_input")]
    for index, name in enumerate(["solved", *failures]):
        points = result.poses.positions[result.status == name]
        points = points[:: len(points) // arm.MOST_POINTS + 1]
        for axes, seen in zip(views, arm.projections(points), strict=True):
            axes.plot(*seen, "x" if index else ".", color=f"C{index}", label=name)
    figure.legend(*views[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def _margin_figure(result: IkTableResult) -> Figure:
    figure = new_figure(3.0)
    solved = result.columns["status"] == "solved"
    labels = {
        "singularity": "distance from a singularity (smallest singular value)",
        "limit_margin": "distance from the nearest joint limit",
    }
    for axes, (name, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        values = result.columns[name][solved]
        values = values[np.isfinite(values)]
        axes.hist(values, 40, (0, values.max(initial=1e-3)), color=arm.BLUE)
        axes.set(xlabel=label if len(values) else "no joint has limits", ylabel="answers")
    return figure


def _unsolved_rows(result: IkTableResult) -> list[Sequence[object]]:
    columns = result.columns
    rows: list[Sequence[object]] = [("Line", "Status", "Off by (m)", "Off by (rad)")]
    if blocked := bool(result.contacts()):
        rows[0] = (*rows[0], "Contact")
    for index in np.flatnonzero(columns["status"] != "solved")[:_MOST_LISTED]:
        line = result.lines[columns["row"][index] - 1 if result.mode == "all" else index]
        errors = [columns[name][index] for name in ("position_error", "rotation_error")]
        cells = [f"{error:.3g}" if np.isfinite(error) else "" for error in errors]
        if blocked:
            cells.append(columns["contact"][index])
        rows.append((line, columns["status"][index], *cells))
    return rows
