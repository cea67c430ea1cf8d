"""xacro files to URDF, with no ROS installed.

xacro keeps its state in globals, prints as it goes, and can be made to expand for ever. So it runs
in a child process, which leaves this one untouched and can be stopped.
"""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from linkfit.errors import LinkfitError, missing_extra, unknown_name
from linkfit.files.packages import Packages
from linkfit.files.urdf.reader import read_urdf
from linkfit.robot.description import Mechanism
from linkfit.storage import PathLike

MAX_SECONDS = 30  # Only an expansion that never ends should reach this.


class Expansion(NamedTuple):
    """`asked` are the arguments that the file declares or uses, and `files` all that were read."""

    text: str
    asked: list[str]
    files: tuple[Path, ...]


def is_xacro(name: str) -> bool:
    """Only a file that is named so goes to xacro, because xacro runs the expressions in it."""
    suffixes = [suffix.lower() for suffix in Path(name).suffixes]
    return suffixes[-1:] == [".xacro"] or suffixes[-2:] in ([".xacro", ".urdf"], [".xacro", ".xml"])


def read_xacro(path: PathLike, arguments: Mapping[str, str], packages: Packages) -> Mechanism:
    """Expand and read a xacro file. `packages` learns of the folders that are among `arguments`."""
    text, asked, files = expanded(path, arguments, packages.roots)
    # xacro passes over a misspelt argument, and would build the default robot instead.
    for name, value in arguments.items():
        folder = Path(str(value)).expanduser()
        if f"package://{name}/" in text and folder.is_dir():
            packages.known[name] = [folder.resolve()]
        elif not asked:
            raise LinkfitError(f"it takes no `arguments=`. Leave out {name}.", file=path)
        elif name not in asked:
            raise unknown_name("xacro argument", name, asked, str(path))
    try:
        mechanism = read_urdf(text, "once expanded")
    except LinkfitError as error:  # Its line is not one of the user's file.
        raise LinkfitError(str(error), file=path, joint=error.joint) from None
    return replace(mechanism, files=files)


def expanded(path: PathLike, arguments: Mapping[str, str], roots: Sequence[Path]) -> Expansion:
    """`arguments` are what xacro takes as `key:=value`. Packages are sought in `roots` first."""
    if find_spec("xacro") is None:
        raise missing_extra("xacro", "Reading xacro")
    request = {
        "path": str(Path(path).resolve()),
        "arguments": {name: _spelt(value) for name, value in arguments.items()},
        "roots": [str(root) for root in roots],
    }
    answer = _run_worker(path, request)
    if "error" in answer:
        within = f"in {answer['in']}, " if answer["in"] else ""
        raise LinkfitError(within + answer["error"], file=path)
    return Expansion(answer["text"], answer["asked"], tuple(map(Path, answer["files"])))


def _spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _run_worker(path: PathLike, request: dict) -> dict:
    worker = Path(__file__).with_name("xacro_worker.py")
    try:
        # -P keeps this file, xacro.py, from hiding the real module.
        run = subprocess.run(
            [sys.executable, "-P", "-X", "utf8", worker],
            input=json.dumps(request).encode(),
            capture_output=True,
            timeout=MAX_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise LinkfitError(
            f"it was still expanding after {MAX_SECONDS} s. Look for a macro that calls itself.",
            file=path,
        ) from None
    if run.returncode:
        last = run.stderr.decode(errors="backslashreplace").strip().rpartition("\n")[2]
        raise LinkfitError(f"xacro stopped with status {run.returncode}. {last}", file=path)
    return dict(json.loads(run.stdout))
