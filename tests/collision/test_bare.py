"""The true geometry alone gives the verdicts that the covers lead to."""

import numpy as np
import pytest
import trimesh
from fixtures import judge

import linkfit
from linkfit.robot.checkers import bare_arm

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

PLUNGER = """<robot name="plunger">
<link name="base"><collision><geometry><mesh filename="block.stl"/></geometry></collision></link>
<link name="carriage"/>
<link name="pin"><collision><geometry>{}</geometry></collision></link>
<joint name="x" type="prismatic"><origin xyz="1 0 0"/><parent link="base"/><child link="carriage"/>
  <limit lower="-1" upper="1" velocity="1" effort="1"/></joint>
<joint name="z" type="prismatic"><axis xyz="0 0 1"/><parent link="carriage"/><child link="pin"/>
  <limit lower="-1" upper="1" velocity="1" effort="1"/></joint></robot>"""


def bare(robot):
    return bare_arm(robot.mechanism, robot.setup, robot.chain)


def assert_agrees(robot, count):
    lower, upper = np.clip([robot.lower, robot.upper], -7, 7)
    q = np.random.default_rng(0).uniform(lower, upper, (count, len(lower)))
    arm, expected = bare(robot), robot.collides(q)
    assert arm.left_out == robot.checker().arm.left_out
    assert (arm.touching(q)[:, 0].astype(bool) == expected).all()
    return expected


@pytest.mark.parametrize(
    ("name", "choice"),
    [("ur5e", {}), ("panda", {}), ("ur5e", {"lock": {"elbow_joint": 3.0}})],
)
def test_the_built_in_arms(name, choice):
    assert assert_agrees(linkfit.load(name, **choice), 1000).any()


def test_an_arm_of_every_kind_of_shape(shaped):
    assert assert_agrees(shaped[0], 1000).any()


@pytest.mark.skipif(not judge.SHARED.exists(), reason="needs the sample robots")
@pytest.mark.parametrize("name", ["panda", "ur5"])
def test_real_meshes(name):
    assert assert_agrees(judge.meshed_arm(name)[0], 500).any()


@pytest.mark.parametrize("pin", ['<sphere radius=".01"/>', '<mesh filename="pin.stl"/>'])
def test_a_part_wholly_inside_a_mesh_touches_it(tmp_path, pin):
    trimesh.creation.box([0.3, 0.3, 0.3]).export(tmp_path / "block.stl")
    trimesh.creation.box([0.02, 0.02, 0.02]).export(tmp_path / "pin.stl")
    (path := tmp_path / "plunger.urdf").write_text(PLUNGER.format(pin))
    between = bare(linkfit.load(path)).touching(np.array([[-0.95, 0.02], [-0.8, 0.0]]))
    assert between.tolist() == [["base", "pin"], [None, None]]
