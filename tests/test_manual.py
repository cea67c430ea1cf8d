"""The README's code, the docs' code and the examples run, and the links lead somewhere."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import linkfit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
#: A block that reads a file of the user's, or needs a GPU, cannot run by itself.
NEEDS_MORE = re.compile(r'(load|read_\w+|_files|Session)\(\s*.*"[\w./-]+\.\w+"|cuda')


def blocks(page):
    found = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    return [block for block in found if not NEEDS_MORE.search(block)]


def prose(page):
    return re.sub(r"```.*?```|`[^`\n]*\]\([^`\n]*`", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / (path or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in readme] == []


def test_the_readme_code():
    (code,), made = blocks(PAGES[0]), {}
    exec(code, made)
    assert made["answers"].solved.all() and "ik" in linkfit.load("ur5e.linkfit").learned


@pytest.mark.parametrize("page", [p for p in PAGES[1:] if blocks(p)], ids=lambda page: page.name)
def test_a_pages_code_runs(page):
    names = {"linkfit": linkfit}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), names)


def written(*names):
    return all(Path(name).stat().st_size for name in names)


#: What each example must have found, given its variables.
OUTCOMES = {
    "ik": lambda answers, path, **_: answers.solved.all() and path.solved.all(),
    "oscillator": lambda fit, **_: abs(fit.parameters["natural_frequency"].value - 2) < 1e-3,
    "modes": lambda modes, truth, **_: np.allclose(modes.frequencies, truth, rtol=1e-3),
    "calibrate": lambda miss, **_: miss.mean() < 1e-4,
    "dynamics": lambda fit, **_: (fit.after < fit.before / 5).all(),
    "plan": lambda motion, goal, **_: np.allclose(motion.position[-1], goal),
    "throw": lambda throw, **_: throw.miss < 1e-3 and written("throw.csv"),
    "export": lambda **_: written("arm.urdf", "arm-c/example.c"),
    "worn_arm": lambda miss, error, **_: miss < 1e-4 and error < 0.1 and written("worn.urdf"),
    "picture": lambda branches, best, **_: branches.count == 8 and best.met,
}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(script):
    assert OUTCOMES[script.stem](**runpy.run_path(str(script)))
