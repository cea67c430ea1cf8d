"""A general-purpose dense net, trained on a fixed table. It is the rival of specialised ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

_BATCH = 128
_STEPS_A_CHUNK = 250  # Compiled as one loop, so that Python's cost is not paid at each step.
_ACTIVATIONS: dict[str, Callable] = {"silu": jax.nn.silu, "tanh": jnp.tanh, "relu": jax.nn.relu}
_ADAM = optax.scale_by_adam()


@dataclass(frozen=True)
class Settings:
    """`depth` hidden layers of `width`, trained by AdamW with a `rate` that falls as a cosine."""

    width: int = 64
    depth: int = 2
    activation: str = "silu"
    rate: float = 1e-2
    decay: float = 0.1
    steps: int = 3000


@dataclass(frozen=True, eq=False)
class Regression:
    """Hidden layers beside a linear map, between standardised inputs and outputs."""

    activation: str
    layers: Any
    inputs: tuple[np.ndarray, np.ndarray]
    outputs: tuple[np.ndarray, np.ndarray]

    @property
    def weights(self) -> int:
        return sum(array.size for array in jax.tree.leaves(self.layers))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        y = _forward(self.activation, self.layers, (x - self.inputs[0]) / self.inputs[1])
        return self.outputs[0] + self.outputs[1] * np.asarray(y)


@partial(jax.jit, static_argnums=0)
def _forward(activation: str, layers: Any, x: jax.Array) -> jax.Array:
    (*hidden, last), linear = layers
    h = x
    for weights, bias in hidden:
        h = _ACTIVATIONS[activation](h @ weights + bias)
    return h @ last[0] + last[1] + x @ linear


@partial(jax.jit, static_argnums=0)
def _chunk(activation: str, carried: Any, data: Any, decay: float) -> Any:
    def step(carried: Any, data: Any) -> tuple[Any, None]:
        (layers, state), (x, y, rate) = carried, data
        gradient = jax.grad(lambda own: jnp.mean((_forward(activation, own, x) - y) ** 2))(layers)
        updates, state = _ADAM.update(gradient, state)
        return (jax.tree.map(lambda w, u: w - rate * (u + decay * w), layers, updates), state), None

    return jax.lax.scan(step, carried, data)[0]


def regress(x: np.ndarray, y: np.ndarray, settings: Settings, seed: int = 0) -> Regression:
    """Fit `y` (rows, outputs) to `x` (rows, inputs), by the mean squared error."""
    rng = np.random.default_rng(seed)
    inputs, outputs = ((table.mean(axis=0), table.std(axis=0) + 1e-9) for table in (x, y))
    x, y = (((t - mean) / size).astype("f") for t, (mean, size) in ((x, inputs), (y, outputs)))
    widths = [x.shape[1], *[settings.width] * settings.depth, y.shape[1]]
    dense = [(rng.normal(size=(m, n)) / np.sqrt(m), np.zeros(n)) for m, n in pairwise(widths)]
    layers = jax.tree.map(lambda w: w.astype("f"), (dense, np.zeros((widths[0], widths[-1]))))
    carried = (layers, _ADAM.init(layers))
    chunks = -(-settings.steps // _STEPS_A_CHUNK)
    for done in np.linspace(0, 1, chunks * _STEPS_A_CHUNK).reshape(chunks, -1):
        rates = settings.rate * np.minimum(20 * done, 1) * np.cos(np.pi / 2 * done) ** 2
        rows = rng.integers(len(x), size=(_STEPS_A_CHUNK, _BATCH))
        data = x[rows], y[rows], rates.astype("f")
        carried = jax.block_until_ready(_chunk(settings.activation, carried, data, settings.decay))
    return Regression(settings.activation, carried[0], inputs, outputs)
