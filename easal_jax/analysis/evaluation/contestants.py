"""Whatever can be scored: a folder of maps, one of our models, or a function."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from _affect_jax.errors import InputError, name_some
from _affect_jax.storage.files import StrPath
from easal_jax.analysis.evaluation.map_files import (
    as_saliency,
    candidate_maps,
    find_maps,
    read_map,
    unmatched_maps,
)
from easal_jax.analysis.evaluation.map_origins import MapOrigins
from easal_jax.datasets.record import Dataset, Record
from easal_jax.datasets.tally import Tally
from easal_jax.model.fingerprints import Fingerprints
from easal_jax.model.training_images import TrainingImages, find_training_images

if TYPE_CHECKING:
    from easal_jax.prediction.predictor import Predictor
    from easal_jax.proposals import ProposalFile

# Calling it gives a checked map of the image's size. The scoring threads do so.
PendingMap = Callable[[], np.ndarray]


class Contestant:
    """Gives a map for each record.

    Attributes:
        files: The files that the maps came from.
        settings: How it was run, as far as is known.
        gates: For each map so far, its gate, or None if it had no proposals. Only for our models.
    """

    def __init__(
        self, trained_on: TrainingImages | None = None, fingerprints: Fingerprints | None = None
    ) -> None:
        self._trained_on = trained_on or {}
        self._fingerprints = fingerprints or {}
        self.files: list[Path] = []
        self.settings: dict[str, Any] = {}
        self.gates: list[float | None] = []

    def training_images_in(self, dataset: Dataset) -> set[str]:
        """The names of the dataset's images that it was trained on."""
        return find_training_images(
            dataset.name, dataset.records, self._trained_on, self._fingerprints
        )

    def was_trained_on_all(self, images: TrainingImages) -> bool:
        """Whether these are all among its own training images."""
        own = {digest for part in self._trained_on.values() for digest in part.values()}
        return all(own.issuperset(part.values()) for part in images.values())

    def unmatched(self, dataset: Dataset) -> list[str]:
        """Its maps that are of none of the dataset's images."""
        return []

    def maps(self, records: Sequence[Record]) -> Iterator[PendingMap]:
        """One map a record, in order. What can be checked beforehand fails at this call."""
        raise NotImplementedError


class FromFolder(Contestant):
    """Maps in files. If `easal_jax predict` wrote them, its model's training images are known."""

    def __init__(self, folder: StrPath) -> None:
        super().__init__()
        self._folder = Path(folder)
        self._origins = MapOrigins(self._folder)

    def training_images_in(self, dataset: Dataset) -> set[str]:
        origins = self._origins
        candidates = candidate_maps(self._folder, [record.name for record in dataset])
        origins.presume_shipped([path for paths in candidates.values() for path in paths])
        return Contestant(origins.trained_on, origins.fingerprints).training_images_in(dataset)

    def unmatched(self, dataset: Dataset) -> list[str]:
        names = [record.name for record in dataset]
        return unmatched_maps(self._folder, names, dataset.image_shapes)

    def maps(self, records: Sequence[Record]) -> Iterator[PendingMap]:
        paths = find_maps(self._folder, [record.name for record in records])
        self._origins.check_images(records, paths)
        self.files = list(paths.values())
        self.gates = self._origins.gates(self.files)
        # Many models give a portrait the same 480x640 map as a landscape.
        by_orientation = {
            one.height > one.width: paths[one.name] for one in records if one.height != one.width
        }
        sizes = [read_map(path).shape for path in by_orientation.values()]
        one_size = len(sizes) == 2 and sizes[0] == sizes[1]

        def read(record: Record) -> np.ndarray:
            path = paths[record.name]
            return as_saliency(read_map(path), record.shape, path, one_size)

        return (functools.partial(read, record) for record in records)


class FromPredictor(Contestant):
    """Maps that one of our models predicts."""

    def __init__(self, predictor: "Predictor", proposals: "ProposalFile | None" = None) -> None:
        super().__init__(predictor.model.all_trained_on, predictor.model.all_fingerprints)
        self._predictor, self._proposals = predictor, proposals
        self.settings = {
            "precision": predictor.precision,
            "method": predictor.trunk.method,
            "centre_bias": predictor.centre_bias,
            "sentiment_branch": predictor.model.uses_objects,
        }
        if proposals and self.settings["sentiment_branch"]:
            self.settings["model_labelled"] = proposals.model_labelled
        self.files = [*predictor.files, *(proposals.files if proposals else ())]

    def maps(self, records: Sequence[Record]) -> Iterator[PendingMap]:
        if absent := [record.name for record in records if record.image is None]:
            raise InputError(f"{self._predictor.name}: needs the images, and {absent[0]} is absent")
        if self._proposals:
            self._predictor.check_can_use(self._proposals)
        self.gates = []
        return self._predicted(records)

    def _predicted(self, records: Sequence[Record]) -> Iterator[PendingMap]:
        # Without a sentiment branch, classifying them would change nothing.
        used = self._proposals if self.settings["sentiment_branch"] else None
        scenes = ((one.pixels(), used.for_record(one) if used else ()) for one in records)
        for record, found in zip(records, self._predictor.explain_many(scenes), strict=True):
            self.gates.append(found.gate if self._proposals else None)
            name = f"the prediction for {record.name}"
            yield functools.partial(as_saliency, found.density, record.shape, name)


class FromFunction(Contestant):
    """Maps that a function gives. It is called from one thread, in the records' order."""

    def __init__(self, function: Callable[[Record], np.ndarray]) -> None:
        super().__init__()
        self._function = function

    def maps(self, records: Sequence[Record]) -> Iterator[PendingMap]:
        for record in records:
            values = np.array(self._function(record))  # The function may reuse its buffer.
            yield functools.partial(as_saliency, values, record.shape, f"the map of {record.name}")


def as_contestant(
    model: "Contestant | Predictor | StrPath | Callable", proposals: "ProposalFile | None" = None
) -> Contestant:
    """A path is a folder of maps. Only our own models take the proposals."""
    if isinstance(model, Contestant):
        return model
    if isinstance(model, str | os.PathLike):
        return FromFolder(model)
    return FromFunction(model) if callable(model) else FromPredictor(model, proposals)


def without_training_images(
    dataset: Dataset, contestants: Mapping[str, Contestant]
) -> tuple[Dataset, tuple[str, ...]]:
    """The images that none of them was trained on, and the names of the others."""
    seen = {name: one.training_images_in(dataset) for name, one in contestants.items()}
    left_out = set().union(*seen.values())
    culprits = name_some([name for name, images in seen.items() if images])
    if len(left_out) == len(dataset):
        raise InputError(f"{dataset.label}: no image is left to score: {culprits} trained on all")
    unseen = dataset.subset(record for record in dataset if record.name not in left_out)
    tally = Tally()
    tally.add_each(f"images that {culprits} trained on, left out", sorted(left_out))
    return unseen.tallying(tally), tuple(sorted(left_out))
