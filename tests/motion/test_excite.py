import numpy as np
import pytest
from fixtures.arms import CASES
from fixtures.crane import HOME, box, crane, under
from fixtures.motions import assert_keeps_limits

import linkfit
from linkfit import Limits, excite


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return crane(tmp_path_factory.mktemp("crane"))


def test_it_stays_in_its_box_at_half_speed_and_uses_it():
    robot, room = linkfit.load(CASES / "prismatic.urdf"), np.array([-0.7, -0.7, 0, 0.7, 0.7, 1.1])
    motion = excite(robot, Limits(box=room, effort=[200] * 3), duration=8, collisions=False)
    assert_keeps_limits(motion, robot)
    points = robot.skeleton(motion.position)[:, 1:]
    assert (room[:3] - 1e-6 <= points).all() and (points <= room[3:] + 1e-6).all()
    assert (np.abs(motion.velocity) <= 1).all() and np.abs(motion.velocity[:, 1]).max() > 0.7


def test_it_asks_for_its_room_and_for_the_shapes(arm):
    held = {"name": "peg", "shape": "sphere", "radius": 0.01, "position": [0, 0, 0]}
    for scene in (None, linkfit.load_scene([held | {"attached": True}])):
        with pytest.raises(linkfit.LinkfitError, match="`box=`.*`scene=`"):
            excite(arm[0], scene=scene)
    with pytest.raises(linkfit.LinkfitError, match="`link_radius=`.*`collisions=False`"):
        excite(linkfit.load(CASES / "prismatic.urdf"), Limits(box=[-1, -1, 0, 1, 1, 2], effort=200))


@pytest.mark.parametrize("xmin", [-0.5, -np.inf])
def test_an_arm_with_no_inertias_is_excited_within_its_acceleration_limit(tmp_path, xmin):
    (tmp_path / "arm.csv").write_text("# standard DH\na,alpha,d\n0.4,0,0.1\n0.3,1.57,0\n0.2,0,0\n")
    robot = linkfit.load(tmp_path / "arm.csv")
    limits = Limits(velocity=1, acceleration=2, box=[xmin, -np.inf, -np.inf, *[np.inf] * 3])
    motion = excite(robot, limits, duration=4, collisions=False)
    assert motion.effort is None and 1.5 < np.abs(motion.acceleration).max() <= 2
    assert robot.skeleton(motion.position)[..., 0].min() >= xmin - 1e-6


def test_it_sweeps_widely_between_thin_obstacles(arm):
    robot, judge = arm
    cell = [under(-0.01), box("sheet", [0.002, 3, 3], [-0.4, 0, 0])]
    cell.append(box("wire", [0.004, 0.004, 3], [0.3, 0.45, 0]))
    motion = excite(robot, duration=8, start=HOME, scene=linkfit.load_scene(cell), margin=0.01)
    assert_keeps_limits(motion, robot)
    assert judge.place(cell).distance(motion.position[::4]).min() >= 0.01
    assert (np.ptp(motion.position, axis=0) > 1).all()
    np.testing.assert_array_equal(motion.position[[0, -1]], [HOME, HOME])


def test_a_box_holds_the_shapes_and_a_default_start_outside_it_is_replaced(arm):
    robot, judge = arm
    walls = [under(0), box("wall", [1, 9, 9], [1.1, 0, 0]), box("roof", [9, 9, 1], [0, 0, 1.6])]
    with pytest.warns(linkfit.LinkfitWarning, match="starts at") as notes:
        motion = excite(robot, Limits(box=[-2, -2, 0, 0.6, 2, 1.1]), duration=4)
    assert not judge.place(walls).collides(motion.position[::4]).any()
    told = str(notes[0].message).partition("starts at ")[2].partition(". ")[0]
    np.testing.assert_array_equal(motion.position[0], np.array(told.split(","), float))
