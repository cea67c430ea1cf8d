"""Labels, remarks and instruments' layouts give the plain table's result, or a question."""

from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lsim

import linkfit

T = np.arange(200) / 100
U = np.sin(np.outer(T, [7, 13, 19, 23]) + np.arange(4)).sum(axis=1)
X = lsim(([1], [2, 3, 800]), U, T)[1]
WEIGHTS = {"gain": 0.5, "spring": 400.0, "viscous": 1.5}
RIG = linkfit.Oscillator(2, WEIGHTS, 0.01, "displacement", "linear", "force", "x", "N", "m")
Q = np.array([0.1, -1.2, 1.0, -0.5, 0.5, 0.2]) + 0.1 * np.sin(T[:, None] + np.arange(6))
JOINTS = "q1,q2,q3,q4,q5,q6"
POINTS = np.array([[0.4, 0.1, 0.3], [0.3, 0.2, 0.4]])
DOWN = np.array([[1.0, 0, 0, 0]] * 2)

FK, IK = "fk ur5e t.csv", "ik ur5e t.csv --no-learn --no-collisions"
CHECK, EFFORTS = "check ur5e t.csv --no-collisions", "predict ur5e t.csv"
CALIBRATE = "calibrate ur5e t.csv -o arm.linkfit"
PREDICT = "predict rig.linkfit t.csv"
FIT = "fit oscillator t.csv --input force --terms spring,viscous --hold linear -o o.linkfit"


@pytest.fixture
def run(command):
    """Run a command on t.csv, which has a `head`, the `columns` and a `foot`."""
    linkfit.save(RIG, "rig.linkfit")

    def on_table(line, head, *columns, foot="", more=()):
        rows = [",".join(map(str, row)) for row in np.column_stack(columns)]
        Path("t.csv").write_text("\n".join([*head.splitlines(), *rows, foot]), encoding="utf-8")
        return command(line, *more)

    return on_table


def numbers(result, columns=slice(None)):
    assert result.status == 0, result.err
    return np.genfromtxt(result.out.splitlines(), delimiter=",", skip_header=1)[:, columns]


def assert_same(result, plain, columns=slice(None)):
    np.testing.assert_allclose(numbers(result, columns), numbers(plain, columns), atol=1e-6)


def asks(result, *words):
    assert result.status == 2, result.err
    assert all(word in " ".join(result.err.split()) for word in words), result.err


@pytest.mark.parametrize(
    "head, columns",
    [
        ("Position,,,Orientation,,,\nx,y,z,x,y,z,w", [POINTS, DOWN]),
        ("Position [mm],,,Quaternion,,,\nx,y,z,qx,qy,qz,qw", [1000 * POINTS, DOWN]),
        ("Force,,,Target,,,,,,\nx,y,z,x,y,z,qx,qy,qz,qw", [POINTS / 2, POINTS, DOWN]),
        ("base_link frame,,,tool0,,,\nx,y,z,qx,qy,qz,qw", [POINTS, DOWN]),
        ("Operator,Smith,,,,,\nx,y,z,qx,qy,qz,qw", [POINTS, DOWN]),
        ("Speed,max,,,,,\nx,y,z,qx,qy,qz,qw", [POINTS, DOWN]),
        (",,Pick and place,,,,\nx,y,z,qx,qy,qz,qw", [POINTS, DOWN]),
        ("UR5e TCP,,,Quat,,,\nx,y,z,qx,qy,qz,qw", [POINTS, DOWN]),
        ("Columns: x,y,z,qx,qy,qz,qw", [POINTS, DOWN]),
    ],
)
def test_labels_above_poses_are_used(run, head, columns):
    assert_same(run(IK, head, *columns), run(IK, "x,y,z,qx,qy,qz,qw", POINTS, DOWN), slice(6))


@pytest.mark.parametrize(
    "labels, cause",
    [
        ("Target,,,Actual,,,", "another pose than the target"),
        ("Error,,,Orientation,,,", "marks no position"),
        ("Velocity,,,Orientation,,,", "marks no position"),
        ("Camera frame,,,Orientation,,,", "'Camera frame', which may mark"),
        ("wrist_1_link,,,Orientation,,,", "'wrist_1_link', which may mark"),
        ("base,,,Orientation,,,", "names the frame 'base'"),
    ],
)
def test_labels_above_poses_are_asked_about(run, labels, cause):
    asks(run(IK, f"{labels}\nx,y,z,qx,qy,qz,qw", POINTS, DOWN), cause)


