"""The command line. To add a command, write its module and name it in `app.COMMANDS`.

A command is a function that returns an `Outcome`, or a Cyclopts `App` of such functions.
This module imports nothing slow, so that Ctrl-C is handled from the start.
"""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence
from types import FrameType

from linkfit.progress import compiling

_INTERRUPTED = 130
_IMPORT_POLL_SECONDS = 0.005


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    as_json = "--json" in tokens  # Known before parsing, since a failure to parse is JSON too.
    try:
        if arguments is None:
            _take_over_process()
        from linkfit.cli.app import run

        return run(tokens, as_json)
    except KeyboardInterrupt:
        print("linkfit: Interrupted.", file=sys.stderr)
        if as_json:
            print('{"error":"Interrupted."}')
        return _INTERRUPTED


def _take_over_process() -> None:
    # Collecting among the libraries' many objects, as they are imported and again at exit, would
    # take a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    compiling.in_a_command = True
    atexit.register(_drop_unwritten)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
        atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)  # The work is over by then.


def _interrupt(_number: int, frame: FrameType | None) -> None:
    """Ctrl-C waits for an import to end, which would turn it into another error or swallow it."""
    if not _is_importing(frame):
        raise KeyboardInterrupt
    again = threading.Timer(_IMPORT_POLL_SECONDS, signal.raise_signal, [signal.SIGINT])
    again.daemon = True
    again.start()


def _is_importing(frame: FrameType | None) -> bool:
    while frame and frame.f_code is not main.__code__:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


def _drop_unwritten() -> None:
    """What a full disk or a closed pipe did not take, Python would try again, and complain."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
