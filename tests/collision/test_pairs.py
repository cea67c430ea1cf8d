"""Pairs that can truly collide are checked, whatever is locked, limited or left bare."""

import numpy as np
import pytest

import linkfit

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

GIMBAL = """<robot name="gimbal">
<link name="stand"><collision><geometry><box size=".4 .3 .2"/></geometry></collision></link>
<link name="yoke"/>
<link name="boom">
  <collision><origin xyz=".3 0 0"/><geometry><box size=".6 .05 .05"/></geometry></collision></link>
<joint name="pan" type="continuous"><origin xyz="0 0 .2"/><axis xyz="0 0 1"/>
  <parent link="stand"/><child link="yoke"/></joint>
<joint name="tilt" type="revolute"><axis xyz="0 1 0"/><parent link="yoke"/><child link="boom"/>
  <limit lower="-1.5" upper="1.5" velocity="1" effort="100"/></joint></robot>"""
# The shoulder is off the column by less than two radii of 50 mm.
OFFSET = """# standard DH
name,a [mm],alpha [deg],d [mm],theta [deg],lower [deg],upper [deg]
j1,70,-90,350,q1,-180,180
j2,360,0,0,q2,-180,180
j3,300,0,0,q3,-150,150
"""


@pytest.mark.parametrize(
    "choice",
    [
        {"limit": {"wrist_1_joint": (1.3, 1.8), "wrist_2_joint": (2.3, 2.7)}},
        {"lock": {"elbow_joint": 3.0}},
    ],
)
def test_a_narrow_range_frees_no_posture(choice):
    whole, confined = linkfit.load("ur5e"), linkfit.load("ur5e", **choice)
    q = np.random.default_rng(0).uniform(confined.lower, confined.upper, (500, len(confined.lower)))
    touching = whole.collides(np.insert(q, 2, 3.0, axis=1) if "lock" in choice else q)
    assert touching.mean() > 0.9 and (confined.collides(q) == touching).all()


def test_links_either_side_of_a_bare_gimbal_are_checked(tmp_path):
    (path := tmp_path / "gimbal.urdf").write_text(GIMBAL)
    assert linkfit.load(path).collides([[0, 0], [0, 0.6]]).tolist() == [False, True]


def test_a_capsule_cannot_pass_through_one_that_its_hub_overlaps(tmp_path):
    (path := tmp_path / "offset.dh").write_text(OFFSET)
    robot = linkfit.load(path, link_radius=0.05)
    q = np.radians([[0, 0, 0], [0, -90, 0], [0, 125, 0]])
    assert robot.collides(q).tolist() == [False, False, True]


def test_capsules_go_round_a_locked_elbow(tmp_path):
    (path := tmp_path / "offset.dh").write_text(OFFSET)
    robot = linkfit.load(path, link_radius=0.05, lock={"j3": np.pi / 2})
    elbow = {"name": "elbow", "shape": "sphere", "radius": 0.01, "position": [0.43, 0, 0.35]}
    assert robot.collides([0, 0], linkfit.load_scene([elbow]))
