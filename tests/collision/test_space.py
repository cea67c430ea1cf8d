import numpy as np
import pytest
from fixtures.shaped import clutter
from hypothesis import given, settings, strategies as st

import linkfit
from linkfit.collision import proof
from linkfit.collision.measure import measured
from linkfit.collision.solids import corner_marks
from linkfit.collision.space import free_space
from linkfit.collision.world import BODY_ROWS, CLOSING, MOVING, POSITION
from linkfit.robot import workspace

PHASES = np.linspace(0, 1, 1501)
POWERS = PHASES[:, None] ** np.arange(4)


def edge(start, goal):
    return np.array([[start, np.subtract(goal, start), np.zeros(5), np.zeros(5)]])


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from([0.0, 0.01]))
def test_a_proof_agrees_with_dense_samples_on_curves(shaped, seed, margin):
    robot, _ = shaped
    rng, checker = np.random.default_rng(seed), robot.checker(linkfit.load_scene(clutter(seed)))
    space, outcomes = free_space(checker, margin), set()
    to_scene = checker.world._replace(pairs=checker.world.pairs[checker.world.pairs["in_scene"]])
    for start in robot.random_configurations(40, seed):
        span = np.vstack([start, rng.normal(size=(3, 5)) * [0.7, 0.5, 0.7, 0.03, 1]])
        q, contact = POWERS @ span, space.first_contact(span[None])
        touching = checker.collides(q) | (
            measured(checker.arm, to_scene, q, 0.011)[0] < margin - 1e-6
        )
        outcomes.add(contact is None)
        if touching.any():
            assert contact.phase <= PHASES[touching.argmax()] + 1e-6
            quick = proof.contact(space.world, space.work(), span[None].astype("f4"), proof.QUICK)
            assert quick < proof.FREE
        if contact:
            there = checker.clearance(contact.phase ** np.arange(4) @ span)
            assert there.distance < margin + 3e-4
    assert outcomes == {True, False}


@pytest.mark.parametrize("mode", [proof.QUICK, proof.EXACT, proof.EARLIEST])
def test_no_mode_proves_a_slow_motion_through_a_contact(shaped, mode):
    robot, judge = shaped
    obstacles, q = clutter(1), workspace.random_configurations(robot.chain, 4000, 2)
    space = free_space(robot.checker(linkfit.load_scene(obstacles)))
    for posture in q[judge.place(obstacles).collides(q)]:
        spans = edge(posture, posture + 1e-5).astype("f4")
        assert proof.contact(space.world, space.work(), spans, mode) < proof.FREE


def test_a_wire_between_any_samples_is_found_where_it_is_first_met(shaped):
    robot, _ = shaped
    wire = {
        "name": "wire",
        "shape": "cylinder",
        "radius": 1e-4,
        "length": 1,
        "position": [0, 0.55, 0],
    }
    space = free_space(robot.checker(linkfit.load_scene([wire])))
    spans = np.concatenate([edge([a, 0, 0, 0, 0], [a + 1, 0, 0, 0, 0]) for a in (-1, 0, 1, 2)])
    contact = space.first_contact(spans)
    # The slide is a rod of radius 0.02 whose axis passes 0.03 from the base's, so they meet at:
    expected = np.arccos((0.03 + 0.02 + 3e-4) / 0.55)
    assert contact.span - 1 + contact.phase == pytest.approx(expected, abs=2e-4)
    assert contact.between == ("slide", "wire")


def test_passing_a_millimetre_off_is_proved_and_a_margin_refuses_it(shaped):
    robot, _ = shaped
    top = {"name": "lid", "shape": "box", "size": [2, 2, 0.1], "position": [0, 0, 0.26 + 0.051]}
    checker = robot.checker(linkfit.load_scene([top]))
    sweep = edge([0, 0, 0.5, 0, 0], [2, 0, 0.5, 0, 0])
    assert free_space(checker).first_contact(sweep) is None
    assert free_space(checker, 0.002).first_contact(sweep).between == ("boom", "lid")


@pytest.mark.parametrize(("power", "joint", "value"), [(2, 3, np.nan), (0, 0, 1e5)])
def test_a_span_that_is_no_number_or_is_huge_is_not_free(shaped, power, joint, value):
    spans = np.concatenate([edge(np.zeros(5), np.zeros(5))] * 3)
    spans[1, power, joint] = value
    assert free_space(shaped[0].checker()).first_contact(spans).span == 1


