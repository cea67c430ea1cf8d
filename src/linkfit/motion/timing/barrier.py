"""The convex program of a timing: the least Σ w / √x, under linear bounds on neighbours of x.

It is a primal-dual interior-point method. Each row touches three neighbouring variables, so a step
solves one banded system, and the work is linear in the length of the path.
"""

import numpy as np

from linkfit.network.backends.simd.loops import helper, inner

_STEPS = 80  # Twice what a hard program takes. Every iterate keeps the bounds.
_GAP = 2e-4  # Of the cost.
_TO_BOUNDARY = 0.99
_LEAST_CENTRING = 0.05


def quickest(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The best x (pieces + 2,) with `rows[k] @ x[k : k + 3] <= 1`, for rows (pieces, count, 3)."""
    sums = rows @ np.ones(3)
    x = np.full(len(weights), 0.5 / sums.max())
    slack = 1 - sums * x[0]
    dual = weights.sum() / np.sqrt(x[0]) / slack.size / slack
    _solve(weights, rows, x, slack, dual, np.empty((2, *slack.shape)), np.empty((4, len(x))))
    return x


@helper
def _solve_banded(system: np.ndarray) -> None:
    """The rows of `system` are a diagonal, the next two, and the right side, which is solved."""
    size = system.shape[1]
    for i in range(size):
        for offset in range(1, min(3, size - i)):
            factor = system[offset, i] / system[0, i]
            system[0, i + offset] -= factor * system[offset, i]
            system[3, i + offset] -= factor * system[3, i]
            if offset == 1:
                system[1, i + 1] -= factor * system[2, i]
    for i in range(size - 1, -1, -1):
        for offset in range(1, min(3, size - i)):
            system[3, i] -= system[offset, i] * system[3, i + offset]
        system[3, i] /= system[0, i]


@inner
def _solve(
    weights: np.ndarray,
    rows: np.ndarray,
    x: np.ndarray,
    slack: np.ndarray,
    dual: np.ndarray,
    steps: np.ndarray,
    system: np.ndarray,
) -> None:
    pieces, count = slack.shape
    target = slack[0, 0] * dual[0, 0]
    for _ in range(_STEPS):
        cost = 0.0
        for i in range(len(x)):
            term = weights[i] / np.sqrt(x[i])
            cost += term
            system[0, i], system[3, i] = 0.75 * term / x[i] ** 2, 0.5 * term / x[i]
            system[1, i] = system[2, i] = 0.0
        for k in range(pieces):
            aa = ab = ac = bb = bc = cc = by_a = by_b = by_c = 0.0
            for r in range(count):
                a, b, c = rows[k, r, 0], rows[k, r, 1], rows[k, r, 2]
                inverse = 1 / slack[k, r]
                weight, push = dual[k, r] * inverse, target * inverse
                aa, ab, ac = aa + weight * a * a, ab + weight * a * b, ac + weight * a * c
                bb, bc, cc = bb + weight * b * b, bc + weight * b * c, cc + weight * c * c
                by_a, by_b, by_c = by_a + push * a, by_b + push * b, by_c + push * c
            system[0, k] += aa
            system[1, k] += ab
            system[2, k] += ac
            system[0, k + 1] += bb
            system[1, k + 1] += bc
            system[0, k + 2] += cc
            system[3, k] -= by_a
            system[3, k + 1] -= by_b
            system[3, k + 2] -= by_c
        _solve_banded(system)
        move = system[3]
        # The largest shares of a variable, a slack or a dual that a whole step would take.
        primal_fall = dual_fall = _TO_BOUNDARY
        promise = 0.0
        for i in range(len(x)):
            primal_fall = max(primal_fall, -2 * move[i] / x[i])
            promise += weights[i] * abs(move[i]) / x[i] ** 1.5
        if not np.isfinite(promise):
            return
        for k in range(pieces):
            for r in range(count):
                used = rows[k, r, 0] * move[k] + rows[k, r, 1] * move[k + 1]
                used += rows[k, r, 2] * move[k + 2]
                inverse = 1 / slack[k, r]
                change = (target + dual[k, r] * used) * inverse - dual[k, r]
                steps[0, k, r], steps[1, k, r] = used, change
                primal_fall = max(primal_fall, used * inverse)
                dual_fall = max(dual_fall, -change / dual[k, r])
        primal_step, dual_step, gap = _TO_BOUNDARY / primal_fall, _TO_BOUNDARY / dual_fall, 0.0
        for i in range(len(x)):
            x[i] += primal_step * move[i]
        for k in range(pieces):
            for r in range(count):
                slack[k, r] -= primal_step * steps[0, k, r]
                dual[k, r] += dual_step * steps[1, k, r]
                gap += slack[k, r] * dual[k, r]
        if gap + promise < _GAP * cost:
            return
        # After a short step the point is off centre. While x still grows, the gap is no measure.
        centring = max(_LEAST_CENTRING, (1 - min(primal_step, dual_step)) ** 2)
        target = max(centring * gap, _LEAST_CENTRING * promise) / (pieces * count)
