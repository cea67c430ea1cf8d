"""A rig's record gives the clean file's result, an empty cell or a question, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.signal import lsim

import linkfit
from linkfit import LinkfitError, LinkfitWarning
from linkfit.files.channels import read_channels
from linkfit.files.channels.responses import read_responses
from linkfit.files.table.writing import write_table

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

K = np.arange(400)
T = K / 100
U = np.sin(np.outer(T, [7, 13, 19, 23]) + np.arange(4)).sum(axis=1)
X = lsim(([1], [2, 3, 800]), U, T)[1]
WEIGHTS = {"gain": 0.5, "spring": 400.0, "viscous": 1.5}
RIG = linkfit.Oscillator(2, WEIGHTS, 0.002, "displacement", "linear", "u", "x", "N", "m")
QUICK = {"terms": ["spring", "viscous"], "hold": "linear", "order": 2}


@pytest.fixture
def written(tmp_path):
    def write(columns):
        write_table(tmp_path / "rig.csv", columns)
        return tmp_path / "rig.csv"

    return write


@pytest.mark.parametrize(
    "columns",
    [
        {"timeMs": 0.37 + 10 * K},
        {"millis": (65_000 + 10 * K) % 2**16},
        {"time_us": (2**32 - 10**6 + 10_000 * K) % 2**32},
        {"time_us": (2**32 - 10**6 + 10_000 * K) % 2**32 - 2**31},
        {"sec": 1_700_000_000 + K // 100, "nsec": K % 100 * 10**7},
        {"stamp.secs": 7 + K // 100, "stamp.nsecs": K % 100 * 10**7},
        {"time_s": K // 100, "time_us": K % 100 * 10**4},
        {"time [min]": T / 60},
        {"time [days]": 45352.5 + T / 86400},
        {"__time": 1.7e9 + T / 0.7, "header.stamp": 5 + T},
    ],
)
def test_times_that_are_stated_or_proved(written, columns):
    time = read_channels(written(columns | {"x": X})).time(like="x")
    np.testing.assert_allclose(time - time[0], T, atol=1e-6)


@pytest.mark.parametrize(
    "time",
    [
        1_500_000_000 + 10_000 * K,
        2 * 10**12 + 10**7 * K,
        0.37 + 10 * K,
        45352.5 + T / 86400,
        739_312.5 + T / 86400,
        T / 86400,
        638_000_000_000_000 + 10**5 * K,
    ],
)
def test_other_times_are_asked_about(written, time):
    record = read_channels(written({"time": time, "x": X}))
    with pytest.raises(LinkfitError, match="`rate=`.*`time="):
        record.time()
    np.testing.assert_allclose(np.diff(record.time(rate=100)), 0.01, atol=2e-5)


def test_a_stated_unit_must_give_a_machine_s_rate(written):
    with pytest.raises(LinkfitError, match="no machine"):
        read_channels(written({"time [s]": 10_000 * K, "x": X})).time()


def test_frequencies_and_their_step(written):
    values = {"real": np.cos(T), "imag": np.sin(T)}
    with pytest.raises(LinkfitError, match="need not be Hz"):
        read_responses(written({"f": T / 8} | values))
    with pytest.raises(LinkfitError, match="`step=`"):
        read_responses(written(values), step=0.001)
    (found,) = read_responses(written({"f": K, "real [g/lbf]": K, "imag [g/lbf]": K}))
    assert found.values[1].real == pytest.approx(9.80665 / 4.448222)
    with pytest.raises(LinkfitError, match="ratio to a motion"):
        read_responses(written({"f": K, "real [N/m]": K, "imag [N/m]": K}))


def test_no_run_goes_on_across_a_gap_in_the_input(written):
    kept = np.r_[:150, 200:400]
    columns = {"time": T[kept], "u": U[kept], "x": X[kept]}
    with pytest.warns(LinkfitWarning, match="before line 152"):
        found = linkfit.predict(RIG, written(columns))
    np.testing.assert_allclose(found.columns["x"], X[kept], atol=1e-7)
    found = linkfit.predict(RIG, written(columns | {"x": np.where(kept < 50, X[kept], np.nan)}))
    assert found.empty_rows == 200 and np.isnan(found.columns["x"][150:]).all()
    noisy = X[kept] + 1e-6 * np.random.default_rng(0).standard_normal(len(kept))
    fit = linkfit.fit_oscillator(written(columns | {"x": noisy}), input="u", output="x", **QUICK)
    assert fit.parameters["stiffness"].value == pytest.approx(800, rel=1e-3)


def test_a_name_says_what_was_measured(written):
    speed = lsim(([1, 0], [2, 3, 800]), U, T)[1] + 1e-5 * np.random.default_rng(0).normal(size=400)
    path = written({"time": T, "u": U, "tipVel": speed})
    fit = linkfit.fit_oscillator(path, input="u", output="tipVel", **QUICK)
    assert fit.parameters["mass"].value == pytest.approx(2, rel=1e-2)


@pytest.mark.parametrize("top, measured", [([1, 0], "velocity"), ([1, 0, 0], "acceleration")])
def test_a_forced_record_proves_what_was_measured(top, measured):
    y = lsim((top, [2, 3, 800]), U, T)[1]
    y += 0.01 * y.std() * np.random.default_rng(0).normal(size=len(T))
    fit = linkfit.fit_oscillator(linkfit.Signals(T, y, U), **QUICK)
    assert fit.model.measured == measured
    assert fit.parameters["mass"].value == pytest.approx(2, rel=1e-2)


def test_milliseconds_at_a_high_rate(written):
    with pytest.raises(LinkfitError, match="25.6 samples a second"):
        read_channels(written({"time": K / 25.6, "x": X})).time()
    stiff = replace(RIG, weights=WEIGHTS | {"spring": 4e6})
    with pytest.raises(LinkfitError, match="swings at 318 Hz"):
        linkfit.predict(stiff, written({"time": K / 50, "u": U}))


def test_a_bare_channel_is_not_taken_for_a_model_s_millimetres(written):
    path = written({"time": T, "u": U, "x": X})
    with pytest.raises(LinkfitError, match=r"'x \[mm\]'"):
        linkfit.predict(replace(RIG, output_unit="mm"), path)
    path = written({"time": T, "u": U, "x": 1000 * X})
    path.write_text("# All lengths in mm\n" + path.read_text())
    assert linkfit.predict(RIG, path).errors["x [m]"] < 1e-7


@settings(max_examples=40)
@given(
    clock=st.sampled_from(
        [("s", 1, 0), ("s", 1, 1.7e9), ("ms", 1e3, 0), ("ms", 1e3, 0.37), ("ms", 1e3, 1.7e12)]
        + [("us", 1e6, 1.5e9), ("ns", 1e9, 2e12), ("h", 1 / 3600, 0), ("day", 1 / 86400, 45352.5)]
    ),
    force=st.sampled_from([("u", 1), ("u [kN]", 1e-3), ("u (lbf)", 1 / 4.4482216152605)]),
    mark=st.sampled_from(["{}", "{} [{}]", "{}_{}"]),
    form=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    order=st.permutations(range(3)),
)
def test_any_mix_gives_the_clean_run_or_a_question(
    tmp_path_factory, clock, force, mark, form, encoding, order
):
    headers = [mark.format("time", clock[0]), force[0], "x [µm]"]
    cells = np.vstack([headers, np.c_[clock[2] + clock[1] * T, force[1] * U, 1e6 * X]])[:, order]
    path = tmp_path_factory.mktemp("mix") / "rig.csv"
    path.write_text("\n".join(map(form[0].join, cells)).replace(".", form[1]), encoding)
    try:
        found = linkfit.predict(RIG, path)
    except LinkfitError as question:
        assert mark == "{}" and question.option == "rate"
    else:
        np.testing.assert_allclose(found.columns["x [m]"], X, atol=1e-6)


@pytest.mark.parametrize("rate, rows", [(5, 400), (10, 400), (20, 400), (50, 20_000)])
def test_seconds_and_milliseconds_are_both_offered_where_both_are_likely(written, rate, rows):
    record = read_channels(written({"time": np.arange(rows) / rate, "x": np.zeros(rows)}))
    with pytest.raises(LinkfitError, match=rf"\[s\]'` gives {rate} .*\[ms\]'` gives {rate}000"):
        record.time()
    assert record.time(name="time [s]")[1] == pytest.approx(1 / rate)
    assert record.time(name="time [ms]")[1] == pytest.approx(1e-3 / rate)


@pytest.mark.parametrize("rate", [25, 30, 50, 100])
def test_ordinary_rates_are_in_seconds(written, rate):
    assert read_channels(written({"time": K / rate, "x": X})).time()[1] == pytest.approx(1 / rate)


def test_a_slow_model_proves_seconds(written):
    slow = replace(RIG, weights=WEIGHTS | {"spring": 4.0})
    found = linkfit.predict(slow, written({"time": K / 10, "u": U}))
    np.testing.assert_allclose(found.columns["x"], lsim(([1], [2, 3, 8]), U, K / 10)[1], atol=1e-4)


@pytest.mark.parametrize(
    "fit, option",
    [("fit_oscillator", key) for key in ("output", "input", "time")] + [("fit_modes", "outputs")],
)
def test_a_wrong_name_carries_its_option(written, fit, option):
    names = {"input": "u", "outputs" if fit == "fit_modes" else "output": "x", option: "typo"}
    with pytest.raises(LinkfitError, match="no column 'typo'") as caught:
        getattr(linkfit, fit)(written({"time": T, "u": U, "x": X}), **names)
    assert caught.value.option == option
