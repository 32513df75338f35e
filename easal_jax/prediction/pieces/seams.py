"""Separates pictures of one size that touch, or that a fixation cross links."""

import numpy as np

from easal_jax.prediction.pieces.boxes import Box

_DIVISIONS = (2, 3)
# A picture's least side: in pixels, as a share of the display's short side, and of its other side.
_LEAST_PIXELS = 24
_LEAST_OF_DISPLAY = 1 / 8
_LEAST_OF_ITSELF = 0.4
# In pixels. Compression moves a box's edges, and so its middle.
_SLACK = 3
# In pixels: further than the other edge of a gutter that is too thin to be seen as one.
_BESIDE = 4
# The share of a seam along which the picture must break off; less, between copies.
_BROKEN, _BROKEN_BETWEEN_COPIES = 0.7, 0.15
# The least step that is a break, in levels out of 255.
_STEP = 3
_COPIES_MISMATCH = 0.3
# A gutter has less than this share of ink, and the pictures beside it lack less than this.
_GUTTER = 0.3


def split_at_seams(pixels: np.ndarray, ink: np.ndarray, box: Box) -> list[Box]:
    """The box's halves or thirds, and theirs in turn, where they are different pictures.

    Args:
        pixels: The display, as uint8 HxWx3.
        ink: Whether each pixel differs from the background.
        box: A place where things touch, or only one stands.
    """
    of_display = max(_LEAST_PIXELS, _LEAST_OF_DISPLAY * min(ink.shape))
    for axis in (1, 0):
        lines, inked = (array[box.window].swapaxes(0, axis) for array in (pixels, ink))
        length, breadth = inked.shape
        for division in _DIVISIONS:
            if length / division < max(of_display, _LEAST_OF_ITSELF * breadth):
                break
            places = [length * step // division for step in range(1, division)]
            cuts = [cut for place in places if (cut := _seam_near(lines, inked, place, division))]
            if len(cuts) == len(places):
                pieces = (_trimmed(piece, ink) for piece in box.divided(axis, cuts))
                return [one for piece in pieces for one in split_at_seams(pixels, ink, piece)]
    return [box]


def _seam_near(lines: np.ndarray, inked: np.ndarray, place: int, division: int) -> int | None:
    """The first line of the next picture, if one begins at about this place."""
    if inked[place].mean() < _GUTTER and inked.mean() > 1 - _GUTTER:
        return place
    cuts = range(place - _SLACK, place + _SLACK + 1)
    broken, cut = max((_broken_share(lines, cut), cut) for cut in cuts)
    if broken > _BROKEN or (broken > _BROKEN_BETWEEN_COPIES and _repeats(lines, division)):
        return cut
    return None


def _broken_share(lines: np.ndarray, cut: int) -> float:
    """Along how much of a cut the step across it is twice as large as the steps to either side."""

    def step(at: int) -> np.ndarray:
        return _difference(lines[at - 1], lines[at])

    beside = np.maximum(step(cut - _BESIDE), step(cut + _BESIDE))
    return float(np.mean(step(cut) >= np.maximum(2 * beside, _STEP)))


def _repeats(lines: np.ndarray, division: int) -> bool:
    """Whether the lines match those one division on, and clearly better than at half of it."""
    period = len(lines) // division

    def mismatch(shift: int) -> float:
        return float(_difference(lines[:-shift:8, ::4], lines[shift::8, ::4]).mean())

    best = min(map(mismatch, range(period - _SLACK, period + _SLACK + 1)))
    return best < _COPIES_MISMATCH * mismatch(period // 2)


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of each pair of pixels, in the channel where it is largest."""
    largest: np.ndarray = abs(first.astype(np.int16) - second).max(axis=-1)
    return largest


def _trimmed(box: Box, ink: np.ndarray) -> Box:
    """Without the half of a gutter that a cut left to it."""
    inked = ink[box.window]
    rows, columns = (np.flatnonzero(inked.mean(axis=axis) > _GUTTER) for axis in (1, 0))
    if not (rows.size and columns.size):
        return box
    top, bottom = box.top + int(rows[0]), box.top + int(rows[-1]) + 1
    return Box(top, box.left + int(columns[0]), bottom, box.left + int(columns[-1]) + 1)
