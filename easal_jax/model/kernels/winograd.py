"""3x3 convolutions by Winograd's F(6x6, 3x3): a fifth of the direct form's multiplications.

Each 8x8 input tile `d` gives a 6x6 output tile `A (G g G' * B d B') A'` for a kernel `g`. Summed
over channels, the product in the middle is 64 matrix products, and the rest is memory traffic. So
a layer runs in bands of rows that fit the processor's cache.

The exact form of each transform matters. XLA fuses neighbouring elementwise stages, through
`optimization_barrier` too, and then recomputes the first for each tap of the second, which is ten
times slower. It does not fuse through a stack, a `switch` or a write into a loop's buffer, so each
stage ends in one of those.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from easal_jax.model.kernels.winograd_rows import Band, Kernel, Rows, pad_columns, take_rows

TILE = 6
TAPS = TILE + 2
# Enough rows for the matrix products to repay packing the weights; few enough to stay in cache.
_TILES_PER_BAND = {64: 134, 128: 134, 256: 170, 512: 250}
# Stands for the corner of a pooling window where none is above zero.
NO_WINNER = 4


def _evaluation(coefficients: int) -> np.ndarray:
    """Evaluates a polynomial at seven points that keep rounding errors small, and at infinity."""
    finite = np.vander([0, 1, -1, 2, -2, 0.5, -0.5], coefficients, increasing=True)
    return np.vstack([finite, np.eye(coefficients)[-1]])


def _matrices() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """B, G and A. Scaling B's rows to end in 1 makes its entries exact, and saves products."""
    interpolation = np.linalg.inv(_evaluation(TAPS)).T.round(12)
    scale = np.array([[row[row != 0][-1]] for row in interpolation])
    return (interpolation / scale).round(6), _evaluation(3) * scale, _evaluation(TILE).T


INPUT, KERNEL, OUTPUT = _matrices()


def transform_kernel(kernel: Array) -> tuple[Array, ...]:
    """[3, 3, in, out] to an [8, in, out] for each row frequency. For weights that are fixed."""
    return tuple(_mix_taps(weights, kernel) for weights in _on_both_axes(KERNEL))


def plain_kernel(kernel: Kernel) -> Array:
    """[3, 3, in, out], whether or not `kernel` is transformed."""
    if not isinstance(kernel, tuple):
        return kernel
    taps = _mix_taps(np.linalg.pinv(np.kron(KERNEL, KERNEL)), jnp.stack(kernel))
    return taps.reshape(3, 3, *taps.shape[1:])


def multiply(tiles: Array, kernel: Kernel, frequency: Array, matrix: np.ndarray = KERNEL) -> Array:
    """One row frequency's tiles [8, tiles, in] times that of the kernel: [8, tiles, out]."""
    if isinstance(kernel, tuple):
        # Indexing one stacked array would copy the weights.
        return lax.switch(frequency, [lambda part=part: tiles @ part for part in kernel])
    # One that is being trained is transformed only as needed: the whole would leave the cache.
    return tiles @ _mix_taps(jnp.asarray(_on_both_axes(matrix), jnp.float32)[frequency], kernel)


def _on_both_axes(matrix: np.ndarray) -> np.ndarray:
    """[row frequency, column frequency, 9 taps]."""
    return np.kron(matrix, matrix).reshape(TAPS, TAPS, -1)


def _mix_taps(weights: ArrayLike, kernel: Array) -> Array:
    """[mixtures, taps] and [side, side, in, out] to [mixtures, in, out]."""
    taps = kernel.reshape(len(kernel) ** 2, -1)
    mixed = jnp.matmul(jnp.asarray(weights, jnp.float32), taps, precision="highest")
    return mixed.reshape(-1, *kernel.shape[2:])


def plan_bands(rows: Rows, channels: int) -> tuple[np.ndarray, int, int]:
    """Each band's first row, and the height and width of a band, which are whole tiles."""
    tiles_down, tiles_across = _ceil_div(rows.height, TILE), _ceil_div(rows.width, TILE)
    tiles_per_band = _TILES_PER_BAND.get(channels, max(_TILES_PER_BAND.values()))
    wanted_bands = max(1, round(tiles_down * tiles_across / tiles_per_band))
    band_height = TILE * _ceil_div(tiles_down, wanted_bands)
    return np.arange(0, rows.height, band_height), band_height, TILE * tiles_across


def layer(rows: Rows, kernel: Kernel, bias: Array, pool: bool) -> tuple[Array, Array | None]:
    """Convolution, bias, ReLU and pooling. The last band may leave spare rows at the end.

    Returns:
        The maps, and with `pool` the corner that each came from, as `2 * row + column`.
    """
    starts, band_height, band_width = plan_bands(rows, len(bias))

    def one_band(by_frequency: Array, start: Array) -> tuple[Array, tuple[Array, Array | None]]:
        band = rows.band(start - 1, band_height + 2)

        def one_frequency(frequency: Array, by_frequency: Array) -> Array:
            products = multiply(to_tiles(band, frequency, band_width), kernel, frequency)
            return store_columns(by_frequency, frequency, products)

        # One row frequency at a time, so that only an eighth of the products is live.
        by_frequency = lax.fori_loop(0, TAPS, one_frequency, by_frequency)
        if pool:
            return by_frequency, _finish_pooled(by_frequency, bias, rows.height - start, rows.width)
        maps = finish_rows(OUTPUT, by_frequency, bias, slice(rows.width))
        return by_frequency, (jnp.maximum(maps, 0), None)

    buffer = empty_band(band_height, band_width, len(bias))
    _, bands = lax.scan(one_band, buffer, jnp.asarray(starts))
    return jax.tree.map(lambda part: lax.collapse(part, 0, 3), bands)


