"""A model's prediction as one pure function of arrays, for JAX's transformations."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from easal_jax.base.images import Size
from easal_jax.model.density import smooth_density
from easal_jax.model.easal import EASal
from easal_jax.model.parts import Parts, Seen, place_preference, plan_parts
from easal_jax.model.weights import Params


@jax.jit(static_argnames="module")
def log_density(
    module: EASal, params: Params, images: Array, neutral_bias: np.ndarray | None
) -> Array:
    """Images [batch, height, width, 3], from 0 to 255, to log-densities [batch, height, width]."""
    chex.assert_shape(images, (None, None, None, 3))
    batch, height, width, _ = images.shape
    if parts := plan_parts(module.config.trunk, (height, width)):
        of_one = functools.partial(density_in_parts, module, params, neutral_bias, parts)
        grids = jax.lax.map(of_one, images)
    else:
        grids = _see_whole(module, params, images).densities
    density = jax.image.resize(grids, (batch, height, width), "linear")
    density /= density.sum(axis=(1, 2), keepdims=True)
    return jnp.log(jnp.maximum(density, jnp.finfo(density.dtype).tiny))


def density_in_parts(
    module: EASal, params: Params, neutral_bias: np.ndarray | None, parts: Parts, image: Array
) -> Array:
    """One long image [height, width, 3] to its density, on a grid as fine as its parts'."""
    shape = parts.joined(parts.size)
    resized = _resized(image[None], shape)[0]
    cut = jnp.stack([resized[window] for window in parts.windows(shape)])

    # One at a time, and computed again for a gradient, so that memory is that of one part.
    @jax.checkpoint
    def see_part(part: Array) -> Seen:
        seen = _see_whole(module, params, part[None])
        return Seen(seen.densities[0], seen.log_pulls[0])

    whole = _see_whole(module, params, image[None]).densities[0] if parts.share < 1 else None
    preference = place_preference(params["readout"], neutral_bias)
    return jnp.asarray(parts.join(jax.lax.map(see_part, cut), preference, whole))


def _see_whole(module: EASal, params: Params, images: Array) -> Seen:
    size = module.config.trunk.input_size((images.shape[1], images.shape[2]))
    on_grid, named = module.apply({"params": params}, _resized(images, size))
    return Seen(smooth_density(on_grid), named["log_pull"])


def _resized(images: Array, size: Size) -> Array:
    return jax.image.resize(images.astype(jnp.float32), (len(images), *size, 3), "linear")
