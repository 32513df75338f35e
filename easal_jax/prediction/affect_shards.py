"""The features that each task of a job array leaves beside `--out`, until the last joins them."""

import contextlib
import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from _affect_jax import __version__
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.outputs import Outputs
from _affect_jax.storage.provenance import record_beside, sha256
from _affect_jax.tables import write_table
from easal_jax.base.jobs import ListedFile, by_shard, table_name
from easal_jax.base.shards import Shard, is_as_it_was
from easal_jax.prediction.affect_tables import DescribedImages


def shards_folder(out: StrPath) -> Path:
    """Where the shards of this table wait."""
    return Path(f"{out}.shards")


class ShardStore:
    """One task's view of that folder. Hold the folder's lock to keep, count or join shards.

    A shard counts only if it was made with the same `settings`, of the files that it has now.
    """

    def __init__(
        self, out: StrPath, shard: Shard, listed: Sequence[ListedFile], settings: object
    ) -> None:
        self._folder, self._shard, self._settings = shards_folder(out), shard, settings
        self.count, self._listed = shard.count, listed
        self._files = by_shard(listed, shard.count)
        self._own_work = self._work(shard)

    def outputs(self, command: str) -> Outputs:
        """Refuses, before any work, a file that this shard must not replace."""
        inputs = [file.path for file in self._files[self._shard.number]]
        return Outputs.files(command, {"shard": self._table(self._shard)}, inputs)

    def keep(self, outputs: Outputs, described: DescribedImages, **record: Any) -> None:
        """Stores this task's shard."""
        write = functools.partial(write_table, frames=described.feature_rows())
        with outputs:
            outputs.write(self._table(self._shard), write)
            outputs.publish(**record, **described.record(), work=self._own_work)

    def unfinished(self) -> list[int]:
        """The numbers of the shards that are absent, or else of those that do not count."""
        shards = self._shard.siblings()
        absent = [shard.number for shard in shards if not self._table(shard).is_file()]
        return absent or [shard.number for shard in shards if not self._counts(shard)]

    def join(self, whole: DescribedImages) -> list[str]:
        """Fills `whole` as one run without shards would. Returns the shards' methods."""
        shards = self._shard.siblings()
        names = {name for shard in shards for name in self._read(shard, columns=["image"])["image"]}
        in_order = dict.fromkeys(table_name(file.relative) for file in self._listed)
        whole.names.extend(name for name in in_order if name in names)
        position = {name: index for index, name in enumerate(whole.names)}
        methods = set()
        for shard in shards:
            rows, record = self._read(shard), self._record(shard)
            for name, features in zip(rows["image"], rows.drop("image").to_numpy(), strict=True):
                whole.spool.seek(position[name] * whole.row_bytes)
                whole.spool.write(features.tobytes())
            whole.hashes.update(record["input_sha256"])
            whole.trained_on.extend(record["trained_on"])
            whole.unreadable.update((Path(path), why) for path, why in record["left_out"].items())
            methods.add(record["options"]["method"])
        whole.trained_on.sort(key=position.__getitem__)
        return sorted(methods)

    def _table(self, shard: Shard) -> Path:
        return self._folder / f"{shard.number}-of-{shard.count}.parquet"

    def _read(self, shard: Shard, columns: list[str] | None = None) -> pl.DataFrame:
        return pl.read_parquet(self._table(shard), columns=columns, glob=False)

    def _record(self, shard: Shard) -> Any:
        return json.loads(record_beside(self._table(shard)).read_bytes())

    def _counts(self, shard: Shard) -> bool:
        table = self._table(shard)
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):  # It is damaged.
            record = self._record(shard)
            is_whole = record["output_sha256"][table.name] == sha256(table)
            if is_whole and record["work"] == self._work(shard):
                return self._has_same_content(shard, record["input_sha256"])
        return False

    def _has_same_content(self, shard: Shard, hashes: dict[str, str]) -> bool:
        """An edited BMP or TIFF keeps its length."""
        rated = set(self._read(shard, columns=["image"])["image"])
        contents = set(hashes.values())

        def is_same(path: Path) -> bool:
            if digest := hashes.get(str(path)):
                return is_as_it_was(path, path, digest, result=self._table(shard))
            return sha256(path) in contents  # This node has its own copy.

        files = self._files[shard.number]
        return all(is_same(file.path) for file in files if table_name(file.relative) in rated)

    def _work(self, shard: Shard) -> str:
        """By names and lengths, and not by paths: each node may have its own copy of the files."""
        files = [
            (file.relative.as_posix(), file.path.is_file() and file.path.stat().st_size)
            for file in self._files[shard.number]
        ]
        return hashlib.sha256(ascii((__version__, self._settings, files)).encode()).hexdigest()
