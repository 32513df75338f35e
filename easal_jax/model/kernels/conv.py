"""A block of 3x3 convolutions, by the fastest method for the device."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array

from easal_jax.model.kernels import winograd
from easal_jax.model.kernels.direct_conv import convolve_directly
from easal_jax.model.kernels.winograd_gradient import convolve
from easal_jax.model.kernels.winograd_rows import Kernel, Layer
from easal_jax.model.method import Method, dtype_of

# With fewer input channels, Winograd's transforms would cost more than they save.
_MIN_CHANNELS = 4


def prepare_kernel(kernel: Array, method: Method) -> Kernel:
    """The form of a fixed [3, 3, in, out] kernel that saves `conv_block` work on every call."""
    if method == "tiled" and kernel.shape[2] >= _MIN_CHANNELS:
        return winograd.transform_kernel(kernel)
    return kernel.astype(dtype_of(method))


def conv_block(images: Array, layers: Sequence[Layer], *, pool: bool, method: Method) -> Array:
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
        return _tiled_on_each_device(maps, layers, pool)
    for kernel, bias in layers:
        maps = convolve_directly(maps, jnp.asarray(kernel), bias, method)
    return _max_pool(maps) if pool else maps


def _max_pool(maps: Array) -> Array:
    """For maps of at least zero. The gradient of `nn.max_pool` is a scatter, which is slow."""
    batch, height, width, channels = maps.shape
    even = jnp.pad(maps, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)])
    return even.reshape(batch, even.shape[1] // 2, 2, -1, 2, channels).max(axis=(2, 4))


def _tiled_on_each_device(images: Array, layers: Sequence[Layer], pool: bool) -> Array:
    """XLA cannot split a loop over a sharded batch: left to it, every device runs every image."""
    run = functools.partial(_tiled_batch, pool=pool)
    mesh = jax.typeof(images).sharding.mesh
    if mesh.size > 1 and not mesh.manual_axes and len(images) % mesh.size == 0:
        batch = jax.P(mesh.axis_names)
        specs = batch, jax.P()
        run = jax.shard_map(run, mesh=mesh, in_specs=specs, out_specs=batch, check_vma=False)
    return run(images, layers)


def _tiled_batch(maps: Array, layers: Sequence[Layer], pool: bool) -> Array:
    height, direct = maps.shape[1], list[Layer]()
    for index, (kernel, bias) in enumerate(layers, start=1):
        last = index == len(layers)
        is_narrow = not isinstance(kernel, tuple) and kernel.shape[2] < _MIN_CHANNELS
        if is_narrow and not last:
            direct.append((kernel, bias))
        else:
            maps, direct = convolve(maps, direct, (kernel, bias), height, pool and last), []
    return maps[:, : -(-height // 2) if pool else height]
