"""Sets two models side by side on images with objects: section 4.4 of the EASal paper."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from PIL import Image
from tqdm import tqdm

from _affect_jax.errors import InputError
from easal_jax.analysis import metrics
from easal_jax.analysis.attention.proposed_objects import proposals_remark
from easal_jax.analysis.blur import fixation_map
from easal_jax.analysis.comparison.gains import CONTEXTS, group_gains, top_cells
from easal_jax.analysis.drawing.panels import lot, named_images, panel_shape
from easal_jax.analysis.evaluation.contestants import FromPredictor
from easal_jax.analysis.evaluation.reduction import is_huge, reduced
from easal_jax.analysis.evaluation.unseen import images_to_score
from easal_jax.base.images import resize
from easal_jax.base.parallel import default_workers, map_batches
from easal_jax.datasets.masks import resize_patch
from easal_jax.datasets.record import Dataset, Record, union
from easal_jax.prediction.overlay import outline_objects
from easal_jax.prediction.predictor import Prediction, Predictor
from easal_jax.proposals import Proposal, ProposalFile
from easal_jax.proposals.proposal import labelled_proposals

_IMAGES = {
    "image": pl.String,
    **dict.fromkeys(["objects", "emotional_objects", "model_labelled"], pl.Int64),
    "sentiments": pl.String,
    **{
        f"{measure}{suffix}": pl.Float64
        for measure in ("gate", "attention", "nss", "top_cells")
        for suffix in ("", "_other")
    },
}
_CELLS = ("image", "model", "rank", "row", "column", "attention", "emotional")


class Panel(NamedTuple):
    """One image, reduced, for the figures. Maps are in multiples of a flat map."""

    name: str
    photograph: np.ndarray
    outlined: np.ndarray
    fixations: np.ndarray
    maps: tuple[np.ndarray, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """The results of `compare`.

    Attributes:
        dataset: The images that were compared.
        models: The model's name, and that of the other.
        images: A row an image. Columns that end in `_other` are the second model's.
        cells: Each model's top five cells in each image.
        gains: From `group_gains`.
        panels: The images that the figures show.
        trained_on: The images that were left out because a model was trained on them.
        settings: How each model was run.
        files: The models' and the proposals' files.
    """

    dataset: Dataset
    models: tuple[str, ...]
    images: pl.DataFrame
    cells: pl.DataFrame
    gains: pl.DataFrame
    panels: tuple[Panel, ...]
    trained_on: tuple[str, ...]
    settings: Mapping[str, Mapping[str, Any]]
    files: tuple[Path, ...]


class _Compared(NamedTuple):
    row: dict[str, Any]
    cells: list[tuple[Any, ...]]
    record: Record
    predictions: list[Prediction]


def compare(
    dataset: Dataset,
    models: Mapping[str, Predictor],
    proposals: ProposalFile | None = None,
    *,
    max_images: int = 6,
    show: Sequence[str] = (),
    progress: bool = False,
) -> Comparison:
    """Compares the first model with the second, on the images that neither was trained on.

    Args:
        dataset: From `load_dataset`, with its images.
        models: Two by name; or one, to be compared with itself without objects. A sentiment
            branch that a model leaves off is switched on, since its effect is what is shown.
        proposals: From `read_proposals`. Without them, the dataset's labelled objects.
        max_images: How many images the figures show. They are drawn by lot, not by result.
        show: The images to show instead.
        progress: Show a progress bar on a terminal.
    """
    dataset.require_people("compare")
    if len(models) not in (1, 2):
        raise InputError(f"give two models to compare, or one, not {len(models)}")
    for name, predictor in models.items():
        if predictor.model.config.readout.sentiment and not predictor.model.uses_objects:
            dataset = dataset.subset(dataset, f"the sentiment branch of {name} switched on")
    models = {name: predictor.with_branch() for name, predictor in models.items()}
    predictors = list(models.values())
    _check_objects(dataset, predictors, proposals)
    contestants = {name: FromPredictor(one, proposals) for name, one in models.items()}
    dataset, trained_on = images_to_score(dataset, contestants)
    shown = named_images(dataset, show, max_images)
    names = (*models, *(f"{name} without objects" for name in models))[:2]

    work = functools.partial(_compare_batch, predictors, names, proposals)
    size = predictors[0].trunk.batch_size
    workers = 1 if any(map(is_huge, dataset)) else default_workers()
    steps = map_batches(work, map(reduced, dataset), batch_size=size, workers=workers)
    bar = tqdm(steps, "compare", len(dataset), unit="image", disable=not progress or None)
    rows, cells, panels = [], [], dict[tuple[int, ...], Panel]()
    for one, record in zip(bar, dataset, strict=True):
        rows.append(one.row)
        cells += one.cells
        sigma = dataset.sigma * one.record.width / record.width
        rank = (not one.row["emotional_objects"], lot(record.name), len(rows))
        if record.name in shown:
            panels[shown.index(record.name),] = _panel(one, sigma)
        elif not shown and (len(panels) < max_images or rank < max(panels)):
            panels[rank] = _panel(one, sigma)
            panels = dict(sorted(panels.items())[:max_images])

    images = pl.DataFrame(rows, _IMAGES)
    counts = int(images["model_labelled"].sum()), int(images["objects"].sum())
    files = [path for one in contestants.values() for path in one.files]
    return Comparison(
        dataset.subset(dataset, proposals_remark(*counts) if proposals else ""),
        names,
        images,
        pl.DataFrame(cells, _CELLS, orient="row"),
        group_gains(images),
        tuple(panels[key] for key in sorted(panels)),
        trained_on,
        {name: one.settings for name, one in contestants.items()},
        tuple(dict.fromkeys(files)),
    )


def _check_objects(
    dataset: Dataset, predictors: list[Predictor], proposals: ProposalFile | None
) -> None:
    if proposals is None and not any(record.objects for record in dataset):
        raise InputError(f"{dataset.label}: has no labelled objects, so give proposals")
    if proposals and proposals.unlabelled and not any(one.model.classifier for one in predictors):
        raise InputError(
            f"{proposals.path}: has proposals with no sentiment, and no model has a classifier"
        )
    if len(predictors) == 1 and not predictors[0].model.config.readout.sentiment:
        raise InputError(f"{predictors[0].name}: has no sentiment branch, so give a second model")


def _compare_batch(
    predictors: list[Predictor],
    names: Sequence[str],
    proposals: ProposalFile | None,
    records: list[Record],
) -> list[_Compared]:
    photographs = [record.pixels() for record in records]
    objects: list[Sequence[Proposal]] = [
        proposals.for_record(record) if proposals else labelled_proposals(record)
        for record in records
    ]
    # The first classifier labels the objects for both, so that both see the same scene.
    found = {}
    for place, predictor in sorted(enumerate(predictors), key=lambda p: not p[1].model.classifier):
        found[place] = predictor.explain_batch(list(zip(photographs, objects, strict=True)))
        objects = [one.objects for one in found[place]]
    if len(predictors) == 1:
        found[1] = predictors[0].explain_batch([(photograph, ()) for photograph in photographs])
    return [
        _measure(record, names, pair)
        for record, *pair in zip(records, found[0], found[1], strict=True)
    ]


def _measure(record: Record, names: Sequence[str], predictions: list[Prediction]) -> _Compared:
    objects = predictions[0].objects
    patches = [one.patch for one in objects if one.sentiment != "neutral"]
    emotional = union(patches, record.shape)
    context = CONTEXTS[len({one.sentiment for one in objects}) > 1] if objects else None
    row: dict[str, Any] = {"image": record.name, "objects": len(objects), "sentiments": context}
    row["emotional_objects"] = len(patches)
    row["model_labelled"] = sum(one.model_labelled for one in objects)
    cells = []
    for name, suffix, one in zip(names, ("", "_other"), predictions, strict=True):
        top = list(top_cells(one.density, emotional))
        cells += [(record.name, name, rank, *cell) for rank, cell in enumerate(top, 1)]
        row[f"gate{suffix}"] = one.gate
        row[f"attention{suffix}"] = float(one.density[emotional].sum(dtype=np.float64))
        row[f"nss{suffix}"] = _nss(one.density, record.fixations.points)
        row[f"top_cells{suffix}"] = float(np.mean([covered for *_, covered in top]))
    return _Compared(row, cells, record, predictions)


def _nss(density: np.ndarray, points: np.ndarray) -> float:
    """Pads the fixations, so that few lengths are compiled."""
    padding = (1 << max(8, len(points).bit_length())) - len(points)
    return float(metrics.nss(density, np.pad(points, ((0, padding), (0, 0)), constant_values=-1)))


def _panel(compared: _Compared, sigma: float) -> Panel:
    record = compared.record
    size = panel_shape(record.shape)
    photograph = resize(record.pixels(), size)
    outlined = Image.fromarray(photograph)
    objects = [
        Proposal(resize_patch(one.patch, record.shape, size), one.sentiment, shape=size)
        for one in compared.predictions[0].objects
    ]
    outline_objects(outlined, objects, numbers=False, stroke=4)
    gaze = fixation_map(record.fixations.points, record.shape, sigma)
    densities = gaze, *(one.density for one in compared.predictions)
    fixations, *maps = (resize(one, size) * one.size for one in densities)
    return Panel(record.name, photograph, np.asarray(outlined), fixations, tuple(maps))
