import numpy as np
import pytest
from fixtures.structures import DAMPING, HERTZ, NATURAL, exact, measured

from linkfit import LinkfitError, Signals, fit_modes
from linkfit.vibration.modes import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
TAU = 0.4


def windowed(order):
    """A window exp(-t/τ) moves the Laplace variable by 1/τ."""
    return measured(exact(HERTZ - 1j / (2 * np.pi * TAU), order), level=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stated_window_is_taken_out_of_the_model(kind):
    order = KINDS.index(kind)
    fit = fit_modes(windowed(order), kind, exponential_window=TAU)
    assert np.allclose(fit.model.frequencies, NATURAL, rtol=1e-4)
    assert np.allclose(fit.model.damping, DAMPING, rtol=0.01)
    assert fit.parameters["damping 1"].value == pytest.approx(DAMPING[0], rel=0.01)
    assert np.allclose(fit.model.response(NATURAL), exact(NATURAL, order), rtol=0.02)
    assert fit.model.real and "window" not in fit.verdict


def test_the_verdict_asks_about_a_window_that_could_matter():
    assert "`exponential_window=`" in fit_modes(windowed(2)).verdict
    assert "window" not in fit_modes(windowed(2), exponential_window=np.inf).verdict
    assert "window" not in fit_modes(measured(exact(damping=np.full(2, 0.1)))).verdict


def test_a_window_may_state_its_unit():
    model = fit_modes(windowed(2), exponential_window="400ms").model
    assert np.allclose(model.damping, DAMPING, rtol=0.01)


def test_an_impossible_window_is_refused():
    with pytest.raises(LinkfitError, match="more slowly than the window"):
        fit_modes(windowed(2), exponential_window=TAU / 10)
    with pytest.raises(LinkfitError, match="falls to 37%"):
        fit_modes(windowed(2), exponential_window=0)
    with pytest.raises(LinkfitError, match="a record of 2 s"):
        fit_modes(windowed(2), exponential_window=400)
    time = np.arange(500) / 100
    with pytest.raises(LinkfitError, match="only for frequency responses"):
        fit_modes(Signals(time, np.exp(-time) * np.sin(30 * time)), exponential_window=1)
