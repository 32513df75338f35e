"""A Winograd layer with its gradients, at twice the cost of the layer alone.

The input's gradient is the convolution of the output's gradient `e` with the flipped kernel. That
is linear in the kernel, so the flipped kernel's gradient is `G' (A' x A * B e B') G`, summed over
the tiles `x` of the input. Both use `B e B'`, which is computed once.

The backward pass names every gradient. Under `jit`, those that nothing uses (the image's, a frozen
layer's) are never computed.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from easal_jax.model.kernels import winograd
from easal_jax.model.kernels.winograd import KERNEL, NO_WINNER, OUTPUT, TAPS, to_tiles
from easal_jax.model.kernels.winograd_rows import Band, Layer, Rows, rows_of, take_rows

_FLIPPED_KERNEL = KERNEL[:, ::-1]


@functools.partial(jax.custom_vjp, nondiff_argnames=("height", "pool"))
def convolve(maps: Array, direct: Sequence[Layer], layer: Layer, height: int, pool: bool) -> Array:
    """`winograd.layer` on `rows_of(image, height, direct)`, for each image of a batch.

    Nothing may read the result's spare rows. The loop over images is inside the rule, since JAX
    would otherwise hoist the kernel's transform out of it, and store the whole.
    """
    return _forward(maps, direct, layer, height, pool)[0]


def _forward(
    maps: Array, direct: Sequence[Layer], layer: Layer, height: int, pool: bool
) -> tuple[Array, Any]:
    def one_image(image: Array) -> tuple[Array, Array | None]:
        return winograd.layer(rows_of(image, height, direct), *layer, pool)

    output, winners = lax.map(one_image, maps)
    return output, (maps, direct, layer[0], winners if pool else output)


def _backward(height: int, pool: bool, kept: Any, gradient: Array) -> tuple[Array, Any, Layer]:
    maps, direct, given_kernel, outcome = kept
    kernel, to_given_form = jax.vjp(winograd.plain_kernel, given_kernel)
    passed = jnp.where(outcome != NO_WINNER if pool else outcome > 0, gradient, 0)
    of_bias = passed[:, : -(-height // 2) if pool else height].sum(axis=(0, 1, 2))

    def one_image(parts: tuple[Array, Array, Array]) -> tuple[Array, Any]:
        image, passed, winners = parts
        width = image.shape[1]
        errors = _unpooled(passed, winners, height, width) if pool else rows_of(passed, height)
        return _image_gradients(image, direct, kernel, errors)

    of_maps, of_weights = lax.map(one_image, (maps, passed, outcome))
    of_direct, of_kernel = jax.tree.map(lambda each: each.sum(axis=0), of_weights)
    return of_maps, of_direct, (to_given_form(of_kernel)[0], of_bias)


convolve.defvjp(_forward, _backward)


def _image_gradients(
    maps: Array, direct: Sequence[Layer], kernel: Array, errors: Rows
) -> tuple[Array, Any]:
    """The gradient of one image's `maps`, and those of `direct` and `kernel` as a pair."""
    height, width, channels = errors.height, errors.width, kernel.shape[2]
    starts, band_height, band_width = winograd.plan_bands(errors, kernel.shape[3])
    flipped = kernel.swapaxes(2, 3)

    def one_band(totals: Any, start: Any) -> tuple[Any, Any]:
        def read(maps: Array, direct: Sequence[Layer]) -> tuple[Array, Band]:
            band = rows_of(maps, height, direct).band(start, band_height)
            return band.maps, band

        of_source, sums = totals
        _, through_direct, inputs = jax.vjp(read, maps, direct, has_aux=True)
        band_errors = errors.band(start - 1, band_height + 2)
        add = functools.partial(_add_frequency, inputs, band_errors, flipped, band_width)
        sums = lax.fori_loop(0, TAPS, add, sums)
        no_bias = jnp.zeros(channels, jnp.float32)
        of_inputs = winograd.finish_rows(OUTPUT, sums.of_inputs, no_bias, slice(width))
        if not direct:
            return (None, sums), of_inputs
        # The direct layers' output is never stored, so neither is its gradient.
        of_inputs = jnp.where(inputs.inside[:, None, None], lax.collapse(of_inputs, 0, 2), 0)
        return (jax.tree.map(jnp.add, of_source, through_direct(of_inputs)), sums), None

    of_source = jax.tree.map(jnp.zeros_like, (maps, direct)) if direct else None
    sums = _Sums(jnp.zeros_like(kernel), winograd.empty_band(band_height, band_width, channels))
    (of_source, sums), bands = lax.scan(one_band, (of_source, sums), starts)
    if of_source is None:
        rows = lax.collapse(bands, 0, 3)
        fitted = [(0, len(maps) - len(rows), 0), (0, 0, 0), (0, 0, 0)]
        of_source = lax.pad(rows, np.float32(0), fitted), direct
    of_maps, of_direct = of_source
    return of_maps, (of_direct, sums.of_kernel)


class _Sums(NamedTuple):
    """The kernel's gradient so far, and the band's inputs' gradient by row frequency."""

    of_kernel: Array
    of_inputs: Array


def _add_frequency(
    inputs: Band, errors: Band, flipped: Array, width: int, frequency: Array, sums: _Sums
) -> _Sums:
    """`flipped` is the kernel as [3, 3, out, in]."""
    error_tiles = to_tiles(errors, frequency, width)
    of_tiles = winograd.multiply(error_tiles, flipped, frequency, _FLIPPED_KERNEL)
    input_tiles = to_tiles(inputs, frequency, width, OUTPUT.T)
    products = jnp.einsum("fti,fto->fio", input_tiles, error_tiles)
    columns = winograd.combine(_FLIPPED_KERNEL.T, jnp.unstack(products))
    rows = jnp.asarray(_FLIPPED_KERNEL, jnp.float32)[frequency]
    of_kernel = sums.of_kernel + rows[:, None, None, None] * columns[None]
    return _Sums(of_kernel, winograd.store_columns(sums.of_inputs, frequency, of_tiles))


def _unpooled(gradient: Array, winners: Array, height: int, width: int) -> Rows:
    """Sends each pooled gradient back to the corner that won."""

    def read(start: Array, count: int) -> Array:
        index = start + np.arange(count)
        corners = (2 * (index % 2)[:, None] + np.arange(2)[None]).astype(winners.dtype)
        won = take_rows(winners, index // 2)[:, :, None] == corners[:, None, :, None]
        spread = jnp.where(won, take_rows(gradient, index // 2)[:, :, None], 0)
        return lax.collapse(spread, 1, 3)[:, :width]

    return Rows(read, height, width)
