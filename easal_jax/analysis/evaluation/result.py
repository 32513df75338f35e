"""The scores of an evaluation, and their means and paired comparisons."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from _affect_jax.corrections import holm
from easal_jax.analysis import statistics
from easal_jax.datasets.record import Dataset

# The columns of the scanpath gain, and the fixations that each is over.
GAINS = {"scanpath_gain": "after the first", "first_fixation_gain": "first fixation"}
_COMPARISONS = {
    **dict.fromkeys(["model", "other", "metric"], pl.String),
    **dict.fromkeys(["difference", "low", "high", "t", "p"], pl.Float64),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
    """Every image's scores.

    Attributes:
        dataset: The images that were scored.
        models: The models' names, without the two baselines.
        metrics: The metrics that were computed.
        scores: `image`, a column a metric, and `model`: a row for each image and model or baseline.
            Where the scanpath gain was measured, the `GAINS` follow the metrics.
        as_density: Whether maps were blurred for KL, EMD, CC and SIM.
        trained_on: The images that were left out because some model was trained on them.
        smoothing: What was fitted for the baselines.
        files: The maps that were read.
        settings: How each model was run. For ours, `proposals` and `gate_open` are the shares of
            the images for which it was given proposals, and its gate opened.
    """

    dataset: Dataset
    models: tuple[str, ...]
    metrics: tuple[str, ...]
    scores: pl.DataFrame
    as_density: bool
    trained_on: tuple[str, ...]
    smoothing: Mapping[str, Mapping[str, float]]
    files: tuple[Path, ...]
    settings: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def summary(self) -> pl.DataFrame:
        """`model`, `metric`, `images`, and the `mean` with its 95% interval, `low` to `high`."""
        return self._means(self.scores["model"].unique(maintain_order=True).to_list(), self.metrics)

    @functools.cached_property
    def scanpath_summary(self) -> pl.DataFrame:
        """Like `summary`, of the `GAINS` in bits a fixation. It is empty if none was measured."""
        if not GAINS.keys() <= set(self.scores.columns):
            return self.summary.clear()
        return self._means(self.models, list(GAINS))

    def _means(self, names: Sequence[str], columns: Sequence[str]) -> pl.DataFrame:
        scores = np.hstack([self._matrix(name, columns) for name in names])
        counts = (~np.isnan(scores)).sum(axis=0)
        low, high = statistics.bootstrap_intervals(scores)
        mean = np.nansum(scores, axis=0) / counts.clip(min=1)
        keys = pl.DataFrame(
            list(itertools.product(names, columns)), ["model", "metric"], orient="row"
        )
        frame = keys.with_columns(images=counts, mean=mean, low=low, high=high)
        return frame.filter(pl.col("images") > 0).fill_nan(None)

    @functools.cached_property
    def comparisons(self) -> pl.DataFrame:
        """For each pair of models and each metric, `model` minus `other` over the same images.

        `low` and `high` are the bootstrap interval, `p` is the paired t-test's, and `p_holm` is
        corrected for all the pairs, a metric at a time.
        """
        rows = []
        for model, other in itertools.combinations(self.models, 2):
            differences = self._matrix(model, self.metrics) - self._matrix(other, self.metrics)
            intervals = statistics.bootstrap_intervals(differences).T
            for metric, column, limits in zip(self.metrics, differences.T, intervals, strict=True):
                t, p = statistics.paired_test(column)
                rows.append((model, other, metric, column.mean(), *limits, t, p))
        frame = pl.DataFrame(rows, _COMPARISONS, orient="row")
        by_pair = frame["p"].to_numpy().reshape(-1, len(self.metrics))
        corrected = np.column_stack([holm(family) for family in by_pair.T])
        return frame.with_columns(p_holm=corrected.ravel()).fill_nan(None)

    def _matrix(self, model: str, columns: Sequence[str]) -> np.ndarray:
        return self.scores.filter(pl.col("model") == model).select(columns).to_numpy()
