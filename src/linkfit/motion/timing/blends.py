"""A polygon run at steady speeds, with a jerk-limited blend at each corner and at both ends.

A blend changes all the joints' speeds together: its acceleration rises, holds and falls. It is
centred on its vertex, and cuts the corner. A vertex that is given twice is a stop. The motion keeps
the speed, acceleration and jerk limits by construction, and stays within the vertices' hull.

`rates` (3, joints) are those three limits.
"""

from collections.abc import Mapping

import numpy as np

from linkfit.motion.cubics import Cubics
from linkfit.network.backends.simd.loops import helper, inner

#: Seconds. Even with no jerk limit the acceleration takes this long to rise, and is continuous.
SHORTEST_RISE = 1e-3
_SHORTEST_PIECE = 1e-4  # Seconds. No piece is empty, so each vertex has the same number.
_ROUNDS = 12  # Of lengthening edges. What is then left over slows the whole motion.
_SETTLED = 1.001
#: The rows of `times` (3, vertices): the edge after each vertex, its whole blend, and the rise.
EDGE, BLEND, RISE = range(3)
PIECES = 4  # For each vertex: three of its blend, and the straight after it.


@helper
def _speed(vertices: np.ndarray, times: np.ndarray, edge: int, joint: int) -> float:
    if edge < 0 or edge == len(vertices) - 1:
        return 0.0
    return (vertices[edge + 1, joint] - vertices[edge, joint]) / times[EDGE, edge]


@helper
def _fit_blends(vertices: np.ndarray, rates: np.ndarray, times: np.ndarray) -> float:
    """Set the shortest blends. Returns the largest share of an edge that its two take."""
    crowding = 0.0
    for k in range(len(vertices)):
        by_acceleration = by_jerk = 0.0
        for j in range(vertices.shape[1]):
            change = abs(_speed(vertices, times, k, j) - _speed(vertices, times, k - 1, j))
            by_acceleration = max(by_acceleration, change / rates[1, j])
            by_jerk = max(by_jerk, change / rates[2, j])
        # The change of speed is the peak acceleration times this.
        push = max(by_acceleration, np.sqrt(by_jerk), SHORTEST_RISE)
        rise = max(by_jerk / push, SHORTEST_RISE)
        times[BLEND, k], times[RISE, k] = max(push, rise + _SHORTEST_PIECE) + rise, rise
        if k:
            crowding = max(crowding, _needed(times, k - 1) / times[EDGE, k - 1])
    return crowding


@helper
def _needed(times: np.ndarray, edge: int) -> float:
    return (times[BLEND, edge] + times[BLEND, edge + 1]) / 2 + _SHORTEST_PIECE


@helper
def pace(vertices: np.ndarray, rates: np.ndarray, times: np.ndarray) -> float:
    """Fill `times` with the quickest in which no two blends overlap. Returns the duration."""
    edges, joints = len(vertices) - 1, vertices.shape[1]
    for k in range(edges):
        times[EDGE, k] = SHORTEST_RISE
        for j in range(joints):
            at_full_speed = abs(vertices[k + 1, j] - vertices[k, j]) / rates[0, j]
            times[EDGE, k] = max(times[EDGE, k], at_full_speed)
    crowding = _fit_blends(vertices, rates, times)
    for _ in range(_ROUNDS):
        if crowding < _SETTLED:
            break
        for k in range(edges):
            needed = _needed(times, k)
            if needed > times[EDGE, k]:
                # The part of the need that is for the edge's own speed falls as the edge slows.
                own = 0.0
                for j in range(joints):
                    speed = abs(_speed(vertices, times, k, j))
                    push = max(speed / rates[1, j], np.sqrt(speed / rates[2, j]), SHORTEST_RISE)
                    own = max(own, push + speed / rates[2, j] / push)
                own = min(own, needed)
                rest = (needed - own) / 2
                times[EDGE, k] = rest + np.sqrt(rest * rest + own * times[EDGE, k])
        crowding = _fit_blends(vertices, rates, times)
    duration = (times[BLEND, 0] + times[BLEND, edges]) / 2
    for k in range(edges):
        times[EDGE, k] *= max(crowding, 1.0)
        duration += times[EDGE, k]
    return duration


