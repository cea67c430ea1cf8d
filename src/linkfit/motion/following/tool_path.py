"""Where the tool is to be, as a function of a parameter."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from linkfit.ik.problem import Task

#: How far the tool may be from a path that it follows: metres and radians.
TOLERANCE = 1e-4, float(np.radians(0.01))
#: Metres of the parameter for a turn of one radian: about the length of a hand with its tool.
LEVER = 0.25


@dataclass(frozen=True, eq=False)
class ToolPath:
    """`targets` takes places (count,) along the path to the `task`'s targets (count, task.width).

    A place is roughly the metres from the start, with a turn counted by `LEVER`. The targets have
    two continuous derivatives, and more between the `breaks`, which rise from 0 to the end.
    """

    task: Task
    breaks: np.ndarray
    targets: Callable[[np.ndarray], np.ndarray]

    @property
    def length(self) -> float:
        return float(self.breaks[-1])


def line(start: np.ndarray, goal: np.ndarray) -> ToolPath:
    """Straight from one pose (4, 4) to another that differs, turning evenly the short way."""
    shift = goal[:3, 3] - start[:3, 3]
    turn = Rotation.from_matrix(start[:3, :3].T @ goal[:3, :3]).as_rotvec()
    length = np.hypot(np.linalg.norm(shift), LEVER * np.linalg.norm(turn))

    def targets(places: np.ndarray) -> np.ndarray:
        shares, poses = places[:, None] / length, np.tile(start, (len(places), 1, 1))
        poses[:, :3, 3] += shares * shift
        poses[:, :3, :3] = start[:3, :3] @ Rotation.from_rotvec(shares * turn).as_matrix()
        return poses.reshape(-1, 16)

    return ToolPath(Task.POSE, np.array([0.0, length]), targets)
