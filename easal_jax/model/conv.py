"""A block of 3x3 convolutions, by the fastest method for the device."""

from collections.abc import Sequence
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from easal_jax.model import winograd

ConvMethod = Literal["winograd", "direct", "direct_bfloat16"]


def fastest_method() -> ConvMethod:
    """Winograd on a CPU, which is short of arithmetic; direct bfloat16 on GPUs and TPUs."""
    return "winograd" if jax.default_backend() == "cpu" else "direct_bfloat16"


def prepare_kernel(kernel: Array, method: ConvMethod) -> Array:
    """The form of a fixed [3, 3, in, out] kernel that saves `conv_block` work on every call."""
    if method == "winograd" and kernel.shape[2] >= winograd.MIN_CHANNELS:
        return winograd.transform_kernel(kernel)
    return kernel.astype(_dtype(method))


def conv_block(
    images: Array, layers: Sequence[tuple[Array, Array]], *, pool: bool, method: ConvMethod
) -> Array:
    """Same-padded convolutions, each with its bias and a ReLU, then 2x2 max pooling if `pool`.

    Args:
        images: [batch, height, width, channels].
        layers: Each layer's kernel, plain or from `prepare_kernel`, and bias.
        pool: Pooling rounds odd sizes up, as Caffe's does.
        method: How to convolve.
    """
    dtype = _dtype(method)
    maps = images.astype(dtype)
    if method == "winograd":
        if len(maps) == 1:  # A loop would copy the image in and the maps out.
            return winograd.conv_block(maps[0], layers, pool)[None]
        return lax.map(lambda image: winograd.conv_block(image, layers, pool), maps)
    for kernel, bias in layers:
        maps = lax.conv_general_dilated(
            maps,
            kernel.astype(dtype),
            window_strides=(1, 1),
            padding="SAME",
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision="highest" if method == "direct" else None,
        )
        maps = nn.relu(maps + bias.astype(dtype)[None, None, None])
    return nn.max_pool(maps, (2, 2), (2, 2), padding="SAME") if pool else maps


def _dtype(method: ConvMethod) -> jax.typing.DTypeLike:
    return jnp.bfloat16 if method == "direct_bfloat16" else jnp.float32
