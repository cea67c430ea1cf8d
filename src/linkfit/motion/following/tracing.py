"""The joint path that keeps the tool on a tool path, from a given posture."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from linkfit.ik.drivers.batch import BatchDriver
from linkfit.ik.engine import Engine
from linkfit.ik.problem import Arm, IKProblem, Task
from linkfit.ik.redundancy import rest_at
from linkfit.motion.cubics import Cubics, graded, subdivided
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
#: Of the tolerance: how much further off the tool may be between two postures than at them,
#: as a share and as a factor.
_BETWEEN, _SWELL = 0.02, 1.5
#: Singular values below which joints try to glide, and the share of the tolerance that it may take.
_WEAK, _GLIDE = (0.08, 0.04, 0.02, 0.01, 0.004), 0.15
_SINGULAR = 2e-4  # A singular value. A path that comes nearer is within its tolerance of zero.
_LEAP = 3  # Places beyond a singularity at which joints may land.
_CHECKS = np.array([0.25, 0.5, 0.75])  # Where in each piece the tool is checked.


class CannotFollow(ImpossibleMotion):
    """The path cannot be followed from this `place` on. The `cause` is a clause, with no place."""

    def __init__(self, place: float, cause: str, joint: str | None = None) -> None:
        super().__init__(f"The path cannot be followed: {cause}.", joint=joint)
        self.place, self.cause = float(place), cause


@lru_cache(maxsize=8)
def limited_solver(robot: Robot, task: Task, tolerance: tuple[float, float]) -> BatchDriver:
    """Geometry alone, within the joints' limits."""
    return BatchDriver(Engine(IKProblem(Arm(robot.chain), task), tolerance))


@lru_cache(maxsize=8)
def unlimited_solver(robot: Robot, task: Task, tolerance: tuple[float, float]) -> BatchDriver:
    """Geometry alone. A joint that ran into its limit would put a kink in the path."""
    engine = limited_solver(robot, task, tolerance).engine
    # So would holding still anywhere within a wide tolerance.
    is_tight = tolerance[0] <= TOLERANCE[0]
    return BatchDriver(replace(engine.without_limits(np.array(True)), hold_still=is_tight))


def pieces_of(path: ToolPath) -> np.ndarray:
    """The places at which postures are first sought."""
    step = min(_FIRST_STEP, path.length / _FEWEST_PIECES)
    return graded(subdivided(path.breaks, np.ceil(np.diff(path.breaks) / step)))


def traced(
    robot: Robot,
    path: ToolPath,
    start: np.ndarray,
    tolerance: tuple[float, float] = TOLERANCE,
    limits: np.ndarray | None = None,
) -> Cubics:
    """The joints over the path's parameter, from the posture `start`, which is on the path.

    They have two continuous derivatives, and keep the tool within the `tolerance` (m, rad), or
    else `CannotFollow` is raised. Spare joints keep near the start, and away from the `limits`
    (2, joints), which are by default the soft ones. Breaking those, and contacts, are for
    `check_allowed`.
    """
    solver = unlimited_solver(robot, path.task, tolerance)
    rest = rest_at(solver.arm, start, robot.soft_limits if limits is None else limits)
    try:
        return _through(solver, path, *_stepped(solver, path, pieces_of(path), start, rest, True))
    except CannotFollow:
        # What looked like a way through a singularity may have been one just past it.
        return _through(solver, path, *_stepped_closely(solver, path, start, rest))


def _through(solver: BatchDriver, path: ToolPath, places: np.ndarray, q: np.ndarray) -> Cubics:
    if solver.engine.pull:
        q = _evened(solver, path, places, q)
    return refined(solver, path, places, _bridged(solver, path, places, q))


def _singularity(solver: BatchDriver, q: np.ndarray) -> np.ndarray:
    return solver.engine.problem.margins(q=q)["singularity"]


def _shares(solver: BatchDriver, path: ToolPath, places: np.ndarray, q: np.ndarray) -> np.ndarray:
    """(count,): how much of the tolerance the postures miss the path by."""
    return (solver.engine.errors(q, path.targets(places)) / solver.engine.tolerance).max(axis=1)


