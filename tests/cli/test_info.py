import json

import numpy as np
import pytest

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
