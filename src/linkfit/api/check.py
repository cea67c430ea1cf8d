"""Checking a trajectory from any planner."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.api.trajectories import Layout, read_rows, rows_of
from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError, needs_collisions, warn
from linkfit.motion.check import Check, judge_rows
from linkfit.motion.limits import ROBOT_LIMITS, Limits
from linkfit.motion.space import check_margin
from linkfit.network.arrays import as_floats
from linkfit.robot.robot import Robot


def check(
    robot: Robot,
    trajectory: Any,
    *,
    scene: Scene | None = None,
    limits: Limits | None = None,
    margin: float = 0.0,
    collisions: bool = True,
    time: str | ArrayLike | None = None,
    velocities: ArrayLike | None = None,
    rate: float | None = None,
    columns: Sequence[str] | None = None,
    joints: Sequence[str] | None = None,
    topic: str | None = None,
    angle_unit: str | None = None,
    length_unit: str | None = None,
    maker: str | None = None,
) -> Check:
    """Prove that a trajectory touches nothing and keeps its limits, or find where it does not.

    It is a table or a bag of joint values, a `Trajectory`, or an array (rows, joints). An array may
    come with its `time` (rows,) or `rate`, and its `velocities`. For a file, `time` names a column,
    and the keywords after it are those of `read_log`.

    Between rows the motion is straight, the cubic that has their velocities, or the quintic that
    has their accelerations too. Only limits that the robot or `limits` state are faults: linkfit's
    defaults are warned of.
    """
    check_margin(margin)
    if not collisions and (scene is not None or margin):
        raise needs_collisions("margin" if scene is None else "scene")
    column = time if isinstance(time, str) else None
    layout = Layout(column, rate, columns, joints, topic, angle_unit, length_unit, maker)
    if isinstance(trajectory, str | os.PathLike):
        if velocities is not None or time is not column:
            raise LinkfitError("a file has its own times and velocities.", file=trajectory)
        rows = read_rows(robot, trajectory, layout)
    elif layout != Layout(rate=rate):
        raise LinkfitError(
            "Arrays are in SI units and in joint order. Leave out keywords for files."
        )
    else:
        rows = rows_of(robot, trajectory, time, velocities, rate)

    if rows.time is None and len(rows) > 1:
        _refuse_rate_limits(limits or ROBOT_LIMITS, trajectory)
    unchecked = None if collisions else "Collisions are not checked."
    if collisions and not robot.has_shapes:
        unchecked = f"Collisions are not checked. {robot.why_no_shapes}"
        if scene is not None or margin:
            raise LinkfitError(f"{robot.why_no_shapes} Or give `collisions=False` and no scene.")
        warn(unchecked)
    found = judge_rows(robot, rows, limits or ROBOT_LIMITS, scene, margin, unchecked is None)
    return replace(found, unchecked=(unchecked, *found.unchecked)) if unchecked else found


def _refuse_rate_limits(limits: Limits, trajectory: Any) -> None:
    """A limit that was asked for by name must not pass unchecked."""
    for name in ("velocity", "acceleration", "jerk"):
        limit = getattr(limits, name)
        if limit is not None and np.isfinite(as_floats(name, limit)).any():
            raise LinkfitError(
                f"the {name} limit cannot be checked, since the rows have no times. Give them "
                "with `time=` or `rate=`, or leave the limit out.",
                file=trajectory if isinstance(trajectory, str | os.PathLike) else None,
            )
