"""`linkfit plan` on tables with the columns move, speed, blend and wait."""

import json
from pathlib import Path

import numpy as np
import polars
import pytest

import linkfit
from linkfit import LinkfitError
from linkfit.api.motion import read_waypoints

UR = linkfit.load("ur5e")
JOINTS = ",".join(UR.joint_names)
PLACES = ["0.5,-0.3,0.02", "0.5,-0.3,0.12", "0.1,0.55,0.25", "0.1,0.55,0.1"]
POSE, DOWN = "x,y,z,roll,pitch,yaw", "3.141592653589793,0,0"


def table(header, *cells):
    rows = [f"{place},{DOWN},{own}" for place, own in zip(PLACES, cells, strict=False)]
    Path("cycle.csv").write_text("\n".join([f"{POSE},{header}", *rows]) + "\n")
    return "cycle.csv"


def test_a_pick_and_place_is_straight_and_stops_between(command):
    table("move,wait,name", ",,pick", "line,0.2,up", "free,0,over", "line,,place")
    done = command("plan ur5e --waypoints cycle.csv -o out.csv --json")
    told, rows = json.loads(done.out), polars.read_csv("out.csv")
    q = rows.select(f"{joint}/position" for joint in UR.joint_names).to_numpy()
    tool, reached = UR.forward_kinematics(q)[:, :3, 3], rows["waypoint"].to_numpy()
    assert np.abs(tool[reached == 0, :2] - [0.5, -0.3]).max() < 1e-4
    assert np.abs(tool[reached >= 2, :2] - [0.1, 0.55]).max() < 1e-4
    firsts = reached.searchsorted(range(4))
    assert rows["time"].to_numpy()[firsts] == pytest.approx(told["arrivals"])
    np.testing.assert_allclose(tool[firsts], np.loadtxt(PLACES, delimiter=","), atol=1e-5)
    assert np.subtract(told["departures"], told["arrivals"]) == pytest.approx([0, 0.2, 0, 0])
    assert np.ptp(q[firsts[1] : firsts[1] + 201], axis=0).max() < 1e-12
    assert np.abs(q[firsts[2] + 1] - q[firsts[2] - 1]).max() < 1e-6
    assert command("check ur5e out.csv").status == 0
    listed = command("plan ur5e --waypoints cycle.csv -o out.csv").out.splitlines()[3].split()
    assert listed == [
        "1",
        "3",
        "up",
        *(f"{told[key][1]:.3f}" for key in ("arrivals", "departures")),
    ]


def test_a_plain_table_gains_no_column_but_tells_its_arrivals(command):
    table("note", "a", "b", "c")
    done = command("plan ur5e --waypoints cycle.csv -o out.csv")
    assert "It reaches the waypoints at 0." in done.out
    assert polars.read_csv("out.csv").columns[-1] == "wrist_3_joint/effort"


def test_the_first_row_is_a_move_where_the_start_is_given(command):
    table("move,speed", "line,0.2")
    done = command("plan ur5e --waypoints cycle.csv --start-pose=0.5,-0.3,0.22,180deg,0,0 --json")
    assert 1.0 < json.loads(done.out)["duration"] < 1.2


def test_a_line_that_cannot_be_followed_names_its_row_and_writes_nothing(command):
    Path("cycle.csv").write_text(f"{POSE},move\n0.5,0,0.3,{DOWN},\n\n-0.5,0,0.3,{DOWN},LIN\n")
    done = command("plan ur5e --waypoints cycle.csv -o out.csv")
    assert done.status == 1 and "cycle.csv, line 4: The line to the goal" in done.err
    assert not Path("out.csv").exists()


def test_the_makers_words_for_moves_are_read(command):
    for words, moves in (
        ("PTP LIN movej MoveL", "free line free line"),
        ("J L - linear", "free line free line"),
    ):
        assert [w.move for w in read_waypoints(UR, table("Move", *words.split()))] == moves.split()


