"""A block of 3x3 convolutions, by the fastest method for the device."""

from collections.abc import Sequence

import flax.linen as nn
from jax import Array, lax

from easal_jax.model import winograd
from easal_jax.model.method import Method, dtype_of, precision_of


def prepare_kernel(kernel: Array, method: Method) -> Array:
    """The form of a fixed [3, 3, in, out] kernel that saves `conv_block` work on every call."""
    if method == "tiled" and kernel.shape[2] >= winograd.MIN_CHANNELS:
        return winograd.transform_kernel(kernel)
    return kernel.astype(dtype_of(method))


def conv_block(
    images: Array, layers: Sequence[tuple[Array, Array]], *, pool: bool, method: Method
) -> Array:
    """Same-padded convolutions, each with its bias and a ReLU, then 2x2 max pooling if `pool`.

    Args:
        images: [batch, height, width, channels].
        layers: Each layer's kernel, plain or from `prepare_kernel`, and bias.
        pool: Pooling rounds odd sizes up, as Caffe's does.
        method: How to convolve.
    """
    dtype = dtype_of(method)
    maps = images.astype(dtype)
    if method == "tiled":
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
            precision=precision_of(method),
        )
        maps = nn.relu(maps + bias.astype(dtype)[None, None, None])
    return nn.max_pool(maps, (2, 2), (2, 2), padding="SAME") if pool else maps
