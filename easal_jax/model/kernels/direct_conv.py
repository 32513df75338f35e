"""A 3x3 convolution with its bias and ReLU, in a form that cuDNN computes in one kernel."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from easal_jax.model.method import Method, precision_of

_COLOURS = 3
_STRIP = 8  # Pixels. With a neighbour on each side they have 30 values, which are padded to 32.
_STRIP_VALUES = 32


def convolve_directly(maps: Array, kernel: Array, bias: Array, method: Method) -> Array:
    """Same-padded, of [batch, height, width, channels], in the type of `maps`."""
    kernel, bias = kernel.astype(maps.dtype), bias.astype(maps.dtype)
    if method == "fused_bfloat16" and maps.shape[-1] == _COLOURS:
        return _convolve_in_strips(maps, kernel, bias)
    return _layer(maps, kernel, bias, precision_of(method))


def _layer(maps: Array, kernel: Array, bias: Array, precision: str | None = None) -> Array:
    layout = "NHWC", "HWIO", "NHWC"
    maps = lax.conv_general_dilated(
        maps, kernel, (1, 1), "SAME", dimension_numbers=layout, precision=precision
    )
    return _relu(maps + bias[None, None, None])


def _convolve_in_strips(images: Array, kernel: Array, bias: Array) -> Array:
    """Three channels are too few for a GPU's matrix units, so a strip of pixels counts as one."""
    batch, height, width, _ = images.shape
    padded = jnp.pad(images, [(0, 0), (0, 0), (1, -width % _STRIP + _STRIP - 1), (0, 0)])
    strips = padded.reshape(batch, height, -1, _STRIP * _COLOURS)
    overlap = strips[:, :, 1:, : _STRIP_VALUES - _STRIP * _COLOURS]
    windows = jnp.concatenate([strips[:, :, :-1], overlap], axis=-1)

    rows = kernel.reshape(3, 1, 3 * _COLOURS, -1)
    spare = _STRIP_VALUES - 3 * _COLOURS
    shifted = [
        jnp.pad(rows, [(0, 0), (0, 0), (start, spare - start), (0, 0)])
        for start in range(0, _STRIP * _COLOURS, _COLOURS)
    ]
    maps = _layer(windows, jnp.concatenate(shifted, axis=-1), jnp.tile(bias, _STRIP))
    return maps.reshape(batch, height, -1, len(bias))[:, :, :width]


@jax.custom_jvp
def _relu(values: Array) -> Array:
    return jnp.maximum(values, 0)


@_relu.defjvp
def _relu_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """`nn.relu` looks at its input here, which a fused kernel does not keep."""
    output = _relu(*primals)
    return output, jnp.where(output > 0, tangents[0], 0)
