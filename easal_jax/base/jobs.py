"""Decides which files a run reads and writes, and refuses clashes before any work."""

import contextlib
import math
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from _affect_jax.errors import InputError
from _affect_jax.images import ImageHeader, ImageTooLargeError, find_images, image_header
from _affect_jax.storage.files import StrPath
from easal_jax.base.images import Size
from easal_jax.base.shards import Shard, shard_number

OVERLAY_SUFFIX = ".overlay.jpg"
_SIGNED = "Written by "

Inputs = StrPath | Sequence[StrPath]


class ListedFile(NamedTuple):
    """A file, its path below the folder that it was found in, and whether it was in one."""

    path: Path
    relative: Path
    in_folder: bool


class FoundImage(NamedTuple):
    """Like `ListedFile`, with the size in its header: (0, 0) if that cannot be read."""

    path: Path
    relative: Path
    size: Size


class Job(NamedTuple):
    """One photograph. An unreadable header gives it no `pixels` and no `outputs`.

    `name` is its path below the folder that it was found in, without the suffix.
    """

    image: Path
    outputs: tuple[Path, ...]
    size: Size
    name: str

    @property
    def pixels(self) -> int:
        return math.prod(self.size)


def plan_jobs(
    inputs: Inputs, out: Path, suffixes: Sequence[str], shard: Shard | None = None
) -> list[Job]:
    """One job an image, with an output for each suffix, named by its stem and in its subfolder."""
    jobs = []
    # Many file systems ignore letter case, so names that differ only in it clash too.
    image_by_name: dict[str, Path] = {}
    for image, relative, size in find_inputs(inputs, shard):
        name = job_name(relative)
        outputs = tuple(out / f"{name}{suffix}" for suffix in suffixes)
        earlier = image_by_name.get(name.casefold())
        if not all(size):  # Such as the raw file that a camera saves beside each JPEG.
            jobs.append(Job(image, (), size, name))
        elif earlier is None:
            image_by_name[name.casefold()] = image
            jobs.append(Job(image, outputs, size, name))
        elif os.path.realpath(earlier) != os.path.realpath(image):
            raise InputError(
                f"{earlier} and {image} would both be written to {outputs[0]}; rename one, "
                "or give a folder that holds them in different subfolders"
            )
    return list(dict.fromkeys(jobs))


def job_name(relative: Path) -> str:
    """What an image's outputs are named by: its path below its folder, without the suffix."""
    return relative.with_name(relative.stem).as_posix()


def signature(command: str) -> str:
    """The comment in each picture that a command writes, which tells it from a photograph."""
    return f"{_SIGNED}{command}"


def signer_of(picture: Path) -> str | None:
    """The command of ours that wrote this picture, if one did."""
    with contextlib.suppress(InputError):
        return _signer(image_header(picture))
    return None


def list_inputs(inputs: Inputs) -> list[ListedFile]:
    """The files that were given, and those in the folders that look like images. It opens none."""
    listed = []
    for given in _paths(inputs):
        if given.is_dir():
            listed += [ListedFile(one, one.relative_to(given), True) for one in find_images(given)]
        else:
            listed.append(ListedFile(given, Path(given.name), False))
    return listed


def by_shard(listed: Sequence[ListedFile], count: int) -> dict[int, list[ListedFile]]:
    """The files of each of `count` shards, by its number."""
    files: dict[int, list[ListedFile]] = {number: [] for number in range(1, count + 1)}
    for file in listed:
        files[shard_number(file.relative, count)].append(file)
    return files


def find_inputs(inputs: Inputs, shard: Shard | None = None) -> list[FoundImage]:
    """The images, less earlier runs' maps. A shard opens only its own, and may have none."""
    listed, found = list_inputs(inputs), []
    for file in listed:
        if shard and not shard.holds(file.relative):
            continue
        header = _header(file.path)
        if not (file.in_folder and _signer(header)):
            found.append(FoundImage(file.path, file.relative, header.size))
    if not (listed if shard else found):
        raise InputError(f"{', '.join(map(str, _paths(inputs)))}: no images found")
    return found


def table_name(relative: Path) -> str:
    """An image's name as the game gives it: its path below its folder. Tables hold only UTF-8."""
    return unicodedata.normalize("NFC", relative.as_posix().encode(errors="replace").decode())


def header_pixels(image: Path) -> int:
    """The image's size, or 0 if its header cannot be read."""
    return math.prod(_header(image).size)


def _paths(inputs: Inputs) -> list[Path]:
    return [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))


def _header(image: Path) -> ImageHeader:
    try:
        return image_header(image)
    except ImageTooLargeError:
        raise
    except InputError:  # It is reported when its turn comes, and the other images are still done.
        return ImageHeader((0, 0), "")


def _signer(header: ImageHeader) -> str | None:
    is_ours = header.comment.startswith(signature("easal_jax "))
    return header.comment.removeprefix(_SIGNED) if is_ours else None
