import pickle

import casadi as ca
import numpy as np
import pytest
from hypothesis import given, strategies as st

from linkfit.errors import LinkfitError
from linkfit.network import Network, Weight
from linkfit.network.algebra import Cholesky, sigmoid
from linkfit.network.backends.simd import batches, jit
from linkfit.network.backends.simd.lowering import lower
from linkfit.network.backends.tape import record
from linkfit.network.dense import Dense

RNG = np.random.default_rng(0)
WIDE = np.r_[RNG.uniform(-10, 10, 20000), RNG.normal(size=20000) * np.logspace(-30, 4, 20000)]


def run(network, *arrays, bits=64, lanes=None):
    """Outputs of one kernel, poisoned first, with a spare row that must stay untouched."""
    kind = np.float64 if bits == 64 else np.float32
    count = len(arrays[0])
    outputs = [np.full((count + 1, *shape), 777, kind) for shape in network.outputs.values()]
    rows = [np.ascontiguousarray(a, kind) for a in arrays] + [o[:count] for o in outputs]
    batches.evaluate(network.kernel(bits, lanes), rows, network.size, 1)
    assert all((output[count] == 777).all() for output in outputs)
    return [output[:count] for output in outputs]


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize(
    ("ours", "exact", "x"),
    [
        (ca.sin, np.sin, np.r_[WIDE, np.arange(-2000, 2000) * np.pi / 2]),
        (ca.cos, np.cos, np.r_[WIDE, np.arange(-2000, 2000) * np.pi / 2]),
        (sigmoid, lambda x: np.tanh(x / 2), WIDE),
        (ca.exp, np.exp, WIDE.clip(-80, 80)),
        (ca.log, np.log, np.abs(WIDE)),
        (ca.atan, np.arctan, WIDE),
    ],
)
def test_elementary_functions_are_good_to_a_few_ulp(ours, exact, x, bits):
    x = x.astype(f"float{bits}")
    (y,) = run(Network("f", lambda x: {"y": ours(x)}, {"x": ()}), x, bits=bits)
    truth = exact(x.astype(np.longdouble))
    assert np.max(np.abs(y - truth) / np.spacing(np.abs(truth).astype(x.dtype))) < 4


def test_every_operation_agrees_with_casadi_on_awkward_values():
    unary = "sin cos tan asin acos atan exp expm1 log log1p sinh cosh tanh asinh acosh atanh erf"
    unary += " sqrt fabs sign floor ceil logic_not"
    binary = "atan2 fmin fmax fmod remainder hypot power copysign logic_and logic_or lt le eq ne"

    def formula(a, b):
        values = [getattr(ca, name)(a) for name in unary.split()]
        values += [getattr(ca, name)(a, b) for name in binary.split()]
        return {"y": ca.vertcat(*values, 1 / a, a * a, ca.if_else(a < b, a, 2 * b))}

    network = Network("all", formula, {"a": (), "b": ()})
    awkward = [0.0, 1.0, -1.0, 0.3, -2.5, 709.7, -744.0, 800.0, 1e-310, np.inf, np.nan]
    a, b = (grid.ravel() for grid in np.meshgrid(awkward, [0.0, 0.3, -2.0, np.nan]))
    expected = np.array(network.function(a[None], b[None])).T
    np.testing.assert_allclose(network(a=a, b=b)["y"], expected, rtol=1e-14, atol=1e-320)


def test_an_angle_too_large_to_reduce_gives_nan():
    sine = Network("f", lambda x: {"y": ca.sin(x)}, {"x": ()})
    np.testing.assert_allclose(sine(x=[1e12, 1e18])["y"], [np.sin(1e12), np.nan], rtol=1e-15)


