"""Showing on standard error that a long job is under way."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_BAR_AFTER, _LINE_AFTER = 1.5, 30.0  # s
_LONG_COMPILING = 5.0  # s


class Compiling:
    """Tells once that loops are compiled: on a terminal, or if it goes on `in_a_command`."""

    def __init__(self) -> None:
        self.in_a_command, self._told = False, False
        self._began: float | None = None

    def tell(self) -> None:
        self._began = self._began or time.monotonic()
        goes_on = self.in_a_command and time.monotonic() - self._began > _LONG_COMPILING
        if not self._told and sys.stderr and (goes_on or sys.stderr.isatty()):
            print("Compiling linkfit's loops: once, in up to a minute.", file=sys.stderr)
            self._told = True


compiling = Compiling()


@contextmanager
def progress_bar(
    title: str, takes: str, total: int, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Gives a function to tell of steps done. Where no bar can be drawn, it prints one line."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    if shown and not live:
        print(f"{title}: once, in {takes}.", file=sys.stderr)
    hidden = not (shown and live)
    with Progress(console=console, disable=hidden, redirect_stdout=False, transient=True) as bar:
        task = bar.add_task(escape(title), total=total)
        yield lambda steps: bar.advance(task, steps)


@contextmanager
def progress_if_slow(title: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to tell of each share of the work that is done.

    A bar shows once the job has taken a while. Where none can be drawn, one line is printed later.
    """
    done = 0.0

    def show() -> None:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        if not (console.is_terminal or console.is_jupyter):
            if not ended.wait(_LINE_AFTER - _BAR_AFTER):
                print(f"{title}: still at work.", file=sys.stderr)
            return
        with Progress(console=console, redirect_stdout=False, transient=True) as bar:
            task = bar.add_task(title, total=None)
            while not ended.wait(0.2):
                bar.update(task, completed=done, total=1.0 if 0 < done < 0.999 else None)

    def advance(share: float) -> None:
        nonlocal done
        done += share

    ended, timer = threading.Event(), threading.Timer(_BAR_AFTER, show)
    timer.start()
    try:
        yield advance
    finally:
        ended.set()
        timer.cancel()
        timer.join()
