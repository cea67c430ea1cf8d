"""An arm's log from a file: on the joints' side, in SI units, on one clock, and checked.

The way is file, `Table`, the `Logged` numbers of each quantity, and `Log`.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.api import log_checks, log_memory, log_motion, log_rows, log_turns, log_wiring
from linkfit.errors import LinkfitError, say_read, warn
from linkfit.files import units
from linkfit.files.channels import bags, ros
from linkfit.files.channels.clock import Clock, check_same_times, read_clock
from linkfit.files.channels.time_column import paired_time
from linkfit.files.columns import makers
from linkfit.files.columns.headings import label_facts
from linkfit.files.columns.joint_headers import with_columns
from linkfit.files.columns.joints import check_units, is_own_output, unit_names, unit_sizes
from linkfit.files.columns.logs import Logged, read_logged
from linkfit.files.table import Table
from linkfit.files.table.formats import read_table
from linkfit.identify.log import Log
from linkfit.network.arrays import as_floats
from linkfit.robot import plausible
from linkfit.robot.records import LogFormat
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike

_WORST_CONDITION = 1e6  # Of a coupling. Beyond it, a motor's noise would swamp the joints' angles.


@dataclass(frozen=True, eq=False)
class LogReading:
    """The `log`, and the `clock` of all the rows of its `table`.

    `no_torque` is the error for efforts that were left out as currents.
    """

    log: Log
    table: Table
    clock: Clock
    no_torque: LinkfitError | None

    def with_torques(self) -> Log:
        if self.no_torque:
            raise self.no_torque
        return self.log


def read_log(
    robot: Robot,
    path: PathLike,
    *,
    rate: float | None = None,
    time: str | None = None,
    columns: Sequence[str] | None = None,
    joints: Sequence[str] | None = None,
    topic: str | None = None,
    angle_unit: str | None = None,
    length_unit: str | None = None,
    gain: ArrayLike | None = None,
    transmission: ArrayLike | PathLike | None = None,
    zero: ArrayLike | None = None,
    position_order: Sequence[str] | None = None,
    effort_order: Sequence[str] | None = None,
    maker: str | None = None,
) -> Log:
    """The log of `robot` in a table of any format, or a ROS bag.

    `time` names the time column, `rate` (Hz) stands for one, and `columns` renames all columns.
    `joints` names the joints that numbered columns stand for, and `topic` a bag's topic. The units
    apply where the file states none. Efforts are multiplied by `gain` (joints,). `transmission` is
    a matrix N, its diagonal, or a file of either: q = N⁻¹ q_motor + `zero`, and τ = Nᵀ τ_motor.
    Where columns hold other joints' values than they seem to, `position_order` and `effort_order`
    name those joints: first for the column that seems to be the first joint's, and so on.

    A fitted robot remembers these, and uses them for a log of the same kind. It does not remember
    `maker`, which is 'fanuc' if J3 is measured from the horizontal, and 'none' if it is not.
    """
    layout = {"rate": rate, "time": time, "columns": columns, "joints": joints, "topic": topic}
    stated = {"angle_unit": angle_unit, "length_unit": length_unit}
    gears = {"gain": gain, "transmission": transmission, "zero": zero, "maker": maker}
    orders = {"position_order": position_order, "effort_order": effort_order}
    return read_log_rows(robot, path, layout | stated | gears | orders).with_torques()


def read_log_rows(
    robot: Robot, path: PathLike, options: Mapping[str, Any], any_scale: bool = False
) -> LogReading:
    """`read_log` with all its keywords as `options`, for a caller that can do without efforts.

    `any_scale` is for one that tests the efforts' scale itself.
    """
    given = checked_format(robot, options)
    stored = log_memory.stored_format(robot)
    if bags.is_bag(path):
        table, topic = _bag(robot, path, given, stored)
        headers, facts = [topic] * len(table.columns), [f"topic {topic}"]
    else:
        table = read_table(path)
        headers, facts = [column.header for column in table.columns], []
        if stored:
            given = log_memory.with_stored_layout(given, stored, table)
        table = _named(robot, table, given)
    logged = read_logged(table, robot, given.layout["joints"])
    _tell_order(robot, table, logged)
    positions = logged["position"]
    like, used = positions.group.present[0], np.isfinite(positions.values).any(axis=1)
    if not ros.stamp_column(table, like):
        used = np.isfinite(positions.values[:, 0])
    rate, time = given.layout["rate"], given.layout["time"]
    if time is None and paired_time(table, like):
        check_same_times(table, [c for one in logged.values() for c in one.group.present])
    clock = read_clock(table, rate, time, like, used, positions.group.present)

    own_zero = given.zero is not None
    given = log_memory.described(given, robot, logged, headers)
    if stored:
        given = log_memory.with_stored_scaling(given, stored, logged, table.path)
    wiring = log_wiring.wiring_of(given)
    logged = log_wiring.reordered(logged, wiring)
    # The table's rows in order of time. Those with none sort last, and are cut off.
    order = np.argsort(clock.seconds, kind="stable")[: np.isfinite(clock.seconds).sum()]
    whole, stated_units = _joint_side(
        robot, table, logged, given, clock, order, own_zero=own_zero, maker=options["maker"]
    )
    log, rows = log_rows.on_one_clock(whole)
    log = log_motion.with_time_checked(robot, table, log, clock)
    log = log_motion.without_leaps(robot, table, log, order[rows])
    facts += [*clock.facts(order[rows]), *stated_units, *label_facts(positions.group.present)]
    say_read(path, [*facts, *table.unread_facts()])
    log_rows.tell_gaps(table, whole, log, order, rows)
    log = log_rows.without_clipped_efforts(table, log, order[rows], robot.joint_names)

    no_torque = None
    if given.gain is None and "effort" in logged:
        if cause := logged["effort"].no_torque:
            remedy = (
                "Give each joint's N·m for one logged unit with `gain=`, or have a fit find "
                "that from `loaded=` and `load_mass=`."
            )
            no_torque = table.error(f"{cause}, and a fit needs torques. {remedy}")
        elif not any_scale:
            no_torque = log_checks.wrong_effort_scale(robot, log)
    efforts = None if no_torque else log.effort
    N = given.transmission
    coupling = None if N is None else N / np.diag(N)[:, None]
    remembered = log_memory.to_remember(given, efforts)
    if "effort" in logged:
        numbered = all(one.group.numbered for one in logged.values())
        numbered &= given.position_order is None and given.effort_order is None
        wiring = replace(wiring, gain=_effort_sizes(logged["effort"], given), numbered=numbered)
    log = replace(log, effort=efforts, coupling=coupling, format=remembered, wiring=wiring)
    return LogReading(replace(log, checked=True), table, clock, no_torque)


def _tell_order(robot: Robot, table: Table, logged: Mapping[str, Logged]) -> None:
    """Say which joints numbered columns were taken for. Those of ROS messages could be any."""
    numbered = [one.group for one in logged.values() if one.group.numbered]
    if not numbered:
        return
    names, first = robot.joint_names, numbered[0].present[0]
    if ros.stamp_column(table, first) and names != sorted(names):
        raise table.error(
            "it does not say which joint it is, and ROS messages keep no fixed order. Give the "
            f"order of their 'name' field, as in `joints={sorted(names)}`.",
            column=first,
        )
    guessed = ", ".join(f"{group.span} as {group.quantity}" for group in numbered)
    warn(f"{table.path}: reading {guessed}, in the order {','.join(names)}.")


def _bag(
    robot: Robot, path: PathLike, given: LogFormat, stored: LogFormat | None
) -> tuple[Table, str]:
    for option in ("time", "columns", "joints"):
        if given.layout[option] is not None:
            raise LinkfitError(f"a bag has names and times. Leave `{option}=` out.", file=path)
    usual = (stored and stored.layout["topic"]) or "/joint_states"
    return bags.read_bag(path, robot.joint_names, given.layout["topic"], usual)


def _named(robot: Robot, table: Table, given: LogFormat) -> Table:
    if given.layout["topic"] is not None:
        raise table.error("it is no ROS bag, so it has no topics. Leave `topic=` out.")
    if (names := given.layout["columns"]) is not None:
        return with_columns(table, names, robot.joint_names, given.layout["joints"])
    table = ros.named_echo(table, robot.joint_names)
    if not table.named:
        raise table.error(
            f"there are {len(table.columns)} columns and no header. Say what they hold, as in "
            "`columns=['time', 'position', 'effort']`, where a quantity stands for one column a "
            "joint."
        )
    return table


def checked_format(robot: Robot, options: Mapping[str, Any]) -> LogFormat:
    """`read_log`'s keywords, as they were given."""
    count = len(robot.joint_names)
    gain = _one_a_joint("gain", options["gain"], count)
    if gain is not None and not gain.all():
        raise LinkfitError("`gain=` cannot be zero: it is a joint's effort for one logged unit.")
    return LogFormat(
        joint_names=tuple(robot.joint_names),
        layout={key: options[key] for key in ("rate", "time", "columns", "joints", "topic")},
        angle_unit=options["angle_unit"],
        length_unit=options["length_unit"],
        gain=gain,
        transmission=_transmission(options["transmission"], count),
        zero=_one_a_joint("zero", options["zero"], count),
        position_order=log_wiring.checked_order("position_order", options, robot.joint_names),
        effort_order=log_wiring.checked_order("effort_order", options, robot.joint_names),
    )


