"""Whether an arm could move as its log says. If not, the time or some samples are wrong."""

from dataclasses import replace
from math import pi, tau

import numpy as np

from linkfit.api.log_rows import GAP_STEPS
from linkfit.errors import warn
from linkfit.files.channels.clock import Clock
from linkfit.files.channels.wording import lines_of
from linkfit.files.columns.joints import is_own_output
from linkfit.files.table import Table
from linkfit.identify.log import Log
from linkfit.robot.robot import Robot
from linkfit.runs import runs_of

# Means over this time keep an arm's motion, and lose the noise that differences would amplify.
_BIN_SECONDS = 0.04
MOST_BINS = 20_000  # More would slow the checks, and tell no more.
_LEAST_MOTION = 0.05  # rad or m. A joint that moves less shows mostly noise.
_SLOWEST_RATE = 0.9  # Hz. Slower samples say nothing of an arm's speeds.
# A joint is too fast at this multiple of its limit, unless it is below the first of these speeds in
# rad/s or m/s, since limits are often placeholders. No joint reaches the second.
_PAST_SPEED_LIMIT, _TOO_FAST = 5, (10.0, 200.0)
_CRAWL = 0.005  # rad/s or m/s. No arm is run so slowly, but any seems to be if its time is in ms.
_LEAST_STRIDES = 5  # Enough for a median that a glitch does not move.
_LEAP = 5  # Times the speed that a joint exceeds in a tenth of its steps.
_LEAST_CATCH_UP = 0.005  # rad or m. A coarse encoder's counts make smaller steps uneven.
_STEADY = 1.5  # A moving arm's speed changes by less than this factor within a few rows.
_FLICKERS = 0.02  # Of the rows. Glitches are rarer than a second publisher's messages.
_SAME_SCALE = 0.1  # Logged velocities lag and are filtered, which changes their size by less.
# Velocities in deg/s, rpm or rev/s beside radians, and in rad/s beside degrees or turns.
_TURNING_UNITS = (180 / pi, 60 / tau, 1 / tau, pi / 180, tau)
_SLIDING_UNITS = (1000, 1 / 1000)  # Beside angles, these factors are the time's.
# Rates that are used as they stand may stray by this share of their size, and by this much in SI.
_STRAY, _LEAST_STRAY = 0.1, 0.02
# Rows further apart than this many seconds can miss whole peaks, and show only far larger errors.
_COARSE_STEP, _COARSE_STRAY = 0.075, 1.0
_VELOCITY_BINS = 10  # The fewest that show a ratio through noise.


def with_time_checked(robot: Robot, table: Table, log: Log, clock: Clock) -> Log:
    """`log`, if its motion bears its time out, and without rates that are not its own."""
    if clock.question and not is_own_output(table, robot):
        proof = _velocity_scales(log, least_bins=3)
        by_velocities = len(proof) and not _velocity_disagrees(proof)
        too_fast_for_ms = (
            clock.seconds_or_ms and (1000 * _usual_speeds(log) > _fastest(robot)).any()
        )
        if not by_velocities and not too_fast_for_ms:
            raise clock.question
    if (k := _flickering_joint(robot, log)) is not None:
        raise table.error(
            f"{robot.joint_names[k]} leaps to and fro faster than it can move, as when two "
            "publishers give it different values. Keep the messages of one.",
            joint=robot.joint_names[k],
        )
    remedy = "Give the true samples a second with `rate=`."
    if clock.column:
        remedy = (
            f"Give the time's unit, as in `time='{clock.column} [ms]'`; [s] says that it is right."
        )
    scales = _velocity_scales(log)
    if not clock.certain and (cause := _wrong_time(robot, log, scales)):
        raise table.error(f"with its time ({clock.source}), {cause}. {remedy}")
    if clock.certain and (cause := _impossible_speed(robot, log)):
        remedy = "Correct the time's unit or, for motor angles, give `transmission=`."
        raise table.error(f"with its time ({clock.source}), {cause}. {remedy}")
    if _velocity_disagrees(scales):
        warn(f"{table.path}: the velocities are not the positions' rates, and are left out.")
        log = replace(log, velocity=None, acceleration=None)
    if cause := _false_rates(robot, log):
        warn(f"{table.path}: {cause}, so the accelerations are found from the positions.")
        log = replace(log, acceleration=None)
    if cause := too_slow(log):
        raise table.error(f"it has {cause}. Check its time ({clock.source}).")
    return log


