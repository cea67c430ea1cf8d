"""A tape as an LLVM function over rows.

    void kernel(int64 *ports, int64 *index, int64 count)

`ports` holds an address and a row stride in bytes for each input, then for each output. The kernel
does rows `index[0 .. count)`, or rows `0 .. count` if `index` is null. It reads a row's inputs
before it writes that row's outputs, so the two may share memory.

A *planar* kernel does one set of lanes, and its ports hold each element's lanes together.
"""

import operator
from collections.abc import Callable, Sequence

from linkfit.network.backends.simd import elementary
from linkfit.network.backends.simd.vectors import Vector, Writer
from linkfit.network.backends.tape import Tape

_INTRINSICS = {name: name for name in ("sqrt", "fabs", "floor", "ceil", "copysign")}
_INTRINSICS |= {"fmin": "minnum", "fmax": "maxnum"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_OPERATIONS: dict[str, Callable[..., Vector]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "sin": lambda x: elementary.sin_cos(x)[0],
    "cos": lambda x: elementary.sin_cos(x)[1],
    "tan": lambda x: operator.truediv(*elementary.sin_cos(x)),
    "exp": elementary.exp,
    "log": elementary.logarithm,
    "tanh": elementary.tanh,
    "atan2": elementary.atan2,
    "atan": lambda x: elementary.atan2(x, x.writer.vector(1.0)),
    "sign": lambda x: x.writer.where(x > 0.0, 1.0, x.writer.where(x < 0.0, -1.0, x)),
    "select": lambda c, a, b: c.writer.where(c.nonzero(), a, b),
    "not": lambda a: a.writer.truth(a.writer.logic("xor", a.nonzero())),
    "and": lambda a, b: a.writer.truth(a.writer.logic("and", a.nonzero(), b.nonzero())),
    "or": lambda a, b: a.writer.truth(a.writer.logic("or", a.nonzero(), b.nonzero())),
}


class _Port:
    """One array, whose rows are turned into lanes and back in groups of 128 bits."""

    def __init__(self, w: Writer, number: int, size: int, rows: Sequence[str]) -> None:
        self.w, self.size = w, size
        address = w.emit(f"load ptr, ptr {_at(w, 'i64', '%ports', 2 * number)}")
        stride = w.emit(f"load i64, ptr {_at(w, 'i64', '%ports', 2 * number + 1)}")
        self.rows = [_at(w, "i8", address, w.emit(f"mul i64 {row}, {stride}")) for row in rows]
        group = 128 // w.bits
        self.group = group if min(size, w.lanes) >= group else 1

    def _start(self, element: int) -> int:
        """Where an element's group starts. The last group overlaps the one before it."""
        return min(element - element % self.group, self.size - self.group)

    def _cell(self, lane: int, element: int) -> str:
        return _at(self.w, self.w.scalar, self.rows[lane], element)

    def _transposed(self, registers: list[str]) -> list[str]:
        """Transpose each square of `group` lanes by `group` registers, by repeated zipping."""
        lanes, group, half = self.w.lanes, self.group, self.group // 2
        low = [k - k % group + k % group // 2 + k % 2 * lanes for k in range(lanes)]
        for _ in range(half.bit_length()):
            registers = [
                self.w.shuffle(lanes, registers[i], registers[i + half], [k + up for k in low])
                for i in range(half)
                for up in (0, half)
            ]
        return registers

    def load(self, element: int) -> Vector:
        w, group, start = self.w, self.group, self._start(element)
        kind = w.scalar if group == 1 else f"<{group} x {w.scalar}>"
        pieces = [
            w.emit(f"load {kind}, ptr {self._cell(k, start)}, align 1") for k in range(w.lanes)
        ]
        if group == 1:
            return w.from_lanes(pieces)
        registers = [self._joined(pieces[k::group]) for k in range(group)]
        return Vector(w, self._transposed(registers)[element - start])

    def _joined(self, pieces: list[str]) -> str:
        width = self.group
        while len(pieces) > 1:
            pairs = zip(pieces[::2], pieces[1::2], strict=True)
            pieces = [self.w.shuffle(width, a, b, range(2 * width)) for a, b in pairs]
            width *= 2
        return pieces[0]

    def store(self, values: Sequence[Vector]) -> None:
        w, group = self.w, self.group
        kind = f"<{group} x {w.scalar}>"
        for start in sorted({self._start(element) for element in range(self.size)}):
            registers = self._transposed([value.name for value in values[start : start + group]])
            for lane in range(w.lanes):
                first = lane - lane % group
                piece = w.shuffle(
                    w.lanes, registers[lane % group], "poison", range(first, first + group)
                )
                w.lines.append(f"store {kind} {piece}, ptr {self._cell(lane, start)}, align 1")


class _PlanarPort:
    """One array that is in lanes already."""

    def __init__(self, w: Writer, number: int, _size: int, _rows: Sequence[str]) -> None:
        self.w = w
        self.address = w.emit(f"load ptr, ptr {_at(w, 'i64', '%ports', 2 * number)}")

    def load(self, element: int) -> Vector:
        w = self.w
        return Vector(
            w, w.emit(f"load {w.real}, ptr {_at(w, w.real, self.address, element)}, align 1")
        )

    def store(self, values: Sequence[Vector]) -> None:
        w = self.w
        for element, value in enumerate(values):
            place = _at(w, w.real, self.address, element)
            w.lines.append(f"store {w.real} {value.name}, ptr {place}, align 1")


def _at(w: Writer, kind: str, address: str, offset: int | str) -> str:
    return w.emit(f"getelementptr {kind}, ptr {address}, i64 {offset}")


def _row(w: Writer, lane: int) -> str:
    """The row of one lane. Lanes past the end repeat the last row."""
    place = w.emit(f"add i64 %first, {lane}")
    inside = w.emit(f"icmp slt i64 {place}, %last")
    place = w.emit(f"select i1 {inside}, i64 {place}, i64 %last")
    # With no index, read any valid address and drop the value: that needs no branch.
    entry = w.emit(f"select i1 %plain, ptr %ports, ptr {_at(w, 'i64', '%index', place)}")
    return w.emit(f"select i1 %plain, i64 {place}, i64 {w.emit(f'load i64, ptr {entry}')}")


def _operation(w: Writer, op: str, args: list[Vector]) -> Vector:
    if op in _OPERATIONS:
        return _OPERATIONS[op](*args)
    if op in _INTRINSICS:
        return w.intrinsic(_INTRINSICS[op], *args)
    if op in _COMPARISONS:
        return w.truth(args[0].binary(f"fcmp {_COMPARISONS[op]}", args[1]))
    return w.libm(op, *args)


def _order(tape: Tape) -> list[int]:
    """Sines of the inputs come first, so that their long chains of operations overlap."""
    inputs = {k for k, node in enumerate(tape.nodes) if node.op == "input"}
    early: set[int] = set()
    for k, (op, args, _) in enumerate(tape.nodes):
        if op in ("sin", "cos") and args[0] in inputs:
            early |= {k, args[0]}
    return sorted(range(len(tape.nodes)), key=lambda k: k not in early)


def lower(tape: Tape, lanes: int, bits: int, planar: bool = False) -> str:
    """The LLVM assembly of `kernel`."""
    w, port = Writer(lanes, bits), _PlanarPort if planar else _Port
    rows = [_row(w, lane) for lane in range(lanes)]
    values: dict[int, Vector] = {}
    for k in _order(tape):
        op, args, constant = tape.nodes[k]
        if op == "const":
            values[k] = w.vector(constant)
        elif op == "input":
            values[k] = port(w, args[0], tape.input_sizes[args[0]], rows).load(args[1])
        else:
            values[k] = _operation(w, op, [values[arg] for arg in args])
    for number, output in enumerate(tape.outputs, len(tape.input_sizes)):
        port(w, number, len(output), rows).store([values[node] for node in output])
    body, declarations = "\n".join(w.lines), "\n".join(sorted(w.declarations))
    return f"""
define void @kernel(ptr noalias %ports, ptr %index, i64 %count) {{
entry:
  %last = sub i64 %count, 1
  %plain = icmp eq ptr %index, null
  %empty = icmp slt i64 %count, 1
  br i1 %empty, label %exit, label %loop
loop:
  %first = phi i64 [0, %entry], [%next, %loop]
{body}
  %next = add i64 %first, {lanes}
  %more = icmp slt i64 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}}
{declarations}
"""