def test_calibration_takes_the_measured_positions(run):
    arm = linkfit.load("ur5e")
    q = np.random.default_rng(0).uniform(-2, 2, (30, 6))
    nominal = arm.forward_kinematics(q)[:, :3, 3]
    seen = arm.forward_kinematics(q + [0, 0.002, 0, 0, 0, 0])[:, :3, 3]
    asks(run(CALIBRATE, f",,,,,,Commanded,,\n{JOINTS},x,y,z", q, nominal), "marks set values")
    asks(run(CALIBRATE, f",,,,,,Teoretisk,,\n{JOINTS},x,y,z", q, nominal), "'Teoretisk'")
    head = f"Joints,,,,,,Nominal,,,Measured,,\n{JOINTS},x,y,z,x,y,z"
    assert run(CALIBRATE, head, q, nominal, seen).status == 0
    fitted = linkfit.load("arm.linkfit").forward_kinematics(q)[:, :3, 3]
    np.testing.assert_allclose(fitted, seen, atol=1e-5)


@pytest.mark.parametrize(
    "labels",
    ["s,kN,mm", "[s],[kN],[mm]", ",Load cell [kN],Laser (mm)", "Time,Load [kN],Travel [mm]"],
)
def test_units_above_channels(run, labels):
    found = run(PREDICT, f"{labels}\ntime,force,x", T, U / 1000, 1000 * X)
    assert_same(found, run(PREDICT, "time,force,x", T, U, X))


def test_a_set_value_is_no_response(run):
    asks(run(f"{FIT} --output x", ",,Commanded,Measured\ntime,force,x,y", T, U, U, X), "set values")
    head = ",,Commanded,Measured\ntime,force,x,x"
    asks(run(f"{FIT} --output x", head, T, U, U, X), "'Commanded x'", "'Measured x'")
    assert run(FIT, head, T, U, U, X, more=["--output", "measured x"]).status == 0
    assert linkfit.load("o.linkfit").weights["spring"] == pytest.approx(400)


def test_a_label_says_what_a_channel_measures(run):
    speed = lsim(([1, 0], [2, 3, 800]), U, T)[1]
    fit = run(f"{FIT} --output ch2", ",Force,Velocity\ntime,force,ch2", T, U, speed)
    assert "as velocity" in fit.out and "Taking" not in fit.err


@pytest.mark.parametrize(
    "labels, cause",
    [
        (",Soll,,,,,", "marked 'soll'"),
        ("Sollwerte,,,,,,", "marked 'sollwerte'"),
        (",Börvärde,,,,,", "'Börvärde', which may mark set values"),
        ("Target positions,,,,,,", "marked 'target'"),
    ],
)
def test_a_log_under_a_label_for_set_values(run, labels, cause):
    asks(run(EFFORTS, f"{labels}\ntime,{JOINTS}", T, Q), cause)


@pytest.mark.parametrize(
    "labels", [",Ist,,,,,", ",UR5e joints,,,,,", ",Encoder readings,,,,,", "Data set 1,,,,,,"]
)
def test_a_log_under_a_harmless_label(run, labels):
    found = run(EFFORTS, f"{labels}\ntime,{JOINTS}", T, Q)
    assert_same(found, run(EFFORTS, f"time,{JOINTS}", T, Q))


@pytest.mark.parametrize(
    "head, values, foot",
    [
        (f"Target positions\n{JOINTS}", Q, ""),
        (f"Target positions,,,,,\n{JOINTS}", Q, ""),
        (",".join(f"Achse {k}" for k in range(1, 7)), Q, ""),
        ("Joint order: J3,J2,J1,J4,J5,J6", Q[:, [2, 1, 0, 3, 4, 5]], ""),
        (",0,1,2,3,4,5", np.c_[np.arange(len(Q)), Q], ""),
        (JOINTS, np.degrees(Q), "All angles in degrees"),
        (JOINTS, np.degrees(Q), ",,,,,\nAll angles in degrees,,,,,\n\n"),
        (f"# unit: sextants\n{JOINTS.replace(',', '_deg,')}_deg", np.degrees(Q), ""),
    ],
    ids=range(8),
)
def test_forms_of_a_table_of_joints(run, head, values, foot):
    assert_same(run(FK, head, values, foot=foot), run(FK, JOINTS, Q))


@pytest.mark.parametrize("units", ["s" + ",-" * 6, "---" + ",---" * 6, "[s]" + ",[–]" * 6])
def test_dashes_in_a_row_of_units(run, units):
    assert run(CHECK, f"time,{JOINTS}\n{units}", T, Q).out == run(CHECK, f"time,{JOINTS}", T, Q).out


@pytest.mark.parametrize("remark", ["# unit: sextants", "Units,Neugrad", "# Units: mm, Strich"])
def test_an_unknown_unit_is_asked_about(run, remark):
    asks(run(FK, f"{remark}\n{JOINTS}", Q), "line 1 mentions", "--angle-unit")
    assert_same(run(f"{FK} --angle-unit rad", f"{remark}\n{JOINTS}", Q), run(FK, JOINTS, Q))
    asks(run(PREDICT, f"{remark}\ntime,force,x", T, U, X), "line 1 mentions")


@pytest.mark.parametrize("unit", ["pi rad", "semicircles", "0.01 deg"])
def test_nothing_overrides_a_scaled_unit(run, unit):
    asks(run(f"{FK} --angle-unit rad", f"# unit: {unit}\n{JOINTS}", Q), "Convert the values")
    in_radians = JOINTS.replace(",", " [rad],") + " [rad]"
    asks(run(FK, f"# unit: {unit}\n{in_radians}", Q), f"line 1 says {unit}")


