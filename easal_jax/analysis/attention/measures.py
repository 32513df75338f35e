"""How much attention each labelled object gets: section 3.1 of the EASal paper."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from _affect_jax.errors import InputError
from easal_jax.analysis.blur import blur_weights, by_offset
from easal_jax.base.settings import keeping_settings
from easal_jax.datasets.masks import crop
from easal_jax.datasets.record import Dataset, Patch, Record

_BLOCK = 10
_ROUNDING = 1e-6  # Of float32 sums.
_SCHEMA = {
    "image": pl.String,
    "object": pl.Int64,
    "sentiment": pl.String,
    **dict.fromkeys(["as", "hcs", "atti"], pl.Float64),
    **dict.fromkeys(["k", "n"], pl.Int64),
    **dict.fromkeys(["area", "eccentricity"], pl.Float64),
    "label": pl.String,
}


def human_consensus(fixating: ArrayLike, observers: ArrayLike) -> np.ndarray:
    """HCS, the rescaled agreement of Fleiss' kappa, which for k of n reduces to (2k/n - 1)^2."""
    return np.square(2 * np.divide(fixating, observers) - 1)


def usable_for_attention(dataset: Dataset) -> Dataset:
    """The images with objects and at least two observers, between whom there can be consensus."""
    dataset.require_people("attention")
    labelled = [record for record in dataset if record.objects]
    if not labelled:
        raise InputError(
            f"{dataset.label}: has no labelled objects. `emod` has, as does a `folder` "
            "with objects.json. For others, give --proposals"
        )
    solitary = [record.name for record in labelled if _viewers(record) < 2]
    if len(solitary) == len(labelled):
        raise InputError(f"{dataset.label}: consensus needs two observers of an image, or more")
    empty = [record.name for record in dataset if not record.objects]
    dataset = dataset.leaving_out(empty, "images without objects")
    return dataset.leaving_out(solitary, "images with fewer than two observers")


def object_attention(dataset: Dataset, tolerance: float = 0) -> pl.DataFrame:
    """A row for each object of `usable_for_attention(dataset)`.

    Args:
        dataset: With labelled objects; its images are not read.
        tolerance: A fixation within this many pixels of an object counts towards `k`.

    Returns:
        `image`; `object`, counted from 0 in each image; `sentiment`; `as`, the largest value in
        the object of the fixation map, whose peak is 1; `hcs`; `atti`, their product; `k` of `n`
        observers who fixated it; `area`, as a share of the image; `eccentricity`, the distance of
        its centroid from the image's centre, which is 1 at a corner; and `label`.
    """
    if not 0 <= tolerance < np.inf:
        raise InputError(f"tolerance: {tolerance:g} is not a number of pixels")
    records = usable_for_attention(dataset)
    # These products are small: on a busy machine, BLAS's threads would mostly wait for each other.
    with threadpool_limits(1, "blas"):
        rows = [row for one in records for row in _measure_objects(one, dataset.sigma, tolerance)]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _measure_objects(record: Record, sigma: float, tolerance: float) -> Iterator[tuple[Any, ...]]:
    points, observer = record.fixations.points, np.asarray(record.fixations.observer)
    heat, n = _Heat(record, sigma), _viewers(record)
    for index, labelled in enumerate(record.objects):
        patch = labelled.patch()
        if not patch.mask.any():
            raise InputError(f"{record.name}: its object {index} covers no pixel on the screen")
        score = heat.largest_in(patch)
        k = len(set(observer[_hits(points, patch, tolerance)].tolist()))
        consensus = float(human_consensus(k, n))
        measures = score, consensus, score * consensus, k, n, *_geometry(patch, record)
        yield record.name, index, labelled.sentiment, *measures, labelled.label or None


class _Heat:
    """An image's fixation map, drawn only where its largest values can be.

    The map is a sum of products of two blurs, so the products of the blurs' largest values in each
    block are a ceiling on it there. Only blocks whose ceiling reaches a known value are drawn.
    """

    def __init__(self, record: Record, sigma: float) -> None:
        self._rows, self._columns = record.fixations.row, record.fixations.column
        self._down, down_first, down_most = _blurs(record.height, sigma)
        self._across, across_first, across_most = _blurs(record.width, sigma)
        self._corners = down_first[self._rows].T @ across_first[self._columns]
        self._ceilings = down_most[self._rows].T @ across_most[self._columns]
        self._peak = self._largest(Patch(0, 0, np.broadcast_to(True, record.shape)))

    def largest_in(self, patch: Patch) -> float:
        """As a share of the peak."""
        share = self._largest(patch) / self._peak
        return share if share < 1 - _ROUNDING else 1.0

    def _largest(self, patch: Patch) -> float:
        top, left, mask = patch
        at_corners = mask[-top % _BLOCK :: _BLOCK, -left % _BLOCK :: _BLOCK]
        corners = tuple(slice(_blocks(one.start), _blocks(one.stop)) for one in patch.window)
        known = self._corners[corners][at_corners].max(initial=0)
        touched = tuple(slice(one.start // _BLOCK, _blocks(one.stop)) for one in patch.window)
        high = crop(self._ceilings[touched] >= known * (1 - _ROUNDING)).window
        rows, columns = (
            slice(
                max(own.start, (first.start + part.start) * _BLOCK),
                min(own.stop, (first.start + part.stop) * _BLOCK),
            )
            for own, first, part in zip(patch.window, touched, high, strict=True)
        )
        values = self._down[self._rows, rows].T @ self._across[self._columns, columns]
        values *= mask[
            rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ]
        return float(values.max())


@functools.lru_cache(maxsize=16)
def _blurs(size: int, sigma: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views of an axis's `blur_matrix`, and of its first and its largest value in each block."""
    # A mirrored border would double the peak of an object at the image's edge.
    weights = blur_weights(size, sigma, "constant")
    largest = np.max([np.roll(weights, -step) for step in range(_BLOCK)], axis=0)
    matrix = by_offset(weights)
    return matrix, matrix[:, ::_BLOCK], by_offset(largest)[:, ::_BLOCK]


def _blocks(pixels: int) -> int:
    return -(-pixels // _BLOCK)


def _viewers(record: Record) -> int:
    observer = record.fixations.observer
    return 0 if observer is None else record.viewers or len(np.unique(observer))


def _hits(points: np.ndarray, patch: Patch, tolerance: float) -> np.ndarray:
    """Which points lie on the object, or within `tolerance` of it."""
    local = points - (patch.top, patch.left)
    (rows, columns), (height, width) = local.T, patch.mask.shape
    hits = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    hits[hits] = patch.mask[rows[hits], columns[hits]]
    if tolerance:
        with keeping_settings():
            from scipy.spatial import KDTree  # Slow to import, and seldom needed.

        padded = np.pad(patch.mask, 1)
        interior = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
        hits |= KDTree(np.argwhere(patch.mask & ~interior)).query(local)[0] <= tolerance
    return hits


def _geometry(patch: Patch, record: Record) -> tuple[float, float]:
    """The area and the eccentricity."""
    ones = patch.mask.view(np.uint8)  # No side reaches 2**16, and narrow sums are the fast ones.
    by_row, by_column = (ones.sum(axis, np.uint16).astype(float) for axis in (1, 0))
    area = by_row.sum()
    row = patch.top + by_row @ np.arange(len(by_row)) / area
    column = patch.left + by_column @ np.arange(len(by_column)) / area
    distance = np.hypot(row - (record.height - 1) / 2, column - (record.width - 1) / 2)
    return area / (record.height * record.width), 2 * distance / np.hypot(*record.shape)
