import re

import numpy as np
import pytest
from fixtures.motions import assert_keeps_limits, misses
from fixtures.paths import PANDA, POSTURES, SQUARE, UR, circle, dense, placed, strays, tool_speeds
from scipy.interpolate import CubicSpline

import linkfit
from linkfit import Limits, LinkfitError, LinkfitWarning, UnfollowablePath

HERE = POSTURES[UR]


def box(position, size):
    return linkfit.load_scene(
        [{"name": "box", "shape": "box", "size": [size] * 3, "position": position}]
    )


def least_singular_value(robot, q, rows=6):
    jacobians = robot.jacobian(q)
    jacobians[:, 3:] = robot.forward_kinematics(q)[:, :3, :3].mT @ jacobians[:, 3:]
    return np.linalg.svd(jacobians[:, :rows], compute_uv=False)[:, -1].min()


@pytest.mark.parametrize("robot", [UR, PANDA], ids=["ur5e", "panda"])
@pytest.mark.parametrize("speed", [None, 0.1])
def test_a_path_is_followed_within_the_tolerance_and_the_limits(robot, speed):
    motion = linkfit.follow(robot, circle(robot, 300), speed=speed, near=POSTURES[robot])
    millimetres, degrees = strays(robot, motion, circle(robot, 100_001))
    assert millimetres < 0.01 and degrees < 0.002
    assert_keeps_limits(motion, robot)
    assert np.abs(motion.position[[0, -1]] - POSTURES[robot]).max() < 1e-5
    assert linkfit.check(robot, motion, margin=0.004).faults == ()
    if speed:
        assert tool_speeds(robot, motion)[150:-150] == pytest.approx(speed, rel=1e-3)
    else:
        assert max(motion.usage.values()) > 0.99


def test_a_straight_joint_path_takes_the_least_time_that_there_is():
    ends = np.array([HERE, HERE + np.eye(6)[0] * 2])
    # Full speed after 0.55 s, which costs half of that at each end.
    assert linkfit.follow(UR, ends).duration == pytest.approx(2 / np.pi + 0.55, rel=0.005)


def test_efforts_slow_a_path():
    q = CubicSpline([0, 1, 2], [HERE, HERE + 0.3, HERE - [1, 0.5, 0, 0, 0, 0]])(
        np.linspace(0, 2, 300)
    )
    free, weak = (linkfit.follow(UR, q, limits=Limits(effort=most)) for most in (None, 39))
    assert_keeps_limits(weak, UR)
    assert weak.duration > free.duration and weak.peaks["effort"].max() > 38
    assert misses(weak, q[::10]).max() < 1e-4
    with pytest.raises(UnfollowablePath, match="even at rest.*effort limit of shoulder_lift"):
        linkfit.follow(UR, q, limits=Limits(effort=30))


def test_a_low_rate_leaves_the_speed_exact():
    motion = linkfit.follow(UR, placed(UR, SQUARE[:2]), speed=0.07, rate=250, near=HERE)
    assert tool_speeds(UR, motion)[40:-40] == pytest.approx(0.07, rel=1e-4)
    with pytest.warns(LinkfitWarning, match="At 20 Hz the rows are so far apart"):
        linkfit.follow(UR, circle(UR, 200), rate=20, near=HERE, collisions=False)


@pytest.mark.parametrize(
    ("path", "speed", "words", "rows"),
    [
        (SQUARE, 0.1, "at row [234], .* jerk limit .* That is a corner", (1, 2, 3)),
        (SQUARE[:2] / 100, 0.3, "too short", (0,)),
    ],
)
def test_a_speed_that_cannot_be_held_gives_one_that_can(path, speed, words, rows):
    with pytest.raises(UnfollowablePath, match=words) as caught:
        linkfit.follow(UR, placed(UR, path), speed=speed, near=HERE)
    held = caught.value.speed
    assert caught.value.row in rows and f"`speed={held:g}`" in str(caught.value)
    motion = linkfit.follow(UR, placed(UR, path), speed=held, near=HERE)
    assert_keeps_limits(motion, UR)
    speeds = tool_speeds(UR, motion)
    first, *_, last = np.flatnonzero(speeds > 0.999 * held)
    assert speeds[first:last] == pytest.approx(held, rel=0.01)
    with pytest.raises(UnfollowablePath):
        linkfit.follow(UR, placed(UR, path), speed=1.3 * held, near=HERE)


