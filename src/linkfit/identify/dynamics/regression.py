"""Least squares on a design: which terms and how strong a prior, by cross-validation, then values.

Each motor has a few candidate shapes (a sharpness and a presliding each), and every term has a column
for every shape. The products of all columns are kept for each fold, so that trying a choice of
columns costs only a small solve.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from linkfit.identify import engine
from linkfit.identify.inertia import InertiaSpace
from linkfit.robot.drive import LINEAR

TERMS = list(LINEAR)
BASIC = frozenset({"rotor", "offset", "viscous", "sigmoid"})
STRENGTHS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_GAIN = 0.02  # Of a joint's held-out mean square, that a further term must win.


@dataclass(frozen=True)
class Motor:
    """One motor's terms, and the index of the shape that its sigmoid and its memory take."""

    terms: frozenset[str] = BASIC
    sharpness: int = 0
    presliding: int = 0

    def shape_of(self, term: str) -> int:
        return self.presliding if "memory" in term else self.sharpness * ("sigmoid" in term)

    @property
    def size(self) -> int:
        return len(self.terms) + ("memory" in self.terms)

    def variants(self, shapes: int) -> Iterator["Motor"]:
        yield from (replace(self, sharpness=k) for k in range(shapes))
        yield from (replace(self, terms=self.terms | {"memory"}, presliding=k) for k in range(shapes))
        yield replace(self, terms=self.terms - {"memory", "memory_load"})
        for term in ("power", "sigmoid_load", *["memory_load"] * ("memory" in self.terms)):
            yield replace(self, terms=self.terms ^ {term})


@dataclass(frozen=True)
class Choice:
    motors: tuple[Motor, ...]
    strength: float = 0.3


@dataclass(frozen=True, eq=False)
class Estimate:
    """`change` holds the inertias' coordinates, and `drive` (motors, LINEAR) the other weights."""

    change: np.ndarray
    inertias: np.ndarray
    drive: np.ndarray


