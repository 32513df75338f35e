"""How often each word was shown and chosen with each image, and the presence that follows."""

import numpy as np

from bt_jax.fitting.chunks import Chunk, Layout
from bt_jax.logs.record import TIE

# With no image that has both a player's repeats and other players, half of the variance is taken
# to be the players' own. This is that guess's weight, as a sum of variances.
_GUESS_WEIGHT = 0.25


class Counts:
    """Counts for each cell of a layout, filled in by `add`.

    Attributes:
        shown, chosen: [cells] over all trials. Each word of a tied pair is half chosen.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        log, cells = layout.log, len(layout.word)
        self._is_free = log.is_free
        self._has_ties = bool((log.form == TIE).any())
        self.shown, self.chosen = np.empty(cells), np.empty(cells)
        self._is_mixed = bool(self._is_free.any() and not self._is_free.all())
        self._offered = np.empty(cells) if self._is_mixed else self.shown
        self._picked = np.empty(cells) if self._is_mixed else self.chosen
        # Among a cell's ordered pairs of trials that are one player's: all, and (picked, passed).
        has_repeats = self._is_free.any() and layout.has_repeats
        self._own_pairs = np.empty((2, cells)) if has_repeats else None

    def add(self, chunk: Chunk) -> None:
        """Counts a chunk. Several threads may do so at once."""
        log, is_shown = self._layout.log, chunk.slots.is_shown

        def by_cell(values: np.ndarray) -> np.ndarray:
            return chunk.by_cell(chunk.tally(values))

        weight = np.asarray(chunk.trials.weight)[:, None]
        picks = chunk.is_chosen * weight
        if self._has_ties:
            is_tie = chunk.slots.padded(log.form[chunk.rows] == TIE, np.bool_)[:, None]
            picks = np.where(is_tie, is_shown * weight / 2, picks)
        self.shown[chunk.cells] = chunk.by_cell(chunk.shown)
        self.chosen[chunk.cells] = by_cell(picks)
        if not self._is_mixed and self._own_pairs is None:
            return

        is_free = chunk.slots.padded(self._is_free[chunk.rows], np.bool_)[:, None]
        offers, picks = is_shown * weight * is_free, picks * is_free
        if self._is_mixed:
            self._offered[chunk.cells], self._picked[chunk.cells] = by_cell(offers), by_cell(picks)
        if self._own_pairs is not None and (clusters := self._layout.clusters(chunk)):
            tile = np.arange(len(offers))[:, None, None]
            entry = (tile * offers[0].size + np.asarray(clusters.entry)).ravel()
            is_repeat = np.asarray(clusters.is_repeat)[:, None]
            own_offers, own_picks = (
                np.bincount(entry, each.ravel())[entry].reshape(each.shape)
                for each in (offers, picks)
            )
            self._own_pairs[0, chunk.cells] = by_cell(is_repeat * offers * (own_offers - 1).clip(0))
            self._own_pairs[1, chunk.cells] = by_cell(is_repeat * picks * (own_offers - own_picks))

    def free_choices(self) -> tuple[np.ndarray, np.ndarray] | None:
        """[cells] how often a word was picked, and offered, where players could choose nothing.

        One player's trials tell less than those of several, so they count for less, as far as
        players in this log agree with themselves more than with others.
        """
        if not self._is_free.any():
            return None
        picked, offered = self._picked, self._offered
        if self._own_pairs is None:
            return picked, offered
        own_pairs, own_splits = self._own_pairs
        other_pairs = offered * (offered - 1) - own_pairs
        other_splits = picked * (offered - picked) - own_splits
        has_both = (own_pairs > 1e-9) & (other_pairs > 1e-9)
        within = offered[has_both] @ (own_splits[has_both] / own_pairs[has_both])
        between = offered[has_both] @ (other_splits[has_both] / other_pairs[has_both])
        likeness = np.clip(1 - (within + _GUESS_WEIGHT / 2) / (between + _GUESS_WEIGHT), 0, 1)
        design_effect = 1 + likeness * own_pairs / np.where(offered > 0, offered, 1)
        return picked / design_effect, offered / design_effect
