"""A command writes all of its outputs or none, and says what it read."""

import io
import json
import logging
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import linkfit
from linkfit.cli import main
from linkfit.cli.outcome import Outcome
from linkfit.errors import LinkfitError, say_read
from linkfit.files.model.container import Section, write_sections

ARM = linkfit.load("ur5e")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("q.csv").write_text(",".join(ARM.joint_names) + "\n0.4,-1.3,1.6,-1.9,-1.2,0.3\n")


def held():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_a_failed_fit_keeps_the_model_and_its_report_but_may_write_a_new_one(capsys):
    noise = np.c_[np.arange(400) / 100, np.random.default_rng(0).normal(size=(400, 2))]
    np.savetxt("noise.csv", noise, delimiter=",", header="time [s],u [N],x [m]", comments="")
    assert main(["info", "ur5e", "--report", "good.html"]) == 0
    write_sections("good.linkfit", {"oscillator": Section({})})
    fit = "fit oscillator noise.csv --input u --output x --terms spring,viscous -o good.linkfit"
    before = held()
    assert main([*fit.split(), "--report", "good.html"]) == 1
    assert held() == before and "good.html is left as it was" in capsys.readouterr().out
    assert main([*fit.split(), "--report", "new.html"]) == 1
    Path("new.html").unlink()
    assert held() == before


def test_a_net_that_fails_its_trial_is_not_saved(monkeypatch):
    trial = SimpleNamespace(passed=False, summary=dict)
    monkeypatch.setattr("linkfit.cli.learn.learn_ik", lambda *_, **__: SimpleNamespace(task="pose"))
    monkeypatch.setattr("linkfit.cli.learn.try_solver", lambda *_, **__: trial)
    monkeypatch.setattr("linkfit.cli.learn.trial_facts", lambda *_: [])
    assert main(["learn", "ur5e", "-o", "a.linkfit"]) == 1 and not Path("a.linkfit").exists()


@pytest.mark.parametrize(("fault", "status"), [(LinkfitError("No."), 2), (KeyboardInterrupt, 130)])
def test_a_table_is_not_replaced_if_the_report_then_fails(monkeypatch, fault, status):
    def fail(*_):
        raise fault

    assert main(["fk", "ur5e", "q.csv", "-o", "poses.csv"]) == 0
    Path("out.csv").write_text("a,b\n1,2\n")
    before = held()
    monkeypatch.setattr("linkfit.report.ik.ik_page", fail)
    line = "ik ur5e poses.csv --no-learn -o out.csv --report a.html"
    assert main(line.split()) == status
    assert held() == before


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ("-o kept/a.linkfit", "read-only"),
        ("--report kept/a.html", "read-only"),
        ("-o a.linkfit --report ./a.linkfit", "two outputs"),
    ],
)
def test_outputs_are_refused_before_the_log_is_even_sought(outputs, cause, capsys):
    Path("kept").mkdir(0o555)
    assert main(["fit", "dynamics", "ur5e", "absent.csv", *outputs.split()]) == 2
    assert cause in capsys.readouterr().err


def test_a_table_spares_a_file_that_the_robot_includes(capsys):
    pytest.importorskip("xacro")
    Path("sizes.csv").write_text("{reach: 1}")
    Path("arm.xacro").write_text(
        """<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
        <link name="a"/><link name="b"/><joint name="j" type="continuous"><parent link="a"/>
        <child link="b"/><origin xyz="${xacro.load_yaml('sizes.csv')['reach']} 0 0"/></joint>
        </robot>"""
    )
    assert main(["excite", "arm.xacro", "-o", "sizes.csv"]) == 2
    assert "also an input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "start"),
    [("fk ur5e q.csv", "x,y,z"), ("info ur5e --json", "{"), ("info ur5e", ""), ("--help", "Usage")],
)
def test_output_can_be_caught_as_text(line, start):
    with redirect_stdout(io.StringIO()) as caught:
        assert main(line.split()) == 0
    assert caught.getvalue().strip() and caught.getvalue().startswith(start)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_narrow_encoding_breaks_no_help_and_mangles_no_table(encoding):
    Path("q.csv").write_text("name," + Path("q.csv").read_text().replace("\n0", "\n点é,0"), "utf-8")
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with redirect_stdout(stream):
        for line in ("--help", "plan --help", "fit dynamics --help", "info ur5e", "fk ur5e q.csv"):
            assert main(line.split()) == 0
    assert "点é,".encode() in stream.buffer.getvalue() and stream.errors == "strict"


def test_what_was_read_is_printed_once_and_logging_is_left_alone(monkeypatch, capsys, caplog):
    def command(_):
        for _ in range(2):
            say_read("a.csv", ["3 rows", "in mm"])
        return Outcome([], {})

    monkeypatch.setattr("linkfit.cli.app._call", command)
    logger = logging.getLogger("linkfit")
    assert main(["--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["read"] == err.splitlines() == ["Read a.csv: 3 rows, in mm."]
    assert not (logger.level or logger.handlers or logger.filters or caplog.records)
