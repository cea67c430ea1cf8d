"""Whether a joint path may be followed at all, however slowly."""

import numpy as np

from linkfit.collision.scene import FACES
from linkfit.ik.problem import TURN, Arm
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.cubics import Cubics, subdivided
from linkfit.motion.following.tracing import CannotFollow
from linkfit.motion.room import Room
from linkfit.robot.robot import Robot

_ROUNDING = 1e-9  # Radians or metres, by which a path may seem to pass a limit that it rests on.
_STEP = 5e-3  # Radians or metres, between the postures whose efforts and walls are checked.


def check_allowed(room: Room, path: Cubics, soft: bool = True) -> None:
    """Raise `CannotFollow` at the first place that breaks a limit at rest, or is not proved free.

    Joints keep to their `soft` limits, but may be as far beyond one as the path's ends are.
    """
    faults = [*_broken_limits(room, path, soft), *_contacts(room, path)]
    if faults:
        raise min(faults, key=lambda fault: fault.place)


def turns_within(
    extremes: np.ndarray, limits: np.ndarray, robot: Robot
) -> tuple[np.ndarray, np.ndarray]:
    """The fewest and the most whole turns that keep `extremes` in `limits`, both (2, joints)."""
    fewest, most = np.where(Arm(robot.chain).free, (limits - extremes) / TURN, 0)
    return np.ceil(fewest), np.floor(most)


def nearest_turns(extremes: np.ndarray, limits: np.ndarray, robot: Robot) -> np.ndarray:
    """(joints,): the least shift by whole turns that does so, or 0 where none does."""
    fewest, most = turns_within(extremes, limits, robot)
    return TURN * np.where(fewest <= most, np.clip(0, fewest, most), 0)


def close_places(path: Cubics) -> np.ndarray:
    """All along it, and so close that nothing at rest changes much between two."""
    least, most = path.extremes()
    return subdivided(path.times, np.ceil((most - least).max(axis=1) / _STEP).clip(min=1))


def _broken_limits(room: Room, path: Cubics, soft: bool) -> list[CannotFollow]:
    constraints, robot = room.constraints, room.constraints.robot
    least, most = path.extremes()
    places = close_places(path)
    q, faults = path.at(places)[0], []

    limits = constraints.soft if soft else constraints.bounds["position"]
    start, end = q[0], q[-1].clip(*constraints.bounds["position"])
    lower = np.min([limits[0], start, end], axis=0) - _ROUNDING
    upper = np.max([limits[1], start, end], axis=0) + _ROUNDING
    outside = (least < lower) | (most > upper)
    if outside.any():
        piece, j = np.argwhere(outside)[0]
        here = (path.times[piece] <= places) & (places <= path.times[piece + 1])
        place = places[here][((q[here, j] < lower[j]) | (q[here, j] > upper[j])).argmax()]
        limit, joint = upper[j] if most[piece, j] > upper[j] else lower[j], robot.joint_names[j]
        faults.append(
            CannotFollow(
                place, f"{joint} meets its position limit, {round(limit, 6) + 0.0:.4g}", joint
            )
        )

    standing = JointState.of(robot, q, np.zeros_like(q), np.zeros_like(q))
    for constraint in constraints.each:
        for name, share in constraint.usage(standing):
            if (broken := ~(share <= 1)).any():
                cause = f"even at rest, the arm breaks the {name.text}"
                faults.append(CannotFollow(places[broken.argmax()], cause, name.joint))
    return faults


def _contacts(room: Room, path: Cubics) -> list[CannotFollow]:
    contact = room.space.first_contact(path.spans) if room.space else None
    if contact is None:
        return []
    one, other = contact.between
    place = path.times[contact.span] + contact.phase * path.widths[contact.span]
    remedy = "" if other in FACES else " (`margin=` is the room that it must keep)"
    return [CannotFollow(place, f"{one} comes too near {other}{remedy}")]
