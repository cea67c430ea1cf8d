"""What acts on a decay in its first cycles, or bends its sensor, leaves the damping as it is."""

import numpy as np
import pytest
from fixtures.planted import DECAYS, decay
from fixtures.spoilt_decays import FLAWS, TIME, is_right, ring, spoilt
from hypothesis import given, strategies as st
from scipy.integrate import solve_ivp

import linkfit
from linkfit.identify.misfit import quiet_misfit
from linkfit.identify.onset import free_stretches
from linkfit.identify.overload import unbent

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")


def noisy(values):
    return linkfit.Signals(TIME, values + np.random.default_rng(0).normal(0, 0.003, len(TIME)))


def caught(cycle, other=0):
    return noisy((ring(10, 0.004) + other) * np.exp(-6 * (TIME - cycle / 10).clip(0)))


@pytest.mark.parametrize("flaw", [flaw for flaw in FLAWS if flaw != "hand"])
@pytest.mark.parametrize("trial", range(3))
def test_the_modes_survive(flaw, trial):
    truth = spoilt(flaw, np.random.default_rng([1, trial]))
    assert is_right(linkfit.fit_modes(truth.record, "accelerance").model, truth)


@pytest.mark.parametrize("flaw", FLAWS)
def test_an_oscillator_survives(flaw):
    truth = spoilt(flaw, np.random.default_rng(3), most_modes=1)
    found = linkfit.fit_oscillator(truth.record).parameters["damping_ratio"]
    assert found.value == pytest.approx(truth.damping, rel=0.03)


@pytest.mark.parametrize("cycle", [7.5, 9, 12])
def test_a_decay_ends_before_an_early_hand(cycle):
    with pytest.warns(linkfit.LinkfitWarning, match="where something acts on it"):
        model = linkfit.fit_modes(caught(cycle)).model
    assert [*model.damping] == [pytest.approx(0.004, rel=0.02)]


@pytest.mark.parametrize(
    ("held", "note"),
    [
        (0.8 * (TIME - 2).clip(0), "end at [12]"),
        (4 * TIME.clip(max=0.6), r"start at 0\.[67].*hand"),
    ],
)
def test_a_light_hand_or_one_that_lets_go_is_no_friction(held, note):
    with pytest.warns(linkfit.LinkfitWarning, match=note):
        model = linkfit.fit_modes(noisy(ring(10, 0.005) * np.exp(-0.1 * np.pi * held))).model
    assert [*model.damping] == [pytest.approx(0.005, rel=0.005)]


@pytest.mark.parametrize("trial", [0, 71])
def test_a_swing_that_fades_unevenly_is_not_three_modes(trial):
    truth = spoilt("let go", np.random.default_rng([7, trial]))
    assert linkfit.fit_modes(truth.record, "accelerance").model.count == 1


@pytest.mark.parametrize("hand", [(2.0, 9.0), (0.0, 2.0), (2.0, 2.8)])
def test_a_light_hand_is_found_beside_drag(hand):
    def slope(time, size):
        return -size * (0.13 + 0.3 * size + 0.3 * (hand[0] <= time < hand[1]))

    size = solve_ivp(slope, (0, 6), [1.0], t_eval=TIME, max_step=0.01).y[0]
    (free,) = free_stretches(noisy(size * np.cos(20 * np.pi * TIME)).output)
    first, last = TIME[free.rows][[0, -1]]
    assert last - first > 1.7 and (last < hand[0] + 0.05 or first > hand[1] - 0.05)


def test_three_close_modes_are_no_hand():
    planted = [(10, 0.005), (10.23, 0.0039), (10.373, 0.0051)]
    for sizes in np.random.default_rng(0).uniform(0.4, 1, (12, 3)):
        assert not free_stretches(noisy(sizes @ [ring(*one) for one in planted]).output)[0].is_cut


def test_a_mode_between_two_weak_ones_is_no_hand():
    values = ring(20, 0.004) + 0.15 * (ring(19.6, 0.004) + ring(20.4, 0.004))
    noise = np.random.default_rng(2).normal(0, 0.04, len(TIME))
    assert not free_stretches(values + noise)[0].is_cut


@pytest.mark.parametrize("trial", [80, 90])
def test_a_decay_that_a_hand_leaves_faint_is_not_ambient(trial):
    truth = spoilt("let go", np.random.default_rng([11, trial]))
    assert linkfit.fit_modes(truth.record, "accelerance").excitation == "decay"


def test_damping_that_the_small_swings_contradict_is_in_doubt():
    run = ring(10, 0.005)
    assert quiet_misfit(TIME, run, noisy(run).output - run) == 0
    faster = run * np.exp(-0.03 * (TIME - 4.5))
    assert quiet_misfit(TIME, run, faster - run) == pytest.approx(0.03, rel=0.1)


