"""The view's behaviour, with no browser."""

from html import escape
from unittest.mock import Mock

import numpy as np
import pytest

import linkfit
from linkfit.api.trajectories import rows_of
from linkfit.viewer.session import Session

START = [0, -1.57, 1.57, -1.57, -1.57, 0]


def aim(viewer, position):
    viewer.panel.position.value, viewer.panel.angles.value = str(position)[1:-1], "180, 0, 0"
    viewer._typed()


def pick(viewer, index):
    viewer.panel.branch.value = viewer.panel.branch.options[index]
    viewer._picked()


def test_the_saved_motion_goes_from_the_start_to_the_chosen_branch(open_view, cell, tmp_path):
    viewer, client = open_view(cell, start=START), Mock()
    aim(viewer, (0.4, -0.3, 0.3))
    pick(viewer, 1)
    viewer.plan()
    viewer.save(client)
    name, data = client.send_file_download.call_args.args
    (tmp_path / name).write_bytes(data)
    q = np.loadtxt(tmp_path / name, delimiter=",", skiprows=1)[[0, -1], 1:7]
    assert q == pytest.approx(np.array([START, viewer.branches[1].q]))
    assert linkfit.check(cell.robot, tmp_path / name, scene=cell.scene).ok


@pytest.mark.parametrize(
    "change",
    [lambda v: aim(v, (0.4, -0.2, 0.3)), lambda v: pick(v, 1), lambda v: v.restart()],
    ids=["target", "branch", "start"],
)
def test_a_motion_that_is_out_of_date_cannot_be_saved(open_view, cell, change):
    viewer, client = open_view(cell, start=START), Mock()
    aim(viewer, (0.4, -0.3, 0.3))
    viewer.plan()
    assert viewer.panel.save.visible
    change(viewer)
    viewer.save(client)
    assert not viewer.panel.save.visible and not client.send_file_download.called


def test_a_branch_that_touches_is_named_as_text_and_gets_no_motion(open_view, cell, post):
    viewer = open_view(cell, start=START)
    aim(viewer, (0.2, 0.62, 0.3))
    pick(viewer, next(k for k, one in enumerate(viewer.branches) if post in one.remark))
    assert viewer.panel.plan.disabled
    viewer.plan()
    assert viewer.planned is None
    for place in (viewer.panel.branches, viewer.panel.account):
        assert escape(post) in place.content and "<img" not in place.content


def test_a_target_out_of_reach_says_why(open_view, cell):
    viewer = open_view(cell, start=START)
    aim(viewer, (3.0, 0.0, 0.0))
    assert "out_of_reach" in viewer.panel.joints.content and viewer.panel.plan.disabled


@pytest.mark.parametrize("text", ["0.4, -0.3", "0,4, -0,3, 0,3", "0.4, -, 0.3", "nan, 0, 0", ""])
def test_a_field_that_is_not_three_numbers_leaves_nothing_to_plan_to(open_view, cell, text):
    viewer = open_view(cell, start=START)
    viewer.panel.position.value = text
    viewer._typed()
    assert viewer.chosen is None and "three numbers" in viewer.panel.joints.content


def test_a_trajectory_is_judged_between_its_rows_and_played(open_view, cell, post, until):
    through = np.array([START, [1.57, *START[1:]]])
    viewer = open_view(cell, rows_of(cell.robot, through, [0, 1.0], None, None))
    assert escape(post) in viewer.panel.account.content and viewer.panel.to_fault.visible
    viewer.go_to_fault()
    assert cell.robot.clearance(viewer.player.q, cell.scene).distance < 1e-3
    assert "touches" in viewer.panel.nearest.content
    viewer.player.play_or_pause()
    until(viewer, lambda: not viewer.player.is_playing)
    assert viewer.player.q == pytest.approx(through[-1]) and viewer.panel.moment.value == 1


def test_an_arm_of_unknown_shape_is_shown_in_its_scene_and_says_so(open_view, cell):
    jack = linkfit.load("jack")
    rows = rows_of(jack, [[0, 0.5, 0.5], [1, 0.5, 0.5]], None, None, None)
    viewer = open_view(Session(jack, cell.scene), rows)
    assert "--link-radius" in viewer.panel.notice.content
    assert "nothing is proved of collisions" in viewer.panel.account.content
    assert viewer.panel.moment.label == "Row"
