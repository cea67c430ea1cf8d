"""Links' shapes on their bodies: sweeps of side joints, capsules, and what is not known."""

import time
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from fixtures import misread
from fixtures.arms import body_poses, random_urdf
from fixtures.solids import moved, outside_all

import linkfit
from linkfit.collision import shapes
from linkfit.files.urdf.reader import parse_urdf
from linkfit.robot import frames
from linkfit.robot.chain import link_frames
from linkfit.robot.description import Joint, Link, Mechanism, Mimic, Setup
from linkfit.robot.shapes import neighbours, placed_parts, shape_notes, swept_links, why_unknown

SIZE = np.array([0.02, 0.03, 0.08])
BLOCK = shapes.box(SIZE).moved(frames.pose_from_xyz_rpy((0.01, 0, 0.04), (0.2, 0.1, 0)))
CORNERS = moved(BLOCK.pose, np.array(list(product((-0.5, 0.5), repeat=3))) * SIZE)
ARM = Setup("base", "hand")


def joint(parent, child, kind="revolute", xyz=(0, 0, 0.3), axis=frames.Y, ends=(-1, 1), mimic=None):
    T = frames.pose_from_xyz_rpy(xyz)
    return Joint(f"to_{child}", kind, parent, child, T, np.array(axis), *ends, mimic=mimic)


def arm(*more, bare=(), faulty=(), shape=BLOCK):
    """base, upper, fore and hand in a row, and the links that `more` joints add."""
    joints = [joint("base", "upper"), joint("upper", "fore"), joint("fore", "hand"), *more]
    links = {}
    for name in ["base", *(one.child for one in joints)]:
        faults = (f"Link {name!r}: its mesh is not found.",) if name in faulty else ()
        links[name] = Link(name, None, () if name in (*bare, *faulty) else (shape,), faults)
    return Mechanism("arm", "base", links, {one.name: one for one in joints}, "")


def part(mechanism, setup, name):
    return next(one for one in placed_parts(mechanism, setup) if one.name == name)


def swept_corners(mechanism, setup, name, values):
    """The link's true corners on its body, with the side joints locked at each row of `values`."""
    found = []
    for lock in values:
        placed = link_frames(mechanism, replace(setup, lock=lock))[name]
        found.append(moved(placed.T_body_link, CORNERS))
    return np.vstack(found)


def test_a_sliding_finger_fills_its_travel_and_no_more():
    finger = joint("hand", "finger", "prismatic", (0, 0, 0.1), frames.Y, (0, 0.04))
    mechanism = arm(finger)
    (hull,) = part(mechanism, ARM, "finger").shapes
    true = swept_corners(mechanism, ARM, "finger", [{"to_finger": 0}, {"to_finger": 0.04}])
    assert hull.padding == 0 and np.abs(outside_all([hull], true)).min() < 1e-12
    assert outside_all([hull], true).max() < 1e-12
    assert np.allclose(np.ptp(moved(hull.pose, hull.vertices), axis=0), np.ptp(true, axis=0))
    assert swept_links(mechanism, ARM) == {"finger": ["to_finger"]}

    locked = replace(ARM, lock={"to_finger": 0.03})
    (block,) = part(mechanism, locked, "finger").shapes
    assert block.kind == "box" and np.allclose(block.pose[:3, 3], [0.01, 0.03, 0.14])
    (narrow,) = part(mechanism, replace(ARM, limit={"to_finger": (0, 0.01)}), "finger").shapes
    assert outside_all([narrow], true).max() > 0.02


@pytest.mark.parametrize("seed", range(6))
def test_a_sweep_holds_the_link_wherever_its_joints_are(seed):
    rng, joints, parent = np.random.default_rng(seed), [], "hand"
    for k in range(2 + seed):
        kind = rng.choice(["revolute", "revolute", "prismatic", "continuous"])
        ends = {"revolute": (-0.3, 1.2), "prismatic": (-0.01, 0.03)}.get(kind, (-np.inf, np.inf))
        rule = (
            Mimic("to_f0", rng.uniform(-1.5, 1.5), 0.1) if k % 2 and kind != "prismatic" else None
        )
        axis = (axis := rng.normal(size=3)) / np.linalg.norm(axis)
        joints.append(joint(parent, f"f{k}", kind, rng.normal(size=3) * 0.04, axis, ends, rule))
        parent = f"f{k}"
    mechanism = arm(*joints, bare=[one.child for one in joints[:-1]])
    free = {one.name: np.clip([one.lower, one.upper], -20, 20) for one in joints if not one.mimic}
    values = [
        {name: np.clip(rng.uniform(*ends) * 1.3, *ends) for name, ends in free.items()}
        for _ in range(150)
    ]
    found = part(mechanism, ARM, parent)
    assert found.body == 2 and len(found.shapes[0].vertices) <= 256
    assert outside_all(found.shapes, swept_corners(mechanism, ARM, parent, values)).max() < 1e-12


