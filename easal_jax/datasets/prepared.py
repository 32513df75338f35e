"""Writes any dataset for TensorFlow Datasets, and reads it back. Neither needs TensorFlow."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import tensorflow_datasets as tfds
from tqdm import tqdm

from _affect_jax.errors import InputError
from _affect_jax.storage import formats
from _affect_jax.storage.files import StrPath, cache_dir, naming_failure, write_json
from _affect_jax.storage.outputs import check_outputs
from _affect_jax.storage.provenance import record_inside, sha256, write_record
from easal_jax.base.settings import keeping_settings
from easal_jax.datasets import prepared_image
from easal_jax.datasets.prepared_image import PreparedImage
from easal_jax.datasets.provenance import dataset_record, input_files
from easal_jax.datasets.published.salicon import MAT_REMARK
from easal_jax.datasets.reading import blaming
from easal_jax.datasets.record import Dataset, Record
from easal_jax.datasets.splits import EMOD_FOLDS, SPLITS, assign_splits

CAN_PREPARE = sys.platform != "win32"
VERSION = "1.0.0"
INDEX_FILE = "splits.json"
_COMMAND = "easal_jax prepare"
_MIGRATIONS: formats.Migrations = ()
_IMAGES_A_SHARD = 2000
_OWN_FILE = re.compile(
    r"(dataset_info|features|splits|run)\.json|objects-sentiment\.labels\.txt"
    r"|\w+-\w+\.array_record-\d+(-of-\d+)?"
)
# Stopped runs know their data by its digest, so a remark keeps its first wording there.
_DIGESTED_WORDING = {MAT_REMARK: "2017 release"}


def prepared_folder(name: str, data_dir: StrPath | None = None) -> Path:
    """Where the dataset `name` is prepared: by default, below TFDS's own folder."""
    if not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise InputError(f"name {name!r}: TFDS takes only small letters, digits and underscores")
    data_dir = data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    if "://" in str(data_dir):
        raise InputError(f"{data_dir}: must be a local folder; copy it to a bucket afterwards")
    return Path(data_dir).expanduser().absolute() / name / VERSION


def prepare(
    dataset: Dataset,
    data_dir: StrPath | None = None,
    *,
    name: str | None = None,
    seed: int = 0,
    fold: int = 0,
    options: Mapping[str, Any] | None = None,
) -> Path:
    """Writes a whole dataset as ArrayRecord files, replacing an earlier one; returns its folder.

    Args:
        dataset: From `load_dataset`.
        data_dir: TFDS's data folder.
        name: Its name there; by default `easal_` and the dataset's.
        seed: Picks the splits.
        fold: The fold that TFDS's own splits follow. The first five are recorded as well.
        options: For the record of the run.
    """
    dataset.require_people("prepare")
    _check_system()
    name = name or f"easal_{dataset.name}"
    folder = prepared_folder(name, data_dir)
    _check_replaceable(folder, dataset)
    folds = {one: assign_splits(dataset, seed, one) for one in sorted({*range(EMOD_FOLDS), fold})}
    parts = {split: [one for one in dataset if folds[fold][one.name] == split] for split in SPLITS}
    parts = {split: records for split, records in parts.items() if records}

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial") as scratch:
        built = Path(scratch, VERSION)
        with naming_failure(folder), keeping_settings():
            _write_records(built, name, dataset.label, parts)
        hashes = {record.name: sha256(record.image) for record in dataset if record.image}
        index = {
            "format_version": formats.current_version(_MIGRATIONS),
            "dataset": dataset.name,
            "digest": content_digest(dataset, hashes),
            "sigma": dataset.sigma,
            "remarks": dataset.remarks,
            "seed": seed,
            "fold": fold,
            "stored": {split: [one.name for one in records] for split, records in parts.items()},
            "folds": folds,
        }
        write_json(built / INDEX_FILE, index)
        fields = dataset_record(dataset)
        write_record(record_inside(built), command=_COMMAND, options=options or {}, **fields)
        _check_replaceable(folder, dataset)  # The work may have taken hours.
        if folder.exists():
            folder.rename(Path(scratch, ".replaced"))
        built.rename(folder)
    return folder


def content_digest(dataset: Dataset, hashes: Mapping[str, str]) -> str:
    """Changes with anything that `prepare` stores but the splits. `hashes` are the images'."""
    remarks = tuple(_DIGESTED_WORDING.get(remark, remark) for remark in dataset.remarks)
    digest = hashlib.sha256(repr((dataset.name, dataset.sigma, remarks)).encode())
    for record in dataset:
        facts = record.name, hashes.get(record.name), record.official_split, record.ignore_exif
        digest.update(repr((facts, *map(int, (*record.shape, record.viewers or 0)))).encode())
        for field, values in prepared_image.fixation_arrays(record).items():
            digest.update(f"{field} {len(values)}".encode() + values.tobytes())
        for one in record.objects:
            top, left, mask = one.patch()
            digest.update(f"{one.label} {one.sentiment} {top} {left} {mask.shape}".encode())
            digest.update(np.packbits(mask).tobytes())
    return digest.hexdigest()


