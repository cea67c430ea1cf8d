"""A search for the use of spare joints that keeps away from singularities, limits and contacts.

A beam of postures advances along the path, each also sliding a little along its self-motion. Of
those that come to the same place, the one with the least cost so far is kept.
"""

from collections.abc import Iterator

import numpy as np
from scipy.interpolate import CubicSpline

from linkfit.collision.measure import measured
from linkfit.ik.drivers.batch import BatchDriver
from linkfit.motion.following.tool_path import ToolPath
from linkfit.motion.following.tracing import pieces_of
from linkfit.motion.room import Room

#: The least singular value below which joints begin to move fast. Half the reach counts as 1.
SINGULAR = 0.08
_STEP, _FEWEST_STEPS = 0.02, 16  # Of the path's parameter, and in a short path.
_BEAM = 150  # Postures. That covers the whole self-motion of one spare joint.
_SLIDES = (0.0, 0.05, -0.05, 0.15, -0.15)  # Radians in a step.
_REACH = 0.5  # Radians that a joint may move in a step.
_CELL, _COARSER = 0.04, 1.5  # Radians within which postures are the same, until there are too many.
_LIMIT_ZONE, _CONTACT_ZONE = 0.3, 0.03  # Radians and metres, within which nearness has a cost.
#: What a metre of path costs at the edge of what is allowed, and a radian from the start, squared.
#: A joint that moves one radian in that metre costs 1.
_DANGER, _STRAYING = 300.0, 3.0
_SMOOTHINGS = (32, 8, 2, 0)  # Rounds of averaging. More is quicker to run, and cuts closer.


def searched(
    room: Room, solver: BatchDriver, path: ToolPath, starts: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Places along the path and their postures, from one of `starts`: the smoothest first."""
    places = np.linspace(0, path.length, max(int(path.length / _STEP), _FEWEST_STEPS) + 1)
    targets = path.targets(places)
    q = _cheapest(room, solver, targets, starts, places[1])
    if q is None:
        return
    fine = pieces_of(path)
    for rounds in _SMOOTHINGS:
        guide = CubicSpline(places, _smoothed(solver, targets, q, rounds))
        found = solver.polished(path.targets(fine), guide(fine), _REACH)
        if np.isfinite(found).all():
            yield fine, found


def _cheapest(
    room: Room, solver: BatchDriver, targets: np.ndarray, starts: np.ndarray, step: float
) -> np.ndarray | None:
    """(targets, joints), or None if every posture comes to a dead end."""
    rng, units = np.random.default_rng(0), solver.arm.units
    beams, parents = [starts], []
    origins, costs = starts, np.zeros(len(starts))
    for target in targets[1:]:
        before = beams[-1]
        slides = _free_directions(solver, before, rng)[:, None] * np.array(_SLIDES)[:, None]
        guesses = (before[:, None] + slides * units).reshape(-1, len(units))
        q = solver.polished(np.tile(target, (len(guesses), 1)), guesses, _REACH)
        parent = np.flatnonzero(np.isfinite(q[:, 0]))
        q, parent = q[parent], parent // len(_SLIDES)
        moves = (((q - before[parent]) / units) ** 2).sum(axis=1) / step
        away = (((q - origins[parent]) / units) ** 2).sum(axis=1)
        totals = (
            costs[parent] + moves + step * (_STRAYING * away + _joint_cost(room, solver, q, starts))
        )
        kept = _spread(q / units, totals)
        totals = totals[kept] + step * _contact_cost(room, q[kept])
        kept, costs = kept[totals < np.inf], totals[totals < np.inf]
        if not len(kept):
            return None
        beams.append(q[kept])
        parents.append(parent[kept])
        origins = origins[parent[kept]]
    chosen = [int(costs.argmin())]
    for parent in reversed(parents):
        chosen.append(parent[chosen[-1]])
    return np.array([beam[k] for beam, k in zip(beams, reversed(chosen), strict=True)])


def _free_directions(solver: BatchDriver, q: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(count, joints): for each posture, a random unit motion that the target does not feel."""
    problem = solver.engine.problem
    jacobians = solver.arm.jacobian(q=q)["J"][:, : problem.task.equations]
    free = np.linalg.svd(jacobians)[2][:, problem.rank :]
    ways = np.einsum("kr,krj->kj", rng.normal(size=free.shape[:2]), free)
    return ways / np.linalg.norm(ways, axis=1, keepdims=True)


def _joint_cost(room: Room, solver: BatchDriver, q: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(count,): of singularities and limits. It is infinite beyond a limit, but for a start's."""
    lower, upper = room.constraints.soft
    inside = np.minimum(q - lower, upper - q) / solver.arm.units
    nearness = ((1 - inside / _LIMIT_ZONE).clip(min=0) ** 2).sum(axis=1)
    singularity = solver.engine.problem.margins(q=q)["singularity"]
    nearness += (1 - singularity / (2 * SINGULAR)).clip(min=0) ** 2
    beyond = (q < np.minimum(lower, starts.min(axis=0))) | (
        q > np.maximum(upper, starts.max(axis=0))
    )
    refused = beyond.any(axis=1) | (room.constraints.distance_outside(q) > 0)
    return np.where(refused, np.inf, _DANGER * nearness)


def _contact_cost(room: Room, q: np.ndarray) -> np.ndarray:
    if room.space is None or not len(q):
        return np.zeros(len(q))
    checker, zone = room.space.checker, room.space.world.margin + _CONTACT_ZONE
    in_scene, cost = checker.world.pairs["in_scene"], np.zeros(len(q))
    # Apart, since two links that are always close would hide the scene.
    for pairs in filter(np.any, (in_scene, ~in_scene)):
        distances = measured(checker.arm, checker.among(pairs).world, q, zone)[0]
        cost += np.where(distances > 0, (1 - distances / zone).clip(min=0) ** 2, np.inf)
    return _DANGER * cost


def _spread(q: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The indices of the cheapest posture in each cell, of the finest grid that leaves few."""
    kept, cell = np.argsort(costs)[: np.count_nonzero(costs < np.inf)], _CELL
    primes = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29])[: q.shape[1]]
    while True:
        kept = kept[np.sort(np.unique(np.floor(q[kept] / cell) @ primes, return_index=True)[1])]
        if len(kept) <= _BEAM:
            return kept
        cell *= _COARSER


def _smoothed(solver: BatchDriver, targets: np.ndarray, q: np.ndarray, rounds: int) -> np.ndarray:
    """Each posture but the first is drawn toward its neighbours, and put back on its target."""
    q = q.copy()
    for _ in range(rounds):
        after = np.vstack([q[2:], q[-1:]])
        moved = solver.polished(targets[1:], (q[:-1] + 2 * q[1:] + after) / 4, _REACH)
        q[1:] = np.where(np.isnan(moved), q[1:], moved)
    return q
