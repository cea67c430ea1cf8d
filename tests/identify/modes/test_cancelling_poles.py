"""Two poles that all but cancel each other are one mode, unless the data need both."""

import numpy as np
import pytest

from linkfit import FrequencyResponse, fit_modes
from linkfit.identify.modes import polish
from linkfit.identify.modes.lines import lines_of
from linkfit.identify.modes.poles import PoleFit, Poles
from linkfit.identify.modes.prominence import cancelled, faint_ones
from linkfit.identify.modes.spectra import spectra_of

HERTZ = np.arange(1, 801) / 4


def response(natural, sizes, noise):
    natural, hertz = np.array(natural), HERTZ[:, None]
    clean = 1j * hertz / (natural**2 - hertz**2 + 0.04j * natural * hertz) @ sizes
    errors = np.random.default_rng(0).normal(0, noise, (len(HERTZ), 2)) @ [1, 1j]
    return FrequencyResponse(HERTZ, clean + errors * np.abs(clean).max())


def lines_and_poles(measured, natural):
    poles = Poles.at(2 * np.pi * np.array(natural) * (1j - 0.02), 1)
    poles.listed[:] = True
    return lines_of(spectra_of([measured], (0, np.inf)), np.zeros(1, int), 1), poles


def test_twins_on_one_peak_become_one_mode():
    lines, poles = lines_and_poles(response([100], [1], 0.01), [100.2, 100.21])
    twins = polish.with_errors(PoleFit.of(lines, polish.even_weights(lines), poles))
    assert cancelled(twins.fit).min() > 10
    assert polish.without_twins(twins, 0.02, 15).fit.poles.hertz == pytest.approx([100], 1e-3)


def test_twins_make_no_other_mode_faint():
    lines, poles = lines_and_poles(response([100, 103], [1, 0.3], 0.001), [99.8, 99.801, 103])
    fit = PoleFit.of(lines, polish.even_weights(lines), poles)
    assert cancelled(fit).max() > 100
    assert not faint_ones(fit, poles.listed, 0.02).any()


@pytest.mark.parametrize("second", [100.3, 101, 104])
def test_close_modes_of_opposite_sign_are_both_found(second):
    model = fit_modes(response([100, second], [1, -1], 0.001), "mobility").model
    assert model.frequencies == pytest.approx([100, second], 1e-3)
