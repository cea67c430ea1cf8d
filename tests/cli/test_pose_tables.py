"""Tables of poses and joints, and option values, through whole commands: right, or asked about."""

import io
import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import linkfit
from linkfit.api.motion import read_waypoints

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

UR5E, CONTROLLER = linkfit.load("ur5e"), linkfit.load("ur5e", base="base")
JOINTS = ",".join(UR5E.joint_names)
Q = np.array([0.3, -1.2, 1, -0.5, 0.5, 0])
IK = "ik ur5e t.csv --no-learn --near=0.3,-1.2,1,-0.5,0.5,0"
T = CONTROLLER.forward_kinematics(Q)
METRES, TURN = T[:3, 3], Rotation.from_matrix(T[:3, :3])
MM, RPY = 1e3 * METRES, TURN.as_euler("xyz", degrees=True)
PENDANTS = {
    "ur": ("X,Y,Z,RX,RY,RZ", TURN.as_rotvec()),
    "kuka": ("X,Y,Z,A,B,C", TURN.as_euler("ZYX", degrees=True)),
    "fanuc": ("X,Y,Z,W,P,R", RPY),
    "abb": ("X,Y,Z,q1,q2,q3,q4", TURN.as_quat(scalar_first=True)),
}


def row(*parts):
    return ",".join(map(repr, np.hstack(parts).tolist()))