def _ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def combine(matrix: np.ndarray, parts: Sequence[Array]) -> Array:
    """`matrix @ parts` as additions and scalings, stacked on a new first axis."""
    sums = []
    for row in matrix.astype(np.float32):
        terms = [
            part if weight == 1 else lax.mul(weight, part)
            for weight, part in zip(row, parts, strict=True)
            if weight
        ]
        sums.append(lax.expand_dims(functools.reduce(lax.add, terms), [0]))
    return lax.concatenate(sums, 0)


def to_tiles(band: Band, frequency: Array, width: int, matrix: np.ndarray = INPUT) -> Array:
    """One row frequency of a band's transformed tiles: [8, tiles, channels].

    A tile is as long as a row of `matrix`. If that is 8, `band` has a row to spare at each end.
    """
    length = matrix.shape[1]
    margin = (length - TILE) // 2
    weights = jnp.asarray(matrix, jnp.float32)[frequency]

    def mix_rows(is_used: np.ndarray) -> Array:
        terms = [_weighted_tap(band, weights, tap) for tap in np.flatnonzero(is_used)]
        return pad_columns(functools.reduce(lax.add, terms), margin, width + 2 * margin)

    # Frequencies that read the same rows of a tile share a branch.
    patterns, branch_of = np.unique(matrix != 0, axis=0, return_inverse=True)
    branches = [functools.partial(mix_rows, is_used) for is_used in patterns]
    mixed = lax.switch(jnp.asarray(branch_of.ravel())[frequency], branches)
    taps = [_tap(mixed, tap, length, axis=1) for tap in range(length)]
    return lax.collapse(combine(matrix, taps), 1, 3)


def _tap(array: Array, tap: int, length: int, axis: int = 0) -> Array:
    """Element `tap` of every tile of that `length` along `axis`."""
    return lax.slice_in_dim(array, tap, tap + array.shape[axis] - length + 1, TILE, axis)


@jax.jit(static_argnames="tap")
def _weighted_tap(band: Band, weights: Array, tap: int) -> Array:
    """Row `tap` of every tile in the band, times its weight."""
    places, inside = (_tap(part, tap, len(weights)) for part in (band.places, band.inside))
    return jnp.where(inside, weights[tap], 0)[:, None, None] * take_rows(band.maps, places)


def empty_band(height: int, width: int, channels: int) -> Array:
    """The buffer that `store_columns` fills: [8, tiles down, tiles across, 6, channels]."""
    return jnp.zeros((TAPS, height // TILE, width // TILE, TILE, channels), jnp.float32)


def store_columns(by_frequency: Array, frequency: Array, products: Array) -> Array:
    """Transforms one row frequency's products [8, tiles, channels] back to columns, in place."""
    columns = _expand(OUTPUT, products).reshape(by_frequency.shape[1:])
    return lax.dynamic_update_index_in_dim(by_frequency, columns, frequency, axis=0)


def finish_rows(matrix: np.ndarray, by_frequency: Array, bias: Array, columns: slice) -> Array:
    """A full `empty_band` to [tiles down, rows of `matrix`, columns, channels], with the bias."""
    by_column = lax.collapse(by_frequency, 2, 4)
    chosen = lax.slice_in_dim(by_column, *columns.indices(by_column.shape[2]), axis=2)
    return _expand(matrix, chosen) + bias[None, None, None]


@functools.partial(jax.jit, inline=True)
def _expand(matrix: np.ndarray, parts: Array) -> Array:
    """[8, tiles, ...] to [tiles, rows of `matrix`, ...], in a form that XLA fuses."""
    weights = lax.expand_dims(jnp.asarray(matrix, jnp.float32).T, [1, *range(3, parts.ndim + 1)])
    terms = map(lax.mul, jnp.unstack(weights), jnp.unstack(parts[:, :, None]))
    return functools.reduce(lax.add, terms)


def _finish_pooled(
    by_frequency: Array, bias: Array, rows_left: Array, width: int
) -> tuple[Array, Array]:
    """The last transform, ReLU and 2x2 max pooling (rounding up) in one pass."""
    tiles_down, pooled_width = by_frequency.shape[1], _ceil_div(width, 2)
    even_rows = np.arange(0, tiles_down * TILE, 2).reshape(tiles_down, -1, 1, 1)
    even_columns = np.arange(0, width, 2).reshape(1, 1, -1, 1)
    pooled, winners = jnp.float32(0), jnp.uint8(NO_WINNER)
    for down, right in np.ndindex(2, 2):
        columns = slice(right, 2 * pooled_width, 2)
        corner = finish_rows(OUTPUT[down::2], by_frequency, bias, columns)
        if down:
            corner = jnp.where(even_rows + 1 < rows_left, corner, 0)
        if right and width % 2:
            corner = jnp.where(even_columns + 1 < width, corner, 0)
        winners = jnp.where(corner > pooled, 2 * down + right, winners)
        pooled = lax.max(pooled, corner)
    return pooled, winners
