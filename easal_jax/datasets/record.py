"""The one record that every dataset gives for an image, and the dataset that holds them."""

import collections
import dataclasses
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from _affect_jax.errors import InputError, name_some
from _affect_jax.images import read_as_stored, read_upright
from easal_jax.datasets.simulated import is_simulated, refusal, simulation_remark
from easal_jax.datasets.study import Rectangle
from easal_jax.datasets.tally import TalliedWarning, Tally


class Viewing(NamedTuple):
    """One observer's one look at an image. What a dataset does not say is ""."""

    observer: str
    trial: str = ""
    group: str = ""


@dataclasses.dataclass(frozen=True, eq=False)
class Fixations:
    """The fixations on one image: arrays of one length, or None where a dataset does not say.

    Attributes:
        column: The 0-based pixel column, always inside the image.
        row: The 0-based pixel row, always inside the image.
        observer: A number for each observer of the image.
        order: The fixation's place in its viewing, from 0. Those left out leave gaps.
        onset_ms: Its start, from the image's onset.
        duration_ms: Its length.
        viewing: Its place in the record's `viewings`.
        x: Its exact distance from the image's left edge; pixel 0 spans 0 to 1.
        y: Likewise from the top edge.
    """

    column: np.ndarray
    row: np.ndarray
    observer: np.ndarray | None = None
    order: np.ndarray | None = None
    onset_ms: np.ndarray | None = None
    duration_ms: np.ndarray | None = None
    viewing: np.ndarray | None = None
    x: np.ndarray | None = None
    y: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.column)

    @property
    def points(self) -> np.ndarray:
        """The int32 (row, column) pairs, of shape (fixations, 2), that the metrics take."""
        return np.stack([self.row, self.column], axis=-1).astype(np.int32)

    @property
    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        """`x` and `y`, or where a dataset has only pixels, their centres."""
        if self.x is None or self.y is None:
            return self.column + 0.5, self.row + 0.5
        return self.x, self.y

    def select(self, keep: np.ndarray) -> "Fixations":
        """The fixations that a boolean mask or an array of indices picks."""
        return Fixations(**{k: v[keep] for k, v in vars(self).items() if v is not None})


class Patch(NamedTuple):
    """The part of a boolean mask that holds all its True pixels, and that part's corner."""

    top: int
    left: int
    mask: np.ndarray

    @property
    def window(self) -> tuple[slice, slice]:
        """The index of the patch in the whole image."""
        height, width = self.mask.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


def union(patches: Iterable[Patch], shape: tuple[int, int]) -> np.ndarray:
    """The boolean mask of all these patches, over a whole image of (height, width)."""
    mask = np.zeros(shape, bool)
    for patch in patches:
        mask[patch.window] |= patch.mask
    return mask


