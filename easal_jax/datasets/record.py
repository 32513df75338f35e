"""The one record that every dataset gives for an image, and the dataset that holds them."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Fixations:
    """The fixations on one image: arrays of one length, or None where a dataset does not say.

    Attributes:
        column: The 0-based pixel column, always inside the image.
        row: The 0-based pixel row, always inside the image.
        observer: A number for each observer of the image.
        order: The fixation's place in its observer's viewing, from 0.
        onset_ms: Its start, from the image's onset.
        duration_ms: Its length.
    """

    column: np.ndarray
    row: np.ndarray
    observer: np.ndarray | None = None
    order: np.ndarray | None = None
    onset_ms: np.ndarray | None = None
    duration_ms: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.column)

    @property
    def points(self) -> np.ndarray:
        """The int32 (row, column) pairs, of shape (fixations, 2), that the metrics take."""
        return np.stack([self.row, self.column], axis=-1).astype(np.int32)

    def select(self, keep: np.ndarray) -> "Fixations":
        """The fixations that a boolean mask or an array of indices picks."""
        return Fixations(**{k: v[keep] for k, v in vars(self).items() if v is not None})


@dataclasses.dataclass(frozen=True, eq=False)
class LabelledObject:
    """An outlined object.

    Attributes:
        label: What the object is, or "".
        sentiment: One of `easal_jax.sentiments.SENTIMENTS`.
        mask: Call it to draw the boolean mask, of the image's height and width.
    """

    label: str
    sentiment: str
    mask: Callable[[], np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """One image and what is known of it.

    Attributes:
        name: The image's path below the dataset's image folder, without its suffix.
        image: The image's file, or None where the images are absent.
        height: In pixels, as the observers saw the image.
        width: Likewise.
        fixations: At least one.
        objects: The labelled objects, if the dataset has any.
        official_split: The split that the dataset's authors put the image in, if they did.
    """

    name: str
    image: Path | None
    height: int
    width: int
    fixations: Fixations
    objects: tuple[LabelledObject, ...] = ()
    official_split: str | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """(height, width)."""
        return self.height, self.width


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """The records of a dataset, or of a part of it, sorted by name.

    Attributes:
        name: As in `--dataset`.
        sigma: The standard deviation, in pixels, of the blur that makes fixations a map.
        records: One for each image.
        files: The annotation files that were read.
        counts: How many images or fixations were left out or moved, by reason.
        remarks: What sets this apart from the whole release. Every result is labelled with them.
    """

    name: str
    sigma: float
    records: tuple[Record, ...]
    files: tuple[Path, ...] = ()
    counts: Mapping[str, int] = dataclasses.field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    def __repr__(self) -> str:
        return f"<Dataset {self.label}: {len(self):,} images, sigma {self.sigma:g} px>"

    @property
    def label(self) -> str:
        """The name and the remarks, for titles and captions."""
        return f"{self.name} ({'; '.join(self.remarks)})" if self.remarks else self.name

    def subset(self, records: Iterable[Record], remark: str = "") -> "Dataset":
        """The same dataset with only these records, labelled so."""
        remarks = (*self.remarks, remark) if remark else self.remarks
        return dataclasses.replace(self, records=tuple(records), remarks=remarks)
