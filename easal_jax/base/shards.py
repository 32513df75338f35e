"""Divides a collection between the tasks of a job array, which need not agree on anything else."""

import dataclasses
import hashlib
import unicodedata
from pathlib import Path

from _affect_jax.errors import InputError
from _affect_jax.storage.provenance import sha256

MOST_SHARDS = 10_000


@dataclasses.dataclass(frozen=True)
class Shard:
    """One of `count` shares of a collection. Their numbers run from 1."""

    number: int
    count: int

    def __post_init__(self) -> None:
        if not 1 <= self.number <= self.count <= MOST_SHARDS:
            raise InputError(
                f"there is no shard {self}: in I/N, I runs from 1 to N, "
                f"and N is at most {MOST_SHARDS:,}"
            )

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def holds(self, relative: Path) -> bool:
        """Whether the image with this path below its folder is among its own."""
        return shard_number(relative, self.count) == self.number

    def siblings(self) -> list["Shard"]:
        """All the collection's shards, in order."""
        return [Shard(number, self.count) for number in range(1, self.count + 1)]


def shard_number(relative: Path, count: int) -> int:
    """It follows from the name alone, so a file that is added meanwhile moves no other.

    Names that would clash, as `a.jpg` and `A.png` do, meet in one shard, which refuses them.
    """
    name = unicodedata.normalize("NFC", relative.with_name(relative.stem).as_posix()).casefold()
    digest = hashlib.sha256(name.encode(errors="replace")).digest()
    return 1 + int.from_bytes(digest) % count


def is_as_it_was(image: Path, source: Path, source_sha256: str, result: Path) -> bool:
    """Whether `image` has the content of the file that `result` was made from.

    It is read only if it has another path, or was touched since.
    """
    try:
        status = image.stat()
        touched = max(status.st_mtime_ns, status.st_ctime_ns)  # A copy may keep an old mtime.
        is_untouched = touched < result.stat().st_mtime_ns and image.absolute() == source.absolute()
        return is_untouched or sha256(image) == source_sha256
    except OSError:
        return False
