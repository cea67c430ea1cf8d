"""A path's rows as points in one space, where curves can be fitted to them.

A point has metres, and turns as metres at the end of a lever.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from linkfit.ik.problem import Task
from linkfit.motion.following.tool_path import LEVER
from linkfit.robot.robot import Robot

_TINY = 1e-12
_LONGEST_LEVER = 3.0  # Metres. With a longer one, a turn would be traced in needlessly many steps.


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / lengths(vectors)[:, None]


def angles_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(count,), of vectors (count, size). It is accurate at 0 and at π too."""
    first, second = _unit(first), _unit(second)
    return 2 * np.arctan2(lengths(first - second), lengths(first + second))


@dataclass(frozen=True)
class ToolCoordinates:
    """A position, and then any direction or quaternion. `tolerance` is in metres and radians."""

    task: Task
    tolerance: tuple[float, float]

    @property
    def lever(self) -> float:
        """Where the two tolerances are the same length, so that neither hides the other."""
        return float(np.clip(self.tolerance[0] / self.tolerance[1], LEVER, _LONGEST_LEVER))

    @property
    def _radius(self) -> float:
        """A quaternion turns by half the angle."""
        return 2 * self.lever if self.task is Task.POSE else self.lever

    def points(self, rows: np.ndarray) -> np.ndarray:
        """From the task's targets (count, width)."""
        if self.task is Task.POSITION:
            return rows
        if self.task is Task.DIRECTION:
            return np.hstack([rows[:, :3], self._radius * _unit(rows[:, 3:])])
        poses = rows.reshape(-1, 4, 4)
        turns = Rotation.from_matrix(poses[:, :3, :3]).as_quat()
        flips = np.where(np.vecdot(turns[:-1], turns[1:]) < 0, -1, 1)
        turns[1:] *= np.cumprod(flips)[:, None]
        return np.hstack([poses[:, :3, 3], self._radius * turns])

    def rows(self, points: np.ndarray) -> np.ndarray:
        if self.task is not Task.POSE:
            return np.ascontiguousarray(points)
        poses = np.zeros((len(points), 4, 4))
        poses[:, :3, :3] = Rotation.from_quat(points[:, 3:]).as_matrix()
        poses[:, :3, 3], poses[:, 3, 3] = points[:, :3], 1
        return poses.reshape(-1, 16)

    def turns(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(count,): the radians by which the tool turns from each point to the other."""
        if self.task is Task.POSITION:
            return np.zeros(len(first))
        return angles_between(first[:, 3:], second[:, 3:]) * (self._radius / self.lever)

    def apart(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(count,): how many tolerances."""
        shift = lengths(first[:, :3] - second[:, :3]) / self.tolerance[0]
        return np.maximum(shift, self.turns(first, second) / self.tolerance[1])

    def between(self, first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The points at these shares (count,) of each straight way, which turns evenly."""
        shares = shares[:, None]
        points = first + shares * (second - first)
        if self.task is not Task.POSITION:
            arc = angles_between(first[:, 3:], second[:, 3:])[:, None] + _TINY
            mixed = np.sin((1 - shares) * arc) * first[:, 3:] + np.sin(shares * arc) * second[:, 3:]
            points[:, 3:] = mixed / np.sin(arc)
        return points


@dataclass(frozen=True)
class JointCoordinates:
    """Joint values. The `tolerance` holds for each joint, and for the tool."""

    robot: Robot
    tolerance: tuple[float, float]

    @cached_property
    def _scale(self) -> np.ndarray:
        return np.where(self.robot.prismatic, 1.0, LEVER)

    def points(self, rows: np.ndarray) -> np.ndarray:
        return rows * self._scale

    def rows(self, points: np.ndarray) -> np.ndarray:
        return points / self._scale

    def turns(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """None that a straight line between the points would miss."""
        return np.zeros(len(first))

    def apart(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        q, (metres, radians) = self.rows(first), self.tolerance
        change = self.rows(second) - q
        twist = np.einsum("kij,kj->ki", self.robot.jacobian(q), change)
        own = np.abs(change / np.where(self.robot.prismatic, metres, radians))
        return np.max(
            [*own.T, lengths(twist[:, :3]) / metres, lengths(twist[:, 3:]) / radians], axis=0
        )

    def between(self, first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return first + shares[:, None] * (second - first)


Coordinates = ToolCoordinates | JointCoordinates
