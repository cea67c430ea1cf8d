"""What a log's values say of it: degrees, currents, wrapped angles and rows of other publishers."""

from dataclasses import replace
from math import pi, tau

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.identify.log import Log
from linkfit.robot.robot import Robot

#: Efforts outside this range of multiples of the model's own are taken for something else.
PLAUSIBLE_SCALE = (0.25, 30.0)
_ENDLESS_TURNS, _ENDLESS_METRES = 4, 100.0
_BIN_SECONDS, _MOST_BINS = 0.04, 20_000


def beyond_range(robot: Robot, q: np.ndarray) -> np.ndarray:
    """(joints,) whether radians or metres fail to explain `q` (rows, joints), stray rows apart."""
    extent = np.maximum(np.abs(robot.lower), np.abs(robot.upper))
    limited, slides = np.isfinite(extent), robot.prismatic
    bound = np.where(slides, 5 * extent, np.maximum(extent, pi) + 0.75)
    # A log may count a limited joint from 0 to a full turn.
    bound = np.where(slides, bound, np.maximum(bound, tau + 0.02))
    endless = np.where(slides, _ENDLESS_METRES, _ENDLESS_TURNS * tau)
    beyond = np.sum(np.abs(q) > np.where(limited, bound, endless), axis=0)
    odd = beyond > 0.01 * np.isfinite(q).sum(axis=0)
    # An endless joint may have wound up, if the others show that the unit is radians.
    witnesses = limited & ~slides
    if not odd[witnesses].any() and (np.abs(q[:, witnesses]) > 0.1).any():
        odd &= limited | slides
    return odd


def check_range(robot: Robot, q: np.ndarray, doubted: np.ndarray, name: str, geared: bool) -> None:
    """Refuse positions that look like another unit, in the joints `doubted` (joints,)."""
    if not (odd := beyond_range(robot, q) & doubted).any():
        return
    k = int(odd.argmax())
    row = int(np.nanargmax(np.abs(q[:, k])))
    word, option, unit, si = ("degrees", "--angle-unit", "deg", "rad")
    if robot.prismatic[k]:
        word, option, unit, si = ("millimetres", "--length-unit", "mm", "m")
    motors = "Check --transmission and --zero." if geared else "Motor angles need --transmission."
    raise LinkfitError(
        f"{name}, row {row + 1}: {robot.joint_names[k]} is at {q[row, k]:g}, which looks like "
        f"{word}. Say so with {option} {unit}, or with [{unit}] in the headers. {motors} "
        f"If the values are right, give {option} {si}."
    )


def unwrapped(robot: Robot, q: np.ndarray) -> np.ndarray:
    """`q` without the jumps of a full turn that a wrapping encoder makes."""
    q = q.copy()
    for k in np.flatnonzero(~robot.prismatic):
        rows, endless = np.isfinite(q[:, k]), np.isinf(robot.upper[k] - robot.lower[k])
        # A limited joint can travel over half a turn during a gap in the log.
        q[rows, k] = np.unwrap(q[rows, k], discont=pi if endless else 0.9 * tau)
    return q


def on_one_clock(log: Log) -> Log:
    """The log at the rows of its best-logged joint.

    Columns that are published at other times are interpolated there, but not across their gaps.
    """
    known = np.isfinite(log.position)
    rows = known[:, known.sum(axis=0).argmax()]
    fields: dict[str, np.ndarray] = {"time": log.time[rows]}
    for field in ("position", "effort", "velocity", "acceleration"):
        if (values := getattr(log, field)) is None:
            continue
        fields[field] = kept = values[rows]
        for k in np.flatnonzero(np.isnan(kept).mean(axis=0) > 0.3):
            own = np.isfinite(values[:, k])
            if own.sum() > 1:
                kept[:, k] = _between(log.time[rows], log.time[own], values[own, k])
    return replace(log, **fields)  # type: ignore[arg-type]


