"""Checks a block of rows in either form of log, and turns its answers into arrays."""

import itertools
from typing import NamedTuple

import numpy as np
import polars as pl

from _affect_jax.tables import LINE, Table
from bt_jax.logs.names import Words
from bt_jax.logs.record import PAIR, RANKING, TIE, WORD_SEPARATOR, narrowed, starts_of

MAX_WORDS_A_TRIAL = 1000


class Answers(NamedTuple):
    """The fields of a `Log` that say what was shown and chosen."""

    shown: np.ndarray
    chosen: np.ndarray
    form: np.ndarray
    words: np.ndarray


def ranking_answers(table: Table, vocabulary: Words) -> Answers:
    """Reads the columns `shown` and `chosen`."""
    words, shown = _word_lists(table.rows["shown"], vocabulary)
    picks, chosen = _word_lists(table.rows["chosen"], vocabulary)
    table.refuse(pl.Series(shown == 0), "shown is empty")
    table.refuse(
        pl.Series(shown > MAX_WORDS_A_TRIAL), f"shows more than {MAX_WORDS_A_TRIAL:,} words"
    )
    first_word, first_pick = starts_of(shown), starts_of(chosen)
    problems: list[tuple[int, str]] = []

    def note(rows: np.ndarray, culprits: np.ndarray, is_bad: np.ndarray, problem: str) -> None:
        if is_bad.any():
            index = is_bad.argmax()
            problems.append((int(rows[index]), problem.format(vocabulary.key(culprits[index]))))

    for size in np.flatnonzero(np.bincount(shown)):
        rows = np.flatnonzero(shown == size)
        places = first_word[rows, None] + np.arange(size)
        trials = np.sort(words[places]).T.copy()
        for word, following in itertools.pairwise(trials):
            note(rows, word, word == following, "shown has {!r} twice")
        # Swaps each chosen word to the front, in turn.
        active = np.arange(len(rows))
        for rank in range(min(chosen[rows].max(), size + 1)):
            active = active[chosen[rows[active]] > rank]
            pick = picks[first_pick[rows[active]] + rank]
            place = np.full(len(active), -1)
            for index, word in enumerate(trials):
                place[word[active] == pick] = index
            hint = f" (words are separated by {WORD_SEPARATOR})" if size == 1 else ""
            note(rows[active], pick, place < 0, "{!r} is chosen but was not shown" + hint)
            note(rows[active], pick, (place >= 0) & (place < rank), "chosen has {!r} twice")
            active, place, pick = (each[place >= rank] for each in (active, place, pick))
            if rank < size:
                trials[place, active] = trials[rank, active]
                trials[rank, active] = pick
        words[places] = trials.T
    if problems:
        row, problem = min(problems, key=lambda found: found[0])
        raise table.error(table.rows[LINE][row], problem)
    form = np.full(len(shown), RANKING, np.uint8)
    return Answers(narrowed(shown), narrowed(chosen), form, narrowed(words))


def pairwise_answers(table: Table, vocabulary: Words) -> Answers:
    """Reads the columns `left`, `right` and `winner`."""
    for name in ("left", "right", "winner"):
        table.refuse(pl.col(name).is_null(), f"{name} is empty")
    left, right, winner = (vocabulary.encode(table.rows[n]) for n in ("left", "right", "winner"))
    table.refuse(pl.Series(left == right), "{left!r} is compared with itself")

    # Each reading of `winner` is 0 for the left word, 1 for the right, 2 for a tie, or else -1.
    as_side = np.select(
        [winner == vocabulary.number(s) for s in ("left", "right", "tie")], [0, 1, 2], -1
    )
    as_word = np.select([winner == left, winner == right], [0, 1], -1)
    table.refuse(
        pl.Series((as_side < 0) & (as_word < 0)),
        "winner {winner!r} is not left, right, tie, {left!r} or {right!r}",
    )
    outcome = np.where(as_side >= 0, as_side, as_word)
    conflict = (as_side >= 0) & (as_word >= 0) & (as_side != as_word)
    if conflict.any():  # A word is called left, right or tie: the other rows tell which is meant.
        names_words = (as_side < 0).any()
        names_sides = np.isin(as_side[as_word < 0], (0, 1)).any()
        has_ties = (as_side[as_word < 0] == 2).any()
        undecided = (names_words == names_sides) | (names_words & has_ties & (as_side == 2))
        table.refuse(
            pl.Series(conflict & undecided),
            "winner {winner!r} could be the outcome or the word of that name. Rename the word",
        )
        if names_words:
            outcome = np.where(conflict, as_word, outcome)

    words = np.where(outcome == 1, [right, left], [left, right]).T.ravel()
    ones = np.ones(len(left), np.uint8)
    form = np.where(outcome == 2, TIE, PAIR).astype(np.uint8)
    return Answers(2 * ones, ones, form, narrowed(words))


def _word_lists(cells: pl.Series, vocabulary: Words) -> tuple[np.ndarray, np.ndarray]:
    """The words of all cells, end to end, and how many each has."""
    lists = cells.str.split(WORD_SEPARATOR) if cells.dtype == pl.String else cells
    lengths = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
    words = vocabulary.encode(lists.explode(empty_as_null=False, keep_nulls=False))
    blanks = np.flatnonzero(words == Words.BLANK)
    if len(blanks):
        np.subtract.at(lengths, np.searchsorted(np.cumsum(lengths), blanks, side="right"), 1)
        words = np.delete(words, blanks)
    return words, lengths
