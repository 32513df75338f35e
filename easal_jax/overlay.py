"""Draws a saliency map as a grey image, or as a heat map over its photograph."""

import numpy as np
from PIL import Image

# Level in the map, then red, green, blue and opacity. Low levels only dim the photograph.
_HEAT = np.array(
    [
        [0, 0, 0, 20, 90],
        [16, 50, 10, 110, 110],
        [56, 160, 30, 120, 150],
        [120, 240, 90, 30, 170],
        [190, 255, 185, 20, 180],
        [255, 255, 255, 170, 190],
    ]
)
_PALETTE = np.stack(
    [np.interp(np.arange(256), _HEAT[:, 0], channel) for channel in _HEAT[:, 1:].T], axis=1
).astype(np.uint8)


def grey_map(saliency: np.ndarray) -> Image.Image:
    """An 8-bit image, proportional to the non-negative HxW `saliency`, whose peak is 255."""
    levels = saliency * np.float32(255 / (saliency.max() or 1))
    return Image.fromarray(np.rint(levels, out=levels).astype(np.uint8))


def heat_overlay(photograph: np.ndarray, saliency: np.ndarray) -> Image.Image:
    """`saliency` (HxW) in colour over `photograph` (HxWx3 uint8)."""
    indexed = grey_map(saliency)
    indexed.putpalette(_PALETTE.tobytes(), "RGBA")
    heat = indexed.convert("RGBA")
    overlay = Image.fromarray(photograph)
    overlay.paste(heat, mask=heat)
    return overlay
