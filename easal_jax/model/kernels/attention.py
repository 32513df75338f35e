"""Multi-head self-attention, by the fastest method for the device."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from easal_jax.model.kernels.fused_attention import attend_fused, can_fuse
from easal_jax.model.method import Method, precision_of

# One head's scores for so many queries stay in cache, and are still worth sharing between cores.
_QUERIES_PER_TILE = 352


def attend(queries: Array, keys: Array, values: Array, method: Method) -> Array:
    """`softmax(q . k / sqrt(channels)) . v`, with each [batch, tokens, heads, channels]."""
    if method == "tiled":
        return _attend_in_tiles(queries * queries.shape[-1] ** -0.5, keys, values)
    if method == "fused_bfloat16" and can_fuse(queries):
        return attend_fused(queries, keys, values)
    with jax.default_matmul_precision(precision_of(method)), jax.numpy_dtype_promotion("standard"):
        return jax.nn.dot_product_attention(queries, keys, values)


def _attend_in_tiles(queries: Array, keys: Array, values: Array) -> Array:
    """One head and one tile of queries at a time."""
    batch, tokens, heads, channels = queries.shape
    count = max(1, round(tokens / _QUERIES_PER_TILE))
    padded = jnp.pad(queries, ((0, 0), (0, -tokens % count), (0, 0), (0, 0)))
    tiles = padded.swapaxes(1, 2).reshape(batch * heads, count, -1, channels)
    keys = lax.collapse(keys.transpose(0, 2, 3, 1), 0, 2)
    values = lax.collapse(values.swapaxes(1, 2), 0, 2)
    attended = lax.map(_one_head, (tiles, keys, values))
    return attended.reshape(batch, heads, -1, channels).swapaxes(1, 2)[:, :tokens]


def _one_head(parts: tuple[Array, Array, Array]) -> Array:
    """Queries [tiles, queries, channels], keys [channels, tokens], values [tokens, channels]."""
    tiles, keys, values = parts

    @jax.checkpoint
    def one_tile(queries: Array) -> Array:
        # With a row a query, XLA fuses the first product, the maximum and the exponential.
        scores = queries @ keys
        weights = jnp.exp(scores - lax.stop_gradient(scores.max(axis=1, keepdims=True)))
        return weights @ values / weights.sum(axis=1, keepdims=True)

    return lax.map(one_tile, tiles)
