"""Everything that is read and checked before a run touches its workdir."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from _affect_jax.errors import InputError, name_some
from _affect_jax.storage.provenance import sha256
from _affect_jax.text import counted
from easal_jax.analysis.evaluation.contestants import Contestant, without_training_images
from easal_jax.datasets import DATASETS, Dataset, take_split
from easal_jax.model.classifiers.classifier import StoredClassifier
from easal_jax.model.find_classifier import read_classifier
from easal_jax.model.folder import DESCRIPTION_FILE, StoredModel, shipped_models
from easal_jax.model.training_images import TrainingImages, add_trained_on
from easal_jax.model.weights import Weights, serialise_tree
from easal_jax.training.config import check_config, classifier_config, dataset_sections, scored_name
from easal_jax.training.gaze import generated
from easal_jax.training.gaze.data import Data, read_data
from easal_jax.training.gaze.optimizer import partition
from easal_jax.training.gaze.start import Start, find_earlier, make_start


class Portion(NamedTuple):
    """Some `images` of a whole dataset's `data`, and their `split` if they are one."""

    data: Data
    images: Dataset
    split: str = ""


class RunPlan(NamedTuple):
    """A run that can begin.

    Attributes:
        training: What it trains on, by the names of `dataset_sections`.
        held_out: What it scores, by `scored_name`, or by the test dataset's name.
        start: Its first weights.
        inputs: Digests of all that it reads and that decides its weights.
        without_objects: For a model with a sentiment branch, the images in which it stays shut.
        notes: What the user should know, such as which weights of `init_from` had no place.
    """

    training: dict[str, Portion]
    held_out: dict[str, Portion]
    start: Start
    inputs: dict[str, Any]
    without_objects: list[str]
    notes: list[str]

    def unseen_by(self, model: StoredModel) -> dict[str, Portion]:
        """`held_out`, less the images that the model, or anything behind it, was trained on."""
        seen = {"the model": Contestant(model.all_trained_on, model.all_fingerprints)}
        unseen = {}
        for name, portion in self.held_out.items():
            images, _ = without_training_images(portion.images, seen)
            unseen[name] = portion._replace(images=images)
        return unseen

    @property
    def first(self) -> Portion:
        """What it trains on of `config.data`."""
        return next(iter(self.training.values()))

    def qualified(self, dataset: str, facts: Mapping[str, Any]) -> dict[str, Any]:
        """One training dataset's `facts`, under keys that no other dataset's have."""
        prefix = "" if self.training[dataset] is self.first else f"{dataset}: "
        return {prefix + key: fact for key, fact in facts.items()}


def make_plan(config: ConfigDict, weights: Weights) -> RunPlan:
    """Reads the config's inputs, and fails on any that would stop the run later."""
    shape = check_config(config)
    datasets = {name: read_data(one, config) for name, one in dataset_sections(config).items()}
    training = {
        name: Portion(data, _training_images(data, config)) for name, data in datasets.items()
    }
    held_out = _held_out(datasets, config)

    without_objects, notes = [], []
    if shape.readout.sentiment:
        _check_proposals(training, held_out, config)
        without_objects = _without_objects(training)
    count = sum(len(portion.images) for portion in training.values())
    if len(without_objects) == count:
        shape, without_objects = shape.without_sentiment(), []
        notes.append("The training images have no objects, so there is no sentiment branch.")
    if without_objects:
        notes.append(
            f"The sentiment branch learns nothing from {len(without_objects):,} of the "
            f"{counted(count, 'training image')}, in which there is no object: "
            f"{name_some(without_objects)}."
        )
    start = make_start(shape, config, weights)
    _check_what_learns(start, config)

    classifier = None
    if shape.readout.sentiment:
        classifier = _first_classifier(start.model, training, held_out, config)
    trained_on = add_trained_on(start.model.trained_on, *map(_trained_on, training.items()))
    model = dataclasses.replace(
        start.model,
        trained_on=trained_on,
        classifier=classifier,
        objects_change_map=config.objects_change_map,
    )
    inputs = _inputs(training, model, config)
    start = start._replace(model=model)
    return RunPlan(training, held_out, start, inputs, without_objects, [*notes, *start.notes])


