"""What every form of log is: the columns that mark it, and a function that reads its answers."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from _affect_jax.tables import Table
from bt_jax.logs.names import Words
from bt_jax.logs.omissions import RowCounts
from bt_jax.logs.settings import Settings

MAX_WORDS_A_TRIAL = 1000


class Answers(NamedTuple):
    """The trials in a block of rows.

    Attributes:
        shown, chosen, form, words, position, tied: As in `Log`.
        rows: [trials] the row that each trial comes from, unless each row gives one.
        weight: [trials] what each trial's count is multiplied by, unless that is 1.
    """

    shown: np.ndarray
    chosen: np.ndarray
    form: np.ndarray
    words: np.ndarray
    position: np.ndarray | None = None
    tied: np.ndarray | None = None
    rows: np.ndarray | None = None
    weight: np.ndarray | None = None


@dataclasses.dataclass(frozen=True)
class Reading:
    """What lasts from one block of rows to the next.

    Attributes:
        settings: What the user said.
        vocabulary: Numbers the words.
        left_out: The rows that give no trial.
        mended: The rows that give a trial, but not as written.
    """

    settings: Settings
    vocabulary: Words = dataclasses.field(default_factory=Words)
    left_out: RowCounts = dataclasses.field(default_factory=RowCounts)
    mended: RowCounts = dataclasses.field(default_factory=RowCounts)


@dataclasses.dataclass(frozen=True)
class Form:
    """One layout of trials in a file.

    Attributes:
        name: Completes the summary's sentence "Read as ...".
        read: Reads a block of rows, whose columns have the names in the first of `headers`.
        headers: The columns that mark the form, in each spelling that is in use.
        optional: More columns that `read` uses if they are there.
        suffixes: Files with these suffixes have the form.
        own_tables: For a file that is no table with known columns. It reads the file into blocks
            for `read`, or gives None if the file turns out to have another form.
        is_ours: Whether this project defined the form. Others' files are one group unless they
            have an image column.
    """

    name: str
    read: Callable[[Table, Reading], Answers]
    headers: tuple[tuple[str, ...], ...] = ()
    optional: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()
    own_tables: Callable[[Any, Reading], Iterable[Table] | None] | None = None
    is_ours: bool = False


def filled_words(table: Table, vocabulary: Words, *columns: str) -> list[np.ndarray]:
    """The numbers of the words in these columns, none of which may have an empty cell."""
    for name in columns:
        table.refuse(pl.col(name).is_null(), f"{name} is empty")
    return [vocabulary.encode(table.rows[name]) for name in columns]


def refuse_long_trials(table: Table, shown: np.ndarray) -> None:
    """Fails at the first row that shows too many words."""
    too_many = pl.Series(shown > MAX_WORDS_A_TRIAL)
    table.refuse(too_many, f"shows more than {MAX_WORDS_A_TRIAL:,} words")
