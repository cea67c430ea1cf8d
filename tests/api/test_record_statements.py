"""What a record states beside its numbers is used: times, rates, units, kinds and directions."""

import struct

import numpy as np
import pytest
from scipy.io import savemat
from scipy.signal import lsim

import linkfit
from linkfit import LinkfitError, LinkfitWarning
from linkfit.api.records import read_records
from linkfit.files.channels import read_channels
from linkfit.files.channels.responses import read_responses
from linkfit.files.table.formats import read_table
from linkfit.files.table.writing import write_table

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

T = np.arange(400) / 100
U = np.sin(np.outer(T, [7, 13, 19, 23]) + np.arange(4)).sum(axis=1)
X = lsim(([1], [2, 3, 800]), U, T)[1]
WEIGHTS = {"gain": 0.5, "spring": 400.0, "viscous": 1.5}
RIG = linkfit.Oscillator(2, WEIGHTS, 0.002, "displacement", "linear", "force", "x", "N", "m")
QUICK = {"input": "force", "output": "x", "terms": ["spring", "viscous"], "hold": "linear"}
G_PER_LBF = 9.80665 / 4.4482216


@pytest.fixture
def saved(tmp_path):
    def save(ending, variables, title=""):
        path = tmp_path / f"rig.{ending}"
        if ending == "mat":
            savemat(path, variables)
        elif ending == "npz":
            np.savez(path, **variables)
        else:
            write_table(path, variables)
            path.write_text(f"{title}\n{path.read_text()}".lstrip())
        return path

    return save


def uff(path, force, x):
    pyuff = pytest.importorskip("pyuff")
    common = {"type": 58, "binary": 0, "func_type": 1, "ref_node": 1, "ref_dir": 3, "x": T}
    common |= {"abscissa_spacing": 1, "abscissa_spec_data_type": 17, "orddenom_spec_data_type": 0}
    common |= {"rsp_node": 1, "rsp_dir": 3}
    force = common | {"id1": "force", "data": U, "ordinate_spec_data_type": 13} | force
    x = common | {"id1": "x", "data": X, "ordinate_spec_data_type": 8} | x
    pyuff.UFF(str(path / "rig.uff")).write_sets([force, x], "overwrite")
    return path / "rig.uff"


def error(prediction):
    (rms,) = prediction.errors.values()
    return rms / X.std()


def two_axes(time):
    return [
        ("mat", {"time_force": T, "force": U, "time_x": time, "x": X}),
        ("npz", {"time": T, "force": U, "t_x": time, "x": X}),
        ("csv", {"time": T, "force": U, "time.1": time, "x": X}),
        ("csv", {"force/time": T, "force": U, "x/time": time, "x": X}),
    ]


@pytest.mark.parametrize("file", [*two_axes(T / 2), *two_axes(T + 0.01)])
def test_channels_with_different_times_are_not_paired(saved, file):
    for call in (
        lambda path: linkfit.predict(RIG, path),
        lambda path: linkfit.fit_modes(path, input="force", outputs="x", rate=100),
    ):
        with pytest.raises(LinkfitError, match="different times.*'force' is at 100 Hz from 0 s"):
            call(saved(*file))


@pytest.mark.parametrize("file", two_axes(T + 1e-4))
def test_channels_with_like_times_are(saved, file):
    assert error(linkfit.predict(RIG, saved(*file))) < 1e-2


def test_channels_with_different_stated_rates_are_not_paired(saved):
    path = saved("mat", {"force": U, "x": X, "fs_force": 100, "fs_x": 200})
    with pytest.raises(LinkfitError, match="'force' is at 100 Hz.*'x' is at 200 Hz"):
        linkfit.predict(RIG, path)


def test_a_universal_file_s_axes_types_and_directions(tmp_path):
    with pytest.raises(LinkfitError, match="'x' is at 100 Hz from 0.02 s"):
        linkfit.predict(RIG, uff(tmp_path, {}, {"x": T + 0.02}), time="time")
    with pytest.raises(LinkfitError, match="velocity, but the model is of displacement"):
        linkfit.predict(RIG, uff(tmp_path, {}, {"ordinate_spec_data_type": 11}))
    fit = linkfit.fit_oscillator(uff(tmp_path, {"rsp_dir": -3, "data": -U}, {}), **QUICK)
    assert fit.model.all_weights["gain"] == pytest.approx(0.5, rel=1e-3)


