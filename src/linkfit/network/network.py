"""Network: named inputs, outputs and physical weights over a CasADi graph."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from linkfit.errors import LinkfitError, unknown_name
from linkfit.network.arrays import Shape, as_floats, as_rows, batch_axes, check_names, common_batch
from linkfit.network.backends import cuda
from linkfit.network.backends.simd import batches, jit
from linkfit.network.backends.simd.direct import direct
from linkfit.network.backends.tape import Tape, record

Arrays = dict[str, np.ndarray]
#: "cpu" or "cuda". As a str, a type checker would refuse every call that spreads a dict of arrays.
Device = Any

# CasADi's expressions share unguarded reference counts, so graphs are built one at a time.
GRAPH_LOCK = threading.RLock()
_ANY_NAMES = {"allow_duplicate_io_names": True}


@dataclass(frozen=True, eq=False)
class Weight:
    """A physical parameter: its present value (a number or an array) and its unit."""

    value: ArrayLike
    unit: str = ""


def _shaped(flat: ca.SX, shape: Shape) -> ca.SX:
    """A row-major vector as the matrix that formulas work with."""
    return ca.reshape(flat, shape[1], shape[0]).T if len(shape) == 2 else flat


def _flat(value: Any) -> ca.SX:
    return ca.densify(ca.vec(ca.SX(value).T))


def _shape_of(value: Any) -> Shape:
    rows, columns = ca.SX(value).shape
    if columns != 1:
        return rows, columns
    return () if rows == 1 else (rows,)


class Network:
    """A graph from named inputs and weights to named outputs.

    `formula` takes each input and weight by name, as a CasADi scalar, column or matrix, and returns
    a dict of expressions. An output's shape is its expression's, unless `shapes` gives another.

        spring = Network(
            "spring", lambda x, k: {"force": -k * x}, {"x": ()}, {"k": Weight(40.0, "N/m")}
        )
        spring(x=[0.0, 0.1])["force"]

    Every call takes any leading batch axes. A weight may be passed like an input, with batch
    axes too; one that is not passed has its present value. `device="cuda"` runs it on a GPU.

    A network is also one step of a loop if it has a state: an input `s` with an output `next_s`.
    """

    def __init__(
        self,
        name: str,
        formula: Callable[..., Mapping[str, Any]],
        inputs: Mapping[str, Shape],
        weights: Mapping[str, Weight] | None = None,
        shapes: Mapping[str, Shape] | None = None,
    ) -> None:
        self.name = name
        self.inputs = dict(inputs)
        self.weights = dict(weights or {})
        if both := self.inputs.keys() & self.weights.keys():
            raise LinkfitError(f"{name}: {min(both)!r} is both an input and a weight. Rename one.")
        self.ports = self.inputs | {key: np.shape(w.value) for key, w in self.weights.items()}
        with GRAPH_LOCK:
            symbols = {key: ca.SX.sym(key, prod(shape)) for key, shape in self.ports.items()}
            results = formula(**{key: _shaped(symbols[key], self.ports[key]) for key in symbols})
            self.outputs = {key: _shape_of(value) for key, value in results.items()}
            self.outputs.update(shapes or {})
            flat = [_flat(value) for value in results.values()]
            for (key, shape), value in zip(self.outputs.items(), flat, strict=True):
                if prod(shape) != value.numel():
                    raise LinkfitError(f"{name}: {key} has {value.numel()} values, not {shape}.")
            #: The graph, from flat row-major inputs and weights to flat row-major outputs.
            self.function = ca.Function(
                name, [*symbols.values()], flat, [*symbols], [*results], _ANY_NAMES
            )
        self.size: int = self.function.n_instructions()
        #: For some inputs, the names along the last axis, by which a DataFrame or a dict is read.
        self.labels: Mapping[str, Sequence[str]] = {}
        self._kernels: dict[tuple[int, int | None, bool], jit.Kernel] = {}
        self._sources: dict[cuda.Loop, str] = {}

    def __repr__(self) -> str:
        return f"Network({self.name}: {self.inputs} -> {self.outputs}, weights {[*self.weights]})"

    def __getstate__(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "_plain"}
        return own | {"_kernels": {}}

    @property
    def states(self) -> list[str]:
        """The inputs that a loop feeds back."""
        return [key for key in self.inputs if f"next_{key}" in self.outputs]

    def labelled(self, labels: Mapping[str, Sequence[str]]) -> Network:
        """This network with these `labels`."""
        network = copy(self)
        network.labels = labels
        return network

    def _floats(self, key: str, value: ArrayLike) -> np.ndarray:
        return as_floats(key, value, self.labels.get(key, ()))

    def apply(self, **given: Any) -> dict[str, ca.SX]:
        """The outputs as expressions of `given`, for use inside another network's formula."""
        values = self._with_weights(given)
        arguments = [_flat(values[key]) for key in self.ports]
        results = zip(self.outputs.items(), self.function.call(arguments), strict=True)
        return {key: _shaped(result, shape) for (key, shape), result in results}

    def bind(self, **values: ArrayLike) -> Network:
        """This network with all weights, and any inputs named here, folded in as constants."""
        fixed = {key: self._floats(key, value) for key, value in values.items()}
        return Network(
            self.name,
            lambda **free: self.apply(**free, **fixed),
            {key: shape for key, shape in self.inputs.items() if key not in fixed},
            shapes=self.outputs,
        ).labelled(self.labels)

    def derivative(self, of: str, by: str) -> Network:
        """This network with one more output, `d_<of>_d_<by>`, of shape (*of's, *by's)."""
        if of not in self.outputs:
            raise unknown_name(f"output of {self.name} called", of, self.outputs)
        if by not in self.ports:
            raise unknown_name(f"input or weight of {self.name} called", by, self.ports)
        name = f"d_{of}_d_{by}"

        def formula(**given: ca.SX) -> dict[str, ca.SX]:
            results = self.apply(**given)
            return results | {name: ca.jacobian(_flat(results[of]), _flat(given[by]))}

        shapes = self.outputs | {name: self.outputs[of] + self.ports[by]}
        return Network(self.name, formula, self.inputs, self.weights, shapes).labelled(self.labels)

    def tape(self) -> Tape:
        """The graph as scalar operations on the inputs, with the weights folded in."""
        with GRAPH_LOCK:
            return record((self.bind() if self.weights else self).function)

    def kernel(self, bits: int = 64, lanes: int | None = None, planar: bool = False) -> jit.Kernel:
        """The compiled graph. Its ports are the inputs, the weights, then the outputs."""
        if (bits, lanes, planar) not in self._kernels:
            with GRAPH_LOCK:
                kernel = jit.compile_graph(self.function, bits, lanes, planar)
                self._kernels.setdefault((bits, lanes, planar), kernel)
        return self._kernels[bits, lanes, planar]

    def __call__(
        self, *, threads: int | None = None, device: Device = "cpu", **given: ArrayLike
    ) -> Arrays:
        """Each output, (..., *shape), for inputs (..., *shape)."""
        if cuda.is_cuda(device):
            return self._on_gpu(given, 1)
        if threads is not None:
            batches.thread_count(threads)
        found = self._plain(*map(given.get, self.ports)) if len(given) == len(self.ports) else None
        if found is None:
            values = self._with_weights(given)
            arrays = {key: self._floats(key, values[key]) for key in self.ports}
            found = self._plain(*arrays.values())
        if found is not None:
            return dict(zip(self.outputs, found if type(found) is tuple else [found], strict=True))
        batch, rows = self._rows(arrays)
        results = {key: np.empty((prod(batch), prod(s))) for key, s in self.outputs.items()}
        batches.evaluate(self.kernel(), [*rows.values(), *results.values()], self.size, threads)
        return self._unflattened(results, batch)

    def interpreted(self, **given: ArrayLike) -> Arrays:
        """As a call, by CasADi's interpreter: far slower for each row, but nothing is compiled."""
        batch, rows = self._rows(given)
        count = prod(batch)
        inputs = [np.broadcast_to(x, (count, x.shape[1])).copy() for x in rows.values()]
        results = {key: np.empty((count, prod(shape))) for key, shape in self.outputs.items()}
        with GRAPH_LOCK:
            # Its own calls convert each number, which takes as long as a graph of thousands.
            buffer, evaluate = self.function.map(count).buffer()
            for k, array in enumerate(inputs):
                buffer.set_arg(k, array.data)
            for k, array in enumerate(results.values()):
                buffer.set_res(k, array.data)
            evaluate()
        return self._unflattened(results, batch)

    def direct(self) -> Callable[..., Any]:
        """A quick function `(*ports, threads, device)`, which gives the one output or a tuple."""

        def general(*values: Any) -> Any:
            given = dict(zip([*self.ports, "threads", "device"], values, strict=True))
            first, *others = self(**given).values()
            return (first, *others) if others else first

        single = self.kernel(lanes=1).address  # The builtin keeps `general`, and so this network.
        return self._direct(usual=(None, "cpu"), otherwise=general, single=single)

    @cached_property
    def _plain(self) -> Callable[..., Any]:
        return self._direct()

    def _direct(self, **how: Any) -> Callable[..., Any]:
        kernel, shapes = self.kernel(), ([*self.ports.values()], [*self.outputs.values()])
        rows = batches.rows_a_block(self.size)
        return direct(kernel.address, *shapes, owner=kernel, most_rows=rows, **how)

    def iterate(
        self,
        *,
        max_steps: int = 1000,
        threads: int | None = None,
        device: Device = "cpu",
        **given: ArrayLike,
    ) -> Arrays:
        """Feed each row's state back until its output `done` is not zero.

        Returns the outputs of each row's last step. `done` is zero where `max_steps` ran out.
        """
        if self.outputs.get("done") != () or max_steps < 1:
            raise LinkfitError(f"{self.name}: iterate needs a scalar output 'done', and a step.")
        if cuda.is_cuda(device):
            return self._on_gpu(given, max_steps, done=[*self.outputs].index("done"))
        batch, rows = self._rows(given)
        results = {key: np.empty((prod(batch), prod(s))) for key, s in self.outputs.items()}
        for key in self.states:
            results[f"next_{key}"][:] = rows[key]
            rows[key] = results[f"next_{key}"]
        arrays = [*rows.values(), *results.values()]
        batches.iterate(self.kernel(), arrays, results["done"][:, 0], max_steps, threads)
        return self._unflattened(results, batch)

    def scan(
        self,
        along: Mapping[str, ArrayLike] | int,
        *,
        threads: int | None = None,
        device: Device = "cpu",
        **given: ArrayLike,
    ) -> Arrays:
        """Feed the state back along a record, and return each step's outputs, (..., time, *shape).

        `along` holds the inputs that change with time, each (..., time, *shape), or is a number of
        steps. `given` holds the start state and all that stays the same.
        """
        records = dict(along) if isinstance(along, Mapping) else {}
        steps = self._length(records) if isinstance(along, Mapping) else along
        if cuda.is_cuda(device):
            return self._on_gpu(given | records, steps, records=[*records])
        batch, rows = self._rows(given | records, records, steps)
        count = prod(batch)
        arrays = {}
        for key, row in rows.items():
            if key in records:
                arrays[key] = row.reshape(count, steps, prod(self.ports[key]))
            else:  # A time axis of stride 0. With one step, NumPy could give it any stride.
                arrays[key] = np.broadcast_to(row[:, None], (count, max(steps, 2), row.shape[1]))
        # Each step reads its state where the step before wrote it, so the start comes first.
        results = {key: np.empty((count, 1 + steps, prod(s))) for key, s in self.outputs.items()}
        for key in self.states:
            results[f"next_{key}"][:, 0] = rows[key]
            arrays[key] = results[f"next_{key}"]
        results = {key: result[:, 1:] for key, result in results.items()}
        kernel = self.kernel(lanes=1 if count == 1 else None)
        batches.scan(kernel, [*arrays.values(), *results.values()], steps, self.size, threads)
        return self._unflattened(results, (*batch, steps))

    def _length(self, records: Mapping[str, Any]) -> int:
        """The number of steps in a scan's records."""
        changing = [key for key in self.ports if key not in self.states]
        lengths = set()
        for key, values in records.items():
            if key not in changing:
                raise unknown_name("input that can change with time called", key, changing)
            array = values if cuda.on_device(values) else self._floats(key, values)
            lengths.add(batch_axes(key, array, self.ports[key])[-1:])
        if len(lengths) != 1 or () in lengths:
            raise LinkfitError(f"{self.name}: the records need a time axis of one length.")
        return lengths.pop()[0]

    def _with_weights(self, given: Mapping[str, Any]) -> dict[str, Any]:
        check_names(self.name, given, self.inputs, self.weights)
        return {key: np.asarray(w.value, float) for key, w in self.weights.items()} | dict(given)

    def _rows(
        self,
        given: Mapping[str, ArrayLike],
        records: Iterable[str] = (),
        steps: int = 0,
        gpu: cuda.Gpu | None = None,
    ) -> tuple[Shape, Arrays]:
        """The batch shape, and each port's values as rows. `records` have an axis of `steps`."""
        values = self._with_weights(given)
        floats, xp = (gpu.floats, gpu.xp) if gpu else (as_floats, np)
        arrays = {key: floats(key, values[key], self.labels.get(key, ())) for key in self.ports}
        shapes = self.ports | {key: (steps, *self.ports[key]) for key in records}
        batch = common_batch({key: batch_axes(key, arrays[key], shapes[key]) for key in arrays})
        return batch, {key: as_rows(arrays[key], batch, shapes[key], xp) for key in arrays}

    def _on_gpu(
        self,
        given: Mapping[str, Any],
        steps: int,
        done: int | None = None,
        records: list[str] | None = None,
    ) -> Arrays:
        """A scan if there are `records`, even none; an iteration if there is a `done`."""
        gpu = cuda.Gpu.for_values(given.values())
        batch, rows = self._rows(given, records or (), steps, gpu)
        ins, outs = list(self.ports), list(self.outputs)
        loop = cuda.Loop(
            feedback=tuple((ins.index(key), outs.index(f"next_{key}")) for key in self.states),
            records=tuple(ins.index(key) for key in records or ()),
            done=done,
            scan=records is not None,
        )
        if loop not in self._sources:
            with GRAPH_LOCK:
                self._sources[loop] = cuda.source(self.function, loop)
        time = (steps,) if loop.scan else ()
        sizes = [prod(time + shape) for shape in self.outputs.values()]
        inputs = [x if x.strides[0] else x[:1] for x in rows.values()]  # Shared rows go once.
        results = cuda.run(gpu, self._sources[loop], inputs, prod(batch), steps, sizes)
        shaped = self._unflattened(dict(zip(outs, results, strict=True)), batch + time)
        return {key: gpu.to_caller(array) for key, array in shaped.items()}

    def _unflattened(self, results: Arrays, batch: Shape) -> Arrays:
        return {key: results[key].reshape(batch + shape) for key, shape in self.outputs.items()}
