"""Training dense nets on fresh data. Only this module and `regression` import JAX."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from linkfit.network.dense import Dense

#: (the net's outputs, what they should be, the share of training done) to a number.
Loss = Callable[[jax.Array, jax.Array, jax.Array], jax.Array]
_STEPS_A_CHUNK = 100  # Compiled as one loop, so that Python's cost is not paid at each step.
_LEAST_SPREAD = 1e-2  # An input that hardly varies must not have its noise scaled up.


def _forward(layers: Any, x: jax.Array) -> jax.Array:
    for weights, bias in layers[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    return x @ layers[-1][0] + layers[-1][1]


def train(
    widths: Sequence[int],
    sample: Callable[[int], tuple[np.ndarray, np.ndarray]],
    loss: Loss,
    *,
    steps: int,
    batch: int,
    rate: float,
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> Dense:
    """Train a net of hidden and output `widths` on fresh data: `sample(rows)` gives (x, y).

    `advance` is told of each chunk of steps done. Inputs are standardised inside the first layer.
    """
    x, _ = sample(4096)
    mean, spread = x.mean(axis=0), np.maximum(x.std(axis=0), _LEAST_SPREAD)
    layers = [
        (rng.normal(size=(inputs, outputs)) * np.sqrt(2 / inputs), rng.normal(size=outputs) * 0.3)
        for inputs, outputs in zip([x.shape[1], *widths], widths, strict=False)
    ]
    layers = jax.tree.map(lambda array: jnp.asarray(array, jnp.float32), layers)
    schedule = optax.warmup_cosine_decay_schedule(0.0, rate, steps // 50, steps, rate / 300)
    # Orthogonalised updates reach in a minute what Adam reaches in several.
    optimiser = optax.contrib.muon(schedule, ns_steps=3)

    def step(carried: Any, data: Any) -> tuple[Any, None]:
        (layers, state), (x, y, share) = carried, data
        gradient = jax.grad(lambda layers: loss(_forward(layers, x), y, share))(layers)
        updates, state = optimiser.update(gradient, state, layers)
        return (optax.apply_updates(layers, updates), state), None

    run_chunk = jax.jit(lambda carried, data: jax.lax.scan(step, carried, data)[0])
    carried = (layers, optimiser.init(layers))
    for first in range(0, steps, _STEPS_A_CHUNK):
        x, y = sample(_STEPS_A_CHUNK * batch)
        data = [
            a.astype(np.float32).reshape(_STEPS_A_CHUNK, batch, -1)
            for a in ((x - mean) / spread, y)
        ]
        shares = np.arange(first, first + _STEPS_A_CHUNK, dtype=np.float32) / steps
        carried = run_chunk(jax.block_until_ready(carried), (*data, shares))
        advance(_STEPS_A_CHUNK)
    (weights, bias), *rest = jax.tree.map(np.asarray, carried[0])
    weights = weights / spread[:, None]
    return Dense(((weights.astype(np.float32), (bias - mean @ weights).astype(np.float32)), *rest))
