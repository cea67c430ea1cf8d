"""`linkfit check`, and the tables that it reads."""

import json
from pathlib import Path

import numpy as np
import pytest

import linkfit

JOINTS = linkfit.load("ur5e").joint_names
HOME = "0,-1.57,1.57,-1.57,-1.57,0"
WALL = "obstacles: [{name: wall, shape: box, size: [0.01, 1, 2], position: [0, 0.8, 0.5]}]"


@pytest.fixture
def run(command):
    Path("cell.yaml").write_text(WALL)
    return command


def pans(values, times=None, header=None):
    """Write rows in which only the first joint moves."""
    rows = [f"{value}{HOME[1:]}" for value in values]
    names = header or ",".join(JOINTS)
    if times is not None:
        rows = [f"{time},{row}" for time, row in zip(times, rows, strict=True)]
        names = header or f"time,{names}"
    Path("path.csv").write_text("\n".join([names, *rows]))


def test_a_plan_passes_and_fails_under_stricter_limits(run):
    assert run(f"plan ur5e --start={HOME} --goal=1,-1,1,-1,-1,1 -o plan.csv").status == 0
    done = run("check ur5e plan.csv")
    assert done.status == 0 and "proved free" in done.out and "least clearance" in done.out
    assert "quintics" in done.out and "default" not in done.err
    entries = [f"  {joint}: {{max_acceleration: 1}}" for joint in JOINTS]
    Path("joint_limits.yaml").write_text("\n".join(["joint_limits:", *entries]))
    done = run("check ur5e plan.csv --limits joint_limits.yaml")
    assert done.status == 1 and "limit of 1 rad/s², from joint_limits.yaml" in done.out
    slow = f"plan ur5e --start={HOME} --goal=1,-1,1,-1,-1,1 --limits joint_limits.yaml -o"
    assert run(f"{slow} plan.csv").status == 0
    assert run("check ur5e plan.csv --limits joint_limits.yaml").status == 0


def test_a_contact_has_its_time_its_line_and_its_names(run):
    pans([0, 0.5, 2.5], [0, 1, 3])
    done = run("check ur5e path.csv --scene cell.yaml --json")
    fault = json.loads(done.out)["faults"][0]
    assert done.status == 1 and fault["between"][1] == "wall" and 1.3 < fault["time"] < 2
    assert fault["message"].startswith(f"At {fault['time']:.3f} s (line 3), ")
    assert run("check ur5e path.csv").status == 0
    assert "nothing is proved" in run("check ur5e path.csv --no-collisions").out


def test_rows_without_times_say_what_is_not_checked(run):
    pans([0, 3])
    done = run("check ur5e path.csv")
    assert done.status == 0 and "speeds, accelerations and jerks are not checked" in done.out
    assert "velocity limit" in run("check ur5e path.csv --rate 2").out


def test_typed_times_are_not_evened_out(run):
    pans([0, 0.1, 0.2, 0.3, 1.7, 1.8, 1.9], [0, 0.5, 1, 1.6, 2, 2.5, 3])
    assert "it reaches 3.5 rad/s" in run("check ur5e path.csv").out


def test_times_that_may_be_milliseconds_are_asked_about(run):
    pans([0, 0.04, 0.08], [0, 10, 20])
    done = run("check ur5e path.csv")
    assert done.status == 2 and "[ms]" in done.err
    assert "it reaches 4 rad/s" in run("check ur5e path.csv --time time[ms]").out


def test_numbered_columns_stand_for_the_joints_named(run):
    Path("path.csv").write_text("t,q1,q2,q3,q4,q5,q6\n0,0,0,0,-1,-1,0\n0.1,0,0,0,-1,-1,1\n")
    assert "wrist_3_joint breaks" in run("check ur5e path.csv --max-effort inf").out
    backward = f"check ur5e path.csv --max-effort inf --joints {','.join(JOINTS[::-1])}"
    assert "shoulder_pan_joint breaks" in run(backward).out


def test_two_sets_of_numbered_columns_are_refused_whatever_their_order(run):
    header = ",".join(f"{side}_q{k}" for side in ("left", "right") for k in range(1, 7))
    Path("path.csv").write_text(f"{header}\n{HOME},{HOME}\n")
    assert "could both be" in run(f"check ur5e path.csv --joints {','.join(JOINTS)}").err


def test_cells_that_name_the_joints_are_no_header(run):
    header = ",".join([*(f"name{k}" for k in range(6)), *(f"q{k}" for k in range(1, 7))])
    names = ",".join(JOINTS[::-1])
    Path("path.csv").write_text(f"{header}\n{names},0,0,0,-1,-1,0\n{names},1,0,0,-1,-1,0\n")
    assert "wrist_3_joint breaks" in run("check ur5e path.csv --rate 10 --max-effort inf").out


def test_stamps_from_a_date_are_told_from_the_first_row(run):
    times = 1.7e9 + np.arange(200) / 500
    pans(np.linspace(0, 0.398 * 3.14, 200), [f"{time:.6f}" for time in times])
    found = json.loads(run("check ur5e path.csv --max-jerk 10 --json").out)
    assert found["ok"] and found["duration"] == pytest.approx(0.398, abs=1e-5)


@pytest.mark.parametrize(
    ("values", "times", "words"),
    [
        ([0, "", 1], [0, 1, 2], "line 3, column 'shoulder_pan_joint': a joint's value is missing"),
        ([0, 1, 2], [0, 2, 1], "out of time order"),
        ([0, 90, 180], [0, 1, 2], "looks like degrees"),
    ],
)
def test_a_table_that_cannot_be_run_is_refused(run, values, times, words):
    pans(values, times)
    done = run("check ur5e path.csv")
    assert done.status == 2 and words in done.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--margin 5", "looks like millimetres"),
        ("--margin=-1mm", "0 or more"),
        ("--scene cell.yaml --no-collisions", "--no-collisions would ignore --scene"),
        ("--scene none.yaml", "cannot read it"),
    ],
)
def test_wrong_options_are_refused(run, options, words):
    pans([0, 1])
    done = run(f"check ur5e path.csv {options}")
    assert done.status == 2 and words in done.err
