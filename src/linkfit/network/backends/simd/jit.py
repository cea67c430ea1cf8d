"""From LLVM assembly to machine code in memory, with the object files kept in the user's cache."""

import ctypes
import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import casadi as ca
import llvmlite.binding as llvm

from linkfit.network.backends.tape import record
from linkfit.storage.cache import cache_folder, read_cached, write_cached

_CACHED_KERNELS = 2000  # Bounds the folder. Past this, the older half is deleted.
SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
_LOCK = threading.RLock()


@dataclass(frozen=True, eq=False)
class Kernel:
    """A function `(ports, index, count)`. Its code lives as long as this object does."""

    address: int
    call: Callable[[int, int | None, int], None]
    engine: llvm.ExecutionEngine


@cache
def _host() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def register_bits() -> int:
    """The width of the host's vector registers: AVX-512, AVX, or NEON and SSE."""
    features = _host()[1].split(",")
    if "+avx512f" in features:
        return 512
    return 256 if "+avx" in features else 128


def _machine() -> llvm.TargetMachine:
    cpu, features = _host()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu, features, opt=2, codemodel="jitdefault", jit=True)


@cache
def _toolchain() -> bytes:
    """All that machine code depends on, apart from the graph."""
    here = Path(__file__).parent
    sources = [here.parent / "tape.py", *sorted(here.glob("*.py"))]
    versions = repr((_host(), llvm.get_process_triple(), llvm.llvm_version_info)).encode()
    return hashlib.sha256(versions + b"".join(path.read_bytes() for path in sources)).digest()


def load(key: str, assembly: Callable[[], str]) -> Kernel:
    """The function `kernel` of a module. `assembly` is called only if `key` is not cached."""
    with _LOCK:
        name = hashlib.sha256(_toolchain() + key.encode()).hexdigest()
        path = cache_folder() / "kernels" / f"{name}.o"
        code = read_cached(path)
        if code is None:
            module = llvm.parse_assembly(assembly())
            module.triple = llvm.get_process_triple()
            module.verify()
            code = _machine().emit_object(module)
            write_cached(path, code, _CACHED_KERNELS)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        address = engine.get_function_address("kernel")
    return Kernel(address, SIGNATURE(address), engine)


def compile_graph(
    function: ca.Function, bits: int = 64, lanes: int | None = None, planar: bool = False
) -> Kernel:
    """The kernel of a graph in floats of `bits` bits; by default one register's worth of lanes."""
    width = lanes or register_bits() // bits

    def assembly() -> str:
        from linkfit.network.backends.simd.lowering import lower

        return lower(record(function), width, bits, planar)

    with _LOCK:
        return load(f"{bits} {width} {planar} {function.serialize()}", assembly)
