"""Numba's cache of compiled loops, in the first folder that is writable and no stranger's."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from numba import njit
from numba.core import caching
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.runtime import rtsys

from linkfit.progress import compiling
from linkfit.storage.cache import cache_folder, ensure_private

_IMPORTED = re.compile(rb"^from (linkfit\S*) import", re.MULTILINE)


def _sources(name: str, found: dict[str, ModuleType]) -> dict[str, ModuleType]:
    """The module `name`, and all of linkfit's from which it takes compiled functions."""
    found[name] = sys.modules[name]
    for value in vars(found[name]).values():
        compiled = [value]
        if isinstance(value, ModuleType) and value.__name__.startswith("linkfit."):
            compiled = list(vars(value).values())
        for item in compiled:
            if isinstance(item, Dispatcher | _Intrinsic) and item.__module__ not in found:
                _sources(item.__module__, found)
    return found


def _stamp(name: str) -> bytes:
    """Of a module's `_sources`, and of those that they import, whose constants are compiled in."""
    texts = {key: _text(key) for key in _sources(name, {})}
    imported = {key.decode() for text in texts.values() for key in _IMPORTED.findall(text)}
    texts |= {key: _text(key) for key in imported - texts.keys()}
    return hashlib.sha256(b"".join(texts[key] for key in sorted(texts))).digest()


def _text(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()


class _Private:
    """Makes a locator pass over a folder that other users could put machine code in.

    Numba's own stamp is of one file, and would miss a change to a function that it calls.
    """

    def __init__(self, function: Callable, file: str) -> None:
        super().__init__(function, file)  # type: ignore[call-arg]
        self._module = function.__module__

    def get_source_stamp(self) -> bytes:
        return _stamp(self._module)

    def ensure_cache_path(self: Any) -> None:
        ensure_private(Path(self.get_cache_path()))
        super().ensure_cache_path()  # type: ignore[misc]


class _AsConfigured(_Private, caching.UserProvidedCacheLocator):
    """`NUMBA_CACHE_DIR`."""


class _BesidePackage(_Private, caching.InTreeCacheLocator):
    """`__pycache__`."""


class _InUsersCache(_Private, caching.UserWideCacheLocator):
    """With linkfit's kernels and nets, so that one setting moves them all."""

    def __init__(self, function: Callable, file: str) -> None:
        super().__init__(function, file)
        self._cache_path = str(cache_folder() / "loops" / self.get_suitable_cache_subpath(file))


class _Folders(caching.CompileResultCacheImpl):
    _locator_classes = [_AsConfigured, _BesidePackage, _InUsersCache]


class _LoopCache(caching.FunctionCache):
    _impl_class = _Folders

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own first imports the whole compiler, which takes a good part of a short
        # command's time. Loaded code needs only the runtime.
        rtsys.initialize(context)
        with suppress(OSError):
            if found := self._load_overload(signature, context):
                return found
        compiling.tell()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # The cache only saves time, so a full disk is no error.
            super().save_overload(signature, compiled)


def cached(**options: object) -> Callable[[Callable], Any]:
    """A decorator like `njit(cache=True)`, for loops that release the GIL."""

    def decorate(function: Callable) -> Any:
        loop = njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # No folder will do, so each process compiles for itself.
            loop._cache = _LoopCache(function)
        return loop

    return decorate
