"""Loads any dataset by name."""

from pathlib import Path
from typing import Literal

from _affect_jax.files import StrPath
from easal_jax.datasets import osie
from easal_jax.datasets.record import Dataset
from easal_jax.datasets.splits import take_split

DATASETS = ("osie",)


def load_dataset(
    name: str,
    source: StrPath,
    *,
    split: str | None = None,
    seed: int = 0,
    fold: int = 0,
    images: Literal["required", "preferred", "ignored"] = "preferred",
) -> Dataset:
    """Reads a dataset from the folder that it was unpacked in."""
    dataset = {"osie": osie.read}[name](Path(source))
    present = [record for record in dataset if record.image]
    if images == "required" or (images == "preferred" and present):
        dataset = dataset.subset(present)
    return take_split(dataset, split, seed, fold) if split else dataset
