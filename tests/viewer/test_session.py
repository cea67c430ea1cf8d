import numpy as np
import pytest

import linkfit
from linkfit.robot.frames import pose_from_xyz_rpy
from linkfit.viewer.session import Session

BEHIND_THE_POST = pose_from_xyz_rpy([0.2, 0.62, 0.3], [np.pi, 0, 0])
START = np.array([0, -1.57, 1.57, -1.57, -1.57, 0])


def test_every_branch_is_listed_with_what_it_touches(cell, post):
    branches = cell.branches(BEHIND_THE_POST, START)
    q = np.array([one.q for one in branches])
    assert len(q) == 8
    assert np.abs(cell.robot.forward_kinematics(q) - BEHIND_THE_POST).max() < 1e-5
    touching = [one.contact is not None for one in branches]
    assert touching == list(cell.robot.collides(q, cell.scene)) == sorted(touching)
    assert {"free", f"forearm_link touches {post}"} <= {one.remark for one in branches}


def test_a_branch_through_the_mounting_plane_says_so_and_comes_later(ur5e):
    target = pose_from_xyz_rpy([0.6, 0, 0.05], [np.pi, 0, 0])
    remarks = [one.remark for one in Session(ur5e).branches(target, START)]
    assert remarks[0] == "free" and "free, below the base" in remarks


def test_a_redundant_arm_shows_the_free_branches_that_the_solver_finds():
    panda = linkfit.load("panda")
    ball = {"name": "ball", "shape": "sphere", "radius": 0.1, "position": [0, 0, 0.75]}
    session = Session(panda, linkfit.load_scene({"obstacles": [ball]}))
    target = pose_from_xyz_rpy([0.4, 0, 0.4], [np.pi, 0, 0])
    branches = session.branches(target, np.array([0, -0.4, 0, -2, 0, 1.6, 0.8]))
    touching = panda.collides([one.q for one in branches], session.scene)
    assert touching.any() and not touching[0]
    assert list(touching) == [one.contact is not None for one in branches]


@pytest.mark.parametrize(("name", "collisions"), [("jack", True), ("ur5e", False)])
def test_what_is_not_checked_is_never_called_free(name, collisions):
    session = Session(linkfit.load(name), collisions=collisions)
    home = session.home()
    branches = session.branches(np.array([0.3, 0.2, 0.4]), home)
    assert branches and all(one.remark.startswith("not checked") for one in branches)
    assert session.nearest(home) == (False, [])


def test_the_start_is_free_and_far_from_singular_with_no_net_trained(cell, tmp_path, monkeypatch):
    monkeypatch.setattr("linkfit.api.learning._cache_path", lambda *_: tmp_path / "none.linkfit")
    monkeypatch.delattr("linkfit.api.learning._train")
    home = Session(cell.robot, cell.scene).home()
    assert not cell.robot.collides(home, cell.scene)
    assert np.linalg.svd(cell.robot.jacobian(home), compute_uv=False).min() > 0.1


def test_a_known_net_is_used(ur5e):
    linkfit.learn_ik(ur5e, progress=False)
    assert Session(ur5e)._geometric.proposer is not None


def test_the_scene_is_told_apart_from_the_arms_own_clearance(cell, post):
    is_touching, lines = cell.nearest(START)
    assert not is_touching and len(lines) == 2
    is_touching, lines = cell.nearest(np.array([0.7, -1.57, 1.57, -1.57, -1.57, 0]))
    assert is_touching and lines[0].startswith("Contact") and post in lines[0]
