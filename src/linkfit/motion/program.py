"""A nonlinear program made of one small function applied at many nodes, solved by IPOPT.

Derivatives are assembled from the small function's own, which is many times quicker to build and to
evaluate than differentiating the whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi as ca
import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Local:
    """`formula` takes a vector of `size` and gives a cost and a vector of constraints."""

    size: int
    formula: Callable[[ca.SX], tuple[ca.SX | float, ca.SX]]

    @cached_property
    def functions(self) -> tuple[ca.Function, ca.Function, ca.Function]:
        """The values, their Jacobians, and the Hessian of their weighted sum."""
        z = ca.SX.sym("z", self.size)
        cost, constraints = self.formula(z)
        values = ca.cse(ca.vertcat(cost, constraints))
        weights = ca.SX.sym("weights", values.numel())
        return (
            ca.Function("values", [z], [values]),
            ca.Function("slopes", [z], [ca.jacobian(values, z)]),
            ca.Function("curves", [z, weights], [ca.hessian(ca.dot(weights, values), z)[0]]),
        )


@dataclass(frozen=True, eq=False)
class Group:
    """A local function at several nodes. `gather` (nodes x size, variables) gives their vectors.

    Each node's cost counts by its entry in `weights`. `lower` and `upper` bound its constraints.
    """

    local: Local
    gather: sparse.sparray
    weights: np.ndarray
    lower: np.ndarray | float = 0.0
    upper: np.ndarray | float = 0.0


def _matrix(array: sparse.sparray) -> ca.DM:
    return ca.DM(sparse.csc_matrix(array))


def _diagonal(blocks: ca.MX, width: int) -> ca.MX:
    return ca.diagcat(*ca.horzsplit(blocks, width))


class Program:
    """Minimise the groups' costs under their constraints."""

    def __init__(self, groups: Sequence[Group], variables: int, iterations: int = 300) -> None:
        x, none = ca.MX.sym("x", variables), ca.MX.sym("p", 0)
        counts = [group.local.functions[0].size1_out(0) - 1 for group in groups]
        ends = np.cumsum(
            [0, *(count * len(g.weights) for count, g in zip(counts, groups, strict=True))]
        )
        scale, multipliers = ca.MX.sym("scale"), ca.MX.sym("multipliers", int(ends[-1]))
        cost, gradient, hessian = ca.MX(0), ca.MX(1, variables), ca.MX(variables, variables)
        constraints, jacobians, self._lower, self._upper = [], [], [], []
        for group, count, own in zip(
            groups, counts, ca.vertsplit(multipliers, ends.tolist()), strict=True
        ):
            nodes, size, gather = len(group.weights), group.local.size, _matrix(group.gather)
            values, slopes, curves = (f.map(nodes) for f in group.local.functions)
            z, weights = ca.reshape(gather @ x, size, nodes), ca.DM(group.weights)
            cost += values(z)[0, :] @ weights
            constraints.append(ca.vec(values(z)[1:, :]))
            gradient += (slopes(z)[0, :] * ca.DM(group.weights.repeat(size)).T) @ gather
            jacobians.append(_diagonal(slopes(z)[1:, :], size) @ gather)
            blocks = curves(z, ca.vertcat(scale * weights.T, ca.reshape(own, count, nodes)))
            hessian += gather.T @ (_diagonal(blocks, size) @ gather)
            self._lower.append(np.broadcast_to(group.lower, (nodes, count)).ravel())
            self._upper.append(np.broadcast_to(group.upper, (nodes, count)).ravel())
        g = ca.densify(ca.vertcat(*constraints))
        options = {
            "grad_f": ca.Function("grad_f", [x, none], [cost, ca.densify(gradient.T)]),
            "jac_g": ca.Function("jac_g", [x, none], [g, ca.vertcat(*jacobians)]),
            "hess_lag": ca.Function("hess_lag", [x, none, scale, multipliers], [ca.triu(hessian)]),
            "ipopt": _IPOPT | {"max_iter": iterations},
        }
        self._solver = ca.nlpsol("motion", "ipopt", {"x": x, "f": cost, "g": g}, options | _QUIET)

    def solve(
        self, start: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Where it ended, and the cost there: infinite if the constraints do not hold."""
        low, high = np.concatenate(self._lower), np.concatenate(self._upper)
        result = self._solver(x0=start, lbx=lower, ubx=upper, lbg=low, ubg=high)
        if self._solver.stats()["return_status"] == "NonIpopt_Exception_Thrown":
            raise KeyboardInterrupt  # That is how IPOPT reports Ctrl-C.
        x, g = (result[name].full().ravel() for name in "xg")
        holds = ((low - 1e-6 <= g) & (g <= high + 1e-6)).all()
        return x.clip(lower, upper), float(result["f"]) if holds else np.inf


_QUIET = {
    "print_time": False,
    "show_eval_warnings": False,
    "calc_lam_p": False,
    "no_nlp_grad": True,
}
_IPOPT = {
    "print_level": 0,
    "sb": "yes",
    "tol": 1e-5,
    "constr_viol_tol": 1e-8,
    "acceptable_tol": 1e-3,
    "acceptable_constr_viol_tol": 1e-8,
    "acceptable_iter": 5,
    "mu_init": 1e-3,
    "bound_relax_factor": 0.0,
    "option_file_name": "",
}
