"""Rates files and folders, and writes the ratings and the features as tables."""

import contextlib
import dataclasses
import functools
import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from tqdm import tqdm

from _affect_jax.errors import InputError, warn_of_data
from _affect_jax.images import read_upright
from _affect_jax.running.parallel import ordered_map
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.outputs import Outputs
from _affect_jax.storage.provenance import sha256
from _affect_jax.tables import check_table_suffix, write_table
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.base.jobs import FoundImage, find_inputs, list_inputs, table_name
from easal_jax.base.parallel import default_workers, map_batches
from easal_jax.base.shards import Shard
from easal_jax.model.classifiers.affect.views import whole_view
from easal_jax.model.fingerprints import KnownPictures, fingerprint
from easal_jax.model.frozen_trunk import batch_size_for_device
from easal_jax.model.weights import Weights
from easal_jax.prediction.affect_shards import ShardStore, shards_folder
from easal_jax.prediction.affect_tables import DescribedImages
from easal_jax.prediction.folder_lock import locked_folder
from easal_jax.prediction.rater import Rater, load_affect

COMMAND = "easal_jax affect"
# Larger images are decoded one at a time.
_HEAVY_PIXELS = 25_000_000


@dataclasses.dataclass(frozen=True)
class Rated:
    """What `affect_files` did. The shard that writes the tables speaks for all the shards.

    Attributes:
        images: Those that were rated, by their names in the tables.
        unreadable: The error for each image that could not be read.
        trained_on: The names of those that the model was trained on, and so rates too well.
        unfinished_shards: The numbers of those that the tables still wait for.
    """

    images: list[str] = dataclasses.field(default_factory=list)
    unreadable: dict[Path, str] = dataclasses.field(default_factory=dict)
    trained_on: list[str] = dataclasses.field(default_factory=list)
    unfinished_shards: list[int] = dataclasses.field(default_factory=list)


class _Read(NamedTuple):
    source: FoundImage
    sha256: str
    is_trained_on: bool
    view: np.ndarray


def affect_files(
    inputs: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    features: StrPath | None = None,
    model: StrPath = DEFAULT_MODEL,
    weights: Weights = None,
    precision: str | None = None,
    shard: Shard | None = None,
    progress: bool = False,
) -> Rated:
    """Writes a table with one row an image. A stopped run resumes from the cache of features.

    Args:
        inputs: Images, and folders of them.
        out: The table of ratings: CSV, TSV, JSON Lines or Parquet, by its suffix.
        features: Where also to write SigLIP's features, as `bt_jax fit --features` reads them.
        model: As `name` for `load_affect`.
        weights: As for `load_affect`.
        precision: Likewise.
        shard: The share of the images to do. The last shard to finish writes the tables, of all.
        progress: Whether to show a progress bar.
    """
    tables = {"ratings": out, "features": features or None}
    for table in filter(None, tables.values()):
        check_table_suffix(table)
    listed = list_inputs(inputs) if shard else []
    sources = _each_once(find_inputs(inputs, shard))
    # Another shard may be between the tables' records and the tables.
    with locked_folder(shards_folder(out)) if shard else contextlib.nullcontext():
        outputs = Outputs.files(COMMAND, tables, [source.path for source in sources])
    rater = load_affect(model, weights=weights, precision=precision)
    run = _AffectRun(rater, out, features, outputs, progress)
    with tempfile.TemporaryFile() as spool:
        if shard:
            store = ShardStore(out, shard, listed, settings=(rater.model.digest(), precision))
            described, unfinished = run.do_shard(sources, spool, store)
        else:
            described, unfinished = run.do_all(sources, spool), []
    for error in described.unreadable.values():
        warn_of_data(error)
    return Rated(described.names, described.unreadable, described.trained_on, unfinished)


