"""Finds the few things in a photograph that draw gaze, from its density and features alone.

A region starts at the highest peak of the density that is still free, and takes in the connected
places whose features resemble the peak's.
"""

import numpy as np
from PIL import Image
from scipy import ndimage

from easal_jax.base.images import Size, resize
from easal_jax.proposals.proposal import Proposal

MOST_REGIONS = 6
LEAST_SHARE = 0.04
# Its share of the gaze over its share of the area. Below this, it is only large, as a sky is.
_LEAST_PULL = 1.5
_MOST_PEAKS = 16
_LARGEST_AREA = 0.25
# The cosine with the peak's features that a place needs: the first that keeps the region small.
_LIKENESSES = (0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95)
_POINTS_PER_CELL = 4
# In points. Gaze spills over a thing's edge, and a peak there is no new thing.
_SPILL = 4
_SMOOTHING = 2


def find_gaze_regions(
    density: np.ndarray, features: np.ndarray, length: float = 1
) -> list[Proposal]:
    """Regions that do not overlap, the one with most attention first.

    Args:
        density: At the photograph's size, summing to 1.
        features: The photograph's [rows, columns, channels], from a deep layer of the trunk.
        length: For a long image, how many usual ones it is long. Shares are of one of those.
    """
    directions = _directions(features)
    grid = _POINTS_PER_CELL * features.shape[0], _POINTS_PER_CELL * features.shape[1]
    gaze = resize(density, grid)
    gaze = gaze / gaze.sum()
    taken, tried = np.zeros(grid, bool), np.zeros(grid, bool)
    regions: list[np.ndarray] = []
    for _ in range(_MOST_PEAKS):
        if len(regions) == MOST_REGIONS or tried.all():
            break
        peak = divmod(int(np.where(tried, -1, gaze).argmax()), grid[1])
        region = _grow(peak, _likeness(directions, peak, grid), taken, _LARGEST_AREA / length)
        tried |= ndimage.binary_dilation(region, iterations=_SPILL)
        if gaze[region].sum() >= max(LEAST_SHARE / length, _LEAST_PULL * region.mean()):
            regions.append(region)
            taken |= region
    regions.sort(key=lambda region: -gaze[region].sum())
    found = (
        Proposal(_enlarged(region, (density.shape[0], density.shape[1]))) for region in regions
    )
    return [one for one in found if one.patch.mask.size]


def _directions(features: np.ndarray) -> np.ndarray:
    """How each cell differs from the whole image, at unit length."""
    centred = features - features.mean(axis=(0, 1), dtype=np.float32)
    return centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1e-6)


def _likeness(directions: np.ndarray, peak: Size, grid: Size) -> np.ndarray:
    """Each point's cosine with the peak's cell. Its smoothness gives edges finer than a cell."""
    cosines = directions @ directions[peak[0] // _POINTS_PER_CELL, peak[1] // _POINTS_PER_CELL]
    return ndimage.gaussian_filter(resize(cosines, grid), _SMOOTHING)


def _grow(peak: Size, likeness: np.ndarray, taken: np.ndarray, largest_area: float) -> np.ndarray:
    for least in _LIKENESSES:
        alike = (likeness > least) & ~taken
        alike[peak] = True
        parts, _ = ndimage.label(alike)
        region: np.ndarray = ndimage.binary_fill_holes(parts == parts[peak]) & ~taken
        if region.mean() <= largest_area:
            break
    return region


def _enlarged(region: np.ndarray, shape: Size) -> np.ndarray:
    soft = ndimage.gaussian_filter(region * np.float32(255), sigma=1).astype(np.uint8)
    return np.asarray(Image.fromarray(soft).resize(shape[::-1], Image.Resampling.BILINEAR)) > 127