@pytest.fixture
def run(command):
    """Run a command on t.csv, which holds `lines`. `numbers` gives columns of the output."""

    def on_table(line, *lines):
        if lines:
            Path("t.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        result = command(line)
        status, out, err = result.status, result.out, result.err
        assert status in (0, 1, 2), err

        def numbers(names):
            assert status == 0, err
            places = [out.partition("\n")[0].split(",").index(name) for name in names.split(",")]
            return np.loadtxt(io.StringIO(out), delimiter=",", skiprows=1, usecols=places)

        return SimpleNamespace(status=status, out=out, err=" ".join(err.split()), numbers=numbers)

    return on_table


def asks(result, *words):
    assert result.status == 2, result.err
    for word in words:
        assert word in result.err


@pytest.mark.parametrize("maker", PENDANTS)
@pytest.mark.parametrize("headed", [True, False])
def test_a_maker_sets_convention_units_and_frame(run, maker, headed):
    header, orientation = PENDANTS[maker]
    lines = [header, row(MM, orientation)] if headed else [row(MM, orientation)]
    result = run(f"{IK} --maker {maker}", *lines)
    np.testing.assert_allclose(result.numbers(JOINTS), Q, atol=1e-5)
    assert "1 row, positions in mm" in result.err and "of tool0 in base." in result.err
    asks(run(IK), f"--maker {maker}" if headed else "--maker")
    (waypoint,) = read_waypoints(UR5E, "t.csv", maker=maker, columns=header.split(","))
    np.testing.assert_allclose(waypoint, UR5E.forward_kinematics(Q), atol=1e-9)


@pytest.mark.parametrize("maker", ["ur", "kuka", "abb"])
def test_fk_writes_what_the_pendant_shows(run, maker):
    written = run(f"fk ur5e t.csv --maker {maker}", JOINTS, row(np.degrees(Q)))
    cells = np.array(written.out.splitlines()[1].split(",")[:-1], dtype=float)
    np.testing.assert_allclose(cells, np.r_[MM, PENDANTS[maker][1]], atol=1e-9)
    back = run(f"{IK} --maker {maker}", written.out)
    np.testing.assert_allclose(back.numbers(JOINTS), Q, atol=1e-5)


def test_a_fanucs_third_joint_and_raised_origin(run):
    axes = ["0 0 1", "0 1 0", "0 -1 0", "-1 0 0", "0 -1 0", "-1 0 0"]
    origins = ["0 0 0.33", "0 0 0", "0 0 0.4", "0.3 0 0", "0 0 0", "0.1 0 0"]
    links = ["base_link", *(f"link_{k}" for k in range(1, 7))]
    text = "".join(f'<link name="{name}"/>' for name in [*links, "base"])
    for k, (axis, origin) in enumerate(zip(axes, origins, strict=True)):
        text += (
            f'<joint name="joint_{k + 1}" type="continuous"><parent link="{links[k]}"/>'
            f'<child link="{links[k + 1]}"/><origin xyz="{origin}"/><axis xyz="{axis}"/></joint>'
        )
    text += '<joint name="b" type="fixed"><parent link="base_link"/><child link="base"/>'
    Path("f.urdf").write_text(f'<robot name="f">{text}<origin xyz="0 0 0.33"/></joint></robot>')
    # With J3 at zero the forearm stays level, wherever J2 is.
    result = run("fk f.urdf t.csv --maker fanuc", "J1,J2,J3,J4,J5,J6", "0,90,0,0,0,0")
    np.testing.assert_allclose(result.numbers("x [mm],z [mm],p [deg]"), [800, 0, 0], atol=1e-9)
    asks(run("ik f.urdf t.csv", "x_mm,y,z,roll_deg,pitch,yaw", "800,0,0,0,0,0"), "by 330 mm")
    Path("g.urdf").write_text(Path("f.urdf").read_text().replace('"f"', '"crx10ial"'))
    for lines in (
        ["J1,J2,J3,J4,J5,J6", "0,90,0,0,0,0"],
        ["J1 [deg],J2,J3,J4,J5,J6", "0,2,0,0,0,0"],
        ["# Teach pendant", "J1,J2,J3,J4,J5,J6", "0,1.2,0,0,0,0"],
    ):
        asks(run("fk g.urdf t.csv", *lines), "--maker none")
    own = run("fk g.urdf t.csv --maker none", "J1 [deg],J2,J3,J4,J5,J6", "0,90,0,0,0,0")
    np.testing.assert_allclose(own.numbers("x,z"), [0.4, -0.07], atol=1e-9)


def test_joint_values_that_need_no_question(run):
    typed = [0, -1.5, 2, 0, 1, 3.5]
    expected = run("fk ur5e t.csv --base base", "q1,q2,q3,q4,q5,q6", row(typed)).numbers("x,y,z")
    labels = "Base,Shoulder,Elbow,Wrist 1,Wrist 2,Wrist 3"
    closest = ",".join(f"closest/{name}" for name in JOINTS.split(","))
    for maker, *lines in (
        ("ur", labels, row(np.degrees(typed))),
        ("kuka", f"{JOINTS},limit_margin,{closest}", f"{row(typed)},1,,,,,,"),
    ):
        found = run(f"fk ur5e t.csv --maker {maker}", *lines).numbers("x [mm],y [mm],z [mm]")
        np.testing.assert_allclose(found / 1000, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("x,y,z,rx,ry,rz", "--columns x,y,z,rvx,rvy,rvz"),
        ("", "--columns x,y,z,rvx,rvy,rvz"),
        ("x,y,z,rvx,rvy,rvz", ""),
        (",".join(f"actual_TCP_pose_{k}" for k in range(6)), "--columns x,y,z,rvx,rvy,rvz"),
    ],
)
def test_a_ur_pose_never_solves_half_a_turn_away(run, header, options):
    asks(run(f"{IK} {options}", header, row(METRES, TURN.as_rotvec())), "180°", "--base base")
    for answer in (f"{options} --base base", "--maker ur"):
        np.testing.assert_allclose(run(f"{IK} {answer}").numbers(JOINTS), Q, atol=1e-5)
    pan = run(f"{IK} {options} --base base_link").numbers(JOINTS)[0]
    assert abs(pan - Q[0]) > 2


def test_a_pendants_position_alone_is_asked_about_too(run):
    asks(run(f"{IK} --position-only", "x,y,z,rx,ry,rz", row(METRES, TURN.as_rotvec())), "180°")
    asks(run(f"{IK} --maker ur --angle-unit deg"), "rotation vector is in radians")
    asks(run(f"{IK} --maker kuka", "X,Y,Z,A,B,C", row(METRES, RPY)), "--length-unit m")


def test_a_ur_whose_file_marks_no_controller_frame(run):
    text = UR5E.mechanism.source_urdf.replace('"base"', '"spare"')
    Path("ur.urdf").write_text(text)
    line = IK.replace("ur5e", "ur.urdf")
    asks(run(line, "x,y,z,rvx,rvy,rvz", row(METRES, TURN.as_rotvec())), "half a turn", "--base")
    np.testing.assert_allclose(run(f"{line} --base spare").numbers(JOINTS), Q, atol=1e-5)


