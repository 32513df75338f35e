"""Whatever can be scored: a folder of maps, one of our models, or a function."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath
from _affect_jax.provenance import sha256
from easal_jax.analysis.map_files import as_saliency, find_maps, read_map
from easal_jax.datasets.record import Record
from easal_jax.map_record import TrainingImages, training_images_behind

if TYPE_CHECKING:
    from easal_jax.predictor import Predictor

# Calling it gives a checked map of the image's size. The scoring threads do so.
PendingMap = Callable[[], np.ndarray]


class Contestant:
    """Gives a map for each record.

    Attributes:
        files: The files that the maps came from.
    """

    def __init__(self, trained_on: TrainingImages | None = None) -> None:
        self._trained_on = trained_on or {}
        self._hashes = {digest for part in self._trained_on.values() for digest in part.values()}
        self.files: list[Path] = []

    def has_trained_on(self, dataset: str, record: Record) -> bool:
        """By the image's name in a published dataset, which survives re-encoding, or its bytes."""
        if dataset != "folder" and record.name in self._trained_on.get(dataset, ()):
            return True
        return bool(self._hashes and record.image and sha256(record.image) in self._hashes)

    def maps(self, records: Sequence[Record]) -> Iterator[PendingMap]:
        """One map a record, in order. What can be checked beforehand fails at this call."""
        raise NotImplementedError


class FromFolder(Contestant):
    """Maps in files. If `easal_jax predict` wrote them, its model's training images are known."""

    def __init__(self, folder: StrPath) -> None:
        self._folder = Path(folder)
        super().__init__(training_images_behind(self._folder))

    def maps(self, records: Sequence[Record]) -> Iterator[PendingMap]:
        paths = find_maps(self._folder, [record.name for record in records])
        self.files = list(paths.values())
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

    def __init__(self, predictor: "Predictor") -> None:
        from easal_jax.model.folder import find_model  # Scoring maps need not wait for Flax.

        super().__init__(predictor.model.all_trained_on)
        self._predictor = predictor
        with contextlib.suppress(InputError):  # A model that is only in memory has no files.
            self.files = sorted(filter(Path.is_file, find_model(predictor.name).iterdir()))

    def maps(self, records: Sequence[Record]) -> Iterator[PendingMap]:
        if absent := [record.name for record in records if record.image is None]:
            raise InputError(f"{self._predictor.name}: needs the images, and {absent[0]} is absent")
        densities = self._predictor.predict_many(record.pixels() for record in records)
        return (
            functools.partial(as_saliency, density, one.shape, f"the prediction for {one.name}")
            for one, density in zip(records, densities, strict=True)
        )


class FromFunction(Contestant):
    """Maps that a function gives. It is called from one thread, in the records' order."""

    def __init__(self, function: Callable[[Record], np.ndarray]) -> None:
        super().__init__()
        self._function = function

    def maps(self, records: Sequence[Record]) -> Iterator[PendingMap]:
        for record in records:
            values = np.array(self._function(record))  # The function may reuse its buffer.
            yield functools.partial(as_saliency, values, record.shape, f"the map of {record.name}")


def as_contestant(model: "Contestant | Predictor | StrPath | Callable") -> Contestant:
    """A path is a folder of maps."""
    if isinstance(model, Contestant):
        return model
    if isinstance(model, str | os.PathLike):
        return FromFolder(model)
    return FromFunction(model) if callable(model) else FromPredictor(model)
