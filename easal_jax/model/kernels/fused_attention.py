"""cuDNN's attention, which never writes the scores of all pairs of tokens to memory."""

import jax
import jax.numpy as jnp
from jax import Array

_WIDEST_HEAD = 128
_HEAD_UNIT = 8


def can_fuse(queries: Array) -> bool:
    """Whether cuDNN has a kernel for heads of this width. Those of the pretrained trunks fit."""
    channels = queries.shape[-1]
    return channels <= _WIDEST_HEAD and channels % _HEAD_UNIT == 0


def attend_fused(queries: Array, keys: Array, values: Array) -> Array:
    """As `attend`, in bfloat16. It has a gradient, but no `jvp`, and `jax.export` refuses it."""
    batch, tokens = queries.shape[:2]
    parts, lengths = [queries, keys, values], None
    if tokens % 2:  # JAX refuses the gradient for an odd number. No query sees the extra key.
        parts = [jnp.pad(part, [(0, 0), (0, 1), (0, 0), (0, 0)]) for part in parts]
        lengths = jnp.full(batch, tokens, jnp.int32)
    with jax.numpy_dtype_promotion("standard"):
        attended = jax.nn.dot_product_attention(
            parts[0], parts[1], parts[2], key_value_seq_lengths=lengths, implementation="cudnn"
        )
    return attended[:, :tokens]
