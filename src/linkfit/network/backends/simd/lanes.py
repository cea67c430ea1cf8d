"""Sixteen single-precision numbers as one value of Numba's, which LLVM keeps in vector registers.

Arithmetic takes lanes and plain numbers alike. A comparison gives a mask: an integer with one bit
for each lane. `minimum`, `maximum`, `sqrt` and `where` also take plain numbers alone, so that one
formula serves both.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from linkfit.network.backends.simd import LANES

#: In annotations: lanes, or in a formula that serves both, a plain number.
Lanes = Any

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_BITS, _WORD, _INDEX = ir.IntType(LANES), ir.IntType(64), ir.IntType(32)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def aligned(rows: int) -> np.ndarray:
    """Zeros (rows x LANES,), in which no row straddles two lines of the cache."""
    room = np.zeros((rows + 1) * LANES, np.float32)
    first = -room.ctypes.data % (4 * LANES) // 4
    return room[first : first + rows * LANES]


def _cast(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if kind == _LANES or wanted != _LANES:
        return context.cast(builder, value, kind, wanted)
    single = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), single, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)([0] * LANES))


def _all_cast(context: Any, builder: Any, values: Any, kinds: Any, wanted: Any) -> list[Any]:
    return [_cast(context, builder, *pair, wanted) for pair in zip(values, kinds, strict=True)]


def _common(*kinds: Any) -> Any:
    return _LANES if _LANES in kinds else types.float64


def _llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    suffix = f"v{LANES}f32" if args[0].type == _VECTOR else "f64"
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, args)


def _define(symbol: Callable, result: Any, emit: Callable[..., Any]) -> None:
    """An operator for lanes with lanes, or with a plain number on either side."""

    @type_callable(symbol)
    def _typing(_context: Any) -> Any:
        return lambda a, b: result if _LANES in (a, b) else None

    def lowering(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *_all_cast(context, builder, args, signature.args, _LANES))

    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *kinds)(lowering)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(sign, a, b), _BITS), _WORD)

    return emit


for _symbol, _name in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _symbol), _LANES, _arithmetic(_name))
    _define(getattr(operator, f"i{_symbol}"), _LANES, _arithmetic(_name))
for _symbol, _name in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")):
    _define(getattr(operator, _symbol), types.int64, _comparison(_name))


def _extreme(sign: str) -> Any:
    @intrinsic
    def extreme(_context: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            x, y = _all_cast(context, builder, args, signature.args, signature.return_type)
            return builder.select(builder.fcmp_ordered(sign, x, y), x, y)

        return _common(a, b)(a, b), emit

    return extreme


def _elementwise(name: str) -> Any:
    @intrinsic
    def function(_context: Any, a: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            (x,) = _all_cast(context, builder, args, signature.args, signature.return_type)
            return _llvm(builder, name, x.type, x)

        return _common(a)(a), emit

    return function


#: If either argument is NaN, these give the second.
minimum, maximum = _extreme("<"), _extreme(">")
absolute, sqrt = _elementwise("fabs"), _elementwise("sqrt")


@intrinsic
def where(_context: Any, mask: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes of a mask, and `no` in the others. With a bool, one or the other."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = _all_cast(context, builder, args[1:], signature.args[1:], signature.return_type)
        if isinstance(mask, types.Boolean):
            return builder.select(args[0], a, b)
        bits = builder.bitcast(builder.trunc(args[0], _BITS), ir.VectorType(ir.IntType(1), LANES))
        return builder.select(bits, a, b)

    result = _common(yes, no) if isinstance(mask, types.Boolean) else _LANES
    return result(mask, yes, no), emit


@intrinsic
def splat(_context: Any, number: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _cast(context, builder, args[0], signature.args[0], _LANES)

    return _LANES(number), emit


def _row(context: Any, builder: Any, array: Any, kind: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


@intrinsic
def load(_context: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous array of single precision, whose rows are `LANES` long."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_row(context, builder, args[0], array, args[1]), align=4)

    return _LANES(array, types.int64), emit


@intrinsic
def store(_context: Any, array: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, args[0], array, args[1]), align=4)

    return types.void(array, types.int64, _LANES), emit


@intrinsic
def lane(_context: Any, value: Any, index: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float32(_LANES, types.int64), emit


@intrinsic
def largest(_context: Any, value: Any) -> Any:
    """The largest of the lanes, none of which is NaN."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        call = _llvm(builder, "vector.reduce.fmax", ir.FloatType(), args[0])
        call.fastmath.add("nnan")
        return call

    return types.float32(_LANES), emit


@intrinsic
def first_lane(_context: Any, mask: Any) -> Any:
    """The lowest lane of a mask that is not empty. `mask &= mask - 1` then removes it."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit
