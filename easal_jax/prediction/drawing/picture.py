"""Puts the picture together, at a size at which its text can be read."""

import copy
from collections.abc import Sequence

import numpy as np
from PIL import Image

from easal_jax.base.images import Size, resize
from easal_jax.datasets.record import Patch
from easal_jax.prediction.drawing.labels import MOST_LABELS, label_objects
from easal_jax.prediction.drawing.legend import WIDTH_IN_LETTERS, Gauge, draw_legend
from easal_jax.prediction.drawing.pen import Pen
from easal_jax.prediction.overlay import drawing_side, heat_overlay, outline_objects
from easal_jax.proposals.proposal import Proposal

_LONGER_SIDES = 800, 1600
# A long image is not shrunk to less than this across.
_SHORTER_SIDE = 400
_SMALLEST_TEXT = 16


def draw_picture(
    photograph: np.ndarray,
    density: np.ndarray,
    objects: Sequence[Proposal],
    shares: np.ndarray,
    gauges: Sequence[Gauge] = (),
) -> Image.Image:
    """The heat map over the photograph, its objects with their `shares`, and a legend below."""
    scale = np.clip(max(density.shape), *_LONGER_SIDES) / max(density.shape)
    scale = max(scale, min(1, _SHORTER_SIDE / min(density.shape)))
    height, width = (max(1, round(side * scale)) for side in density.shape)
    longer_side = drawing_side((height, width))
    size = max(_SMALLEST_TEXT, min(width // WIDTH_IN_LETTERS, longer_side // 48))
    density = resize(density, (height, width))
    shown = heat_overlay(resize(photograph, (height, width)), density)
    objects = [_resized(one, (height, width)) for one in objects]
    outline_objects(shown, objects, numbers=False)
    if objects:
        label_objects(Pen(shown, size), objects, shares, density)

    notes = _notes(objects, gauges)
    legend = draw_legend(max(width, WIDTH_IN_LETTERS * size), size, gauges, notes)
    whole = Image.new("RGB", (legend.width, height + legend.height), "white")
    whole.paste(shown, ((legend.width - width) // 2, 0))
    whole.paste(legend, (0, height))
    return whole


def _resized(one: Proposal, shape: Size) -> Proposal:
    """The mask is interpolated, so that an enlarged outline has no steps."""
    scale = np.divide(shape, one.shape)
    corner = np.array([one.patch.top, one.patch.left])
    start = np.floor(corner * scale).astype(int)
    end = np.minimum(np.ceil((corner + one.patch.mask.shape) * scale).astype(int), shape)
    mask = one.patch.mask
    if mask.size:
        grey = Image.fromarray(mask).convert("L")
        grey = grey.resize((end - start)[::-1].tolist(), Image.Resampling.BICUBIC)
        mask = np.asarray(grey) > 127
    resized = copy.copy(one)
    resized.patch, resized.shape = Patch(int(start[0]), int(start[1]), mask), shape
    return resized


def _notes(objects: Sequence[Proposal], gauges: Sequence[Gauge]) -> list[str]:
    notes = []
    if objects:
        notes.append(
            "A percentage is the share of the predicted gaze that falls inside an outline."
        )
    if len(objects) > MOST_LABELS:
        notes.append(f"Of {len(objects):,} objects, the {MOST_LABELS} with most gaze are labelled.")
    if gauges:
        notes.append("Ratings are a model's estimate of viewers' mean, with 90% intervals in grey.")
    return notes