def test_calibration_names_an_empty_column(run):
    lines = [f"{JOINTS},x,y,z", *3 * [",0.1,0.2,0.3,0.4,0.5,0.4,0.1,0.5"]]
    asks(run("calibrate ur5e t.csv", *lines), "'shoulder_pan_joint': no row has")


def test_a_stated_frame_is_used(run):
    pose, header = row(METRES, TURN.as_quat()), "x,y,z,qx,qy,qz,qw"
    for lines in (["# frame: base", header, pose], [f"header.frame_id,{header}", f"base,{pose}"]):
        np.testing.assert_allclose(run(IK, *lines).numbers(JOINTS), Q, atol=1e-5)
    asks(run(IK, f"frame_id,{header}", f"camera,{pose}"), "'camera'", "--base")


def test_calibration_from_a_pendant(run):
    q = UR5E.random_configurations(12) / 2
    poses = CONTROLLER.forward_kinematics(q + [0, 0.01, 0, 0, 0, 0])
    vectors = Rotation.from_matrix(poses[:, :3, :3]).as_rotvec()
    rows = map(row, np.degrees(q), 1e3 * poses[:, :3, 3], vectors)
    asks(run("calibrate ur5e t.csv", "J1,J2,J3,J4,J5,J6,X,Y,Z,RX,RY,RZ", *rows), "degrees")
    fit = linkfit.calibrate(UR5E, "t.csv", maker="ur")
    assert fit.model.base == "base_link"
    expected = UR5E.forward_kinematics(Q + [0, 0.01, 0, 0, 0, 0])
    np.testing.assert_allclose(fit.model.forward_kinematics(Q), expected, atol=1e-4)


@pytest.mark.parametrize(
    "lines",
    [["0,0,0,0,0,0", "5,0,0,0,0,0", "0,-5,3,0,0,0"], ["4.5,0,-1.5,0,0,0"], ["0.1,0.2,90.1,0,0,0"]],
)
def test_joint_degrees_are_asked_about(run, lines):
    asks(run("fk ur5e t.csv", JOINTS, *lines), "--angle-unit deg")
    q = np.loadtxt(lines, delimiter=",")
    expected = UR5E.forward_kinematics(np.radians(q))[..., :3, 3]
    np.testing.assert_allclose(run("fk ur5e t.csv --angle-unit deg").numbers("x,y,z"), expected)


def test_endless_joints_in_degrees_but_not_linkfits_own_table(run):
    rows = [{"a": 0.3, "alpha": 0, "d": 0}, {"a": 0.3, "alpha": 0, "d": 0, "lower": -2, "upper": 2}]
    arm = linkfit.load(linkfit.dh_mechanism(rows, modified=False))
    for line in ("90.02,0.01", "45.0,0.35"):
        Path("t.csv").write_text(f"q1,q2\n{line}\n")
        with pytest.raises(linkfit.LinkfitError, match="looks like degrees"):
            linkfit.fk_table(arm, "t.csv")
    own = "{0},{1},limit_margin,closest/{0},closest/{1}".format(*arm.joint_names)
    Path("t.csv").write_text(own + "\n45.0,0.35,1.65,,\n")
    expected = arm.forward_kinematics([45, 0.35])[0, 3]
    assert linkfit.fk_table(arm, "t.csv").columns["x"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [
        ("x [mm],y [mm],z [mm],roll,pitch,yaw", "350,-200,250,1.5,-2.5,3.1", "--angle-unit deg"),
        ("x,y,z", "40,10,30", "in cm."),
        ("x,y,z", "8,2,6", "cm or in"),
        ("x,y,z,rx,ry,rz", ".4,.1,.5,180°,0°,90°", "may be an orientation"),
        ("x,y,z,orientation", '.4,.1,.5,"[0, 1, 0, 0]"', "may be an orientation"),
        ("x,y,z,lage", ".4,.1,.5,0 1 0 0", "may be an orientation"),
        ("x,y,z,orientation", ".4,.1,.5,down", "may be an orientation"),
        ("x,y,z,dx,dy,dz,yaw", ".4,.1,.5,0,0,-1,0.3", "may be an orientation"),
        ("x,y,z,qx,qy,qz,qw,roll,pitch,yaw", ".4,.1,.5,1,0,0,0,0,0,0", "different orientations"),
        ("x,y,z,qx,qy,qz,qw,dx,dy,dz", ".4,.1,.5,1,0,0,0,0,0,1", "different orientations"),
    ],
)
def test_doubtful_poses_are_asked_about(run, header, line, cause):
    asks(run(IK, header, line), cause)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("x [mm],y [mm],z [mm],roll,pitch,yaw", "400,100,500,3.14159265,0,0"),
        ("x,y,z,qx,qy,qz,qw,roll,pitch,yaw", ".4,.1,.5,1,0,0,0,180,0,0"),
        ("x,y,z,qx,qy,qz,qw,dx,dy,dz", ".4,.1,.5,1,0,0,0,0,0,-2"),
    ],
)
def test_what_the_data_prove_is_not_asked_about(run, header, line):
    pose = UR5E.forward_kinematics(run(IK, header, line).numbers(JOINTS))
    np.testing.assert_allclose(pose[:3], np.c_[np.diag([1, -1, -1]), [0.4, 0.1, 0.5]], atol=1e-5)


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ([f"target_q_{k}" for k in range(6)], "are marked 'target'"),
        ([f"q{k}" for k in (1, 2, 3, 5, 6, 7)], "lack number 4"),
        ([f"q{k}" for k in range(7)], "are 7 columns for 6 joints"),
        ([f"ch{k}" for k in range(6)], "have no word"),
        ([f"field.position{k}" for k in range(6)], "no fixed order"),
    ],
)
def test_the_true_reason_for_not_taking_columns(run, header, cause):
    asks(run("fk ur5e t.csv", ",".join(header), row(np.full(len(header), 0.1))), cause)


