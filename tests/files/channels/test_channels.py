from datetime import datetime, timedelta

import numpy as np
import pytest
import pyuff
from hypothesis import given, strategies as st
from scipy.io import savemat

from linkfit import LinkfitError
from linkfit.files import units
from linkfit.files.channels import read_channels
from linkfit.files.channels.stamps import unrounded
from linkfit.files.table import arrays

K = np.arange(400)
X = np.sin(K / 7)
EVE = datetime(2024, 2, 1, 23, 59, 58)


@pytest.fixture
def log(tmp_path):
    def write(header, stamps):
        path = tmp_path / "log.csv"
        path.write_text("\n".join([f"{header},x", *(f"{t},0.5" for t in stamps)]))
        return read_channels(path)

    return write


def dates(form):
    return [(EVE + timedelta(seconds=k / 100)).strftime(form) for k in K]


@pytest.mark.parametrize(
    "header, stamps",
    [
        ("time", K / 100),
        ("t", K / 100),
        ("Time (ms)", 10 * K),
        ("t_us", 10_000 * K),
        ("Elapsed Time [µs]", 10_000 * K),
        ("millis", 10 * K),
        ("timestamp", [f"{1_700_000_000 + k // 100}.{k % 100:02}0000123" for k in K]),
        ("timestamp", 1_700_000_000_000 + 10 * K),
        ("stamp", 1_700_000_000_123_456_789 + 10_000_000 * K),
        ("time", dates("%Y-%m-%dT%H:%M:%S.%f+01:00")),
        ("Date Time", dates("%d/%m/%Y %H:%M:%S.%f")),
        ("time", dates("%m/%d/%Y %I:%M:%S.%f %p")),
        ("time", dates("%d-%b-%Y %H:%M:%S.%f")),
        ("time", dates("%H:%M:%S.%f")),
        ("time", dates("%M:%S.%f")),
        ("time", dates("%Y-%m-%d %H:%M:%S")),
    ],
)
def test_times_as_loggers_write_them(log, header, stamps):
    assert log(header, stamps).time() == pytest.approx(K / 100, abs=1e-11)


@given(st.floats(60, 4000).filter(lambda rate: abs(rate - 1000) > 15))
def test_rounded_stamps_become_even(rate):
    true = np.arange(3000) / rate
    time = unrounded(np.round(true, 3), str)
    assert np.ptp(np.diff(time)) < 1e-12
    assert time == pytest.approx(true, abs=6e-4)


def test_stamps_with_six_significant_digits_become_even(log):
    true = np.arange(6500) / 61.03515625
    assert log("time", [f"{t:.6g}" for t in true]).time() == pytest.approx(true, abs=1e-5)


def test_real_jitter_and_lost_rows_are_kept(log):
    uneven = np.round(K / 100 + np.random.default_rng(0).uniform(0, 0.004, 400), 4)
    for stamps in (uneven, np.delete(K, 200) / 1000, np.delete(K, [100, 300]) / 1000):
        assert log("time", stamps).time() == pytest.approx(stamps, abs=1e-12)


def test_whole_numbers_need_a_unit_or_a_rate(log):
    with pytest.raises(LinkfitError, match="whole numbers.*`rate=`"):
        log("time", K).time()
    assert log("time", K).time(250) == pytest.approx(K / 250)
    assert log("time", 4 * K).time(250) == pytest.approx(K / 250)
    assert log("tick", 4 * K).time(name="tick [ms]") == pytest.approx(K / 250)


@pytest.mark.parametrize(
    "header, stamps, rate, message",
    [
        ("sample", K, None, "no time column.*`rate=`"),
        ("T", X, None, "no time column"),
        ("time", K / 100, 200, "100 samples a second, but `rate=` says 200"),
        ("time", [0.1, 0.2, 0.4, 0.3], None, "line 5, column 'time': the row is out of time order"),
        ("time", np.insert(K, 200, 200) / 100, None, "line 203.* out of time order"),
        ("time", [0.1, "", 0.3], None, "line 3, column 'time': the time is missing"),
        ("time", ["12:00", "12:01"], None, "hours and minutes"),
        ("time", ["01/02/2024 1:00:00", "02/03/2024 1:00:00"], None, "day or the month"),
        ("time", K / 100, -1, "cannot be -1"),
    ],
)
def test_bad_times_say_why(log, header, stamps, rate, message):
    with pytest.raises(LinkfitError, match=message):
        log(header, stamps).time(rate)


def test_empty_lines_of_a_single_column(tmp_path):
    path = tmp_path / "one.csv"
    path.write_text("x\n1.5\n2.5\n\n3.5\n4.5\n\n\n")
    with pytest.raises(LinkfitError, match="line 3: the line below"):
        read_channels(path).time(10)
    padded = read_channels(path).with_empty_rows()
    np.testing.assert_array_equal(padded.values("x"), [1.5, 2.5, np.nan, 3.5, 4.5, np.nan, np.nan])
    assert len(padded.time(10)) == 7


