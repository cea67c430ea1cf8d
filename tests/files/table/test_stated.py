from math import pi

import numpy as np
import pytest
from hypothesis import given, strategies as st

from linkfit.errors import LinkfitError
from linkfit.files import units
from linkfit.files.columns.joint_headers import find_groups
from linkfit.files.columns.labels import read_labels
from linkfit.files.table.formats import read_table

BODY = "time,x,roll\n0.5,1.5,2.5\n1.5,2.5,3.5\n"
KINDS = {"time": "time", "x": "length", "roll": "angle"}


def stated(table):
    return " ".join(
        units.symbol(table.unit_of(table.column(n), k)) or "-" for n, k in KINDS.items()
    )


@pytest.mark.parametrize(
    ("remark", "expected"),
    [
        ("# angles in degrees", "- - deg"),
        ("Units: mm, deg", "- mm deg"),
        ("Units:,mm,deg", "- mm deg"),
        ("# units: m, deg", "- m deg"),
        ("# units = mm/deg/ms", "ms mm deg"),
        ("All lengths in mm", "- mm -"),
        ('"All dimensions are in inches, angles in °."', "- in deg"),
        ("# Units: in", "- in -"),
        ("# units in mm and degrees", "- mm deg"),
        ("% length_unit: cm", "- cm -"),
        ("// angleUnit=deg", "- - deg"),
        ("Pick and place, cell 3 (mm, deg)", "- mm deg"),
        ("UR5 joint log (degrees)", "- - deg"),
        ("Robot poses in mm", "- mm -"),
        ("# time in min; positions in m", "min m -"),
        ("# Timestamps in microseconds", "us - -"),
        ("# x [mm], roll [deg]", "- mm deg"),
        ("# s, mm, deg", "s mm deg"),
        ("# SI units", "s m rad"),
        ("# Units: SI", "s m rad"),
        ("# angles in radians, not degrees", "- - rad"),
        ("# angles in deg, speeds in mm/s", "- - deg"),
        ("# q in deg, tool positions in mm", "- mm deg"),
        ("# time in min since start", "min - -"),
        ("# degrees: false", "- - -"),
        ("# joint 2 in min position", "- - -"),
        ("# logged in the lab by M. Smith in 5 min", "- - -"),
        ("# values min and max, made in US", "- - -"),
        ("# Joints (min)", "- - -"),
        ("# arm with six degrees of freedom, 20 °C", "- - -"),
        ("# tool 150 mm long, turned by 45°", "- - -"),
        ("# time as hh:mm:ss, date dd/mm/yyyy", "- - -"),
        ("Sample time (ms): 10", "- - -"),
        ("Tool length [mm],150", "- - -"),
        ("# Sensitivity (mV/g): 100\n# Length (mm): 300", "- - -"),
        ("# exposure [ms]", "- - -"),
        ("# Joint angle (deg): 5", None),
        ("# time in ms, 100 Hz", "ms - -"),
        ("# lengths in mm, 100 Hz", "- mm -"),
        ("# t [ms], q [deg]", "ms - deg"),
        ("# sampled every 10 ms; time in ms; degrees", "ms - deg"),
        ("# use_degrees: true", "- - deg"),
        ("# useDegrees=1", "- - deg"),
        ("# use_degrees=0", "- - -"),
        ("# angles_in_degrees", "- - deg"),
        ("# is_radian=False", None),
        ("# angles are not in radians", None),
        ("# angles en degrés", "- - deg"),
        ("# unidades: grados", "- - deg"),
        ("# FANUC teach pendant, degrees", "- - deg"),
        ("# Unit 3 in test", "- - -"),
        ("# data from the power meter", "- - -"),
        ("# converted from degrees", None),
        ("# tolerance in mm", None),
        ("# Table height in mm", None),
        ("# Poses for the gripper, stroke in mm", None),
        ("# Poses for cell 3 in mm", "- mm -"),
        ("Take,Run 1,Length Units,Millimeters,Rotation Type,Quaternion", "- mm -"),
        ("# lengths in mm\n# positions in cm", None),
    ],
)
def test_remarks(table, remark, expected):
    read = table(f"{remark}\n{BODY}")
    if expected is None:
        with pytest.raises(LinkfitError, match="in .*header"):
            stated(read)
    else:
        assert stated(read) == expected


