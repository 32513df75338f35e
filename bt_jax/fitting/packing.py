"""Turns some of a log's trials into the padded arrays of a chunk, whose first axis counts tiles."""

import numpy as np

from bt_jax.core.trials import Trials
from bt_jax.core.uncertainty import Clusters
from bt_jax.logs.record import AT_LEAST_ONE, BEST_WORST, FORCED_TICKS, TICKS, TIE, Log


def can_stop(log: Log) -> np.ndarray:
    """[trials] whether the player was ever offered "nothing else fits"."""
    return log.is_free | (log.form == AT_LEAST_ONE)


def has_repeats(log: Log) -> bool:
    """Whether any player has more than one trial with one image."""
    if not log.has_players:
        return False
    is_named = (log.players != "").to_numpy()
    rows = slice(None) if is_named.all() else is_named[log.player]
    if (log.count[rows] > 1).any():
        return True
    sittings = log.image[rows].astype(np.int64) * len(log.players) + log.player[rows]
    sittings.sort()
    return bool((sittings[1:] == sittings[:-1]).any())


class Slots:
    """Where some of a log's trials go in a chunk of S tiles, each of N trials of K words.

    Attributes:
        rows: The trials' positions in the log; `row_slots`, in the flattened [S, N].
        position: [K, 1] counts the words of a trial.
        shown: [S, N] how many words each shows.
        is_shown: [S, K, N] whether a place holds a word, and not padding.
    """

    def __init__(
        self, log: Log, rows: np.ndarray, row_slots: np.ndarray, shape: tuple[int, int, int]
    ) -> None:
        tiles, trial_words, trials = shape
        self.rows, self.row_slots, self._shape = rows, row_slots, (tiles, trials)
        self.position = np.arange(trial_words, dtype=np.int32)[:, None]
        self.shown = self.padded(log.shown[rows], np.int32)
        self.is_shown = self.position < self.shown[:, None]
        self._first_word = self.padded(log.first_word[rows], np.int64)

    def padded(self, values: np.ndarray, dtype: type) -> np.ndarray:
        """[S, N] from one value for each of `rows`."""
        result: np.ndarray = np.zeros(self._shape, dtype)
        result.ravel()[self.row_slots] = values
        return result

    def by_word(self, values: np.ndarray) -> np.ndarray:
        """[S, K, N] from a whole number for each of the log's `words`."""
        entries = self._first_word[:, None] + self.position
        return (values.take(entries, mode="clip") * self.is_shown).astype(np.int32)


class Packer:
    """Packs the trials of one log. Fields that none of them needs are left out."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._can_stop = can_stop(log)
        self._forms = set(np.flatnonzero(np.bincount(log.form)).tolist())

    def pack(
        self, slots: Slots, words: np.ndarray, lane: np.ndarray, threshold: np.ndarray | float
    ) -> Trials:
        """The `Trials` of these slots.

        Args:
            slots: Where the trials go.
            words: For each of `log.words`, its row in its image's scores.
            lane, threshold: For each of `slots.rows`, its image's column, and its player's.
        """
        log, rows = self._log, slots.rows
        trials = Trials(
            words=slots.by_word(words),
            image=slots.padded(lane, np.int32),
            shown=slots.shown,
            chosen=slots.padded(log.chosen[rows], np.int32),
            weight=slots.padded(log.count[rows], np.float64),
            threshold=slots.padded(np.where(self._can_stop[rows], threshold, -np.inf), np.float64),
            is_unordered=self._has_form(slots, TICKS, FORCED_TICKS),
            has_worst=self._has_form(slots, BEST_WORST),
            must_choose=self._has_form(slots, AT_LEAST_ONE),
        )
        if log.tied is None and self._forms.isdisjoint({TIE, BEST_WORST, TICKS, FORCED_TICKS}):
            return trials
        return trials._replace(level=self._levels(slots, trials))

    def clusters(self, slots: Slots, trials: Trials, words: int) -> Clusters:
        """Groups each tile's trials by image and player, given the number of words V."""
        log, rows = self._log, slots.rows
        is_named = slots.padded((log.players != "").to_numpy()[log.player[rows]], np.bool_)
        player = slots.padded(log.player[rows], np.int64)
        sitting = np.asarray(trials.image, np.int64) * len(log.players) + player
        own_key = -1 - np.arange(sitting.shape[1])
        number = _numbered(np.where(is_named, sitting, own_key))
        size = np.stack(
            [np.bincount(n, weight)[n] for n, weight in zip(number, trials.weight, strict=True)]
        )
        entry = _numbered(number.astype(np.int64)[:, None] * words + np.asarray(trials.words))
        return Clusters(number, entry, is_named & (size > 1))

    def _has_form(self, slots: Slots, *forms: int) -> np.ndarray | None:
        if self._forms.isdisjoint(forms):
            return None
        return slots.padded(np.isin(self._log.form[slots.rows], forms), np.bool_)

    def _levels(self, slots: Slots, trials: Trials) -> np.ndarray:
        form = slots.padded(self._log.form[slots.rows], np.uint8)[:, None]
        position, chosen = slots.position, np.asarray(trials.chosen)[:, None]
        follows = (position > chosen) | (form == TIE)
        follows |= np.isin(form, (TICKS, FORCED_TICKS)) & (position < chosen)
        if self._log.tied is not None:
            follows |= slots.by_word(self._log.tied) > 0
        follows &= ~((form == BEST_WORST) & (position == slots.shown[:, None] - 1))
        return np.maximum.accumulate(np.where(follows, 0, position), axis=1).astype(np.int32)


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Each tile's keys, replaced by numbers from 0."""
    return np.stack([np.unique(tile, return_inverse=True)[1] for tile in keys]).astype(np.int32)
