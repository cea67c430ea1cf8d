"""The search for joint zeros that are far out, and for the fewest that explain the measurements."""

from itertools import combinations

import numpy as np

from linkfit.identify.calibration.alignment import Alignment, RoughProblem

FAR_OUT = np.radians(2)  # Up to here, the full fit finds a zero from where the file has it.
_RANDOM_GUESSES = 32  # With those beside their best, enough for any zeros of seven joints.
_LEAST_FREEDOM = 3  # A fit with fewer values to spare would explain anything.
#: A misfit is clearly worse beyond this factor, and this share of half the reach: a drawing's
#: errors, which these fits leave out, change it by less.
_WORSE, _DRAWING = 1.5, 1e-3
_FAR_TOOL = 0.1  # Of half the reach. A tool that is so much further off counts as one more fault.


def as_good(found: Alignment, best: Alignment, length: float) -> bool:
    """Whether `found` fits as well as `best`, but for chance, which is greater with few rows."""
    factor = _WORSE + 6 / max(best.freedom, 1)
    return found.misfit <= factor * best.misfit + _DRAWING * length


def far_out(problem: RoughProblem, found: Alignment) -> np.ndarray:
    """(joints,) bool."""
    return np.abs(found.zeros) > FAR_OUT * problem.sizes


def faults(problem: RoughProblem, found: Alignment) -> float:
    """How much an explanation asks one to believe: its wrong zeros, and its tool's distance.

    With a point on the last axis, half a turn of the wrist looks just like a tool behind it.
    """
    distance = np.linalg.norm(found.shift) / (_FAR_TOOL * problem.length)
    return float(np.count_nonzero(far_out(problem, found)) + distance)


def searched(problem: RoughProblem) -> np.ndarray:
    """(joints,): whether the measurements can show each zero."""
    return np.array([k not in problem.hidden for k in range(len(problem.sizes))])


def random_zeros(problem: RoughProblem, count: int) -> np.ndarray:
    """(count, joints), the same on each call. A slide's zero is linear, and needs none."""
    turning = searched(problem) & ~problem.robot.prismatic
    return np.random.default_rng(0).uniform(-np.pi, np.pi, (count, len(turning))) * turning


def find_zeros(problem: RoughProblem) -> Alignment:
    """Of the alignments that fit as well as any, the one with the fewest faults."""
    shown, turning = searched(problem), ~problem.robot.prismatic
    none = np.zeros(len(shown))
    guesses = [(none, none > 0), (none, shown)]
    for alone in np.eye(len(shown), dtype=bool)[shown]:
        for quarters in range(4 if turning[alone].any() else 1):
            zeros = alone * quarters * np.pi / 2
            guesses += [(zeros, alone), (zeros, shown)] if quarters else [(zeros, alone)]
    guesses += [(zeros, shown) for zeros in random_zeros(problem, _RANDOM_GUESSES)]
    starts, masks = map(np.array, zip(*guesses, strict=True))
    plain, *others = problem.solve(starts, masks)
    others += _beside(problem, min(others, key=lambda one: one.misfit))
    found = [plain, *(one for one in others if one.freedom >= _LEAST_FREEDOM)]
    best = min(found, key=lambda one: one.misfit)
    good = (one for one in found if as_good(one, best, problem.length))
    chosen = min(good, key=lambda one: faults(problem, one))

    # Put zeros back where the file has them, one at a time, for as long as the fit stays as good.
    while (moved := chosen.zeros != 0).any():
        free = moved & ~np.eye(len(moved), dtype=bool)[moved]
        fewer = problem.solve(chosen.zeros * free, free)
        simpler = [one for one in fewer if faults(problem, one) < faults(problem, chosen) + 0.5]
        nearest = min(simpler, key=lambda one: one.misfit, default=None)
        if nearest is None or not as_good(nearest, best, problem.length):
            break
        chosen = nearest
    return chosen


def _beside(problem: RoughProblem, found: Alignment) -> list[Alignment]:
    """From one or two half turns away, where the false minima lie."""
    shown = searched(problem)
    if (np.abs(found.zeros) < np.pi / 4).all():
        return []
    alone = np.eye(len(shown))[shown & ~problem.robot.prismatic]
    flips = [*alone, *(a + b for a, b in combinations(alone, 2))]
    zeros = found.zeros + np.pi * np.reshape(flips, (-1, len(shown)))
    return problem.solve(zeros, np.broadcast_to(shown, zeros.shape)) if flips else []
