"""The user's cache, and whether machine code may be loaded from a folder."""

import hashlib
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from linkfit.errors import LinkfitError
from linkfit.storage.writing import write_atomically


def cache_folder() -> Path:
    """`LINKFIT_CACHE`, or the platform's user cache folder."""
    return Path(os.environ.get("LINKFIT_CACHE") or user_cache_path("linkfit"))


def ensure_private(folder: Path) -> None:
    """Make `folder` if need be. Raises `OSError` if that fails, or a stranger could fill it."""
    folder.mkdir(mode=0o755, parents=True, exist_ok=True)
    if sys.platform == "win32":  # Modes say nothing there, and the cache is in the user's profile.
        return
    found = folder.stat()
    shared = found.st_uid not in (0, os.geteuid()) or bool(found.st_mode & stat.S_IWOTH)
    for parent in folder.resolve().parents:
        mode = parent.stat().st_mode
        # In a sticky folder, such as /tmp, nobody can swap another's entry for their own.
        if mode & stat.S_IWOTH and not mode & stat.S_ISVTX:
            shared = True
    if shared:
        raise PermissionError(f"other users can write to {folder}")


def read_cached(path: Path) -> bytes | None:
    """What `write_cached` wrote there, unless it is absent, damaged or in a stranger's reach."""
    with suppress(OSError):
        ensure_private(path.parent)
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    return None


def write_cached(path: Path, content: bytes, most: int) -> None:
    """Past `most` files of its kind in the folder, the older half is deleted."""
    # The cache only saves time, so a folder that cannot be written is no error.
    with suppress(OSError, LinkfitError):
        ensure_private(path.parent)
        write_atomically(path, hashlib.sha256(content).digest() + content)
        files = list(path.parent.glob(f"*{path.suffix}"))
        if len(files) > most:
            for old in sorted(files, key=lambda file: file.stat().st_mtime)[: len(files) // 2]:
                old.unlink()
