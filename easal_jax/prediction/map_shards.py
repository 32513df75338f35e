"""Which tasks of a job array a folder of maps still waits for."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from _affect_jax.storage.provenance import sha256
from easal_jax.base.jobs import ListedFile, by_shard, job_name, signer_of
from easal_jax.base.shards import Shard, is_as_it_was
from easal_jax.prediction.map_record import Run


def unfinished_shards(
    own: Shard,
    finished: Mapping[str, Run],
    out: Path,
    images: Sequence[ListedFile],
    other_inputs: Sequence[Path],
) -> list[int]:
    """The numbers of the shards that have not ended, or else of those that did other work.

    Args:
        own: The shard that asks.
        finished: The record of each shard that has ended, by its I/N.
        out: Their folder.
        images: The whole collection, as it is now.
        other_inputs: The files of proposals and regions.
    """
    if absent := [shard.number for shard in own.siblings() if str(shard) not in finished]:
        return absent
    files = by_shard(images, own.count)
    hashes = {str(path): sha256(path) for path in other_inputs}

    def counts(shard: Shard) -> bool:
        run = finished[str(shard)]
        had_same_tables = hashes.items() <= run["input_sha256"].items()
        return had_same_tables and _did_all(run, files[shard.number], out)

    return [shard.number for shard in own.siblings() if not counts(shard)]


def _did_all(run: Run, images: Sequence[ListedFile], out: Path) -> bool:
    """Whether each has its map, or was named as unreadable, or is itself a map."""
    # By their paths' endings, since each node may have its own copy of the collection.
    paths = [Path(path).parts for path in run["left_out"]]
    unreadable = {parts[start:] for parts in paths for start in range(len(parts))}
    return all(
        _has_map(run, image, out) or image.relative.parts in unreadable or signer_of(image.path)
        for image in images
    )


def _has_map(run: Run, image: ListedFile, out: Path) -> bool:
    name = f"{job_name(image.relative)}.{run['options']['format']}"
    if not (source := run["sources"].get(name)):
        return False
    return is_as_it_was(image.path, Path(source["image"]), source["sha256"], result=out / name)
