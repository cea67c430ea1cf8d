"""A path of straight edges in joint space, with no timing."""

import numpy as np
from numpy.typing import ArrayLike

from linkfit.collision.scene import Scene
from linkfit.motion.constraints import Constraints
from linkfit.motion.ground import goes_below_the_plane, is_above_the_plane
from linkfit.motion.limits import MARGIN, ROBOT_LIMITS, Limits
from linkfit.motion.search import TIMEOUT, check_search, first_try, shortest_path
from linkfit.motion.space import check_margin, free_space
from linkfit.network.arrays import as_floats
from linkfit.robot.robot import Robot


def find_path(
    robot: Robot,
    start: ArrayLike,
    goal: ArrayLike,
    *,
    scene: Scene | None = None,
    margin: float = MARGIN,
    limits: Limits | None = ROBOT_LIMITS,
    seed: int = 0,
    timeout: float = TIMEOUT,
) -> np.ndarray:
    """(points, joints) from `start` to `goal`. The straight edges between them are proved free.

    They keep `margin` metres clear, except around an end that has less room. Of `limits`, only the
    floor, the box and the joints' ranges matter. The path depends on the `seed` alone. If an end is
    in contact, or `timeout` seconds find no way, `ImpossibleMotion` says which.
    """
    check_search(seed, timeout)
    check_margin(margin)
    limits = limits or ROBOT_LIMITS
    names = robot.chain.joint_names
    ends = {"start": as_floats("start", start, names), "goal": as_floats("goal", goal, names)}
    if scene is not None and limits is ROBOT_LIMITS:
        path = _at_once(robot, scene, margin, ends["start"], ends["goal"], seed)
        if len(path) and (
            goes_below_the_plane(robot, scene) or is_above_the_plane(robot, scene, path)
        ):
            return path
    constraints = Constraints(robot, limits, defaults=False)
    ends = {name: constraints.checked_posture(name, q, at_rest=False) for name, q in ends.items()}
    space = free_space(robot, scene, limits, margin, ends)
    return shortest_path(space, ends["start"], ends["goal"][None], constraints.soft, seed, timeout)


def _at_once(
    robot: Robot, scene: Scene, margin: float, start: np.ndarray, goal: np.ndarray, seed: int
) -> np.ndarray:
    """The first try, if nothing about the request needs a word or more care; or else no points.

    Checking a request in full takes longer than most searches do.
    """
    checker, joint_range = robot.checker(scene), robot.soft_limits
    if not checker.obstacles or not start.shape == goal.shape == joint_range.shape[1:]:
        return start[:0]
    world = checker.world._replace(margin=float(margin))
    return first_try(world, checker.arm.work(world), np.array((start, goal)), joint_range, seed)