@pytest.mark.parametrize(
    "text",
    [
        "timems,xmm,rolldeg\n0.5,1.5,2.5\n",
        "ms_time,mm_x,deg_roll\n0.5,1.5,2.5\n",
        "time <ms>,x {mm},roll [deg.]\n0.5,1.5,2.5\n",
        "time (ms since start),x,roll,note\n0.5,1.5,2.5,all in mm and degrees\n",
        'time,x,roll,,Units:,"ms, mm, deg"\n0.5,1.5,2.5\n',
        "Units: ms, mm, deg\ntime,x,roll\n0.5,1.5,2.5\n",
        "timeMs,xMm,rollDeg\n0.5,1.5,2.5\n",
        "TimeInMillis,XMm,RollDegrees\n0.5,1.5,2.5\n",
        "time,x,roll\n0.5 ms,1.5mm,2.5°\n",
        "time;x;roll\n0,5 ms;1,5 mm;2,5deg\n",
        "time x roll\n0.5 ms 1.5 mm 2.5 deg\n",
        "time,x,roll\n0,0,0\n0.5ms,1.5 mm,2.5 degrees\n",
        'time,x,roll,units\n0.5,1.5,2.5,"ms, mm, deg"\n',
        "time,time_unit,x,length_unit,roll,UnitRoll\n0.5,ms,1.5,mm,2.5,deg\n",
        "time,unit,x,unit,roll,unit\n0.5,ms,1.5,mm,2.5,deg\n",
        'time,x,roll,,"Units: ms, mm, deg"\n0.5,1.5,2.5\n',
        "# time x roll\n# ms mm deg\n0.5 1.5 2.5\n",
        "# time,x,roll\n# units: ms mm deg\n0.5,1.5,2.5\n",
        "time,x,roll\n0.5,1.5,2.5\n# units: ms, mm, deg\n",
    ],
)
def test_other_places(table, text):
    read = table(text)
    assert stated(read) == "ms mm deg"
    assert read.numbers([read.column(name) for name in KINDS])[-1].tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    "name",
    ["jointS", "qMin", "voltageIn", "axisA", "xRms", "time of day", "times", "ft_x", "acc_45deg_x"],
)
def test_endings_that_are_no_units(table, name):
    assert table(f"{name},y\n1,2\n").columns[0].evident_unit() == ""


def test_units_of_other_kinds_go_to_their_columns(table):
    read = table("# Units: s, kN, mm/s\nt,force,vel,velDegPerSec\n1,2,3,4\n")
    assert [column.evident_unit() for column in read.columns] == ["", "kN", "mm/s", "deg/s"]


@pytest.mark.parametrize(
    ("text", "option", "cause"),
    [
        ("# lengths in mm\nx [m],y\n1,2\n", None, "in m, but line 1 says mm"),
        ("# x in mm\nx_m,y\n1,2\n", None, "in m, but line 1 says mm"),
        ("# lengths in mm\nx,y\n1,2\n", "m", "in mm, but `length_unit=` says m"),
        ("x [m],y\nmm,mm\n1,2\n", None, "in m, but line 2 says mm"),
        ("x [m],y\n1 mm,2\n", None, "in m, but line 2 says mm"),
        ("x,y\n1 mm,2\n1 m,2\n", None, "line 2, column 'x': '1 mm' has a unit"),
        ("x,y\n1,2\n1 mm,2\n", None, "line 3, column 'x': '1 mm' has a unit"),
        ("x,y,unit\n1,2,mm\n1,2,m\n", None, "line 3, column 'unit': the unit changes"),
        ("x,y\n1,2\n# lengths in mm\n1,2\n", None, "line 3: mm may be the unit of all rows"),
        ("# units: thou\nx,y\n1,2\n", None, "'thou' is not converted"),
    ],
)
def test_contradictions_are_asked_about(table, text, option, cause):
    with pytest.raises(LinkfitError, match=cause):
        read = table(text)
        columns = [read.column("x"), read.column("y")]
        read.unit_size(columns, "length", option)
        read.numbers(columns)


def test_a_column_of_units_follows_its_signal(table):
    assert table("t,ch1,unit\n1,2,g\n").column("ch1").unit == "g"


def test_an_option_settles_a_doubtful_remark_and_a_label_states_nothing(table):
    read = table("# tolerance in mm\nx,unit\n1,A\n2,B\n")
    assert read.unit_size([read.column("x")], "length", "m").tolist() == [1]


