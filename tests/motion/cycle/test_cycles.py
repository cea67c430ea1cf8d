"""`plan` with lines, speeds, blends and waits."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from fixtures.cycles import down, figures, random_cycle, rows_of_move
from fixtures.motions import assert_keeps_limits

import linkfit
from linkfit import ImpossibleMotion, Limits, LinkfitError, LinkfitWarning, Waypoint
from linkfit.files.urdf.reader import parse_urdf

UR, PANDA = linkfit.load("ur5e"), linkfit.load("panda")
HOME = np.array([0, -1.57, 1.57, -1.57, -1.57, 0])
READY = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785])
TABLE = {"name": "table", "shape": "box", "size": [3, 3, 0.1], "position": [0, 0, -0.05]}
GRIPPER = {"name": "gripper", "shape": "cylinder", "radius": 0.03, "length": 0.15}
GRIPPER |= {"position": [0, 0, 0.075], "attached": True}
CELL = linkfit.load_scene([TABLE, GRIPPER])
SCARA = """<robot name="scara"><link name="base"/><link name="a"/><link name="b"/>
  <link name="tool0"/>{}{}{}</robot>""".format(
    *(
        f"""<joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{child}"/>
        <origin xyz="{place}"/><axis xyz="0 0 1"/>
        <limit lower="-{most}" upper="{most}" velocity="3" effort="9"/></joint>"""
        for name, parent, child, place, most in (
            ("shoulder", "base", "a", "0 0 0.3", 6.3),
            ("elbow", "a", "b", "0.4 0 0", 2.0),
            ("wrist", "b", "tool0", "0.3 0 0", 6.3),
        )
    )
)


@pytest.fixture(autouse=True)
def no_needless_note():
    warnings.simplefilter("error", LinkfitWarning)


def line(point, **settings):
    return Waypoint(point, "line", **settings)


def planned(robot, points, **options):
    """The motion, once it is known to keep every promise."""
    waypoints = [point if isinstance(point, Waypoint) else Waypoint(point) for point in points]
    motion = linkfit.plan(robot, points[0], points[-1], waypoints=points[1:-1], **options)
    assert_keeps_limits(motion, robot)
    found = figures(motion, waypoints, robot.forward_kinematics)
    assert found.off < 1e-4 and found.turned < np.radians(0.01)
    assert found.missed < 1e-5 and found.cut < 1 and found.fast < 2e-3
    if robot.has_shapes and options.get("collisions", True):
        assert not robot.collides(motion.position, options.get("scene")).any()
    return motion


def tool_speeds(robot, motion):
    tool = robot.forward_kinematics(motion.position)[:, :3, 3]
    return np.linalg.norm(np.diff(tool, axis=0), axis=1) / np.diff(motion.time)


def pick(height):
    above = down(0.5, 0, 0.3)
    grasp = line(down(0.5, 0, height), speed=0.1, wait=0.25)
    return [HOME, Waypoint(above, blend=0.05), grasp, line(above, blend=0.05), HOME]


@pytest.mark.parametrize("seed", [0, 3, 11, 13, 24])
@pytest.mark.parametrize("robot", [UR, PANDA], ids=["ur5e", "panda"])
def test_random_cycles_keep_their_promises_and_gain_by_their_blends(robot, seed):
    warnings.filterwarnings("ignore", "The line to the .* reaches")
    waypoints = random_cycle(np.random.default_rng(seed), 8)
    motion = planned(robot, waypoints)
    for waypoint, time in zip(waypoints[1:-1], motion.arrivals[1:-1], strict=True):
        row = round(time * 1000)
        if waypoint.blend:
            assert np.abs(motion.velocity[row - 5 : row + 5]).max(axis=1).min() > 1e-3
    stopping = [replace(w, blend=None, wait=0.0) if w.blend else w for w in waypoints]
    assert motion.duration < 1.02 * planned(robot, stopping).duration


@pytest.mark.parametrize("rate", [1000, 125])
def test_a_pick_within_the_margin_stands_still_on_rows_and_tells_its_true_clearance(rate):
    motion = planned(UR, pick(0.152), scene=CELL, rate=rate)
    first, last = motion.arrivals[2] * rate, motion.departures[2] * rate
    assert first == pytest.approx(round(first)) and last - first == pytest.approx(np.ceil(rate / 4))
    standing = motion.position[round(first) : round(last) + 1]
    assert np.ptp(standing, axis=0).max() < 1e-12
    assert motion.scene_clearance.distance == pytest.approx(0.002, abs=2e-5)
    rows = rows_of_move(motion, 2)
    steady = tool_speeds(UR, motion)[rows[len(rows) // 5 : -len(rows) // 5]]
    np.testing.assert_allclose(steady, 0.1, rtol=0.01)
    assert (
        motion.position[-1].tolist() == HOME.tolist() and motion.departures[-1] == motion.duration
    )


def test_a_bead_keeps_its_speed_round_blended_corners():
    corners = [(0.6, 0), (0.6, 0.1), (0.5, 0.1), (0.5, 0)]
    bead = [line(down(x, y, 0.2), speed=0.05, blend=0.02) for x, y in corners]
    motion = planned(UR, [down(0.5, 0, 0.2), *bead])
    np.testing.assert_allclose(tool_speeds(UR, motion)[150:-150], 0.05, rtol=0.01)


def test_a_speed_caps_a_free_move_and_a_wait_of_nothing_stops_it():
    points = [HOME, Waypoint(HOME + 0.3, speed=0.1, wait=0), HOME + 0.6]
    motion = planned(UR, points)
    speeds, stop = tool_speeds(UR, motion), round(motion.arrivals[1] * 1000)
    assert np.median(speeds[:stop]) > 0.098 and speeds[stop:].max() > 0.5
    assert np.abs(motion.velocity[stop]).max() < 1e-6


def test_plain_waypoints_plan_as_their_points_do():
    points = [HOME, HOME + [0.5, 0.2, 0, 0, 0, 0], HOME + 0.4]
    plain = linkfit.plan(UR, points[0], points[2], waypoints=points[1:2])
    wrapped = linkfit.plan(UR, points[0], points[2], waypoints=[Waypoint(points[1], blend=0)])
    np.testing.assert_array_equal(wrapped.position, plain.position)
    np.testing.assert_array_equal(wrapped.departures, plain.arrivals)
    waited = planned(UR, [*points[:2], Waypoint(points[2], wait=0.1)])
    assert waited.arrivals == pytest.approx(plain.arrivals) and plain.departures is None


def test_moves_of_no_length_take_only_their_waits():
    high, low = down(0.5, 0, 0.3), down(0.5, 0, 0.2)
    again = [line(high, wait=0.1), line(low), Waypoint(low, wait=0.2), line(low, wait=0.3)]
    motion = planned(UR, [high, *again])
    down_at = motion.arrivals[2]
    assert motion.arrivals == pytest.approx([0, 0, down_at, down_at, down_at + 0.2])
    assert motion.duration == pytest.approx(down_at + 0.5)
    assert planned(UR, [HOME, line(HOME)]).duration == 0.001


def test_a_line_may_only_turn_the_tool():
    with pytest.warns(LinkfitWarning, match="only turns"):
        planned(UR, [down(0.5, 0, 0.3), line(down(0.5, 0, 0.3, 2.0, 0.5), speed=0.1)])


def test_the_wrist_starts_on_the_turn_that_lets_it_follow_every_line():
    screw = [line(down(0.5, 0, 0.3 - 0.001 * k, 2.0 * k), blend=0.01) for k in range(1, 8)]
    motion = planned(UR, [HOME, down(0.5, 0, 0.3), *screw[:5]])
    assert np.ptp(motion.position[rows_of_move(motion, 2)[0] :, -1]) == pytest.approx(10)
    with pytest.raises(ImpossibleMotion, match="wrist_3_joint meets its position limit") as raised:
        planned(UR, [HOME, down(0.5, 0, 0.3), *screw])
    assert raised.value.joint == "wrist_3_joint"


def test_the_branch_is_one_that_can_follow_a_later_line():
    arm = linkfit.load(parse_urdf(SCARA, "scara"), link_radius=0.02, tip="tool0")
    start, goal = arm.forward_kinematics([[0.0, 1.2, 0], [0.6, 1.2, 0]])
    post = {"shape": "cylinder", "radius": 0.02, "length": 1, "position": [0.36, 0.12, 0.3]}
    points = [[-0.2, 1.2, 0], start, line(goal)]
    assert planned(arm, points).position[-1, 1] > 0
    assert (
        planned(arm, points, scene=linkfit.load_scene([post | {"length": 0.7}])).position[-1, 1] < 0
    )


def test_a_wall_across_the_short_way_sends_the_arm_the_long_way_round():
    arm = linkfit.load(parse_urdf(SCARA, "scara"), link_radius=0.02, tip="tool0")
    left, right, on = arm.forward_kinematics([[2.0, 0.5, 0], [-2.2, 0.5, 0], [-2.1, 0.7, 0]])
    wall = {"shape": "box", "size": [1, 0.02, 1], "position": [-0.7, 0, 0.3]}
    points = [[1.9, 0.5, 0], Waypoint(left, wait=0), right, line(on)]
    assert planned(arm, points).position[-1, 0] > np.pi
    assert planned(arm, points, scene=linkfit.load_scene([wall])).position[-1, 0] < 0


def test_a_line_between_taught_postures_ends_at_them():
    goal = READY + [0.5, 0.3, -0.8, 0.3, 0.4, 0.2, 0]
    assert planned(PANDA, [READY, line(goal, speed=0.2)]).position[-1].tolist() == goal.tolist()
    led = planned(PANDA, [down(0.5, 0, 0.3), line(down(0.4, 0.1, 0.3)), line(READY)])
    assert led.position[-1].tolist() == READY.tolist()
    with pytest.raises(ImpossibleMotion, match="wrist_3_joint is at -2.283, and not at 4"):
        planned(UR, [HOME, line(HOME + [0.1, 0, 0, 0, 0, 4])])


def test_a_redundant_arm_repeats_its_laps_and_ends_where_it_started():
    here, there = down(0.5, 0, 0.3), down(0, 0.5, 0.3, 1.0)
    lap = [line(down(0.6, 0.1, 0.2)), line(here), there, line(down(0, 0.5, 0.2, 1.0)), here]
    motion = planned(PANDA, [here, *lap * 4])
    there = motion.position[np.rint(motion.arrivals[4::5] * 1000).astype(int)]
    assert np.ptp(there, axis=0).max() < 1e-6
    np.testing.assert_allclose(motion.position[0], motion.position[-1], atol=1e-12)


@pytest.mark.parametrize("collisions", [True, False])
def test_the_mounting_plane_gives_way_to_the_hand_and_not_to_the_elbow(collisions):
    lines = [line(down(0.6, y, z)) for y, z in ((0, -0.2), (0.2, -0.2), (0.2, 0.1))]
    motion = planned(UR, [down(0.6, 0, 0.1), *lines], collisions=collisions)
    assert UR.skeleton(motion.position)[:, 3, 2].min() > 0.1


def test_a_line_along_the_table_says_that_its_margin_is_smaller():
    points = [HOME, down(0.5, 0, 0.153), line(down(0.5, 0.3, 0.153)), HOME]
    with pytest.warns(LinkfitWarning, match="narrow place"):
        planned(UR, points, scene=CELL)


def test_a_blend_shrinks_to_clear_what_lies_inside_its_corner():
    points = [down(0.5, -0.2, 0.3), line(down(0.5, 0, 0.3), blend=0.1), line(down(0.7, 0, 0.3))]
    points[1:] = [replace(point, speed=0.1) for point in points[1:]]
    peg = {"shape": "box", "size": [0.1, 0.1, 0.2], "position": [0.588, -0.088, 0.1]}
    cuts = []
    for things in ([GRIPPER], [GRIPPER, peg]):
        motion = planned(UR, points, scene=linkfit.load_scene([TABLE, *things]))
        tool = UR.forward_kinematics(motion.position)[:, :3, 3]
        cuts.append(np.linalg.norm(tool - [0.5, 0, 0.3], axis=1).min())
    assert 0 < cuts[1] < 0.7 * cuts[0] and motion.scene_clearance.distance >= 0.005


def test_a_duration_slows_the_moves_and_keeps_the_waits():
    points = [replace(point, speed=None) if k == 2 else point for k, point in enumerate(pick(0.2))]
    motion = planned(UR, points, duration=6.0)
    assert motion.duration == 6 and motion.departures[2] - motion.arrivals[2] == pytest.approx(0.25)
    with pytest.raises(ImpossibleMotion, match="Give a longer `duration=`"):
        planned(UR, points, duration=1.0)
    with pytest.raises(LinkfitError, match="would change the cycle's speeds"):
        planned(UR, pick(0.2), duration=6.0)
    with pytest.raises(LinkfitError, match="knows no lines"):
        planned(UR, points, duration=6.0, least_effort=True)


@pytest.mark.parametrize(
    ("points", "words"),
    [
        ([down(0.5, 0, 0.3), line(down(0.5, 0, 0.29), speed=1.0)], r"reaches 0.\d+ m/s, and not 1"),
        (
            [down(0.7, 0.25, 0.3), line(down(-0.7, 0.25, 0.3), speed=0.8)],
            "slows from 0.8 to .* limit of",
        ),
        ([HOME, Waypoint(HOME + 0.2, blend=0.02, wait=0), HOME], "no blend at the waypoint 1"),
    ],
)
def test_what_is_not_done_as_asked_is_told(points, words):
    with pytest.warns(LinkfitWarning, match=words):
        planned(UR, points)


@pytest.mark.parametrize(
    ("last", "words"),
    [
        (line(down(-0.5, 0, 0.3)), r"\d+% of the way along"),
        (line(down(1.5, 0, 0.3)), "out_of_reach"),
        (line(down(0.5, 0, 0.14)), "gripper touches table"),
        (line(HOME + [0, 1.5, 0, 0, 0, 0]), "is in contact with table"),
        (Waypoint(HOME + 9, wait=0), "position limit"),
        (line(HOME, speed=0), "speed to the goal is 0"),
    ],
)
def test_an_error_names_the_row(last, words):
    points = [HOME, down(0.5, 0, 0.3), replace(last, file="cycle.csv", line=7)]
    with pytest.raises(LinkfitError, match=f"^cycle.csv, line 7: .*{words}") as raised:
        planned(UR, points, scene=CELL)
    assert (raised.value.file, raised.value.line) == ("cycle.csv", 7)


@pytest.mark.parametrize(
    "settings",
    [{"move": "arc"}, {"speed": 250}, {"speed": "fast"}, {"blend": -1}, {"wait": np.nan}],
    ids=str,
)
def test_a_senseless_setting_is_refused(settings):
    with pytest.raises(LinkfitError, match=f"The {next(iter(settings))} "):
        Waypoint(HOME, **settings)


def test_a_cycle_of_too_many_rows_is_refused():
    with pytest.raises(LinkfitError, match="over 5,000,000 rows"):
        planned(UR, [HOME, Waypoint(HOME + 0.1, wait=1e9)])


def test_the_limits_given_hold_on_lines_and_blends():
    limits = Limits(velocity=0.4, acceleration=1.5, jerk=10, effort=[150, 55, 150, 28, 28, 28])
    assert max(planned(UR, pick(0.2), limits=limits).usage.values()) > 0.99


def test_a_redundant_arm_keeps_its_elbow_off_a_post_between_its_places():
    post = {"shape": "box", "size": [0.08, 0.08, 0.9], "position": [0.3, 0, 0.45]}
    wall = {"shape": "box", "size": [0.05, 2, 1.5], "position": [-0.35, 0, 0.75]}
    scene, rng = linkfit.load_scene([TABLE, post, wall]), np.random.default_rng(10)
    points = [READY + np.eye(7)[0]]
    for side in (1, -1, 1, -1):
        x, y, yaw = rng.uniform([0.1, 0.35, -3], [0.45, 0.55, 3])
        points += [down(x, side * y, 0.3, yaw), line(down(x, side * y, 0.15, yaw))]
    with pytest.warns(LinkfitWarning, match="The tool tilts"):
        assert planned(PANDA, points, scene=scene).scene_clearance.distance >= 0.005


@pytest.mark.parametrize("speeds", [(None, 0.1), (None, 0.01), (0.02, None), (0.25, 0.02)])
def test_a_slow_free_move_beside_a_fast_one_is_about_as_quick_as_with_a_stop(speeds):
    def planned(wait):
        over = Waypoint(down(0.5, -0.3, 0.2), speed=speeds[0], wait=wait)
        part = Waypoint(down(0.5, -0.3, 0.05), speed=speeds[1])
        return linkfit.plan(UR, HOME, part, waypoints=[over], rate=250)

    assert planned(None).duration < 1.06 * planned(0).duration


def test_a_start_pose_takes_the_branch_that_suits_the_rest():
    first, *between, last = [
        down(*place)
        for place in ((0.4, 0.1, 0.4), (0.5, -0.3, 0.2), (0.5, -0.3, 0.05), (0.5, 0, 0.05))
    ]
    motion = linkfit.plan(UR, first, last, waypoints=between)
    assert np.ptp(motion.position, axis=0).max() < 1 and motion.duration < 1.7


def test_the_wrist_flips_only_if_it_must_and_that_is_noted():
    # With its wrist on the outside, the arm cannot reach the far place.
    home, near, far = down(0.4, 0, 0.55), down(0.45, -0.35, 0.3), down(0.45, 0.5, 0.46)
    points = [Waypoint(point, wait=0) for point in [near, down(0.3, 0.3, 0.3)] * 6 + [far]]
    motion = linkfit.plan(UR, home, home, waypoints=points, rate=100)
    assert np.ptp(motion.position[:, 4]) < 1e-3
    outside = [-0.9, -1.2, 1.3, 1.47, np.pi / 2, 0.67]
    with pytest.warns(
        LinkfitWarning, match=r"tilts by up to \d+° when it moves freely to the goal"
    ):
        linkfit.plan(UR, outside, Waypoint([-0.9, -1.2, 1.3, -1.67, -np.pi / 2, 0.67], wait=0))
