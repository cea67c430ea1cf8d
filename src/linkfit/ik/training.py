"""Training the proposer on samples of forward kinematics."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from linkfit.ik.proposer import Encoding, Proposer
from linkfit.network import training
from linkfit.network.dense import Dense
from linkfit.robot import workspace
from linkfit.robot.kinematics import pose_network


@dataclass(frozen=True)
class Recipe:
    """`give_up` is the distance past which, in the end, a sample belongs to no head."""

    hidden: tuple[int, ...]
    heads: int
    steps: int
    batch: int
    rate: float
    give_up: float | None


QUICK = Recipe((32, 32), 4, 3000, 512, 0.02, 0.12)
THOROUGH = Recipe((96, 96, 96), 24, 8000, 512, 0.01, None)


def _loss(recipe: Recipe, outputs: jax.Array, wanted: jax.Array, share: jax.Array) -> jax.Array:
    """Winner takes all, annealed: at first all heads share each sample, at last the nearest has it.

    Averaging two branches gives neither, so each head must come to own one.
    """
    heads = recipe.heads
    scores, pairs = outputs[:, :heads], outputs[:, heads:].reshape(len(outputs), heads, -1)
    gaps = jnp.sum((pairs - wanted[:, None]) ** 2, axis=-1) / wanted.shape[1]
    temperature = 0.1 * 0.05**share
    claims = -gaps / temperature
    if recipe.give_up is None:
        # Of two heads on one branch the stronger takes over, which frees the other.
        claims += 2 * share * jnp.maximum(jax.nn.log_softmax(scores), -6)
    if recipe.give_up is not None:
        nobody = jnp.full((len(outputs), 1), -(recipe.give_up**share) / temperature)
        claims = jnp.concatenate([claims, nobody], axis=1)
        scores = jnp.concatenate([scores, jnp.zeros_like(nobody)], axis=1)
    shares = jax.lax.stop_gradient(jax.nn.softmax(claims))
    misses = jnp.sum(shares[:, :heads] * jnp.sqrt(gaps + 1e-3), axis=1)
    return jnp.mean(misses - 0.05 * jnp.sum(shares * jax.nn.log_softmax(scores), axis=1))


def _steps(recipe: Recipe, encoding: Encoding) -> int:
    """Few joints are quickly learned."""
    return recipe.steps if encoding.arm.joints > 4 else recipe.steps // 5


def total_steps(encoding: Encoding) -> int:
    return sum(_steps(recipe, encoding) for recipe in (QUICK, THOROUGH))


def train_proposer(encoding: Encoding, seed: int, advance: Callable[[int], None]) -> Proposer:
    chain, rng = encoding.arm.chain, np.random.default_rng(seed)
    forward = pose_network(chain).bind()

    def sample(rows: int) -> tuple[np.ndarray, np.ndarray]:
        q = workspace.random_configurations(chain, rows, rng)
        seen = encoding.network(pose=forward(q=q, threads=1)["pose"], threads=1)
        angles = encoding.angles(q, seen["swivel"]).astype(np.float32)
        return seen["features"], np.concatenate([np.cos(angles), np.sin(angles)], axis=1)

    def fit(recipe: Recipe) -> Dense:
        return training.train(
            [*recipe.hidden, recipe.heads * (1 + 2 * encoding.joints)],
            sample,
            partial(_loss, recipe),
            steps=_steps(recipe, encoding),
            batch=recipe.batch,
            rate=recipe.rate,
            rng=rng,
            advance=advance,
        )

    return Proposer(fit(QUICK), fit(THOROUGH))
