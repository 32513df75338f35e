"""Draws the fixations and outlines on each image, so that a misalignment is seen at once."""

import contextlib
import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from _affect_jax.errors import InputError
from _affect_jax.running.parallel import ordered_map
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.outputs import Outputs
from easal_jax.analysis.drawing.panels import gaze_panel, pixels_or_grey, shown_images
from easal_jax.analysis.evaluation.plain_maps import PlainMaps
from easal_jax.analysis.evaluation.reduction import is_huge, reduced
from easal_jax.analysis.results.folder import figure_files, stage_figures
from easal_jax.base.parallel import default_workers
from easal_jax.base.sentiments import SENTIMENT_COLOURS
from easal_jax.datasets.provenance import dataset_record, input_files
from easal_jax.datasets.record import Dataset, Record
from easal_jax.prediction.overlay import border

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OVERVIEW = "overview.jpg"
_FIGURES = ("heat_maps", "scanpaths")
_SUFFIX = ".fixations.jpg"
_MARGIN = 0.08
_BACKGROUND = "#303030"
_OUTSIDE = "#ff3b30"
_GOLDEN_ANGLE = 137.5
_OVERVIEW_IMAGES = 24
_THUMBNAIL = 400


def draw_record(record: Record) -> Image.Image:
    """The image in a margin: a dot a fixation, coloured by observer; a cross for each outside."""
    record = reduced(record)
    side = max(record.shape)
    margin, stroke = max(16, round(_MARGIN * side)), max(1, round(side / 400))
    pixels = pixels_or_grey(record).copy()
    for labelled in record.objects:
        patch = labelled.patch()
        colour = ImageColor.getrgb(SENTIMENT_COLOURS[labelled.sentiment])
        pixels[patch.window][border(patch.mask, stroke + 1)] = colour
    size = record.width + 2 * margin, record.height + 2 * margin
    canvas = Image.new("RGB", size, _BACKGROUND)
    canvas.paste(Image.fromarray(pixels), (margin, margin))
    pen = ImageDraw.Draw(canvas)

    fixations = record.fixations
    radius = max(1.5, side / 160 * min(1, math.sqrt(400 / max(1, len(fixations)))))
    observers = np.zeros(len(fixations)) if fixations.observer is None else fixations.observer
    for (row, column), observer in zip(fixations.points + margin, observers, strict=True):
        hue = round(55 + _GOLDEN_ANGLE * int(observer)) % 360
        pen.circle((column, row), radius, f"hsv({hue},85%,100%)", "black" if radius > 2 else None)
    outside = np.zeros((0, 2)) if record.outside is None else record.outside
    arm = 3 * stroke
    for row, column in (outside + margin).clip(arm, np.array(size[::-1]) - 1 - arm).tolist():
        pen.line((column - arm, row - arm, column + arm, row + arm), _OUTSIDE, stroke)
        pen.line((column - arm, row + arm, column + arm, row - arm), _OUTSIDE, stroke)
    caption = f"{record.name}: {len(fixations):,} on the image, {len(outside):,} outside"
    if record.simulated:
        caption = f"SIMULATED gaze on {caption}"
    font = ImageFont.load_default(margin * 0.45)
    pen.text((margin, margin / 2), caption.replace("\n", " "), "white", font, anchor="lm")
    return canvas


def draw_fixations(
    dataset: Dataset,
    out: StrPath,
    options: Mapping[str, Any] | None = None,
    *,
    figures: bool = False,
    model: Any = None,
    max_images: int = 4,
    show: Sequence[str] = (),
) -> None:
    """Writes `NAME.fixations.jpg` for each image, and `overview.jpg` of some, into `out`.

    Args:
        dataset: From `load_dataset`.
        out: A folder.
        options: For the run record.
        figures: Also write `heat_maps` and `scanpaths` for a paper, as PNG and PDF.
        model: Whose maps those show beside the gaze: a `Predictor`, a folder or a function.
        max_images: How many images they show, drawn by lot.
        show: The images that they show instead.
    """
    out = Path(out)
    paths = {record.name: out / f"{record.name}{_SUFFIX}" for record in dataset}
    _check_places(dataset, out, paths)
    names = [OVERVIEW, *(f"{name}{_SUFFIX}" for name in paths)]
    by_name = {record.name: record for record in dataset}
    pictured = dataset.subset(by_name[name] for name in shown_images(dataset, show, max_images))
    if figures := figures or model is not None or bool(show):
        names += figure_files(_FIGURES)
    maps = PlainMaps(model, pictured)
    shown = set(list(paths)[:: math.ceil(len(paths) / _OVERVIEW_IMAGES)])
    inputs = [*input_files(dataset), *maps.files]
    with Outputs.folder("easal_jax draw", out, names, inputs) as outputs:
        draw = functools.partial(_draw_and_write, outputs, paths, shown)
        drawn = ordered_map(draw, dataset, default_workers(), is_heavy=is_huge)
        with contextlib.closing(drawn):
            overview = _contact_sheet([thumbnail for thumbnail in drawn if thumbnail])
        outputs.write(out / OVERVIEW, functools.partial(_save, overview))
        if figures:
            stage_figures(outputs, out, _paper_figures(pictured, maps))
        outputs.publish(options=options or {}, **dataset_record(dataset, maps.files))


def _check_places(dataset: Dataset, out: Path, paths: Mapping[str, Path]) -> None:
    for name, path in paths.items():  # Names may come from an annotation file.
        if not path.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{name}: an image's name may not lead out of {out}")
    for record in dataset:
        depth = record.name.count("/")
        if record.image and out.resolve().is_relative_to(record.image.parents[depth].resolve()):
            raise InputError(f"{out}: is among the images, where drawings would pass for them")


def _paper_figures(dataset: Dataset, maps: PlainMaps) -> dict[str, "Figure"]:
    from easal_jax.analysis.drawing import figures  # Matplotlib is slow to import.

    panels = [gaze_panel(record, saliency) for record, saliency in zip(dataset, maps, strict=True)]
    heat_maps = figures.heat_map_figure(panels, dataset, maps.name)
    return dict(zip(_FIGURES, (heat_maps, figures.scanpath_figure(panels, dataset)), strict=True))


def _draw_and_write(
    outputs: Outputs, paths: Mapping[str, Path], shown: set[str], record: Record
) -> Image.Image | None:
    """Gives a thumbnail of those that are `shown` in the overview."""
    drawing = draw_record(record)
    outputs.write(paths[record.name], functools.partial(_save, drawing))
    if record.name not in shown:
        return None
    drawing.thumbnail((_THUMBNAIL, _THUMBNAIL))
    return drawing


def _contact_sheet(thumbnails: list[Image.Image]) -> Image.Image:
    columns = min(4, len(thumbnails))
    width, height = np.max([thumbnail.size for thumbnail in thumbnails], axis=0).tolist()
    size = columns * width, math.ceil(len(thumbnails) / columns) * height
    sheet = Image.new("RGB", size, _BACKGROUND)
    for index, thumbnail in enumerate(thumbnails):
        sheet.paste(thumbnail, (index % columns * width, index // columns * height))
    return sheet


def _save(image: Image.Image, path: Path) -> None:
    image.save(path, "JPEG", quality=90, subsampling=0)
