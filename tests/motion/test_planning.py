from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from fixtures.arms import CASES
from hypothesis import given, settings, strategies as st

import linkfit
from linkfit.files.urdf.edit import current_urdf
from linkfit.files.urdf.reader import parse_urdf
from linkfit.motion.excite import excite
from linkfit.motion.limits import ImpossibleMotion, Limits
from linkfit.motion.plan import plan
from linkfit.motion.throw import throw
from linkfit.robot.drive import Drive

UR = linkfit.load("ur5e")
START, GOAL = np.array([0, -1.2, 1.0, -1.4, -1.5, 0]), np.array([2.0, -0.6, 0.4, -1.0, -1.0, 1.0])
SLIDE = """<robot name="slide"><link name="rail"/><link name="cart"><inertial><mass value="2"/>
  <inertia ixx="1" ixy="0" ixz="0" iyy="1" iyz="0" izz="1"/></inertial></link>
  <joint name="x" type="prismatic"><parent link="rail"/><child link="cart"/>
  <limit lower="-9" upper="9" effort="8" velocity="9"/></joint></robot>"""
CART = linkfit.load(parse_urdf(SLIDE, "slide"))
UNLIMITED = Limits(acceleration=np.inf, jerk=np.inf)


def assert_sound(motion, robot=UR):
    """Consistent rows, at rest at both ends, within the limits by Pinocchio's torques."""
    time, q, v, a = motion.time, motion.position, motion.velocity, motion.acceleration
    model = pin.buildModelFromXML(current_urdf(robot.mechanism))
    tau = pin.rneaInParallel(1, pin.ModelPool(model), q.T, v.T, a.T).T
    np.testing.assert_allclose(motion.effort, tau, atol=1e-8)
    steps = np.diff(time)[:, None]
    slip = np.abs(np.diff(q, axis=0) - steps * (v[1:] + v[:-1]) / 2)
    assert (
        slip <= steps**2 * np.abs(a).max(axis=0) / 3 + 1e-12
    ).all()  # The trapezoid rule's bound.
    assert not v[[0, -1]].any() and not a[[0, -1]].any()
    assert (np.abs(v) <= motion.bounds["velocity"]).all()
    assert (np.abs(tau) <= motion.bounds["effort"]).all()
    assert ((robot.lower <= q) & (q <= robot.upper)).all()


def test_a_mass_on_a_rail_matches_the_closed_forms():
    # The least effort is 12 m² d² / T³, and the least time 2 √(m d / F).
    frugal = plan(CART, [0], [1], duration=2, least_effort=True, limits=UNLIMITED)
    assert frugal.cost == pytest.approx(12 * 4 / 8, rel=0.02)
    assert 1.0 <= plan(CART, [0], [1], limits=UNLIMITED).duration <= 1.02
    slow = replace(UNLIMITED, velocity=0.5)
    assert 4.125 <= plan(CART, [0], [2], limits=slow).duration <= 4.125 * 1.05


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_random_moves_keep_their_limits_and_end_on_a_row(seed):
    start, goal = UR.random_configurations(2, seed) / 2
    quick = plan(UR, start, goal, rate=500)
    frugal = plan(UR, start, goal, duration=1.5 * quick.duration)
    for motion in (quick, frugal):
        assert_sound(motion)
        np.testing.assert_array_equal(motion.position[[0, -1]], [start, goal])
    np.testing.assert_allclose(np.diff(quick.time), 0.002)
    assert max(quick.usage.values()) > 0.98 and frugal.duration == 1.5 * quick.duration


def test_waypoints_poses_a_floor_and_smoothness_limits_are_kept():
    via, limits = START + [1, 0.2, 0.2, 0, 0, 0], Limits(acceleration=8, jerk=60, floor=0.1)
    motion = plan(
        UR, START, UR.forward_kinematics(GOAL), waypoints=[via], duration=3, limits=limits
    )
    assert_sound(motion)
    np.testing.assert_allclose(
        UR.forward_kinematics(motion.position[-1]), UR.forward_kinematics(GOAL), atol=1e-8
    )
    assert np.abs(motion.position - via).max(axis=1).min() < 2e-3
    assert (
        np.abs(motion.acceleration).max() <= 8
        and np.abs(np.diff(motion.acceleration, axis=0)).max() <= 0.06
    )
    assert UR.skeleton(motion.position)[:, 1:, 2].min() >= 0.1 - 1e-6


def test_a_box_bends_the_path():
    start, goal = np.array([[-1.2, -0.4, 0.4, 0, 0, 0], [1.2, -0.4, 0.4, 0, 0, 0]])
    assert UR.skeleton((start + goal) / 2)[:, 0].max() > 0.7
    motion = plan(UR, start, goal, limits=Limits(box=[-2, -2, 0, 0.6, 2, 2]))
    assert UR.skeleton(motion.position)[..., 0].max() <= 0.6 + 1e-6


def test_a_floor_that_no_point_can_approach_changes_nothing():
    assert plan(CART, [0], [1], limits=Limits(floor=-1)).duration == plan(CART, [0], [1]).duration


