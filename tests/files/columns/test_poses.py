from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.transform import Rotation

import linkfit
from linkfit.errors import LinkfitError
from linkfit.files.columns import rotations
from linkfit.files.columns.joints import read_joints
from linkfit.files.columns.poses import read_poses
from linkfit.files.table.formats import read_table

TURNS = Rotation.random(5, rng=1)
P = np.random.default_rng(2).uniform(-0.6, 0.6, (5, 3))
T = np.tile(np.eye(4), (5, 1, 1))
T[:, :3, :3], T[:, :3, 3] = TURNS.as_matrix(), P
XYZW, WXYZ, RPY = TURNS.as_quat(), TURNS.as_quat(scalar_first=True), TURNS.as_euler("xyz")
ROS = [f"field.pose.position.{a}" for a in "xyz"] + [f"field.pose.orientation.{a}" for a in "xyzw"]
PANDA = linkfit.load("panda")
ARM = SimpleNamespace(
    name="arm",
    joint_names=["pan", "lift", "slide"],
    prismatic=np.array([False, False, True]),
    lower=np.array([-np.inf, -2, 0]),
    upper=np.array([np.inf, 2, 0.5]),
)


@pytest.fixture
def table(tmp_path):
    def read(header, *parts):
        path = tmp_path / "table.csv"
        if parts:
            np.savetxt(path, np.hstack(parts), delimiter=",", header=header, comments="")
        else:
            path.write_text(header)
        return read_table(path)

    return read


def matrix_header(letter, rows, columns):
    return ",".join(f"{letter}{row}{column}" for row in rows for column in columns)


@pytest.mark.parametrize(
    ("header", "parts"),
    [
        ("x,y,z,qx,qy,qz,qw", [P, XYZW]),
        ("Q_W,Q_X,Q_Y,Q_Z,PosX,PosY,PosZ", [WXYZ, P]),
        ("tx,ty,tz,qx,qy,qz,w", [P, -XYZW]),
        ("%" + ",".join(ROS), [P, XYZW]),
        ("x,y,z,roll,pitch,yaw", [P, RPY]),
        ("x_mm,y_mm,z_mm,Yaw [°],Pitch (deg),roll_deg", [1e3 * P, np.degrees(RPY[:, ::-1])]),
        ("x,y,z,roll,pitch,yaw\nmm,mm,mm,deg,deg,deg", [1e3 * P, np.degrees(RPY)]),
        ("x [cm],y,z,rvx_rad,rvy,rvz", [100 * P, TURNS.as_rotvec()]),
        ("x,y,z," + matrix_header("r", "123", "123"), [P, T[:, :3, :3].reshape(5, 9)]),
        (matrix_header("m", "0123", "0123"), [T.reshape(5, 16)]),
        (matrix_header("T_", "123", "1234"), [T[:, :3].reshape(5, 12)]),
        ("", [T.reshape(5, 16)]),
        ("", [T.mT.reshape(5, 16)]),
        ("", [T.reshape(20, 4)]),
    ],
)
def test_every_form_gives_the_same_poses(table, header, parts):
    np.testing.assert_allclose(read_poses(table(header, *parts), PANDA).targets, T, atol=1e-12)


def test_units_by_option(table):
    read = table("x,y,z,roll,pitch,yaw", 1e3 * P, np.degrees(RPY))
    poses = read_poses(read, PANDA, length_unit="mm", angle_unit="degrees")
    np.testing.assert_allclose(poses.targets, T, atol=1e-12)


def test_position_and_direction(table):
    np.testing.assert_array_equal(read_poses(table("", P), PANDA).targets, P)
    poses = read_poses(table("x,y,z,dx,dy,dz", P, 2 * T[:, :3, 2]), PANDA)
    np.testing.assert_allclose(poses.direction, T[:, :3, 2])
    turned = table("x,y,z,rx,ry,rz", P, RPY)
    np.testing.assert_array_equal(read_poses(turned, PANDA, position_only=True).targets, P)


