"""The links, commands, flags and Python names in the manual's prose are real."""

import pkgutil
import re
import shlex
from functools import cache

import pytest
from manual import pages, project
from manual.reader import run_linkfit

from linkfit.cli.app import COMMANDS
from linkfit.cli.fit import KINDS

NAMES = [*COMMANDS, *(f"fit {kind}" for kind in KINDS)]
FLAG = re.compile(r"(?<![\w-])(?:--[a-z][\w-]*|-o\b)")

each_page = pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "300")  # So that help breaks no flag over two lines.


@cache
def flags(command):
    """Those that the command's help lists, as opposed to mentions."""
    status, text, _ = run_linkfit([*command.split(), "--help"])
    assert status == 0
    listed = re.findall(r"^\W*?(?:[A-Z_-]+,? +)?((?:-[\w-]+,? +)+)", text, re.M)
    return {"--help", *FLAG.findall(" ".join(listed))}


def command_of(text):
    """The longest name of a command that `text` starts with, or None."""
    text = text.removeprefix("linkfit ") + " "
    return max((name for name in NAMES if text.startswith(f"{name} ")), key=len, default=None)


@each_page
def test_links_lead_somewhere(page):
    for link in pages.links(page):
        if not link.startswith(("http:", "https:")):
            path, _, anchor = link.partition("#")
            target = page.parent / (path or page.name)
            assert target.exists(), link
            assert not anchor or anchor in pages.anchors(target), link


def test_the_readme_lists_every_page():
    readme, *others = pages.PAGES
    linked = {link.partition("#")[0] for link in pages.links(readme)}
    assert [page.name for page in others if f"docs/{page.name}" not in linked] == []


def test_every_command_has_a_synopsis():
    spans = pages.spans(pages.ROOT / "docs/commands.md")
    shown = {command_of(text) for _, text in spans if text.startswith("linkfit ")}
    assert set(NAMES) - shown <= {"fit"}


@each_page
def test_flags_exist(page):
    """A flag after a command, or under a heading that is one, must be that command's own."""
    anywhere = set().union(*map(flags, NAMES))
    if page.name == "benchmarks.md":
        for script in pages.ROOT.glob("benchmarks/*.py"):
            anywhere.update(FLAG.findall(script.read_text("utf-8")))
    for heading, text in pages.spans(page):
        if text.startswith("ros2 "):
            continue
        command = command_of(text) or (heading if page.name == "commands.md" else None)
        known = flags(command) if command in NAMES else anywhere
        assert set(FLAG.findall(text)) <= known, f"`{text}` under {heading!r}"


def is_parsed(words):
    """Whether a command with placeholders gets past the parser, to find that they are no files."""
    status, _, message = run_linkfit(words)
    return status == 2 and "--help" not in message


@each_page
def test_synopses_are_parsed(page):
    for _, text in pages.spans(page):
        if text.startswith("linkfit ") and not text.startswith("linkfit COMMAND"):
            assert command_of(text), f"`{text}` is no command."
            if re.search(r" [A-Z]{3,}", text):
                assert is_parsed(shlex.split(text)[1:]), text


def test_a_wrong_synopsis_is_not_parsed():
    assert not is_parsed(["ik", "ROBOT"])
    assert not is_parsed(["ik", "ROBOT", "POSES.csv", "--box", "BOX"])


@each_page
def test_names_extras_targets_and_scripts_exist(page):
    for _, text in pages.spans(page):
        if name := re.match(r"linkfit(\.\w+)+", text):
            pkgutil.resolve_name(name[0])
        elif text.startswith("pip install"):
            project.check_extras(text)
        elif text.startswith("make "):
            project.recipe(text.split()[1])
        elif script := re.match(r"python ([a-z_/]+\.py)", text):
            assert (pages.ROOT / script[1]).is_file(), text
