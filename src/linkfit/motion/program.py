"""A nonlinear program made of one small function applied at many nodes, solved by IPOPT.

Derivatives are assembled from the small function's own, which is many times quicker to build and to
evaluate than differentiating the whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import casadi as ca
import numpy as np
from scipy import sparse

_FEASIBLE = 1e-6  # A hundred times IPOPT's own tolerance on rows: beyond it, IPOPT has failed.
#: IPOPT's endings at an optimum, or on the way to one. After any other, its point means nothing.
_USABLE = {
    "Solve_Succeeded",
    "Solved_To_Acceptable_Level",
    "Feasible_Point_Found",
    "Search_Direction_Becomes_Too_Small",
    "Maximum_Iterations_Exceeded",
}


class _Derived(NamedTuple):
    """A node's cost over its rows, the derivative of each, and their weighted sum's Hessian."""

    values: ca.Function
    gradient: ca.Function
    jacobian: ca.Function
    hessian: ca.Function


@dataclass(frozen=True, eq=False)
class NodeFunction:
    """Blocks of constrained `rows`, and a `cost`, as expressions of one node's symbols, `z`.

    They may also depend on `parameters`, whose values at each node are given with each solve.
    """

    z: ca.SX
    rows: Sequence[ca.SX]
    cost: ca.SX | float = 0.0
    parameters: ca.SX = field(default_factory=lambda: ca.SX(0, 1))

    @cached_property
    def derived(self) -> _Derived:
        z, inputs = self.z, [self.z, self.parameters]
        cost, *blocks = ca.cse([ca.SX(self.cost), *self.rows])
        values = ca.vertcat(cost, *blocks)
        # Block by block, so that each is differentiated in the direction that is cheaper for it.
        jacobian = ca.vertcat(ca.SX(0, z.numel()), *(ca.jacobian(block, z) for block in blocks))
        weights = ca.SX.sym("weights", values.numel())
        hessian = ca.hessian(ca.dot(weights, values), z)[0]
        return _Derived(
            ca.Function("values", inputs, [values]),
            ca.Function("gradient", inputs, [ca.gradient(cost, z).T]),
            ca.Function("jacobian", inputs, [jacobian]),
            ca.Function("hessian", [*inputs, weights], [hessian]),
        )


@dataclass(frozen=True, eq=False)
class NodeGroup:
    """One function at several nodes, whose vectors are `gather @ variables - origin`.

    `gather` is (nodes x size of z, variables). Each node's cost counts by `weights` (nodes,).
    `lower` and `upper` (nodes, rows) bound its rows.
    """

    function: NodeFunction
    gather: sparse.sparray
    weights: np.ndarray | float = 0.0
    lower: np.ndarray | float = 0.0
    upper: np.ndarray | float = 0.0
    origin: np.ndarray | float = 0.0

    @property
    def shape(self) -> tuple[int, int]:
        """The number of nodes, and of rows at each."""
        nodes = self.gather.shape[0] // self.function.z.numel()
        return nodes, sum(block.numel() for block in self.function.rows)


def _diagonal(blocks: ca.MX, width: int) -> ca.MX:
    return ca.diagcat(*ca.horzsplit(blocks, width))


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a solve ended. `cost` is that with all parameters zero.

    It is infinite if IPOPT failed or the constraints do not hold. `multipliers` are those of the
    variables' bounds and of the rows.
    """

    x: np.ndarray
    cost: float
    multipliers: tuple[np.ndarray, np.ndarray] | None = None