def ensure_prepared(dataset: Dataset, digest: str, data_dir: StrPath | None = None) -> Path:
    """The folder of a prepared copy with this `content_digest`. Many processes may ask at once.

    It is the copy that `prepare` writes by default, if that holds the same. Otherwise it is one
    named by the digest, in `data_dir` or the cache, which is written if need be.
    """
    usual = prepared_folder(f"easal_{dataset.name}", data_dir)
    if _stored_digest(usual) == digest:
        return usual
    name, data_dir = f"easal_{dataset.name}_{digest[:16]}", data_dir or cache_dir() / "datasets"
    folder = prepared_folder(name, data_dir)
    if _stored_digest(folder) != digest:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.parent / ".lock"):
            if _stored_digest(folder) != digest:
                for left_by_a_crash in folder.parent.glob(".partial*"):
                    shutil.rmtree(left_by_a_crash)
                prepare(dataset, data_dir, name=name)
    return folder


def _stored_digest(folder: Path) -> str | None:
    try:
        return str(json.loads((folder / INDEX_FILE).read_bytes())["digest"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


class PreparedSplit:
    """Random access to one split's `PreparedImage`s, sorted by name: a data source for Grain.

    Attributes:
        dataset: The name of the dataset that was prepared.
        sigma: Its blur, in pixels.
        remarks: What sets it apart from the whole release.
        names: The images' names.
    """

    def __init__(self, folder: StrPath, split: str | None, fold: int | None = None) -> None:
        """Opens `split`, or all, of a `prepared_folder`, in a recorded fold or the prepared one."""
        _check_system()
        self._folder = Path(folder)
        path = self._folder / INDEX_FILE
        if not path.exists():
            raise InputError(f"{folder}: is not a prepared dataset; run `easal_jax prepare`")
        with blaming(path, "a prepared dataset's index"):
            index = formats.upgraded(json.loads(path.read_bytes()), _MIGRATIONS, path)
            fold = index["fold"] if fold is None else fold
            split_by_name = index["folds"].get(str(fold), {})
            self.names = sorted(name for name, its in split_by_name.items() if split in (its, None))
            self.dataset, self.sigma = str(index["dataset"]), float(index["sigma"])
            self.remarks = tuple(index["remarks"])
            self._places = {
                name: (part, position)
                for part, names in index["stored"].items()
                for position, name in enumerate(names)
            }
        if not self.names:
            raise InputError(f"{folder}: has no split {split!r} in fold {fold}")
        with self._reading(), keeping_settings():
            builder = tfds.builder_from_directory(self._folder.absolute())
            undecoded = tfds.decode.DeserializeMethod.RAW_BYTES
            self._parts = builder.as_data_source(deserialize_method=undecoded)
        self._features = builder.info.features
        self._image_feature = tfds.features.FeaturesDict({"image": self._features["image"]})
        self._description = f"PreparedSplit({str(folder)!r}, {split!r}, {fold})"

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> PreparedImage:
        return prepared_image.decode(self._read(self.names[index], self._features))

    def pixels(self, name: str) -> np.ndarray:
        """One image, by name, without the time that decoding its record takes."""
        return prepared_image.decode_image(name, self._read(name, self._image_feature)["image"])

    def __repr__(self) -> str:  # Grain compares this when it restores its position.
        return self._description

    def _read(self, name: str, features: tfds.features.FeaturesDict) -> Any:
        part, position = self._places[name]
        with self._reading():
            return features.deserialize_example_np(self._parts[part][position])

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """The fault may lie with any of the files, or with the installed libraries."""
        try:
            yield
        except Exception as error:
            raise InputError(
                f"{self._folder}: TensorFlow Datasets {tfds.__version__} failed to read it: "
                f"{type(error).__name__}: {error}"
            ) from error


def _check_system() -> None:
    if not CAN_PREPARE:
        raise InputError(
            "prepared datasets need ArrayRecord, which has no build for Windows; "
            "`easal_jax train` works there without them"
        )


def _check_replaceable(folder: Path, dataset: Dataset) -> None:
    """The whole folder is replaced, so everything in it must be an earlier run's."""
    is_prepared = (folder / INDEX_FILE).is_file() and (folder / "dataset_info.json").is_file()
    check_outputs(
        [folder / INDEX_FILE, *sorted(folder.glob("[!.]*"))],
        input_files(dataset),
        command=_COMMAND,
        is_own=lambda path: is_prepared and bool(_OWN_FILE.fullmatch(path.name)),
    )


def _write_records(
    folder: Path, name: str, label: str, parts: Mapping[str, Sequence[Record]]
) -> None:
    identity = tfds.core.DatasetIdentity(name, tfds.core.Version(VERSION), str(folder), __name__)
    info = tfds.core.DatasetInfo(
        builder=identity,
        description=f"Eye-tracking data: {label}.",
        features=prepared_image.tfds_features(),
        disable_shuffling=True,
    )
    folder.mkdir()
    writer = tfds.core.SequentialWriter(info, _IMAGES_A_SHARD, file_format="array_record")
    writer.initialize_splits(list(parts))
    try:
        writer.add_examples({split: _encoded(records, split) for split, records in parts.items()})
    finally:
        writer.close_all()


def _encoded(records: Sequence[Record], split: str) -> Iterator[dict[str, Any]]:
    yield from map(prepared_image.encode, tqdm(records, split, unit="image", disable=None))
