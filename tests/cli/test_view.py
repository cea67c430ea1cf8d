import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest


def test_a_missing_extra_is_named(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "viser", None)
    monkeypatch.delitem(sys.modules, "linkfit.viewer.server", raising=False)
    done = command("view ur5e")
    assert done.status == 2 and "pip install '.[view]'" in done.err


def test_a_taken_port_is_refused(command):
    pytest.importorskip("viser")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = command(f"view ur5e --port {taken.getsockname()[1]}")
    assert done.status == 2 and "another program" in done.err and "Give another" in done.err


def test_a_trajectory_is_refused_as_check_refuses_it(command):
    pytest.importorskip("viser")
    Path("gap.csv").write_text("waist,shoulder,elbow\n0,0.5,0.5\n1,,0.5\n")
    viewed, checked = command("view jack gap.csv"), command("check jack gap.csv")
    assert viewed.status == 2 and not viewed.out and viewed.err == checked.err


def test_it_prints_one_address_and_ends_well_on_ctrl_c():
    pytest.importorskip("viser")
    line = [sys.executable, "-m", "linkfit", "view", "jack"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as view:
        try:
            assert "Ready.\n" in view.stderr
            view.send_signal(signal.SIGINT)
            out, err = view.communicate(timeout=60)
        finally:
            view.kill()
    assert re.fullmatch(r"Open http://127\.0\.0\.1:\d+ .*\nThe view is closed.\n", out)
    assert view.returncode == 0 and not err
