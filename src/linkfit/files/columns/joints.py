"""Joint values from a table, in radians and metres: for `fk`, waypoints, calibration and logs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.files import units
from linkfit.files.columns import makers
from linkfit.files.columns.headings import as_motion, label_facts
from linkfit.files.columns.joint_headers import check_alone, find_groups, why_not_found
from linkfit.files.columns.joint_order import stated_order
from linkfit.files.columns.labels import read_labels
from linkfit.files.table import Table
from linkfit.files.table.headers import Column
from linkfit.robot import plausible
from linkfit.robot.plausible import Dimension, Joints
from linkfit.robot.robot import Robot

_DEGREE = units.size("deg", "angle")
_FEW_ROWS = 100  # Enough to choose the question. Degrees in later rows get that of the unit first.


@dataclass(frozen=True, eq=False)
class JointTable:
    """`q` (rows, joints) in radians and metres, base to tip, with NaN for a gap.

    It came from `columns`, at `lines`. `notes` say what was assumed, and `facts` what was read.
    """

    q: np.ndarray
    columns: list[Column]
    labels: dict[str, np.ndarray]
    lines: np.ndarray
    notes: list[str]
    facts: list[str]
    #: (joints,): the size in SI of the unit that each column was taken in.
    sizes: np.ndarray


def read_joints(
    table: Table,
    robot: Robot,
    *,
    length_unit: str | None = None,
    angle_unit: str | None = None,
    maker: str | None = None,
    measured: bool = False,
) -> JointTable:
    """The joint values in `table`. One that looks like degrees or mm and does not say so fails.

    If they must be `measured`, as for calibration, a table of nothing but targets will not do, and
    a joint's zero may be out by half a turn.
    """
    columns, notes = joint_columns(table, robot.joint_names, measured)
    by_place = bool(notes)
    sizes = unit_sizes(table, columns, robot, length_unit=length_unit, angle_unit=angle_unit)
    q = table.numbers(columns)
    q[np.isinf(q)] = np.nan
    made_by = makers.maker_named(maker)
    if maker is None:
        looks_like_degrees = plausible.odd_postures(robot, q[:_FEW_ROWS]) & np.isnan(sizes)
        in_degrees = (sizes == _DEGREE).any() or looks_like_degrees.any()
        if angle_unit or not is_own_output(table, robot):
            makers.check_not_fanuc_pendant(table, robot, bool(in_degrees))
    _settle_units(table, columns, _any_zero(robot) if measured else robot, q, sizes, made_by)
    sizes = np.nan_to_num(sizes, nan=1.0)
    q *= sizes
    if by_place:
        _check_order(table, robot, q)
    facts = []
    for slides in np.unique(robot.prismatic):
        unit = unit_names(sizes[robot.prismatic == slides], "length" if slides else "angle")
        facts.append(f"{'slides' if slides else 'joint angles'} in {unit}")
    if made_by is makers.FANUC and ((sizes == _DEGREE).any() or makers.has_pendant_title(table)):
        q = makers.uncoupled(robot, q)
        facts.append("J3 from the horizontal")
    facts += [*label_facts(columns), *table.unread_facts()]
    labels = read_labels(table, columns)
    return JointTable(q, columns, labels, table.lines[: len(q)], notes, facts, sizes)


@dataclass(frozen=True, eq=False)
class _Ranges:
    joint_names: Sequence[str]
    prismatic: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def _any_zero(robot: Robot) -> Joints:
    slack = np.pi * ~robot.prismatic
    return _Ranges(robot.joint_names, robot.prismatic, robot.lower - slack, robot.upper + slack)


def unit_names(sizes: np.ndarray, dimension: Dimension) -> str:
    """The units that have these `sizes` in SI."""
    return " and ".join(unit for unit, size in units.SIZES[dimension].items() if size in sizes)


def _settle_units(
    table: Table,
    columns: Sequence[Column],
    robot: Joints,
    values: np.ndarray,
    sizes: np.ndarray,
    maker: makers.Maker | None,
) -> None:
    """Fill in those unstated `sizes` that the `maker` and the `values` prove, or else ask."""
    unstated, slides = np.isnan(sizes), robot.prismatic
    if not unstated.any():
        return
    q = values if unstated.all() else values * np.nan_to_num(sizes, nan=1.0)
    odd = plausible.odd_postures(robot, q) & unstated
    angles = unstated & ~slides
    endless = np.isinf(robot.upper - robot.lower)
    if not odd[:, ~endless].any() and is_own_output(table, robot):
        return  # It is in radians, though a path or a motion may have wound a joint up.
    if maker and odd[:, angles].any():
        sizes[unstated] = np.where(slides, 1e-3, _DEGREE)[unstated]
        return
    beyond = plausible.beyond_limits(robot, q) & angles
    if beyond.any() and _within_limits(robot, np.where(angles, q * _DEGREE, q)):
        odd |= beyond
    _ask_about(table, columns, robot, q, odd)
    companion = ""
    if maker and not maker.also_si:
        companion = "from a controller"
    elif (sizes[slides & ~unstated] != 1).any():
        companion = "beside lengths that are not in metres"
    if companion and not plausible.shows_radians(q[:, angles]):
        raise table.error(plausible.ask_beside(companion))


def is_own_output(table: Table, robot: Joints) -> bool:
    """Whether the headers are exactly those that `ik` writes, or start as a trajectory's do."""
    headers, joints = [column.header for column in table.columns], robot.joint_names
    signals = ("position", "velocity", "acceleration")
    trajectory = ["time", *(f"{joint}/{signal}" for signal in signals for joint in joints)]
    answers = ["limit_margin", *(f"closest/{joint}" for joint in joints)]
    return headers[: len(trajectory)] == trajectory or headers[-len(answers) :] == answers


