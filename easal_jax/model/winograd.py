"""3x3 convolutions by Winograd's F(6x6, 3x3): a fifth of the direct form's multiplications.

Each 8x8 input tile `d` gives a 6x6 output tile `A (G g G' * B d B') A'` for a kernel `g`. Summed
over channels, the product in the middle is 64 matrix products, and the rest is memory traffic. So
a layer runs in bands of rows that fit the processor's cache, and never pads or crops a whole map.

The exact form of each transform matters. XLA fuses neighbouring elementwise stages, through
`optimization_barrier` too, and then recomputes the first for each tap of the second, which is ten
times slower. It does not fuse through a stack, so every stage but the last ends in one.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

TILE = 6
TAPS = TILE + 2
# Enough rows for the matrix products to repay packing the weights; few enough to stay in cache.
_TILES_PER_BAND = {64: 134, 128: 134, 256: 170, 512: 250}
# With so few input channels, the transforms would cost more than they save.
MIN_CHANNELS = 4


def _evaluation(coefficients: int) -> np.ndarray:
    """Evaluates a polynomial at seven points that keep rounding errors small, and at infinity."""
    finite = np.vander([0, 1, -1, 2, -2, 0.5, -0.5], coefficients, increasing=True)
    return np.vstack([finite, np.eye(coefficients)[-1]])


def _matrices() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """B, G and A. Scaling B's rows to end in 1 makes its entries exact, and saves products."""
    interpolation = np.linalg.inv(_evaluation(TAPS)).T.round(12)
    scale = np.array([[row[row != 0][-1]] for row in interpolation])
    return (interpolation / scale).round(6), _evaluation(3) * scale, _evaluation(TILE).T


_INPUT, _KERNEL, _OUTPUT = _matrices()


class Rows(NamedTuple):
    """A feature map that is read a band at a time.

    Attributes:
        read: `read(start, count)` is [count, width, channels]; rows outside the map hold anything.
        height: The map's rows.
        width: Its columns.
    """

    read: Callable[[Array, int], Array]
    height: int
    width: int


def transform_kernel(kernel: Array) -> Array:
    """[3, 3, in, out] to [8, 8, in, out]. Do it once where the weights are fixed."""
    both_axes = np.kron(_KERNEL, _KERNEL).astype(np.float32)
    flat = jnp.matmul(both_axes, kernel.reshape(9, -1), precision="highest")
    return flat.reshape(TAPS, TAPS, *kernel.shape[2:])


def conv_block(image: Array, layers: Sequence[tuple[Array, Array]], pool: bool) -> Array:
    """`conv.conv_block` for one [height, width, channels] float32 image."""
    rows = _stored(image, image.shape[0])
    for index, (kernel, bias) in enumerate(layers, start=1):
        last = index == len(layers)
        if kernel.shape[2] < MIN_CHANNELS and not last:
            rows = _direct_on_demand(rows, kernel, bias)
            continue
        transformed = kernel if kernel.shape[0] == TAPS else transform_kernel(kernel)
        maps = _layer(rows, transformed, bias, pool and last)
        rows = _stored(maps, _ceil_div(rows.height, 2) if pool and last else rows.height)
    return maps[: rows.height]


def _ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def _stored(maps: Array, height: int) -> Rows:
    def read(start: Array, count: int) -> Array:
        return maps.at[start + np.arange(count)].get(mode="clip", wrap_negative_indices=False)

    return Rows(read, height, maps.shape[1])


def _read_padded(rows: Rows, start: Array, count: int, width: int) -> Array:
    """Rows `start - 1` to `start + count` and columns -1 to `width`, with zeros outside the map."""
    index = start + np.arange(-1, count + 1)
    inside = (index >= 0) & (index < rows.height)
    band = jnp.where(inside[:, None, None], rows.read(start - 1, count + 2), 0)
    return lax.pad(band, np.float32(0), [(0, 0, 0), (1, width - rows.width + 1, 0), (0, 0, 0)])


def _direct_on_demand(rows: Rows, kernel: Array, bias: Array) -> Rows:
    """The first layer, computed as the next reads it: its output is the network's largest."""

    def read(start: Array, count: int) -> Array:
        band = _read_padded(rows, start, count, rows.width)
        shifted = [band[y : y + count, x : x + rows.width] for y in range(3) for x in range(3)]
        patches = jnp.concatenate(shifted, axis=-1).reshape(count * rows.width, -1)
        output = patches @ kernel.reshape(patches.shape[1], -1)
        return jnp.maximum(output.reshape(count, rows.width, -1) + bias[None, None], 0)

    return rows._replace(read=read)


