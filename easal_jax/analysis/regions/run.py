"""Measures a study by its regions of interest, and compares kinds of region and groups."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath
from easal_jax.analysis.drawing.panels import GazePanel, gaze_panel, shown_images
from easal_jax.analysis.evaluation.plain_maps import PlainMaps
from easal_jax.analysis.evaluation.reduction import reduced
from easal_jax.analysis.regions import levels
from easal_jax.analysis.regions.contrasts import contrast_table, mean_table, with_codes
from easal_jax.analysis.regions.covariates import covariate_columns, region_labels, with_shares
from easal_jax.analysis.regions.measurable import measurable
from easal_jax.analysis.regions.measures import KEYS, Looks, find_looks, measure_table
from easal_jax.analysis.regions.names import DEFAULT_REFERENCES, MEASURES
from easal_jax.analysis.regions.time_course import time_course_table
from easal_jax.datasets import Dataset, RegionSet, dataset_regions
from easal_jax.datasets.simulated import SIMULATED_COLUMN, SIMULATED_PREFIX


@dataclasses.dataclass(frozen=True, eq=False)
class RegionAnalysis:
    """The results of `analyse_regions`. In its tables, a null `kind` or `group` stands for all.

    Attributes:
        dataset: The images that have regions, and all that was left out.
        by: The attribute that gives a region its kind.
        kinds: Those that are compared, in order.
        groups: Likewise.
        measures: A row for each viewing and region.
        covariates: A row for each region: its `kind`, its `area` and any predicted `attention`.
        means: Of each measure, by kind and group.
        contrasts: Between kinds, between groups, and their interactions.
        time_course: The share of gaze on each kind, by group and time.
        panels: The images that the figures show.
        model: The name of the model whose maps they hold, if there is one.
        settings: The rules that the analysis followed.
        files: What was read, besides the dataset.
    """

    dataset: Dataset
    by: str
    kinds: tuple[str, ...]
    groups: tuple[str, ...]
    measures: pl.DataFrame
    covariates: pl.DataFrame
    means: pl.DataFrame
    contrasts: pl.DataFrame
    time_course: pl.DataFrame
    panels: tuple[GazePanel, ...]
    model: str | None
    settings: Mapping[str, Any]
    files: tuple[Path, ...]


def analyse_regions(
    dataset: Dataset,
    regions: RegionSet | StrPath | None = None,
    *,
    margin: float = 0,
    overlap: str = "all",
    by: str | None = None,
    kinds: Sequence[str] = (),
    references: Sequence[str] = (),
    model: Any = None,
    shares: StrPath | None = None,
    bin_ms: float | None = None,
    max_images: int = 4,
    show: Sequence[str] = (),
    progress: bool = False,
) -> RegionAnalysis:
    """Each viewing's measures for each region, their time course, and their contrasts.

    Args:
        dataset: From `load_dataset`. Its images are needed only for a model and for the figures.
        regions: A file or folder of regions, or the result of `dataset_regions`. By default the
            study's own regions, or else its labelled objects.
        margin: A fixation that misses a region by less than this many pixels counts for it.
        overlap: A fixation counts for `all` the regions that it is in, or only the `smallest`.
        by: The attribute that gives a region its kind, or `region` for its name. By default
            `sentiment`, `kind`, the first attribute with a few values, or else the name.
        kinds: Compare only these, each minus those after it.
        references: The kind and the group that are subtracted from the others. By default
            `neutral`, and `control` or `controls`.
        model: A `Predictor`, a folder of maps or a function from a `Record` to a map. Contrasts
            are then also adjusted for each region's share of its plain map.
        shares: Instead of `model`, the `shares.csv` that `predict` wrote for these regions.
        bin_ms: The width of the time course's bins. By default 250, or more for long viewings.
        max_images: How many images the figures show. They are drawn by lot.
        show: The images to show instead.
        progress: Show a progress bar on a terminal while a model runs.
    """
    if model is not None and shares is not None:
        raise InputError("give a model or its shares, not both")
    if bin_ms is not None and not 0 < bin_ms < np.inf:
        raise InputError(f"bin_ms: {bin_ms:g} is not a number of milliseconds above 0")
    if regions is None or isinstance(regions, str | os.PathLike):
        regions = dataset_regions(dataset, regions)
    dataset = measurable(dataset, regions)
    shown = shown_images(dataset, show, max_images)
    looks = [find_looks(one, regions.by_image[one.name], margin, overlap) for one in dataset]

    by = levels.choose_attribute([region for one in looks for region in one.regions], by)
    listed = _region_table(looks, by)
    measures = measure_table(looks)
    dataset, kinds, groups = _levels(dataset, listed, measures, kinds, references)
    time_course = time_course_table(looks, by, kinds, groups, bin_ms)

    maps = PlainMaps(model, dataset, progress)
    columns, panels = [], {}
    for one, saliency in zip(looks, maps, strict=True):
        record = reduced(one.record)
        columns.append(covariate_columns(record, one.regions, saliency, margin, overlap))
        if one.record.name in shown:
            panels[one.record.name] = gaze_panel(one.record, saliency, one.regions)
    covariates = listed.hstack(pl.concat(map(pl.DataFrame, columns)))
    dataset = dataset.noting(maps.trained_on, "images that the model was trained on, kept")
    if shares is not None:
        covariates, dataset = with_shares(covariates, shares, dataset)

    rows = with_codes(measures.join(covariates, on=("image", "region"), maintain_order="left"))
    known = [name for name in MEASURES if measures[name].count()]
    analysis = RegionAnalysis(
        dataset=dataset,
        by=by,
        kinds=kinds,
        groups=groups,
        measures=_with_attributes(measures, looks, regions.attributes),
        covariates=covariates,
        means=mean_table(rows, known, kinds, groups),
        contrasts=contrast_table(rows, known, kinds, groups),
        time_course=time_course,
        panels=tuple(panels[name] for name in shown),
        model=maps.name,
        settings={"margin": margin, "overlap": overlap, "by": by, "model": maps.settings},
        files=(*regions.files, *maps.files, *([Path(shares)] if shares is not None else [])),
    )
    return _marked_as_simulated(analysis) if dataset.simulated else analysis


def _marked_as_simulated(analysis: RegionAnalysis) -> RegionAnalysis:
    """Each table of gaze gets a last column, so that a copy of it still says so."""
    by_name = pl.col("observer").str.to_lowercase().str.starts_with(SIMULATED_PREFIX)
    always = pl.lit(True).alias(SIMULATED_COLUMN)
    return dataclasses.replace(
        analysis,
        measures=analysis.measures.with_columns(by_name.alias(SIMULATED_COLUMN)),
        means=analysis.means.with_columns(always),
        contrasts=analysis.contrasts.with_columns(always),
        time_course=analysis.time_course.with_columns(always),
    )


def _region_table(looks: Sequence[Looks], by: str) -> pl.DataFrame:
    rows = [
        (one.record.name, region.name, levels.kind_of(region, by))
        for one in looks
        for region in one.regions
    ]
    return pl.DataFrame(rows, dict.fromkeys(["image", "region", "kind"], pl.String), orient="row")


def _levels(
    dataset: Dataset,
    regions: pl.DataFrame,
    measures: pl.DataFrame,
    chosen_kinds: Sequence[str],
    references: Sequence[str],
) -> tuple[Dataset, tuple[str, ...], tuple[str, ...]]:
    """The kinds and the groups to compare, with whatever is in none of them noted."""
    last = references or DEFAULT_REFERENCES
    kinds = levels.ordered_levels(regions["kind"].unique(), last)
    groups = levels.ordered_levels(measures["group"].unique(), last)
    levels.check_known("kinds", chosen_kinds, kinds)
    levels.check_known("reference", references, [*kinds, *groups])
    kinds = tuple(dict.fromkeys(chosen_kinds)) or kinds
    if len(kinds) > levels.MOST_KINDS:
        why = f"kinds, too many to compare; choose up to {levels.MOST_KINDS} with --kinds or --by"
        dataset, kinds = dataset.noting(kinds, why), ()
    if len(groups) > levels.MOST_GROUPS:
        why = f"groups, too many to compare; choose up to {levels.MOST_GROUPS} with --group"
        dataset, groups = dataset.noting(groups, why), ()
    if kinds:
        kindless = region_labels(regions.filter(pl.col("kind").is_null()))
        dataset = dataset.noting(kindless, "regions of no kind, left out of the kinds' results")
    if groups:
        alone = measures.filter(pl.col("group").is_null())["observer"].unique().sort().to_list()
        dataset = dataset.noting(alone, "observers of no group, left out of the groups' results")
    return dataset, kinds, groups if len(groups) > 1 else ()


def _with_attributes(
    measures: pl.DataFrame, looks: Sequence[Looks], attributes: Sequence[str]
) -> pl.DataFrame:
    """An attribute with the name of one of our columns, such as `group`, becomes `region_group`."""
    ours = (*KEYS, *MEASURES, SIMULATED_COLUMN)
    names = [f"region_{name}" if name in ours else name for name in attributes]

    def rows() -> Iterator[tuple[str | None, ...]]:
        for one in looks:
            for region in one.regions:
                values = (region.attributes.get(name) or None for name in attributes)
                yield one.record.name, region.name, *values

    schema = dict.fromkeys(["image", "region", *names], pl.String)
    table = pl.DataFrame(list(rows()), schema, orient="row")
    return measures.join(table, on=("image", "region"), maintain_order="left")