@pytest.mark.parametrize(
    "lines",
    [
        ["# units: deg", JOINTS, "2.5,-1.5,3.0,0.5,1.5,0"],
        ["Joint angles in degrees", JOINTS, "2.5,-1.5,3.0,0.5,1.5,0"],
        [f"{JOINTS},unit", "2.5,-1.5,3.0,0.5,1.5,0,deg"],
    ],
)
def test_stated_degrees_are_read_and_not_passed_on(run, lines):
    q = np.radians([2.5, -1.5, 3.0, 0.5, 1.5, 0])
    result = run("fk ur5e t.csv", *lines)
    np.testing.assert_allclose(result.numbers("x,y,z"), UR5E.forward_kinematics(q)[:3, 3])
    assert "joint angles in deg" in result.err and "deg" not in result.out


def test_the_inputs_unit_column_does_not_describe_the_output(run):
    solved = run(IK, "x,y,z,unit,made", "400,100,500,mm,2024-01-05")
    poses = run("fk ur5e t.csv", solved.out)
    np.testing.assert_allclose(poses.numbers("x,y,z"), [0.4, 0.1, 0.5], atol=1e-6)
    assert "mm" not in poses.out and "2024-01-05" in poses.out


def test_no_row_vanishes_and_no_total_is_solved(run):
    rows = ["name,x,y,z", "A1,.4,.1,.5", "#A2,.4,.2,.5", "% fill,.4,.3,.5", "A3,.4,.3,.4"]
    assert "Solved 4 of 4" in run(IK, *rows).err
    asks(run(IK, *rows, "Total,1.6,.9,1.9"), "Total")
    asks(run("fk ur5e t.csv", f"name,{JOINTS}", f"a,{row(Q)}", f"Total,{row(Q)}"), "Total")


def test_alphabetical_order_is_asked_about(run):
    asks(run("fk ur5e t.csv", "q1,q2,q3,q4,q5,q6", "1.1,-1.2,3.6,0.1,0.2,0.3"), "alphabetical")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--near=0,-90,90,0,0,0", "-90deg"),
        ("--near=5,0,0,0,0,0", "5deg"),
        ("--near=0.3,-90deg,0,0,0,0", "Give each its unit"),
        ("--near=1kg,0,0,0,0,0", "no unit that converts"),
        ("--position-tolerance 0.1", "0.1mm"),
        ("--rotation-tolerance 0.5", "0.5deg"),
        ("--path --max-step 10", "10deg"),
        ("--max-step 0", "above 0"),
    ],
)
def test_doubtful_options_of_ik(run, option, cause):
    asks(run(f"ik ur5e t.csv --no-learn {option}", "x,y,z", ".4,.1,.5"), cause)


