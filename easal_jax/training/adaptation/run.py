"""From a study to an adapted model's folder, and its gain on images that it has not seen."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.provenance import sha256
from _affect_jax.tables import write_table
from _affect_jax.text import counted
from easal_jax.analysis.evaluation.contestants import Contestant
from easal_jax.analysis.evaluation.result import Evaluation
from easal_jax.analysis.evaluation.run import evaluate
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.datasets import Dataset, Record
from easal_jax.datasets.provenance import dataset_record, input_files
from easal_jax.model.fingerprints import fingerprints_of
from easal_jax.model.folder import DESCRIPTION_FILE, find_model, read_model
from easal_jax.model.pretrained import assign_weights, checked_params
from easal_jax.model.training_images import add_trained_on
from easal_jax.model.weights import Weights
from easal_jax.training.adaptation.centre_bias import adapted_neutral_bias
from easal_jax.training.adaptation.dealing import FOLDS, deal_folds, group_copies
from easal_jax.training.adaptation.refitting import Refitter, Shares, recipe
from easal_jax.training.exporting.model_output import ModelOutput
from easal_jax.training.gaze.scoring import Maps

FEWEST_IMAGES = 10
ADAPTED, ORIGINAL = "adapted", "original"
_METRICS = ("nss", "ig", "cc")
_COMMAND = "easal_jax adapt"
_TABLE = "scores.csv"


class Adapted(NamedTuple):
    """An adapted model.

    Attributes:
        folder: Where it is.
        evaluation: Scores of `adapted` and `original`. No image is scored by a fit that saw it.
        shares: How much of training's change it keeps.
    """

    folder: Path
    evaluation: Evaluation
    shares: Shares

    @property
    def gain(self) -> tuple[float, float, float]:
        """In bits a fixation, then the ends of its 95% interval."""
        row = self.evaluation.comparisons.filter(metric="ig").row(0, named=True)
        return row["difference"], row["low"], row["high"]

    @property
    def is_better(self) -> bool:
        """Whether that whole interval is above zero."""
        return self.gain[1] > 0


def adapt(
    dataset: Dataset,
    out: StrPath,
    model: StrPath = DEFAULT_MODEL,
    *,
    only_centre_bias: bool = False,
    seed: int = 0,
    weights: Weights = None,
    progress: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Adapted:
    """Cross-validates the adaptation, then fits all the images and writes that model.

    Args:
        dataset: From `load_dataset`.
        out: A new folder, or that of an earlier adaptation, which is replaced.
        model: A shipped model's name, or a model folder.
        only_centre_bias: Leave the other layers as they are.
        seed: Picks the folds and the order of the images.
        weights: As for `easal_jax.load`.
        progress: Whether to show progress bars.
        options: Anything more for the record, such as how the dataset was read.
    """
    dataset.require_people("adapt")
    out = Path(out)
    name = str(model)
    source = find_model(model)
    base = read_model(source)
    if only_centre_bias and base.config.readout.centre_bias_grid == (1, 1):
        raise InputError(f"{name}: has no centre bias to refit")
    if absent := [record.name for record in dataset if record.image is None]:
        raise InputError(f"{dataset.label}: adapting needs the images, and {absent[0]} is absent")
    description = source / DESCRIPTION_FILE
    folder = ModelOutput(_COMMAND, out, base, [_TABLE], [*input_files(dataset), description])

    files = {record.name: Path(str(record.image)) for record in dataset}
    hashes = {image: sha256(file) for image, file in files.items()}
    fingerprints = fingerprints_of({hashes[image]: file for image, file in files.items()})
    seen = Contestant(base.all_trained_on, base.all_fingerprints).training_images_in(dataset)
    unseen = dataset.subset(record for record in dataset if record.name not in seen)
    groups = group_copies({record.name: hashes[record.name] for record in unseen}, fingerprints)
    _check_enough(len(set(groups.values())), dataset, name)
    unseen = unseen.noting(sorted(seen), f"images that {name} trained on, fitted but not scored")
    fold_of = deal_folds(groups, seed)

    weight_files = assign_weights(weights, [base])
    pretrained = checked_params(name, base.config.trunk, base.trunk_digest, weight_files)
    config = recipe(only_centre_bias, seed)
    refitter = Refitter(base, pretrained, dataset, hashes, config, progress)
    fold_maps, shares = _cross_validate(refitter, fold_of)
    readout = refitter.readout(refitter.fit(refitter.examples, "all images"), shares)
    adapted = dataclasses.replace(
        base,
        readout=readout,
        neutral_bias=adapted_neutral_bias(base, readout, refitter.examples, refitter.maps),
        trained_on=add_trained_on(base.trained_on, {dataset.name: hashes}),
        fingerprints=base.fingerprints | fingerprints,
    )
    maps_of = {image: fold_maps[fold] for image, fold in fold_of.items()}
    evaluation = _evaluate(unseen, refitter, maps_of, refitter.maps(base.readout), progress)

    given = {"model": name, "only_centre_bias": only_centre_bias, "seed": seed}
    with folder.outputs as outputs:
        outputs.write(out / _TABLE, functools.partial(write_table, frames=evaluation.scores))
        folder.publish(
            adapted,
            options={**(options or {}), **given},
            **dataset_record(evaluation.dataset, [description]),
            shares=shares._asdict(),
            gains=evaluation.comparisons.select("metric", "difference", "low", "high").to_dicts(),
            folds=fold_of,
        )
    return Adapted(out, evaluation, shares)


def _check_enough(pictures: int, dataset: Dataset, model: str) -> None:
    if pictures < FEWEST_IMAGES:
        raise InputError(
            f"{dataset.label}: has {counted(pictures, 'different image')} that {model} was not "
            f"trained on, and measuring a gain needs {FEWEST_IMAGES}"
        )


def _cross_validate(refitter: Refitter, fold_of: Mapping[str, int]) -> tuple[list[Maps], Shares]:
    """For each fold the maps of a fit without it; and the shares that were best on all folds."""
    fits, losses = [], []
    for fold in range(FOLDS):
        held_out = [one for one in refitter.examples if fold_of.get(one.record.name) == fold]
        others = [one for one in refitter.examples if fold_of.get(one.record.name) != fold]
        fits.append(refitter.fit(others, f"fold {fold + 1} of {FOLDS}"))
        losses.append(refitter.losses(fits[-1], held_out))
    total = np.sum(losses, axis=0)
    maps = []
    for fit, own in zip(fits, losses, strict=True):
        shares = refitter.choices[np.argmin(total - own)]  # A fold has no say in its own.
        maps.append(refitter.maps(refitter.readout(fit, shares)))
    return maps, refitter.choices[np.argmin(total)]


def _evaluate(
    unseen: Dataset, refitter: Refitter, maps_of: Mapping[str, Maps], original: Maps, progress: bool
) -> Evaluation:
    examples = {example.record.name: example for example in refitter.examples}

    def after(record: Record) -> np.ndarray:
        return maps_of[record.name].density(examples[record.name], with_objects=False)

    def before(record: Record) -> np.ndarray:
        return original.density(examples[record.name], with_objects=False)

    models = {ADAPTED: after, ORIGINAL: before}
    return evaluate(
        unseen, models, metrics=_METRICS, as_density=True, baselines=False, progress=progress
    )
