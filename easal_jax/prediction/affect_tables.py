"""The tables of `affect`, a block at a time, so that memory does not grow with the collection."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from easal_jax.base.sentiments import SENTIMENTS
from easal_jax.prediction.rater import Rater

_BLOCK_ROWS = 2048


@dataclasses.dataclass(frozen=True)
class DescribedImages:
    """Some images, whose features wait in a file.

    Attributes:
        spool: The features, as float32, one row an image.
        width: The features in a row.
        names: The images' names, in the same order.
        hashes: Their files' SHA-256, by path.
        trained_on: The names of those that the model was trained on.
        unreadable: The error for each file that could not be read.
    """

    spool: IO[bytes]
    width: int
    names: list[str] = dataclasses.field(default_factory=list)
    hashes: dict[str, str] = dataclasses.field(default_factory=dict)
    trained_on: list[str] = dataclasses.field(default_factory=list)
    unreadable: dict[Path, str] = dataclasses.field(default_factory=dict)

    @property
    def row_bytes(self) -> int:
        return self.width * np.float32().nbytes

    def record(self) -> dict[str, Any]:
        """What a run record says of them."""
        left_out = {str(path): error for path, error in self.unreadable.items()}
        return {"input_hashes": self.hashes, "left_out": left_out, "trained_on": self.trained_on}

    def rating_rows(self, rater: Rater) -> Iterator[pl.DataFrame]:
        for names, features in self._blocks():
            rows = []
            for name, rating in zip(names, rater.rate_features(features), strict=True):
                row = {"image": name, **rating._asdict()}
                probabilities = zip(SENTIMENTS, row.pop("probabilities").tolist(), strict=True)
                unsure = row.pop("unsure")
                row |= {f"p_{sentiment}": share for sentiment, share in probabilities}
                rows.append(row | {"unsure": unsure})
            # Further digits would only be the device's rounding.
            yield pl.DataFrame(rows).with_columns(pl.selectors.float().fill_nan(None).round(4))

    def feature_rows(self) -> Iterator[pl.DataFrame]:
        columns = {f"siglip_{index:03d}": pl.Float32 for index in range(self.width)}
        for names, features in self._blocks():
            rows = pl.from_numpy(features, columns, orient="row")
            yield rows.insert_column(0, pl.Series("image", names, pl.String))

    def _blocks(self) -> Iterator[tuple[list[str], np.ndarray]]:
        """At least one, which may be empty."""
        self.spool.seek(0)
        for start in range(0, max(1, len(self.names)), _BLOCK_ROWS):
            content = self.spool.read(_BLOCK_ROWS * self.row_bytes)
            features = np.frombuffer(content, np.float32).reshape(-1, self.width)
            yield self.names[start : start + _BLOCK_ROWS], features