def test_options_of_ik_with_units(run):
    near = ",".join(f"{angle:.0f}deg" for angle in np.degrees(Q))
    line = f"ik ur5e t.csv --no-learn --base base --near={near} --position-tolerance 0.001mm"
    result = run(line, "x,y,z,qx,qy,qz,qw", row(METRES, TURN.as_quat()))
    np.testing.assert_allclose(result.numbers(JOINTS), Q, atol=1e-4)


SIZES = {"m": 1, "mm": 1e-3, "cm": 1e-2, "in": 0.0254, "rad": 1, "deg": np.pi / 180}
STATEMENTS = ["none", "brackets", "suffix", "row", "option", "comment", "cells"]


def scrambled(rng, columns):
    """Write `columns` (name, unit, SI values) to t.csv in some way, and give the options for it."""
    way, separator = rng.choice(STATEMENTS), rng.choice(",;\t")
    decimal = "." if separator == "," else rng.choice(".,")
    names, units, values = zip(*rng.sample(columns, len(columns)), strict=True)
    pattern = {"brackets": "{} [{}]", "suffix": "{}_{}"}.get(way, "{}")
    rows = [map(pattern.format, names, units)]
    if way == "row":
        rows.append(units)
    if way == "comment":
        rows.insert(0, [f"# units: {' and '.join(sorted(set(units)))}"])
    for numbers in (np.array(values).T / [SIZES[unit] for unit in units]).tolist():
        cells = [repr(number).replace(".", decimal) for number in numbers]
        rows.append(map("{} {}".format, cells, units) if way == "cells" else cells)
    text = "".join(separator.join(cells) + "\n" for cells in rows)
    Path("t.csv").write_text(text, encoding=rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    if way != "option":
        return way, ""
    kinds = {"angle" if unit in ("rad", "deg") else "length": unit for unit in units}
    return way, " ".join(f"--{kind}-unit {unit}" for kind, unit in kinds.items())


@pytest.mark.parametrize("seed", range(40))
def test_any_way_of_writing_gives_the_same_numbers_or_a_question(run, seed):
    rng = random.Random(seed)
    q = Q + np.random.default_rng(seed).uniform(-0.1, 0.1, (3, 6))
    poses = UR5E.forward_kinematics(q)
    length, angle = rng.choice(["m", "mm", "cm", "in"]), rng.choice(["rad", "deg"])
    if seed % 2:
        columns = list(zip(UR5E.joint_names, 6 * [angle], q.T, strict=True))
        line, names, expected = "fk ur5e t.csv", "x,y,z", poses[:, :3, 3]
    else:
        values = np.c_[poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_euler("xyz")]
        headers = ["x", "y", "z", "roll", "pitch", "yaw"]
        columns = list(zip(headers, 3 * [length] + 3 * [angle], values.T, strict=True))
        line, names, expected = IK, JOINTS, q
    way, options = scrambled(rng, columns)
    result = run(f"{line} {options}")
    if way == "none" and any(SIZES[unit] != 1 for _, unit, _ in columns):
        asks(result, "-unit")
    else:
        np.testing.assert_allclose(result.numbers(names), expected, atol=1e-4)


SORTED = sorted(UR5E.joint_names)
SHUFFLED = row(Q[[2, 1, 0, 3, 4, 5]])
NUMBERED = "q1,q2,q3,q4,q5,q6"
SHORT = [name.removesuffix("_joint") for name in SORTED]


@pytest.mark.parametrize(
    "lines",
    [
        [f"# joint_names: {SORTED}", NUMBERED, SHUFFLED],
        [f"# run 3, order {' '.join(SORTED)} in rad", NUMBERED, SHUFFLED],
        [f"# order: {'; '.join(SHORT).replace('_', ' ').title()}", SHUFFLED],
        ["# Elbow, Shoulder, Base, Wrist 1, Wrist 2 and Wrist 3", NUMBERED, SHUFFLED],
        ["# name:", *(f"# - ur/{name}" for name in SORTED), NUMBERED, SHUFFLED],
        [*(f"# q{SORTED.index(j) + 1} = {j}" for j in UR5E.joint_names), NUMBERED, SHUFFLED],
        [f"# { ({j: SORTED.index(j) for j in UR5E.joint_names}) }", NUMBERED, SHUFFLED],
        [f"# joints: {['finger', *SORTED]}", f"q0,{NUMBERED}", f"0.01,{SHUFFLED}"],
        ["name,position", f'"[{", ".join(SORTED)}]","[{SHUFFLED}]"'],
        ["which,q", f'{" ".join(SORTED)},"[{SHUFFLED}]"'],
        [f"a,b,c,d,e,f,{NUMBERED}", f"{','.join(SHORT)},{SHUFFLED}"],
        [",".join(f"q{k} ({name})" for k, name in enumerate(SHORT, 1)), SHUFFLED],
        ["# the elbow_joint sticks, but wrist_1_joint is fine", NUMBERED, row(Q)],
        [f"# joint_names: {SORTED}", JOINTS, row(Q)],
    ],
)
def test_the_order_of_joints_is_the_one_that_the_file_states(run, lines):
    found = run("fk ur5e t.csv -o out.csv", *lines)
    assert found.status == 0, found.err
    columns = linkfit.fk_table(UR5E, "t.csv").columns
    position = [columns[axis][0] for axis in "xyz"]
    np.testing.assert_allclose(position, UR5E.forward_kinematics(Q)[:3, 3])


@pytest.mark.parametrize(
    "remarks",
    [
        [f"# {' moved, and then '.join(SORTED)}"],
        [f"# {', '.join(SORTED[:5])}, wirst_3"],
        [f"# read: {SORTED}", f"# written: {UR5E.joint_names}"],
    ],
)
def test_a_doubtful_order_of_joints_is_asked_about(run, remarks):
    asks(run("fk ur5e t.csv", *remarks, NUMBERED, SHUFFLED), "line", "--columns")
    found = run(f"fk ur5e t.csv --columns {','.join(SORTED)}").numbers("x,y,z")
    np.testing.assert_allclose(found, UR5E.forward_kinematics(Q)[:3, 3])


def test_lists_of_joints_that_change_are_refused(run):
    rows = [f"{' '.join(names)},{SHUFFLED}" for names in (SORTED, UR5E.joint_names)]
    asks(run("fk ur5e t.csv", f"names,{NUMBERED}", *rows), "different rows")


@pytest.mark.parametrize("header", ["q{}_rot", "q{}/cyc", "q{} umdr", "q_rot_{}"])
def test_an_unknown_ending_of_a_joint_may_be_its_unit(run, header):
    names = ",".join(map(header.format, range(1, 7)))
    asks(run("fk ur5e t.csv", names, row(Q / (2 * np.pi))), "--angle-unit")
    found = run("fk ur5e t.csv --angle-unit rev").numbers("x,y,z")
    np.testing.assert_allclose(found, UR5E.forward_kinematics(Q)[:3, 3])


POSE, POSE_HEADER = row(METRES, TURN.as_quat()), "x,y,z,qx,qy,qz,qw"


def stating(text, pose=POSE):
    """The lines of a table with a remark, or with a column 'header=cell'."""
    if text.startswith("#"):
        return text, POSE_HEADER, pose
    header, cell = text.split("=")
    return f"{header},{POSE_HEADER}", f"{cell},{pose}"


@pytest.mark.parametrize(
    "text", ["reference_frame=base", "parent=/base", "# coordinate system: base", "# ref = 'base'"]
)
def test_a_frame_is_stated_in_many_words(run, text):
    np.testing.assert_allclose(run(IK, *stating(text)).numbers(JOINTS), Q, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "bezug=base",
        "frame=camera",
        "ref_frame=camera_link",
        "wobj=wobjTable",
        "uframe=2",
        "# UFRAME_NUM: 2",
        "# poses in camera frame",
        "# relative to the table",
        "# Posen bezogen auf base",
    ],
)
def test_a_doubtful_frame_is_asked_about(run, text):
    asks(run(IK, *stating(text)), "--base")
    np.testing.assert_allclose(run(f"{IK} --base base").numbers(JOINTS), Q, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "wobj=wobj0",
        "frame=img001.png",
        "reference=part7",
        "child_frame_id=tool0",
        "# pose of tool0 in the base_link frame",
        "# frame rate: 30, camera on the flange, time relative to start",
    ],
)
def test_other_words_leave_the_frame_alone(run, text):
    pose = UR5E.forward_kinematics(Q)
    lines = stating(text, row(pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat()))
    np.testing.assert_allclose(run(IK, *lines).numbers(JOINTS), Q, atol=1e-5)


