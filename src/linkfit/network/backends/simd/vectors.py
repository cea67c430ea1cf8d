"""Arithmetic on vector registers that writes itself down as LLVM assembly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


class Writer:
    """The body of one function over `lanes` floats of `bits` bits."""

    def __init__(self, lanes: int, bits: int) -> None:
        self.lanes, self.bits = lanes, bits
        self.scalar = "double" if bits == 64 else "float"
        self.real = f"<{lanes} x {self.scalar}>"
        self.whole = f"<{lanes} x i{bits}>"
        self.mask = f"<{lanes} x i1>"
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self._names: dict[str, str] = {}

    def emit(self, instruction: str) -> str:
        """The register that holds an instruction's result. A repeat reuses the first."""
        if instruction not in self._names:
            self._names[instruction] = f"%v{len(self._names)}"
            self.lines.append(f"{self._names[instruction]} = {instruction}")
        return self._names[instruction]

    def vector(self, value: Vector | float) -> Vector:
        if isinstance(value, Vector):
            return value
        # LLVM spells a constant of either width as the bits of a double.
        with np.errstate(over="ignore"):
            exact = np.float64(np.float32(value) if self.bits == 32 else value)
        return Vector(self, f"splat ({self.scalar} 0x{int(exact.view(np.uint64)):016X})")

    def intrinsic(self, name: str, *args: Vector | float) -> Vector:
        callee = f"{self.real} @llvm.{name}.v{self.lanes}f{self.bits}"
        self.declarations.add(f"declare {callee}({', '.join([self.real] * len(args))})")
        operands = ", ".join(f"{self.real} {self.vector(arg).name}" for arg in args)
        return Vector(self, self.emit(f"call {callee}({operands})"))

    def libm(self, name: str, *args: Vector) -> Vector:
        """Call the C library once a lane, for the functions that no hot loop uses."""
        callee = f"{self.scalar} @{name}{'f' if self.bits == 32 else ''}"
        self.declarations.add(f"declare {callee}({', '.join([self.scalar] * len(args))})")
        results = []
        for lane in range(self.lanes):
            operands = ", ".join(f"{self.scalar} {self.lane(arg, lane)}" for arg in args)
            results.append(self.emit(f"call {callee}({operands})"))
        return self.from_lanes(results)

    def lane(self, vector: Vector, lane: int) -> str:
        return self.emit(f"extractelement {self.real} {vector.name}, i32 {lane}")

    def from_lanes(self, scalars: Sequence[str]) -> Vector:
        name = "poison"
        for lane, scalar in enumerate(scalars):
            name = self.emit(
                f"insertelement {self.real} {name}, {self.scalar} {scalar}, i32 {lane}"
            )
        return Vector(self, name)

    def shuffle(self, width: int, first: str, second: str, picks: Sequence[int]) -> str:
        kind = f"<{width} x {self.scalar}>"
        order = ", ".join(f"i32 {pick}" for pick in picks)
        return self.emit(
            f"shufflevector {kind} {first}, {kind} {second}, <{len(picks)} x i32> <{order}>"
        )

    def where(self, mask: str, yes: Vector | float, no: Vector | float) -> Vector:
        a, b = self.vector(yes).name, self.vector(no).name
        return Vector(
            self, self.emit(f"select {self.mask} {mask}, {self.real} {a}, {self.real} {b}")
        )

    def logic(self, op: str, first: str, second: str = "splat (i1 true)") -> str:
        return self.emit(f"{op} {self.mask} {first}, {second}")

    def truth(self, mask: str) -> Vector:
        """A mask as zeros and ones, which remembers the mask for the choice that follows."""
        return Vector(self, self.where(mask, 1.0, 0.0).name, mask)

    def bitwise(self, op: str, first: Vector, second: Vector | int) -> Vector:
        """An integer operation on the floats' bits."""
        other = f"splat (i{self.bits} {second})" if isinstance(second, int) else second.as_bits()
        result = self.emit(f"{op} {self.whole} {first.as_bits()}, {other}")
        return Vector(self, self.emit(f"bitcast {self.whole} {result} to {self.real}"))


@dataclass(frozen=True, eq=False)
class Vector:
    """One register. Operators emit instructions, and comparisons give the name of a mask."""

    writer: Writer
    name: str
    mask: str | None = None

    def binary(self, instruction: str, other: Vector | float) -> str:
        w = self.writer
        return w.emit(f"{instruction} {w.real} {self.name}, {w.vector(other).name}")

    def as_bits(self) -> str:
        w = self.writer
        return w.emit(f"bitcast {w.real} {self.name} to {w.whole}")

    def nonzero(self) -> str:
        return self.mask or self.binary("fcmp une", 0.0)

    def sign_bit(self) -> str:
        w = self.writer
        return w.emit(f"icmp slt {w.whole} {self.as_bits()}, zeroinitializer")

    def __add__(self, other: Vector | float) -> Vector:
        return Vector(self.writer, self.binary("fadd contract", other))

    def __sub__(self, other: Vector | float) -> Vector:
        return Vector(self.writer, self.binary("fsub contract", other))

    def __rsub__(self, other: float) -> Vector:
        return self.writer.vector(other) - self

    def __mul__(self, other: Vector | float) -> Vector:
        return Vector(self.writer, self.binary("fmul contract", other))

    def __truediv__(self, other: Vector | float) -> Vector:
        return Vector(self.writer, self.binary("fdiv", other))

    def __neg__(self) -> Vector:
        return Vector(self.writer, self.writer.emit(f"fneg {self.writer.real} {self.name}"))

    def __abs__(self) -> Vector:
        return self.writer.intrinsic("fabs", self)

    def __lt__(self, other: Vector | float) -> str:
        return self.binary("fcmp olt", other)

    def __gt__(self, other: Vector | float) -> str:
        return self.binary("fcmp ogt", other)
