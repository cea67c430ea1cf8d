"""What stands around a header is used, asked about, or quoted back."""

import logging

import numpy as np
import pytest

import linkfit
from linkfit import LinkfitError
from linkfit.files.channels import read_channels
from linkfit.files.channels.responses import read_responses
from linkfit.files.columns.joints import read_joints
from linkfit.files.columns.poses import read_poses
from linkfit.files.table.formats import read_table

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

ARM = linkfit.load("ur5e")
T = np.arange(40) / 100
Q = np.array([0, -1.2, 1, -1.4, -1.5, 0]) + T[:, None]
J, TAU = "J1,J2,J3,J4,J5,J6", "tau1,tau2,tau3,tau4,tau5,tau6"
BY_JOINT = np.stack([Q + 0.1, Q], axis=2).reshape(-1, 12)


@pytest.fixture
def saved(tmp_path):
    def save(head, *columns, foot=""):
        path, rows = tmp_path / "table.csv", np.column_stack(columns)
        np.savetxt(path, rows, "%.12g", ",", "\n", head, foot, "", "utf-8")
        return path

    return save


@pytest.mark.parametrize(
    "head, columns",
    [
        (f",,Actual,,,,,,Target,,,\n{J},{J}", (Q, Q + 0.1)),
        (f",,,,Soll,,,,,,Ist,,\ntime,{J},{J}", (T, Q + 0.1, Q)),
        (f"CMD,,,,,,FBK,,,,,\n{J},{J}", (Q + 0.1, Q)),
        (f"{J},{J}\n{'target,' * 6}{'actual,' * 5}actual", (Q + 0.1, Q)),
        (f"J1,,J2,,J3,,J4,,J5,,J6,\n{'cmd,act,' * 5}cmd,act", (BY_JOINT,)),
        (f",{',,'.join(ARM.joint_names)},\n{',target,actual' * 6}", (T, BY_JOINT)),
        (f"{',target' * 6}{',actual' * 6}\n,{J},{J}\nsample{',' * 12}", (T, Q + 0.1, Q)),
    ],
)
def test_labels_pick_the_measured_joints(saved, head, columns):
    table = read_table(saved(head, *columns), ARM.joint_names)
    np.testing.assert_allclose(read_joints(table, ARM).q, Q, atol=1e-9)


def test_the_block_and_unread_titles_are_named(saved, caplog):
    caplog.set_level(logging.INFO, "linkfit")
    linkfit.fk_table(ARM, saved(f"# kulmat asteina\nTarget,,,,,,Actual,,,,,\n{J},{J}", Q, Q))
    assert "under 'Actual', with no unit or scale taken from 'kulmat asteina'" in caplog.text


@pytest.mark.parametrize("title", ["# 単位: 度", "# Углы в градусах", "# Scale factor: 0.001"])
def test_doubtful_titles_of_joints(saved, title):
    with pytest.raises(LinkfitError, match="line 1 mentions"):
        read_joints(read_table(saved(f"{title}\n{J}", Q)), ARM)


@pytest.mark.parametrize("foot", ["Note: angles in degrees", "Alle Winkel in °"])
def test_footnotes(saved, foot):
    table = read_table(saved(J, np.degrees(Q), foot=foot))
    np.testing.assert_allclose(read_joints(table, ARM).q, Q, atol=1e-9)


@pytest.mark.parametrize(
    "title, is_harmless",
    [
        ("Camera frame,,", False),
        ("# User frame 2", False),
        ("# Reference: Plane_1", False),
        ("# origin at fixture corner", False),
        ("# expressed in camera_link", False),
        ("# Bezugssystem: Werkstück", False),
        ("# Weld points of the bike frame", True),
        ("# Frame rate: 120", True),
        ("# Reference: 4711", True),
        ("# expressed in metres", True),
        ("# origin at base_link", True),
        ("# velocity scaling factor: 0.1", True),
    ],
)
def test_remarks_on_frames(saved, title, is_harmless):
    table = read_table(saved(f"{title}\nx,y,z", Q[:, :3] / 4))
    if is_harmless:
        assert read_poses(table, ARM).frame == "base_link"
    else:
        with pytest.raises(LinkfitError, match="line 1 names the frame"):
            read_poses(table, ARM)


@pytest.mark.parametrize(
    "title, is_harmless",
    [
        ("Momente in % Nennmoment", False),
        ("efforts are motor currents", False),
        ("tau in 0.1 Nm", False),
        ("torque: per mille of rated torque", False),
        ("torque x 10", False),
        ("torques in dNm", False),
        ("external torques", False),
        ("torques are commanded values", False),
        ("Joint torques (run 3)", True),
        ("Torques in pick and place", True),
        ("Torque control test, max torque: 100", True),
        ("torques in Nm", True),
        ("measured and commanded torques", True),
    ],
)
def test_remarks_on_efforts(saved, title, is_harmless):
    path = saved(f"# {title}\ntime,{J},{TAU}", T, Q, Q)
    if not is_harmless:
        with pytest.raises(LinkfitError, match="line 1 says.*`gain=`"):
            linkfit.read_log(ARM, path)
    log = linkfit.read_log(ARM, path, gain=None if is_harmless else 1)
    np.testing.assert_allclose(log.effort, Q, atol=1e-9)


@pytest.mark.parametrize(
    "head, name, unit",
    [
        ("# force in kp\ntime,force,x", "force", "kp"),
        ("time,force_gf,x", "force", "gf"),
        ("time,force [N] x1000,x", "force", "N x1000"),
        ("# all channels in volts\ntime,force,x", "x", "volts"),
        ("Unit,kN,mm\nRange,10,50\ntime,force,x", "force", "kN"),
        ("Name,Unit,Range\nforce,kN,10\nx,mm,50\n\ntime,force,x", "x", "mm"),
        ("x-axis,1,2\nsecond,N,m", "2", "m"),
        ("TOA5,CR1000\ntime,force,x\ns,kN,mm\n,Smp,Smp", "force", "kN"),
    ],
)
def test_units_of_instruments(saved, head, name, unit):
    record = read_channels(saved(head, T, Q[:, 1:3]))
    assert record.unit(name) == unit
    np.testing.assert_allclose(record.time(), T, atol=1e-9)


def test_remarks_on_a_frequency_response(saved):
    columns = 100 * T, 20 + 0 * T, 0 * T
    (found,) = read_responses(saved("# magnitude in dB\nfrequency,magnitude,phase", *columns))
    np.testing.assert_allclose(found.values, 10)
    with pytest.raises(LinkfitError, match="angular frequency"):
        read_responses(saved("# Kreisfrequenz in 1/s\nfreq,real,imag", *columns))


def test_check_finds_the_time_or_refuses_the_limit(saved):
    options = {"limits": linkfit.Limits(velocity=0.8), "collisions": False}
    rows = [*range(len(T)), -1]
    found = linkfit.check(ARM, saved(f"Tempo [s],{J}", T[rows], Q[rows]), **options)
    assert found.faults and found.rows == len(T)
    with pytest.raises(LinkfitError, match="velocity limit cannot be checked"):
        linkfit.check(ARM, saved(f"tfs,{J}", T, Q), **options)
