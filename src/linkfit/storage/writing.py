"""Files are written beside their places, and moved there only when all of them are whole."""

import os
import signal
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from linkfit.errors import LinkfitError

PathLike = str | os.PathLike[str]

_MOST_LINKS = 40  # Linux follows no more.
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class Job(ExitStack):
    """Files that are written together or not at all. Leaving it deletes what was not committed."""

    def __init__(self) -> None:
        super().__init__()
        #: The outputs that `write_atomically` holds back: their names as given, by resolved path.
        self.outputs: dict[Path, PathLike] = {}
        self._staged: dict[Path, Path] = {}

    def stage(self, path: PathLike, chunks: Iterable[bytes]) -> None:
        target = Path(path).resolve()
        self.enter_context(_unwinding_on_signals())
        partial = _spare_name(target, "partial")
        self.callback(_delete, partial)
        with worded_faults(path), partial.open("xb") as stream:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            stream.writelines(chunks)
            stream.flush()
            os.fsync(stream.fileno())
        self._staged[target] = partial

    def commit(self) -> None:
        """Move the files into place. If one cannot be, those before it are put back."""
        replaced = []
        with ExitStack() as undo:
            while self._staged:
                target, partial = self._staged.popitem()
                with worded_faults(target):
                    if not target.exists():
                        undo.callback(target.unlink, missing_ok=True)
                    elif self._staged:  # The last one either moves or leaves all as it was.
                        old = _spare_name(target, "old")
                        replaced.append(old)
                        undo.callback(_put_back, old, target)
                        target.replace(old)
                    partial.replace(target)
            undo.pop_all()
        for old in replaced:
            self.callback(_delete, old)


JOB: ContextVar[Job | None] = ContextVar("job", default=None)


@contextmanager
def all_or_nothing() -> Iterator[Job]:
    """Hold back each output that is checked within, until the block ends without an exception."""
    with Job() as job:
        job.callback(JOB.reset, JOB.set(job))
        yield job
        job.commit()


def write_atomically(path: PathLike, data: bytes | Iterable[bytes]) -> None:
    """Write `data`, or its chunks. Readers see the old file or the whole new one."""
    chunks = [data] if isinstance(data, bytes) else data
    with worded_faults(path):
        if is_stream(path):
            _write_stream(path, chunks)
        elif (job := JOB.get()) and Path(path).resolve() in job.outputs:
            job.stage(path, chunks)
        else:
            with Job() as alone:
                alone.stage(path, chunks)
                alone.commit()


@contextmanager
def worded_faults(path: PathLike) -> Iterator[None]:
    """Turn the system's refusal to write `path` into a `LinkfitError`."""
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has had enough, which is no fault.
    except OSError as error:
        raise LinkfitError(f"cannot write it: {error.strerror}.", file=path) from error


def is_stream(path: PathLike) -> bool:
    """A device, a pipe or an open descriptor: it is written to, and never replaced."""
    return descriptor(path) is not None or (Path(path).exists() and not Path(path).is_file())


def descriptor(path: PathLike) -> int | None:
    """The open descriptor that a name such as /dev/stdout or /dev/fd/3 stands for."""
    step, descriptors = Path(path), os.path.realpath("/dev/fd")
    for _ in range(_MOST_LINKS):
        if step.name.isdecimal() and os.path.realpath(step.parent) == descriptors:
            return int(step.name)
        if not step.is_symlink():
            break
        step = step.parent / step.readlink()
    return None


def _write_stream(path: PathLike, chunks: Iterable[bytes]) -> None:
    number = descriptor(path)
    if number == 1:
        sys.stdout.flush()  # What was printed before comes first.
    # Opening a descriptor's file anew would empty it, even where the shell was told to append.
    with Path(path).open("wb") if number is None else os.fdopen(os.dup(number), "wb") as stream:
        stream.writelines(chunks)


def _spare_name(target: Path, ending: str) -> Path:
    return target.with_name(f".{uuid.uuid4().hex}.{ending}")


def _put_back(old: Path, target: Path) -> None:
    try:
        if old.exists():
            old.replace(target)
    except OSError as error:
        raise LinkfitError(
            f"writing failed, and the old file could not be put back ({error.strerror}). It is "
            f"kept as {old}: rename that.",
            file=target,
        ) from error


def _delete(spare: Path) -> None:
    if spare.exists():  # On a read-only disk, even deleting what is absent is an error.
        spare.unlink()


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Let a signal that would kill the process exit it instead, so that partial files go."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in _ENDING_SIGNALS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    restore.callback(signal.signal, number, signal.SIG_DFL)
                    signal.signal(number, lambda received, _: sys.exit(128 + received))
        yield