def test_a_header_in_multiples_of_pi(run):
    asks(
        run(f"{FK} --angle-unit rad", JOINTS.replace(",", "/pi,") + "/pi", Q), "Convert the values"
    )


def test_a_rigol_scope(run):
    head = "X,force,x,Start,Increment,\nSequence,kN,mm,0,1.0e-02,"
    found = run(PREDICT, head, np.arange(len(T)), U / 1000, 1000 * X)
    assert_same(found, run(PREDICT, "time,force,x", T, U, X))


@pytest.mark.parametrize(
    "form",
    [
        "%H:%M:%S:{ms}",
        "%d.%m.%Y %H:%M:%S:{ms}",
        "%Y%m%d_%H%M%S.%f",
        "%Y%m%dT%H%M%S.%fZ",
        "%Y-%m-%d_%H-%M-%S-{ms}",
        "%Y%m%d%H%M%S.{ms}",
    ],
)
def test_stamps_across_an_hour(run, form):
    times = np.datetime64("2024-03-01T12:59:59") + (T * 1000).round().astype("timedelta64[ms]")
    stamps = [t.strftime(form).format(ms=f"{t.microsecond // 1000:03}") for t in times.tolist()]
    found = run(PREDICT, "time,force,x", stamps, U, X)
    assert_same(found, run(PREDICT, "time,force,x", T, U, X), slice(1, None))


@pytest.mark.parametrize("header", ["t1,force,t2,x", "Zeit,force,Zeit,x", "time_a,force,time_b,x"])
def test_each_channel_has_its_own_time(run, header):
    assert_same(run(PREDICT, header, T, U, T, X), run(PREDICT, "time,force,x", T, U, X))
    asks(run(PREDICT, header, T, U, T / 2, X), "different times", "one time axis")


@pytest.mark.parametrize("line", [EFFORTS, CHECK])
def test_each_joint_has_its_own_time(run, line):
    header = "time," + ",".join(f"q{k},time{k + 1}" for k in range(1, 6)) + ",q6"
    columns = [column for k in range(6) for column in (T * (1 + k), Q[:, k])]
    asks(run(line, header, *columns), "different times", "one time axis")


@pytest.mark.parametrize("lost", [1, 2, 10])
def test_rounded_stamps_with_lost_rows(run, lost):
    kept = np.r_[:120, 120 + lost : len(T)]
    result = run(PREDICT, "time [s],force,x", np.round(0.37 * T, 2)[kept], U[kept], X[kept])
    asks(result, "rows seem to be lost")
    assert int(result.err.partition("line ")[2].partition(",")[0]) == pytest.approx(122, abs=3)


def test_copies_beside_a_column_that_changes(run):
    twice = np.repeat(np.arange(len(T)), 2)
    other = np.random.default_rng(0).normal(size=len(twice))
    asks(run(PREDICT, "time,force,x,load", T[twice], U[twice], X[twice], other), "repeats the time")
    found = run(EFFORTS, f"time,{JOINTS},load", T[twice], Q[twice], other)
    plain = run(EFFORTS, f"time,{JOINTS}", T, Q)
    np.testing.assert_allclose(numbers(found), numbers(plain)[twice], atol=1e-6)


@pytest.mark.parametrize("header", ["real,imag", "magnitude [dB],phase [rad]"])
def test_an_overload_in_a_frequency_response(run, header):
    hertz = np.linspace(0.1, 10, 100)
    H = 1 / (800 - 2 * (2 * np.pi * hertz) ** 2 + 6j * np.pi * hertz)
    first, second = (H.real, H.imag) if "real" in header else (20 * np.log10(abs(H)), np.angle(H))
    first[40] = 9.9e37
    fit = run("fit modes t.csv -o o.linkfit", f"frequency [Hz],{header}", hertz, first, second)
    assert fit.status == 0 and "line 42 is left out" in " ".join(fit.err.split())
    assert linkfit.load("o.linkfit").frequencies == pytest.approx([10 / np.pi], rel=1e-4)


def test_a_response_in_a_notation_that_is_not_read(run):
    result = run("fit modes t.csv -o o.linkfit", "frequency,real,imag", T, ["(0.5)"] * len(T), U)
    asks(result, "line 2, column 'real': '(0.5)' is not a number")


def test_a_motors_speed_is_the_state_of_its_first_order_system(run):
    speed = lsim(([30], [1, 5]), U, T)[1]
    line = "fit oscillator t.csv --input u --output speed --order 1 --terms spring -o o.linkfit"
    assert run(line, "time,u [V],speed [rad/s]", T, U, speed).status == 0
    assert linkfit.load("o.linkfit").weights["spring"] == pytest.approx(5)
    assert run("predict o.linkfit t.csv", "time,u [V],speed [rad/s]", T, U, speed).status == 0