@pytest.mark.parametrize("text", ["child_frame_id=flange", "of=flange", "# pose of the flange"])
def test_poses_of_another_link_need_that_tip(run, text):
    pose = linkfit.load("ur5e", tip="flange").forward_kinematics(Q)
    lines = stating(text, row(pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat()))
    asks(run(IK, *lines), "--tip flange")
    np.testing.assert_allclose(run(f"{IK} --tip flange").numbers(JOINTS), Q, atol=1e-5)


@pytest.mark.parametrize("header, cells", [("child_frame_id", "tool0 flange"), ("wobj", "wobj0 w")])
def test_rows_of_several_frames_are_refused(run, header, cells):
    rows = [f"{cell},{POSE}" for cell in cells.split()]
    asks(run(f"{IK} --base base", f"{header},{POSE_HEADER}", *rows), "names both")


@pytest.mark.parametrize(
    "remark, axes",
    [
        ("Euler angles, intrinsic XYZ", "XYZ"),
        ("rotation about moving axes X-Y'-Z''", "XYZ"),
        ("xyz in m, Euler angles ZYX", "xyz"),
        ("Euler XYZ, extrinsic", "xyz"),
        ("xyz and rpy", "xyz"),
        ("Euler XYZ", None),
        ("Euler angles ZYZ", None),
        ("extrinsic ZYX", None),
    ],
)
def test_a_stated_order_of_angles(run, remark, axes):
    pose = row(METRES, TURN.as_euler(axes or "xyz"))
    result = run(f"{IK} --base base", f"# {remark}", "x,y,z,roll,pitch,yaw", pose)
    if axes:
        np.testing.assert_allclose(result.numbers(JOINTS), Q, atol=1e-5)
    else:
        asks(result, "line 1", "extrinsic XYZ")


