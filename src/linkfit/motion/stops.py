"""The start, the waypoints and the goal of a motion, as joint values."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError, warn
from linkfit.ik.learning import encoding_of, make_solver
from linkfit.ik.solver import InverseKinematics
from linkfit.ik.status import Status
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.position import resting_posture
from linkfit.motion.limits import NOTABLE_DEPTH, ImpossibleMotion
from linkfit.motion.room import Room
from linkfit.motion.timing.blends import finite_rates, least_times
from linkfit.robot.robot import Robot

#: Radians or metres. A point that is taught twice differs by an encoder's jitter, and following
#: that would force a stop.
SAME_POINT = 1e-4
#: The weight of each joint's own time beside the slowest's, so that idle joints do not wander.
IDLE_WEIGHT = 0.02
#: That of the way to a start pose, from where the arm is likely to be. It settles near ties.
START_WEIGHT = 0.1
#: Seconds for each squared radian by which a joint swings further than a quarter turn. A wrist that
#: flips tips over what it carries, and must save about five seconds for that.
_SWING_WEIGHT = 1.0


def point_names(count: int) -> list[str]:
    """What messages call so many points, from the start to the goal."""
    return ["start", *(f"waypoint {k}" for k in range(1, count - 1)), "goal"]


def is_pose(point: Any) -> bool:
    return hasattr(point, "as_matrix") or np.shape(point) == (4, 4)


def move_costs(steps: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(...,): the seconds that free moves (..., joints) count for, when branches are chosen."""
    each, swings = least_times(steps, rates), (np.abs(steps) - np.pi / 2).clip(min=0)
    return each.max(axis=-1) + (IDLE_WEIGHT * each + _SWING_WEIGHT * swings**2).sum(axis=-1)