def _one_a_joint(keyword: str, given: ArrayLike | None, count: int) -> np.ndarray | None:
    if given is None:
        return None
    values = as_floats(keyword, given).ravel()
    if values.size not in (1, count) or not np.isfinite(values).all():
        raise LinkfitError(f"`{keyword}=` takes one number, or one for each of the {count} joints.")
    return np.resize(values, count)


def _transmission(given: ArrayLike | PathLike | None, count: int) -> np.ndarray | None:
    if given is None:
        return None
    if isinstance(given, str | os.PathLike):
        table = read_table(given)
        given = table.numbers([column for column in table.columns if table.is_numeric(column)])
    values = as_floats("transmission", given).ravel()
    if values.size not in (count, count**2) or not np.isfinite(values).all():
        raise LinkfitError(
            f"`transmission=` takes {count} gear ratios, or a matrix of {count} by {count} with "
            f"one row a motor, but has {np.isfinite(values).sum()} numbers."
        )
    N = np.diag(values) if values.size == count else values.reshape(count, count)
    if not np.diag(N).all() or np.linalg.cond(N / np.diag(N)[:, None]) > _WORST_CONDITION:
        raise LinkfitError(
            "`transmission=` must be invertible, with no zero on its diagonal. Put the motors in "
            "the order of the joints that they drive."
        )
    return N


