"""Turns features into a density at the photograph's own size."""

from typing import Any

import jax
import numpy as np
from jax import Array

from easal_jax.images import resize
from easal_jax.model.config import ReadoutConfig
from easal_jax.model.fusion import Scene
from easal_jax.model.readout import Readout

_SMOOTHING_SCALE = 4


@jax.jit(static_argnames="config")
def read_out(
    config: ReadoutConfig, params: dict[str, Any], features: Array, scene: Scene | None = None
) -> Array:
    """Densities on a fixed grid, so that a new size of photograph compiles nothing."""
    log_density, _ = Readout(config).apply({"params": params}, features, scene)
    batch, rows, columns = log_density.shape
    # Cubic interpolation of the logarithm is smooth, and can give no negative density.
    finer = (batch, rows * _SMOOTHING_SCALE, columns * _SMOOTHING_SCALE)
    return jax.nn.softmax(jax.image.resize(log_density, finer, "cubic"), axis=(1, 2))


def resize_density(density: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The float32 density at (height, width), summing to 1."""
    resized = resize(density, size)
    return resized / np.float32(resized.sum(dtype=np.float64))