def postures(
    constraints: Constraints,
    points: Sequence[Any],
    room_around: Callable[[Mapping[str, np.ndarray]], Room],
    scene: Scene | None,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The start and the waypoints by name, and the goals (count, joints) of which any will do.

    Each of `points` is joint values or a pose. `room_around` gives the room for named postures.
    """
    names = point_names(len(points))
    named = dict(zip(names, points, strict=True))
    given = {
        name: constraints.checked_posture(name, point, at_rest=name in ("start", "goal"))
        for name, point in named.items()
        if not is_pose(point)
    }
    tell_long_ways_round(constraints.robot, names, given)
    if len(given) == len(named):
        goal = given.pop("goal")
        return given, goal[None]
    room, rates = room_around(given), finite_rates(constraints.bounds)
    # A pose at the start has no point before it, so it goes by the first that is joint values.
    near = next(iter(given.values()), resting_posture(constraints.robot))
    # The quickest way to each option of each point, were there nothing in between.
    options: list[np.ndarray] = []
    came_from, elapsed = [], np.zeros(1)
    for name, point in named.items():
        if name in given:
            own = given[name][None]
        else:
            own = _branches(constraints, room, name, point, near, scene)
        if options:
            totals = elapsed + move_costs(own[:, None] - options[-1], rates)
            came_from.append(totals.argmin(axis=1))
            elapsed = totals.min(axis=1)
        else:
            elapsed = START_WEIGHT * move_costs(own - near, rates)
        options.append(own)
        near = own[elapsed.argmin()]
    chosen = [int(elapsed.argmin())]
    for before in reversed(came_from):
        chosen.insert(0, before[chosen[0]])
    stops = {name: own[k] for name, own, k in zip(names[:-1], options, chosen, strict=False)}
    return stops, options[-1]


def without_repeats(
    points: Sequence[np.ndarray], goals: np.ndarray
) -> tuple[list[np.ndarray], list[int]]:
    """The start, and the waypoints that differ from the point before them and from the goal.

    Also the place among those, and the goal after them, of each of the `points` and of the goal.
    """
    kept, places = [points[0]], [0]
    for q in points[1:]:
        if np.abs(q - kept[-1]).max() > SAME_POINT:
            kept.append(q)
        places.append(len(kept) - 1)
    if len(kept) > 1 and np.abs(goals - kept[-1]).max(axis=1).min() <= SAME_POINT:
        kept.pop()
    return kept, [*places, len(kept)]


@lru_cache(maxsize=4)
def _solver(robot: Robot, collisions: bool) -> InverseKinematics:
    return make_solver(robot, encoding_of(robot), None, collisions=collisions)


def _branches(
    stated: Constraints, room: Room, name: str, pose: Any, near: np.ndarray, scene: Scene | None
) -> np.ndarray:
    """Those of the `allowed_branches` that keep the soft limits and the margin, if any do."""
    allowed = allowed_branches(stated, room, name, pose, near, scene)
    allowed = _preferred(allowed, (allowed == allowed.clip(*stated.soft)).all(axis=1))
    if room.space and name.startswith("waypoint"):
        # Its branch is chosen before any search, and one within the margin may have no way out.
        allowed = _preferred(allowed, room.space.allows(allowed))
    return allowed


def allowed_branches(
    stated: Constraints, room: Room, name: str, pose: Any, near: np.ndarray, scene: Scene | None
) -> np.ndarray:
    """The pose's answers (count, joints) that a motion may pass, the nearest first.

    The `stated` constraints lack the mounting plane, which gives way to a pose below it.
    """
    constraints = room.constraints
    robot, ik = constraints.robot, _solver(constraints.robot, room.space is not None)
    q = ik.branches_near(pose, near, scene=scene)
    if not len(q):
        found = ik.solve(pose, near=near, scene=scene)
        kind = LinkfitError if found.status == Status.BAD_INPUT else ImpossibleMotion
        option = "waypoints" if name.startswith("waypoint") else name
        raise kind(f"The pose of the {name}, in `{option}=`, has the status {found.why()}")
    faults = [(q != q.clip(*constraints.bounds["position"])).any(axis=1)]
    faults.append(constraints.distance_outside(q) > 0)
    if room.space:
        from linkfit.collision.space import free_space

        faults.append(room.space.checker.collides(q))
        # A redundant arm's answer may have slid up to an obstacle, too near for any proof.
        faults.append(~free_space(room.space.checker).allows(q))
    if robot.has_inertias:
        holding = robot.inverse_dynamics(q, 0 * q, 0 * q)
        faults.append((np.abs(holding) > constraints.bounds["effort"]).any(axis=1))
    allowed = q[~np.any(faults, axis=0)]
    if not len(allowed):
        # The least bad will say what is wrong with it, or takes the plane least far down.
        depth = -robot.skeleton(q)[..., 2].min(axis=1) // NOTABLE_DEPTH
        least_bad = q[np.lexsort([depth, *faults[::-1]])[0]]
        return stated.checked_posture(name, least_bad, at_rest=name in ("start", "goal"))[None]
    return allowed


def _preferred(q: np.ndarray, better: np.ndarray) -> np.ndarray:
    return q[better] if better.any() else q


def tell_long_ways_round(robot: Robot, names: list[str], given: Mapping[str, np.ndarray]) -> None:
    """A note where an endless joint's values look wrapped. They are still taken as they are."""
    endless = np.flatnonzero(~robot.prismatic & np.isinf(robot.lower) & np.isinf(robot.upper))
    for j in endless:
        for before, name in pairwise(names):
            if before not in given or name not in given:
                continue
            first, last = given[before][j], given[name][j]
            if np.pi + SAME_POINT < abs(last - first) < 2 * np.pi - SAME_POINT:
                nearer = last - np.copysign(2 * np.pi, last - first)
                warn(
                    f"{robot.joint_names[j]} has no limits, and turns {abs(last - first):.4g} rad, "
                    f"the long way round, to the {name}. For the short way, give {nearer:.4f} in "
                    f"place of {last:.4f}, and count on from there."
                )
                break
