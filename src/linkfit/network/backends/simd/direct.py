"""The short way into any kernel: a CPython builtin that checks arrays and makes the results.

Python would take ten times as long for that as a pose takes. The builtin is compiled once, for all
kernels, and hands whatever is unusual to a Python function. It keeps the GIL, so a kernel may use
memory of its own.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from linkfit.network.arrays import Shape
from linkfit.network.backends.simd import jit

_MOST_AXES, _MOST_PORTS = 4, 64
#: A table has these words, then the usual objects, and then for each port `_PORT` words.
_HEAD = ["kernel", "single", "most_rows", "inputs", "outputs", "usual", "context"]
_HEAD += ["array", "double", "new"]
_AXES, _BYTES, _SHAPE, _PORT = 0, 1, 2, 2 + _MOST_AXES
#: Words past an object's head, as NumPy's `PyArrayObject_fields` has them. The head ends in a type.
_TYPE, _DATA, _NDIM, _DIMENSIONS, _DESCR, _FLAGS = (
    object.__basicsize__ // 8 + k for k in (-1, 0, 1, 2, 5, 6)
)
_C_CONTIGUOUS, _NEW_ARRAY, _METH_FASTCALL = 1, 93, 0x80  # 93 is `PyArray_New` in NumPy's C API.
_LOCK = threading.Lock()


def declined(*_arguments: Any) -> None:
    """For a caller that takes the general way itself."""


def direct(
    kernel: int,
    inputs: Sequence[Shape],
    outputs: Sequence[Shape],
    *,
    owner: object,
    most_rows: int = 0,
    single: int = 0,
    context: int = 0,
    usual: Sequence[object] = (),
    otherwise: Callable[..., Any] = declined,
) -> Callable[..., Any]:
    """A function of the `inputs` that gives the one output, or a tuple of several.

    They are contiguous arrays of doubles. If the first has one batch axis, of up to `most_rows`,
    so have the outputs, and any other input may. The `usual` objects must follow them. Any other
    arguments go to `otherwise`. The word before the kernel's ports is its `context`, and its
    `owner` is kept alive. With no batch axis, the kernel `single` runs if there is one.
    """
    shapes = [*inputs, *outputs]
    if not inputs or len(shapes) > _MOST_PORTS or max(map(len, shapes)) > _MOST_AXES:
        return otherwise
    with _LOCK:
        new_array, as_builtin = _new_array(), _builtins()
    counts = map(len, (inputs, outputs, usual))
    head = [kernel, single or kernel, most_rows, *counts, context]
    head += [id(np.ndarray), id(np.dtype(float)), new_array]
    ports = [(len(s), 8 * prod(s), *s, *[0] * (_MOST_AXES - len(s))) for s in shapes]
    words = [*head, *map(id, usual), *(word for port in ports for word in port)]
    return as_builtin((np.array(words, np.int64), otherwise, usual, owner))


@cache
def _new_array() -> int:
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    api = pointer(_multiarray_umath._ARRAY_API, None)
    return ctypes.c_int64.from_address(api + 8 * _NEW_ARRAY).value


@cache
def _builtins() -> Callable[[tuple[Any, ...]], Callable[..., Any]]:
    """What makes the builtin for a `self`. The code and its `PyMethodDef` are never freed."""
    code, name = jit.load("direct", _assembly), ctypes.create_string_buffer(b"direct")
    definition = (ctypes.c_int64 * 4)(ctypes.addressof(name), code.address, _METH_FASTCALL, 0)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((code, name, definition)))
    kinds = ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    new = ctypes.PYFUNCTYPE(*kinds)(("PyCFunction_NewEx", ctypes.pythonapi))
    return lambda own: new(definition, own, None)


def _assembly() -> str:
    from linkfit.network.backends.simd.words import WordWriter

    w = WordWriter()
    own, arguments, count = w.function.args
    table = w.word(w.call("PyTuple_GetItem", own, 0), _DATA)
    head = {name: w.word(table, k) for k, name in enumerate(_HEAD)}
    usual = w.at(table, len(_HEAD))
    first_port, ports = w.at(usual, head["usual"]), w.at(w.room(1 + 2 * _MOST_PORTS), 1)
    dimensions, last = w.room(1 + _MOST_AXES), w.room(1)

    def port_of(k: Any) -> Any:
        return w.at(first_port, w.mul(k, _PORT))

    def batch_axes(array: Any, port: Any) -> Any:
        w.require("==", w.word(array, _TYPE), head["array"])
        return w.sub(w.half_word(array, _NDIM), w.word(port, _AXES))

    def set_port(k: Any, address: Any, stride: Any) -> None:
        w.put(w.at(ports, w.mul(k, 2)), 0, address)
        w.put(w.at(ports, w.mul(k, 2)), 1, stride)

    w.require("==", count, w.add(head["inputs"], head["usual"]))
    with w.loop(head["usual"]) as k:
        w.require("==", w.word(w.at(arguments, head["inputs"]), k), w.word(usual, k))
    batched = batch_axes(w.word(arguments, 0), first_port)
    w.require("<=", batched, 1)  # Without a sign, so too few axes fail as well.
    w.put(dimensions, 0, 1)
    with w.loop(batched):
        w.put(dimensions, 0, w.word(w.word(w.word(arguments, 0), _DIMENSIONS), 0))
        w.require("<", w.sub(w.word(dimensions, 0), 1), head["most_rows"])
    rows = w.word(dimensions, 0)
    with w.loop(head["inputs"]) as k:
        array, port = w.word(arguments, k), port_of(k)
        leading, sizes = batch_axes(array, port), w.word(array, _DIMENSIONS)
        w.require("<=", leading, batched)
        w.require("==", w.word(array, _DESCR), head["double"])
        w.require("!=", w.and_(w.half_word(array, _FLAGS), _C_CONTIGUOUS), 0)
        with w.loop(leading):
            w.require("==", w.word(sizes, 0), rows)
        with w.loop(w.word(port, _AXES)) as axis:
            w.require("==", w.word(w.at(sizes, leading), axis), w.word(w.at(port, _SHAPE), axis))
        set_port(k, w.word(array, _DATA), w.mul(leading, w.word(port, _BYTES)))

    several = w.compare(">", head["outputs"], 1)
    with w.builder.if_then(several):
        w.put(last, 0, w.call("PyTuple_New", head["outputs"]))
        with w.builder.if_then(w.compare("==", w.word(last, 0), 0)):
            w.give(0)
    with w.loop(head["outputs"]) as k:
        port = port_of(w.add(head["inputs"], k))
        with w.loop(w.word(port, _AXES)) as axis:
            w.put(w.at(dimensions, 1), axis, w.word(w.at(port, _SHAPE), axis))
        shape = w.add(w.word(port, _AXES), batched), w.at(dimensions, w.sub(1, batched))
        array = w.call(head["new"], head["array"], *shape, np.dtype(float).num, 0, 0, 0, 0, 0)
        with w.builder.if_then(w.compare("==", array, 0)):
            w.call("Py_DecRef", w.builder.select(several, w.word(last, 0), w.number(0)))
            w.give(0)
        set_port(w.add(head["inputs"], k), w.word(array, _DATA), w.word(port, _BYTES))
        with w.builder.if_else(several) as (in_tuple, alone):
            with in_tuple:
                w.call("PyTuple_SetItem", w.word(last, 0), k, array)
            with alone:
                w.put(last, 0, array)
    w.put(ports, -1, head["context"])
    kernel = w.builder.select(w.compare("==", batched, 0), head["single"], head["kernel"])
    w.call(kernel, ports, 0, rows)
    w.give(w.word(last, 0))

    w.builder.position_at_end(w.unusual)
    w.give(w.call("PyObject_Vectorcall", w.call("PyTuple_GetItem", own, 1), arguments, count, 0))
    return str(w.function.module)
