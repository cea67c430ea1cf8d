"""`fit oscillator` and `predict`, on a linear rig whose response is known exactly."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from scipy.signal import lsim

import linkfit

T = np.arange(600) / 100
MASS, DAMPING, STIFFNESS = 2.0, 3.0, 800.0
U = np.sin(np.outer(T, [7, 13, 19, 23, 31]) + np.arange(5)).sum(axis=1)
X = lsim(([1], [MASS, DAMPING, STIFFNESS]), U, T, X0=[0.01, 0.002])[1]
NOISY = X + 1e-5 * np.random.default_rng(0).standard_normal(len(T))
FIT = "fit oscillator log.csv --input u --output x --terms spring,viscous --hold linear"
WEIGHTS = {"gain": 1 / MASS, "spring": STIFFNESS / MASS, "viscous": DAMPING / MASS}
RIG = linkfit.Oscillator(2, WEIGHTS, 0.002, "displacement", "linear", "u [N]", "x [m]", "N", "m")


def write(path, header, *columns):
    rows = (",".join(map(str, row)).replace("nan", "") for row in zip(*columns, strict=True))
    Path(path).write_text("\n".join([header, *rows, ""]))


def read(path):
    return Path(path).read_text().split("\n")[0], np.loadtxt(path, delimiter=",", skiprows=1)


def start_of(values):
    return np.where(np.arange(len(values)) < 50, values, np.nan)


@pytest.fixture
def run(command):
    write("log.csv", "time,u [N],x [m]", T, U, NOISY)
    linkfit.save(RIG, "rig.linkfit")
    return command


def test_fit_gives_the_rig_with_units_a_model_and_a_report(run):
    result = run(f"{FIT} -o new.linkfit --report new.html --json")
    summary = json.loads(result.out)
    found = {p["name"]: p for p in summary["parameters"]}
    for name, value in {"mass": MASS, "damping": DAMPING, "stiffness": STIFFNESS}.items():
        assert found[name]["value"] == pytest.approx(value, rel=3e-3)
    assert found["stiffness"]["unit"] == "N/m"
    assert summary["held_out_error"] == pytest.approx(1e-5, rel=0.3)
    assert linkfit.predict("new.linkfit", "log.csv").errors["x [m]"] < 1.3e-5
    assert Path("new.html").read_text().count("<img") == 4


def test_several_files_share_the_first_one_s_units(run):
    write("more.csv", "t [ms],x [mm],u [kN]", 1000 * T, 1000 * NOISY, U / 1000)
    result = run(FIT.replace("log.csv", "log.csv more.csv") + " --fix viscous=1.5")
    assert result.status == 0 and "from mm to m" in result.err
    assert "2 records" in result.out and "1.5 (fixed)" in result.out
    assert "Held-out error" in result.out


def test_a_free_decay_from_cells_and_from_one_column(run):
    decay = lsim(([1], [MASS, DAMPING, STIFFNESS]), 0 * T, T, X0=[0.01, 0.002])[1]
    noise = NOISY - X
    savemat("runs.mat", {"x": np.array([(decay + noise)[:300], (noise - decay)[:400]], object)})
    result = run(
        "fit oscillator runs.mat --output x --rate 100 --terms spring,viscous -o d.linkfit"
    )
    assert "2 records" in result.out and "as a displacement" in result.err
    write("one.csv", "x", start_of(decay))
    assert run("predict d.linkfit one.csv --rate 100 -o out.csv").status == 0
    assert read("out.csv")[1] == pytest.approx(np.c_[T, decay], abs=2e-5)
    assert (
        np.bincount(linkfit.predict("d.linkfit", "runs.mat", rate=100).columns["record"])[2] == 400
    )


def test_the_unit_says_what_was_measured(run):
    speed = lsim(([1, 0], [MASS, DAMPING, STIFFNESS]), U, T)[1] + NOISY - X
    write("log.csv", "time,u,x [m/s]", T, U, speed)
    assert json.loads(run(f"{FIT} --json").out)["measured"] == "velocity"


def test_a_failed_fit_writes_no_model(run):
    write("log.csv", "time,u,x", T, U, NOISY - X)
    result = run(f"{FIT} -o new.linkfit --report new.html")
    assert result.status == 1 and "The fit failed" in result.out
    assert not Path("new.linkfit").exists() and "The fit failed" in Path("new.html").read_text()


@pytest.mark.parametrize(
    "header, columns, message",
    [
        ("time,u,x", (T[:20], U[:20], X[:20]), "log.csv, column 'x': too short"),
        ("time,u,x", (T, U, 0 * X), "log.csv, column 'x': the output is constant"),
        ("time,u,x", (T[::-1], U, X), "log.csv, line 3, column 'time': the row is out"),
        ("time,u,y", (T, U, X), "there is no column 'x'"),
        ("time,u,x", (T, start_of(U), X), "line 52, column 'u': the value is missing"),
        ("u,x", (U, X), "--rate"),
    ],
)
def test_bad_records_say_why(run, header, columns, message):
    write("log.csv", header, *columns)
    result = run(FIT)
    assert result.status == 2 and message in result.err


def test_predict_reads_only_the_first_outputs(run):
    write("start.csv", "Time,U,X", T, U, start_of(X))
    write("wrong.csv", "u,x", U, np.nan_to_num(start_of(X), nan=1.0))
    assert "RMS" not in run("predict rig.linkfit start.csv -o a.csv").out
    assert "after row 50: 1 m" in run("predict rig.linkfit wrong.csv --rate 100 -o b.csv").out
    for header, table in (read("a.csv"), read("b.csv")):
        assert header == "time,x [m]"
        assert table == pytest.approx(np.c_[T, X], abs=1e-7)


def test_predict_without_an_output_starts_at_rest(run):
    write("push.csv", "time,u [kN]", T, U / 1000)
    assert "starts at rest" in run("predict rig.linkfit push.csv -o out.csv").err
    expected = lsim(([1], [MASS, DAMPING, STIFFNESS]), U, T)[1]
    assert read("out.csv")[1][:, 1] == pytest.approx(expected, abs=1e-7)


def test_predict_converts_or_refuses_other_units(run):
    write("mm.csv", "time,drive,x_mm", T, U, 1000 * X)
    assert linkfit.predict(RIG, "mm.csv", input="drive").errors["x [m]"] < 1e-7
    write("volts.csv", "time,u [V],x", T, U, X)
    assert "is in V, but the model has it in N" in run("predict rig.linkfit volts.csv").err


def test_predict_with_modes(run):
    pole = np.roots([MASS, DAMPING, STIFFNESS])[:1]
    residue = 1 / (2j * MASS * pole.imag[None])
    modes = linkfit.Modes(pole, residue, np.zeros((1, 5)), 1, (1, 50), "receptance", "u", ("x",))
    linkfit.save(replace(modes, input_unit="N", output_units=("m",)), "modes.linkfit")
    write("log.csv", "time,u [kN],x", T, U / 1000, NOISY)
    summary = json.loads(run("predict modes.linkfit log.csv -o out.csv --json").out)
    assert summary["rms_error"]["x"] < 0.05 * X.std()


def test_the_wrong_kind_of_model_and_outputs_over_inputs(run):
    assert "no robot: it is a vibration model (Oscillator)" in run("fk rig.linkfit log.csv").err
    assert "for a robot's log" in run("predict rig.linkfit log.csv --gain 2").err
    assert "also an input" in run("predict rig.linkfit log.csv -o rig.linkfit").err
    assert "must end in .linkfit" in run(f"{FIT} -o model.csv").err
    assert linkfit.load("rig.linkfit").weights == WEIGHTS


def test_vibration_is_imported_on_first_use():
    code = "import linkfit, sys; assert not {'scipy', 'linkfit.vibration'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(callable(getattr(linkfit, name)) for name in linkfit.__all__)
