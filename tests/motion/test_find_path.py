import time

import numpy as np
import pytest
from fixtures.judge import SHARED, dense, meshed_arm, problems
from fixtures.shaped import clutter, shaped_arm

import linkfit
from linkfit.motion import search

LEFT, RIGHT = np.array([1.0, 0, 0, 0, 0]), np.array([-1.0, 0, 0, 0, 0])
POST = {
    "name": "post",
    "shape": "cylinder",
    "radius": 0.04,
    "length": 0.8,
    "position": [0.6, 0, 0.2],
}


@pytest.fixture(scope="module")
def shaped(tmp_path_factory):
    return shaped_arm(tmp_path_factory.mktemp("shaped"))


@pytest.mark.parametrize("seed", range(4))
def test_paths_join_their_ends_and_touch_nothing(shaped, seed):
    robot, judge = shaped
    obstacles = clutter(seed, 8)
    scene, q = linkfit.load_scene(obstacles), robot.random_configurations(200, seed)
    q = q[(robot.clearance(q, scene).distance > 0.01) & (np.abs(q[:, 2]) < 2.5)][:12]
    bent = 0
    for start, goal in zip(q[::2], q[1::2], strict=True):
        path = linkfit.find_path(robot, start, goal, scene=scene, margin=0)
        np.testing.assert_array_equal(path[[0, -1]], [start, goal])
        assert ((robot.lower <= path) & (path <= robot.upper)).all()
        assert not judge.place(obstacles).collides(dense(path)).any()
        bent += len(path) > 2
    assert bent


def test_the_margin_is_kept(shaped):
    robot, judge = shaped
    path = linkfit.find_path(robot, LEFT, RIGHT, scene=linkfit.load_scene([POST]), margin=0.03)
    judge.place([POST])
    least = np.inf
    for q in dense(path, 0.02):
        judge.distance(q[None])
        to_post = [r.min_distance for r in judge.state.distanceResults][-5:]
        least = min(least, *to_post)
    assert 0.03 <= least < 0.15


def test_the_margin_shrinks_around_a_close_end_alone(shaped):
    robot, _ = shaped
    scene = linkfit.load_scene([POST])
    start = np.array([np.arcsin((0.04 + 0.001 + 0.02 - 0.03) / 0.6), 0, 0, 0.15, 2.0])
    assert robot.clearance(start, scene).distance == pytest.approx(0.001, abs=1e-4)
    q = dense(linkfit.find_path(robot, start, RIGHT, scene=scene))
    distance = robot.clearance(q, scene).distance
    assert distance.min() > 0
    assert distance[np.linalg.norm(q - start, axis=1) > 0.2].min() > 0.005 - 1e-4


def test_the_seed_alone_decides(shaped):
    robot, _ = shaped
    scene = linkfit.load_scene([POST])
    first = linkfit.find_path(robot, LEFT, RIGHT, scene=scene, seed=1)
    other = linkfit.find_path(robot, LEFT, RIGHT, scene=scene, seed=2)
    again = linkfit.find_path(robot, LEFT, RIGHT, scene=scene, seed=1, limits=linkfit.Limits())
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_with_no_scene_a_path_keeps_above_the_mounting_plane_or_its_own_lowest_end(shaped):
    robot, judge = shaped
    judge.place([])
    # The straight way swings the hand down through the plane.
    start, goal = np.array([0, -0.6, 2.65, 0.08, 0]), np.array([0, -0.6, 1, 0.08, 0])
    assert judge.lowest(dense(np.array([start, goal]))).min() < -0.03
    assert judge.lowest(dense(linkfit.find_path(robot, start, goal))).min() >= 0
    lifted = linkfit.Limits(floor=-np.inf)
    assert len(linkfit.find_path(robot, start, goal, limits=lifted)) == 2
    low = np.array([0, 0.1, 0.5, 0.15, 0])
    lowest = judge.lowest(dense(linkfit.find_path(robot, low, goal)))
    assert lowest[0] < -0.05
    assert lowest.min() >= lowest[0] - 5e-4


