"""A brief job's search is interpreted and has no covers, and still gives the usual answers."""

import os
import subprocess
import sys

import numpy as np
import pytest

import linkfit

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")


@pytest.mark.parametrize(("name", "learn"), [("ur5e", False), ("ur5e", True), ("panda", False)])
def test_it_gives_the_compiled_searchs_answers(name, learn):
    robot = linkfit.load(name)
    usual = linkfit.learn_ik(robot, learn=learn, progress=False)
    q = np.random.default_rng(0).uniform(robot.lower, robot.upper, (30, len(robot.lower)))
    poses = robot.forward_kinematics(q)
    poses[0, :3, 3], poses[1, :3, 3], poses[2, 0, 0] = 5, [0, 0, 0.15], np.nan
    for call in (
        lambda ik: ik.solve(poses),
        lambda ik: ik.solve(poses, q + 0.3),
        lambda ik: ik.solve(poses[:, :3, 3]),
        lambda ik: ik.solve_all(poses),
    ):
        expected, found = call(usual), call(usual.for_brief_job())
        np.testing.assert_array_equal(found.q, expected.q)
        assert (found.status == expected.status).all() and 20 < found.solved.sum() < 29
    assert "in_collision" in found.status


def test_a_path_by_geometry_alone_is_the_same():
    robot = linkfit.load("panda")
    usual = linkfit.learn_ik(robot, learn=False, collisions=False)
    poses = robot.forward_kinematics(np.linspace(*robot.random_configurations(2), 30))
    found = usual.for_brief_job().solve_path(poses)
    np.testing.assert_array_equal(found.q, usual.solve_path(poses).q)
    assert found.solved.any()


def test_a_first_small_table_needs_no_covers_and_no_compiled_search(tmp_path):
    (tmp_path / "poses.csv").write_text("x,y,z\n0.4,0.1,0.3\n0.2,-0.3,0.5\n")
    caches = {"LINKFIT_CACHE": str(tmp_path / "own"), "NUMBA_CACHE_DIR": str(tmp_path / "loops")}
    words = [sys.executable, "-m", "linkfit", "ik", "ur5e", "poses.csv", "-o", "joints.csv"]
    done = subprocess.run(words, cwd=tmp_path, env=os.environ | caches, capture_output=True)
    assert b"No answer touches" in done.stdout and done.returncode == 0
    assert not [*tmp_path.rglob("*.cover")]
    assert [path.name.split("-")[0] for path in tmp_path.rglob("*.nbi")] == ["bare._lower"]
