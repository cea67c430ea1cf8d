"""Forward and inverse kinematics from one table to another: what `fk` and `ik` do."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from linkfit.api.learning import learn_ik
from linkfit.api.path_speeds import PathSpeeds, clock_of, path_speeds
from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError, say_read, unknown_name, warn
from linkfit.files import options
from linkfit.files.columns.frame_names import OF_INPUT, names_frame
from linkfit.files.columns.joints import read_joints
from linkfit.files.columns.labels import counted
from linkfit.files.columns.makers import maker_named, pendant_columns
from linkfit.files.columns.pose_frame import maker_frame
from linkfit.files.columns.poses import PoseTable, pose_columns, read_pose_table, read_poses
from linkfit.files.table.formats import read_table
from linkfit.files.table.headers import name_key
from linkfit.files.table.writing import write_table
from linkfit.ik.learning import TOLERANCE, encoding_of, suits
from linkfit.ik.results import Branches, Solution
from linkfit.ik.schedule import NEAR
from linkfit.ik.solver import NO_SCENE_ON_GPU, InverseKinematics, check_scene
from linkfit.network.backends.cuda import Gpu, is_cuda
from linkfit.robot import frames, plausible
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike, check_output

Mode = Literal["one", "all", "path"]
_WORTH_A_NET = 500_000  # Rows. For all their branches, it saves as long as its training takes.
_BRIEF = 32  # Rows. Interpreted and with no covers, even blocked ones take under a second.
_FIGURES = ("position_error", "rotation_error", "singularity", "limit_margin")
_LIMIT_ROUNDING = 1e-9  # Forgives a limit that was typed, or converted from degrees.


@dataclass(frozen=True, eq=False)
class TableResult:
    """`columns` is the output table, in SI unless its headers say otherwise.

    `status` and `lines` are (input rows,). `frame` is the link that the table's poses are in.
    """

    columns: dict[str, np.ndarray]
    status: np.ndarray
    lines: np.ndarray
    frame: str

    def counts(self) -> dict[str, int]:
        """How many input rows have each status, in the order of their first rows."""
        counts, left = {}, np.ones(len(self.status), dtype=bool)
        while left.any():
            name = self.status[left.argmax()]
            same = self.status == name
            counts[str(name)] = int(same.sum())
            left &= ~same
        return counts

    def describe(self, status: str, remedy: str) -> str:
        """One line on the rows that have `status`: how many, where, and what to do."""
        lines = self.lines[self.status == status]
        where = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
        word = "lines" if len(lines) > 1 else "line"
        return f"{len(lines):,} {status} ({word} {where}). {remedy}"


@dataclass(frozen=True, eq=False)
class IkTableResult(TableResult):
    """Also the `poses` that were read, and the solver's `answer` to them.

    `collisions` says whether they were checked. A path with times has its `speeds`.
    """

    mode: Mode
    poses: PoseTable = field(repr=False)
    answer: Solution = field(repr=False)
    collisions: bool
    speeds: PathSpeeds | None = field(default=None, repr=False)

    def contacts(self) -> dict[str, int]:
        """How many input rows each contact blocks, the commonest first."""
        return dict(Counter(filter(None, _contacts(self.answer))).most_common())


def fk_table(
    robot: Robot,
    joints: PathLike,
    output: PathLike | None = None,
    *,
    length_unit: str | None = None,
    angle_unit: str | None = None,
    columns: Sequence[str] | None = None,
    maker: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
) -> TableResult:
    """The tool's pose for each row of the file `joints`, written to `output` if one is given.

    A row's status is 'ok', 'outside_limits' (its pose is still given) or 'bad_input'. The units
    are those of the input where its header has none, and `columns` renames its columns.
    With a `maker`, the joints are read and the poses written as its pendant shows them.
    """
    made_by = maker_named(maker)
    frame = maker_frame(robot, made_by)
    if output is not None:
        check_output(output, [joints, *robot.mechanism.files])
    table = read_table(joints, robot.joint_names, columns)
    read = read_joints(table, robot, length_unit=length_unit, angle_unit=angle_unit, maker=maker)
    del table  # Its text is as large as the file.
    for note in read.notes:
        warn(note)
    say_read(joints, [counted(len(read.q), "row"), *read.facts])
    bad = np.isnan(read.q).any(axis=1)
    poses = robot.forward_kinematics(np.where(bad[:, None], 0.0, read.q), threads, device)
    poses[bad] = np.nan
    if frame.T_base_link is not None:
        poses = frames.invert(frame.T_base_link) @ poses
    outside = (read.q < robot.lower - _LIMIT_ROUNDING) | (read.q > robot.upper + _LIMIT_ROUNDING)
    status = np.select([bad, outside.any(axis=1)], ["bad_input", "outside_limits"], "ok")
    written = pendant_columns(poses, made_by) if made_by else pose_columns(poses)
    # The frame that a message of joint values names is not that of the poses.
    labels = {}
    for header, text in read.labels.items():
        is_frame = names_frame(header) and not text[0].isdigit()
        labels[header + OF_INPUT if is_frame else header] = text
    result = _with_labels(labels, written | {"status": status})
    if output is not None:
        write_table(output, result)
    return TableResult(result, status, read.lines, frame.link)


def ik_table(
    robot: Robot,
    poses: PathLike,
    output: PathLike | None = None,
    *,
    mode: Mode = "one",
    near: ArrayLike | None = None,
    max_step: options.Value | None = None,
    length_unit: str | None = None,
    angle_unit: str | None = None,
    columns: Sequence[str] | None = None,
    maker: str | None = None,
    position_only: bool = False,
    device: str = "cpu",
    scene: Scene | None = None,
    seed: int | None = None,
    learn: bool = True,
    collisions: bool = True,
    progress: bool = True,
    threads: int | None = None,
    position_tolerance: options.Value = TOLERANCE[0],
    rotation_tolerance: options.Value = TOLERANCE[1],
) -> IkTableResult:
    """Joint values for each row of the file `poses`, written to `output` if one is given.

    `mode` picks `solve`, `solve_all` or `solve_path`. `near` (joints,), `max_step` and the
    tolerances are in radians and metres, or state a unit, as in '90deg'. The units are those of the
    input where its header has none, `columns` renames its columns, and `maker` reads it as that
    maker's controller shows it. Answers touch neither the arm itself nor the `scene`.
    The keywords from `seed` on are `learn_ik`'s, but with no `seed` a net is trained only for a job
    that repays it. The table is checked before that.
    """
    if mode not in ("one", "all", "path"):
        raise unknown_name("mode", mode, ("one", "all", "path"), option="mode")
    if scene is not None:
        check_scene(robot, scene, collisions)
    if is_cuda(device):
        if scene is not None:
            raise LinkfitError(NO_SCENE_ON_GPU)
        if mode == "path":
            raise LinkfitError("A path is followed row by row, on the CPU. Leave out `device=`.")
        Gpu.for_values([])  # Say that there is no GPU before training, not after.
    if near is not None and mode == "all":
        raise LinkfitError("`near=` picks one branch, but all were asked for. Give only one.")
    start = None if near is None else options.posture(robot, near, "near")
    step = None
    if max_step is not None:
        step = options.positive(max_step, "rad", plausible.LARGEST_STEP, "max_step")
        if mode != "path" and near is None:
            raise LinkfitError("`max_step=` is measured from `near=`, or along a path. Give one.")
    metres = options.positive(
        position_tolerance, "m", plausible.LOOSEST_POSITION, "position_tolerance"
    )
    radians = options.positive(
        rotation_tolerance, "rad", plausible.LOOSEST_ROTATION, "rotation_tolerance"
    )
    made_by = maker_named(maker)
    if output is not None:
        check_output(output, [poses, *robot.mechanism.files, *(scene.files if scene else ())])
    table, from_pendant = read_pose_table(poses, (), columns, made_by)
    read = read_poses(
        table,
        robot,
        length_unit=length_unit,
        angle_unit=angle_unit,
        maker=made_by,
        from_pendant=from_pendant,
        position_only=position_only,
    )
    clock = clock_of(table) if mode == "path" else None
    del table
    say_read(poses, [counted(len(read.targets), "row"), *read.facts])
    for note in read.notes:
        warn(note)
    ik = learn_ik(
        robot,
        seed=seed,
        learn=learn and (seed is not None or _repays_a_net(robot, mode, len(read.targets))),
        collisions=collisions,
        progress=progress,
        threads=threads,
        position_tolerance=metres,
        rotation_tolerance=radians,
    )
    proves_motion = mode == "path" and ik.collisions  # That takes the covers.
    if len(read.targets) <= _BRIEF and not (proves_motion or is_cuda(device)):
        ik = ik.for_brief_job()
    answer: Solution
    speeds = None
    if mode == "all":
        answer = ik.solve_all(read.targets, read.direction, device, scene=scene)
        result = _branch_columns(robot, ik, read, answer)
    else:
        if mode == "path":
            answer = ik.solve_path(read.targets, start, read.direction, step or NEAR, scene=scene)
            speeds = path_speeds(robot, clock, answer.q) if clock else None
        else:
            answer = ik.solve(
                read.targets, start, read.direction, device, scene=scene, max_step=step
            )
        figures = {name: getattr(answer, name) for name in _FIGURES}
        if speeds:
            figures["speed_usage"] = speeds.usage.max(axis=1)
        closest = None if answer.solved.all() else answer.closest
        result = _answer_columns(robot, answer.q, answer.status, figures, closest)
        if ik.collisions:
            result["contact"] = _contacts(answer)
        result = _with_labels(read.labels, result)
    if output is not None:
        write_table(output, result)
    status = np.asarray(answer.status)
    return IkTableResult(
        result, status, read.lines, read.frame, mode, read, answer, ik.collisions, speeds
    )


def _contacts(answer: Solution) -> np.ndarray:
    """(rows,): what touches what, in words, or nothing."""
    words, blocked = np.full(len(answer.solved), "", object), answer.between[:, 0].astype(bool)
    words[blocked] = [" touches ".join(pair) for pair in answer.between[blocked]]
    return words


def _answer_columns(
    robot: Robot,
    q: np.ndarray,
    status: np.ndarray,
    figures: Mapping[str, np.ndarray],
    closest: np.ndarray | None,
) -> dict[str, np.ndarray]:
    """Joint cells are filled only where a row is solved, and `closest/` only where it is not."""
    names = list(robot.joint_names)
    reserved = {"status", "row", "branch", "contact", "speed_usage", *_FIGURES}
    headers = [f"{name}/position" for name in names] if reserved & set(names) else names
    missed = np.broadcast_to(np.nan, q.shape)  # With every row solved, they need no memory.
    if closest is not None:
        missed = np.where(np.isnan(q), closest, np.nan)
    return {
        **dict(zip(headers, q.T, strict=True)),
        "status": status,
        **figures,
        **{f"closest/{name}": values for name, values in zip(names, missed.T, strict=True)},
    }


def _repays_a_net(robot: Robot, mode: Mode, rows: int) -> bool:
    """A cached one does not count, so that the answers never depend on what was run before."""
    if robot.ik_net and suits(robot.ik_net, encoding_of(robot)):
        return True
    return mode == "all" and rows >= _WORTH_A_NET


def _branch_columns(
    robot: Robot, ik: InverseKinematics, read: PoseTable, every: Branches
) -> dict[str, np.ndarray]:
    """One row a branch, and one row for a pose that has none."""
    sizes = np.maximum(every.count, 1)
    row = np.repeat(np.arange(len(sizes)), sizes)
    branch = np.arange(len(row)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    solved = every.solved[row]

    def of_branches(values: np.ndarray) -> np.ndarray:
        picked = np.full((len(row), *values.shape[2:]), np.nan)
        picked[solved] = values[row[solved], branch[solved]]
        return picked

    q, closest = of_branches(every.q), every.closest[row]
    direction = None if read.direction is None else read.direction[row]
    errors = ik.errors(np.where(solved[:, None], q, closest), read.targets[row], direction)
    measures = [*errors, of_branches(every.singularity), of_branches(every.limit_margin)]
    figures = dict(zip(_FIGURES, measures, strict=True))
    counted = {"row": row + 1, "branch": np.where(solved, branch + 1, 0)}
    answers = _answer_columns(robot, q, every.status[row], figures, closest)
    if ik.collisions:
        answers["contact"] = _contacts(every)[row]
    return _with_labels({name: text[row] for name, text in read.labels.items()}, counted | answers)


def _with_labels(
    labels: Mapping[str, np.ndarray], results: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    taken = set(map(name_key, results))
    return {
        (f"input/{name}" if name_key(name) in taken else name): text
        for name, text in labels.items()
    } | results
