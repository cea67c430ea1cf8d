from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from fixtures.arms import CASES

import linkfit
from linkfit.files.urdf.edit import current_urdf
from linkfit.files.urdf.reader import parse_urdf
from linkfit.motion.excite import excite
from linkfit.motion.limits import ImpossibleMotion, Limits
from linkfit.motion.plan import plan
from linkfit.motion.throw import throw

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


def test_the_least_effort_of_a_mass_on_a_rail_is_12_m2_d2_over_t3():
    frugal = plan(CART, [0], [1], duration=2, least_effort=True, collisions=False, limits=UNLIMITED)
    assert frugal.cost == pytest.approx(12 * 4 / 8, rel=0.02)


def test_a_throw_too_far_names_the_speed_limit():
    with pytest.raises(ImpossibleMotion, match="too far") as caught:
        throw(CART, [30, 0, -1], 0.1, limits=Limits(velocity=0.5))
    assert (caught.value.joint, caught.value.option) == ("x", "velocity")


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
