"""Rest-to-rest motion in the least time, in a given time, or with the least effort."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError
from linkfit.ik.learning import encoding_of, make_solver
from linkfit.ik.status import Status
from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.position import resting_posture
from linkfit.motion.least_effort import optimised
from linkfit.motion.limits import MARGIN, ROBOT_LIMITS, ImpossibleMotion, Limits
from linkfit.motion.trajectory import Trajectory, check_timing
from linkfit.robot.robot import Robot


def plan(
    robot: Robot,
    start: Any,
    goal: Any,
    *,
    waypoints: Sequence[Any] = (),
    duration: float | None = None,
    least_effort: bool = False,
    scene: Scene | None = None,
    margin: float = MARGIN,
    collisions: bool = True,
    limits: Limits = ROBOT_LIMITS,
    rate: float = 1000.0,
    seed: int = 0,
) -> Trajectory:
    """A motion from rest to rest through the waypoints, each joint values or a pose (4, 4).

    With a `duration` it has the least effort, ∫Στ² dt, and without one the least time. It is a
    local optimum. A pose is taken on the branch nearest to the point before it. Collisions are not
    checked. If no motion keeps the limits, `ImpossibleMotion` names the one that binds.
    """
    check_timing(rate, duration)
    constraints = Constraints(robot, limits)
    stops = _postures(robot, constraints, [start, *waypoints, goal])
    return optimised(robot, constraints, stops, duration, rate, seed)


def _postures(robot: Robot, constraints: Constraints, points: Sequence[Any]) -> list[np.ndarray]:
    """The start, the waypoints and the goal, as joint values that the constraints accept."""
    names = ["start", *(f"waypoint {k}" for k in range(1, len(points) - 1)), "goal"]
    named = dict(zip(names, points, strict=True))
    postures = {
        name: constraints.checked_posture(name, point, at_rest=False)
        for name, point in named.items()
        if not hasattr(point, "as_matrix") and np.shape(point) != (4, 4)
    }
    # A pose at the start has no point before it, so it goes by the first that is joint values.
    near = next(iter(postures.values()), resting_posture(robot))
    stops: list[np.ndarray] = []
    for name, point in named.items():
        q = postures[name] if name in postures else _reached(robot, constraints, name, point, near)
        near = constraints.checked_posture(name, q, at_rest=name in ("start", "goal"))
        stops.append(near)
    # A waypoint that repeats its neighbour asks for nothing, and would force a stop.
    inner = [q for before, q in pairwise(stops[:-1]) if not np.allclose(q, before)]
    if inner and np.allclose(inner[-1], stops[-1]):
        inner.pop()
    return [stops[0], *inner, stops[-1]]


def _reached(
    robot: Robot, constraints: Constraints, name: str, pose: Any, near: np.ndarray
) -> np.ndarray:
    """The answer nearest to `near`, of those that the constraints allow if any do."""
    ik = make_solver(robot, encoding_of(robot), None)
    one = ik.solve(pose, near=near)
    if not one.solved:
        kind = LinkfitError if one.status == Status.BAD_INPUT else ImpossibleMotion
        raise kind(
            f"The {name}'s pose has the status {one.status}. {Status(str(one.status)).remedy}"
        )
    options = ik.branches_near(pose, near)
    outside = constraints.distance_outside(options) > 0
    beyond_soft = (options != options.clip(*robot.soft_limits)).any(axis=1)
    return options[np.lexsort((np.linalg.norm(options - near, axis=1), beyond_soft, outside))[0]]
