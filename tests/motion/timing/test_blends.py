import numpy as np
import pytest
from hypothesis import given, strategies as st

from linkfit.motion.cubics import subdivided
from linkfit.motion.timing.blends import blended, joint_by_joint, least_times, with_stops

RATES = np.array([[2.0], [10.0], [200.0]])


def assert_smooth_and_within(motion, rates):
    before, after = (motion.at(motion.times + side * 1e-10) for side in (-1, 1))
    # Two joints' breaks that are within 1e-5 s count as one.
    for order, step in enumerate((1e-8, 1e-7, 2e-5 * rates[2].max())):
        np.testing.assert_allclose(before[order], after[order], atol=step)
    _, *derivatives = motion.at(subdivided(motion.times, 20, 1e-7))
    assert (np.abs(derivatives).max(axis=1) <= rates * (1 + 1e-7)).all()
    np.testing.assert_allclose(motion.at(motion.times[[0, -1]])[1:3], 0, atol=1e-8)


@pytest.mark.parametrize(
    ("distance", "seconds"),
    [
        (3.0, 3 / 2 + 0.2 + 0.05),
        (0.2, 0.05 + np.sqrt(0.05**2 + 0.08)),
        (0.01, (0.32 / 200) ** (1 / 3)),
    ],
    ids=["at full speed", "at full acceleration", "at full jerk"],
)
def test_one_joint_takes_the_least_time(distance, seconds):
    assert least_times(np.array([-distance]), RATES) == pytest.approx([seconds])
    assert seconds <= blended(np.array([[0], [distance]]), RATES).duration < 1.003 * seconds


@given(st.integers(0, 10**6), st.integers(2, 8), st.sampled_from([1e-5, 0.01, 2.0]))
def test_any_polygon_keeps_the_limits_and_its_hull(seed, count, size):
    rng = np.random.default_rng(seed)
    vertices, rates = size * rng.normal(size=(count, 3)), RATES * rng.uniform(0.1, 3, (3, 3))
    for motion in (blended(vertices, rates), joint_by_joint(*vertices[[0, -1]], rates)):
        assert_smooth_and_within(motion, rates)
        least, most = motion.extremes()
        assert (least >= vertices.min(axis=0) - 1e-12).all()
        assert (most <= vertices.max(axis=0) + 1e-12).all()
        np.testing.assert_allclose(
            motion.at(motion.times[[0, -1]])[0], vertices[[0, -1]], atol=1e-11
        )


def test_with_stops_it_keeps_to_the_edges():
    motion = blended(with_stops(np.array([[0, 0], [1, 0], [1, 2.0]])), RATES.repeat(2, axis=1))
    q = motion.at(np.linspace(0, motion.duration, 2000))[0]
    assert np.minimum(np.abs(q[:, 1]), np.abs(q[:, 0] - 1)).max() < 1e-12
