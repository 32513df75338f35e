"""Gaussian blur as two matrix products, which at a saliency sigma beats a convolution.

The numbers are those of `scipy.ndimage.gaussian_filter`. Both functions take NumPy or JAX arrays,
with any leading batch axes, and return the same kind; they are jittable with `sigma` static.
"""

import functools
from typing import Literal, TypeVar

import jax
import numpy as np
from scipy import ndimage

Array = TypeVar("Array", np.ndarray, jax.Array)
Border = Literal["reflect", "constant"]


@functools.lru_cache(maxsize=16)
def blur_matrix(size: int, sigma: float, border: Border = "reflect") -> np.ndarray:
    """Row `i` is what the blur makes of a 1 at position `i` of an axis of this size."""
    return ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, axis=1, mode=border)


def blur(maps: Array, sigma: float, border: Border = "reflect") -> Array:
    """Blurs maps of shape (..., height, width) by `sigma` pixels."""
    down, across = (blur_matrix(size, sigma, border) for size in maps.shape[-2:])
    return down.T @ maps @ across


def fixation_map(
    points: Array, shape: tuple[int, int], sigma: float, border: Border = "reflect"
) -> Array:
    """The blurred counts of fixations, of shape (..., height, width), scaled to sum to 1.

    Args:
        points: (..., fixations, 2) rows and columns; a pair of -1 is padding.
        shape: The image's height and width.
        sigma: In pixels.
        border: What lies beyond the image: its mirror image, as in pysaliency, or zeros.
    """
    xp = points.__array_namespace__()
    down, across = (xp.asarray(blur_matrix(size, sigma, border)) for size in shape)
    rows = xp.where(points[..., :1] >= 0, down[points[..., 0]], 0)
    counts = rows.mT @ across[points[..., 1]]
    return counts / counts.sum(axis=(-2, -1), keepdims=True)
