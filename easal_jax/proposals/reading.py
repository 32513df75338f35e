"""Reads a COCO file of proposals as a stream, and indexes it by image."""

import array
import collections
import dataclasses
import functools
import json
import mmap
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from _affect_jax.errors import InputError, name_some, warn_of_data
from _affect_jax.images import image_size, turn_to_stored
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.provenance import find_record, record_beside, sha256
from _affect_jax.text import counted
from easal_jax.base import json_stream
from easal_jax.base.defaults import DEFAULT_THRESHOLD
from easal_jax.datasets import masks
from easal_jax.datasets.coco_objects import blaming_entry, written_sentiment
from easal_jax.datasets.record import Record
from easal_jax.proposals.matching import ImageIds
from easal_jax.proposals.proposal import Proposal

if TYPE_CHECKING:
    from easal_jax.proposals.corrections import Correction

MAX_OBJECTS = 10_000  # In one image.
_AREA_ROUNDING = 0.01  # A spreadsheet may save two decimals.


@dataclasses.dataclass(frozen=True, eq=False)
class ProposalFile:
    """A file's proposals for some images; `read_proposals` makes one. Safe in many threads.

    Attributes:
        path: The file.
        threshold: The lowest score that was kept.
        files: It and the table of sentiments, if there is one.
        unlabelled: How many of the kept proposals have no sentiment.
        left_out: The names that matched nothing, by reason. Each reason was also a warning.
    """

    path: Path
    threshold: float
    files: tuple[Path, ...]
    unlabelled: int
    left_out: Mapping[str, list[str]]
    _offsets: Mapping[str, "array.array[int]"] = dataclasses.field(repr=False)
    _kept: mmap.mmap = dataclasses.field(repr=False)
    _corrections: Mapping[tuple[str, int], "Correction"] = dataclasses.field(repr=False)

    @property
    def model_labelled(self) -> bool:
        """Whether any sentiment is left to a classifier, or is one's uncorrected guess."""
        return bool(self.unlabelled) or any(c.model_labelled for c in self._corrections.values())

    def covers(self, name: str) -> bool:
        """Whether the file speaks of this image at all, if only to say that it has no objects."""
        return name in self._offsets

    def count(self, name: str) -> int:
        """The number of an image's proposals."""
        return len(self._offsets.get(name, ()))

    def for_image(self, name: str, shape: tuple[int, int]) -> list[Proposal]:
        """The proposals, in the file's order, for an upright image of (height, width)."""
        shape, found = (shape[0], shape[1]), []
        for index, offset in enumerate(self._offsets.get(name, ())):
            entry = _line(self._kept, offset)
            with blaming_entry(f"{self.path}, entry {entry['number']}, for {name}"):
                if (size := tuple(entry["size"] or shape)) != shape:
                    raise ValueError(f"its image has size {list(size)}, not {list(shape)}")
                patch = masks.coco_patch(entry, shape)
            one = Proposal(patch, entry["sentiment"], shape=shape, label=entry["label"])
            one.image = name
            if row := self._corrections.get((name, index)):
                if row.area is not None and abs(row.area - one.area) > _AREA_ROUNDING:
                    raise InputError(
                        f"{row.place}: its area is {row.area:.3g}, but that object's is "
                        f"{one.area:.3g}. Give the proposals and the threshold that the table "
                        "was made with"
                    )
                one.sentiment, one.model_labelled = row.sentiment, row.model_labelled
                if row.model_labelled:
                    one.valence, one.arousal, one.unsure = row.valence, row.arousal, row.unsure
            found.append(one)
        return found

    def for_record(self, record: Record) -> list[Proposal]:
        """The proposals on a dataset's image as its observers saw it: `record.pixels()`."""
        if record.image is None or not self.count(record.name):
            return self.for_image(record.name, record.shape)
        found = self.for_image(record.name, image_size(record.image))
        if record.ignore_exif:
            _undo_rotation(found, record.image)
        for one in found:
            one.patch = masks.resize_patch(one.patch, one.shape, record.shape)
            one.shape = record.shape
        return found


def read_proposals(
    path: StrPath,
    names: Iterable[str] | Mapping[str, Path | None],
    threshold: float = DEFAULT_THRESHOLD,
    sentiments: StrPath | None = None,
) -> ProposalFile:
    """Reads COCO results, or a COCO annotation file. What is kept waits in a temporary file.

    Args:
        path: The JSON file.
        names: The images' relative paths without their suffixes, as in `Record.name`. A mapping to
            their files tells apart ids that differ only in a folder above those paths.
        threshold: Proposals with a lower score are dropped. Those with no score are kept.
        sentiments: A table of `image,object,sentiment`, which override the file's.
    """
    if not 0 <= threshold <= 1:
        raise InputError(f"the threshold must be from 0 to 1, not {threshold:g}")
    path, ids = Path(path), ImageIds(names)
    with tempfile.TemporaryFile() as kept:
        kept.write(b"\n")  # An empty file cannot be mapped.
        by_image, unlabelled, other_ids = _keep(path, ids, threshold, kept)
        kept.flush()
        offsets, missing = {}, 0
        for name, by_id in by_image.items():
            with blaming_entry(str(path)):
                meant = ids.meant(name, by_id)
            offsets[name] = array.array("q", sorted(at for one in meant for at in by_id[one]))
            missing += sum(unlabelled[one] for one in meant)
            if len(offsets[name]) > MAX_OBJECTS:
                raise InputError(f"{path}: has more than {MAX_OBJECTS:,} proposals for {name}")
        mapped = mmap.mmap(kept.fileno(), 0, access=mmap.ACCESS_READ)
    left_out = {}
    if other_ids and (uncovered := [name for name in ids.names if name not in offsets]):
        _report_unmatched(path, uncovered, other_ids, matched=len(offsets))
        left_out["images that no id of the proposals matches"] = uncovered
    files, corrections = [path], dict[tuple[str, int], "Correction"]()
    if sentiments:
        from easal_jax.proposals.corrections import read_corrections  # Polars is slow to import.

        files.append(Path(sentiments))
        counts = {name: len(own) for name, own in offsets.items()}
        corrections, unknown = read_corrections(sentiments, ids, counts, other_ids)
        if unknown:
            left_out["names in the table of sentiments that match no image"] = unknown
        missing -= sum(
            not _line(mapped, offsets[name][at])["sentiment"] for name, at in corrections
        )
    return ProposalFile(
        path, threshold, tuple(files), missing, left_out, offsets, mapped, corrections
    )


