"""`linkfit ik`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from linkfit.api.path_speeds import PathSpeeds
from linkfit.api.tables import IkTableResult, Mode, ik_table
from linkfit.cli import options
from linkfit.cli.outcome import Outcome
from linkfit.cli.outputs import check_outputs
from linkfit.cli.scene_options import NO_SCENE, SceneOptions
from linkfit.errors import LinkfitError
from linkfit.ik.results import Branches, JointPath
from linkfit.ik.status import Status
from linkfit.motion.limits import UNITS
from linkfit.robot.robot import Robot

_TARGETS = {"position": "positions", "direction": "positions with a tool direction"}
_MOST_CONTACTS = 3  # Named in the summary, which is one line.


def ik(
    robot: options.Source,
    poses: Path,
    /,
    *,
    output: options.TableOutput = None,
    every: Annotated[bool, Parameter(name="--all")] = False,
    path: bool = False,
    near: options.Numbers = None,
    max_step: str | None = None,
    position_only: bool = False,
    no_learn: bool = False,
    position_tolerance: str = "1e-6",
    rotation_tolerance: str = "1e-5",
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    cell: SceneOptions = NO_SCENE,
    table: options.TableOptions = options.PLAIN_TABLE,
    seed: options.Seed = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    report: options.Report = None,
    json: options.Json = False,
) -> Outcome:
    """Turn a table of tool poses into joint values, in radians and metres.

    Parameters
    ----------
    poses:
        A table with x, y, z and, if it matters, an orientation.
    every:
        List every branch of each pose.
    path:
        Follow the rows as one continuous motion, and check any times against the speed limits.
    near:
        Q1,Q2,... in rad and m: take the branch nearest to this, or start the path here.
    max_step:
        The most that a joint may move from --near, or between the rows of a --path, in rad.
    position_only:
        Ignore the table's orientations.
    no_learn:
        Solve from fixed starts, even where the model has a net or the job repays training one.
    position_tolerance:
        The largest position error of a solved row, in m.
    rotation_tolerance:
        The largest rotation error of a solved row, in rad.
    """
    if every and path:
        raise LinkfitError("--all lists every branch, and --path follows one. Give only one.")
    mode: Mode = "one"
    if every:
        mode = "all"
    elif path:
        mode = "path"
    check_outputs([robot, poses], table=output, report=report)
    arm = setup.load(robot)
    result = ik_table(
        arm,
        poses,
        output,
        mode=mode,
        near=options.values(near, "near"),
        max_step=max_step,
        position_only=position_only,
        scene=cell.load(),
        learn=not no_learn,
        collisions=cell.collisions,
        seed=seed,
        threads=threads,
        device=device,
        position_tolerance=position_tolerance,
        rotation_tolerance=rotation_tolerance,
        **table.keywords(),
    )
    text, summary = _account(result, f"{arm.tip} in {result.frame}", cell.scene)
    met = summary["solved"] == summary["rows"]
    if result.speeds:
        late = result.speeds.first_too_fast
        met &= late is None
        summary["first_too_fast_line"] = None if late is None else int(result.lines[late])
        if summary["solved"] > 1:
            text.insert(2, _speed_line(arm, result.speeds, result.lines))
    if report:
        from linkfit.report.ik import ik_page

        ik_page(arm, result, text).write(report)
    summary |= {"base": result.frame, "tip": arm.tip}
    files = {"output": output, "report": report}
    return Outcome(text, summary, met, None if output else result.columns, files)


def _account(
    result: IkTableResult, frames: str, scene: Path | None
) -> tuple[list[str], dict[str, Any]]:
    counts, rows, answer = result.counts(), len(result.status), result.answer
    solved, form = counts.get("solved", 0), result.poses.form
    text = [f"Solved {solved:,} of {rows:,} {_TARGETS.get(form, 'poses')} of {frames}."]
    summary = {"rows": rows, "solved": solved, "status": counts, "targets": form}
    if isinstance(answer, Branches):
        summary["branches"] = int(answer.count.sum())
        text.append(f"Found {summary['branches']:,} branches in all.")
    if isinstance(answer, JointPath):
        broken = answer.first_break
        line = None if broken is None else int(result.lines[broken])
        summary |= {"largest_step": float(answer.largest_step), "first_break_line": line}
        text.append(
            f"The path is continuous; no joint moves more than {answer.largest_step:.3g} a row."
            if broken is None
            else f"The path breaks at row {broken + 1} (line {line})."
        )
    contacts = result.contacts()
    summary |= {"collisions_checked": result.collisions, "contacts": contacts}
    if not result.collisions:
        text.append("Collisions were not checked.")
    elif solved:
        what = "answer, or motion between two," if isinstance(answer, JointPath) else "answer"
        text.append(f"No {what} touches the arm itself{f' or {scene}' if scene else ''}.")
    for name in counts:
        if name == Status.IN_COLLISION:
            text.append(result.describe(name, f"{_commonest(contacts)} {Status(name).remedy}"))
        elif name != Status.SOLVED:
            text.append(result.describe(name, Status(name).remedy))
    if rounding := answer.why_rounded():
        text.append(rounding)
    return text, summary


def _speed_line(robot: Robot, speeds: PathSpeeds, lines: np.ndarray) -> str:
    most, row = np.nanmax(speeds.usage), speeds.first_too_fast
    if row is None:
        return f"At the table's times, it uses up to {most:.1%} of a speed limit."
    j = int(speeds.usage[row].argmax())
    limit, unit = robot.velocity_limit[j], UNITS["velocity"][int(robot.prismatic[j])]
    return (
        f"It cannot keep the table's times: into row {row + 1} (line {lines[row]}), "
        f"{robot.joint_names[j]} would need {speeds.usage[row, j] * limit:.4g} {unit}, and its "
        f"speed limit is {limit:.4g}. At worst it needs {most:.3g} times a limit. "
        "linkfit follow times a path within all limits."
    )


def _commonest(contacts: dict[str, int]) -> str:
    if len(contacts) == 1:
        return f"{next(iter(contacts))}."
    listed = [f"{words} in {rows:,}" for words, rows in contacts.items()]
    if len(listed) > _MOST_CONTACTS:
        listed[_MOST_CONTACTS:] = ["the column 'contact' has the rest"]
    return f"{'; '.join(listed)}."
