"""A hand on a decay is found, and friction, beats and drift are not taken for one."""

import numpy as np
import pytest
from fixtures.planted import DECAYS, decay
from fixtures.spoilt_decays import TIME, ring

import linkfit
from linkfit.identify.engine import noise_of
from linkfit.identify.envelope import braked_from, released_at

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")


def noise(rng, size=0.003):
    return rng.normal(0, size, len(TIME))


def hand_in(swing):
    return braked_from(swing, noise_of(swing))


def test_a_hand_is_found_a_little_before_it_acts():
    rng, found = np.random.default_rng(0), 0
    for _ in range(200):
        hertz, rate, when = rng.uniform(6, 60), rng.uniform(0.1, 0.6), rng.uniform(2.2, 5)
        hand = np.exp(-rate * 10 ** rng.uniform(0.6, 2) * np.maximum(TIME - when, 0))
        swing = ring(hertz, rate / (2 * np.pi * hertz)) + 0.5 * ring(3.7 * hertz, 0.005)
        row = hand_in(swing * hand + noise(rng) + 0.02 * TIME)
        found += row is not None and when - 1 < TIME[row] < when + 0.05
    assert found >= 190


@pytest.mark.parametrize("rows", [0, 1, 5, 36, 50])
def test_a_stump_of_a_record_shows_nothing(rows):
    swing = ring(100, 0.01)[:rows]
    assert braked_from(swing, 0.01) is None and released_at(swing) == 0


def test_friction_and_beats_are_no_hand():
    rng, alarms = np.random.default_rng(1), 0
    for trial in range(300):
        record = decay(rng, DECAYS[trial % len(DECAYS)], "displacement")[1]
        alarms += hand_in(record.output[len(record.output) // 3 :]) is not None
        hertz = rng.uniform(6, 60)
        first, second = (
            ring(hertz + apart, rng.uniform(0.1, 1) / (2 * np.pi * hertz))
            for apart in (0, 10 ** rng.uniform(-1.3, 0.5))
        )
        beat = first + rng.uniform(-1, 1) * second + noise(rng)
        alarms += hand_in(beat) is not None or released_at(beat) > 0
    assert alarms <= 6


@pytest.mark.parametrize("off", [1, 3])
def test_a_decay_starts_where_its_shaker_stops(off):
    swing = np.sin(2 * np.pi * 20 * TIME) * np.exp(-np.maximum(TIME - off, 0))
    record = linkfit.Signals(TIME, swing + noise(np.random.default_rng(0)))
    damping = pytest.approx(1 / (40 * np.pi), rel=0.003)
    assert [*linkfit.fit_modes(record).model.damping] == [damping]
    assert linkfit.fit_oscillator(record).parameters["damping_ratio"].value == damping


@pytest.mark.parametrize(("when", "rate"), [(3, 1.5), (4, 15), (5, 50)])
def test_a_late_hand_is_no_friction(when, rate):
    hand = np.exp(-rate * np.maximum(TIME - when, 0))
    values = (ring(12.3, 0.008, 0.4) + 0.5 * ring(47, 0.005, 0.4)) * hand
    model = linkfit.fit_modes(linkfit.Signals(TIME, values + noise(np.random.default_rng(0)))).model
    np.testing.assert_allclose(model.damping, [0.008, 0.005], rtol=0.01)


@pytest.mark.parametrize("flaw", ["drift", "a bounce among clipped crests"])
def test_an_oscillators_damping_survives(flaw):
    values = ring(12.3, 0.008, 0.4) + noise(np.random.default_rng(0))
    if flaw == "drift":
        values += 0.3 * np.exp(-(TIME - 0.4) / 1.5) * (TIME > 0.4) + 0.02 * TIME
    else:
        values = (values + 0.5 * ring(12.3, 0.008, 0.52)).clip(-0.9, 0.9)
    fit = linkfit.fit_oscillator(linkfit.Signals(TIME, values), measured="acceleration")
    assert fit.parameters["damping_ratio"].value == pytest.approx(0.008, rel=0.003)


@pytest.mark.parametrize("seed", range(4))
def test_the_misfit_of_a_curve_that_does_not_swing_is_no_drift(seed):
    values = (
        np.exp(-3 * TIME) + 0.3 * np.exp(-0.5 * TIME) + noise(np.random.default_rng(seed), 0.01)
    )
    fit = linkfit.fit_oscillator(linkfit.Signals(TIME, values), terms=["spring", "offset"], order=1)
    np.testing.assert_array_equal(fit.records[0].output, values[-len(fit.records[0].time) :])