def _joint_side(
    robot: Robot,
    table: Table,
    logged: Mapping[str, Logged],
    given: LogFormat,
    clock: Clock,
    order: np.ndarray,
    *,
    own_zero: bool,
    maker: str | None,
) -> tuple[Log, list[str]]:
    """The file's rows `order` in SI units, past the transmission, and what was read, in words.

    `own_zero` says that the zero was given for this log, and not remembered from another.
    """
    columns = logged["position"].group.present
    sizes = unit_sizes(
        table, columns, robot, length_unit=given.length_unit, angle_unit=given.angle_unit
    )
    values = {}
    for quantity, one in logged.items():
        if quantity == "effort":
            size = _effort_sizes(one, given)
        elif np.isnan(one.values).all(axis=0).any():
            continue  # Rates of only some joints are of no use.
        else:  # Rates with no unit of their own follow the positions'.
            size = np.where(np.isnan(one.sizes), np.nan_to_num(sizes, nan=1.0), one.sizes)
        values[quantity] = one.values[order] * size
    only_zeros = "acceleration" in values and not np.nan_to_num(values["acceleration"]).any()
    if only_zeros and not is_own_output(table, robot):  # A plan's few rows may all be so.
        del values["acceleration"]
    hint, time, turns_lost = " Motor angles need `transmission=`.", clock.seconds[order], False
    if (N := given.transmission) is not None:
        inverse = np.linalg.inv(N).T
        # Without a gear, a motor's turn is a whole turn of the joints.
        geared = np.flatnonzero((np.abs(inverse - np.rint(inverse)) > 1e-9).any(axis=1))
        wrapped = values["position"][:, geared]
        motors = [columns[k] for k in geared]
        values["position"][:, geared] = log_turns.unwrapped_motors(
            table, motors, time, wrapped, order
        )
        turns_lost = not np.array_equal(wrapped, values["position"][:, geared], equal_nan=True)
        values = {
            key: log_wiring.mixed(v, N if key == "effort" else inverse) for key, v in values.items()
        }
        hint = " Check `transmission=` and `zero=` too."
    from_horizontal = _is_fanucs(maker)
    if from_horizontal:
        for key in values.keys() - {"effort"}:
            values[key] = makers.uncoupled(robot, values[key])
    elif maker is None and (N is None or not N[~np.eye(len(N), dtype=bool)].any()):
        in_degrees = (sizes == units.size("deg", "angle")).any()
        makers.check_not_fanuc_pendant(table, robot, bool(in_degrees))
    if turns_lost and not own_zero:
        start = ", ".join(f"{x[np.isfinite(x)][0]:.6g}" for x in values["position"].T)
        raise table.error(
            "the motors' angles wrap at a full turn, so they do not say in which turn each motor "
            f"began. Give `zero=`: the joints' true values in the first row, less {start}."
        )
    q = values["position"]
    if given.zero is not None:
        q = q + given.zero
        _check_zero(robot, given.zero, q)
    in_file_order = np.full((len(clock.seconds), q.shape[1]), np.nan)
    in_file_order[order] = q
    check_units(table, columns, robot, in_file_order, np.isnan(sizes), hint)
    q = log_turns.unwrapped_joints(robot, table, columns, q)
    effort, velocity, acceleration = map(values.get, ("effort", "velocity", "acceleration"))
    log = Log(time, q, effort, velocity, acceleration, table.path)
    facts = _unit_facts(robot, given, sizes, list(values))
    return log, [*facts, "J3 from the horizontal"] if from_horizontal else facts


