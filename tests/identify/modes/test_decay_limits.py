"""Decays that real shapes cannot follow, or that never reach a small swing."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import linkfit

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
TIME, TURNING = np.arange(2000) / 200, 2 * np.pi * 5


def measured(motion, noise=0.003):
    rng = np.random.default_rng(0)
    return [
        linkfit.Signals(TIME, own + rng.normal(0, noise * own.max(), len(own)), name=f"x{k}")
        for k, own in enumerate(motion)
    ]


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_tuned_absorber_has_two_linear_modes(outputs):
    share, between = 0.05, np.array([[1, -1], [-1, 1]])
    tuned, masses = TURNING / (1 + share), np.array([[1], [share]])
    stiffness = np.diag([TURNING**2, 0]) + share * tuned**2 * between
    damping = np.diag([0.01 * TURNING, 0]) + 0.26 * share * tuned * between
    system = np.block([[np.zeros((2, 2)), np.eye(2)], [-stiffness / masses, -damping / masses]])
    poles, shapes = np.linalg.eig(system)
    motion = (shapes * np.linalg.solve(shapes, [1, 1, 0, 0]) @ np.exp(np.outer(poles, TIME))).real
    fit = linkfit.fit_modes(measured(motion[:outputs]))
    poles = np.array(sorted(poles[poles.imag > 0], key=abs))
    np.testing.assert_allclose(fit.model.frequencies, abs(poles) / (2 * np.pi), rtol=1e-3)
    np.testing.assert_allclose(fit.model.damping, -poles.real / abs(poles), rtol=0.02)
    assert ("do not swing in phase" in fit.verdict) == (outputs == 2)


def swung(force, start):
    found = solve_ivp(
        lambda _, x: [x[1], force(*x)], TIME[[0, -1]], [start, 0], t_eval=TIME, rtol=1e-8
    )
    return found.y[:1]


def test_a_pendulum_that_stays_high_has_its_small_swings_within_the_error_bar():
    records = measured(swung(lambda x, v: -64 * np.sin(x) - 0.05 * v, 1.6), 0.001)
    found = linkfit.fit_modes(records).parameters["frequency 1"]
    assert abs(found.value - 8 / (2 * np.pi)) < 2 * found.error < 0.25
    cubic = linkfit.fit_oscillator(records[0], terms=["spring", "cubic", "viscous"])
    found = cubic.parameters["natural_frequency"]
    assert abs(found.value - 8 / (2 * np.pi)) < 2 * found.error < 0.15


def test_a_mode_that_sticks_has_no_damping_ratio_at_small_swings():
    motion = swung(lambda x, v: -(TURNING**2) * x - 25 * np.tanh(v / 0.02), 1.0)
    found = linkfit.fit_modes(measured(motion)).parameters
    assert not found["damping 1"].determined and found["frequency 1"].error < 0.01
