"""A loop as the Python that it is written in, for a job that would end before it was compiled."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

from numba.core.dispatcher import Dispatcher

from linkfit.network.backends.simd.jit import SIGNATURE


@cache
def interpreted(loop: Dispatcher) -> Callable[..., Any]:
    """The loop, and all that it calls. In place of a kernel's address it also takes a function."""
    function = loop.py_func
    used = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    helpers = {name: interpreted(one) for name, one in used.items() if isinstance(one, Dispatcher)}
    return FunctionType(function.__code__, function.__globals__ | helpers | {"_call": _call})


def _call(kernel: Any, ports: int, index: int, count: int) -> None:
    (kernel if callable(kernel) else SIGNATURE(int(kernel)))(ports, index, int(count))
