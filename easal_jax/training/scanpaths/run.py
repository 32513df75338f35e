"""A training run: from people's scanpaths to a scanpath network and its gain on unseen images."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict
from tqdm import tqdm

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.provenance import sha256, write_record
from _affect_jax.text import counted
from easal_jax.analysis.evaluation.reduction import reduced
from easal_jax.analysis.evaluation.run import evaluate
from easal_jax.analysis.text_tables import PLAIN
from easal_jax.datasets import Dataset, Record, take_split
from easal_jax.datasets.provenance import dataset_record
from easal_jax.datasets.scanpaths import has_saccades
from easal_jax.model.fingerprints import fingerprints_of
from easal_jax.model.scanpaths.folder import StoredScanpaths, write_scanpath_model
from easal_jax.model.scanpaths.network import ScanpathConfig
from easal_jax.model.training_images import find_training_images
from easal_jax.model.weights import Weights
from easal_jax.prediction.loading import load
from easal_jax.prediction.predictor import Predictor
from easal_jax.training.config import as_json
from easal_jax.training.engine.preemption import stopping_at_once
from easal_jax.training.engine.workdir import TRAIN_COMMAND, Workdir
from easal_jax.training.gaze.data import load_section
from easal_jax.training.scanpaths.config import check_scanpath_config, default_scanpath_config
from easal_jax.training.scanpaths.examples import StepSupply, image_steps
from easal_jax.training.scanpaths.fitting import fit_scanpaths


class TrainedScanpaths(NamedTuple):
    """A finished run. `str` gives its scores as text.

    Attributes:
        folder: Where the network was written.
        gains: For each scored split, the rows of `Evaluation.scanpath_summary`.
    """

    folder: Path
    gains: dict[str, list[dict[str, Any]]]

    def __str__(self) -> str:
        lines = [
            f"{split}, {counted(row['images'], 'unseen image')}: {row['metric']} is "
            f"{PLAIN.estimate(row['mean'], row['low'], row['high'])} bits a fixation"
            for split, rows in self.gains.items()
            for row in rows
        ]
        return "\n".join([*lines, f"The scanpath network is in {self.folder}."])


def train_scanpaths(
    config: ConfigDict, workdir: StrPath, *, weights: Weights = None, progress: bool = False
) -> TrainedScanpaths:
    """Trains a network, and writes `workdir/model` and `workdir/run.json`.

    A finished run is only read. One that was stopped begins again, since it takes minutes.
    """
    network = check_scanpath_config(config)
    if jax.process_count() > 1:
        raise InputError("a scanpath network trains in one process")
    data, run = config.data, Workdir(workdir)
    dataset = _people_with_scanpaths(data)
    parts = {
        split: take_split(dataset, split, data.split_seed, data.fold)
        for split in (*data.train_splits, *data.score_splits)
    }
    training = [record for split in dict.fromkeys(data.train_splits) for record in parts[split]]
    predictor = load(config.gaze_model, weights=weights)
    for split in data.score_splits:
        _check_has_unseen(parts[split], predictor)

    record = dataset_record(dataset, predictor.files)
    hashes = {one.name: sha256(str(one.image)) for one in dataset}
    inputs = {
        "data": _digest([*map(sha256, dataset.files), *hashes.values()]),
        "gaze_model": _digest(list(map(sha256, predictor.files))),
    }
    options, defaults = as_json(config), as_json(default_scanpath_config())
    with stopping_at_once(), run.claim(options, inputs, defaults, incidental=["data.source"]):
        if not run.record.exists():
            stored = StoredScanpaths(
                network,
                _fit(network, training, predictor, config, progress),
                Path(predictor.name).name,
                {dataset.name: {one.name: hashes[one.name] for one in training}},
                fingerprints_of({hashes[one.name]: Path(str(one.image)) for one in training}),
            )
            write_scanpath_model(run.model, stored)
            gains = {
                split: _gains(parts[split], predictor, run.model, progress)
                for split in data.score_splits
            }
            write_record(run.record, command=TRAIN_COMMAND, options=options, gains=gains, **record)
        return TrainedScanpaths(run.model, json.loads(run.record.read_bytes())["gains"])


def _people_with_scanpaths(data: ConfigDict) -> Dataset:
    dataset = load_section(data)
    dataset.require_people("train")
    if not any(map(has_saccades, dataset)):
        raise InputError(f"{dataset.label}: has no observer's fixations in order")
    if any(record.fixations.duration_ms is None for record in dataset):
        raise InputError(f"{dataset.label}: its fixations have no durations to learn")
    return dataset


def _seen_by(predictor: Predictor, name: str, records: Sequence[Record]) -> set[str]:
    model = predictor.model
    return find_training_images(name, records, model.all_trained_on, model.all_fingerprints)


def _check_has_unseen(part: Dataset, predictor: Predictor) -> None:
    if len(_seen_by(predictor, part.name, part.records)) == len(part):
        raise InputError(
            f"{part.label}: cannot be scored, since {predictor.name} was trained on all of it; "
            "change data.score_splits or gaze_model"
        )


def _fit(
    network: ScanpathConfig,
    records: Sequence[Record],
    predictor: Predictor,
    config: ConfigDict,
    progress: bool,
) -> dict[str, Any]:
    records = [reduced(record) for record in records]
    densities = predictor.predict_many(record.pixels() for record in records)
    bar = tqdm(densities, "densities", len(records), unit="image", disable=not progress)
    images = [
        image_steps(record, density, config.data.density_power)
        for record, density in zip(records, bar, strict=True)
    ]
    return fit_scanpaths(network, StepSupply(images, config.sampled_nodes), config, progress)


def _gains(
    part: Dataset, predictor: Predictor, folder: Path, progress: bool
) -> list[dict[str, Any]]:
    evaluation = evaluate(
        part,
        {"model": predictor},
        metrics=["nss"],
        baselines=False,
        scanpath_model=folder,
        progress=progress,
    )
    return evaluation.scanpath_summary.drop("model").to_dicts()


def _digest(hashes: Sequence[str]) -> str:
    return hashlib.sha256("".join(hashes).encode()).hexdigest()
