"""Showing on standard error that a long job, which is done only once, is under way."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