@pytest.mark.parametrize("name", ["shaped", "ur5e", "panda"])
def test_the_safe_ranges_hide_nothing(shaped, name):
    robot = shaped[0] if name == "shaped" else linkfit.load(name)
    arm, q = robot.checker().arm, workspace.random_configurations(robot.chain, 4000, 5)
    assert (arm.self_pairs["safe_joint"] >= 0).any()
    for k in range(len(arm.self_pairs)):
        pair, bare = arm.self_pairs[k : k + 1], arm.self_pairs[k : k + 1].copy()
        bare["safe_joint"], gap = -1, float(pair["safe_gap"][0]) * 0.999
        with_ranges, without = (measured(arm, arm.world(one), q, gap)[0] for one in (pair, bare))
        np.testing.assert_allclose(with_ranges, without, atol=1e-4)


def test_no_point_moves_further_than_its_levers_allow(shaped):
    robot, _ = shaped
    arm, rng = robot.checker().arm, np.random.default_rng(0)
    hand = arm.pairs[0]
    q = workspace.random_configurations(robot.chain, 2000, 0)
    change = rng.normal(size=q.shape) * 1e-4 * (rng.random(q.shape) < 0.3)
    points = np.column_stack([arm.leaves(hand)["centre"], np.ones(len(arm.leaves(hand)))])
    moved = (robot.forward_kinematics(q + change) - robot.forward_kinematics(q)) @ points.T
    allowed = np.abs(change) @ arm.levers[hand["levers"], MOVING]
    assert (np.linalg.norm(moved, axis=1).max(axis=1) <= allowed * (1 + 1e-6)).all()


@pytest.mark.parametrize("name", ["shaped", "ur5e", "panda"])
def test_no_two_points_close_faster_than_their_levers_allow(shaped, name):
    robot = shaped[0] if name == "shaped" else linkfit.load(name)
    arm, q = robot.checker().arm, workspace.random_configurations(robot.chain, 300, 0)
    change = 1e-5 * np.eye(q.shape[1])[np.arange(len(q)) % q.shape[1]]

    def placed(postures, body, points):
        if body < 0:
            return points[None]
        rows = arm.linkage.frames(interval=np.hstack([postures, 0 * q, 0 * q]))["frames"]
        own = rows[:, body * BODY_ROWS :]
        return points @ own[:, :POSITION].reshape(-1, 3, 3).mT + own[:, None, POSITION:][..., :3]

    for pair in arm.self_pairs:
        own = arm.leaves(pair)["centre"][::7]
        others = corner_marks(arm.solids, range(*pair["solids"]))[:, :3]
        before, after = (
            np.linalg.norm(
                placed(at, pair["body"], own)[:, :, None]
                - placed(at, pair["other"], others)[:, None],
                axis=3,
            )
            for at in (q, q + change)
        )
        allowed = change @ arm.levers[pair["levers"], CLOSING]
        assert (np.abs(after - before).max(axis=(1, 2)) <= allowed * 1.001 + 1e-12).all()
    levers = arm.levers[arm.self_pairs["levers"]]
    assert (levers[:, CLOSING] < levers[:, MOVING] / 2).any()


@pytest.mark.parametrize("reach", [1.5, 4.0])
def test_a_contact_is_found_with_a_slide_far_past_its_limit(shaped, reach):
    robot, _ = shaped
    for angle in np.linspace(0.1, 0.9, 20):
        place = (0.65 + reach) * np.array([np.cos(angle), np.sin(angle), 0])
        wire = {"name": "wire", "shape": "cylinder", "radius": 1e-3, "length": 1, "position": place}
        space = free_space(robot.checker(linkfit.load_scene([wire])))
        assert space.first_contact(edge([-3, 0, 0, reach, 0], [2, 0, 0, reach, 0]))


@pytest.mark.parametrize("floor", [2.0, 300.0])
def test_an_arm_is_beyond_a_floor_however_far_above_it(shaped, floor):
    box = (-np.inf, -np.inf, floor, np.inf, np.inf, np.inf)
    assert shaped[0].checkers.walls(None).around(box).collides(np.zeros(5))
