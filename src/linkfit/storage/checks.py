"""What an output may not replace, and whether it can be written at all."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from linkfit.errors import LinkfitError
from linkfit.storage.kinds import Kind, kind_by_content, kinds_by_name
from linkfit.storage.writing import JOB, PathLike, is_stream, worded_faults

_ANY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def check_output(path: PathLike, inputs: Iterable[PathLike] = (), kind: Kind = "table") -> None:
    """Refuse an output that cannot be written, or would replace an input or another kind of file.

    Within `all_or_nothing`, it becomes one of that job's outputs.
    """
    with worded_faults(path):
        if Path(path).is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise LinkfitError("this is a folder. Name a file to write.", file=path)
        _refuse_input(path, inputs)
        if is_stream(path):
            return
        check_writable(path)
        _check_kind(path, kind)
    if job := JOB.get():
        job.outputs[Path(path).resolve()] = path


def spare_inputs(inputs: Iterable[PathLike]) -> None:
    """Refuse the running job's outputs that are among `inputs`, which were found as it ran."""
    if job := JOB.get():
        found = list(inputs)
        for path in job.outputs.values():
            _refuse_input(path, found)


def check_writable(path: PathLike) -> None:
    """Modes count for root too, since they say what the user wants kept."""
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise LinkfitError("this link leads back to itself. Choose another output.", file=path)
    if not Path(path).parent.is_dir():  # As in missing/../out.csv, which the system cannot open.
        check_folder(Path(path).parent, path)
    check_folder(target.parent, path)
    if target.exists() and not (target.stat().st_mode & _ANY_WRITE and os.access(path, os.W_OK)):
        raise LinkfitError(
            "this file is read-only. Make it writable, or choose another output.", file=path
        )


def check_folder(folder: Path, output: PathLike) -> None:
    """Refuse `output` unless files can be made in `folder`."""
    if not folder.is_dir():
        raise LinkfitError(f"the folder {folder} does not exist. Create it first.", file=output)
    if not folder.stat().st_mode & _ANY_WRITE:
        raise LinkfitError(f"the folder {folder} is read-only. Choose another.", file=output)
    with worded_faults(output), tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
        trial.write(b"\n")  # A full disk still has room for an empty file.


def holds_data(path: PathLike) -> bool:
    """Whether writing to `path` would replace anything."""
    return not is_stream(path) and Path(path).exists() and Path(path).stat().st_size > 0


def fingerprints(files: Iterable[PathLike]) -> frozenset[str]:
    """Checksums that know each file again if it is edited or its folder moves, and name nothing."""
    known = set()
    for file in (Path(file).resolve() for file in files):
        known.add(hashlib.sha256(os.fsencode(file)).hexdigest())
        with suppress(OSError):
            known.add(hashlib.sha256(os.fsencode(file.name) + file.read_bytes()).hexdigest())
    return frozenset(known)


def _refuse_input(path: PathLike, inputs: Iterable[PathLike]) -> None:
    target = Path(os.path.realpath(path))
    if target.is_file() and any(Path(one).exists() and target.samefile(one) for one in inputs):
        raise LinkfitError(
            "this is also an input, and would be lost. Choose another output.", file=path
        )


def _check_kind(path: PathLike, kind: Kind) -> None:
    named = kinds_by_name(Path(path).resolve()) or kinds_by_name(Path(path))
    if holds_data(path):
        found = kind_by_content(Path(path))
        if found != kind and (found or not named or kind in ("report", "ROS trajectory")):
            raise LinkfitError(
                f"this is {_a(found or 'file of another kind')}, which {_a(kind)} would replace. "
                "Choose another output, or delete it first.",
                file=path,
            )
    if named and kind not in named:
        raise LinkfitError(
            f"this is the name of {_a(named[0])}, and the output is {_a(kind)}. "
            "Give it another ending.",
            file=path,
        )


def _a(kind: str) -> str:
    return f"an {kind}" if kind == "MJCF" else f"a {kind}"
