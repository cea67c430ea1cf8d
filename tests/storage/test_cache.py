"""linkfit runs with nothing writable, and loads no machine code that a stranger could have left."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import linkfit
from linkfit.network.backends.simd import jit
from linkfit.storage.cache import ensure_private

PACKAGE = Path(linkfit.__file__).parent
LOOP = """
import linkfit, linkfit.network.backprop

step = linkfit.Network("countdown", lambda x: {"next_x": x - 2, "done": x < 2}, {"x": ()})
assert step.iterate(x=[5.0])["next_x"] == -1
"""
XACRO = """<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
<link name="base"/><link name="hand"/><joint name="turn" type="continuous">
<parent link="base"/><child link="hand"/><origin xyz="${1/2} 0 0"/></joint></robot>"""


@pytest.fixture(scope="module")
def container(tmp_path_factory):
    """A read-only package and home, and a folder to work in."""
    root = tmp_path_factory.mktemp("container")
    shutil.copytree(PACKAGE, root / "linkfit", ignore=shutil.ignore_patterns("__pycache__"))
    (root / "arm.xacro").write_text(XACRO)
    (root / "home").mkdir()
    for path in root.rglob("*"):
        path.chmod(0o555)
    (root / "work").mkdir()
    return root


def run(root, script, home):
    command = [sys.executable, "-c", script]
    if os.geteuid() == 0:
        # Without its capabilities root is an ordinary user, who can still reach this Python.
        command = [shutil.which("setpriv"), "--bounding-set=-all", "--inh-caps=-all", *command]
    settings = {"HOME": str(root / home), "PYTHONPATH": str(root), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=root / "work", env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not list((root / "linkfit").rglob("__pycache__")) and not any((root / "home").iterdir())


def test_it_runs_with_a_read_only_package_and_home(container):
    robot = "../arm.xacro" if find_spec("xacro") else "jack"
    report = f"from linkfit.cli import main; exit(main(['info', '{robot}', '--report', 'a.html']))"
    run(container, LOOP + report, "home")
    assert (container / "work/a.html").exists()


def test_a_read_only_package_caches_its_loops_in_the_users_cache(container):
    run(container, LOOP, "work")
    assert list((container / "work").rglob("linkfit/loops/*/*.nbc"))


def test_no_loop_takes_numbas_own_cache_which_needs_a_writable_folder():
    users = [file.name for file in PACKAGE.rglob("*.py") if "cache=True" in file.read_text("utf-8")]
    assert users == ["loop_cache.py"]  # In a docstring.


@pytest.mark.parametrize(
    ("outer", "inner", "private"),
    [(0o755, 0o755, True), (0o1777, 0o755, True), (0o777, 0o755, False), (0o755, 0o1777, False)],
)
def test_a_folder_is_private_only_if_its_parents_keep_it_so(tmp_path, outer, inner, private):
    (folder := tmp_path / "cache/kernels").mkdir(parents=True)
    folder.parent.chmod(outer)
    folder.chmod(inner)
    if private:
        ensure_private(folder)
    else:
        pytest.raises(PermissionError, ensure_private, folder)


def test_kernels_in_a_shared_folder_are_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("LINKFIT_CACHE", str(tmp_path))
    compiled = []

    def assembly():
        compiled.append(True)
        return "define void @kernel() { ret void }"

    for mode, count in ((0o755, 1), (0o755, 1), (0o777, 2)):
        (tmp_path / "kernels").mkdir(exist_ok=True)
        (tmp_path / "kernels").chmod(mode)
        jit.load("nothing", assembly)
        assert len(compiled) == count
