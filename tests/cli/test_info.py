import json

import numpy as np
import pytest
from fixtures.meshes import arm, mesh, solid, write

import linkfit
from linkfit.cli import main
from linkfit.network.layered import layered
from linkfit.parameter import Parameter
from linkfit.vibration.modes import Modes
from linkfit.vibration.oscillator import Oscillator

PARAMETERS = (Parameter("stiffness", 9.0, 0.25, "1/s²"), Parameter("vague", 123.456, np.inf))
MODELS = {
    "oscillator": Oscillator(2, {"gain": 2, "spring": 9, "cubic": 3}, 0.01, input="<b>"),
    "modes": Modes(
        np.array([-1 + 60j]), np.array([[-0.01j]]), np.zeros((1, 5)), 1, (1, 50), input="<b>"
    ),
}


def test_an_arms_networks_are_counted(capsys):
    assert main(["info", "ur5e", "--json"]) == 0
    networks = json.loads(capsys.readouterr().out)["networks"]
    assert len(networks) == 6 and networks["pose"]["activations"]["sine"] == 6
    assert networks["pose"]["nodes"] == sum(layered(linkfit.load("ur5e").network("pose")).widths)


def described(capsys, folder, *words):
    """The text, the JSON and the report of `info`."""
    words = ["info", *map(str, words)]
    assert main([*words, "--report", str(folder / "info.html")]) == 0
    text = capsys.readouterr().out
    assert main([*words, "--json"]) == 0
    return text, json.loads(capsys.readouterr().out), (folder / "info.html").read_text("utf-8")


def test_each_fault_of_the_shapes_is_named(tmp_path, capsys):
    path = write(tmp_path / "arm.urdf", arm(solid(mesh("a.stl")), solid(mesh("&lt;b&gt;.stl"))))
    text, facts, html = described(capsys, tmp_path, path)
    assert not facts["has_shapes"] and len(facts["shape_faults"]) == 2
    assert "--packages" in facts["why_no_shapes"] and facts["payload"] is None
    assert text.count("a.stl") == text.count("<b>.stl") == 1 and "full speed in 0.5 s" in text
    assert "a.stl" in html and "<b>" not in html


def test_the_pairs_left_out_are_listed_with_their_reasons(tmp_path, capsys):
    ball = '<sphere radius="0.05"/>'
    path = write(tmp_path / "arm.urdf", arm(solid(ball), tool=solid(ball, tag="visual")))
    pair = '<disable_collisions link1="fore" link2="upper"/>'
    srdf = write(tmp_path / "arm.srdf", f"<robot>{pair}</robot>")
    text, facts, html = described(capsys, tmp_path, path, "--srdf", srdf)
    assert facts["has_shapes"] and facts["visual_links"] == ["tool0"]
    (left,) = facts["left_out"]
    assert left["links"] == ["upper", "fore"] and "SRDF" in left["reason"]
    assert left["reason"] in text and left["reason"] in html and "taken for tool0" in text


def test_the_payload_is_given_in_the_tools_frame(capsys):
    options = ["--tool", "0,0,0.1,0,1,0", "--payload", "2,0.01,0.02,0.03,0.004,0.005,0.006"]
    assert main(["info", "jack", *options, "--json"]) == 0
    payload = json.loads(capsys.readouterr().out)["payload"]
    np.testing.assert_allclose([payload["mass"], *payload["centre"]], [2, 0.01, 0.02, 0.03])
    np.testing.assert_allclose(payload["inertia"], np.diag([0.004, 0.005, 0.006]), atol=1e-12)


@pytest.mark.parametrize("kind", MODELS)
def test_a_vibration_model_is_described_and_drawn(kind, tmp_path, capsys):
    path, report = tmp_path / "model.linkfit", tmp_path / "report.html"
    linkfit.save(type(MODELS[kind])(**vars(MODELS[kind]) | {"parameters": PARAMETERS}), path)
    assert main(["info", str(path), "--report", str(report)]) == 0
    text, html = capsys.readouterr().out, report.read_text(encoding="utf-8")
    assert "9 ± 0.25" in text and "not determined" in text and "123.456" not in text
    assert "<img" in html and "&lt;b&gt;" in html
    assert main(["info", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["model"] == kind
    assert main(["info", str(path), "--tip", "hand"]) == 2
    assert main(["info", str(path), "--report", str(path)]) == 2
