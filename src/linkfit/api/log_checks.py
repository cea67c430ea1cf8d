"""What a log's values say of it: the units of arrays, and currents given as efforts."""

from dataclasses import replace

import numpy as np

from linkfit.api.log_motion import MOST_BINS, binned, too_slow
from linkfit.api.log_wiring import rewired, wiring_of
from linkfit.errors import LinkfitError
from linkfit.files import units
from linkfit.identify.log import Log
from linkfit.robot import plausible
from linkfit.robot.drive import why_forces_unknown
from linkfit.robot.records import LogFormat
from linkfit.robot.robot import Robot

# Efforts outside this range of multiples of the model's own are taken for something else. Makers'
# files seldom overstate a mass four times, but often hold placeholders that are far too light.
_PLAUSIBLE_SCALE = (0.25, 30.0)
_EFFORT_BINS = 25  # The fewest that outnumber the check's unknowns well.
_FOLLOWS = 0.7  # The correlation at which the model's efforts explain half of the variance.
_TELLING_SPREAD = 0.25  # Of the largest. Light joints' efforts are mostly friction.


def in_si(robot: Robot, log: Log, given: LogFormat) -> Log:
    """A log that was made from arrays, converted as was `given`, and checked as a file is."""
    log, angle_unit, length_unit = (
        log.ordered(robot.joint_names),
        given.angle_unit,
        given.length_unit,
    )
    if log.checked or log.position.shape[1] != len(robot.joint_names):
        return log
    angle = np.nan if angle_unit is None else units.size(angle_unit, "angle")
    length = np.nan if length_unit is None else units.size(length_unit, "length")
    sizes, wiring = np.where(robot.prismatic, length, angle), wiring_of(given)
    logged_sizes = np.nan_to_num(sizes, nan=1.0)[np.argsort(wiring.position_order)]
    motion = {key: x * logged_sizes for key, x in log.quantities().items() if key != "effort"}
    log = rewired(replace(log, **motion), wiring)  # type: ignore[arg-type]
    if (odd := plausible.odd_joint_values(robot, log.position) & np.isnan(sizes)).any():
        row, k = divmod(int(odd.argmax()), len(sizes))
        dimension: plausible.Dimension = "length" if robot.prismatic[k] else "angle"
        raise LinkfitError(
            f"{log.name} has {robot.joint_names[k]} at {log.position[row, k]:g} in row {row + 1}, "
            f"which looks like {plausible.SUSPECTED_WORD[dimension]}. Say so with "
            f"`{dimension}_unit={plausible.SUSPECTED_UNIT[dimension]!r}`, or else give "
            f"`{dimension}_unit={plausible.SI_UNIT[dimension]!r}`.",
            joint=robot.joint_names[k],
        )
    if cause := too_slow(log):
        raise LinkfitError(f"{log.name} has {cause}. Give its time in seconds.")
    return log


def wrong_effort_scale(robot: Robot, log: Log) -> LinkfitError | None:
    """The error for efforts that follow the model's own closely, but at a very different scale."""
    if log.effort is None or not robot.has_inertias:
        return None
    if why_forces_unknown(robot.chain, robot.mechanism.mjcf):
        return None
    time, q, measured = binned(log.time, log.position, log.effort)
    if len(time) < _EFFORT_BINS:
        return None
    v = np.gradient(q, time, axis=0)
    every = slice(None, None, 1 + len(time) // MOST_BINS)
    own = robot.inverse_dynamics(q[every], v[every], np.gradient(v, time, axis=0)[every])
    own, measured = (_without_friction(efforts, v[every]) for efforts in (own, measured[every]))
    spread, together = own.std(axis=0), np.mean(own * measured, axis=0)
    follows = np.abs(together) > _FOLLOWS * spread * measured.std(axis=0)
    telling = np.flatnonzero(follows & (spread > _TELLING_SPREAD * spread.max()))
    scale = together[telling] / spread[telling] ** 2
    low, high = _PLAUSIBLE_SCALE
    if not len(scale) or ((low < scale) & (scale < high)).any():
        return None
    rated = np.isfinite(robot.effort_limit).all()
    if (scale > 0.5 * high).all() and rated and (measured.std(axis=0) < robot.effort_limit).all():
        return None  # The motors could give this much, so the masses are mere placeholders.
    k = int(spread[telling].argmax())
    flipped = low < -scale[k] < high
    cause = "have the opposite sign" if flipped else "look like currents or motor torques"
    joint = robot.joint_names[telling[k]]
    return LinkfitError(
        f"the efforts {cause}: those of {joint} follow the robot's own torques, but are "
        f"{scale[k]:.3g} times as large. Give each joint's N·m for one logged unit with `gain=`, "
        "or the gears with `transmission=`. If they are right and the robot's masses are wrong, "
        "give `gain=1`; for a wall or ceiling mount, `gravity=`.",
        file=log.name,
        joint=joint,
    )


def _without_friction(efforts: np.ndarray, v: np.ndarray) -> np.ndarray:
    """What an offset and viscous and Coulomb friction leave of `efforts` (rows, joints)."""
    left = []
    for effort, speed in zip(efforts.T, v.T, strict=True):
        terms = np.c_[np.ones_like(speed), speed, np.sign(speed)]
        left.append(effort - terms @ np.linalg.lstsq(terms, effort)[0])
    return np.column_stack(left)