def test_no_speed_is_held_where_the_path_turns_back():
    with pytest.raises(UnfollowablePath, match=r"at row 2, the tool point .* turns back") as caught:
        linkfit.follow(UR, placed(UR, SQUARE[[0, 1, 0]]), speed=0.01, near=HERE)
    assert caught.value.speed is None


def test_laps_of_a_redundant_arm_repeat():
    motion = linkfit.follow(PANDA, circle(PANDA, 1501, laps=15), near=POSTURES[PANDA])
    assert np.abs(motion.position[-1] - POSTURES[PANDA]).max() < 1e-4
    once = linkfit.follow(PANDA, circle(PANDA, 101), near=POSTURES[PANDA])
    assert np.ptp(motion.position, axis=0) == pytest.approx(np.ptp(once.position, axis=0), abs=1e-3)


def test_spare_joints_keep_the_elbow_clear():
    path, start = placed(PANDA, [[0, 0, 0], [0.15, 0.3, -0.1]]), POSTURES[PANDA]
    plain = linkfit.follow(PANDA, path, near=start)
    elbow = PANDA.skeleton(plain.position[-1])[4]
    scene = box((elbow + [-0.07, 0.08, 0]).tolist(), 0.06)
    assert PANDA.collides(plain.position, scene).any()
    motion = linkfit.follow(PANDA, path, near=start, scene=scene)
    assert PANDA.clearance(motion.position[::5], scene).distance.min() >= 0.005
    assert (
        strays(PANDA, motion, placed(PANDA, np.linspace([0, 0, 0], [0.15, 0.3, -0.1], 50_000)))[0]
        < 0.01
    )
    assert_keeps_limits(motion, PANDA)


@pytest.mark.filterwarnings("ignore:The tool has no shape")
def test_a_free_spin_keeps_a_bent_torch_from_a_singularity():
    torch = linkfit.load("ur5e", tool=[0.05, 0, 0.2, 0, 0.7, 0])
    q = np.linspace(
        [-3.66, 5.14, 2.24, -3.98, 6.06, 3.26], [-3.94, 3.33, 2.12, -2.64, 4.64, 1.26], 300
    )
    poses = torch.forward_kinematics(q)
    points, directions = poses[:, :3, 3], poses[:, :3, 2]
    # With the spin kept near its start, the joints would have to jump.
    with pytest.warns(LinkfitWarning, match="starts far from `near=`"):
        linkfit.learn_ik(torch, learn=False, collisions=False).solve_path(points, q[0], directions)
    motion = linkfit.follow(torch, points, direction=directions, near=q[0])
    assert np.abs(motion.position[0] - q[0]).max() < 1e-6
    assert least_singular_value(torch, motion.position, 5) > 0.08
    assert_keeps_limits(motion, torch)


def test_a_wider_tolerance_rounds_a_corner_for_a_higher_speed():
    motion = linkfit.follow(UR, placed(UR, SQUARE), speed=0.05, near=HERE, position_tolerance=0.003)
    assert 1 < strays(UR, motion, placed(UR, dense(SQUARE, 1e-4)))[0] < 3
    assert tool_speeds(UR, motion)[200:-200] == pytest.approx(0.05, rel=0.005)


def test_a_path_through_a_singularity_is_followed_straight_through():
    q = np.linspace([-0.4, -1.2, 1.4, -0.8, -0.5, 0.2], [0.6, -1.0, 1.1, -0.2, 0.43, -0.5], 300)
    motion = linkfit.follow(UR, UR.forward_kinematics(q), near=q[0])
    assert misses(motion, q[::10]).max() < 0.005
    assert motion.duration < 1.05 * linkfit.follow(UR, q).duration


