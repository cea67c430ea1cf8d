"""What the library says while a command runs: what it read, and its notes."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from linkfit.errors import LinkfitWarning
from linkfit.report.flags import as_flags
from linkfit.report.page import NOTES


@dataclass(frozen=True)
class Remarks:
    """Each is printed once, to standard error. The fields are named as the keys in --json."""

    read: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """Take over linkfit's log and all warnings, and hand both back afterwards."""
        logger = logging.getLogger("linkfit")
        level = logger.level
        logger.setLevel(logging.INFO)
        logger.addFilter(self._take_record)
        earlier = NOTES.set(self.notes)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", LinkfitWarning)
                warnings.showwarning = self._take_warning  # type: ignore[assignment]
                yield
        finally:
            NOTES.reset(earlier)
            logger.removeFilter(self._take_record)
            logger.setLevel(level)

    def _take_record(self, record: logging.LogRecord) -> bool:
        _say_once(record.getMessage(), self.read)
        return False  # The caller's own handlers would print it again.

    def _take_warning(self, message: Warning | str, *_: object) -> None:
        _say_once(str(message), self.notes, "Note: ")


def _say_once(message: str, said: list[str], label: str = "") -> None:
    text = as_flags(message)
    if text not in said:
        said.append(text)
        print(label + text, file=sys.stderr)
