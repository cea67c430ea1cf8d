import numpy as np
import pytest
from scipy.signal import lfilter

from linkfit.identify import engine

TIME = np.linspace(0, 1, 1000)


def test_minimise_finds_parameters_of_any_size_and_keeps_bounds():
    truth = np.array([3e-7, 4.0, 2e6])
    data = truth[0] * 1e7 * np.exp(-truth[1] * TIME) + truth[2] * 1e-6

    def model(x):
        decay = 1e7 * np.exp(-x[1] * TIME)
        slopes = np.c_[decay, -x[0] * TIME * decay, np.full(1000, 1e-6)]
        return [(x[0] * decay + x[2] * 1e-6 - data, slopes)]

    np.testing.assert_allclose(engine.minimise(model, [1e-7, 1, 0]).x, truth, rtol=1e-6)
    assert engine.minimise(model, [1e-7, 1, 0], upper=[1, 3, 1e9]).x[1] == pytest.approx(3)
    assert engine.minimise(model, [np.nan, 1, 0]).cost == np.inf


def test_a_step_into_nan_is_taken_back():
    def model(x):
        with np.errstate(invalid="ignore"):
            return [(np.log(x) - np.log([1e-3]), np.diag(1 / x))]

    assert engine.minimise(model, [5.0], evaluations=200).x == pytest.approx([1e-3])


@pytest.mark.parametrize("memory", [0.0, 0.9])
def test_intervals_cover_the_truth_however_correlated_the_noise(memory):
    rng, design, inside = np.random.default_rng(0), np.c_[np.ones(1000), np.sin(20 * TIME)], []
    for _ in range(300):
        noise = lfilter([1], [1, -memory], rng.normal(size=1000))
        miss = np.linalg.lstsq(design, noise)[0]
        doubt = engine.uncertainty([(noise - design @ miss, design)])
        inside += [abs(miss[k]) < 1.96 * doubt.error(np.eye(2)[k]) for k in range(2)]
    assert 0.91 < np.mean(inside) < 0.98


def test_what_the_data_cannot_separate_is_not_determined():
    noise = np.random.default_rng(0).normal(size=1000) * 0.01
    doubt = engine.uncertainty([(noise, np.c_[TIME, 2 * TIME, np.ones(1000), 0 * TIME])])
    known = [doubt.parameter("p", 1.0, "", k).determined for k in range(4)]
    assert known == [False, False, True, False]
    assert doubt.parameter("sum", 3.0, "", [1, 2, 0, 0]).determined
    assert doubt.parameter("p", 1.0, "", 0).text == "not determined"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_slopes_that_overflow_determine_nothing():
    spread = engine.uncertainty([(np.ones(9), np.full((9, 2), 1e200))], correlated=False)
    assert spread.error(np.array([1.0, 0.0])) == np.inf
