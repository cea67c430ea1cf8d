"""A model file carries its shapes, and they follow its fits."""

from dataclasses import replace

import numpy as np
import pytest
from fixtures.arms import MODELS
from fixtures.meshes import arm, assert_same_points, mesh, obj, placed, solid, write

import linkfit
from linkfit.files.model import container
from linkfit.files.model.container import Section, read_sections, write_sections
from linkfit.identify.calibration.placing import with_moves
from linkfit.robot import frames
from linkfit.robot.chain import link_frames
from linkfit.robot.changes import with_inertias
from linkfit.robot.shapes import shape_notes

PART = solid(mesh("package://parts/part.obj"), '<origin xyz="0.1 0.2 0.3" rpy="0.4 0.5 0.6"/>')
SRDF = '<robot name="arm"><disable_collisions link1="upper" link2="tool0"/></robot>'


@pytest.fixture
def robot(tmp_path):
    write(tmp_path / "parts/part.obj", obj())
    text = arm(PART + solid('<cylinder radius="0.1" length="0.2"/>'), tool=PART)
    return linkfit.load(
        write(tmp_path / "arm.urdf", text),
        tool=[0, 0, 0.15],
        srdf=write(tmp_path / "arm.srdf", SRDF),
        link_radius="40mm",
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "arm.linkfit"


def described(robot):
    return {
        name: [(shape.digest, shape.pose.round(12).tolist()) for shape in link.shapes]
        for name, link in robot.mechanism.links.items()
    }


def on_its_body(robot, link):
    T_body_link = link_frames(robot.mechanism, robot.setup)[link].T_body_link
    return placed(robot.mechanism.links[link].shapes[0].moved(T_body_link))


def calibrated(robot):
    moves = np.random.default_rng(0).normal(0, 0.01, (3, 2, 3))
    return with_moves(robot, [frames.pose_from_xyz_rpy(*move) for move in moves], corrects_tip=True)


def without_shapes(path):
    sections = read_sections(path)
    del sections["shapes"]
    write_sections(path, sections)


def test_a_model_needs_no_other_file(robot, path, tmp_path):
    linkfit.save(robot, path)
    (tmp_path / "parts/part.obj").unlink()
    again = linkfit.load(path)
    assert described(again) == described(robot)
    assert again.mechanism.unchecked == {frozenset(["upper", "tool0"])}
    assert again.setup.link_radius == 0.04
    assert sum(name.endswith("vertices") for name in read_sections(path)["shapes"].arrays) == 1


def test_options_take_the_place_of_the_models(robot, path, tmp_path):
    linkfit.save(robot, path)
    write(tmp_path / "parts/part.obj", obj().replace("0.25", "0.5"))
    srdf = write(tmp_path / "other.srdf", SRDF.replace("upper", "base"))
    again = linkfit.load(path, srdf=srdf, link_radius=0.1, packages=tmp_path)
    assert again.mechanism.unchecked == {frozenset(["base", "tool0"])}
    assert again.setup.link_radius == 0.1 and described(again) == described(robot)


def test_shapes_stay_on_their_bodies_when_the_tool_is_folded_into_the_tip(robot, path, tmp_path):
    fitted = calibrated(robot)
    fitted = with_inertias(fitted, np.tile([1, 0, 0, 0, 1, 0, 1, 0, 0, 1.0], (2, 1)))
    linkfit.save(fitted, path)
    saved = linkfit.load(path)
    linkfit.export(saved, tmp_path / "fitted.urdf")
    without_shapes(path)
    given_later = linkfit.load(path, packages=tmp_path)
    for other in fitted, saved, linkfit.load(tmp_path / "fitted.urdf"), given_later:
        for link in ("fore", "tool0"):
            assert_same_points(on_its_body(other, link), on_its_body(robot, link), 1e-12)
    assert given_later.mechanism.links["fore"].inertia.mass == 1


def test_a_model_without_shapes_says_how_to_get_them(robot, path):
    linkfit.save(robot, path)
    without_shapes(path)
    assert "`packages=`" in linkfit.load(path).mechanism.links["fore"].shape_faults[0]


def test_a_fault_is_remembered_until_the_mesh_is_given(tmp_path, path):
    linkfit.save(linkfit.load(write(tmp_path / "src/arm.urdf", arm(PART))), path)
    write(tmp_path / "parts/part.obj", obj())
    assert "part.obj is not found" in linkfit.load(path).mechanism.links["fore"].shape_faults[0]
    link = linkfit.load(path, packages=tmp_path).mechanism.links["fore"]
    assert (len(link.shapes), link.shape_faults) == (1, ())


def test_a_visual_mesh_that_was_not_read_can_be_given_later(tmp_path, path):
    text = arm(solid(mesh("package://parts/part.obj"), tag="visual"))
    with pytest.warns(linkfit.LinkfitWarning, match="is passed over"):
        linkfit.save(linkfit.load(write(tmp_path / "src/arm.urdf", text)), path)
    saved = linkfit.load(path)
    assert "a readable <visual>: fore." in shape_notes(saved.mechanism, saved.setup)[0]
    write(tmp_path / "parts/part.obj", obj())
    assert len(linkfit.load(path, packages=tmp_path).mechanism.links["fore"].shapes) == 1


def test_a_model_of_a_built_in_arm_gets_its_shapes_unless_it_was_altered(path):
    builtin, old = linkfit.load("ur5e"), linkfit.load(MODELS / "arm.linkfit")
    assert old.has_shapes and described(old) == described(builtin)
    text = old.mechanism.source_urdf
    assert "-0.425" in text
    longer = write(path.with_suffix(".urdf"), text.replace("-0.425", "-0.6"))
    linkfit.save(linkfit.load(longer), path)
    assert not any(described(linkfit.load(path)).values())


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("0.faces", lambda faces: faces + 1),
        ("0.faces", lambda faces: faces - 1),
        ("0.faces", lambda faces: faces.astype(float)),
        ("0.faces", lambda faces: faces[:0]),
        ("0.vertices", lambda vertices: vertices * np.nan),
        ("0.vertices", lambda vertices: vertices[:, :2]),
        ("pose", lambda poses: 2 * poses),
        ("pose", lambda poses: poses[1:]),
        ("pose", lambda poses: poses + np.diag([0, 0, 0, 1])),
        ("0.vertices", lambda vertices: vertices * 1e200),
        ("size", lambda sizes: sizes + 1e200),
        ("padding", lambda paddings: paddings + 1e200),
        ("size", lambda sizes: sizes - 1),
        ("padding", lambda paddings: paddings - 1),
        ("shapes", lambda rows: [row | {"kind": "cone"} for row in rows]),
        ("shapes", lambda rows: [row | {"link": "gone"} for row in rows]),
        ("shapes", lambda rows: [row | {"mesh": None} for row in rows]),
        ("unchecked", lambda pairs: [["upper", "gone"]]),
        ("link_radius", lambda radius: -radius),
        ("link_radius", str),
    ],
)
def test_shapes_that_are_no_solids_are_refused(robot, path, name, change):
    linkfit.save(robot, path)
    sections = read_sections(path)
    facts, arrays = dict(sections["shapes"].facts), dict(sections["shapes"].arrays)
    part = facts if name in facts else arrays
    part[name] = change(part[name])
    write_sections(path, sections | {"shapes": Section(facts, arrays)})
    with pytest.raises(linkfit.LinkfitError, match="damaged"):
        linkfit.load(path)


def test_a_model_that_could_not_be_read_is_not_written(robot, path, monkeypatch):
    monkeypatch.setattr(container, "MAX_BYTES", 1000)
    with pytest.raises(linkfit.LinkfitError, match="simpler meshes"):
        linkfit.save(robot, path)
    assert not path.exists()


def test_an_export_names_what_it_cannot_carry(robot, tmp_path):
    left = " ".join(linkfit.export(robot, tmp_path / "new.urdf").uncarried)
    assert "`srdf=`" in left and "`link_radius=`" in left and "links' shapes" not in left
    bare = replace(robot, mechanism=replace(robot.mechanism, source_urdf=arm(upper="")))
    assert "the links' shapes" in linkfit.export(bare, tmp_path / "new.urdf").uncarried
