"""Seeded splits. They depend on names alone, so they are the same on every machine."""

import hashlib

from _affect_jax.errors import InputError
from easal_jax.datasets.record import Dataset

SPLITS = ("train", "validation", "test")
EMOD_FOLDS = 5
_EMOD_TEST_SHARE = 243 / 1019
_TRAIN_BELOW = 0.75
_VALIDATION_BELOW = 0.875


def assign_splits(dataset: Dataset, seed: int = 0, fold: int = 0) -> dict[str, str]:
    """The split of each record, by name.

    SALICON keeps its authors' split. EMOd is cut 776/243 into `train` and `test`, or in that
    proportion where images are missing. Elsewhere an image goes to `train`, `validation` or `test`
    with chances of 75, 12.5 and 12.5%, whichever other images there are.

    Args:
        dataset: A whole dataset.
        seed: Picks the random split.
        fold: Each fold is a fresh draw, as the EASal paper's five (0 to 4) are.
    """
    if all(record.official_split for record in dataset):
        return {record.name: str(record.official_split) for record in dataset}
    lots = {record.name: _lot(record.name, seed, fold) for record in dataset}
    if dataset.name == "emod":
        test = set(sorted(lots, key=lots.__getitem__)[: round(len(lots) * _EMOD_TEST_SHARE)])
        return {name: "test" if name in test else "train" for name in lots}
    return {
        name: SPLITS[(lot >= _TRAIN_BELOW) + (lot >= _VALIDATION_BELOW)]
        for name, lot in lots.items()
    }


def take_split(dataset: Dataset, split: str, seed: int = 0, fold: int = 0) -> Dataset:
    """The part of a whole dataset that `assign_splits` puts in `split`."""
    split_by_name = assign_splits(dataset, seed, fold)
    records = [record for record in dataset if split_by_name[record.name] == split]
    if not records:
        present = ", ".join(name for name in SPLITS if name in split_by_name.values())
        raise InputError(f"{dataset.name}: has no images in the split {split!r}, only in {present}")
    drawn = "" if records[0].official_split else f", seed {seed}, fold {fold}"
    return dataset.subset(records, f"{split} split{drawn}")


def _lot(name: str, seed: int, fold: int) -> float:
    """A number in [0, 1]. Changing this would move images that models were trained on."""
    digest = hashlib.sha256(f"{seed}/{fold}/{name}".encode()).digest()
    return int.from_bytes(digest[:8]) / 2**64
