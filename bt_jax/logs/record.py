"""A whole log in memory, at about 20 bytes a trial."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.outputs import Outputs
from _affect_jax.tables import LIST_SEPARATOR, check_table_suffix, write_table

# The forms of a trial. In the free ones a player could choose any number of words, or none.
RANKING = 0  # Free, strongest first.
PAIR = 1  # One of two words won.
TIE = 2  # Neither of two words won.
FORCED = 3  # A set number of words, strongest first: a forced choice, a top k, a full ranking.
BEST_WORST = 4  # The first word was the best, and the last the worst.
TICKS = 5  # Free, in no order.
FORCED_TICKS = 6  # A set number of words, in no order.
AT_LEAST_ONE = 7  # One or more words, strongest first.
WORD_SEPARATOR = LIST_SEPARATOR
PER_TRIAL = ("image", "player", "condition", "shown", "chosen", "count", "form")
PER_WORD = ("words", "tied", "position")
_BLOCK_TRIALS = 1 << 18


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Valid trials, with names replaced by their positions in the lists of names.

    Attributes:
        images, vocabulary, players, conditions: The names. "" is no player, or no condition.
        image, player, condition: [trials] positions in those lists.
        shown, chosen: [trials] how many words were shown, and chosen.
        count: [trials] how many trials a row stands for.
        form: [trials] what was offered and how it was answered: `RANKING`, `PAIR` and so on.
        words: All trials' words end to end: a trial's chosen ones in order, then its others.
        tied: Like `words`: whether a chosen word ties with the one before it. None if none does.
        position: Like `words`: where each was shown, from 0. None unless it was asked for.
        left_out: How many rows were not read, by reason.
        mended: How many rows were not read as written, by reason.
        lines: For each of those reasons, the file and line of the first rows.
        absent_players: The players to exclude who were not in the log.
        condition_column: The column that was read as the condition.
        pooled_conditions: The conditions, if there are several and `by` does not set them apart.
        merged: The other spellings of each word that had some.
        merged_names: The images, players and conditions that came in two Unicode forms.
        notes: Sentences on how the log was read, for a summary.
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
    tied: np.ndarray | None = None
    position: np.ndarray | None = None
    left_out: Mapping[str, int] = dataclasses.field(default_factory=dict)
    mended: Mapping[str, int] = dataclasses.field(default_factory=dict)
    lines: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    absent_players: Sequence[str] = ()
    condition_column: str = "condition"
    pooled_conditions: Sequence[str] = ()
    merged: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    merged_names: Sequence[str] = ()
    notes: Sequence[str] = ()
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

    @property
    def is_free(self) -> np.ndarray:
        """[trials] whether the player could choose any number of words, or none."""
        return (self.form == RANKING) | (self.form == TICKS)

    def take(self, trials: np.ndarray) -> "Log":
        """The log of these trials (positions or a mask), without the images that then have none."""
        fields: dict[str, Any] = {name: getattr(self, name)[trials] for name in PER_TRIAL}
        kept = np.bincount(fields["image"], minlength=len(self.images)) > 0
        fields["image"] = (np.cumsum(kept) - 1).astype(np.int32)[fields["image"]]
        entries = ranges(self.first_word[:-1][trials], fields["shown"])
        for name in PER_WORD:
            if (values := getattr(self, name)) is not None:
                fields[name] = values[entries]
        return dataclasses.replace(self, images=self.images.filter(kept), **fields)

    def by_condition(self) -> dict[str, "Log"]:
        """One log for each condition."""
        apart = dataclasses.replace(self, pooled_conditions=())
        return {
            self.conditions[int(c)]: apart.take(self.condition == c)
            for c in np.unique(self.condition)
        }

    def with_ties_split(self) -> "Log":
        """The same evidence, with each tie as half a win for either word."""
        ties = np.flatnonzero(self.form == TIE)
        if not len(ties):
            return self
        log = self.take(np.concatenate([np.arange(len(self)), ties]))
        for values in (log.words, log.position):
            if values is not None:
                reversed_ties = values[len(self.words) :].reshape(-1, 2)
                reversed_ties[:] = reversed_ties[:, ::-1]
        count = np.where(log.form == TIE, log.count / 2, log.count)
        form = np.where(log.form == TIE, PAIR, log.form)
        return dataclasses.replace(log, count=count, form=form)

    def to_frame(self) -> pl.DataFrame:
        """The trials, with `shown` and `chosen` as `|`-separated text.

        If any are ticks, the column `unordered` says which.
        """
        return pl.concat(self.frames())

    def write(self, path: StrPath) -> None:
        """Writes the trials in the format that the suffix names. It replaces only its own file."""
        check_table_suffix(path)
        with Outputs.files("bt_jax.Log.write", {"log": path}, inputs=[]) as outputs:
            outputs.write(path, lambda partial: write_table(partial, self.frames()))
            outputs.publish(options={}, input_hashes=self.sha256, left_out={"rows": self.left_out})

    def frames(self) -> Iterator[pl.DataFrame]:
        """`to_frame`, a block at a time."""
        if self.tied is not None or np.isin(self.form, (PAIR, TIE, BEST_WORST)).any():
            raise InputError(
                "pairs, best-worst trials and ties cannot be written as shown and chosen words"
            )
        has_counts = (self.count != 1).any()
        is_unordered = np.isin(self.form, (TICKS, FORCED_TICKS))
        has_ticks = is_unordered.any()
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
            if has_ticks:
                columns["unordered"] = pl.Series(is_unordered[rows])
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