@helper
def fill_spans(
    vertices: np.ndarray, times: np.ndarray, spans: np.ndarray, widths: np.ndarray
) -> int:
    """The cubic pieces of a paced polygon, and their durations. Returns their number."""
    count = PIECES * len(vertices) - 1
    for k in range(len(vertices)):
        blend, rise, first = times[BLEND, k], times[RISE, k], PIECES * k
        widths[first], widths[first + 1], widths[first + 2] = rise, blend - 2 * rise, rise
        if first + 3 < count:
            widths[first + 3] = times[EDGE, k] - (blend + times[BLEND, k + 1]) / 2
        for j in range(vertices.shape[1]):
            v, a = _speed(vertices, times, k - 1, j), 0.0
            q = vertices[k, j] - v * blend / 2
            peak = (_speed(vertices, times, k, j) - v) / (blend - rise)
            for piece in range(first, min(first + PIECES, count)):
                h = widths[piece]
                step = peak if piece == first else -peak if piece == first + 2 else 0.0
                c1, c2, c3 = v * h, a * h * h / 2, step * h * h / 6
                spans[piece, 0, j], spans[piece, 1, j] = q, c1
                spans[piece, 2, j], spans[piece, 3, j] = c2, c3
                q, v, a = q + c1 + c2 + c3, v + (a + step / 2) * h, a + step
    return count


@inner
def _blend(
    vertices: np.ndarray,
    rates: np.ndarray,
    times: np.ndarray,
    spans: np.ndarray,
    widths: np.ndarray,
) -> None:
    pace(vertices, rates, times)
    fill_spans(vertices, times, spans, widths)


def blended(vertices: np.ndarray, rates: np.ndarray) -> Cubics:
    """The motion from rest to rest along vertices (count, joints)."""
    count, joints = vertices.shape
    spans, widths = np.empty((PIECES * count - 1, 4, joints)), np.zeros(PIECES * count)
    # Copies, since each layout of an array would be compiled anew.
    _blend(vertices.copy(), rates.copy(), np.empty((3, count)), spans, widths[1:])
    return Cubics(np.cumsum(widths), spans)


def finite_rates(bounds: Mapping[str, np.ndarray]) -> np.ndarray:
    """The `rates` of limits by name. Where there is none, a change takes the shortest time."""
    acceleration = np.minimum(bounds["acceleration"], bounds["velocity"] / SHORTEST_RISE)
    jerk = np.minimum(bounds["jerk"], acceleration / SHORTEST_RISE)
    return np.array([bounds["velocity"], acceleration, jerk])


def with_stops(path: np.ndarray) -> np.ndarray:
    """The vertices of a motion that keeps exactly to the straight edges of `path`."""
    return np.repeat(path, 2, axis=0)[1:-1]


def least_times(moves: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The seconds that each joint needs by itself for `moves` (..., joints), from rest to rest."""
    distance, (speed, acceleration, jerk) = np.abs(moves), rates
    acceleration = np.minimum(acceleration, np.sqrt(speed * jerk))
    rise = acceleration / jerk
    ramp = speed / acceleration + rise
    return np.select(
        [distance >= speed * ramp, distance >= 2 * acceleration * rise**2],
        [distance / speed + ramp, rise + np.sqrt(rise**2 + 4 * distance / acceleration)],
        np.cbrt(32 * distance / jerk),
    )


def joint_by_joint(start: np.ndarray, goal: np.ndarray, rates: np.ndarray) -> Cubics:
    """The quickest of all motions: each joint's own, slowed to end with the slowest."""
    ends = np.array([start, goal])
    each = [blended(ends[:, [j]], rates[:, [j]]) for j in range(len(start))]
    duration = max(own.duration for own in each)
    each = [own.lasting(duration) for own in each]
    times = np.concatenate([own.times for own in each])
    parts = [own.split(times) for own in each]
    return Cubics(parts[0].times, np.concatenate([part.spans for part in parts], axis=2))
