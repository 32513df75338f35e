"""The loss, the optimizer and one jitted step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from ml_collections import ConfigDict

from easal_jax.model.config import ModelConfig
from easal_jax.model.readout import Readout, init_readout
from easal_jax.training.examples import Batch

_WARMUP_SHARE = 0.05


class TrainState(NamedTuple):
    step: Array
    params: Any
    optimizer_state: optax.OptState


def fixation_loss(log_density: Array, targets: jax.typing.ArrayLike) -> Array:
    """`-sum(target * log(density / uniform))` over [..., rows, columns]: nats a fixation.

    A uniform density scores 0, and anything better scores below it.
    """
    cells = log_density.shape[-2] * log_density.shape[-1]
    return -((log_density + jnp.log(float(cells))) * targets).sum(axis=(-2, -1))


def make_step(
    model: ModelConfig, config: ConfigDict, total_steps: int
) -> tuple[TrainState, Callable[[TrainState, Batch], tuple[TrainState, Array]]]:
    """The first state, and the function that takes a state and a batch to the next and the loss."""
    warmup_steps = int(_WARMUP_SHARE * total_steps)
    rate = optax.warmup_cosine_decay_schedule(0, config.learning_rate, warmup_steps, total_steps)
    optimizer = optax.adamw(rate, weight_decay=config.weight_decay)
    readout = Readout(model.readout, dropout=config.feature_dropout)
    init_key, dropout_key = jax.random.split(jax.random.key(config.seed))

    @jax.jit
    def first_state(key: Array) -> TrainState:
        params = init_readout(model, key)
        return TrainState(jnp.int32(0), params, optimizer.init(params))

    def loss(params: Any, batch: Batch, key: Array) -> Array:
        log_density, _ = readout.apply(
            {"params": params}, batch.features, batch.scene, rngs={"dropout": key}
        )
        return jnp.average(fixation_loss(log_density, batch.targets), weights=batch.weights)

    @jax.jit(donate_argnames="state")
    def step(state: TrainState, batch: Batch) -> tuple[TrainState, Array]:
        key = jax.random.fold_in(dropout_key, state.step)
        value, gradients = jax.value_and_grad(loss)(state.params, batch, key)
        with jax.numpy_dtype_promotion("standard"):  # Optax mixes step counts with floats.
            updates, moments = optimizer.update(gradients, state.optimizer_state, state.params)
        params = optax.apply_updates(state.params, updates)
        return TrainState(state.step + 1, params, moments), value

    return first_state(init_key), step
