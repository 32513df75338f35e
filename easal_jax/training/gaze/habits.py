"""What sets each of several datasets apart: its own centre bias, and the sharpness of its maps.

Both are learned as departures from the datasets' mean. So the readout itself is that mean, and
prediction and adaptation need nothing from here.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from easal_jax.model.centre_bias import spread_bias
from easal_jax.model.config import ReadoutConfig
from easal_jax.model.weights import Params

# Where they stand among the trained parameters, beside `trunk` and `readout`.
HABITS = "habits"


def fresh_habits(datasets: int, readout: ReadoutConfig) -> Params:
    """Those of datasets that do not differ yet."""
    return {
        "centre_bias": np.zeros((datasets, *readout.centre_bias_grid), np.float32),
        "log_sharpness": np.zeros(datasets, np.float32),
    }


def with_habits(habits: Params, log_densities: Array, datasets: Array) -> Array:
    """`log_softmax(sharpness * log_density + centre_bias)`, with each image's own dataset's.

    Args:
        habits: As from `fresh_habits`.
        log_densities: [members, batch, rows, columns].
        datasets: [batch]: each image's place among the datasets.
    """
    sharpness, coarse_bias = _departures(habits)
    grid = log_densities.shape[2], log_densities.shape[3]
    bias = jax.vmap(lambda coarse: spread_bias(coarse, grid))(coarse_bias[datasets])
    logits = sharpness[datasets][None, :, None, None] * log_densities + bias[None]
    return jax.nn.log_softmax(logits, axis=(2, 3))


def describe_habits(habits: Params, names: Sequence[str]) -> dict[str, Any]:
    """For a run's record: by dataset, the factor and the term in `with_habits`."""
    sharpness, coarse_bias = _departures(habits)
    return {
        name: {"sharpness": float(factor), "centre_bias": spread_bias(bias, bias.shape).tolist()}
        for name, factor, bias in zip(names, sharpness, coarse_bias, strict=True)
    }


def _departures(habits: Params) -> tuple[Array, Array]:
    log_sharpness, bias = habits["log_sharpness"], habits["centre_bias"]
    return jnp.exp(log_sharpness - log_sharpness.mean()), bias - bias.mean(axis=0, keepdims=True)
