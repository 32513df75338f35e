"""Draws a saliency map as a heat map over its photograph, and outlines objects."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from easal_jax.base.sentiments import SENTIMENT_COLOURS
from easal_jax.proposals.proposal import Proposal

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


def _grey_map(saliency: np.ndarray) -> Image.Image:
    """An 8-bit image, proportional to the non-negative HxW `saliency`, whose peak is 255."""
    levels = saliency * np.float32(255 / (saliency.max() or 1))
    return Image.fromarray(np.rint(levels, out=levels).astype(np.uint8))


def heat_overlay(photograph: np.ndarray, saliency: np.ndarray) -> Image.Image:
    """`saliency` (HxW) in colour over `photograph` (HxWx3 uint8)."""
    indexed = _grey_map(saliency)
    indexed.putpalette(_PALETTE.tobytes(), "RGBA")
    heat = indexed.convert("RGBA")
    overlay = Image.fromarray(photograph)
    overlay.paste(heat, mask=heat)
    return overlay


def object_overlay(
    photograph: np.ndarray, saliency: np.ndarray, objects: Sequence[Proposal]
) -> Image.Image:
    """`heat_overlay`, with the objects outlined and numbered."""
    picture = heat_overlay(photograph, saliency)
    outline_objects(picture, objects)
    return picture


def jpeg_bytes(picture: Image.Image, comment: str, has_lines: bool) -> bytes:
    """The picture as a JPEG file."""
    # Halving the colour's resolution, as JPEG usually does, would smear thin lines.
    colour = "4:4:4" if has_lines else "4:2:0"
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=92, subsampling=colour, comment=comment)
    return file.getvalue()


def drawing_side(size: tuple[int, int]) -> int:
    """What lines and text are in proportion to: the longer side, but not all of a panorama's."""
    return min(max(size), 2 * min(size))


def outline_objects(
    picture: Image.Image,
    objects: Sequence[Proposal],
    numbers: bool = True,
    stroke: int | None = None,
) -> None:
    """Draws on an RGB picture each object's outline in its sentiment's colour, and its number.

    An unsure sentiment's outline is dashed.
    """
    side = drawing_side(picture.size)
    stroke, edge = stroke or max(2, round(side / 260)), max(1, round(side / 900))
    colours = [SENTIMENT_COLOURS.get(one.sentiment or "", "black") for one in objects]
    for one, colour in zip(objects, colours, strict=True):
        top, left, mask = one.patch
        if mask.size:
            drawn = _dashes(mask.shape, 3 * stroke) if one.unsure else True
            # A white edge keeps red and blue apart from the heat map's own colours.
            for paint, width in [("white", stroke + edge), (colour, stroke)]:
                picture.paste(paint, (left, top), Image.fromarray(border(mask, width) & drawn))
    if not numbers or not objects:
        return
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(max(10, side / 50))
    tags: list[tuple[int, int, int, int]] = []
    for number, (one, colour) in enumerate(zip(objects, colours, strict=True)):
        top, left, mask = one.patch
        _, _, width, height = np.add(pen.textbbox((0, 0), str(number), font), 2 * stroke).tolist()
        x, y = left + (int(mask[0].argmax()) if mask.size else 0), max(0, top - height)
        x, y = min(x, picture.width - width), min(y, picture.height - height)
        for other in sorted(tags):  # Objects often share a corner, as a person and a face do.
            if other[0] < x + width and x < other[2] and other[1] < y + height and y < other[3]:
                x = other[2] + 1
        tags.append((x, y, x + width, y + height))
        pen.rectangle(tags[-1], colour, "white", edge)
        pen.text((x + width / 2, y + height / 2), str(number), "white", font, anchor="mm")


def _dashes(shape: tuple[int, ...], length: int) -> np.ndarray:
    rows, columns = (np.arange(side) // length % 2 for side in shape)
    return np.equal.outer(rows, columns)


def border(mask: np.ndarray, width: int) -> np.ndarray:
    """The pixels of a mask that lie within `width` rows and columns of its outside."""
    inside = mask
    for _ in range(2):
        reach = 0
        while reach < width:  # Each step erodes by as much as all the steps before it, and more.
            step = min(2 * reach + 1, width - reach)
            padded = np.pad(inside, ((step, step), (0, 0)))
            inside = inside & padded[: -2 * step] & padded[2 * step :]
            reach += step
        inside = inside.T
    return mask & ~inside
