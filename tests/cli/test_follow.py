import json

import numpy as np
import pytest
from fixtures.paths import POSTURES, SQUARE, UR, circle, placed

from linkfit.files.columns.poses import pose_columns
from linkfit.files.table.writing import write_table

NEAR = "--near=" + ",".join(map(str, POSTURES[UR]))


def test_a_steady_path_is_written_and_passes_check(command):
    write_table("path.csv", {"time": np.arange(200) / 10} | pose_columns(circle(UR, 200)))
    done = command(
        f"follow ur5e path.csv --speed 100mm/s {NEAR} -o out.csv --report out.html --json"
    )
    summary = json.loads(done.out)
    assert done.status == 0 and summary["collisions_checked"] and "'time'" in done.out + done.err
    assert summary["duration"] == pytest.approx(0.2 * np.pi / 0.1 + summary["steady"][0], abs=0.01)
    assert command("check ur5e out.csv").status == 0
    # Its own output is a path of joint values.
    again = json.loads(command("follow ur5e out.csv -o again.yaml --json").out)
    assert again["duration"] < summary["duration"] / 3 and again["minimised"] == "time"


def test_a_speed_that_cannot_be_held_names_the_line_and_writes_nothing(command, tmp_path):
    write_table("path.csv", pose_columns(placed(UR, SQUARE[:3])))
    done = command(f"follow ur5e path.csv --speed 0.1 {NEAR} -o out.csv --json")
    facts = json.loads(done.out)
    assert done.status == 1 and not (tmp_path / "out.csv").exists()
    assert facts["line"] == 3 and f"--speed {facts['speed']:g} over" in done.err
    assert command(f"follow ur5e path.csv --speed {facts['speed']} {NEAR} -o out.csv").status == 0


def test_a_free_spin_leaves_the_roll_alone(command):
    write_table("path.csv", pose_columns(placed(UR, SQUARE[:2], [[0, 0, 0], [0, 0, 2]])))
    done = command(f"follow ur5e path.csv --free-spin {NEAR} -o out.csv --json")
    assert json.loads(done.out)["peaks"]["velocity"][5] < 1e-9


@pytest.mark.parametrize(
    ("text", "option", "words"),
    [
        ("x,y,z\n.4,0,.3\n.4,.1,.3\n", "--speed 50", "looks like millimetres a second"),
        ("x,y,z\n.4,0,.3\n.4,,.3\n.4,.1,.3\n", "", "line 3: the row has a gap"),
        ("x,y,z\n.4,0,.3\n", "", "two or more rows"),
    ],
)
def test_bad_input_is_explained(command, tmp_path, text, option, words):
    (tmp_path / "path.csv").write_text(text)
    done = command(f"follow ur5e path.csv -o out.csv {option}")
    assert done.status == 2 and words in done.err


def test_five_joints_follow_a_line_with_the_roll_still(command, shared):
    files = shared / "robots/so101.urdf", shared / "faults/motion/so_line.csv"
    done = command("follow --speed 0.05 --near=0.5,0,0,1.5,0 -o out.csv --json", *files)
    assert done.status == 0 and json.loads(done.out)["peaks"]["velocity"][4] < 1e-9


def test_a_column_of_speeds_is_held_or_asked_about(command):
    columns = pose_columns(circle(UR, 200))
    write_table("path.csv", columns | {"feed [mm/min]": np.full(200, 6000.0)})
    assert "holds 0.1 m/s" in command(f"follow ur5e path.csv {NEAR} -o out.csv").out
    write_table("path.csv", columns | {"feed [mm/min]": np.repeat([6000.0, 3000.0], 100)})
    asked = command(f"follow ur5e path.csv {NEAR} -o out.csv")
    assert asked.status == 2 and "from 0.05 to 0.1 m/s" in asked.err and "--speed" in asked.err
    given = command(f"follow ur5e path.csv {NEAR} --speed 300cm/min -o out.csv")
    assert "holds 0.05 m/s" in given.out


def test_a_lap_that_winds_a_joint_is_noted_also_in_the_report(command, tmp_path):
    turns = np.outer(np.linspace(0, 2 * np.pi, 9), [0, 0, 1])
    write_table("path.csv", pose_columns(placed(UR, np.zeros((9, 3)), turns)))
    done = command("follow ur5e path.csv -o out.csv --report out.html")
    note = "Note: The path ends where it began, but wrist_3_joint ends at"
    assert note in done.err and note in (tmp_path / "out.html").read_text()


def test_rounded_rows_are_named_as_what_may_slow_the_tool(command):
    columns = pose_columns(circle(UR, 200))
    for decimals, is_named in ((4, True), (7, False)):
        write_table("path.csv", columns | {key: columns[key].round(decimals) for key in "xyz"})
        done = command(f"follow ur5e path.csv {NEAR} --speed 2")
        assert done.status == 1 and ("rounded to 0.1 mm" in done.err) == is_named
