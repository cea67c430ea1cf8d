"""What `ik` says of a table's times, and of its rounding."""

import json
import re

import numpy as np
import pytest
from fixtures.arms import CASES

import linkfit
from linkfit.files.columns.poses import pose_columns

START = np.array([0.3, -1.2, 1.4, -1.8, -1.5, 0])


def write(robot, q, digits=12, **more):
    columns = more | pose_columns(robot.forward_kinematics(q))
    values = np.column_stack(list(columns.values()))
    np.savetxt("poses.csv", values, f"%.{digits}f", ",", header=",".join(columns), comments="")


def follow(command, time):
    """The first joint moves at 1 rad/s, and at 5 from row 51 to row 52 on."""
    steps = np.r_[0, np.full(50, 0.01), np.full(10, 0.05)]
    write(linkfit.load("ur5e"), START + np.outer(steps.cumsum(), np.eye(6)[0]), time=time)
    near = ",".join(map(str, START))
    return command(f"ik ur5e poses.csv --path --no-learn --near={near} -o out.csv --json")


def test_a_path_that_is_too_fast_for_its_times_names_the_row(command):
    done = follow(command, np.arange(61) * 0.01)
    assert done.status == 1 and json.loads(done.out)["first_too_fast_line"] == 53
    usage = np.genfromtxt("out.csv", delimiter=",", names=True)["speed_usage"]
    assert usage[[0, 50, 51]] == pytest.approx([0, 1 / np.pi, 5 / np.pi], rel=1e-3)
    assert follow(command, np.arange(61) * 0.02).status == 0


def test_times_that_cannot_be_read_are_said_to_be_unchecked(command):
    done = follow(command, np.arange(61) * 10.0)
    assert done.status == 0 and "times are not checked" in done.out + done.err


def test_a_line_past_the_wrists_singularity_is_too_fast(command, shared):
    near = "--near=-0.18,-1.14,1.49,-0.28,-0.16,-0.47"
    done = command(
        f"ik ur5e --path --no-learn {near} -o out.csv", shared / "faults/motion/near_sing.csv"
    )
    assert done.status == 1 and "into row 74 (line 75), wrist_1_joint" in done.out


@pytest.mark.parametrize("mode", ["", "--path"])
def test_rounded_poses_of_five_joints_get_the_tolerances_that_would_do(command, mode):
    robot = linkfit.load(CASES / "five_dof.urdf")
    write(robot, np.linspace(*robot.random_configurations(2), 100), digits=4)
    line = f"ik {CASES / 'five_dof.urdf'} poses.csv --no-learn --no-collisions -o out.csv {mode}"
    done = command(line)
    assert done.status == 1 and "just off what 5 joints can meet" in done.out
    advice = re.search(r"--position-tolerance \S+ --rotation-tolerance \S*\d", done.out)[0]
    assert command(f"{line} {advice}").status == 0
