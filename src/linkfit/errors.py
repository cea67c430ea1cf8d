"""What linkfit raises and warns."""

from collections.abc import Iterable
from difflib import get_close_matches


class LinkfitError(Exception):
    """A fault that the user can mend. The message gives the place, the cause and the remedy."""


class LinkfitWarning(UserWarning):
    """Something that linkfit assumed or noticed, and that the user should know."""


def unknown_name(kind: str, name: str, known: Iterable[str], place: str = "") -> LinkfitError:
    """The error for a wrong name, with the likeliest right one and the list of all."""
    names = list(known)
    folded = {candidate.casefold(): candidate for candidate in names}
    close = get_close_matches(name.casefold(), folded, n=1)
    hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    prefix = f"{place}: there" if place else "There"
    return LinkfitError(f"{prefix} is no {kind} {name!r}.{hint} Choose from: {listed}.")
