"""Expands one xacro file, as a script in a process of its own.

Standard input is JSON with `path`, `arguments` and `roots`. Standard output is JSON with the fields
of an `Expansion`, or with `error`.
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from xml.dom import minidom

import xacro
from xacro import substitution_args

from linkfit.errors import LinkfitError
from linkfit.files.packages import Packages
from linkfit.files.xml import decoded, encoded


class Arguments(dict[str, str]):
    """Remembers which names were looked up, so that a misspelt one can be caught."""

    def __init__(self, values: dict[str, str]) -> None:
        super().__init__(values)
        self.asked: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


class PackageError(Exception):
    pass


def find_package(name: str, packages: Packages) -> str:
    found = packages.folders(name)
    if len(found) > 1:
        raise PackageError(
            f"the package {name!r} is in both {found[0]} and {found[1]}. "
            f"Choose one with `packages=` or {name}:=FOLDER."
        )
    if not found:
        raise PackageError(
            f"the package {name!r} is not found. Put its folder beside this file's package, "
            f"or say where it is with `packages=` or {name}:=FOLDER."
        )
    return str(found[0])


def parse(_: None, filename: str) -> minidom.Document:
    """In place of xacro's own, which takes each file as UTF-8 whatever it declares."""
    try:
        data = Path(filename).read_bytes()
    except OSError as error:  # In this form, xacro passes over an optional include.
        raise xacro.XacroException(f"{error.strerror}: {filename}", exc=error) from error
    return minidom.parseString(encoded(decoded(data, filename)))


def explain(error: BaseException) -> str:
    cause = error
    while isinstance(cause, xacro.XacroException) and cause.exc is not None:
        cause = cause.exc
    if isinstance(cause, PackageError):
        return str(cause)
    if isinstance(cause, LinkfitError):
        return str(cause).removeprefix(f"{cause.file}").lstrip(":, ")
    if isinstance(cause, substitution_args.ArgException):
        return f"the argument {str(cause)!r} has no default. Give it as {cause}:=VALUE."
    if isinstance(cause, RecursionError):
        return "a macro or an include calls itself without end."
    return f"xacro failed: {' '.join(str(error).split())}"


def expand(path: Path, arguments: Arguments, roots: list[Path]) -> dict[str, Any]:
    packages = Packages(path, roots)
    given = dict(arguments.items())  # xacro adds the file's defaults as it goes.

    def find(name: str) -> str:
        if name in given and Path(arguments[name]).expanduser().is_dir():
            return str(Path(arguments[name]).expanduser().resolve())
        return find_package(name, packages)

    def locate(name: str) -> str:
        """A path that the user typed starts in the working folder, and any other at its file."""
        typed = any(Path(name).is_relative_to(value) for value in given.values() if value)
        if typed and Path(name).expanduser().exists():
            return str(Path(name).expanduser().resolve())
        return str(beside_its_file(name))

    beside_its_file, xacro.abs_filename_spec = xacro.abs_filename_spec, locate
    xacro.parse = parse
    substitution_args._eval_find = substitution_args._eval_dict["find"] = find
    xacro.init_stacks(str(path))
    try:
        document = xacro.parse(None, str(path))
        xacro.process_doc(document, mappings=arguments)
        files = [str(Path(file).resolve()) for file in (path, *xacro.all_includes)]
        return {
            "text": document.toprettyxml(indent="  "),
            "asked": sorted(arguments.asked),
            "files": list(dict.fromkeys(files)),
        }
    except Exception as error:  # The file's own expressions can raise anything.
        inner = xacro.filestack[-1] if xacro.filestack else str(path)
        return {"error": explain(error), "in": None if inner == str(path) else inner}


if __name__ == "__main__":
    request = json.load(sys.stdin)
    roots = [Path(root) for root in request["roots"]]
    with redirect_stdout(sys.stderr):
        answer = expand(Path(request["path"]), Arguments(request["arguments"]), roots)
    json.dump(answer, sys.stdout)