@pytest.mark.parametrize(
    ("header", "parts", "cause"),
    [
        ("", [P, XYZW], "xyzw or wxyz"),
        ("x,y,z,q0,q1,q2,q3", [P, XYZW], "xyzw or wxyz"),
        ("x,y,z,rx,ry,rz", [P, RPY], "'rx', 'ry', 'rz' may be an orientation"),
        ("X,Y,Z,W,P,R", [P, RPY], "may be an orientation"),
        ("x,y,z,rollen,nicken,gieren", [P, RPY], "may be an orientation"),
        ("x,y,z,yaw", [P, RPY[:, :1]], "may be an orientation"),
        ("x,y,z,qx,qy,qz", [P, RPY], "may be an orientation.* lacks the column for w"),
        ("force_x,force_y,force_z", [P], "needs columns x, y and z"),
        ("x,y,z,position_x", [P, P[:, :1]], "could both be"),
        ("x,y,z,qx,qy,qz,qw", [1e3 * P, XYZW], "millimetres"),
        ("x,y,z,roll,pitch,yaw", [P, np.degrees(RPY)], "degrees"),
        ("x,y,z,roll,pitch,yaw", [P[:1], [[0, 5, 0]]], "degrees"),
        ("x [furlong],y,z", [P], "'furlong' is unknown.*length_unit="),
    ],
)
def test_doubtful_tables_are_refused(table, header, parts, cause):
    with pytest.raises(LinkfitError, match=cause):
        read_poses(table(header, *parts), PANDA)


def test_header_and_option_must_agree(table):
    with pytest.raises(LinkfitError, match="is in mm, but `length_unit=` says m"):
        read_poses(table("x_mm,y_mm,z_mm", P), PANDA, length_unit="m")


def test_far_rows_are_not_millimetres(table):
    assert len(read_poses(table("x,y,z\n5,0,0.4\n"), PANDA).targets) == 1
    assert len(read_poses(table("x,y,z\n0.5,0,0.4\n500,0,0\n"), PANDA).targets) == 2


def test_bad_rows_stay_and_labels_pass(table):
    poses = read_poses(
        table(
            "time;x;y;z;qx;qy;qz;qw;remark\n"
            "0,5;0,1;0;0;0;0;0,707;0,707;rounded\n1,5;0,1;0;0;0;0;0;0;zero\n"
            "2,5;0,1;0;0;1;1;0;0;long\n3,5;;0;0;0;0;0;1;gap\n4,5;inf;0;0;0;0;0;1;007\n"
        ),
        PANDA,
    )
    assert np.isnan(poses.targets).all(axis=(1, 2)).tolist() == [False, True, True, True, True]
    np.testing.assert_allclose(poses.targets[0, :2, :2], [[0, -1], [1, 0]], atol=1e-15)
    assert poses.labels["time"][0] == "0.5" and poses.labels["remark"][-1] == "007"


def test_rounded_matrices_become_rotations_and_mirrors_do_not():
    R = rotations.to_matrices("matrix", np.round(T[:, :3, :3], 3))
    np.testing.assert_allclose(R @ R.mT, np.tile(np.eye(3), (5, 1, 1)), atol=1e-14)
    np.testing.assert_allclose(R, T[:, :3, :3], atol=1e-3)
    assert np.isnan(rotations.to_matrices("matrix", -T[:, :3, :3])).all()


@given(st.tuples(*[st.floats(-4, 4) | st.sampled_from([0, np.pi, np.pi / 2])] * 3))
def test_quaternions_match_scipy(angles):
    R = rotations.to_matrices("roll-pitch-yaw", np.array([angles], dtype=float))
    back = Rotation.from_quat(rotations.to_quaternion_xyzw(R)[0])
    assert (back.inv() * Rotation.from_euler("xyz", angles)).magnitude() < 1e-14


@pytest.mark.parametrize(
    "text",
    [
        "slide,PAN,lift\n0.25,0.5,-1",
        "time,pan/position,pan/velocity,lift/position,slide/position\n0,0.5,9,-1,0.25",
        "/js/pan/position,/js/lift/position,/js/slide/position\n0.5,-1,0.25",
        f"pan [deg],lift_deg,slide (mm)\n{np.degrees(0.5)},{np.degrees(-1)},250",
        "q3,q1,q2\n0.25,0.5,-1",
        "0.5,-1,0.25",
    ],
)
def test_joint_columns(table, text):
    np.testing.assert_allclose(read_joints(table(text), ARM).q, [[0.5, -1, 0.25]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pan,lift,slide\n10,45,0.1", "degrees"),
        ("pan,lift,slide\n90,0,0.1", "degrees"),
        ("pan,lift,slide\n0,0.5,250", "millimetres"),
        ("pan,lift\n0,1", "no column for joint 'slide'"),
        ("0,1.5,0.1,4", "no header"),
        ("0,1,2\n0.5,1,0.1", "may number the columns"),
    ],
)
def test_doubtful_joint_tables_are_refused(table, text, cause):
    with pytest.raises(LinkfitError, match=cause):
        read_joints(table(text), ARM)


def test_an_endless_joint_may_wind_up(table):
    assert read_joints(table("pan,lift,slide\n20.5,0.3,0.1"), ARM).q[0, 0] == 20.5
