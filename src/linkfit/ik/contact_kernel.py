"""A checker as a kernel, which the search calls by its address like any other.

So the search is compiled once, with collisions or without. The checker's arrays are handed over
once for each thread, too: Numba would take longer to type them than a whole solve takes.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from linkfit.collision.checker import Checker
from linkfit.collision.measure import measure
from linkfit.collision.world import TOUCH
from linkfit.network.backends.simd.loops import inner

_ROWS = 256  # Tested at a time.
_ENTRIES: dict[tuple[Any, ...], tuple[int, ...]] = {}


class ContactKernel:
    """`ports` has the kernel's address, and then that of its arguments.

    The kernel's own ports are rows that start with joint values, a double for each that becomes 1
    for a contact or else 0, and that second address.
    """

    def __init__(self, checker: Checker) -> None:
        q, within = np.empty((_ROWS, len(checker.joint_names))), np.full(_ROWS, TOUCH)
        results = np.empty(_ROWS), np.empty((_ROWS, 3), np.int32)
        #: Those of `measure`. The kernel has their addresses, so they must live as long as it does.
        self._arguments = checker.world, checker.arm.work(checker.world), q, within, False, *results
        kinds = tuple(map(numba.typeof, self._arguments))
        if kinds not in _ENTRIES:
            held = types.Tuple((types.int64, types.Tuple(kinds)))
            size = _test.targetctx.get_abi_sizeof(_test.targetctx.get_value_type(held))
            test = _entry(_test, (types.int64, types.TypeRef(held), types.int64))
            _ENTRIES[kinds] = test, _entry(measure, kinds), size
        test, measuring, size = _ENTRIES[kinds]
        self._memory = np.empty(size // 8 + 1, np.int64)
        _hold(self._memory, (measuring, self._arguments))
        self.ports = np.array([test, self._memory.ctypes.data], np.int64)


def _entry(function: Any, kinds: tuple[Any, ...]) -> int:
    """The address at which C would call a compiled function, for arguments of these types."""
    function.compile(kinds)
    compiled = function.overloads[kinds]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name)


@intrinsic
def _store(_context: Any, address: Any, value: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[1], builder.inttoptr(args[0], args[1].type.as_pointer()))

    return types.void(types.int64, value), emit


@intrinsic
def _load(_context: Any, address: Any, kind: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.inttoptr(args[0], pointer))

    return kind.instance_type(types.int64, kind), emit


@intrinsic
def _call(_context: Any, address: Any, arguments: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        values = [builder.extract_value(args[1], k) for k in range(len(arguments))]
        function = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], function.as_pointer()), values)

    return types.void(types.int64, arguments), emit


@inner
def _hold(memory: np.ndarray, value: tuple[Any, ...]) -> None:
    _store(memory.ctypes.data, value)


@inner
def _test(ports: int, held: Any, count: int) -> None:
    """`held` is only a type. It stands where a kernel takes its list of rows, which is null."""
    q_at, q_stride = _load(ports, np.int64), _load(ports + 8, np.int64)
    out_at, out_stride = _load(ports + 16, np.int64), _load(ports + 24, np.int64)
    measuring, arguments = _load(_load(ports + 32, np.int64), held)
    world, work, q, within, smooth, distances, names = arguments
    for first in range(0, count, len(q)):
        rows = min(len(q), count - first)
        for k in range(rows):
            for j in range(q.shape[1]):
                q[k, j] = _load(q_at + (first + k) * q_stride + 8 * j, np.float64)
        _call(measuring, (world, work, q[:rows], within, smooth, distances, names))
        for k in range(rows):
            _store(out_at + (first + k) * out_stride, 0.0 if distances[k] > 0 else 1.0)
