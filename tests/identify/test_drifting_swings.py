"""One swing that changes with its size is one mode, and a pendulum's has a sine."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import linkfit

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
TIME = np.arange(2000) / 40
RATE, DAMPING = 2 * np.pi * 0.8, 0.004


def exactly(spring, start, time, damping):
    def slope(_, x):
        return [x[1], -(RATE**2) * spring(x[0]) - 2 * damping * RATE * x[1]]

    return solve_ivp(slope, time[[0, -1]], [start, 0], t_eval=time, rtol=1e-8, atol=1e-9).y[0]


def released(spring, start, time=TIME, damping=DAMPING):
    noise = np.random.default_rng(0).normal(0, 0.002 * start, len(time))
    return exactly(spring, start, time, damping) + noise


def saved(folder, header, values):
    path = folder / "swing.csv"
    np.savetxt(path, np.c_[TIME, values], delimiter=",", header=f"time [s],{header}", comments="")
    return path


@pytest.mark.parametrize(("degrees", "unit"), [(90, "rad"), (150, "rad"), (170, "deg")])
def test_a_pendulum_is_one_mode_with_a_sine(tmp_path, degrees, unit):
    angle = released(np.sin, np.radians(degrees))
    path = saved(tmp_path, f"angle [{unit}]", np.degrees(angle) if unit == "deg" else angle)
    fit = linkfit.fit_modes(path, outputs=["angle"])
    assert not fit.not_modes.tones
    linkfit.save(fit.model, tmp_path / "swing.linkfit")
    model = linkfit.load(tmp_path / "swing.linkfit")
    assert [*model.frequencies] == [pytest.approx(0.8, rel=1e-3)]
    assert [*model.damping] == [pytest.approx(DAMPING, rel=0.02)]
    assert "sine" in model.oscillators[0].terms


@pytest.mark.parametrize(
    ("degrees", "damping", "seconds"),
    [(168, 0.002, 200), (166, 0.003, 100), (74, 0.013, 21), (157, 0.012, 35)],
)
def test_a_swing_with_no_peak_is_one_mode_and_no_overload(degrees, damping, seconds, recwarn):
    time = np.arange(0, seconds, 0.04)
    angle = released(np.sin, np.radians(degrees), time, damping)
    model = linkfit.fit_modes(linkfit.Signals(time, angle)).model
    assert [*model.frequencies, *model.damping] == pytest.approx([0.8, damping], rel=0.01)
    assert not any("overloaded" in str(note.message) for note in recwarn)


@pytest.mark.parametrize(("degrees", "hertz"), [(166, 3.7), (170, 2.9), (150, 4.4)])
def test_a_second_mode_stays_beside_such_a_swing(degrees, hertz):
    time = np.arange(0, 100, 0.04)
    second = 0.1 * np.exp(-0.03 * time) * np.cos(2 * np.pi * hertz * time)
    values = released(np.sin, np.radians(degrees), time, 0.003) + second
    model = linkfit.fit_modes(linkfit.Signals(time, values)).model
    assert [*model.frequencies] == pytest.approx([0.8, hertz], rel=1e-3)


def drawn(seed):
    """A pendulum from 90° to 174°, its frequencies and its damping. Odd seeds add a second mode."""
    draw = np.random.default_rng([2027, seed])
    hertz, damping, degrees = draw.uniform([0.5, 0.002, 90], [2, 0.015, 174])
    time = np.arange(0, draw.uniform(50, 100) / hertz, 1 / (hertz * draw.uniform(30, 60)))
    angle, every = exactly(np.sin, np.radians(degrees), time * hertz / 0.8, damping), [hertz]
    if seed % 2:
        ratio, size, loss = draw.uniform([3.2, 0.05, 0.001], [7, 0.3, 0.005])
        angle += size * np.exp(2 * np.pi * hertz * ratio * (1j - loss) * time).real
        every.append(hertz * ratio)
    angle += draw.normal(0, draw.uniform(0.001, 0.01), len(time))
    return linkfit.Signals(time, angle), every, damping


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(31, id="beside a fast mode"),
        pytest.param(72, id="no pole is found"),
        pytest.param(105, id="four poles follow it"),
        pytest.param(58, id="close poles and a bend follow it"),
        pytest.param(801, id="an overtone sweeps through the second mode"),
    ],
)
def test_a_wide_swing_is_found_however_the_poles_miss_it(seed, recwarn):
    record, hertz, damping = drawn(seed)
    model = linkfit.fit_modes(record).model
    assert [*model.frequencies] == pytest.approx(hertz, rel=1e-3)
    assert model.damping[0] == pytest.approx(damping, rel=0.02)
    assert not any("overloaded" in str(note.message) for note in recwarn)


def test_a_clear_decay_that_is_not_fitted_is_not_called_ambient(tmp_path):
    record = drawn(31)[0]
    path = tmp_path / "swing.csv"
    rows = np.c_[record.time, record.output]
    np.savetxt(path, rows, delimiter=",", header="time [s],x [m]", comments="")
    assert linkfit.fit_modes(path, outputs=["x"]).excitation == "decay"


def test_a_length_gets_no_sine(tmp_path):
    path = saved(tmp_path, "x [mm]", released(np.sin, 1.0))
    assert "sine" not in linkfit.fit_oscillator(path, output="x").model.terms
    assert "sine" not in linkfit.fit_modes(path, outputs=["x"]).model.oscillators[0].terms


def test_the_overtone_of_a_kinked_spring_is_no_mode_and_no_overload(recwarn):
    values = released(lambda x: x if x < 0 else 0.7 * x, 1.0)
    fit = linkfit.fit_modes(linkfit.Signals(TIME, values))
    hertz = 0.8 * 2 / (1 + 0.7**-0.5)
    assert [*fit.model.frequencies] == [pytest.approx(hertz, rel=1e-3)]
    assert fit.not_modes.harmonics[0] == pytest.approx(2 * hertz, rel=0.01)
    assert not any("overloaded" in str(note.message) for note in recwarn)


def test_a_hard_stop_adds_no_mode():
    fit = linkfit.fit_modes(linkfit.Signals(TIME, released(lambda x: max(x, 3 * x - 1), 1.0)))
    found = fit.parameters["frequency 1"]
    assert fit.model.count == 1 and abs(found.value - 0.8) < 3 * found.error


def test_an_overtone_that_drifts_is_no_mode(tmp_path):
    angle = released(np.sin, 1.2)
    path = saved(tmp_path, "angle [rad]", np.where(angle > 0, 1.2 * np.tanh(angle / 1.2), angle))
    fit = linkfit.fit_modes(path, outputs=["angle"])
    found = fit.parameters["frequency 1"]
    assert fit.model.count == 1 and abs(found.value - 0.8) < 3 * found.error < 0.06


def test_a_slow_beat_is_two_linear_modes_and_no_oscillator_with_many_terms():
    poles = 2 * np.pi * np.array([2, 2.008]) * (1j - np.array([0.004, 0.006]))
    values = np.exp(TIME[:, None] * poles).real @ [1, 0.7]
    values += np.random.default_rng(0).normal(0, 0.003, len(TIME))
    model = linkfit.fit_modes(linkfit.Signals(TIME, values)).model
    np.testing.assert_allclose(model.damping, [0.004, 0.006], rtol=0.05)


def test_two_poles_that_never_beat_are_doubted():
    poles = 2 * np.pi * np.array([2, 1.96]) * (1j - np.array([0.003, 0.02]))
    values = np.exp(TIME[:, None] * poles).real @ [0.3, 1]
    values += np.random.default_rng(0).normal(0, 0.002, len(TIME))
    fit = linkfit.fit_modes(linkfit.Signals(TIME, values))
    assert fit.model.count == 2 and "never beat" in fit.verdict


def test_close_modes_that_noise_hides_leave_a_doubt():
    poles = 2 * np.pi * np.array([2, 2.016, 2.034]) * (1j - np.array([0.004, 0.005, 0.003]))
    values = np.exp(TIME[:, None] * poles).real @ [1, 0.7, 0.5]
    values += np.random.default_rng(2).normal(0, 0.044, len(TIME))
    fit = linkfit.fit_modes(linkfit.Signals(TIME, values))
    assert fit.model.count == 3 or "lacks something" in fit.verdict


@pytest.mark.parametrize(
    ("fit", "name"), [(linkfit.fit_modes, "damping 1"), (linkfit.fit_oscillator, "damping_ratio")]
)
def test_wide_swings_alone_leave_the_damping_of_small_ones_in_doubt(fit, name):
    brief = fit(linkfit.Signals(TIME[:600], released(np.sin, 1.2, TIME[:600])))
    assert "keeps over half" in brief.verdict and brief.parameters[name].error > 0.3 * DAMPING
    whole = fit(linkfit.Signals(TIME, released(np.sin, 1.2)))
    assert "keeps over half" not in whole.verdict and whole.parameters[name].error < 0.01 * DAMPING


def test_a_stiff_wires_partials_are_each_one_mode():
    time, order = np.arange(24000) / 8000, np.arange(1, 6)
    hertz = 110 * order * np.sqrt(1 + 2e-4 * order**2)
    values = np.exp(time[:, None] * 2 * np.pi * hertz * (1j - 0.0015)).real
    values = values @ (np.sin(1.1 * order) / order**2)
    values += np.random.default_rng(0).normal(0, 0.001, len(time))
    model = linkfit.fit_modes(linkfit.Signals(time, values)).model
    assert [*model.frequencies] == pytest.approx(hertz, rel=1e-4)
