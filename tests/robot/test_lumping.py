import numpy as np
from fixtures.arms import random_urdf
from hypothesis import given, settings, strategies as st

import linkfit
from linkfit.files.urdf.reader import parse_urdf
from linkfit.robot.lumping import lumped_inertias


@settings(max_examples=10)
@given(st.text("rp", min_size=1, max_size=5), st.integers(0, 999))
def test_lumped_inertias_give_the_same_efforts(kinds, seed):
    rng = np.random.default_rng(seed)
    robot = linkfit.load(parse_urdf(random_urdf(rng, kinds), "arm"))
    network = robot.network("inverse_dynamics")
    state = dict(zip("qva", rng.normal(size=(3, 20, len(kinds))), strict=True))
    lumped = network(**state, inertias=lumped_inertias(robot.chain))
    np.testing.assert_allclose(lumped["tau"], network(**state)["tau"], atol=1e-10)


def test_they_spare_a_fifth_of_a_real_arms_operations():
    robot = linkfit.load("ur5e")
    assert robot.compiled("mass_matrix").size < 0.8 * robot.network("mass_matrix").bind().size