def test_a_negative_gain_is_told(saved):
    with pytest.warns(LinkfitWarning, match="opposite directions"):
        linkfit.fit_oscillator(saved("csv", {"time": T, "force": -U, "x": X}), **QUICK)


@pytest.mark.parametrize(
    "title, rate",
    [
        ("# sample rate: 500 Hz", 500),
        ("# Sampling frequency (kHz) = 2.56", 2560),
        ("# rig 3, sampled at 1,000 Hz", 1000),
        ("# Sample rate: 2,5 kHz", 2500),
        ("Sample Rate,500", 500),
        ("# sample_rate_hz: 500", 500),
        ("# fs=500 gain=3", 500),
        ("# dt = 2 ms", 500),
        ("# Sample interval [s]: 0.000977", 1024),
    ],
)
def test_a_stated_rate_is_used_and_checked(saved, title, rate):
    record = read_channels(saved("csv", {"force": U, "x": X}, title))
    assert record.time()[1] == pytest.approx(1 / rate)
    with pytest.raises(LinkfitError, match=f"`rate={rate}`"):
        record.time(rate=2 * rate)


@pytest.mark.parametrize(
    "title", ["# feed rate: 50", "# rate: 20 mm/s", "# fs = 2.56", "# dt: 0.000020", "# FS: 50 N"]
)
def test_what_is_no_certain_rate(saved, title):
    record = read_channels(saved("csv", {"force": U, "x": X}, title))
    with pytest.raises(LinkfitError, match="`rate=`"):
        record.time()
    assert record.time(51200)[1] == 1 / 51200


def test_a_stated_rate_settles_a_time_s_unit_and_yields_to_a_stated_one(saved):
    assert read_channels(saved("mat", {"t": 1000 * T, "x": X, "Fs": 100})).time()[1] == 0.01
    assert read_channels(saved("mat", {"t_s": T, "x": X, "Fs": 500})).time()[1] == 0.01


@pytest.mark.parametrize(
    "ending, stated",
    [
        ("mat", {"force_unit": "kN", "xUnits": "mm"}),
        ("mat", {"units": {"x": "mm", "force": "kN"}}),
        ("mat", {"units": np.array(["s", "kN", "mm"], object)}),
        ("mat", {"comment": "force in kN, x in mm"}),
        ("npz", {"units": np.array([b"s", b"kN", b"mm"])}),
        ("npz", {"units": ["mm", "kN", "s"]}),
        ("npz", {"unit_force": "kN", "length_unit": "mm", "unit": "Unit B"}),
    ],
)
def test_units_beside_arrays(saved, ending, stated):
    path = saved(ending, {"t": T, "force": U / 1000, "x": X * 1000} | stated)
    assert error(linkfit.predict(RIG, path)) < 1e-2


def test_units_within_structs(saved):
    signals = {"a": {"values": U, "unit": "kN"}, "b": {"time": T, "data": X, "Units": "mm"}}
    read = read_records([saved("mat", signals)], "b.data", "a.values")
    assert (read.input_unit, read.output_units) == ("kN", ("mm",))


def test_units_that_cannot_be_read_are_not_passed_over(saved):
    with pytest.raises(LinkfitError, match="units cannot be read"):
        read_table(saved("npz", {"x": X, "units": np.array(["mm"], object)}))

    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    def flags(array_class):
        return element(6, struct.pack("<II", array_class, 0))

    # MATLAB saves a string as an object: its name, its class, and a reference to its contents.
    reference = flags(13) + element(5, struct.pack("<ii", 1, 1)) + element(1, b"")
    names = b"".join(element(1, name) for name in (b"x_unit", b"MCOS", b"string"))
    string = element(14, flags(17) + names + element(14, reference + element(6, bytes(4))))
    path = saved("mat", {"x": X})
    path.write_bytes(path.read_bytes() + string)
    with pytest.raises(LinkfitError, match="an object, such as a string"):
        read_table(path)


