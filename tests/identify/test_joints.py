"""A joint that slips is one mode, and its friction is no hand, nor a hand its friction."""

import numpy as np
import pytest
from fixtures.joints import HERTZ, joint, ring_down

import linkfit
from linkfit.identify.onset import free_stretches

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
BOLTED = {"springs": np.full(8, 0.0125), "slips": 0.15 * (np.arange(8) + 0.5)}


def is_whole(record):
    (free,) = free_stretches(record.output)
    return free.rows.stop - free.rows.start > 0.95 * len(record.time)


def test_a_sound_joint_is_not_cut():
    rng = np.random.default_rng(0)
    assert all(is_whole(joint(rng)[0]) for _ in range(25))


@pytest.mark.parametrize("noise", [0.002, 0.02])
def test_friction_that_grows_at_rest_is_no_hand(noise):
    assert is_whole(ring_down(np.random.default_rng(1), 0.001, noise, 12, stribeck=(0.001, 0.002)))


@pytest.mark.parametrize("hand", [(7.2, 12, 0.003), (0, 3.6, 0.002), (3.6, 5.4, 0.002)])
def test_a_light_hand_on_a_joint_is_left_out(hand):
    record = ring_down(np.random.default_rng(2), 0.002, 0.003, 12, hand=hand, **BOLTED)
    (free,) = free_stretches(record.output)
    first, last = record.time[free.rows][[0, -1]]
    assert last - first > 6 and (last < hand[0] + 0.1 or first > hand[1] - 0.1)


@pytest.mark.parametrize(("spring", "slip"), [(0.05, 0.2), (0.01, 0.3)])
def test_a_noisy_slider_is_one_mode(spring, slip):
    record = ring_down(np.random.default_rng(1), 0.003, 0.02, 16, [spring], [slip])
    assert [*linkfit.fit_modes(record).model.frequencies] == [pytest.approx(HERTZ, rel=0.005)]


def test_error_bars_cover_the_damping_of_a_joint_that_sticks():
    rng, misses = np.random.default_rng(3), []
    for _ in range(6):
        record, damping, _ = joint(rng)
        found = linkfit.fit_modes(record).parameters["damping 1"]
        misses.append(abs(found.value - damping) / found.error)
    assert 0 < max(misses) < 3


def test_drag_alone_does_not_decide_the_damping_of_small_swings():
    whole = ring_down(np.random.default_rng(5), 0.002, 0.005, 12, hand=(3.6, 5.4, 0.002), **BOLTED)
    found = linkfit.fit_modes(whole, start=5.5).parameters["damping 1"]
    assert abs(found.value - 0.002) < 3 * found.error


@pytest.mark.parametrize("fit", [linkfit.fit_modes, linkfit.fit_oscillator])
def test_an_overload_beside_dry_friction_is_measured_rightly(fit):
    swing = ring_down(np.random.default_rng(0), 0.002, 0.0, 12, stribeck=(5e-4, 0))
    read = np.tanh(swing.output) + np.random.default_rng(6).normal(0, 0.003, len(swing.time))
    with pytest.warns(linkfit.LinkfitWarning, match=r"largest swing 2[345]% too small"):
        fit(linkfit.Signals(swing.time, read))


def test_two_modes_from_a_joints_first_cycles_are_doubted():
    fit = linkfit.fit_modes(joint(np.random.default_rng([13, 13]), "comes")[0])
    assert fit.model.count == 1 or "never beat" in fit.verdict


def test_the_verdict_says_that_dry_friction_raises_the_listed_damping():
    fit = linkfit.fit_modes(
        ring_down(np.random.default_rng(0), 0.002, 0.002, 9, stribeck=(2e-3, 0))
    )
    # At a swing of 1, dry friction adds 2/π of its force.
    assert fit.model.damping[0] > 0.01 and "from 0.33% at the largest swing" in fit.verdict