def test_a_pad_that_follows_its_knuckle_stays_parallel_and_tight():
    knuckle = joint("hand", "knuckle", ends=(0, 0.8))
    pad = joint("knuckle", "pad", xyz=(0, 0, 0.06), mimic=Mimic("to_knuckle", -1))
    mechanism = arm(knuckle, pad)
    (hull,) = part(mechanism, ARM, "pad").shapes
    values = [{"to_knuckle": value} for value in np.linspace(0, 0.8, 200)]
    true = swept_corners(mechanism, ARM, "pad", values)
    assert 0 < hull.padding <= 2e-4 and outside_all([hull], true).max() < 0
    assert outside_all([replace(hull, padding=0.0)], true).max() > 0
    assert np.allclose(np.ptp(hull.vertices, axis=0), np.ptp(true, axis=0), atol=1e-3)


@pytest.mark.parametrize("shape", [shapes.sphere(0.01), shapes.cylinder(0.02, 0.1)])
def test_round_shapes_are_swept_whole(shape):
    slide = joint("hand", "finger", "prismatic", (0, 0, 0), frames.Z, (0, 0.04))
    found = part(arm(slide, shape=shape), ARM, "finger").shapes
    radius, angles = shape.padding + shape.size[0] / 2, np.linspace(0, 7, 500)
    rim = np.c_[radius * np.cos(angles), radius * np.sin(angles), np.full(500, 0.04)]
    assert -5e-4 < outside_all(found, rim).max() < 1e-12


def test_a_long_side_chain_takes_little_time():
    names = ["hand", *(f"s{k}" for k in range(40))]
    tail = [joint(a, b, xyz=(0, 0, 0.02)) for a, b in zip(names, names[1:], strict=False)]
    start = time.process_time()
    found = part(arm(*tail), ARM, "s39").shapes
    assert time.process_time() - start < 10
    assert outside_all(found, swept_corners(arm(*tail), ARM, "s39", [{}])).max() < 0


def test_a_link_that_mimics_the_chain_moves_with_its_own_body():
    rod = joint("upper", "rod", mimic=Mimic("to_fore", -1))
    found = part(arm(rod), ARM, "rod")
    assert found.body == 3 and found.shapes[0].kind == "box"
    # Beyond a side joint, it is swept over the chain's travel too.
    mechanism = arm(joint("upper", "lever"), replace(rod, parent="lever"))
    found = part(mechanism, ARM, "rod")
    values = [{"to_lever": a, "to_fore": b} for a in (-1, 0.3, 1) for b in (-1, 0.2, 1)]
    assert found.body == 0
    assert outside_all(found.shapes, swept_corners(mechanism, ARM, "rod", values)).max() < 0


@pytest.mark.parametrize("kinds", ["rrrrrr", "prrpr", "pppr"])
def test_capsules_hold_the_skeleton_up_to_the_tool(kinds):
    mechanism = parse_urdf(random_urdf(np.random.default_rng(1), kinds), "arm.urdf")
    robot = linkfit.load(mechanism, tool=[0.05, 0, 0.1], link_radius=0.04)
    assert why_unknown(mechanism, robot.setup) is None
    parts = placed_parts(mechanism, robot.setup)
    for q in np.random.default_rng(0).uniform(robot.lower, robot.upper, (5, len(kinds))):
        poses, points = body_poses(robot.chain, q), robot.skeleton(q)
        placed = [shape.moved(poses[one.body]) for one in parts for shape in one.shapes]
        if "p" not in kinds:
            points = np.linspace(points[:-1], points[1:], 9)
        assert np.allclose(outside_all(placed, points), -0.04)


