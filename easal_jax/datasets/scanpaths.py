"""A record's fixations as scanpaths: each viewing's, in order."""

from typing import NamedTuple

import numpy as np

from easal_jax.datasets.record import Record


class Scanpath(NamedTuple):
    """One viewing's fixations on the image.

    Attributes:
        pixels: [fixations, 2]: each one's column and row.
        duration_ms: NaN where it is not known.
        has_first: Whether the viewing's first fixation is among them.
    """

    pixels: np.ndarray
    duration_ms: np.ndarray
    has_first: bool


def scanpaths_of(record: Record) -> list[Scanpath]:
    """None at all, if the record does not say who made each fixation and in what order."""
    fixations = record.fixations
    viewing, order = fixations.viewing, fixations.order
    if viewing is None or order is None or not len(fixations):
        return []
    pixels = fixations.points[:, ::-1].astype(int)
    durations = fixations.duration_ms
    if durations is None:
        durations = np.full(len(fixations), np.nan)
    ordered = np.lexsort((order, viewing))
    starts = np.flatnonzero(np.diff(viewing[ordered])) + 1
    return [
        Scanpath(pixels[own], durations[own], bool(order[own[0]] == 0))
        for own in np.split(ordered, starts)
    ]


def has_saccades(record: Record) -> bool:
    """Whether any of its fixations is known to follow another."""
    return any(len(scanpath.pixels) > 1 for scanpath in scanpaths_of(record))
