"""What a motion must stay within."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from linkfit.errors import LinkfitError
from linkfit.network.arrays import as_floats
from linkfit.robot.robot import Robot

RATINGS = ("velocity", "acceleration", "jerk", "effort")


class ImpossibleMotion(LinkfitError):
    """No motion was found within the limits. The message names the one that binds."""


@dataclass(frozen=True, eq=False)
class Limits:
    """Each rating is one number that caps every joint, or one for each joint; in SI units.

    `velocity` and `effort` default to the robot's. The joints' origins and the tool stay above
    `floor` (a z in the base frame), and inside `box` (xmin, ymin, zmin, xmax, ymax, zmax).
    """

    velocity: ArrayLike | None = None
    effort: ArrayLike | None = None
    acceleration: ArrayLike | None = None
    jerk: ArrayLike | None = None
    floor: float | None = None
    box: ArrayLike | None = None

    def resolved(self, robot: Robot, needed: tuple[str, ...] = ("velocity", "effort")) -> "Bounds":
        """For one robot. A `needed` rating that nobody states is asked for, not guessed."""
        names, known = (
            robot.joint_names,
            {"velocity": robot.velocity_limit, "effort": robot.effort_limit},
        )
        ratings = {}
        for rating in RATINGS:
            given = getattr(self, rating)
            values = as_floats(rating, known.get(rating, np.inf) if given is None else given)
            if values.shape not in ((), (1,), (len(names),)) or not (values > 0).all():
                raise LinkfitError(
                    f"The {rating} limit must be one positive number, or {len(names)} of them."
                )
            # One number never raises a limit: what suits the shoulder would overload the wrist.
            own = known.get(rating, np.inf) if values.size < len(names) else np.inf
            ratings[rating] = np.broadcast_to(np.minimum(values, own), len(names)).copy()
            if rating in needed and np.isinf(ratings[rating]).any():
                lacking = ", ".join(np.array(names)[np.isinf(ratings[rating])])
                raise LinkfitError(
                    f"The {rating} limit of {lacking} is not known. Give it with --max-{rating}, "
                    f"or Limits({rating}=...)."
                )
        box = as_floats(
            "box", np.repeat([-np.inf, np.inf], 3) if self.box is None else self.box
        ).flatten()
        if box.shape == (6,) and self.floor is not None:
            box[2] = np.maximum(box[2], self.floor)
        if box.shape != (6,) or not (box[:3] < box[3:]).all():
            raise LinkfitError(
                "A box is XMIN,YMIN,ZMIN,XMAX,YMAX,ZMAX with each minimum below its maximum, "
                "and a floor is a number below ZMAX."
            )
        return Bounds(robot.lower, robot.upper, box=box, **ratings)


@dataclass(frozen=True, eq=False)
class Bounds:
    """Limits as arrays (joints,), and the `box` (6,). What is not limited is infinite."""

    lower: np.ndarray
    upper: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    jerk: np.ndarray
    effort: np.ndarray
    box: np.ndarray

    @property
    def boxed(self) -> bool:
        return bool(np.isfinite(self.box).any())

    def box_excess(self, points: np.ndarray) -> np.ndarray:
        """How far points (..., 3) lie outside each face, (..., 6). It is negative inside."""
        return np.concatenate([self.box[:3] - points, points - self.box[3:]], axis=-1)


def point_names(robot: Robot) -> list[str]:
    """What the points of `robot.skeleton` after the base are called."""
    chain = robot.chain
    return [*(f"the origin of {body.joint}" for body in chain.bodies[: chain.depth]), "the tool"]


def face_name(face: int) -> str:
    return "the floor" if face == 2 else f"the box's {'xyz'[face % 3]}{('min', 'max')[face // 3]}"


def checked_posture(
    robot: Robot, bounds: Bounds, name: str, values: ArrayLike, at_rest: bool = True
) -> np.ndarray:
    """A configuration that the motion must pass, once it is known to be within all bounds."""
    q, names = as_floats(name, values), robot.joint_names
    if q.shape != (len(names),) or not np.isfinite(q).all():
        raise LinkfitError(
            f"The {name} must be {len(names)} finite joint values: {', '.join(names)}."
        )
    for j in np.flatnonzero((q < bounds.lower) | (q > bounds.upper)):
        raise ImpossibleMotion(
            f"The {name} breaks the position limit of {names[j]}: {q[j]:.6g} is not within "
            f"{bounds.lower[j]:.6g} to {bounds.upper[j]:.6g}. Values are in radians and metres."
        )
    excess = bounds.box_excess(robot.skeleton(q)[1:])
    if excess.max() > 1e-9:
        point, face = divmod(int(excess.argmax()), 6)
        raise ImpossibleMotion(
            f"At the {name}, {point_names(robot)[point]} is {excess.max():.3g} m "
            f"beyond {face_name(face)}."
        )
    if at_rest and robot.has_inertias:
        holding = np.abs(robot.inverse_dynamics(q, 0 * q, 0 * q))
        for j in np.flatnonzero(holding > bounds.effort):
            raise ImpossibleMotion(
                f"Just holding the {name} breaks the effort limit of {names[j]}: it takes "
                f"{holding[j]:.4g}, and the limit is {bounds.effort[j]:.4g}."
            )
    return q


def resting_posture(robot: Robot) -> np.ndarray:
    """Zero, or the middle of its range for a joint whose limits leave no room about zero."""
    lower, upper = robot.lower.clip(-1e3), robot.upper.clip(max=1e3)
    room = np.minimum(0.1 * (upper - lower), 0.3)
    middle = np.clip((lower + upper) / 2, upper - np.pi, lower + np.pi).clip(lower, upper)
    return np.where((lower + room <= 0) & (upper - room >= 0), 0.0, middle)