def test_a_hand_that_leaves_too_little_is_named():
    with pytest.raises(linkfit.LinkfitError, match=r"freely only from 0 to 0\.2.*a hand"):
        linkfit.fit_modes(caught(3, 0.4 * ring(27, 0.004)))


def test_three_cycles_of_one_mode_before_a_hand_are_enough():
    found = linkfit.fit_modes(caught(3)).parameters["damping 1"]
    assert abs(found.value - 0.004) < 3 * found.error < 0.001


def test_a_swing_that_grows_is_no_decay():
    growing = noisy(-np.expm1(-TIME) * np.sin(2 * np.pi * 10 * TIME))
    assert "grows" in linkfit.fit_oscillator(growing).failure


def test_friction_and_beats_make_no_turn():
    rng, alarms = np.random.default_rng(2), 0
    for trial in range(150):
        hertz, apart = rng.uniform(6, 60), 10 ** rng.uniform(-1.3, 0.5)
        first, second = (ring(hertz + more, rng.uniform(0.02, 0.16) / hertz) for more in (0, apart))
        rubbing = decay(rng, DECAYS[trial % len(DECAYS)], "displacement")[1]
        for record in (noisy(first + rng.uniform(-1, 1) * second), rubbing):
            first = free_stretches(record.output)[0]
            alarms += first.adjoins_a_force or "hand" in first.cause
    assert alarms <= 2


def test_an_overloaded_sensor_is_made_good():
    values = ring(12.3, 0.008) + 0.5 * ring(47, 0.005) + 0.4 * ring(131, 0.004)
    with pytest.warns(linkfit.LinkfitWarning, match=r"reads the largest swing 5\d% too small"):
        model = linkfit.fit_modes(noisy(0.9 * np.tanh(values / 0.9)), "accelerance").model
    np.testing.assert_allclose(model.frequencies, [12.3, 47, 131], rtol=1e-4)
    np.testing.assert_allclose(model.damping, [0.008, 0.005, 0.004], rtol=0.01)


@pytest.mark.parametrize("kind", DECAYS)
@pytest.mark.parametrize("measured", ["displacement", "acceleration"])
def test_a_structure_that_is_not_linear_is_no_overload(kind, measured):
    plant, record = decay(np.random.default_rng(0), kind, measured)
    free = record.part(free_stretches(record.output)[0].rows)
    pole = -plant.weights.get("viscous", 0.1) / 2 + 1j * np.sqrt(plant.weights["spring"])
    assert unbent(free, np.array([pole])) is None


def test_a_sensor_that_gives_way_on_one_side_is_made_good():
    values = ring(10, 0.005)
    record = noisy(np.where(values > 0, 0.7 * np.tanh(values / 0.7), values))
    assert [*linkfit.fit_modes(record).model.damping] == [pytest.approx(0.005, rel=0.005)]
    found = linkfit.fit_oscillator(record).parameters["damping_ratio"]
    assert found.value == pytest.approx(0.005, rel=0.005)


def test_error_bars_allow_for_an_overload_that_was_made_good():
    misses = []
    for seed in range(8):
        noise = np.random.default_rng(seed).normal(0, 0.003, len(TIME))
        record = linkfit.Signals(TIME, 0.7 * np.tanh(ring(10, 0.005) / 0.7) + noise)
        found = linkfit.fit_modes(record).parameters["damping 1"]
        misses.append((found.value - 0.005) / found.error)
    assert 0.5 < np.sqrt(np.mean(np.square(misses))) < 1.6


@pytest.mark.parametrize("fit", [linkfit.fit_modes, linkfit.fit_oscillator])
def test_an_overload_on_a_structure_that_is_not_linear_is_named(fit, recwarn):
    size = np.exp(-0.3 * TIME)
    values = size * np.sin(2 * np.pi * 10 * TIME + 1.5 * size**2)
    fit(noisy(values))
    assert not any("overloaded" in str(note.message) for note in recwarn)
    fit(noisy(0.9 * np.tanh(values / 0.9)))
    assert any("overloaded" in str(note.message) for note in recwarn)


def test_a_cut_at_the_start_names_no_blow_that_was_not_there():
    from_a_node = noisy(ring(10, 0.005) - ring(10.4, 0.006))
    assert "blow" not in free_stretches(from_a_node.output)[0].cause


@pytest.mark.parametrize("limit", [0.4, 0.6])
def test_a_decay_that_is_clipped_for_long_is_still_a_decay(limit):
    fit = linkfit.fit_modes(noisy(ring(10, 0.005).clip(-limit, limit)))
    assert fit.excitation == "decay" and [*fit.model.damping] == [pytest.approx(0.005, rel=0.005)]


@pytest.mark.parametrize("hertz", [7, 9, 12])
def test_a_burst_beside_the_resonance_is_no_mode(hertz):
    force = np.sin(2 * np.pi * hertz * (TIME - 0.2)) * ((TIME > 0.2) & (0.2 + 10 / hertz > TIME))
    values = np.convolve(force, ring(10, 0.005))[: len(TIME)]
    model = linkfit.fit_modes(noisy(values / values.max())).model
    assert [*model.frequencies, *model.damping] == pytest.approx([10, 0.005], rel=0.005)