@pytest.mark.parametrize("lean", [3e-4, 1e-3, 1e-2])
def test_a_path_just_past_a_singularity_turns_the_wrist_over(lean):
    q = np.linspace([-0.2, -1.2, 1.4, -1.6, -0.2, 0], [0.2, -1.2, 1.4, -1.6, 0.2, 0], 300)
    poses = UR.forward_kinematics(q)
    poses[:, :3, 2] += [0, 0, lean]
    poses[:, :3, :3] = linkfit.robot.frames.nearest_rotations(poses[:, :3, :3])
    motion = linkfit.follow(UR, poses, collisions=False)
    assert_keeps_limits(motion, UR)
    assert np.abs(UR.forward_kinematics(motion.position[-1]) - poses[-1]).max() < 1e-5


def test_near_keeps_its_branch_and_the_error_offers_another():
    spin = placed(UR, np.zeros((20, 3)), np.linspace(0, -6.2, 20)[:, None] * [0, 0, 1])
    with pytest.raises(UnfollowablePath, match="wrist_3_joint meets its position limit") as caught:
        linkfit.follow(UR, spin, near=HERE)
    assert caught.value.joint == "wrist_3_joint" and caught.value.row == 18
    other = [float(x) for x in re.search(r"near=\[(.*)\]", str(caught.value))[1].split(",")]
    assert np.abs(linkfit.follow(UR, spin, near=other).position[0] - other).max() < 1e-3
    with pytest.warns(LinkfitWarning, match="does not start at `near=`"):
        linkfit.follow(UR, placed(UR, SQUARE[1:3]), near=HERE)


@pytest.mark.parametrize("near", [HERE, None])
def test_a_contact_is_named_with_its_rows(near):
    scene = box((placed(UR, SQUARE)[1, :3, 3] + [0, 0.1, 0]).tolist(), 0.04)
    with pytest.raises(UnfollowablePath, match=r"between rows 2 and 3, \w+ comes too near box"):
        linkfit.follow(UR, placed(UR, SQUARE), near=near, scene=scene)


def test_a_path_that_leaves_the_reach_names_the_row():
    path = placed(UR, np.linspace([0, 0, 0], [0.6, 0, 0], 7))
    with pytest.raises(UnfollowablePath, match="between rows 3 and 4"):
        linkfit.follow(UR, path, near=HERE)
    with pytest.raises(UnfollowablePath, match="first row has the status out_of_reach"):
        linkfit.follow(UR, path[::-1])


@pytest.mark.parametrize("collisions", [True, False])
def test_the_mounting_plane_gives_way_to_the_tool_and_no_further(collisions):
    height = placed(UR, SQUARE)[0, 2, 3]
    path = placed(UR, [[0, 0, 0], [0, 0, -height - 0.1], [0, 0.1, -height - 0.1]])
    motion = linkfit.follow(UR, path, collisions=collisions)
    assert UR.skeleton(motion.position)[..., 2].min() == pytest.approx(-0.1, abs=1e-3)
    with pytest.raises(UnfollowablePath, match="floor"):
        linkfit.follow(UR, path, collisions=collisions, limits=Limits(floor=0))


def test_joint_values_may_rest_on_a_limit_but_not_pass_it():
    along, start = np.linspace(-1, 1, 200)[:, None], POSTURES[PANDA]
    bump = np.eye(7)[6] * (PANDA.upper[6] - start[6]) * np.cos(1.3 * along)
    q = start + bump + 0.2 * along * np.eye(7)[0]
    assert_keeps_limits(linkfit.follow(PANDA, q), PANDA)
    with pytest.raises(UnfollowablePath, match="panda_joint7 is at") as caught:
        linkfit.follow(PANDA, q + 0.1 * bump)
    assert caught.value.row == ((q + 0.1 * bump)[:, 6] > PANDA.upper[6]).argmax()


@pytest.mark.parametrize(
    "options",
    [{"speed": 0}, {"speed": np.nan}, {"near": [0, 1]}, {"position_tolerance": 0}, {"rate": -1}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(LinkfitError) as caught:
        linkfit.follow(UR, placed(UR, SQUARE), **options)
    assert caught.value.option == next(iter(options))
