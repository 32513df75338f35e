"""Writes an evaluation: every image's scores, a paper's table, and a figure."""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from _affect_jax import tables
from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.outputs import Outputs
from easal_jax.analysis import text_tables
from easal_jax.analysis.evaluation import report
from easal_jax.analysis.evaluation.result import Evaluation
from easal_jax.analysis.results.folder import FIGURE_SUFFIXES, save_figure, save_table
from easal_jax.datasets.provenance import dataset_record, input_files

_COMMAND = "easal_jax evaluate"


class EvaluationFiles:
    """Making one refuses an output that is an input or someone else's file; do so before any work.

    Args:
        scores: A table with a row for each image.
        table: The means and comparisons, as Markdown (`.md`) or LaTeX (`.tex`).
        figures: The means with their intervals, each as `.png` or `.pdf`.
        inputs: The files that are read.
    """

    def __init__(
        self,
        *,
        scores: StrPath | None = None,
        table: StrPath | None = None,
        figures: Iterable[StrPath] = (),
        inputs: Iterable[StrPath] = (),
    ) -> None:
        self._scores, self._table, self._figures = scores, table, list(figures)
        if scores:
            tables.check_table_suffix(scores)
        if table:
            _check_suffix(table, text_tables.MARKUP_BY_SUFFIX)
        self._path_by_kind = {"scores": scores or None, "table": table or None}
        for figure in self._figures:
            kind = f"{_check_suffix(figure, FIGURE_SUFFIXES)} figure"
            if self._path_by_kind.setdefault(kind, figure) != figure:
                raise InputError(f"{figure}: is a second {kind}; give one of each format")
        self._inputs = list(inputs)
        Outputs.files(_COMMAND, self._path_by_kind, self._inputs)  # Only to check them.

    def write(self, evaluation: Evaluation, options: Mapping[str, Any] | None = None) -> None:
        """Writes all or none of them, each with its `.run.json`."""
        if not any(self._path_by_kind.values()):
            return
        inputs = [*self._inputs, *input_files(evaluation.dataset), *evaluation.files]
        with Outputs.files(_COMMAND, self._path_by_kind, inputs) as outputs:
            if self._scores:
                outputs.write(self._scores, functools.partial(save_table, _by_image(evaluation)))
            if self._table:
                markup = text_tables.MARKUP_BY_SUFFIX[Path(self._table).suffix.lower()]
                text = report.paper_table(evaluation, markup)
                outputs.write(self._table, functools.partial(save_table, text))
            for path in self._figures:
                from easal_jax.analysis.evaluation.figure import scores_figure  # Slow to import.

                figure = scores_figure(evaluation, report.caption(evaluation))
                outputs.write(path, functools.partial(save_figure, figure))
            outputs.publish(
                options=options or {"as_density": evaluation.as_density},
                **dataset_record(evaluation.dataset, evaluation.files),
                training_images_left_out=evaluation.trained_on,
                baselines=evaluation.smoothing,
                models=evaluation.settings,
                summary=evaluation.summary.to_dicts(),
                scanpath_summary=evaluation.scanpath_summary.to_dicts(),
                comparisons=evaluation.comparisons.to_dicts(),
            )


def write_scores(
    evaluation: Evaluation, path: StrPath, options: Mapping[str, Any] | None = None
) -> None:
    """Writes a row an image. With several models, or only baselines, a last column names each."""
    EvaluationFiles(scores=path).write(evaluation, options)


def write_paper_table(
    evaluation: Evaluation, path: StrPath, options: Mapping[str, Any] | None = None
) -> None:
    """Writes the means, and any comparisons, as Markdown (`.md`) or LaTeX (`.tex`)."""
    EvaluationFiles(table=path).write(evaluation, options)


def write_scores_figure(
    evaluation: Evaluation, path: StrPath, options: Mapping[str, Any] | None = None
) -> None:
    """Draws the means with their intervals, as `.png` or `.pdf`."""
    EvaluationFiles(figures=[path]).write(evaluation, options)


def _check_suffix(path: StrPath, known: Iterable[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in known:
        raise InputError(f"{path}: its suffix must be {' or '.join(known)}")
    return suffix


def _by_image(evaluation: Evaluation) -> pl.DataFrame:
    scores = evaluation.scores
    if evaluation.models:
        scores = scores.filter(pl.col("model").is_in(evaluation.models))
    return scores.drop("model") if len(evaluation.models) == 1 else scores
