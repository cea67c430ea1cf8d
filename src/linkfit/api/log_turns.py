"""Angles that an encoder wraps at a full turn, on the joints' side and on the motors'."""

from math import pi, tau

import numpy as np

from linkfit.files.table import Table
from linkfit.files.table.headers import Column
from linkfit.robot import plausible
from linkfit.robot.robot import Robot

_WRAP_JUMP = 0.9 * tau  # A limited joint can travel over half a turn during a gap in the log.
_ONE_TURN = 1.001 * tau  # The span of a wrapped angle, with room for rounding.
_LARGEST_STEP = 0.8 * pi  # Nearer to half a turn, a step forward looks like one back.
_SAWTOOTH = 0.8  # A jump by this share of a column's whole span is a wrap, and no motion.
_LEAST_TURN = 0.8  # No unit makes a turn less than 1. A motor that stands still spans far less.
_SMOOTH = 0.1  # Of the span: the usual step of a column that is sampled well enough to show one.


def unwrapped_joints(
    robot: Robot, table: Table, columns: list[Column], q: np.ndarray
) -> np.ndarray:
    """`q` (rows, joints) without the jumps of a full turn that a wrapping encoder makes."""
    result = q.copy()
    endless = np.isinf(robot.upper - robot.lower)
    for k in np.flatnonzero(~robot.prismatic):
        rows = np.isfinite(q[:, k])
        result[rows, k] = np.unwrap(q[rows, k], discont=pi if endless[k] else _WRAP_JUMP)
    beyond = plausible.odd_joint_values(robot, result) & (result != q) & ~endless
    if beyond.any():
        k = beyond.any(axis=0).argmax()
        raise table.error(
            f"it wraps at a full turn, and makes more turns than {robot.joint_names[k]} can. If it "
            "is a motor's angle, give the gears with `transmission=`.",
            column=columns[k],
            joint=robot.joint_names[k],
        )
    return result


def unwrapped_motors(
    table: Table, columns: list[Column], time: np.ndarray, angles: np.ndarray, lines: np.ndarray
) -> np.ndarray:
    """`angles` (rows, motors) in rad, counted on where they wrap. `lines` has their table's rows.

    Behind a gear a lost turn is no whole turn of the joint, so each one must be certain.
    """
    result = angles.copy()
    for k, column in enumerate(columns):
        rows = np.flatnonzero(np.isfinite(angles[:, k]))
        own, seconds = angles[rows, k], np.diff(time[rows])
        steps, span = np.abs(np.diff(own)), np.ptp(own)
        if len(steps) < 3:
            continue
        if span <= _ONE_TURN and steps.max() > pi:
            result[rows, k] = own = np.unwrap(own)
            steps = np.abs(np.diff(own))
            speeds = np.pad(steps / np.maximum(seconds, np.median(seconds)), 1, "edge")
            likely = np.maximum(speeds[:-2], speeds[2:]) * seconds  # At the speed on either side.
            if (unsure := np.maximum(steps, likely) > _LARGEST_STEP).any():
                raise table.error(
                    "it wraps at a full turn, and the motor may have made half a turn since the "
                    "sample before, so its turns cannot be counted. Log faster and without gaps, "
                    "or log the drive's multi-turn position.",
                    int(lines[rows[unsure.argmax() + 1]]),
                    column,
                )
            continue
        jumps = (steps > _SAWTOOTH * span) & (seconds < 2 * np.median(seconds))
        if jumps.any() and span > _LEAST_TURN and 0 < np.quantile(steps, 0.25) < _SMOOTH * span:
            raise table.error(
                "it jumps across its whole range, as an angle does that wraps at a full turn. Give "
                "its unit with `angle_unit='deg'` or `angle_unit='rev'`, or unwrap it.",
                int(lines[rows[jumps.argmax() + 1]]),
                column,
            )
    return result