def _report_unmatched(path: Path, images: list[str], ids: list[str], matched: int) -> None:
    """Images with no entry and entries with no image may be the same ones, misnamed."""
    problem = (
        f"{path}: has no entry for {counted(len(images), 'image')} ({name_some(images)}), and "
        f"{counted(len(ids), 'id')} in it match no image ({name_some(ids)})"
    )
    if matched < min(len(images), len(ids)):
        raise InputError(problem)
    warn_of_data(f"{problem}. Those images get no objects")


def _line(kept: mmap.mmap, offset: int) -> dict[str, Any]:
    return dict(json.loads(kept[offset : kept.find(b"\n", offset)]))


def _keep(
    path: Path, ids: ImageIds, threshold: float, kept: IO[bytes]
) -> tuple[dict[str, dict[str, Any]], collections.Counter[str], list[str]]:
    """Writes the wanted entries to `kept`, one a line.

    Returns:
        The lines' offsets by image and id; for each id, how many of them have no sentiment; and
        the ids that match none of the images.
    """
    by_image: dict[str, dict[str, Any]] = collections.defaultdict(dict)
    unlabelled: collections.Counter[str] = collections.Counter()
    other_ids: dict[str, None] = {}

    @functools.lru_cache(maxsize=1024)
    def offsets_of(written: str) -> "array.array[int] | None":
        if (name := ids.image(written)) is None:
            other_ids[written] = None
            return None
        return by_image[name].setdefault(written, array.array("q"))

    with blaming_entry(str(record_beside(path))):
        for written in _without_objects(path):
            offsets_of(written)
    is_list = json_stream.holds_list(path)
    images, labels = {}, {}
    if not is_list:
        with blaming_entry(f"{path}, in `images` or `categories`"):
            for one in json_stream.items(path, "images.item"):
                size = (one["height"], one["width"]) if one.get("height") else None
                images[str(one["id"])] = written, _ = str(one.get("file_name", one["id"])), size
                offsets_of(written)
            labels = {one["id"]: one["name"] for one in json_stream.items(path, "categories.item")}

    entries = json_stream.items(path, "item" if is_list else "annotations.item")
    number, written, offset = 0, "", kept.tell()
    with blaming_entry(lambda: f"{path}, entry {number}"):
        for number, entry in enumerate(entries, 1):
            if not isinstance(entry, dict):
                raise ValueError("it is not a JSON object")
            image_id = entry["image_id"]
            written = str(image_id).removesuffix(".0" if isinstance(image_id, float) else "")
            if images and written not in images and not isinstance(image_id, str):
                raise ValueError(f"no entry of `images` has the id {written}")
            written, size = images.get(written, (written, None))
            if (offsets := offsets_of(written)) is None or _score(entry) < threshold:
                continue
            label = entry.get("label") or labels.get(entry.get("category_id"), "")
            line = {"number": number, "size": size, "sentiment": written_sentiment(entry)}
            line |= {"label": str(label), **{key: entry.get(key) for key in masks.COCO_KEYS}}
            unlabelled[written] += line["sentiment"] is None
            offsets.append(offset)
            offset += kept.write(json.dumps(line).encode() + b"\n")
    if not by_image and not written:
        raise InputError(f"{path}: holds no proposals, as a list or under `annotations`")
    if not by_image:
        raise InputError(
            f"{path}: matches none of the images. It has ids such as {written!r}, "
            f"and the images are {name_some(ids.names, 3)}"
        )
    return by_image, unlabelled, list(other_ids)


def _without_objects(path: Path) -> list[str]:
    """The ids in which `propose` found nothing. COCO results have no place for them."""
    match find_record(record_beside(path)):
        case {"without_objects": [_, *_] as ids, "output_sha256": dict(hashes)}:
            if sha256(path) in hashes.values():  # Or else another program has written the file.
                return list(map(str, ids))
    return []


def _undo_rotation(proposals: list[Proposal], image: Path) -> None:
    """Moves proposals from the upright image to its pixels as they are stored."""
    if (turn := turn_to_stored(image)) is None:
        return
    for one in proposals:
        mask = np.asarray(Image.fromarray(one.mask).transpose(turn))
        one.patch, one.shape = masks.crop(mask), (mask.shape[0], mask.shape[1])


def _score(entry: Mapping[str, Any]) -> float:
    score = 1.0 if entry.get("score") is None else float(entry["score"])
    if not 0 <= score <= 1:
        raise ValueError(f"its score {score:g} is not from 0 to 1")
    return score