@pytest.mark.parametrize(
    "name, stated",
    [
        ("Frequency", {"FrequencyUnit": "rad/TimeUnit", "TimeUnit": "seconds"}),
        ("frequency", {"freq_unit": "rad/s"}),
        ("f", {"Units": "rad/s"}),
        ("freq_rad", {}),
        ("freq_rad_per_sec", {}),
    ],
)
def test_the_unit_of_frequencies_among_arrays(saved, name, stated):
    (found,) = read_responses(saved("mat", {name: 200 * np.pi * T, "H": U + 1j} | stated))
    assert found.frequencies == pytest.approx(100 * T)


@pytest.mark.parametrize(
    "title, header, value",
    [
        ("", "magnitude [dB re 1 g/N]", 10 * 9.80665),
        ("", "magnitude [dB ref. 1e-6 m/s2/N]", 1e-5),
        ("", "magnitude [g/lbf, dB]", 10 * G_PER_LBF),
        ("Y unit: g/lbf", "magnitude", 20 * G_PER_LBF),
        ("Units: Hz, g/lbf", "magnitude [dB]", 10 * G_PER_LBF),
        ("# FRF in (mm/s^2)/N", "magnitude", 0.02),
        ("# magnitude: dB re 1e-3 m/s²/N", "magnitude", 0.01),
        ("# Response unit: g\n# Reference unit: lbf", "magnitude", 20 * G_PER_LBF),
        ("# hammer 2.25 mV/N, bearing 1e-6 m/N, stiffness [N/m]: 800", "magnitude", 20),
    ],
)
def test_a_response_s_unit(saved, title, header, value):
    columns = {"frequency [Hz]": 100 * T, header: 20 + 0 * T, "phase [deg]": 0 * T}
    (found,) = read_responses(saved("csv", columns, title))
    assert found.values == pytest.approx(value)
    assert found.kind == (None if value == 20 else "accelerance")


def test_a_title_may_show_a_transmissibility(saved):
    with pytest.raises(LinkfitError, match="ratio to a motion"):
        read_responses(saved("csv", {"f": 100 * T, "re": U, "im": U}, "Y unit: g/g"))


def test_endings_that_are_units_and_that_are_not(saved):
    path = saved("csv", {"time": T, "V_in": U, "x_mils": X / 2.54e-5, "y_in": X, "z_counts": X})
    named = {"input": "V_in", "response": "x_mils"}
    assert error(linkfit.predict(RIG, path, **named)) < 1e-2
    with pytest.raises(LinkfitError, match="it is in counts"):
        linkfit.predict(RIG, path, input="V_in", response="z_counts")
    record = read_channels(path, ["time", "u", "a", "b", "c"])
    assert [record.unit(name) for name in "uab"] == ["", "mils", "in"]


def test_a_name_s_sign_counts(saved):
    record = read_channels(saved("csv", {"4-Z": U, "Y+": X, "Y-": -X, "acc-x": X}))
    assert record.values("y-") == pytest.approx(-X) and record.values("acc_x") == pytest.approx(X)
    with pytest.raises(LinkfitError, match="no column"):
        record.values("4+Z")


@pytest.mark.parametrize("shape", [(3, 6), (6, 3), (1, 6), (9, 6)])
def test_few_postures_in_a_matrix(saved, shape):
    q = np.arange(np.prod(shape)).reshape(shape)
    table = read_table(saved("npz", {"q": q}), list("abcdef"))
    assert table.numbers(table.columns).tolist() == (q if shape[1] == 6 else q.T).tolist()


def test_refusals_name_the_cause(saved, tmp_path):
    with pytest.raises(LinkfitError, match="the output is empty"):
        linkfit.fit_oscillator(saved("csv", {"time": T, "force": U, "x": np.nan * X}), **QUICK)
    with pytest.raises(LinkfitError, match="1700000000.25 follows 1700000000.5"):
        read_channels(saved("csv", {"time": 1.7e9 + np.array([0, 0.5, 0.25]), "x": X[:3]})).time()
    (tmp_path / "q.csv").write_text("1,2,3\n0.1,0.2,0.3\n")
    with pytest.raises(LinkfitError, match="may number the columns"):
        read_table(tmp_path / "q.csv")
