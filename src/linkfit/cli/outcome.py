"""What a command has to say, and how that reaches the terminal."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from linkfit.cli.remarks import Remarks
from linkfit.report.flags import as_flags
from linkfit.storage.writing import descriptor

SUCCESS, NOT_MET, BAD_INPUT = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Outcome:
    """`text` is for people and `summary` for --json. `met` is false if a row or goal was missed.

    A `table` that was given no file goes to standard output, and the text to standard error.
    `files` has what the command can write, by its key in --json: None if it was not written.
    A job that `asks` has missed because the user must first say something of its input.
    """

    text: Sequence[str]
    summary: Mapping[str, Any]
    met: bool = True
    table: Mapping[str, Any] | None = None
    files: Mapping[str, Path | None] = field(default_factory=dict)
    asks: bool = False

    def print_table(self) -> None:
        if self.table is not None:
            from linkfit.files.table.writing import table_chunks

            _print_utf8(table_chunks(self.table))

    def show(self, as_json: bool, remarks: Remarks) -> int:
        """Print the text or the summary, and return the exit status."""
        written = [path for path in self.files.values() if path]
        if as_json:
            table = {} if self.table is None else {"table": self.table}
            print_json({**self.summary, **self.files, **table, **asdict(remarks)})
        else:
            taken = self.table is not None or any(descriptor(path) == 1 for path in written)
            text = "\n".join([*self.text, *(f"Wrote {path}." for path in written)])
            print(as_flags(text), file=sys.stderr if taken else sys.stdout)
        if self.asks:
            return BAD_INPUT
        return SUCCESS if self.met else NOT_MET


def print_json(value: Mapping[str, Any]) -> None:
    """Strict JSON: NaN and infinity become null."""
    import orjson

    worded = {key: item if key == "table" else _worded(item) for key, item in value.items()}
    _print_utf8([orjson.dumps(worded, default=_plain), b"\n"])


def _print_utf8(chunks: Iterable[bytes]) -> None:
    """Tables and JSON are UTF-8 whatever the terminal's encoding, so that names stay whole."""
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.writelines(chunks)
    else:  # A notebook's, or a StringIO.
        sys.stdout.writelines(chunk.decode() for chunk in chunks)
    sys.stdout.flush()


def _worded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_worded(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _worded(item) for key, item in value.items()}
    if isinstance(value, str | Path):
        # A file's name may have bytes that are no UTF-8, which JSON cannot hold.
        return as_flags(str(value)).encode(errors="backslashreplace").decode()
    return value


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of text with the cells of `rows` in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
