"""From outlines, sentiments and fixations to the gain from knowing the sentiments."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from tqdm import tqdm

from _affect_jax.errors import InputError
from _affect_jax.running.parallel import ordered_map
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.outputs import Outputs
from _affect_jax.tables import check_table_suffix, write_table
from _affect_jax.text import counted
from easal_jax.analysis.statistics import bootstrap_intervals
from easal_jax.base.parallel import default_workers
from easal_jax.datasets import Dataset
from easal_jax.datasets.provenance import dataset_record, input_files
from easal_jax.training.ablation import cues
from easal_jax.training.ablation.fitting import CueFitter
from easal_jax.training.adaptation.dealing import FOLDS, deal_folds
from easal_jax.training.gaze.examples import fixation_target

FEWEST_IMAGES = 50
# What a network knows before it is given the sentiments.
_CUES_BY_BASE = {cues.OUTLINES: [cues.OUTLINES], cues.KINDS: [cues.OUTLINES, cues.KINDS]}
_METRICS = ("bits", "nss")
_COMMAND = "easal_jax ablate"


@dataclasses.dataclass(frozen=True, eq=False)
class Ablation:
    """Held-out scores of networks with and without the sentiments.

    Attributes:
        dataset: The images that were scored.
        scores: A row for each `image` and network, with its `fold`. `base` is `outlines`, or
            `kinds` if the network also knew which objects are faces, text or people. `sentiments`
            says whether it knew those. `bits` is the gain a fixation over a uniform map.
    """

    dataset: Dataset
    scores: pl.DataFrame

    @functools.cached_property
    def gains(self) -> pl.DataFrame:
        """By `base` and `metric`: the mean `without` sentiments, and their `gain`.

        `low` to `high` is the gain's 95% interval, from resampling images.
        """
        rows = []
        for base in self.scores["base"].unique(maintain_order=True):
            blind, told = (
                self.scores.filter(base=base, sentiments=known).select(_METRICS).to_numpy()
                for known in (False, True)
            )
            low, high = bootstrap_intervals(told - blind)
            columns = blind.mean(axis=0), (told - blind).mean(axis=0), low, high
            rows += [(base, *row) for row in zip(_METRICS, *columns, strict=True)]
        return pl.DataFrame(
            rows, ["base", "metric", "without", "gain", "low", "high"], orient="row"
        )


def ablate(
    dataset: Dataset,
    out: StrPath | None = None,
    *,
    seed: int = 0,
    progress: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Ablation:
    """Cross-validates a small network from objects' outlines to gaze, with and without sentiments.

    Args:
        dataset: From `load_dataset`, with labelled objects. Its images are not needed.
        out: A table to write `Ablation.scores` to.
        seed: Picks the folds, the first weights and the order of the images.
        progress: Whether to show a progress bar.
        options: Anything more for the record, such as how the dataset was read.
    """
    dataset.require_people("ablate")
    if out:
        check_table_suffix(out)
    outputs = Outputs.files(_COMMAND, {"scores": out or None}, input_files(dataset))
    dataset = _with_objects(dataset)
    ablation = Ablation(dataset, _cross_validate(dataset, seed, progress))
    if out:
        with outputs:
            outputs.write(out, functools.partial(write_table, frames=ablation.scores))
            outputs.publish(
                options={**(options or {}), "seed": seed},
                **dataset_record(dataset),
                gains=ablation.gains.to_dicts(),
            )
    return ablation


def _with_objects(dataset: Dataset) -> Dataset:
    bare = [record.name for record in dataset if not record.objects]
    if (count := len(dataset) - len(bare)) < FEWEST_IMAGES:
        raise InputError(
            f"{dataset.label}: has {counted(count, 'image')} with labelled objects, and measuring "
            f"a gain needs {FEWEST_IMAGES}"
        )
    if len({one.sentiment for record in dataset for one in record.objects}) < 2:
        raise InputError(f"{dataset.label}: all objects have one sentiment, so it can add nothing")
    return dataset.leaving_out(bare, "images without objects")


def _cross_validate(dataset: Dataset, seed: int, progress: bool) -> pl.DataFrame:
    names = np.array([record.name for record in dataset])
    fold_of = deal_folds({name: name for name in names}, seed)
    folds = np.array([fold_of[name] for name in names])
    maps = np.stack(list(ordered_map(cues.cue_maps, dataset, default_workers())))
    targets = np.stack([fixation_target(record, cues.GRID, sigma=0) for record in dataset])
    fitter = CueFitter(maps, targets, seed)

    has_kinds = maps[..., cues.CUE_OF_CHANNEL == cues.KINDS].any()
    bases = list(_CUES_BY_BASE) if has_kinds else [cues.OUTLINES]
    fits = list(itertools.product(bases, (False, True), range(FOLDS)))
    parts = []
    for base, sentiments, fold in tqdm(fits, "ablate", unit="fit", disable=not progress):
        known = [*_CUES_BY_BASE[base], cues.SENTIMENT] if sentiments else _CUES_BY_BASE[base]
        visible = np.isin(cues.CUE_OF_CHANNEL, known)
        held_out = np.flatnonzero(folds == fold)
        params = fitter.fit(np.flatnonzero(folds != fold), visible)
        scores = _score(fitter.log_densities(params, held_out, visible), targets[held_out])
        keys = {"image": names[held_out], "fold": fold, "base": base, "sentiments": sentiments}
        parts.append(pl.DataFrame(keys | scores))
    return pl.concat(parts)


def _score(log_densities: np.ndarray, shares: np.ndarray) -> dict[str, np.ndarray]:
    """Each image's scores, from the share of its fixations in each cell."""
    log_densities = log_densities.reshape(len(shares), -1).astype(float)
    shares = shares.reshape(log_densities.shape)
    over_uniform = np.exp(log_densities) * log_densities.shape[1]
    standardised = (over_uniform - 1) / over_uniform.std(axis=1, keepdims=True)
    return {
        "bits": (shares * np.log2(over_uniform)).sum(axis=1),
        "nss": (shares * standardised).sum(axis=1),
    }
