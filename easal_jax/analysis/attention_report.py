"""Runs all the attention analyses, words them, and writes their tables and figures."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from _affect_jax.files import StrPath, atomic_output, check_outputs
from _affect_jax.provenance import check_record, record_inside
from _affect_jax.tables import write_table
from _affect_jax.text import aligned
from easal_jax.analysis import text_tables
from easal_jax.analysis.attention import object_attention, usable_for_attention
from easal_jax.analysis.names import MEASURE_HEADINGS
from easal_jax.analysis.sentiment_effects import (
    ANY_COMPLEXITY,
    EMOTIONAL,
    MEASURES,
    group_means,
    group_tests,
)
from easal_jax.analysis.text_tables import number, p_value
from easal_jax.datasets.provenance import describe, input_files, write_dataset_record
from easal_jax.datasets.record import Dataset

_DOTS_AN_INCH = 200


@dataclasses.dataclass(frozen=True, eq=False)
class AttentionAnalysis:
    """The results of `analyse_attention`.

    Attributes:
        dataset: The images that were analysed.
        tolerance: In pixels.
        objects: From `object_attention`.
        means: From `group_means`.
        tests: From `group_tests`.
    """

    dataset: Dataset
    tolerance: float
    objects: pl.DataFrame
    means: pl.DataFrame
    tests: pl.DataFrame


def analyse_attention(dataset: Dataset, tolerance: float = 0) -> AttentionAnalysis:
    """AS, HCS and AttI for every object, and their comparisons by sentiment."""
    dataset = usable_for_attention(dataset)
    objects = object_attention(dataset, tolerance)
    means, tests = group_means(objects), group_tests(objects)
    return AttentionAnalysis(dataset, tolerance, objects, means, tests)


def write_attention(
    analysis: AttentionAnalysis, out: StrPath, options: Mapping[str, Any] | None = None
) -> None:
    """Writes three tables, three figures as PNG and PDF, and `run.json` into the folder `out`."""
    import matplotlib as mpl  # Slow to import, and the numbers need not wait for it.

    from easal_jax.analysis import figures

    out, label = Path(out), analysis.dataset.label
    means, tests = analysis.means, analysis.tests
    tables = {"objects.csv": analysis.objects, "means.csv": means, "tests.csv": tests}
    drawings = {
        "by_sentiment": figures.measures_figure(means, tests, label, "all"),
        "simple_images": figures.measures_figure(means, tests, label, "simple"),
        "by_complexity": figures.complexity_figure(means, tests, label),
    }
    files = {f"{stem}.{kind}": one for stem, one in drawings.items() for kind in ("png", "pdf")}
    check_record(record_inside(out), "easal_jax attention")
    outputs = [record_inside(out), *(out / name for name in (*tables, *files))]
    check_outputs(outputs, input_files(analysis.dataset))
    for name, table in tables.items():
        write_table(out / name, table)
    # Publishers refuse Matplotlib's default Type 3 fonts.
    with mpl.rc_context({"pdf.fonttype": 42}):
        for name, figure in files.items():
            with atomic_output(out / name) as temporary:
                figure.savefig(temporary, dpi=_DOTS_AN_INCH)
    options = options or {"tolerance": analysis.tolerance}
    write_dataset_record(record_inside(out), "easal_jax attention", analysis.dataset, options)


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
