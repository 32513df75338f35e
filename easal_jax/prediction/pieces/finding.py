"""Finds the separate things in an experiment's display: pictures, words, a fixation cross."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from easal_jax.prediction.pieces.boxes import Box, merge_boxes
from easal_jax.prediction.pieces.seams import split_at_seams

MOST_THINGS = 36
# In levels out of 255. Nearer the background than this is background.
_TOLERANCE = 6
# At least half of a true background is as near as this.
_FLAT = 1
# A mark that is fainter than this is left by JPEG compression.
_FAINT = 40
# As shares of the display's short side. A mark has less ink than a square of this side,
_MARK_SIDE = 0.06
# and marks this near each other are one thing, as a word's letters are.
_MARK_REACH = 0.025
_MOST_MARKS = 1000
# With less than this share of the largest thing's area, the next is only its label or credit.
_RIVAL_AREA = 0.1
# In short sides of the display. A longer thing needs to be predicted in parts.
_LONGEST_THING = 2
_MOST_PIXELS = 4_000_000
_SAMPLES_PER_LINE = 48
_GREY = (128, 128, 128)


class Layout(NamedTuple):
    """A display's background colour, and its things in the order of their top left corners."""

    background: tuple[int, ...]
    things: tuple[Box, ...]


def find_layout(photograph: np.ndarray) -> Layout | None:
    """None unless the uint8 HxWx3 image holds several things, apart or edge to edge."""
    shape = photograph.shape[0], photograph.shape[1]
    step = math.ceil(math.sqrt(math.prod(shape) / _MOST_PIXELS))
    pixels = np.asarray(Image.fromarray(photograph).reduce(step)) if step > 1 else photograph
    background = _background(pixels)
    found = _things_on(background, pixels) if background else None
    if found is None:
        background, found = None, _touching_pictures(pixels)
    if not _is_display(found, min(pixels.shape[:2])):
        return None
    things = (Box(*(step * edge for edge in box)).within(shape) for box in sorted(found))
    return Layout(background or _GREY, tuple(things))


def _background(pixels: np.ndarray) -> tuple[int, ...] | None:
    """The commonest colour among the rows and columns that are plain from end to end."""
    colours = []
    for lines in (pixels, pixels.swapaxes(0, 1)):
        places = np.linspace(0, lines.shape[1] - 1, _SAMPLES_PER_LINE).astype(int)
        samples = np.ascontiguousarray(lines[:, places].swapaxes(0, 1))
        is_plain = np.ptp(samples, axis=0).max(axis=1) <= 2 * _TOLERANCE
        colours.append(samples[:, is_plain].mean(axis=0).round().astype(int))
    distinct, counts = np.unique(np.concatenate(colours), axis=0, return_counts=True)
    return tuple(distinct[counts.argmax()].tolist()) if len(counts) else None


def _things_on(background: tuple[int, ...], pixels: np.ndarray) -> list[Box] | None:
    """None if the colour proves to be no background, or there are too many things."""
    from scipy import ndimage  # Slow to import, and most photographs never need it.

    image = Image.fromarray(pixels)
    sharp = _contrast(image, background)
    # Noise, and JPEG's ripples around an edge, cancel in the blur. A thin line does not.
    blurred = _contrast(image.filter(ImageFilter.BoxBlur(2)), background)
    contrast = np.minimum(sharp, blurred)
    ink = contrast > _TOLERANCE
    blots, _ = ndimage.label(ink)
    boxes = merge_boxes(list(map(Box.from_window, ndimage.find_objects(blots))), 0, _MOST_MARKS)
    if boxes is None or not _is_flat_around(boxes, contrast):
        return None

    short_side = min(ink.shape)
    pictures, marks = [], []
    for box in boxes:
        if ink[box.window].sum() >= (_MARK_SIDE * short_side) ** 2:
            pictures += split_at_seams(pixels, ink, box)
        elif sharp[box.window].max() >= _FAINT:
            marks.append(box)
    words = merge_boxes(marks, math.ceil(_MARK_REACH * short_side), MOST_THINGS)
    return None if words is None else pictures + words


def _touching_pictures(pixels: np.ndarray) -> list[Box]:
    """Those that fill the whole image."""
    height, width, _ = pixels.shape
    return split_at_seams(pixels, np.ones((height, width), bool), Box(0, 0, height, width))


def _is_flat_around(boxes: list[Box], contrast: np.ndarray) -> bool:
    """A sky has plain rows too, but it only passes through their colour."""
    around = np.ones(contrast.shape, bool)
    for box in boxes:
        around[box.window] = False
    return bool(2 * np.count_nonzero(around & (contrast <= _FLAT)) >= np.count_nonzero(around))


def _contrast(image: Image.Image, background: tuple[int, ...]) -> np.ndarray:
    """Each pixel's distance from the background, in the channel where it is furthest."""
    distances = [abs(level - own) for own in background for level in range(256)]
    return np.maximum.reduce([np.asarray(band) for band in image.point(distances).split()])


def _is_display(things: list[Box], short_side: int) -> bool:
    if not 2 <= len(things) <= MOST_THINGS:
        return False
    *_, second, largest = sorted(box.area for box in things)
    longest = max(max(box.shape) for box in things)
    return second >= _RIVAL_AREA * largest and longest <= _LONGEST_THING * short_side
