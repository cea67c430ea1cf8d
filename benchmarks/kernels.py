"""Each kernel's share of one core's arithmetic peak, with its rows in the cache."""

import numpy as np
from common import Table, best_times, use_one_thread

import linkfit
from linkfit.ik.problem import Task
from linkfit.network.backends.simd import batches, dense, jit, loops
from linkfit.network.backends.simd.lowering import lower
from linkfit.network.backends.tape import record

ROWS, REPEATS = 240, 400
FLOPS = {"fadd": 1, "fsub": 1, "fmul": 1, "fdiv": 1, "@llvm.fma": 2, "@llvm.sqrt": 1}


def peak(bits: int) -> float:
    """Flops a second of twelve independent chains of fused multiply-adds."""
    v, lanes = (
        f"<{jit.register_bits() // bits} x {'double' if bits == 64 else 'float'}>",
        jit.register_bits() // bits,
    )
    chains = range(12)
    body = [f"%a{k} = phi {v} [%s{k}, %entry], [%b{k}, %loop]" for k in chains]
    body += [
        f"%b{k} = call {v} @llvm.fma.v{lanes}f{bits}({v} %a{k}, {v} %s0, {v} %s0)" for k in chains
    ]
    loads = [f"%s{k} = load volatile {v}, ptr %ports, align 1" for k in chains]
    stores = [f"store volatile {v} %b{k}, ptr %ports, align 1" for k in chains]
    lines = [
        f"declare {v} @llvm.fma.v{lanes}f{bits}({v}, {v}, {v})",
        "define void @kernel(ptr %ports, ptr %index, i64 %count) {\nentry:",
        *loads,
        "br label %loop\nloop:\n%k = phi i64 [0, %entry], [%next, %loop]",
        *body,
        "%next = add i64 %k, 1\n%more = icmp slt i64 %next, %count",
        "br i1 %more, label %loop, label %exit\nexit:",
        *stores,
        "ret void\n}",
    ]
    text, room, count = "\n".join(lines), np.zeros(8), 10**7
    kernel = jit.load(text, lambda: text)
    return (
        24
        * lanes
        * count
        / best_times({"": lambda: kernel.call(room.ctypes.data, None, count)})[""]
    )


def graph(network: linkfit.Network, bits: int) -> tuple[float, float]:
    """Flops a row, with sines and cosines as their polynomials, and seconds a row."""
    lines = lower(record(network.function), 1, bits).splitlines()
    flops = sum(n for line in lines for op, n in FLOPS.items() if op in line and "=" in line)
    sizes = [int(np.prod(shape)) for shape in (*network.ports.values(), *network.outputs.values())]
    arrays = [
        np.random.default_rng(0).random((ROWS, size)).astype(f"f{bits // 8}") for size in sizes
    ]
    ports, kernel = batches.ports_of(arrays), network.kernel(bits)
    address = ports.ctypes.data
    spent = best_times({"": lambda: [kernel.call(address, None, ROWS) for _ in range(REPEATS)]}, 9)[
        ""
    ]
    return flops, spent / ROWS / REPEATS


def matrices(net) -> tuple[float, float]:
    weights, widths = dense.pack(net.layers)
    buffers, ports = (
        np.zeros((2, (ROWS + dense.ROWS) * widths.max()), np.float32),
        np.empty(6, np.int64),
    )
    arguments = (dense.kernel().address, ports, weights.ctypes.data, widths, buffers, ROWS)
    spent = best_times({"": lambda: [loops.dense(*arguments) for _ in range(REPEATS)]})[""]
    return 2 * sum(layer.size for layer, _ in net.layers), spent / ROWS / REPEATS


def main() -> None:
    table, robot = Table(), linkfit.load("ur5e")
    ik, peaks = linkfit.learn_ik(robot), {bits: peak(bits) for bits in (32, 64)}
    engine = ik.engine(Task.POSE)
    table.note(
        "peak, single and double", f"{peaks[32] / 1e9:.0f} and {peaks[64] / 1e9:.0f} Gflop/s"
    )
    rows = {
        name: (64, graph(robot.compiled(name), 64))
        for name in ("pose", "inverse_dynamics", "forward_dynamics")
    }
    rows |= {
        "rough step": (32, graph(engine.rough, 32)),
        "polish step": (64, graph(engine.polish, 64)),
    }
    rows |= {
        f"{name} net": (32, matrices(getattr(ik.proposer, name))) for name in ("quick", "thorough")
    }
    for name, (bits, (flops, spent)) in rows.items():
        table.note(name, f"{flops} flop, {1e9 * spent:.0f} ns, {flops / spent / peaks[bits]:.0%}")


if __name__ == "__main__":
    use_one_thread()
    main()
