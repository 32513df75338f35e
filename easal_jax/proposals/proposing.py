"""Runs a detector over files and folders, and writes one COCO results file."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from _affect_jax.errors import InputError, warn_of_data
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.outputs import Outputs
from _affect_jax.storage.provenance import sha256
from easal_jax.base.defaults import DEFAULT_THRESHOLD, DETECTOR_SIZE, MASK_RCNN
from easal_jax.base.images import read_image
from easal_jax.base.jobs import find_inputs, header_pixels, job_name
from easal_jax.proposals.detectors import Entry, load_detector


@dataclasses.dataclass(frozen=True)
class Proposed:
    """What `propose_files` did.

    Attributes:
        objects: For each image, how many proposals reach the default threshold.
        resumed: How many images a stopped run had already done.
        unreadable: The error for each image that could not be read.
    """

    objects: dict[Path, int]
    resumed: int
    unreadable: dict[Path, str]


class _Journal:
    """Each finished image's entries, by its hash: a line an image, which outlives a kill."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.offsets = file, dict[str, int]()
        end = file.seek(0)
        for line in file:
            try:
                self.offsets[json.loads(line[: line.index(b"\n")])[0]] = end
            except ValueError:  # The line that was being written.
                break
            end += len(line)
        file.truncate(end)

    def add(self, digest: str, entries: list[Entry]) -> None:
        self.offsets[digest] = self._file.seek(0, os.SEEK_END)
        self._file.write(json.dumps([digest, entries]).encode() + b"\n")
        self._file.flush()

    def entries(self, digest: str) -> list[Entry]:
        self._file.seek(self.offsets[digest])
        return list(json.loads(self._file.readline())[1])


def propose_files(
    inputs: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    detector: str = MASK_RCNN,
    size: int = DETECTOR_SIZE,
    progress: bool = False,
) -> Proposed:
    """Writes the objects in the upright images to `out`. The same call resumes a stopped one.

    Args:
        inputs: Images, and folders of them.
        out: A `.json` file.
        detector: `maskrcnn`, or a Transformers detector's name on the Hugging Face hub or folder.
        size: The shorter side that the detector sees an image at.
        progress: Whether to show a progress bar.
    """
    out = Path(out)
    if out.suffix.lower() != ".json":
        raise InputError(f"{out}: its suffix must be .json")
    ids = _image_ids(inputs)
    outputs = Outputs.files("easal_jax propose", {"proposals": out}, ids)
    loaded = load_detector(detector, size)
    options: dict[str, Any] = {"detector": detector, "size": size}
    settings = hashlib.sha256(repr((loaded.weights, size)).encode()).hexdigest()[:12]
    unfinished = out.with_name(f".{out.name}.{settings}.unfinished")
    out.parent.mkdir(parents=True, exist_ok=True)

    hashes, unreadable = {}, {}
    with unfinished.open("a+b") as file:
        journal = _Journal(file)
        earlier = set(journal.offsets)
        for image in tqdm(ids, "propose", unit="image", disable=not progress):
            try:
                digest = sha256(image) if header_pixels(image) else ""
                if digest not in journal.offsets:
                    journal.add(digest, loaded.detect(read_image(image)))
                hashes[image] = digest
            except InputError as error:
                unreadable[image] = str(error)
        objects, empty = _count(journal, hashes, ids)
        with outputs:
            if hashes:
                outputs.write(out, lambda path: _write_results(path, journal, hashes, ids))
            outputs.publish(
                options=options,
                input_hashes={str(image): digest for image, digest in hashes.items()},
                left_out={str(image): error for image, error in unreadable.items()},
                weights=loaded.weights,
                device=loaded.device,
                without_objects=empty,
            )
    if hashes or not earlier:
        unfinished.unlink()
    for message in unreadable.values():
        warn_of_data(message)
    return Proposed(objects, sum(digest in earlier for digest in hashes.values()), unreadable)


def _image_ids(inputs: StrPath | Sequence[StrPath]) -> dict[Path, str]:
    """Each image's `image_id`: its path below the folder that it was found in."""
    ids, image_by_name = {}, dict[str, Path]()
    for image, relative, size in find_inputs(inputs):
        if any("\ud800" <= letter <= "\udfff" for letter in str(relative)):
            raise InputError(
                f"{str(image)!a}: JSON cannot hold a name that is not UTF-8; rename it"
            )
        name = job_name(relative).casefold()
        earlier = image_by_name.setdefault(name, image) if all(size) else image
        if earlier is image:
            ids[image] = relative.as_posix()
        elif not earlier.samefile(image):
            raise InputError(
                f"{earlier} and {image} would have the same name in the file; rename one, "
                "or give a folder that holds them in different subfolders"
            )
    return ids


def _count(
    journal: _Journal, hashes: Mapping[Path, str], ids: Mapping[Path, str]
) -> tuple[dict[Path, int], list[str]]:
    """Each image's number of objects, and the ids that have no entry at all."""
    objects, empty = {}, []
    for image, digest in hashes.items():
        entries = journal.entries(digest)
        objects[image] = sum(entry["score"] >= DEFAULT_THRESHOLD for entry in entries)
        if not entries:
            empty.append(ids[image])
    return objects, empty


def _write_results(
    path: Path, journal: _Journal, hashes: Mapping[Path, str], ids: Mapping[Path, str]
) -> None:
    separator = "\n"
    with path.open("w", encoding="utf-8") as file:
        file.write("[")
        for image, digest in hashes.items():
            for entry in journal.entries(digest):
                file.write(separator + json.dumps({"image_id": ids[image], **entry}))
                separator = ",\n"
        file.write("\n]\n")
