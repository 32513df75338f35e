"""The game's form: `shown` words, and the `chosen` ones among them, strongest first."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from _affect_jax.tables import LINE, Table
from bt_jax.logs.forms.base import Answers, Form, Reading, refuse_long_trials
from bt_jax.logs.record import RANKING, TICKS, WORD_SEPARATOR, narrowed, starts_of

# The first trial that has a problem, the word at fault, and the problem.
_Fault = tuple[int, int, str]


def read_rankings(table: Table, reading: Reading) -> Answers:
    """Moves each trial's chosen words to its front, and notes where each word was listed."""
    words, shown = reading.vocabulary.encode_lists(table.rows["shown"])
    picks, chosen = reading.vocabulary.encode_lists(table.rows["chosen"])
    table.refuse(pl.Series(shown == 0), "shown is empty")
    refuse_long_trials(table, shown)
    words, picks = np.split(narrowed(np.concatenate([words, picks])), [len(words)])
    first_word, first_pick = starts_of(shown), starts_of(chosen)
    shown, chosen = narrowed(shown), narrowed(chosen)
    position = np.empty(len(words), shown.dtype)
    faults: list[_Fault] = []
    for size in np.flatnonzero(np.bincount(shown)):
        rows = np.flatnonzero(shown == size)
        slots = np.arange(size, dtype=position.dtype)[:, None]
        entries = first_word[rows] + slots
        trials = words.take(entries)  # [size, rows]
        places = np.repeat(slots, len(rows), axis=1)
        found = [
            *_repeats(trials),
            *_move_to_front(trials, places, picks, first_pick[rows], chosen[rows]),
        ]
        faults += [(int(rows[trial]), word, problem) for trial, word, problem in found]
        words[entries] = trials
        position[entries] = places
    if faults:
        row, word, problem = min(faults, key=lambda fault: fault[0])
        raise table.error(table.rows[LINE][row], problem.format(reading.vocabulary.key(word)))
    return Answers(shown, chosen, np.full(len(shown), RANKING, np.uint8), words, position)


def _repeats(trials: np.ndarray) -> Iterator[_Fault]:
    for slot in range(len(trials) - 1):
        is_repeated = (trials[slot + 1 :] == trials[slot]).any(0)
        yield from _first_fault(is_repeated, trials[slot], "shown has {!r} twice")


def _move_to_front(
    trials: np.ndarray,
    places: np.ndarray,
    picks: np.ndarray,
    first_pick: np.ndarray,
    chosen: np.ndarray,
) -> list[_Fault]:
    """Swaps each pick into the row of its rank, in `trials` and `places`, both [size, trials]."""
    size, faults = len(trials), list[_Fault]()
    hint = f" (words are separated by {WORD_SEPARATOR})" if size == 1 else ""
    for rank in range(min(int(chosen.max()), size + 1)):
        has_pick = chosen > rank
        pick = picks.take(first_pick + rank, mode="clip")
        is_pick = (trials == pick) & has_pick
        is_unshown = has_pick & ~is_pick.any(0)
        faults += _first_fault(is_unshown, pick, "{!r} is chosen but was not shown" + hint)
        faults += _first_fault(is_pick[:rank].any(0), pick, "chosen has {!r} twice")
        if rank < size:
            _swap_with_first(trials[rank:], is_pick[rank:])
            _swap_with_first(places[rank:], is_pick[rank:])
    return faults


def _swap_with_first(values: np.ndarray, is_marked: np.ndarray) -> None:
    """Swaps each column's marked value with its first. XOR is many times quicker than indexing."""
    differences = (values ^ values[0]) * is_marked
    values ^= differences
    values[0] ^= differences.max(0)


def _first_fault(is_bad: np.ndarray, words: np.ndarray, problem: str) -> list[_Fault]:
    return [(int(trial), int(words[trial]), problem) for trial in np.flatnonzero(is_bad)[:1]]


def read_rankings_or_ticks(table: Table, reading: Reading) -> Answers:
    """The column `unordered` marks the rows of ticks, unless the user said what all rows are."""
    answers = read_rankings(table, reading)
    if "unordered" not in table.rows or reading.settings.unordered is not None:
        return answers
    marks = table.rows["unordered"].str.to_lowercase().fill_null("false")
    table.refuse(
        ~marks.is_in(["true", "1", "false", "0"]), "unordered {unordered!r} is not true or false"
    )
    is_unordered = marks.is_in(["true", "1"]).to_numpy()
    return answers._replace(form=np.where(is_unordered, np.uint8(TICKS), answers.form))


FORM = Form(
    "shown and chosen words",
    read_rankings_or_ticks,
    headers=(("shown", "chosen"),),
    optional=("unordered",),
    is_ours=True,
)
