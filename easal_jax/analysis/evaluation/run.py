"""Scores models on a dataset, beside the centre prior and the human score."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from tqdm import tqdm

from _affect_jax.errors import InputError, name_some
from _affect_jax.storage.files import StrPath
from easal_jax.analysis.evaluation.baseline_names import CENTRE_PRIOR, HUMAN
from easal_jax.analysis.evaluation.contestants import (
    Contestant,
    FromPredictor,
    PendingMap,
    as_contestant,
)
from easal_jax.analysis.evaluation.reduction import is_huge, reduced
from easal_jax.analysis.evaluation.result import GAINS, Evaluation
from easal_jax.analysis.evaluation.scorer import Scorer
from easal_jax.analysis.evaluation.unseen import images_to_score
from easal_jax.analysis.metrics.registry import METRIC_BY_NAME, METRICS
from easal_jax.base.parallel import default_workers, map_batches
from easal_jax.datasets.record import Dataset, Record
from easal_jax.datasets.scanpaths import has_saccades

if TYPE_CHECKING:
    from easal_jax.analysis.evaluation.scanpath_gain import GainScorer
    from easal_jax.proposals import ProposalFile

# Fewer threads run where images are huge: a pixel being scored takes about 60 bytes.
_PIXELS_IN_FLIGHT = 40_000_000


def evaluate(
    dataset: Dataset,
    models: Mapping[str, Any],
    *,
    proposals: "ProposalFile | None" = None,
    metrics: Sequence[str] = METRICS,
    as_density: bool = False,
    baselines: bool = True,
    scanpaths: bool = True,
    scanpath_model: StrPath | None = None,
    progress: bool = False,
) -> Evaluation:
    """Scores every model on the images that none of them was trained on.

    Args:
        dataset: From `load_dataset`.
        models: By name: a folder of maps, a `Predictor`, or a function from a `Record` to a map.
        proposals: From `read_proposals`, for each `Predictor`.
        metrics: Which of `METRICS` to compute.
        as_density: Blur each map by the dataset's sigma before comparing it with the fixation map.
        baselines: Also score the centre prior and, where observers are known, the other observers.
        scanpaths: Where fixations have an order, also measure each `Predictor`'s scanpath gain.
        scanpath_model: A folder that `train` wrote, in place of the shipped scanpath network.
        progress: Show a progress bar on a terminal.
    """
    dataset.require_people("evaluate")
    if not metrics or set(metrics) - set(METRIC_BY_NAME):
        raise InputError(f"metrics: choose from {', '.join(METRICS)}, not {name_some(metrics)}")
    if {CENTRE_PRIOR, HUMAN} & models.keys() or not (models or baselines):
        raise InputError(f"give a model, and name none {CENTRE_PRIOR!r} or {HUMAN!r}")
    metrics = tuple(name for name in METRIC_BY_NAME if name in metrics)
    contestants = {name: as_contestant(model, proposals) for name, model in models.items()}
    dataset, trained_on = images_to_score(dataset, contestants)
    records = sorted(dataset, key=lambda record: record.shape)
    to_map = [reduced(record) for record in records]
    maps = [contestant.maps(to_map) for contestant in contestants.values()]

    scorer = Scorer(dataset, metrics)
    smoothing = {CENTRE_PRIOR: scorer.prior}
    names = [*contestants, CENTRE_PRIOR] if baselines else [*contestants]
    if with_human := baselines and scorer.has_human_score:
        smoothing[HUMAN] = scorer.human
        names.append(HUMAN)
        dataset = dataset.noting(
            scorer.without_human_score, "images of one observer, left out of the human score"
        )

    ours = {name: one for name, one in contestants.items() if isinstance(one, FromPredictor)}
    gain_scorer = _gain_scorer(dataset, ours, scanpath_model) if scanpaths else None
    if scanpath_model is not None and gain_scorer is None:
        raise InputError(
            f"{scanpath_model}: has no scanpath gain to measure. That needs one of our models, "
            "fixations that follow one another, and no --noscanpaths"
        )
    columns, files = metrics, [path for one in contestants.values() for path in one.files]
    if gain_scorer:
        why = "images that the scanpath network trained on, left out of its gain"
        dataset = dataset.noting(sorted(gain_scorer.trained_on), why)
        columns, files = (*metrics, *GAINS), [*files, *gain_scorer.network.files]

    def score(batch: list[tuple[Record, *tuple[PendingMap, ...]]]) -> list[np.ndarray]:
        ((record, *pending),) = batch
        truth = scorer.truth(record)
        found = []
        for name, read in zip(contestants, pending, strict=True):
            saliency = read()
            found.append(scorer.score(saliency, record, truth, as_density))
            if gain_scorer and name in ours:
                found[-1] |= gain_scorer.score(reduced(record), saliency)
        if baselines:
            found.append(scorer.score(None, record, truth, as_density))
        if with_human:
            found.append(scorer.score_human(record))
        return [np.array([[one.get(column, np.nan) for column in columns] for one in found])]

    work = zip(records, *maps, strict=True)
    most_pixels = max(math.prod(record.shape) for record in records)
    workers = min(default_workers(), max(1, _PIXELS_IN_FLIGHT // most_pixels))
    if any(map(is_huge, records)):
        workers = 1
    scored = map_batches(score, work, batch_size=1, workers=workers)
    bar = tqdm(scored, "evaluate", len(records), unit="image", disable=not progress or None)
    return Evaluation(
        dataset,
        tuple(contestants),
        metrics,
        _tabulate(np.stack(list(bar)), [record.name for record in records], names, columns),
        as_density,
        trained_on,
        {name: dataclasses.asdict(fitted) for name, fitted in smoothing.items()},
        tuple(files),
        {name: _describe(contestant) for name, contestant in contestants.items()},
    )


def _gain_scorer(
    dataset: Dataset, ours: Mapping[str, Contestant], network: StrPath | None
) -> "GainScorer | None":
    if not ours or not any(map(has_saccades, dataset)):
        return None
    from easal_jax.analysis.evaluation.scanpath_gain import GainScorer  # Flax is slow to import.

    return GainScorer(dataset, ours, network)


def _describe(contestant: Contestant) -> dict[str, Any]:
    gates = contestant.gates
    if not gates:
        return contestant.settings
    given = sum(gate is not None for gate in gates) / len(gates)
    opened = sum(bool(gate) for gate in gates) / len(gates)
    return contestant.settings | {"proposals": given, "gate_open": opened}


def _tabulate(
    scores: np.ndarray, images: list[str], models: list[str], metrics: Sequence[str]
) -> pl.DataFrame:
    """`scores` is (images, models, metrics)."""
    parts = (
        pl.DataFrame({"image": images, **dict(zip(metrics, part.T, strict=True))})
        .with_columns(model=pl.lit(model))
        .sort("image")
        for model, part in zip(models, scores.swapaxes(0, 1), strict=True)
    )
    return pl.concat(parts).fill_nan(None)