@given(
    length=st.sampled_from(["m", "mm", "in"]),
    angle=st.sampled_from(["rad", "°", "deg"]),
    place=st.sampled_from(["header", "row", "title", "comment", "cells", "column"]),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    order=st.permutations([0, 1]),
)
def test_any_mix_gives_the_same_values(
    tmp_path_factory, length, angle, place, separator, encoding, order
):
    values = np.array([[0.4, pi / 3], [-0.25, 0.01]])
    spelled = [length, angle]
    sizes = [units.size(length, "length"), units.size(angle, "angle")]
    rows = [["x", "roll"], *([str(value) for value in row] for row in values / sizes)]
    if place == "header":
        rows[0] = [f"x [{length}]", f"roll ({angle})"]
    elif place == "row":
        rows.insert(1, spelled)
    elif place == "cells":
        rows[1:] = [[f"{x} {length}", f"{roll}{angle}"] for x, roll in rows[1:]]
    rows = [[row[k] for k in order] for row in rows]
    if place == "column":
        rows = [[*rows[0], "Units"], *([*row, f"{length}/{angle}"] for row in rows[1:])]
    above = {"title": f"Units: {length} and {angle}\n", "comment": f"# units: {length}, {angle}\n"}
    body = "".join(separator.join(row) + "\n" for row in rows)
    path = tmp_path_factory.mktemp("mix") / "table.csv"
    path.write_bytes((above.get(place, "") + body).encode(encoding))
    read = read_table(path)
    for k, name in enumerate(["x", "roll"]):
        column = [read.column(name)]
        in_si = read.numbers(column) * read.unit_size(column, KINDS[name], None)
        np.testing.assert_allclose(in_si[:, 0], values[:, k], rtol=1e-12)


@pytest.mark.parametrize(
    "header", ["q#deg", "deg_q#", "q# <deg>", "q# {deg}", "q#_deg_actual", "q#DegActual", "° q#"]
)
def test_a_unit_anywhere_in_a_joints_header(table, header):
    read = table(f"{header.replace('#', '1')},{header.replace('#', '2')}\n1,2\n")
    (group,) = find_groups(read, ["pan", "lift"])
    assert read.unit_size(group.present, "angle", None).tolist() == [pi / 180] * 2


@pytest.mark.parametrize(
    "head", ["q [Grad]", "# Winkel in Grad\nq", "# NOTE degrees not radians\nq"]
)
def test_a_question_names_the_option_that_settles_it(table, head):
    read = table(f"{head}\n1\n")
    with pytest.raises(LinkfitError, match="`angle_unit=`"):
        read.unit_size(read.columns, "angle", None)
    assert read.unit_size(read.columns, "angle", "deg").tolist() == [pi / 180]


@pytest.mark.parametrize(
    ("head", "si", "size"),
    [
        ("# torques in lbf ft\nt,tau1", "N·m", 1.355818),
        ("# torque in mNm\nt,elbow/effort", "N·m", 1e-3),
        ("# torque in in-lb\nt,tau1", "N·m", 0.1129848),
        ("# torque in kg cm\nt,tau1", "N·m", 0.0980665),
        ("t,elbow_torque_ftlb", "N·m", 1.355818),
        ("t,torque_oz-in", "N·m", 0.00706155),
        ("t,torque [N·in]", "N·m", 0.0254),
        ("t,torque_Ncm", "N·m", 0.01),
        ("t,elbowTorquePercent", "N·m", None),
        ("t,elbow_torque_pct", "N·m", None),
        ("# efforts in % of rated torque\nt,tau1", "N·m", None),
        ("# efforts in A\nt,elbow/effort", "A", 1),
        ("# load in kN\nt,force", "N", 1e3),
        ("# force in pounds\nt,force", "N", 4.448222),
        ("# force in lb\nt,force", "N", 4.448222),
        ("# Units: s, rad, kgf·m\nt,tau1", "N·m", 9.80665),
        ("t,qd1degps", "rad/s", pi / 180),
        ("t,acc_mm_s2_x", "m/s²", 1e-3),
        ("# velocity in mm/s\nt,a", "m/s", 1e-3),
        ("# displacement in mm\nt,ch1", "m", 1e-3),
        ("Units: s, g\ntime,a", "m/s²", 9.80665),
    ],
)
def test_units_of_signals(table, head, si, size):
    read = table(f"{head}\n1,2\n")
    unit = read.signal_unit(read.columns[1])
    assert unit
    assert units.factor(unit, si) == (size and pytest.approx(size, rel=1e-6))


@pytest.mark.parametrize(
    "head",
    [
        "# Units: s, rad, A\nt,tau1,q1",
        "# Units: s, rad, %\nt,tau1,q1",
        "# hammer in kN\nt,force,x",
        "# velocity in mm/s\nt,ch1,ch2",
    ],
)
def test_a_signals_doubtful_unit_is_asked_about(table, head):
    read = table(f"{head}\n1,2,3\n")
    with pytest.raises(LinkfitError, match="`columns=`"):
        read.signal_unit(read.columns[1])
    read = read.renamed(["t", "u [N]", "y"])
    assert read.signal_unit(read.columns[1]) == "N"


def test_a_note_on_units_does_not_pass_to_the_output(table):
    read = table("q,note\n1,all angles in degrees\n2,slowly\n")
    assert read_labels(read, read.columns[:1])["note"].tolist() == ["", "slowly"]


def test_a_note_may_be_about_its_own_row(table):
    read = table("q,note\n1,\n2,in degrees\n")
    with pytest.raises(LinkfitError, match="line 3 mentions degrees"):
        read.unit_size(read.columns[:1], "angle", None)
