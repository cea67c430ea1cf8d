import pytest

import linkfit
from linkfit.report.drawing import Drawing
from linkfit.viewer.looks import visual_shapes

LINK = """<link name="{0}">
  <visual><origin xyz="0.1 0 0"/><geometry><mesh filename="package://looks/{0}.obj"/></geometry></visual>
  <collision><geometry><box size="0.05 0.05 0.05"/></geometry></collision></link>"""
JOINT = """<joint name="{1}_joint" type="continuous"><parent link="{0}"/><child link="{1}"/>
  <origin xyz="0.3 0 0"/><axis xyz="0 0 1"/></joint>"""


def test_a_link_shows_its_visual_or_else_what_it_collides_with(tmp_path):
    file, package = tmp_path / "a/b/c/d/e/f/arm.urdf", tmp_path / "ws/looks"
    file.parent.mkdir(parents=True)
    package.mkdir(parents=True)
    parts = [*map(LINK.format, ("base", "upper", "lower")), JOINT.format("base", "upper")]
    file.write_text(f'<robot name="arm">{"".join(parts)}{JOINT.format("upper", "lower")}</robot>')
    for name in ("base", "upper"):
        (package / f"{name}.obj").write_text("v 0 0 0\nv 0.2 0 0\nv 0 0.1 0\nf 1 2 3\n")
    robot = linkfit.load(file)
    with pytest.warns(linkfit.LinkfitWarning, match="<visual> of lower is not shown"):
        looks = visual_shapes(robot, file, [tmp_path / "ws"])
    bodies = Drawing(robot, looks=looks).bodies
    assert len(bodies[0].faces) == 1 and bodies[0].vertices[:, 0].max() == pytest.approx(0.3)
    assert len(bodies[1].faces) == 12
    assert robot.mechanism.links["upper"].shapes[0].kind == "box"
