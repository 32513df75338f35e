"""Fits the scanpath network by maximum likelihood."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.nn import logsumexp
from jax.scipy.stats import logistic
from ml_collections import ConfigDict

from easal_jax.model.scanpaths.inputs import Nodes
from easal_jax.model.scanpaths.network import (
    Outlook,
    ScanpathConfig,
    apply_network,
    init_scanpath_network,
)
from easal_jax.model.weights import Params
from easal_jax.training.engine.loop import Course, run_course
from easal_jax.training.engine.state import TrainState
from easal_jax.training.scanpaths.examples import CORNERS, Steps, StepSupply

_WARM_UP_SHARE = 0.05
_CLIP_NORM = 1.0


def fit_scanpaths(
    network: ScanpathConfig, supply: StepSupply, config: ConfigDict, progress: bool = False
) -> Params:
    """The trained parameters."""
    steps = math.ceil(config.epochs * len(supply) / config.batch_size)
    warm_up = int(_WARM_UP_SHARE * steps)
    rate = optax.warmup_cosine_decay_schedule(0.0, config.learning_rate, warm_up, steps)
    optimizer = optax.chain(
        optax.clip_by_global_norm(_CLIP_NORM), optax.adamw(rate, weight_decay=config.weight_decay)
    )

    @jax.jit
    def start(key: Array) -> TrainState:
        params = init_scanpath_network(network, key)
        return TrainState(jnp.int32(0), params, optimizer.init(params))

    def loss_of(params: Params, nodes: Nodes, batch: Steps) -> Array:
        outlook = apply_network(network, params, nodes, batch.history)
        places = place_log_likelihood(outlook, nodes, batch)
        return -(places + _duration_log_likelihood(outlook, batch.log_ms)).mean()

    @jax.jit(donate_argnums=0)
    def step(state: TrainState, batch: tuple[Nodes, Steps]) -> tuple[TrainState, Array]:
        loss, gradients = jax.value_and_grad(loss_of)(state.params, *batch)
        with jax.numpy_dtype_promotion("standard"):  # Optax mixes step counts with floats.
            updates, moments = optimizer.update(gradients, state.optimizer_state, state.params)
        params = optax.apply_updates(state.params, updates)
        return TrainState(state.step + 1, params, moments), loss

    def load(index: int) -> tuple[Nodes, Steps]:
        return supply.batch(config.batch_size, np.random.default_rng([config.seed, index]))

    first_state = jax.device_get(start(jax.random.key(config.seed)))
    course = Course(steps, first_state, load, step, "try a lower learning_rate", workers=1)
    return run_course(course, title="scanpaths", progress=progress)


def place_log_likelihood(outlook: Outlook, nodes: Nodes, steps: Steps) -> Array:
    """`NextFixation.at` for a gradient: [batch] log densities, a square degree."""
    edge = steps.half_size[:, None]
    centre = jnp.clip(steps.history.recent[:, :1] + outlook.bump_offset, -edge, edge)
    scale = outlook.bump_scale
    on_image = logistic.cdf(edge, centre, scale) - logistic.cdf(-edge, centre, scale)
    along_axes = logistic.logpdf(steps.target[:, None], centre, scale) - jnp.log(on_image)
    by_bumps = outlook.bump_logit + along_axes.sum(axis=2)
    by_corners = outlook.preference[:, :CORNERS] + steps.log_shares
    every_part = jnp.hstack([outlook.preference + nodes.log_mass, outlook.bump_logit])
    return logsumexp(jnp.hstack([by_corners, by_bumps]), axis=1) - logsumexp(every_part, axis=1)


def _duration_log_likelihood(outlook: Outlook, log_ms: Array) -> Array:
    """0 where the duration is not known."""
    known = jnp.nan_to_num(log_ms)[:, None]
    by_parts = logistic.logpdf(known, outlook.duration_centre, outlook.duration_scale)
    mixed = logsumexp(by_parts + jax.nn.log_softmax(outlook.duration_logit), axis=1)
    return jnp.where(jnp.isnan(log_ms), 0, mixed)
