"""`fit dynamics`, `predict`, `export` and `info`, on a two-link arm whose efforts are known."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pinocchio
import pytest

import linkfit
from linkfit.files.table.writing import write_table
from linkfit.robot.drive import Drive

URDF = """<?xml version="1.0"?>\r
<robot name="two"> <!-- keep  me -->\r
  <link name="base"/>
  <link name="upper"><inertial><origin xyz="0.2 0 0"/><mass value="2"/>
    <inertia ixx="0.02" iyy="0.03" izz="0.03" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <link name='lower'><inertial><origin xyz="0.15 0 0"/><mass value="MASS"/>
    <inertia ixx="0.01" iyy="0.02" izz="0.02" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="hip" type="continuous"><parent link="base"/><child link="upper"/>
    <axis xyz="0 1 0"/><dynamics D="1" damping="9"/></joint>
  <joint name="knee" type="continuous"><parent link="upper"/><child link="lower"/>
    <origin xyz="0.4 0 0"/><axis xyz="0 1 0"/></joint>
</robot>
"""
T = np.arange(2000) / 100
VISCOUS, COULOMB = np.array([0.8, 0.3]), np.array([0.5, 0.2])


def motion(mass, friction=1.0, phase=0.0):
    w = np.array([[0.9, 1.3], [2.3, 3.1]])
    angle = T[:, None, None] * w + phase
    q, v, a = (
        0.6 * x.sum(axis=1) for x in (np.sin(angle), w * np.cos(angle), -w * w * np.sin(angle))
    )
    model = pinocchio.buildModelFromXML(URDF.replace("MASS", str(mass)))
    data = model.createData()
    circle = np.stack([np.cos(q), np.sin(q)], axis=-1).reshape(-1, 4)
    tau = np.array(
        [pinocchio.rnea(model, data, *row).copy() for row in zip(circle, v, a, strict=True)]
    )
    return q, tau + friction * (VISCOUS * v + COULOMB * np.tanh(20 * v))


def write(path, q, tau=None):
    columns = {"time": T, "knee/position": q[:, 1], "hip/position": q[:, 0]}
    if tau is not None:
        tau = tau + 0.01 * np.random.default_rng(0).standard_normal(tau.shape)
        columns |= {"hip/effort": tau[:, 0], "knee/effort": tau[:, 1]}
    write_table(path, columns)


@pytest.fixture
def run(command):
    Path("arm.urdf").write_bytes(URDF.replace("MASS", "1").encode())
    return command


def test_fit_predict_and_export_from_the_motor_side(run):
    ratios = np.array([-40.0, 30.0])
    for name, phase in (("train.csv", 0.0), ("new.csv", 1.0)):
        q, tau = motion(1.6, phase=phase)
        write(name, q * ratios, tau / ratios / 0.05)
    command = "fit dynamics arm.urdf train.csv -o arm.linkfit --json --report fit.html"
    refused = run(command)
    assert refused.status == 2 and "--transmission" in refused.err
    result = run(f"{command} --transmission -40,0;0,30 --gain 0.05")
    summary = json.loads(result.out)
    assert result.status == 0 and summary["better"]
    assert max(summary["held_out_error"]) < 0.05 < min(summary["held_out_error_before"])
    assert Path("fit.html").read_text().count("<img") == 3
    assert "inertias of 2 links, rotor inertia and friction" in run("info arm.linkfit").out

    write("joints.csv", q)
    for log in ("new.csv", "joints.csv"):
        assert run(f"predict arm.linkfit {log} -o out.csv").status == 0
        assert Path("out.csv").read_text().startswith("time,hip/effort,knee/effort\n")
        miss = np.loadtxt("out.csv", delimiter=",", skiprows=1)[:, 1:] - tau
        assert np.sqrt(np.mean(miss**2)) < 0.06

    assert "<inertial> of upper, lower" in run("export arm.linkfit --to urdf -o fitted.urdf").out
    model = pinocchio.buildModelFromUrdf("fitted.urdf")
    np.testing.assert_allclose(model.damping, VISCOUS, atol=0.04)
    np.testing.assert_allclose(model.friction, COULOMB, atol=0.04)


def test_files_and_the_logs_read_from_them_give_one_model(run):
    N = np.array([[40.0, 0], [30, 30]])
    q, tau = motion(1.6, friction=0.0)
    write("train.csv", q @ N.T, tau @ np.linalg.inv(N))
    arm = linkfit.load("arm.urdf")
    log = linkfit.read_log(arm, "train.csv", transmission=N)
    fits = [
        linkfit.fit_dynamics(arm, "train.csv", transmission=N),
        linkfit.fit_dynamics_logs(arm, [Path("train.csv")], transmission=N),
        linkfit.fit_dynamics(arm, log),
    ]
    for fit in fits:
        # The gears make the noise about 0.4 N·m, and the filter takes most of that out.
        assert fit.held_out_error == fits[0].held_out_error < 0.2
        np.testing.assert_array_equal(fit.model.drive.coupling, [[1, 0], [1, 1]])
        np.testing.assert_array_equal(fit.model.log_format.transmission, N)
        assert fit.model.dynamics_fit.verdict == fit.verdict
    with pytest.raises(TypeError, match=r"^fit_dynamics\(\).*'transmision'"):
        linkfit.fit_dynamics(arm, "train.csv", transmision=N)


def test_a_file_with_no_efforts_is_no_free_swing_unless_that_is_said(run):
    write("log.csv", motion(1.0)[0])
    with pytest.raises(linkfit.LinkfitError, match="method='simulation'") as caught:
        linkfit.fit_dynamics(linkfit.load("arm.urdf"), "log.csv")
    assert (caught.value.file, caught.value.option) == ("log.csv", "columns")


def test_a_load_that_is_carried_is_not_fitted(run):
    write("train.csv", *motion(1.6))
    load = "--carrying 0.6,0.15,0,0"  # The lower link's excess, at its centre.
    assert run(f"fit dynamics arm.urdf train.csv {load} -o arm.linkfit").status == 0
    bare, truth = linkfit.load("arm.linkfit", payload=0), linkfit.load("arm.urdf")
    state = [0.3, -0.7], [0, 0], [2, -1]
    efforts = bare.inverse_dynamics(*state)
    np.testing.assert_allclose(efforts, truth.inverse_dynamics(*state), atol=0.03)


@pytest.mark.parametrize(
    "words", ["arm.urdf train.csv --payload 1.2", "arm.urdf --payload 1.2,0,0,0.1 train.csv"]
)
def test_a_mass_after_payload_is_sent_to_carrying(run, words):
    result = run(f"fit dynamics {words} -o arm.linkfit")
    assert result.status == 2 and "give --carrying 1.2" in result.err


def test_a_fit_that_is_no_better_writes_no_model_and_touches_no_file(run):
    write("train.csv", *motion(1.6))
    write("test.csv", *motion(1.0, friction=0.0, phase=1.0))
    Path("old.linkfit").write_text("an earlier model")
    command = "fit dynamics arm.urdf train.csv --test test.csv"
    result = run(f"{command} -o old.linkfit")
    assert result.status == 1 and "no better" in result.out and "No model was written" in result.out
    assert Path("old.linkfit").read_text() == "an earlier model"
    summary = json.loads(run(f"{command} -o new.linkfit --json").out)
    assert "no better" in summary["failure"] and summary["model"] is None
    assert not Path("new.linkfit").exists()
    assert json.loads(run("predict arm.urdf test.csv --json").out)["rms_error"]["hip/effort"] < 0.05


def test_export_touches_only_the_friction(run):
    idle = Drive.idle(["hip", "knee"])
    weights = {"viscous": VISCOUS, "memory": COULOMB, "creep": np.full(2, 1e-4), "rotor": VISCOUS}
    drive = replace(idle, weights={**idle.weights, **weights})
    arm = linkfit.load("arm.urdf", tool=[0.3, 0, 0])
    result = linkfit.export(replace(arm, fitted_drive=drive), "out.urdf")
    expected = URDF.replace("MASS", "1").replace('"9"/>', '"0.8" friction="0.5" />')
    expected = expected.replace(
        '0"/></joint>', '0"/><dynamics damping="0.3" friction="0.2" /></joint>'
    )
    assert Path("out.urdf").read_bytes() == expected.encode()
    assert [words.split()[0] for words in result.uncarried] == ["rotor", "friction's", "the"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("export arm.urdf -o arm.urdf", "also an input"),
        ("export arm.urdf -o arm.urdf.xacro", "another ending"),
        ("export arm.urdf --to sdf -o arm.sdf", "no format 'sdf'"),
        ("predict arm.urdf log.csv -o log.csv", "also an input"),
        ("predict arm.urdf log.csv --gain 1,2,3", "each of the 2 joints"),
        ("predict arm.urdf log.csv --transmission 1,1;1,1", "invertible"),
        ("predict arm.urdf log.csv --topic /js", "no ROS bag"),
        ("predict arm.urdf absent.bag", "absent.bag"),
        ("fit dynamics arm.urdf log.csv", "no measured efforts"),
        ("fit dynamics arm.urdf log.csv --test log.csv", "both fitted and held out"),
    ],
)
def test_bad_input(run, line, words):
    write("log.csv", np.c_[np.sin(T), np.cos(T)])
    result = run(line)
    assert result.status == 2 and words in result.err


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda q, tau: (q[:, ::-1], tau[:, ::-1]), "hip and knee (joints 1 and 2) are swapped"),
        (lambda q, tau: (q, tau * 1000), "as if they were in mN·m"),
        (lambda q, tau: (q * [1, -1], tau), "the position of knee has the opposite sign"),
    ],
)
def test_a_wrong_assumption_is_asked_about_and_the_model_remembers_the_answer(run, spoil, words):
    write("train.csv", *spoil(*motion(1.1)))
    command = "fit dynamics arm.urdf train.csv -o arm.linkfit --report fit.html"
    asked = run(command)
    assert asked.status == 2 and words in asked.out
    assert not Path("arm.linkfit").exists() and not Path("fit.html").exists()
    remedy = re.search(r"To mend that, give (.*?)\. ", asked.out)[1]
    assert run(f"{command} {remedy}").status == 0
    assert "own noise" in Path("fit.html").read_text("utf-8")
    write("new.csv", *spoil(*motion(1.1, phase=1.0)))
    errors = json.loads(run("predict arm.linkfit new.csv --json").out)["rms_error"]
    assert max(errors.values()) < 0.06


def test_numbered_columns_are_mended_with_joints(run):
    q, tau = motion(1.1)
    write_table(
        "log.csv", {"time": T, "q1": q[:, 1], "q2": q[:, 0], "tau1": tau[:, 1], "tau2": tau[:, 0]}
    )
    assert "give --joints knee,hip." in run("fit dynamics arm.urdf log.csv").out


def test_gains_from_a_load_are_listed_and_remembered(run):
    for name, mass, phase in (("bare", 1.1, 0.0), ("loaded", 1.9, 1.0), ("new", 1.1, 2.0)):
        q, tau = motion(mass, phase=phase)
        write(f"{name}.csv", q, tau / [2.5, 1.5])
        text = Path(f"{name}.csv").read_text()
        Path(f"{name}.csv").write_text(text.replace("/effort", "/current"))
    command = "fit dynamics arm.urdf bare.csv --loaded loaded.csv --load-mass 800g -o arm.linkfit"
    assert json.loads(run(f"{command} --json").out)["gain"] == pytest.approx([2.5, 1.5], rel=0.02)
    assert run("predict arm.linkfit new.csv -o out.csv").status == 0
    assert np.std(np.loadtxt("out.csv", delimiter=",", skiprows=1)[:, 1:] - tau) < 0.1
