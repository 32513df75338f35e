"""A whole log in memory, at about 20 bytes a trial."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath
from _affect_jax.tables import LIST_SEPARATOR, write_table

RANKING, PAIR, TIE = range(3)
WORD_SEPARATOR = LIST_SEPARATOR
PER_TRIAL = ("image", "player", "condition", "shown", "chosen", "count", "form")
_BLOCK_TRIALS = 1 << 18


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Valid trials, with names replaced by their positions in the lists of names.

    Attributes:
        images, vocabulary, players, conditions: The names. "" is no player, or no condition.
        image, player, condition: [trials] positions in those lists.
        shown, chosen: [trials] how many words were shown, and chosen.
        count: [trials] how many trials a row stands for.
        form: [trials] `RANKING`, or a forced choice between two words: `PAIR` or `TIE`.
        words: All trials' words end to end: a trial's chosen ones in order, then its others.
        left_out: How many rows were not read, by reason.
        absent_players: The players to exclude who were not in the log.
        condition_column: The column that was read as the condition.
        merged: The other spellings of each word that had some.
        sha256: For each database read, the hash of its rows as CSV. The file's own would miss
            the trials in its write-ahead log, and may change before it is taken.
    """

    images: pl.Series
    vocabulary: pl.Series
    players: pl.Series
    conditions: pl.Series
    image: np.ndarray
    player: np.ndarray
    condition: np.ndarray
    shown: np.ndarray
    chosen: np.ndarray
    count: np.ndarray
    form: np.ndarray
    words: np.ndarray
    left_out: Mapping[str, int] = dataclasses.field(default_factory=dict)
    absent_players: Sequence[str] = ()
    condition_column: str = "condition"
    merged: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    sha256: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.image)

    def __repr__(self) -> str:
        return (
            f"Log({len(self):,} rows, {len(self.images):,} images, {len(self.vocabulary):,} words)"
        )

    @functools.cached_property
    def first_word(self) -> np.ndarray:
        """[trials + 1] where each trial starts in `words`."""
        return starts_of(self.shown)

    @property
    def has_players(self) -> bool:
        """Whether the log tells two or more players apart."""
        return (self.players != "").sum() > 1

    def take(self, trials: np.ndarray) -> "Log":
        """The log of these trials (positions or a mask), without the images that then have none."""
        fields: dict[str, Any] = {name: getattr(self, name)[trials] for name in PER_TRIAL}
        kept = np.bincount(fields["image"], minlength=len(self.images)) > 0
        fields["image"] = (np.cumsum(kept) - 1).astype(np.int32)[fields["image"]]
        words = self.words[ranges(self.first_word[:-1][trials], fields["shown"])]
        return dataclasses.replace(self, images=self.images.filter(kept), words=words, **fields)

    def by_condition(self) -> dict[str, "Log"]:
        """One log for each condition."""
        return {
            self.conditions[int(c)]: self.take(self.condition == c)
            for c in np.unique(self.condition)
        }

    def with_ties_split(self) -> "Log":
        """The same evidence, with each tie as half a win for either word."""
        ties = np.flatnonzero(self.form == TIE)
        if not len(ties):
            return self
        log = self.take(np.concatenate([np.arange(len(self)), ties]))
        reversed_ties = log.words[len(self.words) :].reshape(-1, 2)
        reversed_ties[:] = reversed_ties[:, ::-1]
        count = np.where(log.form == TIE, log.count / 2, log.count)
        return dataclasses.replace(log, count=count, form=np.minimum(log.form, PAIR))

    def to_frame(self) -> pl.DataFrame:
        """The trials, with `shown` and `chosen` as `|`-separated text."""
        return pl.concat(self.frames())

    def write(self, path: StrPath) -> None:
        """Writes the trials in the format that the suffix names."""
        write_table(path, self.frames())

    def frames(self) -> Iterator[pl.DataFrame]:
        """`to_frame`, a block at a time."""
        if (self.form != RANKING).any():
            raise InputError("pairwise comparisons cannot be written as shown and chosen words")
        has_counts = (self.count != 1).any()
        for start in range(0, len(self), _BLOCK_TRIALS):
            rows = slice(start, start + _BLOCK_TRIALS)
            first = self.first_word[:-1][rows]
            columns = {"image": self.images.gather(self.image[rows])}
            for name, names in (("player", self.players), ("condition", self.conditions)):
                if (names != "").any():
                    columns[name] = names.gather(getattr(self, name)[rows])
            # Listed in the vocabulary's order, `shown` does not give the answer away.
            columns["shown"] = self._joined(first, self.shown[rows], sort=True)
            columns["chosen"] = self._joined(first, self.chosen[rows], sort=False)
            if has_counts:
                columns["count"] = pl.Series(self.count[rows])
            yield pl.DataFrame(columns)

    def _joined(self, first: np.ndarray, lengths: np.ndarray, sort: bool) -> pl.Series:
        joined = pl.Series(dtype=pl.String).extend_constant(None, len(first))
        for length in np.unique(lengths[lengths > 0]):
            rows = np.flatnonzero(lengths == length)
            words = self.words[first[rows, None] + np.arange(length)]
            columns = map(self.vocabulary.gather, (np.sort(words) if sort else words).T)
            joined.scatter(
                rows, pl.select(pl.concat_str(columns, separator=WORD_SEPARATOR)).to_series()
            )
        return joined


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Where runs of these lengths start when laid end to end, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    starts[1:] = lengths
    return np.cumsum(starts, out=starts)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each, end to end."""
    packed = starts_of(lengths)
    return np.repeat(starts - packed[:-1], lengths) + np.arange(packed[-1])


def narrowed(codes: np.ndarray) -> np.ndarray:
    """Whole numbers from 0 up, in the smallest type that holds them."""
    return codes.astype(np.min_scalar_type(int(codes.max(initial=0))), copy=False)