class Program:
    """Minimise the groups' costs under their constraints."""

    def __init__(self, groups: Sequence[NodeGroup], variables: int) -> None:
        x, scale = ca.MX.sym("x", variables), ca.MX.sym("scale")
        p, parameters = _stacked([(g.function.parameters.numel(), g.shape[0]) for g in groups])
        all_multipliers, multipliers = _stacked([g.shape[::-1] for g in groups])
        cost, gradient, hessian = ca.MX(0), ca.MX(1, variables), ca.MX(variables, variables)
        rows, jacobians = [], []
        for group, given, own in zip(groups, parameters, multipliers, strict=True):
            nodes, size = group.shape[0], group.function.z.numel()
            gather, weights = ca.DM(sparse.csc_matrix(group.gather)), np.full(nodes, group.weights)
            at = _Derived(*(function.map(nodes) for function in group.function.derived))
            z = ca.reshape(gather @ x - group.origin, size, nodes)
            values = at.values(z, given)
            cost += values[0, :] @ ca.DM(weights)
            rows.append(ca.vec(values[1:, :]))
            gradient += (at.gradient(z, given) * ca.DM(weights.repeat(size)).T) @ gather
            jacobians.append(_diagonal(at.jacobian(z, given), size) @ gather)
            factors = ca.vertcat(scale * ca.DM(weights).T, own)
            hessian += gather.T @ (_diagonal(at.hessian(z, given, factors), size) @ gather)
        self._lower = np.concatenate([np.full(g.shape, g.lower).ravel() for g in groups])
        self._upper = np.concatenate([np.full(g.shape, g.upper).ravel() for g in groups])
        g = ca.densify(ca.vertcat(*rows))
        self._problem = {"x": x, "p": p, "f": cost, "g": g}
        self._derivatives = {
            "grad_f": ca.Function("grad_f", [x, p], [cost, ca.densify(gradient.T)]),
            "jac_g": ca.Function("jac_g", [x, p], [g, ca.vertcat(*jacobians)]),
            "hess_lag": ca.Function("hess_lag", [x, p, scale, all_multipliers], [ca.triu(hessian)]),
        }
        self._evaluate = ca.Function("evaluate", [x, p], [cost, g])
        self._solvers: dict[bool, ca.Function] = {}

    def solve(
        self,
        start: np.ndarray,
        lower: np.ndarray,
        upper: np.ndarray,
        parameters: np.ndarray | float = 0.0,
        like: Optimum | None = None,
    ) -> Optimum:
        """`parameters` are the groups', node by node. A solution `like` this one saves steps."""
        given = {"lbx": lower, "ubx": upper, "lbg": self._lower, "ubg": self._upper}
        if like and like.multipliers and len(like.multipliers[1]) == len(self._lower):
            given["lam_x0"], given["lam_g0"] = like.multipliers
        solver = self._solver(warm="lam_x0" in given)
        result = solver(x0=start, p=parameters, **given)
        status = solver.stats()["return_status"]
        if status == "NonIpopt_Exception_Thrown":
            raise KeyboardInterrupt  # That is how IPOPT reports Ctrl-C.
        x = result["x"].full().ravel()
        if not np.isfinite(x).all():
            return Optimum(start.clip(lower, upper), np.inf)
        x = x.clip(lower, upper)
        # Where IPOPT stops before it has evaluated them, it gives zeros for the cost and the rows.
        cost, g = (value.full().ravel() for value in self._evaluate(x, 0.0))
        holds = ((self._lower - _FEASIBLE <= g) & (g <= self._upper + _FEASIBLE)).all()
        if status in _USABLE and holds and np.isfinite(np.r_[cost, g]).all():
            multipliers = result["lam_x"].full().ravel(), result["lam_g"].full().ravel()
            return Optimum(x, float(cost[0]), multipliers)
        return Optimum(x, np.inf)

    def _solver(self, warm: bool) -> ca.Function:
        if warm not in self._solvers:
            options = self._derivatives | _QUIET | {"ipopt": _IPOPT | _WARM if warm else _IPOPT}
            self._solvers[warm] = ca.nlpsol("motion", "ipopt", self._problem, options)
        return self._solvers[warm]


def _stacked(shapes: Sequence[tuple[int, int]]) -> tuple[ca.MX, list[ca.MX]]:
    """One column of symbols, and the matrices of these shapes that it is cut into."""
    ends = np.cumsum([0, *(rows * columns for rows, columns in shapes)]).tolist()
    whole = ca.MX.sym("stacked", ends[-1])
    parts = zip(ca.vertsplit(whole, ends), shapes, strict=True)
    return whole, [ca.reshape(part, *shape) for part, shape in parts]


_QUIET = {
    "print_time": False,
    "show_eval_warnings": False,
    "calc_lam_p": False,
    "no_nlp_grad": True,
}
_IPOPT = {
    "print_level": 0,
    "sb": "yes",
    "max_iter": 300,
    "tol": 1e-5,
    "constr_viol_tol": 1e-8,
    "acceptable_tol": 1e-3,
    "acceptable_constr_viol_tol": 1e-8,
    "acceptable_iter": 5,
    "mu_init": 1e-3,
    "bound_relax_factor": 0.0,
    "option_file_name": "",
}
#: These keep IPOPT from pushing a start that is nearly the answer back to the middle.
_WARM = {
    "warm_start_init_point": "yes",
    "warm_start_bound_push": 1e-4,
    "warm_start_slack_bound_push": 1e-4,
    "warm_start_mult_bound_push": 1e-6,
    "mu_init": 1e-5,
    "max_iter": 120,
}