@given(st.integers(1, 9), st.integers(1, 37), st.sampled_from([1, 2, 4, 8, 16]), st.booleans())
def test_rows_stay_apart_at_every_width(size, count, lanes, single):
    network = Network("f", lambda x: {"y": 2 * x[::-1]}, {"x": (size,)}, shapes={"y": (size,)})
    x = np.arange(count * size, dtype=float).reshape(count, size)
    x[count // 2] = np.nan
    (y,) = run(network, x, bits=32 if single else 64, lanes=lanes)
    np.testing.assert_array_equal(y, 2 * x[:, ::-1])


@pytest.mark.parametrize(
    ("triple", "cpu", "lanes", "register"),
    [
        ("x86_64-unknown-linux-gnu", "skylake-avx512", 8, "%zmm"),
        ("x86_64-unknown-linux-gnu", "haswell", 4, "%ymm"),
        ("aarch64-unknown-linux-gnu", "neoverse-n1", 2, ".2d"),
    ],
)
def test_each_instruction_set_gets_vector_code_with_no_calls(triple, cpu, lanes, register):
    jit.llvm.initialize_all_targets()
    jit.llvm.initialize_all_asmprinters()
    try:
        machine = jit.llvm.Target.from_triple(triple).create_target_machine(cpu)
    except RuntimeError:
        pytest.skip(f"this LLVM has no {triple}")
    network = Network("f", lambda x: {"y": ca.sin(x) * sigmoid(x)}, {"x": (3,)})
    code = machine.emit_assembly(
        jit.llvm.parse_assembly(lower(record(network.function), lanes, 64))
    )
    assert register in code
    assert "call" not in code and "\tbl\t" not in code


@pytest.fixture(scope="module")
def affine():
    weights = {"a": Weight(np.arange(6.0).reshape(2, 3), "m")}
    return Network("affine", lambda x, b, a: {"y": a @ x + b}, {"x": (3,), "b": ()}, weights)


def test_batch_axes_broadcast_and_weights_can_vary_by_row(affine):
    x, b, a = RNG.normal(size=(4, 1, 3)), RNG.normal(size=5), RNG.normal(size=(5, 2, 3))
    np.testing.assert_allclose(
        affine(x=x, b=b, a=a)["y"], (a @ x[..., None])[..., 0] + b[:, None], atol=1e-14
    )
    assert affine(x=np.empty((0, 3)), b=1)["y"].shape == (0, 2)
    np.testing.assert_array_equal(affine(x=np.eye(3)[::-1].T[2], b=1)["y"], [1, 4])


def test_threads_do_not_change_the_result(affine):
    x = RNG.normal(size=(1_000_003, 3))
    one, two = (affine(x=x, b=0, threads=threads)["y"] for threads in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_binding_folds_weights_and_derivatives_are_exact(affine):
    bound = pickle.loads(pickle.dumps(affine.bind(b=0.0)))
    assert bound.size < affine.size and not bound.weights
    slope = bound.derivative("y", "x")(x=[1, 2, 3])["d_y_d_x"]
    np.testing.assert_array_equal(slope, affine.weights["a"].value)
    by_weight = affine.derivative("y", "a")(x=[1, 2, 3], b=0)["d_y_d_a"]
    np.testing.assert_array_equal(by_weight, np.einsum("ij,k->ijk", np.eye(2), [1, 2, 3]))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"x": [1, 2], "b": 0}, r"shape \(\.\.\., 3\)"),
        ({"x": [1, 2, 3]}, "needs a value for b"),
        ({"X": [1, 2, 3], "b": 0}, "Did you mean 'x'"),
        ({"x": np.ones((2, 3)), "b": [1, 2, 3]}, "batch axes"),
        ({"x": "abc", "b": 0}, "numbers"),
        ({"x": [1, 2, 3], "b": 0, "threads": 0}, "threads"),
    ],
)
def test_bad_calls_are_explained(affine, given, message):
    with pytest.raises(LinkfitError, match=message):
        affine(**given)


def test_iterate_stops_each_row_on_its_own():
    def heron(root, steps, square):
        better = (root + square / root) / 2
        return {"next_root": better, "next_steps": steps + 1, "done": ca.fabs(better - root) < 1e-9}

    network = Network("heron", heron, {"root": (), "steps": (), "square": ()})
    squares = np.r_[np.linspace(1, 1e4, 1000), np.nan]
    result = network.iterate(root=1.0, steps=0, square=squares, max_steps=50)
    np.testing.assert_allclose(result["next_root"], np.sqrt(squares))
    assert result["next_steps"][[0, -1]].tolist() == [1, 50]
    assert result["done"].tolist() == [1] * 1000 + [0]


@pytest.mark.parametrize("batch", [(), (19,)])
def test_scan_is_a_recursion(batch):
    step = Network(
        "sum", lambda s, u, keep: {"next_s": keep * s + u}, {"s": (2,), "u": (2,), "keep": ()}
    )
    u = RNG.normal(size=(*batch, 30, 2))
    np.testing.assert_allclose(step.scan({"u": u}, s=[1, 1], keep=1)["next_s"], 1 + u.cumsum(-2))
    decay = step.scan(3, s=np.full((*batch, 2), 8), u=[0, 0], keep=0.5)["next_s"]
    assert (decay[..., 0] == [4, 2, 1]).all()


def test_a_damaged_cached_kernel_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("LINKFIT_CACHE", str(tmp_path))
    for _ in range(2):
        assert Network("f", lambda x: {"y": x + 41}, {"x": ()})(x=1)["y"] == 42
        (file,) = tmp_path.glob("kernels/*")
        file.write_bytes(file.read_bytes()[:200])


def test_cholesky_solves():
    root, b = RNG.normal(size=(2, 5, 5))
    solve = Network("f", lambda a, b: {"x": Cholesky(a).solve(b)}, {"a": (5, 5), "b": (5,)})
    np.testing.assert_allclose(solve(a=root @ root.T, b=b)["x"] @ root @ root.T, b, atol=1e-9)


def test_dense_layers_match_numpy():
    widths = [5, 33, 64, 7]
    layers = [
        (RNG.normal(size=shape) / 4, RNG.normal(size=shape[1]))
        for shape in zip(widths, widths[1:], strict=False)
    ]
    x = y = RNG.normal(size=(1001, 5))
    x[3, 1] = np.nan
    for weights, bias in layers[:-1]:
        y = np.maximum(y @ weights + bias, 0)
    np.testing.assert_allclose(
        Dense(tuple(layers))(x), y @ layers[-1][0] + layers[-1][1], atol=1e-4
    )


def test_the_interpreter_gives_what_the_kernel_does():
    def formula(x, A, k):
        return {"y": k * A @ ca.sin(x), "outer": x @ (A @ x).T}

    network = Network("mixed", formula, {"x": (3,), "A": (2, 3)}, {"k": Weight(2.0, "")})
    given = {"x": RNG.normal(size=(4, 5, 3)), "A": RNG.normal(size=(2, 3))}
    for name, values in network.interpreted(**given).items():
        np.testing.assert_allclose(values, network(**given)[name], rtol=1e-12, strict=True)