def test_fitted_friction_is_in_the_plan():
    idle = Drive.idle(["x"])
    drive = replace(idle, weights={**idle.weights, "viscous": np.array([4.0])})
    motion = plan(replace(CART, fitted_drive=drive), [0], [5])
    np.testing.assert_allclose(
        motion.effort, 2 * motion.acceleration + 4 * motion.velocity, atol=1e-9
    )
    assert 1.9 < motion.velocity.max() < 2.0


PAN, LIFT = "shoulder_pan_joint", "shoulder_lift_joint"


@pytest.mark.parametrize(
    ("options", "message", "joint", "option"),
    [
        (
            {"duration": 0.3, "limits": UNLIMITED},
            "at least 0.6.*velocity limit.*`velocity=`",
            PAN,
            "duration",
        ),
        ({"duration": 1, "limits": Limits(acceleration=2)}, "`acceleration=`", PAN, "duration"),
        ({"limits": Limits(effort=20)}, "holding the start.*effort limit", LIFT, "effort"),
        ({"limits": Limits(floor=0.3)}, "beyond the floor", PAN, "floor"),
        ({"limits": Limits(box=[-2, -2, 0.3, 2, 2, 2], floor=0)}, "beyond the floor", PAN, "box"),
        ({"waypoints": [[0, 0, 4, 0, 0, 0]]}, "position limit", "elbow_joint", "limit"),
    ],
)
def test_an_impossible_request_names_its_limit(options, message, joint, option):
    with pytest.raises(ImpossibleMotion, match=message) as caught:
        plan(UR, START, GOAL, **options)
    assert (caught.value.joint, caught.value.option) == (joint, option)
    assert joint in str(caught.value)


def test_a_pose_out_of_reach_is_impossible():
    with pytest.raises(ImpossibleMotion, match="out_of_reach"):
        plan(UR, START, GOAL, waypoints=[np.eye(4) + 3 * np.eye(4, k=3)])


def test_a_throw_too_far_names_the_speed_limit():
    with pytest.raises(ImpossibleMotion, match="too far") as caught:
        throw(CART, [30, 0, -1], 0.1, limits=Limits(velocity=0.5))
    assert (caught.value.joint, caught.value.option) == ("x", "velocity")


def test_an_unknown_limit_is_asked_for():
    robot = linkfit.load(CASES / "zero_effort_velocity.urdf")
    with pytest.raises(linkfit.LinkfitError, match="`velocity=`"):
        plan(robot, [0, 0, 0], [1, 1, 1])
    assert plan(robot, [0, 0, 0], [1, 1, 1], limits=Limits(1, 50)).duration > 1


def test_a_throw_lands_and_the_arm_brakes():
    target = np.array([1.8, 0.4, 0.0])
    result = throw(UR, target, 0.2, start=START, limits=Limits(floor=0.0))
    motion, flight = result.trajectory, result.flight_time
    (row,) = np.flatnonzero(np.isclose(motion.time, result.release_time))

    def landing(k):
        q, v = motion.position[k], motion.velocity[k]
        speed = UR.jacobian(q)[:3] @ v
        return UR.forward_kinematics(q)[:3, 3] + speed * flight + UR.gravity * flight**2 / 2, speed

    np.testing.assert_allclose(landing(row)[0], target, atol=1e-5)
    arriving = landing(row)[1] + UR.gravity * flight
    across = np.cross(landing(row - 1)[0] - target, arriving) / np.linalg.norm(arriving)
    assert np.linalg.norm(across) == pytest.approx(result.miss_per_millisecond, rel=0.15)
    assert result.miss < 1e-3 and arriving[2] < 0 and not motion.velocity[-1].any()
    assert max(motion.usage.values()) <= 1 and UR.skeleton(motion.position)[..., 2].min() > -1e-6


def test_excitation_stays_in_its_box_at_half_speed_and_uses_it():
    robot, box = linkfit.load(CASES / "prismatic.urdf"), np.array([-0.7, -0.7, 0, 0.7, 0.7, 1.1])
    motion = excite(robot, Limits(box=box, effort=[200] * 3), duration=8)
    assert_sound(motion, robot)
    points = robot.skeleton(motion.position)[:, 1:]
    assert (box[:3] - 1e-6 <= points).all() and (points <= box[3:] + 1e-6).all()
    assert (np.abs(motion.velocity) <= 1).all() and np.abs(motion.velocity[:, 1]).max() > 0.7
    with pytest.raises(linkfit.LinkfitError, match="`box=`"):
        excite(robot, Limits())


@pytest.mark.parametrize("xmin", [-0.5, -np.inf])
def test_an_arm_with_no_inertias_is_excited_within_an_acceleration_limit(tmp_path, xmin):
    (tmp_path / "arm.csv").write_text("# standard DH\na,alpha,d\n0.4,0,0.1\n0.3,1.57,0\n0.2,0,0\n")
    robot = linkfit.load(tmp_path / "arm.csv")
    limits = Limits(velocity=1, box=[xmin, -np.inf, -np.inf, np.inf, np.inf, np.inf])
    with pytest.raises(linkfit.LinkfitError, match="`acceleration=`"):
        excite(robot, limits, duration=4)
    motion = excite(robot, replace(limits, acceleration=2), duration=4)
    assert motion.effort is None and 1.5 < np.abs(motion.acceleration).max() <= 2
    assert robot.skeleton(motion.position)[..., 0].min() >= xmin - 1e-6
