"""A failure of IPOPT never passes for a solution."""

import casadi as ca
import numpy as np
import pytest
from scipy import sparse

from linkfit.motion.program import NodeFunction, NodeGroup, Program

Z = ca.SX.sym("z")


def solve(row, cost, start):
    """Minimise `cost` with `row` between -1 and 1."""
    group = NodeGroup(NodeFunction(Z, [row], cost), sparse.eye_array(1), 1.0, -1.0, 1.0)
    end = Program([group], 1).solve(np.array([start]), np.array([-np.inf]), np.array([np.inf]))
    return end.x, end.cost


def test_the_optimum_and_its_cost():
    x, cost = solve(Z, (Z - 3) ** 2, 0.0)
    assert x == pytest.approx([1], abs=1e-4) and cost == pytest.approx(4, abs=1e-3)


def test_parameters_move_the_optimum_and_are_left_out_of_its_cost():
    pull, free = ca.SX.sym("pull"), np.full(2, np.inf)
    group = NodeGroup(NodeFunction(Z, [], Z**2 - pull * Z, pull), sparse.eye_array(2), 1.0)
    program = Program([group], 2)
    first = program.solve(np.zeros(2), -free, free, np.array([2.0, -4.0]))
    assert first.x == pytest.approx([1, -2]) and first.cost == pytest.approx(5)
    assert program.solve(first.x, -free, free, like=first).x == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("row", "cost", "start"),
    [
        (ca.sqrt(Z), Z**2, -1.0),
        (Z, ca.log(Z), -0.5),
        (Z, ca.sqrt(Z), 0.0),
        (Z**2 + 2, Z**2, 0.5),
        (1 / (1 + Z**2), -(Z**2), 1.0),
    ],
    ids=["invalid row", "invalid cost", "invalid gradient", "infeasible", "unbounded"],
)
def test_a_failure_costs_infinity_and_ends_at_a_finite_point(row, cost, start):
    x, found = solve(row, cost, start)
    assert found == np.inf and np.isfinite(x).all()
