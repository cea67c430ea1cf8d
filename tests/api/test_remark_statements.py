"""A remark that changes the meaning of a table's numbers gets a question, and a title does not."""

import numpy as np
import pytest

import linkfit
from linkfit.files.channels import read_channels
from linkfit.files.columns.angle_order import stated_angle_order
from linkfit.files.columns.joints import read_joints
from linkfit.files.table.formats import read_table

Q = [0.1, -0.2, 0.3, -0.4, 0.5, 0.6]
HEADER = "q1,q2,q3,q4,q5,q6"


@pytest.fixture
def saved(tmp_path):
    def save(head):
        (path := tmp_path / "table.csv").write_text(head + f"\n{str(Q)[1:-1]}" * 3, "utf-8")
        return path

    return save


@pytest.fixture(scope="module")
def arm():
    return linkfit.load("ur5e")


@pytest.mark.parametrize(
    "remark, is_usual",
    [
        ("# R = Rx(roll) * Ry(pitch) * Rz(yaw)", False),
        ("# R = Rx Ry Rz", False),
        ("# Rot(z, a) Rot(y, b) Rot(z, c)", False),
        ("# R = Rz(roll) Ry(pitch) Rx(yaw)", False),
        ("Rotation Type,XYZ", False),
        ("Rotation order;XYZ", False),
        ("# R = Rz(yaw) Ry(pitch) Rx(roll)", True),
        ("# R = Rz*Ry*Rx, extrinsic XYZ", True),
        ("# from the columns X Y Z Rx Ry Rz", True),
        ("# position: xyz, orientation: rpy", True),
    ],
)
def test_order_of_rotations(saved, remark, is_usual):
    table = read_table(saved(f"{remark}\nx,y,z,roll,pitch,yaw"))
    if is_usual:
        assert stated_angle_order(table, None) == "roll-pitch-yaw"
    else:
        with pytest.raises(linkfit.LinkfitError, match="line 1 gives the angles an order"):
            stated_angle_order(table, None)


@pytest.mark.parametrize(
    "remark, cause",
    [
        ("# unit: pi rad", "'pi rad' is not converted"),
        ("Angle unit,pi rad", "'pi rad' is not converted"),
        ("# unit: semicircles", "'semicircles' is not converted"),
        ("# angles in multiples of pi", "'pi' is not converted"),
        ("# angles in hundredths of a degree", "hundredths"),
        ("# Units: mm, 0.01 deg", "0.01 deg"),
        ("# joint angles in 1e-3 rad", "1e-3 rad"),
        ("# angles in deg*100", r"deg\*100"),
        ("# angle unit: sextants", "sextants"),
        ("# joint order: 6 5 4 3 2 1", "order 6, 5, 4, 3, 2, 1"),
        ("# joint order: J3 J2 J1 J4 J5 J6", "order 3, 2, 1, 4, 5, 6"),
        ("# columns are ordered from tip to base", "order 6, 5, 4, 3, 2, 1"),
        ("# joints in reverse order", "order 6, 5, 4, 3, 2, 1"),
    ],
)
def test_a_remark_on_joints_is_not_dropped(saved, arm, remark, cause):
    with pytest.raises(linkfit.LinkfitError, match=cause):
        read_joints(read_table(saved(f"{remark}\n{HEADER}")), arm)


def test_an_order_without_a_header(saved, arm):
    with pytest.raises(linkfit.LinkfitError, match="order 3, 2, 1, 4, 5, 6"):
        read_joints(read_table(saved("# order: J3 J2 J1 J4 J5 J6")), arm)


def test_headers_in_the_stated_order(saved, arm):
    table = read_table(saved("# joint order: 6 5 4 3 2 1\nq6,q5,q4,q3,q2,q1"))
    np.testing.assert_array_equal(read_joints(table, arm).q[0], Q[::-1])


@pytest.mark.parametrize(
    "title",
    [
        "joint order: J1 J2 J3 J4 J5 J6",
        "columns are ordered from base to tip",
        "for the transform from tip to base",
        "waypoints in reverse order",
        "waypoint order: 6 5 4 3 2 1",
        "logged on a Raspberry Pi",
        "angles in rad, from -pi to pi",
        "angles in [-pi, pi]",
        "angles in (-π, π]",
        "angles in 0..2pi",
        "joint angles in +/- pi",
        "angles in 5 deg steps",
        "resolution of angles: 0.01 deg",
        "q1 = 90 deg",
        "q1: pi",
        "path in 10 s",
        "Unit: B",
        "Business unit: robotics",
        "Units: rad, operator: Smith",
        "Units: rad, 5 kg",
        "angles in rad, 0.01 rad",
    ],
)
def test_ordinary_titles(saved, arm, title):
    np.testing.assert_array_equal(
        read_joints(read_table(saved(f"# {title}\n{HEADER}")), arm).q[0], Q
    )


@pytest.mark.parametrize(
    "remark, unit",
    [
        ("x in 0.001 m", "0.001 m"),
        ("unit of x: 0.1 mm", "0.1 mm"),
        ("x: 1/100 mm", "1/100 mm"),
        ("x: 25 mm", ""),
        ("x: 0.1 m", ""),
        ("Length: 0.1 m", ""),
        ("Force: 0.1 N", ""),
        ("x: 0.01 mm", None),
        ("Units: 0.1 N", None),
    ],
)
def test_a_channels_unit_keeps_its_factor(saved, remark, unit):
    channels = read_channels(saved(f"# {remark}\ntime,x,b,c,d,e"))
    if unit is None:
        with pytest.raises(linkfit.LinkfitError, match="line 1 mentions"):
            channels.unit("x")
    else:
        assert channels.unit("x") == unit