@dataclasses.dataclass(frozen=True, eq=False)
class LabelledObject:
    """An outlined object.

    Attributes:
        label: What the object is, or "".
        sentiment: One of `easal_jax.base.sentiments.SENTIMENTS`.
        shape: Its record's height and width.
        patch: Call it to draw the object. Masks are not kept, so that a dataset stays small.
    """

    label: str
    sentiment: str
    shape: tuple[int, int]
    patch: Callable[[], Patch]

    def mask(self) -> np.ndarray:
        """The boolean mask over the whole image."""
        return union([self.patch()], self.shape)


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """One image and what is known of it.

    Attributes:
        name: The image's path below the dataset's image folder, without its suffix.
        image: The image's file, or None where the images are absent.
        height: In pixels, as the observers saw the image. Its file may have another size.
        width: Likewise.
        fixations: At least one.
        objects: The labelled objects, if the dataset has any.
        official_split: The split that the dataset's authors put the image in, if they did.
        viewers: How many observers saw the image, counting those with no fixation left on it.
        outside: The (row, column) pairs of the fixations that were dropped for missing the image.
        ignore_exif: Whether the observers saw the pixels as stored, whatever the file's EXIF says.
        viewings: Every known look at the image, counting those with no fixation left on it.
        rectangle: Where the image stood on the screen, if a study says.
    """

    name: str
    image: Path | None
    height: int
    width: int
    fixations: Fixations
    objects: tuple[LabelledObject, ...] = ()
    official_split: str | None = None
    viewers: int | None = None
    outside: np.ndarray | None = None
    ignore_exif: bool = False
    viewings: tuple[Viewing, ...] = ()
    rectangle: Rectangle | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """(height, width)."""
        return self.height, self.width

    @property
    def simulated(self) -> bool:
        """Whether any of its observers is simulated."""
        return any(is_simulated(viewing.observer) for viewing in self.viewings)

    def pixels(self) -> np.ndarray:
        """The image as the observers saw it: uint8, of shape (height, width, 3)."""
        if self.image is None:
            raise InputError(f"{self.name}: the image's file is absent")
        read = read_as_stored if self.ignore_exif else read_upright
        # Resizing before making an array saves three copies of a large photograph.
        return np.asarray(read(self.image).resize(self.shape[::-1], Image.Resampling.BILINEAR))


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
        source: The folder that it was read from.
        fixations_path: The one file or folder there that holds the fixations, for messages.
        named: For those of the `counts` that nobody asked for, the images, files or observers.
        read_as: What a study's files were taken for.
        image_shapes: The height and width of every image's file, also of those left out.
    """

    name: str
    sigma: float
    records: tuple[Record, ...]
    files: tuple[Path, ...] = ()
    counts: Mapping[str, int] = dataclasses.field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    source: Path | None = None
    fixations_path: Path | None = None
    named: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    read_as: tuple[str, ...] = ()
    image_shapes: Mapping[str, tuple[int, int]] = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    def __repr__(self) -> str:
        return f"<Dataset {self.label}: {len(self):,} images, sigma {self.sigma:g} px>"

    @property
    def label(self) -> str:
        """The name and the remarks, for titles and captions. It says if gaze is simulated."""
        remarks = list(filter(None, [self._simulation_remark(), *self.remarks]))
        return f"{self.name} ({'; '.join(remarks)})" if remarks else self.name

    @property
    def simulated(self) -> bool:
        """Whether any of its observers is simulated."""
        return any(record.simulated for record in self)

    def require_people(self, purpose: str) -> None:
        """Fails, naming `purpose`, if any observer is simulated."""
        if remark := self._simulation_remark():
            raise InputError(f"{self.fixations_path or self.name}: {refusal(remark, purpose)}")

    def _simulation_remark(self) -> str:
        return simulation_remark({one.observer for record in self for one in record.viewings})

    def subset(self, records: Iterable[Record], remark: str = "") -> "Dataset":
        """The same dataset with only these records, labelled so."""
        remarks = (*self.remarks, remark) if remark else self.remarks
        return dataclasses.replace(self, records=tuple(records), remarks=remarks)

    def counting(self, counts: Mapping[str, int]) -> "Dataset":
        """The same dataset, with these counts added to its own."""
        total = collections.Counter(self.counts) + collections.Counter(counts)
        return dataclasses.replace(self, counts={why: int(n) for why, n in total.items()})

    def noting(self, names: Sequence[str], why: str) -> "Dataset":
        """The same dataset, with these things counted and named. Warns of them too."""
        if not names:
            return self
        warnings.warn(f"{why}: {name_some(names)}", TalliedWarning, stacklevel=2)
        tally = Tally()
        tally.add_each(why, names)
        return self.tallying(tally)

    def leaving_out(self, names: Sequence[str], why: str) -> "Dataset":
        """The dataset without these images, `noting` them."""
        unwanted = set(names)
        kept = self.subset(record for record in self if record.name not in unwanted)
        return kept.noting(names, f"{why}, left out")

    def tallying(self, tally: Tally) -> "Dataset":
        """The same dataset, with these counts and names added to its own."""
        named = {why: (*self.named.get(why, ()), *names) for why, names in tally.names.items()}
        return dataclasses.replace(self.counting(tally.counts), named={**self.named, **named})
