import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from fixtures import servoing
from fixtures.c_library import STRICT

import linkfit
from linkfit import ServoStatus

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="no C compiler")
HOME = np.array([0, -1.57, 1.57, -1.57, -1.57, 0])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    assert "lf_ur5e_servo_step" in linkfit.export(linkfit.load("ur5e"), folder, "c").written
    command = f"{STRICT} -O1 -shared -fPIC lf_ur5e.c -lm -o arm.so"
    subprocess.run(command.split(), cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "arm.so"))


class CServo:
    def __init__(self, library, q0, rate=1000, velocity=None):
        self.library, self.memory, self.q = library, np.zeros(1000), np.array(q0, float)
        self.fault = library.lf_ur5e_servo_init(
            self.memory.ctypes,
            self.q.ctypes,
            ctypes.c_double(rate),
            None if velocity is None else np.array(velocity, float).ctypes,
            None,
        )

    def step(self, target=None, direction=None, twist=None):
        call = "step_position" if np.shape(target) == (3,) else "step"
        if direction is not None:
            call, target = "step_direction", np.r_[target, direction]
        if twist is not None:
            twist = np.resize(twist, 6)
        given = (x if x is None else np.ascontiguousarray(x, float).ctypes for x in (target, twist))
        self.q, step = np.empty(6), getattr(self.library, f"lf_ur5e_servo_{call}")
        self.status = list(ServoStatus)[step(self.memory.ctypes, *given, self.q.ctypes)]
        return self.q


def test_it_takes_the_steps_that_python_does(library):
    robot = linkfit.load("ur5e")
    pose = robot.forward_kinematics(HOME + 0.2)
    asked = [{"target": pose}, {"twist": [0.1, 0, 0, 0, 0.2, 0]}, {"target": pose[:3, 3]}, {}]
    asked.append({"target": pose[:3, 3], "direction": [0, 0, -1]})
    asked = [one for one in asked for _ in range(500)]
    ours = servoing.run(CServo(library, HOME, velocity=[2] * 6), asked)
    python = servoing.run(linkfit.Servo(robot, HOME, limits=linkfit.Limits(velocity=2)), asked)
    np.testing.assert_allclose(ours[0], python[0], atol=1e-9)
    assert ours[1] == python[1] and np.ptp(ours[0], axis=0).min() > 0.1


def test_hostile_targets_break_no_limit_and_touch_nothing(library):
    robot, velocity = linkfit.load("ur5e"), [2, 2, 2, 3, 3, 3]
    servo = CServo(library, HOME, velocity=velocity)
    q, statuses = servoing.run(servo, servoing.hostile(robot, 60_000, 1))
    assert max(servoing.shares(q, 1000, velocity, 2 * np.pi)) <= 1
    assert linkfit.check(robot, q, limits=linkfit.Limits(floor=0, effort=np.inf))
    assert ServoStatus.CONTACT in statuses and np.abs(np.diff(q[-20_000:], axis=0)).sum() > 10


@pytest.mark.parametrize(
    ("q0", "rate", "status"),
    [
        (HOME, 0, "bad_input"),
        (HOME + [0, 0, 2, 0, 0, 0], 1000, "bad_input"),
        ([0, -1.57, 3.1, 0, 0, 0], 1000, "contact"),
    ],
)
def test_a_servo_that_could_not_start_never_moves(library, q0, rate, status):
    servo = CServo(library, q0, rate)
    assert servo.fault == ServoStatus(status).code
    for _ in range(10):
        np.testing.assert_array_equal(servo.step(np.eye(4)), q0)
    assert servo.status == status


def test_a_floor_that_is_no_number_is_bad_input(library):
    servo = CServo(library, HOME)
    servo.memory[7] = np.nan  # After the posture and the tool's speed.
    np.testing.assert_array_equal(servo.step(twist=[0, 0, -1, 0, 0, 0]), HOME)
    assert servo.status == "bad_input"