class Regression:
    """`rigid` is (rows, joints, inertias), `terms` (shapes, rows, motors, LINEAR) and `measured`
    (rows, joints). `gearing` (motors, joints) takes each motor's terms to the joints.
    """

    def __init__(
        self,
        space: InertiaSpace,
        rigid: np.ndarray,
        terms: np.ndarray,
        gearing: np.ndarray,
        measured: np.ndarray,
        fold: np.ndarray,
    ) -> None:
        self.space, self.rigid, self.terms, self.gearing = space, rigid, terms, gearing
        self.measured, self.fold = measured, fold
        shapes, _, motors, _ = terms.shape
        self._first = rigid.shape[2]
        self._width = self._first + motors * shapes * len(TERMS) + 1
        # A drive weight is expected to explain no more than all of its joint's effort.
        sizes = np.sqrt(np.mean(terms**2, axis=1)).transpose(1, 0, 2)
        efforts = np.sqrt(np.mean(measured**2, axis=0))[:motors, None, None] + 1e-12
        self._pulls = np.r_[np.ones(self._first), (sizes / efforts).ravel() + 1e-6]
        self.weights = np.ones(measured.shape[1])
        self._products: dict[int, np.ndarray] = {}

    def columns(self, choice: Choice) -> np.ndarray:
        shapes = len(self.terms)
        chosen = [
            self._first + (m * shapes + motor.shape_of(term)) * len(TERMS) + k
            for m, motor in enumerate(choice.motors)
            for k, term in enumerate(TERMS)
            if term in motor.terms
        ]
        return np.array([*range(self._first), *chosen])

    def table(self, joint: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns that can act on a joint, with `measured` last: their indices and values."""
        motors, each = np.flatnonzero(self.gearing[:, joint]), len(self.terms) * len(TERMS)
        own = [self.terms[:, rows, m].transpose(1, 0, 2).reshape(-1, each) * self.gearing[m, joint] for m in motors]
        indices = [np.arange(self._first), *(self._first + m * each + np.arange(each) for m in motors)]
        values = np.column_stack([self.rigid[rows, joint], *own, self.measured[rows, joint]])
        return np.concatenate([*indices, [self._width - 1]]), values

    def weigh(self, weights: np.ndarray) -> None:
        """Give each joint's rows a weight."""
        self.weights, self._products = weights, {}
        for fold in np.unique(self.fold).tolist():
            products = self._products[fold] = np.zeros((self._width, self._width))
            for joint, weight in enumerate(weights):
                indices, values = self.table(joint, self.fold == fold)
                products[np.ix_(indices, indices)] += weight**2 * values.T @ values

    def _gathered(self, choice: Choice, fold: int) -> np.ndarray:
        indices = np.r_[self.columns(choice), -1]
        return self._products[fold][np.ix_(indices, indices)]

    def _signed(self, columns: np.ndarray) -> np.ndarray:
        """The weights that cannot be negative: inertia and friction, but not the offset."""
        return (columns >= self._first) & ((columns - self._first) % len(TERMS) != TERMS.index("offset"))

    def held_out_cost(self, choice: Choice, folds: Sequence[int], about: np.ndarray) -> float:
        """The weighted squares that each fold is missed by, with inertias linear `about` a change."""
        columns, (inertias, slopes) = self.columns(choice), self.space.at(about)
        lift = np.eye(len(columns) + 1)
        lift[: self._first, : self._first] = slopes
        lift[: self._first, -1] = slopes @ about - inertias.ravel()
        parts = [lift.T @ self._gathered(choice, fold) @ lift for fold in folds]
        whole, cost = sum(parts), 0.0
        for part in parts:
            trained = whole - part
            normal = trained[:-1, :-1] + np.diag((choice.strength * self._pulls[columns]) ** 2)
            x = np.r_[_solve_signed(normal, trained[:-1, -1], self._signed(columns)), -1.0]
            cost += x @ part @ x
        return cost

    def choose(self, choice: Choice, folds: Sequence[int], about: np.ndarray) -> Choice:
        """Improve each motor's terms and shapes in turn, and then the prior's strength."""
        costs: dict[Choice, float] = {}

        def cost(choice: Choice) -> float:
            if choice not in costs:
                costs[choice] = self.held_out_cost(choice, folds, about)
            return costs[choice]

        for _ in range(3):
            start = choice
            price = _GAIN * cost(choice) / len(self.weights)
            for m in range(len(choice.motors)):
                motors = choice.motors
                options = [
                    replace(choice, motors=(*motors[:m], motor, *motors[m + 1 :]))
                    for motor in (motors[m], *motors[m].variants(len(self.terms)))
                ]
                choice = min(options, key=lambda c: cost(c) + price * c.motors[m].size)
            # Of strengths that do about as well, the strongest strays least where data are silent.
            options = [replace(choice, strength=strength) for strength in STRENGTHS]
            choice = [c for c in options if cost(c) <= SLACK * min(map(cost, options))][-1]
            if choice == start:
                break
        return choice

    def estimate(self, choice: Choice, folds: Sequence[int], start: np.ndarray) -> Estimate:
        """The most probable weights, from the inertias' coordinates `start`."""
        columns, first = self.columns(choice), self._first
        target, design = engine.condensed(sum(self._gathered(choice, fold) for fold in folds))
        pulls = choice.strength * self._pulls[columns]

        def blocks(x: np.ndarray) -> list[engine.Block]:
            inertias, slopes = self.space.at(x[:first])
            residuals = design @ np.r_[inertias.ravel(), x[first:]] - target
            return [(residuals, np.c_[design[:, :first] @ slopes, design[:, first:]]), (pulls * x, np.diag(pulls))]

        lower = np.where(self._signed(columns), 0.0, -np.inf)
        origin = np.r_[start, 0.01 / self._pulls[columns[first:]].clip(1e-2)]
        x = engine.minimise(blocks, origin, lower, evaluations=150, tolerance=1e-6).x
        drive = np.zeros((len(choice.motors), len(TERMS)))
        drive[[[term in motor.terms for term in TERMS] for motor in choice.motors]] = x[first:]
        return Estimate(x[:first], self.space.at(x[:first])[0], drive)

    def blocks(self, choice: Choice, estimate: Estimate, rows: np.ndarray) -> Iterator[engine.Block]:
        """Each joint's residuals, and their slopes by the inertias and the chosen drive weights."""
        columns = self.columns(choice)
        chosen = [[term in motor.terms for term in TERMS] for motor in choice.motors]
        x = np.r_[estimate.inertias.ravel(), estimate.drive[chosen].ravel()]
        for joint in range(len(self.weights)):
            indices, values = self.table(joint, rows)
            design = np.zeros((len(values), len(columns)))
            design[:, np.isin(columns, indices)] = values[:, np.isin(indices, columns)]
            yield design @ x - values[:, -1], design


SLACK = 1.02


def _solve_signed(normal: np.ndarray, right: np.ndarray, signed: np.ndarray) -> np.ndarray:
    """Solve, leaving out signed weights for as long as any comes out negative."""
    free, x = np.ones(len(right), bool), np.zeros(len(right))
    while True:
        factor = linalg.cho_factor(normal[np.ix_(free, free)] + np.diag(1e-11 * np.diag(normal)[free]), check_finite=False)
        x[free], x[~free] = linalg.cho_solve(factor, right[free], check_finite=False), 0.0
        if not (negative := signed & (x < 0)).any():
            return x
        free &= ~negative
