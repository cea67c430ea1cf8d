"""The rows of a planned motion, which a controller joins by lines or cubics of its own.

What was proved clear is the smooth motion. Rows that are far apart need a proof of their own.
"""

import numpy as np

from linkfit.collision.scene import FACES
from linkfit.errors import warn
from linkfit.motion.limits import ImpossibleMotion
from linkfit.motion.passage import Passage
from linkfit.motion.room import Room
from linkfit.motion.trajectory import Trajectory
from linkfit.motion.written import Rows, Written

_HARMLESS = 3e-5  # Metres: what a proof has to spare, beyond touching.
_CUT = 0.01  # rad or m, by which rows may miss a waypoint without a note.
_KEPT = 0.5  # Of the margin, between the rows.


def check_rows(motion: Trajectory, room: Room, rate: float, some: slice = slice(None)) -> None:
    """Raise unless the rows, or `some` of them, keep clear when they are joined either way."""
    if room.space is None:
        return
    # A chord is at most an eighth of the acceleration times its duration squared off its arc.
    reach = max(room.constraints.robot.reach, 1.0)  # A slide moves a metre for each of its own.
    if reach * motion.peaks["acceleration"].sum() / (8 * rate**2) <= _HARMLESS:
        return
    world, space = room.space.world, room.space.narrowed(_KEPT)
    position, time, velocity = (
        Written(values[some], np.zeros_like(values[some]))
        for values in (motion.position, motion.time, motion.velocity)
    )
    joined = {"straight lines": Rows(position, time), "cubics": Rows(position, time, velocity)}
    for way, rows in joined.items():
        if contact := Passage(rows).first_contact(space):
            place, (one, other) = contact
            spare = _HARMLESS
            if other not in FACES and motion.clearance:
                spare = max(spare, (1 - _KEPT) * min(world.margin, motion.clearance.distance))
            # At a higher rate the motion may be quicker, since its duration is rounded up less.
            limits, peaks = motion.bounds["acceleration"], motion.peaks["acceleration"]
            most = np.where(np.isfinite(limits), limits, peaks).sum()
            enough = 10 * np.ceil(max(np.sqrt(reach * most / (8 * spare)), 2 * rate) / 10)
            raise ImpossibleMotion(
                f"At {rate:g} Hz the rows are too far apart: {way} between them take {one} too "
                f"near {other} at {rows.time_at(place):.3g} s. Give a higher `rate=`: "
                f"{enough:.0f} Hz is enough."
            )


def tell_if_corners_are_cut(motion: Trajectory, rate: float) -> None:
    """Waypoints are passed between rows, so lines that join the rows miss them a little."""
    most = motion.peaks["acceleration"].max()
    if most / (8 * rate**2) > _CUT:
        warn(
            f"At {rate:g} Hz the rows are so far apart that a controller may miss the waypoints. "
            f"Give a `rate=` of {np.ceil(np.sqrt(most / (8 * _CUT))):.0f} Hz or more."
        )