@pytest.mark.parametrize("header", ["dx [mm],dy [mm],dz [mm]", "dx,dy,dz"])
def test_deviations_are_no_direction(run, header):
    lines = f"x,y,z,{header}", row(METRES, 0.1, -0.2, 0.05)
    asks(run(f"{IK} --base base", *lines), "deviations")
    assert "no orientation" in run(f"{IK} --columns x,y,z,_,_,_").err
    assert "direction" in run(f"{IK} --columns x,y,z,dir_x,dir_y,dir_z").err
    result = run(f"{IK} --base base", f"{POSE_HEADER},{header}", f"{POSE},0.1,-0.2,0.05")
    np.testing.assert_allclose(result.numbers(JOINTS), Q, atol=1e-5)


def test_calibration_asks_which_positions_were_measured(run):
    q = UR5E.random_configurations(12) / 2
    nominal, measured = (UR5E.forward_kinematics(q + off)[:, :3, 3] for off in (0, 0.01))
    lines = f"{NUMBERED},x,y,z,u,v,w", *map(row, q, nominal, measured)
    asks(run("calibrate ur5e t.csv --position-only", *lines), "both positions", "--columns")
    fit = linkfit.calibrate(UR5E, "t.csv", columns=f"{NUMBERED},_,_,_,x,y,z".split(","))
    np.testing.assert_allclose(fit.model.forward_kinematics(q)[:, :3, 3], measured, atol=2e-4)


@pytest.mark.parametrize("again", ["A B", "b a"])
def test_a_distance_is_given_once(run, again):
    line = f"calibrate ur5e t.csv --distance A B 0.05 --distance {again} 0.06"
    asks(run(line, f"{NUMBERED},point", f"{row(Q)},A"), "twice")


def test_messages_name_flags_as_they_are_typed(run):
    assert "--near holds" in run(IK, "x,y,z", "0.4,0.2,0.3", "0.4,,0.3").err
    asks(run("fit dynamics ur5e t.csv --payload=1.2"), "--payload takes no value")
