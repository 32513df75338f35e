"""Decides which files `predict` reads and writes, and refuses clashes before any work."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath, check_outputs
from _affect_jax.images import ImageTooLargeError, count_pixels, find_images
from _affect_jax.provenance import record_inside


class Job(NamedTuple):
    """One photograph and its outputs. `pixels` is 0 where its header cannot be read."""

    image: Path
    map: Path
    overlay: Path | None
    pixels: int

    @property
    def outputs(self) -> list[Path]:
        return [self.map, self.overlay] if self.overlay else [self.map]


def plan_jobs(inputs: Sequence[StrPath], out: Path, map_format: str, overlay: bool) -> list[Job]:
    """One job an image, its outputs named by its stem and keeping its subfolders."""
    jobs = []
    # Many file systems ignore letter case, so names that differ only in it clash too.
    writer_by_output: dict[str, Path] = {}
    for image, relative in _images(inputs, out):
        map_path = out / relative.with_name(f"{relative.stem}.{map_format}")
        overlay_path = map_path.with_name(f"{relative.stem}.overlay.jpg") if overlay else None
        earlier = writer_by_output.get(str(map_path).casefold())
        if earlier is None:
            writer_by_output[str(map_path).casefold()] = image
            jobs.append(Job(image, map_path, overlay_path, _pixels(image)))
        elif os.path.realpath(earlier) != os.path.realpath(image):
            raise InputError(
                f"{earlier} and {image} would both be written to {map_path}; rename one, "
                "or give a folder that holds them in different subfolders"
            )
    if not jobs:
        raise InputError(f"{', '.join(map(str, inputs))}: no images found")
    outputs = [record_inside(out), *(path for job in jobs for path in job.outputs)]
    check_outputs(outputs, [job.image for job in jobs])
    return jobs


def _images(inputs: Sequence[StrPath], out: Path) -> Iterator[tuple[Path, Path]]:
    """Each image, with its path below the folder that it was found in."""
    for given in map(Path, inputs):
        if not given.is_dir():
            yield given, Path(given.name)
            continue
        # An output folder inside this one holds an earlier run's maps, not photographs.
        holds_out = given.resolve() in out.resolve().parents
        for image in find_images(given):
            if not (holds_out and image.resolve().is_relative_to(out.resolve())):
                yield image, image.relative_to(given)


def _pixels(image: Path) -> int:
    try:
        return count_pixels(image)
    except ImageTooLargeError:
        raise
    except InputError:  # It is reported when its turn comes, and the other images are still done.
        return 0