def test_mat_vectors_matrices_structs_and_cells(tmp_path):
    def cells(*items):
        return np.array([*items, None], object)[:-1]

    path = tmp_path / "rig.mat"
    contents = {
        "rig": {"t": K[:50] / 25, "force": X[:50], "label": "text"},
        "M": np.c_[X, 2 * X],
        "Time_a": cells(K[:30] / 100, K[:20] / 100),
        "Time_b": cells(K[:30] / 50, K[:20] / 50),
        "Y_b": cells(np.c_[X, -X][:30].T, np.c_[X, -X][:20].T),
    }
    savemat(path, contents)
    channels = read_channels(path)
    np.testing.assert_array_equal(channels.matrix(["M[2]", "M[1]"]), np.c_[2 * X, X])
    assert channels.time(like="rig.force") == pytest.approx(K[:50] / 25)
    first, second = channels.records("Y_b[2]")
    np.testing.assert_array_equal(second.values("Y_b[2]"), -X[:20])
    assert first.time(like="Y_b[2]") == pytest.approx(K[:30] / 50)
    with pytest.raises(LinkfitError, match="M is a matrix"):
        channels.values("M")
    with pytest.raises(LinkfitError, match="one record"):
        channels.matrix(["M[1]", "rig.force"])


def test_npz_leaves_pickles_unread_and_has_a_limit(tmp_path, monkeypatch):
    path = tmp_path / "rig.npz"
    stamps = 1_700_000_000_000_000_001 + 1000 * K
    np.savez_compressed(path, time=stamps, x=X, code=np.array([X, print], object), z=np.zeros(9999))
    channels = read_channels(path)
    assert channels.names == ["time", "x", "z"]
    assert channels.time(like="x") == pytest.approx(K * 1e-6, abs=1e-15)
    monkeypatch.setattr(arrays, "MAX_BYTES", 50_000)
    with pytest.raises(LinkfitError, match="holds over"):
        read_channels(path)


def test_uff_time_records(tmp_path):
    path = tmp_path / "rig.uff"
    common = {"type": 58, "binary": 0, "func_type": 1, "ref_node": 1, "ref_dir": 3, "x": K / 256}
    common |= {"abscissa_spacing": 1, "abscissa_spec_data_type": 17, "orddenom_spec_data_type": 0}
    common |= {"ordinate_spec_data_type": 13, "rsp_node": 4, "rsp_dir": -3}
    force = common | {"id1": "Force", "data": X, "ordinate_axis_units_lab": "N"}
    pyuff.UFF(str(path)).write_sets([force, common | {"data": 2 * X}], "overwrite")
    with pytest.warns(UserWarning, match=r"sign of Force, 4\+Z is changed"):
        channels = read_channels(path)
    assert channels.names == ["time", "Force", "4+Z"]
    assert channels.unit("force") == "N"
    assert channels.values("4+Z") == pytest.approx(-2 * X, abs=1e-9)
    assert channels.time() == pytest.approx(K / 256)


@pytest.mark.parametrize(
    "name, contents, message",
    [
        ("a.mat", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400), "-v7"),
        ("a.mat", b"time,x\n" * 40, "no MAT file"),
        ("a.npz", b"time,x\n", "no NPZ file"),
        ("a.uff", b"time,x\n", "a.uff"),
    ],
)
def test_unreadable_files_say_why(tmp_path, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(LinkfitError, match=message):
        read_channels(tmp_path / name)


def test_units_of_channels(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("x_mm,v_mm_s,a_m/s2,V_in,F [kN]\n1,2,3,4,5\n")
    channels = read_channels(path)
    stated = [channels.unit(name) for name in channels.names]
    assert stated == ["mm", "mm/s", "m/s²", "", "kN"]
    assert list(map(units.motion_level, stated)) == [0, 1, 2, None, None]
    assert units.factor("g", "mm/s^2") == pytest.approx(9806.65)
    assert units.factor("mN·m", "Nm") == pytest.approx(1e-3)
    assert units.factor("mm/s", "mm") is None


def test_real_files(shared):
    hammer = read_channels(shared / "data/hammer_ringdown/case1.mat")
    assert hammer.time(like="Time_chan_2") == pytest.approx(np.arange(4096) / 1280, abs=1e-6)
    path = shared / "data/multiarm_pendulum/SinglePendulumDataForParameterEstimation.mat"
    swings = read_channels(path).records("Y_vad[1]")
    assert [len(swing.time(like="Y_vad[1]")) for swing in swings] == [9167, 9166]