def _check_what_learns(start: Start, config: ConfigDict) -> None:
    """Frozen updates are of use only if an earlier model has trained them."""
    trained, _ = partition(start.params, config)
    if config.model.trunk_rank and "trunk" not in trained and not config.init_from:
        raise InputError(
            "config: model.trunk_rank changes nothing while the whole trunk is frozen; "
            "set unfrozen=('trunk/*/update',)"
        )


def _training_images(data: Data, config: ConfigDict) -> Dataset:
    images = data.splits(config.data.train_splits, config)
    if not (most := config.data.max_train_images):
        return images
    return images.subset(sorted(images, key=lambda record: record.name)[:most])


def _held_out(datasets: dict[str, Data], config: ConfigDict) -> dict[str, Portion]:
    seed, fold = config.data.split_seed, config.data.fold
    held_out = {}
    for name, data in datasets.items():
        for split in config.data.score_splits:
            images = take_split(data.dataset, split, seed, fold)
            held_out[scored_name(config, name, split)] = Portion(data, images, split)
    if config.test.dataset:
        test = read_data(config.test, config)
        held_out[config.test.dataset] = Portion(test, test.dataset)
    return held_out


def _trained_on(named: tuple[str, Portion]) -> TrainingImages:
    """A published dataset stands under its usual name, by which its images are recognised."""
    name, (data, images, _) = named
    is_published = images.name != "folder"
    key = images.name if is_published or name in (*DATASETS, generated.NAME) else name
    return {key: {record.name: data.hashes[record.name] for record in images}}


def _without_objects(training: dict[str, Portion]) -> list[str]:
    return [
        f"{name}: {image}" if len(training) > 1 else image
        for name, (data, images, _) in training.items()
        for image in data.objects.images_without(images)
    ]


def _check_proposals(
    training: dict[str, Portion], held_out: dict[str, Portion], config: ConfigDict
) -> None:
    roles = [("training", portion) for portion in training.values()] + list(held_out.items())
    for role, (data, images, _) in roles:
        data.objects.check_coverage(images, role, config.data.max_without_proposals)
    for data, images, _ in training.values():
        proposals = data.objects.proposals
        if proposals and len(data.objects.images_without(images)) == len(images):
            raise InputError(
                f"{proposals.path}: has no proposal for a training image that scores at least "
                f"data.proposal_threshold, {config.data.proposal_threshold:g}"
            )


def _first_classifier(
    model: StoredModel,
    training: dict[str, Portion],
    held_out: dict[str, Portion],
    config: ConfigDict,
) -> StoredClassifier | None:
    """None if the run is to train its own, or needs none."""
    if config.data.classifier:
        return read_classifier(config.data.classifier)
    if config.data.train_classifier:
        others = classifier_config(config).data
        has_tables = others.table.file or others.second_table.file or others.coco_attributes.file
        has_objects = any(
            record.objects for portion in training.values() for record in portion.images
        )
        if not (has_tables or has_objects):
            raise InputError("config: data.train_classifier needs objects that have a sentiment")
        return None
    for data, _, _ in (*training.values(), *held_out.values()):
        if data.objects.proposals and data.objects.need_classifier and not model.classifier:
            raise InputError(
                f"{data.objects.proposals.path}: has proposals without a sentiment; "
                "set data.classifier, or data.train_classifier"
            )
    return model.classifier


def _inputs(training: dict[str, Portion], model: StoredModel, config: ConfigDict) -> dict[str, Any]:
    """A shipped model goes by its name: a run that has its copy outlasts a release's changes."""
    earlier = config.init_from or None
    if earlier and earlier not in shipped_models():
        earlier = sha256(find_earlier(earlier) / DESCRIPTION_FILE)
    classifier = config.data.classifier if model.classifier else ""
    if model.classifier and classifier and classifier not in shipped_models():
        classifier = hashlib.sha256(serialise_tree(model.classifier.params)).hexdigest()
    digests = training[config.data.dataset].data.describe()
    for name in config.more_data:
        described = training[name].data.describe()
        digests |= {f"{name}'s {key}": digest for key, digest in described.items()}
    return digests | {
        "weights": model.trunk_digest,
        "init_from": earlier,
        "classifier": classifier or None,
    }
