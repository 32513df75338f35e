"""Cuts a dataset's long images into the parts that prediction sees, each a record of its own."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from easal_jax.base.images import resize
from easal_jax.datasets import Dataset, Fixations, Record
from easal_jax.model.parts import check_length, plan_parts
from easal_jax.model.trunks import TrunkConfig


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class PartRecord(Record):
    """A part of `whole`, stretched a little to the trunk's shape. It may have no fixation."""

    whole: Record
    window: tuple[slice, slice]

    def pixels(self) -> np.ndarray:
        return resize(self.whole.pixels()[self.window], self.shape)


def part_name(image: str, index: int) -> str:
    """No image has such a name, since a path holds no empty folder name."""
    return f"{image}//part {index + 1}"


def with_parts(dataset: Dataset, trunk: TrunkConfig) -> Dataset:
    """Every record, and after each long one its parts."""
    return dataset.subset(one for record in dataset for one in (record, *_cut(record, trunk)))


def part_hashes(dataset: Dataset, hashes: Mapping[str, str]) -> dict[str, str]:
    """The images' `hashes`, by name, with one for each part that tells it from the others."""
    of_parts = {}
    for record in dataset:
        if isinstance(record, PartRecord):
            rows, columns = record.window
            place = f"{rows.start}-{rows.stop}.{columns.start}-{columns.stop}"
            of_parts[record.name] = f"{hashes[record.whole.name]}.{place}"
    return {**hashes, **of_parts}


def _cut(record: Record, trunk: TrunkConfig) -> list[PartRecord]:
    check_length(record.shape, record.name)
    if not (parts := plan_parts(trunk, record.shape)):
        return []
    across = 1 - parts.axis
    height, width = (round(side * record.shape[across] / parts.size[across]) for side in parts.size)
    records = []
    for index, window in enumerate(parts.windows(record.shape)):
        starts, stops = np.transpose([(span.start, span.stop) for span in window])
        shares = (record.fixations.points + 0.5 - starts) / (stops - starts)
        inside = shares[((shares > 0) & (shares < 1)).all(axis=1)]
        rows, columns = (inside * (height, width)).astype(np.int32).T
        records.append(
            PartRecord(
                part_name(record.name, index),
                record.image,
                height,
                width,
                Fixations(columns, rows),
                ignore_exif=record.ignore_exif,
                whole=record,
                window=window,
            )
        )
    return records