def _between(time: np.ndarray, own: np.ndarray, values: np.ndarray) -> np.ndarray:
    steps = np.diff(own)
    after = np.clip(np.searchsorted(own, time), 1, len(steps))
    near = (steps[after - 1] <= 3 * np.median(steps)) | (own[after] == time)
    return np.where(near, np.interp(time, own, values, left=np.nan, right=np.nan), np.nan)


def _binned(time: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    """Means of `time` (bins,) and of each array (bins, joints), over short spans of whole rows."""
    table = np.column_stack([time, *arrays])
    table = table[np.isfinite(table).all(axis=1)]
    starts = np.unique(table[:, 0] // _BIN_SECONDS, return_index=True)[1]
    if len(starts):
        table = np.add.reduceat(table, starts) / np.diff(starts, append=len(table))[:, None]
    table = table[:: 1 + len(table) // (10 * _MOST_BINS)]
    return [table[:, 0], *np.hsplit(table[:, 1:], len(arrays))]


def velocity_disagrees(log: Log) -> bool:
    """Whether the velocities are plainly not the positions' rates: zeros, or in another unit."""
    if log.velocity is None:
        return False
    time, q, v = _binned(log.time, log.position, log.velocity)
    if len(time) < 10:
        return False
    steady = np.diff(time) < 3 * np.median(np.diff(time))
    rate, stated = (
        (np.diff(q, axis=0) / np.diff(time)[:, None])[steady],
        (v[1:] + v[:-1])[steady] / 2,
    )
    power = np.sum(rate**2, axis=0)
    moves = (np.ptp(q, axis=0) > 0.05) & (power > 0)
    scale = np.sum(rate * stated, axis=0)[moves] / power[moves]
    return bool(((scale < 0.5) | (scale > 2)).any())


def check_effort_scale(robot: Robot, log: Log) -> None:
    """Refuse efforts that follow the model's own closely, but at a very different scale."""
    if log.effort is None or not robot.has_inertias:
        return
    time, q, measured = _binned(log.time, log.position, log.effort)
    if len(time) < 25:
        return
    v = np.gradient(q, time, axis=0)
    every = slice(None, None, 1 + len(time) // _MOST_BINS)
    own = robot.inverse_dynamics(q[every], v[every], np.gradient(v, time, axis=0)[every])
    own, measured = (_without_friction(efforts, v[every]) for efforts in (own, measured[every]))
    spread, together = own.std(axis=0), np.mean(own * measured, axis=0)
    follows = np.abs(together) > 0.7 * spread * measured.std(axis=0)
    telling = np.flatnonzero(follows & (spread > 0.25 * spread.max()))
    scale = together[telling] / spread[telling] ** 2
    low, high = PLAUSIBLE_SCALE
    if not len(scale) or ((low < scale) & (scale < high)).any():
        return
    rated = np.isfinite(robot.effort_limit).all()
    if (scale > 0.5 * high).all() and rated and (measured.std(axis=0) < robot.effort_limit).all():
        return  # The motors could give this much, so the masses are mere placeholders.
    k = int(spread[telling].argmax())
    flipped = low < -scale[k] < high
    cause = "have the opposite sign" if flipped else "look like currents or motor torques"
    raise LinkfitError(
        f"{log.name}: the efforts {cause}: those of {robot.joint_names[telling[k]]} follow the "
        f"robot's own torques, but are {scale[k]:.3g} times as large. Give each joint's N·m for "
        "one logged unit with --gain, or the gears with --transmission. If they are right and "
        "the robot's masses are wrong, give --gain 1; for a wall or ceiling mount, --gravity."
    )


def _without_friction(efforts: np.ndarray, v: np.ndarray) -> np.ndarray:
    """What an offset and viscous and Coulomb friction leave of `efforts` (rows, joints)."""
    left = []
    for effort, speed in zip(efforts.T, v.T, strict=True):
        terms = np.c_[np.ones_like(speed), speed, np.sign(speed)]
        left.append(effort - terms @ np.linalg.lstsq(terms, effort)[0])
    return np.column_stack(left)
