"""A random search for the quickest blended polygon that is proved free.

Timing a polygon takes under a microsecond, and proving one a few. So the search changes a vertex
or two, and proves only the changes that would pay. Joints with time to spare cost almost nothing to
move, so they drift until they carry the detour, and the slowest joint runs straight.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linkfit.collision.proof import proved
from linkfit.collision.space import FreeSpace
from linkfit.collision.world import LABOUR, Work, World
from linkfit.motion.timing.blends import PIECES, fill_spans, pace
from linkfit.motion.trees import uniform
from linkfit.network.backends.simd.loops import helper, inner

_SPARE_VERTICES = 4
_TRIALS_A_PROOF = 20  # At most. Near the best, hardly any change is worth proving.
#: A proof near a cramped end can take thousands of times the usual labour. So much counts as one.
_LABOUR_A_PROOF = 20_000
_LENGTH_WEIGHT = 0.04  # Of the length in seconds at full speed, so that no joint wanders for free.
_VERTEX_COST = 0.002  # Of the duration that cannot be beaten.
_WARMTH = 0.004  # The share of the cost by which a change may lose, at first.
_SMALLEST_STEP, _LARGEST_STEP = 0.004, 0.25  # Of what a joint could travel in the whole motion.


class Polygon(NamedTuple):
    """Its `cost`, in seconds, is its `duration` and a little for its length and its corners."""

    vertices: np.ndarray
    cost: float
    duration: float


@dataclass(frozen=True, eq=False)
class Shaper:
    """For one leg. Its vertices stay within `bounds` (2, joints), and no motion beats `least` s."""

    space: FreeSpace
    rates: np.ndarray
    bounds: np.ndarray
    least: float
    rng: np.random.Generator

    def improved(self, vertices: np.ndarray, proofs: int) -> Polygon:
        """The best that so many `proofs` find, from vertices whose motion is free."""
        count, joints = vertices.shape
        most = count + _SPARE_VERTICES
        polygons = np.zeros((3, most, joints))
        polygons[:, :count] = vertices
        count, cost, duration = _search(
            self.space.world,
            self.space.work(),
            polygons,
            count,
            np.concatenate([self.rates, self.bounds]),
            self.least,
            proofs,
            self.rng.integers(1, 2**63, 1, np.uint64),
            np.empty((3, most)),
            np.empty((2, PIECES * most, 4, joints), np.float32),
            np.empty(PIECES * most),
        )
        return Polygon(polygons[2, :count], cost, duration)


@helper
def _copy(source: np.ndarray, first: int, last: int, target: np.ndarray, shift: int) -> None:
    for k in range(first, last):
        for j in range(source.shape[1]):
            target[k + shift, j] = source[k, j]


@helper
def _restructure(
    now: np.ndarray, count: int, trial: np.ndarray, state: np.ndarray
) -> tuple[int, int]:
    """Copy a polygon, perhaps with a vertex more or less. Returns its count, and where to work."""
    k, draw = 1 + int(uniform(state) * (count - 2)), uniform(state)
    if draw < 0.3 and count > 3:
        _copy(now, 0, k, trial, 0)
        _copy(now, k + 1, count, trial, -1)
        if k == count - 2 or draw < 0.1:
            return count - 1, min(k, count - 3)
        # Two vertices become one, outside the corner that the blend will cut.
        outward = 0.5 * uniform(state) ** 2
        for j in range(now.shape[1]):
            middle = (now[k, j] + now[k + 1, j]) / 2
            trial[k, j] = middle + outward * (middle - (now[k - 1, j] + now[k + 2, j]) / 2)
        return count - 1, k
    if (draw > 0.9 or count == 2) and count < len(trial):
        k, share = 1 + int(uniform(state) * (count - 1)), 0.2 + 0.6 * uniform(state)
        _copy(now, 0, k, trial, 0)
        _copy(now, k, count, trial, 1)
        for j in range(now.shape[1]):
            trial[k, j] = now[k - 1, j] + share * (now[k, j] - now[k - 1, j])
        return count + 1, k
    _copy(now, 0, count, trial, 0)
    return count, k


@helper
def _displace(
    trial: np.ndarray, k: int, limits: np.ndarray, duration: float, state: np.ndarray
) -> None:
    """Move some joints of vertex k toward the line between its neighbours, and some at random."""
    before = after = 1e-9
    for j in range(trial.shape[1]):
        before = max(before, abs(trial[k, j] - trial[k - 1, j]) / limits[0, j])
        after = max(after, abs(trial[k + 1, j] - trial[k, j]) / limits[0, j])
    share = before / (before + after)
    pulled, shaken, pull = uniform(state) ** 2, uniform(state) ** 2, uniform(state)
    step = duration * _SMALLEST_STEP * (_LARGEST_STEP / _SMALLEST_STEP) ** uniform(state)
    for j in range(trial.shape[1]):
        q = trial[k, j]
        if uniform(state) < pulled:
            q += pull * (trial[k - 1, j] + share * (trial[k + 1, j] - trial[k - 1, j]) - q)
        if uniform(state) < shaken:
            q += step * limits[0, j] * (2 * uniform(state) - 1)
        trial[k, j] = min(max(q, limits[3, j]), limits[4, j])


@helper
def _cost(vertices: np.ndarray, limits: np.ndarray, least: float, times: np.ndarray) -> float:
    cost = pace(vertices, limits, times) + _VERTEX_COST * least * len(vertices)
    for k in range(len(vertices) - 1):
        squares = 0.0
        for j in range(vertices.shape[1]):
            squares += ((vertices[k + 1, j] - vertices[k, j]) / limits[0, j]) ** 2
        cost += _LENGTH_WEIGHT * np.sqrt(squares)
    return cost


@helper
def _same(first: np.ndarray, second: np.ndarray) -> bool:
    for power in range(4):
        for j in range(first.shape[1]):
            if first[power, j] != second[power, j]:
                return False
    return True


@inner
def _search(
    world: World,
    work: Work,
    polygons: np.ndarray,
    count: int,
    limits: np.ndarray,
    least: float,
    proofs: int,
    state: np.ndarray,
    times: np.ndarray,
    spans: np.ndarray,
    widths: np.ndarray,
) -> tuple[int, float, float]:
    """`polygons` holds the present one, a trial and the best. `limits` is rates, then bounds."""
    now, trial, best = polygons[0], polygons[1], polygons[2]
    cost = best_cost = _cost(now[:count], limits, least, times)
    best_count, side, left = count, 0, proofs
    pieces = fill_spans(now[:count], times, spans[side], widths)
    for _ in range(_TRIALS_A_PROOF * proofs):
        size, k = _restructure(now, count, trial, state)
        _displace(trial[:size], k, limits, least, state)
        trial_cost = _cost(trial[:size], limits, least, times)
        if not trial_cost < cost * (1 + _WARMTH * uniform(state) * left / proofs):
            continue
        old, new = spans[side], spans[1 - side]
        new_pieces = fill_spans(trial[:size], times, new, widths)
        first, last = 0, new_pieces
        while first < min(pieces, last) and _same(old[first], new[first]):
            first += 1
        while last > max(first, new_pieces - pieces) and _same(
            old[last - 1 + pieces - new_pieces], new[last - 1]
        ):
            last -= 1
        if first == last:
            continue
        work.counters[LABOUR] = 0
        if proved(world, work, new[first:last], False):
            _copy(trial, 0, size, now, 0)
            count, cost, pieces, side = size, trial_cost, new_pieces, 1 - side
            if cost < best_cost:
                _copy(now, 0, count, best, 0)
                best_count, best_cost = count, cost
        left -= 1 + work.counters[LABOUR] // _LABOUR_A_PROOF
        if left <= 0:
            break
    return best_count, best_cost, pace(best[:best_count], limits, times)
