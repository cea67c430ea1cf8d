"""Readings that belong to another joint, or run the other way. A fit must not absorb them."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from linkfit.identify.calibration.alignment import Alignment, RoughProblem
from linkfit.identify.calibration.zeros import as_good, faults, find_zeros, random_zeros, searched
from linkfit.robot.robot import Robot

_MOST_REVERSED, _LONG_ARM = 3, 8  # Joints. A longer arm has too many triples, and only pairs tried.
_QUICK_STEPS, _FINALISTS = 8, 3  # Each wiring gets a few steps, and the best get the whole search.


@dataclass(frozen=True, eq=False)
class Wiring:
    """Joint k's value is `signs[k]` times the reading in column `order[k]`."""

    order: np.ndarray
    signs: np.ndarray

    def __call__(self, q: np.ndarray) -> np.ndarray:
        return q[:, self.order] * self.signs

    @property
    def faults(self) -> int:
        """Each reversed joint is one, and so is any other order."""
        reordered = (self.order != np.arange(len(self.order))).any()
        return int(np.count_nonzero(self.signs < 0)) + int(reordered)

    def cause(self, joints: list[str]) -> str:
        names = np.array(joints)
        moved = self.order != np.arange(len(names))
        if np.count_nonzero(moved) == 2:
            return f"the readings of {' and '.join(names[moved])} are swapped"
        if moved.any():
            return f"the columns really hold {', '.join(names[np.argsort(self.order)])}"
        return f"the sign of {' and '.join(names[self.signs < 0])} is reversed"

    @property
    def remedy(self) -> str:
        if (self.signs < 0).any():
            return "Negate those readings, or the joint's axis in the robot's file."
        return "Mend the headers, or name the columns with `columns=`."


def _wirings(names: list[str], prismatic: np.ndarray) -> list[Wiring]:
    count = len(names)
    same, plus = np.arange(count), np.ones(count)
    most = _MOST_REVERSED if count <= _LONG_ARM else _MOST_REVERSED - 1
    groups = {group for k in range(most) for group in combinations(range(count), k + 1)}
    found = [
        Wiring(same, np.where(np.isin(same, group), -1.0, 1.0))
        for group in sorted(groups | {tuple(range(count))})
    ]
    # ROS lists joints by the alphabet, and some files from the tip.
    orders = {tuple(np.argsort(np.argsort(names))), tuple(same[::-1])}
    for a, b in combinations(range(count), 2):
        orders.add(tuple(np.where(same == a, b, np.where(same == b, a, same))))
    for order in map(np.array, sorted(orders - {tuple(same)})):
        if (prismatic[order] == prismatic).all():
            found.append(Wiring(order, plus))
    return found


def best_wiring(problem: RoughProblem, own: Alignment) -> tuple[Wiring, Alignment] | None:
    """The simplest other wiring that fits at least as well as `own`, if there is any."""
    wirings = _wirings(problem.robot.joint_names, problem.robot.prismatic)
    guesses = np.vstack([0 * own.zeros, own.zeros, random_zeros(problem, 1), own.zeros])
    zeros = np.tile(guesses, (len(wirings), 1))
    # Half a turn of the joints on each side of one undoes its reversal.
    beside = [np.convolve(wiring.signs < 0, [1, 0, 1])[1:-1] for wiring in wirings]
    turning = searched(problem) & ~problem.robot.prismatic
    zeros[len(guesses) - 1 :: len(guesses)] += np.pi * np.array(beside) * turning
    readings = np.repeat([wiring(problem.data.q) for wiring in wirings], len(guesses), axis=0)
    free = np.broadcast_to(searched(problem), zeros.shape)
    quick = problem.solve(zeros, free, readings, _QUICK_STEPS)
    tried = [(wirings[k // len(guesses)], one) for k, one in enumerate(quick)]

    def simplest(among: list[tuple[Wiring, Alignment]]) -> list[tuple[Wiring, Alignment]]:
        """Those that fit as well as any come first, by their faults. The rest follow by misfit."""
        best = min((one for _, one in among), key=lambda one: one.misfit)

        def rank(pair: tuple[Wiring, Alignment]) -> tuple[bool, float]:
            if as_good(pair[1], best, problem.length):
                return False, pair[0].faults + faults(problem, pair[1])
            return True, pair[1].misfit

        return sorted(among, key=rank)

    hopeful = [pair for pair in tried if as_good(pair[1], own, problem.length)]
    if not hopeful:
        return None
    finalists = list(dict.fromkeys(wiring for wiring, _ in simplest(hopeful)))[:_FINALISTS]

    def polished(wiring: Wiring) -> tuple[Wiring, Alignment]:
        data = replace(problem.data, q=wiring(problem.data.q))
        return wiring, find_zeros(replace(problem, data=data))

    found = simplest([*map(polished, finalists)])
    # Half a turn of a zero may do for one of the reversals, and the quick steps miss that.
    signs = found[0][0].signs
    if 1 < np.count_nonzero(signs < 0) <= _MOST_REVERSED:
        fewer = np.where(np.eye(len(signs))[signs < 0], 1.0, signs)
        found += [polished(replace(found[0][0], signs=one)) for one in fewer]
    return simplest(found)[0]


def last_reversed(robot: Robot) -> Wiring:
    signs = np.ones(len(robot.joint_names))
    signs[robot.chain.bodies[robot.chain.depth - 1].variable] = -1
    return Wiring(np.arange(len(signs)), signs)
