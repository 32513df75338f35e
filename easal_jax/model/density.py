"""Turns features into a density at the photograph's own size."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from easal_jax.model.config import ReadoutConfig
from easal_jax.model.fusion import Scene
from easal_jax.model.readout import Readout
from easal_jax.model.resizing import resize_by_products

_SMOOTHING_SCALE = 4
# Removes the checkerboard that the readout's upsampling leaves, and little else.
_NOTCH = np.array([-1, 4, 10, 4, -1]) / 16


@jax.jit(static_argnames="config")
def read_out(
    config: ReadoutConfig, params: dict[str, Any], features: Array, scene: Scene | None = None
) -> Array:
    """Densities on a fixed grid, so that a new size of photograph compiles nothing."""
    log_density, _ = Readout(config).apply({"params": params}, features, scene)
    return smooth_density(log_density)


def smooth_density(log_density: Array) -> Array:
    """The readout's output [batch, rows, columns], as a density on a finer grid."""
    batch, rows, columns = log_density.shape
    log_density = jnp.einsum(
        "ir,brc,jc->bij", _notch(rows), log_density, _notch(columns), precision="highest"
    )
    # Cubic interpolation of the logarithm is smooth, and can give no negative density.
    finer = (batch, rows * _SMOOTHING_SCALE, columns * _SMOOTHING_SCALE)
    return jax.nn.softmax(jax.image.resize(log_density, finer, "cubic"), axis=(1, 2))


@jax.jit(static_argnames="config")
def gate_opening(config: ReadoutConfig, params: dict[str, Any], scene: Scene) -> Array:
    """The gate [batch] of a readout that has a sentiment branch. It needs no features."""
    return Readout(config).bind({"params": params}).fusion.opening(scene)


def resize_density(density: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The float32 density at (height, width), summing to 1."""
    resized = resize_by_products(density, size)
    resized /= resized.sum()
    return resized


def _notch(size: int) -> np.ndarray:
    """The filter as a matrix, with a mirrored border."""
    unit = np.pad(np.eye(size), ((2, 2), (0, 0)), "reflect")
    return np.tensordot(_NOTCH, [unit[tap : tap + size] for tap in range(5)], 1).astype(np.float32)
