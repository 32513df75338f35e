"""Runs all the attention analyses, words them, and writes their tables and figures."""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from _affect_jax.storage.files import StrPath
from _affect_jax.text import aligned
from easal_jax.analysis import text_tables
from easal_jax.analysis.attention.measures import object_attention, usable_for_attention
from easal_jax.analysis.attention.sentiment_effects import (
    ANY_COMPLEXITY,
    EMOTIONAL,
    MEASURE_HEADINGS,
    MEASURES,
    group_means,
    group_tests,
)
from easal_jax.analysis.results.folder import ResultFolder
from easal_jax.analysis.text_tables import number, p_value
from easal_jax.base.defaults import OBJECTS_FILE
from easal_jax.datasets.provenance import dataset_record, describe, input_files
from easal_jax.datasets.record import Dataset

if TYPE_CHECKING:
    from easal_jax.prediction.predictor import Predictor
    from easal_jax.proposals import ProposalFile

_COMMAND = "easal_jax attention"
_TABLES = (OBJECTS_FILE, "means.csv", "tests.csv")
_FIGURES = ("by_sentiment", "simple_images", "by_complexity")


@dataclasses.dataclass(frozen=True, eq=False)
class AttentionAnalysis:
    """The results of `analyse_attention`.

    Attributes:
        dataset: The images that were analysed.
        tolerance: In pixels.
        objects: From `object_attention`. Proposals also have a `source` for their sentiment.
        means: From `group_means`.
        tests: From `group_tests`.
        model_files: Those of the model that labelled proposals, if one did.
    """

    dataset: Dataset
    tolerance: float
    objects: pl.DataFrame
    means: pl.DataFrame
    tests: pl.DataFrame
    model_files: tuple[Path, ...] = ()


def analyse_attention(
    dataset: Dataset,
    tolerance: float = 0,
    *,
    proposals: "ProposalFile | None" = None,
    model: "Predictor | None" = None,
    progress: bool = False,
) -> AttentionAnalysis:
    """AS, HCS and AttI for every object, and their comparisons by sentiment.

    Args:
        dataset: From `load_dataset`.
        tolerance: A fixation within this many pixels of an object counts as on it.
        proposals: From `read_proposals`, in place of the dataset's own objects.
        model: Whose classifier labels the proposals that have no sentiment.
        progress: Show a progress bar on a terminal while it does.
    """
    dataset.require_people("attention")
    if proposals:
        from easal_jax.analysis.attention.proposed_objects import with_proposals

        dataset, sources = with_proposals(dataset, proposals, model, progress)
    dataset = usable_for_attention(dataset)
    objects = object_attention(dataset, tolerance)
    if proposals:
        column = pl.Series([source for record in dataset for source in sources[record.name]])
        objects = objects.with_columns(source=column)
    means, tests = group_means(objects), group_tests(objects)
    return AttentionAnalysis(
        dataset, tolerance, objects, means, tests, model.files if model else ()
    )


def attention_folder(out: StrPath, inputs: Iterable[StrPath]) -> ResultFolder:
    """Fails if `write_attention` would."""
    return ResultFolder(_COMMAND, out, _TABLES, _FIGURES, inputs)


def write_attention(
    analysis: AttentionAnalysis, out: StrPath, options: Mapping[str, Any] | None = None
) -> None:
    """Writes three tables, three figures as PNG and PDF, and `run.json` into the folder `out`."""
    from easal_jax.analysis.attention import figures  # Matplotlib is slow to import.

    dataset, means, tests = analysis.dataset, analysis.means, analysis.tests
    folder = attention_folder(out, input_files(dataset))
    drawings = (
        figures.measures_figure(means, tests, dataset.label, "all"),
        figures.measures_figure(means, tests, dataset.label, "simple"),
        figures.complexity_figure(means, tests, dataset.label),
    )
    folder.publish(
        dict(zip(_TABLES, (analysis.objects, means, tests), strict=True)),
        dict(zip(_FIGURES, drawings, strict=True)),
        options=options or {"tolerance": analysis.tolerance},
        **dataset_record(dataset, analysis.model_files),
    )


def format_attention(analysis: AttentionAnalysis) -> str:
    """The main results, for a terminal."""
    means = [["sentiment", "objects", *MEASURE_HEADINGS.values(), "area", "eccentricity"]]
    for row in analysis.means.filter(scope="all", complexity=ANY_COMPLEXITY).iter_rows(named=True):
        values = (number(row[name]) for name in (*MEASURES, "area", "eccentricity"))
        means.append([row["sentiment"], f"{row['objects']:,}", *values])
    blocks = [describe(analysis.dataset), aligned(means)]

    tests = [["images", "measure", "difference", "d", "p", "clustered p", "adjusted [95%]", "p"]]
    chosen = analysis.tests.filter(complexity=ANY_COMPLEXITY, first=EMOTIONAL)
    for row in chosen.iter_rows(named=True):
        adjusted = number(row["adjusted_difference"]), row["adjusted_low"], row["adjusted_high"]
        tests.append(
            [
                *(row["scope"], MEASURE_HEADINGS[row["measure"]]),
                *(number(row["difference"]), number(row["d"]), p_value(row["p"])),
                p_value(row["clustered_p"]),
                *(text_tables.with_interval(*adjusted), p_value(row["adjusted_p"])),
            ]
        )
    if len(chosen):
        blocks.append(
            "Emotional minus neutral objects: by t-test, clustered by image, and also adjusted for "
            "area and\neccentricity. Images are simple with fewer than four objects, similar with "
            "one sentiment, and\nmixed with neutral objects and one other sentiment."
        )
        blocks.append(aligned(tests, left=2))
    return "\n\n".join(blocks)