def _within_limits(robot: Joints, q: np.ndarray) -> bool:
    return not ((q < robot.lower) | (q > robot.upper)).any()


def _check_order(table: Table, robot: Joints, q: np.ndarray) -> None:
    """Ask about columns without joints' names that suit the limits only in alphabetical order."""
    alphabetical = sorted(robot.joint_names)
    places = [alphabetical.index(name) for name in robot.joint_names]
    if places == sorted(places) or _within_limits(robot, q):
        return
    if _within_limits(robot, q[:, places]):
        raise table.error(
            "taken from base to tip, the columns pass the joints' limits, but not in alphabetical "
            f"order, as ROS often lists them: {','.join(alphabetical)}. Name them in the header "
            "or with `columns=`."
        )


def joint_columns(
    table: Table, names: Sequence[str], measured: bool = False
) -> tuple[list[Column], list[str]]:
    """Each joint's position column, and notes on what had to be assumed."""
    if not table.named:
        if order := stated_order(table, names, len(table.columns)):
            return [table.columns[order.index(name)] for name in names], []
        if len(table.columns) != len(names):
            raise table.error(
                f"there are {len(table.columns)} columns and no header, and the arm has "
                f"{len(names)} joints: {', '.join(names)}. Add a header or give `columns=`."
            )
        note = f"{table.path} has no header. Its columns were read as {','.join(names)}."
        return list(table.columns), [note]
    table = table if measured else as_motion(table)
    groups = find_groups(table, names, quantities=["position"])
    if not groups or None in groups[0].columns:
        raise no_positions(table, names, groups[0].columns.index(None) if groups else 0)
    check_alone(table, groups)
    note = f"{table.path}: columns {groups[0].span} were read as {','.join(names)}."
    return groups[0].present, [note] if groups[0].numbered else []


def no_positions(table: Table, names: Sequence[str], joint: int, hint: str = "") -> LinkfitError:
    """The error for a table that lacks the joint with this index."""
    if reason := why_not_found(table, names, "position"):
        return table.error(
            f"{reason} The arm's joints are {', '.join(names)}. Give their columns those names, in "
            f"the header or with `columns=`, where _ ignores one.{hint}",
            joint=names[joint],
        )
    headers = ", ".join(column.header for column in table.columns[:40])
    return table.error(
        f"there is no column for joint {names[joint]!r}, or only an empty one. The arm's joints "
        f"are {', '.join(names)}; the columns are {headers}. Name them in the header or with "
        f"`columns=`, or hold the joint with `lock=`.{hint}",
        joint=names[joint],
    )


def unit_sizes(
    table: Table,
    columns: Sequence[Column],
    robot: Joints,
    *,
    length_unit: str | None,
    angle_unit: str | None,
) -> np.ndarray:
    """(joints,) factors to SI, with NaN where neither a header nor an option gives a unit."""
    sizes = np.full(len(columns), np.nan)
    options: dict[Dimension, str | None] = {"angle": angle_unit, "length": length_unit}
    for dimension, option in options.items():
        joints = np.flatnonzero(robot.prismatic == (dimension == "length")).tolist()
        stated = table.about("joints").unit_size([columns[k] for k in joints], dimension, option)
        if stated is not None:
            sizes[joints] = stated
    return sizes


def check_units(
    table: Table,
    columns: Sequence[Column],
    robot: Joints,
    q: np.ndarray,
    unstated: np.ndarray,
    hint: str = "",
) -> None:
    """Refuse `q` (rows, joints) if it looks like another unit in a joint that is `unstated`."""
    _ask_about(table, columns, robot, q, plausible.odd_joint_values(robot, q) & unstated, hint)


def _ask_about(
    table: Table,
    columns: Sequence[Column],
    robot: Joints,
    q: np.ndarray,
    odd: np.ndarray,
    hint: str = "",
) -> None:
    if odd.any():
        row, k = divmod(int(odd.argmax()), len(columns))
        name = robot.joint_names[k]
        question = plausible.ask_for_unit("length" if robot.prismatic[k] else "angle")
        raise table.error(f"{name} is at {q[row, k]:g}, {question}{hint}", row, columns[k], name)
