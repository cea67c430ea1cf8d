"""A trajectory's rows, from any table or bag of joint values, or from arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.errors import LinkfitError, say_read, some, warn
from linkfit.files.channels import bags, ros
from linkfit.files.channels.clock import Clock, check_same_times, read_clock
from linkfit.files.channels.time_column import find_time, paired_time
from linkfit.files.channels.wording import lines_of
from linkfit.files.columns import makers
from linkfit.files.columns.headings import as_motion
from linkfit.files.columns.joint_headers import check_alone, find_groups, with_columns
from linkfit.files.columns.joints import JointTable, is_own_output, read_joints
from linkfit.files.columns.labels import counted
from linkfit.files.columns.logs import read_logged
from linkfit.files.joint_trajectory import is_joint_trajectory, read_joint_trajectory
from linkfit.files.table import Table
from linkfit.files.table.formats import read_table
from linkfit.identify.log import Log
from linkfit.ik.results import Solution
from linkfit.motion.trajectory import Trajectory
from linkfit.motion.written import Rows, Written
from linkfit.network.arrays import as_floats
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike

_RATES = ("velocity", "acceleration")
#: Mean speeds in rad/s or m/s. Between these, the times can be in no unit but seconds.
_BRISK, _FASTEST = 0.05, 50.0
_EPOCH = 1e8  # Seconds. Later times count from a date, and are told from the first row.
_FEW_ROWS = 30  # In a longer table, times that rise by one are likelier to count its rows.


@dataclass(frozen=True)
class Layout:
    """What a file does not say of itself. The fields are the keywords of `linkfit.check`."""

    time: str | None = None
    rate: float | None = None
    columns: Sequence[str] | None = None
    joints: Sequence[str] | None = None
    topic: str | None = None
    angle_unit: str | None = None
    length_unit: str | None = None
    maker: str | None = None


def read_rows(robot: Robot, path: PathLike, layout: Layout) -> Rows:
    """No row is smoothed or sorted, as a log's may be: each is to be sent to the arm."""
    table = _table(robot, path, layout)
    read = read_joints(
        table,
        robot,
        length_unit=layout.length_unit,
        angle_unit=layout.angle_unit,
        maker=layout.maker,
    )
    for note in read.notes:
        warn(note)
    gaps = np.isnan(read.q)
    used = np.full(len(gaps), True)
    if ros.stamp_column(table, read.columns[0]):
        used = ~gaps.all(axis=1)  # The others are the messages of another publisher.
    if not used.any():
        raise table.error("it has no row of joint values. Export it again.")
    if (gaps := gaps & used[:, None]).any():
        row, k = divmod(int(gaps.argmax()), gaps.shape[1])
        message = "a joint's value is missing. Fill it in, or remove the row."
        raise table.error(message, row, read.columns[k], robot.joint_names[k])
    used &= ~_repeated_rows(table, read, layout)
    numbers = table.numbers(read.columns)[used]
    signals = {"position": Written.of(numbers, read.sizes)} | _rates(robot, table, read, used)
    if not np.array_equal(signals["position"].values, read.q[used]):  # A FANUC's J3.
        signals = {
            name: Written(makers.uncoupled(robot, one.values), 2 * one.error)
            for name, one in signals.items()
        }
    time, facts = _time(robot, table, read, layout, used)
    if time is None and len(signals) > 1:
        warn(f"{table.path}: with no times, its {' and '.join([*signals][1:])} is not used.")
        signals = {"position": signals["position"]}
    say_read(path, [*facts, *read.facts, *(f"with {name}" for name in [*signals][1:])])
    return Rows(time=time, lines=read.lines[used] if table.is_text else None, **signals)


def _repeated_rows(table: Table, read: JointTable, layout: Layout) -> np.ndarray:
    """(rows,) a mask of exact copies of the row before, time and all, as where segments join."""
    same = np.r_[False, (np.diff(read.q, axis=0) == 0).all(axis=1)]
    if not same.any() or not table.is_text:
        return np.zeros_like(same)
    for cells in table.cells:
        same[1:] &= np.asarray(cells[1:] == cells[:-1])
    if not same.any() or not (layout.time or find_time(table, read.columns[0])):
        return np.zeros_like(same)
    where = lines_of(table, np.flatnonzero(same))
    warn(f"{table.path}: the row before is repeated, with its time, in {where}. It counts once.")
    return same


def _table(robot: Robot, path: PathLike, layout: Layout) -> Table:
    names = robot.joint_names
    if bags.is_bag(path):
        return bags.read_bag(path, names, layout.topic, "/joint_states")[0]
    if is_joint_trajectory(path):
        if layout != Layout():
            raise LinkfitError(
                "a JointTrajectory states its own joints, times and units. Leave out the options "
                "that describe a table.",
                file=path,
            )
        return read_joint_trajectory(path, dict(zip(names, robot.prismatic, strict=True)))
    table = as_motion(read_table(path, names))
    if layout.topic is not None:
        raise table.error("it is no ROS bag, so it has no topics. Leave `topic=` out.")
    if layout.columns is not None:
        table = with_columns(table, layout.columns, names, layout.joints)
    else:
        table = ros.named_echo(table, names)
    if layout.joints is None:
        return table
    # Numbered columns take the names of the joints that they stand for.
    columns = {column.index: column for column in table.columns}
    groups = find_groups(table, names, layout.joints)
    for quantity in ("position", *_RATES):
        likely = [group for group in groups if group.quantity == quantity]
        if not likely:
            continue
        check_alone(table, likely)
        for joint, column in zip(names, likely[0].columns, strict=False):
            if column:
                unit = column.unit or table.signal_unit(column)
                columns[column.index] = replace(column, name=f"{joint}/{quantity}", unit=unit)
    return replace(table, columns=tuple(columns.values()))


