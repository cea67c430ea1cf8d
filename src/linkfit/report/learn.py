"""The report on a learned arm."""

from typing import TYPE_CHECKING, Any

import numpy as np

from linkfit.api.measure import Trial
from linkfit.ik.solver import InverseKinematics
from linkfit.report import robot as arm
from linkfit.report.page import Page, new_figure
from linkfit.robot.robot import Robot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TARGETS = {"pose": "poses", "direction": "positions with a direction", "position": "positions"}
_SMALLEST_ERROR = 1e-16


def trial_facts(trial: Trial, task: str) -> list[tuple[str, str]]:
    figures = trial.summary()

    def errors(name: str, digits: str) -> str:
        position = f"{figures[f'{name}_position_error']:{digits}} m"
        rotation = f"{figures[f'{name}_rotation_error']:{digits}} rad"
        return position if task == "position" else f"{position}, {rotation}"

    solved = f"{figures['solved']:,} of {figures['poses']:,} random reachable {_TARGETS[task]}"
    return [
        ("Solved", solved),
        ("Time", f"{1e6 * figures['seconds_per_pose']:.2f} µs each, in one batch"),
        ("Raw network", f"median error {errors('raw_median', '.2g')}"),
        ("After the polish", f"largest error {errors('largest', '.1e')}"),
    ]


def learn_page(ik: InverseKinematics, trial: Trial) -> Page:
    page = Page(f"Inverse kinematics of {ik.robot.name}")
    page.table(trial_facts(trial, ik.task), header=False)
    add_learning(page, ik.robot, trial, ik.task)
    return page


def add_learning(page: Page, robot: Robot, trial: Trial, task: str) -> None:
    """The arm, its workspace, and where the raw network errs."""
    page.heading("The arm and its workspace")
    page.table(arm.robot_facts(robot), header=False)
    page.table(arm.joint_rows(robot))
    page.figure(
        _arm_figure(robot, trial),
        "Left: the arm, as lines from joint to joint. "
        "Right: where random joint values within the limits put the tool.",
    )
    page.heading("Where the raw network errs")
    page.paragraph(
        "The network only proposes a start. A Newton polish makes it exact, and forward "
        "kinematics checks every answer, so these errors cost time and not accuracy."
    )
    page.figure(
        _error_map(trial),
        "Median position error of the best-scored proposal, by the target's position. "
        "Red crosses, if any, are targets that stayed unsolved.",
    )
    page.figure(_error_spread(trial, task), "Errors before and after the polish.")


def _arm_figure(robot: Robot, trial: Trial) -> "Figure":
    figure = new_figure(4.8)
    # Of a few random postures, the one that reaches furthest out and up is easy to read.
    postures = robot.random_configurations(24, 0)
    x, y, z = robot.skeleton(postures)[:, -1].T
    q = postures[np.argmax(np.hypot(x, y) + z)]
    arm.draw_arms(figure.add_subplot(1, 2, 1, projection="3d"), robot, q)
    cloud: Any = figure.add_subplot(1, 2, 2, projection="3d")
    cloud.plot(*trial.positions[:6000].T, ".", color=arm.GREY, markersize=1.5, alpha=0.4)
    arm.draw_arms(cloud, robot, q)
    return figure


def _error_map(trial: Trial) -> "Figure":
    from matplotlib.colors import LogNorm

    figure = new_figure(4.4)
    millimetres = np.maximum(1e3 * trial.raw_position_error, 1e-6)
    cells = int(np.clip(np.sqrt(len(millimetres)) / 5, 5, 40))
    views, seen = arm.plane_views(figure), arm.projections(trial.positions)
    norm = LogNorm(*np.nanpercentile(millimetres, [10, 95]))
    for axes, (across, up) in zip(views, seen, strict=True):
        tiles = axes.hexbin(
            across, up, millimetres, gridsize=cells, reduce_C_function=np.median, norm=norm
        )
        axes.plot(across[~trial.solved], up[~trial.solved], "x", color="red")
    bar = figure.colorbar(tiles, ax=views, label="raw position error (mm)", extend="both")
    bar.ax.yaxis.set_major_formatter("{x:g}")
    if norm.vmin and norm.vmax and norm.vmax < 30 * norm.vmin:
        bar.ax.yaxis.set_minor_formatter("{x:g}")
    return figure


def _error_spread(trial: Trial, task: str) -> "Figure":
    figure = new_figure(3.2)
    kinds = [("position error (m)", trial.raw_position_error, trial.position_error)]
    if task != "position":
        kinds.append(("rotation error (rad)", trial.raw_rotation_error, trial.rotation_error))
    bins = np.geomspace(_SMALLEST_ERROR, 10, 86).tolist()
    for index, (label, raw, polished) in enumerate(kinds):
        axes = figure.add_subplot(1, len(kinds), index + 1, xscale="log", xlabel=label)
        for name, errors, colour in (("raw", raw, arm.ORANGE), ("polished", polished, arm.BLUE)):
            axes.hist(np.clip(errors, _SMALLEST_ERROR, 10), bins, color=colour, label=name)
        axes.set_ylabel("targets")
        axes.legend(frameon=False)
    return figure
