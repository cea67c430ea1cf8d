import time

import numpy as np
import pytest

import linkfit
from linkfit.report.drawing import Drawing
from linkfit.viewer.session import Session


@pytest.fixture(scope="session")
def ur5e():
    return linkfit.load("ur5e")


@pytest.fixture(scope="session")
def post():
    """An obstacle's name that is HTML, markdown and MDX all at once."""
    return "<img src=x id=injected> **post** {1+1}"


@pytest.fixture(scope="session")
def cell(ur5e, post):
    obstacles = [
        {"name": "table", "shape": "box", "size": [1.6, 1.2, 0.04], "position": [0, 0, -0.02]},
        {
            "name": post,
            "shape": "cylinder",
            "radius": 0.04,
            "length": 0.6,
            "position": [0.35, 0.45, 0.3],
        },
    ]
    return Session(ur5e, linkfit.load_scene({"obstacles": obstacles}))


@pytest.fixture
def server():
    pytest.importorskip("viser")
    from linkfit.viewer.server import serving

    with serving(0, "test") as running:
        yield running


@pytest.fixture
def open_view(server):
    from linkfit.viewer.app import Viewer

    def opened(session, rows=None, start=None):
        start = None if start is None else np.array(start, float)
        viewer = Viewer(server, session, Drawing(session.robot, session.scene), rows, start)
        viewer.prepare()
        return viewer

    return opened


@pytest.fixture
def until():
    """Run a viewer until something is true, and return that. The deadline only ends a failure."""

    def run(viewer, condition):
        deadline = time.monotonic() + 90
        while not (found := condition()):
            assert time.monotonic() < deadline, "It never happened."
            viewer.step()
        return found

    return run
