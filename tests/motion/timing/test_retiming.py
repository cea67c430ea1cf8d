import numpy as np
import pytest
from scipy import optimize

import linkfit
from linkfit.motion.constraints import Constraints
from linkfit.motion.timing.barrier import quickest
from linkfit.motion.timing.blends import blended, finite_rates, least_times
from linkfit.motion.timing.retiming import retimed
from linkfit.motion.timing.route import usage_of

UR = linkfit.load("ur5e")
ENDS = np.array([[0, -1.2, 1.0, -1.4, -1.5, 0], [2.0, -0.6, 0.4, -1.0, -1.0, 1.0]])


def test_the_banded_program_agrees_with_slsqp():
    rng = np.random.default_rng(0)
    weights, rows = rng.uniform(0.5, 2, 8), rng.normal(0.2, 1, (6, 12, 3))
    x = quickest(weights, rows)

    def room(x):
        return np.concatenate([1 - rows[k] @ x[k : k + 3] for k in range(6)])

    best = optimize.minimize(
        lambda x: weights @ x**-0.5,
        np.full(8, 0.01),
        bounds=[(1e-4, None)] * 8,
        constraints={"type": "ineq", "fun": room},
    )
    assert room(x).min() > 0 and weights @ x**-0.5 == pytest.approx(best.fun, rel=5e-4)


@pytest.mark.parametrize("slower", [0.2, 4.0])
def test_any_first_timing_comes_to_the_least_time(slower):
    constraints = Constraints(UR, linkfit.Limits(acceleration=12, jerk=200))
    rates = finite_rates(constraints.bounds)
    # The path was timed for quite other limits.
    path = blended(ENDS, rates * [[1], [0.5], [2]])
    motion = retimed(path.lasting(slower * path.duration), constraints, rates)
    assert motion.duration == pytest.approx(least_times(ENDS[1] - ENDS[0], rates).max(), rel=0.03)
    assert max(usage_of(motion, constraints).values()) < 1.005
    time, step = np.linspace(0.01, motion.duration - 0.01, 37), 1e-7
    early, here, late = (motion.at(time + side * step) for side in (-1, 0, 1))
    for order in range(3):
        slope = (late[order] - early[order]) / (2 * step)
        np.testing.assert_allclose(slope, here[order + 1], atol=1e-4, rtol=1e-4)
