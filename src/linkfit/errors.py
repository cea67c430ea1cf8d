"""What linkfit raises and warns.

A message names an option as Python spells it, between backquotes: `tip=`, or with a value,
`angle_unit='deg'`. The command line words that as a flag, in `report/flags.py`.
"""

import logging
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterable
from difflib import get_close_matches

#: An option in a message: its keyword, and its value if it has one.
OPTION = re.compile(r"`(\w+)=([^`\n]*)`")
_MOST_NAMES = 40  # A longer list would bury the message.


class LinkfitError(Exception):
    """A fault that the user can mend. The message gives the place, the cause and the remedy.

    `file`, `line` (from 1), `column` and `joint` hold the place, and `option` the keyword that
    mends the fault. Each is None where it does not apply. The first three are put before the
    message, which therefore does not repeat them.
    """

    def __init__(
        self,
        message: str,
        *,
        file: str | os.PathLike[str] | None = None,
        line: int | None = None,
        column: str | None = None,
        joint: str | None = None,
    ) -> None:
        self.file = None if file is None else os.fspath(file)
        self.line = None if line is None else int(line)
        self.column = column
        self.joint = joint
        # Taken from the words, so that the two cannot disagree.
        named = OPTION.search(message)
        self.option = named[1] if named else None

        place = []
        if self.file:
            place.append(self.file)
        if line is not None:
            place.append(f"line {line}")
        if column is not None:
            place.append(f"column {column!r}")
        super().__init__(f"{', '.join(place)}: {message}" if place else message)


class LinkfitWarning(UserWarning):
    """Something that linkfit assumed or noticed, and that the user should know."""


def warn(message: str) -> None:
    """Give a `LinkfitWarning` at the user's line that called linkfit, however deep it arose."""
    level = 1
    # The outermost of our frames counts, since the standard library's may lie between them.
    for depth, (frame, _) in enumerate(traceback.walk_stack(sys._getframe()), 1):
        if frame.f_globals.get("__name__", "").partition(".")[0] == "linkfit":
            level = depth + 1
    warnings.warn(message, LinkfitWarning, stacklevel=level)


def say_read(file: str | os.PathLike[str], facts: Iterable[str]) -> None:
    """Tell, in one line, what a file was taken to hold: its rows, rate, span, units and frame.

    A command prints it. In Python it goes to the logger "linkfit", at the level INFO.
    """
    logging.getLogger("linkfit").info("Read %s: %s.", os.fspath(file), ", ".join(facts))


def missing_extra(name: str, what: str) -> LinkfitError:
    """The error for `what`, such as "Reading xacro", when the extra `name` is not installed."""
    return LinkfitError(
        f"{what} needs an extra. In your clone of linkfit, run: pip install '.[{name}]'"
    )


def unknown_name(
    kind: str,
    name: str,
    known: Iterable[str],
    file: str | os.PathLike[str] | None = None,
    *,
    line: int | None = None,
    option: str | None = None,
) -> LinkfitError:
    """The error for a wrong name, with the likeliest right one and the list of all.

    `option` is the keyword that gave the name.
    """
    there = "there" if file else "There"
    message = f"{there} is {no_such(kind, name, known, option)}"
    error = LinkfitError(message, file=file, line=line, joint=name if kind == "joint" else None)
    if kind == "column":
        error.column = name  # Not in the place, since it is not in the file.
    return error


def no_such(kind: str, name: str, known: Iterable[str], option: str | None = None) -> str:
    """The words of `unknown_name` that follow "there is"."""
    names = list(known)
    folded = {candidate.casefold(): candidate for candidate in names}
    close = get_close_matches(name.casefold(), folded, n=1)
    hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
    choose = f"Choose `{option}=` from" if option else "Choose from"
    return f"no {kind} {name!r}.{hint} {choose}: {some(names)}."


def some(names: Iterable[str]) -> str:
    """The names with commas between them, or the first of very many."""
    listed = list(names)
    if len(listed) > _MOST_NAMES:
        listed[_MOST_NAMES:] = ["..."]
    return ", ".join(listed)


def needs_collisions(option: str) -> LinkfitError:
    """For an option that was given together with `collisions=False`."""
    return LinkfitError(f"`collisions=False` would ignore `{option}=`. Give only one of them.")
