"""How much attention each labelled object gets: section 3.1 of the EASal paper."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from _affect_jax.errors import InputError
from easal_jax.analysis.blur import blur_matrix
from easal_jax.datasets.record import Dataset, Patch, Record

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
    labelled = [record for record in dataset if record.objects]
    if not labelled:
        raise InputError(
            f"{dataset.label}: has no labelled objects. `emod` has, as does a `folder` "
            "with objects.json"
        )
    usable = [record for record in labelled if _viewers(record) > 1]
    if not usable:
        raise InputError(f"{dataset.label}: consensus needs two observers of an image, or more")
    counts = {
        "images without objects, left out": len(dataset) - len(labelled),
        "images with fewer than two observers, left out": len(labelled) - len(usable),
    }
    return dataset.subset(usable).counting(counts)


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
    """An image's fixation map, drawn only where its largest values can be."""

    def __init__(self, record: Record, sigma: float) -> None:
        # A mirrored border would double the peak of an object at the image's edge.
        self._down = blur_matrix(record.height, sigma, "constant")[record.fixations.row].T
        self._across = blur_matrix(record.width, sigma, "constant")[record.fixations.column]
        # A sum of Gaussians falls by under 3% between its peak and a lattice of a sixth of sigma.
        step = max(1, int(sigma / 6))
        lattice = self._down[::step].copy() @ self._across[:, ::step].copy()
        high = np.argwhere(lattice >= 0.95 * lattice.max()) * step
        start, stop = (high.min(axis=0) - step).clip(min=0), high.max(axis=0) + step + 1
        around = self._draw(*map(slice, start, stop))
        self._peak = float(around.max())
        self._summit = start + np.argwhere(around == around.max())

    def largest_in(self, patch: Patch) -> float:
        """As a share of the peak."""
        if _hits(self._summit, patch, 0).any():
            return 1.0
        largest = float(self._draw(*patch.window).max(where=patch.mask, initial=0))
        return min(largest / self._peak, 1.0)

    def _draw(self, rows: slice, columns: slice) -> np.ndarray:
        return self._down[rows] @ self._across[:, columns]


def _viewers(record: Record) -> int:
    observer = record.fixations.observer
    return 0 if observer is None else record.viewers or len(np.unique(observer))


def _hits(points: np.ndarray, patch: Patch, tolerance: float) -> np.ndarray:
    """Which points lie on the object, or within `tolerance` of it."""
    local = points - (patch.top, patch.left)
    hits = ((local >= 0) & (local < patch.mask.shape)).all(axis=1)
    hits[hits] = patch.mask[tuple(local[hits].T)]
    if tolerance:
        from scipy.spatial import KDTree  # Slow to import, and seldom needed.

        padded = np.pad(patch.mask, 1)
        interior = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
        hits |= KDTree(np.argwhere(patch.mask & ~interior)).query(local)[0] <= tolerance
    return hits


def _geometry(patch: Patch, record: Record) -> tuple[float, float]:
    """The area and the eccentricity."""
    by_row, by_column = (patch.mask.sum(axis, np.int32).astype(float) for axis in (1, 0))
    area = by_row.sum()
    row = patch.top + by_row @ np.arange(len(by_row)) / area
    column = patch.left + by_column @ np.arange(len(by_column)) / area
    distance = np.hypot(row - (record.height - 1) / 2, column - (record.width - 1) / 2)
    return float(area / (record.height * record.width)), float(
        2 * distance / np.hypot(*record.shape)
    )