def _rates(robot: Robot, table: Table, read: JointTable, used: np.ndarray) -> dict[str, Written]:
    """The velocities, and with them the accelerations, if each joint has them in each row."""
    found: dict[str, Written] = {}
    if not table.named or not find_groups(table, robot.joint_names, quantities=_RATES):
        return found
    logged = read_logged(table, robot, None)
    for name in _RATES:
        if name not in logged:
            continue
        values, sizes = logged[name].values[used], logged[name].sizes
        if np.isnan(values).any() or (name == "acceleration" and not found):
            cause = "it has gaps" if np.isnan(values).any() else "there is no velocity"
            warn(f"{table.path}: the {name} is not used, since {cause}.")
        else:  # A rate with no unit of its own follows the positions'.
            found[name] = Written.of_rates(values, np.where(np.isnan(sizes), read.sizes, sizes))
    return found


def _time(
    robot: Robot, table: Table, read: JointTable, layout: Layout, used: np.ndarray
) -> tuple[Written | None, list[str]]:
    """The times of the rows `used`, if there are any, and what was read, in words."""
    like, count = read.columns[0], int(used.sum())
    stated = layout.time or layout.rate is not None or ros.stamp_column(table, like)
    if count == 1 or not (stated or (table.named and find_time(table, like))):
        labels = [f"with {some(map(repr, read.labels))} taken for labels"] if read.labels else []
        return None, [counted(count, "row"), "no times", *labels]
    if layout.time is None and paired_time(table, like):
        check_same_times(table, read.columns)
    rows = None if used.all() else used
    clock = read_clock(table, layout.rate, layout.time, like, rows, read.columns)
    seconds = clock.seconds[used]
    # A clock evens out times that may be rounded, and a few typed ones can look so.
    if clock.stated.dtype.kind == "f" and (np.diff(clock.stated[used]) > 0).all():
        seconds = clock.stated[used]
    if not (rises := np.diff(seconds) > 0).all():
        row = np.flatnonzero(used)[int(rises.argmin()) + 1]
        remedy = "Sort the rows, and remove any that repeat."
        raise table.error(f"its time is not after that of the row before. {remedy}", row)
    if clock.question and not (is_own_output(table, robot) or _shows_seconds(clock, read.q[used])):
        raise clock.question
    time = Written.of_times(seconds)
    if seconds[0] > _EPOCH:
        time = replace(time, values=seconds - seconds[0])
    span = f"{counted(count, 'row')} over {np.ptp(seconds):.5g} s ({clock.source})"
    return time, [span]


def _shows_seconds(clock: Clock, q: np.ndarray) -> bool:
    """Whether bare times that lie far apart can be neither milliseconds nor a count of rows."""
    steps = np.diff(clock.seconds)
    if len(steps) >= _FEW_ROWS and (steps == 1).all():
        return False
    travel = np.abs(np.diff(q, axis=0)).max(axis=1).sum()
    return bool(_BRISK * steps.sum() < travel < _FASTEST * steps.sum())


def rows_of(
    robot: Robot, given: Any, time: ArrayLike | None, velocity: ArrayLike | None, rate: float | None
) -> Rows:
    """From joint values (rows, joints), or from a `Trajectory`, a `Log` or a `JointPath`."""
    names, acceleration = robot.joint_names, None
    if isinstance(given, Trajectory | Log):
        if getattr(given, "joint_names", names) != names:
            raise LinkfitError(f"The trajectory is of other joints than {', '.join(names)}.")
        if time is not None or velocity is not None or rate is not None:
            raise LinkfitError("The trajectory has its own times and velocities. Pass it alone.")
        time, velocity, acceleration = given.time, given.velocity, given.acceleration
        given = given.position
    elif isinstance(given, Solution):
        given = given.q
    q = _finite("trajectory", given, names)
    if rate is not None:
        if time is not None or not 0 < rate < np.inf:
            raise LinkfitError("Give either `time=`, or a `rate=` above zero.")
        time = np.arange(len(q)) / rate
    if time is None or len(q) == 1:
        if velocity is not None and time is None:
            raise LinkfitError("`velocities=` need `time=` or `rate=`.")
        return Rows(Written.of(q))
    seconds = as_floats("`time=`", time)
    is_clock = seconds.shape == (len(q),) and np.isfinite(seconds).all()
    if not is_clock or not (np.diff(seconds) > 0).all():
        raise LinkfitError(f"`time=` takes {len(q):,} rising seconds: one for each row.")
    rows = Rows(Written.of(q), Written.of_times(seconds))
    if velocity is None:
        return rows
    velocity = _finite("velocities", velocity, names, len(q))
    rows = replace(rows, velocity=Written.of_rates(velocity))
    if acceleration is None:
        return rows
    acceleration = _finite("accelerations", acceleration, names, len(q))
    return replace(rows, acceleration=Written.of_rates(acceleration))


def _finite(name: str, given: Any, joints: list[str], count: int | None = None) -> np.ndarray:
    values = np.atleast_2d(as_floats(name, given, joints))
    if values.shape != (count or len(values), len(joints)) or not len(values):
        raise LinkfitError(
            f"The {name} must have the shape ({count or 'rows'}, {len(joints)}), for "
            f"{', '.join(joints)}, and not {values.shape}."
        )
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise LinkfitError(f"Row {finite.argmin() + 1} of the {name} is not finite. Remove it.")
    return values
