"""A path of straight edges in joint space, with no timing."""

import numpy as np
from numpy.typing import ArrayLike

from linkfit.collision.scene import Scene
from linkfit.motion.limits import MARGIN, ROBOT_LIMITS, Limits
from linkfit.motion.search import TIMEOUT, shortest_path
from linkfit.motion.space import free_space
from linkfit.robot.robot import Robot


def find_path(
    robot: Robot,
    start: ArrayLike,
    goal: ArrayLike,
    *,
    scene: Scene | None = None,
    margin: float = MARGIN,
    limits: Limits = ROBOT_LIMITS,
    seed: int = 0,
    timeout: float = TIMEOUT,
) -> np.ndarray:
    """(points, joints) from `start` to `goal`. The straight edges between them are proved free."""
    start, goal = np.asarray(start, float), np.asarray(goal, float)
    space = free_space(robot, scene, limits, margin, {"start": start, "goal": goal})
    return shortest_path(space, start, goal[None], robot.soft_limits, seed, timeout)
