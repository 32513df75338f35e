"""Saliency metrics, as the MIT/Tuebingen benchmark defines them.

`maps` and `targets` have shape (..., height, width). `points` has shape (..., fixations, 2): each
fixation's row and column, and pairs of -1 as padding. Results have shape (...).
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from easal_jax.analysis.blur import blur, fixation_map

__all__ = ["blur", "cc", "fixation_map", "nss"]
_PIXELS = (-2, -1)


@jax.jit
def nss(maps: ArrayLike, points: ArrayLike) -> jax.Array:
    """Normalised scanpath saliency: the mean of the standardised map at the fixations."""
    maps, points = _standardised(maps), jnp.asarray(points)
    flat = maps.reshape(*maps.shape[:-2], -1)
    values = jnp.take_along_axis(flat, points[..., 0] * maps.shape[-1] + points[..., 1], -1)
    return values.mean(-1, where=points[..., 0] >= 0)


@jax.jit
def cc(maps: ArrayLike, targets: ArrayLike) -> jax.Array:
    """Pearson's correlation with the fixation map."""
    return (_standardised(maps) * _standardised(targets)).mean(_PIXELS)


def _standardised(maps: ArrayLike) -> jax.Array:
    maps = jnp.asarray(maps, jnp.float32)
    maps -= maps.min(_PIXELS, keepdims=True)
    spread = maps.std(_PIXELS, keepdims=True)
    return (maps - maps.mean(_PIXELS, keepdims=True)) / jnp.where(spread > 0, spread, 1)