def test_the_bases_capsule_is_named_for_the_link_that_bears_the_arm(tmp_path):
    world = '<link name="world"/><joint name="w" type="fixed"><parent link="world"/>'
    world += '<child link="base"/></joint></robot>'
    (tmp_path / "arm.urdf").write_text(misread.THREE.replace("</robot>", world))
    robot = linkfit.load(tmp_path / "arm.urdf", link_radius=0.05)
    names = {found.name for found in placed_parts(robot.mechanism, robot.setup)}
    assert "base" in names and "world" not in names


def test_capsules_stand_in_only_for_what_is_unknown():
    mechanism, setup = arm(faulty=["fore"]), replace(ARM, link_radius=0.05)
    assert why_unknown(mechanism, setup) is None and "fore" in shape_notes(mechanism, setup)[0]
    for found in placed_parts(mechanism, setup):
        assert {shape.padding for shape in found.shapes} == {0.05 if found.name == "fore" else 0}
    middle = np.array([[0.1, 0, 0.15]])
    assert np.allclose(outside_all(part(mechanism, setup, "fore").shapes, middle), 0.05)


def test_a_link_or_a_tool_without_a_shape_is_named_until_it_has_a_capsule():
    mechanism, setup = (
        arm(bare=["fore"]),
        replace(ARM, T_tip_tool=frames.pose(np.eye(3), [0, 0, 0.3])),
    )
    assert why_unknown(mechanism, setup) is None and shape_notes(arm(), ARM) == []
    link, tool = shape_notes(mechanism, setup)
    assert "of fore are not checked" in link and "The tool has no shape" in tool
    setup = replace(setup, link_radius=0.02)
    assert shape_notes(mechanism, setup) == []
    assert np.allclose(outside_all(part(mechanism, setup, "hand").shapes, np.r_[0, 0, 0.3]), -0.02)


OTHER_ARM = [
    joint("base", "a", xyz=(0.3, 0, 0.3)),
    joint("a", "b"),
    joint("b", "c", axis=frames.X),
]
ENDLESS = (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("mechanism", "words", "mended"),
    [
        (arm(faulty=["upper", "hand"]), "not found. Shapes of hand", {"link_radius": 0.05}),
        (arm(bare=["upper", "fore", "hand"]), "`link_radius=`", {"link_radius": 0.05}),
        (arm(joint("hand", "f", "prismatic", ends=ENDLESS)), "`lock=`", {"lock": {"to_f": 0}}),
        (arm(*OTHER_ARM), "to_a, to_b, to_c are not in the chain", {"lock": {"to_a": 0}}),
    ],
)
def test_unknown_shapes_come_with_a_remedy_that_works(mechanism, words, mended):
    assert words in why_unknown(mechanism, ARM)
    assert why_unknown(mechanism, replace(ARM, **mended)) is None


def test_a_second_arm_on_a_torso_that_moves_must_be_locked_too():
    mechanism = arm(replace(OTHER_ARM[0], parent="upper"), *OTHER_ARM[1:])
    assert "`lock=`" in why_unknown(mechanism, ARM)


def test_an_arm_that_stands_far_off_is_only_swept():
    far = replace(OTHER_ARM[0], T_parent_child=frames.pose(np.eye(3), [3, 0, 0]))
    assert why_unknown(arm(far, *OTHER_ARM[1:]), ARM) is None


def test_neighbours_are_joined_through_short_links_without_shapes():
    wrist = [joint("hand", "gimbal"), joint("gimbal", "tip", xyz=(0, 0, 0.01))]
    shell = joint("fore", "shell", "fixed", xyz=(0.5, 0, 0))
    mechanism = arm(*wrist, shell, bare=["gimbal", "fore"])
    found = neighbours(mechanism, placed_parts(mechanism, Setup("base", "tip")))
    pairs = {"base upper": 1, "upper shell": 1, "shell hand": 1, "hand tip": 2}
    assert found == {frozenset(pair.split()): joints for pair, joints in pairs.items()}


def test_a_wall_on_the_same_ground_is_no_neighbour():
    mechanism = arm(joint("base", "wall", "fixed"), bare=["base"])
    assert not any("wall" in pair for pair in neighbours(mechanism, placed_parts(mechanism, ARM)))