@dataclasses.dataclass(frozen=True)
class _AffectRun:
    rater: Rater
    out: StrPath
    features: StrPath | None
    outputs: Outputs
    progress: bool

    def do_all(self, sources: Sequence[FoundImage], spool: IO[bytes]) -> DescribedImages:
        described = _describe(self.rater, sources, spool, self.progress)
        self._publish(described, method=self.rater.tower.method)
        return described

    def do_shard(
        self, sources: Sequence[FoundImage], spool: IO[bytes], store: ShardStore
    ) -> tuple[DescribedImages, list[int]]:
        """Returns its own images and the unfinished shards; or, if there are none, all images."""
        own_outputs = store.outputs(COMMAND)
        described = _describe(self.rater, sources, spool, self.progress)
        with locked_folder(shards_folder(self.out)):
            store.keep(own_outputs, described, **self._record(method=self.rater.tower.method))
            if unfinished := store.unfinished():
                return described, unfinished
            whole = DescribedImages(spool, described.width)
            methods = store.join(whole)
            self._publish(whole, method=", ".join(methods), shards=store.count)
        return whole, []

    def _publish(self, described: DescribedImages, **options: Any) -> None:
        if not described.names:
            return
        with self.outputs as outputs:
            ratings = described.rating_rows(self.rater)
            outputs.write(self.out, functools.partial(write_table, frames=ratings))
            if self.features:
                features = described.feature_rows()
                outputs.write(self.features, functools.partial(write_table, frames=features))
            outputs.publish(**self._record(**options), **described.record())

    def _record(self, **options: Any) -> dict[str, Any]:
        options = {"model": self.rater.name, **options}
        return {"options": options, "model_sha256": self.rater.model.digest()}


def _each_once(found: Sequence[FoundImage]) -> list[FoundImage]:
    image_by_name: dict[str, FoundImage] = {}
    for image in found:
        name = table_name(image.relative)
        earlier = image_by_name.setdefault(name, image)
        if earlier is not image and os.path.realpath(earlier.path) != os.path.realpath(image.path):
            raise InputError(
                f"{earlier.path} and {image.path} would both be called {name}; rename one, "
                "or give a folder that holds them in different subfolders"
            )
    return list(image_by_name.values())


def _describe(
    rater: Rater, sources: Sequence[FoundImage], spool: IO[bytes], progress: bool
) -> DescribedImages:
    tower, workers = rater.tower, default_workers()
    described = DescribedImages(spool, tower.config.width)
    training_pictures = KnownPictures(rater.model.fingerprints.values())

    def read(source: FoundImage) -> _Read | str:
        try:
            picture = read_upright(source.path)
        except InputError as error:
            return str(error)
        is_trained_on = fingerprint(picture) in training_pictures
        view = whole_view(picture, tower.config.side)
        return _Read(source, sha256(source.path), is_trained_on, view)

    def readable(outcomes: Iterator[_Read | str]) -> Iterator[_Read]:
        for source, outcome in zip(sources, outcomes, strict=True):
            if isinstance(outcome, _Read):
                yield outcome
            else:
                described.unreadable[source.path] = outcome
                bar.update()

    def describe(batch: list[_Read]) -> list[tuple[_Read, np.ndarray]]:
        vectors = tower.features([one.view for one in batch], cached=True)
        return list(zip(batch, vectors, strict=True))

    outcomes = ordered_map(read, sources, workers, lambda one: math.prod(one.size) > _HEAVY_PIXELS)
    pairs = map_batches(
        describe, readable(outcomes), batch_size=batch_size_for_device(), workers=workers
    )
    bar = tqdm(desc="affect", total=len(sources), unit="image", disable=not progress)
    with bar, contextlib.closing(outcomes), contextlib.closing(pairs):
        for image, vector in pairs:
            name = table_name(image.source.relative)
            described.spool.write(vector.tobytes())
            described.names.append(name)
            described.hashes[str(image.source.path)] = image.sha256
            if image.is_trained_on:
                described.trained_on.append(name)
            bar.update()
    return described
