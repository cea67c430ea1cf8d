"""Paths, from fixed starts."""

import numpy as np
import pytest
from fixtures.solvers import assert_reaches, case

from linkfit import LinkfitWarning


def test_branch_jump_case():
    ik, expected = case("branch_jump")
    path = ik.solve_path(expected["path"], near=expected["seed"])
    np.testing.assert_allclose(path.q, expected["expect_q"], atol=1e-8)
    assert path.first_break is None and path.largest_step <= expected["max_joint_step"]


def test_a_path_takes_the_turn_that_lasts_and_says_so(ur):
    q = np.linspace([0.3, -1, 1.2, 0.4, 1, 5.0], [0.5, -1, 1.2, 0.4, 1, 9.0], 100)
    with pytest.warns(LinkfitWarning, match="starts far from `near=`"):
        path = ur.solve_path(ur.robot.forward_kinematics(q), near=q[0])
    assert path.solved.all() and path.largest_step < 0.1
    assert_reaches(ur.robot, path.q, ur.robot.forward_kinematics(q))


def test_a_path_names_the_row_that_breaks(ur):
    q = np.linspace([0.3, -1, 1.2, 0.4, 1, 0], [0.5, -1, 1.2, 0.4, 1, 1], 20)
    leap, away = q.copy(), ur.robot.forward_kinematics(q)
    leap[12:, 0] += 2
    away[5, 0, 3] += 5
    paths = ur.solve_path([ur.robot.forward_kinematics(leap), away], near=q[0])
    assert paths.first_break.tolist() == [12, 5]
    assert paths.status[1, 4:7].tolist() == ["solved", "out_of_reach", "path_break"]
    assert np.isnan(paths.q[0, 12:]).all() and paths.solved[0, :12].all()


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@pytest.mark.parametrize("name", ["ur", "panda"])
def test_paths_that_the_arm_can_make_are_followed(name, request):
    ik = request.getfixturevalue(name)
    starts, ends = (ik.robot.random_configurations(60, seed) for seed in (0, 1))
    starts[::3, 4] = 0.0  # On the UR5e, a singular start.
    poses = ik.robot.forward_kinematics(np.linspace(starts, ends, 300, axis=1))
    paths = ik.solve_path(poses)
    assert paths.solved.all() and paths.largest_step.max() <= 0.5