def _layer(rows: Rows, kernel: Array, bias: Array, pool: bool) -> Array:
    """Convolution, bias, ReLU and pooling. The last band may leave spare rows at the end."""
    tiles_down, tiles_across = _ceil_div(rows.height, TILE), _ceil_div(rows.width, TILE)
    tiles_per_band = _TILES_PER_BAND.get(kernel.shape[3], max(_TILES_PER_BAND.values()))
    wanted_bands = max(1, round(tiles_down * tiles_across / tiles_per_band))
    band_height = TILE * _ceil_div(tiles_down, wanted_bands)

    def band(start: Array) -> Array:
        padded = _read_padded(rows, start, band_height, TILE * tiles_across)
        # One row frequency at a time, so that only an eighth of the products is live.
        by_frequency = lax.map(_convolve_along_rows, (_to_frequencies(padded, axis=0), kernel))
        if pool:
            return _finish_pooled(by_frequency, bias, rows.height - start, rows.width)
        return jnp.maximum(_finish_rows(_OUTPUT, by_frequency[:, :, : rows.width], bias), 0)

    bands = lax.map(band, np.arange(0, rows.height, band_height))
    return bands.reshape(-1, *bands.shape[-2:])


def _combine(matrix: np.ndarray, parts: Sequence[Array], axis: int) -> Array:
    """`matrix @ parts` as additions and scalings, stacked on `axis`."""
    sums = []
    for row in matrix.astype(np.float32):
        terms = [
            part if weight == 1 else lax.mul(weight, part)
            for weight, part in zip(row, parts, strict=True)
            if weight
        ]
        sums.append(lax.expand_dims(functools.reduce(lax.add, terms), [axis]))
    return lax.concatenate(sums, axis)


def _to_frequencies(padded: Array, axis: int) -> Array:
    """Cuts `axis` into overlapping tiles and transforms each; the frequency axis comes first."""
    span = padded.shape[axis] - TAPS + 1
    taps = [lax.slice_in_dim(padded, tap, tap + span, TILE, axis) for tap in range(TAPS)]
    return _combine(_INPUT, taps, axis=0)


def _convolve_along_rows(rows_and_kernel: tuple[Array, Array]) -> Array:
    """[tiles down, padded width, in] and [8, in, out] to [tiles down, width, out]."""
    rows, kernel = rows_and_kernel
    products = _to_frequencies(rows, axis=1).reshape(TAPS, -1, kernel.shape[1]) @ kernel
    columns = _combine(_OUTPUT, jnp.unstack(products), axis=1)
    return columns.reshape(rows.shape[0], -1, kernel.shape[2])


@functools.partial(jax.jit, inline=True)
def _finish_rows(matrix: np.ndarray, by_frequency: Array, bias: Array) -> Array:
    """[8, tiles down, width, out] to [tiles down, rows of `matrix`, width, out], with the bias."""
    weights = jnp.unstack(jnp.asarray(matrix, jnp.float32).T[:, None, :, None, None])
    parts = jnp.unstack(by_frequency[:, :, None])
    return functools.reduce(lax.add, map(lax.mul, weights, parts), bias[None, None, None])


def _finish_pooled(by_frequency: Array, bias: Array, rows_left: Array, width: int) -> Array:
    """The last transform, ReLU and 2x2 max pooling (rounding up) in one pass."""
    tiles_down, pooled_width = by_frequency.shape[1], _ceil_div(width, 2)
    even_rows = np.arange(0, tiles_down * TILE, 2).reshape(tiles_down, -1, 1, 1)
    even_columns = np.arange(0, width, 2).reshape(1, 1, -1, 1)
    pooled = jnp.float32(0)
    for right in (0, 1):
        columns = lax.slice_in_dim(by_frequency, right, 2 * pooled_width, 2, axis=2)
        for down in (0, 1):
            corner = _finish_rows(_OUTPUT[down::2], columns, bias)
            if down:
                corner = jnp.where(even_rows + 1 < rows_left, corner, 0)
            if right and width % 2:
                corner = jnp.where(even_columns + 1 < width, corner, 0)
            pooled = lax.max(pooled, corner)
    return pooled
