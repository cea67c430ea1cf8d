"""Least squares on a design: which terms and how strong a prior, by cross-validation, then values.

Each motor has a few candidate shapes (a sharpness and a presliding each), and every term has a
column for every shape. The products of all columns are kept for each fold, so that trying a choice
of columns costs only a small solve.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize

from linkfit.identify import engine
from linkfit.identify.inertia import InertiaSpace
from linkfit.robot.drive import LINEAR, SPRING

TERMS = list(LINEAR)
LOAD_TERMS = frozenset({"sigmoid_load", "memory_load"})
_IS_LOAD_TERM = np.isin(TERMS, list(LOAD_TERMS))
_IS_SIGNED = np.isin(TERMS, ["offset", *SPRING])
_BASIC = frozenset({"rotor", "offset", "viscous", "sigmoid"})
_STRENGTHS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # Of the prior, from negligible to binding.
#: Of a joint's held-out mean square: what a further term must win, and what one motor must win to
#: differ from the others. Among so many trials, some gain a little by chance.
_TERM_PENALTY, _MOTOR_PENALTY = 0.02, 0.1
_LOAD_PRIOR = 30.0  # Times the usual strength. A gear is expected to lose a tenth of its load.
_OFFSET_PRIOR = 5.0  # Any weaker, and an offset trades with gravity over a short range.
_SPRING_PRIOR = 0.03  # A counterbalance may hold many times what it leaves to the motor.
_STEPS, _SETTLED = 100, 1e-5  # A step that gains less of the cost changes no prediction.


@dataclass(frozen=True)
class Motor:
    """One motor's terms, and the index of the shape that its sigmoid and its memory take."""

    terms: frozenset[str] = _BASIC
    sharpness: int = 0
    presliding: int = 0

    def shape_of(self, term: str) -> int:
        if "memory" in term:
            return self.presliding
        return self.sharpness if "sigmoid" in term else 0

    @property
    def size(self) -> int:
        """The number of weights. Memory brings its presliding along."""
        return len(self.terms) + 1 if "memory" in self.terms else len(self.terms)

    def moved(self, name: str, value: int) -> "Motor":
        """With a shape set to an index, or a term put in (1) or taken out (0)."""
        if name == "sharpness":
            return replace(self, sharpness=value)
        if name == "presliding":
            return replace(self, terms=self.terms | {"memory"}, presliding=value)
        if not value:
            terms = self.terms - {name}
        elif name in LOAD_TERMS:  # The two are too alike to have both.
            terms = self.terms - LOAD_TERMS | {name}
        else:
            terms = self.terms | {name}
        return replace(self, terms=terms if "memory" in terms else terms - {"memory_load"})


@dataclass(frozen=True)
class Choice:
    """Each motor's terms and shapes, and the strength of the prior."""

    motors: tuple[Motor, ...]
    strength: float = 0.3

    def moved(self, changes: Sequence[tuple[str, int]], group: Sequence[int]) -> "Choice":
        motors = list(self.motors)
        for m in group:
            for change in changes:
                motors[m] = motors[m].moved(*change)
        return replace(self, motors=tuple(motors))

    @property
    def size(self) -> int:
        return sum(motor.size for motor in self.motors)

    @property
    def mask(self) -> np.ndarray:
        """(motors, LINEAR): the terms that are in."""
        chosen = [term in motor.terms for motor in self.motors for term in TERMS]
        return np.array(chosen, bool).reshape(-1, len(TERMS))


