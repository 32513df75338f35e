"""Multi-head self-attention, by the fastest method for the device."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from easal_jax.model.method import Method, precision_of


def attend(queries: Array, keys: Array, values: Array, method: Method) -> Array:
    """`softmax(q . k / sqrt(channels)) . v`, with each [batch, tokens, heads, channels]."""
    if method != "tiled":
        with (
            jax.default_matmul_precision(precision_of(method)),
            jax.numpy_dtype_promotion("standard"),
        ):
            return jax.nn.dot_product_attention(queries, keys, values)
    batch, tokens, heads, channels = queries.shape
    by_head = [
        part.swapaxes(1, 2).reshape(batch * heads, tokens, channels)
        for part in (queries * channels**-0.5, keys, values)
    ]
    attended = lax.map(lambda parts: _one_head(*parts), by_head)
    return attended.reshape(batch, heads, tokens, channels).swapaxes(1, 2)


def _one_head(queries: Array, keys: Array, values: Array) -> Array:
    scores = queries @ keys.T
    weights = jnp.exp(scores - lax.stop_gradient(scores.max(axis=-1, keepdims=True)))
    return weights @ values / weights.sum(axis=-1, keepdims=True)