def without_leaps(robot: Robot, table: Table, log: Log, rows: np.ndarray) -> Log:
    """`log`, of the table's `rows`, without the positions that a logger wrote in a dropout."""
    leapt, false = _leaps(robot, log), _held_in_motion(log)
    if leapt.any():
        false |= _stand_ins(log, np.asarray(leapt.any(axis=1)))
    if false.any():
        cause = "the arm cannot have leapt to or from the positions"
        warn(f"{table.path}: {cause} in {lines_of(table, rows[false])}, which are left out.")
        log = replace(log, position=np.where(false[:, None], np.nan, log.position))
        leapt = _leaps(robot, log)
    if leapt.any():
        row, k = np.argwhere(leapt)[0]
        raise table.error(
            f"{robot.joint_names[k]} leaps here, faster than it can move. Empty the cells that are "
            "wrong or, if rows are lost, split the file here.",
            rows[row],
            joint=robot.joint_names[k],
        )
    return log


def binned(time: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    """Means of `time` (bins,) and of each array (bins, joints), over short spans of whole rows."""
    table = np.column_stack([time, *arrays])
    table = table[np.isfinite(table).all(axis=1)]
    starts = np.unique(table[:, 0] // _BIN_SECONDS, return_index=True)[1]
    if len(starts):
        table = np.add.reduceat(table, starts) / np.diff(starts, append=len(table))[:, None]
    table = table[:: 1 + len(table) // (10 * MOST_BINS)]
    return [table[:, 0], *np.hsplit(table[:, 1:], len(arrays))]


def _velocity_scales(log: Log, least_bins: int = _VELOCITY_BINS) -> np.ndarray:
    """The logged velocities as multiples of the positions' rates, for each joint that shows it."""
    if log.velocity is None:
        return np.empty(0)
    time, q, v = binned(log.time, log.position, log.velocity)
    if len(time) < least_bins:
        time, q, v = log.time, log.position, log.velocity  # Perhaps the time is far too short.
    seconds = np.diff(time)
    if len(time) < least_bins or not seconds.any():
        return np.empty(0)
    steady = (seconds > 0) & (seconds < GAP_STEPS * np.median(seconds[seconds > 0]))
    rate = np.diff(q, axis=0)[steady] / seconds[steady, None]
    stated = (v[1:] + v[:-1])[steady] / 2
    power = np.nansum(rate**2, axis=0)
    moves = (np.nanmax(q, axis=0) - np.nanmin(q, axis=0) > _LEAST_MOTION) & (power > 0)
    return np.nansum(rate * stated, axis=0)[moves] / power[moves]


def _velocity_disagrees(scales: np.ndarray) -> bool:
    """Whether velocities of these `_velocity_scales` are plainly not the positions' rates."""
    return bool(((scales < 0.5) | (scales > 2)).any())


def _false_rates(robot: Robot, log: Log) -> str | None:
    """Why the logged velocities and accelerations cannot be used as they stand, in words."""
    if log.velocity is None or log.acceleration is None or len(log.time) < 3:
        return None
    arrays = log.position, log.velocity, log.acceleration
    # Exact rates hold row by row, and noisy ones in the mean.
    cause = _stray_rate(robot, log.time, *arrays)
    if cause and len((means := binned(log.time, *arrays))[0]) >= _VELOCITY_BINS:
        return _stray_rate(robot, *means)
    return cause


def _stray_rate(
    robot: Robot, time: np.ndarray, q: np.ndarray, v: np.ndarray, a: np.ndarray
) -> str | None:
    """The mean rate over a step lies between the true rates at its ends, or nearly so."""
    seconds = np.diff(time)
    if not seconds.any():
        return None
    step = np.median(seconds[seconds > 0])
    whole = np.isfinite(q + v + a).all(axis=1)
    steady = (seconds > 0) & (seconds < GAP_STEPS * step) & whole[:-1] & whole[1:]
    if not steady.any():
        return None
    share = _COARSE_STRAY if step > _COARSE_STEP else _STRAY
    for name, source, values, rates in (
        ("velocity", "position", q, v),
        ("acceleration", "velocity", v, a),
    ):
        mean = np.diff(values, axis=0)[steady] / seconds[steady, None]
        low, high = np.sort([rates[:-1][steady], rates[1:][steady]], axis=0)
        stray = np.sqrt(np.mean((mean - np.clip(mean, low, high)) ** 2, axis=0))
        size = np.sqrt(np.mean(mean**2, axis=0))
        for k in np.flatnonzero(stray > share * size + _LEAST_STRAY):
            return f"the logged {name} of {robot.joint_names[k]} is not the rate of its {source}"
    return None


def too_slow(log: Log) -> str | None:
    """The rate, in words, if the log needs differentiating and is too slow for that."""
    steps = np.diff(np.unique(log.time))
    if log.acceleration is not None or not len(steps) or np.median(steps) * _SLOWEST_RATE < 1:
        return None
    return f"a sample every {np.median(steps):.3g} s, which is too slow to show an arm's motion"


def _wrong_time(robot: Robot, log: Log, scales: np.ndarray) -> str | None:
    """What speaks against the log's time: its `_velocity_scales`, or the robot's speed limits."""
    if len(scales) and scales.min() > 0 and np.ptp(np.log(scales)) < _SAME_SCALE:
        scale = float(np.median(scales))
        usual = np.array(_SLIDING_UNITS if robot.prismatic.all() else _TURNING_UNITS)
        if abs(np.log(scale)) < _SAME_SCALE:
            return None
        if np.abs(np.log(scale / usual)).min() > _SAME_SCALE / 4:
            return f"the logged velocities are {scale:.3g} times the positions' rates"
    speeds = _usual_speeds(log)
    if np.nan_to_num(speeds).any() and np.nanmax(speeds) < _CRAWL:
        return f"no joint would move faster than {np.nanmax(speeds):.2g} rad/s or m/s"
    return _too_fast(robot, speeds, _fastest(robot))


def _impossible_speed(robot: Robot, log: Log) -> str | None:
    """A speed that no joint has, whatever the file states, in words."""
    return _too_fast(robot, _usual_speeds(log), np.array(_TOO_FAST[1]))


def _too_fast(robot: Robot, speeds: np.ndarray, limits: np.ndarray) -> str | None:
    for k in np.flatnonzero(speeds > limits):
        unit = "m/s" if robot.prismatic[k] else "rad/s"
        return f"{robot.joint_names[k]} would move at {speeds[k]:.3g} {unit}, far beyond its limit"
    return None


def _usual_speeds(log: Log) -> np.ndarray:
    """(joints,) median speeds over strides that noise cannot make; NaN if a joint hardly moves."""
    speeds = np.full(log.position.shape[1], np.nan)
    for k, column in enumerate(log.position.T):
        time, q = log.time[np.isfinite(column)], column[np.isfinite(column)]
        kept = np.flatnonzero(np.diff(np.floor(q / _LEAST_MOTION)))[::2] + 1
        moved, seconds = np.abs(np.diff(q[kept])), np.diff(time[kept])
        strides = (moved > _LEAST_MOTION) & (seconds > 0)
        if strides.sum() >= _LEAST_STRIDES:
            speeds[k] = np.median(moved[strides] / seconds[strides])
    return speeds


def _fastest(robot: Robot) -> np.ndarray:
    return np.clip(_PAST_SPEED_LIMIT * robot.velocity_limit, *_TOO_FAST)


def _leaps(robot: Robot, log: Log) -> np.ndarray:
    """(rows, joints): whether a joint got there from its last sample faster than it can move."""
    found = np.zeros(log.position.shape, bool)
    for k, limit in enumerate(_fastest(robot)):
        rows = np.flatnonzero(np.isfinite(log.position[:, k]))
        steps, seconds = np.abs(np.diff(log.position[rows, k])), np.diff(log.time[rows])
        if (steps > 2 * _LEAST_MOTION).any() and seconds.any():
            # Times of arrival come in bursts, within which the steps are too short.
            speeds = steps / np.maximum(seconds, np.median(seconds[seconds > 0]))
            is_fast = speeds > max(limit, _LEAP * np.quantile(speeds, 0.9))
            found[rows[1:], k] = is_fast & (steps > 2 * _LEAST_MOTION)
    return found


def _flickering_joint(robot: Robot, log: Log) -> int | None:
    """A joint that leaps to and fro from row to row, as when two publishers disagree."""
    for k, limit in enumerate(_fastest(robot)):
        rows = np.isfinite(log.position[:, k])
        steps, seconds = np.diff(log.position[rows, k]), np.diff(log.time[rows])
        fast = np.abs(steps) > np.maximum(2 * _LEAST_MOTION, limit * seconds)
        returns = np.abs(steps[:-1] + steps[1:]) < np.abs(steps[:-1]) / 2
        if np.count_nonzero(fast[:-1] & returns) > max(_VELOCITY_BINS, _FLICKERS * len(steps)):
            return k
    return None


def _held_in_motion(log: Log) -> np.ndarray:
    """(rows,) a mask of rows that repeat the one before, while the arm evidently went on.

    The next step then makes up for them. A logger that outruns its source repeats rows all along,
    which the filter evens out.
    """
    steps, seconds = np.linalg.norm(np.diff(log.position, axis=0), axis=1), np.diff(log.time)
    first, last = runs_of(steps == 0).T
    inside = (first > 0) & (last + 1 < len(steps))
    first, last = first[inside], last[inside]
    with np.errstate(divide="ignore", invalid="ignore"):
        speeds = steps / seconds
        around = np.array([speeds[first - 1], speeds[last + 1]])
        across = steps[last] / (log.time[last + 1] - log.time[first])
    held = (steps[last] > _LEAST_CATCH_UP) & (speeds[last] > _STEADY * around.max(axis=0))
    held &= ((around < _STEADY * across) & (across < _STEADY * around)).all(axis=0)
    found = np.zeros(len(log.time), bool)
    if held.sum() <= max(1, _FLICKERS * len(steps)):
        for start, stop in zip(first[held], last[held], strict=True):
            found[start + 1 : stop + 1] = True
    return found


def _stand_ins(log: Log, leapt: np.ndarray) -> np.ndarray:
    """(rows,) a mask of what a logger wrote for want of a sample, given the rows that `leapt`.

    That is a lone row between leaps, or equal rows beside one: zeros, or the last values again.
    """
    changes = (np.diff(np.nan_to_num(log.position), axis=0) != 0).any(axis=1)
    starts = np.r_[0, np.flatnonzero(changes) + 1]
    lengths = np.diff(starts, append=len(log.time))
    into, out_of = leapt[starts], np.r_[leapt[starts[1:]], False]
    enclosed = (into | (starts == 0)) & (out_of | (starts == starts[-1])) & (into | out_of)
    # An arm may well be at rest before an enclosed run.
    held = (lengths > 1) & out_of & ~np.r_[enclosed[1:], False]
    return np.repeat(enclosed | held, lengths)
