"""The filter of `base.images.resize`, several times as fast, for the two ends of a prediction."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from easal_jax.base.images import Size, resize

# The host resizes a larger photograph, since every row of its batch would be as large.
_MOST_CANVAS_PIXELS = 4_500_000
# A product with so few rows wastes little on zeros, and BLAS leaves it to the calling thread.
_BAND_ROWS = 16
# Pillow's fixed point. Floats would round ties another way, which can move a map by over 1%.
_WEIGHT_BITS = 22
_WHOLE_WEIGHT = 2**_WEIGHT_BITS


class _Taps(NamedTuple):
    """Each new row is a sum of the rows from `first` [rows] on, by `weights` [rows, taps]."""

    first: np.ndarray
    weights: np.ndarray


def resize_on_host(photographs: Sequence[np.ndarray], size: Size, rows: int) -> np.ndarray:
    """HxWx3 uint8 arrays, as the first rows of one batch [rows, *size, 3]."""
    images = np.zeros((rows, *size, 3), np.uint8)
    for row, photograph in enumerate(photographs):
        images[row] = resize(photograph, size)
    return images


def resize_on_device(photographs: Sequence[np.ndarray], size: Size, rows: int) -> Array:
    """Like `resize_on_host`, with the same result.

    Each photograph travels in the corner of a canvas that is a whole multiple of `size`, and the
    filter for its own size is an argument. So a few programs serve photographs of every size.
    """
    if all(photograph.shape[:2] == size for photograph in photographs):
        return jax.device_put(resize_on_host(photographs, size, rows))
    fitting = [one if _suits_device(one, size) else resize(one, size) for one in photographs]
    multiple = max(_multiple(photograph, size) for photograph in fitting)
    # What lies outside a corner has no weight.
    canvas = np.empty((rows, multiple * size[0], multiple * size[1], 3), np.uint8)
    heights, widths = [1] * rows, [1] * rows
    for row, photograph in enumerate(fitting):
        heights[row], widths[row] = photograph.shape[:2]
        canvas[row, : heights[row], : widths[row]] = photograph
    down = _stacked_taps(heights, size[0], 2 * multiple)
    across = _stacked_taps(widths, size[1], 2 * multiple)
    return _resize_corners(canvas, down, across)


def resize_by_products(grid: np.ndarray, size: Size) -> np.ndarray:
    """`resize` of a small float32 array, by matrix products. Equal values may differ after it."""
    wide = _resize_rows(grid.T, size[1]).T
    return _resize_rows(wide, size[0])


def _suits_device(photograph: np.ndarray, size: Size) -> bool:
    """Where it loses far more rows than columns, Pillow 13 takes the axes in the other order."""
    largest = max(1, math.isqrt(_MOST_CANVAS_PIXELS // math.prod(size)))
    rows_lost, columns_lost = photograph.shape[0] - size[0], photograph.shape[1] - size[1]
    return _multiple(photograph, size) <= largest and rows_lost <= max(0, 2 * columns_lost)


def _multiple(photograph: np.ndarray, size: Size) -> int:
    return math.ceil(max(photograph.shape[0] / size[0], photograph.shape[1] / size[1]))


@jax.jit
def _resize_corners(canvas: Array, down: _Taps, across: _Taps) -> Array:
    def resize_corner(image: Array, down: _Taps, across: _Taps) -> Array:
        narrow = _resize_axis(image.swapaxes(0, 1), across).swapaxes(0, 1)
        return _resize_axis(narrow, down)

    return jax.vmap(resize_corner)(canvas, down, across)


def _resize_axis(image: Array, taps: _Taps) -> Array:
    """Along the first axis of uint8 [rows, columns, 3]."""
    total = jnp.int32(_WHOLE_WEIGHT // 2)
    for tap in range(taps.weights.shape[1]):
        picked = jnp.take(image, taps.first + tap, axis=0, mode="clip")
        total += taps.weights[:, tap, None, None] * picked.astype(jnp.int32)
    return (total >> _WEIGHT_BITS).astype(jnp.uint8)


def _stacked_taps(lengths: Sequence[int], length: int, count: int) -> _Taps:
    by_photograph = [_taps(used, length, count) for used in lengths]
    return _Taps(*map(np.stack, zip(*by_photograph, strict=True)))


@functools.lru_cache(maxsize=256)
def _taps(used: int, length: int, count: int) -> _Taps:
    """From `used` rows to `length`, with `count` taps each."""
    step = used / length
    reach = max(step, 1)
    centres = (np.arange(length) + 0.5) * step
    first = np.floor(centres - reach + 0.5).clip(0).astype(np.int32)
    sources = first[:, None] + np.arange(count)
    weights = np.where(sources < used, _triangle(sources, centres[:, None], reach), 0)
    weights /= weights.sum(axis=1, keepdims=True)
    return _Taps(first, (weights * _WHOLE_WEIGHT + 0.5).astype(np.int32))


def _resize_rows(array: np.ndarray, length: int) -> np.ndarray:
    sources, weights = _bands(len(array), length)
    return (weights @ array.take(sources, axis=0)).reshape(-1, array.shape[1])[:length]


@functools.lru_cache(maxsize=256)
def _bands(rows: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Which rows each band of the result is made of [bands, taps], and how [bands, 16, taps]."""
    step = rows / length
    reach = max(step, 1)
    by_band = np.arange(length + -length % _BAND_ROWS).reshape(-1, _BAND_ROWS)
    centres = (by_band.clip(max=length - 1) + 0.5) * step
    taps = min(rows, math.ceil((_BAND_ROWS - 1) * step + 2 * reach))
    first = np.floor(centres[:, :1] - reach + 0.5).astype(int).clip(0, rows - taps)
    sources = first + np.arange(taps)
    weights = _triangle(sources[:, None], centres[..., None], reach)
    return sources, (weights / weights.sum(axis=2, keepdims=True)).astype(np.float32)


def _triangle(pixels: np.ndarray, centres: np.ndarray, reach: float) -> np.ndarray:
    """The filter. Pixel 0 has its centre at 0.5."""
    return (1 - abs(pixels + 0.5 - centres) / reach).clip(0)