def _effort_sizes(efforts: Logged, given: LogFormat) -> np.ndarray:
    """A gain of ±1 confirms the stated unit, or flips its sign. Any other takes its place."""
    sizes = np.nan_to_num(efforts.sizes, nan=1.0)
    if given.gain is None:
        return sizes
    return given.gain * np.where(np.abs(given.gain) == 1, sizes, 1.0)


def _is_fanucs(maker: str | None) -> bool:
    made_by = makers.maker_named(maker)
    if made_by and made_by is not makers.FANUC:
        raise LinkfitError(
            "For a log, `maker=` only says how a FANUC's J3 is measured. Leave it out, and give "
            "the units with `angle_unit=` and `length_unit=`."
        )
    return made_by is makers.FANUC


def _check_zero(robot: Robot, zero: np.ndarray, q: np.ndarray) -> None:
    """An encoder's zero may lie anywhere, so it is odd only if the positions are so with it."""
    odd = plausible.odd_joint_values(robot, zero[None])[0]
    if (odd := odd & plausible.odd_joint_values(robot, q).any(axis=0)).any():
        name = robot.joint_names[int(odd.argmax())]
        raise LinkfitError(
            f"`zero=` has {zero[odd][0]:g} for {name}, which puts it out of range. Give it in "
            "radians or metres, whatever the log's units.",
            joint=name,
        )


def _unit_facts(robot: Robot, given: LogFormat, sizes: np.ndarray, held: list[str]) -> list[str]:
    sizes, slides = np.nan_to_num(sizes, nan=1.0), robot.prismatic
    names = unit_names(sizes[~slides], "angle"), unit_names(sizes[slides], "length")
    side = "joint" if given.transmission is None else "motor"
    facts = [f"{side} positions in {' and '.join(filter(None, names))}"]
    for quantity in held[1:]:
        is_scaled = quantity == "effort" and given.gain is not None
        facts.append("effort times the gain" if is_scaled else quantity)
    return facts
