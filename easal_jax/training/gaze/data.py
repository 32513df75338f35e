"""Reads a config's datasets, and serves their images from TensorFlow Datasets."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from _affect_jax.errors import InputError
from _affect_jax.storage.provenance import sha256
from easal_jax.datasets import Dataset, Record, Study, load_dataset, take_split
from easal_jax.datasets.prepared import CAN_PREPARE, PreparedSplit, content_digest, ensure_prepared
from easal_jax.training.gaze import generated
from easal_jax.training.gaze.objects import Objects


class Data(NamedTuple):
    """A whole dataset, each image's SHA-256 by name, a digest of all that, and its objects."""

    dataset: Dataset
    hashes: dict[str, str]
    digest: str
    objects: Objects

    def describe(self) -> dict[str, str | None]:
        """Digests that change with the data, and not with its place."""
        proposals = self.objects.proposals
        return {"data": self.digest, "proposals": sha256(proposals.path) if proposals else None}

    def splits(self, names: Sequence[str], config: ConfigDict) -> Dataset:
        """The images of these splits, in the config's fold."""
        seed, fold = config.data.split_seed, config.data.fold
        parts = [take_split(self.dataset, name, seed, fold) for name in dict.fromkeys(names)]
        return self.dataset.subset(record for part in parts for record in part)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class _PreparedRecord(Record):
    read_pixels: Callable[[], np.ndarray]

    def pixels(self) -> np.ndarray:
        return self.read_pixels()


def read_data(section: ConfigDict, config: ConfigDict) -> Data:
    """Reads the dataset in a section of a config, and prepares it unless that is done."""
    dataset = load_section(section)
    dataset.require_people("train")
    objects = Objects(dataset, section, config.data.proposal_threshold)
    hashes = {record.name: sha256(str(record.image)) for record in dataset}
    digest = content_digest(dataset, hashes)
    if not CAN_PREPARE:  # The records then read the same pixels from the images' own files.
        return Data(dataset, hashes, digest, objects)
    folder = ensure_prepared(dataset, digest, config.data.data_dir or None)
    prepared = PreparedSplit(folder, None)
    records = (
        _PreparedRecord(**vars(one), read_pixels=functools.partial(prepared.pixels, one.name))
        for one in dataset
    )
    return Data(dataset.subset(records), hashes, digest, objects)


def load_section(section: ConfigDict) -> Dataset:
    """The dataset that a config's `dataset_fields` describe."""
    if section.dataset == generated.NAME:
        return generated.load()
    _check_numbers(section, "window", 2)
    return load_dataset(
        section.dataset,
        section.source,
        images="required",
        sigma=section.sigma,
        category=section.category or None,
        study=_study(section),
        drop_first=section.drop_first,
        window=section.window or None,
        max_outside=section.max_outside,
    )


def _study(section: ConfigDict) -> Study:
    """A config holds only what a flag can give: tuples for mappings, and empty values for None."""
    _check_numbers(section, "study.screen", 2)
    _check_numbers(section, "study.rectangle", 4)
    fields = section.study.to_dict()
    if not all("=" in str(pair) for pair in fields["columns"]):
        raise InputError("config: study.columns takes pairs, such as ('x=FIX_X', 'y=FIX_Y')")
    fields["columns"] = dict(pair.split("=", 1) for pair in fields["columns"])
    fields |= {key: fields[key] or None for key in ("screen", "placement", "rectangle")}
    fields |= {key: tuple(map(str, fields[key])) for key in ("observers", "groups")}
    return Study(**fields)


def _check_numbers(section: ConfigDict, key: str, length: int) -> None:
    values = section[key]
    are_numbers = all(isinstance(value, int | float) for value in values)
    if len(values) not in (0, length) or not are_numbers:
        raise InputError(f"config: {key} must be {length} numbers")
