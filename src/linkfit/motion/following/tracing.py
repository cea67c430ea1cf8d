"""The joint path that keeps the tool on a tool path, from a given posture."""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from linkfit.ik.drivers.batch import BatchDriver
from linkfit.ik.engine import Engine
from linkfit.ik.problem import Arm, IKProblem, Task
from linkfit.ik.redundancy import rest_at
from linkfit.motion.cubics import Cubics, subdivided
from linkfit.motion.following.tool_path import TOLERANCE, ToolPath
from linkfit.motion.limits import ImpossibleMotion
from linkfit.robot.robot import Robot

_FIRST_STEP = 0.02  # Of the path's parameter, between the first postures.
_FEWEST_PIECES = 4
_JOINT_STEP = 0.1  # Radians between two postures. Other branches are further, but at a singularity.
_GUIDE_STEP = 0.05  # Radians between the postures that guide the spare joints.
_FINER = 8  # Steps that replace one which a joint cannot take.
#: Of the parameter. A joint that must move fast over less than this is at a singularity.
_SHORTEST = 1e-7
_BEYOND = 1e-4  # Of the parameter: far enough past the edge of the reach to be surely outside it.
#: Of the tolerance: how much further off the tool may be between two postures than at them.
_BETWEEN = 0.02
_CHECKS = np.array([0.25, 0.5, 0.75])  # Where in each piece the tool is checked.


class CannotFollow(ImpossibleMotion):
    """The path cannot be followed from this `place` on. The `cause` is a clause, with no place."""

    def __init__(self, place: float, cause: str, joint: str | None = None) -> None:
        super().__init__(f"The path cannot be followed: {cause}.", joint=joint)
        self.place, self.cause = float(place), cause


@lru_cache(maxsize=8)
def unlimited_solver(robot: Robot, task: Task, tolerance: tuple[float, float]) -> BatchDriver:
    """Geometry alone. A joint that ran into its limit would put a kink in the path."""
    engine = Engine(IKProblem(Arm(robot.chain), task), tolerance)
    return BatchDriver(engine.without_limits(np.array(True)))


def traced(
    robot: Robot, path: ToolPath, start: np.ndarray, tolerance: tuple[float, float] = TOLERANCE
) -> Cubics:
    """The joints over the path's parameter, from the posture `start`, which is on the path.

    They have two continuous derivatives, and keep the tool within the `tolerance` (m, rad), or
    else `CannotFollow` is raised. Spare joints keep near the start, and away from their limits.
    Limits and contacts are for `check_allowed`.
    """
    solver = unlimited_solver(robot, path.task, tolerance)
    step = min(_FIRST_STEP, path.length / _FEWEST_PIECES)
    places = subdivided(path.breaks, np.ceil(np.diff(path.breaks) / step))
    places, q = _stepped(solver, path, places, start, rest_at(solver.arm, start, robot.soft_limits))
    if solver.engine.pull:
        q = _evened(solver, path, places, q)
    return refined(solver, path, places, q)


def _evened(solver: BatchDriver, path: ToolPath, places: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Spare joints settle a little differently in each step, which short steps would show."""
    travel = np.r_[0, np.cumsum(np.abs(np.diff(q, axis=0)).max(axis=1))]
    spaced = np.flatnonzero(np.diff(travel // _GUIDE_STEP, prepend=-1))
    spaced = np.r_[0, spaced[1:-1], len(q) - 1]
    guide = CubicSpline(places[spaced], q[spaced])
    even = solver.polished(path.targets(places), guide(places), _JOINT_STEP)
    return even if np.abs(even - q).max() < _GUIDE_STEP else q


def _stepped(
    solver: BatchDriver, path: ToolPath, places: np.ndarray, start: np.ndarray, rest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `places`, with more where joints move fast, and the posture at each."""
    targets, done = path.targets(places), 1
    parts = [(places[:1], start[None])]
    while done < len(places):
        q = solver.follow(targets[done:], parts[-1][1][-1], _JOINT_STEP, rest)
        if len(q):
            parts.append((places[done : done + len(q)], q))
            done += len(q)
            continue
        if places[done] - places[done - 1] < _SHORTEST:
            raise _lost(solver, path, places[done])
        finer = np.linspace(places[done - 1], places[done], _FINER + 1)
        finer, q = _stepped(solver, path, finer, parts[-1][1][-1], rest)
        parts.append((finer[1:], q[1:]))
        done += 1
    return np.concatenate([own for own, _ in parts]), np.concatenate([q for _, q in parts])


def refined(solver: BatchDriver, path: ToolPath, places: np.ndarray, q: np.ndarray) -> Cubics:
    """The spline through the postures `q` at `places`, and more until it is on the path."""
    engine = solver.engine

    def shares(q: np.ndarray, places: np.ndarray) -> np.ndarray:
        return (engine.errors(q, path.targets(places)) / engine.tolerance).max(axis=1)

    while True:
        spline, widths = CubicSpline(places, q), np.diff(places)
        inside = (places[:-1, None] + widths[:, None] * _CHECKS).ravel()
        between = shares(spline(inside), inside).reshape(len(widths), -1).max(axis=1)
        own = shares(q, places)
        allowed = np.minimum(np.maximum(own[:-1], own[1:]) + _BETWEEN, 1)
        coarse = np.flatnonzero(~(between <= allowed))
        if not len(coarse):
            return Cubics.from_spline(places, spline)
        middles = places[coarse] + widths[coarse] / 2
        more = solver.polished(path.targets(middles), spline(middles), _JOINT_STEP)
        failed = np.isnan(more[:, 0]) | (widths[coarse] < _SHORTEST)
        if failed.any():
            raise _lost(solver, path, middles[failed.argmax()])
        places, q = np.insert(places, coarse + 1, middles), np.insert(q, coarse + 1, more, axis=0)


def _lost(solver: BatchDriver, path: ToolPath, place: float) -> CannotFollow:
    beyond = path.targets(np.array([min(place + _BEYOND, path.length)]))
    if not solver.solve(beyond).failures:
        return CannotFollow(place, "the arm meets a singularity, such as a straight elbow or wrist")
    problem = solver.engine.problem
    if problem.rank < path.task.equations:
        joints = problem.arm.joints
        return CannotFollow(place, f"{joints} joints cannot give the tool that {path.task}")
    return CannotFollow(place, "the tool leaves the arm's reach")