@dataclass(frozen=True, eq=False)
class DynamicsEstimate:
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
        measured: np.ndarray,
        *,
        fold: np.ndarray,
        terms: np.ndarray,
        gearing: np.ndarray,
    ) -> None:
        self.space, self.rigid, self.terms, self.gearing = space, rigid, terms, gearing
        self.measured, self.fold = measured, fold
        shapes, _, motors, _ = terms.shape
        self._first = rigid.shape[2]
        self._width = self._first + motors * shapes * len(TERMS) + 1
        # A drive weight is expected to explain no more than all of its joint's effort.
        sizes = np.sqrt(np.mean(terms**2, axis=1)).transpose(1, 0, 2)
        efforts = np.sqrt(np.mean(measured**2, axis=0))[:motors, None, None] + 1e-12
        sizes[..., TERMS.index("offset")] *= _OFFSET_PRIOR
        sizes[..., np.isin(TERMS, SPRING)] *= _SPRING_PRIOR
        for term in LOAD_TERMS:
            sizes[..., TERMS.index(term)] = _LOAD_PRIOR * efforts[..., 0]
        self._prior_weights = np.r_[np.ones(self._first), (sizes / efforts).ravel() + 1e-6]
        self.weights = np.ones(measured.shape[1])
        self._products: dict[int, np.ndarray] = {}
        self._lifted: dict[bytes, dict[int, np.ndarray]] = {}

    def with_data(self, **changed: np.ndarray) -> "Regression":
        """With other `rigid`, `measured` or `terms`, and the same weights."""
        own = {name: getattr(self, name) for name in ("rigid", "measured", "terms")}
        regression = Regression(self.space, fold=self.fold, gearing=self.gearing, **own | changed)
        regression.weigh(self.weights)
        return regression

    def _columns(self, choice: Choice) -> np.ndarray:
        shapes = len(self.terms)
        chosen = [
            self._first + (m * shapes + motor.shape_of(term)) * len(TERMS) + k
            for m, motor in enumerate(choice.motors)
            for k, term in enumerate(TERMS)
            if term in motor.terms
        ]
        return np.array([*range(self._first), *chosen])

    def _table(self, joint: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns that can act on a joint, with `measured` last: their indices and values."""
        motors, each = np.flatnonzero(self.gearing[:, joint]), len(self.terms) * len(TERMS)
        own = [
            self.terms[:, rows, m].transpose(1, 0, 2).reshape(-1, each) * self.gearing[m, joint]
            for m in motors
        ]
        indices = [
            np.arange(self._first),
            *(self._first + m * each + np.arange(each) for m in motors),
        ]
        values = np.column_stack([self.rigid[rows, joint], *own, self.measured[rows, joint]])
        return np.concatenate([*indices, [self._width - 1]]), values

    def weigh(self, weights: np.ndarray) -> None:
        """Give each joint's rows a weight."""
        self.weights, self._products, self._lifted = weights, {}, {}
        for fold in np.unique(self.fold).tolist():
            products = self._products[fold] = np.zeros((self._width, self._width))
            for joint, weight in enumerate(weights):
                indices, values = self._table(joint, self.fold == fold)
                products[np.ix_(indices, indices)] += weight**2 * values.T @ values

    def _gathered(self, choice: Choice, fold: int) -> np.ndarray:
        indices = np.r_[self._columns(choice), -1]
        return self._products[fold][np.ix_(indices, indices)]

    def _prior(self, choice: Choice, columns: np.ndarray) -> np.ndarray:
        """What the file's masses are worth says nothing of what a gear loses."""
        term = (columns - self._first) % len(TERMS)
        by_load = (columns >= self._first) & _IS_LOAD_TERM[term]
        prior = np.where(by_load, Choice.strength, choice.strength) * self._prior_weights[columns]
        # A spring's preload is its motor's offset, which comes just before it.
        springs = np.flatnonzero((columns >= self._first) & (term == TERMS.index("spring")))
        prior[springs - 1] *= _SPRING_PRIOR / _OFFSET_PRIOR
        return prior

    def _nonnegative(self, columns: np.ndarray) -> np.ndarray:
        """The weights that cannot be negative: inertia and friction, but no offset or spring."""
        term = (columns - self._first) % len(TERMS)
        return (columns >= self._first) & ~_IS_SIGNED[term]

    def _linear_about(self, about: np.ndarray) -> dict[int, np.ndarray]:
        """Each fold's products, with the inertias' coordinates in place of the inertias."""
        if (key := about.tobytes()) not in self._lifted:
            inertias, jacobian = self.space.at(about)
            first, shift = slice(self._first), jacobian @ about - inertias.ravel()

            def lifted(columns: np.ndarray) -> np.ndarray:
                """Only the inertias' columns and the last change. The result is transposed."""
                new = columns.T.copy()
                new[first] = jacobian.T @ columns.T[first]
                new[-1] += shift @ columns.T[first]
                return new

            self._lifted = {key: {k: lifted(lifted(p)) for k, p in self._products.items()}}
        return self._lifted[key]

    def held_out_cost(self, choice: Choice, folds: Sequence[int], about: np.ndarray) -> float:
        """The weighted squares that the folds are missed by, with inertias linear `about`."""
        columns, products = self._columns(choice), self._linear_about(about)
        indices, nonnegative = np.append(columns, -1), self._nonnegative(columns)
        parts = [products[fold][indices][:, indices] for fold in folds]
        prior = np.append(self._prior(choice, columns), 0.0)
        whole, cost = sum(parts) + np.diag(prior**2), 0.0
        for part in parts:
            trained = whole - part
            x = np.append(_solve_nonnegative(trained[:-1, :-1], trained[:-1, -1], nonnegative), -1)
            cost += x @ part @ x
        return cost

    def choose(self, choice: Choice, folds: Sequence[int], about: np.ndarray) -> Choice:
        """Improve the terms and shapes of all motors together, then of each alone."""
        costs: dict[Choice, float] = {}

        def cost(choice: Choice) -> float:
            if choice not in costs:
                costs[choice] = self.held_out_cost(choice, folds, about)
            return costs[choice]

        shapes, everyone = range(len(self.terms)), range(len(choice.motors))
        moves = [[(name, k)] for name in ("sharpness", "presliding") for k in shapes]
        moves += [[(term, k)] for term in ("power", "sigmoid_load", "memory_load") for k in (0, 1)]
        # A term may only be making up for the wrong sharpness.
        moves += [[(term, 0), ("sharpness", k)] for term in ("power", "memory") for k in shapes]

        def best_move(choice: Choice, group: Sequence[int], penalty: float) -> Choice:
            """Any change but one to fewer weights pays the `penalty`."""
            options = [choice.moved(move, group) for move in moves]
            each = cost(choice) / len(self.weights)

            def merit(c: Choice) -> float:
                simpler = c == choice or c.size < choice.size
                return cost(c) + each * (_TERM_PENALTY * c.size + (0 if simpler else penalty))

            return min([choice, *options], key=merit)

        def best_strength(choice: Choice) -> Choice:
            """Of those that do about as well, the strongest strays least where data are silent."""
            options = [replace(choice, strength=strength) for strength in _STRENGTHS]
            least = min(map(cost, options))
            return [c for c in options if cost(c) <= (1 + _TERM_PENALTY) * least][-1]

        # An arm's joints are built alike, and one joint's few data are easily overfitted.
        choice = best_strength(choice)
        for _ in range(8):
            before, choice = choice, best_move(choice, everyone, 0.0)
            if choice == before:
                break
        for motor in [*everyone, *everyone]:
            choice = best_move(choice, [motor], _MOTOR_PENALTY)
        return best_strength(choice)

    def between_shapes(
        self, choice: Choice, name: str, folds: Sequence[int], about: np.ndarray
    ) -> np.ndarray:
        """Each motor's best index of a shape, with a fraction from a parabola through three."""
        places = np.array([getattr(motor, name) for motor in choice.motors], float)
        for m, motor in enumerate(choice.motors):
            used, k = name == "sharpness" or "memory" in motor.terms, getattr(motor, name)
            if used and 0 < k < len(self.terms) - 1:
                trials = (choice.moved([(name, k + step)], [m]) for step in (-1, 0, 1))
                below, at, above = (self.held_out_cost(trial, folds, about) for trial in trials)
                if (curve := below - 2 * at + above) > 0:
                    places[m] += np.clip((below - above) / (2 * curve), -1, 1)
        return places

    def estimate(self, choice: Choice, folds: Sequence[int]) -> DynamicsEstimate:
        """The most probable weights.

        Steps are straight in the inertias themselves, in which the data are linear. They are
        damped in the prior's coordinates, which keeps them short of impossible bodies.
        """
        columns, first = self._columns(choice), self._first
        target, design = engine.condensed(np.sum([self._gathered(choice, k) for k in folds], 0))
        prior, drives = self._prior(choice, columns), len(columns) - first
        nonnegative = self._nonnegative(columns)

        def coordinates(x: np.ndarray) -> np.ndarray:
            return np.r_[self.space.coordinates(x[:first]), x[first:]]

        def cost(x: np.ndarray, place: np.ndarray) -> float:
            return float(np.sum((design @ x - target) ** 2) + np.sum((prior * place) ** 2))

        x, damping = np.r_[self.space.at(np.zeros(first))[0].ravel(), np.zeros(drives)], 100.0
        here, lift = coordinates(x), np.eye(len(columns))
        for _ in range(_STEPS):
            now, lift[:first, :first] = cost(x, here), self.space.at(here[:first])[1]
            origin, dampings = x - lift @ here, np.r_[np.full(first, damping), np.zeros(drives)]
            # One row for each weight does for both the prior about zero and the damping about here.
            both = np.hypot(prior, dampings)
            table = np.r_[design @ lift, np.diag(both)]
            wanted = np.r_[target - design @ origin, dampings**2 * here / both]
            there = _least_squares(table, wanted, nonnegative)
            trial = origin + lift @ there
            place = coordinates(trial)
            # The coordinates are far from linear over a change of one, which doubles a body.
            if np.abs(there - here)[:first].max() < 1 and cost(trial, place) < now:
                x, here, damping = trial, place, damping / 2
                if cost(x, here) > now * (1 - _SETTLED) and damping < 10 * choice.strength:
                    break
            else:
                damping *= 3
                if damping > 1e7:  # Not even the shortest step helps.
                    break
        drive = np.zeros(choice.mask.shape)
        drive[choice.mask] = x[first:]
        return DynamicsEstimate(here[:first], x[:first].reshape(-1, 10), drive)

    def blocks(
        self, choice: Choice, estimate: DynamicsEstimate, rows: np.ndarray
    ) -> Iterator[engine.Block]:
        """Each joint's residuals, and their Jacobian by the inertias and the chosen weights."""
        columns = self._columns(choice)
        x = np.r_[estimate.inertias.ravel(), estimate.drive[choice.mask]]
        for joint in range(len(self.weights)):
            indices, values = self._table(joint, rows)
            design = np.zeros((len(values), len(columns)))
            _, ours, theirs = np.intersect1d(columns, indices, return_indices=True)
            design[:, ours] = values[:, theirs]
            yield design @ x - values[:, -1], design


def _least_squares(table: np.ndarray, wanted: np.ndarray, nonnegative: np.ndarray) -> np.ndarray:
    """Of full rank. The free weights are taken out first, which leaves a small bounded problem."""
    order, free = np.argsort(nonnegative, kind="stable"), np.count_nonzero(~nonnegative)
    sizes = np.linalg.norm(table, axis=0)
    root = np.asarray(np.linalg.qr(np.c_[(table / sizes)[:, order], wanted], "r"))[:-1]
    x = np.zeros(len(order))
    if free < len(order):
        x[free:] = optimize.nnls(root[free:, free:-1], root[free:, -1], maxiter=50 * len(x))[0]
    x[:free] = linalg.solve_triangular(root[:free, :free], root[:free, -1] - root[:free, :-1] @ x)
    return x[np.argsort(order)] / sizes


def _solve_nonnegative(
    normal: np.ndarray, right: np.ndarray, nonnegative: np.ndarray
) -> np.ndarray:
    """Solve, leaving out any `nonnegative` weights for as long as some come out negative."""
    ridged, right = normal.copy(), right.copy()
    ridged.flat[:: len(right) + 1] *= 1 + 1e-11
    while True:
        x = engine.solve_positive(ridged, right)
        negative = np.flatnonzero(nonnegative & (x < 0))
        if not len(negative):
            return x
        ridged[negative] = ridged[:, negative] = right[negative] = 0.0
        ridged[negative, negative] = 1.0
