"""Modes from the response alone."""

import numpy as np
import pytest
from fixtures.structures import DAMPING, NATURAL, RATE, SHAPES, exact, shaken
from hypothesis import given, settings, strategies as st
from scipy import signal

from linkfit import LinkfitError, LinkfitWarning, PowerSpectrum, Signals, fit_modes
from linkfit.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
TIME, _, MOTION = shaken(3, rows=30 * RATE)


def records(motion=MOTION):
    return [Signals(TIME, y, name=f"y{k}") for k, y in enumerate(motion.T)]


def assert_within_errors(model):
    truth = np.column_stack([NATURAL, DAMPING]).ravel()
    for parameter, value in zip(model.parameters, truth, strict=True):
        assert abs(parameter.value - value) < 3.5 * parameter.error < 0.5 * value


def test_an_ambient_record_gives_modes_and_shapes():
    with pytest.warns(LinkfitWarning, match="as ambient"):
        fit = fit_modes(records())
    assert fit.excitation == "ambient" and fit.model.input is None
    assert_within_errors(fit.model)
    assert fit.model.shapes == pytest.approx(SHAPES, abs=0.05)
    assert fit_modes(records(), excitation="decay").failure
    assert fit_modes(records(), near=100).model.frequencies == pytest.approx([110], 0.005)


def test_hum_and_a_machines_tone_are_named():
    tones = np.sin(2 * np.pi * 50.02 * TIME) + np.sin(2 * np.pi * 73.31 * TIME)
    fit = fit_modes(records(MOTION + 0.3 * MOTION.std() * tones[:, None]))
    assert_within_errors(fit.model)
    assert (*fit.not_modes.hum, *fit.not_modes.tones) == pytest.approx([50, 73.3], abs=0.1)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 0.9, 0.999]), st.booleans())
def test_noise_of_any_colour_has_no_modes(seed, memory, filtered):
    noise = signal.lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=len(TIME)))
    if filtered:
        noise = signal.sosfilt(signal.butter(8, 60, fs=RATE, output="sos"), noise)
        noise += 1e-3 * np.random.default_rng(seed).normal(size=len(TIME))
    fit = fit_modes(Signals(TIME, noise), excitation="ambient")
    assert fit.failure and not fit.model.count


def test_a_printers_resonance_test_is_read_and_reported(tmp_path, capsys):
    hertz, power = signal.welch(np.c_[MOTION, 0.1 * MOTION[:, 0]].T, RATE, nperseg=1024)
    table = np.c_[hertz, power.T, power.sum(axis=0), np.cos(hertz / 40) ** 2][hertz < 180]
    header = "freq,psd_x,psd_y,psd_z,psd_xyz,mzv(41.0)"
    np.savetxt(tmp_path / "r.csv", table, "%.4e", ",", header=header, comments="")
    model = fit_modes(tmp_path / "r.csv").model
    assert model.outputs == ("psd_x", "psd_y", "psd_z")
    assert model.frequencies == pytest.approx(NATURAL, 0.005)
    assert model.damping == pytest.approx(DAMPING, 0.3)
    assert (
        main(["fit", "modes", str(tmp_path / "r.csv"), "--report", str(tmp_path / "r.html")]) == 0
    )
    assert "with no phase" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("header", "form"), [("magnitude", np.abs), ("level [dB]", lambda h: 20 * np.log10(abs(h)))]
)
def test_a_magnitude_is_squared(tmp_path, header, form):
    hertz = np.arange(10, 400) / 2
    table = np.c_[hertz, form(exact(hertz)[:, 1])]
    np.savetxt(tmp_path / "m.csv", table, delimiter=",", header=f"f [Hz],{header}", comments="")
    model = fit_modes(tmp_path / "m.csv").model
    assert model.frequencies == pytest.approx(NATURAL, 2e-3)
    assert model.damping == pytest.approx(DAMPING, 0.11)  # An antiresonance lies between them.
    if form is np.abs:
        with pytest.raises(LinkfitError, match="a power or a magnitude"):
            fit_modes(tmp_path / "m.csv", outputs="y", columns=["f [Hz]", "y"])
    power = PowerSpectrum(hertz, np.abs(exact(hertz)[:, 1]) ** 2)
    assert fit_modes(power).model.poles == pytest.approx(model.poles)


def driven(natural, damping, shapes, loudness=1.0):
    """60 s at 1 kHz, with a random force on each mode."""
    rng, count, hertz = np.random.default_rng(0), len(natural), np.fft.rfftfreq(60_000, 1e-3)
    forces = np.fft.rfft(loudness * rng.normal(size=(count, 60_000))).T
    modal = exact(hertz, natural=natural, damping=damping, shapes=np.eye(count))
    outputs = np.fft.irfft(modal * forces, axis=0) @ np.transpose(shapes)
    outputs += 0.05 * rng.normal(size=outputs.shape)
    return [Signals(np.arange(60_000) / 1000, y, name=f"y{k}") for k, y in enumerate(outputs.T)]


def test_a_spectrum_with_wide_lines_gives_each_mode_once_and_no_damping():
    record = driven(np.array([17.5, 51.0]), 0.005, np.ones((1, 2)))[0]
    fit = fit_modes(PowerSpectrum(*signal.welch(record.output, 1 / record.interval, nperseg=1024)))
    assert fit.model.frequencies == pytest.approx([17.5, 51], abs=0.5)
    assert not fit.parameters["damping 1"].determined and "too far apart" in fit.verdict


def test_broad_modes_that_overlap_are_not_taken_for_the_ground():
    natural = np.array([17.5, 51, 81, 104, 118])
    shapes = np.sin(np.outer([5, 3, 1], 2 * np.arange(5) + 1) * np.pi / 11)
    assert fit_modes(driven(natural, 0.08, shapes)).model.frequencies == pytest.approx(
        natural, 0.025
    )


def test_two_modes_under_one_peak_are_told_apart_by_their_shapes():
    natural, shapes = [12.3, 12.7], [[1, 0.6], [0.7, -1], [0.4, 0.5]]
    model = fit_modes(driven(natural, 0.012, shapes)).model
    assert model.frequencies == pytest.approx(natural, 0.008) and model.mac[0, 1] < 0.2


def test_bursts_of_traffic_make_no_modes_and_are_no_decays():
    passing = np.random.default_rng(1).uniform(0, 60_000, (12, 1))
    loudness = 0.2 + 3 * np.exp(-(((np.arange(60_000) - passing) / 200) ** 2)).sum(axis=0)
    fit = fit_modes(driven([18, 54], 0.012, [[1, 0.6]], loudness))
    assert fit.excitation == "ambient" and fit.model.frequencies == pytest.approx([18, 54], 0.015)
