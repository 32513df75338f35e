"""Training runs: from labelled objects to a classifier and its held-out scores."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath, check_outputs
from _affect_jax.provenance import record_inside, sha256, write_record
from _affect_jax.text import counted
from easal_jax.datasets.record import Record
from easal_jax.sentiment import labels
from easal_jax.sentiment.classifier import StoredClassifier
from easal_jax.sentiment.config import check_config
from easal_jax.sentiment.folder import DESCRIPTION_FILE, FOLDER_IN_WORKDIR, write_classifier
from easal_jax.sentiment.googlenet_training import train_googlenet
from easal_jax.sentiment.head_training import train_head
from easal_jax.sentiment.labels import LabelledImage, Source
from easal_jax.sentiment.scores import Scores, score
from easal_jax.sentiment.sources.loading import read_dataset_objects, read_other_sources


class TrainedClassifier(NamedTuple):
    """A finished run. `str` gives its scores, and what was left out, as text.

    Attributes:
        folder: Where the classifier was written.
        classifier: What was written there.
        scores: For each source, on groups that were held out.
        left_out: How much was left out, by source and reason.
    """

    folder: Path
    classifier: StoredClassifier
    scores: dict[str, Scores]
    left_out: dict[str, int]

    def __str__(self) -> str:
        images = sum(map(len, self.classifier.trained_on.values()))
        lines = [f"{why}: {count:,}" for why, count in self.left_out.items()]
        lines += [f"{name}, {scores}" for name, scores in self.scores.items()]
        wrote = f"Wrote the classifier, trained on {counted(images, 'image')}, to {self.folder}."
        return "\n".join([*lines, wrote])


def train_sentiment(
    config: ConfigDict, workdir: StrPath, *, weights: StrPath | None = None, progress: bool = False
) -> TrainedClassifier:
    """Trains a classifier, and writes `workdir/classifier` and `workdir/run.json`.

    Args:
        config: `easal_jax.sentiment.default_config()`, with at least one source.
        workdir: A new folder, or that of an earlier run of the same config, which then resumes.
        weights: The head's trunk, as for `easal_jax.load`.
        progress: Whether to show progress bars.
    """
    check_config(config)
    if weights and config.kind == "googlenet":
        raise InputError(f"{weights}: give GoogLeNet's weights as --config.googlenet.weights")
    folder, options = Path(workdir, FOLDER_IN_WORKDIR), json.loads(config.to_json())
    _check_workdir(Path(workdir), options)
    sources = [*read_dataset_objects(config), *read_other_sources(config)]
    if not sources:
        raise InputError(
            "config: names no labels; set data.table.file, data.objects.source "
            "or data.coco_attributes.file"
        )
    images = labels.combine(sources)
    classes, groups = labels.classes_of(images), labels.groups_of(images)
    folds = _folds(classes, groups, config)
    left_out = {f"{s.name}, {why}": n for s in sources for why, n in s.left_out.items() if n}
    files = [file for source in sources for file in source.files]
    record: dict[str, Any] = {"command": "easal_jax train", "options": options}
    record |= {"input_hashes": {str(file): sha256(file) for file in files}, "left_out": left_out}

    classifier, predicted, details = _train(images, folds, config, workdir, weights, progress)
    names, scores = np.array([image.source for image in images])[labels.owners_of(images)], {}
    for source in sources:
        if (scored := (names == source.name) & (predicted >= 0)).any():
            scores[source.name] = score(
                classes[scored], predicted[scored], groups[scored], config.seed
            )
    details["scores"] = {name: values._asdict() for name, values in scores.items()}
    write_record(record_inside(workdir), **record, **details)
    write_classifier(folder, classifier)
    return TrainedClassifier(folder, classifier, scores, left_out)


def train_on_records(
    records: Iterable[Record],
    dataset: str,
    config: ConfigDict,
    workdir: StrPath,
    *,
    weights: StrPath | None = None,
    progress: bool = False,
) -> StoredClassifier:
    """Trains on all of these records' objects, as a fold of a cross-validation does.

    Args:
        records: They take the place of `config.data.objects`. Its other sources are added.
        dataset: Their dataset's name.
        config: `easal_jax.sentiment.default_config()`, with any changes. Nothing is held out.
        workdir: Where GoogLeNet keeps its checkpoints. Nothing else is written.
        weights: The head's trunk, as for `easal_jax.load`.
        progress: Whether to show progress bars.
    """
    check_config(config)
    images = labels.combine([Source(dataset, tuple(records)), *read_other_sources(config)])
    return _train(images, None, config, workdir, weights, progress)[0]


def _train(
    images: Sequence[LabelledImage],
    folds: np.ndarray | None,
    config: ConfigDict,
    workdir: StrPath,
    weights: StrPath | None,
    progress: bool,
) -> tuple[StoredClassifier, np.ndarray, dict[str, Any]]:
    """The classifier, each object's held-out prediction or -1, and details for the record."""
    if config.kind == "head":
        return train_head(images, folds, config, weights, progress)
    return train_googlenet(images, folds, config, Path(workdir), progress)


def _folds(classes: np.ndarray, groups: np.ndarray, config: ConfigDict) -> np.ndarray | None:
    if len(set(classes)) < 2:
        raise InputError("the labels all have one sentiment, so there is nothing to tell apart")
    if (count := len(set(groups))) < config.folds:
        raise InputError(
            f"the labels fall in {counted(count, 'group')}, too few for {config.folds} folds; "
            "lower --config.folds, to 0 for no score"
        )
    return labels.assign_folds(groups, classes, config.folds, config.seed) if config.folds else None


def _check_workdir(workdir: Path, options: dict[str, Any]) -> None:
    record, description = record_inside(workdir), workdir / FOLDER_IN_WORKDIR / DESCRIPTION_FILE
    check_outputs([record, description], inputs=[])
    try:
        taken = json.loads(record.read_bytes())["options"] != options
    except FileNotFoundError:
        taken = description.exists()
    except (ValueError, LookupError, TypeError):
        taken = True
    if taken:
        raise InputError(f"{workdir}: holds another run; choose a new folder, or delete this one")
