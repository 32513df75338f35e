"""A training run: from a config to a model folder and its held-out scores."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath, check_outputs
from _affect_jax.provenance import record_inside, sha256, write_record
from easal_jax.datasets import Record, load_dataset, take_split
from easal_jax.model.config import ModelConfig
from easal_jax.model.folder import DESCRIPTION_FILE, StoredModel, write_model
from easal_jax.model.trunks import load_pretrained
from easal_jax.training.config import check_config
from easal_jax.training.examples import Example, steps_per_epoch, training_batches
from easal_jax.training.features import cache_features
from easal_jax.training.scoring import Scores, score
from easal_jax.training.step import make_step
from easal_jax.trunk import FrozenTrunk


class Trained(NamedTuple):
    """The model's folder, its scores by split, and each epoch's mean loss."""

    folder: Path
    scores: dict[str, Scores]
    losses: list[float]


def train(
    config: ConfigDict, workdir: StrPath, *, weights: StrPath | None = None, progress: bool = False
) -> Trained:
    """Trains a readout on frozen trunks, and writes `workdir/model` and `workdir/run.json`.

    Args:
        config: `default_config()`, with any changes.
        workdir: A new folder, or that of an earlier run of the same config.
        weights: As for `easal_jax.load`.
        progress: Whether to show progress bars.
    """
    check_config(config)
    folder, options, data = Path(workdir, "model"), json.loads(config.to_json()), config.data
    _check_workdir(Path(workdir), options)
    dataset = load_dataset(data.dataset, data.source, images="required", sigma=data.sigma)
    splits = {
        split: take_split(dataset, split, data.split_seed).records
        for split in (*data.train_splits, *data.score_splits)
    }
    training = [record for split in data.train_splits for record in splits[split]]
    hashes = {r.name: sha256(str(r.image)) for records in splits.values() for r in records}
    model = _model_for(training, config)
    pretrained = load_pretrained(model.trunk, weights)
    trunk = FrozenTrunk(model.trunk, pretrained.params)

    def examples(records: Sequence[Record], mirror: bool = False) -> list[Example]:
        views = [
            cache_features(
                trunk, pretrained.digest, records, hashes, mirrored=mirrored, progress=progress
            )
            for mirrored in (False, True)[: 1 + mirror]
        ]
        return list(map(Example, records, zip(*views, strict=True)))

    params, losses = _fit(model, config, examples(training, data.mirror), progress)
    trained_on = {dataset.name: {record.name: hashes[record.name] for record in training}}
    scores = {
        split: score(model.readout, params, examples(splits[split]), dataset.sigma)
        for split in data.score_splits
    }
    write_model(folder, StoredModel(model, params, pretrained.digest, trained_on))
    write_record(
        record_inside(workdir),
        command="easal_jax train",
        options=options,
        input_hashes={str(file): sha256(file) for file in dataset.files} | hashes,
        left_out=dataset.counts,
        losses=losses,
        scores={split: values._asdict() for split, values in scores.items()},
    )
    return Trained(folder, scores, losses)


def _check_workdir(workdir: Path, options: dict[str, Any]) -> None:
    record, description = record_inside(workdir), workdir / "model" / DESCRIPTION_FILE
    check_outputs([record, description], inputs=[])
    try:
        taken = json.loads(record.read_bytes())["options"] != options
    except FileNotFoundError:
        taken = description.exists()
    except (ValueError, LookupError, TypeError):
        taken = True
    if taken:
        raise InputError(f"{workdir}: holds another run; choose a new folder, or delete this one")


def _model_for(training: Sequence[Record], config: ConfigDict) -> ModelConfig:
    """The config's model, less a sentiment branch that no labelled object could train."""
    model = ModelConfig.from_dict(config.model.to_dict())
    if any(record.objects for record in training):
        return model
    return dataclasses.replace(model, readout=dataclasses.replace(model.readout, sentiment=False))


def _fit(
    model: ModelConfig, config: ConfigDict, examples: list[Example], progress: bool
) -> tuple[dict[str, Any], list[float]]:
    total_steps = config.epochs * steps_per_epoch(examples, config.batch_size)
    state, step = make_step(model, config, total_steps)
    losses = []
    batches = training_batches(examples, model, config)
    with tqdm(batches, "train", total_steps, unit="step", disable=not progress) as bar:
        for batch in bar:
            state, loss = step(state, batch)
            losses.append(float(loss))
            if not np.isfinite(losses[-1]):
                raise InputError(
                    f"the loss is {losses[-1]} at step {len(losses)}, so no model was written; "
                    "lower the config's learning_rate"
                )
            bar.set_postfix(loss=np.mean(losses[-50:]), refresh=False)
    return jax.device_get(state.params), np.reshape(losses, (config.epochs, -1)).mean(1).tolist()