def _bridged(solver: BatchDriver, path: ToolPath, places: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Near a singularity, joints swing to meet a path's last digits. Where they can, they glide."""
    values, q = _singularity(solver, q), q.copy()
    values[[0, -1]] = np.inf
    for level in _WEAK:
        weak = values < level
        if not weak.any():
            break
        glide = CubicSpline(places[~weak], q[~weak])(places[weak])
        more = _shares(solver, path, places[weak], glide) - _shares(
            solver, path, places[weak], q[weak]
        )
        run = np.cumsum(~weak)[weak]
        taken = ~np.isin(run, run[~(more < _GLIDE)])
        rows = np.flatnonzero(weak)[taken]
        q[rows], values[rows] = glide[taken], np.inf
    return q


def _evened(solver: BatchDriver, path: ToolPath, places: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Spare joints settle a little differently in each step, which short steps would show."""
    travel = np.r_[0, np.cumsum(np.abs(np.diff(q, axis=0)).max(axis=1))]
    spaced = np.flatnonzero(np.diff(travel // _GUIDE_STEP, prepend=-1))
    spaced = np.r_[0, spaced[1:-1], len(q) - 1]
    guide = CubicSpline(places[spaced], q[spaced])
    even = solver.polished(path.targets(places), guide(places), _JOINT_STEP)
    return even if np.abs(even - q).max() < _GUIDE_STEP else q


def _stepped(
    solver: BatchDriver,
    path: ToolPath,
    places: np.ndarray,
    start: np.ndarray,
    rest: np.ndarray,
    leaping: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The `places`, with more where joints move fast, and the posture at each.

    If `leaping`, a step that is too long is first tried with the joints going on as they were.
    """
    targets, done = path.targets(places), 1
    reached, postures = [places[0]], [start]
    while done < len(places):
        q = solver.follow(targets[done:], postures[-1], _JOINT_STEP, rest)
        own = places[done : done + len(q)]
        if not len(q) and leaping and done > 1:
            own = places[done : done + _LEAP]
            pace = (postures[-1] - postures[-2]) / (reached[-1] - reached[-2])
            guesses = postures[-1] + np.outer(own - reached[-1], pace)
            q = solver.polished(targets[done : done + _LEAP], guesses, _JOINT_STEP / 2)
            landed = np.flatnonzero(np.isfinite(q[:, 0]))[:1]
            own, q = own[landed], q[landed]
        if not len(q):
            if places[done] - reached[-1] < _SHORTEST:
                raise _lost(solver, path, places[done])
            finer = np.linspace(reached[-1], places[done], _FINER + 1)
            own, q = (values[1:] for values in _stepped(solver, path, finer, postures[-1], rest))
        reached.extend(own)
        postures.extend(q)
        done = int(np.searchsorted(places, reached[-1], "right"))
    return np.array(reached), np.array(postures)


def _stepped_closely(
    solver: BatchDriver, path: ToolPath, start: np.ndarray, rest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same, in steps that are shorter than the way to any singularity."""
    places = pieces_of(path)
    while True:
        places, q = _stepped(solver, path, places, start, rest)
        room = solver.arm.length * _singularity(solver, q).clip(min=_SINGULAR)
        long = np.diff(places) > np.minimum(room[:-1], room[1:]) / 2
        if not long.any():
            return places, q
        places = subdivided(places, 1 + long)


def refined(solver: BatchDriver, path: ToolPath, places: np.ndarray, q: np.ndarray) -> Cubics:
    """The spline through the postures `q` at `places`, and more until it is on the path."""
    while True:
        spline, widths = CubicSpline(places, q), np.diff(places)
        inside = (places[:-1, None] + widths[:, None] * _CHECKS).ravel()
        between = _shares(solver, path, inside, spline(inside)).reshape(len(widths), -1).max(axis=1)
        own = _shares(solver, path, places, q)
        allowed = np.minimum(_SWELL * np.maximum(own[:-1], own[1:]) + _BETWEEN, 1)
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