def test_a_swing_that_hardly_fades_is_still_a_decay():
    fit = linkfit.fit_modes(noisy(ring(10, 0.0004)))
    assert fit.excitation == "decay" and [*fit.model.damping] == [pytest.approx(4e-4, rel=0.02)]


@given(st.integers(0, 2**32 - 1))
def test_any_record_has_stretches_within_it(seed):
    rng = np.random.default_rng(seed)
    values = spoilt(rng.choice(FLAWS), rng).record.output[: rng.integers(1, 1500)].copy()
    if rng.random() < 0.3:
        values[rng.integers(len(values)) :] = 0
    if rng.random() < 0.3:
        values[np.abs(values) > rng.uniform(0.2, 1)] = np.nan
    for stretch in free_stretches(values.round(rng.integers(1, 5))):
        assert 0 <= stretch.rows.start < stretch.rows.stop <= len(values)


def test_an_overload_is_made_good_beside_a_mode_above_the_band():
    values = ring(166, 0.0008) + 0.06 * ring(27, 0.0003) + 0.15 * ring(452, 0.001)
    model = linkfit.fit_modes(noisy(0.8 * np.tanh(values / 0.8)), "accelerance").model
    np.testing.assert_allclose(model.frequencies, [27, 166], rtol=1e-3)
    assert model.damping[1] == pytest.approx(0.0008, rel=0.02)


def test_an_overload_that_is_not_made_good_has_its_mixed_tones_named(monkeypatch):
    monkeypatch.setattr("linkfit.identify.normal_modes.fit.unbent", lambda decay, poles: None)
    values = ring(12.3, 0.008) + 0.5 * ring(47, 0.005) + 0.4 * ring(131, 0.004)
    fit = linkfit.fit_modes(noisy(0.9 * np.tanh(values / 0.9)), "accelerance")
    np.testing.assert_allclose(fit.model.frequencies[:3], [12.3, 47, 131], rtol=0.002)
    assert len(fit.not_modes.harmonics) > 15 and fit.model.count <= 4
    assert "overloaded sensor" in fit.verdict


@pytest.mark.parametrize("limit", [1.5, 1.75, 2.0])
def test_the_first_crests_of_an_overload_are_no_bounce(limit):
    planted = [(30.5, 0.035, 0.5), (48.4, 0.028, 0.8), (115.2, 0.02, 0.4)]
    values = sum(size * ring(hertz, damping, 0.256) for hertz, damping, size in planted)[:3000]
    read = limit * np.tanh(values / limit) + np.random.default_rng(0).normal(0, 0.0025, 3000)
    with pytest.warns(linkfit.LinkfitWarning, match="That is made good"):
        model = linkfit.fit_modes(linkfit.Signals(TIME[:3000], read), "accelerance").model
    np.testing.assert_allclose(model.damping, [0.035, 0.028, 0.02], rtol=0.015)


@pytest.mark.parametrize("seed", range(4))
def test_a_breeze_in_the_tail_leaves_the_damping_determined(seed):
    breeze = np.convolve(np.random.default_rng(seed).normal(size=12000), ring(17, 0.008), "valid")
    values = ring(17, 0.008) + 0.01 * breeze[: len(TIME)] / breeze.std()
    found = linkfit.fit_modes(noisy(values)).parameters["damping 1"]
    assert abs(found.value - 0.008) < 3 * found.error < 0.008


def test_a_sharp_mode_beside_twice_the_mains_is_no_hum():
    time, rng = np.arange(948) / 2048, np.random.default_rng(0)
    poles = 2 * np.pi * np.array([42, 117]) * (1j - np.array([0.003, 0.002]))
    values = np.exp(time[:, None] * poles).imag @ [[10, 6], [6, -6.6]]
    for _ in range(5):
        read = values + rng.normal(0, 0.03, values.shape)
        fit = linkfit.fit_modes([linkfit.Signals(time, one) for one in read.T], "accelerance")
        assert not fit.not_modes.hum


def test_a_swing_in_ninety_rows_is_a_mode():
    model = linkfit.fit_modes(noisy(ring(119, 0.02)).part(slice(90))).model
    assert [*model.frequencies, *model.damping] == pytest.approx([119, 0.02], rel=0.02)


@pytest.mark.parametrize("other", [0, 1])
def test_a_mode_beside_the_mains_that_fades_in_a_short_record_is_no_hum(other):
    values = ring(60.3, 0.006) + other * ring(171, 0.002)
    fit = linkfit.fit_modes(noisy(values).part(slice(600)), "accelerance")
    assert not fit.not_modes.hum and fit.model.damping[0] == pytest.approx(0.006, rel=0.01)
