"""Dense layers as a matrix kernel in single precision.

`ports` holds the addresses of x, the packed weights and y, then the widths of x and y, then 1 if a
ReLU follows. The kernel does `count` rows, rounded up to a multiple of ROWS.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from linkfit.network.backends.simd import jit

ROWS = 6  # With two registers a row, the sums fill twelve of AVX2's sixteen registers.


def _panel_width() -> int:
    return 2 * jit.register_bits() // 32


def pack(layers: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """All weights in the order that the kernel reads them, and each layer's padded width.

    A layer is (weights (inputs, outputs), biases (outputs,)). The first width is the input's.
    """
    panel = _panel_width()
    widths = [layers[0][0].shape[0]] + [-(-len(bias) // panel) * panel for _, bias in layers]
    packed = []
    for (weights, bias), inputs, outputs in zip(layers, widths, widths[1:], strict=False):
        padded = np.zeros((1 + inputs, outputs), np.float32)
        padded[0, : len(bias)] = bias
        padded[1 : 1 + len(weights), : len(bias)] = weights
        packed.append(padded.reshape(1 + inputs, -1, panel).transpose(1, 0, 2).ravel())
    flat = np.concatenate(packed)
    # Start on a cache line, so that no load of a register straddles two.
    room = np.empty(len(flat) + 16, np.float32)
    aligned = room[-room.ctypes.data % 64 // 4 :][: len(flat)]
    aligned[:] = flat
    return aligned, np.array(widths, np.int64)


def _assembly(panel: int) -> str:
    v = f"<{panel} x float>"

    def each_row(lines: str) -> str:
        return "".join(lines.replace("#", str(row)) for row in range(ROWS))

    arguments = {"x": "ptr", "w": "ptr", "y": "ptr", "inputs": "i64", "outputs": "i64", "on": "i64"}
    unpack = "".join(
        f"  %{name}.at = getelementptr i64, ptr %ports, i64 {k}\n"
        f"  %{name} = load {kind}, ptr %{name}.at\n"
        for k, (name, kind) in enumerate(arguments.items())
    )
    starts = each_row("""
  %row# = add i64 %row, #
  %xo# = mul i64 %row#, %inputs
  %x# = getelementptr float, ptr %x, i64 %xo#""")
    sums = each_row(f"\n  %sum# = phi {v} [%bias, %rows], [%new#, %terms]")
    products = each_row(f"""
  %at# = getelementptr float, ptr %x#, i64 %k
  %one# = load <1 x float>, ptr %at#, align 4
  %all# = shufflevector <1 x float> %one#, <1 x float> poison, <{panel} x i32> zeroinitializer
  %term# = fmul contract {v} %all#, %weights
  %new# = fadd contract {v} %term#, %sum#""")
    stores = each_row(f"""
  %above# = fcmp ogt {v} %new#, %floor
  %out# = select <{panel} x i1> %above#, {v} %new#, {v} %floor
  %yo# = mul i64 %row#, %outputs
  %y# = getelementptr float, ptr %ycolumn, i64 %yo#
  store {v} %out#, ptr %y#, align 4""")
    return f"""
define void @kernel(ptr %ports, ptr %index, i64 %count) {{
entry:
{unpack}
  %relu = icmp ne i64 %on, 0
  %floor = select i1 %relu, {v} zeroinitializer, {v} splat (float 0xFFF0000000000000)
  %height = add i64 %inputs, 1
  br label %columns
columns:
  %column = phi i64 [0, %entry], [%next.column, %columns.end]
  %wo = mul i64 %column, %height
  %panel = getelementptr float, ptr %w, i64 %wo
  %ycolumn = getelementptr float, ptr %y, i64 %column
  br label %rows
rows:
  %row = phi i64 [0, %columns], [%next.row, %rows.end]
  %bias = load {v}, ptr %panel, align 4 {starts}
  br label %terms
terms:
  %k = phi i64 [0, %rows], [%next.k, %terms] {sums}
  %next.k = add i64 %k, 1
  %weights.at = getelementptr {v}, ptr %panel, i64 %next.k
  %weights = load {v}, ptr %weights.at, align 4 {products}
  %more.k = icmp slt i64 %next.k, %inputs
  br i1 %more.k, label %terms, label %rows.end
rows.end: {stores}
  %next.row = add i64 %row, {ROWS}
  %more.rows = icmp slt i64 %next.row, %count
  br i1 %more.rows, label %rows, label %columns.end
columns.end:
  %next.column = add i64 %column, {panel}
  %more.columns = icmp slt i64 %next.column, %outputs
  br i1 %more.columns, label %columns, label %exit
exit:
  ret void
}}
"""


@cache
def kernel() -> jit.Kernel:
    return jit.load("dense", lambda: _assembly(_panel_width()))