def test_a_box_holds_the_shapes_and_the_tool_point(shaped):
    robot = linkfit.load(shaped[0].mechanism, tip="hand", tool=[0.4, 0, 0])
    limits = linkfit.Limits(box=[-2, -2, -2, 0.7, 2, 2])
    with pytest.warns(linkfit.LinkfitWarning, match="tool has no shape"):
        path = linkfit.find_path(robot, LEFT * 1.2, RIGHT * 1.2, limits=limits)
    assert robot.forward_kinematics(dense(path))[:, 0, 3].max() <= 0.7
    with pytest.raises(linkfit.ImpossibleMotion, match="tool is 0.35 m beyond the box's xmax"):
        linkfit.find_path(robot, np.zeros(5), RIGHT * 1.2, limits=limits)


@pytest.mark.filterwarnings("error::linkfit.LinkfitWarning")
def test_a_tool_is_called_bare_only_where_nothing_is_attached(shaped):
    robot = linkfit.load(shaped[0].mechanism, tip="hand", tool=[0.4, 0, 0])
    tip = {"shape": "sphere", "radius": 0.01, "position": [0, 0, 0], "attached": True}
    scene = linkfit.load_scene({"obstacles": [tip]})
    motion = linkfit.plan(robot, LEFT, RIGHT, scene=scene)
    assert not any("tool" in note for note in linkfit.check(robot, motion, scene=scene).unchecked)
    with pytest.warns(linkfit.LinkfitWarning, match="tool has no shape"):
        linkfit.plan(robot, LEFT, RIGHT)


def test_a_failure_says_why(shaped):
    robot, _ = shaped
    scene = linkfit.load_scene([POST])
    with pytest.raises(linkfit.ImpossibleMotion, match="At the goal, .* is in contact with post"):
        linkfit.find_path(robot, LEFT, np.zeros(5), scene=scene)
    with pytest.raises(linkfit.ImpossibleMotion, match="start breaks the position limit of reach"):
        linkfit.find_path(robot, LEFT + [0, 0, 0, 1, 0], RIGHT, scene=scene)
    # A rod through the ring, too long to leave.
    rod = POST | {"radius": 0.005, "length": 5, "position": [0.74, 0.03, 0.22], "rpy": [0.4, 0, 0]}
    with pytest.raises(linkfit.ImpossibleMotion, match="ran out of time"):
        linkfit.find_path(robot, np.zeros(5), RIGHT, scene=linkfit.load_scene([rod]), timeout=0.2)


def test_a_joint_that_cannot_get_round_is_named_with_the_turn_that_would_do():
    robot, start = linkfit.load("ur5e"), np.array([0, -1.5, 1, 0, 1.5, 0])
    goal = start + [0, 2 * np.pi - 0.5, 0, 0, 0, 0]
    with pytest.raises(linkfit.ImpossibleMotion, match="value -2 gives the same posture") as caught:
        linkfit.find_path(robot, start, goal)
    assert caught.value.joint == "shoulder_lift_joint"


@pytest.mark.parametrize(
    "wrong", [{"margin": 5}, {"margin": np.nan}, {"seed": -1}, {"timeout": 0}, {"scene": "a.yaml"}]
)
def test_wrong_options_are_named(shaped, wrong):
    with pytest.raises(linkfit.LinkfitError) as caught:
        linkfit.find_path(shaped[0], LEFT, RIGHT, **wrong)
    assert caught.value.option in wrong


@pytest.mark.skipif(not (SHARED / "scenes").exists(), reason="needs the shared problems")
def test_real_problems_with_the_usual_margin():
    robot, judge = meshed_arm("panda")
    for problem in problems("panda")[40::50]:
        scene = linkfit.load_scene(problem)
        path = linkfit.find_path(robot, problem["start"], problem["goal"], scene=scene)
        assert not judge.place(problem["obstacles"]).collides(dense(path, 0.01)).any()


def test_compiling_the_first_try_does_not_use_up_the_timeout(shaped, monkeypatch):
    tried = search.one_try

    def slow_at_first(world, work, ends, joint_range, seed, count, *more):
        if count:
            return tried(world, work, ends, joint_range, seed, count, *more)
        time.sleep(0.2)
        return ends[:0]

    monkeypatch.setattr(search, "one_try", slow_at_first)
    path = linkfit.find_path(shaped[0], LEFT, RIGHT, scene=linkfit.load_scene([POST]), timeout=0.1)
    assert (path[[0, -1]] == [LEFT, RIGHT]).all()
