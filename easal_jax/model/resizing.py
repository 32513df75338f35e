"""The filter of `base.images.resize`, several times as fast, for the two ends of a prediction."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from easal_jax.base.images import Size, resize

# The host resizes a larger photograph, since every row of its batch would be as large.
_MOST_CANVAS_PIXELS = 4_500_000
# A product with so few rows wastes little on zeros, and BLAS leaves it to the calling thread.
_BAND_ROWS = 16


def resize_on_host(photographs: Sequence[np.ndarray], size: Size, rows: int) -> np.ndarray:
    """HxWx3 uint8 arrays, as the first rows of one batch [rows, *size, 3]."""
    images = np.zeros((rows, *size, 3), np.uint8)
    for row, photograph in enumerate(photographs):
        images[row] = resize(photograph, size)
    return images


def resize_on_device(photographs: Sequence[np.ndarray], size: Size, rows: int) -> Array:
    """Like `resize_on_host`, to within a grey level.

    Each photograph travels in the corner of a canvas that is a whole multiple of `size`, and its
    own size is an argument. So a few programs serve photographs of every size.
    """
    if all(photograph.shape[:2] == size for photograph in photographs):
        return jax.device_put(resize_on_host(photographs, size, rows))
    largest = max(1, math.isqrt(_MOST_CANVAS_PIXELS // math.prod(size)))
    fitting = [one if _multiple(one, size) <= largest else resize(one, size) for one in photographs]
    multiple = max(_multiple(photograph, size) for photograph in fitting)
    # What lies outside a corner has no weight.
    canvas = np.empty((rows, multiple * size[0], multiple * size[1], 3), np.uint8)
    shapes = np.ones((rows, 2), np.float32)
    for row, photograph in enumerate(fitting):
        height, width = shapes[row] = photograph.shape[:2]
        canvas[row, :height, :width] = photograph
    return _resize_corners(canvas, shapes, size)


def resize_by_products(grid: np.ndarray, size: Size) -> np.ndarray:
    """`resize` of a small float32 array, by matrix products. Equal values may differ after it."""
    wide = _resize_rows(grid.T, size[1]).T
    return _resize_rows(wide, size[0])


def _multiple(photograph: np.ndarray, size: Size) -> int:
    return math.ceil(max(photograph.shape[0] / size[0], photograph.shape[1] / size[1]))


@jax.jit(static_argnames="size")
def _resize_corners(canvas: Array, shapes: Array, size: Size) -> Array:
    def resize_corner(image: Array, shape: Array) -> Array:
        narrow = _resize_axis(image.swapaxes(0, 1), shape[1], size[1]).swapaxes(0, 1)
        return _resize_axis(narrow, shape[0], size[0])

    return jax.vmap(resize_corner)(canvas, shapes)


def _resize_axis(image: Array, used: Array, length: int) -> Array:
    """The first `used` of uint8 [rows, columns, 3] to `length` rows, rounded as Pillow does."""
    taps = 2 * len(image) // length
    centres = (jnp.arange(length, dtype=jnp.float32) + 0.5) * (used / length)
    reach = jnp.maximum(used / length, 1)
    first = jnp.floor(centres - reach + 0.5).clip(0)
    sources = first[:, None] + jnp.arange(taps, dtype=jnp.float32)[None]
    weights = jnp.where(sources < used, _triangle(sources, centres[:, None], reach), 0)
    weights /= weights.sum(axis=1, keepdims=True)
    total = jnp.float32(0.5)
    for tap in range(taps):
        picked = jnp.take(image, sources[:, tap].astype(jnp.int32), axis=0, mode="clip")
        total += weights[:, tap, None, None] * picked.astype(jnp.float32)
    return total.astype(jnp.uint8)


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


def _triangle(pixels: Any, centres: Any, reach: Any) -> Any:
    """The filter, in NumPy or JAX. Pixel 0 has its centre at 0.5."""
    return (1 - abs(pixels + 0.5 - centres) / reach).clip(0)
