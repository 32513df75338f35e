"""How a trunk computes, which changes its speed and, but for rounding, not its result."""

from typing import Literal

import jax
import jax.numpy as jnp

# `tiled` is float32 in pieces that fit a CPU's cache: Winograd convolutions, blocked attention.
Method = Literal["tiled", "direct", "direct_bfloat16"]


def fastest_method() -> Method:
    """Tiles on a CPU, which is short of arithmetic; direct bfloat16 on GPUs and TPUs."""
    return "tiled" if jax.default_backend() == "cpu" else "direct_bfloat16"


def dtype_of(method: Method) -> jax.typing.DTypeLike:
    """The type of the activations and products."""
    return jnp.bfloat16 if method == "direct_bfloat16" else jnp.float32


def precision_of(method: Method) -> str | None:
    """Accelerators would otherwise round the factors of float32 products."""
    return "highest" if method == "direct" else None