@pytest.mark.parametrize(
    ("header", "cells", "setting", "value"),
    [
        ("speed", "0.25", "speed", 0.25),
        ("Speed [mm/s]", "250", "speed", 0.25),
        ("speed_mm_s", "250", "speed", 0.25),
        ("speed (cm/min)", "60", "speed", 0.01),
        ("speed", "250 mm/s", "speed", 0.25),
        ("blend_mm", "20", "blend", 0.02),
        ("wait [ms]", "200", "wait", 0.2),
        ("move,dwell", "line,0", "wait", 0.0),
        ("move,velocity [mm/s]", "line,50", "speed", 0.05),
        ("max speed [mm/s]", "50", "speed", 0.05),
        ("feed [mm/min]", "600", "speed", 0.01),
        ("dwell [s]", "2", "wait", 2.0),
        ("motion,dwell", "LIN,2", "wait", 2.0),
        ("blend", "FINE", "wait", 0.0),
    ],
)
def test_a_setting_is_read_in_its_unit(command, header, cells, setting, value):
    empty, filled = read_waypoints(UR, table(header, "," * header.count(","), cells))
    assert getattr(empty, setting) is None and getattr(filled, setting) == pytest.approx(value)


@pytest.mark.parametrize(
    ("header", "cell", "words"),
    [
        ("move", "CIRC", "line 3, column 'move': 'CIRC' is no move"),
        ("speed", "250", r"line 3, column 'speed': .*'speed \[mm/s\]'"),
        ("speed [%]", "50", "cannot be in %"),
        ("speed [deg/s]", "2", "cannot be in deg/s"),
        ("blend", "5", r"'blend \[mm\]'"),
        ("blend", "wide", "line 3, column 'blend': 'wide' is not a number"),
        ("wait", "500", r"'wait \[ms\]'"),
        ("wait", "-1", "line 3: The wait must be"),
    ],
)
def test_a_doubtful_setting_is_asked_about(command, header, cell, words):
    with pytest.raises(LinkfitError, match=words):
        read_waypoints(UR, table(header, "", cell))


@pytest.mark.filterwarnings("ignore:.*were not used")
def test_a_column_of_moves_is_known_by_its_cells(command):
    moves = [w.move for w in read_waypoints(UR, table("type", "MoveJ", "MoveL", ""))]
    assert moves == ["free", "line", "free"]
    for header, *cells in (("size", "L", "L"), ("zone", "1", "2"), ("motion", "up", "line")):
        assert isinstance(read_waypoints(UR, table(header, *cells))[0], np.ndarray)


def test_a_bare_speed_beside_millimetres_is_asked_about(command):
    header = "x [mm],y [mm],z [mm],roll [deg],pitch [deg],yaw [deg]"
    for setting in ("speed", "blend"):
        Path("mm.csv").write_text(f"{header},{setting}\n500,0,300,180,0,0,0.4\n")
        with pytest.raises(LinkfitError, match="beside lengths that are not in metres"):
            read_waypoints(UR, "mm.csv")


def test_a_misspelt_column_beside_joint_values_is_named(command):
    Path("q.csv").write_text(f"{JOINTS},move,sped\n0,-1.5,1.5,-1.5,-1.5,0,line,0.1\n")
    with pytest.warns(linkfit.LinkfitWarning, match="not used: 'sped'"):
        read_waypoints(UR, "q.csv")


def test_rows_of_joint_values_and_of_poses_may_be_mixed(command):
    rows = ["0,-1.5,1.5,-1.5,-1.5,0,,,,,,,movej", f",,,,,,0.5,0,0.3,{DOWN},movel"]
    Path("mixed.csv").write_text("\n".join([f"{JOINTS},{POSE},move", *rows]))
    home, pose = read_waypoints(UR, "mixed.csv")
    assert home.point.tolist() == [0, -1.5, 1.5, -1.5, -1.5, 0]
    assert pose.point[:3, 3].tolist() == [0.5, 0, 0.3] and pose.move == "line"
